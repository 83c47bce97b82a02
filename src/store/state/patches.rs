//! The patches of a piece as the file holds them: cells in the log, and cells in blobs of their own.

use std::sync::Arc;

use imbl::OrdMap;

use super::cells::{push_cell, take_raw_cell};
use crate::frame::{Blobs, StoredPatches};
use crate::store::file::{Extent, StoreFile};
use crate::types::wire::take_varint;
use crate::vector::{Overlay, Patches, Rows, Vector};
use crate::{DType, Error, Result};

pub(super) fn take_row(input: &mut &[u8], rows: u32) -> Result<u32> {
    let row = take_varint(input)?;
    if row < rows { Ok(row) } else { Err(outside()) }
}

fn outside() -> Error {
    Error::corrupt("a patch lies outside its row group")
}

/// The last of each row's patches in the log, by row.
fn latest_cells(mut logged: &[u8], rows: u32) -> Result<Vec<(u32, &[u8])>> {
    let mut cells = Vec::new();
    while !logged.is_empty() {
        cells.push((take_row(&mut logged, rows)?, take_raw_cell(&mut logged)?));
    }
    cells.reverse();
    cells.sort_by_key(|(row, _)| *row);
    cells.dedup_by_key(|(row, _)| *row);
    Ok(cells)
}

pub(super) fn overlay_of(logged: &[u8], dtype: &DType, rows: u32) -> Result<Overlay> {
    let (cells, mut values) = (latest_cells(logged, rows)?, Vector::without_labels(dtype));
    values.reserve(cells.len())?;
    cells.iter().try_for_each(|&(_, mut cell)| push_cell(&mut values, &mut cell))?;
    Ok(Overlay::from_sorted(cells.iter().map(|&(row, _)| row), values))
}

#[derive(Clone)]
enum Cell {
    Logged(Arc<[u8]>),
    Blob {
        extent: Extent,
        /// Rows that were set to one value share its blob, and only the first counts it.
        is_counted: bool,
    },
}

/// The last blob of each row that has one. Clones are cheap.
#[derive(Clone, Default)]
pub(super) struct BlobCells {
    cells: OrdMap<u32, Cell>,
    newest: Extent,
    /// The size of every row's value.
    pub value_bytes: u64,
    pub file_bytes: u64,
}

impl BlobCells {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = u32> {
        self.cells.keys().copied()
    }

    /// Takes in a list of rows, each with its blob.
    pub fn add(&mut self, mut patches: &[u8]) -> Result<()> {
        while !patches.is_empty() {
            let (row, extent) = (take_varint(&mut patches)?, Extent::read(&mut patches)?);
            let is_counted = std::mem::replace(&mut self.newest, extent) != extent;
            self.value_bytes += u64::from(extent.len);
            self.file_bytes += if is_counted { extent.len.into() } else { 0 };
            if let Some(Cell::Blob { extent, is_counted }) = self.cells.insert(row, Cell::Blob { extent, is_counted }) {
                self.value_bytes -= u64::from(extent.len);
                self.file_bytes -= if is_counted { extent.len.into() } else { 0 };
            }
        }
        Ok(())
    }
}

/// Patches of which some lie in blobs. Each is read only when its row is.
pub(super) struct FilePatches {
    file: Arc<StoreFile>,
    dtype: DType,
    cells: OrdMap<u32, Cell>,
}

impl FilePatches {
    pub fn new(file: &Arc<StoreFile>, dtype: &DType, rows: u32, logged: &[u8], blobs: &BlobCells) -> Result<Self> {
        let mut cells = blobs.cells.clone();
        if cells.get_max().is_some_and(|&(row, _)| row >= rows) {
            return Err(outside());
        }
        for (row, cell) in latest_cells(logged, rows)? {
            // Of a row that has both, the blob is the newer.
            cells.entry(row).or_insert_with(|| Cell::Logged(cell.into()));
        }
        Ok(Self { file: file.clone(), dtype: dtype.clone(), cells })
    }

    fn push(&self, cell: &Cell, values: &mut Vector<'_>) -> Result<()> {
        match cell {
            Cell::Logged(cell) => push_cell(values, &mut &cell[..]),
            Cell::Blob { extent, .. } => push_cell(values, &mut &self.file.read(*extent)?[..]),
        }
    }
}

impl StoredPatches for FilePatches {
    fn count(&self) -> usize {
        self.cells.len()
    }

    fn among(&self, rows: &Rows<'_>) -> Result<Option<Patches>> {
        let (mut places, mut values, mut before) = (Vec::new(), Vector::without_labels(&self.dtype), 0);
        for run in rows.runs().iter() {
            for (row, cell) in self.cells.range(run.start as u32..run.end as u32) {
                places.push((before + *row as usize - run.start) as u32);
                self.push(cell, &mut values).map_err(|error| self.file.locate_error(error))?;
            }
            before += run.len();
        }
        Ok((!places.is_empty()).then_some(Patches { places, values }))
    }
}
