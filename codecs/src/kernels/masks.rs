//! Bit masks over words: bit `i % 64` of word `i / 64` stands for row `i`.

use std::ops::Range;

use super::{Word, accelerated, accelerated_on, low_mask};
use crate::scratch::Scratch;

/// Sets the bits of the values that equal `target`, and clears the rest.
pub(crate) fn equal_mask<W: Word>(values: &[W], target: W, mask: &mut [u64]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx512() {
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { super::avx512::masks::in_range(values, (target, W::low(0)), mask, |slot, bits| *slot = bits) };
    }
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
fn compare<'a, W: Word>(values: &[W], others: impl Fn(usize) -> &'a [W], mask: &mut [u64]) {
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
fn compare_avx2<'a, W: Word>(values: &[W], others: &impl Fn(usize) -> &'a [W], mask: &mut [u64]) -> usize {
    use std::arch::x86_64::*;

    use bytemuck::{cast, cast_slice, pod_read_unaligned};

    let groups = values.as_chunks::<64>().0;
    for (index, (group, word)) in groups.iter().zip(mask).enumerate() {
        let (ours, theirs): (&[u8], &[u8]) = (cast_slice(group), cast_slice(&others(index * 64)[..64]));
        let equal = |n: usize| {
            let [a, b] = [ours, theirs].map(|words| pod_read_unaligned(&words[32 * n..][..32]));
            (match W::BITS {
                8 => _mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)),
                16 => {
                    let halves: [__m128i; 2] = cast(_mm256_cmpeq_epi16(a, b));
                    _mm_movemask_epi8(_mm_packs_epi16(halves[0], halves[1]))
                }
                32 => _mm256_movemask_ps(cast(_mm256_cmpeq_epi32(a, b))),
                _ => _mm256_movemask_pd(cast(_mm256_cmpeq_epi64(a, b))),
            }) as u32
        };
        *word = (0..2 * size_of::<W>()).fold(0, |word, n| word | u64::from(equal(n)) << (32 / size_of::<W>() * n));
    }
    groups.len()
}

/// The number of set bits.
pub fn count_ones(mask: &[u64]) -> usize {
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

/// The longest ranges of rows whose bits are all set, in order.
pub fn stretches(mask: &[u64]) -> impl Iterator<Item = Range<usize>> {
    // The first row from `row` on whose bit differs from that of `skipped`.
    let find = move |row: usize, skipped: u64| {
        let (mut index, mut word) = (row / 64, (mask.get(row / 64)? ^ skipped) & u64::MAX << (row % 64));
        while word == 0 {
            index += 1;
            word = mask.get(index)? ^ skipped;
        }
        Some(index * 64 + word.trailing_zeros() as usize)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = find(end, 0)?;
        end = find(start, u64::MAX).unwrap_or(64 * mask.len());
        Some(start..end)
    })
}

/// Sets the bits of `rows`.
#[inline]
pub fn fill_bits(mask: &mut [u64], rows: Range<usize>) {
    if rows.is_empty() {
        return;
    }
    let (head, tail) = (u64::MAX << (rows.start % 64), u64::MAX >> (63 - (rows.end - 1) % 64));
    match &mut mask[rows.start / 64..rows.end.div_ceil(64)] {
        [first, middle @ .., last] => {
            (*first, *last) = (*first | head, *last | tail);
            middle.fill(u64::MAX);
        }
        words => words[0] |= head & tail,
    }
}

/// The number of set bits among `rows`, of which there is at least one.
#[inline]
pub(crate) fn count_in(mask: &[u64], rows: Range<usize>) -> usize {
    let words = &mask[rows.start / 64..rows.end.div_ceil(64)];
    let before = words[0] & low_mask(rows.start as u32 % 64);
    let after = words[words.len() - 1] >> ((rows.end - 1) % 64) >> 1;
    (words.iter().map(|word| word.count_ones()).sum::<u32>() - before.count_ones() - after.count_ones()) as usize
}

/// Clears the set bits of the rows that `keep` refuses.
#[inline]
pub(crate) fn retain_bits(mask: &mut [u64], mut keep: impl FnMut(usize) -> bool) {
    for (index, word) in mask.iter_mut().enumerate() {
        let mut left = *word;
        while left != 0 {
            let bit = left.trailing_zeros();
            *word ^= u64::from(!keep(index * 64 + bit as usize)) << bit;
            left &= left - 1;
        }
    }
}

/// Clears the spare bits of a mask of `len` rows.
pub(crate) fn clear_tail(mask: &mut [u64], len: usize) {
    if let Some(last) = mask.get_mut(len / 64) {
        *last &= low_mask(len as u32 % 64);
    }
}

/// The rows whose bits differ from the one before, counting from a clear one.
pub fn edges(mask: &[u64], len: usize) -> Scratch {
    let mut carry = 0;
    let mut edges = Scratch::mapped(mask, |word| word ^ (word << 1 | std::mem::replace(&mut carry, word >> 63)));
    clear_tail(&mut edges, len);
    edges
}

/// The reverse of [`edges`], but for the spare bits: sets the rows that an odd number of edges lie at or before.
pub(crate) fn fill_between_edges(mask: &mut [u64]) {
    super::map_in_place(mask, |word| [1, 2, 4, 8, 16, 32].iter().fold(word, |parity, shift| parity ^ parity << shift));
    let mut inside = 0;
    for word in mask {
        *word ^= inside;
        inside = (*word >> 63).wrapping_neg();
    }
}

/// The values whose bits are set. No bit may be set past the last value.
pub fn compact<W: Word>(values: &[W], mask: &[u64]) -> Scratch<W> {
    let mut out = Scratch::of(count_ones(mask));
    // With fewer than two values for each vector, picking them one by one is as quick.
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx512() && out.len() > size_of_val(values) / 32 {
        // SAFETY: the CPU has the features that the function enables, and the slots hold words already.
        unsafe { super::Room::over(&mut out).written_by(|slots| super::avx512::masks::compact(values, mask, slots)) };
        return out;
    }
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
