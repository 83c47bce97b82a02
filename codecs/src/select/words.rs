//! Numbers as codecs see them, with statistics that are gathered once and shared.

use std::cell::OnceCell;

use crate::kernels::{Level, accelerated_at_level, change_mask, compact, count_ones, ones};
use crate::scratch::Scratch;

/// A sample is made of runs of this many neighbours, and bounds are kept for blocks of this many.
pub(crate) const RUN_LEN: usize = 64;

/// What the bits of a word mean. It only guides the encoder: any words must survive under any hint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// An integer, sign-extended if its type is signed. Codecs order words as `i64`.
    Integer,
    /// The bits of an `f16`.
    F16,
    /// The bits of a `bf16`.
    BF16,
    /// The bits of an `f32`.
    F32,
    /// The bits of an `f64`.
    F64,
}

impl Hint {
    /// A float's total and mantissa widths in bits.
    pub(crate) fn float_layout(self) -> Option<(u32, u32)> {
        match self {
            Self::Integer => None,
            Self::F16 => Some((16, 10)),
            Self::BF16 => Some((16, 7)),
            Self::F32 => Some((32, 23)),
            Self::F64 => Some((64, 52)),
        }
    }

    /// A key that orders words as the numbers that they stand for, with `-0.0` below `0.0`.
    pub(crate) fn sort_key(self, word: u64) -> i64 {
        match self.float_layout() {
            Some((bits, _)) if word >> (bits - 1) == 1 => !(word ^ 1 << (bits - 1)) as i64,
            _ => word as i64,
        }
    }
}

/// The numbers that a codec is asked to estimate or encode. There is at least one.
pub struct Words<'a> {
    values: &'a [u64],
    hint: Hint,
    len: usize,
    /// Whether `values` come from a sample, even if there are `len` of them.
    is_sample: bool,
    sample_len: usize,
    sample: OnceCell<Scratch>,
    bounds: OnceCell<Bounds>,
    quantiles: OnceCell<Vec<i64>>,
    changes: OnceCell<(Scratch, usize)>,
}

struct Bounds {
    all: (i64, i64),
    blocks: Vec<(i64, i64)>,
}

impl<'a> Words<'a> {
    pub(crate) fn new(values: &'a [u64], hint: Hint, stands_for: Option<usize>, sample_len: usize) -> Self {
        Self {
            values,
            hint,
            len: stands_for.unwrap_or(0).max(values.len()),
            is_sample: stands_for.is_some(),
            sample_len: if stands_for.is_some() { values.len() } else { sample_len },
            sample: OnceCell::new(),
            bounds: OnceCell::new(),
            quantiles: OnceCell::new(),
            changes: OnceCell::new(),
        }
    }

    /// The words to encode. During an estimate they may be only a sample of [`Words::len`] words.
    pub fn values(&self) -> &'a [u64] {
        self.values
    }

    /// How many words there are in all.
    #[expect(clippy::len_without_is_empty, reason = "codecs never see an empty input")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// What the bits mean.
    pub fn hint(&self) -> Hint {
        self.hint
    }

    /// Runs of 64 neighbours from fixed places throughout the words, or all of them if they are few.
    pub fn sample(&self) -> &[u64] {
        if self.values.len() <= self.sample_len {
            return self.values;
        }
        self.sample.get_or_init(|| {
            let mut sample = Scratch::new(self.sample_len / RUN_LEN * RUN_LEN);
            let starts = run_starts(self.values.len(), sample.len() / RUN_LEN);
            for (run, start) in sample.chunks_mut(RUN_LEN).zip(starts) {
                run.copy_from_slice(&self.values[start..start + RUN_LEN]);
            }
            sample
        })
    }

    /// How many words each word of the sample stands for.
    pub fn sample_scale(&self) -> f64 {
        self.len as f64 / self.sample().len() as f64
    }

    /// The least and greatest of [`Words::values`], as signed integers.
    pub fn bounds(&self) -> (i64, i64) {
        self.gather_bounds().all
    }

    /// The distance between the bounds.
    pub(crate) fn range(&self) -> u64 {
        let (min, max) = self.bounds();
        max.abs_diff(min)
    }

    /// The [bounds](Words::bounds) of each 64 of [`Words::values`].
    pub fn block_bounds(&self) -> &[(i64, i64)] {
        &self.gather_bounds().blocks
    }

    /// Whether [`Words::values`] come from a sample, so that rows which are neighbours here may not be.
    pub fn is_sample(&self) -> bool {
        self.is_sample
    }

    /// How many words each of [`Words::values`] stands for.
    pub fn scale(&self) -> f64 {
        self.len as f64 / self.values.len() as f64
    }

    /// A [mask](crate::toolkit#masks) of the values that differ from the one before, and their number.
    pub fn changes(&self) -> (&[u64], usize) {
        let (mask, count) = self.changes.get_or_init(|| {
            let mask = change_mask(self.values);
            let count = count_ones(&mask);
            (mask, count)
        });
        (mask, *count)
    }

    /// A sample of the values that `mask` marks, of which there must be `count`.
    pub fn sample_of(&self, mask: &[u64], count: usize) -> Scratch {
        let wanted = (self.sample_len / 2).max(4 * RUN_LEN) / RUN_LEN * RUN_LEN;
        if self.is_sample || count <= 2 * wanted {
            return compact(self.values, mask);
        }
        let mut sample = Scratch::new(wanted);
        let (mut word, mut before) = (0, 0);
        for (run, rank) in sample.chunks_mut(RUN_LEN).zip(run_starts(count, wanted / RUN_LEN)) {
            while before + mask[word].count_ones() as usize <= rank {
                (before, word) = (before + mask[word].count_ones() as usize, word + 1);
            }
            run.iter_mut().zip(ones(&mask[word..])).for_each(|(slot, row)| *slot = self.values[word * 64 + row]);
        }
        sample
    }

    /// About 64 words from all over the sample, in ascending order as signed integers.
    pub fn quantiles(&self) -> &[i64] {
        self.quantiles.get_or_init(|| {
            let step = (self.sample().len() / 63) | 1;
            let mut picks: Vec<i64> = self.sample().iter().step_by(step).map(|&word| word as i64).collect();
            picks.sort_unstable();
            picks
        })
    }

    /// The commonest of the quantiles, and its share of them.
    pub fn mode(&self) -> (u64, f64) {
        let picks = self.quantiles();
        let longest = picks.chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).unwrap_or(picks);
        (longest[0] as u64, longest.len() as f64 / picks.len() as f64)
    }

    /// About `len` neighbouring words from the middle, for a costly trial that must see long repeats.
    ///
    /// `None` for a sample, and where the other codecs leave too little to gain.
    pub(crate) fn stretch(&self, len: usize, selector: &super::Selector<'_>) -> Option<&'a [u64]> {
        let is_worthwhile = !self.is_sample && selector.best_so_far() >= 256.0;
        is_worthwhile
            .then(|| if self.len < 2 * len { self.values } else { &self.values[(self.len - len) / 2..][..len] })
    }

    fn gather_bounds(&self) -> &Bounds {
        self.bounds.get_or_init(|| {
            let mut blocks = vec![(0, 0); self.values.len().div_ceil(RUN_LEN)];
            accelerated_at_level(
                &mut blocks[..],
                #[inline(always)]
                |blocks, level| {
                    for (bounds, block) in blocks.iter_mut().zip(self.values.chunks(RUN_LEN)) {
                        *bounds = match block.first_chunk::<RUN_LEN>() {
                            Some(whole) if level == Level::Avx512 => wide_bounds(whole),
                            _ => block_bounds(block),
                        };
                    }
                },
            );
            let all = blocks.iter().fold((i64::MAX, i64::MIN), |all, block| (all.0.min(block.0), all.1.max(block.1)));
            Bounds { all, blocks }
        })
    }
}

#[inline(always)]
fn block_bounds(block: &[u64]) -> (i64, i64) {
    // AVX2 has a minimum only for 32-bit lanes, so narrow offsets from the first word go that way.
    const HALF: u64 = 1 << 31;
    let origin = block[0].wrapping_sub(HALF);
    let (mut min, mut max, mut high) = (u32::MAX, 0, 0);
    for &word in block {
        let offset = word.wrapping_sub(origin);
        (min, max, high) = (min.min(offset as u32), max.max(offset as u32), high | offset);
    }
    let (min, max) = (origin.wrapping_add(min.into()) as i64, origin.wrapping_add(max.into()) as i64);
    if high >> 32 == 0 && min <= max {
        return (min, max);
    }
    wide_bounds(block)
}

#[inline(always)]
fn wide_bounds(block: &[u64]) -> (i64, i64) {
    block.iter().fold((i64::MAX, i64::MIN), |(min, max), &word| (min.min(word as i64), max.max(word as i64)))
}

/// Where `runs` runs start among `len` rows: one in each equal part, shifted so that a period cannot hide.
pub(crate) fn run_starts(len: usize, runs: usize) -> impl Iterator<Item = usize> {
    let part = len / runs;
    (0..runs).map(move |run| run * part + (run * 0x9e37 + 0x4f1b) % (part.saturating_sub(RUN_LEN) + 1))
}

/// `count` rows among `len`, in no order. Multiples of the golden ratio spread evenly, and fall in step with no period.
pub(crate) fn scattered_rows(len: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count as u32).map(move |pick| ((u64::from(pick.wrapping_mul(0x9e37_79b9)) * len as u64) >> 32) as usize)
}
