//! Spreads work over threads, when that pays.

use std::time::{Duration, Instant};

use crate::{Result, threads};

/// Work on this many values always outweighs waking other threads.
const MANY_VALUES: usize = 1 << 15;

/// How long a job that looked small runs on the calling thread before it asks for help.
const PATIENCE: Duration = Duration::from_micros(100);

/// Runs `task` for each of `0..count`, which together cover about `values` values.
///
/// The results are in order, and the error is that of the first task to fail, at any thread count.
pub(crate) fn try_map<T: Send>(
    count: usize,
    values: usize,
    task: &(dyn Fn(usize) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    let mut done = Vec::with_capacity(count);
    if values < MANY_VALUES || count < 2 {
        // What a few values cost depends on the codec and the page cache, so it is measured rather than guessed.
        let started = Instant::now();
        for index in 0..count {
            let is_checkpoint = matches!(index, 1 | 4 | 12) || index % 32 == 31;
            if is_checkpoint && count - index > 1 && started.elapsed() > PATIENCE {
                break;
            }
            done.push(task(index)?);
        }
    }
    if done.len() < count {
        done.append(&mut threads::try_map(done.len()..count, task)?);
    }
    Ok(done)
}

/// Runs `task` for each cell of a grid, and returns the results row by row.
pub(super) fn try_map_grid<T: Send>(
    (rows, columns): (usize, usize),
    values: usize,
    task: &(dyn Fn(usize, usize) -> Result<T> + Sync),
) -> Result<Vec<Vec<T>>> {
    let cells = try_map(rows * columns, values, &|cell| task(cell / columns, cell % columns))?;
    if rows == 1 {
        return Ok(vec![cells]);
    }
    let mut cells = cells.into_iter();
    Ok((0..rows).map(|_| cells.by_ref().take(columns).collect()).collect())
}

/// How many row groups of `columns` columns keep every thread busy.
pub(crate) fn groups_in_flight(columns: usize) -> usize {
    (8 * rayon::current_num_threads()).div_ceil(columns.max(1))
}

/// Runs `task` on each of `items`, which together take about `values` values.
pub(super) fn try_for_each<T: Send>(
    items: &mut [T],
    values: usize,
    task: &(dyn Fn(usize, &mut T) -> Result<()> + Sync),
) -> Result<()> {
    let task = |(index, item)| task(index, item);
    if values < MANY_VALUES || items.len() < 2 {
        return items.iter_mut().enumerate().try_for_each(task);
    }
    threads::try_map(items.iter_mut().enumerate(), &task).map(drop)
}
