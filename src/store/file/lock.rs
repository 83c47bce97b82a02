//! The lock that makes one writer at a time.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::store::fs::{File, FileIdentity, FileSystem};
use crate::store::{Progress, StoreOptions};
use crate::{Error, Place, Result};

const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// The right to write to a store, held through a descriptor of its own.
pub struct Lock {
    pub(super) file: Arc<dyn File>,
    pub identity: FileIdentity,
    /// A forked child inherits the descriptor, but not the right.
    process: u32,
}

impl Lock {
    /// Waits for the lock of whichever file is at `location` by then.
    pub fn acquire(location: &Path, writable: bool, options: &StoreOptions) -> Result<Self> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let file = options.file_system.open(location, writable)?;
            if let Some(lock) = Self::try_take_at(&*options.file_system, file, location)? {
                return Ok(lock);
            }
            if started.elapsed() >= options.busy_timeout {
                return Err(Error::Busy { place: Place::default() });
            }
            options.report(Progress::WAITING)?;
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Locks a file, unless another descriptor has the lock or the file has lost the name `location`.
    pub(super) fn try_take_at(
        file_system: &dyn FileSystem,
        file: Box<dyn File>,
        location: &Path,
    ) -> Result<Option<Self>> {
        let Some(lock) = Self::try_take(file.into())? else { return Ok(None) };
        match file_system.identity(location) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            identity => Ok((identity? == lock.identity).then_some(lock)),
        }
    }

    /// Waits for the lock of a file that is to be replaced, if there is one.
    pub(super) fn acquire_to_replace(location: &Path, options: &StoreOptions) -> Result<Option<Self>> {
        // NFS locks only a file that is open for writing, but replacing one needs no such permission.
        let lock = match Self::acquire(location, true, options) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => {
                Self::acquire(location, false, options)
            }
            lock => lock,
        };
        match lock {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(None),
            lock => lock.map(Some),
        }
    }

    pub(super) fn try_take(file: Arc<dyn File>) -> Result<Option<Self>> {
        let identity = file.status()?.0;
        Ok(file.try_lock()?.then(|| Self { file, identity, process: std::process::id() }))
    }

    pub(super) fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.is_ours() {
            // If this fails, closing the descriptor releases the lock.
            let _ = self.file.unlock();
        }
    }
}
