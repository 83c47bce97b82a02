//! URLs, their options, and stores in Python's file objects.

use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use newchunk::{RangeSource, StorageOptions};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::work;

/// A `newchunk._places.Storage`.
pub type Storage = Vec<(String, String)>;

pub fn options(storage: Storage) -> StorageOptions {
    storage.into_iter().collect()
}

#[pyfunction]
pub fn is_url(path: PathBuf) -> bool {
    newchunk::is_url(path)
}

static OPEN_FILES: AtomicUsize = AtomicUsize::new(0);

/// Runs `work` for a caller that may hold the GIL, which the threads that read a file object need.
pub fn letting_files_be_read<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if OPEN_FILES.load(Relaxed) == 0 {
        return work();
    }
    // The consumer may have released the GIL inside a call of ours, and pyo3 would then take it to be held.
    // SAFETY: any thread may make this call, whether it has the GIL or not.
    let state = unsafe { pyo3::ffi::PyGILState_Ensure() };
    let outcome = Python::attach(|py| py.detach(|| catch_unwind(AssertUnwindSafe(work))));
    // SAFETY: `detach` has taken the GIL back, on the thread that got this state.
    unsafe { pyo3::ffi::PyGILState_Release(state) };
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// A `newchunk._places.FileRanges`.
pub struct FileRanges(Py<PyAny>);

impl FileRanges {
    pub fn new(ranges: Py<PyAny>) -> Self {
        OPEN_FILES.fetch_add(1, Relaxed);
        Self(ranges)
    }

    fn call<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let attached = Python::try_attach(|py| {
            call(self.0.bind(py)).map_err(|error| match error.is_instance_of::<PyException>(py) {
                true => io::Error::other(error.to_string()),
                false => io::Error::other(work::carry(error)),
            })
        });
        attached.unwrap_or_else(|| Err(io::Error::other("Python is shutting down")))
    }
}

impl RangeSource for FileRanges {
    fn size(&self) -> io::Result<u64> {
        self.call(|file| file.call_method0("size")?.extract())
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        self.call(|file| {
            let read = |range: &Range<u64>| {
                Ok(file.call_method1("read", (range.start, range.end))?.cast::<PyBytes>()?.as_bytes().to_vec())
            };
            ranges.iter().map(read).collect()
        })
    }
}

impl Drop for FileRanges {
    fn drop(&mut self) {
        OPEN_FILES.fetch_sub(1, Relaxed);
    }
}
