//! The rows that a call names, sorted into row groups.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::frame::Layout;
use crate::vector::Rows;
use crate::{Error, Result};

/// The rows that a call names in one group, in the order in which it names them.
pub(super) struct GroupRows {
    pub group: usize,
    pub stored: Rows<'static>,
    pub sources: Sources,
}

/// For each of some rows, which of the caller's values it gets.
pub(super) enum Sources {
    /// One after the other, from this one on.
    From(u64),
    Listed(Vec<u64>),
}

/// Turns the row of a refused value, which is counted among `rows`, into that row.
pub(super) fn among(rows: &[u64]) -> impl Fn(Error) -> Error {
    |error| match error.refused_row().and_then(|nth| rows.get(nth as usize)) {
        Some(&row) => error.at_row(row),
        None => error,
    }
}

impl GroupRows {
    /// The `nth` of `rows` gets the value `source(nth)`.
    pub fn of_list(layout: &Layout, rows: &[u64], source: impl Fn(usize) -> u64) -> Result<Vec<Self>> {
        let (mut groups, mut next) = (BTreeMap::<usize, (Vec<u32>, Vec<u64>)>::new(), 0);
        while let Some(&first) = rows.get(next) {
            let index = layout.locate(first)?.0;
            let (group, range) = (&layout.groups()[index], layout.rows(index));
            let run = next..next + rows[next..].iter().take_while(|row| range.contains(row)).count();
            let (stored, sources) = groups.entry(index).or_default();
            stored.extend(rows[run.clone()].iter().map(|row| group.stored_row((row - range.start) as u32)));
            next = run.end;
            sources.extend(run.map(&source));
        }
        let of_group = |(group, (stored, sources)): (usize, (Vec<u32>, _))| Self {
            group,
            stored: Rows::List(stored.into()),
            sources: Sources::Listed(sources),
        };
        Ok(groups.into_iter().map(of_group).collect())
    }

    /// The first of `rows` gets the first value.
    pub fn of_range(layout: &Layout, rows: Range<u64>) -> Result<Vec<Self>> {
        layout.check_range(&rows)?;
        let of_group = |(group, live): (usize, Range<u32>)| Self {
            group,
            sources: Sources::From(layout.start(group) + u64::from(live.start) - rows.start),
            stored: layout.groups()[group].rows_of(live),
        };
        Ok(layout.overlaps(rows.clone()).map(of_group).collect())
    }
}
