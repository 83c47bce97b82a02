//! Each value as its difference from the one before, with the full value kept at intervals for random access.

use std::ops::Range;

use crate::ask::Bounds;
use crate::error::ensure;
use crate::kernels::{Room, Word, accelerated, accumulate, bit_width, zigzag, zip_in_place};
use crate::limits::MAX_ROWS;
use crate::scratch::Scratch;
use crate::select::RUN_LEN;
use crate::stream::{LONG_PAGE, decode_at_every_width};
use crate::{Codec, Hint, Parser, Preset, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Delta;

const SHORTEST_INTERVAL_LOG: u32 = 7;
const LONGEST_INTERVAL_LOG: u32 = 10;
/// Anchors lie as close together as this share of the differences' size allows.
const ANCHOR_SHARE: f64 = 0.04;

/// The difference of each value from the one before. The first is a copy of the second, so that it is no outlier.
fn differences(values: &[u64]) -> Scratch {
    let mut differences = Scratch::mapped(values, |word| word);
    zip_in_place(&mut differences[1..], values, u64::wrapping_sub);
    differences[0] = differences.get(1).copied().unwrap_or(0);
    differences
}

/// Whether differences like these could take fewer than `to_beat` bytes: they need about the bits of their spread.
pub(super) fn is_promising(differences: &[u64], len: usize, to_beat: f64) -> bool {
    let spread = |center: u64| {
        accelerated(
            #[inline(always)]
            || differences.iter().map(|word| bit_width(zigzag(word.wrapping_sub(center)))).sum::<u32>(),
        )
    };
    let mut picks: Vec<i64> = differences.iter().step_by(differences.len() / 9 + 1).map(|&word| word as i64).collect();
    picks.sort_unstable();
    let bits = spread(0).min(spread(picks[picks.len() / 2] as u64));
    f64::from(bits) / differences.len() as f64 * len as f64 / 8.0 < to_beat
}

fn for_differences(selector: Selector<'_>) -> Selector<'_> {
    let selector =
        selector.allowing(Traits::FILLER | Traits::RUNS).banning(Traits::LAGS | Traits::MULTIPLES | Traits::PREDICTION);
    if selector.preset() == Preset::Small {
        selector.allowing(Traits::DIFFERENCES)
    } else {
        selector.banning(Traits::DICTIONARY)
    }
}

/// The interval between anchors, as a logarithm, and the bytes that they take.
fn anchors_for(words: &Words<'_>, differences_bytes: f64, preset: Preset) -> (u32, f64) {
    let shortest = if preset == Preset::Small { LONG_PAGE.ilog2() } else { SHORTEST_INTERVAL_LOG };
    let bytes = |log: u32| (words.len() >> log) as f64 * f64::from(bit_width(words.range())) / 8.0 + 6.0;
    let share = if preset == Preset::Small { ANCHOR_SHARE / 8.0 } else { ANCHOR_SHARE };
    let log = (shortest..LONGEST_INTERVAL_LOG).find(|&log| bytes(log) <= differences_bytes * share);
    let log = log.unwrap_or(LONGEST_INTERVAL_LOG);
    (log, bytes(log))
}

impl Codec for Delta {
    fn name(&self) -> &str {
        "delta"
    }

    fn traits(&self) -> Traits {
        Traits::DIFFERENCES
    }

    fn decode_nanos(&self) -> f64 {
        // More than a scan takes, since a point read sums a stretch of rows.
        1.1
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let mut differences = differences(words.sample());
        if differences.len() < words.len() {
            // The first word of a run of the sample has no neighbour before it.
            differences.chunks_mut(RUN_LEN).filter(|run| run.len() > 1).for_each(|run| run[0] = run[run.len() / 2]);
        }
        if !is_promising(&differences, words.len(), selector.best_so_far()) {
            return None;
        }
        let bytes = for_differences(*selector).estimate_words(&differences, words.len(), Hint::Integer);
        Some(bytes + anchors_for(words, bytes, selector.preset()).1)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let start = out.len();
        out.words_by(for_differences(out.selector()), &differences(words.values()), Hint::Integer);
        let interval_log = anchors_for(words, (out.len() - start) as f64, out.preset()).0;
        let anchors: Vec<u64> = words.values().iter().step_by(1 << interval_log).copied().collect();
        out.byte(interval_log as u8);
        out.words_by(out.selector().for_table_with(Traits::DIFFERENCES), &anchors, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let (differences, interval_log) = (node.words("differences", len)?, u32::from(node.byte()?));
        ensure(interval_log <= MAX_ROWS.ilog2(), "a delta's anchors are too far apart")?;
        let anchors = node.table("anchors", len.div_ceil(1 << interval_log))?;
        Ok(Box::new(Decoder { differences, interval_log, anchors }))
    }
}

struct Decoder {
    differences: WordStream,
    interval_log: u32,
    anchors: Vec<u64>,
}

impl Decoder {
    /// Decodes from the row of an anchor.
    fn write_from<'a, W: Word>(&self, bytes: &[u8], anchor: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let out = self.differences.write(bytes, anchor << self.interval_log, room)?;
        out[0] = W::low(self.anchors[anchor]);
        accumulate(out, 1, 1);
        Ok(out)
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let anchor = start >> self.interval_log;
        match start - (anchor << self.interval_log) {
            0 => self.write_from(bytes, anchor, room),
            skipped => {
                let mut all = Scratch::<W>::of(skipped + room.len());
                let all = self.write_from(bytes, anchor, Room::over(&mut all))?;
                Ok(room.copied(bytemuck::cast_slice(&all[skipped..])))
            }
        }
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        let anchor = row >> self.interval_log;
        let (before, after) = (anchor << self.interval_log, (anchor + 1) << self.interval_log);
        match self.anchors.get(anchor + 1) {
            // The next anchor lies in another page, if there are pages.
            Some(next) if after - row + self.differences.page_len() < row - before && !self.differences.is_paged() => {
                Ok(next.wrapping_sub(self.differences.sum(bytes, row + 1, after - row)?))
            }
            _ => Ok(self.anchors[anchor].wrapping_add(self.differences.sum(bytes, before + 1, row - before)?)),
        }
    }

    fn page_len(&self) -> usize {
        // Far anchors cost a long sum, but nothing like a page of entropy codes.
        (1 << self.interval_log) / 4
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        // The words lie within reach of the anchor before them, and of the one after them.
        let (before, after) = (rows.start >> self.interval_log, ((rows.end - 1) >> self.interval_log) + 1);
        let steps = (before << self.interval_log) + 1..self.differences.len().min((after << self.interval_log) + 1);
        let (count, Bounds { low, high }) = (steps.len() as i128, self.differences.bounds(steps));
        let (fall, rise) = (count * i128::from(low.min(0)), count * i128::from(high.max(0)));
        let anchor = |index: usize| self.anchors.get(index).map(|&anchor| i128::from(anchor as i64));
        let forward = anchor(before).map_or(Bounds::ANY, |anchor| Bounds::new(anchor + fall, anchor + rise));
        forward.intersection(anchor(after).map_or(Bounds::ANY, |anchor| Bounds::new(anchor - rise, anchor - fall)))
    }
}
