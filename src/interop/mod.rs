//! Other programs' formats: Arrow in memory, and the files that tables and tensors are exchanged in.
//!
//! Each format is behind a cargo feature. With `arrow-60`, `import` and `export` move whole tables between files and
//! stores.

mod format;
mod observer;
#[cfg(any(feature = "arrow-60", feature = "tensor-files"))]
pub(crate) mod output;

pub use format::{Compression, Format};
pub use observer::{Event, Observer};
