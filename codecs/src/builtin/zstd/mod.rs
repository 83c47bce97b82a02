//! Zstandard, in frames that decode alone: for text, and for numbers that repeat in long stretches.

mod noise;
mod strings;
mod words;

use std::cell::RefCell;

use ::zstd::zstd_safe::{self, CCtx, DCtx};

pub(super) use self::noise::is_noise;
use crate::error::ensure;
use crate::{Codec, Parser, Preset, Result, Selector, StringDecoder, Strings, Traits, WordDecoder, Words, Writer};

pub(super) struct Zstd;

const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const LEVEL: i32 = 9;
/// Estimates use a quicker level.
const TRIAL_LEVEL: i32 = 3;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

fn compress(plain: &[u8], level: i32) -> Option<Vec<u8>> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    COMPRESSOR.with_borrow_mut(|context| context.compress(&mut frame, plain, level)).ok()?;
    Some(frame)
}

/// Decodes a frame that must hold exactly `len` bytes.
fn decompress(frame: &[u8], len: usize) -> Result<Vec<u8>> {
    // The library would also take several frames, skippable ones and, with some of its features, legacy ones.
    let is_one_frame = frame.starts_with(&MAGIC) && zstd_safe::find_frame_compressed_size(frame) == Ok(frame.len());
    ensure(is_one_frame, "a page is not one zstd frame")?;
    let mut plain = Vec::with_capacity(len);
    let written = DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut plain, frame));
    ensure(written == Ok(len), "a zstd frame does not decode")?;
    Ok(plain)
}

impl Codec for Zstd {
    fn name(&self) -> &str {
        "zstd"
    }

    fn traits(&self) -> Traits {
        Traits::REPEATS | Traits::PAGED
    }

    fn suits(&self, preset: Preset) -> bool {
        preset == Preset::Small
    }

    fn decode_nanos(&self) -> f64 {
        4.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        words::estimate(words, selector)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        words::encode(words, out)
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        words::open(node, len)
    }

    fn estimate_strings(&self, strings: &Strings<'_>, _: &Selector<'_>) -> Option<f64> {
        strings::estimate(strings)
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        strings::encode(strings, out)
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        strings::open(node, len)
    }
}
