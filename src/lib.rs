//! A compressed column store that you can edit.
//!
//! - [`NewChunk`] collects values and compresses them into a [`Chunk`], with the [`codecs`] of a [`Preset`].
//! - [`Column`] and [`Frame`] are tables in memory, and [`Tensor`] is an n-dimensional array, all made of chunks.
//! - [`Store`] keeps them in one crash-safe file. A [`Transaction`] edits it, and a [`Snapshot`] reads it.
//! - [`interop`] moves data to and from Arrow and other programs' files.
//!
//! With `default-features = false` the crate is that whole engine. The features add formats (`arrow-60`, `parquet`,
//! `text-files`, `tensor-files`, `ndarray-0_17`), URLs (`object-store-0_14`), the size and speed report (`bench`), and
//! the command (`cli`).

// Chunks hold little-endian values and lend them to callers as they lie.
#[cfg(target_endian = "big")]
compile_error!("newchunk supports only little-endian targets");

#[cfg(feature = "bench")]
pub mod bench;
mod cache;
mod chunk;
#[cfg(feature = "cli")]
pub mod cli;
mod counts;
mod error;
mod frame;
pub mod interop;
pub mod limits;
mod objects;
mod store;
pub mod tensor;
mod terminal;
mod threads;
mod types;
mod urls;
mod vector;

pub use chunk::{Chunk, CompressOptions, NewChunk, RowSelection, SetOutcome};
pub use error::{Error, Place, Result};
pub use frame::{
    Aggregate, Col, Column, ColumnBuilder, ColumnChunk, DecodedColumn, DecodedRows, Duplicates, Filter, Frame,
    FrameBuilder, Frames, GroupStatistics, Histogram, NanOrder, Operand, Partition, Pushdown, Rollups, RowGroup, Scan,
    ScanCounter, Update, col, lit,
};
pub use objects::StorageOptions;
#[doc(hidden)]
pub use store::fs as store_fs;
pub use store::{
    Cleaned, Commit, CompactOptions, Diff, NamedTable, Progress, RangeSource, Retention, Snapshot, SnapshotId, Store,
    StoreOptions, Transaction, UpsertOptions, Upserted, Version, When,
};
pub use tensor::{Shape, Slice, Tensor, TensorOptions};
pub use types::{DType, Element, Field, I256, Interval, Native, Schema, TimeUnit, Uuid, Value};
pub use urls::is_url;

pub use newchunk_codecs as codecs;
pub use newchunk_codecs::{CodecTree, Preset, Registry};

pub use bitvec;
pub use half::{bf16, f16};
pub use num_complex::Complex;
#[cfg(feature = "object-store-0_14")]
pub use object_store;

/// Runs the Rust examples of the manual.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/embedding.md")]
    struct Embedding;
    #[doc = include_str!("../docs/tensors.md")]
    struct Tensors;
    #[doc = include_str!("../docs/versions.md")]
    struct Versions;
    #[cfg(all(feature = "parquet", feature = "text-files"))]
    #[doc = include_str!("../docs/arrow.md")]
    struct Arrow;
    #[cfg(feature = "object-store-0_14")]
    #[doc = include_str!("../docs/object-storage.md")]
    struct ObjectStorage;
}
