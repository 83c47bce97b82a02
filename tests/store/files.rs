//! Creating, opening, replacing and compacting real files, and several handles on one.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use newchunk::{
    CompactOptions, DType, Error, Preset, Snapshot, SnapshotId, Store, StoreOptions, Transaction, Value, col,
};

use crate::support::*;

#[test]
fn handles_cross_threads() {
    fn shared<T: Send + Sync + Clone + 'static>() {}
    fn sent<T: Send + 'static>() {}
    let _ = (shared::<Store>, shared::<Snapshot>, shared::<StoreOptions>, sent::<Transaction>);

    let (_folder, store) = numbers_store(1);
    let add_one = |tx: &mut Transaction| tx.set("id", 0, tx.table()?.get::<i64>("id", 0)?.map(|id| id + 1));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..20).for_each(|_| commit(&store, add_one)));
        }
    });
    assert_eq!(integers(&store.snapshot(), "id"), [80]);
}

#[test]
fn what_is_not_a_store_says_so() {
    let (folder, path) = scratch();
    assert!(refused!(Store::open(&path), Io).contains("test.nck"));
    refused!(Store::open(folder.path()), Io);
    for content in ["", "id,x\n1,2\n", &"PAR1".repeat(1000)] {
        fs::write(&path, content).unwrap();
        assert!(refused!(Store::open(&path), NotAStore).contains("test.nck"));
    }
}

#[test]
fn creating_does_not_replace_unless_asked() {
    let (folder, store) = numbers_store(5);
    let old = store.snapshot();
    refused!(Store::create(store.path(), numbers_schema()), AlreadyExists);

    let replacing = StoreOptions::new().overwrite(true);
    let failing = |tx: &mut Transaction| tx.append(&numbers(0..100)).and(Err(Error::cancelled()));
    refused!(replacing.create_with(store.path(), numbers_schema(), failing), Cancelled);
    assert_eq!((reopened(&store).len(), names_in(&folder)), (5, vec!["test.nck".to_owned()]));

    replacing.create_with(store.path(), numbers_schema(), |tx| tx.append(&numbers(7..9))).unwrap();
    assert_eq!(integers(&old, "id"), [0, 1, 2, 3, 4]);
    refused!(store.begin().unwrap().set("x", 0, 1.0), Conflict);
    assert_eq!(integers(&store.refresh().unwrap(), "id"), [7, 8]);
}

#[test]
fn a_file_that_appears_while_a_store_is_filled_is_kept() {
    let (folder, path) = scratch();
    refused!(
        StoreOptions::new().create_with(&path, numbers_schema(), |_| Ok(fs::write(&path, "mine")?)),
        AlreadyExists
    );
    assert_eq!((fs::read(&path).unwrap(), names_in(&folder).len()), (b"mine".to_vec(), 1));
}

#[test]
fn a_read_only_handle_refuses_every_write() {
    let (_folder, writer) = numbers_store(5);
    let mut permissions = fs::metadata(writer.path()).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(writer.path(), permissions).unwrap();
    let store = StoreOptions::new().read_only(true).open(writer.path()).unwrap();
    assert_eq!(store.refresh().unwrap().len(), 5);
    store.verify().unwrap();
    refused!(store.begin(), ReadOnly);
    refused!(store.compact(), ReadOnly);
}

#[test]
fn a_second_writer_waits_a_bounded_time_and_readers_do_not_wait() {
    let (_folder, store) = numbers_store(5);
    let options = StoreOptions::new().busy_timeout(Duration::from_millis(20));
    let mut tx = store.begin().unwrap();
    tx.append(&numbers(5..500)).unwrap();

    let other = options.open(store.path()).unwrap();
    refused!(other.begin(), Busy);
    refused!(other.compact(), Busy);
    refused!(options.overwrite(true).create(store.path(), numbers_schema()), Busy);
    assert_eq!(other.refresh().unwrap().len(), 5);
    tx.commit().unwrap();
    assert_eq!(other.begin().unwrap().table().unwrap().len(), 500);
}

#[test]
fn only_moved_rows_are_a_conflict_and_only_for_row_numbers() {
    let (_folder, store) = numbers_store(10);
    let other = Store::open(store.path()).unwrap();
    commit(&other, |tx| tx.append(&numbers(10..20)).and_then(|()| tx.set("x", 1, 9.0)));
    other.compact().unwrap();
    commit(&store, |tx| tx.set("x", 0, 1.0));

    let delete = || assert_eq!(commit(&other, |tx| tx.delete_where(&col("id").eq(2))), 1);
    let sort = || other.compact_with(&CompactOptions::new().sort_by(["x"])).unwrap();
    for move_rows in [&delete as &dyn Fn(), &sort] {
        move_rows();
        other.compact().unwrap();
        // A retry that has not looked at the new rows is as stale as the first try.
        refused!(store.begin().unwrap().set("x", 0, 1.0), Conflict);
        let mut tx = store.begin().unwrap();
        refused!(tx.set_rows("x", &[0], 1.0), Conflict);
        refused!(tx.set_values("x", &[0], &column("x", DType::F64, [1.0])), Conflict);
        refused!(tx.delete(&[0]), Conflict);
        refused!(tx.replace_column("x", &column("x", DType::F64, [1.0; 19])), Conflict);
        assert_eq!(tx.set_where("x", &col("id").eq(5), 0.25).unwrap(), 1);
        tx.commit().unwrap();
    }
}

#[test]
fn a_snapshot_opens_by_its_id_until_a_compaction() {
    let (_folder, store) = numbers_store(10);
    let (first, options) = (store.snapshot().id(), StoreOptions::new());
    commit(&store, |tx| tx.rename_column("x", "y"));
    commit(&store, |tx| tx.delete(&[0]));
    assert_eq!(first.to_string().parse::<SnapshotId>().unwrap(), first);
    refused!("1-2".parse::<SnapshotId>(), Parse);

    let old = options.open_snapshot(store.path(), first).unwrap();
    assert_eq!(values(&old.snapshot(), "x"), values(&numbers(0..10), "x"));
    assert_eq!(old.snapshot().id(), first);
    assert_eq!(old.refresh().unwrap().id(), store.snapshot().id());

    store.compact().unwrap();
    refused!(options.open_snapshot(store.path(), first), SnapshotExpired);
}

#[test]
fn a_copy_that_went_another_way_does_not_have_the_snapshot() {
    let (folder, store) = numbers_store(10);
    let copy = folder.path().join("copy.nck");
    fs::copy(store.path(), &copy).unwrap();
    commit(&store, |tx| tx.set("x", 0, 1.5));
    commit(&Store::open(&copy).unwrap(), |tx| tx.set("x", 0, 2.5));
    refused!(StoreOptions::new().open_snapshot(&copy, store.snapshot().id()), SnapshotExpired);

    rename_over(&copy, store.path()).unwrap();
    assert_eq!(store.refresh().unwrap().get::<f64>("x", 0).unwrap(), Some(2.5));
}

#[test]
fn a_handle_goes_on_in_an_exact_copy_that_took_the_name() {
    let (folder, store) = numbers_store(10);
    let copy = folder.path().join("copy.nck");
    fs::copy(store.path(), &copy).and_then(|_| rename_over(&copy, store.path())).unwrap();
    commit(&store, |tx| tx.append(&numbers(10..500)));
    assert!(integers(&store.snapshot(), "id").into_iter().eq(0..500));
    store.compact().unwrap();
}

#[test]
#[cfg(unix)]
fn compaction_keeps_permissions_and_follows_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (folder, store) = numbers_store(100);
    fs::set_permissions(store.path(), fs::Permissions::from_mode(0o640)).unwrap();
    let link = folder.path().join("link.nck");
    symlink("test.nck", &link).unwrap();
    let linked = Store::open(&link).unwrap();
    commit(&linked, |tx| tx.delete(&[0]));
    linked.compact().unwrap();

    assert!(link.is_symlink());
    assert_eq!(fs::metadata(store.path()).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(reopened(&store).id(), linked.snapshot().id());
    assert_eq!(names_in(&folder), ["link.nck", "test.nck"]);
}

#[test]
fn compaction_sorts_and_changes_the_preset() {
    let (_folder, store) = numbers_store(5);
    commit(&store, |tx| tx.set_values("x", &[0, 1, 3], &column("x", DType::F64, [None, Some(9.0), Some(1.0)])));
    assert!(refused!(store.compact_with(&CompactOptions::new().sort_by(["xx"])), UnknownColumn).contains("\"x\""));
    store.compact_with(&CompactOptions::new().sort_by(["x"]).preset(Preset::Small)).unwrap();
    store.compact().unwrap();

    assert_eq!(integers(&reopened(&store), "id"), [2, 3, 4, 1, 0]);
    assert_eq!(reopened(&store).preset(), Preset::Small);
}

#[test]
fn long_work_shows_progress_and_can_be_cancelled() {
    let (folder, store) = numbers_store(140_000);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let options = StoreOptions::new().progress(move |progress| {
        log.lock().unwrap().push((progress.done(), progress.total()));
        if progress.done() > 100_000 { Err(Error::cancelled()) } else { Ok(()) }
    });
    let watched = options.open(store.path()).unwrap();
    refused!(watched.compact(), Cancelled);
    assert_eq!(*seen.lock().unwrap(), [(0, 140_000), (65_536, 140_000), (131_072, 140_000)]);
    refused!(watched.verify(), Cancelled);

    let mut tx = watched.begin().unwrap();
    refused!(tx.append(&store.snapshot()), Cancelled);
    assert_eq!(tx.commit().unwrap().id(), store.snapshot().id());
    assert_eq!(names_in(&folder), ["test.nck"]);
}

#[test]
fn a_frame_that_outlives_a_rollback_never_shows_a_later_commit() {
    let (_folder, store) = numbers_store(0);
    let mut tx = store.begin().unwrap();
    tx.append(&numbers(0..100)).unwrap();
    let escaped = tx.table().unwrap();
    assert_eq!(values(&escaped, "id")[99], Value::I64(99));
    drop(tx);

    commit(&store, |tx| tx.append(&numbers(1..101)));
    refused!(escaped.column("id").unwrap().values(), Corrupt);
}

#[test]
fn compaction_drops_the_labels_that_no_row_has_if_asked() {
    for sort_by in [&[][..], &["size desc"]] {
        let sizes = (0..70_000).map(|row| (row % 7 != 3).then(|| ["xs", "s", "m", "l", "xl"][row / 14_000]));
        let field = newchunk::Field::new("size", DType::Categorical).with_ordered_labels(true);
        let gone = column("gone", DType::Categorical, (0..70_000).map(|row| (row == 69_999).then_some("last")));
        let table = frame([newchunk::Column::from_values(field, sizes).unwrap(), gone]);
        let (_folder, path) = scratch();
        let store = StoreOptions::new().create_with(path, table.schema().clone(), |tx| tx.append(&table)).unwrap();
        commit(&store, |tx| {
            tx.set_where("size", &col("size").eq("s"), "l")?;
            tx.push_row(&["xxl".into(), Value::Na])?;
            tx.delete(&[69_999])
        });
        let expected = store.snapshot().sort_by(sort_by).unwrap();
        let labels = |name| reopened(&store).column(name).unwrap().labels().unwrap();
        assert_eq!(labels("size").len(), 6);
        store.compact_with(&CompactOptions::new().prune_labels(true).sort_by(sort_by)).unwrap();
        assert_eq!((labels("size").join(" "), labels("gone").len()), ("xs m l xl xxl".to_owned(), 0));
        assert!(*reopened(&store).table() == expected);
        store.verify().unwrap();
    }
}
