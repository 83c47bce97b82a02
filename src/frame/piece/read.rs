//! Decodes rows of a piece into a vector.

use std::borrow::Cow;
use std::slice::Iter;

use super::leaf::Positions;
use super::{Access, Leaf, Piece};
use crate::chunk::{Chunk, Rows};
use crate::frame::vector::{scaled, typed};
use crate::frame::{Data, Vector};
use crate::limits::MAX_BATCH_BYTES;
use crate::{DType, Error, Result, Value};

impl Piece {
    pub(crate) fn value(&self, row: u32) -> Result<Value> {
        if let Some(value) = self.patch_at(row) {
            return Ok(value.clone());
        }
        if let [leaf] = self.leaves()
            && leaf.chunk_count() == 1
            && !self.dtype().is_nested()
        {
            return leaf.open(0, Access::Point)?.value(row as usize);
        }
        let mut one = Vector::without_labels(self.dtype());
        self.read_into(&Rows::List(&[row]), Access::Point, &mut one)?;
        one.value(0)
    }

    fn patch_at(&self, row: u32) -> Option<&Value> {
        self.patches().binary_search_by_key(&row, |patch| patch.0).ok().map(|index| &self.patches()[index].1)
    }

    /// The chunk that is the whole piece, if there is one.
    pub(in crate::frame) fn plain_chunk(&self, access: Access) -> Result<Option<Cow<'_, Chunk>>> {
        self.is_plain().then(|| self.leaves()[0].open(0, access)).transpose()
    }

    pub(crate) fn read(&self, rows: &Rows<'_>) -> Result<Vector<'static>> {
        let mut out = Vector::without_labels(self.dtype());
        out.reserve(rows.len())?;
        self.read_into(rows, Access::Scan, &mut out)?;
        Ok(out)
    }

    /// Decodes rows onto the end of `out`.
    pub(in crate::frame) fn read_into(&self, rows: &Rows<'_>, access: Access, out: &mut Vector<'_>) -> Result<()> {
        if let Some(chunk) = self.plain_chunk(access)? {
            return out.append_chunk(&chunk, rows);
        }
        let read = |out: &mut Vector<'_>| assemble(&mut self.leaves().iter(), &Positions::Rows(rows), access, out);
        let patches = self.patches_among(rows);
        if patches.is_empty() || matches!(out.data, Data::Fixed(_)) {
            let first = out.len;
            read(out)?;
            return patches.into_iter().try_for_each(|(index, value)| out.set_fixed(first + index, value));
        }
        let mut stale = Vector::without_labels(self.dtype());
        read(&mut stale)?;
        let mut copied = 0;
        for (index, value) in patches {
            out.extend_data(&stale, copied..index)?;
            out.push_exact(value)?;
            copied = index + 1;
        }
        out.extend_data(&stale, copied..stale.len)
    }

    /// The patched rows among `rows`: their places there, in order, and their values.
    fn patches_among(&self, rows: &Rows<'_>) -> Vec<(usize, &Value)> {
        match rows {
            _ if self.patches().is_empty() => Vec::new(),
            Rows::Range(range) => {
                let inside = self.patches().iter().filter(|(row, _)| range.contains(&(*row as usize)));
                inside.map(|(row, value)| (*row as usize - range.start, value)).collect()
            }
            Rows::List(list) => {
                list.iter().enumerate().filter_map(|(index, &row)| Some((index, self.patch_at(row)?))).collect()
            }
        }
    }
}

/// Appends `rows` of the next leaves to `out`, whose type says how many leaves that takes.
fn assemble(leaves: &mut Iter<'_, Leaf>, rows: &Positions<'_>, access: Access, out: &mut Vector<'_>) -> Result<()> {
    let mut next_leaf = || leaves.next().ok_or_else(|| Error::corrupt("a column lacks a leaf"));
    let first = next_leaf()?;
    out.reserve(rows.len())?;
    let (items, children) = match &mut out.data {
        Data::Fixed(_) | Data::Bytes { .. } => return first.read(rows, access, out),
        Data::Records { repeat, children } => {
            (Positions::of_ranges(rows.ranges().iter().map(|range| scaled(range.clone(), *repeat))), children)
        }
        Data::Lists { offsets, children } => (read_offsets(next_leaf()?, rows, access, offsets.to_mut())?, children),
    };
    children.iter_mut().try_for_each(|child| assemble(leaves, &items, access, child))?;
    let mut presence = Vector::without_labels(&DType::Bool);
    first.read(rows, access, &mut presence)?;
    out.count_rows(presence.len, presence.na);
    Ok(())
}

/// Appends the offsets of some lists to `offsets`, and returns where their items are.
fn read_offsets(
    leaf: &Leaf,
    rows: &Positions<'_>,
    access: Access,
    offsets: &mut Vec<u32>,
) -> Result<Positions<'static>> {
    // A run of lists starts where the list before it ends.
    let runs = rows.ranges();
    let runs = || runs.iter().filter(|run| !run.is_empty());
    let mut ends = Vector::without_labels(&DType::U32);
    leaf.read(&Positions::of_ranges(runs().map(|run| run.start.saturating_sub(1)..run.end)), access, &mut ends)?;
    let ends = typed::<u32>(ends.fixed_bytes());
    let mut ends = &ends[..];
    let mut items = Vec::new();
    for run in runs() {
        let start = if run.start == 0 { 0 } else { ends.split_off_first().copied().unwrap_or(0) };
        let run_ends;
        (run_ends, ends) = ends.split_at(run.len());
        if run_ends[0] < start || !run_ends.is_sorted() {
            return Err(Error::corrupt("a list ends before it starts"));
        }
        let (base, end) = (offsets[offsets.len() - 1], run_ends[run.len() - 1]);
        Error::check_limit(
            "the number of items in a batch",
            u64::from(base) + u64::from(end - start),
            MAX_BATCH_BYTES,
        )?;
        offsets.extend(run_ends.iter().map(|end| end - start + base));
        items.push(start as usize..end as usize);
    }
    Ok(Positions::of_ranges(items.into_iter()))
}
