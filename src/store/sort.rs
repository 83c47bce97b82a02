//! Sorting more rows than fit in memory.
//!
//! Rows gather until they fill the sort's memory, and are then sorted and spilled as a *run*. Runs are merged a *block*
//! of each at a time. They lie in a draft of a store that is never committed, so an interrupted sort leaves nothing.

use std::ops::Range;

use super::file::random_id;
use super::{Progress, Store, StoreOptions, Transaction};
use crate::frame::{SortKey, SortedBy, move_row};
use crate::limits::DEFAULT_CHUNK_ROWS;
use crate::threads::{Effort, try_map};
use crate::vector::{Labels, Vector};
use crate::{CompressOptions, DType, Field, Frame, FrameBuilder, Preset, Result, Schema, is_url};

/// The least share of the sort's memory that a block takes, and so the most runs that are merged at once.
const BLOCKS_IN_MEMORY: usize = 128;

/// In a wide table a block is larger, so that each column's chunk is still worth its entry in the index.
const BLOCK_BYTES_PER_COLUMN: usize = 8 << 10;

/// A vector for each column. Categoricals are bare codes, in vectors of `U32`.
type Columns = Vec<Vector<'static>>;

/// Takes rows that are in order.
type Sink<'a> = dyn FnMut(Columns) -> Result<()> + 'a;

fn byte_len(columns: &[Vector<'_>], rows: Range<usize>) -> usize {
    columns.iter().map(|vector| vector.byte_len_of(rows.clone())).sum()
}

/// Sorted runs on disk.
struct Spill {
    draft: Transaction,
    /// The blocks of each run, which are row groups of the draft.
    runs: Vec<Range<usize>>,
}

impl Spill {
    fn start_run(&mut self) {
        let end = self.draft.state.table.group_count();
        self.runs.push(end..end);
    }

    fn add_block(&mut self, block: &[Vector<'_>]) -> Result<()> {
        let builder = FrameBuilder::new(self.draft.schema().clone())
            .with_options(self.draft.compression().clone().with_references(false));
        self.draft.copy_groups(&builder.finish_with(block)?)?;
        self.runs.last_mut().into_iter().for_each(|run| run.end = self.draft.state.table.group_count());
        Ok(())
    }
}

/// How far the merge has come in one run.
struct Cursor {
    unread: Range<usize>,
    block: Columns,
    /// The first row of the block that has not been merged.
    next: usize,
}

/// Takes frames in any order, and gives their rows back sorted, in bounded memory.
pub(crate) struct Sorter {
    schema: Schema,
    /// The schema of [`Columns`].
    bare: Schema,
    keys: Vec<SortKey>,
    labels: Vec<Option<Labels>>,
    store: Store,
    gathered: Columns,
    spill: Option<Spill>,
    len: u64,
}

impl Transaction {
    /// A sorter for rows of `schema`, which spills beside the store, or for a URL in the temporary folder, and reports to its options.
    pub(crate) fn sorter(&self, schema: &Schema, by: &[String]) -> Result<Sorter> {
        let is_categorical = |field: &Field| *field.dtype() == DType::Categorical;
        let bare = |field: &Field| {
            Field::new(field.name(), if is_categorical(field) { DType::U32 } else { field.dtype().clone() })
        };
        let bare = Schema::new(schema.fields().iter().map(bare))?;
        Ok(Sorter {
            keys: SortKey::parse_all(schema, by)?,
            labels: schema.fields().iter().map(|field| is_categorical(field).then(Labels::default)).collect(),
            gathered: no_rows(&bare),
            schema: schema.clone(),
            bare,
            store: self.store.clone(),
            spill: None,
            len: 0,
        })
    }
}

fn no_rows(schema: &Schema) -> Columns {
    schema.fields().iter().map(|field| Vector::new(field.dtype())).collect()
}

impl Sorter {
    /// Adds the rows of a frame, whose columns match as in an append.
    pub fn push(&mut self, frame: &Frame) -> Result<()> {
        let layout = frame.layout();
        for rows in (0..layout.groups().len()).map(|group| layout.rows(group)) {
            self.options().report(Progress::new(rows.start, frame.len()))?;
            let labels = &mut |column: usize| Ok(self.labels[column].clone().unwrap_or_default());
            let group = frame.slice(rows.clone())?.conform(&self.schema, labels, &CompressOptions::uncompressed());
            let group = group.map_err(|error| move_row(error, |row| rows.start + row))?;
            for batch in group.scan().batches(|cells| cells.read())? {
                self.gather(batch?.columns)?;
            }
        }
        Ok(())
    }

    /// Hands the rows to `sink` in order, a few row groups at a time, and counts them.
    pub fn finish(mut self, options: &CompressOptions, sink: &mut dyn FnMut(Frame) -> Result<()>) -> Result<u64> {
        let (mut builder, mut done) = (FrameBuilder::new(self.schema.clone()).with_options(options.clone()), 0);
        if self.spill.is_some() {
            self.spill_gathered()?;
            self.gathered = no_rows(&self.bare);
        }
        let spill = self.spill.take();
        let mut build = |columns: Columns| {
            self.options().report(Progress::new(done, self.len))?;
            done += columns[0].len as u64;
            builder.extend(&Vec::from_iter(
                (0..columns.len()).map(|column| self.labelled(column, columns[column].view())),
            ))?;
            sink(builder.drain()?)
        };
        match spill {
            Some(spill) => self.merge_all(spill, &mut build)?,
            None => self.sort_into_blocks(&self.gathered, &mut build)?,
        }
        sink(builder.finish()?).map(|()| self.len)
    }

    fn options(&self) -> &StoreOptions {
        &self.store.0.options
    }

    fn block_bytes(&self) -> usize {
        let memory = self.options().sort_memory;
        (BLOCK_BYTES_PER_COLUMN * self.schema.len()).clamp(memory / BLOCKS_IN_MEMORY, memory / 4)
    }

    fn gather(&mut self, batch: Vec<Vector<'static>>) -> Result<()> {
        self.len += batch[0].len as u64;
        for ((mut vector, gathered), labels) in batch.into_iter().zip(&mut self.gathered).zip(&mut self.labels) {
            (*labels, vector.dtype) = (vector.labels.take(), gathered.dtype.clone());
            gathered.extend(&vector, 0..vector.len)?;
        }
        let overhead = SortedBy::overhead(self.keys.iter().map(|key| self.schema.fields()[key.column].dtype()));
        let rows = self.gathered[0].len;
        if byte_len(&self.gathered, 0..rows) + rows * overhead >= self.options().sort_memory {
            self.spill_gathered()?;
        }
        Ok(())
    }

    fn new_spill(&self) -> Result<Spill> {
        let options = self.options().of_whole_file().overwrite(true).preset(Preset::Fast);
        let location = match is_url(&self.store.0.location) {
            true => std::env::temp_dir().join(format!("newchunk-sort-{:016x}", random_id())),
            false => self.store.0.location.clone(),
        };
        Ok(Spill { draft: options.begin_create(location, self.bare.clone())?, runs: Vec::new() })
    }

    fn spill_gathered(&mut self) -> Result<()> {
        let mut spill = self.spill.take().map_or_else(|| self.new_spill(), Ok)?;
        spill.start_run();
        self.sort_into_blocks(&self.gathered, &mut |block| spill.add_block(&block))?;
        self.gathered.iter_mut().for_each(|vector| vector.truncate(0));
        self.spill = Some(spill);
        Ok(())
    }

    /// A column in its own type, with its labels.
    fn labelled<'a>(&self, column: usize, bare: Vector<'a>) -> Vector<'a> {
        Vector { dtype: self.schema.fields()[column].dtype().clone(), labels: self.labels[column].clone(), ..bare }
    }

    fn key_vectors<'a>(&self, columns: &'a [Vector<'_>], rows: Range<usize>) -> Vec<Vector<'a>> {
        self.keys.iter().map(|key| self.labelled(key.column, columns[key.column].slice(rows.clone()))).collect()
    }

    fn sorted_by<'a>(&self, key_vectors: &'a [Vector<'_>]) -> Result<SortedBy<'a>> {
        SortedBy::new(&self.schema, &self.keys, &Vec::from_iter(key_vectors))
    }

    fn sort_into_blocks(&self, columns: &[Vector<'_>], sink: &mut Sink<'_>) -> Result<()> {
        let order = self.sorted_by(&self.key_vectors(columns, 0..columns[0].len))?.order();
        let row_bytes = byte_len(columns, 0..order.len()).div_ceil(order.len().max(1)).max(1);
        let usual_rows = (self.block_bytes() / row_bytes).clamp(1, DEFAULT_CHUNK_ROWS);
        for rows in order.chunks(usual_rows) {
            let sorted =
                try_map(columns.iter(), Effort::Values(rows.len() * columns.len()), &|vector| vector.gather(rows))?;
            self.cut_into_blocks(sorted, sink)?;
        }
        Ok(())
    }

    /// The order may have brought the large values together.
    fn cut_into_blocks(&self, columns: Columns, sink: &mut Sink<'_>) -> Result<()> {
        let len = columns[0].len as u32;
        if len == 1 || byte_len(&columns, 0..len as usize) <= 2 * self.block_bytes() {
            return sink(columns);
        }
        [0..len / 2, len / 2..len].into_iter().map(Vec::from_iter).try_for_each(|half| {
            self.cut_into_blocks(columns.iter().map(|vector| vector.gather(&half)).collect::<Result<_>>()?, sink)
        })
    }

    /// Merges neighbouring runs into longer ones until a block of each fits in memory, and then merges those.
    fn merge_all(&self, mut spill: Spill, sink: &mut Sink<'_>) -> Result<()> {
        let most_runs = (self.options().sort_memory / self.block_bytes().max(1) / 2).max(2);
        while spill.runs.len() > most_runs {
            let (blocks, mut longer) = (spill.draft.table()?, self.new_spill()?);
            for runs in spill.runs.chunks(most_runs) {
                longer.start_run();
                self.merge(&blocks, runs, &mut |block| {
                    self.options().report(Progress::new(longer.draft.state.table.layout.len(), self.len))?;
                    longer.add_block(&block)
                })?;
            }
            spill = longer;
        }
        self.merge(&spill.draft.table()?, &spill.runs, sink)
    }

    /// Each round takes from every run the rows that no unread row comes before, and sorts them together.
    fn merge(&self, blocks: &Frame, runs: &[Range<usize>], sink: &mut Sink<'_>) -> Result<()> {
        let start = |run: &Range<usize>| Cursor { unread: run.clone(), block: no_rows(&self.bare), next: 0 };
        let (mut cursors, columns) = (Vec::from_iter(runs.iter().map(start)), blocks.columns());
        let mut due = no_rows(&self.bare);
        loop {
            for cursor in cursors.iter_mut().filter(|cursor| cursor.next == cursor.block[0].len) {
                if let Some(rows) = cursor.unread.next().map(|block| blocks.layout().rows(block)) {
                    cursor.block = try_map(columns.iter(), Effort::Unknown, &|column| column.read(rows.clone()))?;
                    cursor.next = 0;
                }
            }
            cursors.retain(|cursor| cursor.next < cursor.block[0].len);
            let ends = self.due_ends(&cursors)?;
            for (cursor, end) in cursors.iter_mut().zip(ends) {
                due.iter_mut().zip(&cursor.block).try_for_each(|(due, block)| due.extend(block, cursor.next..end))?;
                cursor.next = end;
            }
            self.sort_into_blocks(&due, sink)?;
            due.iter_mut().for_each(|vector| vector.truncate(0));
            if cursors.is_empty() {
                return Ok(());
            }
        }
    }

    /// Where, in each cursor's block, the rows end that come no later than the earliest of the blocks' last rows.
    fn due_ends(&self, cursors: &[Cursor]) -> Result<Vec<usize>> {
        // Of equal rows, those of the earlier run come first.
        let compare = |(a, a_row): (usize, usize), (b, b_row): (usize, usize)| -> Result<_> {
            let keys_of = |run: usize, row: usize| self.key_vectors(&cursors[run].block, row..row + 1);
            let (ours, theirs) = (keys_of(a, a_row), keys_of(b, b_row));
            Ok(self.sorted_by(&ours)?.compare(0, &self.sorted_by(&theirs)?, 0).then(a.cmp(&b)))
        };
        let last_row = |run: usize| (run, cursors[run].block[0].len - 1);
        let mut first = 0;
        for run in 1..cursors.len() {
            if compare(last_row(run), last_row(first))?.is_lt() {
                first = run;
            }
        }
        let due_end = |(run, cursor): (usize, &Cursor)| {
            let mut unknown = cursor.next..cursor.block[0].len;
            while !unknown.is_empty() {
                let middle = unknown.start.midpoint(unknown.end);
                let is_due = compare((run, middle), last_row(first))?.is_le();
                unknown = if is_due { middle + 1..unknown.end } else { unknown.start..middle };
            }
            Ok(unknown.start)
        };
        cursors.iter().enumerate().map(due_end).collect()
    }
}
