//! The kernels for AVX-512. Its masks cover a short last vector, so none of them needs slack or a second loop.
//!
//! Call them only if [`uses_avx512`](super::uses_avx512).

pub(super) mod fields;
pub(super) mod masks;
pub(super) mod tables;

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::cast_slice;

use super::{Word, low_mask};

/// The words in a vector.
const fn lanes<W: Word>() -> usize {
    64 / size_of::<W>()
}

#[inline(always)]
const fn vector_of(bytes: [u8; 64]) -> __m512i {
    // SAFETY: any 64 bytes are a vector.
    unsafe { std::mem::transmute(bytes) }
}

#[inline(always)]
fn words_of(vector: __m512i) -> [u64; 8] {
    // SAFETY: any 64 bytes are eight words.
    unsafe { std::mem::transmute(vector) }
}

/// The vector that `words` start with, with zeros past their end.
#[inline]
#[target_feature(enable = "avx512bw")]
fn load<W: Word>(words: &[W]) -> __m512i {
    let bytes: &[u8] = cast_slice(words);
    match bytes.first_chunk::<64>() {
        Some(&whole) => vector_of(whole),
        // SAFETY: the mask covers only the bytes of the slice.
        None => unsafe { _mm512_maskz_loadu_epi8(low_mask(bytes.len() as u32), bytes.as_ptr().cast()) },
    }
}

/// Writes as much of `vector` as `out` has room for.
#[inline]
#[target_feature(enable = "avx512bw")]
fn store<W: Word>(out: &mut [MaybeUninit<W>], vector: __m512i) {
    let (target, bytes) = (out.as_mut_ptr(), size_of_val(out));
    // SAFETY: either way, only bytes of the slice are written.
    unsafe {
        match bytes {
            64.. => _mm512_storeu_si512(target.cast(), vector),
            _ => _mm512_mask_storeu_epi8(target.cast(), low_mask(bytes as u32), vector),
        }
    }
}

/// Fills each vector of `out`, and the short one at its end, with what `vector` gives for its first row.
#[inline(always)]
fn fill<W: Word>(out: &mut [MaybeUninit<W>], mut vector: impl FnMut(usize) -> __m512i) {
    let (whole, rest) = out.split_at_mut(out.len() / lanes::<W>() * lanes::<W>());
    for (index, slots) in whole.chunks_exact_mut(lanes::<W>()).enumerate() {
        slots.write_copy_of_slice(cast_slice(&words_of(vector(index * lanes::<W>()))));
    }
    if !rest.is_empty() {
        // SAFETY: only kernels that need AVX-512 call this.
        unsafe { store(rest, vector(whole.len())) };
    }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn splat<W: Word>(word: W) -> __m512i {
    match W::BITS {
        8 => _mm512_set1_epi8(word.into() as i8),
        16 => _mm512_set1_epi16(word.into() as i16),
        32 => _mm512_set1_epi32(word.into() as i32),
        _ => _mm512_set1_epi64(word.into() as i64),
    }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn add<W: Word>(a: __m512i, b: __m512i) -> __m512i {
    match W::BITS {
        8 => _mm512_add_epi8(a, b),
        16 => _mm512_add_epi16(a, b),
        32 => _mm512_add_epi32(a, b),
        _ => _mm512_add_epi64(a, b),
    }
}

/// The first of some narrower words, one to a lane of `W`.
#[inline]
#[target_feature(enable = "avx512bw")]
fn widen<N: Word, W: Word>(narrow: __m512i) -> __m512i {
    let (quarter, half) = (_mm512_castsi512_si128(narrow), _mm512_castsi512_si256(narrow));
    match (N::BITS, W::BITS) {
        (8, 16) => _mm512_cvtepu8_epi16(half),
        (8, 32) => _mm512_cvtepu8_epi32(quarter),
        (8, 64) => _mm512_cvtepu8_epi64(quarter),
        (16, 32) => _mm512_cvtepu16_epi32(half),
        (16, 64) => _mm512_cvtepu16_epi64(quarter),
        (32, 64) => _mm512_cvtepu32_epi64(half),
        _ => narrow,
    }
}

/// The bytes 0 to 63.
const COUNTING: __m512i = {
    let (mut bytes, mut at) = ([0u8; 64], 0);
    while at < 64 {
        (bytes[at], at) = (at as u8, at + 1);
    }
    vector_of(bytes)
};

/// The numbers of the lanes.
#[inline]
#[target_feature(enable = "avx512bw")]
fn lane_numbers<W: Word>() -> __m512i {
    widen::<u8, W>(COUNTING)
}
