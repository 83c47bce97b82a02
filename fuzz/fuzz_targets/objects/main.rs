//! A store in object storage, which is in memory. An input is a kind, the objects of a bucket, and then arbitrary bytes
//! as a head, a partition, a stage or a part. Or it is the steps of a race between writers.

#![no_main]

mod races;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use newchunk::store_fs::IGNORES_CHECKSUMS;
use newchunk::{Result, Slice, Snapshot, StoreOptions, Tensor, TensorOptions, Transaction};
use newchunk_fuzz::bucket::{Bucket, KEY, URL};
use newchunk_fuzz::reads::{cells, read_table};
use newchunk_fuzz::stores::{contents, read, use_store};
use newchunk_fuzz::support::{Rng, numbers};

/// Whatever the head says, a clean-up must delete nothing that the store needs.
fn head(options: &StoreOptions, rng: &mut Rng) -> Result<()> {
    let store = options.open(URL)?;
    if rng.one_in(4) && read(&store.snapshot(), rng) {
        let before = contents(&store.snapshot())?;
        store.clean_up(Duration::ZERO)?;
        assert!(contents(&options.open(URL).unwrap().snapshot()).unwrap() == before);
    } else {
        use_store(&store, options, [URL, "s3://b/copy"], rng);
    }
    Ok(())
}

fn partition(options: &StoreOptions, content: &[u8], rng: &mut Rng) -> Result<()> {
    let partition = options.open_partition(&[content, &crc32c::crc32c(content).to_le_bytes()].concat())?;
    let frame = partition.scan().limit(100).to_frame()?;
    if read_table(&frame, rng.below(64)) {
        let (expected, again) = (cells(&frame)?, options.open_partition(&partition.to_bytes()?).unwrap());
        assert!(cells(&again.scan().limit(100).to_frame().unwrap()).unwrap() == expected);
    }
    Ok(())
}

fn stage(options: &StoreOptions, stage: &[u8]) -> Result<()> {
    let rows = numbers(0..5);
    let mut tx = options.begin_part(stage, rows.schema().clone())?;
    tx.append(&rows)?;
    let part = options.open_part(&tx.finish_part()?).unwrap();
    assert!(*part.table() == rows);
    adopt(options, &part)
}

/// If the store takes the rows or tiles of a part, it must give them back.
fn adopt(options: &StoreOptions, part: &Snapshot) -> Result<()> {
    let expected = contents(part)?;
    let fill = |tx: &mut Transaction| {
        let Some(name) = part.tensor_names().next() else { return tx.adopt_rows(std::slice::from_ref(part)) };
        let tensor = part.tensor(name)?;
        let tiles = TensorOptions::default().with_tile_shape(tensor.tile_shape());
        tx.put_tensor(name, &Tensor::new(tensor.dtype().clone(), tensor.dims().to_vec(), &tiles)?)?;
        tx.adopt_tiles(name, &[] as &[Slice], part)
    };
    options.clone().overwrite(true).create_with(URL, part.schema().clone(), fill)?;
    let found = contents(&options.open(URL).unwrap().snapshot());
    if expected.len() == part.schema().len().max(1) {
        assert!(found.unwrap() == expected);
    }
    Ok(())
}

fn part(options: &StoreOptions, bytes: &[u8], rng: &mut Rng) -> Result<()> {
    let part = options.open_part(bytes)?;
    if read(&part, rng) { adopt(options, &part) } else { Ok(()) }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&kind, mut rest)) = input.split_first() else { return };
    IGNORES_CHECKSUMS.store(kind % 5 != 4, Relaxed);
    if kind % 5 == 4 {
        return races::run(rest);
    }
    let Some(bucket) = Bucket::take(&mut rest) else { return };
    let rng = &mut Rng(crc32c::crc32c(input).into());
    let options = bucket.options().object_bytes([600, 1 << 24][rng.below(2)]);
    let _ = match kind % 5 {
        0 => {
            bucket.put(KEY, rest);
            head(&options, rng)
        }
        1 => partition(&options, rest, rng),
        2 => stage(&options, rest),
        _ => part(&options, rest, rng),
    };
});
