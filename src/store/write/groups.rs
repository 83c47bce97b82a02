//! Writes pieces, labels and whole row groups to the file.

use std::ops::Range;
use std::sync::Arc;

use super::Transaction;
use crate::chunk::Buffer;
use crate::frame::{Packed, Piece, PieceSource, ReadAhead, StoredReference};
use crate::limits::{DEFAULT_CHUNK_ROWS, GROUP_COLUMN_BYTES};
use crate::store::state::{ChunkList, Edit, Op, PieceRecord, StoredTable};
use crate::threads::groups_in_flight;
use crate::vector::Labels;
use crate::{Chunk, Error, Frame, FrameBuilder, Result};

/// A group with this many stored bytes, or cells, counts as full however few its rows.
pub(super) const HEAVY: u64 = 16 << 20;

/// Whether an error lies in stored data that a commit could leave alone.
pub(super) fn is_unreadable_data(error: &Error) -> bool {
    matches!(
        error,
        Error::Corrupt { .. } | Error::UnknownCodec { .. } | Error::Unsupported { .. } | Error::Limit { .. }
    )
}

impl StoredTable {
    /// Whether a group is short and light enough to be merged with its neighbours.
    pub(in crate::store) fn is_short(&self, group: usize) -> Result<bool> {
        let rows = u64::from(self.layout.groups()[group].stored());
        if rows >= DEFAULT_CHUNK_ROWS as u64 || rows * self.schema.len() as u64 >= HEAVY {
            return Ok(false);
        }
        Ok(self.bytes_of(group, 0..self.schema.len())? < HEAVY)
    }

    fn bytes_of(&self, group: usize, columns: impl Iterator<Item = usize>) -> Result<u64> {
        columns.map(|column| Ok(self.index(column)?.pieces.get(group).map_or(0, |state| state.byte_len()))).sum()
    }

    /// What goes out of use with some columns' pieces of a group.
    pub(super) fn live_bytes_of(&self, group: usize, columns: impl Iterator<Item = usize>) -> Result<u64> {
        Ok(self.live_share(group, self.bytes_of(group, columns)?))
    }

    /// Whether a group's patches are so large that it must be cut anew to take them in.
    pub(in crate::store) fn has_heavy_patches(&self, group: usize) -> Result<bool> {
        let bytes = (0..self.schema.len()).map(|column| Ok(self.index(column)?.piece(group)?.patch_bytes()));
        Ok(bytes.sum::<Result<u64>>()? > GROUP_COLUMN_BYTES as u64)
    }

    fn is_readable(&self, group: usize) -> bool {
        (0..self.schema.len()).all(|column| self.piece(column, group).and_then(|piece| piece.read_all()).is_ok())
    }

    fn categorical_columns(&self) -> Vec<usize> {
        (0..self.schema.len()).filter(|&column| self.is_categorical(column)).collect()
    }
}

impl Transaction {
    /// Writes pieces, each with its column and group. The caller counts the bytes of those that they replace.
    ///
    /// If any is a dependant, they are all the pieces of one group, in the order of the columns.
    pub(super) fn write_pieces(&mut self, pieces: Vec<(usize, usize, Packed)>) -> Result<()> {
        self.require_format(pieces.iter().map(|(.., piece)| piece.format).max().unwrap_or(1))?;
        let extents = self.place_chunks(&pieces)?;
        self.count_bytes(extents.iter().map(|extent| u64::from(extent.len)).sum(), 0);
        let mut extents = extents.into_iter();
        let mut placed = |leaf: &Vec<(u32, Buffer)>| leaf.iter().map(|(rows, _)| *rows).zip(&mut extents).collect();
        let leaves: Vec<Vec<ChunkList>> =
            pieces.iter().map(|(.., piece)| piece.leaves.iter().map(&mut placed).collect()).collect();

        let schema = self.schema().clone();
        let base = |&column: &usize| (schema.fields()[column].dtype().clone(), leaves[column][0][0].1);
        for ((column, group, Packed { rows, stats, link, .. }), own) in pieces.into_iter().zip(&leaves) {
            let reference =
                link.map(|link| StoredReference { kind: link.kind, bases: link.bases.iter().map(base).collect() });
            let record = PieceRecord { reference, stats, leaves: own.clone() }.to_bytes(rows);
            self.record(&Op::Column(column, Edit::Piece { group, record: &record }))?;
        }
        Ok(())
    }

    /// One piece of a column, ready to be written by itself.
    pub(super) fn pack(&self, column: usize, piece: &Piece) -> Result<Packed> {
        Packed::alone(piece, &self.compression_of(column))
    }

    /// As [`Self::write_pieces`], for groups that have a piece already.
    pub(super) fn replace_pieces(&mut self, pieces: Vec<(usize, usize, Packed)>) -> Result<()> {
        for &(column, group, _) in &pieces {
            self.count_bytes(0, self.state.table.index(column)?.piece(group)?.byte_len());
        }
        self.write_pieces(pieces)
    }

    /// Stores `labels`, which start with those that the column has, if there are more.
    pub(super) fn extend_labels(&mut self, column: usize, labels: Labels) -> Result<()> {
        if labels.len() > self.state.table.labels(column)?.len() { self.write_labels(column, labels) } else { Ok(()) }
    }

    /// Writes the labels that are not yet in chunks.
    pub(super) fn write_labels(&mut self, column: usize, labels: Labels) -> Result<()> {
        let chunks =
            labels.to_chunks(self.state.table.index(column)?.labels.chunked(), &self.compression_of(column))?;
        self.require_format(chunks.iter().map(Chunk::format).max().unwrap_or(1))?;
        let bodies: Vec<_> = chunks.iter().map(Packed::body_of).collect();
        let extents = self.writer.append(&bodies.iter().map(|(_, body)| &body[..]).collect::<Vec<_>>())?;
        self.count_bytes(extents.iter().map(|extent| u64::from(extent.len)).sum(), 0);
        let chunks = bodies.iter().map(|(rows, _)| *rows).zip(extents).collect();
        self.record(&Op::Column(column, Edit::LabelChunks(chunks)))?;
        self.state.table.index(column)?.labels.remember(labels);
        Ok(())
    }

    /// Takes the new labels of a source with this table's schema, whose labels start with this table's.
    pub(in crate::store) fn adopt_labels(&mut self, source: &dyn PieceSource) -> Result<()> {
        let columns = self.state.table.categorical_columns();
        columns.into_iter().try_for_each(|column| self.extend_labels(column, source.labels(column)?))
    }

    /// Appends one group of a source as it is, but for its patches. The source has this table's schema and codes, the
    /// group has no deleted rows, and the table has no tail.
    pub(in crate::store) fn copy_group(&mut self, source: &dyn PieceSource, group: usize) -> Result<()> {
        let (rows, target) = (source.layout().groups()[group].stored(), self.state.table.group_count());
        if rows == 0 {
            return Ok(());
        }
        let pieces = Packed::group(source, group, self.compression())?.into_iter().enumerate();
        let pieces = pieces.map(|(column, piece)| (column, target, piece)).collect();
        self.record(&Op::Groups { keep: target, open_from: target + 1, added: vec![rows] })?;
        self.write_pieces(pieces)
    }

    /// Appends the live rows of some groups of a source like that, cut and compressed anew.
    pub(in crate::store) fn recut(&mut self, source: &Arc<dyn PieceSource>, groups: Range<usize>) -> Result<()> {
        let mut builder = self.builder_for(&**source)?;
        let (layout, step) = (source.layout(), groups_in_flight(self.schema().len()));
        let mut ahead = ReadAhead::default();
        for first in groups.clone().step_by(step) {
            ahead.of_groups(&**source, first..groups.end)?;
            self.report(layout.start(first), layout.len())?;
            builder.append_rows(source.clone(), layout.start(first)..layout.start(groups.end.min(first + step)))?;
            self.copy_groups(&builder.drain()?)?;
        }
        self.copy_groups(&builder.finish()?)
    }

    /// A builder for rows of a source like that.
    pub(in crate::store) fn builder_for(&self, source: &dyn PieceSource) -> Result<FrameBuilder> {
        let mut builder = FrameBuilder::new(self.schema().clone()).with_options(self.compression().clone());
        for column in self.state.table.categorical_columns() {
            builder = builder.with_labels(column, source.labels(column)?);
        }
        Ok(builder)
    }

    pub(in crate::store) fn copy_groups(&mut self, frame: &Frame) -> Result<()> {
        (0..frame.layout().groups().len()).try_for_each(|group| self.copy_group(frame.as_source(), group))
    }

    /// Replaces the groups from `first` on, which include any tail, with as few as will hold their live rows.
    ///
    /// A group that this handle cannot read stays as it is, and so do those before it.
    pub(super) fn merge_from(&mut self, first: usize) -> Result<()> {
        let error = match self.atomically(|tx| tx.merge(first, tx.state.table.open_from)) {
            Err(error) if is_unreadable_data(&error) => error,
            merged => return merged,
        };
        let table = &self.state.table;
        let unreadable = (first..table.group_count()).rfind(|&group| !table.is_readable(group));
        let after = unreadable.filter(|&group| Some(group) != table.tail()).ok_or(error)? + 1;
        self.merge(after, after)
    }

    fn merge(&mut self, first: usize, open_from: usize) -> Result<()> {
        let old = self.source();
        let count = old.group_count();
        let freed = (first..count).map(|group| old.live_bytes_of(group, 0..old.schema.len()));
        self.count_bytes(0, freed.sum::<Result<u64>>()?);
        self.record(&Op::Groups { keep: first, open_from, added: Vec::new() })?;
        self.recut(&(old as _), first..count)?;
        self.reopen_last_group(first, open_from)
    }

    /// After groups have been written from `first` on, lets a short last one be merged later. If it is the only new
    /// one, the run of such groups that began at `open_from` goes on.
    pub(in crate::store) fn reopen_last_group(&mut self, first: usize, open_from: usize) -> Result<()> {
        let count = self.state.table.group_count();
        if count > first && self.state.table.is_short(count - 1)? {
            let open_from = if count == first + 1 { open_from } else { count - 1 };
            self.record(&Op::Groups { keep: count, open_from, added: Vec::new() })?;
        }
        Ok(())
    }
}
