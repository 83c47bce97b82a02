//! Testing strings that are runs of codes for substrings, by the first and the last code of each.
//!
//! Nothing here depends on how the encoder cut a string, which the format leaves open.

use std::ops::Range;

use super::spans::Spans;
use crate::ask::{Answer, StringTest, uniform_mask};
use crate::kernels::{accelerated_on, equal_mask, load_word, low_mask, retain_bits};
use crate::scratch::Scratch;
use crate::{Result, StringBuf};

/// In a larger set, most substrings start some member.
const MAX_POINTS: usize = 32;
/// Rows whose lengths are read at a time.
const STEP: usize = 4096;

const FAILS: u8 = 0;
const PASSES: u8 = 1;
const UNSURE: u8 = 2;

/// Strings as `spans` of codes of `width` bits, up to 16.
pub(super) struct CodedText<'a> {
    pub(super) spans: &'a Spans,
    pub(super) width: u32,
    /// What each code stands for. One that stands for something else after an escape has that `1 << width` places on.
    pub(super) substrings: &'a StringBuf,
}

impl CodedText<'_> {
    pub(super) fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        let is_too_wide = match test {
            StringTest::Set(points) => points.len() > MAX_POINTS,
            StringTest::Range(..) | StringTest::Prefix(_) => false,
            StringTest::Function(prefix, _) => prefix.is_empty(),
        };
        if is_too_wide || rows.len() * 4 < self.substrings.len() {
            return Ok(None);
        }
        let (by_code, of_empty) = (self.outcomes(test), u8::from(test.passes(b"")));
        let (packed, width, field) = (self.spans.units(bytes), self.width as usize, low_mask(self.width));
        let code = move |unit: usize| (load_word(packed, unit * width / 8) >> (unit * width % 8) & field) as usize;
        let (mut passed, mut unsure) = (uniform_mask(rows.len(), false), uniform_mask(rows.len(), false));
        let mut may_end = vec![None; by_code.len()];
        let masks = passed.chunks_mut(STEP / 64).zip(unsure.chunks_mut(STEP / 64));
        for (start, (passed, unsure)) in rows.clone().step_by(STEP).zip(masks) {
            let (units, ends) = self.spans.read(bytes, start..rows.end.min(start + STEP))?;
            let (mut outcomes, ends, by_code) = (Scratch::<u8>::of(ends.len()), &ends[..], &by_code[..]);
            accelerated_on(
                &mut outcomes[..],
                #[inline(always)]
                move |outcomes| {
                    let mut first = 0;
                    for (outcome, &end) in outcomes.iter_mut().zip(ends) {
                        let by_first = by_code[code(units.start + first as usize)];
                        *outcome = std::hint::select_unpredictable(end == first, of_empty, by_first);
                        first = end;
                    }
                },
            );
            equal_mask(&outcomes, PASSES, passed);
            equal_mask(&outcomes, UNSURE, unsure);
            if let StringTest::Set(points) = test {
                retain_bits(unsure, |row| {
                    let last = code(units.start + ends[row] as usize - 1);
                    *may_end[last].get_or_insert_with(|| self.may_end(last, points))
                });
            }
        }
        Ok(Some(Answer::new(passed).with_unsure(unsure)))
    }

    /// For each code, what becomes of a string that starts with it.
    fn outcomes(&self, test: &StringTest<'_>) -> Vec<u8> {
        let outcome = |start: &[u8]| test.verdict(start).map_or(UNSURE, |passes| if passes { PASSES } else { FAILS });
        let mut by_byte = [None; 256];
        let of_code = |code: usize| {
            let substring = self.substrings.get(code.min(self.substrings.len() - 1));
            match substring.first().map(|&byte| *by_byte[usize::from(byte)].get_or_insert_with(|| outcome(&[byte]))) {
                None | Some(UNSURE) => outcome(substring),
                Some(settled) => settled,
            }
        };
        (0..1 << self.width).map(of_code).collect()
    }

    /// Whether a string whose last code this is can be one of `points`.
    fn may_end(&self, code: usize, points: &[Vec<u8>]) -> bool {
        let mut meanings = (code.min(self.substrings.len() - 1)..self.substrings.len()).step_by(1 << self.width);
        meanings.any(|entry| points.iter().any(|point| point.ends_with(self.substrings.get(entry))))
    }
}
