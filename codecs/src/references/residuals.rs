//! What is left of a dependant's values, in one stream or in a stream for each *group* of keys.
//!
//! Values whose keys are alike are spread alike, so each group's codec fits them better than one codec fits all. A
//! value's place in its group is found by counting the keys before it in its block.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::grouping::{Grouping, MAX_GROUPS};
use super::keys::{Slots, bounds};
use super::plan::Plan;
use super::reader::At;
use crate::error::ensure;
use crate::kernels::{
    Room, Word, accelerated, bit_width, compact, count_ones, equal_mask, look_up_all, low_mask, map_in_place, scatter,
};
use crate::race_cell::RaceCell;
use crate::scratch::Scratch;
use crate::{Error, Hint, Parser, Preset, Result, Selector, Traits, WordStream, Writer};

/// What counting in a block costs, as a number of values decoded in bulk.
const COUNTING_PAGE_LEN: usize = 64;
/// The keys that are read at a time for an index.
const INDEX_STEP: usize = 1 << 14;

/// Gives the keys at some positions.
pub(super) type KeySource<'a> = dyn Fn(At<'_>) -> Result<Scratch<u16>> + 'a;

/// Writes `values`, in groups of `slots` if that pays, with the codecs that `selector` allows.
pub(super) fn write<'a>(values: &[u64], slots: &Slots, plan: &Plan, selector: Selector<'a>, out: &mut Writer<'a>) {
    match Grouping::choose(values, slots, plan, out.preset()) {
        Some(grouping) => write_groups(values, slots, &grouping, selector, out),
        None => {
            out.byte(1);
            out.words_by(selector, values, Hint::Integer);
        }
    }
}

pub(super) fn write_groups<'a>(
    values: &[u64],
    slots: &Slots,
    grouping: &Grouping,
    selector: Selector<'a>,
    out: &mut Writer<'a>,
) {
    let (min, max) = bounds(values);
    let block_log: u8 = if out.preset() == Preset::Fast { 9 } else { 11 };
    let bits = bit_width(max.abs_diff(min)).next_power_of_two().max(8);
    out.bytes(&[grouping.count as u8, block_log, bits as u8]);
    out.signed(min as u64);
    let table = Vec::from_iter(grouping.of_slot.iter().map(|&group| u64::from(group)));
    out.words_by(selector.for_table(), &table, Hint::Integer);

    let mut groups = Scratch::<u8>::of(values.len());
    groups.iter_mut().zip(&*slots.of_row).for_each(|(group, &slot)| *group = grouping.of_slot[usize::from(slot)]);
    let (mut members, selector) =
        (Scratch::new(values.len().div_ceil(64)), selector.banning(Traits::SERIES | Traits::REPEATS));
    for group in 0..grouping.count {
        equal_mask(&groups, group as u8, &mut members);
        if group + 1 < grouping.count {
            let counts = Vec::from_iter(members.chunks(1 << (block_log - 6)).map(|block| count_ones(block) as u64));
            out.words_by(selector.for_table().only(Traits::NONE), &counts, Hint::Integer);
        }
        let mut own = compact(values, &members);
        map_in_place(&mut own, move |value| value.wrapping_sub(min as u64));
        out.words_by(selector, &own, Hint::Integer);
    }
}

pub(super) enum Residuals {
    Whole(WordStream),
    Grouped(Groups),
}

pub(super) struct Groups {
    block_log: u32,
    /// How many low bits of a stored word count.
    bits: u32,
    base: u64,
    of_key: Vec<u8>,
    /// Each group's stream, and how many of its values come before each block.
    streams: Vec<(WordStream, Vec<u32>)>,
    len: usize,
    /// The point reads that have had to decode their block's keys, and what spares later ones that.
    reads: AtomicUsize,
    index: RaceCell<Vec<u8>>,
}

impl Residuals {
    /// `indexed` arranges a table that has an entry for each of `key_count` keys.
    pub(super) fn parse(
        node: &mut Parser<'_>,
        role: &'static str,
        (len, key_count): (usize, usize),
        indexed: impl FnOnce(Vec<u8>) -> Vec<u8>,
    ) -> Result<Self> {
        let count = usize::from(node.byte()?);
        if count == 1 {
            return Ok(Self::Whole(node.words(role, len)?));
        }
        let (block_log, bits, base) = (u32::from(node.byte()?), u32::from(node.byte()?), node.signed()?);
        let is_known = (2..=MAX_GROUPS).contains(&count) && (6..=16).contains(&block_log);
        ensure(is_known && matches!(bits, 8 | 16 | 32 | 64), "groups have an unknown form")?;
        let of_key = node.table("groups", key_count)?;
        ensure(of_key.iter().all(|&group| group < count as u64), "a key is in no group")?;
        let mut left = Vec::from_iter((0..len).step_by(1 << block_log).map(|at| (len - at).min(1 << block_log) as u64));
        let mut streams = Vec::with_capacity(count);
        for group in 0..count {
            let counts = if group + 1 < count { node.table("counts", left.len())? } else { left.clone() };
            let (mut before, mut total) = (Vec::with_capacity(counts.len()), 0);
            for (left, count) in left.iter_mut().zip(counts) {
                *left = left.checked_sub(count).ok_or(Error::Corrupt("a block's groups have more values than it"))?;
                before.push(total);
                total += count as u32;
            }
            streams.push((node.words(role, total as usize)?, before));
        }
        let of_key = indexed(of_key.into_iter().map(|group| group as u8).collect());
        node.reserve_table(len / 16)?;
        let (reads, index) = (AtomicUsize::new(0), RaceCell::new());
        Ok(Self::Grouped(Groups { block_log, bits, base, of_key, streams, len, reads, index }))
    }

    pub(super) fn page_len(&self) -> usize {
        if matches!(self, Self::Whole(_)) { 1 } else { COUNTING_PAGE_LEN }
    }

    /// The positions whose keys [`Residuals::read`] needs. They end with those of `at`.
    #[inline]
    pub(super) fn keys_for<'a>(&self, at: At<'a>) -> At<'a> {
        match (self, at) {
            (Self::Grouped(groups), At::Run(start, count)) => {
                let first = groups.block_start(start);
                At::Run(first, start + count - first)
            }
            _ => at,
        }
    }

    #[inline]
    pub(super) fn get(&self, bytes: &[u8], position: usize, source: &KeySource<'_>) -> Result<u64> {
        match self {
            Self::Whole(stream) => stream.get(bytes, position),
            Self::Grouped(groups) => {
                let (group, place) = groups.locate(position, groups.index_for(1, source)?, source)?;
                Ok(groups.value(groups.streams[usize::from(group)].0.get(bytes, place)?))
            }
        }
    }

    /// Reads the values at `at`, with the `keys` that [`Residuals::keys_for`] asked for.
    pub(super) fn read<'r, W: Word>(
        &self,
        (bytes, at): (&[u8], At<'_>),
        (keys, source): (&mut [u16], &KeySource<'_>),
        room: Room<'r, W>,
    ) -> Result<&'r mut [W]> {
        Ok(match (self, at) {
            (Self::Whole(stream), _) => at.read(stream, bytes, room)?,
            (Self::Grouped(groups), At::Run(start, count)) => match groups.bits.min(W::BITS) {
                8 => groups.widen(&groups.merge::<u8>(bytes, start, keys, count)?, room),
                16 => groups.widen(&groups.merge::<u16>(bytes, start, keys, count)?, room),
                32 => groups.widen(&groups.merge::<u32>(bytes, start, keys, count)?, room),
                _ => groups.widen(&groups.merge::<u64>(bytes, start, keys, count)?, room),
            },
            (Self::Grouped(groups), At::List(positions)) => {
                room.mapped(&groups.gather(bytes, positions, source)?, |word| W::low(groups.value(word)))
            }
        })
    }
}

impl Groups {
    fn block_start(&self, position: usize) -> usize {
        position >> self.block_log << self.block_log
    }

    fn value(&self, stored: u64) -> u64 {
        (stored & low_mask(self.bits)).wrapping_add(self.base)
    }

    fn widen<'r, N: Word, W: Word>(&self, narrow: &[N], room: Room<'r, W>) -> &'r mut [W] {
        let base = W::low(self.base);
        room.mapped(narrow, move |word| W::low(word.into()).plus(base))
    }

    fn groups_of(&self, keys: &mut [u16]) -> Scratch<u8> {
        let mut groups = Scratch::of(keys.len());
        look_up_all(&self.of_key, keys, &mut groups);
        groups
    }

    /// Where the stream of `group` holds its first value from position `start` on. `lead` are the groups before that.
    #[inline]
    fn place(&self, group: u8, start: usize, lead: &[u8]) -> usize {
        let earlier: u16 = accelerated(
            #[inline(always)]
            || lead.iter().map(|&other| u16::from(other == group)).sum(),
        );
        self.streams[usize::from(group)].1[start >> self.block_log] as usize + usize::from(earlier)
    }

    /// The group of each value, once point reads, with `reads` more, have cost about as much as finding them all.
    fn index_for(&self, reads: usize, source: &KeySource<'_>) -> Result<Option<&[u8]>> {
        if self.index.get().is_none() && self.reads.fetch_add(reads, Relaxed) + reads < (self.len / 2) >> self.block_log
        {
            return Ok(None);
        }
        let index = self.index.get_or_try_init(|| {
            let mut index = Vec::with_capacity(self.len);
            for start in (0..self.len).step_by(INDEX_STEP) {
                index
                    .extend_from_slice(&self.groups_of(&mut source(At::Run(start, INDEX_STEP.min(self.len - start)))?));
            }
            Ok::<_, Error>(index)
        });
        index.map(|index| Some(&index[..]))
    }

    /// The group of the value at `position`, and its place there.
    fn locate(&self, position: usize, index: Option<&[u8]>, source: &KeySource<'_>) -> Result<(u8, usize)> {
        let first = self.block_start(position);
        let found;
        let groups = match index {
            Some(index) => &index[first..=position],
            None => {
                found = self.groups_of(&mut source(At::Run(first, position + 1 - first))?);
                &found[..]
            }
        };
        let (lead, group) = (&groups[..position - first], groups[position - first]);
        Ok((group, self.place(group, position, lead)))
    }

    /// The stored words at `positions`.
    fn gather(&self, bytes: &[u8], positions: &[u32], source: &KeySource<'_>) -> Result<Scratch> {
        let (index, count) = (self.index_for(positions.len(), source)?, positions.len());
        let (mut groups, mut places) = (Scratch::<u8>::of(count), Scratch::<u32>::of(count));
        for (&position, (group, place)) in positions.iter().zip(groups.iter_mut().zip(&mut *places)) {
            (*group, *place) = self.locate(position as usize, index, source).map(|(group, at)| (group, at as u32))?;
        }
        let (mut words, mut members) = (Scratch::new(count), Scratch::new(count.div_ceil(64)));
        for (group, (stream, _)) in (0u8..).zip(&self.streams) {
            equal_mask(&groups, group, &mut members);
            scatter(&members, &stream.gathered(bytes, &compact(&places, &members))?, None, &mut words);
        }
        Ok(words)
    }

    fn merge<N: Word>(&self, bytes: &[u8], start: usize, keys: &mut [u16], count: usize) -> Result<Scratch<N>> {
        let groups = self.groups_of(keys);
        let (lead, wanted) = groups.split_at(keys.len() - count);
        let (mut merged, mut members) = (Scratch::of(count), Scratch::new(count.div_ceil(64)));
        for (group, (stream, _)) in (0u8..).zip(&self.streams) {
            equal_mask(wanted, group, &mut members);
            let found = count_ones(&members);
            if found > 0 {
                let values = stream.read_padded(bytes, self.place(group, start, lead), found)?;
                scatter(&members, &values, None, &mut merged);
            }
        }
        Ok(merged)
    }
}
