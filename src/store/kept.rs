//! Which earlier versions a compaction keeps, and about how many bytes they need.

use std::collections::BTreeMap;

use super::Snapshot;
use super::commit::{Commit, commits};
use super::file::{HEADER_LEN, Head};
use super::state::{State, StoredTable, now_millis};
use crate::{Result, Retention};

/// A smaller commit is taken to need all its bytes, since finding out means reading the indexes of its version.
const MIN_WEIGHED_COMMIT_BYTES: u64 = 256 << 10;

/// Why a file is copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// Nobody asked, so the last change of data must stay one that can be undone.
    Automatic,
    Explicit,
    /// Explicit, and the copy ends in a new version.
    Sorting,
}

impl State {
    /// The bytes that this state would take in a file of its own.
    pub(super) fn compacted_len(&self) -> u64 {
        self.live_bytes.saturating_add(HEADER_LEN + self.log.checkpoint_bytes)
    }

    /// About the bytes that this state needs of those from `offset` on.
    fn bytes_from(&self, offset: u64) -> u64 {
        let first_needed =
            |table: &StoredTable| if table.is_mostly_deleted_with(table.layout.len()) { 0 } else { offset };
        let tables: u64 = self.tables().map(|table| table.bytes_from(first_needed(table))).sum();
        let tensors: u64 = self.tile_sets.iter().map(|(_, set)| set.bytes_from(offset)).sum();
        tables + tensors + self.log.checkpoint_bytes + self.log.bytes
    }
}

/// Of some commits, each with its time, those that the setting names when `current` is the last version.
fn retained(history: &[(Head, u64)], retention: Retention, current: u64) -> impl Iterator<Item = Head> {
    let now = now_millis();
    // The version after the one in hand, and the latest time at which that can have been made.
    let mut next = (current, now);
    history.iter().rev().filter_map(move |&(head, millis)| {
        let made = if millis > 0 { millis } else { next.1 };
        // A version whose successor has gone was kept for another reason.
        let replaced = if head.sequence + 1 == next.0 { next.1 } else { made };
        next = (head.sequence, made);
        let by_count = retention.versions().is_some_and(|count| current.saturating_sub(head.sequence) <= count);
        let by_age = retention.age().is_some_and(|age| u128::from(now.saturating_sub(replaced)) < age.as_millis());
        (by_count || by_age).then_some(head)
    })
}

impl Snapshot {
    /// The commits that a copy keeps before its last one, oldest first.
    pub(super) fn kept_commits(&self, occasion: Occasion) -> Result<Vec<Head>> {
        let State { tags, retention, stamp, .. } = self.state();
        let current = self.version() + u64::from(occasion == Occasion::Sorting);
        let allows_undo = occasion == Occasion::Automatic && retention.versions() != Some(0);
        let mut kept = Vec::from_iter(tags.values().copied());
        // Otherwise damage in the log before the last checkpoint would keep the store from being compacted.
        let has_setting = *retention != Retention::new();
        if allows_undo || has_setting {
            let (last_change, mut history) = (self.version().saturating_sub(stamp.since_change), Vec::new());
            for commit in commits(self.state().file(), self.file_len()) {
                let Commit { head, stamp, .. } = commit?;
                kept.extend((allows_undo && head.sequence + 1 == last_change).then_some(head));
                history.extend(has_setting.then_some((head, stamp.millis)));
            }
            kept.extend(retained(&history, *retention, current));
        }
        let by_number = BTreeMap::from_iter(kept.into_iter().map(|head| (head.sequence, head)));
        Ok(by_number.into_values().filter(|head| head.sequence < current).collect())
    }

    /// About the size of a file with these earlier commits and this one. Straight after a compaction it is about
    /// the size of the file.
    pub(super) fn len_keeping(&self, kept: &[Head]) -> Result<u64> {
        let (mut len, mut before) = (0u64, None::<Head>);
        for head in kept.iter().copied().chain([self.head()]) {
            len = len.saturating_add(match before {
                None => self.state_at(head)?.compacted_len(),
                Some(before) => match head.end.saturating_sub(before.end) {
                    between if between < MIN_WEIGHED_COMMIT_BYTES && head.sequence == before.sequence + 1 => between,
                    between => between.min(self.state_at(head)?.bytes_from(before.end)),
                },
            });
            before = Some(head);
        }
        Ok(len)
    }
}
