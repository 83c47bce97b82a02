//! Reading a node of codes of varying lengths.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::{Bin, MAX_PLANES, MAX_STAGES, choice_bits};
use crate::ask::Bounds;
use crate::error::ensure;
use crate::kernels::{
    ByteTable, GROUP_LEN, Group, Groups, Room, TABLE_LEN, Word, first, low_mask, read_bits, write_bits,
};
use crate::stream::decode_at_every_width;
use crate::{Parser, Result, WordDecoder};

/// No block is longer: half a byte for each stage of a row, and its offset.
const MAX_BLOCK_BYTES: u64 = (GROUP_LEN * (MAX_STAGES / 2 + MAX_PLANES)) as u64;

/// One stage of the codes, or one byte of the offsets: for each state, the field to read and what to add to it.
#[derive(Clone, Copy, Default)]
struct Step {
    widths: ByteTable,
    masks: ByteTable,
    addends: ByteTable,
    widest: u8,
}

impl Step {
    fn put(&mut self, state: usize, width: u32, addend: u8) {
        (self.widths[state], self.masks[state], self.addends[state]) = (width as u8, low_mask(width) as u8, addend);
        self.widest = self.widest.max(width as u8);
    }

    /// Reads the field of each row of a block.
    #[inline(always)]
    fn fields(&self, groups: Groups, bytes: &[u8], block: &mut Block) -> Group {
        groups.read(bytes, &mut block.bit, &first(groups.look_up(&self.masks, &block.states), block.rows), self.widest)
    }
}

pub(super) struct Decoder {
    len: usize,
    base: u64,
    stages: [Step; MAX_STAGES],
    stage_count: usize,
    planes: [Step; MAX_PLANES],
    /// The bytes of a distance, and of the widest offset.
    plane_count: usize,
    offset_planes: usize,
    bins: [Bin; TABLE_LEN],
    /// The greatest distance that a bin holds.
    reach: u64,
    /// The byte at which the blocks start, and that of each block from there.
    at: usize,
    blocks: Vec<u32>,
}

/// A block that is being read. After the last stage, its states are its bins.
struct Block {
    states: Group,
    rows: usize,
    /// Where the next field starts.
    bit: usize,
}

impl Decoder {
    pub(super) fn parse(node: &mut Parser<'_>, len: usize) -> Result<Self> {
        let (base, plane_count, stage_count) = (node.signed()?, usize::from(node.byte()?), usize::from(node.byte()?));
        let is_known = (1..=MAX_PLANES).contains(&plane_count) && (1..=MAX_STAGES).contains(&stage_count);
        ensure(is_known, "codes of varying lengths have an unknown shape")?;
        let (mut stages, mut states) = ([Step::default(); MAX_STAGES], 1);
        for stage in &mut stages[..stage_count] {
            for state in 0..std::mem::take(&mut states) {
                let followers = usize::from(node.byte()?);
                ensure((1..=TABLE_LEN - states).contains(&followers), "a stage has too many states, or too few")?;
                stage.put(state, choice_bits(followers), states as u8);
                states += followers;
            }
        }
        let (mut bins, mut planes) = ([Bin::default(); TABLE_LEN], [Step::default(); MAX_PLANES]);
        for (state, bin) in bins[..states].iter_mut().enumerate() {
            let lower = node.count(low_mask(8 * plane_count as u32) as usize)? as u32;
            *bin = Bin { lower, bits: node.byte()?.into() };
            ensure(bin.bits as usize <= 8 * plane_count, "a bin is too wide")?;
            (0..plane_count).for_each(|plane| planes[plane].put(state, bin.width(plane), lower.to_le_bytes()[plane]));
        }
        let offset_planes = bins.iter().map(|bin| bin.bits.div_ceil(8) as usize).max().unwrap_or(0);
        let reach = bins.iter().fold(0, |reach, bin| reach.max(u64::from(bin.lower) + low_mask(bin.bits)));
        let reach = reach.min(low_mask(8 * plane_count as u32));
        let lengths = node.table("block lengths", len.div_ceil(GROUP_LEN))?;
        ensure(lengths.iter().fold(0, |most, &length| length.max(most)) <= MAX_BLOCK_BYTES, "a block is too long")?;
        let mut total = 0;
        let blocks = lengths.iter().map(|&length| (total, total += length as u32).0).collect();
        let at = node.take(total as usize)?.start;
        Ok(Self { len, base, stages, stage_count, planes, plane_count, offset_planes, bins, reach, at, blocks })
    }

    #[inline(always)]
    fn block(&self, groups: Groups, bytes: &[u8], number: usize) -> Block {
        let (at, rows) = (self.at + self.blocks[number] as usize, GROUP_LEN.min(self.len - number * GROUP_LEN));
        let width = self.stages[0].widths[0];
        let bit = 8 * at + rows * usize::from(width);
        let mut block = Block { states: groups.read_even(bytes, at, width.into()), rows, bit };
        for stage in &self.stages[1..self.stage_count] {
            let (fields, firsts) =
                (stage.fields(groups, bytes, &mut block), groups.look_up(&stage.addends, &block.states));
            block.states = groups.add(&firsts, &fields);
        }
        block
    }

    /// The next byte of each distance.
    #[inline(always)]
    fn plane(&self, groups: Groups, bytes: &[u8], plane: usize, block: &mut Block, carries: &mut Group) -> Group {
        let step = &self.planes[plane];
        let offsets = if step.widest > 0 { step.fields(groups, bytes, block) } else { [0; GROUP_LEN] };
        let mut sums = groups.look_up(&step.addends, &block.states);
        for row in 0..GROUP_LEN {
            let sum = sums[row].wrapping_add(offsets[row]);
            sums[row] = sum.wrapping_add(carries[row]);
            carries[row] = u8::from((sum < offsets[row]) | (sums[row] < sum));
        }
        sums
    }

    /// The next two bytes of each distance.
    #[inline(always)]
    fn planes(&self, groups: Groups, bytes: &[u8], from: usize, block: &mut Block, carries: &mut Group) -> Halves {
        let low = self.plane(groups, bytes, from, block, carries);
        let (high, mut halves) = (self.plane(groups, bytes, from + 1, block, carries), [0; GROUP_LEN]);
        (0..GROUP_LEN).for_each(|row| halves[row] = u16::from(low[row]) | u16::from(high[row]) << 8);
        halves
    }

    #[inline(always)]
    fn decode_block<W: Word>(&self, groups: Groups, bytes: &[u8], number: usize, out: &mut Slots<W>) {
        let (block, carries, base) = (&mut self.block(groups, bytes, number), &mut [0; GROUP_LEN], W::low(self.base));
        let word = |distance: u64| MaybeUninit::new(W::low(distance).plus(base));
        if self.plane_count == 1 || W::BITS == 8 {
            let distances = self.plane(groups, bytes, 0, block, carries);
            return (0..GROUP_LEN).for_each(|row| out[row] = word(distances[row].into()));
        }
        let low = self.planes(groups, bytes, 0, block, carries);
        if self.plane_count == 2 || W::BITS == 16 {
            return (0..GROUP_LEN).for_each(|row| out[row] = word(low[row].into()));
        }
        let (high, kept) = (self.planes(groups, bytes, 2, block, carries), self.distance_mask() as u32);
        (0..GROUP_LEN)
            .for_each(|row| out[row] = word(((u32::from(low[row]) | u32::from(high[row]) << 16) & kept).into()));
    }

    fn distance_mask(&self) -> u64 {
        low_mask(8 * self.plane_count as u32)
    }

    /// Decodes whole blocks.
    #[inline(never)]
    fn decode_blocks<W: Word>(&self, bytes: &[u8], first: usize, out: &mut [Slots<W>]) {
        Groups::accelerated_on(
            out,
            #[inline(always)]
            |out, groups| {
                for (index, out) in out.iter_mut().enumerate() {
                    self.decode_block(groups, bytes, first + index, out);
                }
            },
        );
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        // SAFETY: `fill` gives each slot a word of a decoded block, all of whose rows `decode_block` writes.
        Ok(unsafe { room.written_by(|slots| self.fill(bytes, start, slots)) })
    }

    fn fill<W: Word>(&self, bytes: &[u8], mut start: usize, mut out: &mut [MaybeUninit<W>]) {
        while !out.is_empty() {
            let (number, skipped) = (start / GROUP_LEN, start % GROUP_LEN);
            let done = if skipped == 0 && out.len() >= GROUP_LEN {
                self.decode_blocks(bytes, number, out.as_chunks_mut().0);
                out.len() / GROUP_LEN * GROUP_LEN
            } else {
                let (mut block, count) = ([[MaybeUninit::uninit(); GROUP_LEN]], out.len().min(GROUP_LEN - skipped));
                self.decode_blocks(bytes, number, &mut block);
                out[..count].copy_from_slice(&block[0][skipped..][..count]);
                count
            };
            (start, out) = (start + done, &mut out[done..]);
        }
    }

    /// The bin of a row, and the bit at which each byte of its offset lies.
    fn locate(&self, bytes: &[u8], row: usize) -> (Bin, [usize; MAX_PLANES]) {
        let mut places = [0; MAX_PLANES];
        let bin = Groups::accelerated_on(
            &mut places,
            #[inline(always)]
            |places, groups| {
                let Block { states: bins, rows, mut bit } = self.block(groups, bytes, row / GROUP_LEN);
                let bin = self.bins[usize::from(bins[row % GROUP_LEN]) % TABLE_LEN];
                for (plane, place) in places.iter_mut().enumerate().take(bin.bits.div_ceil(8) as usize) {
                    if plane > 0 {
                        bit += groups.sum(&self.planes[plane - 1].widths, &bins, rows);
                    }
                    *place = bit + groups.sum(&self.planes[plane].widths, &bins, row % GROUP_LEN);
                }
                bin
            },
        );
        (bin, places)
    }
}

type Slots<W> = [MaybeUninit<W>; GROUP_LEN];
type Halves = [u16; GROUP_LEN];

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        let (bin, places) = self.locate(bytes, row);
        let byte = |plane: usize| read_bits(bytes, places[plane], bin.width(plane)) << (8 * plane);
        let distance = u64::from(bin.lower) + (0..self.offset_planes).map(byte).sum::<u64>();
        Ok(self.base.wrapping_add(distance & self.distance_mask()))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let ((bin, places), distance) = (self.locate(bytes, row), word.wrapping_sub(self.base));
        let offset = distance.wrapping_sub(bin.lower.into());
        let fits = offset <= low_mask(bin.bits) && distance <= self.distance_mask();
        for (plane, byte) in offset.to_le_bytes().into_iter().enumerate().take(self.offset_planes).filter(|_| fits) {
            write_bits(bytes, places[plane], bin.width(plane), byte.into());
        }
        fits
    }

    fn bounds(&self, _: Range<usize>) -> Bounds {
        Bounds::above(self.base, self.reach)
    }

    fn page_len(&self) -> usize {
        GROUP_LEN
    }
}
