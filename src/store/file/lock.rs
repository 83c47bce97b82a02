//! The lock that makes one writer at a time.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;

use crate::store::fs::{File, FileIdentity, FileSystem, Host};
use crate::store::{Progress, StoreOptions};
use crate::{Error, Place, Result};

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

/// A writer that leaves its turn unused for this long, as one that was stopped by Ctrl-Z does, is passed over.
const TURN_LASTS: Duration = Duration::from_millis(100);

/// For this long after its turn in the queue, a writer of relaxed commits may take the lock again without queueing, which
/// costs more than such a commit.
const RELAXED_TURN_LASTS: Duration = Duration::from_millis(10);

/// A file, and the descriptor through which this process has locked it. That is weak, since another thread's copy of the
/// list must not keep a removed file open.
type Held = (FileIdentity, Weak<dyn File>);

static HELD: ArcSwapOption<Vec<Held>> = ArcSwapOption::const_empty();

/// The right to write to a store, held through a descriptor of its own.
pub struct Lock {
    pub(super) file: Arc<dyn File>,
    pub identity: FileIdentity,
    /// A forked child inherits the descriptor, but not the right.
    process: u32,
    taken: Instant,
}

impl Lock {
    /// Waits, behind the writers that came earlier, for the lock of whichever file is at `location` by then.
    pub fn acquire(location: &Path, writable: bool, timeout: Duration, options: &StoreOptions) -> Result<Self> {
        let (file_system, started) = (&*options.file_system, Instant::now());
        if let Some(host) = file_system.host() {
            return Self::acquire_hosted(host, timeout, options);
        }
        // Where there can be no queue, writers take their chances.
        let ticket = file_system.join_queue(location).ok();
        let mut next_look = TURN_LASTS.min(timeout);
        // The writer ahead who had left the store free at the last look.
        let mut idle = None;
        loop {
            let (waited, ahead) = (started.elapsed(), ticket.as_ref().and_then(|ticket| ticket.ahead()));
            if ahead.is_none() || waited >= next_look {
                idle = match Self::try_take_at(file_system, file_system.open(location, writable)?, location)? {
                    Some(lock) if ahead.is_none() || ahead == idle => return Ok(lock),
                    Some(_) => ahead,
                    None => None,
                };
                next_look = waited + TURN_LASTS;
            }
            if waited >= timeout && idle.is_none() {
                return Err(Error::Busy { place: Place::default() });
            }
            options.report(Progress::WAITING)?;
            std::thread::sleep((waited / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    /// Waits only for the threads of this process that share the file.
    fn acquire_hosted(host: &dyn Host, timeout: Duration, options: &StoreOptions) -> Result<Self> {
        let started = Instant::now();
        loop {
            if let Some(file) = host.try_lock()? {
                return Self::of_hosted(file);
            }
            if started.elapsed() >= timeout {
                return Err(Error::Busy { place: Place::default() });
            }
            options.report(Progress::WAITING)?;
            std::thread::sleep(LONGEST_PAUSE);
        }
    }

    /// Takes charge of a file that its host has locked.
    pub(super) fn of_hosted(file: Arc<dyn File>) -> Result<Self> {
        Ok(Self { identity: file.status()?.0, file, process: std::process::id(), taken: Instant::now() })
    }

    /// Locks a file, unless another descriptor has the lock or the file has lost the name `location`.
    pub(super) fn try_take_at(
        file_system: &dyn FileSystem,
        file: Box<dyn File>,
        location: &Path,
    ) -> Result<Option<Self>> {
        Self::try_take(file.into())?.map_or(Ok(None), |lock| lock.if_named(file_system, location))
    }

    /// Waits for the lock of a file that is to be replaced, if there is one.
    pub(super) fn acquire_to_replace(location: &Path, options: &StoreOptions) -> Result<Option<Self>> {
        // NFS locks only a file that is open for writing, but replacing one needs no such permission.
        let lock = match Self::acquire(location, true, options.busy_timeout, options) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => {
                Self::acquire(location, false, options.busy_timeout, options)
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
        if !file.try_lock()? {
            return Ok(None);
        }
        change_held(|held| held.push((identity, Arc::downgrade(&file))));
        Ok(Some(Self { file, identity, process: std::process::id(), taken: Instant::now() }))
    }

    /// Releases the lock, and keeps its descriptor for [`Lock::resume`].
    pub fn pause(self) -> Option<Self> {
        self.forget_held();
        self.file.pause_lock().is_ok().then_some(self)
    }

    /// Takes a paused lock again, if its turn lasts, nobody else has the file, and that is still the store.
    pub fn resume(self, file_system: &dyn FileSystem, location: &Path) -> Result<Option<Self>> {
        if self.taken.elapsed() > RELAXED_TURN_LASTS || !self.file.try_lock()? {
            return Ok(None);
        }
        change_held(|held| held.push((self.identity, Arc::downgrade(&self.file))));
        self.if_named(file_system, location)
    }

    fn if_named(self, file_system: &dyn FileSystem, location: &Path) -> Result<Option<Self>> {
        match file_system.identity(location) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            identity => Ok((identity? == self.identity).then_some(self)),
        }
    }

    fn forget_held(&self) {
        change_held(|held| held.retain(|(_, file)| !std::ptr::addr_eq(file.as_ptr(), Arc::as_ptr(&self.file))));
    }

    pub(super) fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.forget_held();
        if self.is_ours() {
            // If this fails, closing the descriptor releases the lock.
            let _ = self.file.unlock();
        }
    }
}

fn change_held(change: impl Fn(&mut Vec<Held>)) {
    HELD.rcu(|held| {
        let mut held = held.as_deref().cloned().unwrap_or_default();
        change(&mut held);
        Some(Arc::new(held))
    });
}

/// As [`File::read_at`]. On SMB a lock refuses every descriptor but its own, so this process then reads through that.
pub(super) fn read_at(file: &dyn File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    match file.read_at(buffer, offset) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let (identity, held) = (file.status()?.0, HELD.load_full().unwrap_or_default());
            let locked = held.iter().find(|(other, _)| *other == identity).and_then(|(_, locked)| locked.upgrade());
            locked.as_deref().unwrap_or(file).read_at(buffer, offset)
        }
        outcome => outcome,
    }
}
