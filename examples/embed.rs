//! One thread ingests readings while two others query them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use newchunk::{DType, Field, Result, Schema, Store, StoreOptions, TimeUnit, Value, col};

fn main() -> Result<()> {
    let path = std::env::temp_dir().join(format!("readings-{}.nck", std::process::id()));
    let schema = Schema::new([
        Field::new("time", DType::Timestamp(TimeUnit::Second, None)),
        Field::new("sensor", DType::Categorical),
        Field::new("temp", DType::F64),
    ])?;
    let store = StoreOptions::new().overwrite(true).create(&path, schema)?;

    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let readers = ["roof", "cellar"].map(|sensor| scope.spawn(|| watch(&store, sensor, &done)));
        let ingested = ingest(&store);
        done.store(true, Ordering::Release);
        readers.into_iter().try_for_each(|reader| reader.join().expect("a reader panicked")).and(ingested)
    })?;

    // Edit in place: a few dozen bytes are appended, and no chunk is rewritten.
    let mut tx = store.begin()?;
    tx.set("temp", 42, Value::Na)?;
    tx.commit()?;

    let snapshot = Store::open(&path)?.snapshot();
    assert_eq!(snapshot.column("temp")?.get::<f64>(42)?, None);
    println!("{} rows in {} bytes", snapshot.len(), snapshot.file_len());
    Ok(std::fs::remove_file(path)?)
}

/// Each commit is durable when it returns, and readers see all of it or none.
fn ingest(store: &Store) -> Result<()> {
    for minute in 0..200 {
        let mut tx = store.begin()?;
        for second in minute * 60..(minute + 1) * 60 {
            let temp = f64::from(150 + second % 200) / 10.0;
            tx.push_row(&[second.into(), "roof".into(), temp.into()])?;
            tx.push_row(&[second.into(), "cellar".into(), (temp - 4.0).into()])?;
        }
        tx.commit()?;
    }
    Ok(())
}

/// A snapshot never changes, and taking one never waits for the writer.
fn watch(store: &Store, sensor: &str, done: &AtomicBool) -> Result<()> {
    loop {
        let is_last = done.load(Ordering::Acquire);
        let snapshot = store.snapshot();
        let hot = snapshot.scan().filter(col("sensor").eq(sensor).and(col("temp").gt(30.0))).count()?;
        println!("{sensor}: {hot} hot readings among {} rows", snapshot.len());
        if is_last {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(100));
    }
}
