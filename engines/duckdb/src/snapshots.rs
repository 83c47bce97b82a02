//! One snapshot of a file for each query, however often the query names it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use newchunk::{Error, Result, Store, StoreOptions, is_url};

/// The stores that the queries of one database have open. No handle is ever refreshed.
#[derive(Default)]
pub struct Snapshots(Mutex<HashMap<(u64, PathBuf), Weak<Store>>>);

impl Snapshots {
    /// The store as the query first saw it, for as long as a scan holds on to the result.
    pub fn open(&self, query: u64, path: &Path) -> Result<Arc<Store>> {
        let place = if is_url(path) { Ok(path.to_owned()) } else { path.canonicalize() };
        let key = (query, place.map_err(|error| Error::from(error).in_file(path))?);
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(store) = known().get(&key).and_then(Weak::upgrade) {
            return Ok(store);
        }
        // A query is bound by one thread, so no other opens this key meanwhile.
        let store = Arc::new(StoreOptions::new().read_only(true).open(path)?);
        let mut known = known();
        known.retain(|_, store| store.strong_count() > 0);
        known.insert(key, Arc::downgrade(&store));
        Ok(store)
    }
}
