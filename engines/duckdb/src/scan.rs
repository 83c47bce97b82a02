//! Runs a scan on DuckDB's threads. Each takes the next row group that no other has, and decodes it itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use newchunk::interop::arrow::ToArrow;
use newchunk::interop::arrow::arrow_array::RecordBatch;
use newchunk::{Filter, NanOrder};

use crate::api::{self, Result, call, get};
use crate::bind::{self, Bound};
use crate::import::Importer;
use crate::sys;

/// What the threads of a scan share.
struct Work {
    partitions: Vec<ToArrow>,
    next: AtomicUsize,
}

struct Thread {
    importer: Importer,
    /// The partition that is being given out, and its batches that the importer has not had yet.
    partition: usize,
    batches: std::vec::IntoIter<RecordBatch>,
}

impl Work {
    fn new(bound: &Bound, columns: &[&String]) -> Result<Self> {
        let mut scan = bound.table.scan().columns(columns);
        if let Some(predicate) = bound.filters().iter().cloned().reduce(Filter::and) {
            let pushdown = scan.pushdown(&predicate, NanOrder::Greatest);
            scan = pushdown.filter.into_iter().fold(scan, newchunk::Scan::filter);
            scan = pushdown.skip_by.into_iter().fold(scan, newchunk::Scan::skip_by);
        }
        Ok(Self { partitions: bind::reader(scan)?.partitions(usize::MAX)?, next: AtomicUsize::new(0) })
    }
}

impl Thread {
    fn next_batch(&mut self, work: &Work) -> Result<Option<RecordBatch>> {
        while self.batches.len() == 0 {
            let index = work.next.fetch_add(1, Relaxed);
            let Some(partition) = work.partitions.get(index) else { return Ok(None) };
            (self.partition, self.batches) = (index, partition.read_all()?.into_iter());
        }
        Ok(self.batches.next())
    }
}

pub unsafe extern "C" fn start(
    info: sys::duckdb_v2_table_function_init_global_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: DuckDB's handles are valid during the callback, and the bind data is a `Bound`.
    unsafe {
        api::callback(error, || {
            let bound = &*get!(duckdb_v2_table_function_init_global_get_bind_data(info))?.cast::<Bound>();
            let mut columns = Vec::new();
            for index in 0..get!(duckdb_v2_table_function_init_global_get_column_count(info))? {
                let declared = get!(duckdb_v2_table_function_init_global_get_column_index(info, index))?;
                columns.push(&bound.columns[declared as usize]);
            }
            let work = Work::new(bound, &columns)?;
            call!(duckdb_v2_table_function_init_global_set_max_threads(info, work.partitions.len() as u64))?;
            call!(duckdb_v2_table_function_init_global_set_global_state(info, &mut api::state(work)))
        });
    }
}

pub unsafe extern "C" fn start_thread(
    info: sys::duckdb_v2_table_function_init_local_info_handle,
    context: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: as in `start`, and the global state is a `Work`. DuckDB drops a thread's state before its connection.
    unsafe {
        api::callback(error, || {
            let bound = &*get!(duckdb_v2_table_function_init_local_get_bind_data(info))?.cast::<Bound>();
            let work = &*get!(duckdb_v2_table_function_init_local_get_global_state(info))?.cast::<Work>();
            let importer = Importer::new(context, work.partitions[0].schema(), bound.path())?;
            let thread = Thread { importer, partition: 0, batches: Vec::new().into_iter() };
            call!(duckdb_v2_table_function_init_local_set_local_state(info, &mut api::state(thread)))
        });
    }
}

/// Leaves the output empty at the end.
pub unsafe extern "C" fn next_chunk(
    info: sys::duckdb_v2_table_function_exec_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: as in `start_thread`, and the local state is a `Thread`, which one thread uses at a time. All partitions
    // have one schema.
    unsafe {
        api::callback(error, || {
            let work = &*get!(duckdb_v2_table_function_exec_get_global_state(info))?.cast::<Work>();
            let thread = &mut *get!(duckdb_v2_table_function_exec_get_local_state(info))?.cast::<Thread>();
            let output = get!(duckdb_v2_table_function_exec_get_output_chunk(info))?;
            while !thread.importer.fill(output)? {
                let Some(batch) = thread.next_batch(work)? else { break };
                thread.importer.push(batch)?;
            }
            Ok(())
        });
    }
}

/// With this DuckDB keeps the rows in order, and yet reads in parallel.
pub unsafe extern "C" fn place_of_chunk(
    info: sys::duckdb_v2_table_function_partition_data_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: as in `next_chunk`.
    unsafe {
        api::callback(error, || {
            let thread = &*get!(duckdb_v2_table_function_partition_data_get_local_state(info))?.cast::<Thread>();
            call!(duckdb_v2_table_function_partition_data_set_batch_index(info, thread.partition as u64))
        });
    }
}

pub unsafe extern "C" fn progress(
    info: sys::duckdb_v2_table_function_progress_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: the global state is a `Work`, or null before the scan starts.
    unsafe {
        api::callback(error, || {
            let work = get!(duckdb_v2_table_function_progress_get_global_state(info))?.cast::<Work>().as_ref();
            let done = work.map_or(0.0, |work| work.next.load(Relaxed) as f64 / work.partitions.len() as f64);
            call!(duckdb_v2_table_function_progress_set_progress(info, done))
        });
    }
}
