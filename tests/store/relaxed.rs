//! Commits that are synced later.

use newchunk::{Error, Result, Store, StoreOptions, Value};

use crate::disk::{Disk, PATH, Windows};
use crate::faults::{Allowed, check_image, seeds};
use crate::model::Model;
use crate::support::*;

/// One step of a relaxed handle's life. Returns whether all that came before is then durable.
fn step(disk: &Disk, store: &mut Store, model: &mut Model) -> Result<bool> {
    let commit = |store: &Store, model: &mut Model, is_little| {
        let mut tx = store.begin()?;
        if is_little { model.change_little(&mut tx) } else { model.change(&mut tx) }?;
        tx.commit().map(drop)
    };
    match model.rng.below(16) {
        0 | 1 => store.sync().map(|()| true),
        2 => store.compact_with(&model.compaction()).map(|()| true),
        3 => {
            *store = disk.options().relaxed(true).open(PATH)?;
            Ok(false)
        }
        4 => commit(&disk.options().open(PATH)?, model, true).map(|()| store.refresh().is_ok()),
        5 => {
            store.begin().and_then(|mut dropped| model.clone().change(&mut dropped))?;
            Ok(false)
        }
        choice => commit(store, model, choice % 2 == 0).map(|()| false),
    }
}

/// As the run of `faults`, where a power cut may also leave any commit since the last that was synced.
pub fn run(windows: Option<Windows>, seed: u64, steps: usize, fail_at: Option<usize>) -> usize {
    let (disk, mut model) = (Disk::of(windows, seed), Model::new(seed, 40));
    let mut store = disk.options().relaxed(true).create(PATH, model.schema()).unwrap();
    let first_call = disk.state().calls;
    let fail_at = fail_at.map(|call| first_call + call);
    disk.state().fail_at = fail_at;
    disk.state().forgets_failed_syncs = true;
    let (mut allowed, mut steps_after_fault): (Allowed<Model>, _) = (vec![Some(model.contents.clone())], 0);
    for index in 0..steps {
        let context = format!("seed {seed}, step {index}, failing call {fail_at:?}");
        let before = model.clone();
        disk.state().power_cuts = Some(Vec::new());
        let result = step(&disk, &mut store, &mut model);
        let (calls, images) = (disk.calls(), disk.state().power_cuts.take().unwrap());
        let has_failed = fail_at.is_some_and(|fail_at| fail_at < calls);
        assert!(result.is_ok() || (has_failed && steps_after_fault == 0), "{context}: {result:?}");
        steps_after_fault += usize::from(has_failed);

        let in_flight = Some(model.contents.clone());
        let during = [allowed.clone(), vec![in_flight.clone()]].concat();
        let visible = Contents::of(&Store::from_bytes(disk.state().bytes()).unwrap().snapshot()).unwrap();
        match result {
            Ok(true) => allowed = vec![in_flight],
            Ok(false) => allowed.push(in_flight),
            Err(Error::CommitUnknown { .. }) => {
                allowed.push(in_flight);
                if visible != model.contents {
                    model = before;
                }
            }
            Err(Error::Io { .. }) => model = before,
            Err(other) => panic!("{context}: {other}"),
        }
        assert!(visible == model.contents, "{context}: what other processes see");
        if has_failed || fail_at.is_none() {
            images.into_iter().for_each(|image| check_image::<Model>(image, &during, &context));
            let after: Vec<_> = (0..3).map(|_| disk.state().after_power_cut()).collect();
            after.into_iter().for_each(|image| check_image::<Model>(image, &allowed, &context));
        }
        if has_failed {
            assert!(Contents::of(&store.refresh().unwrap()).unwrap() == model.contents, "{context}");
        }
        if steps_after_fault == 1 && seed.is_multiple_of(2) {
            store.sync().unwrap();
            allowed = vec![Some(model.contents.clone())];
        }
        if steps_after_fault == 3 {
            break;
        }
    }
    disk.calls() - first_call
}

#[test]
fn a_power_cut_at_any_call_loses_at_most_the_commits_since_the_last_sync() {
    seeds(4).for_each(|seed| assert!(run(None, seed, 30, None) > 200));
}

#[test]
fn any_one_call_may_fail() {
    for seed in seeds(2) {
        (0..run(None, seed, 6, None)).for_each(|call| assert!(run(None, seed, 9, Some(call)) > call));
    }
}

fn push(store: &Store, id: i64) {
    commit(store, |tx| tx.push_row(&[id.into(), Value::Na]));
}

/// A store of one row, after which commits can be relaxed.
fn relaxed_store(disk: &Disk) -> Store {
    let store = disk.options().relaxed(true).auto_compact(false).create(PATH, numbers_schema()).unwrap();
    push(&store, 0);
    store
}

fn rows_after_power_cut(disk: &Disk) -> u64 {
    Store::from_bytes(disk.state().after_power_cut().unwrap()).unwrap().snapshot().len()
}

#[test]
fn the_first_commit_is_synced_and_moves_the_format_and_the_others_wait_for_a_sync() {
    let disk = Disk::new(0);
    let store = relaxed_store(&disk);
    let marked = Store::from_bytes(disk.state().after_power_cut().unwrap()).unwrap().snapshot();
    assert_eq!((marked.len(), marked.format_version()), (1, 2));

    let (other, syncs) = (disk.options().open(PATH).unwrap(), disk.state().syncs);
    (1..1000).for_each(|id| push(&store, id));
    assert_eq!((other.refresh().unwrap().len(), disk.state().syncs), (1000, syncs));
    assert!(rows_after_power_cut(&disk) < 1000);
    store.verify().unwrap();

    store.sync().unwrap();
    assert_eq!((rows_after_power_cut(&disk), disk.state().syncs), (1000, syncs + 2));
    assert_eq!(other.refresh().unwrap().version(), 1001);
    assert_eq!(store.history().unwrap().len(), 1001);
}

#[test]
fn dropping_the_handle_syncs_also_while_another_writes() {
    for (windows, is_busy) in [(None, false), (None, true), (Some(Windows::Ntfs), false), (Some(Windows::Ntfs), true)] {
        let disk = Disk::of(windows, 0);
        let store = relaxed_store(&disk);
        (1..50).for_each(|id| push(&store, id));
        let _open = is_busy.then(|| disk.options().open(PATH).unwrap().begin().unwrap());
        drop(store);
        assert_eq!(rows_after_power_cut(&disk), 50);
    }
}

#[test]
fn at_most_a_mebibyte_is_unsynced() {
    let disk = Disk::new(0);
    let (store, syncs) = (relaxed_store(&disk), disk.state().syncs);
    for round in 0..50 {
        commit(&store, |tx| tx.set_metadata("large", &round.to_string().repeat(30_000)));
        let kept = Store::from_bytes(disk.state().after_power_cut().unwrap()).unwrap().snapshot().file_len();
        assert!(store.snapshot().file_len() - kept <= 1 << 20);
        assert_eq!(disk.options().open(PATH).unwrap().snapshot().id(), store.snapshot().id());
    }
    assert!((2..=8).contains(&(disk.state().syncs - syncs)));
}

#[test]
fn a_damaged_chunk_ends_the_unsynced_commits_and_is_an_error_once_they_are_synced() {
    let disk = Disk::new(0);
    let store = relaxed_store(&disk);
    let first_blob = store.snapshot().file_len() as usize + 8;
    commit(&store, |tx| tx.append(&numbers(1..500)));
    push(&store, 500);
    let damaged = || {
        let mut bytes = disk.state().bytes();
        bytes[first_blob] ^= 1;
        Disk::holding(bytes).options().open(PATH).unwrap()
    };
    assert_eq!(damaged().snapshot().len(), 1);
    store.sync().unwrap();
    assert_eq!(damaged().snapshot().len(), 501);
}

#[test]
fn either_slot_may_be_damaged_without_the_loss_of_a_commit() {
    let disk = Disk::new(0);
    let store = relaxed_store(&disk);
    for round in 0..4 {
        // Two of these do not fit between syncs.
        commit(&store, |tx| tx.set_metadata("large", &round.to_string().repeat(600_000)));
        push(&store, round);
        for slot in [448, 512] {
            let mut bytes = disk.state().bytes();
            bytes[slot] ^= 1;
            let damaged = Disk::holding(bytes).options().open(PATH).unwrap();
            assert_eq!(damaged.snapshot().id(), store.snapshot().id());
            push(&damaged, 9);
            damaged.verify().unwrap();
        }
        if round != 1 {
            store.sync().unwrap();
        }
    }
}

#[test]
fn readers_of_a_real_file_never_go_back_while_transactions_are_rolled_back() {
    let (_folder, path) = scratch();
    let store = StoreOptions::new().relaxed(true).create(&path, numbers_schema()).unwrap();
    let (reader, filler) = (Store::open(&path).unwrap(), numbers(0..100));
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for id in 0..400 {
                push(&store, id);
                store.begin().unwrap().append(&filler).unwrap();
            }
        });
        while !writer.is_finished() {
            let committed = store.snapshot().len();
            assert!(reader.refresh().unwrap().len() >= committed && reopened(&store).len() >= committed);
        }
    });
    assert!(integers(&reader.refresh().unwrap(), "id").into_iter().eq(0..400));
}

#[test]
fn a_busy_relaxed_writer_lets_others_in_and_follows_their_compaction() {
    let (_folder, path) = scratch();
    let store = StoreOptions::new().relaxed(true).create(&path, numbers_schema()).unwrap();
    let mut pushed = 0;
    std::thread::scope(|scope| {
        let other = scope.spawn(|| (0..3).for_each(|_| Store::open(&path).unwrap().compact().unwrap()));
        while !other.is_finished() {
            push(&store, pushed);
            pushed += 1;
        }
    });
    assert!(integers(&reopened(&store), "id").into_iter().eq(0..pushed));
}
