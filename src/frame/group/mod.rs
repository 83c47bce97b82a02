//! Work on all the pieces of one row group together: building, reading and packing them.
//!
//! A *dependant* is a chunk that is coded against other columns' chunks, its *bases*. It holds those chunks, not their
//! columns, so it stays right whatever happens to the columns. It leaves the group only by way of [`Packed`], which
//! makes sure that its bases come along as columns in their own right.

mod build;
mod packed;
mod read;

pub(crate) use build::GroupBuilder;
#[cfg(feature = "bench")]
pub(super) use packed::Bases;
pub(crate) use packed::{Link, Packed};
pub(super) use read::GroupRead;
