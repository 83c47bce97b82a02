use std::fmt::Debug;

use newchunk::{CompressOptions, DType, Preset, Result, Schema, Slice, Store, Tensor, TensorOptions};
use tempfile::TempDir;

pub fn slices(text: &str) -> Vec<Slice> {
    Slice::parse_list(text).unwrap()
}

/// Asserts that the result is an error whose message has `part` in it.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, part: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(part), "{message:?} does not mention {part:?}");
}

/// 1, 2, 3 and so on, in compressed tiles of the given shape.
pub fn counting(dims: &[u64], tile: &[u64]) -> Tensor {
    let options = TensorOptions::default().with_tile_shape(tile).with_compression(CompressOptions::default());
    let mut tensor = Tensor::new(DType::I32, dims, &options).unwrap();
    tensor.write(&[], &Vec::from_iter(1..=tensor.element_count() as i32)).unwrap();
    tensor
}

/// A new store in a folder of its own, with these tensors.
pub fn store_of(tensors: &[(&str, &Tensor)]) -> (TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path().join("tensors.nck"), Schema::default()).unwrap();
    let mut tx = store.begin().unwrap();
    tensors.iter().for_each(|(name, tensor)| tx.put_tensor(name, tensor).unwrap());
    tx.commit().unwrap();
    (folder, store)
}

pub fn reopened(store: &Store, name: &str) -> Tensor {
    Store::open(store.path()).unwrap().snapshot().tensor(name).unwrap()
}

/// The tensor itself, and what comes back from each preset, from serde and from a store.
pub fn round_trips(tensor: &Tensor) -> Vec<Tensor> {
    let small = tensor.compress_with(&CompressOptions::new(Preset::Small)).unwrap();
    let through_serde = |tensor| serde_json::from_str(&serde_json::to_string::<Tensor>(tensor).unwrap()).unwrap();
    let (_folder, store) = store_of(&[("t", tensor)]);
    let stored = reopened(&store, "t");
    vec![tensor.clone(), tensor.compress().unwrap(), through_serde(tensor), through_serde(&small), small, stored]
}

/// Asserts the type, shape and bits of every round trip.
#[track_caller]
pub fn assert_survives(tensor: &Tensor, dtype: &DType, dims: &[u64], raw: &[u8]) {
    for copy in round_trips(tensor) {
        assert_eq!((copy.dtype(), copy.dims()), (dtype, dims));
        assert_eq!(copy.to_raw().unwrap(), raw, "{copy:?}");
        assert_eq!(&copy, tensor);
    }
}
