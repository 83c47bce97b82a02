//! Tests of a stream of strings: by its decoder's answer or, failing that, by decoding.

use std::ops::Range;

use super::words::BLOCK_LEN;
use super::{StringBuf, StringStream, check_rows};
use crate::Result;
use crate::ask::{Answer, StringTest, uniform_mask};
use crate::kernels::{count_ones, ones};
use crate::limits::MAX_ROWS;

/// One string alone takes about as long to decode as this many together.
const ALONE_COST: usize = 6;

impl StringStream {
    /// A [mask](crate::toolkit#masks) of those of `rows` whose strings pass.
    pub fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Vec<u64>> {
        if let Some(passed) = self.test_encoded(bytes, rows.clone(), test)? {
            return Ok(passed);
        }
        let answer = Answer { passed: uniform_mask(rows.len(), false), unsure: uniform_mask(rows.len(), true) };
        self.settle(bytes, rows, test, answer)
    }

    /// As [`StringStream::test`], unless that means decoding every row.
    pub(crate) fn test_encoded(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        test: &StringTest<'_>,
    ) -> Result<Option<Vec<u64>>> {
        check_rows(&rows, self.len)?;
        if rows.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let answer = self.decoder.test(bytes, rows.clone(), test)?;
        answer.map(|answer| self.settle(bytes, rows, test, answer)).transpose()
    }

    /// Decodes the rows that an answer is unsure of.
    fn settle(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>, answer: Answer) -> Result<Vec<u64>> {
        let Answer { mut passed, unsure } = answer.for_rows(rows.len())?;
        let (step, mut strings) = (if self.is_paged() { MAX_ROWS } else { BLOCK_LEN }, StringBuf::new());
        for (index, unsure) in unsure.chunks(step / 64).enumerate() {
            let (start, passed) = (rows.start + index * step, &mut passed[index * step / 64..][..unsure.len()]);
            let count = step.min(rows.end - start);
            strings.clear();
            if count_ones(unsure) * ALONE_COST >= count {
                self.decode(bytes, start, count, &mut strings)?;
                test.mark(&strings.offsets, &strings.data, passed);
                continue;
            }
            self.gather(bytes, &Vec::from_iter(ones(unsure).map(|row| (start + row) as u32)), &mut strings)?;
            for (found, row) in ones(unsure).enumerate() {
                let passes = test.passes(strings.get(found));
                passed[row / 64] = passed[row / 64] & !(1 << (row % 64)) | u64::from(passes) << (row % 64);
            }
        }
        Ok(passed)
    }
}
