//! Streams of batches that follow each other, and make one table though their columns and types differ.

use std::collections::VecDeque;
use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};

use super::adding::add_table_showing;
use super::growing::GrowingTable;
use super::table::InputTable;
use super::upsert::{UpsertedParts, later_wins};
use super::{ImportOptions, Imported};
use crate::interop::arrow::{IndexChange, save_numbered_index, schema_with_entries, wants_first_batch};
use crate::{Error, Frame, Result, Schema, Transaction};

/// As [`import_batches`](super::import_batches), for several streams. A new store widens its columns as they come.
#[doc(hidden)]
pub fn import_parts<R: RecordBatchReader>(
    parts: impl Iterator<Item = Result<R>>,
    path: impl AsRef<Path>,
    options: &ImportOptions,
) -> Result<u64> {
    let path = path.as_ref();
    if let Some(mut transaction) = options.begin(path)? {
        let done = write_parts(&mut transaction, parts, options)?;
        return transaction.commit().map(|_| done.rows);
    }
    let mut runs = Runs::new(parts, None, false)?;
    let schema = runs.own_schema()?;
    runs.table = Some(schema.clone());
    let created = options.create(path, schema, |transaction| {
        if options.is_upsert() {
            return runs.add_to(transaction, &ImportOptions { evolve: true, ..options.clone() });
        }
        let mut table = GrowingTable::new(transaction, &options.sort_by)?;
        let done = runs.read(options, &mut |run| table.add(run))?;
        table.finish().map(|()| done)
    });
    created.map(|done| done.rows)
}

/// As [`write_batches`](super::write_batches), for several streams. Each leaves alone the columns that it lacks.
#[doc(hidden)]
pub fn write_parts<R: RecordBatchReader>(
    transaction: &mut Transaction,
    parts: impl Iterator<Item = Result<R>>,
    options: &ImportOptions,
) -> Result<Imported> {
    transaction.atomically(|transaction| {
        save_numbered_index(transaction)?;
        options.declare_key(transaction)?;
        let is_upsert = !options.upsert_keys(transaction)?.is_empty();
        let runs = Runs::new(parts, Some(transaction.schema().clone()), is_upsert)?;
        runs.add_to(transaction, options)
    })
}

/// One stream, with its index as the table wants it.
struct Part<R> {
    reader: R,
    /// Batches that were read to count the rows, or to look at.
    ahead: VecDeque<RecordBatch>,
    index: Option<IndexChange>,
    next_row: u64,
}

impl<R: RecordBatchReader> Part<R> {
    fn new(mut reader: R, table: Option<&Schema>, is_upsert: bool) -> Result<Self> {
        let (schema, mut ahead, mut rows) = (reader.schema(), VecDeque::new(), 0);
        // This holds little more than the frame that pandas had in memory.
        let mut has_len = |len| {
            while rows <= len
                && let Some(batch) = reader.next().transpose()?
            {
                rows += batch.num_rows() as u64;
                ahead.push_back(batch);
            }
            Ok(rows == len)
        };
        let index = IndexChange::of(&schema, table, is_upsert, &mut has_len)?;
        Ok(Self { reader, ahead, index, next_row: 0 })
    }

    fn schema(&self) -> SchemaRef {
        self.index.as_ref().map_or_else(|| self.reader.schema(), |index| index.schema().clone())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.ahead.pop_front().map(Ok).or_else(|| self.reader.next()).transpose()? else {
            return Ok(None);
        };
        Ok(Some(if let Some(index) = &self.index { index.apply(&batch, &mut self.next_row)? } else { batch }))
    }
}

/// Reads a run of parts with the same fields as one stream, so that their rows fill whole groups.
struct Runs<I, R> {
    rest: I,
    part: Part<R>,
    /// The schema of the run.
    schema: SchemaRef,
    /// The run's first batch, if its schema needed that.
    first: Option<RecordBatch>,
    /// Whether the part starts another run.
    has_ended: bool,
    /// The columns that decide what becomes of a part's index.
    table: Option<Schema>,
    is_upsert: bool,
}

impl<I: Iterator<Item = Result<R>>, R: RecordBatchReader> Runs<I, R> {
    fn new(mut rest: I, table: Option<Schema>, is_upsert: bool) -> Result<Self> {
        let reader = rest.next().ok_or_else(|| Error::invalid("there is no table to take the columns from"))??;
        let part = Part::new(reader, table.as_ref(), is_upsert)?;
        Ok(Self { rest, schema: part.schema(), part, first: None, has_ended: false, table, is_upsert })
    }

    fn own_schema(&mut self) -> Result<Schema> {
        if wants_first_batch(&self.schema) {
            self.first = self.next_batch()?;
        }
        schema_with_entries(&self.schema, self.first.as_ref())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while self.first.is_none() && !self.has_ended {
            if let Some(batch) = self.part.next_batch()? {
                return Ok(Some(batch));
            }
            let Some(reader) = self.rest.next().transpose()? else { break };
            self.part = Part::new(reader, self.table.as_ref(), self.is_upsert)?;
            self.has_ended = self.part.schema().fields() != self.schema.fields();
        }
        Ok(self.first.take())
    }

    /// Appends or upserts each run in turn.
    fn add_to(self, transaction: &mut Transaction, options: &ImportOptions) -> Result<Imported> {
        let (keys, mut parts) = (options.upsert_keys(transaction)?, UpsertedParts::default());
        let mut note = |rows: &Frame| if later_wins(options) { Ok(()) } else { parts.note(rows, &keys) };
        let done = self.read(options, &mut |run| add_table_showing(run, transaction, &mut note))?;
        parts.check(transaction.schema(), &keys).map(|()| done)
    }

    /// Hands each run to `take`, and adds up the rows that it counts.
    fn read(
        mut self,
        options: &ImportOptions,
        take: &mut dyn FnMut(&mut InputTable<'_>) -> Result<Imported>,
    ) -> Result<Imported> {
        let mut done = Imported::default();
        loop {
            let before = done.rows;
            done +=
                take(&mut InputTable::of_reader(&mut self, options)?).map_err(|error| match error.refused_row() {
                    Some(row) => error.at_row(before + row),
                    None => error,
                })?;
            if !std::mem::take(&mut self.has_ended) {
                return Ok(done);
            }
            self.schema = self.part.schema();
        }
    }
}

impl<I: Iterator<Item = Result<R>>, R: RecordBatchReader> Iterator for Runs<I, R> {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(|error| ArrowError::ExternalError(error.into())).transpose()
    }
}

impl<I: Iterator<Item = Result<R>>, R: RecordBatchReader> RecordBatchReader for Runs<I, R> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
