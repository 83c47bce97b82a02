//! `INSERT`: a stream of batches into one transaction, compressed as it comes.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, RecordBatchIterator};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::sink::DataSink;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use futures::StreamExt;
use newchunk::interop::arrow::write_batches;
use newchunk::{Error, Transaction};
use tokio::sync::mpsc;

use crate::commit::commit;
use crate::external;
use crate::scan::with_schema;
use crate::source::Source;

#[derive(Debug)]
pub struct Insert {
    pub source: Source,
    pub mode: InsertOp,
}

impl DisplayAs for Insert {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "newchunk={}", self.source.store.path().display())
    }
}

#[async_trait]
impl DataSink for Insert {
    fn schema(&self) -> &SchemaRef {
        &self.source.schema
    }

    async fn write_all(&self, mut input: SendableRecordBatchStream, _: &Arc<TaskContext>) -> Result<u64> {
        let (sender, receiver) = mpsc::channel(2);
        let (schema, mode) = (self.source.schema.clone(), self.mode);
        let written = commit(self.source.clone(), move |table, _| write(table, mode, schema, receiver));
        // The writer closes the channel when it fails, and then has the error to tell.
        while let Some(batch) = input.next().await {
            if sender.send(Some(with_schema(&batch?, &self.source.schema)?)).await.is_err() {
                return written.await;
            }
        }
        drop(sender.send(None).await);
        written.await
    }
}

/// `None` ends the input. A channel that closes without it is that of a failed or cancelled statement.
fn write(
    table: &mut Transaction,
    mode: InsertOp,
    schema: SchemaRef,
    mut input: mpsc::Receiver<Option<RecordBatch>>,
) -> Result<u64> {
    let before = table.table().map_err(external)?;
    let mut key = Vec::new();
    match mode {
        InsertOp::Append => {}
        InsertOp::Overwrite => drop(table.delete_range(0..before.len()).map_err(external)?),
        InsertOp::Replace => key.extend(before.key().into_iter().map(str::to_owned)),
    }
    if mode == InsertOp::Replace && key.is_empty() {
        return plan_err!("REPLACE needs a table with a key");
    }
    let next = || match input.blocking_recv() {
        Some(batch) => batch.map(Ok),
        None => Some(Err(ArrowError::ExternalError(Box::new(Error::cancelled())))),
    };
    write_batches(table, RecordBatchIterator::new(std::iter::from_fn(next).fuse(), schema), &key).map_err(external)
}
