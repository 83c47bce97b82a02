//! The one way in which rows are chosen and read: a description, a plan, and batches.

mod aggregate;
mod append;
mod batches;
mod frames;
mod partition;
mod plan;
mod typed;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use aggregate::Aggregate;
pub(crate) use batches::Batch;
#[cfg(feature = "arrow-60")]
pub(crate) use batches::{BatchColumn, BatchStream, ChunkRows};
pub use frames::Frames;
pub use partition::Partition;
use plan::ScanPlan;

use super::selection::Selection;
use super::{Filter, Frame, FrameBuilder, NanOrder, PieceSource, Pushdown, ScanCounter};
use crate::{Result, Schema, Value, threads};

/// A description of rows and columns to read. Nothing is checked or read until it runs.
///
/// A scan passes over row groups whose statistics rule out a match, tests the values of a dictionary rather than each
/// row, and decodes the other columns only where rows match. It works on a few row groups at a time, in parallel.
///
/// ```
/// use newchunk::{Column, Frame, col};
///
/// let frame = Frame::new([Column::from_slice("id", &[1, 2, 3])?, Column::from_slice("temp", &[9.5, 31.0, 33.5])?])?;
/// let scan = frame.scan().columns(["id"]).filter(col("temp").gt(30));
/// assert_eq!(scan.row_numbers()?, [1, 2]);
/// for part in scan {
///     assert_eq!(part?.column("id")?.to_vec::<i32>()?, [Some(2), Some(3)]);
/// }
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "a scan does nothing until it runs"]
pub struct Scan {
    source: Arc<dyn PieceSource>,
    spec: ScanSpec,
    counter: Option<ScanCounter>,
    /// False for a partition.
    uses_pool: bool,
}

/// Which rows and columns a scan gives: all that another process needs to repeat it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ScanSpec {
    columns: Option<Arc<[String]>>,
    rows: Option<Range<u64>>,
    take: Option<Arc<Vec<u64>>>,
    filter: Option<Filter>,
    hint: Option<Filter>,
    limit: Option<u64>,
    is_reversed: bool,
    skipping: bool,
}

fn and(earlier: Option<Filter>, filter: Filter) -> Option<Filter> {
    earlier.into_iter().chain([filter]).reduce(Filter::and)
}

impl Frame {
    /// Starts a scan of all rows and columns.
    pub fn scan(&self) -> Scan {
        Scan::new(self.source())
    }

    /// The value of each column in a row.
    pub fn row(&self, row: u64) -> Result<Vec<Value>> {
        self.layout().locate(row).map_err(|error| self.as_source().locate_error(error))?;
        if self.as_source().is_remote() {
            return self.scan().take([row]).iter_rows().next().unwrap_or_else(|| Ok(Vec::new()));
        }
        (0..self.schema().len()).map(|index| self.column_at(index).value(row)).collect()
    }
}

impl Scan {
    pub(crate) fn new(source: Arc<dyn PieceSource>) -> Self {
        Self { source, spec: ScanSpec { skipping: true, ..ScanSpec::default() }, counter: None, uses_pool: true }
    }

    pub(crate) fn source(&self) -> &Arc<dyn PieceSource> {
        &self.source
    }

    /// Reads only these columns, in this order. A filter may still use the others.
    pub fn columns(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            spec: ScanSpec {
                columns: Some(names.into_iter().map(|name| name.as_ref().to_owned()).collect()),
                ..self.spec
            },
            ..self
        }
    }

    /// Reads only rows in this range, which must not reach past the end.
    pub fn rows(self, rows: Range<u64>) -> Self {
        Self { spec: ScanSpec { rows: Some(rows), ..self.spec }, ..self }
    }

    /// Reads only these rows, in this order and with their repeats.
    pub fn take(self, rows: impl IntoIterator<Item = u64>) -> Self {
        Self { spec: ScanSpec { take: Some(Arc::new(rows.into_iter().collect())), ..self.spec }, ..self }
    }

    /// Reads only the rows for which this filter, and every earlier one, is true.
    pub fn filter(self, filter: Filter) -> Self {
        Self { spec: ScanSpec { filter: and(self.spec.filter, filter), ..self.spec }, ..self }
    }

    /// Leaves out whole row groups in which this filter cannot be true, and tests no row.
    ///
    /// It is for a query engine that applies its own predicate afterwards. Since engines differ on NaN, a comparison
    /// never rules out a group that holds one.
    pub fn skip_by(self, filter: Filter) -> Self {
        Self { spec: ScanSpec { hint: and(self.spec.hint, filter), ..self.spec }, ..self }
    }

    /// Says how much of a query engine's predicate this table can take over. It never fails: what the scan would refuse
    /// is left to the engine. Whether the answer is exact depends on the columns' types, and not on their values.
    ///
    /// ```
    /// use newchunk::{Column, Frame, NanOrder, col};
    ///
    /// let scan = Frame::new([Column::from_slice("temp", &[9.5, f64::NAN, 33.5])?])?.scan();
    /// assert!(!scan.pushdown(&(col("temp") * 2).lt(30), NanOrder::Greatest).is_exact);
    ///
    /// let above = scan.pushdown(&col("temp").gt(30), NanOrder::Greatest);
    /// assert!(above.is_exact);
    /// assert_eq!(scan.filter(above.filter.unwrap()).row_numbers()?, [1, 2]);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn pushdown(&self, predicate: &Filter, nans: NanOrder) -> Pushdown {
        Pushdown::of(predicate, nans, &*self.source)
    }

    /// Gives only the first `count` of the rows that are chosen, and then stops reading.
    pub fn limit(self, count: u64) -> Self {
        Self { spec: ScanSpec { limit: Some(count), ..self.spec }, ..self }
    }

    /// Whether to give the rows last to first. A limit counts from that end too, whichever call came first.
    pub fn reverse(self, is_reversed: bool) -> Self {
        Self { spec: ScanSpec { is_reversed, ..self.spec }, ..self }
    }

    /// Whether to use statistics and indexes, as it does by default. A filter gives the same rows either way.
    pub fn skipping(self, skipping: bool) -> Self {
        Self { spec: ScanSpec { skipping, ..self.spec }, ..self }
    }

    /// Adds the scan's work to a counter.
    pub fn counter(self, counter: &ScanCounter) -> Self {
        Self { counter: Some(counter.clone()), ..self }
    }

    /// The position in the source of each column that is read.
    pub(crate) fn positions(&self) -> Result<Vec<usize>> {
        let schema = self.source.schema();
        let Some(names) = &self.spec.columns else { return Ok((0..schema.len()).collect()) };
        names.iter().map(|name| schema.index_of(name).map_err(|error| self.source.locate_error(error))).collect()
    }

    /// The columns that the scan gives.
    pub fn schema(&self) -> Result<Schema> {
        let schema = self.source.schema();
        if self.spec.columns.is_none() {
            return Ok(schema.clone());
        }
        let fields = self.positions()?.into_iter().map(|position| schema.fields()[position].clone());
        Ok(Schema::keeping_ids(fields.collect())?.with_metadata(schema.metadata().clone()))
    }

    /// The numbers of the rows that the scan gives. Only the filter's columns are read.
    pub fn row_numbers(&self) -> Result<Vec<u64>> {
        let selections = ScanPlan::new(self)?.map_selections(&|rows| Selection { opened: None, ..rows })?;
        let mut numbers = Vec::with_capacity(selections.iter().map(|rows| rows.len).sum());
        selections.iter().for_each(|rows| rows.append_row_numbers(self.source.layout(), &mut numbers));
        Ok(numbers)
    }

    /// How many rows the scan gives. Only the filter's columns are read.
    pub fn count(&self) -> Result<u64> {
        Ok(ScanPlan::new(self)?.map_selections(&|rows| rows.len as u64)?.iter().sum())
    }

    /// How many rows the scan gives, if that takes no reading.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn known_len(&self) -> Option<u64> {
        self.spec.filter.is_none().then(|| self.count().ok())?
    }

    /// Whether the scan gives every row, each with the number that it was written with.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn has_unmoved_rows(&self) -> bool {
        let is_in_order = self.spec.take.is_none() && !self.spec.is_reversed;
        is_in_order && self.source.has_unmoved_rows() && self.known_len() == Some(self.source.layout().len())
    }

    /// Copies the result into one frame of full row groups.
    pub fn to_frame(&self) -> Result<Frame> {
        self.build(FrameBuilder::new(self.schema()?).with_options(self.source.options()))
    }

    /// As [`Scan::to_frame`], with an empty builder of the scan's schema.
    pub(crate) fn build(&self, mut builder: FrameBuilder) -> Result<Frame> {
        for (position, column) in self.positions()?.into_iter().enumerate() {
            if let Some(labels) = super::Column::from_source(self.source.clone(), column).own_labels()? {
                builder = builder.with_labels(position, labels);
            }
        }
        self.on_its_threads(|| {
            builder.append_scan(self)?;
            builder.finish()
        })
    }

    /// Runs `work` with the pool or, for a partition, without it.
    fn on_its_threads<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.uses_pool { work() } else { threads::alone(work) }
    }
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut scan = f.debug_struct("Scan");
        scan.field("columns", &self.spec.columns).field("rows", &self.spec.rows).field("filter", &self.spec.filter);
        scan.field("limit", &self.spec.limit).field("is_reversed", &self.spec.is_reversed);
        scan.finish_non_exhaustive()
    }
}
