//! Each value as its distance from a base, in as few bits as its block needs.

use std::ops::Range;

use super::signed_len;
use crate::ask::{Answer, Bounds, WordTest, uniform_mask};
use crate::error::ensure;
use crate::kernels::{
    BitWriter, Block, Room, Word, accelerated, bit_width, low_mask, map_into, range_mask_blocks, read_bits,
    unpack_blocks, write_bits,
};
use crate::limits::MAX_ROWS;
use crate::select::RUN_LEN;
use crate::stream::{decode_at_every_width, mark_decoded};
use crate::{Codec, Hint, Parser, Result, Selector, Traits, WordDecoder, Words, Writer};

pub(super) struct Bitpack;

const MIN_BLOCK_LOG: u32 = RUN_LEN.ilog2();
const MAX_BLOCK_LOG: u32 = 11;
/// One block for all the rows, whose base and width need no tables.
const WHOLE_LOG: u32 = MAX_ROWS.ilog2();
/// What a block costs besides its bits: time at each open and each decode.
const BLOCK_TOLL_BITS: f64 = 24.0;
const TABLES_BYTES: f64 = 16.0;

struct BlockPlan {
    block_log: u32,
    /// Whether every block counts from the least value of all, which makes the bases free.
    shared_base: bool,
    bytes: f64,
}

#[inline(always)]
fn width(low: i64, high: i64) -> u32 {
    bit_width(high.abs_diff(low))
}

fn merged(blocks: &[(i64, i64)], factor: usize) -> Vec<(i64, i64)> {
    let merge =
        |group: &[(i64, i64)]| group.iter().fold(group[0], |all, block| (all.0.min(block.0), all.1.max(block.1)));
    blocks.chunks(factor).map(merge).collect()
}

fn plan(words: &Words<'_>) -> BlockPlan {
    accelerated(
        #[inline(always)]
        || best_plan(words),
    )
}

#[inline(always)]
fn best_plan(words: &Words<'_>) -> BlockPlan {
    let ((min, max), len) = (words.bounds(), words.len() as f64);
    let whole = (len * f64::from(width(min, max)) / 8.0).ceil() + 2.0 + signed_len(min as u64);
    let mut best = BlockPlan { block_log: WHOLE_LOG, shared_base: true, bytes: whole };
    // Only neighbours in a run are neighbours in a sample.
    let longest = if words.is_sample() { MIN_BLOCK_LOG } else { MAX_BLOCK_LOG };
    let mut blocks = words.block_bounds();
    let mut pairs;
    for block_log in MIN_BLOCK_LOG..=longest {
        if blocks.len() < 2 {
            break;
        }
        let highest_base = blocks.iter().fold(min, |highest, block| highest.max(block.0));
        for shared_base in [true, false] {
            let widths = blocks.iter().map(|&(low, high)| width(if shared_base { min } else { low }, high));
            let (sum, least, most) =
                widths.fold((0, 64, 0), |(sum, least, most), w| (sum + w, w.min(least), w.max(most)));
            let header = bit_width((most - least).into()) + if shared_base { 0 } else { width(min, highest_base) };
            let bits = f64::from(sum) / blocks.len() as f64
                + (f64::from(header) + BLOCK_TOLL_BITS) / f64::from(1 << block_log);
            let bytes = len * bits / 8.0 + TABLES_BYTES + signed_len(min as u64);
            if bytes < best.bytes * 0.998 {
                best = BlockPlan { block_log, shared_base, bytes };
            }
        }
        pairs = merged(blocks, 2);
        blocks = &pairs;
    }
    best
}

impl Codec for Bitpack {
    fn name(&self) -> &str {
        "bitpack"
    }

    fn traits(&self) -> Traits {
        Traits::LEAF
    }

    fn decode_nanos(&self) -> f64 {
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        Some(plan(words).bytes)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (plan, min) = (plan(words), words.bounds().0);
        let blocks = merged(words.block_bounds(), 1 << (plan.block_log - MIN_BLOCK_LOG));
        let (bases, widths): (Vec<u64>, Vec<u64>) = blocks
            .iter()
            .map(|&(low, high)| (if plan.shared_base { min } else { low }, high))
            .map(|(base, high)| (base as u64, u64::from(width(base, high))))
            .unzip();
        out.byte(plan.block_log as u8);
        if plan.block_log == WHOLE_LOG {
            out.signed(bases[0]);
            out.byte(widths[0] as u8);
        } else {
            // The tables shrink 64-fold at each level, so this recursion is shallow.
            let tables = out.selector().for_table().only(Traits::OUTLIERS);
            out.words_by(tables, &bases, Hint::Integer);
            out.words_by(tables, &widths, Hint::Integer);
        }
        let parts = || words.values().chunks(1 << plan.block_log).zip(&bases).zip(&widths);
        let total_bits = parts().map(|((part, _), &width)| part.len() * width as usize).sum();
        BitWriter::append(
            out.buffer(),
            total_bits,
            #[inline(always)]
            |bits| {
                for ((part, &base), &width) in parts() {
                    bits.put_all(part, width as u32, |word| word.wrapping_sub(base));
                }
            },
        );
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let block_log = u32::from(node.byte()?);
        ensure((3..=WHOLE_LOG).contains(&block_log), "bit-packed blocks have an unknown length")?;
        let count = len.div_ceil(1 << block_log);
        let (bases, widths) = if block_log == WHOLE_LOG {
            (vec![node.signed()?], vec![node.byte()?.into()])
        } else {
            (node.table("bases", count)?, node.table("widths", count)?)
        };
        let (mut end, mut widest) = (0u32, 0);
        let block = |(&base, &width): (&u64, &u64)| {
            let offset = end;
            (end, widest) = (end.wrapping_add((width as u32) << (block_log - 3)), widest.max(width));
            Block { base, offset, width: width as u32 }
        };
        let blocks: Vec<Block> = bases.iter().zip(&widths).map(block).collect();
        ensure(widest <= 64, "a bit width is above 64")?;
        let last = blocks[count - 1];
        let bits = last.offset as usize * 8 + last.width as usize * (len - ((count - 1) << block_log));
        Ok(Box::new(Packed { at: node.take(bits.div_ceil(8))?.start, block_log, blocks, widest: widest as u32 }))
    }
}

pub(super) struct Packed {
    at: usize,
    block_log: u32,
    blocks: Vec<Block>,
    widest: u32,
}

impl Packed {
    /// Plain fields of one width, from byte `at` on.
    pub(super) fn fields(at: usize, width: u32) -> Self {
        Self { at, block_log: WHOLE_LOG, blocks: vec![Block { base: 0, offset: 0, width }], widest: width }
    }

    /// The block of a row, and the bit at which its field starts.
    #[inline(always)]
    fn locate(&self, row: usize) -> (Block, usize) {
        let block = self.blocks[row >> self.block_log];
        (block, (self.at + block.offset as usize) * 8 + (row & ((1 << self.block_log) - 1)) * block.width as usize)
    }

    #[inline(always)]
    fn word(&self, bytes: &[u8], row: usize) -> u64 {
        let (block, bit) = self.locate(row);
        read_bits(bytes, bit, block.width).wrapping_add(block.base)
    }

    /// The rows that pass, if the fields can be compared where they lie.
    fn test_fields(&self, bytes: &[u8], rows: &Range<usize>, test: &WordTest) -> Option<Vec<u64>> {
        let suits = self.block_log >= MIN_BLOCK_LOG && self.widest <= test.bits().min(32);
        let skipped = rows.start & ((1 << self.block_log) - 1);
        let ranges = test.few_ranges(2).filter(|_| suits && skipped <= rows.len())?;
        let (len, blocks) = (skipped + rows.len(), (&self.blocks[rows.start >> self.block_log..], self.block_log));
        let mut mask = uniform_mask(len, false);
        ranges.for_each(|range| range_mask_blocks(&bytes[self.at..], blocks, len, (range, test.bits()), &mut mask));
        if skipped > 0 {
            let shifted = |word: usize| read_bits(bytemuck::cast_slice(&mask), skipped + 64 * word, 64);
            mask = (0..rows.len().div_ceil(64)).map(shifted).collect();
        }
        Some(mask)
    }

    /// The rows that pass.
    pub(super) fn find(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Vec<u64>> {
        if let Some(mask) = self.test_fields(bytes, &rows, test) {
            return Ok(mask);
        }
        let mut mask = uniform_mask(rows.len(), false);
        mark_decoded(self, bytes, rows, false, test, &mut mask).map(|()| mask)
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        Ok(unpack_blocks(&bytes[self.at..], &self.blocks, self.block_log, start, room))
    }
}

impl WordDecoder for Packed {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        map_into(
            rows,
            out,
            #[inline(always)]
            |row| self.word(bytes, row as usize),
        );
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        Ok(self.word(bytes, row))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let (block, bit) = self.locate(row);
        let field = word.wrapping_sub(block.base);
        let fits = field <= low_mask(block.width);
        if fits {
            write_bits(bytes, bit, block.width, field);
        }
        fits
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        let blocks = &self.blocks[rows.start >> self.block_log..=(rows.end - 1) >> self.block_log];
        let bounds = blocks.iter().map(|block| Bounds::above(block.base, low_mask(block.width)));
        bounds.reduce(Bounds::union).unwrap_or(Bounds::ANY)
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        Ok(self.test_fields(bytes, &rows, test).and_then(Answer::exact))
    }
}
