//! A test of words. Ranges and sets, of integers, floats or codes, are all a union of ranges of bit patterns.

use std::cell::OnceCell;

use super::{Bounds, Number};
use crate::kernels::{
    Word, bit_width, byte_set_mask, fill_bits, low_mask, map_into, mask_where, range_mask, stretches,
};
use crate::scratch::Scratch;

/// Which words pass. Only their low 8, 16, 32 or 64 bits count, as only those are kept of a narrow value.
#[derive(Debug, Clone)]
pub struct WordTest {
    bits: u32,
    /// With both ends, ascending, and apart from each other.
    ranges: Vec<(u64, u64)>,
    sieve: OnceCell<Sieve>,
}

/// Up to this many ranges, a vectorised pass for each beats a look-up for each word.
const FEW_RANGES: usize = 6;

impl WordTest {
    /// Passes the words in any of `ranges`, with both ends. One that ends below its start wraps around, as a range of
    /// signed integers does at zero.
    ///
    /// # Panics
    /// If `bits` is not 8, 16, 32 or 64.
    pub fn new(bits: u32, ranges: impl IntoIterator<Item = (u64, u64)>) -> Self {
        assert!(matches!(bits, 8 | 16 | 32 | 64), "a test is of 8, 16, 32 or 64 bits");
        let (last, mut all) = (low_mask(bits), Vec::new());
        for (low, high) in ranges {
            match (low & last, high & last) {
                (low, high) if low <= high => all.push((low, high)),
                (low, high) => all.extend([(0, high), (low, last)]),
            }
        }
        all.sort();
        all.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1.saturating_add(1);
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        Self { bits, ranges: all, sieve: OnceCell::new() }
    }

    /// Passes the floats whose values lie in any of `ranges`: never a NaN, and both zeros or neither. `None` for
    /// other numbers.
    #[doc(hidden)]
    pub fn floats(number: Number, ranges: impl IntoIterator<Item = (f64, f64)>) -> Option<Self> {
        let Number::Float { bits, mantissa } = number else { return None };
        let magnitudes = |low: f64, high: f64, sign: u64| {
            let (below, is_exact) = round_down(low.max(0.0).abs(), bits, mantissa);
            let (first, last) = (below + u64::from(!is_exact), round_down(high.abs(), bits, mantissa).0);
            (low <= high && high >= 0.0 && first <= last).then_some((sign | first, sign | last))
        };
        let signed = |(low, high): (f64, f64)| [magnitudes(low, high, 0), magnitudes(-high, -low, 1 << (bits - 1))];
        Some(Self::new(bits, ranges.into_iter().flat_map(signed).flatten()))
    }

    /// Passes the codes of the entries that `passed` marks. A code past the end stands for the last entry.
    pub(crate) fn codes(bits: u32, passed: &[u64], entries: usize) -> Self {
        let last = |end: usize| if end == entries { u64::MAX } else { end as u64 - 1 };
        Self::new(bits, stretches(passed).map(|codes| (codes.start as u64, last(codes.end))))
    }

    /// Passes the words that this test fails.
    #[doc(hidden)]
    pub fn negated(&self) -> Self {
        let starts = std::iter::once(0).chain(self.ranges.iter().map(|range| u128::from(range.1) + 1));
        let ends = self.ranges.iter().map(|range| u128::from(range.0)).chain([1 << self.bits]);
        let gaps = starts.zip(ends).filter(|(start, end)| start < end);
        Self::new(self.bits, gaps.map(|(start, end)| (start as u64, (end - 1) as u64)))
    }

    /// How many low bits of a word count.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The low bits that pass: ascending ranges, with both ends.
    pub fn ranges(&self) -> &[(u64, u64)] {
        &self.ranges
    }

    /// Whether one word passes.
    #[inline]
    pub fn passes(&self, word: u64) -> bool {
        let word = word & low_mask(self.bits);
        self.ranges.get(self.ranges.partition_point(|range| range.1 < word)).is_some_and(|range| range.0 <= word)
    }

    /// The ranges of distances from `base`, up to `span`, at which words pass, in ascending order. `None` if the bits
    /// that count do not tell those words apart.
    #[inline]
    pub(crate) fn distances(&self, base: u64, span: u64) -> Option<impl Iterator<Item = (u64, u64)>> {
        let last = low_mask(self.bits);
        let base = base & last;
        let distance = move |word: u64| word.wrapping_sub(base) & last;
        let above = self.ranges[self.ranges.partition_point(|range| range.1 < base)..].iter();
        let above = above.map(move |&(low, high)| (low.max(base), high));
        let below = self.ranges.iter().take_while(move |range| range.0 < base);
        let below = below.map(move |&(low, high)| (low, high.min(base - 1)));
        let all = above.chain(below).map(move |(low, high)| (distance(low), distance(high).min(span)));
        (span <= last).then_some(all.take_while(move |range| range.0 <= span))
    }

    /// A test of `n`, for words that are `base + n * step` and at most `span` above `base`. `None` if the step is 0, or
    /// the bits that count do not tell those words apart.
    pub fn of_steps(&self, base: u64, step: u64, span: u64) -> Option<Self> {
        let distances = self.distances(base, span).filter(|_| step > 0)?;
        let steps = distances.map(|(low, high)| (low.div_ceil(step), high / step));
        Some(Self::new(64, steps.filter(|(low, high)| low <= high)))
    }

    /// The ranges cut at the sign bit of a float: whether each is negative, and its least and greatest magnitude.
    pub(crate) fn magnitudes(&self) -> impl Iterator<Item = (bool, u64, u64)> {
        let sign = 1 << (self.bits - 1);
        self.ranges.iter().flat_map(move |&(low, high)| {
            let positive = (low < sign).then(|| (false, low, high.min(sign - 1)));
            let negative = (high >= sign).then(|| (true, low.max(sign) - sign, high - sign));
            positive.into_iter().chain(negative)
        })
    }

    /// Whether the words within `bounds` pass, if they all agree.
    #[inline]
    pub fn verdict(&self, bounds: Bounds) -> Option<bool> {
        let mut next = 0;
        for (low, high) in self.distances(bounds.low as u64, bounds.span())? {
            if low != next {
                return None;
            }
            if high == bounds.span() {
                return Some(true);
            }
            next = high + 1;
        }
        (next == 0).then_some(false)
    }

    /// The same test for words within `bounds`, on as few of their bits as tell them apart.
    pub(crate) fn narrowed(&self, bounds: Bounds) -> Option<Self> {
        let base = bounds.low as u64;
        let words = |(low, high): (u64, u64)| (base.wrapping_add(low), base.wrapping_add(high));
        Some(Self::new(bounds.telling_bits(), self.distances(base, bounds.span())?.map(words)))
    }

    /// A bit for each word that passes. The words must be at least as wide as the test.
    pub fn mask_of<W: Word>(&self, words: &[W]) -> Vec<u64> {
        let mut mask = vec![0; words.len().div_ceil(64)];
        match self.bits {
            bits if bits == W::BITS => self.mark(words, &mut mask),
            8 => self.mark(&low_bits::<W, u8>(words), &mut mask),
            16 => self.mark(&low_bits::<W, u16>(words), &mut mask),
            32 => self.mark(&low_bits::<W, u32>(words), &mut mask),
            _ => self.mark(&low_bits::<W, u64>(words), &mut mask),
        }
        mask
    }

    /// Sets the bits of the words that pass, in a mask that is clear. The words are as wide as the test.
    pub(crate) fn mark<W: Word>(&self, words: &[W], mask: &mut [u64]) {
        match self.few_ranges(if W::BITS == 8 { 2 } else { FEW_RANGES }) {
            Some(ranges) => {
                ranges.for_each(|(low, high)| range_mask(words, W::low(low), W::low(high.wrapping_sub(low)), mask))
            }
            None => self.sift(words, mask),
        }
    }

    /// The ranges, with one that wraps around in one piece, unless they are more than `most`.
    pub(crate) fn few_ranges(&self, most: usize) -> Option<impl Iterator<Item = (u64, u64)>> {
        let (wrapped, others) = match &self.ranges[..] {
            [(0, high), others @ .., (low, last)] if *last == low_mask(self.bits) => (Some((*low, *high)), others),
            ranges => (None, ranges),
        };
        (others.len() + usize::from(wrapped.is_some()) <= most).then(|| others.iter().copied().chain(wrapped))
    }

    fn sift<W: Word>(&self, words: &[W], mask: &mut [u64]) {
        let Sieve { first, shift, buckets } = self.sieve.get_or_init(|| Sieve::new(self));
        if W::BITS == 8 {
            return byte_set_mask(bytemuck::cast_slice(words), std::array::from_fn(|word| buckets[word]), mask);
        }
        let (first, shift, buckets) = (*first, *shift, &buckets[..]);
        let is_marked = move |word: W| {
            let bucket = word.into().wrapping_sub(first) >> shift;
            buckets[(bucket / 64).min(buckets.len() as u64 - 1) as usize] >> (bucket % 64) & 1 == 1
        };
        if shift == 0 {
            mask_where(words, mask, is_marked);
        } else {
            mask_where(words, mask, |word| is_marked(word) && self.passes(word.into()));
        }
    }
}

fn low_bits<V: Word, W: Word>(words: &[V]) -> Scratch<W> {
    let mut low = Scratch::of(words.len());
    map_into(words, &mut low, |word| W::low(word.into()));
    low
}

/// The bits of the greatest float of a layout that is not above `magnitude`, and whether it is equal.
fn round_down(magnitude: f64, bits: u32, mantissa: u32) -> (u64, bool) {
    let bias = (1i32 << (bits - mantissa - 2)) - 1;
    let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(1 - bias);
    if bits == 64 {
        (magnitude.to_bits(), true)
    } else if exponent > bias {
        let infinity = low_mask(bits - 1 - mantissa) << mantissa;
        if magnitude.is_infinite() { (infinity, true) } else { (infinity - 1, false) }
    } else {
        let units = magnitude * f64::from_bits(((1023 + mantissa as i32 - exponent) as u64) << 52);
        ((((exponent + bias - 1) as u64) << mantissa) + units as u64, units.fract() == 0.0)
    }
}

/// A bit for each bucket of `1 << shift` words from `first` on, set if any of them passes. The last 64 are clear.
#[derive(Debug, Clone)]
struct Sieve {
    first: u64,
    shift: u32,
    buckets: Vec<u64>,
}

impl Sieve {
    fn new(test: &WordTest) -> Self {
        let (first, last) = match test.ranges[..] {
            [(first, _), .., (_, last)] if test.bits > 8 => (first, last),
            _ => (0, low_mask(test.bits)),
        };
        let buckets_log = bit_width(64 * test.ranges.len() as u64).clamp(17, 23);
        let shift = bit_width(last - first).saturating_sub(buckets_log);
        let bucket = |word: u64| ((word - first) >> shift) as usize;
        let mut buckets = vec![0; bucket(last) / 64 + 2];
        test.ranges.iter().for_each(|&(low, high)| fill_bits(&mut buckets, bucket(low)..bucket(high) + 1));
        Self { first, shift, buckets }
    }
}
