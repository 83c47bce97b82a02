//! Writers that race, since object storage has no lock to keep them apart.

use std::time::Duration;

use newchunk::{Result, Store, Transaction};

use super::server::{KEY, Server, URL, noise, noise_store};
use crate::support::*;

#[test]
fn of_two_that_race_one_wins_and_the_other_leaves_nothing() {
    let server = Server::default();
    let options = server.options().object_bytes(1000).cache_bytes(0);
    let (first, second) = (noise_store(&options, 100), options.open(URL).unwrap());
    let mut loser = first.begin().unwrap();
    (1..20).for_each(|nth| loser.append_groups(&noise(nth * 100..(nth + 1) * 100)).unwrap());
    let won = noise(-1000..0);
    commit(&second, |tx| tx.append(&won));

    // Both have written at the same offsets, and each still reads its own.
    assert_eq!(first.refresh().unwrap().slice(100..1100).unwrap(), won);
    assert_eq!(loser.table().unwrap(), noise(0..2000));
    assert!(refused!(loser.commit(), Conflict).contains("committed first"));
    assert_eq!(first.clean_up(Duration::ZERO).unwrap().objects, 0);
    commit(&first, |tx| tx.set("noise", 0, 1));
    assert_eq!((second.refresh().unwrap().version(), first.verify().is_ok()), (3, true));
}

#[test]
fn a_transaction_starts_from_the_last_commit_and_row_numbers_mean_what_they_did() {
    let server = Server::default();
    let (first, second) = (noise_store(&server.options(), 100), server.options().open(URL).unwrap());
    commit(&second, |tx| tx.append(&noise(100..200)));
    second.compact().unwrap();
    assert_eq!(commit(&first, |tx| tx.set("noise", 0, 1).and_then(|()| tx.table())).len(), 200);
    commit(&second, |tx| tx.delete_where(&newchunk::col("id").eq(0)));
    let mut runs = 0;
    let set = |tx: &mut Transaction| {
        runs += 1;
        tx.set("noise", 5, 1)
    };
    assert!(refused!(first.transact(set), Conflict).contains("moved rows"));
    assert_eq!(runs, 1);
}

fn count_up(tx: &mut Transaction) -> Result<()> {
    let next = tx.table()?.len() as i64;
    tx.append(&noise(next..next + 20))
}

#[test]
fn threads_of_several_handles_lose_and_double_nothing_while_the_store_is_compacted_and_cleaned() {
    let server = Server::default();
    let options = server.options().object_bytes(2000).busy_timeout(Duration::from_secs(120));
    let handles = [noise_store(&options, 20), options.open(URL).unwrap(), options.open(URL).unwrap()];
    std::thread::scope(|scope| {
        for store in handles.iter().chain(&handles) {
            scope.spawn(move || {
                for nth in 0..15 {
                    store.transact(count_up).unwrap();
                    let seen = store.refresh().unwrap();
                    assert_eq!(seen.table(), &noise(0..seen.len() as i64));
                    if nth % 5 == 4 {
                        store.compact().and_then(|()| store.clean_up(Duration::from_secs(600))).unwrap();
                    }
                }
            });
        }
    });
    handles[0].clean_up(Duration::ZERO).and_then(|_| handles[0].verify()).unwrap();
    assert_eq!(handles[0].refresh().unwrap().table(), &noise(0..20 + 6 * 15 * 20));
}

/// Options under which a rival appends once, in the midst of the first long work.
fn disturbed_once(server: &Server) -> newchunk::StoreOptions {
    let rival = std::sync::Mutex::new(server.direct().open(URL).ok());
    server.options().progress(move |_| rival.lock().unwrap().take().map_or(Ok(()), |rival| rival.transact(count_up)))
}

#[test]
fn a_compaction_that_loses_starts_again_and_never_undoes_a_commit() {
    let server = Server::default();
    noise_store(&server.direct(), 20_000);
    refused!(disturbed_once(&server).busy_timeout(Duration::ZERO).open(URL).unwrap().compact(), Conflict);
    let store: Store = disturbed_once(&server).open(URL).unwrap();
    store.compact().unwrap();
    assert_eq!((store.snapshot().table(), kept_versions(&store)), (&noise(0..20_040), vec![3]));
}

#[test]
fn creating_and_replacing_race_as_they_do_on_a_disk() {
    let (server, rows) = (Server::default(), noise(0..20_000));
    let options = server.options();
    let mut late = options.begin_create(URL, rows.schema().clone()).unwrap();
    late.append(&rows).unwrap();
    let store = noise_store(&options, 10);
    refused!(late.commit(), AlreadyExists);
    assert_eq!(server.keys(), [KEY]);

    let mut replacing = options.clone().overwrite(true).begin_create(URL, rows.schema().clone()).unwrap();
    replacing.append(&rows).unwrap();
    store.transact(count_up).unwrap();
    let mut open = store.begin().unwrap();
    count_up(&mut open).unwrap();
    replacing.commit().unwrap();
    refused!(open.commit(), Conflict);
    refused!(store.transact(|tx| tx.set("noise", 0, 1)), Conflict);
    assert_eq!(store.refresh().unwrap().table(), &rows);

    let added = noise_store(&options.clone().table("more"), 7);
    assert_eq!(Vec::from_iter(added.snapshot().table_names()), ["main", "more"]);
    let mut open = store.begin().unwrap();
    count_up(&mut open).unwrap();
    server.remove(KEY);
    assert!(refused!(open.commit(), Io).contains("removed"));
}
