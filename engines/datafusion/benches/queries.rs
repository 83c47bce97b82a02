//! The ten queries of `benches/queries.sql` through DataFusion, over newchunk and over Parquet with zstd.
//!
//! `cargo bench --bench queries -- FOLDER` reads the folder that `benches/sql.py` fills. Each time is the fastest of
//! several runs from the page cache, and the answers must be equal.

use std::sync::Arc;
use std::time::Instant;

use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::prelude::{ParquetReadOptions, SessionContext};
use newchunk_datafusion::StoreTable;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const QUERIES: &str = include_str!("../../../benches/queries.sql");
const RUNS: usize = 5;

async fn timed(context: &SessionContext, query: &str) -> Result<(f64, String)> {
    let start = Instant::now();
    let batches = context.sql(query).await?.collect().await?;
    Ok((start.elapsed().as_secs_f64(), pretty_format_batches(&batches)?.to_string()))
}

#[tokio::main]
async fn main() -> Result<()> {
    let folder = std::env::args().nth(1).filter(|folder| folder != "--bench");
    let folder = folder.ok_or_else(|| exec_datafusion_err!("name the folder that benches/sql.py has filled"))?;
    let (ours, parquet) = (SessionContext::new(), SessionContext::new());
    for name in ["lineitem", "orders", "customer", "part"] {
        ours.register_table(name, Arc::new(StoreTable::open(format!("{folder}/{name}.nck"))?))?;
        parquet.register_parquet(name, format!("{folder}/{name}.parquet"), ParquetReadOptions::default()).await?;
    }
    println!("{:<16}{:>12}{:>12}{:>8}", "ms", "Parquet", "newchunk", "ratio");
    let mut ratios = Vec::new();
    for (label, query) in QUERIES.split("-- ").filter_map(|part| part.split_once('\n')) {
        let (mut our_best, mut their_best) = (f64::MAX, f64::MAX);
        // The formats take turns, so that a busy moment does not fall on one alone.
        for _ in 0..RUNS {
            let ((our_time, answer), (their_time, expected)) =
                (timed(&ours, query).await?, timed(&parquet, query).await?);
            assert_eq!(answer, expected, "{label}");
            (our_best, their_best) = (our_best.min(our_time), their_best.min(their_time));
        }
        ratios.push(our_best / their_best);
        println!("{label:<16}{:>12.1}{:>12.1}{:>8.2}", their_best * 1e3, our_best * 1e3, our_best / their_best);
    }
    println!("{:<40}{:>8.2}", "geometric mean", ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64));
    Ok(())
}
