//! The order in which waiting writers get a store.
//!
//! A ticket is a shared lock on one byte of the store's *directory*, in a range that follows from the store's name. So
//! it needs no file, dies with its process, outlasts a compaction, and never meets the write lock, which NFS and SMB
//! turn into a lock on all the store's bytes. Tickets only say whose turn it is: the write lock alone keeps writers apart.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

use twox_hash::XxHash3_64;

use super::fork;
use crate::store::fs::Ticket;

/// The numbers start again whenever nobody waits.
const TICKETS: i64 = 1 << 32;

pub(super) struct DirectoryTicket {
    directory: File,
    /// From the queue's first byte up to this ticket's.
    earlier: Range<i64>,
}

impl DirectoryTicket {
    /// Joins the end of the queue for the file at `path`.
    pub fn take(path: &Path) -> io::Result<Self> {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let first = (XxHash3_64::oneshot(name) >> 34) as i64 * TICKETS;
        let mut ticket = Self { directory: File::open(path.parent().unwrap_or(path))?, earlier: first..first };
        fork::withhold(&ticket.directory);
        while let Some(taken) = ticket.any_taken(ticket.earlier.end..first + TICKETS)? {
            ticket.earlier.end = taken.max(ticket.earlier.end) + 1;
        }
        ticket.control(libc::F_OFD_SETLK, libc::F_RDLCK as _, ticket.own())?;
        Ok(ticket)
    }

    fn own(&self) -> Range<i64> {
        self.earlier.end..self.earlier.end + 1
    }

    fn any_taken(&self, numbers: Range<i64>) -> io::Result<Option<i64>> {
        if numbers.is_empty() {
            return Ok(None);
        }
        let found = self.control(libc::F_OFD_GETLK, libc::F_WRLCK as _, numbers)?;
        Ok((found.l_type != libc::F_UNLCK as libc::c_short).then_some(found.l_start))
    }

    fn control(&self, command: libc::c_int, kind: libc::c_short, bytes: Range<i64>) -> io::Result<libc::flock> {
        // SAFETY: the struct is plain numbers. Zero counts from the start of the file, and names no process.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        (lock.l_type, lock.l_start, lock.l_len) = (kind, bytes.start, bytes.end - bytes.start);
        // SAFETY: both commands take a pointer to such a struct, which outlives the call.
        match unsafe { libc::fcntl(self.directory.as_raw_fd(), command, &raw mut lock) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(lock),
        }
    }
}

impl Ticket for DirectoryTicket {
    fn ahead(&self) -> Option<i64> {
        self.any_taken(self.earlier.clone()).ok().flatten()
    }
}

impl Drop for DirectoryTicket {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started shares the descriptor.
        let _ = self.control(libc::F_OFD_SETLK, libc::F_UNLCK as _, self.own());
        fork::forget(&self.directory);
    }
}
