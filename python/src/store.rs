//! Opening, creating and maintaining stores.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use newchunk::interop::arrow::{commit_numbered_index, import_parts};
use newchunk::interop::{ImportMode, import};
use newchunk::{CompactOptions, ScanCounter, SnapshotId, StorageOptions, StoreOptions, is_url};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::keys::{self, Source};
use crate::places::{self, FileRanges, Storage};
use crate::tensor::Tensor;
use crate::transaction::Transaction;
use crate::view::View;
use crate::{arguments, versions, work};

/// Options under which Ctrl-C stops long work.
pub fn interruptible(storage: Storage) -> StoreOptions {
    StoreOptions::new().storage(places::options(storage)).progress(|_| work::check_signals())
}

/// Creates a store from files, or from the parts of a table.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the options of `newchunk.write`")]
pub fn write(
    source: &Bound<'_, PyAny>,
    path: PathBuf,
    preset: Option<&str>,
    column_presets: Vec<(String, String)>,
    references: Option<bool>,
    overwrite: bool,
    sort_by: Vec<String>,
    key: Vec<String>,
    table: Option<String>,
    message: Option<String>,
    storage: Storage,
) -> PyResult<u64> {
    let mut options = keys::import_options();
    options.store =
        preset.map(arguments::preset).transpose()?.into_iter().fold(interruptible(storage), StoreOptions::preset);
    options.store = references.into_iter().fold(options.store, StoreOptions::references);
    options.store = table.into_iter().fold(options.store, StoreOptions::table).message(message.unwrap_or_default());
    for (column, preset) in column_presets {
        options.store = options.store.column_preset(column, arguments::preset(&preset)?);
    }
    options.mode = if overwrite { ImportMode::Overwrite } else { ImportMode::Create };
    (options.sort_by, options.key) = (sort_by, key);
    match Source::new(source)? {
        Source::Files(inputs) => work::run(source.py(), || import(&inputs, &path, &options)),
        Source::Parts(parts) => work::run(source.py(), || import_parts(parts, &path, &options)),
    }
}

#[pyclass(frozen, module = "newchunk._native")]
pub struct Store {
    store: newchunk::Store,
    /// Absolute, and without the secrets of a URL.
    #[pyo3(get)]
    path: OsString,
    /// For the URLs that its transactions import.
    storage: StorageOptions,
    counter: ScanCounter,
    /// The view of the last snapshot that was read. Locked only while the GIL is held.
    view: Mutex<Option<(SnapshotId, Py<View>)>>,
}

#[derive(FromPyObject)]
enum Place<'py> {
    Path(PathBuf),
    File(Bound<'py, PyAny>),
}

impl Store {
    fn around(store: newchunk::Store, path: OsString, storage: StorageOptions) -> Self {
        Self { store, path, storage, counter: ScanCounter::default(), view: Mutex::new(None) }
    }
}

#[pymethods]
impl Store {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are the options of `newchunk.open`")]
    fn new(
        py: Python<'_>,
        place: Place<'_>,
        snapshot: Option<&str>,
        read_only: bool,
        mapped: bool,
        auto_compact: bool,
        busy_timeout: f64,
        cache_bytes: Option<usize>,
        table: Option<String>,
        version: Option<&Bound<'_, PyAny>>,
        relaxed: bool,
        storage: Storage,
    ) -> PyResult<Self> {
        let timeout = Duration::try_from_secs_f64(busy_timeout.clamp(f64::MIN, u32::MAX.into()))
            .map_err(|_| PyValueError::new_err(format!("busy_timeout cannot be {busy_timeout} seconds")))?;
        let options = interruptible(storage.clone())
            .read_only(read_only)
            .mapped(mapped)
            .auto_compact(auto_compact)
            .busy_timeout(timeout);
        let options = cache_bytes.into_iter().fold(options.relaxed(relaxed), StoreOptions::cache_bytes);
        let options = table.into_iter().fold(options, StoreOptions::table);
        let options = version.map(versions::version).transpose()?.into_iter().fold(options, StoreOptions::version);
        let (store, path) = match place {
            Place::Path(path) => work::run(py, || {
                let store = match snapshot {
                    Some(id) => options.open_snapshot(&path, id.parse()?)?,
                    None => options.open(&path)?,
                };
                let path = if is_url(&path) { store.path().to_owned() } else { std::path::absolute(&path)? };
                Ok((store, path))
            })?,
            Place::File(ranges) => {
                let name: String = ranges.getattr("name")?.extract()?;
                let ranges = FileRanges::new(ranges.unbind());
                let store = work::run(py, || options.open_ranges(&name, ranges))?;
                let path = store.path().to_owned();
                (store, path)
            }
        };
        Ok(Self::around(store, path.into(), places::options(storage)))
    }

    fn view(&self, py: Python<'_>) -> PyResult<Py<View>> {
        let snapshot = self.store.snapshot();
        let last = || self.view.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, view)) = last().as_ref().filter(|(id, _)| *id == snapshot.id()) {
            return Ok(view.clone_ref(py));
        }
        snapshot.table_name().or_raise()?;
        let view = Py::new(py, View::new(snapshot.table().clone(), self.counter.clone()))?;
        let _dropped_outside_the_lock = last().replace((snapshot.id(), view.clone_ref(py)));
        Ok(view)
    }

    fn snapshot_id(&self) -> String {
        self.store.snapshot().id().to_string()
    }

    fn version(&self) -> u64 {
        self.store.snapshot().version()
    }

    fn table_name(&self) -> PyResult<String> {
        self.store.snapshot().table_name().map(String::from).or_raise()
    }

    fn table_names(&self) -> Vec<String> {
        self.store.snapshot().table_names().map(String::from).collect()
    }

    fn table(&self, name: &str) -> PyResult<Self> {
        let store = self.store.table_named(name).or_raise()?;
        Ok(Self::around(store, self.path.clone(), self.storage.clone()))
    }

    fn tags(&self) -> BTreeMap<String, u64> {
        self.store.snapshot().tags().map(|(name, version)| (name.to_owned(), version)).collect()
    }

    /// The count, and the age in milliseconds.
    fn retention(&self) -> (Option<u64>, Option<u128>) {
        let retention = self.store.snapshot().retention();
        (retention.versions(), retention.age().map(|age| age.as_millis()))
    }

    fn history(&self, py: Python<'_>) -> PyResult<Vec<versions::CommitFields>> {
        work::run(py, || Ok(self.store.history()?.iter().map(versions::commit_fields).collect()))
    }

    fn diff(&self, version: &Bound<'_, PyAny>) -> PyResult<versions::DiffFields> {
        let (py, version) = (version.py(), versions::version(version)?);
        Ok(versions::diff_fields(&work::run(py, || self.store.diff(version))?))
    }

    fn backup(&self, py: Python<'_>, path: PathBuf, overwrite: bool, storage: Storage) -> PyResult<()> {
        work::run(py, || interruptible(storage).overwrite(overwrite).backup(&self.store.snapshot(), &path).map(drop))
    }

    fn file_len(&self) -> u64 {
        self.store.snapshot().file_len()
    }

    fn preset(&self) -> String {
        self.store.snapshot().preset().to_string()
    }

    fn column_presets(&self) -> BTreeMap<String, String> {
        let own = |field: &newchunk::Field| Some((field.name().to_owned(), field.preset()?.to_string()));
        self.store.snapshot().schema().fields().iter().filter_map(own).collect()
    }

    fn references(&self) -> bool {
        self.store.snapshot().references()
    }

    fn metadata(&self) -> BTreeMap<String, String> {
        self.store.snapshot().metadata().clone()
    }

    fn has_tensor(&self, name: &str) -> bool {
        self.store.snapshot().has_tensor(name)
    }

    fn tensor_names(&self) -> Vec<String> {
        self.store.snapshot().tensor_names().map(String::from).collect()
    }

    fn tensor(&self, name: &str) -> PyResult<Tensor> {
        self.store.snapshot().tensor(name).map(Tensor).or_raise()
    }

    fn refresh(&self, py: Python<'_>) -> PyResult<()> {
        work::run(py, || self.store.refresh().map(drop))
    }

    fn begin(&self, py: Python<'_>) -> PyResult<Transaction> {
        work::run(py, || Ok(Transaction::new(self.store.begin()?, self.counter.clone(), self.storage.clone())))
    }

    fn compact(
        &self,
        py: Python<'_>,
        preset: Option<&str>,
        column_presets: Vec<(String, String)>,
        references: Option<bool>,
        sort_by: Vec<String>,
        prune_labels: bool,
    ) -> PyResult<()> {
        let preset = preset.map(arguments::preset).transpose()?;
        if !sort_by.is_empty() {
            work::run(py, || commit_numbered_index(&self.store))?;
        }
        let options = CompactOptions::new().sort_by(sort_by).prune_labels(prune_labels);
        let options = preset.into_iter().fold(options, CompactOptions::preset);
        let mut options = references.into_iter().fold(options, CompactOptions::references);
        for (column, preset) in column_presets {
            options = options.column_preset(column, arguments::preset(&preset)?);
        }
        work::run(py, || self.store.compact_with(&options))
    }

    fn compact_if_due(&self, py: Python<'_>) -> PyResult<bool> {
        work::run(py, || self.store.compact_if_due())
    }

    /// The objects and the bytes that were deleted.
    fn clean_up(&self, py: Python<'_>, grace: Duration) -> PyResult<(u64, u64)> {
        work::run(py, || self.store.clean_up(grace)).map(|cleaned| (cleaned.objects, cleaned.bytes))
    }

    fn sync(&self, py: Python<'_>) -> PyResult<()> {
        work::run(py, || self.store.sync())
    }

    fn verify(&self, py: Python<'_>) -> PyResult<()> {
        work::run(py, || self.store.verify())
    }
}
