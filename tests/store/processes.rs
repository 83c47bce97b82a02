//! Real processes on real files. Each child is this test binary, running [`child`].

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use newchunk::{DType, Field, Schema, Snapshot, Store, StoreOptions, Value};

use crate::keys::name_of;
use crate::support::{
    Contents, Rng, column, commit, frame, integers, names_in, numbers, numbers_schema, numbers_store, refused,
    reopened, scratch,
};

const TRANSFERS: i64 = 150;

/// This test binary, under the emulator that runs it, if any.
pub fn own_program() -> Command {
    let (own, emulator) = (std::env::current_exe().unwrap(), std::env::var_os("NEWCHUNK_TEST_EMULATOR"));
    let mut command = Command::new(emulator.as_deref().unwrap_or(own.as_os_str()));
    command.args(emulator.map(|_| own));
    command
}

fn spawn(role: &str, path: &Path) -> Child {
    let mut command = own_program();
    command.args(["processes::child", "--exact", "--ignored", "--nocapture", "--quiet"]);
    command.env("NEWCHUNK_TEST_ROLE", role).env("NEWCHUNK_TEST_STORE", path).stdout(Stdio::piped()).spawn().unwrap()
}

fn finish(child: Child) {
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
#[ignore = "the other tests of this module run it"]
fn child() {
    let (Ok(role), Ok(path)) = (std::env::var("NEWCHUNK_TEST_ROLE"), std::env::var("NEWCHUNK_TEST_STORE")) else {
        return;
    };
    let store = StoreOptions::new().busy_timeout(Duration::from_secs(120)).open(path).unwrap();
    match role.as_str() {
        "until killed" => loop {
            println!("committed {}", transfer(&store));
        },
        "upserts until killed" => loop {
            println!("committed {}", upsert_names(&store));
        },
        "versions until killed" => loop {
            println!("committed {}", next_version(&store));
        },
        "transfers" => (0..TRANSFERS).for_each(|_| assert!(transfer(&store) > 0)),
        "delete" => assert_eq!(commit(&store, |tx| tx.delete(&[0])), 1),
        "create" => {
            let mut tx = StoreOptions::new().overwrite(true).begin_create(store.path(), numbers_schema()).unwrap();
            tx.append(&numbers(0..1000)).unwrap();
            println!("filled");
            std::thread::sleep(Duration::from_secs(120));
        }
        "replace" => drop(StoreOptions::new().overwrite(true).create(store.path(), numbers_schema())),
        "wait" => {
            let announce = |_| {
                println!("waiting");
                Ok(())
            };
            let patient = StoreOptions::new().busy_timeout(Duration::from_secs(120)).progress(announce);
            commit(&patient.open(store.path()).unwrap(), |tx| tx.push_row(&[std::process::id().into(), Value::Na]));
        }
        #[cfg(unix)]
        "die after a fork" => die_after_a_fork(&store),
        #[cfg(unix)]
        "fork" => fork_in_a_transaction(&store),
        id => assert_eq!(
            StoreOptions::new().open_snapshot(store.path(), id.parse().unwrap()).unwrap().snapshot().len(),
            10
        ),
    }
}

fn ledger(path: &Path) -> Store {
    let schema = Schema::new(["n", "credit", "debit"].map(|name| Field::new(name, DType::I64))).unwrap();
    StoreOptions::new().create_with(path, schema, |tx| tx.push_row(&[0.into(), 0.into(), 0.into()])).unwrap()
}

/// Reads the count in the first row, raises it there in two columns, and appends it. Now and then it compacts.
fn transfer(store: &Store) -> i64 {
    let count = commit(store, |tx| {
        let count = tx.table()?.get::<i64>("credit", 0)?.unwrap() + 1;
        tx.set("credit", 0, count)?;
        tx.push_row(&[count.into(), Value::Na, Value::Na])?;
        tx.set("debit", 0, -count)?;
        Ok(count)
    });
    if count % 7 == 0 {
        store.compact().unwrap();
    }
    count
}

/// The transfers in a snapshot, each of which must be whole.
fn count_transfers(snapshot: &Snapshot) -> i64 {
    let count = snapshot.get::<i64>("credit", 0).unwrap().unwrap();
    assert_eq!(snapshot.get::<i64>("debit", 0).unwrap(), Some(-count));
    assert!(integers(snapshot, "n").into_iter().eq(0..=count));
    count
}

/// Kills a writer soon after its first commit, and gives the last count that it acknowledged.
fn kill_at_work(role: &str, path: &Path, rng: &mut Rng) -> i64 {
    let mut writer = spawn(role, path);
    let lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut counts = lines.filter_map(|line| line.strip_prefix("committed ")?.parse::<i64>().ok());
    let first = counts.next().unwrap();
    std::thread::sleep(Duration::from_micros(rng.below(8000) as u64));
    writer.kill().unwrap();
    writer.wait().unwrap();
    counts.last().unwrap_or(first)
}

/// Each round adds 20 names, and gives its number to them and to those of the round before.
fn upsert_names(store: &Store) -> i64 {
    let round = commit(store, |tx| {
        let round = tx.table()?.len() as i64 / 20 + 1;
        let names = column("name", DType::Utf8, ((round - 2).max(0) * 20..round * 20).map(name_of));
        let rounds = column("round", DType::I64, vec![round; names.len() as usize]);
        tx.upsert(&frame([names, rounds]), &[]).map(|_| round)
    });
    if round % 7 == 0 {
        store.compact().unwrap();
    }
    round
}

#[test]
fn a_writer_killed_while_it_upserts_leaves_every_key_to_be_found() {
    let ((_folder, path), mut rng) = (scratch(), Rng(2));
    let schema = Schema::new([Field::new("name", DType::Utf8), Field::new("round", DType::I64)]).unwrap();
    let declare = |tx: &mut newchunk::Transaction| tx.set_key(&["name"]).and_then(|()| tx.create_index("round"));
    let store = StoreOptions::new().create_with(&path, schema, declare).unwrap();
    for _ in 0..40 {
        let (acknowledged, snapshot) = (kill_at_work("upserts until killed", &path, &mut rng), reopened(&store));
        let (rounds, names) = (snapshot.len() as i64 / 20, Contents::of(&snapshot).unwrap().columns.swap_remove(0).2);
        assert!(rounds == acknowledged || rounds == acknowledged + 1, "{acknowledged} acknowledged, {rounds} found");
        assert!(names.into_iter().eq((0..rounds * 20).map(|n| Value::from(name_of(n)))));
        assert!(integers(&snapshot, "round").into_iter().eq((0..rounds * 20).map(|row| rounds.min(row / 20 + 2))));
    }
    store.verify().unwrap();
}

/// What the first table holds in a version. Of every ten, the fifth empties it and the sixth restores it.
fn ids_in(version: i64) -> Vec<i64> {
    Vec::from_iter((2..=version).filter(|id| version % 10 != 5 && ![5, 6].contains(&(id % 10))))
}

/// Commits the next version, which a second table lists. The seventh of every ten tags the fourth.
fn next_version(store: &Store) -> i64 {
    let version = store.refresh().unwrap().version() as i64 + 1;
    commit(store, |tx| {
        match version % 10 {
            5 => drop(tx.delete_range(0..tx.table()?.len())?),
            6 => tx.restore(version as u64 - 2)?,
            _ => tx.push_row(&[version.into(), Value::Na])?,
        }
        if version % 10 == 7 {
            tx.tag(&format!("v{}", version - 3), version as u64 - 3)?;
        }
        tx.table_named("versions")?.push_row(&[version.into(), Value::Na])
    });
    if version % 4 == 0 {
        store.compact().unwrap();
    }
    version
}

#[test]
fn a_writer_killed_60_times_loses_no_kept_version_of_any_table() {
    let ((_folder, path), mut rng) = (scratch(), Rng(2));
    let start = |tx: &mut newchunk::Transaction| {
        tx.create_table("versions", numbers_schema())?;
        tx.set_retention(newchunk::Retention::new().with_versions(3))
    };
    let store = StoreOptions::new().create_with(&path, numbers_schema(), start).unwrap();
    for _ in 0..60 {
        let (acknowledged, last) =
            (kill_at_work("versions until killed", &path, &mut rng), reopened(&store).version() as i64);
        assert!(last == acknowledged || last == acknowledged + 1, "{acknowledged} acknowledged, {last} found");
        let kept = crate::support::kept_versions(&store);
        assert!(
            (1..=last)
                .filter(|version| version % 10 == 4 || last - version <= 3)
                .all(|version| kept.contains(&(version as u64)))
        );
        for version in kept {
            let snapshot = store.snapshot_at(version).unwrap();
            assert_eq!(integers(&snapshot, "id"), ids_in(version as i64));
            assert!(integers(&snapshot.table_named("versions").unwrap(), "id").into_iter().eq(2..=version as i64));
        }
    }
    store.verify().unwrap();
}

#[test]
fn a_writer_killed_200_times_loses_no_acknowledged_commit() {
    let ((folder, path), mut rng) = (scratch(), Rng(1));
    let store = ledger(&path);
    for _ in 0..200 {
        let (acknowledged, found) = (kill_at_work("until killed", &path, &mut rng), count_transfers(&reopened(&store)));
        assert!(found == acknowledged || found == acknowledged + 1, "{acknowledged} acknowledged, {found} found");
    }
    store.compact().unwrap();
    store.verify().unwrap();
    assert_eq!(names_in(&folder), ["test.nck"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_process_that_is_killed_while_it_fills_a_store_leaves_nothing() {
    let (folder, store) = numbers_store(10);
    let mut maker = spawn("create", store.path());
    assert!(BufReader::new(maker.stdout.take().unwrap()).lines().any(|line| line.unwrap().contains("filled")));
    maker.kill().unwrap();
    maker.wait().unwrap();
    assert_eq!((names_in(&folder), reopened(&store).len()), (vec!["test.nck".to_owned()], 10));
}

#[test]
fn the_next_new_file_removes_a_dead_draft_and_spares_a_living_one() {
    let (folder, store) = numbers_store(10);
    // The lock keeps the child waiting with a named draft.
    let tx = store.begin().unwrap();
    let mut maker = spawn("replace", store.path());
    while names_in(&folder).len() == 1 {
        assert!(maker.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(1));
    }
    let impatient = StoreOptions::new().overwrite(true).busy_timeout(Duration::ZERO);
    refused!(impatient.create(store.path(), numbers_schema()), Busy);
    maker.kill().unwrap();
    maker.wait().unwrap();
    assert_eq!(names_in(&folder).len(), 2);

    drop(tx);
    impatient.create(store.path(), numbers_schema()).unwrap();
    assert_eq!(names_in(&folder), ["test.nck"]);
}

#[test]
fn two_writers_and_a_reader_lose_no_update_and_see_no_mixed_state() {
    let (_folder, path) = scratch();
    let reader = ledger(&path);
    let first = reader.snapshot();
    let mut writers = [spawn("transfers", &path), spawn("transfers", &path)];
    let mut last = 0;
    while writers.iter_mut().any(|writer| writer.try_wait().unwrap().is_none()) {
        for snapshot in [reader.refresh().unwrap(), reopened(&reader)] {
            let count = count_transfers(&snapshot);
            assert!(count >= last);
            last = count;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    writers.into_iter().for_each(finish);
    assert_eq!(count_transfers(&reader.refresh().unwrap()), 2 * TRANSFERS);
    assert_eq!(count_transfers(&first), 0);
}

#[test]
fn an_edit_by_a_row_number_that_another_process_made_stale_is_a_conflict() {
    let (_folder, store) = numbers_store(10);
    finish(spawn("delete", store.path()));
    refused!(store.begin().unwrap().set("x", 3, 0.0), Conflict);

    store.refresh().unwrap();
    commit(&store, |tx| tx.set("x", 3, 0.0));
    assert_eq!(reopened(&store).row(3).unwrap(), [Value::I64(4), Value::F64(0.0)]);
}

#[test]
fn another_process_opens_a_snapshot_by_its_id() {
    let (_folder, store) = numbers_store(10);
    let id = store.snapshot().id();
    commit(&store, |tx| tx.delete(&[1, 2]));
    finish(spawn(&id.to_string(), store.path()));
}

#[cfg(unix)]
unsafe extern "C" {
    fn fork() -> i32;
    fn waitpid(process: i32, status: &mut i32, options: i32) -> i32;
    safe fn _exit(status: i32) -> !;
}

/// A forked child neither commits nor rolls back its parent's transaction, and can write once the parent is done.
#[cfg(unix)]
fn fork_in_a_transaction(store: &Store) {
    let mut tx = store.begin().unwrap();
    tx.set("x", 0, 1.0).unwrap();
    // SAFETY: this process runs one test, and its only other thread waits for it without holding a lock.
    let child = unsafe { fork() };
    if child == 0 {
        let is_refused = tx.commit().is_err();
        let mut own = store.begin().unwrap();
        let waited = own.table().unwrap().get::<f64>("x", 1).unwrap() == Some(2.0);
        let committed = own.set("x", 2, 3.0).is_ok() && own.commit().is_ok();
        _exit(i32::from(!(is_refused && waited && committed)));
    }
    std::thread::sleep(Duration::from_millis(50));
    tx.set("x", 1, 2.0).unwrap();
    tx.commit().unwrap();
    let mut status = -1;
    // SAFETY: `status` is valid for the write.
    assert_eq!((unsafe { waitpid(child, &mut status, 0) }, status), (child, 0));
}

/// The child goes on to write, once it has the lock that its parent died with.
#[cfg(unix)]
fn die_after_a_fork(store: &Store) {
    let _tx = store.begin().unwrap();
    // SAFETY: this process runs one test, and its only other thread waits for it without holding a lock.
    if unsafe { fork() } == 0 {
        let mut own = Store::open(store.path()).and_then(|store| store.begin());
        let _ = own.as_mut().map(|tx| tx.set("x", 0, 1.0));
        let _ = own.and_then(newchunk::Transaction::commit);
    }
    _exit(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_does_not_keep_the_lock_of_a_parent_that_died() {
    let (_folder, store) = numbers_store(1);
    // The output ends when the forked child does.
    finish(spawn("die after a fork", store.path()));
    assert_eq!(reopened(&store).get::<f64>("x", 0).unwrap(), Some(1.0));
}

#[test]
#[cfg(any(target_os = "linux", target_os = "macos", windows))]
fn processes_write_in_the_order_in_which_they_came_though_one_dies_waiting() {
    let (_folder, store) = numbers_store(0);
    let tx = store.begin().unwrap();
    let start = |_| {
        let mut writer = spawn("wait", store.path());
        let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert!(lines.any(|line| line.contains("waiting")));
        std::thread::spawn(|| lines.count());
        writer
    };
    let mut writers = Vec::from_iter((0..5).map(start));
    let mut victim = writers.remove(1);
    victim.kill().and_then(|()| victim.wait()).unwrap();
    drop(tx);
    let order = Vec::from_iter(writers.iter().map(|writer| i64::from(writer.id())));
    writers.into_iter().for_each(finish);
    assert_eq!(integers(&reopened(&store), "id"), order);
}

#[test]
#[cfg(unix)]
fn a_fork_inherits_the_handle_but_not_the_transaction() {
    let (_folder, store) = numbers_store(3);
    finish(spawn("fork", store.path()));
    assert_eq!(reopened(&store).column("x").unwrap().to_vec::<f64>().unwrap(), [Some(1.0), Some(2.0), Some(3.0)]);
}
