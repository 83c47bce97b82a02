//! The store: tables and named tensors in one crash-safe file.
//!
//! From the bottom up: [`fs`] is the seam to the disk; `file` frames, checks and syncs commits; `state` is what their
//! records mean; and `write` turns a caller's changes into records. docs/format.md gives the bytes, and
//! docs/durability.md the argument for them.

mod anywhere;
mod backup;
#[cfg(feature = "object-store-0_14")]
mod bucket;
mod compact;
mod diff;
mod file;
pub mod fs;
mod handle;
mod history;
mod kept;
mod options;
mod partition;
mod parts;
mod prune;
mod snapshot;
mod sort;
mod state;
mod tensors;
mod turns;
mod verify;
mod write;

pub use compact::CompactOptions;
pub use diff::Diff;
#[cfg(feature = "arrow-60")]
pub(crate) use file::NewFile;
pub use fs::{Cleaned, RangeSource};
pub use handle::Store;
pub use history::{Commit, Version};
pub use options::{Progress, StoreOptions};
pub use snapshot::{Snapshot, SnapshotId};
#[cfg(feature = "arrow-60")]
pub(crate) use sort::Sorter;
pub use state::Retention;
pub(crate) use state::{TileSet, TileSets};
#[cfg(feature = "arrow-60")]
pub(crate) use write::Appender;
pub use write::{NamedTable, Transaction, UpsertOptions, Upserted, When};
