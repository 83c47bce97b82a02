//! Skewed values in codes of varying lengths, nearly as short as Huffman's, that are decoded 32 at a time.
//!
//! A value is one of 16 bins and an offset within it. The bin's prefix code is cut into a few stages, and a block of
//! 128 rows holds its codes stage by stage, and then its offsets byte by byte. The widths of all the fields of one step
//! thus follow from the step before, and no row waits for another.

mod bins;
mod decode;
mod encode;
mod stages;

use crate::kernels::{GROUP_LEN, bit_width};
use crate::{Codec, Parser, Result, Selector, Traits, WordDecoder, Words, Writer};

pub(super) struct Varbits;

const MAX_STAGES: usize = 4;
/// The most bytes that a value's distance from the least may take.
const MAX_PLANES: usize = 4;
pub(super) const DECODE_NANOS: f64 = 0.7;
/// What each stage or byte of the offsets takes to decode.
const STEP_NANOS: f64 = 0.15;
/// What whole bits lose against the entropy, for each value.
const ROUNDING_BITS: f64 = 0.07;
const BLOCK_BITS: f64 = 9.0;
const TABLES_BYTES: f64 = 40.0;
/// Below this many words the tables, and the time to choose them, cost more than they can save.
const MIN_LEN: usize = 512;

/// The distances from `lower` that have up to `bits` bits.
#[derive(Clone, Copy, Default)]
struct Bin {
    lower: u32,
    bits: u32,
}

impl Bin {
    /// The bits of an offset that lie in byte number `plane`.
    fn width(self, plane: usize) -> u32 {
        self.bits.saturating_sub(8 * plane as u32).min(8)
    }
}

/// The bits that tell `count` things apart.
fn choice_bits(count: usize) -> u32 {
    bit_width(count as u64 - 1)
}

/// The bytes of the greatest distance, unless they are too many.
fn planes(words: &Words<'_>) -> Option<usize> {
    Some(bit_width(words.range() | 1).div_ceil(8) as usize).filter(|&planes| planes <= MAX_PLANES)
}

/// Whether the selector weighs this codec for the words.
pub(super) fn applies(words: &Words<'_>) -> bool {
    words.len() >= MIN_LEN && words.range() > 1 && planes(words).is_some()
}

impl Codec for Varbits {
    fn name(&self) -> &str {
        "varbits"
    }

    fn traits(&self) -> Traits {
        Traits::SKEW
    }

    fn decode_nanos(&self) -> f64 {
        DECODE_NANOS
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let planes = planes(words).filter(|_| applies(words))?;
        let bytes = |bits: f64| {
            let time = selector.time_cost(STEP_NANOS * (planes - 1) as f64, words.len());
            (bits + ROUNDING_BITS + BLOCK_BITS / GROUP_LEN as f64) * words.len() as f64 / 8.0 + TABLES_BYTES + time
        };
        (bytes(1.0) < selector.best_so_far()).then(|| bytes(bins::estimate_bits(words)))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        match planes(words)? {
            1 => encode::write::<u8>(words, 1, out),
            2 => encode::write::<u16>(words, 2, out),
            planes => encode::write::<u32>(words, planes, out),
        }
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(decode::Decoder::parse(node, len)?))
    }
}
