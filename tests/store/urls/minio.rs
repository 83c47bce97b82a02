//! Real processes on a real server. It needs `NEWCHUNK_MINIO`, the path of MinIO's program.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use newchunk::{DType, Error, Field, Result, Schema, Snapshot, StoreOptions, Value};

use super::server::URL;
use crate::support::{Rng, integers};

const USER: &str = "dummykey";
const SECRET: &str = "dummysecret";
const WRITERS: u64 = 4;

/// Short enough for clean-up to overtake readers and writers.
const GRACE: Duration = Duration::from_millis(30);

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn options(endpoint: &str) -> StoreOptions {
    let storage = [
        ("aws_access_key_id", USER),
        ("aws_secret_access_key", SECRET),
        ("aws_region", "us-east-1"),
        ("aws_endpoint", endpoint),
        ("allow_http", "true"),
    ];
    let options = StoreOptions::new().storage(storage.into_iter().collect());
    options.object_bytes(1 << 16).busy_timeout(Duration::from_secs(120))
}

fn start_minio(program: &str, folder: &std::path::Path) -> (Process, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    std::fs::create_dir_all(folder.join("data/bucket")).unwrap();
    let mut command = Command::new(program);
    command.arg("server").arg(folder.join("data")).args(["--address", &address, "--quiet"]);
    command.env("HOME", folder).envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", SECRET)]);
    command.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
    let server = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let (endpoint, started) = (format!("http://{address}"), Instant::now());
    while !options(&endpoint).open(URL).is_err_and(|error| error.to_string().contains("no such object")) {
        assert!(started.elapsed() < Duration::from_secs(60), "MinIO does not start");
        sleep(Duration::from_millis(100));
    }
    (server, endpoint)
}

/// Of any size from none to a few objects' worth of tail, and the same for the same entry.
fn payload(entry: i64) -> Value {
    let mut rng = Rng(entry as u64);
    Vec::from_iter((0..rng.below(3).pow(10)).map(|_| rng.bits() as u8)).as_slice().into()
}

#[test]
#[ignore = "the other test of this module runs it"]
fn writer() {
    let (Ok(endpoint), Ok(first)) = (std::env::var("NEWCHUNK_TEST_ENDPOINT"), std::env::var("NEWCHUNK_TEST_ENTRY"))
    else {
        return;
    };
    let store = options(&endpoint).open(URL).unwrap();
    for entry in first.parse::<i64>().unwrap()..i64::MAX {
        let added = store.transact(|tx| {
            let count = tx.table()?.len() as i64;
            tx.push_row(&[count.into(), entry.into(), payload(entry)])?;
            tx.set("entry", 0, -count)
        });
        let compacted = added.and_then(|()| {
            println!("committed {entry}");
            if entry % 3 == 1 { store.compact() } else { Ok(()) }
        });
        if let Err(error) = compacted {
            assert!(matches!(error, Error::SnapshotExpired { .. }), "{error}");
        }
    }
}

/// Kills a writer soon after its first commit, and gives the entries that it acknowledged.
fn kill_at_work(endpoint: &str, first: u64, rng: &mut Rng) -> Vec<i64> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["urls::minio::writer", "--exact", "--ignored", "--nocapture", "--quiet"]);
    command.env("NEWCHUNK_TEST_ENDPOINT", endpoint).env("NEWCHUNK_TEST_ENTRY", first.to_string());
    let mut writer = Process(command.stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(writer.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut entries = lines.filter_map(|line| line.strip_prefix("committed ")?.parse().ok());
    let first = entries.next().expect("the writer failed");
    sleep(Duration::from_millis(rng.below(500) as u64));
    assert!(writer.0.try_wait().unwrap().is_none(), "the writer failed");
    drop(writer);
    [first].into_iter().chain(entries).collect()
}

/// Each commit added the next number, and noted that in the first row.
fn entries(snapshot: &Snapshot) -> Result<Vec<i64>> {
    let typed = |row: Vec<Value>| match &row[..] {
        [Value::I64(number), Value::I64(entry), bytes] => (*number, *entry, bytes.clone()),
        _ => panic!("a row has an NA"),
    };
    let rows = snapshot.scan().iter_rows().map(|row| row.map(typed)).collect::<Result<Vec<_>>>()?;
    assert!(rows.iter().map(|row| row.0).eq(0..rows.len() as i64) && rows[0].1 == 1 - rows.len() as i64);
    assert!(rows[1..].iter().all(|(_, entry, bytes)| *bytes == payload(*entry)));
    Ok(rows[1..].iter().map(|row| row.1).collect())
}

#[test]
fn four_writers_killed_at_random_lose_and_double_no_commit_beside_a_reader_and_clean_up() {
    let Ok(program) = std::env::var("NEWCHUNK_MINIO") else { return eprintln!("skipped: NEWCHUNK_MINIO is not set") };
    let kills: u64 = std::env::var("NEWCHUNK_MODEL_SEEDS").map_or(8, |kills| kills.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let (_server, endpoint) = start_minio(&program, folder.path());
    let fields = [("number", DType::I64), ("entry", DType::I64), ("payload", DType::Binary)];
    let schema = Schema::new(fields.map(|(name, dtype)| Field::new(name, dtype))).unwrap();
    let store =
        options(&endpoint).create_with(URL, schema, |tx| tx.push_row(&[0.into(), 0.into(), Value::Na])).unwrap();

    let (is_over, endpoint) = (AtomicBool::new(false), &endpoint);
    let until_over = |work: &mut dyn FnMut()| {
        while !is_over.load(Relaxed) {
            work();
            sleep(GRACE);
        }
    };
    let (mut seen, mut reads, mut deleted) = (Vec::new(), 0, 0);
    let acknowledged = std::thread::scope(|scope| {
        scope.spawn(|| {
            until_over(&mut || match store.refresh().and_then(|snapshot| entries(&snapshot)) {
                Err(Error::SnapshotExpired { .. }) => {}
                entries => {
                    let entries = entries.unwrap();
                    assert!(entries.starts_with(&seen), "a commit that was read has gone");
                    (seen, reads) = (entries, reads + 1);
                }
            });
        });
        scope.spawn(|| until_over(&mut || deleted += store.clean_up(GRACE).unwrap().objects));
        let writers = (0..WRITERS).map(|writer| {
            let mut rng = Rng(writer);
            let life = move |life| kill_at_work(endpoint, (life * WRITERS + writer + 1) << 20, &mut rng);
            scope.spawn(move || Vec::from_iter((0..kills).flat_map(life)))
        });
        let writers = Vec::from_iter(Vec::from_iter(writers).into_iter().map(|writer| writer.join()));
        is_over.store(true, Relaxed);
        Vec::from_iter(writers.into_iter().flat_map(Result::unwrap))
    });

    store.clean_up(Duration::ZERO).and_then(|_| store.verify()).unwrap();
    let last = options(endpoint).open(URL).unwrap().snapshot();
    let (all, distinct) = (entries(&last).unwrap(), BTreeSet::from_iter(integers(&last, "entry").split_off(1)));
    assert!(all.starts_with(&seen) && distinct.len() == all.len(), "a commit was doubled");
    assert!(acknowledged.iter().all(|entry| distinct.contains(entry)), "a commit was lost");
    assert!(all.len() <= acknowledged.len() + (kills * WRITERS) as usize && reads > 0 && deleted > 0);
    println!("{} commits, {} acknowledged, {reads} reads, {deleted} objects deleted", all.len(), acknowledged.len());
}
