//! Shares tasks between the calling thread and rayon's pool.

use std::sync::{Mutex, PoisonError};

use crate::Result;

/// Runs `task` on each of `items`, and returns the results in order, or the error of the first item to fail.
///
/// The caller works too, where a parallel iterator would put it to sleep: a short job is then well under way before the
/// pool has woken. No more threads work than the pool has.
pub(crate) fn try_map<T, R: Send>(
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
        assert_eq!(pool.install(|| try_map(0..500, &|n| Ok(n * 2))).unwrap(), Vec::from_iter((0..1000).step_by(2)));

        let started = AtomicUsize::new(0);
        let failing = |n: usize| {
            started.fetch_add(1, Relaxed);
            if n < 10 { Ok(n) } else { Err(Error::invalid(n)) }
        };
        assert_eq!(pool.install(|| try_map(0..500, &failing)).unwrap_err().to_string(), "10");
        assert!(started.into_inner() <= 10 + 4);
    }
}
