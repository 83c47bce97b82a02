//! An event store: typed rows from several threads, a query, and retention.

use std::thread;
use std::time::{Duration, SystemTime};

use newchunk::{Aggregate, DType, Result, Schema, Store, StoreOptions, TimeUnit, Value, col};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
struct Event {
    at: SystemTime,
    shop: String,
    kind: Kind,
    cents: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Kind {
    Visit,
    Sale,
}

const HOUR: Duration = Duration::from_secs(3600);

fn main() -> Result<()> {
    let path = std::env::temp_dir().join(format!("events-{}.nck", std::process::id()));
    let schema = Schema::of::<Event>()?.with_dtype("shop", DType::Categorical)?;
    let store = StoreOptions::new().overwrite(true).create(&path, schema)?;

    // Each event is durable when its commit returns, and the threads share their syncs.
    let start = SystemTime::UNIX_EPOCH + 480_000 * HOUR;
    thread::scope(|scope| {
        let writers = ["north", "south", "east", "west"].map(|shop| scope.spawn(|| record(&store, shop, start)));
        writers.into_iter().try_for_each(|writer| writer.join().expect("a writer panicked"))
    })?;

    let sales = store.snapshot().scan().filter(col("shop").eq("north").and(col("kind").eq("Sale")));
    println!("north sold for {} cents, last:", sales.aggregate("cents", Aggregate::Sum)?);
    for event in sales.reverse(true).limit(2).rows_as::<Event>() {
        println!("  {:?}", event?);
    }

    // Keep the last two days, and give the space back.
    let mut tx = store.begin()?;
    let cutoff = Value::Timestamp((480_000 + 240 - 48) * 3600, TimeUnit::Second, Some("UTC".into()));
    let expired = tx.delete_where(&col("at").lt(cutoff))?;
    tx.commit()?;
    store.compact()?;
    assert_eq!((expired, store.snapshot().len()), (4 * 192, 4 * 48));
    println!("{}", store.snapshot());
    Ok(std::fs::remove_file(path)?)
}

fn record(store: &Store, shop: &str, start: SystemTime) -> Result<()> {
    for hour in 0..240 {
        let (kind, cents) = if hour % 3 == 0 { (Kind::Sale, Some(250 + hour)) } else { (Kind::Visit, None) };
        let mut tx = store.begin()?;
        tx.push(&Event { at: start + hour * HOUR, shop: shop.to_owned(), kind, cents })?;
        tx.commit()?;
    }
    Ok(())
}
