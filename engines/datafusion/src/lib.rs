//! newchunk stores as DataFusion tables, which SQL reads in parallel and edits with `INSERT`, `UPDATE` and `DELETE`.
//!
//! Register a [`StoreTable`] with a `SessionContext`. The manual's page `docs/sql.md` has an example.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod commit;
mod edit;
mod filters;
mod insert;
mod scan;
mod source;
mod statistics;
mod table;

use datafusion::error::DataFusionError;
pub use table::StoreTable;

/// The error keeps its type, for a caller that downcasts it.
fn external(error: newchunk::Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Runs the example of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/sql.md")]
struct Manual;
