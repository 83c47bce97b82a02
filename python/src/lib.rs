//! The native module of the Python package. `python/newchunk` wraps it, and holds the public API and its docstrings.

mod arguments;
mod arrow_in;
mod arrow_out;
mod cells;
mod chunk;
mod error;
mod filter;
mod keys;
mod parts;
mod places;
mod read_ahead;
mod store;
mod tensor;
mod transaction;
mod value;
mod versions;
mod view;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;

// Scans allocate and free large buffers all the time, and the system's allocator faults each one in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `newchunk` command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    work::run(py, || Ok(newchunk::cli::run(arguments)))
}

/// Panics inside parallel work, so that a test can see what becomes of a bug.
#[pyfunction]
fn provoke_panic(py: Python<'_>) -> PyResult<()> {
    work::run(py, || rayon::join(|| (), || panic!("provoked")).1)
}

// Some locks are taken only under the GIL, so that no fork finds them held.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<cells::Type>()?;
    module.add_class::<chunk::Chunk>()?;
    module.add_class::<chunk::NewChunk>()?;
    module.add_class::<filter::Filter>()?;
    module.add_class::<keys::Update>()?;
    module.add_class::<parts::Part>()?;
    module.add_class::<store::Store>()?;
    module.add_class::<tensor::Tensor>()?;
    module.add_class::<transaction::Transaction>()?;
    module.add_class::<view::Batches>()?;
    module.add_class::<view::Scan>()?;
    module.add_class::<view::View>()?;
    module.add_function(wrap_pyfunction!(filter::ordered_metadata, module)?)?;
    module.add_function(wrap_pyfunction!(parts::begin_part, module)?)?;
    module.add_function(wrap_pyfunction!(parts::stage, module)?)?;
    module.add_function(wrap_pyfunction!(places::is_url, module)?)?;
    module.add_function(wrap_pyfunction!(view::open_partition, module)?)?;
    module.add_function(wrap_pyfunction!(store::write, module)?)?;
    module.add_function(wrap_pyfunction!(versions::salvage, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(provoke_panic, module)?)
}
