//! Words under zstd: their distances from the least, in as few whole bytes as hold them.

use super::{LEVEL, TRIAL_LEVEL, compress, decompress};
use crate::builtin::pages::Pages;
use crate::error::ensure;
use crate::kernels::{bit_width, pack, unpack};
use crate::{Parser, Result, Selector, WordDecoder, Words, Writer};

const PAGE_LOG: u32 = 15;
const TRIAL_LEN: usize = 1 << 13;

fn byte_width(words: &Words<'_>) -> u32 {
    bit_width(words.range() | 1).div_ceil(8)
}

fn frame(values: &[u64], words: &Words<'_>, level: i32) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    pack(values, words.bounds().0 as u64, 8 * byte_width(words), &mut plain);
    compress(&plain, level)
}

pub(super) fn estimate(words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
    let trial = words.stretch(TRIAL_LEN, selector)?;
    // A whole page has more to match against than a trial has.
    let longer_pages = if trial.len() < words.len() { 0.93 } else { 0.98 };
    Some(frame(trial, words, TRIAL_LEVEL)?.len() as f64 * longer_pages * words.len() as f64 / trial.len() as f64)
}

pub(super) fn encode(words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
    out.signed(words.bounds().0 as u64);
    out.byte(byte_width(words) as u8);
    Pages::write(PAGE_LOG, words.values().chunks(1 << PAGE_LOG).map(|page| frame(page, words, LEVEL)), out)
}

pub(super) fn open(node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
    let (base, width) = (node.signed()?, node.byte()?);
    ensure((1..=8).contains(&width), "words under zstd have an unknown width")?;
    Ok(Box::new(Decoder { base, width, pages: Pages::parse(node, len)? }))
}

struct Decoder {
    base: u64,
    width: u8,
    pages: Pages,
}

impl WordDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        self.pages.decode(start, out, |span, rows, out| {
            let plain = decompress(&bytes[span], rows * usize::from(self.width))?;
            unpack(&plain, 8 * u32::from(self.width), self.base, 0, out);
            Ok(())
        })
    }

    fn page_len(&self) -> usize {
        self.pages.page_len()
    }
}
