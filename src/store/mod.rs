//! The store: a table or named tensors in one crash-safe file.
//!
//! From the bottom up: [`fs`] is the seam to the disk; `file` frames, checks and syncs commits; `state` is what their
//! records mean; and `write` turns a caller's changes into records. docs/format.md gives the bytes, and
//! docs/durability.md the argument for them.

mod compact;
mod file;
pub mod fs;
mod handle;
mod options;
mod partition;
mod prune;
mod snapshot;
mod sort;
mod state;
mod tensors;
mod verify;
mod write;

pub use compact::CompactOptions;
#[cfg(feature = "arrow-60")]
pub(crate) use file::NewFile;
pub use handle::Store;
pub use options::{Progress, StoreOptions};
pub use snapshot::{Snapshot, SnapshotId};
#[cfg(feature = "arrow-60")]
pub(crate) use sort::Sorter;
pub(crate) use state::{TileSet, TileSets};
#[cfg(feature = "arrow-60")]
pub(crate) use write::Appender;
pub use write::{Transaction, UpsertOptions, Upserted, When};
