//! FSST (Boncz, Neumann and Leis): one-byte codes for frequent runs of up to eight bytes. Each string decodes alone.

use std::ops::Range;

use ::fsst::Compressor;

use super::coded_text::CodedText;
use super::spans::Spans;
use super::zstd::is_noise;
use crate::ask::{Answer, StringTest};
use crate::error::ensure;
use crate::kernels::{Entries, accelerated_on, accumulate};
use crate::scratch::Scratch;
use crate::{Codec, Parser, Result, Selector, StringBuf, StringDecoder, Strings, Traits, Writer};

pub(super) struct Fsst;

/// Training costs about as much as compressing a megabyte, so the estimate assumes a usual ratio. Where the real
/// size turns out worse, the writer goes on to the next codec.
const USUAL_RATIO: f64 = 0.55;
/// Below this, the little that could be saved is not worth the training.
const MIN_BYTES: usize = 4096;
/// The code before a byte that stands for itself.
const ESCAPE: u8 = 255;
const LONGEST_TRAINING_STRING: usize = 2048;

impl Codec for Fsst {
    fn name(&self) -> &str {
        "fsst"
    }

    fn decode_nanos(&self) -> f64 {
        2.0
    }

    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        let bytes = strings.bytes().len();
        let codes = bytes as f64 * USUAL_RATIO + (bytes / 8).min(1200) as f64;
        (bytes >= MIN_BYTES && codes < selector.best_so_far() && !is_noise(strings))
            .then(|| codes + Spans::estimate(&strings.sample().lengths(), strings.len(), selector))
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        // Training takes time in proportion to its sample, so a small input gets a small one.
        let training_bytes = (strings.bytes().len() / 12).clamp(MIN_BYTES, 1 << 16);
        let every = strings.iter().step_by((strings.bytes().len() / training_bytes).max(strings.len() / 8192) | 1);
        let training = every
            .filter(|string| !string.is_empty())
            .map(|string| &string[..string.len().min(LONGEST_TRAINING_STRING)]);
        let compressor = Compressor::train(&training.collect());
        let count = compressor.n_symbols();
        out.byte(count as u8);
        let symbols = || compressor.symbol_table().iter().zip(compressor.symbol_lengths()).take(count);
        let lengths: Vec<u64> = symbols().map(|(_, &len)| len.into()).collect();
        out.words_by(out.selector().for_table().only(Traits::NONE), &lengths, crate::Hint::Integer);
        symbols().for_each(|(symbol, &len)| out.bytes(&symbol.to_u64().to_le_bytes()[..len.into()]));

        let (mut codes, mut lengths) = (Vec::with_capacity(strings.bytes().len()), Scratch::new(strings.len()));
        for (string, length) in strings.iter().zip(lengths.iter_mut()) {
            codes.reserve(2 * string.len() + 8);
            // SAFETY: a byte becomes at most an escape and itself, and twice the length has just been reserved. The
            // call returns how many bytes it has written there.
            unsafe {
                let written = compressor.compress_into(string, codes.spare_capacity_mut());
                codes.set_len(codes.len() + written);
                *length = written as u64;
            }
        }
        Spans::write_lengths(&lengths, out);
        out.bytes(&codes);
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        let count = node.byte()?;
        let lengths = node.table("symbol lengths", count.into())?;
        ensure(lengths.iter().all(|len| (1..=8).contains(len)), "a symbol is not from 1 to 8 bytes long")?;
        let mut symbols = StringBuf::new();
        symbols.data.extend_from_slice(&node.buffer()[node.take(lengths.iter().sum::<u64>() as usize)?]);
        symbols.offsets.extend(lengths.iter().map(|&len| len as u32));
        accumulate(&mut symbols.offsets, 1, 1);
        let end = symbols.data.len() as u32;
        symbols.offsets.resize(1 + 256, end);
        symbols.data.extend(0..=u8::MAX);
        symbols.offsets.extend(end + 1..end + 257);
        Ok(Box::new(Decoder { symbols: Entries::new(symbols)?, codes: Spans::parse(node, len, 8)? }))
    }
}

struct Decoder {
    /// What each code stands for, and then what each byte after an escape does.
    symbols: Entries,
    codes: Spans,
}

/// Fills in the entry of each code, and says whether the last is an escape. `escaped` says so of the one before.
#[inline(always)]
fn find_entries(codes: &[u8], escaped: bool, entries: &mut [u16]) -> bool {
    // Unless two escapes meet, which UTF-8 never causes, each marks the next byte and no code waits for another.
    let mut escapes_meet = escaped && codes[0] == ESCAPE;
    entries[0] = u16::from(codes[0]) | u16::from(escaped) << 8;
    for ((entry, &code), &before) in entries[1..].iter_mut().zip(&codes[1..]).zip(codes) {
        *entry = u16::from(code) | u16::from(before == ESCAPE) << 8;
        escapes_meet |= code & before == ESCAPE;
    }
    if !escapes_meet {
        return codes[codes.len() - 1] == ESCAPE;
    }
    entries.iter_mut().zip(codes).fold(escaped, |escaped, (entry, &code)| {
        *entry = u16::from(code) | u16::from(escaped) << 8;
        code == ESCAPE && !escaped
    })
}

impl Decoder {
    /// Fills in the entries of the codes from a unit on, for one run of units after another.
    fn loader<'b>(&self, bytes: &'b [u8]) -> impl FnMut(usize, &mut [u16]) + use<'b> {
        let (codes, mut escaped) = (self.codes.units(bytes), false);
        move |first, entries| {
            escaped = accelerated_on(
                entries,
                #[inline(always)]
                |entries| find_entries(&codes[first..][..entries.len()], escaped, entries),
            );
        }
    }
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        self.codes.expand(bytes, start..start + count, &self.symbols, out, self.loader(bytes))
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        self.codes.gather(bytes, rows, &self.symbols, out, self.loader(bytes))
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        CodedText { spans: &self.codes, width: 8, substrings: self.symbols.strings() }.test(bytes, rows, test)
    }
}
