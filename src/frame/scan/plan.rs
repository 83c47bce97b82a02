//! Works out which rows a scan gives, one step at a time.

use std::ops::Range;

use bitvec::prelude::*;

use super::Scan;
use crate::cache::Held;
use crate::frame::fetch::{ReadAhead, Wanted, fetch_rows};
use crate::frame::filter::{LookUp, Predicate};
use crate::frame::group::GroupRead;
use crate::frame::piece::{Access, OpenChunks};
use crate::frame::selection::Selection;
use crate::frame::{Filter, PieceSource};
use crate::limits::{DEFAULT_CHUNK_ROWS, GROUP_BYTES};
use crate::threads::{Effort, groups_in_flight, try_map};
use crate::vector::{Rows, child_repeat, child_types};
use crate::{DType, Result};

/// How many row groups of a remote table are fetched in one call.
const REMOTE_STEPS: usize = 16;

/// A scan whose names and rows have been checked. Each step chooses the rows of one batch.
pub(super) struct ScanPlan {
    pub(super) scan: Scan,
    /// The position in the source of each output column.
    pub(super) columns: Vec<usize>,
    filter: Option<Predicate>,
    hint: Option<Predicate>,
    /// What indexes can tell of the filter, or else of the hint.
    look_up: Option<LookUp>,
    looks_up_hint: bool,
    steps: Steps,
    /// For a remote table, the columns that each step reads by itself, which are fetched for several steps at once.
    pub(super) fetched_first: Vec<usize>,
}

enum Steps {
    /// A group, and some of its live rows.
    Groups(Vec<(usize, Range<u32>)>),
    /// This many of the rows to take.
    Take(usize),
}

/// Where in a row group the filter may be true.
enum Search {
    RuledOut,
    /// In these stored rows.
    Among(Vec<u32>),
    Everywhere,
}

/// The bits of a mask that are set for `rows`.
fn only(mask: &BitSlice<u64>, rows: &[u32]) -> BitVec<u64> {
    let mut kept = bitvec![u64, Lsb0; 0; mask.len()];
    rows.iter().for_each(|&row| kept.set(row as usize, mask[row as usize]));
    kept
}

/// How far a plan has got.
pub(super) struct Cursor {
    steps: Range<usize>,
    /// How many more rows the limit allows.
    remaining: Option<u64>,
    /// For a remote table, the columns that later steps test.
    tested: ReadAhead,
}

impl Cursor {
    pub(super) fn is_at_end(&self) -> bool {
        self.steps.is_empty() || self.remaining == Some(0)
    }

    pub(super) fn next_step(&self) -> usize {
        self.steps.start
    }

    /// A number of steps that doubles each time, so that a reader that stops early has wasted less than it used.
    pub(super) fn cautious_steps(&self) -> usize {
        self.steps.start + 1
    }
}

/// A guess at the decoded size of a value.
fn usual_size(dtype: &DType) -> usize {
    let children = || child_types(dtype).into_iter().map(usual_size).fold(0, usize::saturating_add);
    match dtype.width() {
        Some(width) => width,
        None if dtype.is_nested() => children().saturating_mul(child_repeat(dtype).unwrap_or(4)),
        None => 24,
    }
}

impl ScanPlan {
    pub(super) fn new(scan: &Scan) -> Result<Self> {
        scan.on_its_threads(|| Self::checked(scan)).map_err(|error| scan.source.locate_error(error))
    }

    fn checked(scan: &Scan) -> Result<Self> {
        let (source, layout) = (&*scan.source, scan.source.layout());
        let columns = scan.positions()?;
        let range = scan.spec.rows.clone().unwrap_or(0..layout.len());
        layout.check_range(&range)?;
        let steps = match &scan.spec.take {
            None => Steps::Groups(layout.overlaps(range).collect()),
            Some(rows) => {
                rows.iter().max().map(|&row| layout.locate(row)).transpose()?;
                // Every step may decode each chunk once, so steps are as large as memory allows.
                let sizes = columns.iter().map(|&column| usual_size(source.schema().fields()[column].dtype()));
                let size = if rows.len() > 1 { sizes.fold(size_of::<u64>(), usize::saturating_add) } else { 1 };
                Steps::Take((GROUP_BYTES / size).max(1))
            }
        };
        let mut fetched_first = Vec::new();
        if source.is_remote() {
            scan.spec.filter.iter().for_each(|filter| filter.list_columns(source.schema(), &mut fetched_first));
            let mut indexed = fetched_first.clone();
            scan.spec.hint.iter().for_each(|hint| hint.list_columns(source.schema(), &mut indexed));
            source.open_columns(&indexed)?;
        }
        let bind = |filter: &Option<Filter>| filter.as_ref().map(|filter| Predicate::bind(filter, source)).transpose();
        let (filter, hint) = (bind(&scan.spec.filter)?, bind(&scan.spec.hint)?);
        let look_up = |predicate: &Option<Predicate>, is_hint| {
            LookUp::of(predicate.as_ref().filter(|_| scan.spec.skipping)?, source, is_hint)
        };
        let of_filter = look_up(&filter, false);
        let (looks_up_hint, look_up) = (of_filter.is_none(), of_filter.or_else(|| look_up(&hint, true)));
        Ok(Self { scan: scan.clone(), columns, filter, hint, look_up, looks_up_hint, steps, fetched_first })
    }

    pub(super) fn source(&self) -> &dyn PieceSource {
        &*self.scan.source
    }

    pub(super) fn steps(&self) -> usize {
        match &self.steps {
            Steps::Groups(groups) => groups.len(),
            Steps::Take(step) => self.rows_to_take().len().div_ceil(*step),
        }
    }

    pub(super) fn is_take(&self) -> bool {
        self.scan.spec.take.is_some()
    }

    fn rows_to_take(&self) -> &[u64] {
        self.scan.spec.take.as_ref().map_or(&[], |rows| rows)
    }

    pub(super) fn start(&self) -> Cursor {
        Cursor { steps: 0..self.steps(), remaining: self.scan.spec.limit, tested: ReadAhead::default() }
    }

    /// Passes the rows of each step that has any to `map`, in parallel, and returns the results in order.
    pub(super) fn map_selections<T: Send>(&self, map: &(dyn Fn(Selection) -> T + Sync)) -> Result<Vec<T>> {
        self.scan.on_its_threads(|| {
            let (mut cursor, mut all) = (self.start(), Vec::new());
            while !cursor.is_at_end() {
                all.append(&mut self.map_next(&mut cursor, usize::MAX, map)?);
            }
            Ok(all)
        })
    }

    /// As [`ScanPlan::map_selections`], for up to `most` more steps.
    pub(super) fn map_next<T: Send>(
        &self,
        cursor: &mut Cursor,
        mut most: usize,
        map: &(dyn Fn(Selection) -> T + Sync),
    ) -> Result<Vec<T>> {
        if cursor.remaining.is_some() {
            most = most.min(cursor.cautious_steps()).min(groups_in_flight(1));
        }
        if self.source().is_remote() {
            most = most.min(REMOTE_STEPS);
        }
        let steps = cursor.steps.start..cursor.steps.start + most.min(cursor.steps.len());
        cursor.steps.start = steps.end;
        if self.look_up.is_none() {
            self.read_ahead(&mut cursor.tested, &self.fetched_first, steps.clone())?;
        }
        let _held = self.fetch_for(steps.clone())?;
        let effort = match (&self.look_up, &self.filter) {
            (Some(_), _) => Effort::Unknown,
            (None, Some(_)) => Effort::Values(steps.len() * DEFAULT_CHUNK_ROWS / 8),
            (None, None) => Effort::Values(0),
        };
        let Some(remaining) = &mut cursor.remaining else {
            let mapped = try_map(steps, effort, &|step| {
                let rows = self.select(step)?;
                Ok((rows.len > 0).then(|| map(rows)))
            })?;
            return Ok(mapped.into_iter().flatten().collect());
        };
        // A step that fails matters only if the limit is not reached before it.
        let mut kept = Vec::new();
        for rows in try_map(steps, effort, &|step| Ok(self.select(step)))? {
            if *remaining == 0 {
                break;
            }
            let rows = rows?.first(*remaining, self.source().layout())?;
            *remaining -= rows.len as u64;
            if rows.len > 0 {
                kept.push(rows);
            }
        }
        try_map(kept.into_iter(), Effort::Unknown, &|rows| Ok(map(rows)))
    }

    /// For a remote table, starts to fetch some columns for these steps and those after them.
    pub(super) fn read_ahead(&self, ahead: &mut ReadAhead, columns: &[usize], steps: Range<usize>) -> Result<()> {
        if self.is_take() || !self.source().is_remote() {
            return Ok(());
        }
        // A reader that stops early has wasted no more than it used.
        let may_stop = self.scan.spec.limit.is_some() || (steps == (0..1) && self.scan.uses_pool);
        let end = if may_stop { self.steps().min(steps.end + steps.start) } else { self.steps() };
        ahead.of_steps(self.source(), columns, steps.start..end, &|step| self.group_to_read(step))
    }

    /// The group of a step, unless statistics rule it out.
    fn group_to_read(&self, step: usize) -> Option<usize> {
        let Steps::Groups(groups) = &self.steps else { return None };
        let (group, _) = groups[if self.scan.spec.is_reversed { groups.len() - 1 - step } else { step }];
        matches!(self.cannot_match(group), Ok(false)).then_some(group)
    }

    /// Fetches the chunks that these steps will test, in the row groups that statistics and indexes do not rule out.
    fn fetch_for(&self, steps: Range<usize>) -> Result<Vec<Held>> {
        if self.is_take() || !self.source().is_remote() {
            return Ok(Vec::new());
        }
        let mut groups = Vec::from_iter(steps.filter_map(|step| self.group_to_read(step)));
        let (mut held, mut wanted) = (Vec::new(), Wanted::default());
        if let Some(look_up) = &self.look_up {
            look_up.fetch(self.source(), &groups, &mut held)?;
            groups.retain(|&group| look_up.candidates(self.source(), group).is_none_or(|rows| !rows.is_empty()));
        }
        groups.into_iter().for_each(|group| wanted.add_group(self.source(), &self.fetched_first, group));
        held.append(&mut wanted.fetch()?);
        Ok(held)
    }

    /// The rows of a step, in the scan's direction.
    fn select(&self, step: usize) -> Result<Selection> {
        let rows = if self.scan.spec.is_reversed {
            self.select_forwards(self.steps() - 1 - step).map(Selection::reversed)
        } else {
            self.select_forwards(step)
        };
        rows.map_err(|error| self.source().locate_error(error))
    }

    fn select_forwards(&self, step: usize) -> Result<Selection> {
        let layout = self.source().layout();
        match &self.steps {
            Steps::Groups(groups) => {
                let (index, live) = groups[step].clone();
                let (group, opened) = (&layout.groups()[index], OpenChunks::default());
                let access = Access { caches: true, group: Some(&opened), returns: true };
                let rows = match (self.search(index)?, &self.filter) {
                    (Search::RuledOut, _) => Rows::Range(0..0),
                    (_, None) => group.rows_of(live),
                    (Search::Among(rows), Some(_)) => {
                        Rows::of_mask(&self.matching(index, only(&group.mask_of(live), &rows), access)?)
                    }
                    (Search::Everywhere, Some(_)) => {
                        Rows::of_mask(&self.matching(index, group.mask_of(live), access)?)
                    }
                };
                let is_sought = self.filter.is_some();
                Ok(Selection { is_sought, opened: Some(opened), ..Selection::of_groups(vec![(index, rows)]) })
            }
            Steps::Take(size) => {
                let rows = self.rows_to_take().chunks(*size).nth(step).unwrap_or_default();
                if self.filter.is_none() && self.hint.is_none() && self.scan.spec.rows.is_none() {
                    return Selection::of_rows(layout, rows);
                }
                Selection::of_rows(layout, &self.kept(rows)?)
            }
        }
    }

    /// Those of `rows` that are in range and pass the filters.
    fn kept(&self, rows: &[u64]) -> Result<Vec<u64>> {
        let layout = self.source().layout();
        let in_range = |row: &u64| self.scan.spec.rows.as_ref().is_none_or(|range| range.contains(row));
        let mut rows: Vec<u64> = rows.iter().copied().filter(in_range).collect();
        let mut groups = Vec::new();
        let selection = Selection::of_rows(layout, &rows)?;
        let _held = fetch_rows(self.source(), &self.fetched_first, std::slice::from_ref(&selection))?;
        for (index, stored) in selection.groups {
            if !self.rules_out(index)? {
                let mut candidates = bitvec![u64, Lsb0; 0; layout.groups()[index].stored() as usize];
                stored.iter().for_each(|row| candidates.set(row as usize, true));
                groups.push((index, Rows::of_mask(&self.matching(index, candidates, Access::POINT)?)));
            }
        }
        let passing = Selection::of_groups(groups).row_numbers(layout);
        rows.retain(|row| passing.binary_search(row).is_ok());
        Ok(rows)
    }

    pub(super) fn group_read<'a>(&'a self, group: usize, access: Access<'a>) -> GroupRead<'a> {
        GroupRead {
            source: self.source(),
            group,
            access,
            skipping: self.scan.spec.skipping,
            counter: self.scan.counter.as_ref(),
        }
    }

    /// What statistics, and then indexes, leave of a group.
    fn search(&self, group: usize) -> Result<Search> {
        if self.rules_out(group)? {
            return Ok(Search::RuledOut);
        }
        Ok(match self.look_up.as_ref().and_then(|look_up| look_up.candidates(self.source(), group)) {
            Some(rows) if rows.is_empty() => {
                self.scan.counter.iter().for_each(|counter| counter.add_skipped_group());
                Search::RuledOut
            }
            // A hint leaves out whole groups only.
            Some(rows) if !self.looks_up_hint => Search::Among(rows),
            _ => Search::Everywhere,
        })
    }

    /// As [`ScanPlan::cannot_match`], and counts the group if so.
    fn rules_out(&self, group: usize) -> Result<bool> {
        let is_ruled_out = self.cannot_match(group)?;
        self.scan.counter.iter().filter(|_| is_ruled_out).for_each(|counter| counter.add_skipped_group());
        Ok(is_ruled_out)
    }

    /// Whether statistics show that no row of a group is wanted.
    fn cannot_match(&self, group: usize) -> Result<bool> {
        if !self.scan.spec.skipping {
            return Ok(false);
        }
        for (predicate, is_hint) in [(&self.hint, true), (&self.filter, false)] {
            if let Some(predicate) = predicate
                && !predicate.may_match(&self.group_read(group, Access::PASS), is_hint)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn matching(&self, group: usize, candidates: BitVec<u64>, access: Access<'_>) -> Result<BitVec<u64>> {
        match &self.filter {
            Some(filter) => filter.matching(&self.group_read(group, access), candidates),
            None => Ok(candidates),
        }
    }
}
