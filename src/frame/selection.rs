//! Chosen rows of a table, sorted into its row groups.

use std::ops::Range;

use bitvec::prelude::*;

use super::piece::Access;
use super::{Layout, Piece, Vector};
use crate::chunk::Rows;
use crate::codecs::kernels::accelerated;
use crate::{DType, Result};

/// Ascending stored rows of one group.
#[derive(Debug, Clone)]
pub(super) enum Picked {
    Range(Range<usize>),
    List(Vec<u32>),
}

impl Picked {
    /// The set bits of an aligned mask whose spare bits are clear.
    pub(super) fn of_mask(mask: &BitVec<u64>) -> Self {
        let (count, first) = (mask.count_ones(), mask.first_one().unwrap_or(0));
        if mask[first..first + count].all() {
            return Self::Range(first..first + count);
        }
        let mut list = Vec::with_capacity(count);
        accelerated(
            #[inline(always)]
            || {
                for (&word, start) in mask.as_raw_slice().iter().zip((0u32..).step_by(64)) {
                    let mut bits = word;
                    list.extend((0..word.count_ones()).map(|_| {
                        let row = start + bits.trailing_zeros();
                        bits &= bits - 1;
                        row
                    }));
                }
            },
        );
        Self::List(list)
    }

    pub(super) fn rows(&self) -> Rows<'_> {
        match self {
            Self::Range(range) => Rows::Range(range.clone()),
            Self::List(list) => Rows::List(list),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        let (range, list) = match self {
            Self::Range(range) => (range.start as u32..range.end as u32, &[][..]),
            Self::List(list) => (0..0, &list[..]),
        };
        range.chain(list.iter().copied())
    }
}

/// Rows in any order. They are read group by group in ascending order, and then put in the order asked for.
#[derive(Debug, Clone)]
pub(super) struct Selection {
    pub(super) runs: Vec<(usize, Picked)>,
    /// For each row asked for, its place among those read.
    pub(super) order: Option<Vec<u32>>,
    pub(super) len: usize,
    pub(super) access: Access,
}

impl Selection {
    pub(super) fn of_runs(runs: Vec<(usize, Picked)>) -> Self {
        let len = runs.iter().map(|(_, picked)| picked.rows().len()).sum();
        Self { runs, order: None, len, access: Access::Scan }
    }

    /// The range must be in bounds.
    pub(super) fn of_range(layout: &Layout, rows: Range<u64>) -> Self {
        let run = |(index, live): (usize, Range<u32>)| match &layout.groups()[index] {
            group if group.deleted().is_some() => (index, Picked::of_mask(&group.mask_of(live))),
            _ => (index, Picked::Range(live.start as usize..live.end as usize)),
        };
        Self::of_runs(layout.overlaps(rows).map(run).collect())
    }

    pub(super) fn of_rows(layout: &Layout, rows: &[u64]) -> Result<Self> {
        let mut sorted = Vec::new();
        let order = (!rows.is_sorted()).then(|| {
            let mut numbered: Vec<(u64, u32)> = rows.iter().copied().zip(0..).collect();
            numbered.sort_unstable();
            let mut order = vec![0; rows.len()];
            numbered.iter().zip(0..).for_each(|(&(_, asked), read)| order[asked as usize] = read);
            sorted = numbered.into_iter().map(|(row, _)| row).collect();
            order
        });
        let mut rest = if order.is_some() { &sorted[..] } else { rows };
        let mut runs = Vec::new();
        while let Some(&first) = rest.first() {
            let (index, _) = layout.locate(first)?;
            let (group, Range { start, end }) = (&layout.groups()[index], layout.rows(index));
            let inside;
            (inside, rest) = rest.split_at(rest.partition_point(|&row| row < end));
            runs.push((index, Picked::List(inside.iter().map(|row| group.stored_row((row - start) as u32)).collect())));
        }
        Ok(Self { runs, order, len: rows.len(), access: Access::Point })
    }

    pub(super) fn row_numbers(&self, layout: &Layout) -> Vec<u64> {
        let mut rows = Vec::with_capacity(self.len);
        for (index, picked) in &self.runs {
            let (group, start) = (&layout.groups()[*index], layout.start(*index));
            rows.extend(picked.iter().map(|stored| start + u64::from(group.live_row(stored))));
        }
        match &self.order {
            Some(order) => order.iter().map(|&read| rows[read as usize]).collect(),
            None => rows,
        }
    }

    /// Decodes these rows of the column whose pieces `piece` gives.
    pub(super) fn read(&self, dtype: &DType, piece: &dyn Fn(usize) -> Result<Piece>) -> Result<Vector<'static>> {
        let mut out = Vector::without_labels(dtype);
        out.reserve(self.len)?;
        for (group, picked) in &self.runs {
            piece(*group)?.read_into(&picked.rows(), self.access, &mut out)?;
        }
        match &self.order {
            Some(order) => out.gather(order),
            None => Ok(out),
        }
    }
}
