//! FSST (Boncz, Neumann and Leis): one-byte codes for frequent runs of up to eight bytes. Each string decodes alone.

use ::fsst::Compressor;

use super::spans::Spans;
use crate::error::ensure;
use crate::kernels::SymbolTable;
use crate::scratch::Scratch;
use crate::{Codec, Parser, Result, Selector, StringBuf, StringDecoder, Strings, Writer};

pub(super) struct Fsst;

/// Training costs about as much as compressing a megabyte, so the estimate assumes a usual ratio. Where the real
/// size turns out worse, the writer goes on to the next codec.
const USUAL_RATIO: f64 = 0.55;
/// Below this, the little that could be saved is not worth the training.
const MIN_BYTES: usize = 4096;
/// Codes expanded in one go, which bounds the working memory.
const CODES_PER_STEP: usize = 1 << 14;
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
        (bytes >= MIN_BYTES && codes < selector.best_so_far())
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
        out.words_by(out.selector().for_table().only(&[]), &lengths, crate::Hint::Integer);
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
        Spans::write(&lengths, &codes, out);
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        let count = node.byte()?;
        let lengths = node.table("symbol lengths", count.into())?;
        ensure(lengths.iter().all(|len| (1..=8).contains(len)), "a symbol is not from 1 to 8 bytes long")?;
        let symbols =
            lengths.iter().map(|&len| Ok(&node.buffer()[node.take(len as usize)?])).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(Decoder { table: SymbolTable::new(symbols.into_iter()), codes: Spans::parse(node, len)? }))
    }
}

struct Decoder {
    table: Box<SymbolTable>,
    codes: Spans,
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let (span, code_ends) = self.codes.read(bytes, start, count)?;
        let (codes, mut code_ends) = (&bytes[span], &code_ends[..]);
        // Codes are expanded without regard to where strings end, which is looked up afterwards: no branch per string.
        let mut text_ends = Scratch::new(codes.len().min(CODES_PER_STEP) / 2 + 1);
        let text_ends: &mut [u32] = bytemuck::cast_slice_mut(&mut text_ends);
        let mut is_escaped = false;
        for first in (0..=codes.len()).step_by(CODES_PER_STEP) {
            let part = &codes[first..codes.len().min(first + CODES_PER_STEP)];
            text_ends[0] = out.data.len() as u32;
            is_escaped = self.table.expand(part, is_escaped, &mut out.data, &mut text_ends[1..]);
            out.check_room(0)?;
            let (ended, later) =
                code_ends.split_at(code_ends.partition_point(|&end| end as usize <= first + part.len()));
            out.offsets.extend(ended.iter().map(|&end| text_ends[end as usize - first]));
            code_ends = later;
        }
        Ok(())
    }
}
