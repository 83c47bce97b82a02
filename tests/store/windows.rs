//! The rules of Windows: on the simulated disk everywhere, and on real files where this is Windows.

use std::path::Path;

use newchunk::{Error, Store, StoreOptions};

use crate::disk::{Disk, PATH, Windows};
use crate::faults::{run_on, seeds};
use crate::history_model::History;
use crate::model::{Model, run_in};
use crate::relaxed;
use crate::support::*;

const FILE_SYSTEMS: [Option<Windows>; 2] = [Some(Windows::Ntfs), Some(Windows::Fat)];

fn store_on(disk: &Disk, options: StoreOptions) -> Store {
    options.create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..100))).unwrap();
    assert_eq!(disk.state().names(), [Path::new(PATH)]);
    options.open(PATH).unwrap()
}

fn rows(disk: &Disk) -> newchunk::Result<usize> {
    Ok(integers(&disk.options().open(PATH)?.snapshot(), "id").len())
}

#[test]
fn the_way_of_unix_fails_on_the_simulated_disk() {
    for windows in FILE_SYSTEMS {
        let disk = Disk::of(windows, 0);
        let unix = StoreOptions::new().file_system(std::sync::Arc::new(disk.clone()));
        let store = store_on(&disk, unix.mapped(windows == Some(Windows::Ntfs)));
        assert!((0..20).any(|_| disk.state().after_power_cut().is_none()), "the name is not durable");
        refused!(store.compact(), Io);
    }
}

#[test]
fn tables_follow_the_model() {
    for seed in seeds(4) {
        let disk = Disk::of(FILE_SYSTEMS[seed as usize % 2], seed);
        run_in(disk.options().relaxed(seed % 4 > 1), seed, 60, seed * 80..(seed + 1) * 80);
        assert_eq!(disk.state().names(), [Path::new(PATH)]);
    }
}

#[test]
fn a_power_cut_at_any_call_leaves_the_last_commit_or_the_one_in_flight() {
    for (seed, windows) in seeds(1).flat_map(|seed| FILE_SYSTEMS.map(|windows| (seed, windows))) {
        assert!(run_on::<Model>(windows, seed, 25, None) > 200);
        assert!(run_on::<History>(windows, seed, 12, None) > 100);
        assert!(relaxed::run(windows, seed, 20, None) > 150);
    }
}

#[test]
fn any_one_call_may_fail() {
    for seed in seeds(1) {
        let run = |steps, fail_at| run_on::<Model>(Some(Windows::Fat), seed, steps, fail_at);
        (0..run(6, None)).for_each(|call| assert!(run(9, Some(call)) > call));
    }
}

/// Replaces a store of 100 rows by an empty one while a call fails, unless that takes fewer calls.
fn broken_replacement(call: usize, dies: bool) -> Option<(Disk, newchunk::Result<()>)> {
    let disk = Disk::of(Some(Windows::Fat), call as u64);
    store_on(&disk, disk.options());
    let call = disk.calls() + call;
    (disk.state().fail_at, disk.state().dies_at) = (Some(call), dies.then_some(call));
    let outcome = disk.options().overwrite(true).create(PATH, numbers_schema()).map(drop);
    (disk.state().fail_at, disk.state().dies_at) = (None, None);
    (disk.calls() > call).then_some((disk, outcome))
}

#[test]
fn a_replacement_that_fails_or_dies_at_any_call_leaves_one_store_which_the_next_writer_tidies() {
    let mut times_aside = 0;
    for dies in [false, true] {
        for (disk, outcome) in (0..).map_while(|call| broken_replacement(call, dies)) {
            let expected = if matches!(outcome, Err(Error::Io { .. })) { 100 } else { 0 };
            assert_eq!(rows(&disk).unwrap(), expected, "{outcome:?}");
            times_aside += usize::from(!disk.state().names().contains(&Path::new(PATH)));
            refused!(disk.options().create(PATH, numbers_schema()), AlreadyExists);

            let store = disk.options().open(PATH).unwrap();
            commit(&store, |tx| tx.append(&numbers(100..101)));
            assert!(disk.state().names().contains(&Path::new(PATH)));
            store.compact().unwrap();
            drop(store);
            assert_eq!(disk.state().names(), [Path::new(PATH)]);
            assert_eq!(rows(&disk).unwrap(), expected + 1);
        }
    }
    assert_eq!(times_aside, 1);
}

#[test]
fn what_a_replacement_left_does_not_bring_back_a_store_that_was_moved_away() {
    use newchunk::store_fs::FileSystem;

    let mut left_files = 0;
    for (disk, _) in (0..).map_while(|call| broken_replacement(call, true)) {
        left_files += disk.state().names().len() - 1;
        if disk.rename(Path::new(PATH), &Path::new(PATH).with_extension("moved"), false).is_ok() {
            refused!(rows(&disk), Io);
        }
    }
    assert!(left_files > 3);
}

#[test]
fn readers_and_writers_always_find_a_store_that_is_being_replaced() {
    let disk = Disk::of(Some(Windows::Fat), 0);
    let first = store_on(&disk, disk.options()).snapshot();
    std::thread::scope(|scope| {
        let write = || {
            let store = disk.options().busy_timeout(std::time::Duration::from_secs(120)).open(PATH).unwrap();
            for _ in 0..20 {
                commit(&store, |tx| tx.append(&numbers(0..1)));
                store.compact().unwrap();
            }
        };
        let (writers, mut last) = ([scope.spawn(write), scope.spawn(write)], 0);
        while !writers.iter().all(|writer| writer.is_finished()) {
            let now = rows(&disk).unwrap();
            assert!(now >= std::mem::replace(&mut last, now));
        }
    });
    assert_eq!((rows(&disk).unwrap(), integers(&first, "id").len()), (140, 100));
}

#[cfg(windows)]
mod real_files {
    use std::fs::{self, File};
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_READ, FILE_SHARE_WRITE, LockFile};

    use super::*;

    #[test]
    fn a_writer_locks_no_byte_that_a_reader_needs() {
        let (_folder, store) = numbers_store(5);
        let (_tx, theirs) = (store.begin().unwrap(), File::open(store.path()).unwrap());
        // SAFETY: the call touches no memory of the process.
        assert_ne!(unsafe { LockFile(theirs.as_raw_handle(), 0, 0, 0, 1 << 28) }, 0);
    }

    #[test]
    fn a_program_that_does_not_let_the_file_be_renamed_stops_compactions_but_not_commits() {
        let (folder, store) = numbers_store(5);
        let theirs = File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE).open(store.path());
        refused!(store.compact(), Io);
        commit(&store, |tx| tx.append(&numbers(5..10)));
        assert_eq!((reopened(&store).len(), names_in(&folder)), (10, vec!["test.nck".to_owned()]));
        drop(theirs.unwrap());
        store.compact().unwrap();
    }

    #[test]
    fn a_compaction_outwaits_a_program_that_has_the_file_for_a_moment() {
        let (_folder, store) = numbers_store(5);
        let theirs = File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE).open(store.path());
        std::thread::scope(|scope| {
            let compaction = scope.spawn(|| store.compact());
            std::thread::sleep(std::time::Duration::from_millis(100));
            drop(theirs.unwrap());
            compaction.join().unwrap().unwrap();
        });
    }

    #[test]
    fn a_path_may_be_long_and_in_any_case() {
        let folder = tempfile::tempdir().unwrap();
        let deep = folder.path().join("å".repeat(100)).join("b".repeat(100)).join("c".repeat(100));
        fs::create_dir_all(&deep).unwrap();
        let store = Store::create(deep.join("test.nck"), numbers_schema()).unwrap();
        let other = Store::open(deep.join("TEST.NCK")).unwrap();
        commit(&other, |tx| tx.append(&numbers(0..10)));
        other.compact().unwrap();
        assert_eq!(store.refresh().unwrap().len(), 10);
    }
}
