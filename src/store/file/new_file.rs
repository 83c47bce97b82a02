//! A new file of any format, which takes its name as a new store does: whole, durably, or not at all.

use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::{Lock, draft};
use crate::store::fs::{FileSystem, OS};
use crate::{Error, Place, Result};

/// Dropping it before [`NewFile::publish`] leaves nothing behind.
pub(crate) struct NewFile {
    lock: Lock,
    /// The path with its links followed, so that a link stays one.
    location: PathBuf,
    hidden_name: Option<PathBuf>,
    position: u64,
    len: u64,
}

impl NewFile {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let location = OS.follow_links(&std::path::absolute(path)?)?;
        let (lock, hidden_name) = draft::create(&OS, &location, None)?;
        Ok(Self { lock, location, hidden_name, position: 0, len: 0 })
    }

    pub(crate) fn publish(mut self, replaces: bool) -> Result<()> {
        // The name comes first, since a sync may pass over a file that has none.
        let hidden_name = match &mut self.hidden_name {
            Some(name) => name,
            unnamed => unnamed.insert(draft::link(&OS, &self.location, &self.lock)?),
        };
        self.lock.file.sync_all()?;
        OS.rename(hidden_name, &self.location, replaces).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Error::AlreadyExists { place: Place::default() },
            _ => error.into(),
        })?;
        self.hidden_name = None;
        Ok(OS.sync_name(&self.location, &*self.lock.file)?)
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock.file.write_at(&[bytes], self.position)?;
        self.position += bytes.len() as u64;
        self.len = self.len.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for NewFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.len.checked_add_signed(step),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

impl Drop for NewFile {
    /// If this fails, the next draft of that name removes the file.
    fn drop(&mut self) {
        if let Some(name) = self.hidden_name.as_ref().filter(|_| self.lock.is_ours()) {
            let _ = OS.remove(name);
        }
    }
}
