//! Reading: parsing a tree of nodes, and decoding from it.

mod ask_strings;
mod ask_words;
mod parser;
mod strings;
mod tree;
mod words;

pub(crate) use ask_words::mark_decoded;
pub use parser::Parser;
pub(crate) use strings::Builtin;
pub use strings::{StringBuf, StringDecoder, StringShape, StringStream};
pub use tree::CodecTree;
pub(crate) use words::narrowing_into;
pub use words::{WordDecoder, WordShape, WordStream, initialising};

use crate::Result;
pub(crate) use crate::decode_at_every_width;
use crate::error::ensure;

/// Pages from this length on are costly to enter, so a range of them is decoded in one call.
pub(crate) const LONG_PAGE: usize = 512;

#[inline]
fn check_range(start: usize, count: usize, len: usize) -> Result<()> {
    ensure(start <= len && count <= len - start, "a codec reads past the end of its child")
}

fn check_rows(rows: &std::ops::Range<usize>, len: usize) -> Result<()> {
    check_range(rows.start, rows.end.wrapping_sub(rows.start), len)
}

/// Whether to decode all of `span` rather than read `wanted` rows of it one by one, each from a page of `page_len`.
fn decoding_all_is_cheaper(wanted: usize, span: usize, page_len: usize) -> bool {
    wanted * page_len.max(16) >= span && wanted > 1
}
