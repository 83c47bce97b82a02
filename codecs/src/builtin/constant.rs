//! One value throughout.

use std::ops::Range;

use super::{id, signed_len};
use crate::ask::{Answer, Bounds, StringTest, WordTest, uniform_mask};
use crate::kernels::{Entries, Room, Word};
use crate::stream::{Builtin, StringShape, WordShape, decode_at_every_width};
use crate::{Codec, Parser, Result, Selector, StringBuf, StringDecoder, Strings, Traits, WordDecoder, Words, Writer};

pub(super) struct Constant;

/// Writes a whole node that repeats `word`.
pub fn write_constant_word(word: u64, out: &mut Writer<'_>) {
    out.byte(id::CONSTANT);
    out.signed(word);
}

/// Writes a whole node that repeats `string`.
pub fn write_constant_string(string: &[u8], out: &mut Writer<'_>) {
    out.byte(id::CONSTANT);
    write_string(string, out);
}

fn write_string(string: &[u8], out: &mut Writer<'_>) {
    out.varint(string.len() as u64);
    out.bytes(string);
}

fn only_string<'a>(strings: &Strings<'a>) -> Option<&'a [u8]> {
    let (first, all) = (strings.get(0), strings.bytes());
    let is_periodic = all.len() == first.len() * strings.len() && all[first.len()..] == all[..all.len() - first.len()];
    (is_periodic && strings.iter().all(|string| string.len() == first.len())).then_some(first)
}

impl Codec for Constant {
    fn name(&self) -> &str {
        "constant"
    }

    fn traits(&self) -> Traits {
        Traits::LEAF
    }

    fn decode_nanos(&self) -> f64 {
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        (words.range() == 0).then(|| signed_len(words.values()[0]))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        (words.range() == 0).then(|| out.signed(words.values()[0]))
    }

    fn open_words(&self, node: &mut Parser<'_>, _: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(OneWord(node.signed()?)))
    }

    fn estimate_strings(&self, strings: &Strings<'_>, _: &Selector<'_>) -> Option<f64> {
        only_string(strings).map(|string| string.len() as f64 + 1.0)
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        only_string(strings).map(|string| write_string(string, out))
    }

    fn open_strings(&self, node: &mut Parser<'_>, _: usize) -> Result<Box<dyn StringDecoder>> {
        let (len, mut only) = (node.count(usize::MAX)?, StringBuf::new());
        only.push(&node.buffer()[node.take(len)?])?;
        Ok(Box::new(OneString(Entries::new(only)?)))
    }
}

struct OneWord(u64);

impl OneWord {
    fn write_as<'a, W: Word>(&self, _: &[u8], _: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        Ok(room.filled(W::low(self.0)))
    }
}

impl WordDecoder for OneWord {
    decode_at_every_width!(write_as);

    fn gather(&self, _: &[u8], _: &[u32], out: &mut [u64]) -> Result<bool> {
        out.fill(self.0);
        Ok(true)
    }

    fn get(&self, _: &[u8], _: usize) -> Result<u64> {
        Ok(self.0)
    }

    fn set(&self, _: &mut [u8], _: usize, word: u64) -> bool {
        word == self.0
    }

    fn shape(&self) -> WordShape<'_> {
        WordShape::Constant(self.0)
    }

    fn bounds(&self, _: Range<usize>) -> Bounds {
        Bounds::above(self.0, 0)
    }

    fn test(&self, _: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        Ok(Answer::exact(uniform_mask(rows.len(), test.passes(self.0))))
    }
}

struct OneString(Entries);

impl StringDecoder for OneString {
    fn decode(&self, _: &[u8], _: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        self.0.repeat(0, count, out)
    }

    fn gather(&self, _: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        self.0.repeat(0, rows.len(), out)
    }

    fn shape(&self, _: &[u8], _: Builtin) -> Result<StringShape<'_>> {
        Ok(StringShape::Dictionary(self.0.strings(), None))
    }

    fn test(&self, _: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        Ok(Answer::exact(uniform_mask(rows.len(), test.passes(self.0.strings().get(0)))))
    }
}

/// A stream of no values, which takes no bytes.
pub(crate) struct Empty;

impl WordDecoder for Empty {
    fn decode(&self, _: &[u8], _: usize, _: &mut [u64]) -> Result<()> {
        Ok(())
    }
}

impl StringDecoder for Empty {
    fn decode(&self, _: &[u8], _: usize, _: usize, _: &mut StringBuf) -> Result<()> {
        Ok(())
    }
}
