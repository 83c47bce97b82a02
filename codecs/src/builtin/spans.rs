//! Runs of bytes or codes, of varying lengths, laid end to end, with an index that finds any of them quickly.

use std::ops::Range;

use crate::error::ensure;
use crate::kernels::{Entries, accelerated, accumulate};
use crate::limits::MAX_BYTES;
use crate::scratch::Scratch;
use crate::stream::WordShape;
use crate::{Hint, Parser, Result, Selector, StringBuf, Traits, WordStream, Writer};

/// The index has the offset of one span in this many.
const INDEX_STEP: usize = 16;
/// Codes expanded in one go, few enough to stay in the first-level cache.
const CODES_PER_STEP: usize = 2048;

pub(super) struct Spans {
    lengths: WordStream,
    /// Empty if all spans have one length.
    index: Vec<u32>,
    /// The byte at which the units start, and how many there are.
    at: usize,
    total: usize,
}

fn for_lengths(selector: Selector<'_>) -> Selector<'_> {
    selector.allowing(Traits::FILLER | Traits::RUNS).unpaged().only(Traits::OUTLIERS | Traits::FILLER | Traits::RUNS)
}

impl Spans {
    /// The cost of the lengths alone.
    pub(super) fn estimate(sample_lengths: &[u64], len: usize, selector: &Selector<'_>) -> f64 {
        for_lengths(*selector).estimate_words(sample_lengths, len, Hint::Integer)
    }

    /// Writes the lengths, which the units must follow.
    pub(super) fn write_lengths(lengths: &[u64], out: &mut Writer<'_>) {
        out.words_by(for_lengths(out.selector()), lengths, Hint::Integer);
    }

    /// Opens `len` spans of units that are `unit_bits` wide.
    pub(super) fn parse(node: &mut Parser<'_>, len: usize, unit_bits: u32) -> Result<Self> {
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
                let (groups, rest) = part.as_chunks::<INDEX_STEP>();
                accelerated(
                    #[inline(always)]
                    || {
                        index.extend(groups.iter().map(|group| {
                            let start = total as u32;
                            total += sum(group);
                            start
                        }));
                    },
                );
                if !rest.is_empty() {
                    index.push(total as u32);
                    total += sum(rest);
                }
            }
        }
        // FSST can double a string.
        ensure(total <= 2 * MAX_BYTES as u64, "strings are too long")?;
        let at = node.take((total * u64::from(unit_bits)).div_ceil(8) as usize)?.start;
        Ok(Self { lengths, index, at, total: total as usize })
    }

    /// The buffer from the first unit on.
    pub(super) fn units<'b>(&self, bytes: &'b [u8]) -> &'b [u8] {
        &bytes[self.at..]
    }

    /// Where a range of units, if they are bytes, lies in the buffer.
    pub(super) fn in_buffer(&self, units: Range<usize>) -> Range<usize> {
        self.at + units.start..self.at + units.end
    }

    /// The units of some spans, and where each span ends among those.
    pub(super) fn read(&self, bytes: &[u8], rows: Range<usize>) -> Result<(Range<usize>, Scratch<u32>)> {
        let (indexed, first) = match self.lengths.shape() {
            WordShape::Constant(length) => (rows.start, rows.start as u64 * length),
            _ => (rows.start - rows.start % INDEX_STEP, self.index[rows.start / INDEX_STEP].into()),
        };
        let (skipped, mut ends) = (rows.start - indexed, self.lengths.read(bytes, indexed, rows.end - indexed)?);
        let first = first + sum(&ends[..skipped]);
        let end = first
            + accelerated(
                #[inline(always)]
                || sum(&ends[skipped..]),
            );
        ensure(end <= self.total as u64, "a string passes the end of its bytes")?;
        if skipped > 0 {
            ends.copy_within(skipped.., 0);
            ends.truncate(rows.len());
        }
        accumulate(&mut ends, 1, 1);
        Ok((first as usize..end as usize, ends))
    }

    /// The units of each of `rows`, which ascend.
    pub(super) fn locate(&self, bytes: &[u8], rows: &[u32]) -> Result<Vec<Range<usize>>> {
        let (mut spans, mut lengths) = (Vec::with_capacity(rows.len()), [0; INDEX_STEP]);
        let step = INDEX_STEP as u32;
        for rows in rows.chunk_by(|a, b| a / step == b / step) {
            let indexed = (rows[0] - rows[0] % step) as usize;
            self.lengths.decode_as(bytes, indexed, &mut lengths[..INDEX_STEP.min(self.lengths.len() - indexed)])?;
            let first =
                self.index.get(indexed / INDEX_STEP).map_or(indexed as u64 * u64::from(lengths[0]), |&at| at.into());
            for within in rows.iter().map(|&row| row as usize - indexed) {
                let start = first + sum(&lengths[..within]);
                let end = start + u64::from(lengths[within]);
                ensure(end <= self.total as u64, "a string passes the end of its bytes")?;
                spans.push(start as usize..end as usize);
            }
        }
        Ok(spans)
    }

    /// As [`Spans::expand`] for `rows`, which ascend. `load` is called for one run of units after another.
    pub(super) fn gather(
        &self,
        bytes: &[u8],
        rows: &[u32],
        entries: &Entries,
        out: &mut StringBuf,
        mut load: impl FnMut(usize, &mut [u16]),
    ) -> Result<()> {
        let (mut spans, mut total) = (self.locate(bytes, rows)?, 0);
        let code_ends: Vec<u32> = spans.iter().map(|span| (total += span.len(), total as u32).1).collect();
        // It takes at most two codes to make a byte.
        out.check_room(total / 2)?;
        let mut left = &mut spans[..];
        expand_codes(0..total, &code_ends, entries, out, |_, mut codes| {
            while !codes.is_empty() {
                let (head, rest) = codes.split_at_mut(codes.len().min(left[0].len()));
                if !head.is_empty() {
                    load(left[0].start, head);
                }
                (left[0].start, codes) = (left[0].start + head.len(), rest);
                if left[0].is_empty() {
                    left.split_off_first_mut();
                }
            }
        })
    }

    /// Appends the strings of `rows`, whose units are codes for `entries`. `load` fills in the codes from a unit on,
    /// and is called for one part after another.
    pub(super) fn expand(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        entries: &Entries,
        out: &mut StringBuf,
        load: impl FnMut(usize, &mut [u16]),
    ) -> Result<()> {
        let (units, code_ends) = self.read(bytes, rows)?;
        expand_codes(units, &code_ends, entries, out, load)
    }
}

/// Appends a string for each of `code_ends`, which count from the first of `units`.
fn expand_codes(
    units: Range<usize>,
    mut code_ends: &[u32],
    entries: &Entries,
    out: &mut StringBuf,
    mut load: impl FnMut(usize, &mut [u16]),
) -> Result<()> {
    let (most, start) = (units.len().min(CODES_PER_STEP), out.data.len());
    // Codes are expanded without regard to where strings end, which is looked up afterwards: no branch per string.
    let (mut codes, mut text_ends) = (Scratch::<u16>::of(most), Scratch::<u32>::of(most + 1));
    let text_ends = &mut text_ends[..];
    for first in (0..=units.len()).step_by(CODES_PER_STEP) {
        let codes = &mut codes[..most.min(units.len() - first)];
        text_ends[0] = out.data.len() as u32;
        if first == 4 * CODES_PER_STEP {
            // Room for the rest at the rate so far spares the copying that growth would take.
            let expected = (out.data.len() - start) * (units.len() / CODES_PER_STEP) / 4;
            out.data.reserve((expected + expected / 8).min(MAX_BYTES));
        }
        if !codes.is_empty() {
            load(units.start + first, codes);
            entries.expand(codes, out, &mut text_ends[1..])?;
        }
        let (ended, later) = code_ends.split_at(code_ends.partition_point(|&end| end as usize <= first + codes.len()));
        out.offsets.extend(ended.iter().map(|&end| text_ends[end as usize - first]));
        code_ends = later;
    }
    Ok(())
}

#[inline(always)]
fn sum(lengths: &[u32]) -> u64 {
    lengths.iter().map(|&length| u64::from(length)).sum()
}
