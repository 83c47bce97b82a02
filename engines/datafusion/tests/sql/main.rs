//! DataFusion over a store, against its own answers on the plain data. One binary, since each takes long to link.

mod every_type;
mod reading;
mod writing;

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::common::Result;
use datafusion::prelude::{SessionConfig, SessionContext};
use newchunk::Store;
use newchunk::interop::arrow::{schema_from_arrow, write_batches};
use newchunk_datafusion::StoreTable;

const GROUP: i64 = 65_536;

/// A store that is registered as `t`.
struct Fixture {
    folder: tempfile::TempDir,
    store: Store,
    context: SessionContext,
}

impl Fixture {
    fn new(batch: RecordBatch) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(folder.path().join("t.nck"), schema_from_arrow(&batch.schema()).unwrap()).unwrap();
        append(&store, batch);
        let context = SessionContext::new_with_config(SessionConfig::new().with_target_partitions(2));
        let fixture = Self { folder, store, context };
        fixture.register();
        fixture
    }

    /// The columns `id`, which counts the rows, and `n`, which is its last digit.
    fn counting(rows: i64) -> Self {
        let column = |of: fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..rows).map(of))) as ArrayRef;
        let columns = [("id", column(|id| id), false), ("n", column(|id| id % 10), true)];
        Self::new(RecordBatch::try_from_iter_with_nullable(columns).unwrap())
    }

    /// With a handle of its own, as another program would have.
    fn register(&self) {
        self.context.deregister_table("t").unwrap();
        self.context.register_table("t", Arc::new(StoreTable::open(self.path()).unwrap())).unwrap();
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("t.nck")
    }

    fn version(&self) -> u64 {
        self.store.refresh().unwrap().version()
    }

    /// The rows of the answer, with their values between spaces.
    async fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        let table = pretty_format_batches(&self.context.sql(sql).await?.collect().await?)?.to_string();
        let cells = |line: &str| Vec::from_iter(line.trim_matches('|').split('|').map(str::trim)).join(" ");
        Ok(table.lines().filter(|line| line.starts_with('|')).skip(1).map(cells).collect())
    }

    async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    async fn error(&self, sql: &str) -> String {
        self.try_rows(sql).await.unwrap_err().to_string()
    }
}

fn append(store: &Store, batch: RecordBatch) {
    let (mut transaction, schema) = (store.begin().unwrap(), batch.schema());
    write_batches(&mut transaction, RecordBatchIterator::new([Ok(batch)], schema), &[]).unwrap();
    transaction.commit().unwrap();
}
