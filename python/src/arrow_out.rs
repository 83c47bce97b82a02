//! Record batches to pyarrow and to other consumers of the Arrow C interfaces, without a copy.

use std::sync::OnceLock;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchIterator, StructArray};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use newchunk::Error;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList};

use crate::error::{OrRaise, describe_panic};
use crate::{places, work};

/// What is called in pyarrow, looked up once.
struct PyArrow {
    import_schema: Py<PyAny>,
    /// Unlike the capsule interface, this takes a schema that is already imported, which halves the cost of a row.
    import_batch: Py<PyAny>,
    table_from_batches: Py<PyAny>,
}

fn pyarrow(py: Python<'_>) -> PyResult<&'static PyArrow> {
    static PYARROW: OnceLock<PyArrow> = OnceLock::new();
    if let Some(known) = PYARROW.get() {
        return Ok(known);
    }
    // Importing lets other threads run, and fork, so it must not happen inside the cell's lock.
    let module = py.import("pyarrow")?;
    let method = |class, name| module.getattr(class)?.getattr(name).map(Bound::unbind);
    let found = PyArrow {
        import_schema: method("Schema", "_import_from_c_capsule")?,
        import_batch: method("RecordBatch", "_import_from_c")?,
        table_from_batches: method("Table", "from_batches")?,
    };
    Ok(PYARROW.get_or_init(|| found))
}

fn export_schema(schema: &Schema) -> PyResult<FFI_ArrowSchema> {
    FFI_ArrowSchema::try_from(schema).map_err(Error::from).or_raise()
}

/// A `pyarrow.Schema`.
pub fn schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyAny>> {
    let capsule = PyCapsule::new_with_value(py, export_schema(schema)?, c"arrow_schema")?;
    pyarrow(py)?.import_schema.bind(py).call1((capsule,))
}

/// A `pyarrow.RecordBatch`. `schema` must be what [`schema`] made of the batch's own.
pub fn batch<'py>(schema: &Bound<'py, PyAny>, batch: RecordBatch) -> PyResult<Bound<'py, PyAny>> {
    let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    // pyarrow moves the array out. If it fails before that, dropping the array releases it.
    let address = (&raw mut array).expose_provenance();
    pyarrow(schema.py())?.import_batch.bind(schema.py()).call1((address, schema))
}

/// A `pyarrow.Table`.
pub fn table<'py>(schema: &Bound<'py, PyAny>, batches: Vec<RecordBatch>) -> PyResult<Bound<'py, PyAny>> {
    let (py, list) = (schema.py(), PyList::empty(schema.py()));
    for each in batches {
        list.append(batch(schema, each)?)?;
    }
    pyarrow(py)?.table_from_batches.bind(py).call1((list, schema))
}

/// The batches of a scan, however they are decoded.
pub type BatchStream = Box<dyn Iterator<Item = newchunk::Result<RecordBatch>> + Send>;

/// A capsule for `__arrow_c_stream__`, which its consumer may read on any thread.
pub fn stream(py: Python<'_>, schema: SchemaRef, mut batches: BatchStream) -> PyResult<Bound<'_, PyCapsule>> {
    // A panic must not unwind into the consumer, so what can fail is tried here, and the rest is shielded.
    export_schema(&schema)?;
    let next = move || {
        let message = match places::letting_files_be_read(|| work::shielded(|| batches.next())) {
            Ok(None) => return None,
            Ok(Some(Ok(batch))) => return Some(Ok(batch)),
            Ok(Some(Err(error))) => error.to_string(),
            Err(panic) => describe_panic(&panic),
        };
        Some(Err(ArrowError::ExternalError(message.replace('\0', "\\0").into())))
    };
    let reader = RecordBatchIterator::new(std::iter::from_fn(next), schema);
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
}
