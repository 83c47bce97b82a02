//! Compaction: copying what is live into a new file, which takes the old one's place.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::file::{Existing, HEADER_LEN, Head, Header, Writer, random_id};
use super::state::{State, Table};
use super::{Snapshot, Store, Transaction};
use crate::frame::ChunkSource;
use crate::{Preset, Result};

/// A file with fewer dead bytes is left alone, however small.
const MIN_DEAD_BYTES: u64 = 512 << 10;

/// A sort gathers about this many cells at a time. Each round decodes from every row group, so they must be few.
const SORT_CELLS: usize = 1 << 24;

/// Options for [`Store::compact_with`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CompactOptions {
    preset: Option<Preset>,
    sort_by: Vec<String>,
}

impl CompactOptions {
    /// Keeps the order of the rows, and copies the chunks that need no change.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses everything again with this preset, which becomes the store's.
    pub fn preset(self, preset: Preset) -> Self {
        Self { preset: Some(preset), ..self }
    }

    /// Sorts the rows by these columns: stable, ascending, NA last. The keys are sorted in memory.
    pub fn sort_by(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { sort_by: columns.into_iter().map(|name| name.as_ref().to_owned()).collect(), ..self }
    }
}

impl Snapshot {
    /// Whether dead bytes and the log outweigh live bytes. The margin allows for patches and short groups, which count
    /// as live, so that the file stays within twice its compacted size.
    fn is_due_for_compaction(&self) -> bool {
        let State { table, live_bytes, log, .. } = self.state();
        let stored: u64 = table.layout.groups().iter().map(|group| u64::from(group.stored())).sum();
        let undeleted = if stored == 0 { 1.0 } else { table.layout.len() as f64 / stored as f64 };
        let live = ((*live_bytes as f64 * undeleted) as u64).saturating_add(HEADER_LEN + log.checkpoint_bytes);
        self.file_len().saturating_sub(live) > MIN_DEAD_BYTES + live / 4 * 3
    }
}

impl Store {
    /// Rewrites the file without its dead bytes, folding in patches and deletions and merging short row groups.
    ///
    /// Open snapshots stay readable, and row numbers stay as they are.
    pub fn compact(&self) -> Result<()> {
        self.compact_with(&CompactOptions::new())
    }

    /// As [`compact`](Self::compact), with another preset or order.
    pub fn compact_with(&self, options: &CompactOptions) -> Result<()> {
        self.locating_errors(|| {
            let (_lock, latest) = self.lock()?;
            self.rewrite(&latest, options).map(drop)
        })
    }

    /// Follows a commit, under its lock. The commit stands whatever happens here.
    pub(super) fn compact_if_due(&self, snapshot: Snapshot) -> Snapshot {
        let (len, retry_at) = (snapshot.file_len(), &self.0.retry_compaction_at);
        if !self.0.options.auto_compact || len < retry_at.load(Ordering::Relaxed) || !snapshot.is_due_for_compaction() {
            return snapshot;
        }
        self.rewrite(&snapshot, &CompactOptions::new()).unwrap_or_else(|_| {
            retry_at.store(len + len / 2, Ordering::Relaxed);
            snapshot
        })
    }

    /// The caller holds the lock of the snapshot's file.
    fn rewrite(&self, old: &Snapshot, options: &CompactOptions) -> Result<Snapshot> {
        let (state, header) = (old.state(), old.state().file().header);
        let mut store_options = self.0.options.clone();
        store_options.preset = options.preset.or(store_options.preset);
        let new = Header { file_id: random_id(), preset: options.preset.unwrap_or(header.preset), ..header };
        let writer = Writer::start(new, &self.0.location, self.path(), Existing::Succeed, &store_options)?;
        let empty = Snapshot::new(State::empty(writer.file.clone()), Head::ORIGIN);

        let mut tx = Transaction::new(self.clone(), writer, empty, false);
        tx.start_table(state.table.schema.clone());
        tx.state.table.next_id = state.table.next_id;
        tx.state.metadata = state.metadata.clone();
        tx.state.moves = state.moves.wrapping_add(u64::from(!options.sort_by.is_empty()));
        tx.adopt_labels(&state.table)?;
        if options.sort_by.is_empty() {
            tx.copy_table(&state.table, options.preset.is_some())?;
        } else {
            tx.copy_sorted(old, &options.sort_by)?;
        }
        tx.reopen_last_group(0, 0)?;
        tx.copy_tensors(old, options.preset.is_some())?;
        let snapshot = tx.write_commit()?;
        self.0.retry_compaction_at.store(0, Ordering::Relaxed);
        Ok(snapshot)
    }
}

impl Transaction {
    /// Full groups are copied. Each run of short groups, and of groups with deleted rows, is cut anew.
    fn copy_table(&mut self, table: &Table, recompress: bool) -> Result<()> {
        let (source, layout): (Arc<dyn ChunkSource>, _) = (Arc::new(table.clone()), &table.layout);
        let is_marred = |group: usize| {
            let is_tail = table.tail_bytes.is_some() && group + 1 == table.group_count();
            recompress || is_tail || layout.groups()[group].deleted().is_some()
        };
        let mut first = 0;
        while first < table.group_count() {
            let mut end = first;
            while end < table.group_count() && (is_marred(end) || table.is_short(end)?) {
                end += 1;
            }
            if end > first + 1 || is_marred(first) {
                self.recut(&source, first..end)?;
            } else {
                self.report(layout.start(first), layout.len())?;
                self.copy_group(table, first)?;
            }
            first = end.max(first + 1);
        }
        Ok(())
    }

    fn copy_sorted(&mut self, old: &Snapshot, columns: &[String]) -> Result<()> {
        self.report(0, old.len())?;
        let order = old.sort_order(columns)?;
        let mut builder = self.builder_for(&old.state().table)?;
        let step = (SORT_CELLS / old.schema().len().max(1)).max(1);
        for (done, rows) in (0..).step_by(step).zip(order.chunks(step)) {
            self.report(done, old.len())?;
            for batch in old.scan().take(rows.iter().copied()).batches(|cells| cells.read())? {
                builder.extend(&batch?.columns)?;
                self.copy_groups(&builder.drain()?)?;
            }
        }
        self.copy_groups(&builder.finish()?)
    }

    fn copy_tensors(&mut self, old: &Snapshot, recompress: bool) -> Result<()> {
        old.tensor_names().try_for_each(|name| self.replace_tensor(name, &old.tensor(name)?, recompress))
    }
}
