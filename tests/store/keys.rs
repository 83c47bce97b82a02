//! Keys and indexes: what they refuse, what they cost, and that they find what a scan finds.

use newchunk::{
    CompactOptions, DType, Duplicates, Field, Filter, Frame, ScanCounter, Schema, Store, StoreOptions, Update,
    UpsertOptions, Value, When, col,
};

use crate::disk::{Disk, PATH};
use crate::support::*;

/// Distinct for each number, and in no order.
pub fn name_of(n: i64) -> String {
    format!("{:016x}", Rng(n as u64).bits())
}

/// `name`, and `n`, from which it follows.
fn people(numbers: impl IntoIterator<Item = i64> + Clone) -> Frame {
    frame([column("name", DType::Utf8, numbers.clone().into_iter().map(name_of)), column("n", DType::I64, numbers)])
}

fn keyed(table: &Frame, key: &[&str]) -> (tempfile::TempDir, Store) {
    let (folder, store) = store_of(table);
    commit(&store, |tx| tx.set_key(key));
    (folder, store)
}

/// The rows that match, and how many chunks it took to find them.
fn search(table: &Frame, filter: &Filter) -> (Vec<u64>, u64) {
    let (counter, scan) = (ScanCounter::default(), table.scan().filter(filter.clone()));
    let rows = scan.clone().counter(&counter).row_numbers().unwrap();
    assert_eq!(rows, scan.skipping(false).row_numbers().unwrap(), "{filter}");
    (rows, counter.chunks_decoded())
}

#[test]
fn a_key_refuses_repeats_nas_and_floats_and_keeps_the_order() {
    let table = frame([
        column("city", DType::Categorical, ["Oslo", "Lima", "Oslo"]),
        column("year", DType::I32, [2, 1, 1]),
        column("rain", DType::F64, [1.0, 2.0, 3.0]),
        column("note", DType::Utf8, [Some("a"), None, Some("b")]),
    ]);
    let (_folder, store) = store_of(&table);
    let mut tx = store.begin().unwrap();
    assert!(refused!(tx.set_key(&["city"]), Invalid).contains("city = \"Oslo\" is repeated, in rows 0 and 2"));
    assert!(refused!(tx.set_key(&["year", "note"]), Invalid).contains("column \"note\", row 1: a key cannot be NA"));
    assert!(refused!(tx.set_key(&["rain"]), Invalid).contains("f64 cannot be in a key"));
    refused!(tx.set_key(&["year", "year"]), Invalid);
    refused!(tx.set_key(&["yr"]), UnknownColumn);
    refused!(tx.drop_index("year"), Invalid);
    refused!(tx.table().unwrap().rows_by_key(&[[1.into()]]), Invalid);
    assert_eq!(tx.commit().unwrap().format_version(), store.snapshot().format_version());

    commit(&store, |tx| tx.set_key(&["year", "city"]));
    let snapshot = reopened(&store);
    assert_eq!((snapshot.key(), snapshot.table(), snapshot.schema()), (vec!["year", "city"], &table, table.schema()));
    let keys: [[Value; 2]; 6] = [
        [1.into(), "Oslo".into()],
        [2.into(), "Lima".into()],
        ["2".into(), "Oslo".into()],
        [1.into(), "Oslo".into()],
        [1.5.into(), "Rome".into()],
        [Value::Na, "Oslo".into()],
    ];
    assert_eq!(snapshot.rows_by_key(&keys).unwrap(), [Some(2), None, Some(0), Some(2), None, None]);
    refused!(snapshot.rows_by_key(&[[1.into()]]), Invalid);
    refused!(snapshot.rows_by_key(&[[1.into(), 1.into()]]), WrongType);
}

#[test]
fn no_edit_makes_a_key_repeated_or_missing() {
    // With little memory, all but the smallest edits check the whole table, in several passes.
    for memory in [1 << 27, 1024] {
        let (_folder, store) = keyed(&people(0..300).rebalance(3).unwrap(), &["name"]);
        let store = StoreOptions::new().sort_memory(memory).open(store.path()).unwrap();
        commit(&store, |tx| tx.push_row(&[name_of(300).into(), 300.into()]));
        commit(&store, |tx| tx.set("name", 5, "patched"));
        let (before, mut tx) = (reopened(&store), store.begin().unwrap());
        for taken in [name_of(7), name_of(250), name_of(300), "patched".into()] {
            let names = |more: i64| (1000..1000 + more).map(name_of).chain([taken.clone()]);
            let rows = |more| frame([column("name", DType::Utf8, names(more))]);
            let others = Vec::from_iter(100..120);
            let refusals = [
                tx.push_row(&[(&*taken).into(), 0.into()]),
                tx.append(&rows(2)),
                tx.append(&rows(12)),
                tx.append(&rows(40)),
                tx.append_groups(&rows(40)),
                tx.set("name", 0, &*taken),
                tx.set_rows("name", &[0, 0], &*taken),
                tx.set_range("name", 20..60, &*taken),
                tx.set_values("name", &others, &rows(19).columns()[0]),
                tx.set_range_values("name", 0..1, &rows(0).columns()[0]),
                tx.set_where("name", &col("n").eq(9), &*taken).map(drop),
                tx.update(&Update::new().set("name", &*taken).filter(col("n").eq(9))).map(drop),
                tx.upsert(&rows(0).with_column(column("n", DType::I64, [9])).unwrap(), &["n"]).map(drop),
                tx.upsert(&rows(0).with_column(column("n", DType::I64, [-1])).unwrap(), &["n"]).map(drop),
                tx.replace_column("name", &column("new", DType::Utf8, names(299).chain([taken.clone()]))),
            ];
            for (nth, refusal) in refusals.into_iter().enumerate() {
                assert!(refused!(refusal, Invalid).contains(&format!("name = {taken:?} is repeated")), "{nth}");
            }
        }
        assert!(refused!(tx.append(&people((400..440).chain([410]))), Invalid).contains("row 40: "));
        let missing = [
            tx.push_row(&[Value::Na, 0.into()]),
            tx.append(&people(400..440).select(["n"]).unwrap()),
            tx.set("name", 3, Value::Na),
            tx.set_where("name", &col("n").gt(9), Value::Na).map(drop),
            tx.upsert(&frame([column("name", DType::Utf8, [Value::Na])]), &[]).map(drop),
        ];
        missing.into_iter().for_each(|refusal| assert!(refused!(refusal, Invalid).contains("a key cannot be NA")));
        refused!(tx.replace_column("name", &column("new", DType::F64, 0..301)), Invalid);
        refused!(tx.drop_column("name"), Invalid);
        assert_eq!(tx.commit().unwrap().id(), before.id());

        // A key is free again once its row has gone or has another.
        commit(&store, |tx| tx.delete(&[7]).and_then(|_| tx.append(&people([5, 7]))));
        store.verify().unwrap();
    }
}

#[test]
fn keys_can_trade_places_in_one_call() {
    let (_folder, store) = keyed(&people(0..300).rebalance(50).unwrap(), &["n"]);
    commit(&store, |tx| tx.update(&Update::new().set("n", col("n") + 1)));
    commit(&store, |tx| tx.set_values("n", &[0, 299], &column("n", DType::I64, [300, 1])));
    assert_eq!(
        reopened(&store).rows_by_key(&[[0.into()], [1.into()], [2.into()]]).unwrap(),
        [None, Some(299), Some(1)]
    );
    refused!(store.begin().unwrap().cast_column("n", DType::F64), Invalid);
}

#[test]
fn filters_by_equality_open_only_the_groups_that_match() {
    let pair = |n: i64| Rng(n as u64 / 2).bits() as i32;
    let table = people(0..4000).with_column(column("pair", DType::I32, (0..4000).map(pair))).unwrap();
    let (_folder, store) = keyed(&table.rebalance(20).unwrap(), &["name"]);
    assert_eq!(search(&reopened(&store), &col("pair").eq(pair(1000))).0, [1000, 1001]);
    assert!(search(&reopened(&store), &col("pair").eq(pair(1000))).1 > 15);
    commit(&store, |tx| tx.create_index("pair"));

    let (name, snapshot) = (|n| col("name").eq(name_of(n)), reopened(&store));
    assert_eq!(search(&snapshot, &name(77)), (vec![77], 1));
    assert_eq!(search(&snapshot, &name(-1)), (vec![], 0));
    assert_eq!(search(&snapshot, &col("name").is_in([3999, 5, -1].map(name_of))), (vec![5, 3999], 2));
    assert_eq!(search(&snapshot, &col("n").ne(1000).and(col("pair").eq(pair(1000)))), (vec![1001], 2));
    assert_eq!(search(&snapshot, &name(5).or(col("pair").eq(pair(1000)))).0, [5, 1000, 1001]);
    assert_eq!(search(&snapshot, &name(5).or(col("n").eq(6))).0, [5, 6]);
    assert_eq!(search(&snapshot, &!name(5)).0.len(), 3999);
    assert_eq!(snapshot.scan().skip_by(name(77)).count().unwrap(), 200);
    assert_eq!(snapshot.scan().rows(78..4000).filter(name(77)).count().unwrap(), 0);

    commit(&store, |tx| tx.set_key(&["pair", "name"]).and_then(|()| tx.drop_index("pair")));
    let both = name(77).and(col("pair").is_in([pair(77), pair(1000)]));
    assert_eq!(search(&reopened(&store), &both), (vec![77], 2));
    assert_eq!(search(&reopened(&store), &name(77)).0, [77]);
}

#[test]
fn an_index_of_any_type_finds_what_a_scan_finds() {
    type Make = fn(i64) -> Value;
    let kinds: [(&str, Make); 14] = [
        ("bool", |n| (n % 2 == 0).into()),
        ("i8", |n| (n - 50).into()),
        ("u64", |n| (u64::MAX - n as u64).into()),
        ("f16", |n| if n < 2 { [0.0, -0.0][n as usize] } else { n as f64 / 4.0 }.into()),
        ("f32", |n| if n < 2 { [0.0, -0.0][n as usize] } else { n as f64 / 4.0 }.into()),
        ("f64", |n| if n < 3 { [0.0, -0.0, f64::NAN][n as usize] } else { n as f64 / 10.0 }.into()),
        ("decimal128(9, 2)", |n| Value::Decimal128((-n).into(), 2)),
        ("decimal256(50, 0)", |n| (n - 50).into()),
        ("date", |n| (n - 50).into()),
        ("timestamp(ms, UTC)", |n| (n - 50).into()),
        ("uuid", |n| newchunk::Uuid([n as u8; 16]).into()),
        ("binary", |n| Value::Binary(vec![0; n as usize])),
        ("fixed_binary(2)", |n| Value::Binary(vec![n as u8, 128])),
        ("categorical", |n| format!("label {n}").into()),
    ];
    for (name, make) in kinds {
        let dtype: DType = name.parse().unwrap();
        let value = |n: i64| if n == 99 { Value::Na } else { make(n).cast(&dtype).unwrap() };
        let table = frame([column("v", dtype.clone(), (0..400).map(|row| value(row * 37 % 100)))]);
        let (_folder, store) = store_of(&table.rebalance(8).unwrap());
        commit(&store, |tx| tx.create_index("v"));
        commit(&store, |tx| tx.set("v", 9, value(1)).and_then(|()| tx.push_row(&[value(4)])));
        let snapshot = reopened(&store);
        for n in 0..8 {
            let found = search(&snapshot, &col("v").eq(value(n))).0.len();
            assert!(found >= 4 || (name, n) == ("f64", 2), "{name}: {n}");
        }
        assert!(name == "bool" || search(&snapshot, &col("v").eq(value(40))).1 <= 6, "{name}");
        search(&snapshot, &col("v").is_in([5, 70, 99].map(value)));
        let upserted = commit(&store, |tx| tx.upsert(&frame([column("v", dtype.clone(), [value(99)])]), &["v"]));
        assert_eq!(upserted.updated(), 4, "{name}");
        store.verify().unwrap();
    }
    let (_folder, store) = store_of(&frame([column("v", "list<i8>".parse().unwrap(), [Value::Na])]));
    refused!(store.begin().unwrap().create_index("v"), Invalid);
}

#[test]
fn many_keys_are_found_in_a_large_group() {
    let (_folder, store) = keyed(&people(0..5000), &["name"]);
    let keys = Vec::from_iter((2000..8000).map(|n| [Value::from(name_of(n))]));
    let expected = (2000..8000).map(|n| (n < 5000).then_some(n));
    assert!(reopened(&store).rows_by_key(&keys).unwrap().into_iter().eq(expected));

    // Ascending numbers have no index. One group is edited out of order, and another loses a row.
    let (_folder, store) = keyed(&people((0..5000).map(|n| n * 2)).rebalance(4).unwrap(), &["n"]);
    commit(&store, |tx| tx.set("n", 0, 9901).and_then(|()| tx.delete(&[4950])));
    let (keys, stored) = (Vec::from_iter((-1..300).chain(9800..10_001)), integers(&reopened(&store), "n"));
    let expected = keys.iter().map(|key| stored.iter().position(|n| n == key).map(|row| row as u64));
    let found = reopened(&store).rows_by_key(&Vec::from_iter(keys.iter().map(|&key| [Value::from(key)]))).unwrap();
    assert!(found.into_iter().eq(expected));
}

#[test]
fn a_key_follows_its_columns_through_every_reshaping() {
    let labels = column("kind", DType::Categorical, (0..500).map(|n| format!("kind {}", n / 5)));
    let table =
        frame([column("spare", DType::I8, [0; 500]), labels, column("part", DType::I32, (0..500).map(|n| n % 5))]);
    let (_folder, store) = keyed(&table.rebalance(5).unwrap(), &["kind", "part"]);
    commit(&store, |tx| tx.create_index("spare").and_then(|()| tx.create_index("part")));
    let check = |expected: u64| {
        let snapshot = reopened(&store);
        assert_eq!(snapshot.rows_by_key(&[["kind 70".into(), "3".into()]]).unwrap(), [Some(expected)]);
        let absent = col(snapshot.key()[0]).eq("kind 70").and(col("part").is_in(["3", "4"]).and(col("part").ne("3")));
        assert_eq!(search(&snapshot, &absent).0.len(), 1);
        refused!(store.begin().unwrap().append(&snapshot.take(&[expected]).unwrap()), Invalid);
        store.verify().unwrap();
    };
    commit(&store, |tx| tx.drop_column("spare").and_then(|()| tx.rename_column("kind", "sort")));
    assert_eq!((reopened(&store).key(), reopened(&store).indexes()), (vec!["sort", "part"], vec!["part"]));
    check(353);
    commit(&store, |tx| tx.delete_range(0..100));
    store.compact_with(&CompactOptions::new().prune_labels(true)).unwrap();
    check(253);
    commit(&store, |tx| tx.cast_column("part", DType::Utf8));
    check(253);
    commit(&store, |tx| tx.cast_column("sort", DType::Utf8));
    check(253);
    store.compact_with(&CompactOptions::new().sort_by(["part desc"])).unwrap();
    check(130);
    commit(&store, |tx| tx.set_key(&[]));
    commit(&store, |tx| tx.append(&tx.table()?));
    assert!(reopened(&store).key().is_empty());
}

#[test]
fn an_index_takes_under_four_bytes_a_row_and_ascending_numbers_need_none() {
    let (_folder, store) = store_of(&people(0..70_000));
    let plain = store.snapshot().file_len();
    commit(&store, |tx| tx.set_key(&["n"]));
    assert!(store.snapshot().file_len() < plain + 100);
    commit(&store, |tx| tx.set_key(&["name"]));
    assert!((3 * 70_000..4 * 70_000).contains(&(store.snapshot().file_len() - plain)));

    commit(&store, |tx| tx.create_index("n"));
    let (before, commits) = (store.snapshot().file_len(), 600);
    for n in 0..commits {
        let (old, row) = (store.snapshot().file_len(), n as u64 * 100);
        commit(&store, |tx| if n % 2 == 0 { tx.set("name", row, name_of(-1 - n)) } else { tx.set("n", row, -n) });
        assert!(n > 1 || store.snapshot().file_len() - old <= 512);
    }
    assert!(store.snapshot().file_len() - before <= 512 * commits as u64);

    commit(&store, |tx| tx.set_key(&[]).and_then(|()| tx.drop_index("n")));
    store.compact().unwrap();
    assert!(store.snapshot().file_len() < plain + 70_000);
}

#[test]
fn a_damaged_index_is_reported_hides_no_row_and_is_rebuilt() {
    let disk = Disk::new(0);
    let store =
        disk.options().create_with(PATH, people([]).schema().clone(), |tx| tx.append(&people(0..1500))).unwrap();
    let start = store.snapshot().file_len() as usize + 8;
    commit(&store, |tx| tx.set_key(&["name"]));
    let (bytes, keys) = (disk.state().bytes(), Vec::from_iter((0..1500).map(|n| [Value::from(name_of(n))])));
    // In the directory, and in each of the two pages.
    for at in [start + 1, start + 13, start + 16, start + 200, start + 4000] {
        let mut damaged = bytes.clone();
        damaged[at] ^= 4;
        let store = Disk::holding(damaged).options().mapped(at % 2 == 0).open(PATH).unwrap();
        let message = refused!(store.verify(), Corrupt);
        assert!(message.contains("column \"name\"") && message.contains("an index is damaged"), "{message}");
        assert!(store.snapshot().rows_by_key(&keys).unwrap().into_iter().eq((0..1500).map(Some)));
        (0..20).for_each(|n| assert_eq!(search(&store.snapshot(), &col("name").eq(name_of(n))).0, [n as u64]));
        (0..20).for_each(|n| drop(refused!(store.begin().unwrap().append(&people([n])), Invalid)));

        if at % 2 == 0 {
            commit(&store, |tx| tx.rebuild_indexes())
        } else {
            store.compact().unwrap()
        }
        store.verify().unwrap();
        assert_eq!(search(&store.snapshot(), &col("name").eq(name_of(-1))), (vec![], 0));
    }
}

#[test]
fn an_upsert_takes_the_rows_that_it_is_told_to() {
    let rows = |names: &[i64], values: &[i64]| {
        people(names.to_vec()).with_column(column("n", DType::I64, values.to_vec())).unwrap()
    };
    let new = rows(&[1, 7, 1, 7, 8], &[10, 70, 11, 71, 80]);
    for (when, duplicates, counts, expected) in [
        (When::Both, Duplicates::First, (1, 2), &[0, 10, 70, 80][..]),
        (When::Both, Duplicates::Last, (1, 2), &[0, 11, 71, 80]),
        (When::Matched, Duplicates::Last, (1, 0), &[0, 11]),
        (When::New, Duplicates::First, (0, 2), &[0, 1, 70, 80]),
    ] {
        let (_folder, store) = keyed(&people(0..2), &["name"]);
        let message = refused!(store.begin().unwrap().upsert(&new, &[]), Invalid);
        assert!(message.contains("rows 0 and 2") && message.contains(&name_of(1)), "{message}");
        let done =
            commit(&store, |tx| tx.upsert_with(&new, &[], &UpsertOptions::new().when(when).duplicates(duplicates)));
        assert_eq!(((done.updated(), done.inserted()), &integers(&reopened(&store), "n")[..]), (counts, expected));
    }
}

#[test]
fn evolving_widens_only_as_far_as_it_must_and_loses_nothing() {
    let typed = |dtype: &str, text: &str| {
        let dtype: DType = dtype.parse().unwrap();
        let value = if text == "NA" { Value::Na } else { Value::parse(text, &dtype).unwrap() };
        frame([column("v", dtype, [value])])
    };
    for (stored, new, expected) in [
        (("i32", "1"), ("i64", "2"), Some("i64")),
        (("i64", "1"), ("i8", "2"), Some("i64")),
        (("u8", "255"), ("i8", "-1"), Some("i64")),
        (("u64", "18446744073709551615"), ("i64", "2"), Some("u64")),
        (("u64", "18446744073709551615"), ("i64", "-2"), Some("decimal128(20, 0)")),
        (("i64", "1"), ("f64", "2"), Some("i64")),
        (("i64", "1"), ("f64", "2.5"), Some("f64")),
        (("i64", "9007199254740993"), ("f64", "2.5"), None),
        (("f32", "0.5"), ("f64", "0.1"), Some("f64")),
        (("decimal128(9, 2)", "1.25"), ("f64", "0.1"), Some("decimal128(9, 2)")),
        (("decimal128(9, 2)", "1.25"), ("f64", "0.125"), Some("decimal128(10, 3)")),
        (("decimal128(9, 2)", "1.25"), ("f64", "0.3333333333333333"), None),
        (("decimal128(9, 2)", "1.25"), ("f64", "NaN"), None),
        (("date", "2024-01-01"), ("timestamp(s)", "2024-01-01 10:00:00"), Some("timestamp(s)")),
        (("timestamp(s)", "3000-01-01 00:00:00"), ("timestamp(ns)", "2024-01-01 10:00:00"), Some("timestamp(s)")),
        (("categorical", "a"), ("utf8", "b"), Some("categorical")),
        (("fixed_list<f32, 2>", "[1, 2]"), ("list<f64>", "[3, 4]"), Some("fixed_list<f32, 2>")),
        (("struct<a: i8>", "{\"a\": 1}"), ("struct<b: i8>", "{\"b\": 1}"), Some("struct<a: i8, b: i8>")),
        (("utf8", "NA"), ("date", "2024-01-01"), Some("date")),
        (("i8", "1"), ("f64", "NA"), Some("i8")),
        (("i8", "1"), ("utf8", "one"), None),
    ] {
        let ((_folder, store), new) = (store_of(&typed(stored.0, stored.1)), typed(new.0, new.1));
        let mut tx = store.begin().unwrap();
        let dtype = tx.evolve(&new).and_then(|()| tx.append(&new)).map(|()| tx.schema().fields()[0].dtype().clone());
        assert_eq!(dtype.as_ref().ok().map(DType::to_string).as_deref(), expected, "{stored:?}: {dtype:?}");
        if let Ok(dtype) = dtype {
            let both = [store.snapshot().value("v", 0), new.value("v", 0)].map(|value| value.unwrap());
            let cast = |value: Value| if dtype == DType::Categorical { value } else { value.cast(&dtype).unwrap() };
            assert_eq!(values(&tx.commit().unwrap(), "v"), both.map(cast));
        }
    }

    let (_folder, path) = scratch();
    let schema = Schema::new(["id", "n"].map(|name| Field::new(name, DType::I32).with_nullable(false))).unwrap();
    let store = StoreOptions::new().create_with(path, schema, |tx| tx.push_row(&[1.into(), 1.into()])).unwrap();
    let more = frame([column("id", DType::I64, [1]), column("note", DType::Utf8, ["new"])]);
    commit(&store, |tx| {
        tx.set_key(&["id"]).and_then(|()| tx.upsert_with(&more, &[], &UpsertOptions::new().evolve(true)))
    });
    assert_eq!(reopened(&store).row(0).unwrap(), [Value::I64(1), Value::I32(1), "new".into()]);
    assert!(!reopened(&store).schema().fields()[1].is_nullable());
    let fraction = frame([column("id", DType::F64, [2.5])]);
    assert!(refused!(store.begin().unwrap().evolve(&fraction), Invalid).contains("cannot be in a key"));
    let shouted = frame([column("id", DType::I64, [2]), column("Note ", DType::Utf8, ["the same column"])]);
    assert!(refused!(store.begin().unwrap().evolve(&shouted), Invalid).contains("\"note\""));
    assert!(refused!(store.begin().unwrap().upsert(&more.select(["note"]).unwrap(), &[]), Invalid).contains("lack"));
    let short = frame([column("id", DType::I64, [2])]);
    commit(&store, |tx| tx.evolve(&short).and_then(|()| tx.append(&short)));
    assert_eq!(values(&reopened(&store), "n"), [Value::I32(1), Value::Na]);
}
