//! Turns Ctrl-C and termination into a cancellation, so that temporary files are removed before the process ends.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

// Windows sends no SIGTERM. It sends this for Ctrl-Break.
#[cfg(windows)]
use signal_hook::consts::SIGBREAK as SIGTERM;
use signal_hook::consts::SIGINT;
#[cfg(unix)]
use signal_hook::consts::SIGTERM;

use crate::{Error, Result};

/// How long work that is waiting, for its input or for a lock, may delay the end.
const GRACE: Duration = Duration::from_secs(2);

/// How a process ends on Windows when it does not handle Ctrl-C.
const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;

/// The number of the signal that came, or 0.
static SIGNAL: OnceLock<Arc<AtomicUsize>> = OnceLock::new();

/// From now on, a signal makes [`check`] fail instead of ending the process at once.
pub(super) fn defer() {
    SIGNAL.get_or_init(|| {
        let signal = Arc::new(AtomicUsize::new(0));
        let watchdog = thread::Builder::new().spawn(|| {
            while received().is_none() {
                thread::sleep(Duration::from_millis(100));
            }
            thread::sleep(GRACE);
            obey();
        });
        // Without the watchdog or a handler, a signal ends the process at once, which leaves every store whole too.
        for number in [SIGINT, SIGTERM].into_iter().filter(|_| watchdog.is_ok()) {
            let _ = signal_hook::flag::register_usize(number, signal.clone(), number as usize);
        }
        signal
    });
}

pub(super) fn check() -> Result<()> {
    if received().is_some() { Err(Error::cancelled()) } else { Ok(()) }
}

/// Ends the process by the signal that came, if one did. That is how a shell knows to stop its script too.
pub(super) fn obey() {
    if let Some(signal) = received() {
        if cfg!(windows) {
            std::process::exit(STATUS_CONTROL_C_EXIT as i32);
        }
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}

fn received() -> Option<c_int> {
    Some(SIGNAL.get()?.load(Ordering::SeqCst) as c_int).filter(|&signal| signal != 0)
}
