//! What a node's headers say about the size of its words.

use crate::kernels::bit_width;

/// An interval that holds some words, taken as signed. It may be wider than they are, and is never empty.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bounds {
    pub(crate) low: i64,
    pub(crate) high: i64,
}

impl Bounds {
    /// Bounds that say nothing.
    pub const ANY: Self = Self { low: i64::MIN, high: i64::MAX };

    /// Bounds of the numbers from `low` to `high`, which say nothing if these wrap around as words.
    pub fn new(low: i128, high: i128) -> Self {
        match (i64::try_from(low), i64::try_from(high)) {
            (Ok(low), Ok(high)) if low <= high => Self { low, high },
            _ => Self::ANY,
        }
    }

    /// No word is below this.
    pub fn low(self) -> i64 {
        self.low
    }

    /// No word is above this.
    pub fn high(self) -> i64 {
        self.high
    }

    /// From `base` to `span` above it.
    #[inline]
    pub(crate) fn above(base: u64, span: u64) -> Self {
        let low = base as i64;
        low.checked_add_unsigned(span).map_or(Self::ANY, |high| Self { low, high })
    }

    /// The bounds of the words of both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self::new(self.low.max(other.low).into(), self.high.min(other.high).into())
    }

    /// The bounds of `base + word * step`.
    pub fn scaled(self, base: u64, step: u64) -> Self {
        let at = |word: i64| i128::from(base as i64) + i128::from(word) * i128::from(step as i64);
        Self::new(at(self.low).min(at(self.high)), at(self.low).max(at(self.high)))
    }

    #[inline]
    pub(crate) fn span(self) -> u64 {
        self.high.abs_diff(self.low)
    }

    /// The fewest low bits, of 8, 16, 32 or 64, that tell these words apart.
    pub(crate) fn telling_bits(self) -> u32 {
        bit_width(self.span()).next_power_of_two().max(8)
    }
}
