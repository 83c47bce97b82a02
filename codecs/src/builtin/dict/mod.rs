//! Each distinct value once, and a code for each row. The entries are ordered by value or by frequency.

mod strings;
mod words;

use std::ops::Range;

pub(crate) use strings::write_dictionary_with;

use crate::ask::{Answer, WordTest};
use crate::select::Distinct;
use crate::{
    Codec, Hint, Parser, Result, Selector, StringDecoder, Strings, Traits, WordDecoder, WordStream, Words, Writer,
};

pub(super) struct Dict;

const DECODE_NANOS: f64 = 0.35;

/// Ordering by frequency must save this many bytes, and this share, over ordering by value.
const FREQUENCY_MARGIN: (f64, f64) = (16.0, 1.02);

impl Codec for Dict {
    fn name(&self) -> &str {
        "dict"
    }

    fn traits(&self) -> Traits {
        Traits::DICTIONARY
    }

    fn decode_nanos(&self) -> f64 {
        DECODE_NANOS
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

    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        strings::estimate(strings, selector)
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        strings::encode(strings, out)
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        strings::open(node, len)
    }
}

/// Codes are dense integers from zero, so nothing that looks for structure in the numbers themselves applies.
fn for_codes(selector: Selector<'_>) -> Selector<'_> {
    selector.banning(Traits::MULTIPLES)
}

/// Codes by frequency are unrelated to their neighbours' size.
fn for_frequency_codes(selector: Selector<'_>) -> Selector<'_> {
    for_codes(selector).banning(Traits::DIFFERENCES | Traits::LAGS | Traits::PREDICTION)
}

/// An order of the entries, as a list of their ids, with what it would cost.
struct Order {
    ids: Vec<u32>,
    is_by_frequency: bool,
    cost: f64,
}

impl Order {
    /// The cheaper of `by_value` and the order by frequency, for `len` rows of which `sample_ids` are a part.
    fn choose(
        distinct: &Distinct,
        by_value: Vec<u32>,
        (sample_ids, len): (&[u64], usize),
        selector: Selector<'_>,
        entries_cost: impl Fn(&[u32], bool) -> f64,
    ) -> Self {
        let priced = |ids: Vec<u32>, is_by_frequency: bool, to_beat: f64| {
            let (codes, entries) = (Distinct::codes(sample_ids, &ids), entries_cost(&ids, is_by_frequency));
            let selector = if is_by_frequency { for_frequency_codes(selector) } else { for_codes(selector) };
            let cost = selector.under(to_beat).after(entries).estimate_words(&codes, len, Hint::Integer) + entries;
            Self { ids, is_by_frequency, cost }
        };
        // With even counts, no order of the entries gives the common ones shorter codes.
        let (rows, most) = (distinct.ids.len(), distinct.counts.iter().max().map_or(0, |&most| most as usize));
        if distinct.len() <= 2 || most * distinct.len() < rows * 3 / 2 {
            return priced(by_value, false, f64::INFINITY);
        }
        let mut by_frequency = by_value.clone();
        distinct.sort_by_frequency(&mut by_frequency);
        let by_frequency = priced(by_frequency, true, f64::INFINITY);
        let to_beat = by_frequency.cost * FREQUENCY_MARGIN.1 + FREQUENCY_MARGIN.0;
        let by_value = priced(by_value, false, to_beat);
        if to_beat < by_value.cost { by_frequency } else { by_value }
    }

    fn for_codes<'a>(&self, selector: Selector<'a>) -> Selector<'a> {
        if self.is_by_frequency { for_frequency_codes(selector) } else { for_codes(selector) }
    }

    fn write_codes<'a>(&self, distinct: &Distinct, selector: Selector<'a>, out: &mut Writer<'a>) {
        out.words_by(self.for_codes(selector), &Distinct::codes(&distinct.ids, &self.ids), Hint::Integer);
    }
}

/// Reads the number of entries, which is at least one and at most one for each row.
fn entry_count(node: &mut Parser<'_>, len: usize) -> Result<usize> {
    let count = node.count(len)?;
    crate::error::ensure(count > 0, "a dictionary is empty").map(|()| count)
}

/// How many low bits of a code count, in a dictionary of `entries`.
pub fn counted_code_bits(entries: usize) -> u32 {
    crate::kernels::bit_width(entries as u64 - 1).next_power_of_two().max(8)
}

/// The rows whose codes name one of the `entries` that `passed` marks.
fn test_codes(
    codes: &WordStream,
    bytes: &[u8],
    rows: Range<usize>,
    passed: &[u64],
    entries: usize,
) -> Result<Option<Answer>> {
    codes.test(bytes, rows, &WordTest::codes(counted_code_bits(entries), passed, entries)).map(Answer::exact)
}
