//! Compaction: copying what is live into a new file, which takes the old one's place.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::file::{Head, Header, Writer, random_id};
use super::fs::{Cleaned, Existing};
use super::kept::Occasion;
use super::state::State;
use super::{CompactOptions, Retention, Snapshot, Store, Transaction};
use crate::Result;

/// A file with fewer dead bytes is left alone, however small.
const MIN_DEAD_BYTES: u64 = 512 << 10;

/// Whether dead bytes and the log come near the `needed` bytes. The margin allows for patches and short groups, which
/// count as live, so that the file stays within twice its compacted size.
fn is_due(snapshot: &Snapshot, needed: u64) -> bool {
    snapshot.file_len().saturating_sub(needed) > MIN_DEAD_BYTES + needed / 4 * 3
}

/// What tags and the setting kept beyond one version. Finding that takes a walk through the history, which not every
/// commit should pay for.
pub(super) struct KeptBytes {
    bytes: u64,
    file_id: u64,
    tags: Arc<BTreeMap<String, Head>>,
    retention: Retention,
    /// By this version, or an eighth of the setting's age from this time, the setting has let go of a good part.
    until: (u64, Instant),
}

impl KeptBytes {
    fn of(snapshot: &Snapshot) -> Result<Self> {
        let (kept, state) = (snapshot.kept_commits(Occasion::Explicit)?, snapshot.state());
        Ok(Self {
            bytes: snapshot.len_keeping(&kept)?.saturating_sub(state.compacted_len()),
            file_id: state.file().header.file_id,
            tags: state.tags.clone(),
            retention: state.retention,
            until: (snapshot.version().saturating_add(kept.len() as u64 / 8), Instant::now()),
        })
    }

    fn holds_for(&self, snapshot: &Snapshot) -> bool {
        let state = snapshot.state();
        (self.file_id, &self.tags, self.retention) == (state.file().header.file_id, &state.tags, state.retention)
            && (self.retention.versions().is_none() || snapshot.version() <= self.until.0)
            && self.retention.age().is_none_or(|age| self.until.1.elapsed() < age / 8)
    }
}

impl Store {
    /// Rewrites the file without its dead bytes, folding in patches and deletions and merging short row groups.
    ///
    /// Of the earlier versions it keeps only the tagged ones and those that the [`Retention`] names. Open snapshots stay
    /// readable, and row numbers stay as they are.
    pub fn compact(&self) -> Result<()> {
        self.compact_with(&CompactOptions::new())
    }

    /// As [`compact`](Self::compact), with another preset or order.
    pub fn compact_with(&self, options: &CompactOptions) -> Result<()> {
        let compact = || {
            let (_lock, latest) = self.lock()?;
            let occasion = if options.sort_by.is_empty() { Occasion::Explicit } else { Occasion::Sorting };
            if occasion == Occasion::Sorting {
                latest.table_name()?;
            }
            Ok(self.rewrite(&latest, &latest.kept_commits(occasion)?, options).map(drop))
        };
        self.locating_errors(|| self.until_first(compact))
    }

    /// In object storage, deletes the objects that have been out of use for `grace`: those that a compaction or a
    /// replacement left, and those of writers that never committed. On a disk there are none.
    ///
    /// No commit is ever harmed. But a snapshot that is read for longer than `grace` after a compaction gets
    /// [`SnapshotExpired`](crate::Error::SnapshotExpired), and a transaction or a part that is older fails to commit.
    pub fn clean_up(&self, grace: Duration) -> Result<Cleaned> {
        self.locating_errors(|| {
            self.0.options.check_writable()?;
            self.0.options.file_system.host().map_or(Ok(Cleaned::default()), |host| host.clean_up(grace))
        })
    }

    /// Does the compaction that a commit would go on to, if one is due, and returns whether it was.
    ///
    /// With [`auto_compact`](super::StoreOptions::auto_compact) off, call it from a thread or a time of your choice.
    /// Until one is due it takes no lock. Writers wait while it compacts.
    pub fn compact_if_due(&self) -> Result<bool> {
        self.locating_errors(|| {
            if self.kept_if_due(&self.latest()?)?.is_none() {
                return Ok(false);
            }
            let (_lock, latest) = self.lock()?;
            let Some(kept) = self.kept_if_due(&latest)? else { return Ok(false) };
            self.rewrite(&latest, &kept, &CompactOptions::new()).map(|_| true)
        })
    }

    /// Follows a commit, under its lock. The commit stands whatever happens here.
    pub(super) fn compact_after_commit(&self, snapshot: Snapshot) -> Snapshot {
        let (len, retry_at) = (snapshot.file_len(), &self.0.retry_compaction_at);
        if !self.0.options.auto_compact || len < retry_at.load(Ordering::Relaxed) {
            return snapshot;
        }
        let compacted = self
            .kept_if_due(&snapshot)
            .and_then(|kept| kept.map(|kept| self.rewrite(&snapshot, &kept, &CompactOptions::new())).transpose());
        compacted.inspect_err(|_| retry_at.store(len + len / 2, Ordering::Relaxed)).ok().flatten().unwrap_or(snapshot)
    }

    /// If an automatic compaction is due, the earlier commits that it keeps. Their bytes count as live.
    fn kept_if_due(&self, snapshot: &Snapshot) -> Result<Option<Vec<Head>>> {
        let own_len = snapshot.state().compacted_len();
        let known =
            || self.0.kept_bytes.load_full().filter(|kept| kept.holds_for(snapshot)).map_or(0, |kept| kept.bytes);
        if !is_due(snapshot, own_len) || !is_due(snapshot, own_len.saturating_add(known())) {
            return Ok(None);
        }
        let kept = snapshot.kept_commits(Occasion::Automatic)?;
        if is_due(snapshot, snapshot.len_keeping(&kept)?) {
            return Ok(Some(kept));
        }
        self.0.kept_bytes.store(Some(Arc::new(KeptBytes::of(snapshot)?)));
        Ok(None)
    }

    /// The caller holds the lock of the snapshot's file.
    fn rewrite(&self, old: &Snapshot, kept: &[Head], options: &CompactOptions) -> Result<Snapshot> {
        let (file, mut store_options) = (old.state().file(), self.0.options.clone());
        store_options.preset = options.preset.or(store_options.preset);
        if let Some(references) = options.references {
            store_options = store_options.references(references);
        }
        let (preset, references) =
            (options.preset.unwrap_or(file.header.preset), options.references.unwrap_or(file.header.references));
        let header = Header { file_id: random_id(), preset, references, ..file.header };
        let writer =
            Writer::start(header, &self.0.location, self.path(), Existing::Locked(file.identity()), &store_options)?;
        let empty = Snapshot::new(State::empty(writer.file.clone()), Head::ORIGIN);
        let mut transaction = Transaction::new(self.clone(), writer, empty, None);
        let snapshot = transaction.copy_store(old, kept, options)?;
        self.publish(snapshot.clone());
        self.0.retry_compaction_at.store(0, Ordering::Relaxed);
        Ok(snapshot)
    }
}
