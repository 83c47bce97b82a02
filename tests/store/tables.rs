//! Several tables in one store.

use newchunk::{CompactOptions, DType, Field, Preset, Result, Schema, Store, StoreOptions, Tensor};

use crate::support::*;

fn write(options: StoreOptions, store: &Store, ids: std::ops::Range<i64>) -> Result<Store> {
    options.create_with(store.path(), numbers_schema(), |tx| tx.append(&numbers(ids)))
}

fn named(name: &str) -> StoreOptions {
    StoreOptions::new().table(name)
}

fn names(store: &Store) -> Vec<String> {
    reopened(store).table_names().map(str::to_owned).collect()
}

#[test]
fn tables_and_tensors_change_in_one_commit_or_not_at_all() {
    let (_folder, store) = numbers_store(10);
    let totals = write(named("totals"), &store, 100..102).unwrap();
    let change = |store: &Store| {
        let mut tx = store.begin().unwrap();
        tx.append(&numbers(10..12)).unwrap();
        tx.table_named("totals").unwrap().set("id", 0, 12).unwrap();
        refused!(tx.table_named("totals").unwrap().append(&frame([column("absent", DType::I8, [1])])), UnknownColumn);
        tx.set("x", 0, 9.0).unwrap();
        tx.put_tensor("t", &Tensor::from_slice([2], &[1, 2]).unwrap()).unwrap();
        tx
    };
    drop(change(&store));
    assert_eq!((reopened(&store).version(), totals.refresh().unwrap().len()), (3, 2));
    change(&store).commit().unwrap();

    let snapshot = totals.refresh().unwrap();
    assert_eq!((snapshot.version(), integers(&snapshot, "id"), snapshot.has_tensor("t")), (4, vec![12, 101], true));
    assert_eq!((reopened(&store).len(), reopened(&store).get::<f64>("x", 0).unwrap()), (12, Some(9.0)));
    let summary = "\"main\": add 2 rows, set 1 cell; \"totals\": set 1 cell; change tensors";
    assert_eq!(store.history().unwrap()[3].summary(), summary);
    let partition = snapshot.scan().partitions(1).unwrap()[0].to_bytes().unwrap();
    assert_eq!(StoreOptions::new().open_partition(&partition).unwrap().scan().count().unwrap(), 2);
}

#[test]
fn overwriting_a_table_replaces_only_that_one() {
    let (_folder, store) = numbers_store(10);
    let old = write(named("more"), &store, 0..5).unwrap();
    assert!(refused!(write(named("more"), &store, 0..1), TableExists).ends_with("a table named \"more\" already"));
    write(named("more").overwrite(true).preset(Preset::Small), &store, 7..9).unwrap();

    refused!(old.begin().unwrap().set("x", 0, 1.0), Conflict);
    assert_eq!((reopened(&store).len(), integers(&old.refresh().unwrap(), "id")), (10, vec![7, 8]));
    assert_eq!(old.snapshot().schema().fields()[0].preset(), Some(Preset::Small));
    commit(&old, |tx| tx.restore(3));
    assert_eq!(old.snapshot().len(), 5);
    write(StoreOptions::new().overwrite(true), &store, 0..1).unwrap();
    assert_eq!(names(&store), ["main"]);
    refused!(old.refresh(), UnknownTable);
}

#[test]
fn the_columns_of_a_replaced_table_are_new_unless_they_have_the_same_name() {
    let (_folder, store) = numbers_store(2);
    let other = frame([column("note", DType::Utf8, ["a", "b"]), column("id", DType::I64, [0, 1])]);
    let replace = named("main").overwrite(true);
    let replaced = replace.create_with(store.path(), other.schema().clone(), |tx| tx.append(&other)).unwrap();
    let diff = replaced.diff(store.snapshot().version()).unwrap();
    assert_eq!((diff.removed_columns(), diff.added_columns()), (vec!["x"], vec!["note"]));
    assert_eq!(diff.added().count().unwrap(), 0);

    commit(&replaced, |tx| tx.add_filled_column(Field::new("later", DType::I8), 0));
    assert_eq!(Vec::from_iter(reopened(&store).schema().fields().iter().map(Field::id)), [2, 0, 3]);
}

#[test]
fn rows_that_move_in_one_table_are_no_conflict_in_another() {
    let (_folder, store) = numbers_store(10);
    let more = write(named("more"), &store, 0..5).unwrap();
    commit(&store, |tx| tx.table_named("more")?.set("x", 0, 1.0));
    commit(&more, |tx| tx.delete(&[0]));
    more.compact_with(&CompactOptions::new().sort_by(["id desc"]).column_preset("x", Preset::Small)).unwrap();

    let mut tx = store.begin().unwrap();
    tx.set("x", 0, 1.0).unwrap();
    refused!(tx.table_named("more").unwrap().set("x", 0, 1.0), Conflict);
    assert_eq!((integers(&tx.commit().unwrap(), "id")[0], integers(&more.snapshot(), "id")), (0, vec![4, 3, 2, 1]));
}

#[test]
fn dropping_the_first_table_promotes_no_other() {
    let (_folder, store) = numbers_store(10);
    let more = write(named("more"), &store, 0..5).unwrap();
    commit(&more, |tx| tx.drop_table("main").and_then(|()| tx.create_table("main", numbers_schema())));
    commit(&more, |tx| tx.tag("whole", 2).and_then(|()| tx.drop_table("main")));
    store.compact().unwrap();

    assert!(reopened(&store).schema().is_empty() && !reopened(&store).holds_tensors());
    assert!(refused!(reopened(&store).table_name(), UnknownTable).ends_with("the store has \"more\""));
    commit(&store, |tx| {
        refused!(tx.append(&numbers(0..1)), UnknownTable);
        refused!(tx.add_filled_column(Field::new("x", DType::I8), 0), UnknownTable);
        tx.restore("whole")
    });
    assert_eq!((names(&store), reopened(&store).len()), (vec!["main".into(), "more".into()], 10));
}

#[test]
fn a_handle_follows_its_table_through_a_rename() {
    let (_folder, store) = numbers_store(10);
    let more = write(named("a"), &store, 0..5).unwrap();
    commit(&store, |tx| tx.rename_table("a", "b").and_then(|()| tx.create_table("a", numbers_schema())));
    commit(&more, |tx| tx.set("x", 0, 1.0));
    assert_eq!((more.snapshot().table_name().unwrap(), more.snapshot_at(3).unwrap().len()), ("b", 5));
    assert_eq!(named("b").version(3).open(store.path()).unwrap().snapshot().len(), 5);
    assert!(refused!(named("b").version(2).open(store.path()), UnknownTable).contains("version 2"));
    refused!(more.begin().unwrap().restore(2), UnknownTable);

    commit(&store, |tx| {
        refused!(tx.rename_table("b", "a"), TableExists);
        refused!(tx.create_table("", numbers_schema()), Invalid);
        refused!(tx.create_table("bare", Schema::default()), Invalid);
        assert!(refused!(tx.drop_table("c"), UnknownTable).ends_with("the store has \"main\", \"b\", \"a\""));
        tx.drop_table("b")
    });
    refused!(more.begin(), UnknownTable);
}

#[test]
fn the_first_table_of_a_store_of_tensors_is_its_first() {
    let (_folder, path) = scratch();
    let tensor = Tensor::from_slice([2], &[1, 2]).unwrap();
    let store = StoreOptions::new().create_with(path, Schema::default(), |tx| tx.put_tensor("t", &tensor)).unwrap();
    assert!(names(&store).is_empty());
    write(named("labels"), &store, 0..2).unwrap();
    let snapshot = reopened(&store);
    assert_eq!((snapshot.table_name().unwrap(), snapshot.len(), snapshot.tensor("t").unwrap()), ("labels", 2, tensor));
}
