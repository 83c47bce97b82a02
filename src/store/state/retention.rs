//! The setting that says which earlier versions a compaction keeps.

use std::time::Duration;

/// Which earlier versions every compaction keeps, beside the tagged ones. It is a setting in the file:
/// see [`Transaction::set_retention`](crate::Transaction::set_retention).
///
/// A version is kept if either its count or its age says so.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct Retention {
    pub(super) versions: Option<u64>,
    pub(super) millis: Option<u64>,
}

impl Retention {
    /// The default: an automatic compaction keeps the version before the last change of data, and an explicit one none.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps this many versions before the current one. With 0, not even the last change of data can be undone after an
    /// automatic compaction.
    pub fn with_versions(self, versions: u64) -> Self {
        Self { versions: Some(versions.min(u64::MAX - 1)), ..self }
    }

    /// Keeps every version that was the current one at some time within this long, to the millisecond.
    pub fn with_age(self, age: Duration) -> Self {
        Self { millis: Some(age.as_millis().min((u64::MAX - 1).into()) as u64), ..self }
    }

    /// What [`with_versions`](Self::with_versions) set.
    pub fn versions(self) -> Option<u64> {
        self.versions
    }

    /// What [`with_age`](Self::with_age) set.
    pub fn age(self) -> Option<Duration> {
        self.millis.map(Duration::from_millis)
    }
}
