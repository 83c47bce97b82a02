//! Reading fields: a shuffle gives each lane the bytes that hold its fields, and a shift aligns them.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::cast;

use super::masks::at_most;
use super::tables::running_sums;
use super::{Word, add, fill, lane_numbers, lanes, load, low_mask, splat, words_of};
use crate::kernels::unpack::{Block, for_each_block, unpack_portable};
use crate::kernels::{ByteTable, Group, unpack_avx2};

/// Up to here a field lies within eight bytes.
const WIDEST: u32 = 57;

/// How a vector of fields of one width gets into lanes of `W`.
#[derive(Clone, Copy)]
struct Layout {
    /// For each word of the vector, the eight bytes that hold its fields.
    bytes: __m512i,
    /// For each byte, the bit of those at which it starts.
    shifts: __m512i,
    mask: __m512i,
}

impl Layout {
    /// Whether the fields of a word lie within eight bytes. The low bytes of wider fields would not.
    fn exists<W: Word>(width: u32) -> bool {
        let together = 64 / W::BITS * width;
        together <= WIDEST || (together <= 64 && together.is_multiple_of(8))
    }

    /// For fields that start at a whole byte.
    #[inline]
    #[target_feature(enable = "avx512vbmi")]
    fn new<W: Word>(width: u32) -> Self {
        let starts = _mm512_mul_epu32(lane_numbers::<u64>(), splat(u64::from(64 / W::BITS * width)));
        // One product gives the bit of each field of a word, at each of its bytes.
        let bytes_of = |at: usize| at % size_of::<W>() * 8;
        let (fields, within) =
            (std::array::from_fn(|at| (at / size_of::<W>()) as u8), std::array::from_fn(|at| bytes_of(at) as u8));
        let shifts = u64::from_le_bytes(fields) * u64::from(width) + u64::from_le_bytes(within);
        let shifts = add::<u8>(splat(shifts), lowest_bytes(_mm512_and_si512(starts, splat(7u64))));
        Self { bytes: bytes_from(starts), shifts, mask: splat(W::low(low_mask(width))) }
    }

    #[inline]
    #[target_feature(enable = "avx512vbmi")]
    fn fields(self, bytes: &[u8], at: usize) -> __m512i {
        let words = _mm512_permutexvar_epi8(self.bytes, load(&bytes[at.min(bytes.len())..]));
        _mm512_and_si512(_mm512_multishift_epi64_epi8(self.shifts, words), self.mask)
    }
}

/// Each word as eight copies of its lowest byte.
#[inline]
#[target_feature(enable = "avx512bw")]
fn lowest_bytes(words: __m512i) -> __m512i {
    _mm512_shuffle_epi8(words, _mm512_and_si512(lane_numbers::<u8>(), splat(8u8)))
}

/// For each word, the numbers of the eight bytes from the one that holds the bit in `starts`.
#[inline]
#[target_feature(enable = "avx512bw")]
fn bytes_from(starts: __m512i) -> __m512i {
    add::<u8>(lowest_bytes(_mm512_srli_epi64::<3>(starts)), splat(0x0706_0504_0302_0100u64))
}

#[target_feature(enable = "avx512vbmi,bmi1,bmi2")]
pub(in crate::kernels) fn unpack_blocks<W: Word>(
    bytes: &[u8],
    blocks: &[Block],
    block_log: u32,
    start: usize,
    out: &mut [MaybeUninit<W>],
) {
    for_each_block(blocks, block_log, start, out, |block, start, out| {
        if !Layout::exists::<W>(block.width) {
            return unpack_avx2::unpack_blocks(bytes, &[block], usize::BITS - 1, start, out);
        }
        let (head, body) = out.split_at_mut(out.len().min(start.wrapping_neg() % 8));
        unpack_portable(bytes, block, start, head);
        let (layout, base, width) = (Layout::new::<W>(block.width), splat(W::low(block.base)), block.width as usize);
        let at = block.offset as usize + (start + head.len()) / 8 * width;
        fill(body, |row| add::<W>(layout.fields(bytes, at + row / 8 * width), base));
    });
}

/// Sets the bits of the fields that lie at most `span` above `low`, with wrap-around. They have at most 32 bits, and
/// those past the end of the block are arbitrary.
#[inline]
#[target_feature(enable = "avx512vbmi,bmi2")]
pub(in crate::kernels) fn range_mask(bytes: &[u8], block: Block, low: u32, span: u32, mask: &mut [u64]) {
    match block.width {
        width if Layout::exists::<u8>(width) => range_mask_as(bytes, block, low as u8, span as u8, mask),
        width if Layout::exists::<u16>(width) => range_mask_as(bytes, block, low as u16, span as u16, mask),
        width if Layout::exists::<u32>(width) => range_mask_as(bytes, block, low, span, mask),
        _ => range_mask_as(bytes, block, u64::from(low) << 32, u64::from(span) << 32, mask),
    }
}

#[inline]
#[target_feature(enable = "avx512vbmi,bmi2")]
fn range_mask_as<W: Word>(bytes: &[u8], block: Block, low: W, span: W, mask: &mut [u64]) {
    let (layout, width) = (Layout::new::<W>(block.width), block.width as usize);
    let (down, span) = (splat(W::low(0).minus(low)), splat(span));
    for (group, word) in mask.iter_mut().enumerate() {
        for row in (0..size_of::<W>()).map(|vector| vector * lanes::<W>()) {
            let fields = layout.fields(bytes, block.offset as usize + (64 * group + row) / 8 * width);
            // At the top of a whole word, a field wraps around where 32 bits would.
            let fields = if W::BITS == 64 { _mm512_slli_epi64::<32>(fields) } else { fields };
            *word |= at_most::<W>(add::<W>(fields, down), span) << row;
        }
    }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn halves(group: &Group) -> [__m512i; 2] {
    [load(group), load(&group[64..])]
}

#[inline(always)]
fn joined([low, high]: [__m512i; 2]) -> Group {
    cast([words_of(low), words_of(high)])
}

#[inline]
#[target_feature(enable = "avx512bw")]
pub(in crate::kernels) fn look_up(table: &ByteTable, indices: &Group) -> Group {
    let (table, [low, high]) = (_mm512_broadcast_i32x4(cast(*table)), halves(indices));
    joined([_mm512_shuffle_epi8(table, low), _mm512_shuffle_epi8(table, high)])
}

#[inline]
#[target_feature(enable = "avx512bw")]
pub(in crate::kernels) fn sums(a: &Group, b: &Group) -> Group {
    let ([a, b], [c, d]) = (halves(a), halves(b));
    joined([add::<u8>(a, c), add::<u8>(b, d)])
}

/// A group of fields of at most eight bits, from byte `at` on.
#[inline]
#[target_feature(enable = "avx512vbmi")]
pub(in crate::kernels) fn read_even(bytes: &[u8], at: usize, width: u32) -> Group {
    let layout = Layout::new::<u8>(width);
    joined([layout.fields(bytes, at), layout.fields(bytes, at + 8 * width as usize)])
}

/// A field for each mask of low bits, from `bit` on. Moves `bit` past them.
#[inline]
#[target_feature(enable = "avx512vbmi,avx512bitalg")]
pub(in crate::kernels) fn read(bytes: &[u8], bit: &mut usize, masks: &Group) -> Group {
    let [low, high] = halves(masks);
    joined([read_half(bytes, bit, low), read_half(bytes, bit, high)])
}

#[inline]
#[target_feature(enable = "avx512vbmi,avx512bitalg")]
fn read_half(bytes: &[u8], bit: &mut usize, masks: __m512i) -> __m512i {
    let widths = _mm512_popcnt_epi8(masks);
    let mut within = _mm512_slli_epi64::<8>(widths);
    within = add::<u8>(within, _mm512_slli_epi64::<8>(within));
    within = add::<u8>(within, _mm512_slli_epi64::<16>(within));
    within = add::<u8>(within, _mm512_slli_epi64::<32>(within));
    let totals = _mm512_sad_epu8(widths, _mm512_setzero_si512());
    let ends = running_sums::<u64>(totals);
    let starts = add::<u64>(_mm512_sub_epi64(ends, totals), splat(*bit as u64 % 8));
    // The fields of a word may touch nine bytes, so a second load starts one later.
    let (places, skipped) = (bytes_from(starts), _mm512_and_si512(starts, splat(7u64)));
    let from = |at: usize| _mm512_permutexvar_epi8(places, load(&bytes[at.min(bytes.len())..]));
    let first = _mm512_srlv_epi64(from(*bit / 8), skipped);
    let later = _mm512_sllv_epi64(from(*bit / 8 + 1), _mm512_sub_epi64(splat(8u64), skipped));
    *bit += words_of(ends)[7] as usize;
    _mm512_and_si512(_mm512_multishift_epi64_epi8(within, _mm512_or_si512(first, later)), masks)
}
