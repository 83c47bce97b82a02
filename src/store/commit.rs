//! The commits in a file, as its history lists them.

use std::time::SystemTime;

use super::file::{Commits, Head, StoreFile};
use super::state::Stamp;
use crate::{Error, Result};

/// One entry of [`Store::history`](super::Store::history).
#[derive(Debug, Clone)]
pub struct Commit {
    pub(super) head: Head,
    pub(super) stamp: Stamp,
    pub(super) tags: Vec<String>,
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
