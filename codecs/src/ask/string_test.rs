//! A test of strings.

use crate::kernels::{equal_mask, fill_bits, load_word, low_mask, retain_bits, zip_in_place};
use crate::scratch::Scratch;

/// Which strings pass. They are ordered as their unsigned bytes are.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum StringTest<'a> {
    /// Any of these, which ascend.
    Set(&'a [Vec<u8>]),
    /// From the first up to, but without, the second.
    Range(&'a [u8], Option<&'a [u8]>),
    /// Those that start with this.
    Prefix(&'a [u8]),
    /// Those that start with this, and of which the function is true. It is called once for an entry of a dictionary,
    /// and may be given any bytes.
    Function(&'a [u8], &'a dyn Fn(&[u8]) -> bool),
}

impl StringTest<'_> {
    /// Whether one string passes.
    #[inline]
    pub fn passes(&self, string: &[u8]) -> bool {
        match *self {
            Self::Set(points) => points.binary_search_by(|point| point[..].cmp(string)).is_ok(),
            Self::Range(low, high) => low <= string && high.is_none_or(|high| string < high),
            Self::Prefix(prefix) => string.starts_with(prefix),
            // Comparing with an empty slice, whose pointer dangles, takes a slow path in the CPU for each string.
            Self::Function([], passes) => passes(string),
            Self::Function(prefix, passes) => string.starts_with(prefix) && passes(string),
        }
    }

    /// Whether the strings that begin with `start` pass, if they all agree.
    pub fn verdict(&self, start: &[u8]) -> Option<bool> {
        let goes_on = |bound: &[u8]| bound.len() > start.len() && bound.starts_with(start);
        let is_open = match *self {
            Self::Set(points) => {
                points.get(points.partition_point(|point| point[..] < *start)).is_some_and(|at| at.starts_with(start))
            }
            Self::Range(low, high) => goes_on(low) || high.is_some_and(goes_on),
            Self::Prefix(prefix) => goes_on(prefix),
            Self::Function(prefix, _) => goes_on(prefix) || start.starts_with(prefix),
        };
        (!is_open).then(|| self.passes(start))
    }

    /// The byte that every string that passes starts with, if there is one.
    pub(crate) fn first_byte(&self) -> Option<u8> {
        let (least, greatest): (&[u8], &[u8]) = match *self {
            Self::Set(points) => (points.first()?, points.last()?),
            Self::Range(low, high) => (low, high?),
            Self::Prefix(prefix) | Self::Function(prefix, _) => (prefix, prefix),
        };
        least.first().copied().filter(|byte| greatest.first() == Some(byte))
    }

    /// A bit for each string that passes, where number `n` is `data[offsets[n]..offsets[n + 1]]`.
    #[doc(hidden)]
    pub fn mask_of(&self, offsets: &[u32], data: &[u8]) -> Vec<u64> {
        let mut mask = vec![0; (offsets.len() - 1).div_ceil(64)];
        self.mark(offsets, data, &mut mask);
        mask
    }

    /// As [`StringTest::mask_of`], into a mask of that length.
    pub(crate) fn mark(&self, offsets: &[u32], data: &[u8], mask: &mut [u64]) {
        let string = |row: usize| &data[offsets[row] as usize..offsets[row + 1] as usize];
        // The first eight bytes, as a number that orders strings as far as it tells them apart.
        let head =
            |bytes: &[u8], at: usize, len: usize| (load_word(bytes, at) & low_mask(8 * len.min(8) as u32)).swap_bytes();
        let head_of = |string: &[u8]| head(string, 0, string.len());
        if let Self::Set([point]) = *self {
            let mut lengths = Scratch::<u32>::of(offsets.len() - 1);
            lengths.copy_from_slice(&offsets[1..]);
            zip_in_place(&mut lengths, offsets, u32::wrapping_sub);
            equal_mask(&lengths, u32::try_from(point.len()).unwrap_or(u32::MAX), mask);
            let wanted = head_of(point);
            let is_equal = |row| head(data, offsets[row] as usize, point.len()) == wanted && string(row) == point;
            return retain_bits(mask, is_equal);
        }
        let (low, high) = self.heads(head_of);
        mask.fill(0);
        fill_bits(mask, 0..offsets.len() - 1);
        retain_bits(mask, |row| {
            let string = string(row);
            let head = head(data, offsets[row] as usize, string.len());
            match self {
                _ if head < low || head > high => false,
                Self::Range(..) | Self::Prefix(_) if low < head && head < high => true,
                _ => self.passes(string),
            }
        });
    }

    /// The least and the greatest head of a string that passes.
    fn heads(&self, head: impl Fn(&[u8]) -> u64) -> (u64, u64) {
        match *self {
            Self::Set([first, .., last]) => (head(first), head(last)),
            Self::Range(low, high) => (head(low), high.map_or(u64::MAX, head)),
            Self::Prefix(prefix) | Self::Function(prefix, _) => {
                (head(prefix), head(prefix) | low_mask(64 - 8 * prefix.len().min(8) as u32))
            }
            Self::Set(_) => (0, u64::MAX),
        }
    }
}
