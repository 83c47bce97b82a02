//! The calls that open or create a store, on a disk or at a URL.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use super::fs::FileSystem;
use super::{SnapshotId, Store, StoreOptions, Transaction};
use crate::{Result, Schema, is_url};

impl StoreOptions {
    /// Opens a store at its last commit. Here and wherever a store is created, the path may be a [URL](crate::is_url).
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Store> {
        Store::open_at(path.as_ref(), self, None)
    }

    /// Opens a store at the snapshot with this id, or fails with
    /// [`Error::SnapshotExpired`](crate::Error::SnapshotExpired) if the store has since been compacted or replaced.
    ///
    /// The id of a snapshot that was asked for by its version opens as [`version`](Self::version) does, for as long as
    /// that version is kept.
    pub fn open_snapshot(&self, path: impl AsRef<Path>, id: SnapshotId) -> Result<Store> {
        Store::open_at(path.as_ref(), self, Some(id))
    }

    /// Creates a store with no rows.
    pub fn create(&self, path: impl AsRef<Path>, schema: Schema) -> Result<Store> {
        self.create_with(path, schema, |_| Ok(()))
    }

    /// Creates a store whose first commit is what `fill` writes. The file gets its name only when it is whole and
    /// durable, so a failure leaves nothing behind, and leaves a file that it was to replace as it was.
    pub fn create_with(
        &self,
        path: impl AsRef<Path>,
        schema: Schema,
        fill: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Result<Store> {
        let (store, mut transaction) = Store::draft(path.as_ref(), self, schema)?;
        fill(&mut transaction)?;
        transaction.commit()?;
        Ok(store)
    }

    /// As [`create_with`](Self::create_with), for a caller that cannot work inside a closure: the store comes to exist
    /// when the transaction commits.
    pub fn begin_create(&self, path: impl AsRef<Path>, schema: Schema) -> Result<Transaction> {
        Store::draft(path.as_ref(), self, schema).map(|(_, transaction)| transaction)
    }

    /// These options for the store at `path`, which may be a URL.
    pub(super) fn at(&self, path: &Path) -> Result<Cow<'_, Self>> {
        match self.file_system.host() {
            Some(host) if host.url() == path => Ok(Cow::Borrowed(self)),
            _ if is_url(path) => {
                Ok(Cow::Owned(self.clone().relaxed(false).mapped(false).file_system(self.bucket(path)?)))
            }
            Some(_) => Ok(Cow::Owned(self.clone().on_disk())),
            None => Ok(Cow::Borrowed(self)),
        }
    }

    fn bucket(&self, url: &Path) -> Result<Arc<dyn FileSystem>> {
        #[cfg(feature = "object-store-0_14")]
        return Ok(Arc::new(super::bucket::Bucket::at(url, self)?));
        #[cfg(not(feature = "object-store-0_14"))]
        Err(crate::objects::lacking_feature(url))
    }
}
