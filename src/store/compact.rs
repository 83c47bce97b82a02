//! Compaction: copying what is live into a new file, which takes the old one's place.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::file::{Existing, HEADER_LEN, Head, Header, Writer, random_id};
use super::prune::Pruned;
use super::state::{State, StoredTable};
use super::{Snapshot, Store, Transaction};
use crate::frame::PieceSource;
use crate::{Frame, Preset, Result};

/// A file with fewer dead bytes is left alone, however small.
const MIN_DEAD_BYTES: u64 = 512 << 10;

/// Options for [`Store::compact_with`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CompactOptions {
    preset: Option<Preset>,
    column_presets: Vec<(String, Preset)>,
    references: Option<bool>,
    sort_by: Vec<String>,
    prune_labels: bool,
}

impl CompactOptions {
    /// Keeps the order of the rows, and copies the chunks that need no change.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses everything again with this preset, which becomes the store's. Columns keep presets of their own.
    pub fn preset(self, preset: Preset) -> Self {
        Self { preset: Some(preset), ..self }
    }

    /// Gives a column a preset of its own, and compresses the table again.
    pub fn column_preset(mut self, column: impl Into<String>, preset: Preset) -> Self {
        self.column_presets.push((column.into(), preset));
        self
    }

    /// Compresses the table again with or without [references](crate::CompressOptions::with_references) between its
    /// columns. That becomes the store's setting.
    pub fn references(self, references: bool) -> Self {
        Self { references: Some(references), ..self }
    }

    /// Sorts the rows by these columns, as [`Frame::sort_order`] does, but in bounded memory.
    pub fn sort_by(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { sort_by: columns.into_iter().map(|name| name.as_ref().to_owned()).collect(), ..self }
    }

    /// Drops the categorical labels that no row has. The others keep their order, but not their codes.
    pub fn prune_labels(self, prune_labels: bool) -> Self {
        Self { prune_labels, ..self }
    }

    fn recompresses_table(&self) -> bool {
        self.preset.is_some() || self.references.is_some() || !self.column_presets.is_empty()
    }
}

impl Snapshot {
    /// Whether dead bytes and the log come near the live bytes. The margin allows for patches and short groups, which count
    /// as live, so that the file stays within twice its compacted size.
    fn is_due_for_compaction(&self) -> bool {
        let State { live_bytes, log, .. } = self.state();
        let live = live_bytes.saturating_add(HEADER_LEN + log.checkpoint_bytes);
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
        if let Some(references) = options.references {
            store_options = store_options.references(references);
        }
        let (preset, references) =
            (options.preset.unwrap_or(header.preset), options.references.unwrap_or(header.references));
        let new = Header { file_id: random_id(), preset, references, ..header };
        let schema = state.table.schema.with_presets(&options.column_presets)?;
        let existing = Existing::Locked(state.file().identity());
        let writer = Writer::start(new, &self.0.location, self.path(), existing, &store_options)?;
        let empty = Snapshot::new(State::empty(writer.file.clone()), Head::ORIGIN);

        let mut tx = Transaction::new(self.clone(), writer, empty, false);
        tx.start_table(schema);
        tx.declare_indexes(&state.table.indexes)?;
        tx.state.table.next_id = state.table.next_id;
        tx.state.metadata = state.metadata.clone();
        tx.state.table.moves = state.table.moves.wrapping_add(u64::from(!options.sort_by.is_empty()));
        let source = if options.prune_labels { Arc::new(Pruned::new(old, &store_options)?) } else { old.source() };
        tx.adopt_labels(&*source)?;
        if options.sort_by.is_empty() {
            tx.copy_table(&state.table, &source, options.recompresses_table())?;
        } else {
            tx.copy_sorted(&Frame::from_source(source), &options.sort_by)?;
        }
        tx.reopen_last_group(0, 0)?;
        tx.copy_tensors(old, options.preset.is_some())?;
        let snapshot = tx.write_commit()?;
        self.0.retry_compaction_at.store(0, Ordering::Relaxed);
        Ok(snapshot)
    }
}

impl Transaction {
    /// Full groups are copied. Each run of short groups, and of groups with deleted rows, is cut anew. `source` has
    /// the values of `table`, perhaps under other codes.
    fn copy_table(&mut self, table: &StoredTable, source: &Arc<dyn PieceSource>, recompress: bool) -> Result<()> {
        let layout = &table.layout;
        let needs_recut = |group: usize| -> Result<bool> {
            let is_tail = table.tail_bytes.is_some() && group + 1 == table.group_count();
            Ok(recompress || is_tail || layout.groups()[group].deleted().is_some() || table.has_heavy_patches(group)?)
        };
        let mut first = 0;
        while first < table.group_count() {
            let mut end = first;
            while end < table.group_count() && (needs_recut(end)? || table.is_short(end)?) {
                end += 1;
            }
            if end > first + 1 || needs_recut(first)? {
                self.recut(source, first..end)?;
            } else {
                self.report(layout.start(first), layout.len())?;
                self.copy_group(&**source, first)?;
            }
            first = end.max(first + 1);
        }
        Ok(())
    }

    fn copy_sorted(&mut self, old: &Frame, by: &[String]) -> Result<()> {
        let mut sorter = self.sorter(&self.schema().clone(), by)?;
        sorter.push(old)?;
        sorter.finish(&self.compression().clone(), &mut |sorted| self.copy_groups(&sorted)).map(drop)
    }

    fn copy_tensors(&mut self, old: &Snapshot, recompress: bool) -> Result<()> {
        old.tensor_names().try_for_each(|name| self.replace_tensor(name, &old.tensor(name)?, recompress))
    }
}
