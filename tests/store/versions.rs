//! Versions, tags, restores and diffs.

use std::time::{Duration, SystemTime};

use newchunk::limits::{MAX_MESSAGE_BYTES, MAX_NAME_BYTES};
use newchunk::{Commit, CompactOptions, DType, Field, Retention, Scan, Store, StoreOptions, Value, col};

use crate::support::*;

fn ids(scan: Scan) -> Vec<i64> {
    integers(&scan.to_frame().unwrap(), "id")
}

#[test]
fn the_history_says_what_each_commit_did_and_holds_no_values() {
    let start = SystemTime::now() - Duration::from_millis(1);
    let (_folder, store) = numbers_store(2000);
    commit(&store, |tx| tx.set_message("two lines\nof thanks ").and_then(|()| tx.set("x", 3, 4711.0)));
    commit(&store, |tx| tx.delete_where(&col("id").ge(1990)).and_then(|_| tx.push_row(&[4711.into(), Value::Na])));
    commit(&store, |tx| {
        tx.add_filled_column(Field::new("y", DType::I32), 4711).and_then(|()| tx.cast_column("id", DType::I32))
    });
    commit(&store, |tx| tx.delete(&[9999]).map(drop).or_else(|_| tx.tag("paper", 2)));
    commit(&store, |tx| tx.set_message("nothing happens"));
    commit(&store, |tx| tx.restore("paper"));

    let history = Store::open(store.path()).unwrap().history().unwrap();
    let summaries = [
        "create",
        "add 2,000 rows",
        "set 1 cell",
        "add 1 row, delete 10 rows",
        "add 1 column, cast 1 column",
        "tag version 2 as \"paper\"",
        "restore version 2",
    ];
    assert_eq!(Vec::from_iter(history.iter().map(Commit::summary)), summaries);
    assert!(history.iter().map(Commit::version).eq(1..=7));
    assert_eq!(Vec::from_iter(history.iter().filter_map(Commit::message)), ["two lines\nof thanks "]);
    assert_eq!(history[1].tags(), ["paper"]);
    assert!(history.iter().all(|commit| (start..=SystemTime::now()).contains(&commit.time().unwrap())));
    assert!(store.snapshot().metadata().is_empty());

    store.compact().unwrap();
    let facts =
        |commit: &Commit| (commit.version(), commit.time(), commit.summary().to_owned(), commit.tags().to_vec());
    assert!(store.history().unwrap().iter().map(facts).eq([&history[1], &history[6]].map(facts)));
    commit(&store, |tx| tx.set("x", 0, 1.0));
    assert_eq!(reopened(&store).version(), 8);
}

#[test]
fn a_version_opens_read_only_with_its_own_schema_and_labels() {
    let (_folder, path) = scratch();
    let table = frame([column("id", DType::I32, [1, 2]), column("kind", DType::Categorical, ["a", "b"])]);
    let store = StoreOptions::new().create_with(&path, table.schema().clone(), |tx| tx.append(&table)).unwrap();
    commit(&store, |tx| tx.set("kind", 0, "c").and_then(|()| tx.tag("first", 1)));
    commit(&store, |tx| tx.rename_column("kind", "sort").and_then(|()| tx.drop_column("id")));
    for _ in 0..2 {
        for options in [StoreOptions::new().version(1), StoreOptions::new().version("first").read_only(false)] {
            let old = options.open(&path).unwrap();
            assert_eq!((old.refresh().unwrap().version(), old.snapshot().table()), (1, &table));
            assert_eq!(old.snapshot().column("kind").unwrap().labels().unwrap(), ["a", "b"]);
            refused!(old.begin(), ReadOnly);
            refused!(old.compact(), ReadOnly);
        }
        store.compact().unwrap();
    }
    assert!(
        refused!(store.snapshot_at(2), UnknownVersion).ends_with("version 2 is no longer kept; the store has 1, 3")
    );
    assert!(refused!(store.snapshot_at("4"), UnknownVersion).contains("version 4 does not exist"));
    assert!(
        refused!(store.snapshot_at("frist"), UnknownVersion)
            .ends_with("no tag named \"frist\"; the store has \"first\"")
    );
}

#[test]
fn bad_tags_and_versions_are_refused_and_commit_nothing() {
    let (_folder, store) = numbers_store(10);
    commit(&store, |tx| tx.tag("paper", 1));
    commit(&store, |tx| {
        for name in ["2024", "", " a", "a\nb", "99999999999999999999999"] {
            refused!(tx.tag(name, 1), Invalid);
        }
        assert!(refused!(tx.tag("paper", 2), Invalid).contains("names version 1"));
        refused!(tx.tag(&"x".repeat(MAX_NAME_BYTES + 1), 1), Limit);
        refused!(tx.set_message(&"x".repeat(MAX_MESSAGE_BYTES + 1)), Limit);
        refused!(tx.tag("next", 4), UnknownVersion);
        refused!(tx.drop_tag("absent"), UnknownVersion);
        refused!(tx.restore(0), UnknownVersion);
        tx.tag("paper", 1).and_then(|()| tx.set_retention(Retention::new()))
    });
    assert_eq!(reopened(&store).version(), 3);

    StoreOptions::new().overwrite(true).create(store.path(), numbers_schema()).unwrap();
    refused!(store.begin().unwrap().tag("another store's", 1), Conflict);
}

#[test]
fn a_restore_copies_nothing_and_counts_as_moving_rows() {
    let (_folder, store) = numbers_store(200_000);
    commit(&store, |tx| tx.set("x", 5, -1.0).and_then(|()| tx.push_row(&[7.into(), Value::Na])));
    let (before, other) = (store.snapshot(), Store::open(store.path()).unwrap());
    commit(&store, |tx| tx.set("x", 5, -2.0).and_then(|()| tx.add_filled_column(Field::new("y", DType::I8), 0)));
    let len = store.snapshot().file_len();
    commit(&store, |tx| tx.restore(before.version()));

    assert!(reopened(&store).table() == before.table() && store.snapshot().file_len() < len + 1000);
    refused!(other.begin().unwrap().set("x", 0, 1.0), Conflict);
    commit(&store, |tx| tx.add_filled_column(Field::new("z", DType::I8), 0));
    assert_eq!(store.snapshot().schema().field("z").unwrap().id(), 3);
}

#[test]
fn a_sort_is_a_new_version_and_a_tagged_one_keeps_its_order() {
    let (_folder, store) = numbers_store(100);
    commit(&store, |tx| tx.tag("unsorted", 2));
    store.compact_with(&CompactOptions::new().sort_by(["id desc"])).unwrap();
    assert_eq!(kept_versions(&store), [2, 4]);
    assert!(integers(&store.snapshot_at("unsorted").unwrap(), "id").into_iter().eq(0..100));
    assert!(integers(&reopened(&store), "id").into_iter().eq((0..100).rev()));
}

#[test]
fn the_id_of_a_version_outlasts_a_compaction_but_not_the_store() {
    let (_folder, store) = numbers_store(100);
    commit(&store, |tx| tx.delete(&[0]).and_then(|_| tx.tag("all", 2)));
    let [first, tagged] = [1, 2].map(|version| store.snapshot_at(version).unwrap());
    let partition = tagged.scan().partitions(1).unwrap()[0].to_bytes().unwrap();
    store.compact().unwrap();

    let options = StoreOptions::new();
    assert_eq!(
        options.open_snapshot(store.path(), tagged.id().to_string().parse().unwrap()).unwrap().snapshot().len(),
        100
    );
    assert_eq!(options.open_partition(&partition).unwrap().scan().count().unwrap(), 100);
    refused!(options.open_snapshot(store.path(), first.id()), SnapshotExpired);
    let other = options.clone().overwrite(true).create(store.path(), numbers_schema()).unwrap();
    commit(&other, |tx| tx.append(&numbers(0..5)));
    refused!(options.open_partition(&partition), SnapshotExpired);
}

#[test]
fn a_diff_without_a_key_compares_whole_rows_wherever_they_stand() {
    let (_folder, store) = numbers_store(150_000);
    commit(&store, |tx| {
        tx.set("x", 9, 4.5).and_then(|()| tx.set("x", 0, -0.0)).and_then(|()| tx.delete(&[70_000, 70_001]))
    });
    commit(&store, |tx| tx.append(&numbers(70_001..70_003)).and_then(|()| tx.tag("start", 2)));
    for _ in 0..2 {
        let diff = store.diff("start").unwrap();
        assert_eq!((ids(diff.removed()), ids(diff.added()).len(), ids(diff.changed())), (vec![0, 70_000], 2, vec![]));
        assert!([0, 70_002].iter().all(|id| ids(diff.added()).contains(id)));
        store.compact_with(&CompactOptions::new().sort_by(["id desc"])).unwrap();
    }
}

#[test]
fn a_diff_goes_by_the_key() {
    let (_folder, store) = numbers_store(150_000);
    commit(&store, |tx| tx.set_key(&["id"]).and_then(|()| tx.tag("start", 2)));
    commit(&store, |tx| {
        tx.set("x", 140_000, Value::Na).and_then(|()| tx.set("id", 7, -7)).and_then(|()| tx.delete(&[3, 4]))
    });
    commit(&store, |tx| tx.push_row(&[4.into(), 0.25.into()]));
    for _ in 0..2 {
        let diff = store.diff("start").unwrap();
        assert_eq!([diff.removed(), diff.added(), diff.changed()].map(ids), [vec![3, 7], vec![-7], vec![140_000, 4]]);
        let [before, after] = [diff.changed_from(), diff.changed()].map(|rows| values(&rows.to_frame().unwrap(), "x"));
        assert_eq!((before, after), (vec![70_000.0.into(), 2.0.into()], vec![Value::Na, 0.25.into()]));
        store.compact().unwrap();
    }
    commit(&store, |tx| tx.restore("start"));
    assert!(store.snapshot().key().is_empty());
    assert_eq!(store.history().unwrap().last().unwrap().summary(), "restore version 2");
}

#[test]
fn a_diff_follows_columns_through_casts_and_renames() {
    let (_folder, path) = scratch();
    // The hash of rows stands in for NA with this number.
    let like_na = Value::U64(0x5bd1_e995_5bd1_e995);
    let table = frame([
        column("id", DType::I64, [1, 2, 3]),
        column("kind", DType::Categorical, ["a", "b", "a"]),
        column("n", DType::U64, [like_na, 1u64.into(), 2u64.into()]),
        column("old", DType::I8, [0, 0, 0]),
    ]);
    let store = StoreOptions::new().create_with(path, table.schema().clone(), |tx| tx.append(&table)).unwrap();
    commit(&store, |tx| {
        tx.cast_column("kind", DType::Utf8).and_then(|()| tx.rename_column("kind", "sort"))?;
        tx.drop_column("old").and_then(|()| tx.add_filled_column(Field::new("new", DType::I8), 1))?;
        tx.set("n", 0, Value::Na).and_then(|()| tx.set("sort", 2, "c"))
    });
    let diff = store.diff(1).unwrap();
    assert_eq!((ids(diff.removed()), ids(diff.added())), (vec![1, 3], vec![1, 3]));
    assert_eq!((diff.removed_columns(), diff.added_columns()), (vec!["old"], vec!["new"]));
}

#[test]
fn a_file_stays_in_format_1_until_it_has_a_tag_a_setting_or_another_table() {
    type Change = fn(&mut newchunk::Transaction) -> newchunk::Result<()>;
    let changes: [Change; 3] = [
        |tx| tx.tag("paper", 2),
        |tx| tx.set_retention(Retention::new().with_versions(5)),
        |tx| tx.create_table("more", numbers_schema()),
    ];
    for change in changes {
        let (_folder, store) = numbers_store(100);
        commit(&store, |tx| tx.set_message("a slip").and_then(|()| tx.delete(&[1])));
        commit(&store, |tx| tx.restore(2));
        assert_eq!(reopened(&store).format_version(), 1);
        commit(&store, change);
        assert_eq!(reopened(&store).format_version(), 2);
        store.compact().unwrap();
        assert_eq!(reopened(&store).format_version(), 2);
    }
}
