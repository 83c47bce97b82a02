//! Chunks that lie in a file until a read opens them.

use std::sync::{Arc, Mutex, PoisonError};

use crate::cache::{Key, KeyMap};
use crate::chunk::{Chunk, Reference};
use crate::frame::{Blob, Blobs, Extent};
use crate::vector::{Patches, Rows};
use crate::{DType, Result};

/// Where a read keeps the chunks that it opens. Every read uses those that are kept already.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Access<'a> {
    /// Whether they go into the file's cache, for later reads.
    pub(crate) caches: bool,
    /// The chunks of the row group that is being read.
    pub(crate) group: Option<&'a OpenChunks>,
    /// Whether they join those, because the read of the group will come back to them.
    pub(crate) returns: bool,
}

impl Access<'_> {
    /// For a few rows, whose chunks the next read is likely to need.
    pub(crate) const POINT: Self = Self { caches: true, group: None, returns: false };
    /// For a pass over everything, which would only push more useful chunks out of the cache.
    pub(crate) const PASS: Self = Self { caches: false, group: None, returns: false };
}

/// The chunks that the read of one row group needs more than once.
#[derive(Debug, Default)]
pub(crate) struct OpenChunks(Mutex<KeyMap<Arc<Chunk>>>);

impl OpenChunks {
    fn get(&self, key: Key) -> Option<Arc<Chunk>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    fn insert(&self, key: Key, chunk: &Arc<Chunk>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, chunk.clone());
    }
}

/// Patches whose values lie in a file.
pub(crate) trait StoredPatches: Send + Sync {
    fn count(&self) -> usize;

    /// Reads the patches among `rows`, if there are any.
    fn among(&self, rows: &Rows<'_>) -> Result<Option<Patches>>;
}

/// A chunk's body in a file.
pub(crate) struct StoredChunk {
    blobs: Arc<dyn Blobs>,
    body: Blob,
    /// For a dependant: the kind of its reference, and its bases.
    reference: Option<(u8, Vec<(DType, StoredChunk)>)>,
}

/// How a dependant's record names its bases: by where they lie, whatever has become of their columns.
#[derive(Debug, Clone)]
pub(crate) struct StoredReference {
    pub(crate) kind: u8,
    pub(crate) bases: Vec<(DType, Extent)>,
}

impl StoredChunk {
    pub(crate) fn new(blobs: Arc<dyn Blobs>, body: Extent) -> Self {
        Self { blobs, body: body.into(), reference: None }
    }

    pub(crate) fn dependant(blobs: Arc<dyn Blobs>, body: Extent, reference: StoredReference) -> Self {
        let bases = reference.bases.into_iter().map(|(dtype, body)| (dtype, Self::new(blobs.clone(), body))).collect();
        Self { reference: Some((reference.kind, bases)), ..Self::new(blobs, body) }
    }

    pub(super) fn is_dependant(&self) -> bool {
        self.reference.is_some()
    }

    pub(in crate::frame) fn is_remote(&self) -> bool {
        self.blobs.is_remote()
    }

    /// Lists the bodies that opening the chunk would read.
    pub(in crate::frame) fn list_unopened(&self, access: Access<'_>, add: &mut dyn FnMut(&Arc<dyn Blobs>, Extent)) {
        let key = self.body.extent.key();
        if access.group.and_then(|group| group.get(key)).or_else(|| self.blobs.cache().get::<Chunk>(key)).is_none() {
            add(&self.blobs, self.body.extent);
            self.reference.iter().flat_map(|(_, bases)| bases).for_each(|(_, base)| base.list_unopened(access, add));
        }
    }

    #[inline]
    pub(super) fn open(&self, dtype: &DType, rows: usize, access: Access<'_>) -> Result<Arc<Chunk>> {
        let key = self.body.extent.key();
        let kept = access.group.and_then(|group| group.get(key)).or_else(|| self.blobs.cache().get::<Chunk>(key));
        // Only a damaged index names the same bytes as two different chunks.
        let fits = |chunk: &Arc<Chunk>| {
            chunk.len() == rows && chunk.dtype() == dtype && chunk.reference().is_some() == self.is_dependant()
        };
        match kept.filter(fits) {
            Some(chunk) => Ok(chunk),
            None => self.load(dtype, rows, access).map_err(|error| self.blobs.locate_error(error)),
        }
    }

    fn load(&self, dtype: &DType, rows: usize, access: Access<'_>) -> Result<Arc<Chunk>> {
        let (key, body) = (self.body.extent.key(), self.blobs.read_blob(&self.body)?);
        let chunk = Arc::new(match &self.reference {
            None => Chunk::from_body(dtype, rows, body, self.blobs.compression())?,
            Some((kind, bases)) => {
                // Other columns are likely to need the same bases.
                let access = Access { returns: true, ..access };
                let open = |(dtype, base): &(DType, Self)| base.open(dtype, rows, access).map(Arc::unwrap_or_clone);
                let reference = Reference { kind: *kind, bases: bases.iter().map(open).collect::<Result<_>>()? };
                Chunk::from_dependant_body(dtype, rows, body, reference, self.blobs.compression())?
            }
        });
        if access.caches {
            self.blobs.cache().insert(key, &chunk, chunk.memory());
        }
        if let Some(group) = access.group.filter(|_| access.returns) {
            group.insert(key, &chunk);
        }
        Ok(chunk)
    }
}
