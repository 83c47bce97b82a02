//! Other programs' formats: Arrow in memory, and the files that tables and tensors are exchanged in.
//!
//! Each format is behind a cargo feature. With `arrow-60`, `import` and `export` move whole tables between files and
//! stores.

#[cfg(feature = "arrow-60")]
pub mod arrow;
mod format;
mod observer;
#[cfg(any(feature = "arrow-60", feature = "tensor-files"))]
pub(crate) mod output;
#[cfg(feature = "text-files")]
mod text;

pub use format::{Compression, Format};
pub use observer::{Event, Observer};
#[cfg(feature = "text-files")]
pub use text::{DateOrder, Quoting, TextOptions, TextWriteOptions};
