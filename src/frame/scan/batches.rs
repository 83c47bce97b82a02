//! Runs a plan, and hands each column of each batch to whoever decodes it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::plan::Cursor;
use super::{Scan, ScanPlan};
use crate::frame::Layout;
use crate::frame::fetch::{ReadAhead, fetch_rows};
use crate::frame::selection::Selection;
use crate::threads::{Effort, groups_in_flight, thread_count, try_map_grid};
use crate::vector::Vector;
use crate::{DType, Error, Field, Result};

/// How many steps each thread is given at once, where the whole result is wanted.
const STEPS_PER_THREAD: usize = 64;

/// One column of one batch, not yet decoded.
pub(crate) struct BatchColumn<'a> {
    plan: &'a ScanPlan,
    rows: &'a Selection,
    position: usize,
    #[cfg_attr(not(feature = "arrow-60"), expect(dead_code))]
    values_at_once: usize,
}

impl BatchColumn<'_> {
    /// The column's position in the output.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// How many values are being read together with these, in all columns and batches.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn values_at_once(&self) -> usize {
        self.values_at_once
    }

    /// The column's position in the source.
    pub(crate) fn column(&self) -> usize {
        self.plan.columns[self.position]
    }

    pub(crate) fn field(&self) -> &Field {
        &self.plan.source().schema().fields()[self.column()]
    }

    /// Tells the scan's counter, if it has one, that the cells are being read.
    fn count(&self) -> Result<()> {
        let Some(counter) = &self.plan.scan.counter else { return Ok(()) };
        for (group, _) in &self.rows.groups {
            counter.add_chunks(self.plan.source().piece(self.column(), *group)?.chunk_count());
        }
        Ok(())
    }

    /// Decodes the cells. A categorical comes with its labels, and every code has one.
    pub(crate) fn read(&self) -> Result<Vector<'static>> {
        let (source, dtype) = (self.plan.source(), self.field().dtype());
        let mut vector = self.rows.read(dtype, &|group| source.piece(self.column(), group))?;
        if matches!(dtype, DType::Categorical) {
            vector.labels = Some(source.labels(self.column())?);
            vector.check_codes()?;
        }
        Ok(vector)
    }

    /// The cells as rows of one chunk and the patches over them, if that is what they are.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn in_one_chunk(&self) -> Result<Option<ChunkRows<'_>>> {
        let ([(group, rows)], None) = (&self.rows.groups[..], &self.rows.order) else { return Ok(None) };
        let piece = self.plan.source().piece(self.column(), *group)?;
        let Some(chunk) = piece.base_chunk(self.rows.access())? else { return Ok(None) };
        Ok(Some(ChunkRows { chunk, rows, patches: piece.patches(rows)? }))
    }
}

/// Rows of a piece whose base is one chunk.
#[cfg(feature = "arrow-60")]
pub(crate) struct ChunkRows<'a> {
    pub(crate) chunk: Arc<crate::Chunk>,
    pub(crate) rows: &'a crate::vector::Rows<'a>,
    pub(crate) patches: Option<crate::vector::Patches>,
}

/// Some rows of a scan, never none, with whatever each column was converted to.
pub(crate) struct Batch<T> {
    pub(crate) len: usize,
    pub(crate) columns: Vec<T>,
    pub(super) rows: Selection,
    layout: Arc<Layout>,
}

impl<T> Batch<T> {
    pub(crate) fn row_numbers(&self) -> Vec<u64> {
        self.rows.row_numbers(&self.layout)
    }
}

type Convert<'a, T> = dyn Fn(&BatchColumn<'_>) -> Result<T> + Send + Sync + 'a;

/// The rows whose batches are still to be made.
struct Pending {
    cursor: Cursor,
    /// Rows that were too many to decode together with others, or at once, and now wait for their turn.
    deferred: VecDeque<Selection>,
    /// Whether the batches' columns are read, and so worth fetching from a remote file.
    fetches: bool,
    ahead: ReadAhead,
}

impl ScanPlan {
    fn all_pending(&self) -> Pending {
        Pending { cursor: self.start(), deferred: VecDeque::new(), fetches: true, ahead: ReadAhead::default() }
    }

    /// The batches of up to `steps` more steps, or `None` at the end. Each column of each batch is one task.
    fn advance<T: Send>(
        &self,
        pending: &mut Pending,
        steps: usize,
        convert: &Convert<'_, T>,
    ) -> Result<Option<Vec<Batch<T>>>> {
        let first = pending.cursor.next_step();
        let selections = match pending.deferred.pop_front() {
            Some(rows) => vec![rows],
            None if pending.cursor.is_at_end() => return Ok(None),
            None => self.map_next(&mut pending.cursor, steps, &|rows| rows)?,
        };
        let fetched = if pending.fetches { &self.columns[..] } else { &[] };
        let taken = first..pending.cursor.next_step();
        // Where most groups have had rows, the next are likely to.
        if !taken.is_empty() && 2 * selections.len() > taken.len() {
            self.read_ahead(&mut pending.ahead, fetched, taken)?;
        }
        let _held = fetch_rows(self.source(), fetched, &selections)?;
        let values = selections.iter().map(|rows| rows.len).sum::<usize>() * self.columns.len();
        let converted =
            try_map_grid((selections.len(), self.columns.len()), Effort::Values(values), &|batch, position| {
                let cells = BatchColumn { plan: self, rows: &selections[batch], position, values_at_once: values };
                let converted = cells.count().and_then(|()| convert(&cells));
                converted.map_err(|error| self.source().locate_error(error.in_column(cells.field().name())))
            });
        let layout = self.source().layout();
        let smaller = match (converted, &selections[..]) {
            (Ok(converted), _) => {
                let batch = |(rows, columns): (Selection, _)| Batch {
                    len: rows.len,
                    columns,
                    rows: Selection { opened: None, ..rows },
                    layout: layout.clone(),
                };
                return Ok(Some(selections.into_iter().zip(converted).map(batch).collect()));
            }
            (Err(Error::Limit { .. }), [rows]) if rows.len > 1 => {
                let numbers = rows.row_numbers(layout);
                numbers
                    .chunks(rows.len.div_ceil(2))
                    .map(|half| Selection::of_rows(layout, half))
                    .collect::<Result<_>>()?
            }
            (Err(Error::Limit { .. }), [_, _, ..]) => selections,
            (Err(error), _) => return Err(error),
        };
        smaller.into_iter().rev().for_each(|rows| pending.deferred.push_front(rows));
        Ok(Some(Vec::new()))
    }

    /// How many steps keep every thread busy.
    fn window(&self) -> usize {
        if self.is_take() || self.steps() < 2 || !self.scan.uses_pool {
            return 1;
        }
        let (threads, fields) = (thread_count(), self.source().schema().fields());
        // Only these columns are known to be small, whatever the row group.
        let is_narrow =
            self.columns.iter().all(|&column| fields[column].dtype().width().is_some_and(|width| width <= 32));
        // A filter is one task for each group, however many columns are read.
        let least = if self.scan.spec.filter.is_some() { threads } else { 1 };
        groups_in_flight(self.columns.len()).clamp(least, if is_narrow { 4 * threads } else { threads })
    }
}

/// The batches of a scan, made a few at a time. It ends after an error.
pub(crate) struct BatchStream<T> {
    plan: ScanPlan,
    convert: Box<Convert<'static, T>>,
    /// Absent after the end.
    pending: Option<Pending>,
    ready: std::vec::IntoIter<Batch<T>>,
}

impl<T> BatchStream<T> {
    /// For a conversion that reads no cells.
    pub(super) fn without_fetching(mut self) -> Self {
        self.pending.iter_mut().for_each(|pending| pending.fetches = false);
        self
    }
}

impl<T: Send> Iterator for BatchStream<T> {
    type Item = Result<Batch<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.len() == 0 {
            let mut pending = self.pending.take()?;
            let steps = self.plan.window().min(pending.cursor.cautious_steps());
            match self
                .plan
                .scan
                .on_its_threads(|| self.plan.advance(&mut pending, steps, &*self.convert))
                .transpose()?
            {
                Ok(batches) => (self.ready, self.pending) = (batches.into_iter(), Some(pending)),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next().map(Ok)
    }
}

impl Scan {
    /// Streams the result. `convert` runs once for each column of each batch, on any thread.
    pub(crate) fn batches<T: Send>(
        &self,
        convert: impl Fn(&BatchColumn<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<BatchStream<T>> {
        let plan = ScanPlan::new(self)?;
        Ok(BatchStream {
            pending: Some(plan.all_pending()),
            plan,
            convert: Box::new(convert),
            ready: Vec::new().into_iter(),
        })
    }

    /// As [`Scan::batches`], all at once.
    pub(crate) fn all_batches<T: Send>(
        &self,
        convert: impl Fn(&BatchColumn<'_>) -> Result<T> + Send + Sync,
    ) -> Result<Vec<Batch<T>>> {
        let plan = ScanPlan::new(self)?;
        self.on_its_threads(|| {
            let (mut pending, mut all) = (plan.all_pending(), Vec::new());
            // Each step holds its filter's chunks until its batch is made.
            let steps = STEPS_PER_THREAD * thread_count();
            while let Some(batches) = plan.advance(&mut pending, steps, &convert)? {
                all.extend(batches);
            }
            Ok(all)
        })
    }
}
