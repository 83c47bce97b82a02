//! The stopwatch.

use std::hint::black_box;
use std::time::{Duration, Instant};

use crate::Result;

/// The seconds that the quickest of several runs takes, and the result of the last.
///
/// Other work on the machine only ever adds time, so the minimum is the steadiest figure. Slow work gets fewer runs.
pub(super) fn quickest<T>(mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let (mut best, mut spent, mut runs) = (Duration::MAX, Duration::ZERO, 0);
    loop {
        let start = Instant::now();
        let result = black_box(work()?);
        let elapsed = start.elapsed();
        (best, spent, runs) = (best.min(elapsed), spent + elapsed, runs + 1);
        let allowed = Duration::from_millis(if runs < 3 { 20 } else { 2 });
        if runs == 9 || spent > allowed {
            return Ok((best.as_secs_f64(), result));
        }
    }
}

/// The mean nanoseconds that `work` takes on an item. Not a number if there are none.
pub(super) fn nanos_each<T>(items: &[T], mut work: impl FnMut(&T) -> Result<()>) -> Result<f64> {
    if items.is_empty() {
        return Ok(f64::NAN);
    }
    let start = Instant::now();
    items.iter().try_for_each(&mut work)?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / items.len() as f64)
}
