//! Text as codes of up to 15 bits for tokens of up to 16 bytes (after OnPair, by Gargiulo and Venturini).
//!
//! With thousands of tokens where FSST has 255, a code stands for more bytes, so long text is both smaller and quicker
//! to decode. Each string decodes alone.

mod matcher;
mod train;

use std::ops::Range;

use matcher::{MAX_LEN, Token};
use train::{Grown, train};

use super::coded_text::CodedText;
use super::spans::Spans;
use super::zstd::is_noise;
use crate::ask::{Answer, StringTest};
use crate::error::ensure;
use crate::kernels::{Entries, bit_width, pack, read_bits, unpack};
use crate::scratch::Scratch;
use crate::{Codec, Parser, Preset, Result, Selector, StringBuf, StringDecoder, Strings, Writer};

pub(super) struct Tokens;

/// Training is half of the work, so under `fast` the estimate assumes a ratio, as that of FSST does.
const USUAL_RATIO: f64 = 0.45;
/// Below this, few tokens would pay for their place in the table.
const MIN_BYTES: usize = 16 << 10;
const MAX_TOKENS: usize = 1 << 16;
/// Fewer codes are read more quickly one by one.
const FEWEST_UNPACKED: usize = 32;

fn code_bits(tokens: usize) -> u32 {
    bit_width(tokens as u64 - 1).max(1)
}

impl Codec for Tokens {
    fn name(&self) -> &str {
        "tokens"
    }

    fn decode_nanos(&self) -> f64 {
        2.0
    }

    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        let bytes = Some(strings.bytes().len()).filter(|&bytes| bytes >= MIN_BYTES && !is_noise(strings))?;
        let codes =
            if selector.preset() == Preset::Fast { bytes as f64 * USUAL_RATIO } else { train::estimate(strings) };
        (codes < selector.best_so_far())
            .then(|| codes + Spans::estimate(&strings.sample().lengths(), strings.len(), selector))
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        let grown = train(strings);
        let matcher = &grown.matcher;
        let (mut longest, mut lengths) = (Vec::with_capacity(strings.bytes().len() / 3), Scratch::new(strings.len()));
        let mut row = 0;
        matcher.split(strings.data(), (0..strings.len()).map(|row| strings.span(row)), |ids| {
            longest.extend_from_slice(ids);
            (lengths[row], row) = (ids.len() as u64, row + 1);
        });
        let (mut uses, mut codes) = (vec![0u32; matcher.len()], vec![0u16; matcher.len()]);
        longest.iter().for_each(|&id| uses[usize::from(id)] += 1);
        grown.prune(&mut uses, 1.0);
        let (mut ids, mut rest) = (Vec::with_capacity(uses.iter().sum::<u32>() as usize), longest.iter());
        for length in lengths.iter_mut() {
            let before = ids.len();
            for &id in rest.by_ref().take(*length as usize) {
                if uses[usize::from(id)] > 0 { ids.push(id) } else { push_halves(id, &grown, &uses, &mut ids) }
            }
            *length = (ids.len() - before) as u64;
        }
        let mut used: Vec<u16> = (0..matcher.len() as u16).filter(|&id| uses[usize::from(id)] > 0).collect();
        if used.is_empty() {
            return None;
        }
        used.sort_unstable_by_key(|&id| matcher.token(id).sort_key());
        used.iter().zip(0..).for_each(|(&id, code)| codes[usize::from(id)] = code);
        write_table(&used.iter().map(|&id| matcher.token(id)).collect::<Vec<_>>(), out);
        Spans::write_lengths(&lengths, out);
        // Eight codes fill whole bytes, so these parts join without a gap.
        for ids in ids.chunks(2048) {
            pack(&Scratch::mapped(ids, |id| codes[usize::from(id)].into()), 0, code_bits(used.len()), out.buffer());
        }
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        let tokens = parse_table(node)?;
        let width = code_bits(tokens.strings().len());
        Ok(Box::new(Decoder { tokens, width, codes: Spans::parse(node, len, width)? }))
    }
}

/// Spells a token that was not kept in those that were.
fn push_halves(id: u16, grown: &Grown, uses: &[u32], ids: &mut Vec<u16>) {
    for half in grown.halves[usize::from(id)] {
        if uses[usize::from(half)] > 0 { ids.push(half) } else { push_halves(half, grown, uses, ids) }
    }
}

/// Writes distinct tokens in ascending order, each as the bytes that it does not share with the one before.
fn write_table(tokens: &[Token], out: &mut Writer<'_>) {
    let (mut before, mut suffixes) = (Token::default(), Vec::new());
    out.varint(tokens.len() as u64);
    for &token in tokens {
        let shared = ((before.bytes ^ token.bytes).trailing_zeros() as usize / 8).min(before.len);
        out.byte((shared << 4 | (token.len - shared - 1)) as u8);
        suffixes.extend_from_slice(&token.bytes.to_le_bytes()[shared..token.len]);
        before = token;
    }
    out.bytes(&suffixes);
}

fn parse_table(node: &mut Parser<'_>) -> Result<Entries> {
    let count = node.count(MAX_TOKENS)?;
    let forms = &node.buffer()[node.take(count)?];
    let lengths = |&form: &u8| (usize::from(form >> 4), usize::from(form & 15) + 1);
    let mut from = node.take(forms.iter().map(|form| lengths(form).1).sum())?.start;
    let total: usize = forms.iter().map(lengths).map(|(shared, rest)| shared + rest).sum();
    let (mut offsets, mut data) = (vec![0; count + 1], vec![0; total + MAX_LEN]);
    let (mut token, mut at) = (Token::default(), 0);
    for ((shared, rest), end) in forms.iter().map(lengths).zip(&mut offsets[1..]) {
        ensure(shared <= token.len && shared + rest <= MAX_LEN, "a token is too long, or shares too much")?;
        token = Token::new(token.bytes, shared).join(Token::at(node.buffer(), from, rest));
        data[at..at + MAX_LEN].copy_from_slice(&token.bytes.to_le_bytes());
        (from, at) = (from + rest, at + token.len);
        *end = at as u32;
    }
    data.truncate(total);
    Entries::new(StringBuf::from_parts(offsets, data))
}

struct Decoder {
    tokens: Entries,
    width: u32,
    codes: Spans,
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let packed = self.codes.units(bytes);
        self.codes.expand(bytes, start..start + count, &self.tokens, out, |first, codes| {
            unpack(packed, self.width, 0, first, codes);
        })
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        let (packed, width) = (self.codes.units(bytes), self.width);
        self.codes.gather(bytes, rows, &self.tokens, out, |first, codes| {
            if codes.len() >= FEWEST_UNPACKED {
                return unpack(packed, width, 0, first, codes);
            }
            codes
                .iter_mut()
                .zip(first..)
                .for_each(|(code, at)| *code = read_bits(packed, at * width as usize, width) as u16);
        })
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        CodedText { spans: &self.codes, width: self.width, substrings: self.tokens.strings() }.test(bytes, rows, test)
    }
}
