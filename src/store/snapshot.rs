//! One commit of a store, as its readers see it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::SnapshotId;
use super::file::{Head, StoreFile};
use super::state::{Retention, State, TileSets};
use crate::{CompressOptions, Frame, Preset, Result};

/// A store as of one commit. It never changes, and stays readable whatever writers do, compaction included.
///
/// It dereferences to its table, a [`Frame`] whose chunks are read from the file as they are needed. That is its
/// handle's table, and [`table_named`](Self::table_named) gives the others. Clones are cheap.
#[derive(Clone)]
pub struct Snapshot(Arc<Inner>);

struct Inner {
    state: State,
    head: Head,
    id: SnapshotId,
    table: Frame,
}

impl Snapshot {
    pub(super) fn new(state: State, head: Head) -> Self {
        let Head { sequence, end, checkpoint, hash } = head;
        Self::with_id(SnapshotId([state.file().header.file_id, sequence, end, checkpoint, hash]), state, head)
    }

    /// Reads a commit, with the first table.
    pub(super) fn load(file: &Arc<StoreFile>, head: Head) -> Result<Self> {
        Ok(Self::new(State::load(file, head)?, head))
    }

    /// A snapshot that was asked for by its version, whose id therefore outlasts the file.
    pub(super) fn of_version(state: State, head: Head) -> Self {
        Self::with_id(SnapshotId([state.file().header.store_id, head.sequence, 0, 0, state.stamp.millis]), state, head)
    }

    fn with_id(id: SnapshotId, state: State, head: Head) -> Self {
        let mut table = state.table.clone();
        table.snapshot = Some(id);
        Self(Arc::new(Inner { table: Frame::from_source(Arc::new(table)), state, head, id }))
    }

    pub(super) fn with_table(&self, id: u32) -> Self {
        if id == self.0.state.table.id {
            return self.clone();
        }
        let mut state = self.0.state.clone();
        state.use_table(id);
        Self::with_id(self.0.id, state, self.0.head)
    }

    /// The same commit, with another of its tables.
    pub fn table_named(&self, name: &str) -> Result<Self> {
        Ok(self.with_table(self.0.state.table_named(name)?.id))
    }

    /// The name of the table: `main`, unless it was given another. A first table that was dropped has no columns, and
    /// this is then [`Error::UnknownTable`](crate::Error::UnknownTable).
    pub fn table_name(&self) -> Result<&str> {
        self.0.state.check_table().map(|()| self.0.state.table.name.as_deref().unwrap_or_default())
    }

    /// The names of the store's tables, oldest first.
    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.0.state.table_names()
    }

    /// The number of the commit. The first is 1, and a compaction changes none.
    pub fn version(&self) -> u64 {
        self.0.head.sequence
    }

    /// Each tag, in alphabetical order, with the number of its version. Only the last commit is sure to have them:
    /// [`Store::history`](super::Store::history) gives those.
    pub fn tags(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.state.tags.iter().map(|(name, head)| (name.as_str(), head.sequence))
    }

    /// What [`Transaction::set_retention`](super::Transaction::set_retention) has set. As with tags, ask the last commit.
    pub fn retention(&self) -> Retention {
        self.0.state.retention
    }

    /// Whether both are of one store, however often it was compacted between them.
    pub(super) fn is_same_store(&self, other: &Self) -> bool {
        self.0.state.file().header.store_id == other.0.state.file().header.store_id
    }

    /// The table. A store of tensors has one with no columns.
    pub fn table(&self) -> &Frame {
        &self.0.table
    }

    /// The id by which [`StoreOptions::open_snapshot`](super::StoreOptions::open_snapshot) finds this snapshot, in any
    /// process. It is the same for all the commit's tables.
    pub fn id(&self) -> SnapshotId {
        self.0.id
    }

    /// The keys and values of [`Transaction::set_metadata`](super::Transaction::set_metadata).
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.0.state.metadata
    }

    /// The preset that the store was created or last compacted with.
    pub fn preset(&self) -> Preset {
        self.0.state.file().header.preset
    }

    /// Whether the store lets new row groups [code their columns against each other](CompressOptions::with_references).
    pub fn references(&self) -> bool {
        self.0.state.file().header.references
    }

    /// The version of the file's format as of this commit. Every store starts at 1, which every release reads, and moves
    /// on only when something newer is written to it.
    #[doc(hidden)]
    pub fn format_version(&self) -> u32 {
        self.0.state.format.into()
    }

    /// How this handle compresses. A frame that is built with these options is appended as it is.
    pub fn compression(&self) -> &CompressOptions {
        &self.0.state.file().compression
    }

    /// The size of the file as of this commit.
    pub fn file_len(&self) -> u64 {
        self.0.head.end
    }

    pub(crate) fn tile_sets(&self) -> &TileSets {
        &self.0.state.tile_sets
    }

    pub(super) fn state(&self) -> &State {
        &self.0.state
    }

    pub(super) fn head(&self) -> Head {
        self.0.head
    }
}

impl Deref for Snapshot {
    type Target = Frame;

    fn deref(&self) -> &Frame {
        self.table()
    }
}

/// Prints as its table.
impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.table(), f)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = &self.0.state.table;
        f.debug_struct("Snapshot")
            .field("path", &table.file.path())
            .field("rows", &table.layout.len())
            .field("columns", &table.schema.len())
            .finish_non_exhaustive()
    }
}
