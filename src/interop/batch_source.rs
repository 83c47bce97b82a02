//! What an import asks of the reader of a format.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;

use crate::Result;

/// The batches of one input. Their arrays hold the values of the schema's types, perhaps in other Arrow layouts.
pub(super) trait BatchSource {
    fn schema(&self) -> SchemaRef;

    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// The part that has been read, if the whole is known.
    fn fraction(&self) -> Option<f64>;

    /// What was converted or left out, a line each. It is complete after the last batch.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

impl BatchSource for &mut dyn RecordBatchReader {
    fn schema(&self) -> SchemaRef {
        RecordBatchReader::schema(&**self)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.next().transpose()?)
    }

    fn fraction(&self) -> Option<f64> {
        None
    }
}
