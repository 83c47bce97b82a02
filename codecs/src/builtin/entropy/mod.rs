//! Entropy coding of numbers, in short pages that decode alone.
//!
//! A value is a bin and an offset within it. Bins are coded with tANS (Duda), under one of a few tables that the bin
//! before selects. That context costs the decoder nothing: a state's successor already lies in the right table.

mod bins;
mod contexts;
mod decode;
mod encode;
mod table;

use crate::{Codec, Parser, Preset, Result, Selector, Traits, WordDecoder, Words, Writer};
use bins::Binning;
use contexts::Contexts;

pub(super) struct Entropy;

const MAX_BINS: usize = 1024;
const MAX_CONTEXTS: usize = 16;
const TABLE_LOGS: std::ops::RangeInclusive<u32> = 5..=12;
/// What a page costs: its first state and its length.
const PAGE_BITS: f64 = 20.0;
/// Below this many words the tables cost more than they can save.
const MIN_LEN: usize = 200;

/// Pages are as short as they can be while their cost stays under a thousandth.
fn page_log(bits_per_word: f64) -> u32 {
    (crate::stream::LONG_PAGE.ilog2()..12)
        .find(|&log| bits_per_word * f64::from(1 << log) * 0.001 > PAGE_BITS)
        .unwrap_or(12)
}

impl Codec for Entropy {
    fn name(&self) -> &str {
        "entropy"
    }

    fn traits(&self) -> Traits {
        Traits::SKEW | Traits::PAGED
    }

    fn suits(&self, preset: Preset) -> bool {
        preset == Preset::Small
    }

    fn decode_nanos(&self) -> f64 {
        1.5
    }

    fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        if words.len() < MIN_LEN {
            return None;
        }
        let (sample, scale) = (words.sample(), words.sample_scale());
        let binning = Binning::new(sample, words, scale);
        let contexts = Contexts::new(&binning.symbols(sample), &binning.counts, usize::MAX, scale);
        let bits = binning.offset_bits() * scale + binning.table_bits() + contexts.bits;
        let pages = (words.len() >> page_log(bits / words.len() as f64)) + 1;
        Some((bits * 1.004 + pages as f64 * PAGE_BITS) / 8.0 + 20.0)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        encode::write(words, out);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(decode::Decoder::parse(node, len)?))
    }
}
