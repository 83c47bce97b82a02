//! Finding the relaxed commits, which follow the one that a slot names.

use std::sync::Arc;

use super::{Commits, Head, StoreFile};
use crate::limits::MAX_UNSYNCED_BYTES;
use crate::{Error, Result};

/// How often the file may turn out shorter than it just was: each time, a transaction has been rolled back.
const ATTEMPTS: usize = 100;

impl StoreFile {
    /// The last of the whole relaxed commits that follow `synced`. Whatever comes after them is not committed.
    pub(super) fn follow_relaxed(&self, synced: Head, mut file_len: u64) -> Result<Head> {
        if file_len <= synced.end {
            return Ok(synced);
        }
        let known = self.followed.load().as_deref().copied().filter(|(from, to)| *from == synced && to.end <= file_len);
        let known = match known {
            Some((_, to)) if self.has_commit(to, to)? => to,
            _ => synced,
        };
        let mut head = known;
        for _ in 0..ATTEMPTS {
            let mut commits = Commits::after(self, head, file_len.min(synced.end + MAX_UNSYNCED_BYTES as u64));
            while commits.next_is_whole_and_relaxed()? {
                head = commits.last();
            }
            if !commits.has_met_the_end() {
                if head != known {
                    self.note_relaxed(synced, head);
                }
                return Ok(head);
            }
            file_len = self.file.status()?.1;
        }
        Err(Error::corrupt("the file keeps ending before its length"))
    }

    /// Spares the next search the commits up to `head`.
    pub(super) fn note_relaxed(&self, synced: Head, head: Head) {
        self.followed.store(Some(Arc::new((synced, head))));
    }
}
