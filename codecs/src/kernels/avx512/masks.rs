//! Making masks of rows, and moving words to and from the rows of one.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::cast_slice;

use super::{Word, add, fill, lanes, load, low_mask, splat, store};

/// The bits of the vector of words that starts at `row`.
#[inline(always)]
fn bits_at<W: Word>(mask: &[u64], row: usize) -> u64 {
    match W::BITS {
        8 => mask[row / 64],
        16 => cast_slice::<u64, u32>(mask)[row / 32].into(),
        32 => cast_slice::<u64, u16>(mask)[row / 16].into(),
        _ => cast_slice::<u64, u8>(mask)[row / 8].into(),
    }
}

#[inline]
#[target_feature(enable = "avx512vbmi2")]
fn expand<W: Word>(kept: __m512i, bits: u64, values: __m512i) -> __m512i {
    match W::BITS {
        8 => _mm512_mask_expand_epi8(kept, bits, values),
        16 => _mm512_mask_expand_epi16(kept, bits as u32, values),
        32 => _mm512_mask_expand_epi32(kept, bits as u16, values),
        _ => _mm512_mask_expand_epi64(kept, bits as u8, values),
    }
}

/// # Safety
/// Without a `filler`, the slots must be initialised.
#[target_feature(enable = "avx512vbmi2,bmi2,popcnt")]
pub(in crate::kernels) unsafe fn scatter<W: Word>(
    mask: &[u64],
    mut values: &[W],
    filler: Option<W>,
    out: &mut [MaybeUninit<W>],
) {
    let mut placed = |kept, bits: u64| {
        let placed = expand::<W>(kept, bits, load(values));
        values = &values[values.len().min(bits.count_ones() as usize)..];
        placed
    };
    if let Some(filler) = filler {
        return fill(out, |row| placed(splat(filler), bits_at::<W>(mask, row)));
    }
    for (group, &word) in out.chunks_mut(64).zip(mask).filter(|(_, word)| **word != 0) {
        for row in (0..group.len()).step_by(lanes::<W>()) {
            // SAFETY: the caller promises that the slots hold values.
            let kept = load(unsafe { group[row..].assume_init_ref() });
            store(&mut group[row..], placed(kept, word >> row & low_mask(lanes::<W>() as u32)));
        }
    }
}

/// Fills `out`, which has a slot for each set bit, with the values of those.
#[target_feature(enable = "avx512vbmi2,bmi2,popcnt")]
pub(in crate::kernels) fn compact<W: Word>(values: &[W], mask: &[u64], mut out: &mut [MaybeUninit<W>]) {
    for (group, &word) in values.chunks(64).zip(mask).filter(|(_, word)| **word != 0) {
        for row in (0..group.len()).step_by(lanes::<W>()) {
            let (bits, all) = (word >> row & low_mask(lanes::<W>() as u32), load(&group[row..]));
            let kept = match W::BITS {
                8 => _mm512_mask_compress_epi8(all, bits, all),
                16 => _mm512_mask_compress_epi16(all, bits as u32, all),
                32 => _mm512_mask_compress_epi32(all, bits as u16, all),
                _ => _mm512_mask_compress_epi64(all, bits as u8, all),
            };
            store(out, kept);
            out = &mut out[bits.count_ones() as usize..];
        }
    }
}

/// The bits of the words that are at most `bound`.
#[inline]
#[target_feature(enable = "avx512bw")]
pub(super) fn at_most<W: Word>(words: __m512i, bound: __m512i) -> u64 {
    match W::BITS {
        8 => _mm512_cmple_epu8_mask(words, bound),
        16 => _mm512_cmple_epu16_mask(words, bound).into(),
        32 => _mm512_cmple_epu32_mask(words, bound).into(),
        _ => _mm512_cmple_epu64_mask(words, bound).into(),
    }
}

/// Hands `mark` each word of `mask`, with the bits of the words that lie at most `span` above `low`, with wrap-around.
#[target_feature(enable = "avx512bw,bmi2")]
pub(in crate::kernels) fn in_range<W: Word>(
    words: &[W],
    (low, span): (W, W),
    mask: &mut [u64],
    mark: impl Fn(&mut u64, u64),
) {
    let (down, span) = (splat(W::low(0).minus(low)), splat(span));
    let inside = |words: &[W]| at_most::<W>(add::<W>(load(words), down), span);
    let (groups, rest) = words.as_chunks::<64>();
    for (slot, group) in mask.iter_mut().zip(groups) {
        let rows = (0..size_of::<W>()).map(|vector| vector * lanes::<W>());
        mark(slot, rows.fold(0, |bits, row| bits | inside(&group[row..]) << row));
    }
    if !rest.is_empty() {
        let bits = (0..rest.len()).step_by(lanes::<W>()).fold(0, |bits, row| bits | inside(&rest[row..]) << row);
        mark(&mut mask[groups.len()], bits & low_mask(rest.len() as u32));
    }
}
