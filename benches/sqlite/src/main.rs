//! Writing typed rows, beside SQLite in WAL mode with one prepared statement and no index.
//!
//! `cargo run --release --manifest-path benches/sqlite/Cargo.toml -- [bulk] [threads] [relaxed]` runs the named parts,
//! or all. Files go to `TMPDIR`, which should be on a real disk. It fails if a target is missed.

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use newchunk::{Schema, Store, StoreOptions};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const RUNS: usize = 5;
const BULK_ROWS: usize = 1_000_000;
const DURABLE_COMMITS: usize = 4000;
const RELAXED_COMMITS: usize = 50_000;

#[derive(Serialize, Deserialize)]
struct Event {
    at: i64,
    user: u32,
    kind: Kind,
    page: String,
    amount: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Kind {
    View,
    Click,
    Purchase,
}

fn events(count: usize) -> Vec<Event> {
    let (mut state, mut at) = (1u64, 1_700_000_000_000);
    let mut below = move |end: u64| {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state % end
    };
    let event = |_| {
        at += below(50) as i64;
        let kind = [Kind::View, Kind::Click, Kind::Purchase][below(3) as usize];
        let amount = matches!(kind, Kind::Purchase).then(|| below(100_000) as f64 / 100.0);
        Event { at, user: below(100_000) as u32, kind, page: format!("/products/{}", below(5000)), amount }
    };
    (0..count).map(event).collect()
}

fn timed(work: impl FnOnce() -> Result) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

/// The time of `write` on a new store, which must then hold all the events.
fn in_store(path: &Path, options: StoreOptions, rows: usize, write: impl FnOnce(&Store) -> Result) -> Result<Duration> {
    let store = options.create(path, Schema::of::<Event>()?)?;
    let time = timed(|| write(&store))?;
    assert_eq!(Store::open(path)?.snapshot().len(), rows as u64);
    Ok(time)
}

fn commit_each(store: &Store, events: &[Event]) -> Result {
    for event in events {
        let mut tx = store.begin()?;
        tx.push(event)?;
        tx.commit()?;
    }
    Ok(())
}

fn connect(path: &Path, synchronous: &str) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.pragma_update(None, "synchronous", synchronous)?;
    Ok(connection)
}

/// As [`in_store`].
fn in_sqlite(
    path: &Path,
    synchronous: &str,
    rows: usize,
    write: impl FnOnce(&Connection) -> Result,
) -> Result<Duration> {
    let connection = connect(path, synchronous)?;
    connection.execute("create table events (at integer, user integer, kind text, page text, amount real)", ())?;
    let time = timed(|| write(&connection))?;
    assert_eq!(connection.query_row("select count(*) from events", (), |row| row.get::<_, i64>(0))?, rows as i64);
    Ok(time)
}

/// Outside a transaction, each is a commit.
fn insert_each(connection: &Connection, events: &[Event]) -> Result {
    let mut insert = connection.prepare("insert into events values (?, ?, ?, ?, ?)")?;
    for Event { at, user, kind, page, amount } in events {
        insert.execute((at, user, ["View", "Click", "Purchase"][*kind as usize], page, amount))?;
    }
    Ok(())
}

fn on_threads(threads: usize, events: &[Event], write: impl Fn(&[Event]) -> Result + Sync) -> Result {
    std::thread::scope(|scope| {
        let writers = Vec::from_iter(events.chunks(events.len() / threads).map(|part| scope.spawn(|| write(part))));
        writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
    })
}

/// A name, and a run that is given the path of a new file.
type Way<'a> = (&'a str, &'a dyn Fn(&Path) -> Result<Duration>);

/// The median microseconds for each row of each way. They take turns, so that a busy machine slows all alike.
fn medians<const N: usize>(rows: usize, ways: [Way<'_>; N]) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..RUNS {
        for ((_, run), times) in ways.iter().zip(&mut times) {
            times.push(run(&tempfile::tempdir()?.path().join("events"))?);
        }
    }
    let medians = times.map(|mut times| times.select_nth_unstable(RUNS / 2).1.as_secs_f64() * 1e6 / rows as f64);
    for ((name, _), micros) in ways.iter().zip(medians) {
        println!("  {name:<44}{micros:>10.3} us a row{:>12.0} rows a second", 1e6 / micros);
    }
    Ok(medians)
}

fn judge(what: &str, ratio: f64, target: &str, is_met: bool) -> bool {
    println!("  {what}: {ratio:.2} (target: {target}){}", if is_met { "" } else { "  MISSED" });
    is_met
}

fn bulk() -> Result<bool> {
    println!("{BULK_ROWS} typed rows in one durable transaction");
    let events = events(BULK_ROWS);
    let in_one = |path: &Path, write: &dyn Fn(&mut newchunk::Transaction) -> newchunk::Result<()>| {
        in_store(path, StoreOptions::new(), BULK_ROWS, |store| {
            let mut tx = store.begin()?;
            Ok(write(&mut tx).and_then(|()| tx.commit().map(drop))?)
        })
    };
    let in_one_of_sqlite = |connection: &Connection| {
        let tx = connection.unchecked_transaction()?;
        insert_each(&tx, &events)?;
        Ok(tx.commit()?)
    };
    let [appended, pushed, sqlite] = medians(
        BULK_ROWS,
        [
            ("newchunk, append_rows", &|path| in_one(path, &|tx| tx.append_rows(&events))),
            ("newchunk, push for each", &|path| in_one(path, &|tx| events.iter().try_for_each(|event| tx.push(event)))),
            ("SQLite, synchronous=full", &|path| in_sqlite(path, "full", BULK_ROWS, in_one_of_sqlite)),
        ],
    )?;
    println!("  push's time divided by SQLite's: {:.2}", pushed / sqlite);
    Ok(judge("append_rows' time divided by SQLite's", appended / sqlite, "at most 0.5", appended / sqlite <= 0.5))
}

fn threads() -> Result<bool> {
    println!("{DURABLE_COMMITS} durable commits of one row");
    let events = events(DURABLE_COMMITS);
    let ours = |path: &Path, threads| {
        in_store(path, StoreOptions::new(), DURABLE_COMMITS, |store| {
            on_threads(threads, &events, |part| commit_each(store, part))
        })
    };
    let theirs = |path: &Path, threads| {
        in_sqlite(path, "full", DURABLE_COMMITS, |_| {
            on_threads(threads, &events, |part| insert_each(&connect(path, "full")?, part))
        })
    };
    let [one, eight, ..] = medians(
        DURABLE_COMMITS,
        [
            ("newchunk, one thread", &|path| ours(path, 1)),
            ("newchunk, eight threads", &|path| ours(path, 8)),
            ("SQLite, synchronous=full, one thread", &|path| theirs(path, 1)),
            ("SQLite, synchronous=full, eight threads", &|path| theirs(path, 8)),
        ],
    )?;
    Ok(judge("eight threads' rate divided by one's", one / eight, "at least 3", one / eight >= 3.0))
}

fn relaxed() -> Result<bool> {
    println!("{RELAXED_COMMITS} commits of one row that are synced later");
    let events = events(RELAXED_COMMITS);
    let ours = |store: &Store| commit_each(store, &events).and_then(|()| Ok(store.sync()?));
    let theirs = |connection: &Connection| insert_each(connection, &events);
    let [relaxed, normal] = medians(
        RELAXED_COMMITS,
        [
            ("newchunk, relaxed", &|path| in_store(path, StoreOptions::new().relaxed(true), RELAXED_COMMITS, ours)),
            ("SQLite, synchronous=normal", &|path| in_sqlite(path, "normal", RELAXED_COMMITS, theirs)),
        ],
    )?;
    Ok(judge("newchunk's time divided by SQLite's", relaxed / normal, "at most 2", relaxed / normal <= 2.0))
}

fn main() -> Result<ExitCode> {
    let (named, mut are_met) = (Vec::from_iter(std::env::args().skip(1)), true);
    println!("SQLite {}", rusqlite::version());
    for (name, part) in [("bulk", bulk as fn() -> Result<bool>), ("threads", threads), ("relaxed", relaxed)] {
        if named.is_empty() || named.iter().any(|wanted| wanted == name) {
            are_met &= part()?;
        }
    }
    Ok(if are_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
