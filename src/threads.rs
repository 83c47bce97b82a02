//! Shares tasks between the calling thread and rayon's pool.

use std::sync::{Mutex, PoisonError};

/// Runs `task` on each of `items`, and returns the results in order.
///
/// The caller works too, where a parallel iterator would put it to sleep: a short job is then well under way before the
/// pool has woken. No more threads work than the pool has.
pub(crate) fn map<T, R: Send>(
    items: impl ExactSizeIterator<Item = T> + Send,
    task: &(dyn Fn(T) -> R + Sync),
) -> impl Iterator<Item = R> {
    let helpers = items.len().min(rayon::current_num_threads()).saturating_sub(1);
    let (done, waiting) = (Mutex::new(Vec::with_capacity(items.len())), Mutex::new(items.enumerate()));
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || {
        let mut own = Vec::from_iter(std::iter::from_fn(next).map(|(index, item)| (index, task(item))));
        done.lock().unwrap_or_else(PoisonError::into_inner).append(&mut own);
    };
    rayon::in_place_scope(|scope| {
        (0..helpers).for_each(|_| scope.spawn(|_| work()));
        work();
    });
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result)
}
