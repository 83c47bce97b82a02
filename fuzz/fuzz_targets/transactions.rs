//! Series of commits to several tables, with tags, restores, compactions and reopenings, against a plain copy of every
//! kept version.
//!
//! An input is a form and then two bytes a step. Whole checks cost more than most commits, so they are steps too.

#![no_main]

use newchunk::{Error, Snapshot, Store, StoreOptions};
use newchunk_fuzz::disk::{Disk, PATH};
use newchunk_fuzz::history_model::{History, picture, pictures};
use newchunk_fuzz::support::Rng;

/// The most rows that one change names.
const SCALES: [usize; 4] = [2, 6, 20, 60];

#[track_caller]
fn assert_is_version(snapshot: &Snapshot, history: &History) {
    assert!(picture(snapshot).unwrap() == history.picture_at(snapshot.version()), "version {}", snapshot.version());
}

/// The file, cut anywhere, gives one of its versions, or none if the first is cut.
fn check_salvage(store: &Store, history: &mut History) {
    let mut bytes = store.snapshot().to_bytes().unwrap();
    bytes.truncate(bytes.len() - history.rng.below(bytes.len() - 1024));
    match Disk::holding(bytes.clone()).options().salvage(PATH, "/disk/copy.nck") {
        Ok((copy, lost)) => {
            assert_eq!(copy.snapshot().version() + lost, history.last());
            assert_is_version(&copy.snapshot(), history);
        }
        Err(Error::Corrupt { .. }) => {
            let first = store.snapshot_at(store.history().unwrap()[0].version()).unwrap();
            assert!((bytes.len() as u64) < first.file_len());
        }
        Err(error) => panic!("{error}"),
    }
}

/// A power cut may lose relaxed commits, but none that was synced.
fn check_power_cut(disk: &Disk, history: &History, synced: u64) {
    let image = disk.state().after_power_cut().unwrap();
    let survivor = Disk::holding(image).options().open(PATH).unwrap().snapshot();
    assert!(survivor.version() >= synced);
    assert_is_version(&survivor, history);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&form, steps)) = input.split_first() else { return };
    let steps = steps.as_chunks().0.iter().map(|&step| u64::from(u16::from_le_bytes(step)));
    // Power cuts need the simulated disk. All else runs on the store in memory.
    let disk = (form / 16 == 15).then(|| Disk::new(form.into()));
    let options = disk.as_ref().map_or_else(|| StoreOptions::new().in_memory(), Disk::options);
    let options = options.auto_compact(false).relaxed(form & 1 == 1);
    let options = if form & 2 == 2 { options.force_references() } else { options };
    let mut history = History::new(form.into(), SCALES[usize::from(form / 4) % SCALES.len()]);
    let (mut store, mut synced) = (history.create(&options).unwrap(), 1);
    let follower = options.open(PATH).unwrap();
    for step in steps {
        history.rng = Rng(step);
        match step % 16 {
            0..=5 => history.commit(&store, false).unwrap(),
            6 | 7 => history.commit(&store, true).unwrap(),
            8 => history.compact(&store).unwrap(),
            9 => store = options.open(PATH).unwrap(),
            10 => synced = store.sync().map(|()| history.last()).unwrap(),
            11 => history.check_diff(&store),
            12 => check_salvage(&store, &mut history),
            13 => assert_is_version(&follower.refresh().unwrap(), &history),
            14 => store.verify().unwrap(),
            _ => assert!(pictures(&follower).unwrap() == history.pictures()),
        }
    }
    if let Some(disk) = disk {
        check_power_cut(&disk, &history, if form & 1 == 1 { synced } else { history.last() });
    }
    let last = if form / 16 % 2 == 0 { store.snapshot() } else { options.open(PATH).unwrap().snapshot() };
    assert_eq!(last.version(), history.last());
    assert_is_version(&last, &history);
});
