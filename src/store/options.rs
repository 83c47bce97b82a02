//! How a store is opened or created.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Version;
use super::fs::{FileSystem, OS};
use crate::chunk::References;
use crate::limits::{DEFAULT_CACHE_BYTES, OBJECT_BYTES, SORT_BYTES};
use crate::{CompressOptions, Error, Preset, Registry, Result, StorageOptions};

/// How far a long piece of work has come, in rows or tiles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    done: u64,
    total: u64,
}

impl Progress {
    pub(super) const WAITING: Self = Self::new(0, 0);

    pub(super) const fn new(done: u64, total: u64) -> Self {
        Self { done, total }
    }

    /// How much of the current step is done.
    pub fn done(self) -> u64 {
        self.done
    }

    /// How much the current step has in all, or 0 while waiting for another writer.
    pub fn total(self) -> u64 {
        self.total
    }
}

/// Options for opening or creating a [`Store`](super::Store).
///
/// ```
/// # use newchunk::{DType, Field, Preset, Schema, StoreOptions};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("readings.nck");
/// let schema = Schema::new([Field::new("temp", DType::F64)])?;
/// StoreOptions::new().preset(Preset::Small).create_with(&path, schema, |tx| tx.push_row(&[21.5.into()]))?;
///
/// let store = StoreOptions::new().read_only(true).open(&path)?;
/// assert_eq!(store.snapshot().len(), 1);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct StoreOptions {
    pub(super) read_only: bool,
    pub(super) mapped: bool,
    pub(super) cache_bytes: usize,
    pub(super) overwrite: bool,
    pub(super) auto_compact: bool,
    pub(super) relaxed: bool,
    pub(super) busy_timeout: Duration,
    pub(super) sort_memory: usize,
    #[cfg_attr(not(feature = "object-store-0_14"), expect(dead_code))]
    pub(super) object_bytes: usize,
    pub(super) preset: Option<Preset>,
    pub(crate) column_presets: Vec<(String, Preset)>,
    pub(super) references: Option<References>,
    pub(super) file_system: Arc<dyn FileSystem>,
    pub(super) table: Option<String>,
    pub(super) version: Option<Version>,
    pub(super) message: String,
    /// The file whose permissions a new one gets, if not the one that it replaces.
    pub(super) permissions_of: Option<PathBuf>,
    #[cfg_attr(not(feature = "object-store-0_14"), allow(dead_code))]
    pub(crate) storage: StorageOptions,
    registry: Option<Registry>,
    progress: Option<Arc<dyn Fn(Progress) -> Result<()> + Send + Sync>>,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            read_only: false,
            mapped: true,
            cache_bytes: DEFAULT_CACHE_BYTES,
            overwrite: false,
            auto_compact: true,
            relaxed: false,
            busy_timeout: Duration::from_secs(10),
            sort_memory: SORT_BYTES,
            object_bytes: OBJECT_BYTES,
            preset: None,
            column_presets: Vec::new(),
            references: None,
            file_system: Arc::new(OS),
            table: None,
            version: None,
            message: String::new(),
            permissions_of: None,
            storage: StorageOptions::new(),
            registry: None,
            progress: None,
        }
    }
}

impl StoreOptions {
    /// The defaults: writable, mapped, compacting by itself, and waiting ten seconds for another writer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Refuses every write with [`Error::ReadOnly`](crate::Error::ReadOnly). Reading never needs write permission.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// The table that the handle reads and writes, in place of the store's first.
    ///
    /// With it, the calls that create a store add this table to one that exists, and [`overwrite`](Self::overwrite)
    /// replaces only this table.
    pub fn table(self, name: impl Into<String>) -> Self {
        Self { table: Some(name.into()), ..self }
    }

    /// Opens the store at one of the versions in its [history](super::Store::history). The handle is read-only, and stays at
    /// that version when it is refreshed.
    pub fn version(self, version: impl Into<Version>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// The message of each commit of the handle, unless [`Transaction::set_message`](super::Transaction::set_message)
    /// gives another.
    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// These options for another file, which has other tables and versions.
    pub(crate) fn of_whole_file(&self) -> Self {
        Self { table: None, version: None, ..self.clone() }
    }

    /// Whether chunks are read where they lie, through a map. Turn this off for network file systems and for files that
    /// another program may change: every read then copies the bytes and checks the copy. On Windows it always does.
    pub fn mapped(self, mapped: bool) -> Self {
        Self { mapped, ..self }
    }

    /// About the most memory that the handle keeps opened chunks and tiles in, for later reads: 128 MiB by default, and
    /// none with 0. Decoded values are never kept, and the bytes of a mapped file do not count.
    pub fn cache_bytes(self, cache_bytes: usize) -> Self {
        Self { cache_bytes, ..self }
    }

    /// Gives a column of a new store a preset of its own, as [`Field::with_preset`](crate::Field::with_preset) does.
    pub fn column_preset(mut self, column: impl Into<String>, preset: Preset) -> Self {
        self.column_presets.push((column.into(), preset));
        self
    }

    /// Whether columns may be [coded against each other](CompressOptions::with_references). A new store keeps this
    /// setting, which is on by default. For a store that exists, it holds for this handle only.
    pub fn references(self, references: bool) -> Self {
        Self { references: Some(if references { References::WhereSmaller } else { References::Never }), ..self }
    }

    /// Uses every kind of reference wherever it is possible, for tests.
    #[doc(hidden)]
    pub fn force_references(self) -> Self {
        Self { references: Some(References::Forced), ..self }
    }

    /// Lets a new store take the place of an existing file, atomically. Readers of the old one keep their snapshots.
    pub fn overwrite(self, overwrite: bool) -> Self {
        Self { overwrite, ..self }
    }

    /// Whether a commit goes on to compact the store once its dead bytes pass three quarters of the live ones plus 512 KiB.
    /// Those of the versions that it would [keep](crate::Retention) count as live.
    pub fn auto_compact(self, auto_compact: bool) -> Self {
        Self { auto_compact, ..self }
    }

    /// Lets commits return before they are synced. They are atomic, visible, and safe from the death of the process, but
    /// a power cut may lose the last ones, though never the store.
    ///
    /// They are synced by [`Store::sync`](super::Store::sync), once they take 1 MiB, and when the handle's last clone is
    /// dropped. The first moves the file to format 2. In object storage every commit is durable.
    pub fn relaxed(self, relaxed: bool) -> Self {
        Self { relaxed, ..self }
    }

    /// How long to wait for another writer before [`Error::Busy`](crate::Error::Busy).
    pub fn busy_timeout(self, busy_timeout: Duration) -> Self {
        Self { busy_timeout, ..self }
    }

    /// The preset for the chunks that this handle compresses. A new store records it, as the default for later handles.
    pub fn preset(self, preset: Preset) -> Self {
        Self { preset: Some(preset), ..self }
    }

    /// The codecs with which to read and write, if they include the caller's own.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry: Some(registry), ..self }
    }

    /// How to reach a store whose path is a URL.
    pub fn storage(self, storage: StorageOptions) -> Self {
        Self { storage, ..self }
    }

    /// Calls `report` between the steps of long work and while waiting for another writer, on the calling thread. If it
    /// returns an error, such as [`Error::cancelled`](crate::Error::cancelled), the work stops and changes nothing.
    pub fn progress(self, report: impl Fn(Progress) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(report)), ..self }
    }

    /// Sends every call that touches the disk to a test's file system.
    #[doc(hidden)]
    pub fn file_system(self, file_system: Arc<dyn FileSystem>) -> Self {
        Self { file_system, ..self }
    }

    /// Lets a test make a sort spill early.
    #[doc(hidden)]
    pub fn sort_memory(self, sort_memory: usize) -> Self {
        Self { sort_memory, ..self }
    }

    /// Lets a test make a hosted store's objects small, and what its head holds smaller in step.
    #[doc(hidden)]
    pub fn object_bytes(self, object_bytes: usize) -> Self {
        Self { object_bytes, ..self }
    }

    pub(crate) fn compression_for(&self, preset: Preset, references: bool) -> CompressOptions {
        let options = CompressOptions::new(self.preset.unwrap_or(preset));
        let options = match self.references {
            Some(References::Forced) => options.with_forced_references(),
            Some(chosen) => options.with_references(chosen != References::Never),
            None => options.with_references(references),
        };
        match &self.registry {
            Some(registry) => options.with_registry(registry.clone()),
            None => options,
        }
    }

    /// These options for a file on disk, though their store may be in memory or lent.
    pub(super) fn on_disk(self) -> Self {
        self.file_system(Arc::new(OS))
    }

    pub(super) fn check_writable(&self) -> Result<()> {
        if self.read_only || self.version.is_some() {
            Err(Error::read_only("the store is open read-only"))
        } else {
            Ok(())
        }
    }

    pub(super) fn report(&self, progress: Progress) -> Result<()> {
        self.progress.as_ref().map_or(Ok(()), |report| report(progress))
    }
}

impl fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StoreOptions")
            .field("read_only", &self.read_only)
            .field("mapped", &self.mapped)
            .field("overwrite", &self.overwrite)
            .field("auto_compact", &self.auto_compact)
            .field("relaxed", &self.relaxed)
            .field("busy_timeout", &self.busy_timeout)
            .field("preset", &self.preset)
            .finish_non_exhaustive()
    }
}
