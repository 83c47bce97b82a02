//! Columns and frames, and the one engine that scans and filters them.
//!
//! A table is a grid: columns one way, row groups ([`Layout`]) the other, and a [`Piece`] in each cell. Pieces come
//! from a [`PieceSource`], in memory or in a file. Values enter and leave pieces as uncompressed [`Vector`](crate::vector::Vector)s.

mod blobs;
mod builder;
mod column;
mod column_chunk;
mod conform;
mod counter;
mod decoded;
#[cfg(feature = "bench")]
mod dependence;
mod descriptions;
mod display;
mod fetch;
mod filter;
mod group;
mod group_bounds;
mod index;
mod key;
mod label_chunks;
mod layout;
mod map_reduce;
mod moments;
mod piece;
mod reshape;
mod rollups;
mod scan;
mod selection;
mod serial;
mod sort;
mod source;
mod stats;
mod table;
mod typed;

pub use builder::{ColumnBuilder, FrameBuilder};
pub use column::Column;
pub use column_chunk::ColumnChunk;
pub use counter::ScanCounter;
pub use decoded::{DecodedColumn, DecodedRows};
pub use filter::{Col, Filter, NanOrder, Operand, Pushdown, Update, col, lit};
pub use group_bounds::GroupStatistics;
pub use key::Duplicates;
pub use map_reduce::RowGroup;
pub use rollups::{Histogram, Rollups};
pub use scan::{Aggregate, Frames, Partition, Scan};
pub use table::Frame;

pub(crate) use blobs::{Blob, Blobs, Extent};
#[cfg(feature = "arrow-60")]
pub(crate) use builder::fill_a_group;
pub(crate) use column::cell_value;
pub(crate) use conform::move_row;
#[cfg(feature = "bench")]
pub(crate) use dependence::Dependence;
#[cfg(feature = "cli")]
pub(crate) use display::{CELL_WIDTH, cell_text};
pub(crate) use fetch::{ReadAhead, fetch_pieces};
pub(crate) use filter::Assignment;
pub(crate) use group::{Link, Packed};
pub(crate) use index::{Indexes, hashes_of};
pub(crate) use key::{Found, KeySet, Repeated, describe_key, first_repeated_key, refuse_na_keys};
pub(crate) use layout::{Group, Layout};
#[cfg(feature = "bench")]
pub(crate) use piece::leaf_paths;
pub(crate) use piece::{Access, Leaf, Piece, StoredChunk, StoredPatches, StoredReference, leaf_types};
pub(crate) use scan::ScanSpec;
#[cfg(feature = "arrow-60")]
pub(crate) use scan::{Batch, BatchColumn, BatchStream, ChunkRows};
pub(crate) use sort::{SortKey, SortedBy};
pub(crate) use source::PieceSource;
pub(crate) use stats::Stats;
pub(crate) use typed::RowCells;
