//! What edits write and keep, in bytes of the file.

use newchunk::{Column, DType, Field, Frame, Schema, Store, StoreOptions, Tensor, Value, col};

use crate::support::*;

fn noise(seed: u64, len: usize) -> Value {
    let mut rng = Rng(seed << 32);
    Value::from(&Vec::from_iter((0..len.div_ceil(8)).flat_map(|_| rng.bits().to_le_bytes()))[..len])
}

fn store_of(table: &Frame, options: StoreOptions) -> (tempfile::TempDir, Store) {
    let (folder, path) = scratch();
    (folder, options.create_with(path, table.schema().clone(), |tx| tx.append_groups(table)).unwrap())
}

/// Every way of reading column `b` gives these values, also after a compaction.
fn check_blobs(store: &Store, expected: &[Value]) {
    for _ in 0..2 {
        let (snapshot, rows) = (reopened(store), Vec::from_iter((0..expected.len() as u64).rev().step_by(3)));
        assert!(values(&snapshot, "b") == expected);
        assert!(values(&snapshot.take(&rows).unwrap(), "b").iter().eq(expected.iter().rev().step_by(3)));
        for (row, value) in (0..).zip(expected).step_by(expected.len() / 16) {
            assert!(snapshot.value("b", row).unwrap() == *value);
            let filter = if value.is_na() { col("b").is_null() } else { col("b").eq(value.clone()) };
            let count = expected.iter().filter(|other| *other == value).count() as u64;
            assert_eq!(snapshot.scan().filter(filter).count().unwrap(), count);
        }
        store.verify().unwrap();
        store.compact().unwrap();
    }
}

#[test]
fn a_large_value_is_written_once_however_many_checkpoints_follow() {
    let mut expected = Vec::from_iter((0..64).map(|row| noise(row, 20_000)));
    let table = frame([column("b", DType::Binary, expected.clone())]).rebalance(2).unwrap();
    let (_folder, store) = store_of(&table, StoreOptions::new().auto_compact(false));
    let before = store.snapshot().file_len();
    // Small values and NAs come before, between and after the large ones, also in the same rows.
    let edits = [(0, 5), (4, 7), (4, 20_000), (8, 20_000), (8, 3), (12, 20_000), (12, 0), (40, 20_000), (40, 20_000)];
    for (seed, (row, len)) in (100..).zip(edits) {
        expected[row] = if len == 0 { Value::Na } else { noise(seed, len) };
        commit(&store, |tx| tx.set("b", row as u64, &expected[row]).and_then(|()| tx.rename_column("b", "b")));
    }
    commit(&store, |tx| tx.set_range("b", 44..49, noise(7, 20_000)));
    expected[44..49].fill(noise(7, 20_000));
    assert!(store.snapshot().file_len() - before < 6 * 20_000 + 5000);

    let mut copy = store.snapshot().column("b").unwrap();
    copy.set(4, noise(8, 9)).unwrap();
    assert!([copy.value(4).unwrap(), copy.value(8).unwrap()] == [noise(8, 9), expected[8].clone()]);
    check_blobs(&store, &expected);
}

#[test]
fn a_damaged_blob_of_a_patch_spoils_only_its_row() {
    let vector = |seed: u64| Value::List((0..2000).map(|item| (Rng(seed << 20 | item).bits() as f32).into()).collect());
    let dtype = DType::FixedList(Field::new("item", DType::F32).into(), 2000);
    let (_folder, store) = store_of(&frame([column("e", dtype, (0..40).map(vector))]), StoreOptions::new());
    let end = store.snapshot().file_len() as usize;
    commit(&store, |tx| tx.set("e", 3, vector(50)).and_then(|()| tx.set("e", 4, vector(51))));
    let mut bytes = std::fs::read(store.path()).unwrap();
    bytes[end + 100] ^= 1;
    std::fs::write(store.path(), bytes).unwrap();

    let snapshot = reopened(&store);
    assert!([2, 4].map(|row| snapshot.value("e", row).unwrap()) == [vector(2), vector(51)]);
    assert!(refused!(snapshot.value("e", 3), Corrupt).contains("column \"e\""));
    refused!(store.verify(), Corrupt);
}

#[test]
fn dead_bytes_are_counted_by_size() {
    let table =
        frame([column("b", DType::Binary, (0..2020).map(|row| noise(row, if row < 20 { 100_000 } else { 1 })))]);
    type Edit = fn(&Store);
    let shrinking: [Edit; 3] = [
        |store| assert_eq!(commit(store, |tx| tx.delete_range(0..20)), 20),
        |store| (0..20).for_each(|_| assert_eq!(commit(store, |tx| tx.delete(&[0])), 1)),
        |store| commit(store, |tx| tx.set_range("b", 0..20, Value::Na)),
    ];
    for edit in shrinking {
        let (_folder, store) = store_of(&table, StoreOptions::new());
        edit(&store);
        // Until the next change, the version before the last one is kept.
        commit(&store, |tx| tx.set("b", 100, Value::Na));
        assert!(store.snapshot().file_len() < 700_000, "{}", store.snapshot().file_len());
    }
    let (_folder, store) = store_of(&table, StoreOptions::new());
    let first = store.snapshot().id();
    commit(&store, |tx| tx.delete_range(20..2020));
    commit(&store, |tx| tx.push_row(&[Value::Na]));
    assert!(StoreOptions::new().open_snapshot(store.path(), first).is_ok(), "a compaction freed next to nothing");
}

#[test]
fn ranges_mean_what_their_lists_do() {
    let table = numbers(0..3000).rebalance(3).unwrap();
    let [(_a, by_range), (_b, by_list)] = [(); 2].map(|()| store_of(&table, StoreOptions::new()));
    for (nth, rows) in [5..5, 10..20, 900..2100, 0..3, 2..1500, 0..40, 100..101].into_iter().enumerate() {
        let (list, new) = (Vec::from_iter(rows.clone()), column("x", DType::I64, rows.clone().map(|row| row * 7)));
        let gone = rows.start / 2..rows.end / 4 + rows.start / 2;
        commit(&by_range, |tx| {
            tx.set_range_values("x", rows.clone(), &new)?;
            tx.set_range("id", gone.clone(), nth as i64)?;
            tx.delete_range(gone.start + 1..gone.end + 1)
        });
        commit(&by_list, |tx| {
            tx.set_values("x", &list, &new)?;
            tx.set_rows("id", &Vec::from_iter(gone.clone()), nth as i64)?;
            tx.delete(&Vec::from_iter(gone.start + 1..gone.end + 1))
        });
        assert!(reopened(&by_range).table() == reopened(&by_list).table());
    }
    let mut tx = by_range.begin().unwrap();
    refused!(tx.delete_range(0..3000), OutOfRange);
    refused!(tx.set_range_values("x", 0..2, &column("x", DType::F64, [1.0])), Invalid);
}

#[test]
fn a_heavy_new_column_splits_only_the_groups_that_it_makes_heavy() {
    let table = Frame::concat(&[numbers(0..10), numbers(10..110), numbers(110..130)]).unwrap();
    let value = Value::from(&vec![7u8; 1 << 20][..]);
    let heavy = Column::from_values(Field::new("b", DType::Binary), (0..128).map(|_| &value)).unwrap();
    for is_filled in [true, false] {
        let (_folder, store) = store_of(&table, StoreOptions::new());
        commit(&store, |tx| tx.delete(&[50, 120]).and_then(|_| tx.set("x", 125, 0.25)));
        let (before, other) = (store.snapshot(), Store::open(store.path()).unwrap());
        let field = heavy.field().clone();
        commit(&store, |tx| if is_filled { tx.add_filled_column(field, &value) } else { tx.add_column(field, &heavy) });

        let after = reopened(&store);
        let lengths = group_lengths(&after);
        assert!(
            lengths.iter().all(|&len| len <= 32) && (lengths[0], lengths[lengths.len() - 1]) == (10, 19),
            "{lengths:?}"
        );
        assert!(after.select(["id", "x"]).unwrap() == *before.table());
        assert!([0, 60, 127].into_iter().all(|row| after.value("b", row).unwrap() == value));
        commit(&other, |tx| tx.set("x", 0, 1.0));
    }
}

#[test]
fn upsert_finds_keys_of_any_type_and_number() {
    type Key = fn(i64) -> Value;
    let keys: [(&str, Key); 6] = [
        ("i64", |id| id.into()),
        ("u16", |id| id.into()),
        ("utf8", |id| format!("a long and shared beginning of every key {id:05}").into()),
        ("categorical", |id| id.to_string().into()),
        ("f64", |id| [0.0, -0.0, f64::NAN].get(id as usize).copied().unwrap_or(id as f64).into()),
        ("list<i64>", |id| Value::List(vec![Value::Na, id.into()][id as usize % 2..].to_vec())),
    ];
    for ((dtype, key), count) in keys.into_iter().flat_map(|key| [(key, 3), (key, 1100)]) {
        let rows = |ids: &[i64], value: fn(i64) -> i64| {
            let keys = ids.iter().map(|&id| if id == 9000 { Value::Na } else { key(id) });
            frame([column("k", dtype.parse().unwrap(), keys), column("v", DType::I64, ids.iter().map(|&id| value(id)))])
        };
        let (_folder, store) =
            store_of(&rows(&Vec::from_iter(0..10_000), |_| 0).rebalance(10).unwrap(), StoreOptions::new());
        commit(&store, |tx| tx.delete(&[7]));
        let ids = Vec::from_iter([20_000, 9999].into_iter().chain((count > 3).then_some(9000)).chain((1..count).rev()));
        let done = commit(&store, |tx| tx.upsert(&rows(&ids, |id| id + 1), &["k"]));
        let appended = Vec::from_iter(ids.iter().copied().filter(|id| [7, 20_000].contains(id)));
        assert_eq!((done.updated() + done.inserted(), done.inserted()), (ids.len() as u64, appended.len() as u64));
        let order = (0..10_000).filter(|&id| id != 7).chain(appended);
        let expected = order.map(|id| if ids.contains(&id) { id + 1 } else { 0 });
        assert!(integers(&reopened(&store), "v").into_iter().eq(expected), "{dtype}");
        let repeated = refused!(store.begin().unwrap().upsert(&rows(&[4, 9000, 5, 9000], |_| 0), &["k"]), Invalid);
        assert!(repeated.contains("rows 1 and 3"), "{repeated}");
    }
}

#[test]
fn a_tensor_that_grows_row_by_row_writes_each_row_about_twice() {
    const WIDTH: usize = 400;
    let (_folder, path) = scratch();
    let store = StoreOptions::new().auto_compact(false).create(path, Schema::default()).unwrap();
    let options = newchunk::TensorOptions::default().with_tile_shape(&[50, 300]);
    commit(&store, |tx| tx.put_tensor("t", &Tensor::new(DType::U64, [0, WIDTH], &options)?));
    let (mut rng, mut expected) = (Rng(3), Vec::new());
    for row in 0..130 {
        let new = Vec::from_iter((0..WIDTH).map(|_| rng.bits()));
        expected.extend(&new);
        commit(&store, |tx| tx.update_tensor("t", |tensor| tensor.append(&Tensor::from_slice([1, WIDTH], &new)?)));
        if row == 60 {
            // Changing what is there, in the call that appends, is no extension.
            let both = |tensor: &mut Tensor| {
                tensor.append(&Tensor::from_slice([1, WIDTH], &new)?).and(tensor.set(&[55, 2], 9))
            };
            commit(&store, |tx| tx.update_tensor("t", both));
            expected.extend(&new);
            expected[55 * WIDTH + 2] = 9;
        }
        if row % 40 == 7 {
            commit(&store, |tx| tx.add_filled_column(Field::new(row.to_string(), DType::I8), 0));
        }
        if row % 9 == 0 {
            assert!(reopened(&store).tensor("t").unwrap().read::<u64>(&[]).unwrap() == expected);
        }
    }
    assert!(store.snapshot().file_len() < 8 * expected.len() as u64 * 9 / 4, "{}", store.snapshot().file_len());
    store.verify().unwrap();
    store.compact().unwrap();
    assert!(reopened(&store).tensor("t").unwrap().read::<u64>(&[]).unwrap() == expected);
}
