//! Keeps locks on files out of forked children.
//!
//! A lock lasts as long as any copy of its descriptor, so a child would hold it after its parent had died. On Linux,
//! each child therefore trades such descriptors for new ones of the same files, which hold nothing.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// A bit for each descriptor that holds a lock.
static WITHHELD: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];

fn bit_of(file: &File) -> Option<(&'static AtomicU64, u64)> {
    let descriptor = file.as_raw_fd() as usize;
    Some((WITHHELD.get(descriptor / 64)?, 1 << (descriptor % 64)))
}

/// From now on, children do not share this descriptor. [`forget`] must follow before it is closed.
pub(super) fn withhold(file: &File) {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if cfg!(target_os = "linux") && !IS_REGISTERED.swap(true, SeqCst) {
        // SAFETY: the handler neither allocates nor locks, and its system calls are allowed after a fork.
        unsafe { libc::pthread_atfork(None, None, Some(reopen_withheld)) };
    }
    if let Some((word, bit)) = bit_of(file) {
        word.fetch_or(bit, SeqCst);
    }
}

pub(super) fn forget(file: &File) {
    if let Some((word, bit)) = bit_of(file) {
        word.fetch_and(!bit, SeqCst);
    }
}

extern "C" fn reopen_withheld() {
    for (index, word) in WITHHELD.iter().enumerate().filter(|(_, word)| word.load(SeqCst) != 0) {
        let bits = word.swap(0, SeqCst);
        (0..64).filter(|bit| bits >> bit & 1 == 1).for_each(|bit| reopen((64 * index + bit) as libc::c_int));
    }
}

fn reopen(descriptor: libc::c_int) {
    let mut path = [0u8; 32];
    let _ = write!(&mut path[..], "/proc/self/fd/{descriptor}");
    // SAFETY: the path ends in a zero. The descriptor stays open and on the same file, so its owner is not harmed.
    unsafe {
        let own = libc::open(path.as_ptr().cast(), libc::O_RDONLY | libc::O_CLOEXEC);
        if own >= 0 {
            libc::dup2(own, descriptor);
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            libc::close(own);
        }
    }
}
