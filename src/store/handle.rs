//! The handle on a store: opening, catching up, and starting a transaction.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};

use super::compact::KeptBytes;
use super::file::{Head, Header, Lock, StoreFile, Tip, Writer, random_id};
use super::fs::{Existing, FileIdentity};
use super::state::{FIRST_TABLE, State};
use super::turns::{Turns, write_followed_groups};
use super::{Progress, Snapshot, SnapshotId, StoreOptions, Transaction};
use crate::chunk::References;
use crate::urls::without_secrets;
use crate::{Error, Place, Result, Schema};

/// After losing a race, a writer waits for a random part of the time that it took, doubled each time up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);

/// Tables and named tensors in one file. Any number of threads and processes read it while one at a time writes.
///
/// Clones are the same handle, and share its snapshot. Threads that commit through it at once share their syncs.
///
/// ```
/// # use newchunk::{DType, Field, Schema, Store, Value};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("readings.nck");
/// let store = Store::create(&path, Schema::new([Field::new("temp", DType::F64)])?)?;
/// let mut tx = store.begin()?;
/// tx.push_row(&[21.5.into()])?;
/// tx.push_row(&[Value::Na])?;
/// tx.set("temp", 1, 22.0)?;
/// tx.commit()?;
///
/// assert_eq!(Store::open(&path)?.snapshot().column("temp")?.get::<f64>(1)?, Some(22.0));
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
pub struct Store(pub(super) Arc<Handle>);

pub(super) struct Handle {
    path: PathBuf,
    /// The path made absolute, so that a change of the working directory does not lose the store.
    pub location: PathBuf,
    pub options: StoreOptions,
    /// Not behind a lock, which a fork could leave held.
    snapshot: ArcSwap<Snapshot>,
    /// A forked child replaces them.
    turns: ArcSwap<Turns>,
    /// After an automatic compaction has failed, the file size at which to try again.
    pub retry_compaction_at: AtomicU64,
    pub kept_bytes: ArcSwapOption<KeptBytes>,
}

impl Store {
    /// Creates a store with no rows. An existing file is [`Error::AlreadyExists`].
    pub fn create(path: impl AsRef<Path>, schema: Schema) -> Result<Self> {
        StoreOptions::new().create(path, schema)
    }

    /// Opens a store at its last commit. [`StoreOptions`] has more ways.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        StoreOptions::new().open(path)
    }

    /// The path that the store was opened by. A URL is without its query, which may be a secret.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Another handle, on the table of this name, which starts from this handle's snapshot.
    pub fn table_named(&self, name: &str) -> Result<Self> {
        let snapshot = self.snapshot().table_named(name)?;
        Ok(Self::new(self.path(), self.0.location.clone(), &self.0.options.clone().table(name), snapshot))
    }

    /// The store as of this handle's last open, refresh, commit or compaction. It does no I/O and never waits,
    /// except that a thread with an open transaction first lets the commits before that one become durable.
    pub fn snapshot(&self) -> Snapshot {
        write_followed_groups();
        Snapshot::clone(&self.0.snapshot.load())
    }

    /// Catches up with other writers, and returns the new snapshot. It never waits for them.
    pub fn refresh(&self) -> Result<Snapshot> {
        let known = self.snapshot();
        if known.id().is_of_version() {
            return Ok(known);
        }
        let latest = self.locating_errors(|| self.with_own_table(&known, self.latest()?))?;
        // Another thread may have committed meanwhile, and the handle must not go back behind that.
        self.0.snapshot.rcu(|current| {
            let same_file = current.state().file().header == latest.state().file().header;
            let is_behind = current.id() == known.id() || (same_file && current.head().end < latest.head().end);
            if is_behind { Arc::new(latest.clone()) } else { current.clone() }
        });
        Ok(latest)
    }

    /// Starts a transaction after all earlier ones, waiting a bounded time for another writer.
    pub fn begin(&self) -> Result<Transaction> {
        self.locating_errors(|| {
            let (options, started) = (&self.0.options, Instant::now());
            let (turn, group) = self.turns().take(options, started)?;
            if let Some(group) = group {
                let follower = group.changes.follower();
                drop(group);
                return follower.in_turn(turn);
            }
            let timeout = options.busy_timeout.saturating_sub(started.elapsed());
            let (mut writer, latest) = self.lock_file_within(timeout, turn.turns.take_spare_lock())?;
            let own = self.snapshot();
            let latest = self.with_own_table(&own, latest)?;
            // A slot names a commit of that format, or there could be no relaxed ones after it.
            writer.is_relaxed = options.relaxed && latest.state().format >= 2;
            let known = Some(own).filter(|known| known.id() != latest.id());
            Transaction::new(self.clone(), writer, latest, known).in_turn(turn)
        })
    }

    /// Lets `change` fill a transaction, and commits it.
    ///
    /// In object storage writers do not wait for each other, and of two that race one gets [`Error::Conflict`] from its
    /// commit. This then starts again from the winner's commit, for as long as [`StoreOptions::busy_timeout`] allows. So
    /// `change` may run several times, of which only the last counts. On a disk it runs once.
    ///
    /// ```
    /// # use newchunk::{Schema, Store};
    /// let store = Store::in_memory(Schema::of::<(i64,)>()?)?;
    /// store.transact(|tx| tx.push(&(tx.table()?.len() as i64,)))?;
    /// assert_eq!(store.snapshot().len(), 1);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn transact<T>(&self, mut change: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
        self.until_first(|| {
            let mut transaction = self.begin()?;
            let done = change(&mut transaction)?;
            Ok(transaction.commit().map(|_| done))
        })
    }

    /// Repeats an attempt whose inner result, that of its commit, says that another writer was first.
    pub(super) fn until_first<T>(&self, mut attempt: impl FnMut() -> Result<Result<T>>) -> Result<T> {
        let (options, mut first_loss, mut backoff) = (&self.0.options, None, Duration::ZERO);
        loop {
            let started = Instant::now();
            match attempt()? {
                Err(Error::Conflict { .. })
                    if first_loss.get_or_insert_with(Instant::now).elapsed() < options.busy_timeout => {}
                outcome => return outcome,
            }
            backoff = (2 * backoff).max(started.elapsed()).min(LONGEST_BACKOFF);
            options.report(Progress::WAITING)?;
            std::thread::sleep(backoff.mul_f64(random_id() as f64 / u64::MAX as f64));
        }
    }

    /// Makes every commit so far durable, whichever handle made it. Only [relaxed](StoreOptions::relaxed) ones need it.
    ///
    /// It waits for other writers as [`begin`](Self::begin) does, and makes no version.
    pub fn sync(&self) -> Result<()> {
        self.locating_errors(|| {
            let (writer, _) = self.lock_file()?;
            writer.sync().map(|()| self.turns().has_unsynced.store(false, Ordering::Relaxed))
        })
    }

    /// The handle's writing threads in this process.
    fn turns(&self) -> Arc<Turns> {
        let turns = self.0.turns.load_full();
        if turns.is_ours() {
            return turns;
        }
        self.0.turns.compare_and_swap(&turns, Arc::new(Turns::new()));
        self.0.turns.load_full()
    }

    /// The last commit, with any table. The handle's own snapshot stays.
    pub(super) fn latest(&self) -> Result<Snapshot> {
        let identity = self.0.options.file_system.identity(&self.0.location)?;
        Ok(self.catch_up(&self.snapshot(), identity)?.map_or_else(|| self.reopen(), Ok)?.0)
    }

    /// The id of this handle's table in another commit than the `known` one: the same, or else that of its name.
    pub(super) fn own_table_in(&self, known: &Snapshot, state: &State) -> Result<u32> {
        let (Some(name), own) = (&self.0.options.table, &known.state().table) else { return Ok(FIRST_TABLE) };
        let is_same_store = known.state().file().header.store_id == state.file().header.store_id;
        let same = state.table_with_id(own.id).filter(|table| is_same_store && table.listed_name().is_some());
        Ok(same.map_or_else(|| state.table_named(own.name.as_deref().unwrap_or(name)), Ok)?.id)
    }

    fn with_own_table(&self, known: &Snapshot, latest: Snapshot) -> Result<Snapshot> {
        // A copy of the file has the same commits, and so has one that was opened again under another identity.
        if latest.id() == known.id() && Arc::ptr_eq(latest.state().file(), known.state().file()) {
            return Ok(known.clone());
        }
        Ok(latest.with_table(self.own_table_in(known, latest.state())?))
    }

    /// Becomes the one writer. The handle's own snapshot stays, since row numbers refer to it.
    pub(super) fn lock(&self) -> Result<(Writer, Snapshot)> {
        let (writer, latest) = self.lock_file()?;
        Ok((writer, self.with_own_table(&self.snapshot(), latest)?))
    }

    fn lock_file(&self) -> Result<(Writer, Snapshot)> {
        // It would keep the file's space taken after a compaction.
        drop(self.turns().take_spare_lock());
        self.lock_file_within(self.0.options.busy_timeout, None)
    }

    fn lock_file_within(&self, timeout: Duration, spare: Option<Lock>) -> Result<(Writer, Snapshot)> {
        let Handle { location, options, .. } = &*self.0;
        options.check_writable()?;
        let resumed = spare.map_or(Ok(None), |lock| lock.resume(&*options.file_system, location))?;
        let lock = resumed.map_or_else(|| Lock::acquire(location, true, timeout, options), Ok)?;
        let (latest, tip) = match self.catch_up(&self.snapshot(), lock.identity)? {
            Some(caught_up) => caught_up,
            None => load(StoreFile::open_locked(&lock, location, &self.0.path, options)?)?,
        };
        Ok((Writer::resume(lock, latest.state().file().clone(), tip, location, options)?, latest))
    }

    /// `None` if the store is in another file now.
    fn catch_up(&self, known: &Snapshot, identity: FileIdentity) -> Result<Option<(Snapshot, Tip)>> {
        match known.state().file().tip(identity)? {
            Some(tip) if tip.head == known.head() => Ok(Some((known.clone(), tip))),
            Some(tip) if !known.state().file().has_commit(known.head(), tip.head)? => {
                Err(Error::expired("the file went back to an earlier commit, as from a backup; open it again"))
            }
            Some(tip) => Ok(Some((Snapshot::new(known.state().advanced(known.head(), tip.head)?, tip.head), tip))),
            None => Ok(None),
        }
    }

    /// Reads the last commit, sharing nothing with what has been read before.
    pub(super) fn reopen(&self) -> Result<(Snapshot, Tip)> {
        load(StoreFile::open(&self.0.location, &self.0.path, &self.0.options)?)
    }

    pub(super) fn publish(&self, snapshot: Snapshot) {
        self.0.snapshot.store(Arc::new(snapshot));
    }

    pub(super) fn locating_errors<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| error.in_file(self.path()))
    }

    fn new(path: &Path, location: PathBuf, options: &StoreOptions, snapshot: Snapshot) -> Self {
        let (path, options, snapshot) = (path.to_owned(), options.clone(), ArcSwap::from_pointee(snapshot));
        let (retry_compaction_at, kept_bytes) = Default::default();
        let turns = ArcSwap::from_pointee(Turns::new());
        Self(Arc::new(Handle { path, location, options, snapshot, turns, retry_compaction_at, kept_bytes }))
    }

    pub(super) fn open_at(path: &Path, options: &StoreOptions, id: Option<SnapshotId>) -> Result<Self> {
        write_followed_groups();
        let (options, path) = (&*options.at(path)?, &*without_secrets(path));
        let open = || {
            let location = options.file_system.locate(path)?;
            let (file, Tip { head: last, .. }) = StoreFile::open(&location, path, options)?;
            let snapshot = match (id, &options.version) {
                (Some(id), _) if id.is_of_version() => {
                    Snapshot::load(&file, last)?.kept_as(id, options.table.as_deref())?
                }
                (None, Some(version)) => Snapshot::load(&file, last)?.earlier(version, options.table.as_deref())?,
                _ => {
                    let (file_id, head) = id.map_or((file.header.file_id, last), SnapshotId::parts);
                    if file_id != file.header.file_id || (id.is_some() && !file.has_commit(head, last)?) {
                        return Err(Error::expired("the store was compacted or replaced"));
                    }
                    let snapshot = Snapshot::load(&file, head)?;
                    options.table.iter().try_fold(snapshot, |snapshot, name| snapshot.table_named(name))?
                }
            };
            let options = if snapshot.id().is_of_version() { &options.clone().read_only(true) } else { options };
            Ok(Self::new(path, location, options, snapshot))
        };
        open().map_err(|error| error.in_file(path))
    }

    /// A handle on a store, or on a table of one, that does not exist until the transaction commits.
    pub(super) fn draft(path: &Path, options: &StoreOptions, schema: Schema) -> Result<(Self, Transaction)> {
        let (options, path) = (&*options.at(path)?, &*without_secrets(path));
        let draft = || {
            let schema = schema.with_presets(&options.column_presets)?;
            let (preset, references) =
                (options.preset.unwrap_or_default(), options.references != Some(References::Never));
            let header = Header { file_id: random_id(), store_id: random_id(), preset, references };
            let Some(name) = &options.table else {
                let (store, mut transaction) = Self::draft_file(path, options, header, None)?;
                transaction.start_table(schema);
                return Ok((store, transaction));
            };
            let (store, mut transaction) = match Self::draft_file(path, &options.clone().overwrite(false), header, None)
            {
                Err(Error::AlreadyExists { .. }) => {
                    let whole = Self::open_at(path, &options.of_whole_file(), None)?;
                    let store = Self::new(path, whole.0.location.clone(), options, whole.snapshot());
                    let (writer, latest) = store.lock_file()?;
                    (store.clone(), Transaction::new(store, writer, latest, None))
                }
                draft => draft?,
            };
            // The store's preset stays, so the columns carry another.
            let own_preset = options.preset.filter(|&preset| preset != store.snapshot().preset());
            let lacking = schema.fields().iter().filter(|field| field.preset().is_none());
            let presets = Vec::from_iter(lacking.filter_map(|field| Some((field.name().to_owned(), own_preset?))));
            transaction.start_named_table(name, schema.with_presets(&presets)?, options.overwrite)?;
            Ok((store, transaction))
        };
        draft().map_err(|error: Error| error.in_file(path))
    }

    /// As [`Self::draft`], for a new file with nothing in it, which may take the permissions of another.
    pub(super) fn draft_file(
        path: &Path,
        options: &StoreOptions,
        header: Header,
        like: Option<&Path>,
    ) -> Result<(Self, Transaction)> {
        options.check_writable()?;
        // Checked again by the rename, but a caller should not fill a store only to hear this. A host checks by itself.
        if options.file_system.host().is_none() {
            match options.file_system.identity(&options.file_system.locate(path)?) {
                Ok(_) if !options.overwrite => return Err(Error::AlreadyExists { place: Place::default() }),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        let existing = if options.overwrite { Existing::Replace } else { Existing::Refuse };
        Self::start_file(path, options, header, existing, like)
    }

    pub(super) fn start_file(
        path: &Path,
        options: &StoreOptions,
        header: Header,
        existing: Existing,
        like: Option<&Path>,
    ) -> Result<(Self, Transaction)> {
        let (location, mut for_file) = (options.file_system.locate(path)?, options.clone());
        for_file.permissions_of = like.map(Path::to_owned);
        let writer = Writer::start(header, &location, path, existing, &for_file)?;
        let empty = Snapshot::new(State::empty(writer.file.clone()), Head::ORIGIN);
        let store = Self::new(path, location, options, empty.clone());
        Ok((store.clone(), Transaction::new(store, writer, empty, None)))
    }
}

fn load((file, tip): (Arc<StoreFile>, Tip)) -> Result<(Snapshot, Tip)> {
    Ok((Snapshot::load(&file, tip.head)?, tip))
}

impl Handle {
    /// As [`Store::sync`], unless another writer is at work.
    fn try_sync(&self, file: &Arc<StoreFile>) -> Result<()> {
        let lock = Lock::acquire(&self.location, true, Duration::ZERO, &self.options)?;
        let Some(tip) = file.tip(lock.identity)? else { return Ok(()) };
        Writer::resume(lock, file.clone(), tip, &self.location, &self.options)?.sync()
    }
}

impl Drop for Handle {
    /// Nobody is left to hear of a failure, so a program that must know calls [`Store::sync`].
    fn drop(&mut self) {
        let (turns, snapshot) = (self.turns.load(), self.snapshot.load());
        if turns.has_unsynced.load(Ordering::Relaxed)
            && turns.is_ours()
            && let Err(Error::Busy { .. }) = self.try_sync(snapshot.state().file())
        {
            // Relaxed commits that are on the disk count without a slot. Windows syncs only a file that may be written.
            let _ = self.options.file_system.open(&self.location, true).and_then(|file| file.sync());
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Store").field(&self.0.path).finish()
    }
}
