//! Other programs' formats: Arrow in memory, and the files that tables and tensors are exchanged in.
//!
//! Each format is behind a cargo feature. With `arrow-60`, `import` and `export` move whole tables between files and
//! stores.

#[cfg(feature = "arrow-60")]
pub mod arrow;
#[cfg(feature = "arrow-60")]
mod batch_source;
#[cfg(feature = "arrow-60")]
mod contents;
#[cfg(feature = "arrow-60")]
mod export;
mod format;
#[cfg(feature = "arrow-60")]
mod import;
#[cfg(feature = "arrow-60")]
mod ipc;
mod observer;
#[cfg(feature = "arrow-60")]
pub(crate) mod output;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "tensor-files")]
mod tensors;
#[cfg(feature = "text-files")]
mod text;

#[cfg(feature = "arrow-60")]
pub use export::{ExportOptions, Output, export};
pub use format::{Compression, Format};
#[cfg(feature = "cli")]
pub(crate) use import::import_counting;
#[cfg(feature = "arrow-60")]
pub use import::{ImportMode, ImportOptions, Imported, Input, import, import_into, read_frame};
pub use observer::{Event, Observer};
#[cfg(feature = "tensor-files")]
pub use tensors::{TensorFile, export_tensors};
#[cfg(feature = "cli")]
pub(crate) use tensors::{export_npz, type_in_file};
#[cfg(feature = "text-files")]
pub use text::{DateOrder, Quoting, TextOptions, TextWriteOptions};
