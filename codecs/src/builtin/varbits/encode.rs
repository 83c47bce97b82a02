//! Writing a node of codes of varying lengths.

use std::cmp::Reverse;

use super::stages::{self, Stage};
use super::{Bin, STEP_NANOS, bins, choice_bits};
use crate::kernels::{
    BitWriter, ByteTable, GROUP_LEN, Group, Groups, TABLE_LEN, Word, accelerated_on, first, low_mask, map_into,
};
use crate::scratch::Scratch;
use crate::{Hint, Traits, Words, Writer};

/// For each bin, in ascending order, a byte and a mask of the bits that are written.
#[derive(Default)]
struct Step {
    bytes: ByteTable,
    masks: ByteTable,
    widest: u8,
}

impl Step {
    fn put(&mut self, bin: usize, byte: u8, width: u32) {
        (self.bytes[bin], self.masks[bin], self.widest) = (byte, low_mask(width) as u8, self.widest.max(width as u8));
    }
}

/// Fills in the bin of each distance, and counts the rows in each bin.
#[inline(always)]
fn find_bins<D: Word>(distances: &[D], bins: &[Bin], found: &mut [u8]) -> [u32; TABLE_LEN + 1] {
    let mut reaching = [0u32; TABLE_LEN + 1];
    for (distances, found) in distances.as_chunks::<GROUP_LEN>().0.iter().zip(found.as_chunks_mut::<GROUP_LEN>().0) {
        let mut numbers = [D::low(0); GROUP_LEN];
        for lower in bins[1..].iter().map(|bin| D::low(bin.lower.into())) {
            (0..GROUP_LEN).for_each(|row| numbers[row] = numbers[row].plus(D::low((distances[row] >= lower).into())));
        }
        (0..GROUP_LEN).for_each(|row| found[row] = numbers[row].into() as u8);
        for (bin, count) in reaching[..bins.len()].iter_mut().enumerate().skip(1) {
            *count += u32::from(found.iter().fold(0u8, |sum, &number| sum + u8::from(number as i8 >= bin as i8)));
        }
    }
    reaching
}

/// The field that each bin has in a stage. `order` lists the bins as the stage numbers them.
fn stage_step(stage: &Stage, order: &[usize]) -> Step {
    let mut step = Step::default();
    for followers in stage {
        for (field, bin) in followers.iter().zip(0..).flat_map(|(bins, field)| bins.clone().map(move |n| (field, n))) {
            step.put(order[bin], field, choice_bits(followers.len()));
        }
    }
    step
}

fn plane_step(bins: &[Bin], plane: usize) -> Step {
    let mut step = Step::default();
    for (number, bin) in bins.iter().enumerate() {
        step.put(number, bin.lower.to_le_bytes()[plane], bin.width(plane));
    }
    step
}

/// Writes words whose distances from the least take `planes` bytes, and fit `D`.
pub(super) fn write<D: Word>(words: &Words<'_>, planes: usize, out: &mut Writer<'_>) {
    let (values, base, bins) = (words.values(), words.bounds().0 as u64, bins::choose(words));
    let mut distances = Scratch::<D>::of(values.len().next_multiple_of(GROUP_LEN));
    map_into(values, &mut distances, |word| D::low(word.wrapping_sub(base)));
    distances[values.len()..].fill(D::low(0));
    let mut found = Scratch::<u8>::of(distances.len());
    let mut reaching = accelerated_on(
        &mut found[..],
        #[inline(always)]
        |found| find_bins(&distances, &bins, found),
    );
    reaching[0] = values.len() as u32;
    let count = |bin: usize| reaching[bin] - reaching[bin + 1];
    let mut order: Vec<usize> = (0..bins.len()).filter(|&bin| count(bin) > 0).collect();
    order.sort_by_key(|&bin| Reverse(count(bin)));
    let stage_bits = 8.0 * out.selector().time_cost(STEP_NANOS, values.len()) + 64.0;
    let stages = stages::choose(&order.iter().map(|&bin| count(bin)).collect::<Vec<_>>(), stage_bits as u32);

    out.signed(base);
    out.bytes(&[planes as u8, stages.len() as u8]);
    stages.iter().flatten().for_each(|followers| out.byte(followers.len() as u8));
    for bin in order.iter().map(|&bin| bins[bin]) {
        out.varint(bin.lower.into());
        out.byte(bin.bits as u8);
    }
    let widest = order.iter().map(|&bin| bins[bin].bits).max().unwrap_or(0);
    let stages: Vec<Step> = stages.iter().map(|stage| stage_step(stage, &order)).collect();
    let planes: Vec<Step> = (0..widest.div_ceil(8) as usize).map(|plane| plane_step(&bins, plane)).collect();
    let code_bits = |bin: usize| stages.iter().map(|step| step.masks[bin].count_ones()).sum::<u32>();
    let bits: usize = order.iter().map(|&bin| count(bin) as usize * (code_bits(bin) + bins[bin].bits) as usize).sum();
    let (mut coded, mut lengths, groups) = (Vec::new(), Scratch::new(found.len() / GROUP_LEN), Groups::new());
    BitWriter::append(
        &mut coded,
        bits + 8 * lengths.len(),
        #[inline(always)]
        |bits| {
            let blocks = distances.as_chunks::<GROUP_LEN>().0.iter().zip(found.as_chunks().0);
            for (block, (distances, found)) in blocks.enumerate() {
                let (start, rows) = (bits.position(), values.len() - block * GROUP_LEN);
                for step in &stages {
                    let masks = first(groups.look_up(&step.masks, found), rows);
                    groups.write(&groups.look_up(&step.bytes, found), &masks, step.widest, bits);
                }
                let mut borrows = [0; GROUP_LEN];
                for (step, shift) in planes.iter().zip((0..).step_by(8)) {
                    let offsets = subtract(distances, shift, groups.look_up(&step.bytes, found), &mut borrows);
                    groups.write(&offsets, &first(groups.look_up(&step.masks, found), rows), step.widest, bits);
                }
                bits.put(0, bits.position().wrapping_neg() as u32 % 8);
                lengths[block] = (bits.position() - start) as u64 / 8;
            }
        },
    );
    out.words_by(out.selector().for_table().only(Traits::NONE), &lengths, Hint::Integer);
    out.bytes(&coded);
}

/// One byte of each distance, less that of its bin's lower bound.
#[inline(always)]
fn subtract<D: Word>(distances: &[D; GROUP_LEN], shift: u32, mut lowers: Group, borrows: &mut Group) -> Group {
    for row in 0..GROUP_LEN {
        let byte = (distances[row] >> shift).into() as u8;
        let difference = byte.wrapping_sub(lowers[row]);
        (lowers[row], borrows[row]) =
            (difference.wrapping_sub(borrows[row]), u8::from((byte < lowers[row]) | (difference < borrows[row])));
    }
    lowers
}
