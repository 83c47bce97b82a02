//! The one writer: its appends, and the writes and syncs that make them a commit.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::checksum::{hash, short_hash};
use super::commits::{HASH_LEN, PREFIX_LEN};
use super::header::{SLOT_LEN, SLOTS};
use super::{Extent, HEADER_LEN, Head, Header, Lock, RecordKind, StoreFile, Tip, draft};
use crate::limits::{MAX_HOSTED_BYTES, MAX_RECORD_BYTES, MAX_UNSYNCED_BYTES};
use crate::store::StoreOptions;
use crate::store::fs::{Catalog, Existing, FileIdentity, FileSystem, Hosted};
use crate::{Error, Place, Result};

/// The disk starts on each span of this size once it is written, so that the commit's sync has little left to do.
const WRITEBACK_BYTES: u64 = 1 << 20;

/// More than a commit adds to its blobs and its operations.
const FRAMING_BYTES: u64 = 64;

/// A new file that has yet to take the store's name.
struct Draft {
    /// Its hidden name, if it has one yet.
    temporary: Option<PathBuf>,
    existing: Existing,
}

/// Writes commits, and holds the lock until it is dropped. That takes back whatever is not committed.
///
/// Transactions that share a commit share it. One may append while another thread commits what came before.
pub struct Writer {
    pub file: Arc<StoreFile>,
    pub lock: Arc<Lock>,
    /// Whether a commit may do without its syncs.
    pub is_relaxed: bool,
    file_system: Arc<dyn FileSystem>,
    location: PathBuf,
    end: Mutex<End>,
}

/// How the file ends.
struct End {
    draft: Option<Draft>,
    /// The commit that the next one follows. It may still be on its way to the disk.
    last: Head,
    /// The last commit that a slot names.
    synced: Head,
    /// The slot that the next sync overwrites.
    free_slot: usize,
    /// Whether the file's maker may have died before its name was durable.
    is_new: bool,
    blob_bytes: u64,
    /// Readers may have seen the bytes before this, so they are never cut off.
    kept: u64,
    /// The file is no longer than this.
    reached: u64,
    /// What became of a commit that failed, which no other may follow.
    failure: Option<Error>,
    /// For a hosted file, what opening it reads of the commits up to the last.
    opening: Vec<Range<u64>>,
}

impl End {
    fn after(last: Head) -> Self {
        let (synced, kept, reached) = (last, last.end, last.end);
        let (draft, free_slot, is_new, blob_bytes, failure, opening) = Default::default();
        Self { draft, last, synced, free_slot, is_new, blob_bytes, kept, reached, failure, opening }
    }

    /// Where the next commit's blobs lie.
    fn blobs(&self) -> Range<u64> {
        self.last.end + PREFIX_LEN..self.last.end + PREFIX_LEN + self.blob_bytes
    }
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
        let opening = lock.file.hosted().map(Hosted::opening).unwrap_or_default();
        let end =
            End { synced: tip.synced, free_slot: tip.free_slot, is_new: tip.is_new, opening, ..End::after(tip.head) };
        let writer = Self::new(lock, file, location.to_owned(), options, end);
        let relaxed = tip.synced.end..tip.head.end;
        if let Some(slot) = tip.bad_slot {
            writer.sync_file(relaxed.clone())?;
            writer.put_slot(slot, tip.synced)?;
        }
        if tip.file_len > tip.head.end {
            // Until this is synced, a power cut could make a lost relaxed commit whole again with the next one's bytes.
            writer.lock.file.truncate(tip.head.end)?;
            writer.sync_file(relaxed)?;
        }
        Ok(writer)
    }

    /// Starts a file that takes the name `location` at its commit, and that errors call `path`.
    pub fn start(
        header: Header,
        location: &Path,
        path: &Path,
        existing: Existing,
        options: &StoreOptions,
    ) -> Result<Self> {
        let location = options.file_system.follow_links(location)?;
        let (lock, temporary) = match options.file_system.host() {
            Some(host) => (Lock::of_hosted(host.create(existing)?)?, None),
            None => draft::create(&*options.file_system, &location, options.permissions_of.as_deref())?,
        };
        let file = StoreFile::new(lock.file.clone(), lock.identity, header, &location, path, options);
        let end = End { draft: Some(Draft { temporary, existing }), ..End::after(Head::ORIGIN) };
        Ok(Self::new(lock, file, location, options, end))
    }

    fn new(lock: Lock, file: Arc<StoreFile>, location: PathBuf, options: &StoreOptions, end: End) -> Self {
        let file_system = options.file_system.clone();
        Self { file, lock: lock.into(), is_relaxed: false, file_system, location, end: end.into() }
    }

    fn end(&self) -> Result<MutexGuard<'_, End>> {
        if !self.lock.is_ours() {
            return Err(Error::invalid("a transaction cannot be used in a forked child"));
        }
        Ok(self.end.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn write(&self, end: &mut End, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        end.reached = end.reached.max(offset + parts.iter().map(|part| part.len() as u64).sum::<u64>());
        self.lock.file.write_at(parts, offset)
    }

    /// Writes blobs, which can be read back at once.
    pub fn append(&self, blobs: &[&[u8]]) -> Result<Vec<Extent>> {
        let mut end = self.end()?;
        let (start, mut extents) = (end.blobs().end, Vec::with_capacity(blobs.len()));
        let mut next = start;
        for blob in blobs {
            Error::check_limit("the size of a stored record", blob.len(), MAX_RECORD_BYTES)?;
            extents.push(Extent { offset: next, len: blob.len() as u32, checksum: short_hash(blob) });
            next += blob.len() as u64;
        }
        if next > start {
            self.write(&mut end, blobs, start)?;
            end.blob_bytes += next - start;
            self.file.note_written(next);
        }
        let completed = start - start % WRITEBACK_BYTES..next - next % WRITEBACK_BYTES;
        if !completed.is_empty() {
            self.lock.file.start_writeback(completed);
        }
        Ok(extents)
    }

    /// Writes one blob.
    pub fn append_one(&self, blob: &[u8]) -> Result<Extent> {
        Ok(self.append(&[blob])?[0])
    }

    /// Makes all the blobs of a part blobs of the next commit, without copying them. Returns how far they have moved.
    pub fn adopt(&self, part: &StoreFile) -> Result<u64> {
        let hosted = self.lock.file.hosted().filter(|_| part.url() == self.file.url());
        let hosted = hosted.ok_or_else(|| Error::invalid("the part was made for another store"))?;
        let (mut end, body) = (self.end()?, HEADER_LEN..part.committed_len());
        let (start, len) = (end.blobs().end, body.end - body.start);
        Error::check_limit("the size of a store", start.saturating_add(len), MAX_HOSTED_BYTES)?;
        hosted.adopt(&part.excerpt(&[])?, body, start)?;
        end.blob_bytes += len;
        self.file.note_written(start + len);
        Ok(start - HEADER_LEN)
    }

    /// Where the next blob goes.
    pub fn position(&self) -> Result<u64> {
        Ok(self.end()?.blobs().end)
    }

    /// Drops the blobs from that position on. Those that a commit has enclosed meanwhile stay, as dead bytes, and
    /// so do those of a hosted file, which may be uploaded already.
    pub fn take_back(&self, position: u64) {
        if let Some(mut end) = self.end().ok().filter(|_| !self.file.is_hosted()) {
            end.blob_bytes = position.saturating_sub(end.blobs().start);
        }
    }

    /// Gives the next commit of a new file this number, which is above those of the ones before.
    pub fn number_next(&self, sequence: u64) {
        if let Some(mut end) = self.end().ok().filter(|end| end.draft.is_some()) {
            end.last.sequence = sequence.saturating_sub(1);
        }
    }

    /// Ends a commit of a new file that is not its last. Nobody sees it before that one.
    pub fn add_to_draft(&self, kind: RecordKind, ops: &[u8]) -> Result<Head> {
        Error::check_limit("the size of a stored record", ops.len() as u64 + FRAMING_BYTES, MAX_RECORD_BYTES)?;
        self.write_record(&mut *self.end()?, kind, None, ops).inspect(|head| self.file.note_written(head.end))
    }

    /// Ends the commit with a record. Unless it may be relaxed and is small enough, it is then durable.
    ///
    /// Only a hosted file needs a catalog, to which this adds the records.
    pub fn commit(&self, kind: RecordKind, ops: &[u8], catalog: Catalog, options: &StoreOptions) -> Result<Head> {
        Error::check_limit("the size of a stored record", ops.len() as u64 + FRAMING_BYTES, MAX_RECORD_BYTES)?;
        let mut end = self.end()?;
        if let Some(failure) = &end.failure {
            return Err(failure.duplicate());
        }
        let outcome = match self.lock.file.hosted() {
            Some(hosted) => self.commit_hosted(hosted, end, kind, ops, catalog),
            None => self.commit_at(end, kind, ops, options),
        };
        end = self.end()?;
        end.failure = outcome.as_ref().err().map(Error::duplicate);
        outcome.inspect(|head| self.file.note_committed(head.end))
    }

    /// Replacing the head is the commit point.
    fn commit_hosted(
        &self,
        hosted: &dyn Hosted,
        mut end: MutexGuard<'_, End>,
        kind: RecordKind,
        ops: &[u8],
        mut catalog: Catalog,
    ) -> Result<Head> {
        let head = self.write_record(&mut end, kind, None, ops)?;
        catalog.opening.extend_from_slice(&end.opening);
        let published = hosted.publish(&self.file.header.to_bytes(head), head.end, catalog);
        // Under the lock, so that no other commit slips in before the failure is known.
        end.failure = published.as_ref().err().map(Error::duplicate);
        published.map(|()| *end = End { opening: hosted.opening(), ..End::after(head) })?;
        Ok(head)
    }

    fn commit_at(
        &self,
        mut end: MutexGuard<'_, End>,
        kind: RecordKind,
        ops: &[u8],
        options: &StoreOptions,
    ) -> Result<Head> {
        if end.draft.is_some() {
            let head = self.write_record(&mut end, kind, None, ops)?;
            return self.publish(&mut end, head, options).map(|()| head);
        }
        // A copy over the file takes no lock, and what lies there now is not this writer's to extend or to cut.
        if self.file.tip(self.lock.identity)?.is_none_or(|tip| tip.head != end.last) {
            end.kept = u64::MAX;
            return Err(displaced());
        }
        let unsynced = end.blobs().end + ops.len() as u64 + FRAMING_BYTES - end.synced.end;
        if self.is_relaxed && unsynced <= MAX_UNSYNCED_BYTES as u64 {
            return self.commit_relaxed(&mut end, kind, ops);
        }
        let relaxed = end.synced.end..end.last.end;
        let head = self.write_record(&mut end, kind, None, ops)?;
        self.write_slot(end, relaxed).map(|()| head)
    }

    /// Writing the record is the commit point.
    fn commit_relaxed(&self, end: &mut End, kind: RecordKind, ops: &[u8]) -> Result<Head> {
        check_name(&*self.file_system, &self.location, self.lock.identity)?;
        let blobs = if end.blob_bytes == 0 { 0 } else { hash(&self.file.unchecked(end.blobs())?, 0) };
        let head = self.write_record(end, kind, Some(blobs), ops)?;
        end.kept = head.end;
        self.file.note_relaxed(end.synced, head);
        Ok(head)
    }

    /// With the hash of its blobs, the commit is a relaxed one.
    fn write_record(&self, end: &mut End, kind: RecordKind, blobs_hash: Option<u64>, ops: &[u8]) -> Result<Head> {
        // An append that failed or was taken back has left bytes, which recovery would take for damage.
        let start = if end.blob_bytes == 0 { end.last.end } else { end.blobs().end };
        if end.reached > start && self.lock.file.status()?.1 > start {
            self.lock.file.truncate(start)?;
        }
        end.reached = start;
        let mut bytes = end.blob_bytes.to_le_bytes().to_vec();
        let head = end.last.frame(self.file.header.file_id, end.blob_bytes, kind, blobs_hash, ops, &mut bytes);
        let (prefix, rest) = bytes.split_at(if end.blob_bytes == 0 { 0 } else { PREFIX_LEN as usize });
        if !prefix.is_empty() {
            self.write(end, &[prefix], end.last.end)?;
        }
        if let Err(cause) = self.write(end, &[rest], start) {
            if blobs_hash.is_none() || self.lock.file.status().is_ok_and(|(_, len)| len < head.end) {
                return Err(cause.into());
            }
            end.kept = head.end;
            return Err(Error::commit_unknown(cause));
        }
        if self.file.is_hosted() {
            let mut first = end.last.end;
            if kind == RecordKind::Checkpoint {
                end.opening.clear();
                first = HEADER_LEN.max(first - HASH_LEN);
            }
            end.opening.extend([first..end.last.end + PREFIX_LEN, start..head.end]);
        }
        (end.last, end.blob_bytes) = (head, 0);
        Ok(head)
    }

    /// Makes the commits so far durable, whoever wrote them. Nothing may have been appended after them.
    pub fn sync(&self) -> Result<()> {
        let end = self.end()?;
        let relaxed = end.synced.end..end.last.end;
        if !relaxed.is_empty() {
            return self.write_slot(end, relaxed);
        }
        // Even a commit that has its slot may be one whose last sync failed.
        self.sync_name(end.is_new)?;
        Ok(self.lock.file.sync()?)
    }

    /// A commit is lost with the file's name.
    fn sync_name(&self, is_new: bool) -> io::Result<()> {
        if is_new {
            self.file_system.sync_name(&self.file_system.follow_links(&self.location)?, &*self.lock.file)?;
        }
        Ok(())
    }

    /// Syncs the last commit and the `relaxed` ones before it, and names it in a slot. Appends go on meanwhile.
    fn write_slot(&self, end: MutexGuard<'_, End>, relaxed: Range<u64>) -> Result<()> {
        let (head, slot, is_new) = (end.last, end.free_slot, end.is_new);
        drop(end);
        self.sync_name(is_new)?;
        self.sync_file(relaxed)?;
        check_name(&*self.file_system, &self.location, self.lock.identity)?;
        let mut end = self.end()?;
        (end.kept, end.synced, end.free_slot, end.is_new) = (head.end, head, 1 - slot, false);
        drop(end);
        self.put_slot(slot, head).map_err(Error::commit_unknown)
    }

    fn put_slot(&self, slot: usize, head: Head) -> io::Result<()> {
        self.lock.file.write_at(&[&self.file.header.slot_bytes(head)], SLOTS[slot] as u64)?;
        self.sync_file(SLOTS[slot] as u64..(SLOTS[slot] + SLOT_LEN) as u64)
    }

    /// Linux takes the bytes of a sync that fails for written, and the next sync would pass over them. So those that
    /// readers may rely on are then written again.
    fn sync_file(&self, visible: Range<u64>) -> io::Result<()> {
        let file = &self.lock.file;
        file.sync().inspect_err(|_| {
            let mut bytes = vec![0; (visible.end - visible.start) as usize];
            if !bytes.is_empty() {
                let _ = file.read_at(&mut bytes, visible.start).and_then(|()| file.write_at(&[&bytes], visible.start));
            }
        })
    }

    /// Nobody can see a draft, so one sync serves its commit and its slots.
    fn publish(&self, end: &mut End, head: Head, options: &StoreOptions) -> Result<()> {
        self.write(end, &[&self.file.header.to_bytes(head)], 0)?;
        let Some(Draft { temporary, existing }) = &mut end.draft else { return Ok(()) };
        // The name comes first, since a sync may pass over a file that has none.
        let temporary = match temporary {
            Some(name) => name,
            None => temporary.insert(draft::link(&*self.file_system, &self.location, &self.lock)?),
        };
        self.lock.file.sync_all()?;
        let _old = match *existing {
            Existing::Refuse | Existing::Ignore(_) => None,
            Existing::Replace => Lock::acquire_to_replace(&self.location, options)?,
            Existing::Locked(identity) => check_name(&*self.file_system, &self.location, identity).map(|()| None)?,
        };
        self.file_system.rename(temporary, &self.location, *existing != Existing::Refuse).map_err(
            |error| match error.kind() {
                ErrorKind::AlreadyExists => Error::AlreadyExists { place: Place::default() },
                _ => error.into(),
            },
        )?;
        *end = End::after(head);
        self.file_system.sync_name(&self.location, &*self.lock.file).map_err(Error::commit_unknown)
    }
}

impl Drop for Writer {
    /// If this fails, the next writer discards the uncommitted bytes.
    fn drop(&mut self) {
        let End { draft, kept, reached, .. } = self.end.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = match draft {
            Some(Draft { temporary: Some(name), .. }) if self.lock.is_ours() => self.file_system.remove(name),
            None if reached > kept && self.lock.is_ours() => self.lock.file.truncate(*kept),
            _ => Ok(()),
        };
    }
}
