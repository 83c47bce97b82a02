//! Appending, setting, deleting and upserting, and what each refuses.

use newchunk::{DType, Field, Filter, Schema, Store, StoreOptions, TimeUnit, Uuid, Value, col};

use crate::support::*;

#[test]
fn a_transaction_sees_its_own_writes_and_dropping_it_rolls_back() {
    let (_folder, store) = numbers_store(3);
    let before = std::fs::read(store.path()).unwrap();
    let mut tx = store.begin().unwrap();
    tx.append(&numbers(3..100)).unwrap();
    tx.set("id", 99, -1).unwrap();
    tx.delete(&[0]).unwrap();
    assert_eq!(tx.table().unwrap().get::<i64>("id", 98).unwrap(), Some(-1));
    assert_eq!((store.snapshot().len(), reopened(&store).len()), (3, 3));

    drop(tx);
    assert!(std::fs::read(store.path()).unwrap() == before);
}

#[test]
fn a_read_after_each_set_sees_it_and_the_snapshot_does_not() {
    let (_folder, store) = numbers_store(50);
    let before = store.snapshot();
    commit(&store, |tx| {
        for row in (0..150).map(|step| step * 7 % 50) {
            let raised = tx.table()?.get::<i64>("id", row)?.map(|id| id + 100);
            tx.set("id", row, raised)?;
        }
        Ok(())
    });
    assert!(integers(&before, "id").into_iter().eq(0..50));
    assert_eq!(store.snapshot().scan().filter(col("id").ge(300)).count().unwrap(), 50);
    assert!(integers(&reopened(&store), "id").into_iter().eq(300..350));
}

#[test]
fn bad_input_is_refused_by_name_and_changes_nothing() {
    let (_folder, store) = numbers_store(3);
    let mut tx = store.begin().unwrap();
    assert!(refused!(tx.set("idd", 0, 1), UnknownColumn).contains("did you mean \"id\""));
    assert!(refused!(tx.set("x", 1, "text"), WrongType).contains("column \"x\", row 1"));
    assert!(refused!(tx.set("id", 1, 0.5), Lossy).contains("column \"id\""));
    assert!(refused!(tx.set("id", 1, Value::Na), Invalid).contains("column \"id\""));
    assert!(refused!(tx.set("x", 3, 1.0), OutOfRange).contains("test.nck"));
    refused!(tx.set_rows("x", &[0, u64::MAX], 1.0), OutOfRange);
    refused!(tx.set_values("x", &[0], &column("x", DType::F64, [1.0, 2.0])), Invalid);
    refused!(tx.set_values("id", &[0, 1], &column("x", DType::F64, [1.0, 2.5])), Lossy);
    refused!(tx.set_where("x", &col("y").gt(0), 1.0), UnknownColumn);
    refused!(tx.delete(&[0, 3]), OutOfRange);
    refused!(tx.push_row(&[1.into()]), Invalid);
    refused!(tx.push_row(&[1.into(), "text".into()]), WrongType);
    assert!(refused!(tx.append(&frame([column("id", DType::U64, [1, u64::MAX])])), Lossy).contains("row 1"));
    assert!(tx.append(&frame([column("x", DType::F64, [1.0])])).unwrap_err().to_string().contains("\"id\""));
    refused!(tx.append(&frame([column("id", DType::I64, [1]), column("z", DType::I64, [1])])), UnknownColumn);
    assert_eq!(tx.commit().unwrap().id(), store.snapshot().id());
    assert_eq!(integers(&reopened(&store), "id"), [0, 1, 2]);
}

#[test]
fn appended_columns_match_by_name_and_are_cast() {
    let (_folder, store) = numbers_store(0);
    commit(&store, |tx| tx.append(&frame([column("x", DType::I8, [7i8]), column("id", DType::F32, [1f32])])));
    commit(&store, |tx| tx.append(&frame([column("id", DType::U8, 2..40u8)])));
    let snapshot = reopened(&store);
    assert!(integers(&snapshot, "id").into_iter().eq(1..40));
    assert_eq!(values(&snapshot, "x")[..2], [Value::F64(7.0), Value::Na]);
}

#[test]
fn the_log_keeps_every_bit_of_every_type() {
    let zone = Some("Europe/Oslo".into());
    let cells = [
        (DType::Null, Value::Na),
        (DType::Bool, false.into()),
        (DType::I8, i8::MIN.into()),
        (DType::I64, i64::MIN.into()),
        (DType::U64, 256u64.into()),
        (DType::F16, newchunk::f16::NEG_ZERO.into()),
        (DType::F64, f64::from_bits(0x7ff8_0000_0000_0abc).into()),
        (DType::Complex128, newchunk::Complex::new(-0.0, 0.0).into()),
        (DType::Decimal128 { precision: 38, scale: 2 }, Value::Decimal128(-5, 2)),
        (DType::Decimal256 { precision: 76, scale: 0 }, Value::Decimal256((-1).into(), 0)),
        (DType::Date, Value::Date(0)),
        (DType::Timestamp(TimeUnit::Nanosecond, zone.clone()), Value::Timestamp(1, TimeUnit::Nanosecond, zone)),
        (DType::Uuid, Uuid([0; 16]).into()),
        (DType::Utf8, "".into()),
        (DType::Binary, vec![1u8, 0, 0].into()),
        (DType::FixedBinary(40), vec![0u8; 40].into()),
        (DType::Categorical, "".into()),
    ];
    let (_folder, path) = scratch();
    let schema = Schema::new(cells.iter().map(|(dtype, _)| Field::new(dtype.to_string(), dtype.clone()))).unwrap();
    let row: Vec<Value> = cells.iter().map(|(_, value)| value.clone()).collect();
    let store = Store::create(path, schema).unwrap();
    commit(&store, |tx| tx.push_row(&row).and_then(|()| tx.push_row(&vec![Value::Na; row.len()])));
    commit(&store, |tx| cells.iter().try_for_each(|(dtype, value)| tx.set(&dtype.to_string(), 1, value)));
    for _ in 0..2 {
        assert_eq!([0, 1].map(|index| reopened(&store).row(index).unwrap()), [row.clone(), row.clone()]);
        store.compact().unwrap();
    }
}

#[test]
fn edits_by_filter_cover_many_groups() {
    let mut builder = newchunk::FrameBuilder::new(numbers_schema()).with_group_rows(3).unwrap();
    builder.append(&numbers(0..9000)).unwrap();
    let (_folder, store) = store_of(&builder.finish().unwrap());
    assert_eq!(commit(&store, |tx| tx.delete_where(&col("id").between(10, 4999))), 4990);
    assert_eq!(commit(&store, |tx| tx.set_where("id", &col("id").ge(5), -1)), 4005);
    assert!(integers(&reopened(&store), "id").into_iter().eq((0..5).chain([-1; 4005])));

    let (_folder, empty) = numbers_store(0);
    refused!(empty.begin().unwrap().delete_where(&col("y").eq(1)), UnknownColumn);
}

#[test]
fn upsert_updates_by_key_and_appends_the_rest() {
    let (_folder, store) = store_of(&frame([
        column("city", DType::Categorical, [Some("Oslo"), Some("Rome"), None, Some("Oslo")]),
        column("year", DType::I32, [1, 1, 1, 2]),
        column("rain", DType::F64, [1.0, 2.0, 3.0, 4.0]),
        column("note", DType::Utf8, ["a", "b", "c", "d"]),
    ]));
    let new = frame([
        column("year", DType::I64, [2i64, 2, 1]),
        column("city", DType::Utf8, [Some("Oslo"), Some("Lima"), None]),
        column("rain", DType::F64, [40.0, 50.0, 30.0]),
    ]);
    let done = commit(&store, |tx| tx.upsert(&new, &["city", "year"]));
    assert_eq!((done.updated(), done.inserted()), (2, 1));
    assert_eq!(values(&reopened(&store), "rain"), [1.0, 2.0, 30.0, 40.0, 50.0].map(Value::from));
    assert_eq!(values(&reopened(&store), "note")[3..], ["d".into(), Value::Na]);

    let mut tx = store.begin().unwrap();
    assert!(refused!(tx.upsert(&new, &["year"]), Invalid).contains("rows 0 and 1"));
    refused!(tx.upsert(&new, &[]), Invalid);
    refused!(tx.upsert(&new, &["note"]), UnknownColumn);
}

#[test]
fn joining_stores_keeps_their_groups_and_maps_their_labels() {
    let part = |labels: [&str; 2], rows| {
        let kinds = column("kind", DType::Categorical, (0..rows).map(|row| labels[row % 2]));
        store_of(&frame([kinds, column("n", DType::I64, 0..rows as i64)]))
    };
    let parts = [part(["a", "b"], 3000), part(["c", "a"], 3000), part(["b", "a"], 2)];
    let (_folder, path) = scratch();
    let schema = parts[0].1.snapshot().schema().clone();
    let join =
        |tx: &mut newchunk::Transaction| parts.iter().try_for_each(|(_, part)| tx.append_groups(&part.snapshot()));
    let joined = reopened(&StoreOptions::new().create_with(path, schema, join).unwrap());

    assert_eq!(group_lengths(&joined), [3000, 3000, 2]);
    assert_eq!(joined.column("kind").unwrap().labels().unwrap(), ["a", "b", "c"]);
    let expected: Vec<Value> = parts.iter().flat_map(|(_, part)| values(&part.snapshot(), "kind")).collect();
    assert!(values(&joined, "kind") == expected);
}

#[test]
fn filters_find_edited_cells_outside_the_stored_bounds() {
    let (_folder, store) = store_of(&frame([
        column("x", DType::F64, [6.0, 6.0, 6.0]),
        column("s", DType::Utf8, ["b", "b", "b"]),
        column("u", DType::U32, [2u32, 2, 2]),
    ]));
    commit(&store, |tx| {
        tx.set("x", 1, f64::NAN)?;
        tx.set("s", 2, "é")?;
        tx.set("s", 0, Value::Na)?;
        tx.set("u", 0, 4_000_000_000u32)
    });
    let cases: [(&str, &[u64]); 6] = [
        ("x != 6", &[1]),
        ("x = 6", &[0, 2]),
        ("x is nan", &[1]),
        ("s > 'z'", &[2]),
        ("s is null", &[0]),
        ("u > 5", &[0]),
    ];
    for _ in 0..2 {
        for ((text, expected), skipping) in cases.iter().flat_map(|case| [(case, true), (case, false)]) {
            let scan = reopened(&store).scan().filter(Filter::parse(text).unwrap()).skipping(skipping);
            assert_eq!(scan.row_numbers().unwrap(), *expected, "{text}");
        }
        store.compact().unwrap();
    }
}

#[test]
fn rollups_follow_every_edit() {
    let (_folder, store) = numbers_store(100);
    let extremes = || {
        let rollups = store.snapshot().column("id").unwrap().rollups().unwrap();
        (rollups.min().cloned(), rollups.max().cloned())
    };
    assert_eq!(extremes(), (Some(0i64.into()), Some(99i64.into())));
    commit(&store, |tx| tx.set("id", 99, 50).and_then(|()| tx.delete(&[0])));
    assert_eq!(extremes(), (Some(1i64.into()), Some(98i64.into())));
}

#[test]
fn deleting_every_row_leaves_a_table_that_can_be_filled_again() {
    let (_folder, store) = numbers_store(100);
    commit(&store, |tx| tx.push_row(&[100.into(), Value::Na]));
    assert_eq!(commit(&store, |tx| tx.delete_where(&col("id").ge(0))), 101);
    assert!(reopened(&store).is_empty());
    store.compact().unwrap();
    commit(&store, |tx| tx.append(&numbers(5..7)));
    assert_eq!(integers(&reopened(&store), "id"), [5, 6]);
}
