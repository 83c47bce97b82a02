//! A scan cut into parts, for an engine that has threads or processes of its own.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Frames, Scan, ScanPlan, ScanSpec};
use crate::frame::{Frame, PieceSource};
use crate::{Error, Result};

/// One part of a [`Scan`], from [`Scan::partitions`]. It is read on the thread that asks, and never uses the pool.
///
/// A partition of a store's snapshot can be sent to another process: see [`Partition::to_bytes`].
#[derive(Debug, Clone)]
#[must_use = "a partition does nothing until it is read"]
pub struct Partition(Scan);

impl Scan {
    /// Cuts the scan into at least one and at most `count` partitions, which in turn give what it gives.
    ///
    /// They are whole row groups, as far as the scan's range allows, and cover about as many rows each. A scan that must
    /// test rows to find where its limit ends is one partition.
    ///
    /// ```
    /// use newchunk::{Column, Frame, col};
    ///
    /// let frame = Frame::new([Column::from_slice("id", &Vec::from_iter(0..200_000))?])?;
    /// let mut total = 0;
    /// for partition in frame.scan().filter(col("id").ge(100)).partitions(2)? {
    ///     total += std::thread::spawn(move || partition.scan().count()).join().unwrap()?;
    /// }
    /// assert_eq!(total, 199_900);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn partitions(&self, count: usize) -> Result<Vec<Partition>> {
        if count == 0 {
            return Err(Error::invalid("a scan has at least one partition"));
        }
        ScanPlan::new(self)?;
        let whole = Self { uses_pool: false, ..self.clone() };
        let tests_rows = self.spec.filter.is_some()
            || self.spec.hint.is_some()
            || (self.spec.take.is_some() && self.spec.rows.is_some());
        if self.spec.limit.is_some() && tests_rows {
            return Ok(vec![Partition(whole)]);
        }
        let unlimited = Self { spec: ScanSpec { limit: None, ..whole.spec }, ..whole };
        let mut parts: Vec<Self> = match &self.spec.take {
            Some(rows) => {
                let kept = self.within_limit(0..rows.len() as u64);
                let rows = &rows[kept.start as usize..kept.end as usize];
                let part = |rows: &[u64]| unlimited.clone().take(rows.iter().copied());
                if rows.is_empty() {
                    vec![part(rows)]
                } else {
                    rows.chunks(rows.len().div_ceil(count)).map(part).collect()
                }
            }
            None => self.ranges(count).into_iter().map(|rows| unlimited.clone().rows(rows)).collect(),
        };
        if self.spec.is_reversed {
            parts.reverse();
        }
        Ok(parts.into_iter().map(Partition).collect())
    }

    /// What the limit leaves of a range, all of which the scan would otherwise give.
    fn within_limit(&self, range: Range<u64>) -> Range<u64> {
        let len = self.spec.limit.unwrap_or(u64::MAX).min(range.end - range.start);
        if self.spec.is_reversed { range.end - len..range.end } else { range.start..range.start + len }
    }

    /// The scan's rows in ascending ranges. Each row group goes to the share in which its middle lies.
    fn ranges(&self, count: usize) -> Vec<Range<u64>> {
        let layout = self.source.layout();
        let all = self.within_limit(self.spec.rows.clone().unwrap_or(0..layout.len()));
        let mut shares: Vec<(u128, Range<u64>)> = Vec::new();
        for (group, live) in layout.overlaps(all.clone()).filter(|(_, live)| !live.is_empty()) {
            let rows = layout.start(group) + u64::from(live.start)..layout.start(group) + u64::from(live.end);
            let middle = rows.start.midpoint(rows.end) - all.start;
            let share = u128::from(middle) * count as u128 / u128::from(all.end - all.start);
            match shares.last_mut() {
                Some((last, range)) if *last == share => range.end = rows.end,
                _ => shares.push((share, rows)),
            }
        }
        if shares.is_empty() { vec![all] } else { shares.into_iter().map(|(_, rows)| rows).collect() }
    }
}

impl Partition {
    /// The partition as a scan, which also stays on the thread that runs it.
    pub fn scan(&self) -> Scan {
        self.0.clone()
    }

    pub(crate) fn source(&self) -> &dyn PieceSource {
        &*self.0.source
    }

    /// The row groups that it may read, ascending.
    pub(crate) fn groups(&self) -> Result<Vec<usize>> {
        let (layout, spec) = (self.source().layout(), &self.0.spec);
        let groups: BTreeSet<usize> = match &spec.take {
            Some(rows) => rows.iter().map(|&row| Ok(layout.locate(row)?.0)).collect::<Result<_>>()?,
            None => layout.overlaps(spec.rows.clone().unwrap_or(0..layout.len())).map(|(group, _)| group).collect(),
        };
        Ok(groups.into_iter().collect())
    }

    pub(crate) fn spec(&self) -> ScanSpec {
        self.0.spec.clone()
    }

    pub(crate) fn from_spec(table: &Frame, spec: ScanSpec) -> Self {
        Self(Scan { spec, uses_pool: false, ..table.scan() })
    }
}

impl IntoIterator for Partition {
    type Item = Result<Frame>;
    type IntoIter = Frames;

    fn into_iter(self) -> Frames {
        self.0.into_iter()
    }
}
