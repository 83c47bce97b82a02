//! The read of one row group: what a filter asks of its columns.

use bitvec::prelude::*;

use crate::frame::piece::Access;
use crate::frame::{Piece, PieceSource, ScanCounter, Stats};
use crate::vector::{Rows, Vector};
use crate::{DType, Result};

/// One row group of a table, and how to read it. Rows are stored rows, and errors name their column.
pub(in crate::frame) struct GroupRead<'a> {
    pub(in crate::frame) source: &'a dyn PieceSource,
    pub(in crate::frame) group: usize,
    pub(in crate::frame) access: Access<'a>,
    /// Whether statistics may be used.
    pub(in crate::frame) skipping: bool,
    pub(in crate::frame) counter: Option<&'a ScanCounter>,
}

impl GroupRead<'_> {
    /// Runs `work` on a column's piece, and names the column if it fails.
    pub(in crate::frame) fn with_piece<T>(&self, column: usize, work: impl FnOnce(&Piece) -> Result<T>) -> Result<T> {
        let name = self.source.schema().fields()[column].name();
        self.source.piece(column, self.group).and_then(|piece| work(&piece)).map_err(|error| error.in_column(name))
    }

    /// As [`GroupRead::with_piece`], for work that decodes.
    pub(in crate::frame) fn decoding<T>(&self, column: usize, work: impl FnOnce(&Piece) -> Result<T>) -> Result<T> {
        self.with_piece(column, |piece| {
            self.counter.iter().for_each(|counter| counter.add_chunks(piece.chunk_count()));
            work(piece)
        })
    }

    /// Runs `work` on statistics that cover a column's values, edited ones too. They may be too wide.
    pub(in crate::frame) fn with_stats<T>(&self, column: usize, work: impl FnOnce(&Stats) -> T) -> Result<T> {
        self.with_piece(column, |piece| Ok(work(piece.stats())))
    }

    /// Decodes rows of a column. A categorical comes with its labels.
    pub(in crate::frame) fn read(&self, column: usize, rows: &Rows<'_>) -> Result<Vector<'static>> {
        self.decoding(column, |piece| {
            let labels = (*piece.dtype() == DType::Categorical).then(|| self.source.labels(column)).transpose()?;
            Ok(Vector { labels, ..piece.read(rows, self.access)? })
        })
    }

    /// Which rows of a column are NA, if any is. A flat column's values are not decoded.
    pub(in crate::frame) fn na(&self, column: usize, rows: &Rows<'_>) -> Result<Option<Vec<u64>>> {
        self.decoding(column, |piece| {
            let Some(chunk) = piece.base_chunk(self.access)? else {
                return Ok(piece.read(rows, self.access)?.na_words());
            };
            let mut na = chunk.read_na(rows)?;
            if let Some(patches) = piece.patches(rows)? {
                patches.lay_over_na(&mut na, rows.len());
            }
            Ok(na.map(BitVec::into_vec))
        })
    }
}
