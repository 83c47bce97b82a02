//! Runs of bytes of varying lengths, laid end to end, with an index that finds any of them quickly.

use std::ops::Range;

use super::id;
use crate::error::ensure;
use crate::limits::MAX_BYTES;
use crate::scratch::Scratch;
use crate::stream::WordShape;
use crate::{Hint, Parser, Result, Selector, WordStream, Writer};

/// The index has the offset of one span in this many.
const INDEX_STEP: usize = 16;

pub(super) struct Spans {
    lengths: WordStream,
    /// Empty if all spans have one length.
    index: Vec<u32>,
    bytes: Range<usize>,
}

fn for_lengths(selector: Selector<'_>) -> Selector<'_> {
    selector.allowing(&[id::SPARSE, id::RUNS]).unpaged().only(&[id::PATCHED, id::SPARSE, id::RUNS])
}

impl Spans {
    /// The cost of the lengths alone.
    pub(super) fn estimate(sample_lengths: &[u64], len: usize, selector: &Selector<'_>) -> f64 {
        for_lengths(*selector).estimate_words(sample_lengths, len, Hint::Integer)
    }

    pub(super) fn write(lengths: &[u64], bytes: &[u8], out: &mut Writer<'_>) {
        out.words_by(for_lengths(out.selector()), lengths, Hint::Integer);
        out.bytes(bytes);
    }

    pub(super) fn parse(node: &mut Parser<'_>, len: usize) -> Result<Self> {
        node.reserve_table(len)?;
        let lengths = node.aside(|node| node.words("lengths", len))?;
        ensure(!lengths.is_paged(), "lengths, which are read a few at a time, are in pages")?;
        let (mut index, mut total) = (Vec::new(), 0u64);
        if let WordShape::Constant(length) = lengths.shape() {
            total = length.saturating_mul(len as u64);
        } else {
            index.reserve(len / INDEX_STEP + 1);
            for start in (0..len).step_by(lengths.step()) {
                let part = lengths.read(node.buffer(), start, lengths.step().min(len - start))?;
                ensure(part.iter().fold(0, |any, length| any | length) <= u32::MAX.into(), "a string is too long")?;
                for group in part.chunks(INDEX_STEP) {
                    index.push(total as u32);
                    total += group.iter().sum::<u64>();
                }
            }
        }
        // FSST can double a string.
        ensure(total <= 2 * MAX_BYTES as u64, "strings are too long")?;
        Ok(Self { lengths, index, bytes: node.take(total as usize)? })
    }

    /// Where `count` spans from number `start` lie in the buffer, and where each ends within that.
    pub(super) fn read(&self, bytes: &[u8], start: usize, count: usize) -> Result<(Range<usize>, Scratch)> {
        let (indexed, mut first) = match self.lengths.shape() {
            WordShape::Constant(length) => (start, start as u64 * length),
            _ => (start - start % INDEX_STEP, self.index[start / INDEX_STEP].into()),
        };
        let (skipped, mut ends) = (start - indexed, self.lengths.read(bytes, indexed, start + count - indexed)?);
        first = ends[..skipped].iter().fold(first, |at, &length| at + u64::from(length as u32));
        let (mut end, words) = (0u64, &mut ends[..]);
        for row in 0..count {
            end += u64::from(words[skipped + row] as u32);
            words[row] = end;
        }
        ends.truncate(count);
        ensure(first + end <= self.bytes.len() as u64, "a string passes the end of its bytes")?;
        let first = self.bytes.start + first as usize;
        Ok((first..first + end as usize, ends))
    }
}
