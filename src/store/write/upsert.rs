//! Updating the rows whose keys match, and appending the rest.

use std::str::FromStr;

use super::Transaction;
use super::patches::Cells;
use super::rows::{GroupRows, Sources, among};
use crate::frame::{Duplicates, Found, KeySet, PieceSource, Repeated, describe_key};
use crate::vector::Rows;
use crate::{CompressOptions, Error, Frame, FrameBuilder, Result, Schema};

/// What [`Transaction::upsert`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Upserted {
    updated: u64,
    inserted: u64,
}

impl Upserted {
    /// The rows of the table that had a matching key, whether or not a value changed. With [`When::New`] there are none.
    pub fn updated(self) -> u64 {
        self.updated
    }

    /// The rows that were appended.
    pub fn inserted(self) -> u64 {
        self.inserted
    }
}

/// Which rows an upsert takes. It passes over the others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// All of them.
    #[default]
    Both,
    /// Those whose key the table has, so that it only updates.
    Matched,
    /// Those whose key the table lacks, so that it only inserts.
    New,
}

impl FromStr for When {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "both" => Ok(Self::Both),
            "matched" => Ok(Self::Matched),
            "new" => Ok(Self::New),
            _ => Err(Error::parse(format_args!("when is \"both\", \"matched\" or \"new\", not {text:?}"))),
        }
    }
}

/// Options for [`Transaction::upsert_with`].
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct UpsertOptions {
    when: When,
    duplicates: Duplicates,
    evolve: bool,
}

impl UpsertOptions {
    /// Updates and inserts, refuses a key that comes twice, and leaves the table's columns as they are.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to update, to insert, or both.
    pub fn when(self, when: When) -> Self {
        Self { when, ..self }
    }

    /// What becomes of rows of the frame that share a key.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates, ..self }
    }

    /// Whether to add columns and widen types first, as [`Transaction::evolve`] does.
    pub fn evolve(self, evolve: bool) -> Self {
        Self { evolve, ..self }
    }
}

impl Transaction {
    /// For each row of `frame`, updates the table's rows that have the same values in the columns `on`, or appends it
    /// if there are none. With no columns, they are the table's key. An update leaves the columns that the frame lacks
    /// as they are, and does not write cells that keep their value.
    ///
    /// Keys are compared by bits, and NA matches NA. A key that the frame holds twice is an error.
    pub fn upsert(&mut self, frame: &Frame, on: &[&str]) -> Result<Upserted> {
        self.upsert_with(frame, on, &UpsertOptions::new())
    }

    /// As [`upsert`](Self::upsert), with options.
    pub fn upsert_with(&mut self, frame: &Frame, on: &[&str], options: &UpsertOptions) -> Result<Upserted> {
        let key = Vec::from_iter(self.table()?.key().into_iter().map(str::to_owned));
        let lacking = key.iter().find(|name| on.is_empty() && frame.schema().position(name).is_none());
        let on = if on.is_empty() { key.iter().map(String::as_str).collect() } else { on.to_vec() };
        self.atomically(|tx| {
            if on.is_empty() {
                return Err(Error::invalid("an upsert needs at least one key column, and the table has no key"));
            }
            if options.evolve {
                tx.evolve_columns_of(frame)?;
            }
            if let Some(name) = lacking {
                return Err(Error::invalid("the rows to upsert lack this column of the key").in_column(name));
            }
            let columns = frame.schema().fields().iter().map(|field| tx.position(field.name()));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let (matches, new) = tx.match_keys(frame, &on, options.duplicates)?;
            let matches = if options.when == When::New { Vec::new() } else { matches };
            let new = if options.when == When::Matched { Vec::new() } else { new };
            tx.setting(|tx, keys| {
                for (values, column) in frame.columns().iter().zip(columns) {
                    if !matches.is_empty() && !on.contains(&values.name()) {
                        tx.note_set(column, &matches, keys);
                        tx.set_each(column, &matches, values, Cells::Changed)?;
                    }
                }
                Ok(())
            })?;
            tx.insert(frame, &new).map_err(among(&new))?;
            Ok(Upserted {
                updated: matches.iter().map(|rows| rows.stored.len() as u64).sum(),
                inserted: new.len() as u64,
            })
        })
    }

    /// The table's rows that have one of the frame's keys, each with the frame's row as its source, and the frame's
    /// rows whose keys are new.
    fn match_keys(&mut self, frame: &Frame, on: &[&str], duplicates: Duplicates) -> Result<(Vec<GroupRows>, Vec<u64>)> {
        let columns = on.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        let keys = self.keys_of(frame, on, &columns, duplicates)?;
        self.complete_indexes()?;
        let table = self.table()?;
        let (found, mut is_new) =
            (keys.find_in(&table, &columns, &|row| self.report(row, table.len()))?, keys.kept_rows());
        found.iter().flat_map(|found| &found.keys).for_each(|&row| is_new.set(row as usize, false));
        let as_rows = |Found { group, stored, keys }| GroupRows {
            group,
            stored: Rows::List(stored.into()),
            sources: Sources::Listed(keys),
        };
        Ok((found.into_iter().map(as_rows).collect(), is_new.iter_ones().map(|row| row as u64).collect()))
    }

    /// The frame's keys, with the types and labels of the table's `columns`.
    fn keys_of(&mut self, frame: &Frame, on: &[&str], columns: &[usize], duplicates: Duplicates) -> Result<KeySet> {
        let schema = Schema::new(columns.iter().map(|&column| self.schema().fields()[column].clone()))?;
        let labels = &mut |key: usize| self.state.table.labels(columns[key]);
        let keys = frame.select(on)?.conform(&schema, labels, &CompressOptions::uncompressed())?;
        let batches = keys.scan().all_batches(|cells| cells.read())?.into_iter().map(|batch| batch.columns);
        KeySet::new(batches, duplicates).or_else(|Repeated(first, second)| {
            let key = describe_key(&keys, on, second)?;
            Err(Error::invalid(format_args!(
                "rows {first} and {second} to upsert have the same key, {key}; `duplicates` can take the first or last"
            )))
        })
    }

    /// Appends some rows of a frame, which ascend.
    fn insert(&mut self, frame: &Frame, rows: &[u64]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        // Plain columns are compressed together, so that they can be coded against each other.
        if rows.len() as u64 == frame.len() && !frame.column_at(0).starts_plain()? {
            return self.append(frame);
        }
        let builder = FrameBuilder::new(frame.schema().clone()).with_options(self.compression().clone());
        self.append(&frame.scan().take(rows.iter().copied()).build(builder.leaving_few_rows_plain())?)
    }
}
