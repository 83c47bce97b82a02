//! The one writer: its appends, and the syncs that make them a commit.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::checksum::short_hash;
use super::commits::PREFIX_LEN;
use super::header::SLOTS;
use super::{Extent, Head, Header, Lock, RecordKind, StoreFile, Tip, draft};
use crate::limits::MAX_RECORD_BYTES;
use crate::store::StoreOptions;
use crate::store::fs::{FileIdentity, FileSystem};
use crate::{Error, Place, Result};

/// The disk starts on each span of this size once it is written, so that the commit's sync has little left to do.
const WRITEBACK_BYTES: u64 = 1 << 20;

/// What a new file does about one that has its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    /// Wait for its writer, then replace it.
    Replace,
    /// Replace this very file, whose lock the caller holds.
    Locked(FileIdentity),
}

/// A new file that has yet to take the store's name.
struct Draft {
    /// Its hidden name, if it has one yet.
    temporary: Option<PathBuf>,
    existing: Existing,
}

/// Writes one commit. Dropping it before that takes back what it wrote.
pub struct Writer {
    pub file: Arc<StoreFile>,
    lock: Lock,
    file_system: Arc<dyn FileSystem>,
    location: PathBuf,
    draft: Option<Draft>,
    last: Head,
    /// Whether the file's maker may have died before its name was durable.
    is_new: bool,
    blob_bytes: u64,
    /// Whether there may be bytes after `last` that no slot can name.
    has_uncommitted: bool,
}

fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn displaced() -> Error {
    let message = "the store was moved, removed or replaced while it was being changed, so the change was not made";
    io::Error::new(ErrorKind::NotFound, message).into()
}

/// A lock holds the file, not its name, which another program may have given to another store.
fn check_name(file_system: &dyn FileSystem, location: &Path, locked: FileIdentity) -> Result<()> {
    match file_system.identity(location) {
        Ok(identity) if identity == locked => Ok(()),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Err(displaced()),
    }
}

impl Writer {
    /// Continues a file, after clearing up behind a writer that died.
    pub fn resume(lock: Lock, file: Arc<StoreFile>, tip: Tip, location: &Path, options: &StoreOptions) -> Result<Self> {
        if let Some(slot) = tip.bad_slot {
            lock.file.write_at(&[&file.header.slot_bytes(tip.head)], SLOTS[slot] as u64)?;
            lock.file.sync()?;
        }
        if tip.file_len > tip.head.end {
            lock.file.truncate(tip.head.end)?;
        }
        let (file_system, location) = (options.file_system.clone(), location.to_owned());
        Ok(Self {
            file,
            lock,
            file_system,
            location,
            draft: None,
            last: tip.head,
            is_new: tip.is_new,
            blob_bytes: 0,
            has_uncommitted: false,
        })
    }

    /// Starts a file that takes the name `location` at its commit, and that errors call `path`.
    pub fn start(
        header: Header,
        location: &Path,
        path: &Path,
        existing: Existing,
        options: &StoreOptions,
    ) -> Result<Self> {
        let file_system = options.file_system.clone();
        let location = file_system.follow_links(location)?;
        let (lock, temporary) = draft::create(&*file_system, &location, options.permissions_of.as_deref())?;
        let file = StoreFile::new(lock.file.clone(), lock.identity, header, &location, path, options);
        let draft = Some(Draft { temporary, existing });
        Ok(Self {
            file,
            lock,
            file_system,
            location,
            draft,
            last: Head::ORIGIN,
            is_new: false,
            blob_bytes: 0,
            has_uncommitted: false,
        })
    }

    /// Where the next blob goes.
    fn position(&self) -> u64 {
        self.last.end + PREFIX_LEN + self.blob_bytes
    }

    fn write_uncommitted(&mut self, parts: &[&[u8]], offset: u64) -> Result<()> {
        if !self.lock.is_ours() {
            return Err(Error::invalid("a transaction cannot be used in a forked child"));
        }
        self.has_uncommitted = true;
        Ok(self.lock.file.write_at(parts, offset)?)
    }

    /// Writes blobs, which can be read back at once.
    pub fn append(&mut self, blobs: &[&[u8]]) -> Result<Vec<Extent>> {
        let (start, mut extents) = (self.position(), Vec::with_capacity(blobs.len()));
        let mut end = start;
        for blob in blobs {
            Error::check_limit("the size of a stored record", blob.len(), MAX_RECORD_BYTES)?;
            extents.push(Extent { offset: end, len: blob.len() as u32, checksum: short_hash(blob) });
            end += blob.len() as u64;
        }
        if end > start {
            self.write_uncommitted(blobs, start)?;
            self.blob_bytes += end - start;
            self.file.note_written(end);
        }
        let completed = start - start % WRITEBACK_BYTES..end - end % WRITEBACK_BYTES;
        if !completed.is_empty() {
            self.lock.file.start_writeback(completed);
        }
        Ok(extents)
    }

    /// Writes one blob.
    pub fn append_one(&mut self, blob: &[u8]) -> Result<Extent> {
        Ok(self.append(&[blob])?[0])
    }

    /// Gives the next commit of a new file this number, which is above those of the ones before.
    pub fn number_next(&mut self, sequence: u64) {
        if self.draft.is_some() {
            self.last.sequence = sequence.saturating_sub(1);
        }
    }

    /// Ends a commit of a new file that is not its last. Nobody sees it before that one.
    pub fn add_to_draft(&mut self, kind: RecordKind, ops: &[u8]) -> Result<Head> {
        (self.last, self.blob_bytes) = (self.write_record(kind, ops)?, 0);
        self.file.note_written(self.last.end);
        Ok(self.last)
    }

    fn write_record(&mut self, kind: RecordKind, ops: &[u8]) -> Result<Head> {
        Error::check_limit("the size of a stored record", ops.len() + 64, MAX_RECORD_BYTES)?;
        let mut bytes = self.blob_bytes.to_le_bytes().to_vec();
        let head = self.last.frame(self.file.header.file_id, self.blob_bytes, kind, ops, &mut bytes);
        if self.blob_bytes == 0 {
            self.write_uncommitted(&[&bytes], self.last.end)?;
        } else {
            let (prefix, record) = bytes.split_at(PREFIX_LEN as usize);
            self.write_uncommitted(&[prefix], self.last.end)?;
            self.write_uncommitted(&[record], self.position())?;
        }
        Ok(head)
    }

    /// Ends the commit with a record and makes it durable. The writer keeps the lock, and can do nothing more.
    pub fn commit(&mut self, kind: RecordKind, ops: &[u8], options: &StoreOptions) -> Result<Head> {
        // A copy over the file takes no lock, and what lies there now is not this writer's to extend or to cut.
        if self.draft.is_none() && self.file.tip(self.lock.identity)?.is_none_or(|tip| tip.head != self.last) {
            self.has_uncommitted = false;
            return Err(displaced());
        }
        let had_uncommitted = self.has_uncommitted;
        let head = self.write_record(kind, ops)?;
        // An append that failed may have left bytes beyond the record, which recovery would take for damage.
        if had_uncommitted && self.lock.file.status()?.1 > head.end {
            self.lock.file.truncate(head.end)?;
        }
        if self.draft.is_some() { self.publish(head, options) } else { self.write_slot(head) }?;
        self.file.note_committed(head.end);
        Ok(head)
    }

    fn write_slot(&mut self, head: Head) -> Result<()> {
        // A commit is lost with the file's name.
        if self.is_new {
            self.file_system.sync_directory(directory_of(&self.file_system.follow_links(&self.location)?))?;
        }
        let file = &self.lock.file;
        file.sync()?;
        check_name(&*self.file_system, &self.location, self.lock.identity)?;
        self.has_uncommitted = false;
        let written = file.write_at(&[&self.file.header.slot_bytes(head)], SLOTS[(head.sequence % 2) as usize] as u64);
        written.and_then(|()| file.sync()).map_err(|cause| Error::CommitUnknown { place: Place::default(), cause })
    }

    /// Nobody can see a draft, so one sync serves its commit and its slots.
    fn publish(&mut self, head: Head, options: &StoreOptions) -> Result<()> {
        self.write_uncommitted(&[&self.file.header.to_bytes(head)], 0)?;
        let Some(Draft { temporary, existing }) = &mut self.draft else { return Ok(()) };
        // The name comes first, since a sync may pass over a file that has none.
        let temporary = match temporary {
            Some(name) => name,
            None => temporary.insert(draft::link(&*self.file_system, &self.location, &self.lock)?),
        };
        self.lock.file.sync_all()?;
        let _old = match *existing {
            Existing::Refuse => None,
            Existing::Replace => Lock::acquire_to_replace(&self.location, options)?,
            Existing::Locked(identity) => check_name(&*self.file_system, &self.location, identity).map(|()| None)?,
        };
        self.file_system.rename(temporary, &self.location, *existing != Existing::Refuse).map_err(
            |error| match error.kind() {
                ErrorKind::AlreadyExists => Error::AlreadyExists { place: Place::default() },
                _ => error.into(),
            },
        )?;
        (self.draft, self.has_uncommitted) = (None, false);
        let synced = self.file_system.sync_directory(directory_of(&self.location));
        synced.map_err(|cause| Error::CommitUnknown { place: Place::default(), cause })
    }
}

impl Drop for Writer {
    /// If this fails, the next writer discards the uncommitted bytes.
    fn drop(&mut self) {
        let _ = match &self.draft {
            Some(Draft { temporary: Some(name), .. }) if self.lock.is_ours() => self.file_system.remove(name),
            None if self.has_uncommitted && self.lock.is_ours() => self.lock.file.truncate(self.last.end),
            _ => Ok(()),
        };
    }
}
