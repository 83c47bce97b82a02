//! The arguments of updates and of look-ups by key, and the rows that a call adds.

use std::path::PathBuf;

use newchunk::interop::arrow::write_parts;
use newchunk::interop::{ImportOptions, Imported, Input, Observer, import_into};
use newchunk::{Result, Value};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::OrRaise;
use crate::{arrow_in, value, work};

#[pyclass(frozen, module = "newchunk._native")]
pub struct Update(pub newchunk::Update);

#[pymethods]
impl Update {
    #[new]
    fn new(
        assignments: Vec<String>,
        constants: Vec<(String, Bound<'_, PyAny>)>,
        filter: Option<&str>,
        params: &Bound<'_, PyAny>,
        add_columns: bool,
        round_floats: bool,
    ) -> PyResult<Self> {
        let mut update = newchunk::Update::parse(&assignments, filter, &values(params)?).or_raise()?;
        for (column, constant) in constants {
            update = update.set(column, value::from_python(&constant, None)?);
        }
        Ok(Self(update.add_columns(add_columns).round_floats(round_floats)))
    }
}

/// The items of a list, or of an array.
fn values(items: &Bound<'_, PyAny>) -> PyResult<Vec<Value>> {
    match items.cast::<PyList>() {
        Ok(list) => list.iter().map(|item| value::from_python(&item, None)).collect(),
        Err(_) => value::all_from_arrow(items),
    }
}

/// Keys, from a list or array for each of their columns.
pub fn keys(columns: &[Bound<'_, PyAny>]) -> PyResult<Vec<Vec<Value>>> {
    let mut keys = Vec::new();
    for column in columns {
        let values = values(column)?;
        keys.resize_with(values.len(), Vec::new);
        keys.iter_mut().zip(values).for_each(|(key, value)| key.push(value));
    }
    Ok(keys)
}

/// Where rows come from, as `newchunk._inputs.source` gives it.
pub enum Source {
    Files(Vec<Input>),
    Parts(Box<dyn Iterator<Item = Result<arrow_in::Batches>> + Send>),
}

impl Source {
    pub fn new(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        if source.is_instance_of::<PyList>() {
            return Ok(Self::Files(source.extract::<Vec<PathBuf>>()?.into_iter().map(Input::Path).collect()));
        }
        Ok(Self::Parts(Box::new(arrow_in::parts(source)?)))
    }

    pub fn add_to(self, transaction: &mut newchunk::Transaction, options: &ImportOptions) -> Result<Imported> {
        match self {
            Self::Files(inputs) => import_into(transaction, &inputs, options),
            Self::Parts(parts) => write_parts(transaction, parts, options),
        }
    }
}

/// Options under which Ctrl-C stops the reading of files.
pub fn import_options() -> ImportOptions {
    let mut options = ImportOptions::default();
    options.observer = Some(Observer::new(|_| work::check_signals()));
    options
}
