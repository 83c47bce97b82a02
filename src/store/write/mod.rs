//! Transactions. Each call turns into operations, which change the transaction's own state at once and join its log.

mod append;
mod checkpoint;
mod columns;
mod edit;
mod evolve;
mod groups;
mod indexes;
mod patches;
mod rows;
mod space;
mod split;
mod tiles;
mod typed;
mod unique;
mod update;
mod upsert;

use std::borrow::Cow;
use std::fmt;

pub(crate) use unique::Appender;
pub use upsert::{UpsertOptions, Upserted, When};

use super::file::{RecordKind, Writer};
use super::state::{Edit, Op, State, StoredTable, put_cell};
use super::{Progress, Snapshot, Store};
use crate::frame::{PieceSource, cell_value};
use crate::limits::MAX_CHUNK_BYTES;
use crate::{CompressOptions, DType, Error, Frame, Place, Result, Schema, Value};

/// A transaction whose log grows past this ends in a checkpoint instead.
const MAX_LOG_BYTES: usize = 1 << 20;

/// Changes to a store that take effect together, at [`commit`](Self::commit). Dropping it rolls them back.
///
/// It holds the store's write lock. A call that fails changes nothing, and the transaction can go on.
#[must_use = "a transaction is rolled back unless it is committed"]
pub struct Transaction {
    pub(super) store: Store,
    writer: Writer,
    base: Snapshot,
    pub(super) state: State,
    log: Vec<u8>,
    /// Whether the state has changes that the log does not.
    needs_checkpoint: bool,
    /// Whether another handle has moved rows since this one's snapshot.
    rows_moved: bool,
}

impl Transaction {
    pub(super) fn new(store: Store, writer: Writer, base: Snapshot, rows_moved: bool) -> Self {
        let (state, needs_checkpoint) = (base.state().clone(), base.head().sequence == 0);
        Self { store, writer, base, state, log: Vec::new(), needs_checkpoint, rows_moved }
    }

    /// The table, with this transaction's changes so far. After a rollback, reading those is an error.
    pub fn table(&self) -> Result<Frame> {
        Ok(Frame::from_source(self.source()))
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
    /// After [`Error::CommitUnknown`] the commit may have happened. After any other error it has not.
    pub fn commit(mut self) -> Result<Snapshot> {
        let snapshot = self.write_commit()?;
        Ok(self.store.compact_if_due(snapshot))
    }

    /// Commits, and keeps the lock until the transaction is dropped.
    pub(super) fn write_commit(&mut self) -> Result<Snapshot> {
        let store = self.store.clone();
        let snapshot = store.locating_errors(|| {
            if self.log.is_empty() && !self.needs_checkpoint {
                return Ok(self.base.clone());
            }
            self.complete_indexes()?;
            let (kind, ops) = match self.checkpoint_if_due()? {
                Some(ops) => (RecordKind::Checkpoint, ops),
                None => (RecordKind::Changes, self.take_log()),
            };
            let head = self.writer.commit(kind, &ops, &store.0.options)?;
            self.state.log.add(kind, &ops);
            Ok(Snapshot::new(self.state.clone(), head))
        })?;
        store.publish(snapshot.clone());
        Ok(snapshot)
    }

    fn take_log(&mut self) -> Vec<u8> {
        let (live_bytes, moves) = (self.state.live_bytes, self.state.table.moves);
        if live_bytes != self.base.state().live_bytes {
            Op::Counters { live_bytes, moves }.write(&mut self.log);
        }
        std::mem::take(&mut self.log)
    }

    /// Undoes what `work` did if it fails. Blobs that it wrote stay in the file, as dead bytes.
    pub(crate) fn atomically<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (state, log_len, needs_checkpoint) = (self.state.clone(), self.log.len(), self.needs_checkpoint);
        work(self).map_err(|error| {
            (self.state, self.needs_checkpoint) = (state, needs_checkpoint);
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

    fn source(&self) -> std::sync::Arc<StoredTable> {
        self.state.table.clone().into()
    }

    fn record(&mut self, op: &Op<'_>) -> Result<()> {
        self.state.apply(op).map_err(|error| self.in_file(error))?;
        if !self.needs_checkpoint {
            op.write(&mut self.log);
            self.needs_checkpoint = self.log.len() > MAX_LOG_BYTES;
        }
        Ok(())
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
        if self.rows_moved { Err(self.in_file(Error::Conflict { place: Place::default() })) } else { Ok(()) }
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
        let before = out.len();
        put_cell(out, &self.encode_label(column, value)?);
        let checked = Error::check_limit("the size of a value", out.len() - before, MAX_CHUNK_BYTES);
        checked.map_err(self.state.table.blame(column))
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("path", &self.store.path()).finish_non_exhaustive()
    }
}
