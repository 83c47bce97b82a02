//! Scans as record batches.

use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{ArrowError, Fields, SchemaRef};

use super::descriptions;
use super::plan::{FieldPlan, Target};
use crate::Result;
use crate::frame::{self, Batch, BatchColumn, Column, Scan};

/// How columns come out as Arrow arrays.
#[derive(Debug, Clone, Default)]
pub struct ArrowOptions {
    target: Target,
}

impl ArrowOptions {
    /// Gives columns of text and bytes as views, whatever type they were written with. Repeated values are then
    /// decoded once rather than copied into every row. Nested and categorical text keeps its type.
    #[must_use]
    pub fn with_string_view(self, string_view: bool) -> Self {
        let target = match self.target {
            Target::Engine { narrows_decimals, .. } => Target::Engine { narrows_decimals, has_views: string_view },
            _ if string_view => Target::Views,
            _ => Target::Exact,
        };
        Self { target }
    }

    /// The same values in the types that a query engine is quick on and can filter, whatever they were written with.
    ///
    /// Text that is stored as a short dictionary comes as one, with entries of its own in each batch. So do labels,
    /// unless there are thousands. No other column has views, runs or a dictionary. With `narrows_decimals`, a column of
    /// decimals of up to 18 digits is `Decimal64`.
    ///
    /// Followed by [`with_string_view`](Self::with_string_view), text comes as views and labels as a dictionary, so that
    /// no type depends on the values.
    pub fn for_engine(narrows_decimals: bool) -> Self {
        Self { target: Target::Engine { narrows_decimals, has_views: false } }
    }
}

/// A [`Scan`] whose rows come out as record batches, with the Arrow types that were written.
///
/// It can be read any number of times, and clones are cheap. Keeping one saves working out the types for each take.
#[derive(Clone)]
pub struct ToArrow {
    scan: Scan,
    schema: SchemaRef,
    take_schema: Option<SchemaRef>,
    plans: Arc<[FieldPlan]>,
}

impl ToArrow {
    /// Works out the Arrow types of the scan's columns.
    pub fn new(scan: Scan, options: &ArrowOptions) -> Result<Self> {
        Self::for_target(scan, options.target)
    }

    pub(crate) fn for_target(scan: Scan, target: Target) -> Result<Self> {
        let column = |position| Column::from_source(scan.source().clone(), position);
        let columns: Vec<Column> = scan.positions()?.into_iter().map(column).collect();
        let plans: Arc<[FieldPlan]> =
            columns.iter().map(|column| FieldPlan::new(column, target)).collect::<Result<_>>()?;
        let fields: Fields = plans.iter().map(|plan| plan.field.clone()).collect();
        let schema = arrow_schema::Schema::new_with_metadata(fields, descriptions::of_scan(&scan, &columns, &plans)?);
        let take_schema = descriptions::for_takes(&schema).map(Arc::new);
        Ok(Self { scan, schema: Arc::new(schema), take_schema, plans })
    }

    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The schema of taken rows. It differs only where pandas' metadata has an index that goes by position.
    #[doc(hidden)]
    pub fn take_schema(&self) -> &SchemaRef {
        self.take_schema.as_ref().unwrap_or(&self.schema)
    }

    /// Decodes all the rows, in parallel: one batch for each row group that has any.
    pub fn read_all(&self) -> Result<Vec<RecordBatch>> {
        self.read(self.scan.clone(), &self.schema)
    }

    /// Decodes the rows with these numbers, in this order, as [`Scan::take`] picks them. They come as one batch unless
    /// their text is too long for one.
    pub fn take(&self, rows: &[u64]) -> Result<Vec<RecordBatch>> {
        self.read(self.scan.clone().take(rows.iter().copied()), self.take_schema())
    }

    /// One reader for each of the scan's [partitions](Scan::partitions), with this schema and the same dictionaries. Each
    /// decodes on the thread that asks.
    pub fn partitions(&self, count: usize) -> Result<Vec<Self>> {
        Ok(self
            .scan
            .partitions(count)?
            .iter()
            .map(|partition| Self { scan: partition.scan(), ..self.clone() })
            .collect())
    }

    /// Decodes the rows as they are asked for, a few row groups at a time.
    pub fn batches(&self) -> Result<Batches> {
        let plans = self.plans.clone();
        let arrays = self.scan.clone().batches(move |cells: &BatchColumn<'_>| plans[cells.position()].read(cells))?;
        Ok(Batches { schema: self.schema.clone(), arrays })
    }

    fn read(&self, scan: Scan, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let batches = scan.all_batches(|cells: &BatchColumn<'_>| self.plans[cells.position()].read(cells))?;
        batches.into_iter().map(|batch| record_batch(schema, batch)).collect()
    }
}

fn record_batch(schema: &SchemaRef, batch: Batch<ArrayRef>) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.len));
    Ok(RecordBatch::try_new_with_options(schema.clone(), batch.columns, &options)?)
}

impl fmt::Debug for ToArrow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToArrow").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// The record batches of a scan, from [`ToArrow::batches`]. It ends after an error.
pub struct Batches {
    schema: SchemaRef,
    arrays: frame::BatchStream<ArrayRef>,
}

impl Batches {
    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The same batches for Arrow's own interfaces. An [`Error`](crate::Error) becomes an `ExternalError`.
    pub fn into_reader(self) -> impl RecordBatchReader + Send + 'static {
        let schema = self.schema.clone();
        RecordBatchIterator::new(
            self.map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into()))),
            schema,
        )
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.arrays.next()?.and_then(|batch| record_batch(&self.schema, batch)))
    }
}

impl fmt::Debug for Batches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").field("schema", &self.schema).finish_non_exhaustive()
    }
}
