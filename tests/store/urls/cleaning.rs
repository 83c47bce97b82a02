//! Clean-up: what it deletes, when, and that no commit ever needs it.

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::Duration;

use super::server::{KEY, Server, URL, noise, noise_store};
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn the_grace_period_starts_when_an_object_loses_its_last_reference() {
    let (server, grace) = (Server::default(), Duration::from_millis(1500));
    let store = noise_store(&server.options().cache_bytes(0), 20_000);
    let old = store.snapshot();
    sleep(grace);
    let compacted = std::time::Instant::now();
    store.compact().unwrap();
    let early = store.clean_up(grace).unwrap();
    assert!(compacted.elapsed() >= grace || (early.objects == 0 && old.table() == &noise(0..20_000)));

    sleep(grace);
    // This one's objects are still young, and do not hold back the first's.
    store.compact().unwrap();
    assert_eq!(store.clean_up(HOUR).unwrap().objects, 0);
    let cleaned = store.clean_up(grace).unwrap();
    assert!(cleaned.objects >= 1 && cleaned.bytes >= 160_000, "{cleaned:?}");
    assert!(refused!(old.row(0), SnapshotExpired).contains("cleaned up"));
    store.clean_up(Duration::ZERO).and_then(|_| store.verify()).unwrap();
    assert_eq!(server.keys().len(), 2);
}

#[test]
fn only_the_stores_own_objects_are_deleted_with_those_of_stores_that_it_replaced() {
    let server = Server::default();
    noise_store(&server.options(), 20_000);
    let first = server.keys().into_iter().find(|key| key != KEY).unwrap();
    let (folder, name) = first.rsplit_once('/').unwrap();
    let others = [format!("{folder}/notes.txt"), format!("{folder}/inner/{name}"), format!("{KEY}.data/other/{name}")];
    others.iter().for_each(|key| server.upload(key, vec![1]));
    let store = noise_store(&server.options().overwrite(true), 5);
    refused!(server.options().read_only(true).open(URL).unwrap().clean_up(Duration::ZERO), ReadOnly);
    assert_eq!(store.clean_up(Duration::ZERO).unwrap().objects, 1);
    assert!(server.keys().len() == 4 && others.iter().all(|key| server.keys().contains(key)));
    let (_, idle) = server.counting(|| store.clean_up(Duration::ZERO));
    assert_eq!((idle.verbs(), store.snapshot().version()), (vec!["GET", "LIST"], 1));
}

#[test]
fn a_stalled_writer_cannot_commit_what_clean_up_is_about_to_delete() {
    let server = Server::default();
    let (cleaner, writer) =
        (noise_store(&server.options(), 100), server.direct().object_bytes(1000).open(URL).unwrap());
    let mut stalled = writer.begin().unwrap();
    (1..20).for_each(|nth| stalled.append_groups(&noise(nth * 100..(nth + 1) * 100)).unwrap());
    let outcome = Arc::new(Mutex::new(None));
    let shared = outcome.clone();
    server.state().before_delete = Some(Box::new(move || *shared.lock().unwrap() = Some(stalled.commit())));
    assert!(cleaner.clean_up(Duration::ZERO).unwrap().objects > 0);
    assert!(refused!(outcome.lock().unwrap().take().unwrap(), Conflict).contains("clean-up"));
    commit(&writer, |tx| tx.append(&noise(100..2000)));
    assert_eq!((cleaner.refresh().unwrap().table(), cleaner.verify().is_ok()), (&noise(0..2000), true));
}

#[test]
fn a_clean_up_does_not_disturb_a_writer_whose_objects_it_leaves() {
    let server = Server::default();
    let cleaner = noise_store(&server.options(), 20_000);
    cleaner.compact().unwrap();
    sleep(Duration::from_millis(5));
    let writer = server.options().open(URL).unwrap();
    let mut open = writer.begin().unwrap();
    open.append(&noise(20_000..40_000)).unwrap();
    assert_eq!(cleaner.clean_up(Duration::ZERO).unwrap().objects, 1);
    assert_eq!((open.commit().unwrap().version(), cleaner.verify().is_ok()), (2, true));
}
