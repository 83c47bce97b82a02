//! Deleted rows of a group, as the log holds them: runs, or a bitmap where that is shorter.

use bitvec::slice::BitSlice;
use bitvec::vec::BitVec;
use bytemuck::{cast_slice, cast_slice_mut};

use crate::types::wire::{put_varint, take_byte, take_varint};
use crate::{Error, Result};

const RUNS: u8 = 0;
const BITMAP: u8 = 1;

/// The stored form of the rows whose bits are set.
pub fn encode_rows(mask: &BitSlice<u64>) -> Vec<u8> {
    let (mut out, mut rest, bitmap_len) = (vec![RUNS], mask, mask.len().div_ceil(8));
    while let Some(gap) = rest.first_one() {
        let run = rest[gap..].leading_ones();
        put_varint(&mut out, gap as u64);
        put_varint(&mut out, run as u64);
        rest = &rest[gap + run..];
        if out.len() > 1 + bitmap_len {
            let mut words = mask.to_bitvec();
            words.force_align();
            words.set_uninitialized(false);
            return [&[BITMAP], &cast_slice(words.as_raw_slice())[..bitmap_len]].concat();
        }
    }
    out
}

/// Sets the bits of those rows.
pub(super) fn mark_rows(mut input: &[u8], mask: &mut BitVec<u64>) -> Result<()> {
    let outside = || Error::corrupt("a deleted row lies outside its group");
    match take_byte(&mut input)? {
        RUNS => {
            let mut end = 0usize;
            while !input.is_empty() {
                let start = end.saturating_add(take_varint(&mut input)?);
                end = start.saturating_add(take_varint(&mut input)?);
                mask.get_mut(start..end).ok_or_else(outside)?.fill(true);
            }
        }
        BITMAP if input.len() == mask.len().div_ceil(8) => {
            let bytes: &mut [u8] = cast_slice_mut(mask.as_raw_mut_slice());
            bytes.iter_mut().zip(input).for_each(|(byte, more)| *byte |= more);
            mask.set_uninitialized(false);
        }
        _ => return Err(outside()),
    }
    Ok(())
}
