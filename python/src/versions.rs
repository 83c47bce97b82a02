//! Versions as Python names them, the history, and diffs.

use std::path::PathBuf;
use std::time::SystemTime;

use newchunk::{Commit, Version};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBool;

use crate::places::Storage;
use crate::store::interruptible;
use crate::view::Scan;
use crate::work;

/// A number or a tag.
pub fn version(given: &Bound<'_, PyAny>) -> PyResult<Version> {
    if let Ok(text) = given.extract::<String>() {
        return Ok(text.as_str().into());
    }
    match given.extract::<i128>().ok().filter(|_| !given.is_instance_of::<PyBool>()).map(u64::try_from) {
        Some(Ok(number)) => Ok(number.into()),
        Some(Err(_)) => Err(PyValueError::new_err(format!("there is no version {given}: they count from 1"))),
        None => Err(PyTypeError::new_err(format!("a version is a number or a tag, not {}", given.get_type().name()?))),
    }
}

/// The fields of `newchunk.Commit`, with the time in milliseconds since 1970.
pub type CommitFields = (u64, Option<u128>, String, Option<String>, Vec<String>);

pub fn commit_fields(commit: &Commit) -> CommitFields {
    let millis =
        commit.time().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).map(|time| time.as_millis());
    (commit.version(), millis, commit.summary().to_owned(), commit.message().map(str::to_owned), commit.tags().to_vec())
}

/// The arguments of `newchunk.Diff`.
pub type DiffFields = ([Scan; 4], Vec<String>, Vec<String>);

pub fn diff_fields(diff: &newchunk::Diff) -> DiffFields {
    let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
    let rows = [diff.added(), diff.removed(), diff.changed(), diff.changed_from()].map(Scan::of);
    (rows, owned(diff.added_columns()), owned(diff.removed_columns()))
}

/// Returns the version that was saved, and how many later ones are lost.
#[pyfunction]
pub fn salvage(
    py: Python<'_>,
    damaged: PathBuf,
    path: PathBuf,
    overwrite: bool,
    storage: Storage,
) -> PyResult<(u64, u64)> {
    let (store, lost) = work::run(py, || interruptible(storage).overwrite(overwrite).salvage(&damaged, &path))?;
    Ok((store.snapshot().version(), lost))
}
