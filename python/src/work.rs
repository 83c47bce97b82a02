//! Runs the engine for Python: without the GIL, safely after a fork, and with panics and signals turned into exceptions.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use newchunk::{Error, Result};
use pyo3::prelude::*;

use crate::error::{self, OrRaise};

/// Looking for signals takes the GIL, which another thread may be slow to give up.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The process that first did any work, which is the only one where the global pool's threads exist.
static POOL_OWNER: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static LAST_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
    /// The exception for which the engine is being stopped.
    static CARRIED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Runs `work` without the GIL.
pub fn run<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    LAST_LOOK.set(None);
    let outcome = py.detach(|| shielded(work));
    match (CARRIED.take(), outcome) {
        (Some(exception), _) => Err(exception),
        (None, Ok(result)) => result.or_raise(),
        (None, Err(panic)) => Err(error::internal(py, &panic)),
    }
}

/// Runs `work` on any thread, Python's or not. A panic comes back as its message.
pub fn shielded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        avoid_inherited_pool();
        work()
    }));
    outcome.map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        message.unwrap_or("no message").to_owned()
    })
}

/// A forked child inherits the global pool without its threads, and would wait for them for ever. There each calling
/// thread becomes a pool of one, which a further fork cannot break either.
fn avoid_inherited_pool() {
    let process = std::process::id();
    let is_inherited = POOL_OWNER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|owner| owner != process);
    if is_inherited && rayon::current_thread_index().is_none() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
        // The thread stays in the pool for good, so the pool must outlast it.
        std::mem::forget(pool.expect("a pool that starts no thread cannot fail"));
    }
}

/// Stops the engine for a Python exception, which [`run`] then raises.
pub fn carry(exception: PyErr) -> Error {
    CARRIED.set(Some(exception));
    Error::cancelled()
}

/// Lets Python's signal handlers run now and then, and fails if one raises, as that of Ctrl-C does.
pub fn check_signals() -> Result<()> {
    let now = Instant::now();
    match LAST_LOOK.get() {
        Some(last) if now - last < SIGNAL_INTERVAL => Ok(()),
        last => {
            LAST_LOOK.set(Some(now));
            last.map_or(Ok(()), |_| Python::attach(|py| py.check_signals()).map_err(carry))
        }
    }
}

/// As [`run`], for work that takes no callback and changes nothing. After Ctrl-C it runs to its end unwatched.
pub fn run_aside<T: Send + 'static>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send + 'static) -> PyResult<T> {
    let outcome = run(py, || {
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::Builder::new().spawn(move || drop(sender.send(shielded(work))))?;
        loop {
            check_signals()?;
            if let Ok(outcome) = receiver.recv_timeout(SIGNAL_INTERVAL) {
                return Ok(outcome);
            }
        }
    })?;
    outcome.map_err(|panic| error::internal(py, &panic))?.or_raise()
}
