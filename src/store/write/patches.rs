//! How new values reach the file: as patches in the log, as patches in blobs, or in a piece that is encoded again.

use std::borrow::Cow;

use super::Transaction;
use super::groups::is_unreadable_data;
use super::rows::{GroupRows, Sources};
use crate::cache::Held;
use crate::frame::{Access, Packed, PieceSource, fetch_pieces};
use crate::limits::SORT_BYTES;
use crate::store::state::{Edit, Op, put_cell};
use crate::threads::{Effort, groups_in_flight, try_map};
use crate::types::wire::put_varint;
use crate::vector::{Rows, Vector};
use crate::{Column, CompressOptions, Error, Result, Value};

/// A cell of this size is *large*. Each checkpoint would write it again, and each reader would have to parse it.
const LARGE_CELL_BYTES: usize = 256;

/// A piece's patches go into blobs once a large cell would take those in the log past this.
const MAX_LOGGED_BYTES: usize = 4096;

/// Which of the cells that a call names are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cells {
    All,
    /// The old values are read to find out. No row may be named twice.
    Changed,
}

/// New values, in their column's type and with its codes.
enum NewValues {
    Same(Vector<'static>),
    Decoded(Vector<'static>),
    Compressed(Column),
}

impl NewValues {
    /// The value of each of some rows, or the one value of them all.
    fn of(&self, rows: &GroupRows) -> Result<Cow<'_, Vector<'static>>> {
        let bare = |vector| Cow::Owned(Vector { labels: None, ..vector });
        match (self, &rows.sources) {
            (Self::Same(value), _) => Ok(Cow::Borrowed(value)),
            (Self::Decoded(values), Sources::From(first)) => {
                values.gather(&Vec::from_iter((*first as u32..).take(rows.stored.len()))).map(bare)
            }
            (Self::Decoded(values), Sources::Listed(sources)) => {
                values.gather(&Vec::from_iter(sources.iter().map(|&source| source as u32))).map(bare)
            }
            (Self::Compressed(values), Sources::From(first)) => {
                values.read(*first..first + rows.stored.len() as u64).map(bare)
            }
            (Self::Compressed(values), Sources::Listed(sources)) => values.read_rows(sources).map(bare),
        }
    }
}

/// The stored form of some values: one for each row that is set, or one for them all.
#[derive(Default)]
struct CellBytes {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl CellBytes {
    fn of(values: &Vector<'_>) -> Result<Self> {
        let mut cells = Self::default();
        for row in 0..values.len {
            put_cell(&mut cells.bytes, &values.value(row)?);
            cells.ends.push(cells.bytes.len());
        }
        Ok(cells)
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        [&0].into_iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.bytes[start..end])
    }

    /// Their size when they are given to this many rows.
    fn byte_len(&self, rows: usize) -> usize {
        self.bytes.len() * (rows / self.ends.len())
    }
}

/// What becomes of one piece.
enum Change {
    Unchanged,
    Patched(Rows<'static>, CellBytes),
    /// With the number of cells that were set.
    Rewritten(Packed, usize),
}

impl Transaction {
    /// Takes a value that has been cast.
    pub(super) fn set_cell(&mut self, column: usize, group: usize, row: u32, value: Value) -> Result<()> {
        let mut bytes = Vec::new();
        self.put_value(column, value, &mut bytes)?;
        let cells = CellBytes { ends: vec![bytes.len()], bytes };
        self.patch(column, group, &Rows::list(&[row]), &cells).map_err(|error| self.in_file(error))?;
        self.summary.note_cells(&self.state.table, 1);
        Ok(())
    }

    /// Takes a value that has been cast.
    pub(super) fn set_same(&mut self, column: usize, groups: &[GroupRows], value: &Value, cells: Cells) -> Result<()> {
        if groups.is_empty() {
            return Ok(());
        }
        let mut vector = Vector::without_labels(self.schema().fields()[column].dtype());
        vector.push_exact(&self.encode_label(column, value.clone())?).map_err(self.state.table.blame(column))?;
        self.set_cells(column, groups, &NewValues::Same(vector), cells)
    }

    pub(super) fn set_each(
        &mut self,
        column: usize,
        groups: &[GroupRows],
        values: &Column,
        cells: Cells,
    ) -> Result<()> {
        let table = &self.state.table;
        let labels = table.is_categorical(column).then(|| table.labels(column)).transpose()?;
        let is_plain = values.is_plain();
        let options = if is_plain { CompressOptions::uncompressed() } else { self.compression().clone() };
        let values = self.conform_column(column, values, labels, &options)?;
        // Each group would otherwise pick its values from every chunk of them.
        let is_shuffled = |rows: &GroupRows| matches!(&rows.sources, Sources::Listed(sources) if !sources.is_sorted());
        let fits_in_memory =
            is_plain || values.dtype().width().is_some_and(|width| values.len() * width as u64 <= SORT_BYTES as u64);
        let values = match groups.len() > 1 && fits_in_memory && groups.iter().any(is_shuffled) {
            true => NewValues::Decoded(values.read(0..values.len())?),
            false => NewValues::Compressed(values),
        };
        self.set_cells(column, groups, &values, cells)
    }

    /// Takes values in the column's type and with its codes.
    pub(super) fn set_decoded(&mut self, column: usize, groups: &[GroupRows], values: Vector<'static>) -> Result<()> {
        self.set_cells(column, groups, &NewValues::Decoded(values), Cells::All)
    }

    /// For a remote file, fetches together the pieces that setting these rows is sure to read.
    fn fetch_to_set(&self, column: usize, groups: &[GroupRows], cells: Cells) -> Vec<Held> {
        let table = &self.state.table;
        let is_read = |rows: &&GroupRows| {
            let state = || table.index(column).and_then(|index| index.piece(rows.group));
            table.is_remote()
                && (cells != Cells::All || state().is_ok_and(|state| state.is_due_to_fold(rows.stored.len(), 0)))
        };
        fetch_pieces(table, &[column], &Vec::from_iter(groups.iter().filter(is_read).map(|rows| rows.group)))
    }

    fn set_cells(&mut self, column: usize, groups: &[GroupRows], values: &NewValues, cells: Cells) -> Result<()> {
        for wave in groups.chunks(groups_in_flight(1)) {
            let layout = &self.state.table.layout;
            self.report(layout.start(wave[0].group), layout.len())?;
            let count: usize = wave.iter().map(|rows| rows.stored.len()).sum();
            let _held = self.fetch_to_set(column, wave, cells);
            let changes = try_map(wave.iter(), Effort::Values(count), &|rows| self.change(column, rows, values, cells));
            let mut rewritten = Vec::new();
            for (rows, change) in wave.iter().zip(changes.map_err(self.state.table.blame(column))?) {
                match change {
                    Change::Rewritten(piece, count) => {
                        rewritten.push((column, rows.group, piece));
                        self.summary.note_cells(&self.state.table, count);
                    }
                    Change::Patched(stored, cells) => {
                        self.patch(column, rows.group, &stored, &cells)?;
                        self.summary.note_cells(&self.state.table, stored.len());
                    }
                    Change::Unchanged => {}
                }
            }
            self.replace_pieces(rewritten)?;
        }
        Ok(())
    }

    /// Few cells become patches, and many are encoded into their piece.
    fn change(&self, column: usize, rows: &GroupRows, values: &NewValues, cells: Cells) -> Result<Change> {
        let (table, mut stored, mut values) = (&self.state.table, rows.stored.clone(), values.of(rows)?);
        if cells == Cells::Changed {
            let changed = self.changed_places(column, rows, &values)?;
            if changed.is_empty() {
                return Ok(Change::Unchanged);
            }
            if changed.len() < stored.len() {
                let all = Vec::from_iter(stored.iter());
                stored = Rows::List(changed.iter().map(|&place| all[place as usize]).collect());
                values = if values.len == 1 { values } else { Cow::Owned(values.gather(&changed)?) };
            }
        }
        let count = stored.len();
        if table.index(column)?.piece(rows.group)?.is_due_to_fold(count, values.byte_len() * (count / values.len)) {
            let (piece, stored) = (table.piece(column, rows.group)?, Vec::from_iter(stored.iter()));
            match piece.with_rows_set(&stored, &values, &self.compression_of(column)) {
                // The piece is too large to decode at once, but can still take patches.
                Err(Error::Limit { .. }) => {}
                piece => return self.pack(column, &piece?).map(|piece| Change::Rewritten(piece, count)),
            }
        }
        Ok(Change::Patched(stored, CellBytes::of(&values)?))
    }

    /// The places among `rows` of those that have other values now. A cell that cannot be read can still be set.
    fn changed_places(&self, column: usize, rows: &GroupRows, values: &Vector<'_>) -> Result<Vec<u32>> {
        match self.state.table.piece(column, rows.group).and_then(|piece| piece.read(&rows.stored, Access::POINT)) {
            Err(error) if is_unreadable_data(&error) => Ok((0..rows.stored.len() as u32).collect()),
            old => Ok(old?.rows_differing_from(values)),
        }
    }

    fn patch(&mut self, column: usize, group: usize, rows: &Rows<'_>, cells: &CellBytes) -> Result<()> {
        let (table, count) = (&self.state.table, rows.len().try_into().unwrap_or(u32::MAX));
        let (mut patches, new_bytes) = (Vec::new(), cells.byte_len(rows.len()));
        // For plain numbers, not even the column's index is read.
        let state = match table.schema.fields()[column].dtype().width() {
            Some(width) if width < LARGE_CELL_BYTES - 8 => None,
            _ => Some(table.index(column)?.piece(group)?),
        };
        let freed = state.map_or(0, |_| table.bytes_freed_by_setting(column, group, rows, new_bytes));
        let is_large = cells.bytes.len() >= LARGE_CELL_BYTES * cells.ends.len()
            || cells.iter().any(|cell| cell.len() > MAX_LOGGED_BYTES);
        // Patches in blobs hide those in the log, so none of those can follow.
        let takes_blobs = state.filter(|state| {
            state.has_blob_patches() || (is_large && state.logged_patch_bytes() + new_bytes > MAX_LOGGED_BYTES)
        });
        let Some(before) = takes_blobs.map(|state| state.byte_len()) else {
            for (row, cell) in rows.iter().zip(cells.iter().cycle()) {
                put_varint(&mut patches, row.into());
                patches.extend_from_slice(cell);
            }
            self.count_bytes(0, freed);
            return self.record(&Op::Column(column, Edit::Patches { group, count, patches: &patches }));
        };
        let blobs = self.writer.append(&Vec::from_iter(cells.iter()))?;
        for (row, blob) in rows.iter().zip(blobs.iter().cycle()) {
            put_varint(&mut patches, row.into());
            blob.write(&mut patches);
        }
        self.require_format(2)?;
        self.record(&Op::Column(column, Edit::BlobPatches { group, patches: &patches }))?;
        self.count_bytes(self.state.table.index(column)?.piece(group)?.byte_len(), before + freed);
        Ok(())
    }
}
