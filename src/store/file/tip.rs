//! Opening a file, and finding its last commit.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::pod_read_unaligned;

use super::commits::{HASH_LEN, PREFIX_LEN, REMOTE_WINDOW_BYTES};
use super::fetched::{Fetched, runs_of, within_one_fetch};
use super::header::{HeaderBytes, padding_is_clear};
use super::{Commits, HEADER_LEN, Head, Header, Lock, StoreFile, lock};
use crate::store::StoreOptions;
use crate::store::fs::{File, FileIdentity};
use crate::{Error, Result, is_url};

/// How often a header with a bad slot is read before that is believed: a writer may be in the middle of it.
const SLOT_READS: usize = 3;

/// So many bytes of commits are fetched with their blobs, which is quicker than a request for each record.
const MAX_LOG_BYTES_AT_ONCE: u64 = 2 << 20;

/// The last commit of a file.
#[derive(Debug, Clone, Copy)]
pub struct Tip {
    pub head: Head,
    /// The last commit that a slot names, or that the bad one may have. Those after it are relaxed.
    pub(super) synced: Head,
    /// The slot that the next sync overwrites, once a bad one has been mended.
    pub(super) free_slot: usize,
    pub(super) bad_slot: Option<usize>,
    /// Whether nothing may have been committed since the file got its name.
    pub(super) is_new: bool,
    /// More than `head.end` while a transaction runs, or if one died.
    pub(super) file_len: u64,
}

/// Where both slots name one commit, the one that the first release would overwrite.
fn first_free_slot(head: Head) -> usize {
    1 - (head.sequence % 2) as usize
}

fn read_header(file: &dyn File) -> Result<(Header, HeaderBytes)> {
    let mut bytes = [0; HEADER_LEN as usize];
    let len = match lock::read_at(file, &mut bytes, 0) {
        Ok(()) => bytes.len(),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            let len = file.status()?.1.min(HEADER_LEN) as usize;
            lock::read_at(file, &mut bytes[..len], 0)?;
            len
        }
        Err(error) => return Err(Error::reading_store(error)),
    };
    Ok((Header::parse(&bytes[..len])?, bytes))
}

/// From the header and the prefix of the first commit, what else opening is likely to read: the end of that commit, where
/// the schema is, and the commits since the last checkpoint unless they are large.
fn likely_needed(start: &[u8], len: u64) -> Result<Vec<Range<u64>>> {
    let (header, Some((bytes, prefix))) = (Header::parse(start)?, start.split_first_chunk()) else {
        return Ok(Vec::new());
    };
    let first_record = pod_read_unaligned::<u64>(prefix).saturating_add(start.len() as u64).min(len);
    let checkpoint =
        header.slots(bytes).into_iter().flatten().map(|head| head.checkpoint).max().unwrap_or(len).min(len);
    let log = checkpoint.saturating_sub(HASH_LEN).max(first_record)..len;
    let around = first_record.saturating_sub(REMOTE_WINDOW_BYTES / 2)..len.min(first_record + REMOTE_WINDOW_BYTES / 8);
    Ok([around].into_iter().chain((log.end - log.start <= MAX_LOG_BYTES_AT_ONCE).then_some(log)).collect())
}

impl StoreFile {
    /// Opens the file at `location`, which errors call `path`.
    pub fn open(location: &Path, path: &Path, options: &StoreOptions) -> Result<(Arc<Self>, Tip)> {
        Self::read_file(options.file_system.open_shared(location)?, location, path, options)
    }

    /// Opens the file that a lock holds. In object storage the name may lead to a later commit already.
    pub fn open_locked(lock: &Lock, location: &Path, path: &Path, options: &StoreOptions) -> Result<(Arc<Self>, Tip)> {
        match lock.file.hosted() {
            Some(_) => Self::read_file(lock.file.clone(), location, path, options),
            None => Self::open(location, path, options),
        }
    }

    /// Opens what [`File::excerpt`] gave, of which only the ranges that it was given can be read.
    pub fn open_excerpt(excerpt: &[u8], location: &Path, options: &StoreOptions) -> Result<Arc<Self>> {
        let host = options.file_system.host().ok_or_else(|| Error::corrupt("an excerpt of a store names no URL"))?;
        let file = host.open_excerpt(excerpt)?;
        let (header, (identity, len)) = (read_header(&*file)?.0, file.status()?);
        let file = Self::new(file, identity, header, location, location, options);
        // A part is whole, and is opened as any other file from here on.
        if file.is_part() {
            file.note_written(len)
        } else {
            file.note_committed(len)
        }
        Ok(file)
    }

    fn read_file(
        file: Arc<dyn File>,
        location: &Path,
        path: &Path,
        options: &StoreOptions,
    ) -> Result<(Arc<Self>, Tip)> {
        if file.is_remote() && file.hosted().is_none() {
            return Self::open_remote(file, location, path, options);
        }
        let (header, bytes) = read_header(&*file)?;
        let (identity, len) = file.status()?;
        let file = Self::new(file, identity, header, location, path, options);
        let tip = file.settle_tip(bytes, len)?;
        Ok((file, tip))
    }

    /// Asks for the length, and then for both ends at once. A store is written so that they hold what opening needs.
    fn open_remote(
        file: Arc<dyn File>,
        location: &Path,
        path: &Path,
        options: &StoreOptions,
    ) -> Result<(Arc<Self>, Tip)> {
        let (identity, len) = file.status()?;
        let start = 0..len.min(HEADER_LEN + PREFIX_LEN);
        let mut wanted = vec![start.clone(), len.saturating_sub(REMOTE_WINDOW_BYTES)..len];
        // The first bytes of an object came with its length.
        if is_url(location) && len > start.end {
            wanted.extend(likely_needed(&file.read_ranges(std::slice::from_ref(&start))?[0], len)?);
        }
        let ends = Fetched::from(&*file, runs_of(&*file, wanted))?;
        let start = ends.get(&start).unwrap_or_default();
        let (header, mut bytes) = (Header::parse(start)?, [0; HEADER_LEN as usize]);
        bytes.copy_from_slice(&start[..HEADER_LEN as usize]);
        // A writer may have committed since the length was taken.
        let has_grown = header.slots(&bytes).iter().flatten().any(|head| head.end > len);
        let len = if has_grown { file.status()?.1 } else { len };
        let (file, ends) = (Self::new(file, identity, header, location, path, options), Arc::new(ends));
        file.at_hand.iter().for_each(|at_hand| at_hand.ends.store(ends.clone()));
        let tip = file.settle_tip(bytes, len)?;
        // What follows the last commit may yet change.
        file.at_hand.iter().for_each(|at_hand| at_hand.ends.store(ends.before(tip.head.end).into()));
        Ok((file, tip))
    }

    /// Opens a file that may be shorter than its header says. Returns its length too, and the last commit in the header.
    pub fn open_damaged(
        location: &Path,
        path: &Path,
        options: &StoreOptions,
    ) -> Result<(Arc<Self>, u64, Option<Head>)> {
        let file = options.file_system.open_shared(location)?;
        let ((header, bytes), (identity, len)) = (read_header(&*file)?, file.status()?);
        let file = Self::new(file, identity, header, location, path, options);
        file.note_committed(len);
        Ok((file, len, header.slots(&bytes).into_iter().flatten().max_by_key(|head| head.sequence)))
    }

    /// Which file this is, whatever its name.
    pub fn identity(&self) -> FileIdentity {
        self.identity
    }

    /// The last commit, if this is still the store with that identity.
    pub fn tip(&self, identity: FileIdentity) -> Result<Option<Tip>> {
        if identity != self.identity {
            return Ok(None);
        }
        match read_header(&*self.file) {
            Ok((header, bytes)) if header == self.header => match self.file.status()? {
                (own, len) if own == identity => self.settle_tip(bytes, len).map(Some),
                // FAT tells a file by the place of its name, so the one that replaced this has the identity that it had.
                _ => Ok(None),
            },
            // An NFS server may give a new file the number of the one that it replaced.
            Ok(_) | Err(Error::SnapshotExpired { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Finds the last commit from the header's bytes and a length that was taken after them.
    fn settle_tip(&self, mut bytes: HeaderBytes, mut file_len: u64) -> Result<Tip> {
        let mut reads = 1;
        let mut tip = loop {
            let recovered = match self.header.slots(&bytes) {
                [Some(a), Some(b)] => {
                    let (head, older) = if a.sequence > b.sequence { (a, 1) } else { (b, 0) };
                    let free_slot = if a == b { first_free_slot(head) } else { older };
                    break Tip { head, synced: head, free_slot, bad_slot: None, is_new: a == b, file_len };
                }
                [Some(good), None] => self.recover(good, 1, file_len),
                [None, Some(good)] => self.recover(good, 0, file_len),
                [None, None] => Err(Error::corrupt("both slots of the header are damaged")),
            };
            // A writer mends the slot before it appends, so if the header is as it was, so were the bytes after the last commit.
            std::thread::yield_now();
            let again = read_header(&*self.file)?.1;
            if again == bytes && reads >= SLOT_READS {
                break recovered?;
            }
            if reads >= 100 * SLOT_READS {
                return Err(Error::corrupt("the header keeps changing and is never whole"));
            }
            (bytes, file_len, reads) = (again, self.file.status()?.1, reads + 1);
        };
        if tip.file_len < tip.head.end {
            let (len, end) = (tip.file_len, tip.head.end);
            return Err(Error::corrupt(format_args!(
                "the file has {len} bytes, but its last commit ends at {end}; a salvage copies the commits that are whole"
            )));
        }
        tip.head = self.follow_relaxed(tip.synced, tip.file_len)?;
        self.fetch_opening(tip.head)?;
        self.note_committed(tip.head.end);
        Ok(tip)
    }

    /// For a hosted file, fetches at once the records that lead to a commit which has not been read yet.
    fn fetch_opening(&self, head: Head) -> Result<()> {
        let (Some(hosted), Some(at_hand)) = (self.file.hosted(), &self.at_hand) else { return Ok(()) };
        // They are those of a transaction that did not commit.
        at_hand.forget_past(self.committed_len());
        if head.end > self.committed_len() {
            let opening = at_hand.ends.load().updated(&*self.file, within_one_fetch(hosted.opening()))?;
            at_hand.ends.store(opening.into());
        }
        Ok(())
    }

    /// The bad slot may have named any relaxed commit that follows, or the first that is not relaxed. All were synced
    /// before the slot was touched. Whatever else follows may be one of them, damaged, so it is an error and not a
    /// reason to go back.
    fn recover(&self, good: Head, bad_slot: usize, file_len: u64) -> Result<Tip> {
        let mut commits = Commits::after(self, good, file_len);
        while commits.next_record()?.is_some() && commits.is_relaxed() {}
        let head = commits.last();
        let free_slot = if head == good { first_free_slot(head) } else { 1 - bad_slot };
        Ok(Tip { head, synced: head, free_slot, bad_slot: Some(bad_slot), is_new: true, file_len })
    }

    /// Whether `head` is a commit of this file, and not of a copy that has gone another way since.
    pub fn has_commit(&self, head: Head, last: Head) -> Result<bool> {
        if head.end > last.end || head.end < HEADER_LEN + HASH_LEN {
            return Ok(false);
        }
        Ok(*self.unchecked(head.end - HASH_LEN..head.end)? == head.hash.to_le_bytes())
    }

    /// Checks the whole header, and every commit up to `head`.
    pub fn verify_chain(&self, tip: Tip) -> Result<()> {
        if let Some(slot) = tip.bad_slot {
            return Err(Error::corrupt(format_args!("slot {slot} of the header is bad; the next write mends it")));
        }
        if !padding_is_clear(&read_header(&*self.file)?.1) {
            return Err(Error::corrupt("the unused bytes of the header are not zero"));
        }
        let mut commits = Commits::after(self, Head::ORIGIN, tip.head.end);
        while commits.next_record()?.is_some() {}
        commits.expect(tip.head)
    }
}
