//! The parts that the built-in codecs are made of. A correct codec needs none of them, and a fast one needs a few.
//!
//! | to | use |
//! |---|---|
//! | store fields of any width | [`pack`], [`unpack`], [`read_bits`], [`write_bits`], [`bit_width`], [`zigzag`] |
//! | store which rows are special | [`RowSet`], and [`scatter`] or [`repeat_runs`] to spread values over it |
//! | decode straight to 8, 16 or 32 bits | [`decode_at_every_width`], [`Word`], [`WordStream::decode_as`] |
//! | work without allocating, in vectorised loops | [`Scratch`], [`map_in_place`] |
//! | estimate from statistics that all codecs share | [`Words::changes`], [`Words::quantiles`], [`Words::bounds`] |
//! | give up early | [`Selector::best_so_far`] |
//! | steer children, and be chosen as one | [`Selector::banning`], [`Selector::only`], [`Codec::traits`] |
//! | filter and add up without decoding | [`WordDecoder::bounds`], [`WordDecoder::test`], [`WordDecoder::totals`] |
//!
//! # Masks
//!
//! A mask is a slice of `u64` with a bit for each row: bit `i % 64` of word `i / 64` stands for row `i`, counted from
//! the first row that was asked about. It has no more words than it needs, and its spare bits are clear.
//!
//! # Example
//!
//! One base and one width for all the words, with narrow decoding, sets in place, and bounds that settle filters:
//!
//! ```
//! use std::ops::Range;
//!
//! use newchunk_codecs::toolkit::{self, Bounds, Word, decode_at_every_width};
//! use newchunk_codecs::*;
//!
//! struct Offsets;
//!
//! fn width_of(words: &Words<'_>) -> u32 {
//!     toolkit::bit_width(words.bounds().1.abs_diff(words.bounds().0))
//! }
//!
//! impl Codec for Offsets {
//!     fn name(&self) -> &str {
//!         "example.offsets"
//!     }
//!
//!     fn traits(&self) -> Traits {
//!         Traits::LEAF
//!     }
//!
//!     fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
//!         Some(4.0 + words.len() as f64 * f64::from(width_of(words)) / 8.0)
//!     }
//!
//!     fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
//!         let (base, width, mut fields) = (words.bounds().0 as u64, width_of(words), Vec::new());
//!         toolkit::pack(words.values(), base, width, &mut fields);
//!         out.signed(base);
//!         out.varint(width.into());
//!         out.bytes(&fields);
//!         Some(())
//!     }
//!
//!     fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
//!         let (base, width) = (node.signed()?, node.count(64)?);
//!         Ok(Box::new(Fields { base, width: width as u32, at: node.take((len * width).div_ceil(8))? }))
//!     }
//! }
//!
//! struct Fields {
//!     base: u64,
//!     width: u32,
//!     at: Range<usize>,
//! }
//!
//! impl Fields {
//!     fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
//!         toolkit::unpack(&bytes[self.at.clone()], self.width, self.base, start, out);
//!         Ok(())
//!     }
//! }
//!
//! impl WordDecoder for Fields {
//!     decode_at_every_width!();
//!
//!     fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
//!         let field = word.wrapping_sub(self.base);
//!         let fits = toolkit::bit_width(field) <= self.width;
//!         if fits {
//!             toolkit::write_bits(&mut bytes[self.at.clone()], row * self.width as usize, self.width, field);
//!         }
//!         fits
//!     }
//!
//!     fn bounds(&self, _rows: Range<usize>) -> Bounds {
//!         let low = i128::from(self.base as i64);
//!         Bounds::new(low, low + (1 << self.width) - 1)
//!     }
//! }
//!
//! conformance::check(&Registry::default().with(Offsets)?, "example.offsets")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use crate::ask::{Answer, Bounds, Number, StringTest, Totals, WordTest};
#[doc(inline)]
pub use crate::decode_at_every_width;
#[doc(inline)]
pub use crate::kernels::{
    Word, bit_width, compact, count_ones, fill_bits, map_in_place, ones, pack, read_bits, repeat_runs, scatter, unpack,
    unzigzag, write_bits, zigzag,
};
pub use crate::row_set::RowSet;
pub use crate::scratch::Scratch;
#[cfg(doc)]
use crate::{Codec, Selector, WordDecoder, WordStream, Words};
