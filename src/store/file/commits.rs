//! The chain of commits: how one is framed, and how to walk them.

use std::ops::Range;

use bytemuck::{cast_slice, pod_read_unaligned};

use super::checksum::{agrees, hash};
use super::reader::ends_before;
use super::{HEADER_LEN, StoreFile};
use crate::chunk::Buffer;
use crate::types::wire::{put_varint, take, take_varint};
use crate::{Error, Result};

/// A commit starts with the length of its blobs.
pub(super) const PREFIX_LEN: u64 = 8;
pub(super) const HASH_LEN: u64 = 8;
const MAX_VARINT_LEN: u64 = 10;

/// How much of the log is read at once.
const WINDOW_BYTES: u64 = 1 << 15;

/// The same for a remote file, and how much of its end is fetched on opening it.
pub(super) const REMOTE_WINDOW_BYTES: u64 = 1 << 18;

/// What the kind of a relaxed commit's record has more than its [`RecordKind`].
const RELAXED: u8 = 2;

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

    /// Appends what follows the blobs of the next commit, and returns that commit. With their hash, it is relaxed.
    pub(super) fn frame(
        self,
        file_id: u64,
        blob_bytes: u64,
        kind: RecordKind,
        blobs_hash: Option<u64>,
        ops: &[u8],
        out: &mut Vec<u8>,
    ) -> Self {
        let (before, stored_hash) = (out.len(), blobs_hash.filter(|_| blob_bytes > 0));
        put_varint(out, 1 + stored_hash.map_or(0, |_| HASH_LEN) + ops.len() as u64);
        let record = out.len();
        out.push(kind as u8 + blobs_hash.map_or(0, |_| RELAXED));
        out.extend(stored_hash.into_iter().flat_map(u64::to_le_bytes));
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

/// Walks forward over commits, checking each.
pub struct Commits<'a> {
    file: &'a StoreFile,
    last: Head,
    end: u64,
    window: Buffer,
    window_start: u64,
    /// If the last commit is relaxed, where its blobs lie and their hash.
    relaxed: Option<(Range<u64>, u64)>,
    has_met_the_end: bool,
}

impl<'a> Commits<'a> {
    /// The commits after `last`, up to byte `end`.
    pub fn after(file: &'a StoreFile, last: Head, end: u64) -> Self {
        Self { file, last, end, window: Vec::new().into(), window_start: 0, relaxed: None, has_met_the_end: false }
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
        let (kind, is_relaxed, mut ops) = match record {
            [tag @ (1 | 3), ops @ ..] => (RecordKind::Changes, *tag > RELAXED, ops),
            [tag @ (2 | 4), ops @ ..] => (RecordKind::Checkpoint, *tag > RELAXED, ops),
            _ => return Err(Error::unsupported("a commit is of a kind from a newer release")),
        };
        let blobs = last.end + PREFIX_LEN..last.end + PREFIX_LEN + blob_bytes;
        let blobs_hash = if is_relaxed && blob_bytes > 0 { pod_read_unaligned(take(&mut ops, 8)?) } else { 0 };
        self.relaxed = is_relaxed.then_some((blobs, blobs_hash));
        self.last = last.followed_by(kind, at + len, stored);
        Ok(Some((kind, ops)))
    }

    /// Whether the commit whose record was read last is relaxed.
    pub(super) fn is_relaxed(&self) -> bool {
        self.relaxed.is_some()
    }

    /// Reads the next commit, which no slot names. Returns whether it counts all the same.
    pub(super) fn next_is_whole_and_relaxed(&mut self) -> Result<bool> {
        match self.next_record().map(|record| record.is_some()) {
            Ok(false) | Err(Error::Corrupt { .. } | Error::Unsupported { .. }) => return Ok(false),
            read => read?,
        };
        let Some((blobs, stored)) = self.relaxed.clone() else { return Ok(false) };
        if blobs.is_empty() {
            return Ok(true);
        }
        let bytes = self.file.unchecked_if_there(blobs)?;
        Ok(bytes.is_some_and(|bytes| agrees(stored, hash(&bytes, 0))))
    }

    /// Whether the file has turned out to end before the walk was to.
    pub(super) fn has_met_the_end(&self) -> bool {
        self.has_met_the_end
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
            let window_bytes = if self.file.at_hand.is_some() { REMOTE_WINDOW_BYTES } else { WINDOW_BYTES };
            let fetched = self.file.at_hand.as_ref().and_then(|at_hand| at_hand.copy_at_least(at..end));
            let window = match fetched {
                Some(bytes) => Some(bytes.into()),
                None => self.file.unchecked_if_there(at..end.max(at + window_bytes).min(self.end))?,
            };
            self.has_met_the_end = window.is_none();
            self.window = window.ok_or_else(|| ends_before(end))?;
            self.window_start = at;
        }
        Ok(&self.window[(at - self.window_start) as usize..][..len as usize])
    }
}
