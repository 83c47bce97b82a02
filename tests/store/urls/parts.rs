//! Parts that workers upload and one commit adopts.

use std::time::Duration;

use newchunk::{
    Column, DType, Field, Frame, Schema, Slice, Snapshot, StoreOptions, Tensor, TensorOptions, Transaction,
};

use super::server::{Server, URL, noise, noise_store};
use crate::support::*;

fn part_of(worker: &StoreOptions, stage: &[u8], rows: &Frame) -> Vec<u8> {
    let mut tx = worker.begin_part(stage, rows.schema().clone()).unwrap();
    tx.append(rows).unwrap();
    tx.finish_part().unwrap()
}

fn opened(options: &StoreOptions, parts: &[Vec<u8>]) -> Vec<Snapshot> {
    parts.iter().map(|part| options.open_part(part).unwrap()).collect()
}

/// [`noise`], a column that is coded against it, and labels.
fn rows(ids: std::ops::Range<i64>, labels: [&str; 2]) -> Frame {
    let labels = column("label", DType::Categorical, ids.clone().map(|id| labels[id as usize % 2]));
    let (twin, rows) = (Vec::from_iter(ids.clone().map(|id| Rng(id as u64).bits())), noise(ids));
    frame(rows.columns().into_iter().chain([Column::from_slice("twin", &twin).unwrap(), labels]))
}

#[test]
fn one_commit_adopts_the_parts_of_a_new_table_and_moves_only_their_descriptions() {
    let server = Server::default();
    let (caller, worker) = (server.options(), server.direct().object_bytes(1 << 18));
    let stage = caller.stage(URL).unwrap();
    let frames = [0..100_000, 100_000..100_000, 100_000..200_000, 200_000..200_002].map(|ids| rows(ids, ["a", "b"]));
    let parts = frames.each_ref().map(|rows| part_of(&worker, &stage, rows));
    // A task that ran twice.
    part_of(&worker, &stage, &frames[0]);
    let adopt = |tx: &mut Transaction| tx.adopt_rows(&opened(&caller, &parts));
    let (store, traffic) = server.counting(|| caller.create_with(URL, frames[0].schema().clone(), adopt));
    let (moved, expected) = (traffic.bytes() + parts.concat().len() as u64, Frame::concat(&frames).unwrap());
    assert!(moved < store.snapshot().file_len() / 100 && traffic.verbs() == ["GET", "PUT"], "{moved}: {traffic:?}");
    assert!(store.clean_up(Duration::ZERO).unwrap().bytes > 800_000);
    for _ in 0..2 {
        assert_eq!((caller.open(URL).unwrap().snapshot().table(), store.verify().is_ok()), (&expected, true));
        store.compact().unwrap();
    }
}

#[test]
fn columns_that_do_not_fit_are_encoded_again_and_keys_are_checked() {
    let server = Server::default();
    let (options, first) = (server.options(), rows(0..10, ["a", "b"]));
    let fields = first.schema().fields().iter().cloned().chain([Field::new("absent", DType::Bool)]);
    let store = options.create_with(URL, Schema::new(fields).unwrap(), |tx| tx.append(&first)).unwrap();
    commit(&store, |tx| tx.set_key(&["id"]).and_then(|()| tx.append(&rows(10..12, ["a", "b"]))));
    let (stage, more) = (options.stage(URL).unwrap(), rows(12..50_000, ["c", "a"]));
    let narrow = |column: Column| if column.name() == "id" { column.cast(&DType::I32).unwrap() } else { column };
    let parts = opened(&options, &[part_of(&options, &stage, &frame(more.columns().into_iter().rev().map(narrow)))]);
    let (_, traffic) = server.counting(|| store.transact(|tx| tx.adopt_rows(&parts)));
    assert!(traffic.bytes() < parts[0].file_len() / 4, "{traffic:?}");
    let table = store.snapshot().slice(12..50_000).unwrap();
    more.schema()
        .fields()
        .iter()
        .for_each(|field| assert!(values(&table, field.name()) == values(&more, field.name())));
    assert!(refused!(store.transact(|tx| tx.adopt_rows(&parts)), Invalid).contains("repeated"));
    store.verify().unwrap();
}

#[test]
fn parts_outlast_a_lost_race_and_a_compaction_but_not_a_clean_up() {
    let server = Server::default();
    let (options, store) = (server.options(), noise_store(&server.options(), 10));
    let stage = options.stage(URL).unwrap();
    let parts = opened(&options, &[10..100, 100..200].map(|ids| part_of(&options, &stage, &noise(ids))));
    let mut tx = store.begin().unwrap();
    tx.adopt_rows(&parts[..1]).unwrap();
    options.open(URL).unwrap().compact().unwrap();
    refused!(tx.commit(), Conflict);
    commit(&store, |tx| tx.adopt_rows(&parts[..1]));

    assert_eq!(store.clean_up(Duration::ZERO).unwrap().objects, 1);
    assert!(refused!(store.transact(|tx| tx.adopt_rows(&parts[1..])), SnapshotExpired).contains("written again"));
    let replace = options.clone().overwrite(true);
    refused!(replace.create_with(URL, parts[1].schema().clone(), |tx| tx.adopt_rows(&parts[1..])), SnapshotExpired);
    assert_eq!((store.refresh().unwrap().table(), store.verify().is_ok()), (&noise(0..100), true));
}

#[test]
fn only_a_part_of_the_same_store_is_adopted() {
    let server = Server::default();
    let (options, rows) = (server.options(), noise(0..100));
    let early = part_of(&options, &options.stage(URL).unwrap(), &rows);
    let (store, elsewhere) = (noise_store(&options, 10), options.stage("s3://bucket/other.nck").unwrap());
    for part in opened(&options, &[early.clone(), part_of(&options, &elsewhere, &rows)]) {
        assert!(refused!(store.transact(|tx| tx.adopt_rows(std::slice::from_ref(&part))), Invalid).contains("another"));
    }
    refused!(store.transact(|tx| tx.adopt_rows(&[store.snapshot()])), Invalid);
    refused!(numbers_store(0).1.begin().unwrap().finish_part(), Invalid);
    refused!(options.stage("local.nck"), Invalid);
    refused!(options.open_part(&elsewhere), Invalid);
    refused!(options.open_part(&early[..early.len() - 1]), Corrupt);
    refused!(options.begin_part(&early, Schema::default()), Invalid);
}

#[test]
fn a_stage_and_a_part_end_in_the_checksum_that_a_partition_has() {
    let options = Server::default().options();
    let stage = options.stage(URL).unwrap();
    for bytes in [part_of(&options, &stage, &noise(0..100)), stage] {
        let (message, sum) = bytes.split_last_chunk::<4>().unwrap();
        assert_eq!(*sum, crc32c::crc32c(message).to_le_bytes());
        for at in 0..bytes.len() {
            let mut altered = bytes.clone();
            altered[at] ^= 1;
            refused!(options.open_part(&altered), Corrupt);
            refused!(options.begin_part(&altered, Schema::default()), Corrupt);
        }
    }
}

#[test]
fn tiles_that_line_up_are_adopted_and_others_copied() {
    let server = Server::default();
    let (caller, worker) = (server.options(), server.direct());
    let (stage, tiled) = (caller.stage(URL).unwrap(), TensorOptions::default().with_tile_shape(&[64, 64]));
    let mut expected = Tensor::new(DType::U64, [300, 500], &tiled).unwrap();
    let empty = expected.clone();
    let mut block = |rows: std::ops::Range<u64>, columns: std::ops::Range<u64>, seed: u64| {
        let dims = [rows.end - rows.start, columns.end - columns.start];
        // The first row of tiles stays empty.
        let cell = |at: u64| if at / dims[1] < 64 { 0 } else { Rng(at + seed).bits() }.into();
        let mut tensor = Tensor::new(DType::U64, dims, &tiled).unwrap();
        tensor.write_values(&[], &Vec::from_iter((0..dims[0] * dims[1]).map(cell))).unwrap();
        let (slices, mut tx) = (
            [rows, columns].map(|range| Slice::from(range.start as i64..range.end as i64)),
            worker.begin_part(&stage, Schema::default()).unwrap(),
        );
        expected.assign(&slices, &tensor).and_then(|()| tx.put_tensor("part", &tensor)).unwrap();
        (slices, caller.open_part(&tx.finish_part().unwrap()).unwrap())
    };
    let aligned = [block(0..300, 0..256, 1), block(0..300, 256..500, 2), block(128..256, 64..128, 3)];
    let (slices, askew) = block(1..100, 3..9, 4);
    let fill = |tx: &mut Transaction| {
        tx.put_tensor("grid", &empty)?;
        aligned.iter().try_for_each(|(slices, part)| tx.adopt_tiles("grid", slices, part))
    };
    let (store, traffic) = server.counting(|| caller.create_with(URL, Schema::default(), fill));
    assert!(traffic.verbs() == ["GET", "PUT"] && traffic.bytes() < store.snapshot().file_len() / 100, "{traffic:?}");
    commit(&store, |tx| tx.adopt_tiles("grid", &slices, &askew));
    assert!(caller.open(URL).unwrap().snapshot().tensor("grid").unwrap() == expected);
    store.verify().unwrap();
}
