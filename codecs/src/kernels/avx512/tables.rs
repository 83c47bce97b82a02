//! Shuffles across a whole vector: look-ups in tables that fit the registers, and running sums.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use super::{Word, add, fill, lane_numbers, lanes, load, low_mask, splat, store, widen};
use crate::kernels::Room;

/// A shuffle reads two vectors, and beyond this many such pairs plain loads are as quick.
const MOST_PAIRS: usize = 8;

/// How many entries [`look_up`] takes.
pub(in crate::kernels) const fn table_len<W: Word>() -> usize {
    match W::BITS {
        8 => 4 * lanes::<W>(),
        16 => 2 * MOST_PAIRS * lanes::<W>(),
        32 => 8 * lanes::<W>(),
        _ => 4 * lanes::<W>(),
    }
}

#[inline]
#[target_feature(enable = "avx512vbmi")]
fn shuffle<W: Word>([low, high]: [__m512i; 2], places: __m512i) -> __m512i {
    match W::BITS {
        8 => _mm512_permutex2var_epi8(low, places, high),
        16 => _mm512_permutex2var_epi16(low, places, high),
        32 => _mm512_permutex2var_epi32(low, places, high),
        _ => _mm512_permutex2var_epi64(low, places, high),
    }
}

/// The words of `set` where `places` have the one bit of `bit`, and those of `clear` elsewhere.
#[inline]
#[target_feature(enable = "avx512bw")]
fn choose<W: Word>(places: __m512i, bit: usize, clear: __m512i, set: __m512i) -> __m512i {
    let bit = splat(W::low(bit as u64));
    match W::BITS {
        8 => _mm512_mask_blend_epi8(_mm512_test_epi8_mask(places, bit), clear, set),
        16 => _mm512_mask_blend_epi16(_mm512_test_epi16_mask(places, bit), clear, set),
        32 => _mm512_mask_blend_epi32(_mm512_test_epi32_mask(places, bit), clear, set),
        _ => _mm512_mask_blend_epi64(_mm512_test_epi64_mask(places, bit), clear, set),
    }
}

/// Fills `out` with the entry that each code names. There are at most [`table_len`], and no code is past the last.
#[target_feature(enable = "avx512vbmi,avx512vl,bmi2")]
pub(in crate::kernels) fn look_up<E: Word, C: Word, W: Word>(entries: &[E], codes: &[C], out: &mut [MaybeUninit<W>]) {
    let mut pairs = [0u64; 16 * MOST_PAIRS];
    let table = bytemuck::cast_slice_mut::<_, W>(&mut pairs);
    table.iter_mut().zip(entries).for_each(|(slot, &entry)| *slot = W::low(entry.into()));
    match entries.len().div_ceil(2 * lanes::<W>()) {
        1 => look_up_in::<C, W, 1>(table, codes, out),
        2 => look_up_in::<C, W, 2>(table, codes, out),
        3 | 4 => look_up_in::<C, W, 4>(table, codes, out),
        _ => look_up_in::<C, W, MOST_PAIRS>(table, codes, out),
    }
}

#[inline]
#[target_feature(enable = "avx512vbmi,avx512vl,bmi2")]
fn look_up_in<C: Word, W: Word, const PAIRS: usize>(table: &[W], codes: &[C], out: &mut [MaybeUninit<W>]) {
    let vector = |index: usize| load(&table[index * lanes::<W>()..]);
    let pairs: [_; PAIRS] = std::array::from_fn(|pair| [vector(2 * pair), vector(2 * pair + 1)]);
    // The low bytes of each of the codes in two vectors, where those are wider than the entries.
    let narrowing =
        if W::BITS == 8 && C::BITS == 16 { add::<u8>(lane_numbers::<u8>(), lane_numbers::<u8>()) } else { splat(0u8) };
    fill(out, |row| {
        let codes = &codes[row..];
        let places = match C::BITS <= W::BITS {
            true => widen::<C, W>(load(codes)),
            false => shuffle::<u8>([load(codes), load(&codes[codes.len().min(lanes::<C>())..])], narrowing),
        };
        let mut found: [__m512i; PAIRS] = std::array::from_fn(|pair| shuffle::<W>(pairs[pair], places));
        for level in 0..PAIRS.ilog2() {
            for pair in 0..PAIRS >> (level + 1) {
                found[pair] = choose::<W>(places, (2 * lanes::<W>()) << level, found[2 * pair], found[2 * pair + 1]);
            }
        }
        found[0]
    });
}

/// Whether [`look_up`] takes codes and entries of these widths.
pub(in crate::kernels) const fn can_look_up<C: Word, W: Word>() -> bool {
    C::BITS <= W::BITS || (C::BITS == 16 && W::BITS == 8)
}

/// The sum of each lane and all those before it.
#[inline]
#[target_feature(enable = "avx512vbmi")]
pub(super) fn running_sums<W: Word>(mut words: __m512i) -> __m512i {
    for level in 0..lanes::<W>().ilog2() {
        let bytes = size_of::<W>() << level;
        let from = add::<u8>(lane_numbers::<u8>(), splat((bytes as u8).wrapping_neg()));
        words = add::<W>(words, _mm512_maskz_permutexvar_epi8(!low_mask(bytes as u32), from, words));
    }
    words
}

/// Replaces each word by the sum of `before`, itself and the words before it.
#[target_feature(enable = "avx512vbmi,bmi2")]
pub(in crate::kernels) fn accumulate<W: Word>(words: &mut [W], before: W) {
    let last = _mm512_or_si512(lane_numbers::<u8>(), splat(64 - size_of::<W>() as u8));
    let mut before = splat(before);
    for words in words.chunks_mut(lanes::<W>()) {
        let own = running_sums::<W>(load(words));
        let sums = add::<W>(own, before);
        before = add::<W>(before, _mm512_permutexvar_epi8(last, own));
        // SAFETY: the slots hold words, and are given others.
        unsafe { Room::over(words).written_by(|slots| store(slots, sums)) };
    }
}
