//! Threads of one handle that commit at once.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::Duration;

use newchunk::{Error, Result, Snapshot, Store, StoreOptions, Transaction, Value};

use crate::disk::{Disk, PATH};
use crate::faults::seeds;
use crate::support::*;

const THREADS: i64 = 4;

/// A store whose first row counts the others.
fn counting_store(options: StoreOptions) -> Store {
    let store = options.busy_timeout(Duration::from_secs(120)).create(PATH, numbers_schema()).unwrap();
    commit(&store, |tx| tx.push_row(&[0.into(), Value::Na]));
    store
}

/// Adds `rows` rows of one id, and counts them in.
fn add(tx: &mut Transaction, id: i64, rows: i64) -> Result<()> {
    let count = tx.table()?.get::<i64>("id", 0)?.unwrap();
    tx.append_rows((0..rows).map(|_| (id, 0.5)))?;
    tx.set("id", 0, count + rows)
}

/// The ids in the order of their transactions, each of which must be whole.
#[track_caller]
fn ids(snapshot: &Snapshot) -> Vec<i64> {
    let mut ids = integers(snapshot, "id");
    assert_eq!(ids.remove(0), ids.len() as i64);
    ids.dedup();
    ids
}

fn ids_after_power_cut(disk: &Disk) -> Vec<i64> {
    let image = disk.state().after_power_cut().unwrap();
    ids(&Store::from_bytes(image).unwrap().snapshot())
}

/// Threads commit, fail and roll back while one call may fail and the power is cut, on copies, before every call.
/// Returns the number of calls, and of transactions that shared a commit.
fn run(seed: u64, rounds: i64, fail_at: Option<usize>) -> (usize, u64) {
    let disk = Disk::new(seed);
    let store = counting_store(disk.options());
    let first_call = disk.calls();
    {
        let mut state = disk.state();
        (state.fail_at, state.power_cuts) = (fail_at.map(|call| first_call + call), Some(Vec::new()));
        (state.sync_takes, state.forgets_failed_syncs) = (Duration::from_millis(2), true);
    }
    let (acknowledged, unknown) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));
    let write = |thread: i64| {
        let mut rng = Rng(seed * 100 + thread as u64);
        for id in (1..=rounds).map(|round| thread * 1000 + round) {
            let (rows, choice) = ([1, 1, 30][rng.below(3)], rng.below(8));
            let outcome = store.begin().and_then(|mut tx| {
                add(&mut tx, id, rows)?;
                match choice {
                    0 => return Err(Error::cancelled()),
                    1 => drop(refused!(tx.push_row(&[Value::Na, Value::Na]), Invalid)),
                    2 => tx.rename_column("x", "x")?,
                    _ => {}
                }
                tx.commit()
            });
            match outcome {
                Ok(_) => {
                    assert!(ids_after_power_cut(&disk).contains(&id), "seed {seed}, {fail_at:?}: {id} is not durable");
                    acknowledged.lock().unwrap().push(id);
                }
                Err(Error::CommitUnknown { .. }) if fail_at.is_some() => unknown.lock().unwrap().push(id),
                Err(Error::Io { .. }) if fail_at.is_some() => {}
                Err(error) => assert!(choice == 0, "seed {seed}, {fail_at:?}: {error}"),
            }
            // A failure can leave a commit visible that is not durable, which its error says.
            if fail_at.is_none() {
                let seen = ids(&store.snapshot());
                assert!(ids_after_power_cut(&disk).starts_with(&seen), "seed {seed}: a reader is ahead of the disk");
            }
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|thread| drop(scope.spawn(move || write(thread)))));

    let (calls, images) = (disk.calls() - first_call, disk.state().power_cuts.take().unwrap());
    let last = Store::from_bytes(disk.state().bytes()).unwrap().snapshot();
    let (mut found, mut acknowledged, unknown) =
        (ids(&last), acknowledged.into_inner().unwrap(), unknown.into_inner().unwrap());
    for image in images {
        let cut = Disk::holding(image.unwrap()).options().open(PATH).unwrap();
        let kept = ids(&cut.snapshot());
        let is_known = |id: &&i64| !unknown.contains(id);
        assert!(kept.iter().filter(is_known).zip(found.iter().filter(is_known)).all(|(a, b)| a == b), "seed {seed}");
        commit(&cut, |tx| add(tx, -1, 1));
    }
    let shared = (found.len() as u64 + 2).saturating_sub(last.version());
    found.retain(|id| !unknown.contains(id));
    found.sort_unstable();
    acknowledged.sort_unstable();
    assert_eq!(found, acknowledged, "seed {seed}, {fail_at:?}");
    (calls, shared)
}

#[test]
fn a_power_cut_at_any_call_keeps_every_acknowledged_transaction_and_none_in_part() {
    assert!(seeds(4).map(|seed| run(seed, 12, None).1).sum::<u64>() > 0);
}

#[test]
fn any_one_call_may_fail() {
    for seed in seeds(1) {
        (0..run(seed, 2, None).0).for_each(|call| _ = run(seed, 3, Some(call)));
    }
}

#[test]
fn busy_threads_share_their_syncs_and_their_versions() {
    let disk = Disk::new(0);
    let store = counting_store(disk.options());
    disk.state().sync_takes = Duration::from_millis(10);
    let syncs = disk.state().syncs;
    let write = |thread: i64| (0..10).for_each(|round| commit(&store, |tx| add(tx, 1 + thread * 10 + round, 1)));
    thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || write(thread)))));

    let (history, snapshot) = (store.history().unwrap(), disk.options().open(PATH).unwrap().snapshot());
    let commits = history.len() - 2;
    assert!(commits < 40 && disk.state().syncs - syncs == 2 * commits, "{commits} commits");
    assert_eq!((ids(&snapshot).len(), snapshot.id()), (80, store.snapshot().id()));
    for pair in history[1..].windows(2) {
        let [before, after] = [0, 1].map(|at| store.snapshot_at(pair[at].version()).unwrap().len());
        assert!(pair[1].summary().starts_with(&format!("add {} row", after - before)), "{}", pair[1].summary());
    }
}

/// A store on a slow disk, on which a transaction can be made to wait behind another.
struct Pair {
    disk: Disk,
    store: Store,
    waiting: Mutex<mpsc::Receiver<()>>,
}

impl Pair {
    fn new() -> Self {
        let (disk, (waits, waiting)) = (Disk::new(0), mpsc::channel());
        let store = counting_store(disk.options().progress(move |progress| {
            let _ = (progress.total() == 0).then(|| waits.send(()));
            Ok(())
        }));
        disk.state().sync_takes = Duration::from_millis(10);
        commit(&store, |tx| tx.set_metadata("a group waits", "as long as this commit took"));
        Self { disk, store, waiting: waiting.into() }
    }

    /// Commits `first` while another thread waits to begin. That hands its transaction to `second`, with a flag for
    /// whether the first commit has returned.
    fn run<T: Send>(
        &self,
        first: impl FnOnce(&mut Transaction) -> Result<()>,
        second: impl FnOnce(Transaction, &AtomicBool) -> T + Send,
    ) -> (Result<Snapshot>, T) {
        let (mut tx, has_returned, waiting) =
            (self.store.begin().unwrap(), AtomicBool::new(false), self.waiting.lock().unwrap());
        first(&mut tx).unwrap();
        waiting.try_iter().count();
        thread::scope(|scope| {
            let other = scope.spawn(|| second(self.store.begin().unwrap(), &has_returned));
            waiting.recv().unwrap();
            let committed = tx.commit();
            has_returned.store(true, SeqCst);
            (committed, other.join().unwrap())
        })
    }

    fn reopened(&self) -> Snapshot {
        let store = self.disk.options().open(PATH).unwrap();
        store.verify().map(|()| store.snapshot()).unwrap()
    }
}

fn wait_for(flag: &AtomicBool) {
    while !flag.load(SeqCst) {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_commit_does_not_wait_for_the_next_transaction_to_end() {
    for commits in [true, false] {
        let pair = Pair::new();
        let (first, second) = pair.run(
            |tx| add(tx, 1, 100),
            |mut tx, has_returned| {
                add(&mut tx, 2, 100).unwrap();
                wait_for(has_returned);
                add(&mut tx, 3, 100).unwrap();
                commits.then(|| tx.commit().unwrap())
            },
        );
        let (first, last) = (first.unwrap(), pair.reopened());
        assert_eq!((ids(&first), ids(&last)), (vec![1], if commits { vec![1, 2, 3] } else { vec![1] }));
        assert_eq!(last.id(), second.unwrap_or(first).id());
        assert_eq!(pair.disk.state().bytes().len() as u64, last.file_len());
    }
}

#[test]
fn a_thread_that_reads_the_store_inside_its_transaction_sees_every_one_before() {
    let ways: [fn(&Pair) -> Snapshot; 2] = [|pair| pair.store.snapshot(), Pair::reopened];
    for read in ways {
        let pair = Pair::new();
        let (first, seen) = pair.run(
            |tx| add(tx, 1, 1),
            |mut tx, _| {
                let seen = read(&pair);
                assert_eq!(ids_after_power_cut(&pair.disk), [1]);
                tx.tag("seen", seen.version()).and_then(|()| tx.commit()).map(|_| seen).unwrap()
            },
        );
        assert_eq!(seen.id(), first.unwrap().id());
    }
}

#[test]
fn a_transaction_that_cannot_commit_or_panics_leaves_the_group_its_commit() {
    let pair = Pair::new();
    let fails = |mut tx: Transaction, _: &AtomicBool| {
        add(&mut tx, -1, 100).unwrap();
        tx.set_metadata("large", &"x".repeat(2 << 20)).unwrap();
        pair.disk.state().free_bytes = Some(10_000);
        refused!(tx.commit(), Io);
        pair.disk.state().free_bytes = None;
    };
    assert_eq!(ids(&pair.run(|tx| add(tx, 1, 1), fails).0.unwrap()), [1]);

    let panics = |mut tx: Transaction, _: &AtomicBool| {
        add(&mut tx, -1, 100).unwrap();
        let unwound = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || {
            let _open = tx;
            std::panic::resume_unwind(Box::new(()))
        }));
        assert!(unwound.is_err());
    };
    assert_eq!(ids(&pair.run(|tx| add(tx, 2, 1), panics).0.unwrap()), [1, 2]);
    assert_eq!(ids(&pair.reopened()), [1, 2]);
}

#[test]
fn transactions_on_several_tables_share_a_commit_unless_their_messages_differ() {
    let pair = Pair::new();
    commit(&pair.store, |tx| tx.create_table("other", numbers_schema()));
    let mut shared = 0;
    for (id, message) in (1..).zip(["", "own"].repeat(4)) {
        let (first, second) = pair.run(
            |tx| tx.table_named("other")?.push(&(id, 0.0)),
            |mut tx, _| tx.set_message(message).and_then(|()| add(&mut tx, id, 1)).and_then(|()| tx.commit()),
        );
        let is_shared = first.unwrap().version() == second.unwrap().version();
        assert!(!is_shared || message.is_empty());
        shared += usize::from(is_shared);
    }
    let last = pair.reopened();
    assert!(shared > 0 && ids(&last).into_iter().eq(1..9));
    assert_eq!(integers(&last.table_named("other").unwrap(), "id"), ids(&last));
}

#[test]
fn a_key_that_the_group_has_taken_is_refused_and_indexes_stay_whole() {
    let pair = Pair::new();
    commit(&pair.store, |tx| tx.set_key(&["id"]));
    for start in [100, 200, 300] {
        let (first, second) = pair.run(
            |tx| tx.append(&numbers(start..start + 50)),
            |mut tx, has_returned| {
                assert!(tx.push(&(start, 0.0)).is_err());
                (start == 200).then(|| wait_for(has_returned));
                tx.append(&numbers(start + 50..start + 100)).and_then(|()| tx.commit())
            },
        );
        first.and(second).unwrap();
    }
    assert!(integers(&pair.reopened(), "id").into_iter().eq([0].into_iter().chain(100..400)));
}

#[test]
fn a_thread_that_waits_for_another_of_its_handle_gets_busy_or_is_cancelled() {
    let impatient = StoreOptions::new().busy_timeout(Duration::from_millis(20));
    let cancelling = StoreOptions::new().progress(|_| Err(Error::cancelled()));
    let stores = [impatient, cancelling].map(|options| options.create_in_memory(numbers_schema()).unwrap());
    let open = stores.each_ref().map(|store| store.begin().unwrap());
    refused!(stores[0].begin(), Busy);
    refused!(stores[1].begin(), Cancelled);
    drop(open);
    stores.iter().for_each(|store| commit(store, |tx| tx.push(&(1, 1.0))));
}

#[test]
fn busy_threads_let_another_handle_write_and_compact() {
    let (_folder, store) = numbers_store(1);
    let is_done = AtomicBool::new(false);
    let write = |id| {
        let mut commits = 0;
        while !is_done.load(SeqCst) {
            commit(&store, |tx| add(tx, id, 1));
            commits += 1;
        }
        commits
    };
    let commits: u64 = thread::scope(|scope| {
        let writers = [1, 2, 3, 4].map(|id| scope.spawn(move || write(id)));
        let other = Store::open(store.path()).unwrap();
        let upkeep = (0..5).try_for_each(|_| other.compact().and_then(|()| store.compact()));
        is_done.store(true, SeqCst);
        upkeep.map(|()| writers.into_iter().map(|writer| writer.join().unwrap()).sum()).unwrap()
    });
    let last = reopened(&store);
    assert_eq!((last.len(), last.get::<i64>("id", 0).unwrap()), (1 + commits, Some(commits as i64)));
}

#[test]
fn a_compaction_that_is_due_can_be_left_to_the_caller() {
    let store = StoreOptions::new().auto_compact(false).create_in_memory(numbers_schema()).unwrap();
    assert!(!store.compact_if_due().unwrap());
    (0..4).for_each(|round| commit(&store, |tx| tx.set_metadata("large", &round.to_string().repeat(400_000))));
    (0..2).for_each(|_| commit(&store, |tx| tx.remove_metadata("large").and_then(|()| tx.rename_column("x", "x"))));
    assert!(store.snapshot().file_len() > 1 << 20);
    assert!(store.compact_if_due().unwrap() && !store.compact_if_due().unwrap());
    assert!(store.snapshot().file_len() < 10_000);
}
