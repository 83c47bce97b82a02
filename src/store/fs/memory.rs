//! Files in memory, for a store that is never on a disk.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

use super::{File, FileIdentity, FileSystem, Mapping, Ticket, UNNAMED};

/// A folder for one store and its drafts.
#[derive(Default)]
pub(in crate::store) struct Memory {
    names: Mutex<HashMap<PathBuf, Arc<Contents>>>,
    /// The tickets of the writers that wait.
    queue: Arc<Mutex<BTreeSet<i64>>>,
}

struct Contents {
    number: u64,
    bytes: RwLock<Vec<u8>>,
    is_locked: AtomicBool,
}

struct Descriptor {
    contents: Arc<Contents>,
    has_lock: AtomicBool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    fn find(&self, path: &Path) -> io::Result<Arc<Contents>> {
        locked(&self.names).get(path).cloned().ok_or(ErrorKind::NotFound.into())
    }
}

impl FileSystem for Memory {
    fn locate(&self, _: &Path) -> io::Result<PathBuf> {
        Ok(UNNAMED.into())
    }

    fn open(&self, path: &Path, _writable: bool) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Descriptor { contents: self.find(path)?, has_lock: false.into() }))
    }

    fn create(&self, path: &Path, _like: &Path) -> io::Result<Box<dyn File>> {
        static FILES: AtomicU64 = AtomicU64::new(0);
        let mut names = locked(&self.names);
        if names.contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let number = FILES.fetch_add(1, SeqCst);
        let contents = Arc::new(Contents { number, bytes: RwLock::default(), is_locked: false.into() });
        names.insert(path.to_owned(), contents.clone());
        Ok(Box::new(Descriptor { contents, has_lock: false.into() }))
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        self.find(path).map(|contents| contents.identity())
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let mut names = locked(&self.names);
        if !replace && names.contains_key(to) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let contents = names.remove(from).ok_or(ErrorKind::NotFound)?;
        names.insert(to.to_owned(), contents);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        locked(&self.names).remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn sync_name(&self, _: &Path, _: &dyn File) -> io::Result<()> {
        Ok(())
    }

    fn join_queue(&self, _: &Path) -> io::Result<Box<dyn Ticket>> {
        let mut tickets = locked(&self.queue);
        let number = tickets.last().map_or(0, |last| last + 1);
        tickets.insert(number);
        Ok(Box::new(Place { queue: self.queue.clone(), number }))
    }
}

struct Place {
    queue: Arc<Mutex<BTreeSet<i64>>>,
    number: i64,
}

impl Ticket for Place {
    fn ahead(&self) -> Option<i64> {
        locked(&self.queue).range(..self.number).next().copied()
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        locked(&self.queue).remove(&self.number);
    }
}

impl Contents {
    /// No device has this number.
    fn identity(&self) -> FileIdentity {
        (u64::MAX, self.number)
    }
}

impl File for Descriptor {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        Ok((self.contents.identity(), self.contents.bytes.read().unwrap_or_else(PoisonError::into_inner).len() as u64))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        super::copy_from(&self.contents.bytes.read().unwrap_or_else(PoisonError::into_inner), buffer, offset)
    }

    /// The bytes move as they grow.
    fn map(&self, _: Range<usize>) -> io::Result<Mapping> {
        Err(ErrorKind::Unsupported.into())
    }

    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        let mut bytes = self.contents.bytes.write().unwrap_or_else(PoisonError::into_inner);
        let mut at = usize::try_from(offset).map_err(|_| ErrorKind::OutOfMemory)?;
        let growth = (at + parts.iter().map(|part| part.len()).sum::<usize>()).saturating_sub(bytes.len());
        bytes.try_reserve(growth)?;
        let len = bytes.len() + growth;
        bytes.resize(len, 0);
        for part in parts {
            bytes[at..at + part.len()].copy_from_slice(part);
            at += part.len();
        }
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.contents.bytes.write().unwrap_or_else(PoisonError::into_inner).truncate(len as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        if !self.contents.is_locked.swap(true, SeqCst) {
            self.has_lock.store(true, SeqCst);
        }
        Ok(self.has_lock.load(SeqCst))
    }

    fn unlock(&self) -> io::Result<()> {
        if self.has_lock.swap(false, SeqCst) {
            self.contents.is_locked.store(false, SeqCst);
        }
        Ok(())
    }
}
