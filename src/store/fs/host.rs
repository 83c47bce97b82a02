//! What the seam has more for object storage, where a file has no lock and changes only by whole commits.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{File, FileIdentity};
use crate::Result;

/// How the head of a hosted store starts.
pub(in crate::store) const HEAD_MAGIC: [u8; 8] = *b"\x89NCKH\r\n\x1a";

/// What a new file does about one that has its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    /// Wait for its writer, then replace it.
    Replace,
    /// Replace this very file, whose lock the caller holds.
    Locked(FileIdentity),
    /// Nothing, since it is a part for a later commit to adopt, and never takes the name.
    Ignore(Stage),
}

/// Where the objects of parts go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stage {
    pub folder: u64,
    /// 0 if there was no store yet.
    pub epoch: u64,
}

/// What [`Store::clean_up`](crate::Store::clean_up) deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cleaned {
    /// How many objects.
    pub objects: u64,
    /// Their size.
    pub bytes: u64,
}

/// The ranges of a file that readers need first.
#[derive(Default)]
pub struct Catalog {
    /// Those that opening reads.
    pub opening: Vec<Range<u64>>,
    /// Those that say where the chunks lie, and the labels.
    pub indexes: Vec<Range<u64>>,
}

/// The place of one store in object storage.
pub trait Host: Send + Sync {
    /// Its URL, without secrets.
    fn url(&self) -> &Path;
    /// The file as of its last commit, locked for writing, unless another thread has it. Other processes are not kept out.
    fn try_lock(&self) -> Result<Option<Arc<dyn File>>>;
    /// A new, locked file, which nobody sees until it is published.
    fn create(&self, existing: Existing) -> Result<Arc<dyn File>>;
    fn stage(&self) -> Result<Stage>;
    /// Opens what [`File::excerpt`] gave, without a request.
    fn open_excerpt(&self, excerpt: &[u8]) -> Result<Arc<dyn File>>;
    fn clean_up(&self, grace: Duration) -> Result<Cleaned>;
}

/// A file that is a head and immutable objects. Its writer never writes a byte twice, and readers see none of them until
/// they are published.
pub trait Hosted {
    /// The [`Catalog::opening`] of the last commit, ascending.
    fn opening(&self) -> Vec<Range<u64>>;
    /// Whether it was made by [`Existing::Ignore`].
    fn is_part(&self) -> bool;
    /// Writes at `offset` a `range` of a part, of which this is an excerpt, by referring to its objects.
    fn adopt(&self, excerpt: &[u8], range: Range<u64>, offset: u64) -> Result<()>;
    /// Commits a file of `len` bytes that starts with `header`, unless another writer has committed since it was locked.
    fn publish(&self, header: &[u8], len: u64, catalog: Catalog) -> Result<()>;
}
