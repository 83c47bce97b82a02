//! Byte strings as codecs see them.

use std::cell::OnceCell;

use super::Distinct;
use super::words::{RUN_LEN, run_starts};
use crate::StringBuf;
use crate::scratch::Scratch;

const SAMPLE_BYTES: usize = 16 << 10;

/// The byte strings that a codec is asked to estimate or encode.
pub struct Strings<'a> {
    offsets: &'a [u32],
    data: &'a [u8],
    sample: OnceCell<StringBuf>,
    distinct: OnceCell<Option<Distinct>>,
}

impl<'a> Strings<'a> {
    /// Strings whose offsets, at least one, are known to ascend within `data`.
    #[doc(hidden)]
    pub fn trusted(offsets: &'a [u32], data: &'a [u8]) -> Self {
        Self { offsets, data, sample: OnceCell::new(), distinct: OnceCell::new() }
    }

    /// The number of strings.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// String number `index`, which must exist.
    #[inline]
    pub fn get(&self, index: usize) -> &'a [u8] {
        &self.data[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// The strings, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let data = self.data;
        self.offsets.windows(2).map(move |ends| &data[ends[0] as usize..ends[1] as usize])
    }

    /// All the strings, end to end.
    pub fn bytes(&self) -> &'a [u8] {
        &self.data[self.offsets[0] as usize..self.offsets[self.len()] as usize]
    }

    /// Runs of neighbours from fixed places throughout the strings, about 16 KiB in all.
    pub fn sample(&self) -> Strings<'_> {
        if self.bytes().len() + self.len() <= SAMPLE_BYTES || self.len() <= 2 {
            return Strings::trusted(self.offsets, self.data);
        }
        let sample = self.sample.get_or_init(|| {
            let wanted = (SAMPLE_BYTES / (self.bytes().len() / self.len() + 1)).clamp(1, self.len().min(16 * RUN_LEN));
            let runs = wanted.div_ceil(4).min(16);
            let mut sample = StringBuf::new();
            for row in run_starts(self.len(), runs).flat_map(|start| start..start + wanted / runs) {
                // A sample is no larger than its source, so it is within the limit.
                let _ = sample.push(self.get(row.min(self.len() - 1)));
            }
            sample
        });
        sample.as_strings()
    }

    /// The strings from row `start` to row `end`.
    pub(crate) fn slice(&self, start: usize, end: usize) -> Strings<'a> {
        Strings::trusted(&self.offsets[start..=end], self.data)
    }

    /// Where string number `index` lies in [`Strings::data`].
    #[inline]
    pub(crate) fn span(&self, index: usize) -> std::ops::Range<usize> {
        self.offsets[index] as usize..self.offsets[index + 1] as usize
    }

    pub(crate) fn offsets(&self) -> &'a [u32] {
        self.offsets
    }

    /// The buffer that [`Strings::offsets`] index.
    pub(crate) fn data(&self) -> &'a [u8] {
        self.data
    }

    /// The length of each string, in bytes.
    pub fn lengths(&self) -> Scratch {
        let mut lengths = Scratch::new(self.len());
        lengths.iter_mut().zip(self.offsets.windows(2)).for_each(|(len, ends)| *len = (ends[1] - ends[0]).into());
        lengths
    }

    /// The distinct strings, unless nearly all of them are.
    pub(crate) fn distinct(&self) -> Option<&Distinct> {
        self.distinct.get_or_init(|| Distinct::of_strings(self, true)).as_ref()
    }
}
