//! Reading runs of equal-width fields.
//!
//! Fields lie in row order, so eight of them fill whole bytes, any range can be read, and the last block needs no
//! padding. The width is a run-time value: one small loop serves all of them.

use std::mem::MaybeUninit;
use std::ops::Range;

#[cfg(target_arch = "x86_64")]
use super::cpu::Level;
use super::cpu::accelerated_at_level;
use super::{Room, Word, clear_tail, low_mask, read_bits};

/// A run of fields that share a base and a width.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) base: u64,
    /// The byte at which the first field starts.
    pub(crate) offset: u32,
    pub(crate) width: u32,
}

/// Fills `out` with `base` plus the fields from number `start` on. Fields past the end of `bytes` read as zero.
pub fn unpack<W: Word>(bytes: &[u8], width: u32, base: u64, start: usize, out: &mut [W]) {
    unpack_into(bytes, width, base, start, Room::over(out));
}

pub(crate) fn unpack_into<'a, W: Word>(
    bytes: &[u8],
    width: u32,
    base: u64,
    start: usize,
    room: Room<'a, W>,
) -> &'a mut [W] {
    unpack_blocks(bytes, &[Block { base, offset: 0, width: width.min(64) }], usize::BITS - 1, start, room)
}

/// As [`unpack`], over blocks of `1 << block_log` fields, of which there must be enough.
#[inline]
pub(crate) fn unpack_blocks<'a, W: Word>(
    bytes: &[u8],
    blocks: &[Block],
    block_log: u32,
    start: usize,
    room: Room<'a, W>,
) -> &'a mut [W] {
    let write = |out: &mut [MaybeUninit<W>]| {
        #[cfg(target_arch = "x86_64")]
        if super::uses_avx512() {
            // SAFETY: the CPU has the features that the function enables.
            return unsafe { super::avx512::fields::unpack_blocks(bytes, blocks, block_log, start, out) };
        } else if super::uses_avx2() {
            // SAFETY: as above.
            return unsafe { super::unpack_avx2::unpack_blocks(bytes, blocks, block_log, start, out) };
        }
        for_each_block(blocks, block_log, start, out, |block, start, out| unpack_portable(bytes, block, start, out));
    };
    // SAFETY: `for_each_block` hands out every slot or panics, and both ways of unpacking write all that they get.
    unsafe { room.written_by(write) }
}

/// Sets the bits of those of the first `len` words of `blocks` whose low `bits` lie in `range`, which may wrap around.
///
/// No word is formed: the range is moved to each block's fields, which often settles the block. A block must have at
/// least 64 fields, of at most 32 bits and at most `bits`.
pub(crate) fn range_mask_blocks(
    bytes: &[u8],
    (blocks, block_log): (&[Block], u32),
    len: usize,
    (range, bits): ((u64, u64), u32),
    mask: &mut [u64],
) {
    let kept = low_mask(bits);
    accelerated_at_level(
        mask,
        #[inline(always)]
        |mask, level| {
            for (index, (&block, mask)) in blocks.iter().zip(mask.chunks_mut(1 << (block_log - 6))).enumerate() {
                let [low, high] = [range.0, range.1].map(|end| end.wrapping_sub(block.base) & kept);
                let last = low_mask(block.width);
                if low.wrapping_sub(1) >= last && high >= last {
                    // Neither end cuts the block, so the range holds all of it or none.
                    if low == 0 || high < low {
                        mask.fill(u64::MAX);
                    }
                    continue;
                }
                let low = if low > last { 0 } else { low as u32 };
                let (span, fields) = ((high.min(last) as u32).wrapping_sub(low), Block { base: 0, ..block });
                let done = match level {
                    #[cfg(target_arch = "x86_64")]
                    Level::Avx512 => {
                        // SAFETY: the CPU has the features that the function enables.
                        unsafe { super::avx512::fields::range_mask(bytes, fields, low, span, mask) };
                        mask.len()
                    }
                    #[cfg(target_arch = "x86_64")]
                    // SAFETY: as above.
                    Level::Avx2 => unsafe { super::unpack_avx2::range_mask(bytes, fields, low, span, mask) },
                    _ => 0,
                };
                for (group, word) in mask.iter_mut().enumerate().skip(done) {
                    let count = (len - (index << block_log) - 64 * group).min(64);
                    *word |= range_mask_portable(bytes, fields, 64 * group..64 * group + count, low, span);
                }
            }
        },
    );
    clear_tail(mask, len);
}

#[inline(never)]
fn range_mask_portable(bytes: &[u8], block: Block, fields: Range<usize>, low: u32, span: u32) -> u64 {
    let field = |index: usize| read_bits(bytes, block.offset as usize * 8 + index * block.width as usize, block.width);
    fields.rev().fold(0, |word, index| word << 1 | u64::from((field(index) as u32).wrapping_sub(low) <= span))
}

#[inline(always)]
pub(super) fn for_each_block<W>(
    blocks: &[Block],
    block_log: u32,
    start: usize,
    mut out: &mut [W],
    mut unpack: impl FnMut(Block, usize, &mut [W]),
) {
    let mut within = start & ((1 << block_log) - 1);
    for &block in &blocks[start >> block_log..] {
        let (head, rest) = out.split_at_mut(out.len().min((1 << block_log) - within));
        unpack(block, within, head);
        if rest.is_empty() {
            return;
        }
        (out, within) = (rest, 0);
    }
    assert!(out.is_empty(), "the blocks end early");
}

#[inline(always)]
pub(super) fn unpack_portable<W: Word>(bytes: &[u8], block: Block, start: usize, out: &mut [MaybeUninit<W>]) {
    if block.width == 0 {
        return out.fill(MaybeUninit::new(W::low(block.base)));
    }
    let mut at = block.offset as usize * 8 + start * block.width as usize;
    for slot in out {
        slot.write(W::low(read_bits(bytes, at, block.width).wrapping_add(block.base)));
        at += block.width as usize;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{pack, write_bits};

    fn check<W: Word + std::fmt::Debug>(bytes: &[u8], width: u32, start: usize, values: &[u64]) {
        for values in [&values[start..], &values[start..110]] {
            let mut out = vec![W::low(0); values.len()];
            unpack(bytes, width, 77, start, &mut out);
            assert_eq!(out, Vec::from_iter(values.iter().map(|&word| W::low(word))), "width {width} from {start}");
        }
    }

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
                check::<u8>(&bytes, width, start, &values);
                check::<u16>(&bytes, width, start, &values);
                check::<u32>(&bytes, width, start, &values);
                check::<u64>(&bytes, width, start, &values);
            }
        }
    }
}
