//! The table behind a provider: its snapshot for each query, and its columns as DataFusion knows them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::logical_expr::Expr;
use newchunk::interop::arrow::{ArrowOptions, ToArrow};
use newchunk::{Error, Result, Scan, Snapshot, Store};

/// A session, and the nanosecond at which it started a query.
type QueryId = (String, i64);

#[derive(Debug, Clone)]
pub struct Source {
    pub store: Store,
    /// Absent for the handle's own table.
    pub name: Option<String>,
    pub schema: SchemaRef,
    /// The snapshots that plans hold. The tables of one handle share this.
    queries: Arc<Mutex<HashMap<QueryId, Weak<Snapshot>>>>,
}

fn options() -> ArrowOptions {
    // DataFusion would give narrow decimals other types and other overflows.
    ArrowOptions::for_engine(false).with_string_view(true)
}

impl Source {
    pub fn new(store: Store) -> Result<Self> {
        Self { store, name: None, schema: Arc::new(Schema::empty()), queries: Arc::default() }.described()
    }

    pub fn table_named(&self, name: &str) -> Result<Self> {
        Self { name: Some(name.to_owned()), ..self.clone() }.described()
    }

    fn described(self) -> Result<Self> {
        let reader = ToArrow::new(self.table_of(&self.store.refresh()?)?.scan(), &options())?;
        // The table's own metadata describes rows and columns that a query no longer has.
        Ok(Self { schema: Arc::new(Schema::new(reader.schema().fields().clone())), ..self })
    }

    pub fn table_of(&self, snapshot: &Snapshot) -> Result<Snapshot> {
        self.name.as_deref().map_or_else(|| Ok(snapshot.clone()), |name| snapshot.table_named(name))
    }

    /// The last commit when the query first asked, for as long as its plan holds on to the result.
    pub fn snapshot_for(&self, session: &dyn Session) -> Result<Arc<Snapshot>> {
        let latest = Arc::new(self.store.refresh()?);
        let started = session.execution_props().query_execution_start_time;
        let Some(started) = started.and_then(|time| time.timestamp_nanos_opt()) else { return Ok(latest) };
        let mut queries = self.queries.lock().unwrap_or_else(PoisonError::into_inner);
        queries.retain(|_, snapshot| snapshot.strong_count() > 0);
        let first = queries.entry((session.session_id().to_owned(), started)).or_default();
        Ok(first.upgrade().unwrap_or_else(|| {
            *first = Arc::downgrade(&latest);
            latest
        }))
    }

    /// Reads some of the columns, which must still have the types that a query was planned with.
    pub fn reader(&self, scan: Scan, columns: &Schema) -> Result<ToArrow> {
        let reader = ToArrow::new(scan.columns(columns.fields().iter().map(|field| field.name())), &options())?;
        let mut pairs = columns.fields().iter().zip(reader.schema().fields());
        match pairs.find(|(planned, found)| planned.data_type() != found.data_type()) {
            Some((planned, _)) => {
                let error = Error::invalid("its type has changed since the table was registered: register it again");
                Err(error.in_column(planned.name()).in_file(self.store.path()))
            }
            None => Ok(reader),
        }
    }

    /// The columns that some expressions use, in the table's order.
    pub fn columns_of<'a>(&self, expressions: impl IntoIterator<Item = &'a Expr>) -> Schema {
        let used: HashSet<&str> =
            expressions.into_iter().flat_map(Expr::column_refs).map(|column| &*column.name).collect();
        Schema::new(Vec::from_iter(self.schema.fields().iter().filter(|field| used.contains(&**field.name())).cloned()))
    }
}
