//! How the file and its row groups grow under many small commits.

use newchunk::{Column, DType, Field, Schema, Store, StoreOptions, Value};

use crate::disk::{Disk, PATH};
use crate::support::*;

fn noise_store(options: StoreOptions, rows: usize) -> Store {
    let mut rng = Rng(1);
    let mut noise =
        |n| Column::from_slice(format!("c{n}"), &(0..rows).map(|_| rng.bits()).collect::<Vec<_>>()).unwrap();
    let table = frame((0..10).map(&mut noise));
    options.create_with(PATH, table.schema().clone(), |tx| tx.append(&table)).unwrap()
}

#[test]
fn a_cell_or_a_row_appends_at_most_512_bytes_on_average() {
    const COMMITS: u64 = 5000;
    let (store, mut rng) = (noise_store(Disk::new(0).options().mapped(false).auto_compact(false), 8000), Rng(2));
    let start = store.snapshot().file_len();
    for _ in 0..COMMITS {
        commit(&store, |tx| tx.set(&format!("c{}", rng.below(10)), rng.below(8000) as u64, rng.bits()));
    }
    let middle = store.snapshot().file_len();
    for _ in 0..COMMITS {
        commit(&store, |tx| tx.push_row(&[(); 10].map(|()| rng.bits().into())));
    }
    let (per_cell, per_row) = ((middle - start) / COMMITS, (store.snapshot().file_len() - middle) / COMMITS);
    assert!(per_cell <= 512 && per_row <= 512, "{per_cell} bytes a cell, {per_row} a row");
    store.verify().unwrap();
}

#[test]
fn automatic_compaction_keeps_the_file_within_twice_its_size_and_a_mebibyte() {
    let (store, mut rng) = (noise_store(Disk::new(0).options(), 10_000), Rng(2));
    let (fresh, first) = (store.snapshot().file_len(), store.snapshot());
    let mut shrinks = 0;
    for round in 0..60 {
        let (before, rows) =
            (store.snapshot().file_len(), (0..500).map(|_| rng.below(10_000) as u64).collect::<Vec<_>>());
        commit(&store, |tx| tx.set_rows(&format!("c{}", round % 10), &rows, rng.bits()));
        assert!(store.snapshot().file_len() <= 2 * fresh + (1 << 20));
        shrinks += usize::from(store.snapshot().file_len() < before);
    }
    assert!((2..8).contains(&shrinks), "{shrinks}");
    assert_eq!(first.get::<u64>("c0", 0).unwrap(), Some(Rng(1).bits()));
}

#[test]
fn deleting_most_rows_gives_their_space_back_at_the_next_change() {
    let store = noise_store(Disk::new(0).options(), 20_000);
    commit(&store, |tx| tx.delete(&(100..20_000).collect::<Vec<_>>()));
    assert_eq!(store.snapshot_at(1).unwrap().len(), 20_000);
    commit(&store, |tx| tx.set("c0", 0, 1));
    assert!(store.snapshot().file_len() < 12_000);
}

#[test]
fn many_small_appends_end_up_in_full_groups() {
    let store = Disk::new(0).options().create(PATH, numbers_schema()).unwrap();
    for first in (0..140_000).step_by(500) {
        commit(&store, |tx| tx.append(&numbers(first..first + 500)));
    }
    let lengths = group_lengths(&store.snapshot());
    assert!(lengths[..2] == [65_536; 2] && lengths.len() < 12, "{lengths:?}");
    assert!(integers(&store.snapshot(), "id").into_iter().eq(0..140_000));
    store.compact().unwrap();
    assert_eq!(group_lengths(&store.snapshot()), [65_536, 65_536, 8928]);
}

#[test]
fn single_rows_end_up_in_full_groups() {
    let options = Disk::new(0).options();
    let store = options.create(PATH, Schema::new([Field::new("id", DType::I64)]).unwrap()).unwrap();
    for ids in [0..1000, 1000..1010, 1010..140_000] {
        commit(&store, |tx| ids.into_iter().try_for_each(|id| tx.push_row(&[Value::I64(id)])));
    }
    let snapshot = options.open(PATH).unwrap().snapshot();
    assert_eq!(group_lengths(&snapshot), [65_536, 65_536, 8928]);
    assert!(integers(&snapshot, "id").into_iter().eq(0..140_000));
}

#[test]
fn an_empty_store_is_little_more_than_its_header() {
    assert!(Disk::new(0).options().create(PATH, numbers_schema()).unwrap().snapshot().file_len() < 1100);
}
