//! One stream of batches for an engine, whose partitions the pool decodes while the engine works on earlier ones.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use newchunk::interop::arrow::ToArrow;
use newchunk::{Error, Result};

/// How many row groups may be decoded before they are asked for, for each thread.
const AHEAD_PER_THREAD: usize = 2;

/// The batches of a reader, in order. It ends after an error.
///
/// The caller decodes too, so it never waits for a pool that is busy or has no threads.
pub struct ReadAhead {
    shared: Arc<Shared>,
    batches: std::vec::IntoIter<RecordBatch>,
    process: u32,
}

struct Shared {
    partitions: Vec<ToArrow>,
    progress: Mutex<Progress>,
    decoded: Condvar,
}

#[derive(Default)]
struct Progress {
    /// How many partitions have been handed out, have been started, and may be started.
    given: usize,
    claimed: usize,
    allowed: usize,
    waiting: BTreeMap<usize, std::thread::Result<Result<Vec<RecordBatch>>>>,
    helpers: usize,
}

impl Shared {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn decode_next<'a>(&'a self, mut progress: MutexGuard<'a, Progress>) -> MutexGuard<'a, Progress> {
        let index = progress.claimed;
        progress.claimed += 1;
        drop(progress);
        let outcome = catch_unwind(AssertUnwindSafe(|| self.partitions[index].read_all()));
        let mut progress = self.progress();
        progress.waiting.insert(index, outcome);
        self.decoded.notify_one();
        progress
    }

    fn help(&self) {
        let mut progress = self.progress();
        while progress.claimed < progress.allowed {
            progress = self.decode_next(progress);
        }
        progress.helpers -= 1;
    }

    /// The lead grows with what has been read, so that a query that stops early has wasted less than it used.
    fn start_helpers(self: &Arc<Self>, progress: &mut Progress) {
        let threads = rayon::current_num_threads();
        let lead = (progress.given - 1).min(AHEAD_PER_THREAD * threads);
        progress.allowed = (progress.given + lead).min(self.partitions.len());
        while progress.helpers < (threads - 1).min(progress.allowed.saturating_sub(progress.claimed)) {
            progress.helpers += 1;
            let shared = self.clone();
            rayon::spawn(move || shared.help());
        }
    }

    fn next_partition(self: &Arc<Self>) -> Option<Result<Vec<RecordBatch>>> {
        let mut progress = self.progress();
        let wanted = Some(progress.given).filter(|&index| index < self.partitions.len())?;
        let outcome = loop {
            if let Some(outcome) = progress.waiting.remove(&wanted) {
                break outcome;
            }
            progress = if progress.claimed < progress.allowed.max(wanted + 1) {
                self.decode_next(progress)
            } else {
                self.decoded.wait(progress).unwrap_or_else(PoisonError::into_inner)
            };
        };
        if matches!(outcome, Ok(Ok(_))) {
            progress.given += 1;
            self.start_helpers(&mut progress);
        } else {
            (progress.given, progress.allowed) = (self.partitions.len(), 0);
        }
        drop(progress);
        Some(outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl ReadAhead {
    pub fn new(reader: &ToArrow) -> Result<Self> {
        let partitions = reader.partitions(usize::MAX)?;
        let shared = Arc::new(Shared { partitions, progress: Mutex::default(), decoded: Condvar::new() });
        Ok(Self { shared, batches: Vec::new().into_iter(), process: std::process::id() })
    }
}

impl Iterator for ReadAhead {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.batches.len() == 0 {
            // A forked child has none of the threads that it would wait for.
            if self.process != std::process::id() {
                return Some(Err(Error::invalid("a query cannot go on in a forked process: start it again there")));
            }
            match self.shared.next_partition()? {
                Ok(batches) => self.batches = batches.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.batches.next().map(Ok)
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            self.shared.progress().allowed = 0;
        }
    }
}
