//! The least, the greatest and the sum of some words.

use super::Bounds;
use crate::Hint;
use crate::kernels::{Word, accelerated, low_mask};

/// The number that the low bits of a word stand for. Totals are of *keys*: an integer is its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Number {
    /// An integer of 8, 16, 32 or 64 bits, with a sign.
    Signed(u32),
    /// The same without one.
    Unsigned(u32),
    /// A float. Its key is an integer in the same order, with `-0.0` below `0.0`.
    #[allow(missing_docs)]
    Float { bits: u32, mantissa: u32 },
}

impl Number {
    /// The float that a hint names, if it names one.
    #[doc(hidden)]
    pub fn float(hint: Hint) -> Option<Self> {
        hint.float_layout().map(|(bits, mantissa)| Self::Float { bits, mantissa })
    }

    /// The bits that count.
    pub fn bits(self) -> u32 {
        let (Self::Signed(bits) | Self::Unsigned(bits) | Self::Float { bits, .. }) = self;
        bits
    }

    /// The least and the greatest key. Those of a float are its infinities.
    #[doc(hidden)]
    pub fn keys(self) -> (i128, i128) {
        match self {
            Self::Signed(bits) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            Self::Unsigned(bits) => (0, (1 << bits) - 1),
            Self::Float { bits, mantissa } => {
                let infinity = i128::from(low_mask(bits - 1 - mantissa) << mantissa);
                (!infinity, infinity)
            }
        }
    }

    /// The integer itself, or the key of a float. `None` for a NaN.
    #[inline]
    pub fn key(self, word: u64) -> Option<i128> {
        let unused = 64 - self.bits();
        let signed = (word << unused) as i64 >> unused;
        let key = match self {
            Self::Unsigned(bits) => (word & low_mask(bits)).into(),
            Self::Float { bits, .. } if signed < 0 => (signed ^ low_mask(bits - 1) as i64).into(),
            _ => signed.into(),
        };
        (self.keys().0..=self.keys().1).contains(&key).then_some(key)
    }

    /// A word whose key this is.
    #[doc(hidden)]
    pub fn word(self, key: i128) -> u64 {
        match self {
            Self::Float { bits, .. } if key < 0 => (key as u64 ^ low_mask(bits - 1)) & low_mask(bits),
            _ => key as u64,
        }
    }

    /// Whether each word within `bounds` is its own key.
    pub fn holds(self, bounds: Bounds) -> bool {
        let (least, greatest) = self.keys();
        let least = if matches!(self, Self::Float { .. }) { 0 } else { least };
        least <= bounds.low.into() && i128::from(bounds.high) <= greatest
    }
}

/// What is known of the keys of some words, NaNs apart.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// The least and the greatest, unless there is none.
    pub extremes: Option<(i128, i128)>,
    /// The exact sum of integers. It means nothing for floats.
    pub sum: i128,
}

impl Totals {
    /// Of `count` copies of one word.
    #[inline]
    pub fn repeated(number: Number, word: u64, count: usize) -> Self {
        match number.key(word) {
            Some(key) if count > 0 => Self { extremes: Some((key, key)), sum: key * count as i128 },
            _ => Self::default(),
        }
    }

    /// Of the words of both.
    #[inline]
    pub fn merged(self, other: Self) -> Self {
        let extremes = match (self.extremes, other.extremes) {
            (Some(ours), Some(theirs)) => Some((ours.0.min(theirs.0), ours.1.max(theirs.1))),
            (ours, theirs) => ours.or(theirs),
        };
        Self { extremes, sum: self.sum.wrapping_add(other.sum) }
    }

    /// Of plain words, at most 2^32 of them, that are as wide as `number`.
    #[doc(hidden)]
    pub fn of<W: Word>(words: &[W], number: Number) -> Self {
        let Number::Float { .. } = number else { return Self::above(words, number.keys().0) };
        // Keys counted from the least put every NaN above the greatest.
        let (least, greatest) = number.keys();
        let (base, last, zero) = (W::low(least as u64), W::low((greatest - least) as u64), W::low(0));
        let (low, high) = accelerated(
            #[inline(always)]
            || {
                words.iter().fold((W::low(u64::MAX), zero), |(low, high), &word| {
                    let distance = (word ^ word.spread_bit(W::BITS - 1) >> 1).minus(base);
                    (low.min(distance), high.max(if distance > last { zero } else { distance }))
                })
            },
        );
        let key = |distance: W| least + i128::from(distance.into());
        Self { extremes: (low <= last).then(|| (key(low), key(high))), sum: 0 }
    }

    /// Of keys from `base` up, whose low bits are `words` and tell them apart.
    pub(crate) fn above<W: Word>(words: &[W], base: i128) -> Self {
        let low_base = W::low(base as u64);
        let (low, high, lower_sum, upper_sum) = accelerated(
            #[inline(always)]
            || {
                words.iter().fold((W::low(u64::MAX), W::low(0), 0u64, 0u64), |(low, high, lower, upper), word| {
                    let distance = word.minus(low_base);
                    let wide: u64 = distance.into();
                    let (lower, upper) = (lower.wrapping_add(wide & 0xffff_ffff), upper.wrapping_add(wide >> 32));
                    (low.min(distance), high.max(distance), lower, upper)
                })
            },
        );
        let key = |distance: W| base + i128::from(distance.into());
        Self {
            extremes: (!words.is_empty()).then(|| (key(low), key(high))),
            sum: base * words.len() as i128 + i128::from(lower_sum) + (i128::from(upper_sum) << 32),
        }
    }
}
