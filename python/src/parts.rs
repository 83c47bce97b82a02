//! The parts that workers upload for a store at a URL.

use std::path::PathBuf;

use newchunk::interop::arrow::schema_from_arrow;
use newchunk::{ScanCounter, Schema, Snapshot};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::places::{self, Storage};
use crate::transaction::Transaction;
use crate::view::View;
use crate::{arguments, arrow_in, store, work};

/// What a worker needs for [`begin_part`]. `replaces` says that the parts are for a store in place of any that is there.
#[pyfunction]
pub fn stage(py: Python<'_>, url: PathBuf, preset: &str, replaces: bool, storage: Storage) -> PyResult<Vec<u8>> {
    let options = store::interruptible(storage).preset(arguments::preset(preset)?).overwrite(replaces);
    work::run(py, || options.stage(url))
}

/// A part for a tensor has no schema.
#[pyfunction]
pub fn begin_part(
    py: Python<'_>,
    stage: &[u8],
    schema: Option<&Bound<'_, PyAny>>,
    storage: Storage,
) -> PyResult<Transaction> {
    let schema = match schema {
        Some(schema) => schema_from_arrow(&arrow_in::schema(schema)?).or_raise()?,
        None => Schema::default(),
    };
    let transaction = work::run(py, || store::interruptible(storage.clone()).begin_part(stage, schema))?;
    Ok(Transaction::new(transaction, ScanCounter::default(), places::options(storage)))
}

#[pyclass(frozen, module = "newchunk._native")]
pub struct Part(pub Snapshot);

#[pymethods]
impl Part {
    #[new]
    fn new(py: Python<'_>, description: &[u8], storage: Storage) -> PyResult<Self> {
        work::run(py, || store::interruptible(storage).open_part(description)).map(Self)
    }

    fn view(&self) -> View {
        View::new(self.0.table().clone(), ScanCounter::default())
    }
}
