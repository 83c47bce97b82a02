//! Columns and frames, and the one engine that scans and filters them.
//!
//! A table is a grid: columns one way, row groups ([`Layout`]) the other, and a [`Piece`] in each cell. Pieces come
//! from a [`ChunkSource`], in memory or in a file. Values enter and leave pieces as uncompressed [`Vector`]s.

mod builder;
mod column;
mod column_chunk;
mod conform;
mod filter;
mod keys;
mod labels;
mod layout;
mod map_reduce;
mod parallel;
mod piece;
mod reshape;
mod rollups;
mod scan;
mod selection;
mod serial;
mod source;
mod stats;
mod table;
mod vector;

pub use builder::{ColumnBuilder, FrameBuilder};
pub use column::Column;
pub use column_chunk::ColumnChunk;
pub use filter::{Col, Filter, Operand, col};
pub use map_reduce::RowGroup;
pub use rollups::{Histogram, Rollups};
pub use scan::{Frames, Scan, ScanCounter};
pub use table::Frame;

#[cfg(feature = "arrow-60")]
pub(crate) use builder::fill_a_group;
pub(crate) use column::cell_value;
pub(crate) use labels::Labels;
pub(crate) use layout::{Group, Layout};
pub(crate) use parallel::{groups_in_flight, try_map};
#[cfg(feature = "bench")]
pub(crate) use piece::leaf_paths;
pub(crate) use piece::{ChunkLoader, Leaf, Piece, leaf_types};
#[cfg(feature = "arrow-60")]
pub(crate) use scan::{Batch, Batches, Cells};
pub(crate) use source::ChunkSource;
pub(crate) use stats::Stats;
pub(crate) use vector::{Data, Lanes, Vector};
