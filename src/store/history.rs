//! Versions: listing those in a file, and opening one.

use std::collections::BTreeMap;

use super::commit::{Commit, commits};
use super::file::Head;
use super::state::{FIRST_TABLE, State, some_names};
use super::{Snapshot, SnapshotId, Store, Version};
use crate::{Error, Result};

/// `3 to 7, 12`.
fn ranges(numbers: &[u64]) -> String {
    const LISTED: usize = 6;
    let runs = Vec::from_iter(numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first} to {last}"),
        _ => run[0].to_string(),
    }));
    let earlier = if runs.len() > LISTED { "earlier ones and " } else { "" };
    format!("{earlier}{}", runs[runs.len().saturating_sub(LISTED)..].join(", "))
}

impl Snapshot {
    /// The commit of this version or of an earlier one.
    pub(super) fn find(&self, version: &Version) -> Result<Head> {
        let tags = &self.state().tags;
        let number = match version {
            Version::Number(number) => *number,
            Version::Tag(name) => return tags.get(name).copied().ok_or_else(|| self.state().lacks_tag(name)),
        };
        if let Some(head) = tags.values().copied().chain([self.head()]).find(|head| head.sequence == number) {
            return Ok(head);
        }
        let mut kept = Vec::new();
        for commit in commits(self.state().file(), self.head().end) {
            match commit?.head {
                head if head.sequence == number => return Ok(head),
                head => kept.push(head.sequence),
            }
        }
        let fault = if (1..self.version()).contains(&number) { "is no longer kept" } else { "does not exist" };
        Err(Error::unknown_version(format_args!("version {number} {fault}; the store has {}", ranges(&kept))))
    }

    /// The state at one of this file's commits.
    pub(super) fn state_at(&self, head: Head) -> Result<State> {
        if head == self.head() {
            return Ok(self.state().clone());
        }
        if head.end >= self.head().end {
            return Err(Error::corrupt("a tag names a later commit than its own"));
        }
        State::load(self.state().file(), head).map_err(|error| error.in_version(head.sequence))
    }

    /// A version with the table that had this name then, or else has it now. Without a name, with the first table.
    pub(super) fn earlier(&self, version: &Version, table: Option<&str>) -> Result<Snapshot> {
        let head = self.find(version)?;
        let mut state = self.state_at(head)?;
        let renamed = |name| state.table_with_id(self.state().table_named(name).ok()?.id);
        let named = table.map(|name| state.table_named(name).or_else(|error| renamed(name).ok_or(error)));
        let named = named.transpose().map_err(|error| error.in_version(head.sequence))?;
        state.use_table(named.map_or(FIRST_TABLE, |table| table.id));
        Ok(Snapshot::of_version(state, head))
    }

    /// The version that had this id, in whichever file.
    pub(super) fn kept_as(&self, id: SnapshotId, table: Option<&str>) -> Result<Snapshot> {
        let (store_id, Head { sequence, .. }) = id.parts();
        let replaced = || Error::expired("the store was replaced");
        if store_id != self.state().file().header.store_id {
            return Err(replaced());
        }
        match self.earlier(&sequence.into(), table) {
            Err(Error::UnknownVersion { .. }) => Err(Error::expired("its version is no longer kept")),
            // A copy of the file that went another way has the same numbers.
            Ok(snapshot) if snapshot.id() != id => Err(replaced()),
            snapshot => snapshot,
        }
    }
}

impl State {
    pub(super) fn lacks_tag(&self, name: &str) -> Error {
        let known = some_names(self.tags.keys().map(String::as_str));
        Error::unknown_version(format_args!("no tag named {name:?}; the store has {known}"))
    }
}

impl Store {
    /// Every version that the file holds now, oldest first, whoever made it. The handle's snapshot stays.
    ///
    /// They are those since the last compaction, and those that it [kept](super::Retention).
    pub fn history(&self) -> Result<Vec<Commit>> {
        self.locating_errors(|| {
            let (latest, mut tags) = (self.latest()?, BTreeMap::<u64, Vec<String>>::new());
            latest.tags().for_each(|(name, version)| tags.entry(version).or_default().push(name.to_owned()));
            let tagged = |commit: Commit| Commit { tags: tags.remove(&commit.version()).unwrap_or_default(), ..commit };
            let commits = commits(latest.state().file(), latest.head().end).collect::<Result<Vec<_>>>()?;
            Ok(commits.into_iter().map(tagged).collect())
        })
    }

    /// One of the versions in the [history](Self::history), with this handle's table.
    ///
    /// ```
    /// # use newchunk::{Column, Frame, StoreOptions};
    /// # let folder = tempfile::tempdir()?;
    /// # let rows = Frame::new([Column::from_slice("id", &[1, 2, 3])?])?;
    /// let store = StoreOptions::new().create_with(folder.path().join("a.nck"), rows.schema().clone(), |tx| tx.append(&rows))?;
    /// let mut tx = store.begin()?;
    /// tx.delete_range(0..3)?;
    /// assert_eq!(tx.commit()?.version(), 2);
    /// assert_eq!(store.snapshot_at(1)?.len(), 3);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn snapshot_at(&self, version: impl Into<Version>) -> Result<Snapshot> {
        self.locating_errors(|| {
            let (own, latest) = (self.snapshot(), self.latest()?);
            let head = latest.find(&version.into())?;
            let mut state = latest.state_at(head)?;
            state.use_table(self.own_table_in(&own, &state).map_err(|error| error.in_version(head.sequence))?);
            Ok(Snapshot::of_version(state, head))
        })
    }
}
