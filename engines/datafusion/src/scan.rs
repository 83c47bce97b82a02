//! Reads a snapshot on DataFusion's threads.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::datasource::source::DataSource;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};
use futures::{StreamExt, TryStreamExt, stream};
use newchunk::interop::arrow::ToArrow;
use newchunk::{ScanCounter, Snapshot};

use crate::source::Source;
use crate::{external, filters, statistics};

/// The row groups are dealt out to the partitions in turn, so that a filter on a range leaves work for all of them.
#[derive(Debug)]
pub struct TableScan {
    /// Keeps the snapshot for the query's other scans.
    _snapshot: Arc<Snapshot>,
    description: String,
    columns: SchemaRef,
    groups: Vec<ToArrow>,
    partitions: usize,
    statistics: Statistics,
    counter: ScanCounter,
    metrics: ExecutionPlanMetricsSet,
    chunks_decoded: Count,
    groups_skipped: Count,
}

impl TableScan {
    pub fn new(
        source: &Source,
        session: &dyn Session,
        columns: SchemaRef,
        predicates: &[Expr],
        limit: Option<usize>,
    ) -> newchunk::Result<Self> {
        let (snapshot, counter) = (source.snapshot_for(session)?, ScanCounter::default());
        let table = source.table_of(&snapshot)?;
        let mut scan = table.scan().counter(&counter);
        let mut description = source.store.path().display().to_string();
        for predicate in predicates {
            // With the types that it was planned for, a predicate is as exact as DataFusion was told.
            source.reader(table.scan(), &source.columns_of([predicate]))?;
            scan = filters::narrowed(scan, &source.schema, predicate).0;
            description += &format!(", filter={predicate}");
        }
        // With a filter a limit would allow just one partition. The streams are lazy, and DataFusion drops them in time.
        let limit = limit.filter(|_| predicates.is_empty());
        if let Some(limit) = limit {
            scan = scan.limit(limit as u64);
            description += &format!(", limit={limit}");
        }
        let groups = source.reader(scan, &columns)?.partitions(usize::MAX)?;
        let mut statistics = statistics::of(&table, &columns)?;
        if !predicates.is_empty() {
            let kept = f64::from(session.config_options().optimizer.default_filter_selectivity.get()) / 100.0;
            statistics = statistics.to_inexact();
            statistics.num_rows = statistics.num_rows.with_estimated_selectivity(kept);
            statistics.total_byte_size = statistics.total_byte_size.with_estimated_selectivity(kept);
        } else if let Some(limit) = limit {
            statistics = statistics.to_inexact();
            statistics.num_rows = statistics.num_rows.map(|rows| rows.min(limit));
        }
        let metrics = ExecutionPlanMetricsSet::new();
        Ok(Self {
            _snapshot: snapshot,
            description,
            columns,
            partitions: groups.len().min(session.config().target_partitions()).max(1),
            groups,
            statistics,
            counter,
            chunks_decoded: MetricBuilder::new(&metrics).global_counter("chunks_decoded"),
            groups_skipped: MetricBuilder::new(&metrics).global_counter("groups_skipped"),
            metrics,
        })
    }
}

/// The same arrays under the schema that was planned, whose metadata may differ.
pub fn with_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), batch.columns().to_vec(), &options)?)
}

impl DataSource for TableScan {
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let groups = Vec::from_iter(self.groups.iter().skip(partition).step_by(self.partitions).cloned());
        let read = |group: ToArrow| async move {
            // A run of groups without a match gives no batch, and must not keep a query from being cancelled.
            tokio::task::yield_now().await;
            group.read_all().map(|batches| stream::iter(batches).map(Result::Ok)).map_err(external)
        };
        let columns = self.columns.clone();
        let batches =
            stream::iter(groups).then(read).try_flatten().map(move |batch: Result<_>| with_schema(&batch?, &columns));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.columns.clone(), batches)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "newchunk={}, partitions={}", self.description, self.partitions)
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.partitions)
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.columns.clone())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let mut statistics = self.statistics.clone();
        if partition.is_some() && self.partitions > 1 {
            statistics = statistics.to_inexact();
            statistics.num_rows = statistics.num_rows.map(|rows| rows.div_ceil(self.partitions));
            statistics.total_byte_size = statistics.total_byte_size.map(|bytes| bytes / self.partitions);
        }
        Ok(Arc::new(statistics))
    }

    fn metrics(&self) -> ExecutionPlanMetricsSet {
        let totals = [
            (&self.chunks_decoded, self.counter.chunks_decoded()),
            (&self.groups_skipped, self.counter.groups_skipped()),
        ];
        for (shown, total) in totals {
            shown.add((total as usize).saturating_sub(shown.value()));
        }
        self.metrics.clone()
    }

    fn with_fetch(&self, _: Option<usize>) -> Option<Arc<dyn DataSource>> {
        None
    }

    fn fetch(&self) -> Option<usize> {
        None
    }

    fn try_swapping_with_projection(&self, _: &ProjectionExprs) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
