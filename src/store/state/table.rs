//! A table of a store: its schema, its row groups and its columns.

use std::sync::Arc;

use bitvec::slice::BitSlice;
use bitvec::vec::BitVec;

use super::cells::take_raw_cell;
use super::column::{Edit, Index, StoredColumn};
use super::tables::{DEFAULT_TABLE_NAME, FIRST_TABLE};
use crate::cache::Held;
use crate::frame::{Blobs, Indexes, Layout, Piece, PieceSource};
use crate::limits::{MAX_CHUNK_ROWS, MAX_DELETE_MASK_BYTES};
use crate::store::file::{Extent, StoreFile};
use crate::vector::Labels;
use crate::{CompressOptions, DType, Error, Result, Schema, SnapshotId};

#[derive(Clone)]
pub struct StoredTable {
    pub file: Arc<StoreFile>,
    /// It survives a rename, and a store never gives it to another table.
    pub id: u32,
    /// `None` once the table has been dropped.
    pub name: Option<Arc<str>>,
    pub schema: Schema,
    /// Where the schema lies, or `None` if it has changed since the last checkpoint.
    pub schema_extent: Option<Extent>,
    /// The id of the next new column.
    pub next_id: u32,
    pub columns: Arc<Vec<StoredColumn>>,
    pub layout: Arc<Layout>,
    pub indexes: Arc<Indexes>,
    /// The first of the short groups at the end that later appends may be merged with.
    pub open_from: usize,
    /// If the last group is the tail, whose rows are in the log and not yet in chunks, the bytes that they take there.
    pub tail_bytes: Option<usize>,
    /// A number that changes whenever rows move. Its low half is 0 while each row is where it was written.
    pub moves: u64,
    mask_bytes: usize,
    /// Set only in the copy that a snapshot lends to its readers.
    pub snapshot: Option<SnapshotId>,
}

impl StoredTable {
    pub fn empty(file: Arc<StoreFile>, id: u32, name: Option<Arc<str>>) -> Self {
        Self {
            file,
            id,
            name,
            schema: Schema::default(),
            schema_extent: Some(Extent::default()),
            next_id: 0,
            columns: Arc::default(),
            layout: Arc::default(),
            indexes: Arc::default(),
            open_from: 0,
            tail_bytes: None,
            moves: 0,
            mask_bytes: 0,
            snapshot: None,
        }
    }

    /// The name, unless the table has no columns: then it only holds the place of a first table.
    pub fn listed_name(&self) -> Option<&str> {
        self.name.as_deref().filter(|_| !self.schema.is_empty())
    }

    /// Whether, with only so many rows left, a copy of those is better than pieces that an earlier version shares.
    pub fn is_mostly_deleted_with(&self, rows: u64) -> bool {
        8 * rows < self.layout.groups().iter().map(|group| u64::from(group.stored())).sum()
    }

    pub fn has_unmoved_rows(&self) -> bool {
        self.moves as u32 == 0
    }

    /// About the bytes that a column needs of those from `offset` on. What cannot be read counts as nothing, and
    /// so do deleted rows if `offset` is 0: a whole copy leaves them out.
    pub fn column_bytes_from(&self, column: usize, offset: u64) -> u64 {
        let index_len = u64::from(self.columns[column].extent.len);
        let Ok(index) = self.index(column) else { return index_len };
        let pieces = index.pieces.iter().enumerate().map(|(group, state)| match offset {
            0 => self.live_share(group, state.byte_len()),
            _ => state.bytes_from(offset),
        });
        let labels = index.labels.chunks.iter().map(|&(_, chunk)| chunk).filter(|chunk| chunk.offset >= offset);
        index_len + pieces.sum::<u64>() + labels.map(|chunk| u64::from(chunk.len)).sum::<u64>()
    }

    /// The same for the whole table.
    pub fn bytes_from(&self, offset: u64) -> u64 {
        let columns = (0..self.columns.len()).map(|column| self.column_bytes_from(column, offset));
        u64::from(self.schema_extent.unwrap_or_default().len) + columns.sum::<u64>()
    }

    pub fn group_count(&self) -> usize {
        self.layout.groups().len()
    }

    /// The live rows from the start of a group to the end of the table.
    pub fn rows_from(&self, group: usize) -> u64 {
        self.layout.len() - self.layout.start(group)
    }

    pub fn is_categorical(&self, column: usize) -> bool {
        *self.schema.fields()[column].dtype() == DType::Categorical
    }

    /// Names the file and a column in an error.
    pub fn blame(&self, column: usize) -> impl Fn(Error) -> Error {
        move |error| self.locate_error(error.in_column(self.schema.fields()[column].name()))
    }

    /// Says which columns are lost with the blob at `offset`, if any is coded against it.
    fn describe_base(&self, offset: u64) -> Option<String> {
        let (mut owners, mut dependants) = (Vec::new(), Vec::new());
        for (column, field) in self.columns.iter().zip(self.schema.fields()) {
            let Ok(index) = column.index(&self.file) else { continue };
            for record in index.pieces.iter().filter_map(|state| state.parsed_record()) {
                if record.bodies().any(|body| body.offset == offset) {
                    owners.push(format!("{:?}", field.name()));
                } else if record.bases().any(|base| base.offset == offset) {
                    dependants.push(format!("{:?}", field.name()));
                }
            }
        }
        let owner = owners.first().map_or("an earlier column".into(), |name| format!("column {name}"));
        let dependants = dependants.join(", ");
        (!dependants.is_empty()).then(|| {
            format!("they belong to {owner}, and these columns are coded against them and lose that row group too: {dependants}")
        })
    }

    pub(super) fn fetch(&self, extents: impl Iterator<Item = Extent>) -> Result<Held> {
        self.file.fetch(&Vec::from_iter(extents)).map_err(|error| self.locate_error(error))
    }

    /// For a remote file, reads every column's index and labels together.
    pub fn open_all_columns(&self) -> Result<()> {
        if self.is_remote() { self.open_columns(&Vec::from_iter(0..self.schema.len())) } else { Ok(()) }
    }

    pub fn index(&self, column: usize) -> Result<&Index> {
        self.columns[column].index(&self.file).map_err(self.blame(column))
    }

    pub(super) fn edit(&mut self, column: usize, edit: &Edit<'_>) -> Result<()> {
        let columns = Arc::make_mut(&mut self.columns);
        columns.get_mut(column).ok_or_else(|| Error::corrupt("an edit names no column"))?.apply(edit)
    }

    /// Drops the groups from `keep` on, which must include the tail.
    pub(super) fn truncate(&mut self, keep: usize) -> Result<()> {
        if keep > self.group_count() - usize::from(self.tail_bytes.is_some()) {
            return Err(Error::corrupt("a record keeps row groups that do not exist"));
        }
        if keep < self.group_count() {
            let dropped = self.layout.groups()[keep..].iter().filter_map(|group| group.deleted());
            self.mask_bytes = self.mask_bytes.saturating_sub(dropped.map(|mask| mask.len() / 8).sum());
            Arc::make_mut(&mut self.layout).truncate(keep);
            Arc::make_mut(&mut self.columns).iter_mut().try_for_each(|column| column.apply(&Edit::Truncate(keep)))?;
            self.tail_bytes = None;
        }
        Ok(())
    }

    pub(super) fn push_group(&mut self, rows: u32) -> Result<()> {
        if !(1..=MAX_CHUNK_ROWS).contains(&(rows as usize)) {
            return Err(Error::corrupt(format_args!("a row group has {rows} rows")));
        }
        Arc::make_mut(&mut self.layout).push(rows);
        Ok(())
    }

    /// Adds a row to the tail, from one cell for each column.
    pub(super) fn push_row(&mut self, mut cells: &[u8]) -> Result<()> {
        let (mut rows, mut deleted) = (0, None);
        if let (Some(_), Some(tail)) = (self.tail_bytes, self.layout.groups().last()) {
            (rows, deleted) = (tail.stored(), tail.deleted().map(BitVec::from_bitslice));
            Arc::make_mut(&mut self.layout).pop();
        }
        self.push_group(rows + 1)?;
        if let Some(mut deleted) = deleted {
            deleted.push(false);
            let group = self.group_count() - 1;
            Arc::make_mut(&mut self.layout).set_deleted(group, deleted)?;
        }
        *self.tail_bytes.get_or_insert_default() += cells.len();
        let mut columns = Arc::make_mut(&mut self.columns).iter_mut();
        columns.try_for_each(|column| column.apply(&Edit::Cell(take_raw_cell(&mut cells)?)))
    }

    /// Gives a group that has moved its deleted rows back, which moves no row.
    pub fn restore_deleted(&mut self, group: usize, deleted: &BitSlice<u64>) -> Result<()> {
        self.delete(group, |mask| {
            mask.copy_from_bitslice(deleted);
            Ok(())
        })
    }

    /// Lets `mark` set more bits in a group's mask of deleted rows.
    pub(super) fn delete(&mut self, group: usize, mark: impl FnOnce(&mut BitVec<u64>) -> Result<()>) -> Result<()> {
        let old = self.layout.groups().get(group).ok_or_else(|| Error::corrupt("a deletion names no row group"))?;
        let mut mask = match old.deleted() {
            Some(mask) => mask.to_bitvec(),
            None => {
                self.mask_bytes += old.stored() as usize / 8;
                Error::check_limit("the size of the masks of deleted rows", self.mask_bytes, MAX_DELETE_MASK_BYTES)?;
                BitVec::repeat(false, old.stored() as usize)
            }
        };
        mark(&mut mask)?;
        Arc::make_mut(&mut self.layout).set_deleted(group, mask)
    }
}

impl PieceSource for StoredTable {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn piece(&self, column: usize, group: usize) -> Result<Piece> {
        let (dtype, rows) = (self.schema.fields()[column].dtype(), self.layout.groups()[group].stored());
        let piece = self.index(column)?.piece(group).and_then(|state| state.piece(&self.file, dtype, rows));
        piece.cloned().map_err(self.blame(column))
    }

    fn labels(&self, column: usize) -> Result<Labels> {
        self.index(column)?.labels.get(&self.file).cloned().map_err(self.blame(column))
    }

    fn indexes(&self) -> &Indexes {
        &self.indexes
    }

    fn candidates(&self, columns: &[usize], group: usize, hashes: &[u32]) -> Option<Vec<u32>> {
        self.look_up(columns, group, hashes).ok().flatten()
    }

    fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    fn open_columns(&self, columns: &[usize]) -> Result<()> {
        let _indexes = self.fetch(columns.iter().filter_map(|&column| self.columns[column].unread_index()))?;
        // What is damaged fails when it is used.
        let labels = Vec::from_iter(columns.iter().filter_map(|&column| Some(&self.index(column).ok()?.labels)));
        let _labels = self.fetch(labels.iter().flat_map(|labels| labels.unread_chunks()))?;
        labels.iter().filter(|labels| !labels.chunks.is_empty()).for_each(|labels| drop(labels.get(&self.file)));
        Ok(())
    }

    fn fetch_candidates(&self, columns: &[usize], groups: &[usize], hashes: &[u32]) -> Result<Option<Held>> {
        let of_group = |&group: &usize| {
            let index = self.hash_index(columns, group).ok()?.filter(|index| index.record.blob.len > 0)?;
            Some((index, self.layout.groups()[group].stored()))
        };
        let indexes = Vec::from_iter(groups.iter().filter_map(of_group));
        let _directories = self.fetch(indexes.iter().filter_map(|(index, rows)| index.unread_directory(*rows)))?;
        self.fetch(indexes.iter().flat_map(|(index, rows)| index.pages_with(&self.file, *rows, hashes))).map(Some)
    }

    fn options(&self) -> CompressOptions {
        self.file.compression.clone()
    }

    #[cfg(feature = "arrow-60")]
    fn file_of(&self, _: usize) -> Option<&std::path::Path> {
        Some(self.file.path())
    }

    #[cfg(feature = "arrow-60")]
    fn readable_rows(&self, column: usize) -> Result<Vec<std::ops::Range<u64>>> {
        let pieces = &self.index(column)?.pieces;
        let is_blank = |group: usize| pieces.get(group).and_then(|piece| piece.record()).is_some_and(<[u8]>::is_empty);
        let groups = (0..self.group_count()).filter(|&group| !is_blank(group));
        Ok(crate::objects::merged(groups.map(|group| self.layout.rows(group)).collect(), 0))
    }

    #[cfg(feature = "arrow-60")]
    fn has_unmoved_rows(&self) -> bool {
        StoredTable::has_unmoved_rows(self)
    }

    fn snapshot(&self) -> Option<(&std::path::Path, String, Option<&str>)> {
        Some((
            self.file.address()?,
            self.snapshot?.to_string(),
            self.name.as_deref().filter(|_| self.id != FIRST_TABLE),
        ))
    }

    fn excerpt(&self, groups: &[usize]) -> Result<Option<Vec<u8>>> {
        self.file.url().map(|_| self.to_excerpt(groups).map_err(|error| self.locate_error(error))).transpose()
    }

    fn locate_error(&self, error: Error) -> Error {
        let error = error.describing_blob(|offset| self.describe_base(offset)).in_file(self.file.path());
        self.name.iter().filter(|name| ***name != *DEFAULT_TABLE_NAME).fold(error, |error, name| error.in_table(name))
    }
}
