//! Writers that wait for each other, and other programs that touch the file.

use std::error::Error as _;
use std::fs;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use newchunk::{Error, Store, StoreOptions, Value};

use crate::disk::{Disk, PATH};
use crate::support::*;

/// Starts a writer that appends `id`, and returns once it waits. It does not go on until the sender is dropped.
fn waiting_writer(store: &Store, id: i64) -> (mpsc::Sender<()>, JoinHandle<()>) {
    let ((waits, is_waiting), (resume, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
    let resumed = std::sync::Mutex::new(resumed);
    let options = StoreOptions::new().busy_timeout(Duration::from_secs(120)).progress(move |_| {
        let _ = (waits.send(()), resumed.lock().unwrap().recv());
        Ok(())
    });
    let own = options.open(store.path()).unwrap();
    let writer = thread::spawn(move || commit(&own, |tx| tx.push_row(&[id.into(), Value::Na])));
    is_waiting.recv().unwrap();
    (resume, writer)
}

#[test]
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn writers_get_their_turns_in_order_also_across_a_compaction() {
    let (_folder, store) = numbers_store(200_000);
    let mut tx = store.begin().unwrap();
    tx.set_retention(newchunk::Retention::new().with_versions(0)).unwrap();
    tx.set_values("x", &Vec::from_iter(0..200_000), &column("x", newchunk::DType::F64, noise(200_000))).unwrap();
    tx.delete(&Vec::from_iter(1..200_000)).unwrap();
    let writers = Vec::from_iter((1..6).map(|id| waiting_writer(&store, id).1));
    assert!(tx.commit().unwrap().file_len() < 10_000);
    commit(&store, |tx| tx.push_row(&[6.into(), Value::Na]));
    writers.into_iter().for_each(|writer| writer.join().unwrap());
    assert_eq!(integers(&reopened(&store), "id"), [0, 1, 2, 3, 4, 5, 6]);
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn noise(rows: u64) -> impl Iterator<Item = f64> {
    (0..rows).map(|row| f64::from_bits(Rng(row).bits() >> 2))
}

#[test]
fn a_waiter_that_has_stopped_is_passed_over() {
    let (_folder, store) = numbers_store(0);
    let tx = store.begin().unwrap();
    let (resume, stopped) = waiting_writer(&store, 2);
    drop(tx);
    let impatient = StoreOptions::new().busy_timeout(Duration::ZERO).open(store.path()).unwrap();
    commit(&impatient, |tx| tx.push_row(&[1.into(), Value::Na]));
    drop(resume);
    stopped.join().unwrap();
    assert_eq!(integers(&reopened(&store), "id"), [1, 2]);
}

#[test]
fn a_writer_that_takes_only_the_file_lock_excludes_and_is_excluded() {
    let (_folder, store) = numbers_store(0);
    let (theirs, tx) = (fs::File::open(store.path()).unwrap(), store.begin().unwrap());
    assert!(theirs.try_lock().is_err());
    drop(tx);
    let impatient = StoreOptions::new().busy_timeout(Duration::ZERO).open(store.path()).unwrap();
    theirs.try_lock().unwrap();
    refused!(impatient.begin(), Busy);
}

#[test]
fn a_commit_is_refused_once_the_path_leads_elsewhere() {
    for is_replaced in [false, true] {
        let (folder, store) = numbers_store(5);
        let (moved, before) = (folder.path().join("yesterday.nck"), fs::read(store.path()).unwrap());
        let mut tx = store.begin().unwrap();
        tx.append(&numbers(5..500)).unwrap();
        fs::rename(store.path(), &moved).unwrap();
        let new = is_replaced.then(|| Store::create(store.path(), numbers_schema()).unwrap());
        assert!(refused!(tx.commit(), Io).contains("moved, removed or replaced"));
        let after = fs::read(&moved).unwrap();
        // On FAT and in Wine a moved file has another id. The writer then takes it for another's, and does not cut it.
        assert!(if cfg!(windows) { after.starts_with(&before) } else { after == before });
        assert_eq!(Store::open(moved).unwrap().snapshot().id(), store.snapshot().id());
        assert!(new.is_none_or(|new| reopened(&new).id() == new.snapshot().id()));
    }
}

#[test]
fn a_compaction_spares_a_store_that_took_its_name() {
    let (folder, store) = numbers_store(5);
    let (path, other) = (store.path().to_owned(), folder.path().join("other.nck"));
    let new = Store::create(&other, numbers_schema()).unwrap().snapshot().id();
    let options =
        StoreOptions::new().progress(move |_| if other.exists() { Ok(rename_over(&other, &path)?) } else { Ok(()) });
    refused!(options.open(store.path()).unwrap().compact(), Io);
    assert_eq!((reopened(&store).id(), names_in(&folder).len()), (new, 1));
}

#[test]
fn a_backup_that_is_copied_over_an_open_store_is_not_called_damage() {
    let (_folder, store) = numbers_store(5);
    let backup = fs::read(store.path()).unwrap();
    commit(&store, |tx| tx.set("x", 0, 1.0));
    let mut tx = store.begin().unwrap();
    tx.set("x", 0, 2.0).unwrap();
    fs::write(store.path(), &backup).unwrap();
    refused!(tx.commit(), Io);
    assert!(fs::read(store.path()).unwrap() == backup);

    // Also once the backup has gone another way, past the handle's commit.
    for _ in 0..3 {
        for message in [refused!(store.refresh(), SnapshotExpired), refused!(store.begin(), SnapshotExpired)] {
            assert!(message.contains("went back to an earlier commit") && message.contains("open it again"));
        }
        commit(&Store::open(store.path()).unwrap(), |tx| tx.set("x", 1, 7.0));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_compaction_keeps_the_access_list_and_takes_none_from_the_folder() {
    const ACCESS: &str = "system.posix_acl_access";
    // The owner, user 12345, the group, the mask and the others.
    let entries = [(1u16, 6u16, -1i32), (2, 6, 12345), (4, 0, -1), (16, 6, -1), (32, 0, -1)];
    let entries =
        entries.map(|(tag, rights, id)| [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    let list = [2u32.to_le_bytes().to_vec(), entries.concat()].concat();

    let (folder, store) = numbers_store(5);
    xattr::set(folder.path(), "system.posix_acl_default", &list).unwrap();
    store.compact().unwrap();
    assert_eq!(xattr::get(store.path(), ACCESS).unwrap(), None);

    xattr::remove(folder.path(), "system.posix_acl_default").unwrap();
    let attributes = [(ACCESS, list), ("user.origin", b"lab".to_vec())];
    attributes.iter().for_each(|(name, value)| xattr::set(store.path(), name, value).unwrap());
    store.compact().unwrap();
    attributes.into_iter().for_each(|(name, value)| assert_eq!(xattr::get(store.path(), name).unwrap(), Some(value)));
}

#[test]
fn a_store_can_be_changed_where_a_lock_refuses_other_descriptors() {
    let disk = Disk::new(0);
    (disk.state().has_mandatory_locks, disk.state().device) = (true, 445);
    let options = disk.options().mapped(false);
    options.create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..100))).unwrap();
    let (store, other) = (options.open(PATH).unwrap(), options.open(PATH).unwrap());
    other.compact().unwrap();
    commit(&store, |tx| {
        tx.append(&numbers(100..200))?;
        assert_eq!((integers(&tx.table()?, "id").len(), other.refresh()?.len()), (200, 100));
        tx.delete_where(&newchunk::col("id").ge(150))
    });
    assert!(integers(&other.refresh().unwrap(), "id").into_iter().eq(0..150));
}

#[test]
fn where_a_replaced_file_goes_stale_its_snapshots_expire_and_refresh_mends_the_handle() {
    let disk = Disk::new(0);
    disk.state().forgets_replaced_files = true;
    let options = disk.options().mapped(false);
    let writer = options.create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..100))).unwrap();
    let reader = options.open(PATH).unwrap();
    writer.compact().unwrap();
    refused!(reader.snapshot().row(0), SnapshotExpired);
    assert!(integers(&reader.refresh().unwrap(), "id").into_iter().eq(0..100));
}

#[test]
fn a_failure_of_the_system_is_the_source_of_its_error() {
    let error: Error = Store::open(scratch().1).unwrap_err();
    assert_eq!(error.source().unwrap().downcast_ref::<std::io::Error>().unwrap().kind(), std::io::ErrorKind::NotFound);
}
