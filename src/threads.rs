//! The one parallel map: it shares tasks between the calling thread and rayon's pool, when that pays.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Result;

/// Work on this many values always outweighs waking other threads.
const MANY_VALUES: usize = 1 << 15;

/// How long a job that looked small runs on the calling thread before it asks for help: a few times what waking a
/// thread takes.
const PATIENCE: Duration = Duration::from_micros(100);

thread_local! {
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `work` so that every map inside it stays on this thread, and the pool is not even started.
pub(crate) fn alone<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);

    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ALONE.set(self.0);
        }
    }

    let _restore = Restore(IS_ALONE.replace(true));
    work()
}

pub(crate) fn is_alone() -> bool {
    IS_ALONE.get()
}

/// How many threads a map may use.
pub(crate) fn thread_count() -> usize {
    if IS_ALONE.get() { 1 } else { rayon::current_num_threads() }
}

/// What is known beforehand of the size of a job.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Effort {
    /// All the tasks together cover about this many values.
    Values(usize),
    /// Nothing is known, so the first tasks are timed.
    Unknown,
    /// Each task is worth a thread.
    Large,
}

/// Runs `task` on each of `items`, and returns the results in order, or the error of the first item to fail, at any
/// thread count.
pub(crate) fn try_map<T, R: Send>(
    mut items: impl ExactSizeIterator<Item = T> + Send,
    effort: Effort,
    task: &(dyn Fn(T) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    if IS_ALONE.get() {
        return items.map(task).collect();
    }
    let mut done = Vec::with_capacity(items.len());
    let is_large = match effort {
        Effort::Values(values) => values >= MANY_VALUES,
        Effort::Unknown => false,
        Effort::Large => true,
    };
    if !is_large || items.len() < 2 {
        // What a few values cost depends on the codec and the page cache, so it is measured rather than guessed.
        let started = Instant::now();
        while let Some(item) = items.next() {
            done.push(task(item)?);
            let looks_at_clock = matches!(done.len(), 1 | 4 | 12) || done.len() % 32 == 31;
            if looks_at_clock && items.len() > 1 && started.elapsed() > PATIENCE {
                break;
            }
        }
    }
    if items.len() > 0 {
        done.append(&mut share(items, task)?);
    }
    Ok(done)
}

/// Runs `task` for each cell of a grid, and returns the results row by row.
pub(crate) fn try_map_grid<R: Send>(
    (rows, columns): (usize, usize),
    effort: Effort,
    task: &(dyn Fn(usize, usize) -> Result<R> + Sync),
) -> Result<Vec<Vec<R>>> {
    let cells = try_map(0..rows * columns, effort, &|cell| task(cell / columns, cell % columns))?;
    if rows == 1 {
        return Ok(vec![cells]);
    }
    let mut cells = cells.into_iter();
    Ok((0..rows).map(|_| cells.by_ref().take(columns).collect()).collect())
}

/// How many row groups of `columns` columns keep every thread busy.
pub(crate) fn groups_in_flight(columns: usize) -> usize {
    (8 * thread_count()).div_ceil(columns.max(1))
}

/// The caller works too, where a parallel iterator would put it to sleep: a short job is then well under way before the
/// pool has woken. No more threads work than the pool has.
fn share<T, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    task: &(dyn Fn(T) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    let helpers = items.len().min(rayon::current_num_threads()).saturating_sub(1);
    let (done, waiting) = (Mutex::new(Vec::with_capacity(items.len())), Mutex::new(Some(items.enumerate())));
    let waiting = || waiting.lock().unwrap_or_else(PoisonError::into_inner);
    let next = || waiting().as_mut()?.next();
    let work = || {
        // Items go out in order, so those that a failure cancels all come after it.
        let run = |(index, item)| (index, task(item).inspect_err(|_| *waiting() = None));
        let mut own = Vec::from_iter(std::iter::from_fn(next).map(run));
        done.lock().unwrap_or_else(PoisonError::into_inner).append(&mut own);
    };
    rayon::in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::Error;

    #[test]
    fn results_keep_their_order_and_a_failure_ends_the_work() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        assert_eq!(
            pool.install(|| try_map(0..500, Effort::Large, &|n| Ok(n * 2))).unwrap(),
            Vec::from_iter((0..1000).step_by(2))
        );

        let started = AtomicUsize::new(0);
        let failing = |n: usize| {
            started.fetch_add(1, Relaxed);
            if n < 10 { Ok(n) } else { Err(Error::invalid(n)) }
        };
        assert_eq!(pool.install(|| try_map(0..500, Effort::Large, &failing)).unwrap_err().to_string(), "10");
        assert!(started.into_inner() <= 10 + 4);
    }
}
