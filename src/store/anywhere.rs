//! Stores that are not in a file of their own: in memory, in the caller's bytes, or behind a source of ranges.

use std::sync::Arc;

use super::fs::{Lent, Memory, RangeSource};
use super::{Snapshot, Store, StoreOptions};
use crate::{Result, Schema};

impl StoreOptions {
    /// Creates a store in memory, with no rows. It lasts as long as its handles and snapshots.
    ///
    /// It does all that a file does, within one process. [`Snapshot::to_bytes`] gives it as a file's bytes.
    pub fn create_in_memory(&self, schema: Schema) -> Result<Store> {
        self.clone().in_memory().create("<memory>", schema)
    }

    /// Makes every path mean one store in memory, which clones of these options share, so that tests can open it again.
    #[doc(hidden)]
    pub fn in_memory(self) -> Self {
        self.mapped(false).file_system(Arc::new(Memory::default()))
    }

    /// Opens the bytes of a store's file for reading, such as a `Vec<u8>` or those of `include_bytes!`. Nothing is copied.
    pub fn open_bytes(&self, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Store> {
        self.clone().read_only(true).mapped(true).file_system(Arc::new(Lent::Bytes(Arc::new(bytes)))).open("<bytes>")
    }

    /// Opens a store for reading through a source of ranges. Errors call it `name`.
    pub fn open_ranges(&self, name: &str, source: impl RangeSource + 'static) -> Result<Store> {
        self.clone().read_only(true).mapped(false).file_system(Arc::new(Lent::Ranges(Arc::new(source)))).open(name)
    }
}

impl Store {
    /// As [`StoreOptions::create_in_memory`].
    ///
    /// ```
    /// use newchunk::{Schema, Store};
    ///
    /// let store = Store::in_memory(Schema::of::<(i64, String)>()?)?;
    /// let mut tx = store.begin()?;
    /// tx.push(&(7, "seven"))?;
    /// let bytes = tx.commit()?.to_bytes()?;
    /// assert_eq!(Store::from_bytes(bytes)?.snapshot().row(0)?, [7i64.into(), "seven".into()]);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn in_memory(schema: Schema) -> Result<Self> {
        StoreOptions::new().create_in_memory(schema)
    }

    /// As [`StoreOptions::open_bytes`].
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        StoreOptions::new().open_bytes(bytes)
    }
}

impl Snapshot {
    /// The store's file as of this commit, dead bytes and all: [`Snapshot::file_len`] bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let file = self.state().file();
        file.copy_through(self.head()).map_err(|error| error.in_file(file.path()))
    }
}
