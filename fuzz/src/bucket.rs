//! An object store in memory, and all its objects as one string of bytes.

use std::sync::Arc;

use futures_util::{FutureExt, TryStreamExt};
use newchunk::object_store::memory::InMemory;
use newchunk::object_store::path::Path;
use newchunk::object_store::{ObjectStore, ObjectStoreExt};
use newchunk::{StorageOptions, StoreOptions};

use crate::disk::Disk;

pub const KEY: &str = "t";
pub const URL: &str = "s3://b/t";

#[derive(Default)]
pub struct Bucket(Arc<InMemory>);

fn ready<T>(request: impl Future<Output = T>) -> T {
    request.now_or_never().expect("a store in memory never waits")
}

fn take_sized<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = input.split_off(..2)?;
    input.split_off(..usize::from(u16::from_le_bytes([len[0], len[1]])))
}

impl Bucket {
    /// Whatever URL or path an input names, these options reach nothing but memory.
    pub fn options(&self) -> StoreOptions {
        Disk::new(0).options().storage(StorageOptions::new().client(self.0.clone()))
    }

    pub fn put(&self, key: &str, bytes: &[u8]) {
        ready(self.0.put(&key.into(), bytes.to_vec().into())).unwrap();
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        ready(ready(self.0.get(&key.into())).unwrap().bytes()).unwrap().into()
    }

    pub fn remove(&self, key: &str) {
        ready(self.0.delete(&key.into())).unwrap();
    }

    /// The number of objects, and then each one's key and bytes, both after a length of two bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let keys: Vec<Path> = ready(self.0.list(None).map_ok(|meta| meta.location).try_collect()).unwrap();
        let mut out = vec![u8::try_from(keys.len()).unwrap()];
        for field in keys.iter().flat_map(|key| [key.to_string().into_bytes(), self.get(key.as_ref())]) {
            out.extend(u16::try_from(field.len()).unwrap().to_le_bytes().into_iter().chain(field));
        }
        out
    }

    /// The reverse of [`to_bytes`](Self::to_bytes), from the start of `input`.
    pub fn take(input: &mut &[u8]) -> Option<Self> {
        let bucket = Self::default();
        for _ in 0..*input.split_off_first()? {
            bucket.put(str::from_utf8(take_sized(input)?).ok()?, take_sized(input)?);
        }
        Some(bucket)
    }
}
