//! The chain of commits: how one is framed, how to walk them, and how to find the last.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{cast_slice, pod_read_unaligned};

use super::checksum::{agrees, hash};
use super::header::{HeaderBytes, padding_is_clear};
use super::{HEADER_LEN, Header, StoreFile, lock};
use crate::chunk::Buffer;
use crate::store::StoreOptions;
use crate::store::fs::{File, FileIdentity};
use crate::types::wire::{put_varint, take_varint};
use crate::{Error, Result};

/// A commit starts with the length of its blobs.
pub(super) const PREFIX_LEN: u64 = 8;
const HASH_LEN: u64 = 8;
const MAX_VARINT_LEN: u64 = 10;

/// How much of the log is read at once.
const WINDOW_BYTES: u64 = 1 << 15;

/// How often a header with a bad slot is read before that is believed: a writer may be in the middle of it.
const SLOT_READS: usize = 3;

/// A commit, as a slot names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Head {
    /// The number of the version that it made.
    pub sequence: u64,
    pub end: u64,
    /// Where the last commit with a checkpoint starts.
    pub checkpoint: u64,
    pub hash: u64,
}

impl Head {
    /// What the first commit follows.
    pub const ORIGIN: Self = Self { sequence: 0, end: HEADER_LEN, checkpoint: HEADER_LEN, hash: 0 };

    fn followed_by(self, kind: RecordKind, end: u64, hash: u64) -> Self {
        let checkpoint = if kind == RecordKind::Checkpoint { self.end } else { self.checkpoint };
        Self { sequence: self.sequence.wrapping_add(1), end, checkpoint, hash }
    }

    /// The hash of the next commit, which ties it to its file, its place and all that went before.
    fn next_hash(self, file_id: u64, blob_bytes: u64, record: &[u8]) -> u64 {
        hash(record, hash(cast_slice(&[file_id, self.end, self.hash, blob_bytes]), 0))
    }

    /// Appends what follows the blobs of the next commit, and returns that commit.
    pub(super) fn frame(self, file_id: u64, blob_bytes: u64, kind: RecordKind, ops: &[u8], out: &mut Vec<u8>) -> Self {
        let before = out.len();
        put_varint(out, 1 + ops.len() as u64);
        let record = out.len();
        out.push(kind as u8);
        out.extend_from_slice(ops);
        let hash = self.next_hash(file_id, blob_bytes, &out[record..]);
        out.extend(hash.to_le_bytes());
        self.followed_by(kind, self.end + PREFIX_LEN + blob_bytes + (out.len() - before) as u64, hash)
    }
}

/// What a record's operations start from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordKind {
    /// The state of the commit before.
    Changes = 1,
    /// An empty store.
    Checkpoint = 2,
}

/// The last commit of a file.
#[derive(Debug, Clone, Copy)]
pub struct Tip {
    pub head: Head,
    pub(super) bad_slot: Option<usize>,
    /// Whether nothing may have been committed since the file got its name.
    pub(super) is_new: bool,
    /// More than `head.end` while a transaction runs, or if one died.
    pub(super) file_len: u64,
}

/// Walks forward over commits, checking each.
pub struct Commits<'a> {
    file: &'a StoreFile,
    last: Head,
    end: u64,
    window: Buffer,
    window_start: u64,
}

impl<'a> Commits<'a> {
    /// The commits after `last`, up to byte `end`.
    pub fn after(file: &'a StoreFile, last: Head, end: u64) -> Self {
        Self { file, last, end, window: Vec::new().into(), window_start: 0 }
    }

    /// The commits that make up the state at `head`.
    pub fn since_checkpoint(file: &'a StoreFile, head: Head) -> Result<Self> {
        if !(HEADER_LEN..head.end).contains(&head.checkpoint) {
            return Err(Error::corrupt("the checkpoint lies outside the file"));
        }
        let mut commits = Self::after(file, Head { end: head.checkpoint, ..Head::ORIGIN }, head.end);
        if head.checkpoint > HEADER_LEN {
            commits.last.hash = pod_read_unaligned(commits.bytes(head.checkpoint - HASH_LEN, HASH_LEN)?);
        }
        Ok(commits)
    }

    /// The kind and the operations of the next record.
    pub fn next_record(&mut self) -> Result<Option<(RecordKind, &[u8])>> {
        let (last, file_id) = (self.last, self.file.header.file_id);
        if last.end >= self.end {
            return Ok(None);
        }
        let blob_bytes: u64 = pod_read_unaligned(self.bytes(last.end, PREFIX_LEN)?);
        let at = (last.end + PREFIX_LEN).saturating_add(blob_bytes);
        let mut length = self.bytes(at, MAX_VARINT_LEN)?;
        let len = take_varint::<u64>(&mut length)?.saturating_add(HASH_LEN);
        let at = at + MAX_VARINT_LEN - length.len() as u64;
        self.bytes(at, len)?;
        let bytes = &self.window[(at - self.window_start) as usize..][..len as usize];
        let (record, stored) = bytes.split_at(bytes.len() - HASH_LEN as usize);
        let stored = pod_read_unaligned(stored);
        if !agrees(stored, last.next_hash(file_id, blob_bytes, record)) {
            return Err(Error::corrupt(format_args!("the checksum of the commit at byte {} is wrong", last.end)));
        }
        let kind =
            [RecordKind::Changes, RecordKind::Checkpoint].into_iter().find(|&k| record.first() == Some(&(k as u8)));
        let kind = kind.ok_or_else(|| Error::unsupported("a commit is of a kind from a newer release"))?;
        self.last = last.followed_by(kind, at + len, stored);
        Ok(Some((kind, &record[1..])))
    }

    /// The commit whose record was read last.
    pub fn last(&self) -> Head {
        self.last
    }

    /// Checks that the walk has ended at `head`.
    pub fn expect(&self, head: Head) -> Result<()> {
        if agrees((self.last.end, self.last.hash), (head.end, head.hash)) {
            return Ok(());
        }
        Err(Error::corrupt(format_args!("the commit that ends at byte {} is not the one in the header", head.end)))
    }

    fn bytes(&mut self, at: u64, len: u64) -> Result<&[u8]> {
        let end = at.saturating_add(len);
        if end > self.end {
            return Err(Error::corrupt(format_args!("the commit at byte {} runs past the end", self.last.end)));
        }
        if at < self.window_start || end > self.window_start + self.window.len() as u64 {
            self.window = self.file.unchecked(at..end.max(at + WINDOW_BYTES).min(self.end))?;
            self.window_start = at;
        }
        Ok(&self.window[(at - self.window_start) as usize..][..len as usize])
    }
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

impl StoreFile {
    /// Opens the file at `location`, which errors call `path`.
    pub fn open(location: &Path, path: &Path, options: &StoreOptions) -> Result<(Arc<Self>, Tip)> {
        let file: Arc<dyn File> = options.file_system.open(location, false)?.into();
        let (header, bytes) = read_header(&*file)?;
        let (identity, len) = file.status()?;
        let file = Self::new(file, identity, header, location, path, options);
        let tip = file.settle_tip(bytes, len)?;
        Ok((file, tip))
    }

    /// Opens a file that may be shorter than its header says. Returns its length too, and the last commit in the header.
    pub fn open_damaged(
        location: &Path,
        path: &Path,
        options: &StoreOptions,
    ) -> Result<(Arc<Self>, u64, Option<Head>)> {
        let file: Arc<dyn File> = options.file_system.open(location, false)?.into();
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
            Ok((header, bytes)) if header == self.header => self.settle_tip(bytes, self.file.status()?.1).map(Some),
            // An NFS server may give a new file the number of the one that it replaced.
            Ok(_) | Err(Error::SnapshotExpired { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Finds the last commit from the header's bytes and a length that was taken after them.
    fn settle_tip(&self, mut bytes: HeaderBytes, mut file_len: u64) -> Result<Tip> {
        let mut reads = 1;
        let tip = loop {
            let recovered = match self.header.slots(&bytes) {
                [Some(a), Some(b)] => {
                    let head = if a.sequence > b.sequence { a } else { b };
                    break Tip { head, bad_slot: None, is_new: a == b, file_len };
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
        self.note_committed(tip.head.end);
        Ok(tip)
    }

    /// The bad slot may have named one more commit, which was synced before the slot was touched. Whatever else
    /// follows the good one may be that commit, damaged, so it is an error and not a reason to go back.
    fn recover(&self, good: Head, bad_slot: usize, file_len: u64) -> Result<Tip> {
        let mut commits = Commits::after(self, good, file_len);
        commits.next_record()?;
        Ok(Tip { head: commits.last, bad_slot: Some(bad_slot), is_new: true, file_len })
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
