//! The write lock, and the order in which waiting writers get it.
//!
//! Windows stops all others from reading a byte that is locked. So these locks lie far past the end of any file.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::windows::io::AsRawHandle;
use std::time::UNIX_EPOCH;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    LOCKFILE_EXCLUSIVE_LOCK as EXCLUSIVE, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFile,
};
use windows_sys::Win32::System::IO::{OVERLAPPED, OVERLAPPED_0, OVERLAPPED_0_0};

use super::check;
use crate::store::fs::Ticket;

const SHARED: u32 = 0;

/// All releases must agree on it.
const WRITE_LOCK: Range<u64> = 1 << 62..(1 << 62) + 1;

/// How many bytes a writer tries for its ticket. Others that came in the same microsecond may have the first.
const TICKET_ATTEMPTS: u64 = 16;

/// The low and the high half.
fn halves(number: u64) -> (u32, u32) {
    (number as u32, (number >> 32) as u32)
}

fn try_lock(file: &File, bytes: Range<u64>, kind: u32) -> io::Result<bool> {
    let (start, len) = (halves(bytes.start), halves(bytes.end - bytes.start));
    let offset = OVERLAPPED_0 { Anonymous: OVERLAPPED_0_0 { Offset: start.0, OffsetHigh: start.1 } };
    let (mut place, flags) = (OVERLAPPED { Anonymous: offset, ..Default::default() }, kind | LOCKFILE_FAIL_IMMEDIATELY);
    // SAFETY: the handle is synchronous, so the call does not use the struct once it has returned.
    match check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, len.0, len.1, &raw mut place) }) {
        Err(error) if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
        locked => locked.map(|()| true),
    }
}

fn unlock(file: &File, bytes: Range<u64>) -> io::Result<()> {
    let (start, len) = (halves(bytes.start), halves(bytes.end - bytes.start));
    // SAFETY: the call touches no memory of the process.
    check(unsafe { UnlockFile(file.as_raw_handle(), start.0, start.1, len.0, len.1) })
}

pub(super) fn try_lock_for_writing(file: &File) -> io::Result<bool> {
    try_lock(file, WRITE_LOCK, EXCLUSIVE)
}

pub(super) fn unlock_for_writing(file: &File) -> io::Result<()> {
    unlock(file, WRITE_LOCK)
}

/// A lock on the byte that lies as far after the write lock as the writer came after 1970, in microseconds.
pub(super) struct ByteTicket {
    file: File,
    byte: u64,
    /// The byte of the writer that was first in the queue at the last look.
    first: Cell<Option<u64>>,
}

impl ByteTicket {
    pub fn take(file: File) -> io::Result<Self> {
        let now = WRITE_LOCK.end + UNIX_EPOCH.elapsed().map_err(io::Error::other)?.as_micros() as u64;
        for byte in now..now + TICKET_ATTEMPTS {
            if try_lock(&file, byte..byte + 1, EXCLUSIVE)? {
                return Ok(Self { file, byte, first: Cell::new(None) });
            }
        }
        Err(ErrorKind::ResourceBusy.into())
    }

    fn any_taken(&self, bytes: Range<u64>) -> io::Result<bool> {
        let is_free = try_lock(&self.file, bytes.clone(), SHARED)?;
        if is_free {
            unlock(&self.file, bytes)?;
        }
        Ok(!is_free)
    }

    /// Windows does not say which lock is in the way, so this halves the bytes until one is left.
    fn find_first(&self) -> io::Result<Option<u64>> {
        if let Some(first) = self.first.get()
            && self.any_taken(first..first + 1)?
        {
            return Ok(Some(first));
        }
        let mut earlier = WRITE_LOCK.end..self.byte;
        if !self.any_taken(earlier.clone())? {
            return Ok(None);
        }
        while earlier.end - earlier.start > 1 {
            let middle = earlier.start.midpoint(earlier.end);
            if self.any_taken(earlier.start..middle)? {
                earlier.end = middle;
            } else {
                earlier.start = middle;
            }
        }
        Ok(Some(earlier.start))
    }
}

impl Ticket for ByteTicket {
    fn ahead(&self) -> Option<i64> {
        self.first.set(self.find_first().ok().flatten());
        self.first.get().map(|byte| byte as i64)
    }
}

impl Drop for ByteTicket {
    /// Windows may take its time to release the locks of a file that is closed.
    fn drop(&mut self) {
        let _ = unlock(&self.file, self.byte..self.byte + 1);
    }
}
