//! Reading runs of equal-width fields.
//!
//! Fields lie in row order, so eight of them fill whole bytes, any range can be read, and the last block needs no
//! padding. The width is a run-time value: one small loop serves all of them.

use super::read_bits;

/// A run of fields that share a base and a width.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) base: u64,
    /// The byte at which the first field starts.
    pub(crate) offset: u32,
    pub(crate) width: u32,
}

/// Fills `out` with `base` plus the fields from number `start` on. Fields past the end of `bytes` read as zero.
pub fn unpack(bytes: &[u8], width: u32, base: u64, start: usize, out: &mut [u64]) {
    unpack_blocks(bytes, &[Block { base, offset: 0, width: width.min(64) }], usize::BITS - 1, start, out);
}

/// As [`unpack`], over blocks of `1 << block_log` fields.
#[inline]
pub(crate) fn unpack_blocks(bytes: &[u8], blocks: &[Block], block_log: u32, start: usize, out: &mut [u64]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx2() {
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { avx2::unpack_blocks(bytes, blocks, block_log, start, out) };
    }
    for_each_block(blocks, block_log, start, out, |block, start, out| unpack_portable(bytes, block, start, out));
}

#[inline(always)]
fn for_each_block(
    blocks: &[Block],
    block_log: u32,
    start: usize,
    mut out: &mut [u64],
    mut unpack: impl FnMut(Block, usize, &mut [u64]),
) {
    let mut within = start & ((1 << block_log) - 1);
    for &block in &blocks[start >> block_log..] {
        let (head, rest) = out.split_at_mut(out.len().min((1 << block_log) - within));
        unpack(block, within, head);
        if rest.is_empty() {
            break;
        }
        (out, within) = (rest, 0);
    }
}

#[inline(always)]
fn unpack_portable(bytes: &[u8], block: Block, start: usize, out: &mut [u64]) {
    if block.width == 0 {
        return out.fill(block.base);
    }
    let mut at = block.offset as usize * 8 + start * block.width as usize;
    for slot in out {
        *slot = read_bits(bytes, at, block.width).wrapping_add(block.base);
        at += block.width as usize;
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Block, for_each_block, unpack_portable};
    use crate::kernels::low_mask;

    /// Up to here four fields lie within one word.
    const NARROW: usize = 16;
    /// Up to here two fields lie within 16 bytes, and each within one word.
    const WIDEST: usize = 57;

    /// For eight fields of one width: the bytes that make each one's word, and the shift that aligns it.
    #[derive(Clone, Copy)]
    struct Layout {
        shuffles: [[u8; 32]; 2],
        shifts: [[u64; 4]; 2],
    }

    static LAYOUTS: [Layout; WIDEST + 1] = {
        let mut layouts = [Layout { shuffles: [[0; 32]; 2], shifts: [[0; 4]; 2] }; WIDEST + 1];
        let mut index = 0;
        while index < (WIDEST + 1) * 64 {
            let (width, field, byte) = (index / 64, index / 8 % 8, index % 8);
            let loaded_together = if width <= NARROW { 4 } else { 2 };
            let bit = field * width - (field - field % loaded_together) * width / 8 * 8;
            layouts[width].shuffles[field / 4][field % 4 * 8 + byte] = (bit / 8 + byte) as u8;
            layouts[width].shifts[field / 4][field % 4] = if width <= NARROW { bit } else { bit % 8 } as u64;
            index += 1;
        }
        layouts
    };

    #[target_feature(enable = "avx2,bmi1,bmi2")]
    pub(super) fn unpack_blocks(bytes: &[u8], blocks: &[Block], block_log: u32, start: usize, out: &mut [u64]) {
        for_each_block(blocks, block_log, start, out, |block, start, out| {
            let width = block.width as usize;
            if width == 0 || width > WIDEST {
                return unpack_portable(bytes, block, start, out);
            }
            let (head, body) = out.split_at_mut(out.len().min(start.wrapping_neg() % 8));
            unpack_portable(bytes, block, start, head);
            let start = start + head.len();
            let source = bytes.get(block.offset as usize + start / 8 * width..).unwrap_or_default();
            let done = unpack_groups(source, block, body.as_chunks_mut().0) * 8;
            unpack_portable(bytes, block, start + done, &mut body[done..]);
        });
    }

    /// Unpacks the groups whose loads stay inside `source`, and says how many those were.
    #[inline]
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn unpack_groups(source: &[u8], block: Block, out: &mut [[u64; 8]]) -> usize {
        let width = block.width as usize;
        let readable = source.len().saturating_sub(16);
        let groups = if out.len() * width <= readable { out.len() } else { readable / width };
        let layout = &LAYOUTS[width];
        let (mask, base) = (_mm256_set1_epi64x(low_mask(block.width) as i64), _mm256_set1_epi64x(block.base as i64));
        let finish = |words: __m256i, half: usize| {
            _mm256_add_epi64(_mm256_and_si256(_mm256_srlv_epi64(words, cast(layout.shifts[half])), mask), base)
        };
        if width <= NARROW {
            for (group, out) in out[..groups].iter_mut().enumerate() {
                // SAFETY: the load starts within the group's bytes, and 16 more follow them in `source`.
                let load =
                    |at: usize| unsafe { source.as_ptr().add(group * width + at).cast::<i64>().read_unaligned() };
                *out = cast([finish(_mm256_set1_epi64x(load(0)), 0), finish(_mm256_set1_epi64x(load(width / 2)), 1)]);
            }
        } else {
            for (group, out) in out[..groups].iter_mut().enumerate() {
                // SAFETY: the load starts within the group's bytes, and 16 more follow them in `source`.
                let pair =
                    |n: usize| unsafe { _mm_loadu_si128(source.as_ptr().add(group * width + n * width / 4).cast()) };
                let words = |half: usize| {
                    _mm256_shuffle_epi8(
                        _mm256_set_m128i(pair(2 * half + 1), pair(2 * half)),
                        cast(layout.shuffles[half]),
                    )
                };
                *out = cast([finish(words(0), 0), finish(words(1), 1)]);
            }
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{low_mask, pack, write_bits};

    #[test]
    fn every_width_reads_back_from_every_alignment() {
        for width in 0..=64 {
            let field = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(n as u32) & low_mask(width);
            let mut values: Vec<u64> = (0..203).map(|n| field(n).wrapping_add(77)).collect();
            let mut bytes = Vec::new();
            pack(&values, 77, width, &mut bytes);
            assert_eq!(bytes.len(), (203 * width as usize).div_ceil(8));
            write_bits(&mut bytes, 101 * width as usize, width, low_mask(width));
            values[101] = low_mask(width).wrapping_add(77);
            for start in 0..10 {
                let mut out = vec![0; 203 - start];
                unpack(&bytes, width, 77, start, &mut out);
                assert_eq!(out, values[start..], "width {width} from {start}");
            }
        }
    }
}
