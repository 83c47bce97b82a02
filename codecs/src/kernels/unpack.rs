//! Reading runs of equal-width fields.
//!
//! Fields lie in row order, so eight of them fill whole bytes, any range can be read, and the last block needs no
//! padding. The width is a run-time value: one small loop serves all of them.

use super::{Word, read_bits};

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
    unpack_blocks(bytes, &[Block { base, offset: 0, width: width.min(64) }], usize::BITS - 1, start, out);
}

/// As [`unpack`], over blocks of `1 << block_log` fields.
#[inline]
pub(crate) fn unpack_blocks<W: Word>(bytes: &[u8], blocks: &[Block], block_log: u32, start: usize, out: &mut [W]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx2() {
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { super::unpack_avx2::unpack_blocks(bytes, blocks, block_log, start, out) };
    }
    for_each_block(blocks, block_log, start, out, |block, start, out| unpack_portable(bytes, block, start, out));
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
            break;
        }
        (out, within) = (rest, 0);
    }
}

#[inline(always)]
pub(super) fn unpack_portable<W: Word>(bytes: &[u8], block: Block, start: usize, out: &mut [W]) {
    if block.width == 0 {
        return out.fill(W::low(block.base));
    }
    let mut at = block.offset as usize * 8 + start * block.width as usize;
    for slot in out {
        *slot = W::low(read_bits(bytes, at, block.width).wrapping_add(block.base));
        at += block.width as usize;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::{low_mask, pack, write_bits};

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
