//! What edits cost a store, and what they leave behind.
//!
//! `cargo bench --bench store -- [sync] [half] [wide] [cells] [rows]` runs the named parts, or all.
//! Files go to `TMPDIR`; `cells` and `rows` time no sync, and are much quicker with that in memory.

use std::fs::{self, File};
use std::hint::black_box;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use newchunk::interop::arrow::{ArrowOptions, ToArrow};
use newchunk::store_fs::File as _;
use newchunk::{Column, Frame, Result, Scan, Store, StoreOptions, Transaction, Value, col};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};

const COMMITS: u64 = 100_000;

/// Xorshift.
struct Rng(u64);

impl Rng {
    fn below(&mut self, end: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % end
    }

    /// A price for even columns, which takes 17 bits, and for odd ones a full-precision number.
    fn number(&mut self, column: u64) -> f64 {
        if column.is_multiple_of(2) { self.below(100_000) as f64 / 100.0 } else { (self.below(1 << 53) as f64).sqrt() }
    }

    fn column(&mut self, column: u64, rows: u64) -> Vec<f64> {
        (0..rows).map(|_| self.number(column)).collect()
    }
}

fn create(path: &Path, columns: u64, rows: u64) -> Result<Store> {
    let mut rng = Rng(1);
    let columns = (0..columns).map(|column| Column::from_slice(format!("c{column}"), &rng.column(column, rows)));
    let table = Frame::new(columns.collect::<Result<Vec<_>>>()?)?;
    StoreOptions::new().overwrite(true).create_with(path, table.schema().clone(), |tx| tx.append(&table))
}

fn commit(store: &Store, change: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
    let mut tx = store.begin()?;
    change(&mut tx)?;
    tx.commit().map(drop)
}

/// The median time of each piece of work. They take turns, so that a busy machine slows all alike.
fn medians<const N: usize>(runs: usize, mut works: [&mut dyn FnMut() -> Result<()>; N]) -> Result<[Duration; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..runs {
        for (work, times) in works.iter_mut().zip(&mut times) {
            let start = Instant::now();
            work()?;
            times.push(start.elapsed());
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable(runs / 2).1))
}

fn compare(what: &str, [ours, other]: [Duration; 2], against: &str) {
    println!("{what}: {ours:.2?}, {:.3} of {against} ({other:.2?})", ours.as_secs_f64() / other.as_secs_f64());
}

fn to_arrow(scan: Scan) -> Result<Vec<RecordBatch>> {
    ToArrow::new(scan, &ArrowOptions::default())?.read_all()
}

fn open_and_scan(path: &Path) -> Result<()> {
    to_arrow(Store::open(path)?.snapshot().scan()).map(|batches| drop(black_box(batches)))
}

/// Commits one cell or one row at a time, then compares the file with a compacted copy.
fn commits(folder: &Path, rows: u64, pushes_rows: bool) -> Result<()> {
    let (path, fresh) = (folder.join("edited.nck"), folder.join("fresh.nck"));
    let (store, mut rng) = (create(&path, 10, rows)?, Rng(2));
    let (mut appended, mut appends, mut compacted, mut len) = (0, 0, 0, store.snapshot().file_len());
    for _ in 0..COMMITS {
        commit(&store, |tx| {
            if pushes_rows {
                return tx.push_row(&(0..10).map(|column| rng.number(column).into()).collect::<Vec<Value>>());
            }
            let column = rng.below(10);
            tx.set(&format!("c{column}"), rng.below(rows), rng.number(column))
        })?;
        let before = std::mem::replace(&mut len, store.snapshot().file_len());
        // The commit that sets off a compaction is not seen by itself, and is left out of the average.
        if len < before { compacted += len } else { (appended, appends) = (appended + len - before, appends + 1) }
    }
    fs::copy(&path, &fresh)?;
    Store::open(&fresh)?.compact()?;

    println!("{COMMITS} commits of one {}, on {rows} rows of 10 numbers", if pushes_rows { "row" } else { "cell" });
    println!("  bytes a commit: {} appended, {} more by compaction", appended / appends, compacted / COMMITS);
    println!("  file: {len} bytes, and {} for a fresh copy", fs::metadata(&fresh)?.len());
    let times = medians(21, [&mut || open_and_scan(&path), &mut || open_and_scan(&fresh)])?;
    compare("  open and scan", times, "a fresh copy");
    Ok(())
}

/// A durable cell update, beside the two syncs that it cannot do without.
fn sync(folder: &Path) -> Result<()> {
    let (store, bare) = (create(&folder.join("cell.nck"), 10, 100_000)?, File::create(folder.join("bare"))?);
    let (mut rng, mut end) = (Rng(2), 1024);
    let mut update = || commit(&store, |tx| tx.set("c0", rng.below(100_000), rng.number(0)));
    let mut two_syncs = || {
        end += 32;
        bare.write_at(&[&[1; 32]], end).and_then(|()| bare.sync_data())?;
        Ok(bare.write_at(&[&[1; 40]], 512).and_then(|()| bare.sync_data())?)
    };
    compare("one durable cell", medians(1001, [&mut update, &mut two_syncs])?, "two bare syncs");
    Ok(())
}

fn half(folder: &Path) -> Result<()> {
    const ROWS: u64 = 2_000_000;
    let path = folder.join("half.nck");
    create(&path, 3, ROWS)?;
    let (store, values) = (StoreOptions::new().auto_compact(false).open(path)?, Rng(3).column(0, ROWS));
    let mut set_half = || commit(&store, |tx| tx.set_where("c0", &col("c2").lt(500.0), 1.25).map(drop));
    let mut write_anew = || commit(&store, |tx| tx.replace_column("c0", &Column::from_slice("c0", &values)?));
    compare("setting half a column", medians(15, [&mut set_half, &mut write_anew])?, "writing it anew");
    Ok(())
}

fn wide(folder: &Path) -> Result<()> {
    const COLUMNS: u64 = 10_000;
    const ROWS: u64 = 1000;
    let (ours, theirs) = (folder.join("wide.nck"), folder.join("wide.parquet"));
    create(&ours, COLUMNS, ROWS)?;
    let mut rng = Rng(1);
    let arrays = (0..COLUMNS).map(|n| (format!("c{n}"), Arc::new(Float64Array::from(rng.column(n, ROWS))) as ArrayRef));
    let batch = RecordBatch::try_from_iter(arrays).expect("columns of one length");
    let mut writer = ArrowWriter::try_new(File::create(&theirs)?, batch.schema(), None).expect("a Parquet writer");
    writer.write(&batch).and_then(|()| writer.close()).expect("a Parquet file");

    let mut read_ours = || {
        let batches = to_arrow(Store::open(&ours)?.snapshot().scan().columns(["c5000"]))?;
        assert_eq!(batches[0].column(0), batch.column(5000));
        Ok(())
    };
    let mut read_theirs = || {
        let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(&theirs)?).expect("a Parquet footer");
        let mask = ProjectionMask::roots(builder.parquet_schema(), [5000]);
        let read = builder.with_projection(mask).build().expect("a Parquet reader").next();
        assert_eq!(read.and_then(|read| read.ok()).expect("a batch").column(0), batch.column(5000));
        Ok(())
    };
    compare("one column of 10,000", medians(41, [&mut read_ours, &mut read_theirs])?, "the parquet crate");
    Ok(())
}

fn main() -> Result<()> {
    let parts: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|name| name == part);
    let folder = tempfile::tempdir()?;
    for (part, run) in [("sync", sync as fn(&Path) -> Result<()>), ("half", half), ("wide", wide)] {
        if wanted(part) {
            run(folder.path())?;
        }
    }
    for (part, pushes_rows) in [("cells", false), ("rows", true)] {
        if wanted(part) {
            [10_000, 200_000, 5_000_000].into_iter().try_for_each(|rows| commits(folder.path(), rows, pushes_rows))?;
        }
    }
    Ok(())
}
