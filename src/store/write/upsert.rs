//! Updating the rows whose keys match, and appending the rest.

use std::collections::HashMap;

use super::Transaction;
use crate::frame::{ChunkSource, Scan};
use crate::{DType, Error, Frame, Result, Schema, Value, col};

/// With at most this many keys, a filter finds the candidates, so that statistics can skip row groups.
const MAX_FILTERED_KEYS: usize = 1024;

/// What [`Transaction::upsert`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Upserted {
    updated: u64,
    inserted: u64,
}

impl Upserted {
    /// The rows of the table that had a matching key.
    pub fn updated(self) -> u64 {
        self.updated
    }

    /// The rows that were appended.
    pub fn inserted(self) -> u64 {
        self.inserted
    }
}

/// Calls `visit` with the number and the values of each row of a scan.
fn for_each_row(scan: Scan, visit: &mut dyn FnMut(u64, &[Value]) -> Result<()>) -> Result<()> {
    let mut values = Vec::new();
    for batch in scan.batches(|cells| cells.read())? {
        let batch = batch?;
        for (index, row) in batch.row_numbers().into_iter().enumerate() {
            values.clear();
            for vector in &batch.columns {
                values.push(vector.value(index)?);
            }
            visit(row, &values)?;
        }
    }
    Ok(())
}

/// Turns the row of a refused value among those `taken` from a frame into its row in the frame.
fn in_frame(taken: &[u64]) -> impl Fn(Error) -> Error {
    |error| match error.refused_row().and_then(|row| taken.get(row as usize)) {
        Some(&row) => error.at_row(row),
        None => error,
    }
}

impl Transaction {
    /// For each row of `frame`, updates the table's rows that have the same values in the columns `on`, or appends it
    /// if there are none. An update leaves the columns that the frame lacks as they are.
    ///
    /// Keys are compared by bits, and NA matches NA. A key that the frame holds twice is an error.
    pub fn upsert(&mut self, frame: &Frame, on: &[&str]) -> Result<Upserted> {
        self.atomically(|tx| {
            let columns = frame.schema().fields().iter().map(|field| tx.position(field.name()));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let (targets, sources) = tx.match_keys(&tx.index_keys(frame, on)?, on)?;
            let mut is_new = vec![true; frame.len() as usize];
            sources.iter().for_each(|&source| is_new[source as usize] = false);
            let new: Vec<u64> = (0..frame.len()).filter(|&row| is_new[row as usize]).collect();

            for (values, column) in frame.columns().iter().zip(columns) {
                if !targets.is_empty() && !on.contains(&values.name()) {
                    tx.set_each(column, &targets, &values.take(&sources)?).map_err(in_frame(&sources))?;
                }
            }
            if targets.is_empty() && !new.is_empty() {
                tx.append(frame)?;
            } else if !new.is_empty() {
                tx.append(&frame.take(&new)?).map_err(in_frame(&new))?;
            }
            Ok(Upserted { updated: targets.len() as u64, inserted: new.len() as u64 })
        })
    }

    /// The frame's row for each of its keys, in the table's types.
    fn index_keys(&self, frame: &Frame, on: &[&str]) -> Result<HashMap<Vec<Value>, u64>> {
        if on.is_empty() {
            return Err(Error::invalid("an upsert needs at least one key column"));
        }
        let fields = on.iter().map(|name| self.schema().field(name).cloned()).collect::<Result<Vec<_>>>()?;
        let keys =
            frame.select(on)?.conform(&Schema::new(fields)?, &mut |_| Ok(Default::default()), self.compression())?;
        let mut rows = HashMap::new();
        for_each_row(keys.scan(), &mut |row, key| match rows.insert(key.to_vec(), row) {
            Some(first) => Err(Error::invalid(format_args!("rows {first} and {row} to upsert have the same key"))),
            None => Ok(()),
        })?;
        Ok(rows)
    }

    /// The table's rows that have one of the keys, and for each the frame's row.
    fn match_keys(&self, keys: &HashMap<Vec<Value>, u64>, on: &[&str]) -> Result<(Vec<u64>, Vec<u64>)> {
        let table = self.source();
        let (total, dtype) = (table.layout().len(), table.schema.field(on[0])?.dtype().clone());
        let mut scan = Scan::new(table).columns(on);
        // Only for these types is a filter's equality that of keys.
        let compares_by_bits = dtype.is_integer() || matches!(dtype, DType::Utf8 | DType::Date | DType::Timestamp(..));
        if compares_by_bits && keys.len() <= MAX_FILTERED_KEYS && keys.keys().all(|key| !key[0].is_na()) {
            scan = scan.filter(col(on[0]).is_in(keys.keys().map(|key| key[0].clone())));
        }
        let (mut targets, mut sources) = (Vec::new(), Vec::new());
        for_each_row(scan, &mut |row, key| {
            if let Some(&source) = keys.get(key) {
                targets.push(row);
                sources.push(source);
            }
            if row % (1 << 16) == 0 { self.report(row, total) } else { Ok(()) }
        })?;
        Ok((targets, sources))
    }
}
