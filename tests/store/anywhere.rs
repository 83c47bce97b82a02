//! Stores in memory, in the caller's bytes, and behind a source of ranges.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use newchunk::{Aggregate, CompactOptions, DType, Frame, RangeSource, Result, Store, StoreOptions, Tensor, Value, col};

use crate::model;
use crate::support::*;

#[test]
fn a_store_in_memory_follows_the_model_with_either_kind_of_commit() {
    for seed in 200..204 {
        model::run_in(StoreOptions::new().in_memory().relaxed(seed % 3 == 0), seed, 60, seed * 80..seed * 80 + 50);
    }
}

#[test]
fn a_store_in_memory_sorts_and_goes_to_bytes_and_to_a_file() {
    let store = StoreOptions::new().sort_memory(10_000).create_in_memory(numbers_schema()).unwrap();
    commit(&store, |tx| tx.append(&numbers(0..5000)));
    let before = store.snapshot();
    store.compact_with(&CompactOptions::new().sort_by(["id desc"])).unwrap();
    assert!(integers(&store.snapshot(), "id").into_iter().eq((0..5000).rev()));
    assert!(Store::in_memory(numbers_schema()).unwrap().snapshot().is_empty());

    let (_folder, path) = scratch();
    assert_eq!(reopened(&store.backup(&path).unwrap()).table(), store.snapshot().table());
    std::fs::write(&path, before.to_bytes().unwrap()).unwrap();
    let file = Store::open(&path).unwrap();
    assert_eq!((file.verify().is_ok(), file.snapshot().table()), (true, before.table()));
    refused!(before.scan().partitions(1).unwrap()[0].to_bytes(), Invalid);
}

#[test]
fn bytes_are_read_only_and_checked() {
    let (_folder, store) = numbers_store(1000);
    let earlier = store.snapshot();
    commit(&store, |tx| tx.set("x", 0, 9.0));
    let bytes = std::fs::read(store.path()).unwrap();
    // At an odd address.
    let lent = Store::from_bytes(&[&[0], &bytes[..]].concat().leak()[1..]).unwrap();
    assert_eq!((lent.refresh().unwrap().table(), lent.verify().is_ok()), (store.snapshot().table(), true));
    assert_eq!(Store::from_bytes(earlier.to_bytes().unwrap()).unwrap().snapshot().table(), earlier.table());
    refused!(lent.begin(), ReadOnly);
    refused!(lent.compact(), ReadOnly);

    let ways: [fn(Vec<u8>) -> Result<Store>; 2] = [Store::from_bytes, |bytes| Remote::holding(bytes).open()];
    for open in ways {
        refused!(open(Vec::new()), NotAStore);
        refused!(open(bytes[..500].to_vec()), Corrupt);
        refused!(open(bytes[..bytes.len() - 1].to_vec()), Corrupt);
        let mut damaged = bytes.clone();
        *damaged.last_mut().unwrap() ^= 1;
        refused!(open(damaged), Corrupt);
    }
}

type Fault = fn(Vec<Vec<u8>>) -> io::Result<Vec<Vec<u8>>>;

/// A source that holds its callers to the trait's rules, and notes the bytes of each call.
#[derive(Default)]
struct Remote {
    bytes: Mutex<Vec<u8>>,
    calls: Mutex<Vec<u64>>,
    fault: Mutex<Option<Fault>>,
}

impl RangeSource for Remote {
    fn size(&self) -> io::Result<u64> {
        self.calls.lock().unwrap().push(0);
        Ok(self.bytes.lock().unwrap().len() as u64)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        assert!(!ranges.is_empty() && !ranges.iter().any(Range::is_empty));
        assert!(ranges.windows(2).all(|pair| pair[0].end <= pair[1].start));
        self.calls.lock().unwrap().push(ranges.iter().map(|range| range.end - range.start).sum());
        let bytes = self.bytes.lock().unwrap();
        let parts = ranges.iter().map(|range| bytes[range.start as usize..range.end as usize].to_vec()).collect();
        self.fault.lock().unwrap().unwrap_or(Ok)(parts)
    }
}

impl Remote {
    fn holding(bytes: Vec<u8>) -> Arc<Self> {
        Arc::new(Self { bytes: bytes.into(), ..Self::default() })
    }

    fn open(self: &Arc<Self>) -> Result<Store> {
        StoreOptions::new().cache_bytes(0).open_ranges("bucket/wide.nck", self.clone())
    }

    /// The result of `work`, the number of calls that it made, and their bytes.
    fn counting<T>(&self, work: impl FnOnce() -> Result<T>) -> (T, usize, u64) {
        self.calls.lock().unwrap().clear();
        let result = work().unwrap();
        let calls = self.calls.lock().unwrap();
        (result, calls.len(), calls.iter().sum())
    }
}

const GROUP_ROWS: u64 = 4000;
const GROUPS: u64 = 10;

/// Row groups of noise, labels and lists, and a column that can be coded against another.
fn wide_table() -> Frame {
    let group = |group: u64| {
        let rows = || group * GROUP_ROWS..(group + 1) * GROUP_ROWS;
        let noise = |seed| rows().map(move |row| Rng(row * 8 + seed).bits());
        frame([
            column("id", DType::U64, rows()),
            column("a", DType::U64, noise(0)),
            column("b", DType::U64, noise(1)),
            column("like_a", DType::U64, noise(0)),
            column("label", DType::Categorical, noise(2).map(|bits| format!("label {}", bits % 300))),
            column("list", "list<u64>".parse().unwrap(), noise(3).map(|bits| vec![Value::U64(bits)])),
        ])
    };
    Frame::concat(&Vec::from_iter((0..GROUPS).map(group))).unwrap()
}

fn wide_store() -> Store {
    let table = wide_table();
    let fill = |tx: &mut newchunk::Transaction| {
        table.scan().into_iter().try_for_each(|group| tx.append_groups(&group?.scan().to_frame()?))?;
        let cells = Vec::from_iter((0..256 * 256).map(|cell| Rng(cell).bits()));
        tx.put_tensor("grid", &Tensor::from_slice([256, 256], &cells)?)
    };
    StoreOptions::new().in_memory().force_references().create_with("wide", table.schema().clone(), fill).unwrap()
}

fn rows_of(scan: newchunk::Scan) -> Result<Vec<Vec<Value>>> {
    scan.iter_rows().collect()
}

#[test]
fn a_read_through_ranges_takes_few_calls_and_only_the_bytes_that_it_needs() {
    let (store, len) = (wide_store(), GROUPS * GROUP_ROWS);
    let (local, remote) = (store.snapshot(), Remote::holding(store.snapshot().to_bytes().unwrap()));
    let (table, calls, bytes) = remote.counting(|| Ok(remote.open()?.snapshot()));
    assert!(calls == 2 && bytes < local.file_len() / 4, "{calls} calls for {bytes} bytes");

    // The labels lie at the start of the file, and are read once.
    let (row, calls, _) = remote.counting(|| table.row(5));
    assert_eq!((row, calls), (local.row(5).unwrap(), 2));
    let check = |read: &dyn Fn(&Frame) -> Result<Vec<Vec<Value>>>, most_calls: usize, share: u64| {
        let (rows, calls, bytes) = remote.counting(|| read(&table));
        assert_eq!(rows, read(&local).unwrap());
        assert!(calls <= most_calls && bytes <= local.file_len() / share, "{calls} calls for {bytes} bytes");
    };
    check(&|table| Ok(vec![table.row(9000)?]), 1, 10);
    check(&|table| rows_of(table.scan().rows(0..GROUP_ROWS)), 1, 10);
    check(&|table| rows_of(table.scan().take([len - 1, 0, len / 2])), 1, 3);
    check(&|table| rows_of(table.scan().columns(["b"])), 5, 4);
    check(&|table| rows_of(table.select(["a", "list"])?.scan()), 6, 2);
    let in_one_group = col("id").between(4500, 4600).and((col("a") % 2).eq(0)).and(col("label").ne("label 1"));
    check(&|table| Ok(vec![vec![table.scan().filter(in_one_group.clone()).count()?.into()]]), 1, 20);
    check(&|table| rows_of(table.scan().filter(in_one_group.clone())), 2, 10);
    check(&|table| Ok(vec![vec![table.scan().aggregate("b", Aggregate::Max)?]]), 1, 4);
    check(&|table| Ok(vec![table.column("a")?.take(&[1, 9000, 30_000])?.values()?]), 1, 10);
    check(&|table| table.scan().into_iter().map(|group| Ok(vec![group?.len().into()])).collect(), 0, 1);

    let read = |tensor: Tensor| tensor.read_values(&[(0..200).into()]);
    let (cells, calls, _) = remote.counting(|| read(table.tensor("grid")?));
    assert_eq!((cells, calls), (read(local.tensor("grid").unwrap()).unwrap(), 1));
}

#[test]
fn indexes_that_lie_before_later_commits_are_fetched_together() {
    let store = wide_store();
    let noise = Tensor::from_slice([60_000], &Vec::from_iter((0..60_000).map(|cell| Rng(cell).bits())));
    commit(&store, |tx| tx.put_tensor("later", &noise?));
    (0..100).for_each(|row| commit(&store, |tx| tx.set("b", row, 7)));
    let remote = Remote::holding(store.snapshot().to_bytes().unwrap());
    let (opened, calls, _) = remote.counting(|| remote.open());
    assert!(calls <= 4, "{calls} calls");
    let (row, calls, _) = remote.counting(|| opened.snapshot().row(5));
    assert_eq!((row, calls), (store.snapshot().row(5).unwrap(), 3));
    opened.verify().unwrap();
}

#[test]
fn an_index_is_asked_for_many_row_groups_at_once() {
    let store = wide_store();
    commit(&store, |tx| tx.create_index("b"));
    let remote = Remote::holding(store.snapshot().to_bytes().unwrap());
    let (table, sought) = (remote.open().unwrap().snapshot(), store.snapshot().value("b", 20_000).unwrap());
    let (rows, calls, bytes) = remote.counting(|| table.scan().filter(col("b").eq(&sought)).row_numbers());
    assert!(rows == [20_000] && calls <= 3 && bytes < 8 * GROUP_ROWS * GROUPS / 2, "{calls} calls for {bytes} bytes");
}

#[test]
fn a_source_that_fails_lies_or_changes_gives_errors_and_no_wrong_value() {
    let store = wide_store();
    let remote = Remote::holding(store.snapshot().to_bytes().unwrap());
    let opened = remote.open().unwrap();
    let read = || rows_of(opened.snapshot().scan().columns(["b"]).limit(1));
    *remote.fault.lock().unwrap() = Some(|_| Err(io::ErrorKind::TimedOut.into()));
    assert_eq!(read().unwrap_err().place().file(), Some(Path::new("bucket/wide.nck")));
    *remote.fault.lock().unwrap() = Some(|parts| Ok(parts.into_iter().map(|part| part[1..].to_vec()).collect()));
    assert!(refused!(read(), Io).contains("other lengths"));
    *remote.fault.lock().unwrap() = Some(|parts| Ok(parts.into_iter().map(|part| vec![0; part.len()]).collect()));
    refused!(read(), Corrupt);
    *remote.fault.lock().unwrap() = None;

    for is_replaced in [false, true] {
        commit(&store, |tx| tx.set("b", 0, u64::from(is_replaced)));
        is_replaced.then(|| store.compact().unwrap());
        *remote.bytes.lock().unwrap() = store.snapshot().to_bytes().unwrap();
        opened.refresh().unwrap();
        assert_eq!(read().unwrap(), [[Value::U64(is_replaced.into())]]);
    }
}
