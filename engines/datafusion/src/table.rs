//! The `TableProvider`.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, Statistics};
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use newchunk::{Snapshot, Store};

use crate::edit::Edit;
use crate::insert::Insert;
use crate::scan::TableScan;
use crate::source::Source;
use crate::{external, filters, statistics};

/// A table of a store, for `SessionContext::register_table`.
///
/// Each query reads the store's last commit, and the same one however often it names the table. Each statement that
/// writes is one commit, or none if it fails or is cancelled.
///
/// Text is `Utf8View`, bytes are `BinaryView`, labels are a dictionary, and decimals have 128 bits or more. The columns
/// are those that the table had when this was made.
#[derive(Debug, Clone)]
pub struct StoreTable(Source);

impl StoreTable {
    /// The first table of the store at `path`, which may be a URL whose keys are in the environment.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Store::open(path).map_err(external)?)
    }

    /// The table of a handle. [`StoreOptions`](newchunk::StoreOptions) opens one at another table or an earlier version,
    /// for reading only, or with storage options.
    pub fn new(store: Store) -> Result<Self> {
        Source::new(store).map(Self).map_err(external)
    }

    /// Another table of the same store. A query that uses both reads them as of one commit.
    pub fn table_named(&self, name: &str) -> Result<Self> {
        self.0.table_named(name).map(Self).map_err(external)
    }

    /// The table as the handle last saw it, for the questions that come without a query.
    fn last_seen(&self) -> Result<Snapshot> {
        self.0.table_of(&self.0.store.snapshot()).map_err(external)
    }
}

#[async_trait]
impl TableProvider for StoreTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(statistics::of(&*self.last_seen().ok()?, &self.0.schema).ok()?.to_inexact())
    }

    fn supports_filters_pushdown(&self, predicates: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let scan = self.last_seen()?.scan();
        let support = |predicate: &&Expr| match filters::pushdown(&scan, &self.0.schema, predicate) {
            pushdown if pushdown.is_exact => TableProviderFilterPushDown::Exact,
            pushdown if pushdown.filter.is_some() || pushdown.skip_by.is_some() => TableProviderFilterPushDown::Inexact,
            _ => TableProviderFilterPushDown::Unsupported,
        };
        Ok(predicates.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        predicates: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let all = &self.0.schema;
        let columns = projection.map_or_else(|| Ok(all.clone()), |chosen| all.project(chosen).map(Arc::new))?;
        let scan = TableScan::new(&self.0, session, columns, predicates, limit).map_err(external)?;
        Ok(DataSourceExec::from_data_source(scan))
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        mode: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(Insert { source: self.0.clone(), mode }), None)))
    }

    async fn delete_from(&self, session: &dyn Session, predicates: Vec<Expr>) -> Result<Arc<dyn ExecutionPlan>> {
        Edit::plan(&self.0, session, predicates, None)
    }

    async fn update(
        &self,
        session: &dyn Session,
        assignments: Vec<(String, Expr)>,
        predicates: Vec<Expr>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Edit::plan(&self.0, session, predicates, Some(assignments))
    }

    async fn truncate(&self, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        Edit::plan(&self.0, session, Vec::new(), None)
    }
}
