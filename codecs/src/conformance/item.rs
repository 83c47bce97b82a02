//! Words and strings behind one interface, so that each check is written once.

use std::ops::Range;

use super::failure::Fault;
use super::shapes::Dice;
use super::{Sample, answers, numbers, text};
use crate::error::ensure;
use crate::kernels::Word;
use crate::{Codec, Hint, Parser, Preset, Result, Selector, StringBuf, StringStream, WordStream, Words, Writer};

/// What a decoder finds in its output before it writes. Real buffers are not cleared either.
const STALE_WORD: u64 = 0x5a5a_5a5a_5a5a_5a5a;
const EARLIER_STRING: &[u8] = b"earlier";

/// What a codec is asked to encode. The hint means nothing for strings.
pub(super) struct Input<'a, T> {
    pub(super) values: &'a [T],
    pub(super) hint: Hint,
    pub(super) preset: Preset,
}

/// Gives the value for a row number.
pub(super) type Maker<T> = fn(u64, &mut Dice) -> T;

/// One kind of data, in any length.
pub(super) struct Family<T> {
    pub(super) name: String,
    pub(super) hint: Hint,
    pub(super) rows: Box<dyn Fn(usize) -> Vec<T>>,
}

impl<T> Family<T> {
    /// The rows that `make` gives for each row number.
    pub(super) fn new(name: &str, hint: Hint, make: impl Fn(u64, &mut Dice) -> T + 'static) -> Self {
        let rows = move |len: usize| {
            let mut dice = Dice(len as u64);
            (0..len as u64).map(|row| make(row, &mut dice)).collect()
        };
        Self { name: name.into(), hint, rows: Box::new(rows) }
    }
}

/// Two values as runs, and as a filler and an exception: for codecs that take nothing else.
pub(super) fn pairings<T: Clone>(first: &T, second: &T) -> [Vec<T>; 2] {
    [32..64, 40..41].map(|rows| (0..64).map(|row| if rows.contains(&row) { second } else { first }.clone()).collect())
}

/// A value of a row.
pub(super) trait Item: Clone + Ord + Send + Sync + 'static {
    type Stream: Sync;
    const PLURAL: &'static str;
    /// The method that reads one row.
    const POINT_READ: &'static str;
    /// Whether values have types, each with edges of its own.
    const HAS_HINTS: bool;

    fn families() -> Vec<Family<Self>>;

    /// Short inputs that each stand at some limit, with what they are.
    fn limits() -> Vec<(String, Vec<Self>, Hint)>;

    /// Values that codecs tend to get wrong.
    fn edges(hint: Hint) -> Vec<Self>;

    /// Values that a careless codec could take for this one, or for one of its kind.
    fn variants(&self, hint: Hint) -> Vec<Self>;

    /// More of those: with each bit flipped, or with each byte in it.
    fn sweep(&self) -> Vec<Self>;

    /// A value that may just fit the encoding of `values`, or just not.
    fn to_set(values: &[Self], row: usize, hint: Hint, dice: &mut Dice) -> Self;

    /// Shorter values, to shrink an input with.
    fn shorter(&self) -> Vec<Self>;

    /// Roughly the bytes that it takes.
    fn weight(&self) -> usize;

    fn show(&self, hint: Hint) -> String;

    fn difference(expected: &Self, found: &Self, hint: Hint) -> String {
        format!("expected {}, found {}", expected.show(hint), found.show(hint))
    }

    fn sample(values: &[Self], hint: Hint) -> Sample;

    /// The codec's estimates: of the input and, for words, of a longer one that it is a sample of.
    fn estimate(input: &Input<'_, Self>, codec: &dyn Codec, selector: &Selector<'_>) -> Result<Vec<Option<f64>>>;

    /// With the codec of this name, or else with the selector's choice.
    fn encode(input: &Input<'_, Self>, codec: Option<&str>, out: &mut Writer<'_>) -> Result<()>;

    fn open(parser: &mut Parser<'_>, len: usize) -> Result<Self::Stream>;

    fn page_len(stream: &Self::Stream) -> usize;

    fn decode(stream: &Self::Stream, bytes: &[u8], rows: Range<usize>) -> Result<Vec<Self>>;

    fn get(stream: &Self::Stream, bytes: &[u8], row: usize) -> Result<Self>;

    /// By the decoder's own way, which a stream takes only for some lists.
    fn gather(stream: &Self::Stream, bytes: &[u8], rows: &[u32]) -> Result<Vec<Self>>;

    fn set(&self, stream: &Self::Stream, bytes: &mut [u8], row: usize) -> bool;

    /// Puts the questions that only this kind of value has.
    fn ask(_: &Self::Stream, _: &[u8], _: Range<usize>, _: &Input<'_, Self>, _: &mut Dice) -> Result<(), Fault>;
}

/// The low bits of the words in `rows`.
pub(super) fn decode_as<W: Word>(stream: &WordStream, bytes: &[u8], rows: Range<usize>) -> Result<Vec<W>> {
    let mut out = vec![W::low(STALE_WORD); rows.len()];
    stream.decode_as(bytes, rows.start, &mut out).map(|()| out)
}

impl Item for u64 {
    type Stream = WordStream;
    const PLURAL: &'static str = "words";
    const POINT_READ: &'static str = "get";
    const HAS_HINTS: bool = true;

    fn families() -> Vec<Family<Self>> {
        numbers::families()
    }

    fn limits() -> Vec<(String, Vec<Self>, Hint)> {
        numbers::limits()
    }

    fn edges(hint: Hint) -> Vec<Self> {
        numbers::edges(hint)
    }

    fn variants(&self, hint: Hint) -> Vec<Self> {
        numbers::variants(*self, hint)
    }

    fn sweep(&self) -> Vec<Self> {
        (0..64).map(|bit| self ^ 1 << bit).collect()
    }

    fn to_set(values: &[Self], row: usize, hint: Hint, dice: &mut Dice) -> Self {
        numbers::to_set(values, row, hint, dice)
    }

    fn shorter(&self) -> Vec<Self> {
        Vec::new()
    }

    fn weight(&self) -> usize {
        size_of::<Self>()
    }

    fn show(&self, hint: Hint) -> String {
        numbers::show(*self, hint)
    }

    fn sample(values: &[Self], hint: Hint) -> Sample {
        Sample::words(values.iter().copied(), hint)
    }

    fn estimate(input: &Input<'_, Self>, codec: &dyn Codec, selector: &Selector<'_>) -> Result<Vec<Option<f64>>> {
        let whole = selector.words(input.values, input.hint);
        let part = Words::new(whole.sample(), input.hint, Some((16 * whole.len()).min(crate::limits::MAX_ROWS)), 0);
        Ok(vec![codec.estimate_words(&whole, selector), codec.estimate_words(&part, selector)])
    }

    fn encode(input: &Input<'_, Self>, codec: Option<&str>, out: &mut Writer<'_>) -> Result<()> {
        match codec {
            Some(codec) => out.words_with(codec, input.values, input.hint)?,
            None => out.words(input.values, input.hint),
        }
        Ok(())
    }

    fn open(parser: &mut Parser<'_>, len: usize) -> Result<WordStream> {
        parser.words("", len)
    }

    fn page_len(stream: &WordStream) -> usize {
        stream.page_len()
    }

    fn decode(stream: &WordStream, bytes: &[u8], rows: Range<usize>) -> Result<Vec<Self>> {
        decode_as(stream, bytes, rows)
    }

    fn get(stream: &WordStream, bytes: &[u8], row: usize) -> Result<Self> {
        stream.get(bytes, row)
    }

    fn gather(stream: &WordStream, bytes: &[u8], rows: &[u32]) -> Result<Vec<Self>> {
        let mut out = vec![STALE_WORD; rows.len()];
        if !stream.decoder.gather(bytes, rows, &mut out)? {
            stream.gather(bytes, rows, &mut out)?;
        }
        Ok(out)
    }

    fn set(&self, stream: &WordStream, bytes: &mut [u8], row: usize) -> bool {
        stream.set(bytes, row, *self)
    }

    fn ask(
        stream: &WordStream,
        bytes: &[u8],
        rows: Range<usize>,
        input: &Input<'_, Self>,
        dice: &mut Dice,
    ) -> Result<(), Fault> {
        answers::Asked { stream, bytes, rows, input }.of_words(dice)
    }
}

fn joined(strings: &[Vec<u8>]) -> Result<StringBuf> {
    let mut all = StringBuf::new();
    strings.iter().try_for_each(|string| all.push(string)).map(|()| all)
}

/// The `count` strings that `append` adds to a buffer that holds one already.
fn appended(count: usize, append: impl FnOnce(&mut StringBuf) -> Result<()>) -> Result<Vec<Vec<u8>>> {
    let mut out = StringBuf::new();
    out.push(EARLIER_STRING)?;
    append(&mut out)?;
    ensure(!out.is_empty() && out.get(0) == EARLIER_STRING, "a codec changed the strings that its output held")?;
    ensure(out.len() == 1 + count, "a codec gave the wrong number of rows")?;
    Ok(out.as_strings().iter().skip(1).map(<[u8]>::to_vec).collect())
}

impl Item for Vec<u8> {
    type Stream = StringStream;
    const PLURAL: &'static str = "strings";
    const POINT_READ: &'static str = "decode";
    const HAS_HINTS: bool = false;

    fn families() -> Vec<Family<Self>> {
        text::families()
    }

    fn limits() -> Vec<(String, Vec<Self>, Hint)> {
        text::limits().into_iter().map(|(name, strings)| (name, strings, Hint::Integer)).collect()
    }

    fn edges(_: Hint) -> Vec<Self> {
        text::edges()
    }

    fn variants(&self, _: Hint) -> Vec<Self> {
        text::variants(self)
    }

    fn sweep(&self) -> Vec<Self> {
        (0..=u8::MAX).map(|byte| text::overwritten(self, self.len() / 2, &[byte])).collect()
    }

    fn to_set(values: &[Self], row: usize, _: Hint, dice: &mut Dice) -> Self {
        let near = if dice.below(2) == 0 { &values[row] } else { &values[dice.below(values.len())] };
        if dice.below(2) == 0 { near.clone() } else { dice.pick(&text::variants(near)) }
    }

    fn shorter(&self) -> Vec<Self> {
        let cuts = std::iter::successors(Some(self.len() / 2), |cut| Some(cut / 2)).take_while(|&cut| cut > 0);
        let parts = cuts.flat_map(|cut| [&self[..self.len() - cut], &self[cut..]]);
        // Text that is cut within a character would show another fault, or the same one less clearly.
        let is_text = str::from_utf8(self).is_ok();
        parts.filter(|part| !is_text || str::from_utf8(part).is_ok()).map(<[u8]>::to_vec).collect()
    }

    fn weight(&self) -> usize {
        8 + self.len()
    }

    fn show(&self, _: Hint) -> String {
        text::show(self)
    }

    fn difference(expected: &Self, found: &Self, _: Hint) -> String {
        let shared = expected.iter().zip(found).take_while(|(ours, theirs)| ours == theirs).count();
        format!("expected {}, found {}, which differs from byte {shared} on", text::show(expected), text::show(found))
    }

    fn sample(values: &[Self], _: Hint) -> Sample {
        Sample::strings(values)
    }

    fn estimate(input: &Input<'_, Self>, codec: &dyn Codec, selector: &Selector<'_>) -> Result<Vec<Option<f64>>> {
        Ok(vec![codec.estimate_strings(&joined(input.values)?.as_strings(), selector)])
    }

    fn encode(input: &Input<'_, Self>, codec: Option<&str>, out: &mut Writer<'_>) -> Result<()> {
        let all = joined(input.values)?;
        match codec {
            Some(codec) => out.strings_with(codec, &all.as_strings())?,
            None => out.strings(&all.as_strings()),
        }
        Ok(())
    }

    fn open(parser: &mut Parser<'_>, len: usize) -> Result<StringStream> {
        parser.strings("", len)
    }

    fn page_len(stream: &StringStream) -> usize {
        stream.page_len()
    }

    fn decode(stream: &StringStream, bytes: &[u8], rows: Range<usize>) -> Result<Vec<Self>> {
        appended(rows.len(), |out| stream.decoder.decode(bytes, rows.start, rows.len(), out))
    }

    fn get(stream: &StringStream, bytes: &[u8], row: usize) -> Result<Self> {
        Ok(Self::decode(stream, bytes, row..row + 1)?.remove(0))
    }

    fn gather(stream: &StringStream, bytes: &[u8], rows: &[u32]) -> Result<Vec<Self>> {
        appended(rows.len(), |out| match rows.is_sorted() {
            true => stream.decoder.gather(bytes, rows, out),
            false => stream.gather(bytes, rows, out),
        })
    }

    fn set(&self, stream: &StringStream, bytes: &mut [u8], row: usize) -> bool {
        stream.set(bytes, row, self)
    }

    fn ask(
        stream: &StringStream,
        bytes: &[u8],
        rows: Range<usize>,
        input: &Input<'_, Self>,
        dice: &mut Dice,
    ) -> Result<(), Fault> {
        answers::Asked { stream, bytes, rows, input }.of_strings(dice)
    }
}
