//! Versions: listing those in a file, and opening one.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use super::file::{Commits, Head, StoreFile};
use super::state::{FIRST_TABLE, Stamp, State, some_names};
use super::{Snapshot, SnapshotId, Store};
use crate::{Error, Result};

/// Names a version of a store. It is made from a number, or from text, which is a number if it is all digits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// The number of its commit, from 1.
    Number(u64),
    /// A name from [`Transaction::tag`](super::Transaction::tag).
    Tag(String),
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        let number = text.parse().ok().filter(|_| !text.starts_with('+'));
        number.map_or_else(|| Self::Tag(text.to_owned()), Self::Number)
    }
}

impl FromStr for Version {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Tag(name) => name.fmt(f),
        }
    }
}

/// One entry of [`Store::history`].
#[derive(Debug, Clone)]
pub struct Commit {
    pub(super) head: Head,
    pub(super) stamp: Stamp,
    tags: Vec<String>,
}

impl Commit {
    /// The number of the version that the commit made.
    pub fn version(&self) -> u64 {
        self.head.sequence
    }

    /// When it was made, by its writer's clock. Release 0.1.0 did not note that.
    pub fn time(&self) -> Option<SystemTime> {
        self.stamp.time()
    }

    /// What it did, such as `add 10 rows, set 1 cell`. It holds no values, and its wording may change.
    pub fn summary(&self) -> &str {
        &self.stamp.summary
    }

    /// What its writer gave to [`Transaction::set_message`](super::Transaction::set_message).
    pub fn message(&self) -> Option<&str> {
        Some(self.stamp.message.as_str()).filter(|message| !message.is_empty())
    }

    /// The tags that name it, in alphabetical order.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }
}

/// The commits of a file up to byte `end`, oldest first. It ends after an error.
pub(super) fn commits(file: &StoreFile, end: u64) -> impl Iterator<Item = Result<Commit>> {
    let (mut walk, mut last) = (Commits::after(file, Head::ORIGIN, end), 0u64);
    let mut next = move || {
        let Some((_, ops)) = walk.next_record()? else { return Ok(None) };
        let stamp = Stamp::parse(Stamp::key_of(ops), last + 1);
        if !(last + 1..u64::MAX - 1).contains(&stamp.version) {
            return Err(Error::corrupt(format_args!("version {} follows version {last}", stamp.version)));
        }
        last = stamp.version;
        Ok(Some(Commit { head: Head { sequence: last, ..walk.last() }, stamp, tags: Vec::new() }))
    };
    let mut has_failed = false;
    std::iter::from_fn(move || if has_failed { None } else { next().inspect_err(|_| has_failed = true).transpose() })
}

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
