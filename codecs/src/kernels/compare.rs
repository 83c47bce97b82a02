//! Comparing words with constants, a bit for each.

use super::{Word, accelerated_on};

/// Fills `mask` with whether each value passes.
#[inline(always)]
pub fn mask_where<V: Copy>(values: &[V], mask: &mut [u64], passes: impl Fn(V) -> bool) {
    accelerated_on(
        mask,
        #[inline(always)]
        |mask| mask.iter_mut().zip(values.chunks(64)).for_each(|(word, group)| *word = group_mask(group, &passes)),
    );
}

#[inline(always)]
fn group_mask<V: Copy>(group: &[V], passes: impl Fn(V) -> bool) -> u64 {
    let mut flags = [0u8; 64];
    flags.iter_mut().zip(group).for_each(|(flag, &value)| *flag = passes(value).into());
    // The product gathers the low bits of eight bytes in its top byte.
    let gather = |flags: [u8; 8]| (u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u64::from_le_bytes(bytemuck::cast::<_, [[u8; 8]; 8]>(flags).map(gather))
}

/// Sets the bits of the words that lie at most `span` above `low`, with wrap-around, and keeps the others.
pub(crate) fn range_mask<W: Word>(words: &[W], low: W, span: W, mask: &mut [u64]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx512() {
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { super::avx512::masks::in_range(words, (low, span), mask, |slot, bits| *slot |= bits) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the function is called only if the CPU has the features that it enables.
    let done = if super::uses_avx2() { unsafe { avx2::range_mask(words, low, span, mask) } } else { 0 };
    for (slot, group) in mask.iter_mut().zip(words.chunks(64)).skip(done) {
        *slot |= group_mask(group, |word| word.minus(low) <= span);
    }
}

/// Fills `mask` with the bit of `set` that each byte names.
pub(crate) fn byte_set_mask(bytes: &[u8], set: [u64; 4], mask: &mut [u64]) {
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the function is called only if the CPU has the features that it enables.
    let done = if super::uses_avx2() { unsafe { avx2::byte_set_mask(bytes, set, mask) } } else { 0 };
    mask_where(&bytes[64 * done..], &mut mask[done..], |byte| set[usize::from(byte / 64)] >> (byte % 64) & 1 == 1);
}

/// Each function does the whole groups of 64, and says how many there are.
#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::{cast, cast_slice, pod_read_unaligned};

    use super::Word;

    #[target_feature(enable = "avx2")]
    pub(super) fn range_mask<W: Word>(words: &[W], low: W, span: W, mask: &mut [u64]) -> usize {
        let groups = words.as_chunks::<64>().0;
        mask.iter_mut().zip(groups).for_each(|(slot, group)| *slot |= range_bits(group, low, span));
        groups.len()
    }

    /// The mask of one group.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(in crate::kernels) fn range_bits<W: Word>(group: &[W], low: W, span: W) -> u64 {
        // Comparisons are signed, so both sides have their top bit turned.
        let top = W::low(1 << (W::BITS - 1));
        let spread = |word: W| match W::BITS {
            8 => _mm256_set1_epi8(word.into() as i8),
            16 => _mm256_set1_epi16(word.into() as i16),
            32 => _mm256_set1_epi32(word.into() as i32),
            _ => _mm256_set1_epi64x(word.into() as i64),
        };
        let (low, span) = (spread(low ^ top), spread(span ^ top));
        let bytes: &[u8] = cast_slice(group);
        let outside = |n: usize| {
            let words = pod_read_unaligned(&bytes[32 * n..][..32]);
            match W::BITS {
                8 => _mm256_cmpgt_epi8(_mm256_sub_epi8(words, low), span),
                16 => _mm256_cmpgt_epi16(_mm256_sub_epi16(words, low), span),
                32 => _mm256_cmpgt_epi32(_mm256_sub_epi32(words, low), span),
                _ => _mm256_cmpgt_epi64(_mm256_sub_epi64(words, low), span),
            }
        };
        let pair = |n: usize| _mm256_packs_epi32(outside(n), outside(n + 1));
        let half = |n: usize| match W::BITS {
            8 => _mm256_movemask_epi8(outside(n)),
            16 => {
                let packed = _mm256_packs_epi16(outside(2 * n), outside(2 * n + 1));
                _mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(packed))
            }
            32 => {
                let packed = _mm256_packs_epi16(pair(4 * n), pair(4 * n + 2));
                _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(packed, cast([0, 4, 1, 5, 2, 6, 3, 7])))
            }
            _ => (0..8).fold(0, |bits, at| bits | _mm256_movemask_pd(cast(outside(8 * n + at))) << (4 * at)),
        };
        !(u64::from(half(0) as u32) | u64::from(half(1) as u32) << 32)
    }

    #[target_feature(enable = "avx2")]
    pub(super) fn byte_set_mask(bytes: &[u8], set: [u64; 4], mask: &mut [u64]) -> usize {
        let [lower, upper] = cast::<_, [__m128i; 2]>(set).map(|half| _mm256_broadcastsi128_si256(half));
        let bits = _mm256_set1_epi64x(0x8040_2010_0804_0201u64 as i64);
        let half = |bytes: &[u8]| {
            let bytes = pod_read_unaligned(bytes);
            let place = _mm256_and_si256(_mm256_srli_epi16::<3>(bytes), _mm256_set1_epi8(15));
            let eight = _mm256_blendv_epi8(_mm256_shuffle_epi8(lower, place), _mm256_shuffle_epi8(upper, place), bytes);
            let bit = _mm256_shuffle_epi8(bits, _mm256_and_si256(bytes, _mm256_set1_epi8(7)));
            u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_and_si256(eight, bit), bit)) as u32)
        };
        let groups = bytes.as_chunks::<64>().0;
        for (slot, group) in mask.iter_mut().zip(groups) {
            *slot = half(&group[..32]) | half(&group[32..]) << 32;
        }
        groups.len()
    }
}
