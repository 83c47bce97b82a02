//! Keeping the key unique. A few new keys are looked up, and after many the whole table is checked once.

use super::Transaction;
use super::rows::{GroupRows, among};
use crate::frame::{Duplicates, Found, KeySet, Repeated, describe_key, first_repeated_key, refuse_na_keys};
use crate::{Error, Frame, Result, Scan, Value};

/// About the memory that looking up one key takes.
const BYTES_PER_KEY: usize = 128;

/// The rows whose keys a call has set, for as long as they are few.
#[derive(Default)]
pub(super) struct SetKeys(Vec<u64>);

/// Appends frames whose keys are checked together.
pub(crate) struct Appender<'a> {
    pub(crate) transaction: &'a mut Transaction,
    /// The first row that it appended.
    start: u64,
    has_unchecked_keys: bool,
}

impl Appender<'_> {
    /// Checks the keys of a frame that has the table's schema and codes, and is about to be appended.
    pub(super) fn admit(&mut self, frame: &Frame) -> Result<()> {
        let tx = &mut *self.transaction;
        if tx.state.table.indexes.key.is_empty() {
            return Ok(());
        }
        self.has_unchecked_keys |= tx.state.table.layout.len() - self.start + frame.len() > tx.most_keys() as u64;
        if self.has_unchecked_keys {
            return Ok(());
        }
        tx.complete_indexes()?;
        let table = tx.table()?;
        let (row, is_new) = match tx.find_keys(frame.scan(), &table)? {
            Err(Repeated(_, later)) => (later, true),
            Ok(found) => match pairs(&table, &found).min() {
                Some((row, other)) => (row, other >= self.start),
                None => return Ok(()),
            },
        };
        Err(added_again(&describe_key(frame, &table.key(), row)?, is_new).at_row(row))
    }
}

fn added_again(key: &str, is_among_new_rows: bool) -> Error {
    match is_among_new_rows {
        true => Error::invalid(format_args!("the key {key} is repeated among the new rows")),
        false => Error::invalid(format_args!("the key {key} is repeated: the table has it already")),
    }
}

fn repeated_in(table: &Frame, Repeated(earlier, later): Repeated) -> Result<()> {
    let key = describe_key(table, &table.key(), later)?;
    Err(Error::invalid(format_args!("the key {key} is repeated, in rows {earlier} and {later}")))
}

/// The row of each key that was found, and the table's row that has it.
fn pairs<'a>(table: &'a Frame, found: &'a [Found]) -> impl Iterator<Item = (u64, u64)> {
    found.iter().flat_map(|found| {
        let rows = found.stored.iter().map(|&stored| table.layout().row_of(found.group, stored));
        found.keys.iter().copied().zip(rows)
    })
}

impl Transaction {
    /// Lets `work` append frames, all or none. A refused row is counted in its frame or, once `work` has returned, in
    /// all of them together.
    pub(crate) fn appending<T>(&mut self, work: impl FnOnce(&mut Appender<'_>) -> Result<T>) -> Result<T> {
        self.atomically(|tx| {
            let start = tx.state.table.layout.len();
            let mut appender = Appender { transaction: tx, start, has_unchecked_keys: false };
            let done = work(&mut appender)?;
            if !appender.has_unchecked_keys {
                return Ok(done);
            }
            let table = tx.table()?;
            let refusal = match tx.repeated_key_from(start) {
                Ok(None) => return Ok(done),
                Ok(Some(Repeated(earlier, later))) => {
                    added_again(&describe_key(&table, &table.key(), later)?, earlier >= start).at_row(later)
                }
                Err(error) => error,
            };
            Err(match refusal.refused_row() {
                Some(row) => refusal.at_row(row.saturating_sub(start)),
                None => refusal,
            })
        })
    }

    /// Checks the key of a row that has been cast, and is about to be appended.
    pub(super) fn admit_row(&mut self, row: &[Value]) -> Result<()> {
        let columns = self.state.table.indexes.key.clone();
        if columns.is_empty() {
            return Ok(());
        }
        if let Some(&column) = columns.iter().find(|&&column| row[column].is_na()) {
            return Err(self.state.table.blame(column)(Error::invalid("a key cannot be NA")));
        }
        self.complete_indexes()?;
        let (table, key) = (self.table()?, Vec::from_iter(columns.iter().map(|&column| row[column].clone())));
        match table.rows_by_key(&[key])?[0] {
            Some(other) => Err(self.in_file(added_again(&describe_key(&table, &table.key(), other)?, false))),
            None => Ok(()),
        }
    }

    pub(super) fn is_in_key(&self, column: usize) -> bool {
        self.state.table.indexes.key.contains(&column)
    }

    /// Lets `work` set cells, all or none, and then checks the keys that it has noted. Until then rows may share one,
    /// so that keys can trade places.
    pub(super) fn setting<T>(&mut self, work: impl FnOnce(&mut Self, &mut SetKeys) -> Result<T>) -> Result<T> {
        self.atomically(|tx| {
            let mut set = SetKeys::default();
            let done = work(tx, &mut set)?;
            if set.0.len() > tx.most_keys() {
                tx.check_all_keys()?;
            } else if let Some(repeated) = tx.repeated_key_among(set.0)? {
                repeated_in(&tx.table()?, repeated)?;
            }
            Ok(done)
        })
    }

    /// Notes that a column is set in some rows.
    pub(super) fn note_set(&self, column: usize, groups: &[GroupRows], SetKeys(rows): &mut SetKeys) {
        if self.is_in_key(column) {
            let layout = &self.state.table.layout;
            let more =
                groups.iter().flat_map(|rows| rows.stored.iter().map(|stored| layout.row_of(rows.group, stored)));
            rows.extend(more.take(self.most_keys() + 1 - rows.len()));
        }
    }

    /// Two rows with the same key, of which one is among the last rows, from `start` on.
    fn repeated_key_from(&mut self, start: u64) -> Result<Option<Repeated>> {
        let (len, step) = (self.state.table.layout.len(), self.most_keys().max(1));
        // Looking up a step of keys costs about what one pass over the table's hashes does.
        if (len - start) * BYTES_PER_KEY as u64 > len * size_of::<u64>() as u64 {
            return self.first_repeated_key(&self.table()?);
        }
        let mut steps = (start..len).step_by(step).map(|first| Vec::from_iter(first..len.min(first + step as u64)));
        steps.find_map(|rows| self.repeated_key_among(rows).transpose()).transpose()
    }

    /// Two rows with the same key, of which one is among `rows`.
    fn repeated_key_among(&mut self, mut rows: Vec<u64>) -> Result<Option<Repeated>> {
        if rows.is_empty() {
            return Ok(None);
        }
        rows.sort_unstable();
        rows.dedup();
        self.complete_indexes()?;
        let table = self.table()?;
        let (a, b) = match self.find_keys(table.scan().take(rows.iter().copied()), &table).map_err(among(&rows))? {
            Err(Repeated(earlier, later)) => (rows[earlier as usize], rows[later as usize]),
            Ok(found) => match pairs(&table, &found).find(|&(nth, other)| rows[nth as usize] != other) {
                Some((nth, other)) => (rows[nth as usize], other),
                None => return Ok(None),
            },
        };
        Ok(Some(Repeated(a.min(b), a.max(b))))
    }

    pub(super) fn check_all_keys(&self) -> Result<()> {
        let table = self.table()?;
        self.first_repeated_key(&table)?.map_or(Ok(()), |repeated| repeated_in(&table, repeated))
    }

    fn first_repeated_key(&self, table: &Frame) -> Result<Option<Repeated>> {
        first_repeated_key(table, &table.key(), self.store.0.options.sort_memory, &|row| self.report(row, table.len()))
    }

    /// The most keys that are held in memory to be looked up.
    fn most_keys(&self) -> usize {
        self.store.0.options.sort_memory / BYTES_PER_KEY
    }

    /// The table's rows that have the key of one of `rows`, unless two of those are the same. An NA is an error.
    fn find_keys(&self, rows: Scan, table: &Frame) -> Result<Result<Vec<Found>, Repeated>> {
        let (keys, mut first) = (rows.columns(table.key()).all_batches(|cells| cells.read())?, 0);
        for batch in &keys {
            refuse_na_keys(&table.key(), &batch.columns, first)?;
            first += batch.len as u64;
        }
        match KeySet::new(keys.into_iter().map(|batch| batch.columns), Duplicates::Error) {
            Ok(keys) => {
                keys.find_in(table, &self.state.table.indexes.key, &|row| self.report(row, table.len())).map(Ok)
            }
            Err(repeated) => Ok(Err(repeated)),
        }
    }
}
