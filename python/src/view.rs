//! Reading a table as of one snapshot, or one moment of a transaction.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::SchemaRef;
use newchunk::interop::arrow::{self, ArrowOptions, ToArrow};
use newchunk::{DType, Frame, NanOrder, Result, ScanCounter, StoreOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyCapsule, PyDict};

use crate::arrow_out::BatchStream;
use crate::error::OrRaise;
use crate::filter::{self, Filter};
use crate::places::{self, Storage};
use crate::read_ahead::ReadAhead;
use crate::{arguments, arrow_out, keys, value, work};

/// A long read looks for Ctrl-C after about this many values. Threads wait for each other there, so it is not smaller.
const VALUES_AT_ONCE: u64 = 1 << 25;

/// What a take needs besides the rows. Keeping it leaves a take of one row little to do but decode.
struct Taker {
    columns: Option<Vec<String>>,
    reader: ToArrow,
    schema: Py<PyAny>,
}

#[pyclass(frozen, module = "newchunk._native")]
pub struct View {
    frame: Frame,
    counter: ScanCounter,
    /// Locked only while the GIL is held, so that no fork finds it locked.
    last_taker: Mutex<Option<Arc<Taker>>>,
}

impl View {
    pub fn new(frame: Frame, counter: ScanCounter) -> Self {
        Self { frame, counter, last_taker: Mutex::new(None) }
    }

    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    fn columns(&self, columns: Option<&[String]>) -> newchunk::Scan {
        columns.into_iter().fold(self.frame.scan(), |scan, names| scan.columns(names))
    }

    fn taker(&self, py: Python<'_>, columns: Option<Vec<String>>) -> PyResult<Arc<Taker>> {
        let last = || self.last_taker.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(taker) = last().as_ref().filter(|taker| taker.columns == columns) {
            return Ok(taker.clone());
        }
        let reader = work::run(py, || ToArrow::new(self.columns(columns.as_deref()), &ArrowOptions::default()))?;
        let schema = arrow_out::schema(py, reader.take_schema())?.unbind();
        let taker = Arc::new(Taker { columns, reader, schema });
        let _dropped_outside_the_lock = last().replace(taker.clone());
        Ok(taker)
    }

    /// Cuts `rows` between row groups, into parts of about [`VALUES_AT_ONCE`].
    fn slabs(&self, rows: Range<u64>, columns: usize) -> Vec<Range<u64>> {
        let slab_rows = VALUES_AT_ONCE / columns.max(1) as u64;
        let (mut slabs, mut start) = (Vec::new(), rows.start);
        if rows.end - rows.start > slab_rows {
            for boundary in self.frame.group_boundaries() {
                if boundary > start + slab_rows && boundary < rows.end {
                    slabs.push(std::mem::replace(&mut start, boundary)..boundary);
                }
            }
        }
        slabs.push(start..rows.end);
        slabs
    }
}

#[pymethods]
impl View {
    fn __len__(&self) -> usize {
        self.frame.len() as usize
    }

    /// The name of each column, and of its type.
    fn types(&self) -> Vec<(String, String)> {
        self.frame.schema().fields().iter().map(|field| (field.name().into(), field.dtype().to_string())).collect()
    }

    fn schema(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let taker = self.taker(py, None)?;
        let whole = taker.reader.schema();
        if whole == taker.reader.take_schema() {
            return Ok(taker.schema.clone_ref(py));
        }
        Ok(arrow_out::schema(py, whole)?.unbind())
    }

    /// The columns that hold pandas' index.
    fn index_columns(&self) -> Vec<String> {
        arrow::index_columns(self.frame.schema())
    }

    fn key(&self) -> Vec<&str> {
        self.frame.key()
    }

    fn indexes(&self) -> Vec<&str> {
        self.frame.indexes()
    }

    /// The rows that have some keys, which come as a list or array for each column of the key.
    fn get<'py>(
        &self,
        py: Python<'py>,
        key_columns: Vec<Bound<'py, PyAny>>,
        columns: Option<Vec<String>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (keys, taker) = (keys::keys(&key_columns)?, self.taker(py, columns)?);
        let rows = |keys| Ok(Vec::from_iter(self.frame.rows_by_key(keys)?.into_iter().flatten()));
        let batches = work::run(py, || rows(&keys[..]).and_then(|rows| take(&taker.reader, &rows)))?;
        arrow_out::table(taker.schema.bind(py), batches)
    }

    fn group_boundaries(&self) -> Vec<u64> {
        self.frame.group_boundaries()
    }

    fn counts(&self) -> (u64, u64) {
        (self.counter.chunks_decoded(), self.counter.groups_skipped())
    }

    fn take<'py>(&self, rows: &Bound<'py, PyAny>, columns: Option<Vec<String>>) -> PyResult<Bound<'py, PyAny>> {
        let (py, rows) = (rows.py(), arguments::rows(rows, self.frame.len())?);
        let taker = self.taker(py, columns)?;
        let batches = work::run(py, || take(&taker.reader, &rows))?;
        arrow_out::table(taker.schema.bind(py), batches)
    }

    #[pyo3(signature = (columns=None, condition=None, rows=None, skip_by=None, string_view=false))]
    fn scan(
        &self,
        columns: Option<Vec<String>>,
        condition: Option<&Filter>,
        rows: Option<&Bound<'_, PyAny>>,
        skip_by: Option<&Filter>,
        string_view: bool,
    ) -> PyResult<Scan> {
        let mut scan = self.columns(columns.as_deref()).counter(&self.counter);
        if let Some(condition) = condition {
            scan = scan.filter(condition.0.clone());
        }
        if let Some(condition) = skip_by {
            scan = scan.skip_by(condition.0.clone());
        }
        let mut run = Some(0..self.frame.len());
        if let Some(rows) = rows {
            run = arguments::run_of_rows(rows).filter(|run| run.end <= self.frame.len());
            scan = match run.clone() {
                Some(run) => scan.rows(run),
                None => scan.take(arguments::rows(rows, self.frame.len())?),
            };
        }
        let width = columns.map_or(self.frame.schema().len(), |names| names.len());
        let slabs = run.map(|run| self.slabs(run, width)).filter(|slabs| slabs.len() > 1);
        let parts = slabs.map(|slabs| slabs.into_iter().map(|slab| scan.clone().rows(slab)).collect());
        Ok(Scan { scan, parts, options: ArrowOptions::default().with_string_view(string_view), reads_ahead: false })
    }

    /// Of an engine's condition: the filter, the filter to skip by, and whether the first is exact.
    #[pyo3(signature = (condition, nan_is_greatest=false))]
    fn pushdown(
        &self,
        condition: &Bound<'_, PyAny>,
        nan_is_greatest: bool,
    ) -> PyResult<(Option<Filter>, Option<Filter>, bool)> {
        let nans = if nan_is_greatest { NanOrder::Greatest } else { NanOrder::Unordered };
        Ok(match filter::pushdown(&self.frame.scan(), condition, nans)? {
            Some(pushdown) => (pushdown.filter.map(Filter), pushdown.skip_by.map(Filter), pushdown.is_exact),
            None => (None, None, false),
        })
    }

    fn rollups<'py>(&self, py: Python<'py>, column: &str) -> PyResult<Bound<'py, PyDict>> {
        let column = self.frame.column(column).or_raise()?;
        let dtype = column.dtype().clone();
        let rollups = work::run_aside(py, move || column.rollups())?;
        let figures = PyDict::new(py);
        for (name, count) in [
            ("count", rollups.count()),
            ("na_count", rollups.na_count()),
            ("nan_count", rollups.nan_count()),
            ("zero_count", rollups.zero_count()),
            ("infinity_count", rollups.infinity_count()),
        ] {
            figures.set_item(name, count)?;
        }
        for (name, bound) in [("min", rollups.min()), ("max", rollups.max())] {
            figures.set_item(name, value::to_python(py, bound.cloned().unwrap_or_default(), &dtype)?)?;
        }
        for (name, moment) in [("sum", rollups.sum()), ("mean", rollups.mean()), ("std_dev", rollups.std_dev())] {
            figures.set_item(name, moment)?;
        }
        if let Some(exact) = rollups.integer_sum() {
            figures.set_item("sum", exact)?;
        }
        Ok(figures)
    }

    /// The counts and the edges.
    fn histogram(&self, py: Python<'_>, column: &str, bins: usize) -> PyResult<(Vec<u64>, Vec<f64>)> {
        let column = self.frame.column(column).or_raise()?;
        let histogram = work::run_aside(py, move || column.histogram(bins))?;
        Ok((histogram.counts().to_vec(), histogram.edges().to_vec()))
    }
}

fn take(reader: &ToArrow, rows: &[u64]) -> Result<Vec<arrow_array::RecordBatch>> {
    let at_once = (VALUES_AT_ONCE as usize).div_ceil(reader.schema().fields().len().max(1));
    in_parts(rows.chunks(at_once), |rows| reader.take(rows))
}

/// Joins what `read` gives for each part, and looks for Ctrl-C between them.
fn in_parts<P, T>(parts: impl Iterator<Item = P>, read: impl Fn(P) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for part in parts {
        work::check_signals()?;
        match read(part)? {
            first if all.is_empty() => all = first,
            mut more => all.append(&mut more),
        }
    }
    Ok(all)
}

/// Chosen rows and columns, which can be read any number of times.
#[pyclass(frozen, module = "newchunk._native")]
#[derive(Clone)]
pub struct Scan {
    scan: newchunk::Scan,
    /// The same rows in several steps, if they are many.
    parts: Option<Vec<newchunk::Scan>>,
    options: ArrowOptions,
    /// Whether a stream is for an engine, which has work of its own to do on each batch.
    reads_ahead: bool,
}

impl Scan {
    pub fn of(scan: newchunk::Scan) -> Self {
        Self { scan, parts: None, options: ArrowOptions::default(), reads_ahead: false }
    }

    fn start(&self, py: Python<'_>) -> PyResult<(SchemaRef, BatchStream)> {
        work::run(py, || {
            let reader = self.reader(&self.scan)?;
            let batches: BatchStream =
                if self.reads_ahead { Box::new(ReadAhead::new(&reader)?) } else { Box::new(reader.batches()?) };
            Ok((reader.schema().clone(), batches))
        })
    }

    fn reader(&self, scan: &newchunk::Scan) -> Result<ToArrow> {
        ToArrow::new(scan.clone(), &self.options)
    }
}

/// Some columns of what [`Scan::partition`] named, without the row groups that an engine's condition rules out.
#[pyfunction]
pub fn open_partition(
    partition: &[u8],
    mapped: bool,
    columns: Vec<String>,
    condition: &Bound<'_, PyAny>,
    storage: Storage,
) -> PyResult<Scan> {
    let options = StoreOptions::new().mapped(mapped).storage(places::options(storage));
    let partition = work::run(condition.py(), || options.open_partition(partition))?;
    let mut scan = partition.scan().columns(columns);
    if let Some(hint) = filter::pushdown(&scan, condition, NanOrder::Unordered)?.and_then(|pushdown| pushdown.skip_by) {
        scan = scan.skip_by(hint);
    }
    Ok(Scan::of(scan))
}

#[pymethods]
impl Scan {
    /// The same scan with a limit, or from the last row to the first.
    fn ordered(&self, limit: Option<i128>, reverse: bool) -> PyResult<Self> {
        let mut scan = self.scan.clone().reverse(reverse);
        let mut parts = self.parts.clone();
        if let Some(limit) = limit {
            let negative = |_| PyValueError::new_err(format!("limit cannot be {limit}"));
            scan = scan.limit(limit.min(u64::MAX.into()).try_into().map_err(negative)?);
            parts = None;
        } else if reverse {
            parts = parts.map(|parts| parts.into_iter().rev().map(|part| part.reverse(true)).collect());
        }
        Ok(Self { scan, parts, ..self.clone() })
    }

    fn for_engine(&self, narrow_decimals: bool) -> Self {
        Self { options: ArrowOptions::for_engine(narrow_decimals), ..self.reading_ahead() }
    }

    fn reading_ahead(&self) -> Self {
        Self { reads_ahead: true, ..self.clone() }
    }

    /// The whole scan as the bytes of one partition, for another process.
    fn partition<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &work::run(py, || self.scan.partitions(1)?[0].to_bytes())?))
    }

    fn read_all<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (schema, batches) = work::run(py, || {
            let whole = self.reader(&self.scan)?;
            let batches = match &self.parts {
                Some(parts) => in_parts(parts.iter(), |part| self.reader(part)?.read_all())?,
                None => whole.read_all()?,
            };
            Ok((whole.schema().clone(), batches))
        })?;
        arrow_out::table(&arrow_out::schema(py, &schema)?, batches)
    }

    /// The numbers of the rows, as `int64` bytes.
    fn row_numbers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyByteArray>> {
        let parts = self.parts.as_deref().unwrap_or(std::slice::from_ref(&self.scan));
        let rows = work::run(py, || in_parts(parts.iter(), newchunk::Scan::row_numbers))?;
        Ok(PyByteArray::new(py, bytemuck::cast_slice(&rows)))
    }

    fn aggregate<'py>(&self, py: Python<'py>, column: String, function: &str) -> PyResult<Bound<'py, PyAny>> {
        let (scan, aggregate) = (self.scan.clone().columns([&column]), function.parse().or_raise()?);
        let dtype = scan.schema().or_raise()?.fields()[0].dtype().clone();
        let value = work::run_aside(py, move || scan.aggregate(&column, aggregate))?;
        // A sum has more digits than its column.
        let dtype = match dtype {
            DType::Decimal128 { scale, .. } => DType::Decimal128 { precision: 38, scale },
            DType::Decimal256 { scale, .. } => DType::Decimal256 { precision: 76, scale },
            other => other,
        };
        value::to_python(py, value, &dtype)
    }

    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        let parts = self.parts.as_deref().unwrap_or(std::slice::from_ref(&self.scan));
        let counts = work::run(py, || in_parts(parts.iter(), |part| Ok(vec![part.count()?])))?;
        Ok(counts.iter().sum())
    }

    fn batches(&self, py: Python<'_>) -> PyResult<Batches> {
        let (schema, batches) = self.start(py)?;
        Ok(Batches {
            schema: arrow_out::schema(py, &schema)?.unbind(),
            batches: Mutex::new(batches),
            process: std::process::id(),
        })
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // Only the package holds a scan, and it asks for no other schema.
        drop(requested_schema);
        self.stream(py)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (schema, batches) = self.start(py)?;
        arrow_out::stream(py, schema, batches)
    }
}

/// An iterator of `pyarrow.RecordBatch`.
#[pyclass(frozen, module = "newchunk._native")]
pub struct Batches {
    #[pyo3(get)]
    schema: Py<PyAny>,
    batches: Mutex<BatchStream>,
    process: u32,
}

#[pymethods]
impl Batches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        // A consumer in C, such as `read_all`, never returns to the interpreter between batches.
        py.check_signals()?;
        if self.process != std::process::id() && self.batches.try_lock().is_err() {
            return Err(PyValueError::new_err("another thread is using this reader, or was when the process forked"));
        }
        let next =
            work::run(py, || self.batches.lock().ok().map(|mut batches| batches.next().transpose()).transpose())?;
        let next = next.ok_or_else(|| PyValueError::new_err("this reader has failed"))?;
        next.map(|batch| arrow_out::batch(self.schema.bind(py), batch)).transpose()
    }
}
