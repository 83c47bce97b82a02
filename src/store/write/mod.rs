//! Transactions. Each call turns into operations, which change the transaction's own state at once and join its log.

mod adopt;
mod append;
mod checkpoint;
mod columns;
mod copy;
mod edit;
mod evolve;
mod groups;
mod indexes;
mod patches;
mod rows;
mod sharing;
mod space;
mod split;
mod summary;
mod tables;
mod tensors;
mod tiles;
mod typed;
mod unique;
mod update;
mod upsert;
mod versions;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use copy::SharedChunks;
use summary::Summary;
pub use tables::NamedTable;
pub(crate) use unique::Appender;
pub use upsert::{UpsertOptions, Upserted, When};

use super::file::{Head, RecordKind, Writer};
use super::state::{Edit, FIRST_TABLE, Op, Stamp, State, StoredTable, now_millis, put_cell};
use super::turns::Turn;
use super::{Progress, Snapshot, Store};
use crate::frame::{PieceSource, RowCells, cell_value};
use crate::limits::{MAX_CHUNK_BYTES, MAX_MESSAGE_BYTES};
use crate::{CompressOptions, DType, Error, Frame, Result, Schema, Value};

/// A transaction whose log grows past this ends in a checkpoint instead.
const MAX_LOG_BYTES: usize = 1 << 20;

/// Changes to a store that take effect together, at [`commit`](Self::commit). Dropping it rolls them back.
///
/// It holds the store's write lock. A call that fails changes nothing, and the transaction can go on.
///
/// Its calls go to its handle's table, and [`table_named`](Self::table_named) reaches the others.
#[must_use = "a transaction is rolled back unless it is committed"]
pub struct Transaction {
    writer: Arc<Writer>,
    base: Snapshot,
    pub(super) state: State,
    log: Vec<u8>,
    /// The table that the next operation in the log would apply to.
    logged_table: u32,
    /// Whether the state has changes that the log does not.
    needs_checkpoint: bool,
    /// The handle's snapshot, which row numbers refer to, if others have committed since.
    known: Option<Snapshot>,
    summary: Summary,
    message: String,
    /// Only while several versions are copied into a new file.
    shared: Option<SharedChunks>,
    /// The memory of the last typed row, for the next.
    row_cells: Option<RowCells>,
    /// Set once the commit has begun and nothing is left to index.
    has_complete_indexes: bool,
    /// This and the handle are dropped after the writer, whose lock the next turn and a last sync need.
    turn: Option<Turn>,
    pub(super) store: Store,
}

impl Transaction {
    pub(super) fn new(store: Store, writer: impl Into<Arc<Writer>>, base: Snapshot, known: Option<Snapshot>) -> Self {
        let (state, needs_checkpoint) = (base.state().clone(), base.head().sequence == 0);
        let (log, logged_table, message) = (Vec::new(), FIRST_TABLE, store.0.options.message.clone());
        let (writer, (summary, shared, row_cells, has_complete_indexes, turn)) = (writer.into(), Default::default());
        Self {
            store,
            writer,
            base,
            state,
            log,
            logged_table,
            needs_checkpoint,
            known,
            summary,
            message,
            shared,
            row_cells,
            has_complete_indexes,
            turn,
        }
    }

    /// The table, with this transaction's changes so far. After a rollback, reading those is an error.
    pub fn table(&self) -> Result<Frame> {
        self.state.check_table().map(|()| Frame::from_source(self.source()))
    }

    /// The table's columns, with this transaction's changes so far.
    pub fn schema(&self) -> &Schema {
        &self.state.table.schema
    }

    /// How this transaction compresses. A frame that is built with these options is appended as it is.
    pub fn compression(&self) -> &CompressOptions {
        &self.writer.file.compression
    }

    /// Sets a key of the store's metadata.
    pub fn set_metadata(&mut self, key: &str, value: &str) -> Result<()> {
        self.record(&Op::SetMetadata(key, value))
    }

    /// Removes a key of the store's metadata, if it is there.
    pub fn remove_metadata(&mut self, key: &str) -> Result<()> {
        self.record(&Op::RemoveMetadata(key))
    }

    /// Makes the changes durable and visible, all or none, and returns the new snapshot.
    ///
    /// Transactions that other threads commit through the handle at the same time may share its commit, and so its
    /// version and its snapshot. On a [relaxed](super::StoreOptions::relaxed) handle it becomes durable later.
    ///
    /// In object storage it fails with [`Error::Conflict`] if another writer has committed since the transaction began.
    /// [`Store::transact`] then tries again.
    ///
    /// After [`Error::CommitUnknown`] the commit may have happened. After any other error it has not.
    pub fn commit(self) -> Result<Snapshot> {
        self.commit_in_turn()
    }

    /// Commits, and keeps the lock until the transaction is dropped.
    pub(super) fn write_commit(&mut self) -> Result<Snapshot> {
        let snapshot = match self.log.is_empty() && !self.needs_checkpoint {
            true => self.base.with_table(self.state.table.id),
            false => self.stamp().and_then(|stamp| self.commit_as(stamp)).map_err(|error| self.in_file(error))?,
        };
        self.store.publish(snapshot.clone());
        Ok(snapshot)
    }

    fn stamp(&self) -> Result<Stamp> {
        Error::check_limit("the size of a commit's message", self.message.len(), MAX_MESSAGE_BYTES)?;
        let (summary, changes_data) = self.summary.describe(self.base.state(), &self.state);
        let since_change = if changes_data { 0 } else { self.base.state().stamp.since_change.saturating_add(1) };
        let (version, message) = (self.base.version() + 1, self.message.clone());
        Ok(Stamp { version, since_change, millis: now_millis(), summary, message })
    }

    fn commit_as(&mut self, stamp: Stamp) -> Result<Snapshot> {
        let (kind, ops) = self.end_record(stamp)?;
        let head = self.writer.commit(kind, &ops, self.state.catalog(), &self.store.0.options)?;
        Ok(Snapshot::new(self.state.clone(), head))
    }

    /// Ends one of the commits that a new file starts with, and goes on to the next.
    fn end_draft_commit(&mut self, stamp: Stamp) -> Result<Head> {
        let (kind, ops) = self.end_record(stamp)?;
        let head = self.writer.add_to_draft(kind, &ops)?;
        self.base = Snapshot::new(self.state.clone(), head);
        (self.needs_checkpoint, self.logged_table) = (false, FIRST_TABLE);
        (self.log, self.summary) = Default::default();
        Ok(head)
    }

    /// The commit's record: its stamp, and then the log or a checkpoint.
    fn end_record(&mut self, stamp: Stamp) -> Result<(RecordKind, Vec<u8>)> {
        if !self.has_complete_indexes {
            self.complete_all_indexes()?;
        }
        let mut ops = Vec::new();
        stamp.write(&mut ops);
        let (kind, changes) = match self.checkpoint_if_due()? {
            Some(changes) => (RecordKind::Checkpoint, changes),
            None => (RecordKind::Changes, self.take_log()),
        };
        ops.extend(changes);
        self.writer.number_next(stamp.version);
        self.state.log.add(kind, &ops);
        self.state.stamp = stamp.into();
        Ok((kind, ops))
    }

    fn complete_all_indexes(&mut self) -> Result<()> {
        let is_unchanged = |table: &StoredTable| {
            let old = self.base.state().table_with_id(table.id);
            old.is_some_and(|old| Arc::ptr_eq(&old.columns, &table.columns) && old.indexes == table.indexes)
        };
        let indexed = self.state.tables().filter(|table| !table.indexes.is_empty() && !is_unchanged(table));
        for id in Vec::from_iter(indexed.map(|table| table.id)) {
            self.table_with_id(id).complete_indexes()?;
        }
        Ok(())
    }

    fn take_log(&mut self) -> Vec<u8> {
        let (live_bytes, moves) = (self.state.live_bytes, self.state.table.moves);
        if live_bytes != self.base.state().live_bytes {
            self.log_op(&Op::Counters { live_bytes, moves });
        }
        std::mem::take(&mut self.log)
    }

    /// Undoes what `work` did if it fails. Blobs that it wrote stay in the file, as dead bytes.
    pub(crate) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = (self.state.clone(), self.needs_checkpoint, self.logged_table, self.summary.clone());
        let log_len = self.log.len();
        work(self).map_err(|error| {
            (self.state, self.needs_checkpoint, self.logged_table, self.summary) = before;
            self.log.truncate(log_len);
            self.in_file(error)
        })
    }

    /// Shows progress, and fails if the caller wants the work to stop.
    pub(crate) fn report(&self, done: u64, total: u64) -> Result<()> {
        self.store.0.options.report(Progress::new(done, total))
    }

    #[cfg(feature = "arrow-60")]
    pub(crate) fn path(&self) -> &std::path::Path {
        self.store.path()
    }

    fn in_file(&self, error: Error) -> Error {
        error.in_file(self.store.path())
    }

    fn source(&self) -> Arc<StoredTable> {
        self.state.table.clone().into()
    }

    fn record(&mut self, op: &Op<'_>) -> Result<()> {
        let rows = self.state.table.layout.len();
        self.state.apply(op).map_err(|error| self.in_file(error))?;
        self.summary.note(op, &self.state.table, rows);
        if !self.needs_checkpoint {
            self.log_op(op);
            self.needs_checkpoint = self.log.len() > MAX_LOG_BYTES;
        }
        Ok(())
    }

    fn log_op(&mut self, op: &Op<'_>) {
        if self.logged_table != self.state.table.id {
            self.logged_table = self.state.table.id;
            Op::UseTable(self.logged_table).write(&mut self.log);
        }
        op.write(&mut self.log);
    }

    /// How a column is compressed.
    fn compression_of(&self, column: usize) -> Cow<'_, CompressOptions> {
        self.compression().for_field(&self.schema().fields()[column])
    }

    /// Moves the file to a format version, ahead of what needs it, so that an earlier release refuses it by name.
    pub(in crate::store) fn require_format(&mut self, version: u8) -> Result<()> {
        if version > self.state.format { self.record(&Op::Format(version)) } else { Ok(()) }
    }

    /// Notes that blobs have come into use, and that others have gone out of it.
    fn count_bytes(&mut self, added: u64, freed: u64) {
        self.state.live_bytes = self.state.live_bytes.saturating_add(added).saturating_sub(freed);
    }

    fn position(&self, column: &str) -> Result<usize> {
        self.schema().index_of(column).map_err(|error| self.in_file(error))
    }

    fn check_row_numbers(&self) -> Result<()> {
        let Some(known) = &self.known else { return Ok(()) };
        let id = self.state.table.id;
        let moves = |snapshot: &Snapshot| Some(snapshot.state().table_with_id(id)?.moves);
        let have_moved = match (moves(known), moves(&self.base)) {
            (Some(then), Some(now)) => then != now,
            // The handle has not seen this table, though it may have seen another under its name.
            _ => self.state.table.name.as_deref().is_some_and(|name| known.state().table_named(name).is_ok()),
        };
        let is_stale = have_moved || !known.is_same_store(&self.base);
        if is_stale { Err(self.in_file(Error::rows_moved())) } else { Ok(()) }
    }

    /// A value in a column's type. For a categorical column that is still the label.
    fn cast(&self, column: usize, value: Value) -> Result<Value> {
        cell_value(&self.schema().fields()[column], value, None).map_err(self.state.table.blame(column))
    }

    /// Turns the label of a categorical column into its code, adding it if it is new. Other values stay as they are.
    fn encode_label(&mut self, column: usize, value: Value) -> Result<Value> {
        let (DType::Categorical, Value::Utf8(label)) = (self.schema().fields()[column].dtype(), &value) else {
            return Ok(value);
        };
        let labels = self.state.table.labels(column)?;
        let (code, next) = (labels.code(label), labels.len() as u32);
        // While they are shared, adding a label would copy them all.
        drop(labels);
        if code.is_none() {
            self.record(&Op::Column(column, Edit::Label(label)))?;
        }
        Ok(Value::U32(code.unwrap_or(next)))
    }

    /// Appends the stored form of a value that [`Self::cast`] gave.
    fn put_value(&mut self, column: usize, value: Value, out: &mut Vec<u8>) -> Result<()> {
        self.encode_label(column, value).and_then(|value| self.put_stored(column, &value, out))
    }

    /// As [`Self::put_value`], where a categorical's value is its code.
    fn put_stored(&self, column: usize, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let before = out.len();
        put_cell(out, value);
        let checked = Error::check_limit("the size of a value", out.len() - before, MAX_CHUNK_BYTES);
        checked.map_err(self.state.table.blame(column))
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("path", &self.store.path()).finish_non_exhaustive()
    }
}
