//! Imports each given table and exports it again, and reports the time for a row and the most heap in use.
//!
//! `cargo bench --bench import_export -- sf1/lineitem.parquet sf10/lineitem.parquet`

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use newchunk::interop::{ExportOptions, ImportOptions, export, import};
use newchunk::{Result, Store};

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

fn count(freed: usize, taken: usize) {
    PEAK.fetch_max(IN_USE.fetch_add(taken, Relaxed) + taken, Relaxed);
    IN_USE.fetch_sub(freed, Relaxed);
}

// SAFETY: each call goes to the system's allocator with the caller's own arguments.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(layout.size(), size);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn measure(step: &str, work: impl FnOnce() -> Result<u64>) -> Result<()> {
    PEAK.store(IN_USE.load(Relaxed), Relaxed);
    let start = Instant::now();
    let rows = work()?;
    let (seconds, peak) = (start.elapsed().as_secs_f64(), PEAK.load(Relaxed) >> 20);
    println!(
        "  {step:<16}{rows:>12} rows{seconds:>9.2} s{:>9.0} ns a row{peak:>6} MiB of heap",
        seconds * 1e9 / rows as f64
    );
    Ok(())
}

fn main() -> Result<()> {
    let inputs: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    if inputs.is_empty() {
        println!("name the tables to import: cargo bench --bench import_export -- FILE...");
    }
    for input in inputs {
        println!("{input}");
        let folder = tempfile::tempdir()?;
        let store = folder.path().join("table.nck");
        measure("import", || import(&[(&input).into()], &store, &ImportOptions::default()))?;
        for extension in ["parquet", "arrow", "csv"] {
            let output = store.with_extension(extension);
            let work = || export(Store::open(&store)?.snapshot().scan(), &(&output).into(), &ExportOptions::default());
            measure(&format!("export {extension}"), work)?;
            std::fs::remove_file(output)?;
        }
    }
    Ok(())
}
