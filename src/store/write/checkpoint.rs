//! Checkpoints: commits that state the whole store, so that opening it need not read the log before them.

use std::sync::Arc;

use super::Transaction;
use super::groups::is_unreadable_data;
use crate::frame::PieceSource;
use crate::store::state::{FIRST_TABLE, Op, State, StoredTable, encode_rows, encode_schema};
use crate::threads::{Effort, groups_in_flight, try_map};
use crate::{Result, Retention};

/// The bytes of checkpoint that each commit earns, beside half of its own. A checkpoint is written only once it has
/// been earned, so its share of a commit's cost does not grow with the table.
const CREDIT_PER_COMMIT: u64 = 96;

/// The least credit for a checkpoint: a few hundred small commits, which take microseconds to replay.
const MIN_CREDIT: u64 = 36 << 10;

/// An index holds at most this many labels as plain text.
pub(super) const MAX_RECENT_LABELS: usize = 64;

impl StoredTable {
    fn is_edited(&self) -> bool {
        self.schema_extent.is_none() || self.columns.iter().any(|column| column.is_edited)
    }

    /// The operations that make this table from an empty one, once every index has been written.
    fn write_ops(&self, out: &mut Vec<u8>) {
        let (schema, groups) = (self.schema_extent.unwrap_or_default(), self.layout.groups());
        let indexes = self.columns.iter().map(|column| column.extent).collect();
        Op::Table { schema, next_id: self.next_id, indexes }.write(out);
        if !self.indexes.is_empty() {
            Op::Indexes((*self.indexes).clone()).write(out);
        }
        let added = groups.iter().map(|group| group.stored()).collect();
        Op::Groups { keep: 0, open_from: self.open_from, added }.write(out);
        for (group, deleted) in groups.iter().enumerate().filter_map(|(index, group)| Some((index, group.deleted()?))) {
            Op::Delete { group, rows: &encode_rows(deleted) }.write(out);
        }
    }
}

impl State {
    /// About what a checkpoint would write again, unchanged.
    fn checkpoint_cost(&self) -> u64 {
        let columns = self.tables().flat_map(|table| table.columns.iter());
        let columns = columns.filter(|column| column.is_edited).map(|column| column.extent);
        let sets = self.tile_sets.iter().filter(|(_, set)| set.is_edited()).map(|(_, set)| set.extent());
        self.log.checkpoint_bytes + columns.chain(sets).map(|index| u64::from(index.len)).sum::<u64>()
    }

    /// The operations that make this state from nothing, once every index has been written.
    fn to_ops(&self) -> Vec<u8> {
        let (mut out, live_bytes) = (Vec::new(), self.live_bytes);
        if self.format > 1 {
            Op::Format(self.format).write(&mut out);
        }
        if !self.has_default_tables() {
            let names = self.tables().filter_map(|table| Some((table.id, table.name.as_deref()?))).collect();
            Op::Tables { next_id: self.next_table_id, names }.write(&mut out);
            // There may be no table.
            Op::Counters { live_bytes, moves: 0 }.write(&mut out);
        }
        for table in self.tables() {
            if table.id != FIRST_TABLE {
                Op::UseTable(table.id).write(&mut out);
            }
            table.write_ops(&mut out);
            Op::Counters { live_bytes, moves: table.moves }.write(&mut out);
        }
        self.metadata.iter().for_each(|(key, value)| Op::SetMetadata(key, value).write(&mut out));
        for (position, (name, set)) in self.tile_sets.iter().enumerate() {
            Op::TileSet { name, descriptor: set.descriptor() }.write(&mut out);
            Op::TileIndex { set: position, index: set.extent() }.write(&mut out);
            set.extensions().for_each(|(tile, body)| Op::ExtendTile { set: position, tile, body }.write(&mut out));
        }
        self.tags.iter().for_each(|(name, &head)| Op::Tag(name, head).write(&mut out));
        if self.retention != Retention::new() {
            Op::Retention(self.retention).write(&mut out);
        }
        out
    }
}

impl Transaction {
    /// Writes the blobs of a checkpoint and returns its operations, if one is needed or has been earned.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<Option<Vec<u8>>> {
        if self.needs_checkpoint {
            return self.checkpoint().map(Some);
        }
        if !self.is_due_for_checkpoint() {
            return Ok(None);
        }
        match self.atomically(Self::checkpoint) {
            Err(error) if is_unreadable_data(&error) => Ok(None),
            ops => ops.map(Some),
        }
    }

    pub(super) fn is_due_for_checkpoint(&self) -> bool {
        let log = self.state.log;
        let credit = log.commits * CREDIT_PER_COMMIT + (log.bytes + self.log.len() as u64) / 2;
        // The whole cost takes a pass over every column and tensor, so its known part is tried first.
        self.needs_checkpoint
            || (credit >= MIN_CREDIT.max(log.checkpoint_bytes) && credit >= self.state.checkpoint_cost())
    }

    fn checkpoint(&mut self) -> Result<Vec<u8>> {
        self.needs_checkpoint = true;
        for id in Vec::from_iter(self.state.tables().filter(|table| table.is_edited()).map(|table| table.id)) {
            self.table_with_id(id).checkpoint_table()?;
        }
        self.write_tile_indexes()?;
        if !self.state.has_default_tables() {
            self.require_format(2)?;
        }
        Ok(self.state.to_ops())
    }

    fn checkpoint_table(&mut self) -> Result<()> {
        self.seal_tail()?;
        self.fold_patches(&self.edited_columns())?;
        self.complete_indexes()?;
        let edited = self.edited_columns();
        for &column in &edited {
            if self.state.table.index(column)?.labels.recent.len() > MAX_RECENT_LABELS {
                self.write_labels(column, self.state.table.labels(column)?)?;
            }
        }
        self.write_column_indexes(&edited)?;
        if self.state.table.schema_extent.is_none() {
            self.require_format(self.schema().format())?;
            let extent = self.writer.append_one(&encode_schema(self.schema(), self.state.live_bytes)?)?;
            self.count_bytes(extent.len.into(), 0);
            self.state.table.schema_extent = Some(extent);
        }
        Ok(())
    }

    fn edited_columns(&self) -> Vec<usize> {
        let columns = &self.state.table.columns;
        (0..columns.len()).filter(|&column| columns[column].is_edited).collect()
    }

    /// Encodes again the pieces that have gathered many patches. One that cannot be read keeps them.
    fn fold_patches(&mut self, columns: &[usize]) -> Result<()> {
        let mut due = Vec::new();
        for &column in columns {
            let parts = self.state.table.index(column)?.pieces.iter().enumerate();
            due.extend(parts.filter(|(_, state)| state.is_due_to_fold(0, 0)).map(|(group, _)| (column, group)));
        }
        for wave in due.chunks(groups_in_flight(1)) {
            let folded = try_map(wave.iter(), Effort::Unknown, &|&(column, group)| {
                let piece = self.state.table.piece(column, group).and_then(|piece| self.pack(column, &piece));
                match piece {
                    Err(error) if is_unreadable_data(&error) => Ok(None),
                    piece => Ok(Some((column, group, piece?))),
                }
            })?;
            self.replace_pieces(folded.into_iter().flatten().collect())?;
        }
        Ok(())
    }

    fn write_column_indexes(&mut self, columns: &[usize]) -> Result<()> {
        let indexes = columns.iter().map(|&column| Ok(self.state.table.index(column)?.to_bytes()));
        let indexes = indexes.collect::<Result<Vec<_>>>()?;
        let extents = self.writer.append(&indexes.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        for (&column, extent) in columns.iter().zip(extents) {
            self.count_bytes(extent.len.into(), self.state.table.columns[column].extent.len.into());
            Arc::make_mut(&mut self.state.table.columns)[column].move_to(extent);
        }
        Ok(())
    }

    fn write_tile_indexes(&mut self) -> Result<()> {
        let sets = self.state.tile_sets.clone();
        for (position, (_, set)) in sets.iter().enumerate().filter(|(_, (_, set))| set.is_edited()) {
            let index = self.writer.append_one(&set.index_bytes()?)?;
            self.count_bytes(index.len.into(), set.extent().len.into());
            self.record(&Op::TileIndex { set: position, index })?;
        }
        Ok(())
    }
}
