//! Changing a table's columns.

use newchunk::{DType, Field, Schema, Store, Value};

use crate::support::*;

fn ids(store: &Store) -> Vec<u32> {
    reopened(store).schema().fields().iter().map(Field::id).collect()
}

#[test]
fn a_column_keeps_its_id_and_no_id_is_used_twice() {
    let (_folder, store) = numbers_store(3);
    commit(&store, |tx| tx.add_filled_column(Field::new("a", DType::I8), 1));
    commit(&store, |tx| tx.drop_column("a").and_then(|()| tx.rename_column("x", "y")));
    store.compact().unwrap();
    commit(&store, |tx| tx.add_filled_column(Field::new("a", DType::Utf8), Value::Na));
    commit(&store, |tx| tx.cast_column("y", DType::F32));
    assert_eq!(ids(&store), [0, 1, 3]);
    assert_eq!(reopened(&store).row(1).unwrap(), [Value::I64(1), Value::F32(0.5), Value::Na]);
}

#[test]
fn dropping_and_renaming_write_no_chunks() {
    let (_folder, store) = numbers_store(70_000);
    store.compact().unwrap();
    let before = store.snapshot().file_len();
    commit(&store, |tx| tx.drop_column("id").and_then(|()| tx.rename_column("x", "id")));
    assert!(store.snapshot().file_len() - before < 100);
    assert_eq!(reopened(&store).row(69_998).unwrap(), [Value::F64(34_999.0)]);
}

#[test]
fn bad_column_changes_are_refused_and_change_nothing() {
    let (_folder, store) = numbers_store(3);
    let mut tx = store.begin().unwrap();
    assert!(refused!(tx.cast_column("x", DType::I64), Lossy).contains("column \"x\", row 1"));
    refused!(tx.rename_column("x", "id"), Invalid);
    refused!(tx.drop_column("y"), UnknownColumn);
    refused!(tx.add_column(Field::new("x", DType::I32), &column("x", DType::I32, [1, 2, 3])), Invalid);
    refused!(tx.add_column(Field::new("y", DType::I32), &column("y", DType::I32, [1, 2])), Invalid);
    refused!(tx.add_column(Field::new("y", DType::U8), &column("y", DType::I32, [1, 2, 300])), Lossy);
    refused!(tx.add_filled_column(Field::new("y", DType::U8).with_nullable(false), Value::Na), Invalid);
    refused!(tx.replace_column("x", &column("x", DType::I32, [1])), Invalid);
    assert!(tx.replace_column("id", &column("id", DType::I32, [Some(1), None, None])).is_err());
    assert_eq!(tx.commit().unwrap().id(), store.snapshot().id());

    let mut tx = store.begin().unwrap();
    tx.drop_column("x").unwrap();
    assert!(refused!(tx.drop_column("id"), Invalid).contains("only column"));
}

#[test]
fn a_cast_ignores_deleted_rows() {
    let (_folder, store) = numbers_store(3);
    commit(&store, |tx| tx.delete(&[1]).and_then(|_| tx.cast_column("x", DType::I64)));
    assert_eq!(integers(&reopened(&store), "x"), [0, 1]);
}

#[test]
fn the_first_column_gives_a_table_its_rows() {
    let (_folder, path) = scratch();
    let store = Store::create(path, Schema::default()).unwrap();
    refused!(store.begin().unwrap().push_row(&[]), Invalid);
    commit(&store, |tx| tx.add_column(Field::new("n", DType::I64), &column("values", DType::I32, 0..50)));
    assert!(integers(&reopened(&store), "n").into_iter().eq(0..50));
}

#[test]
fn a_wide_schema_and_its_metadata_survive() {
    let (_folder, path) = scratch();
    let note = [("unit".to_owned(), "m".to_owned())];
    let fields = (0..500).map(|n| Field::new(format!("sensor {n}"), DType::I32).with_metadata(note.clone()));
    let schema = Schema::new(fields).unwrap().with_metadata(note.clone());
    let store = Store::create(path, schema.clone()).unwrap();
    commit(&store, |tx| tx.push_row(&(0..500).map(Value::I32).collect::<Vec<_>>()));
    store.compact().unwrap();
    assert_eq!(*reopened(&store).schema(), schema);
    assert_eq!(reopened(&store).get::<i32>("sensor 499", 0).unwrap(), Some(499));
}
