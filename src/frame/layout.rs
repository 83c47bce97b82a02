//! The row groups that a table's columns share, and the rows deleted from them.

use std::ops::Range;
use std::sync::Arc;

use bitvec::prelude::*;

use crate::vector::Rows;
use crate::{Error, Result};

/// One row group. Its *stored* rows are those in its pieces; its *live* rows are those that are not deleted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Group {
    stored: u32,
    live: u32,
    deleted: Option<Arc<Deleted>>,
}

#[derive(Debug, PartialEq, Eq)]
struct Deleted {
    /// Aligned to its first word, with the spare bits of the last word set.
    mask: BitVec<u64>,
    /// The live rows before each word of the mask.
    live_before: Vec<u32>,
}

impl Group {
    pub(crate) fn new(rows: u32) -> Self {
        Self { stored: rows, live: rows, deleted: None }
    }

    /// A group of `mask.len()` stored rows, less those that are set.
    pub(super) fn without(mut mask: BitVec<u64>) -> Self {
        mask.force_align();
        mask.set_uninitialized(true);
        let mut live = 0;
        let count_before = |word: &u64| {
            live += word.count_zeros();
            live - word.count_zeros()
        };
        let live_before = mask.as_raw_slice().iter().map(count_before).collect();
        let stored = mask.len() as u32;
        Self { stored, live, deleted: (live < stored).then(|| Arc::new(Deleted { mask, live_before })) }
    }

    pub(crate) fn stored(&self) -> u32 {
        self.stored
    }

    pub(crate) fn live(&self) -> u32 {
        self.live
    }

    pub(crate) fn deleted(&self) -> Option<&BitSlice<u64>> {
        self.deleted.as_ref().map(|deleted| deleted.mask.as_bitslice())
    }

    /// The stored row of a live row, which must exist.
    pub(crate) fn stored_row(&self, live: u32) -> u32 {
        let Some(deleted) = &self.deleted else { return live };
        let word = deleted.live_before.partition_point(|&before| before <= live) - 1;
        let mut bits = !deleted.mask.as_raw_slice()[word];
        for _ in deleted.live_before[word]..live {
            bits &= bits - 1;
        }
        word as u32 * 64 + bits.trailing_zeros()
    }

    /// The live rows before a stored row, which must exist.
    pub(crate) fn live_row(&self, stored: u32) -> u32 {
        let Some(deleted) = &self.deleted else { return stored };
        let word = stored as usize / 64;
        deleted.live_before[word] + (!deleted.mask.as_raw_slice()[word] & ((1 << (stored % 64)) - 1)).count_ones()
    }

    /// The stored rows of the given live rows.
    pub(crate) fn rows_of(&self, live: Range<u32>) -> Rows<'static> {
        match self.deleted {
            Some(_) => Rows::of_mask(&self.mask_of(live)),
            None => Rows::Range(live.start as usize..live.end as usize),
        }
    }

    /// A bit for each stored row, set for the given live rows. Aligned, with the spare bits clear.
    pub(super) fn mask_of(&self, live: Range<u32>) -> BitVec<u64> {
        let mut mask = bitvec![u64, Lsb0; 0; self.stored as usize];
        if !live.is_empty() {
            mask[self.stored_row(live.start) as usize..=self.stored_row(live.end - 1) as usize].fill(true);
        }
        if let Some(deleted) = &self.deleted {
            mask.as_raw_mut_slice().iter_mut().zip(deleted.mask.as_raw_slice()).for_each(|(word, gone)| *word &= !gone);
        }
        mask
    }
}

/// The row groups of a table, in order. Row numbers count live rows. A group may be empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    groups: Vec<Group>,
    /// The row after each group.
    ends: Vec<u64>,
}

impl Layout {
    pub(crate) fn len(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(crate) fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The first row of a group, or the length for the group after the last.
    pub(crate) fn start(&self, group: usize) -> u64 {
        group.checked_sub(1).map_or(0, |previous| self.ends[previous])
    }

    pub(crate) fn rows(&self, group: usize) -> Range<u64> {
        self.start(group)..self.ends[group]
    }

    pub(crate) fn push(&mut self, rows: u32) {
        self.push_group(Group::new(rows));
    }

    pub(crate) fn push_group(&mut self, group: Group) {
        self.ends.push(self.len() + u64::from(group.live));
        self.groups.push(group);
    }

    pub(crate) fn pop(&mut self) {
        self.truncate(self.groups.len().saturating_sub(1));
    }

    pub(crate) fn truncate(&mut self, groups: usize) {
        self.groups.truncate(groups);
        self.ends.truncate(groups);
    }

    /// Replaces the deleted rows of a group.
    pub(crate) fn set_deleted(&mut self, group: usize, mask: BitVec<u64>) -> Result<()> {
        let Group { stored, live, .. } = *self.group(group)?;
        if mask.len() != stored as usize {
            return Err(Error::corrupt("a mask of deleted rows does not fit its row group"));
        }
        self.groups[group] = Group::without(mask);
        let now_live = u64::from(self.groups[group].live);
        self.ends[group..].iter_mut().for_each(|end| *end = *end - u64::from(live) + now_live);
        Ok(())
    }

    fn group(&self, group: usize) -> Result<&Group> {
        self.groups.get(group).ok_or_else(|| Error::out_of_range(group, self.groups.len()))
    }

    /// The group and stored row of a row.
    pub(crate) fn locate(&self, row: u64) -> Result<(usize, u32)> {
        let index = self.ends.partition_point(|&end| end <= row);
        let group = self.groups.get(index).ok_or_else(|| Error::out_of_range(row, self.len()))?;
        Ok((index, group.stored_row((row - self.start(index)) as u32)))
    }

    /// The reverse of [`Layout::locate`], for a stored row that is live.
    pub(crate) fn row_of(&self, group: usize, stored: u32) -> u64 {
        self.start(group) + u64::from(self.groups[group].live_row(stored))
    }

    /// Refuses a range that is reversed or reaches past the end.
    pub(crate) fn check_range(&self, rows: &Range<u64>) -> Result<()> {
        if rows.end > self.len() {
            return Err(Error::out_of_range(rows.end - 1, self.len()));
        }
        if rows.start > rows.end {
            return Err(Error::invalid(format_args!("the rows {rows:?} end before they start")));
        }
        Ok(())
    }

    /// The groups that hold some of the rows, each with those of its live rows.
    pub(crate) fn overlaps(&self, rows: Range<u64>) -> impl Iterator<Item = (usize, Range<u32>)> {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        let reached = (first..self.groups.len()).take_while(move |&group| self.start(group) < rows.end);
        reached.filter_map(move |group| {
            let Range { start, end } = self.rows(group);
            let live = rows.start.saturating_sub(start) as u32..(rows.end.min(end) - start) as u32;
            (!live.is_empty()).then_some((group, live))
        })
    }
}

impl FromIterator<Group> for Layout {
    fn from_iter<I: IntoIterator<Item = Group>>(groups: I) -> Self {
        let mut layout = Self::default();
        groups.into_iter().for_each(|group| layout.push_group(group));
        layout
    }
}
