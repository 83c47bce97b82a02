//! Tests and totals of a stream of words: by its bounds, by its decoder's answer or, failing those, by decoding as few
//! bits of as few words as will do.

use std::ops::Range;

use super::words::{BLOCK_LEN, GATHER_COST, write_as};
use super::{WordDecoder, WordStream, check_rows};
use crate::Result;
use crate::ask::{Answer, Bounds, Number, Totals, WordTest, uniform_mask};
use crate::error::ensure;
use crate::kernels::{Room, Word, compact, count_ones, deposit_bits, fill_bits, ones, zip_in_place};
use crate::scratch::Scratch;

/// Rows whose bounds are looked at together. Fewer take longer to settle than to decode.
const SETTLED_LEN: usize = 1024;

impl WordStream {
    /// Bounds of the words in `rows`.
    #[inline]
    pub fn bounds(&self, rows: Range<usize>) -> Bounds {
        if rows.start < rows.end && rows.end <= self.len { self.decoder.bounds(rows) } else { Bounds::ANY }
    }

    /// A [mask](crate::toolkit#masks) of those of `rows` whose words pass.
    pub fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Vec<u64>> {
        check_rows(&rows, self.len)?;
        if let Some(passes) = test.verdict(Bounds::ANY).or(rows.is_empty().then_some(false)) {
            return Ok(uniform_mask(rows.len(), passes));
        }
        let Some(answer) = self.decoder.test(bytes, rows.clone(), test)? else {
            return self.test_by_bounds(bytes, rows, test);
        };
        let Answer { mut passed, unsure } = answer.for_rows(rows.len())?;
        if self.is_dense(count_ones(&unsure), rows.len()) {
            return self.test_by_bounds(bytes, rows, test);
        }
        if !unsure.is_empty() {
            let mut settled = unsure.clone();
            deposit_bits(&test.mask_of(&self.gather_marked(bytes, rows.start, &unsure)?), &mut settled);
            zip_in_place(&mut passed, &unsure, |passed, unsure| passed & !unsure);
            zip_in_place(&mut passed, &settled, |passed, settled| passed | settled);
        }
        Ok(passed)
    }

    /// Whether `count` of `len` rows are too many to gather.
    fn is_dense(&self, count: usize, len: usize) -> bool {
        count * GATHER_COST.max(self.page_len) >= len
    }

    /// The words whose bits are set in a mask of the rows from `start` on.
    fn gather_marked(&self, bytes: &[u8], start: usize, mask: &[u64]) -> Result<Scratch> {
        self.gathered(bytes, &Vec::from_iter(ones(mask).map(|row| (start + row) as u32)))
    }

    fn test_by_bounds(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Vec<u64>> {
        let (mut mask, step) =
            (uniform_mask(rows.len(), false), if self.is_paged() { rows.len() } else { SETTLED_LEN });
        // The stretches that must be decoded, counted from the first row, and the bounds of them all.
        let (mut open, mut hull) = (Vec::<Range<usize>>::new(), None);
        for start in (0..rows.len()).step_by(step) {
            let end = rows.len().min(start + step);
            let bounds = self.bounds(rows.start + start..rows.start + end);
            match test.verdict(bounds) {
                Some(true) => fill_bits(&mut mask, start..end),
                Some(false) => {}
                None => {
                    hull = Some(bounds.union(hull.unwrap_or(bounds)));
                    match open.last_mut() {
                        Some(last) if last.end == start => last.end = end,
                        _ => open.push(start..end),
                    }
                }
            }
        }
        let narrowed = hull.and_then(|hull| test.narrowed(hull));
        for part in open {
            let (mask, part) = (&mut mask[part.start / 64..], rows.start + part.start..rows.start + part.end);
            mark_decoded(&*self.decoder, bytes, part, self.is_paged(), narrowed.as_ref().unwrap_or(test), mask)?;
        }
        Ok(mask)
    }

    /// The totals of the words in `rows` or, with `wanted`, of those whose bits it sets. Its spare bits must be clear.
    pub fn totals(&self, bytes: &[u8], rows: Range<usize>, wanted: Option<&[u64]>, number: Number) -> Result<Totals> {
        check_rows(&rows, self.len)?;
        ensure(wanted.is_none_or(|mask| mask.len() == rows.len().div_ceil(64)), "a mask does not fit its rows")?;
        let count = wanted.map_or(rows.len(), count_ones);
        let (wanted, bounds) = (wanted.filter(|_| count < rows.len()), self.bounds(rows.clone()));
        if count == 0 || bounds.span() == 0 {
            return Ok(Totals::repeated(number, bounds.low as u64, count));
        }
        if let Some(wanted) = wanted.filter(|_| !self.is_dense(8 * count, rows.len())) {
            let words = self.gather_marked(bytes, rows.start, wanted)?;
            return Ok(words
                .iter()
                .fold(Totals::default(), |all, &word| all.merged(Totals::repeated(number, word, 1))));
        }
        if let Some(totals) = self.decoder.totals(bytes, rows.clone(), wanted, number)? {
            return Ok(totals);
        }
        let base = number.holds(bounds).then_some(i128::from(bounds.low));
        match base.map_or(number.bits(), |_| bounds.telling_bits()) {
            8 => self.totals_as::<u8>(bytes, rows, wanted, number, base),
            16 => self.totals_as::<u16>(bytes, rows, wanted, number, base),
            32 => self.totals_as::<u32>(bytes, rows, wanted, number, base),
            _ => self.totals_as::<u64>(bytes, rows, wanted, number, base),
        }
    }

    fn totals_as<W: Word>(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
        base: Option<i128>,
    ) -> Result<Totals> {
        let mut all = Totals::default();
        self.for_each_step(bytes, rows, wanted, |words: &[W]| {
            all = all.merged(base.map_or_else(|| Totals::of(words, number), |base| Totals::above(words, base)));
        })?;
        Ok(all)
    }

    /// Hands `visit` the low bits of the words in `rows`, or of the `wanted` ones, in order and a few at a time.
    #[doc(hidden)]
    pub fn for_each_step<W: Word>(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        mut visit: impl FnMut(&[W]),
    ) -> Result<()> {
        for start in (0..rows.len()).step_by(self.step()) {
            let count = self.step().min(rows.len() - start);
            let read = || self.read::<W>(bytes, rows.start + start, count);
            match wanted.map(|mask| &mask[start / 64..][..count.div_ceil(64)]) {
                None => visit(&read()?),
                Some(mask) if count_ones(mask) > 0 => visit(&compact(&read()?, mask)),
                Some(_) => {}
            }
        }
        Ok(())
    }
}

/// Decodes the bits that `test` looks at, and marks the rows that pass in a mask that is clear.
pub(crate) fn mark_decoded(
    decoder: &dyn WordDecoder,
    bytes: &[u8],
    rows: Range<usize>,
    is_paged: bool,
    test: &WordTest,
    mask: &mut [u64],
) -> Result<()> {
    let mark = match test.bits() {
        8 => mark_as::<u8>,
        16 => mark_as::<u16>,
        32 => mark_as::<u32>,
        _ => mark_as::<u64>,
    };
    let step = if is_paged { rows.len().next_multiple_of(64) } else { BLOCK_LEN * (64 / test.bits() as usize).min(2) };
    mark(decoder, bytes, rows, step, test, mask)
}

fn mark_as<W: Word>(
    decoder: &dyn WordDecoder,
    bytes: &[u8],
    rows: Range<usize>,
    step: usize,
    test: &WordTest,
    mask: &mut [u64],
) -> Result<()> {
    let mut words = Scratch::<W>::of(step.min(rows.len()));
    for (start, mask) in rows.clone().step_by(step).zip(mask.chunks_mut(step / 64)) {
        test.mark(write_as(decoder, bytes, start, Room::over(&mut words[..step.min(rows.end - start)]))?, mask);
    }
    Ok(())
}
