//! Backups, and salvage of files that were cut short.

#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use newchunk::{Error, Store, StoreOptions};

use crate::disk::{Disk, PATH};
use crate::history_model::{History, picture, pictures};
use crate::support::*;

#[test]
fn a_backup_is_one_whole_version_while_another_writes_and_compacts() {
    let (folder, store) = numbers_store(0);
    commit(&store, |tx| tx.create_table("twin", numbers_schema()));
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for first in (0..).step_by(30).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                let rows = numbers(first..first + 30);
                commit(&store, |tx| tx.append(&rows).and_then(|()| tx.table_named("twin")?.append(&rows)));
                (first % 150 == 0).then(|| store.compact().unwrap());
            }
        });
        let back_up = |nth| Store::open(store.path())?.backup(folder.path().join(format!("{nth}.nck")));
        let copies = Vec::from_iter((0..15).map(back_up));
        is_done.store(true, Ordering::Relaxed);
        for copy in copies.into_iter().map(|copy| reopened(&copy.unwrap())) {
            assert!(integers(&copy, "id").into_iter().eq(0..30 * (copy.version() as i64 - 2)));
            assert!(copy.table() == copy.table_named("twin").unwrap().table());
        }
    });
}

#[test]
fn a_backup_has_the_tags_and_permissions_and_replaces_nothing_unasked() {
    let (folder, store) = numbers_store(10);
    commit(&store, |tx| tx.delete(&[0]).and_then(|_| tx.tag("all", 2)));
    #[cfg(unix)]
    std::fs::set_permissions(store.path(), std::fs::Permissions::from_mode(0o600)).unwrap();
    let (path, _writing) = (folder.path().join("copy.nck"), store.begin().unwrap());
    let copy = store.backup(&path).unwrap();
    assert_eq!((kept_versions(&copy), copy.snapshot_at("all").unwrap().len()), (vec![2, 3], 10));
    #[cfg(unix)]
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    refused!(store.backup(&path), AlreadyExists);

    let replacing = StoreOptions::new().overwrite(true);
    refused!(replacing.backup(&store.snapshot(), store.path()), Invalid);
    assert_eq!(kept_versions(&replacing.backup(&store.snapshot_at(3).unwrap(), &path).unwrap()), [3]);
    assert_eq!(names_in(&folder), ["copy.nck", "test.nck"]);
}

#[test]
fn a_file_that_is_cut_anywhere_is_salvaged_up_to_its_last_whole_commit() {
    let (disk, mut history) = (Disk::new(0), History::new(3, 10));
    let store = history.create(&disk.options()).unwrap();
    (0..12).for_each(|step| history.commit(&store, step % 3 > 0).unwrap());
    let versions = pictures(&store).unwrap().0;
    let bytes = disk.state().bytes();
    let ends = Vec::from_iter((1..=13).map(|version| store.snapshot_at(version).unwrap().file_len() as usize));
    for len in (1000..bytes.len()).step_by(bytes.len() / 40).chain(ends.iter().flat_map(|&end| [end - 1, end])) {
        let (cut, whole) = (Disk::holding(bytes[..len].to_vec()), ends.partition_point(|&end| end <= len) as u64);
        assert_eq!(cut.options().open(PATH).is_ok(), whole == 13);
        match cut.options().salvage(PATH, PATH.replace("test", "saved")) {
            Ok((saved, lost)) => {
                assert_eq!((saved.snapshot().version(), lost), (whole, 13 - whole));
                assert!(picture(&saved.snapshot()).unwrap() == versions[&whole]);
                saved.verify().unwrap();
            }
            Err(Error::Corrupt { .. }) => assert_eq!((whole, cut.state().names().len()), (0, 1)),
            Err(other) => panic!("{other}"),
        }
        assert!(cut.state().bytes() == bytes[..len]);
    }
}

#[test]
fn damage_is_not_copied() {
    let disk = Disk::new(0);
    disk.options().create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..1000))).unwrap();
    let mut bytes = disk.state().bytes();
    bytes[1034] ^= 1;
    let damaged = Disk::holding(bytes);
    assert!(
        refused!(damaged.options().open(PATH).unwrap().backup(PATH.replace("test", "copy")), Corrupt)
            .contains("test.nck")
    );
    assert_eq!(damaged.state().names().len(), 1);
}
