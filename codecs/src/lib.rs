//! The codecs behind newchunk: the [`Codec`] trait, the [`Registry`], the selector and the SIMD kernels.
//!
//! A codec sees one of two things: [`Words`], which are integers or float bits widened to 64 bits, or [`Strings`].
//! It writes one node of a tree and hands its own outputs back to the selector, which is how cascades form.
//! The [`toolkit`] has the parts that the built-in codecs are made of, and [`conformance`] tests any codec.
//! Nothing here knows about logical types, files or threads.

mod ask;
mod builtin;
mod codec;
pub mod conformance;
mod error;
#[doc(hidden)]
pub mod kernels;
pub mod limits;
mod race_cell;
#[doc(hidden)]
pub mod references;
mod registry;
mod row_set;
mod scratch;
mod select;
mod stream;
pub mod toolkit;
mod traits;
#[doc(hidden)]
pub mod varint;

pub use codec::{Codec, Preset};
pub use error::{Error, Result};
pub use registry::Registry;
pub use select::{Hint, Selector, Strings, Words, Writer};
pub use stream::{CodecTree, Parser, StringBuf, StringDecoder, StringStream, WordDecoder, WordStream};
pub use traits::Traits;

/// What the `newchunk` crate needs beyond a codec author's interface. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use bytemuck::cast_slice_mut;

    pub use crate::ask::{Number, StringTest, Totals, WordTest};
    pub use crate::builtin::{counted_code_bits, write_constant_string, write_constant_word};
    pub use crate::race_cell::RaceCell;
    pub use crate::row_set::RowSet;
    pub use crate::scratch::Scratch;
    pub use crate::stream::{StringShape, WordShape, initialising};
}
