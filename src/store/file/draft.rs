//! The hidden name that a new file has before it takes the store's.
//!
//! The names follow from the store's, and their files are locked. So a draft finds what a dead one left, and removes it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Lock;
use super::checksum::hash;
use crate::store::fs::FileSystem;
use crate::{Error, Place, Result};

/// Names that are tried, and so drafts of one store that can have one at a time.
const NAMES: u64 = 1024;

/// A new, locked file beside `location`, and its name if it needs one from the start. It has the permissions of `like`,
/// or else of the file that it will replace.
pub(super) fn create(
    file_system: &dyn FileSystem,
    location: &Path,
    like: Option<&Path>,
) -> Result<(Lock, Option<PathBuf>)> {
    if like.is_none()
        && let Ok(file) = file_system.create_unnamed(location)
    {
        return Ok((Lock::try_take(file.into())?.ok_or_else(busy)?, None));
    }
    let (lock, name) = claim_name(file_system, location, |name| {
        // Until it is locked, another draft may take the file for abandoned.
        let lock = Lock::try_take_at(file_system, file_system.create(name, like.unwrap_or(location))?, name);
        lock.inspect_err(|_| drop(file_system.remove(name)))
    })?;
    Ok((lock, Some(name)))
}

/// Gives a hidden name to a file that was created without one.
pub(super) fn link(file_system: &dyn FileSystem, location: &Path, lock: &Lock) -> Result<PathBuf> {
    claim_name(file_system, location, |name| Ok(Some(lock.file.link(name)?))).map(|((), name)| name)
}

/// Lets `claim` try each name that no living draft has, until it gives something.
fn claim_name<T>(
    file_system: &dyn FileSystem,
    location: &Path,
    claim: impl Fn(&Path) -> Result<Option<T>>,
) -> Result<(T, PathBuf)> {
    let store_name = location.file_name().unwrap_or_default().as_encoded_bytes();
    let attempt = |name: &Path| match claim(name) {
        Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::AlreadyExists => Ok(None),
        claimed => claimed,
    };
    for number in 0..NAMES {
        let name = location.with_file_name(format!(".newchunk-{:016x}.tmp", hash(store_name, number)));
        let claimed = match attempt(&name)? {
            None if remove_abandoned(file_system, &name).is_ok() => attempt(&name)?,
            claimed => claimed,
        };
        if let Some(claimed) = claimed {
            return Ok((claimed, name));
        }
    }
    Err(busy())
}

fn remove_abandoned(file_system: &dyn FileSystem, name: &Path) -> Result<()> {
    let file = file_system.open(name, true).or_else(|_| file_system.open(name, false))?;
    let _lock = Lock::try_take_at(file_system, file, name)?.ok_or_else(busy)?;
    Ok(file_system.remove(name)?)
}

fn busy() -> Error {
    Error::Busy { place: Place::default() }
}
