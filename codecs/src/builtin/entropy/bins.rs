//! Cutting the range of the values into bins whose widths are powers of two.
//!
//! Values are first counted in buckets that are exact near the median and widen with the distance from it, as floats
//! do. Neighbouring buckets are then joined wherever telling them apart saves less than it costs.

use super::{MAX_BINS, TABLE_LOGS};
use crate::Words;
use crate::kernels::{accelerated_on, bit_width, log2};

/// Each doubling of the distance has this many buckets, as a logarithm.
const OCTAVE_LOG: u32 = 7;
const OCTAVE: usize = 1 << OCTAVE_LOG;
/// What describing one bin costs.
const BIN_BITS: f64 = 4.0;
const WEIGHT_BITS: f64 = 7.0;
/// What a split saves in a sample by chance alone.
const NOISE_BITS: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Bin {
    pub(super) lower: u64,
    pub(super) bits: u32,
}

pub(super) struct Binning {
    center: u64,
    first_bucket: i64,
    bin_of_bucket: Vec<u16>,
    /// In ascending order.
    pub(super) bins: Vec<Bin>,
    pub(super) counts: Vec<u32>,
}

#[inline(always)]
fn bucket(distance: i64) -> i64 {
    let sign = distance >> 63;
    let magnitude = (distance ^ sign) as u64;
    let shift = bit_width(magnitude >> (OCTAVE_LOG + 1));
    ((u64::from(shift) << OCTAVE_LOG) + (magnitude >> shift)) as i64 ^ sign
}

/// The least distance in a bucket, and the bits that tell its members apart.
fn bucket_start(bucket: i64) -> (i64, u32) {
    let index = bucket ^ bucket >> 63;
    let shift = (index >> OCTAVE_LOG).max(1) - 1;
    let magnitude = (index - (shift << OCTAVE_LOG)) << shift;
    (if bucket < 0 { !(magnitude + ((1 << shift) - 1)) } else { magnitude }, shift as u32)
}

struct Pruner<'a> {
    /// The values in all buckets before each.
    before: &'a [u32],
    total: f64,
    bin_bits: f64,
    /// The first bucket and the number of buckets of each bin.
    kept: Vec<(usize, usize)>,
}

impl Pruner<'_> {
    /// Keeps the cheapest bins for `len` buckets from `start`, and returns their cost.
    fn prune(&mut self, mut start: usize, mut len: usize) -> f64 {
        let count = f64::from(self.before[start + len] - self.before[start]);
        if count == 0.0 {
            return 0.0;
        }
        // Where one half is empty, the other alone is cheaper than the whole.
        while len > 1 {
            match self.before[start + len / 2] {
                middle if middle == self.before[start] => (start, len) = (start + len / 2, len / 2),
                middle if middle == self.before[start + len] => len /= 2,
                _ => break,
            }
        }
        // However rare a bin is, it takes one state from the others.
        let weight = count.max(self.total / f64::from(1 << TABLE_LOGS.end()));
        let whole = count * log2(self.total * len as f64 / weight)
            + (weight - count) * std::f64::consts::LOG2_E
            + self.bin_bits;
        let known = self.kept.len();
        let halves =
            if len > 1 { self.prune(start, len / 2) + self.prune(start + len / 2, len / 2) } else { f64::INFINITY };
        if whole <= halves {
            self.kept.truncate(known);
            self.kept.push((start, len));
        }
        whole.min(halves)
    }
}

impl Binning {
    /// Bins for `values`, which are among `words`, and of which each stands for `scale` words.
    pub(super) fn new(values: &[u64], words: &Words<'_>, scale: f64) -> Self {
        let center = words.quantiles()[words.quantiles().len() / 2];
        let (min, max) = words.bounds();
        let (low, high) = min.checked_sub(center).zip(max.checked_sub(center)).unwrap_or((i64::MIN, i64::MAX));
        let (center, first_bucket) = (center as u64, bucket(low) & -(OCTAVE as i64));
        let buckets = ((bucket(high) - first_bucket) as usize + 1).next_multiple_of(OCTAVE);
        let mut before = vec![0u32; buckets + 1];
        accelerated_on(
            &mut before[..],
            #[inline(always)]
            |before| {
                values.iter().for_each(|word| {
                    before[(bucket(word.wrapping_sub(center) as i64) - first_bucket) as usize + 1] += 1
                })
            },
        );
        before.iter_mut().fold(0, |sum, count| (*count += sum, *count).1);

        let bin_bits = ((BIN_BITS + 2.0 * WEIGHT_BITS) / scale).max(NOISE_BITS);
        let mut pruner = Pruner { before: &before, total: values.len() as f64, bin_bits, kept: Vec::new() };
        while pruner.kept.is_empty() || pruner.kept.len() > MAX_BINS {
            pruner.kept.clear();
            (0..buckets).step_by(OCTAVE).for_each(|start| _ = pruner.prune(start, OCTAVE));
            pruner.bin_bits *= 2.0;
        }
        let (mut bin_of_bucket, mut bins, mut counts) = (vec![0; buckets], Vec::new(), Vec::new());
        for (start, len) in pruner.kept {
            let (distance, bits) = bucket_start(first_bucket + start as i64);
            bin_of_bucket[start..start + len].fill(bins.len() as u16);
            bins.push(Bin { lower: center.wrapping_add(distance as u64), bits: bits + len.ilog2() });
            counts.push(before[start + len] - before[start]);
        }
        Self { center, first_bucket, bin_of_bucket, bins, counts }
    }

    /// The bin of each of the values that the bins were made for.
    pub(super) fn symbols(&self, values: &[u64]) -> Vec<u16> {
        let (mut symbols, bins) = (vec![0; values.len()], &self.bin_of_bucket[..]);
        accelerated_on(
            &mut symbols[..],
            #[inline(always)]
            |symbols| {
                for (symbol, word) in symbols.iter_mut().zip(values) {
                    *symbol = bins[(bucket(word.wrapping_sub(self.center) as i64) - self.first_bucket) as usize];
                }
            },
        );
        symbols
    }

    /// The bits of all the offsets within bins.
    pub(super) fn offset_bits(&self) -> f64 {
        self.bins.iter().zip(&self.counts).map(|(bin, &count)| f64::from(bin.bits) * f64::from(count)).sum()
    }

    pub(super) fn table_bits(&self) -> f64 {
        self.bins.len() as f64 * BIN_BITS
    }
}
