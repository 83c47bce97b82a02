//! The first kilobyte: what the file is, and the two slots that say where its last commit ends.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::SystemTime;

use bytemuck::{cast_slice, pod_read_unaligned};

use super::Head;
use super::checksum::{agrees, hash};
use crate::store::fs::HEAD_MAGIC;
use crate::{Error, Place, Preset, Result};

pub const HEADER_LEN: u64 = 1024;

/// Where the slots lie: in separate 512-byte sectors.
pub(super) const SLOTS: [usize; 2] = [448, 512];
pub(super) const SLOT_LEN: usize = 40;

const MAGIC: [u8; 8] = *b"\x89NCK\r\n\x1a\n";
const VERSION: u32 = 1;

const VERSION_AT: Range<usize> = 8..12;
const PRESET_AT: usize = 12;
const NO_REFERENCES_AT: usize = 13;
const FILE_ID_AT: Range<usize> = 16..24;
const STORE_ID_AT: Range<usize> = 24..32;
const FEATURES_AT: Range<usize> = 32..288;
const CHECKSUM_AT: Range<usize> = 288..296;

const FAST: u8 = 0;
const SMALL: u8 = 1;

pub(super) type HeaderBytes = [u8; HEADER_LEN as usize];

/// The part of the header that never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    /// New for every file, so also after a compaction.
    pub file_id: u64,
    /// New for every store, and kept by a compaction.
    pub store_id: u64,
    pub preset: Preset,
    /// Whether new row groups may code their columns against each other.
    pub references: bool,
}

/// A number that no other call gives, also in a forked child, which shares the hasher's keys.
pub fn random_id() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

impl Header {
    /// Reads the first bytes of a file, of which there may be too few.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(&HEAD_MAGIC) {
            return Err(Error::unsupported(
                "this is only the head of a store in object storage; open its URL, or make a backup of that",
            ));
        }
        if !bytes.starts_with(&MAGIC) {
            return Err(Error::NotAStore { place: Place::default() });
        }
        if bytes.len() < HEADER_LEN as usize {
            return Err(Error::corrupt("the file ends inside its header"));
        }
        let version: u32 = pod_read_unaligned(&bytes[VERSION_AT]);
        if version > VERSION {
            return Err(Error::unsupported(format_args!(
                "the store's header has format version {version}, which is newer than this release's {VERSION}"
            )));
        }
        if !agrees(pod_read_unaligned(&bytes[CHECKSUM_AT]), hash(&bytes[..CHECKSUM_AT.start], 0)) {
            return Err(Error::corrupt("the header's checksum is wrong"));
        }
        if bytes[FEATURES_AT.start] != 0 {
            let names = String::from_utf8_lossy(&bytes[FEATURES_AT]);
            let names = names.trim_end_matches('\0');
            return Err(Error::unsupported(format_args!("the store needs features of a newer release: {names:?}")));
        }
        Ok(Self {
            file_id: pod_read_unaligned(&bytes[FILE_ID_AT]),
            store_id: pod_read_unaligned(&bytes[STORE_ID_AT]),
            // The preset only guides later writes, so one from a newer release does not stop a reader.
            preset: if bytes[PRESET_AT] == SMALL { Preset::Small } else { Preset::Fast },
            references: bytes[NO_REFERENCES_AT] == 0,
        })
    }

    /// The whole header, with `head` in both slots.
    pub(super) fn to_bytes(self, head: Head) -> HeaderBytes {
        let mut bytes = [0; HEADER_LEN as usize];
        bytes[..MAGIC.len()].copy_from_slice(&MAGIC);
        bytes[VERSION_AT].copy_from_slice(&VERSION.to_le_bytes());
        bytes[PRESET_AT] = if self.preset == Preset::Small { SMALL } else { FAST };
        bytes[NO_REFERENCES_AT] = u8::from(!self.references);
        bytes[FILE_ID_AT].copy_from_slice(&self.file_id.to_le_bytes());
        bytes[STORE_ID_AT].copy_from_slice(&self.store_id.to_le_bytes());
        let checksum = hash(&bytes[..CHECKSUM_AT.start], 0);
        bytes[CHECKSUM_AT].copy_from_slice(&checksum.to_le_bytes());
        for at in SLOTS {
            bytes[at..at + SLOT_LEN].copy_from_slice(&self.slot_bytes(head));
        }
        bytes
    }

    pub(super) fn slot_bytes(self, head: Head) -> Vec<u8> {
        let Head { sequence, end, checkpoint, hash: commit } = head;
        let checksum = hash(cast_slice(&[sequence, end, checkpoint, commit]), self.file_id);
        cast_slice(&[sequence, end, checkpoint, commit, checksum]).to_vec()
    }

    /// What each slot holds, or `None` for one that is torn or damaged.
    pub(super) fn slots(self, bytes: &HeaderBytes) -> [Option<Head>; 2] {
        SLOTS.map(|at| {
            let [sequence, end, checkpoint, commit, checksum]: [u64; 5] = pod_read_unaligned(&bytes[at..at + SLOT_LEN]);
            let whole = agrees(checksum, hash(&bytes[at..at + SLOT_LEN - 8], self.file_id));
            let possible = (HEADER_LEN..end).contains(&checkpoint) && sequence < u64::MAX;
            (whole && possible).then_some(Head { sequence, end, checkpoint, hash: commit })
        })
    }
}

/// Whether the bytes of the header that no checksum covers are still zero.
pub(super) fn padding_is_clear(bytes: &HeaderBytes) -> bool {
    let gaps = [CHECKSUM_AT.end..SLOTS[0], SLOTS[0] + SLOT_LEN..SLOTS[1], SLOTS[1] + SLOT_LEN..bytes.len()];
    gaps.into_iter().all(|gap| bytes[gap].iter().all(|&byte| byte == 0))
}
