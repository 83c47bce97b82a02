//! The name of a snapshot, which another process can open.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::file::Head;
use crate::{Error, Result};

/// Names one commit of one file or, if the snapshot was asked for by its version, that version for as long as the store
/// keeps it. It prints as a short text, and parses from that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SnapshotId(pub(super) [u64; 5]);

impl SnapshotId {
    /// Such an id holds the store's id and the version's number and time. No commit ends at 0.
    pub(super) fn is_of_version(self) -> bool {
        self.0[2] == 0
    }

    /// The file's id, and the commit.
    pub(super) fn parts(self) -> (u64, Head) {
        let [file_id, sequence, end, checkpoint, hash] = self.0;
        (file_id, Head { sequence, end, checkpoint, hash })
    }
}

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|part| format!("{part:x}")).join("-"))
    }
}

impl FromStr for SnapshotId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Option<Vec<u64>> = text.splitn(5, '-').map(|part| u64::from_str_radix(part, 16).ok()).collect();
        let parts = parts.and_then(|parts| parts.try_into().ok());
        parts.map(Self).ok_or_else(|| Error::parse(format_args!("{text:?} is not a snapshot id")))
    }
}
