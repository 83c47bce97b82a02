//! Stores in object storage and what is sent about them, as the `objects` target reads them.

use newchunk::{DType, Schema, Store, Tensor, TensorOptions, Value};

use super::Seeds;
use crate::bucket::{Bucket, KEY, URL};
use crate::history_model::History;
use crate::support::{commit, numbers};

/// With these, a small commit is several objects, or stays in the head.
const OBJECT_BYTES: [usize; 2] = [600, 1 << 24];

fn input(kind: u8, bucket: &Bucket, message: &[u8]) -> Vec<u8> {
    [&[kind], &bucket.to_bytes()[..], message].concat()
}

fn with_history(seed: u64) -> Store {
    let mut history = History::new(seed, 4);
    let store = history.create(&newchunk::StoreOptions::new().in_memory().force_references()).unwrap();
    (0..2 + seed % 3).for_each(|_| history.commit(&store, false).unwrap());
    store
}

/// A hosted store or an uploaded file: its partitions, and then the object at its key.
fn of_store(seed: u64) -> Seeds {
    let (bucket, source) = (Bucket::default(), with_history(seed).snapshot());
    let options = bucket.options().object_bytes(OBJECT_BYTES[seed as usize % 2]);
    if seed % 8 == 7 {
        bucket.put(KEY, &source.to_bytes().unwrap());
    } else {
        let store = options.backup(&source, URL).unwrap();
        (0..seed % 3).for_each(|_| store.compact().unwrap());
        commit(&store, |tx| tx.set_metadata("key", "value"));
    }
    let partitions = options.open(URL).unwrap().snapshot().scan().partitions(2).unwrap();
    let partitions = Vec::from_iter(partitions.iter().filter_map(|partition| partition.to_bytes().ok()));
    let head = bucket.get(KEY);
    bucket.remove(KEY);
    let unsealed = partitions.iter().map(|bytes| input(1, &bucket, &bytes[..bytes.len() - 4]));
    unsealed.chain([input(0, &bucket, &head)]).collect()
}

/// A stage, and a part of rows or tiles, for a store that may not exist yet.
fn of_parts(seed: i64) -> [Vec<u8>; 2] {
    let (bucket, rows) = (Bucket::default(), numbers(0..3 + seed * 4));
    let options = bucket.options();
    if seed % 2 == 0 {
        options.create(URL, rows.schema().clone()).unwrap();
    }
    let stage = options.stage(URL).unwrap();
    let staged = input(2, &bucket, &stage);
    let mut tx = options.begin_part(&stage, if seed < 6 { rows.schema().clone() } else { Schema::default() }).unwrap();
    let mut tensor = Tensor::new(DType::I32, [4, 4], &TensorOptions::default().with_tile_shape(&[2, 2])).unwrap();
    tensor.write_values(&[], &Vec::from_iter((0..16).map(Value::I32))).unwrap();
    if seed < 6 { tx.append(&rows) } else { tx.put_tensor("part", &tensor) }.unwrap();
    let part = tx.finish_part().unwrap();
    [staged, input(3, &bucket, &part)]
}

pub fn seeds() -> Seeds {
    let races = (0..24)
        .map(|seed| [4, seed].into_iter().chain((1..12u8).map(|step| (step + seed).wrapping_mul(step * 7))).collect());
    (0..16).flat_map(of_store).chain((0..8).flat_map(of_parts)).chain(races).collect()
}
