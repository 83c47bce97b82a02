//! Plain storage: words in whole bytes, and strings end to end. It holds anything, so it is the fallback.

use std::ops::Range;

use super::spans::Spans;
use crate::ask::Bounds;
use crate::error::ensure;
use crate::kernels::{
    Room, Word, bit_width, load_word, low_mask, map_in_place, map_into, pack, unpack_into, write_bits, zigzag,
};
use crate::stream::decode_at_every_width;
use crate::{Codec, Parser, Result, Selector, StringBuf, StringDecoder, Strings, Traits, WordDecoder, Words, Writer};

pub(super) struct Raw;

const SIGNED: u8 = 0x10;

/// The bytes that each word needs, and whether they are to be sign-extended.
fn narrowest(words: &Words<'_>) -> (u32, bool) {
    let (min, max) = words.bounds();
    let bits = if min < 0 { bit_width(zigzag(min as u64) | zigzag(max as u64)) } else { bit_width(max as u64) };
    (bits.div_ceil(8).next_power_of_two(), min < 0)
}

impl Codec for Raw {
    fn name(&self) -> &str {
        "raw"
    }

    fn traits(&self) -> Traits {
        Traits::LEAF | Traits::MEASURED
    }

    fn decode_nanos(&self) -> f64 {
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        Some((1 + narrowest(words).0 as usize * words.len()) as f64)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (width, is_signed) = narrowest(words);
        out.byte(width as u8 | if is_signed { SIGNED } else { 0 });
        if width == 8 {
            out.bytes(bytemuck::cast_slice(words.values()));
        } else {
            pack(
                &crate::scratch::Scratch::mapped(words.values(), |word| word & low_mask(8 * width)),
                0,
                8 * width,
                out.buffer(),
            );
        }
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let form = node.byte()?;
        let width = usize::from(form & !SIGNED);
        ensure(matches!(width, 1 | 2 | 4 | 8), "raw words have an unknown width")?;
        let sign = if form & SIGNED != 0 { 1 << (8 * width - 1) } else { 0 };
        Ok(Box::new(RawWords { at: node.take(len * width)?.start, bits: 8 * width as u32, sign }))
    }

    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        Some(strings.bytes().len() as f64 + Spans::estimate(&strings.sample().lengths(), strings.len(), selector))
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        Spans::write_lengths(&strings.lengths(), out);
        out.bytes(strings.bytes());
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        Ok(Box::new(RawStrings(Spans::parse(node, len, 8)?)))
    }
}

struct RawWords {
    at: usize,
    bits: u32,
    /// The sign bit of a field, or zero if fields are unsigned.
    sign: u64,
}

impl RawWords {
    #[inline(always)]
    fn extended(&self, field: u64) -> u64 {
        (field ^ self.sign).wrapping_sub(self.sign)
    }

    #[inline(always)]
    fn word(&self, bytes: &[u8], row: usize) -> u64 {
        self.extended(load_word(bytes, self.at + row * (self.bits / 8) as usize) & low_mask(self.bits))
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        if self.bits == W::BITS {
            return Ok(room.copied(&bytes[self.at + size_of::<W>() * start..]));
        }
        let (out, sign) = (unpack_into(&bytes[self.at..], self.bits, 0, start, room), W::low(self.sign));
        if sign != W::low(0) {
            map_in_place(out, move |field| (field ^ sign).minus(sign));
        }
        Ok(out)
    }
}

impl WordDecoder for RawWords {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        map_into(
            rows,
            out,
            #[inline(always)]
            |row| self.word(bytes, row as usize),
        );
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        Ok(self.word(bytes, row))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let field = word & low_mask(self.bits);
        let fits = self.extended(field) == word;
        if fits {
            write_bits(bytes, self.at * 8 + row * self.bits as usize, self.bits, field);
        }
        fits
    }

    fn bounds(&self, _: Range<usize>) -> Bounds {
        Bounds::above(self.sign.wrapping_neg(), low_mask(self.bits))
    }
}

struct RawStrings(Spans);

impl StringDecoder for RawStrings {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let (span, ends) = self.0.read(bytes, start..start + count)?;
        out.check_room(span.len())?;
        let before = out.data.len() as u32;
        out.data.extend_from_slice(&bytes[self.0.in_buffer(span)]);
        out.offsets.extend(ends.iter().map(|&end| before + end));
        Ok(())
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        self.0.locate(bytes, rows)?.into_iter().try_for_each(|span| out.push(&bytes[self.0.in_buffer(span)]))
    }

    fn set(&self, bytes: &mut [u8], row: usize, string: &[u8]) -> bool {
        let span = self.0.read(bytes, row..row + 1).ok().filter(|(span, _)| span.len() == string.len());
        span.map(|(span, _)| bytes[self.0.in_buffer(span)].copy_from_slice(string)).is_some()
    }
}
