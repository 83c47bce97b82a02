//! Failed calls, power cuts and full disks.

use std::io::ErrorKind;
use std::path::Path;

use newchunk::{Column, DType, Error, Field, Result, Schema, Store};

use crate::disk::{Disk, PATH, Windows};
use crate::history_model::{History, Pictures, pictures};
use crate::model::Model;
use crate::support::{Contents, Rng, commit, frame, numbers, numbers_schema, refused};

/// A model of a store's life.
pub trait Life: Clone {
    type Seen: Clone + PartialEq;

    fn start(seed: u64) -> Self;
    /// One step: creating, replacing, compacting, reopening or changing the store.
    fn step(&mut self, disk: &Disk, store: &mut Option<Store>) -> Result<()>;
    fn expected(&self) -> Self::Seen;
    fn seen(store: &Store) -> Result<Self::Seen>;
}

/// What the disk may hold: a store with these contents, or `None` for no store.
pub type Allowed<L> = Vec<Option<<L as Life>::Seen>>;

/// Checks that what a power cut left opens at an allowed commit, and takes another.
pub fn check_image<L: Life>(image: Option<Vec<u8>>, allowed: &Allowed<L>, context: &str) {
    let Some(bytes) = image else { return assert!(allowed.contains(&None), "{context}: the store is gone") };
    let options = Disk::holding(bytes).options();
    let read = || Contents::of(&options.open(PATH)?.snapshot());
    let seen =
        options.open(PATH).and_then(|store| L::seen(&store)).unwrap_or_else(|error| panic!("{context}: {error}"));
    assert!(allowed.contains(&Some(seen)), "{context}: neither the last commit nor the one in flight");

    let mut found = read().unwrap();
    commit(&options.open(PATH).unwrap(), |tx| tx.set_metadata("after", "the cut"));
    found.metadata.insert("after".into(), "the cut".into());
    assert!(read().unwrap() == found, "{context}: the next commit");
}

impl Life for Model {
    type Seen = Contents;

    fn start(seed: u64) -> Self {
        Self::new(seed, 40)
    }

    fn step(&mut self, disk: &Disk, store: &mut Option<Store>) -> Result<()> {
        step(disk, store, self)
    }

    fn expected(&self) -> Contents {
        self.contents.clone()
    }

    fn seen(store: &Store) -> Result<Contents> {
        Contents::of(&store.refresh()?)
    }
}

impl Life for History {
    type Seen = Pictures;

    fn start(seed: u64) -> Self {
        Self::new(seed, 8)
    }

    fn step(&mut self, disk: &Disk, store: &mut Option<Store>) -> Result<()> {
        match (self.rng.below(8), store.clone()) {
            (_, None) => self.create(&disk.options()).map(|created| *store = Some(created)),
            (0 | 1, Some(store)) => self.compact(&store),
            (2, _) => disk.options().open(PATH).map(|opened| *store = Some(opened)),
            (_, Some(store)) => self.commit(&store, false),
        }
    }

    fn expected(&self) -> Pictures {
        self.pictures()
    }

    fn seen(store: &Store) -> Result<Pictures> {
        pictures(store)
    }
}

fn step(disk: &Disk, store: &mut Option<Store>, model: &mut Model) -> Result<()> {
    match (model.rng.below(10), store.clone()) {
        (0, _) | (_, None) => {
            *model = Model::new(model.rng.bits(), 40);
            let options = disk.options().overwrite(store.is_some());
            *store = Some(options.create_with(PATH, model.schema(), |tx| model.change(tx))?);
        }
        (1 | 2, Some(store)) => store.compact_with(&model.compaction())?,
        (3, _) => *store = Some(disk.options().open(PATH)?),
        (_, Some(store)) => {
            let mut tx = store.begin()?;
            model.change(&mut tx)?;
            tx.commit()?;
        }
    }
    Ok(())
}

/// Runs a store's life in which one call may fail, and returns the number of calls. The power is cut, on copies, before
/// every call from the failing step on for three steps, or of all steps if none fails.
pub fn run_on<L: Life>(windows: Option<Windows>, seed: u64, steps: usize, fail_at: Option<usize>) -> usize {
    let (disk, mut model, mut store) = (Disk::of(windows, seed), L::start(seed), None);
    disk.state().fail_at = fail_at;
    let (mut allowed, mut steps_after_fault): (Allowed<L>, _) = (vec![None], 0);
    for index in 0..steps {
        let context = format!("seed {seed}, step {index}, failing call {fail_at:?}");
        let before = model.clone();
        disk.state().power_cuts = Some(Vec::new());
        let result = model.step(&disk, &mut store);
        let (mut images, calls) = {
            let mut state = disk.state();
            (state.power_cuts.take().unwrap(), state.calls)
        };
        let has_failed = fail_at.is_some_and(|fail_at| fail_at < calls);
        assert!(result.is_ok() || (has_failed && steps_after_fault == 0), "{context}: {result:?}");
        steps_after_fault += usize::from(has_failed);

        let in_flight = Some(model.expected());
        let during = [allowed.clone(), vec![in_flight.clone()]].concat();
        match result {
            // A step that changes nothing does not settle a commit whose fate is unknown.
            Ok(()) if model.expected() == before.expected() && allowed.len() > 1 => {}
            Ok(()) => allowed = vec![in_flight],
            Err(Error::CommitUnknown { .. }) => {
                allowed.push(in_flight);
                store = Some(disk.options().open(PATH).unwrap());
                if L::seen(store.as_ref().unwrap()).unwrap() != model.expected() {
                    model = before;
                }
            }
            Err(Error::Io { .. }) => model = before,
            Err(other) => panic!("{context}: {other}"),
        }
        if has_failed || fail_at.is_none() {
            images.drain(..).for_each(|image| check_image::<L>(image, &during, &context));
            let after: Vec<_> = (0..3).map(|_| disk.state().after_power_cut()).collect();
            after.into_iter().for_each(|image| check_image::<L>(image, &allowed, &context));
        }
        if has_failed && let Some(store) = &store {
            assert!(L::seen(store).unwrap() == model.expected(), "{context}");
        }
        if steps_after_fault == 3 {
            break;
        }
    }
    disk.state().calls
}

fn run<L: Life>(seed: u64, steps: usize, fail_at: Option<usize>) -> usize {
    run_on::<L>(None, seed, steps, fail_at)
}

pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("NEWCHUNK_MODEL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

#[test]
fn a_power_cut_at_any_call_leaves_the_last_commit_or_the_one_in_flight() {
    seeds(6).for_each(|seed| assert!(run::<Model>(seed, 25, None) > 200));
}

#[test]
fn any_one_call_may_fail() {
    for seed in seeds(2) {
        let calls = run::<Model>(seed, 8, None);
        (0..calls).for_each(|call| assert!(run::<Model>(seed, 11, Some(call)) > call));
    }
}

#[test]
fn a_power_cut_at_any_call_spares_every_kept_version_of_every_table() {
    seeds(3).for_each(|seed| assert!(run::<History>(seed, 20, None) > 150));
}

#[test]
fn any_one_call_may_fail_among_tags_restores_and_tables() {
    for seed in seeds(1) {
        let calls = run::<History>(seed + 1, 9, None);
        (0..calls).for_each(|call| assert!(run::<History>(seed + 1, 12, Some(call)) > call));
    }
}

fn noise(rows: usize) -> newchunk::Frame {
    let mut rng = Rng(rows as u64);
    frame([Column::from_slice("noise", &(0..rows).map(|_| rng.bits()).collect::<Vec<_>>()).unwrap()])
}

fn noise_store(disk: &Disk, rows: usize) -> Store {
    let schema = Schema::new([Field::new("noise", DType::U64)]).unwrap();
    disk.options().create_with(PATH, schema, |tx| tx.append(&noise(rows))).unwrap()
}

#[test]
fn a_full_disk_is_an_error_that_leaves_the_last_commit() {
    let disk = Disk::new(0);
    let store = noise_store(&disk, 100);
    let before = disk.state().bytes();
    disk.state().free_bytes = Some(1 << 20);

    let mut tx = store.begin().unwrap();
    let error = tx.append(&noise(1 << 19)).unwrap_err();
    assert!(matches!(&error, Error::Io { cause, .. } if cause.kind() == ErrorKind::StorageFull), "{error}");
    assert_eq!(error.place().file(), Some(Path::new(PATH)));
    assert_eq!(tx.table().unwrap().len(), 100);
    drop(tx);

    assert!(disk.state().bytes() == before);
    commit(&store, |tx| tx.append(&noise(1000)));
    assert_eq!(disk.options().open(PATH).unwrap().snapshot().len(), 1100);
}

#[test]
fn a_transaction_goes_on_after_a_torn_write() {
    let disk = Disk::new(0);
    let store = noise_store(&disk, 100);
    let mut tx = store.begin().unwrap();
    disk.state().free_bytes = Some(50_000);
    refused!(tx.append(&noise(60_000)), Io);
    disk.state().free_bytes = None;
    tx.set("noise", 0, 7).unwrap();
    let snapshot = tx.commit().unwrap();

    assert_eq!(disk.state().bytes().len() as u64, snapshot.file_len());
    assert_eq!(disk.options().open(PATH).unwrap().snapshot().get::<u64>("noise", 0).unwrap(), Some(7));
    store.verify().unwrap();
}

#[test]
fn a_failed_automatic_compaction_does_not_fail_the_commit() {
    let disk = Disk::new(0);
    let store = noise_store(&disk, 200_000);
    let len = store.snapshot().file_len();
    commit(&store, |tx| tx.delete(&(0..180_000).collect::<Vec<_>>()));
    disk.state().free_bytes = Some(10_000);
    commit(&store, |tx| tx.set("noise", 0, 1));

    assert!(store.snapshot().file_len() > len);
    assert_eq!(disk.state().names(), [Path::new(PATH)]);
    assert_eq!(disk.options().open(PATH).unwrap().snapshot().len(), 20_000);
}

#[test]
fn creating_a_store_takes_two_syncs_and_so_does_a_commit() {
    let disk = Disk::new(0);
    let store = disk.options().create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..1000))).unwrap();
    assert_eq!(disk.state().syncs, 2);
    commit(&store, |tx| tx.set("x", 0, 1.0));

    disk.state().syncs = 0;
    commit(&store, |tx| tx.set("x", 0, 2.0));
    commit(&store, |_| Ok(()));
    assert_eq!(disk.state().syncs, 2);
}

#[test]
fn drafts_that_need_a_name_from_the_start_take_one_each() {
    let disk = Disk::new(0);
    let options = disk.options().overwrite(true);
    let drafts = [1, 2].map(|rows| (rows, options.begin_create(PATH, numbers_schema()).unwrap()));
    assert_eq!(disk.state().names().len(), 2);
    for (rows, mut tx) in drafts {
        tx.append(&numbers(0..rows)).and_then(|()| tx.commit()).unwrap();
        assert_eq!(options.open(PATH).unwrap().snapshot().len(), rows as u64);
    }
    assert_eq!(disk.state().names(), [Path::new(PATH)]);
}
