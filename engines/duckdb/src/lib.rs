//! A DuckDB extension that reads newchunk stores: `from 'file.nck'` and `read_newchunk(path, ...)`.
//!
//! It uses DuckDB's second C interface, the one that shows a table function its filters. So a build loads into just one
//! release of DuckDB.

mod api;
mod bind;
mod filters;
mod import;
mod register;
mod scan;
mod snapshots;

use libduckdb_sys::v2 as sys;

// Scans allocate and free large buffers all the time, and the system's allocator faults each one in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What DuckDB calls when it loads the extension.
///
/// # Safety
/// `input` must be what DuckDB's loader passes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn newchunk_init_c_api_v2(input: *mut sys::duckdb_v2_extension_input) {
    // SAFETY: the loader's input, and the handles in it, are valid until this returns.
    unsafe {
        let input = &*input;
        // If DuckDB refuses the version, it reports that itself.
        if sys::duckdb_rs_extension_api_v2_init(input, "v2.0.0") == Ok(true) {
            api::callback(input.err, || register::all(input.extension, input.context));
        }
    }
}
