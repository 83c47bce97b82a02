//! The store: tables and named tensors in one crash-safe file.
//!
//! From the bottom up: [`fs`] is the seam to the disk; `file` frames, checks and syncs commits; `state` is what their
//! records mean; and `write` turns a caller's changes into records. docs/format.md gives the bytes, and
//! docs/durability.md the argument for them.

mod anywhere;
mod backup;
#[cfg(feature = "object-store-0_14")]
mod bucket;
mod commit;
mod compact;
mod compact_options;
mod diff;
mod file;
pub mod fs;
mod handle;
mod history;
mod kept;
mod open;
mod options;
mod partition;
mod parts;
mod prune;
mod snapshot;
mod snapshot_id;
mod sort;
mod state;
mod tensors;
mod turns;
mod verify;
mod version;
mod write;

pub use commit::Commit;
pub use compact_options::CompactOptions;
pub use diff::Diff;
#[cfg(feature = "arrow-60")]
pub(crate) use file::NewFile;
pub use fs::{Cleaned, RangeSource};
pub use handle::Store;
pub use options::{Progress, StoreOptions};
pub use snapshot::Snapshot;
pub use snapshot_id::SnapshotId;
#[cfg(feature = "arrow-60")]
pub(crate) use sort::Sorter;
pub use state::Retention;
pub(crate) use state::{TileSet, TileSets};
pub use version::Version;
#[cfg(feature = "arrow-60")]
pub(crate) use write::Appender;
pub use write::{NamedTable, Transaction, UpsertOptions, Upserted, When};
