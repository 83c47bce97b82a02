//! Dictionaries of words.

use std::ops::Range;

use super::{Order, counted_code_bits, entry_count, test_codes};
use crate::ask::{Answer, Bounds, Number, Totals, WordTest};
use crate::builtin::varbits;
use crate::kernels::{Room, Word, log2, look_up, look_up_all, look_up_words, low_mask, map_in_place};
use crate::race_cell::RaceCell;
use crate::select::Distinct;
use crate::stream::{WordShape, decode_at_every_width};
use crate::{Hint, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

/// Up to this many entries, `set` searches them in order.
const LINEAR_SEARCH: usize = 32;
/// Entries beyond this many add little to an estimate of their cost.
const ENTRY_SAMPLE: usize = 256;

/// A filler or a run is as well found before the dictionary, and is then decoded faster.
fn for_codes(selector: Selector<'_>) -> Selector<'_> {
    selector.banning(Traits::FILLER | Traits::RUNS)
}

fn for_entries(selector: Selector<'_>) -> Selector<'_> {
    selector
        .with_lags(&[])
        .allowing(Traits::DIFFERENCES)
        .banning(Traits::FILLER | Traits::RUNS | Traits::SERIES | Traits::REPEATS)
}

fn by_value(distinct: &Distinct, values: &[u64], hint: Hint) -> Vec<u32> {
    let key = |(&row, id): (&u32, u32)| (hint.sort_key(values[row as usize]), id);
    let mut keyed: Vec<(i64, u32)> = distinct.first_rows.iter().zip(0..).map(key).collect();
    keyed.sort_unstable_by_key(|entry| entry.0);
    keyed.into_iter().map(|entry| entry.1).collect()
}

fn entries(distinct: &Distinct, values: &[u64], order: &[u32]) -> Vec<u64> {
    order.iter().map(|&id| values[distinct.first_rows[id as usize] as usize]).collect()
}

/// The cost of `total` entries, of which those in `order` are known.
fn entries_cost(entries: &[u64], total: usize, is_by_frequency: bool, hint: Hint, selector: Selector<'_>) -> f64 {
    let sample: Vec<u64> = entries.iter().step_by(entries.len().div_ceil(ENTRY_SAMPLE)).copied().collect();
    let selector = for_entries(selector.unbounded()).only(Traits::DIFFERENCES | Traits::DECIMALS | Traits::MULTIPLES);
    let selector = if is_by_frequency { selector.banning(Traits::DIFFERENCES) } else { selector };
    let cost = selector.estimate_words(&sample, total, hint);
    // Sorted entries lie closer together than those of the sample do.
    let closer = if is_by_frequency { 0.0 } else { total as f64 * log2(total as f64 / sample.len() as f64) / 8.0 };
    (cost - closer).max(cost / 4.0)
}

pub(super) fn estimate(words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
    let sample = words.sample();
    if words.range() < 4 || selector.time_cost(super::DECODE_NANOS, words.len()) > selector.best_so_far() {
        return None;
    }
    let distinct = Distinct::of_words(sample, words)?;
    let seen = distinct.len() as f64;
    let [once, twice] = [1, 2].map(|times| distinct.counts.iter().filter(|&&count| count == times).count() as f64);
    // Chao's estimate of the values that the sample missed.
    let missed = (once * (once - 1.0) / (2.0 * (twice + 1.0))).min(once * (words.sample_scale() - 1.0));
    let total = (seen + missed).min(words.range() as f64 + 1.0).max(seen);
    let bits_of = |&count: &u32| f64::from(count) * log2(sample.len() as f64 / f64::from(count));
    let missed_bits = once * log2(1.0 + (total - seen) / once.max(1.0));
    let entropy = (distinct.counts.iter().map(bits_of).sum::<f64>() + missed_bits) * words.sample_scale() / 8.0;
    // Codes below their entropy need structure in the order of the rows, which dense integers show as well without codes.
    let is_dense = words.hint() == Hint::Integer && total * 3.0 > words.range() as f64;
    // Those codes are either even, or take time of their own.
    let even = log2(total) * words.len() as f64 / 8.0;
    let dense_floor =
        (entropy * 1.04 + selector.time_cost(varbits::DECODE_NANOS, words.len())).min(even.max(entropy * 1.04));
    let floor = if is_dense { dense_floor } else { entropy * 0.7 };
    if total > 0.6 * words.len() as f64 || floor > selector.best_so_far() {
        return None;
    }
    let price = |order: &[u32], is_by_frequency| {
        entries_cost(&entries(&distinct, sample, order), total as usize, is_by_frequency, words.hint(), *selector)
    };
    let sorted = by_value(&distinct, sample, words.hint());
    let order = Order::choose(&distinct, sorted, (&distinct.ids, words.len()), for_codes(*selector), price);
    let longer_codes = if order.is_by_frequency { missed_bits / sample.len() as f64 } else { log2(total / seen) };
    Some(2.0 + order.cost + words.len() as f64 * longer_codes / 8.0)
}

pub(super) fn encode(words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
    let (values, selector) = (words.values(), out.selector());
    let distinct = Distinct::of_words(values, words)?;
    let price = |order: &[u32], is_by_frequency| {
        entries_cost(&entries(&distinct, values, order), order.len(), is_by_frequency, words.hint(), selector)
    };
    let (ids, sorted) = (selector.words(&distinct.ids, Hint::Integer), by_value(&distinct, values, words.hint()));
    let order = Order::choose(&distinct, sorted, (ids.sample(), values.len()), for_codes(selector), price);
    out.varint(distinct.len() as u64);
    out.words_by(for_entries(selector), &entries(&distinct, values, &order.ids), words.hint());
    order.write_codes(&distinct, for_codes(selector), out);
    Some(())
}

pub(super) fn open(node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
    let count = entry_count(node, len)?;
    let entries = node.table("entries", count)?;
    Ok(Box::new(Decoder {
        entries,
        codes: node.words("codes", len)?,
        sorted: RaceCell::new(),
        bounds: RaceCell::new(),
    }))
}

struct Decoder {
    entries: Vec<u64>,
    codes: WordStream,
    /// The entries with their codes, for `set`.
    sorted: RaceCell<Vec<(u64, u32)>>,
    bounds: RaceCell<Bounds>,
}

impl Decoder {
    fn write_by<'a, C: Word, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        Ok(look_up_words(&self.entries, &mut self.codes.read::<C>(bytes, start, room.len())?, room))
    }

    fn code_of(&self, word: u64) -> Option<u64> {
        if self.entries.len() <= LINEAR_SEARCH {
            return self.entries.iter().position(|&entry| entry == word).map(|code| code as u64);
        }
        let sorted = self.sorted.get_or_init(|| {
            let mut sorted: Vec<(u64, u32)> = self.entries.iter().copied().zip(0..).collect();
            sorted.sort_unstable();
            sorted
        });
        sorted.binary_search_by_key(&word, |entry| entry.0).ok().map(|index| sorted[index].1.into())
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        match counted_code_bits(self.entries.len()) {
            8 => self.write_by::<u8, W>(bytes, start, room),
            16 => self.write_by::<u16, W>(bytes, start, room),
            _ => self.write_by::<u32, W>(bytes, start, room),
        }
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        let (mut codes, counted) = (self.codes.gathered(bytes, rows)?, low_mask(counted_code_bits(self.entries.len())));
        map_in_place(&mut codes, move |code| code & counted);
        look_up_all(&self.entries, &mut codes, out);
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        Ok(look_up(&self.entries, self.codes.get(bytes, row)? & low_mask(counted_code_bits(self.entries.len()))))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        self.code_of(word).is_some_and(|code| self.codes.set(bytes, row, code))
    }

    fn shape(&self) -> WordShape<'_> {
        WordShape::Dictionary(&self.entries, &self.codes)
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        if rows.len() < self.entries.len() / 2 {
            return Ok(None);
        }
        test_codes(&self.codes, bytes, rows, &test.mask_of(&self.entries), self.entries.len())
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        // Floats have no sum here, so the least and the greatest code tell all, if the entries ascend.
        let is_float = matches!(number, Number::Float { .. }) && rows.len() >= self.entries.len();
        let key = |&word: &u64| number.key(word);
        if !is_float || key(&self.entries[0]).is_none() || !self.entries.iter().map(key).is_sorted() {
            return Ok(None);
        }
        let codes = self.codes.totals(bytes, rows, wanted, Number::Unsigned(counted_code_bits(self.entries.len())))?;
        let of = |code: i128| Totals::repeated(number, look_up(&self.entries, code as u64), 1);
        Ok(codes.extremes.map(|(low, high)| of(low).merged(of(high))))
    }

    fn bounds(&self, _: Range<usize>) -> Bounds {
        let of_entries = || self.entries.iter().map(|&entry| Bounds::above(entry, 0)).reduce(Bounds::union);
        *self.bounds.get_or_init(|| of_entries().unwrap_or(Bounds::ANY))
    }
}
