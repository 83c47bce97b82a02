//! Bit masks over words: bit `i % 64` of word `i / 64` stands for row `i`.

use super::{accelerated, accelerated_on, low_mask};
use crate::scratch::Scratch;

/// Sets the bits of the values that equal `target`, and clears the rest.
pub(crate) fn equal_mask(values: &[u64], target: u64, mask: &mut [u64]) {
    let targets = [target; 64];
    compare(values, |_| &targets, mask);
}

/// The rows that differ from the row before them. Row 0 is not one of them.
pub(crate) fn change_mask(values: &[u64]) -> Scratch {
    let mut mask = Scratch::new(values.len().div_ceil(64));
    let head = values.len().min(64);
    let mut shifted = [values[0]; 64];
    shifted[1..head].copy_from_slice(&values[..head - 1]);
    compare(values, |row| if row == 0 { &shifted } else { &values[row - 1..] }, &mut mask);
    for (word, group) in mask.iter_mut().zip(values.chunks(64)) {
        *word ^= low_mask(group.len() as u32);
    }
    mask
}

/// Compares each 64 values with those that `others` gives for their first row.
#[inline(always)]
fn compare<'a>(values: &[u64], others: impl Fn(usize) -> &'a [u64], mask: &mut [u64]) {
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the function is called only if the CPU has the features that it enables.
    let done = if super::uses_avx2() { unsafe { compare_avx2(values, &others, mask) } } else { 0 };
    for (index, group) in values.chunks(64).enumerate().skip(done) {
        let pairs = group.iter().zip(others(index * 64)).enumerate();
        mask[index] = pairs.fold(0, |word, (bit, (a, b))| word | u64::from(a == b) << bit);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn compare_avx2<'a>(values: &[u64], others: &impl Fn(usize) -> &'a [u64], mask: &mut [u64]) -> usize {
    use std::arch::x86_64::*;

    let groups = values.as_chunks::<64>().0;
    for (index, (group, word)) in groups.iter().zip(mask).enumerate() {
        let (ours, theirs) = (group.as_chunks::<4>().0, others(index * 64)[..64].as_chunks::<4>().0);
        let equal = |n: usize| _mm256_cmpeq_epi64(bytemuck::cast(ours[n]), bytemuck::cast(theirs[n]));
        *word = (0..16).fold(0, |word, n| word | (_mm256_movemask_pd(_mm256_castsi256_pd(equal(n))) as u64) << (4 * n));
    }
    groups.len()
}

pub(crate) fn count_ones(mask: &[u64]) -> usize {
    accelerated(
        #[inline(always)]
        || mask.iter().map(|word| word.count_ones() as usize).sum(),
    )
}

/// The rows whose bits are set, in order.
#[inline]
pub fn ones(mask: &[u64]) -> impl Iterator<Item = usize> {
    let (mut index, mut word) = (0, mask.first().copied().unwrap_or(0));
    std::iter::from_fn(move || {
        while word == 0 {
            index += 1;
            word = *mask.get(index)?;
        }
        let row = index * 64 + word.trailing_zeros() as usize;
        word &= word - 1;
        Some(row)
    })
}

/// The values whose bits are set. No bit may be set past the last value.
pub fn compact(values: &[u64], mask: &[u64]) -> Scratch {
    let mut out = Scratch::new(count_ones(mask));
    accelerated_on(
        &mut out[..],
        #[inline(always)]
        |mut rest| {
            for (group, &(mut word)) in values.chunks(64).zip(mask) {
                let (kept, later) = rest.split_at_mut(word.count_ones() as usize);
                if kept.len() == group.len() {
                    kept.copy_from_slice(group);
                } else {
                    for slot in kept {
                        *slot = group[word.trailing_zeros() as usize];
                        word &= word - 1;
                    }
                }
                rest = later;
            }
        },
    );
    out
}
