//! Bytes of a remote file that were fetched together, ahead of the reads that need them.

use std::ops::Range;
use std::sync::{Arc, Weak};

use arc_swap::ArcSwap;

use crate::store::fs::File;
use crate::{Error, Result};

/// Ranges this close are asked for as one, since a request costs more than that many bytes.
const MAX_GAP: u64 = 4 << 10;

/// The answer to one call: runs of bytes, each with its offset, ascending.
#[derive(Default)]
pub(super) struct Fetched(Vec<(u64, Vec<u8>)>);

impl Fetched {
    /// Fetches ranges that lie inside the file, in any order.
    pub fn from(file: &dyn File, mut ranges: Vec<Range<u64>>) -> Result<Self> {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, run| {
            let joins = next.start <= run.end + MAX_GAP;
            if joins {
                run.end = run.end.max(next.end);
            }
            joins
        });
        let parts =
            if ranges.is_empty() { Vec::new() } else { file.read_ranges(&ranges).map_err(Error::reading_store)? };
        Ok(Self(ranges.iter().map(|range| range.start).zip(parts).collect()))
    }

    pub fn get(&self, range: &Range<u64>) -> Option<&[u8]> {
        self.run_from(range.start)?.get(..usize::try_from(range.end - range.start).ok()?)
    }

    /// The bytes from an offset up to the next gap.
    fn run_from(&self, offset: u64) -> Option<&[u8]> {
        let (start, bytes) = self.0[..self.0.partition_point(|(start, _)| *start <= offset)].last()?;
        bytes.get(usize::try_from(offset - start).ok()?..)
    }

    /// Only the bytes before `end`.
    pub fn before(&self, end: u64) -> Self {
        let cut = |(start, bytes): &(u64, Vec<u8>)| {
            (*start, bytes[..end.saturating_sub(*start).min(bytes.len() as u64) as usize].to_vec())
        };
        Self(self.0.iter().map(cut).collect())
    }
}

/// What has been fetched of one file. Each answer lasts as long as whoever asked for it holds it.
#[derive(Default)]
pub(super) struct AtHand {
    /// The file's two ends, as they were when it was opened. Its last checkpoint and its indexes are likely in there.
    pub ends: ArcSwap<Fetched>,
    held: ArcSwap<Vec<Weak<Fetched>>>,
}

impl AtHand {
    pub fn hold(&self, fetched: Fetched) -> Arc<Fetched> {
        let fetched = Arc::new(fetched);
        self.held.rcu(|held| {
            let alive = held.iter().filter(|other| other.strong_count() > 0).cloned();
            Vec::from_iter(alive.chain([Arc::downgrade(&fetched)]))
        });
        fetched
    }

    /// If one of the file's ends has the range, all of that end from there on.
    pub fn copy_at_least(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let ends = self.ends.load();
        ends.get(&range).and(ends.run_from(range.start)).map(<[u8]>::to_vec)
    }

    /// A copy, so that an opened chunk does not keep a whole answer alive.
    pub fn copy(&self, range: &Range<u64>) -> Option<Vec<u8>> {
        let held = self.held.load();
        let mut answers = held.iter().filter_map(Weak::upgrade).chain([self.ends.load_full()]);
        answers.find_map(|fetched| fetched.get(range).map(<[u8]>::to_vec))
    }
}
