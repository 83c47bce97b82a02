//! Bytes of a remote file that were fetched together, ahead of the reads that need them.

use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use arc_swap::ArcSwap;

use crate::cache::Held;
use crate::limits::MAX_FETCH_BYTES;
use crate::objects::merged;
use crate::store::fs::File;
use crate::{Error, Result};

/// Ranges this close are asked for as one, since a request costs more than that many bytes.
const MAX_GAP: u64 = 4 << 10;

/// Ranges in any order, as those to ask a file for.
pub(super) fn runs_of(file: &dyn File, ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    // A hosted file has some of its bytes in memory, and a gap between those would cost a request.
    let gap = if file.hosted().is_some() { 0 } else { MAX_GAP };
    merged(ranges, gap)
}

/// The first of some ranges, as many as one call may ask for.
pub(super) fn within_one_fetch(ranges: impl IntoIterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut bytes = 0;
    let fits = |range: &Range<u64>| {
        bytes += range.end - range.start;
        bytes <= MAX_FETCH_BYTES as u64
    };
    ranges.into_iter().take_while(fits).collect()
}

/// The answer to one call: runs of bytes, each with its offset, ascending.
#[derive(Default)]
pub(super) struct Fetched(Vec<(u64, Vec<u8>)>);

impl Fetched {
    /// Fetches what [`runs_of`] gave, which lies inside the file.
    pub fn from(file: &dyn File, runs: Vec<Range<u64>>) -> Result<Self> {
        let parts = if runs.is_empty() { Vec::new() } else { file.read_ranges(&runs).map_err(Error::reading_store)? };
        Ok(Self(runs.iter().map(|range| range.start).zip(parts).collect()))
    }

    /// As [`from`](Self::from), without asking again for the start of a run that is here.
    pub fn updated(&self, file: &dyn File, runs: Vec<Range<u64>>) -> Result<Self> {
        let known = |run: &Range<u64>| {
            let bytes = self.run_from(run.start).unwrap_or_default();
            &bytes[..bytes.len().min((run.end - run.start) as usize)]
        };
        let rest = |run: &Range<u64>| run.start + known(run).len() as u64..run.end;
        let fetched = Self::from(file, runs.iter().map(rest).filter(|rest| !rest.is_empty()).collect())?;
        let whole = |run: &Range<u64>| (run.start, [known(run), fetched.get(&rest(run)).unwrap_or_default()].concat());
        Ok(Self(runs.iter().map(whole).collect()))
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

/// One call, which may still be under way.
struct Call {
    file: Arc<dyn File>,
    runs: Vec<Range<u64>>,
    /// Empty if the call failed. Each read then asks by itself, and reports what goes wrong.
    answer: OnceLock<Fetched>,
    /// A forked child must not wait for its parent's thread.
    process: u32,
}

impl Call {
    fn has(&self, range: &Range<u64>) -> bool {
        let run = self.runs[..self.runs.partition_point(|run| run.start <= range.start)].last();
        run.is_some_and(|run| range.end <= run.end)
            && self.answer.get().map_or_else(|| self.process == std::process::id(), |answer| !answer.0.is_empty())
    }

    /// Makes the call, or waits for the thread that does.
    fn answer(&self) -> &Fetched {
        self.answer.get_or_init(|| Fetched::from(&*self.file, self.runs.clone()).unwrap_or_default())
    }
}

/// What has been fetched of one file. Each answer lasts as long as whoever asked for it holds it.
#[derive(Default)]
pub(super) struct AtHand {
    /// What was fetched to open the file: its two ends, where its last checkpoint and its indexes are likely to be, or
    /// what a hosted one lists.
    pub ends: ArcSwap<Fetched>,
    held: ArcSwap<Vec<Weak<Call>>>,
}

impl AtHand {
    pub fn fetch(&self, file: &Arc<dyn File>, ranges: Vec<Range<u64>>) -> Result<Held> {
        let (call, earlier) = self.plan(file, ranges);
        let answer = Fetched::from(&**file, call.runs.clone())?.into();
        Ok(Arc::new((self.hold(Call { answer, ..call }), earlier)))
    }

    pub fn fetch_ahead(&self, file: &Arc<dyn File>, ranges: Vec<Range<u64>>) -> Held {
        let (call, earlier) = self.plan(file, ranges);
        let call = self.hold(call);
        if !call.runs.is_empty() {
            let call = call.clone();
            // Without a thread, the first read makes the call.
            let _ = std::thread::Builder::new().name("newchunk-ahead".into()).spawn(move || _ = call.answer());
        }
        Arc::new((call, earlier))
    }

    /// A call for those of the ranges that no other has, and the others that have some.
    fn plan(&self, file: &Arc<dyn File>, mut ranges: Vec<Range<u64>>) -> (Call, Vec<Arc<Call>>) {
        let mut earlier = Vec::from_iter(self.held.load().iter().filter_map(Weak::upgrade));
        earlier.retain(|call| ranges.extract_if(.., |range| call.has(range)).count() > 0);
        let runs = runs_of(&**file, ranges);
        (Call { file: file.clone(), runs, answer: OnceLock::new(), process: std::process::id() }, earlier)
    }

    fn hold(&self, call: Call) -> Arc<Call> {
        let call = Arc::new(call);
        self.held.rcu(|held| {
            let alive = held.iter().filter(|other| other.strong_count() > 0).cloned();
            Vec::from_iter(alive.chain([Arc::downgrade(&call)]))
        });
        call
    }

    /// Stops using the answers that reach past `end`.
    pub fn forget_past(&self, end: u64) {
        let is_kept =
            |call: &&Weak<Call>| call.upgrade().is_some_and(|call| call.runs.iter().all(|run| run.end <= end));
        self.held.rcu(|held| Vec::from_iter(held.iter().filter(is_kept).cloned()));
    }

    /// If one of the file's ends has the range, all of that end from there on.
    pub fn copy_at_least(&self, range: Range<u64>) -> Option<Vec<u8>> {
        let ends = self.ends.load();
        ends.get(&range).and(ends.run_from(range.start)).map(<[u8]>::to_vec)
    }

    /// A copy, so that an opened chunk does not keep a whole answer alive.
    pub fn copy(&self, range: &Range<u64>) -> Option<Vec<u8>> {
        let held = self.held.load_full();
        let mut calls = held.iter().filter_map(Weak::upgrade).filter(|call| call.has(range));
        let at_an_end = self.ends.load().get(range).map(<[u8]>::to_vec);
        at_an_end.or_else(|| calls.find_map(|call| call.answer().get(range).map(<[u8]>::to_vec)))
    }
}
