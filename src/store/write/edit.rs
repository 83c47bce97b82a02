//! The calls that set cells and delete rows.

use std::ops::Range;

use bitvec::vec::BitVec;

use super::Transaction;
use super::patches::Cells;
use super::rows::GroupRows;
use crate::frame::Scan;
use crate::store::state::{Op, encode_rows};
use crate::threads::groups_in_flight;
use crate::vector::Rows;
use crate::{Column, Error, Filter, Result, Value};

/// Edits some rows, which are given both by their numbers and by their groups.
type EditRows<'a> = dyn FnMut(&mut Transaction, &[u64], &[GroupRows]) -> Result<()> + 'a;

impl Transaction {
    /// Sets one cell. The value is cast to the column's type if that loses nothing.
    ///
    /// Like every call that takes row numbers, this is [`Error::Conflict`] if another handle has moved rows since this
    /// handle's snapshot.
    pub fn set(&mut self, column: &str, row: u64, value: impl Into<Value>) -> Result<()> {
        let column = self.position(column)?;
        self.check_row_numbers()?;
        let (group, stored) = self.state.table.layout.locate(row).map_err(self.state.table.blame(column))?;
        let value = self.cast(column, value.into()).map_err(|error| error.at_row(row))?;
        if self.is_in_key(column) {
            return self.set_in(column, &self.locate(&[row])?, &value);
        }
        self.set_cell(column, group, stored, value)
    }

    /// Sets a column to one value in the given rows.
    pub fn set_rows(&mut self, column: &str, rows: &[u64], value: impl Into<Value>) -> Result<()> {
        self.set_all(column, &self.locate(rows)?, value.into())
    }

    /// As [`set_rows`](Self::set_rows), for a range, which takes no memory for each row.
    pub fn set_range(&mut self, column: &str, rows: Range<u64>, value: impl Into<Value>) -> Result<()> {
        self.set_all(column, &self.locate_range(rows)?, value.into())
    }

    /// Sets a column in the given rows, to one of `values` each. If a row is named twice, the last value stays.
    pub fn set_values(&mut self, column: &str, rows: &[u64], values: &Column) -> Result<()> {
        self.set_in_turn(column, &self.locate(rows)?, values)
    }

    /// As [`set_values`](Self::set_values), for a range, which takes no memory for each row.
    pub fn set_range_values(&mut self, column: &str, rows: Range<u64>, values: &Column) -> Result<()> {
        self.set_in_turn(column, &self.locate_range(rows)?, values)
    }

    /// Sets a column to one value in the rows that match, and returns how many did.
    pub fn set_where(&mut self, column: &str, filter: &Filter, value: impl Into<Value>) -> Result<u64> {
        let column = self.position(column)?;
        let value = self.cast(column, value.into())?;
        self.setting(|tx, keys| {
            tx.for_matches(Some(filter), groups_in_flight(1), &mut |tx, _, groups| {
                tx.note_set(column, groups, keys);
                tx.set_same(column, groups, &value, Cells::All)
            })
        })
    }

    /// Deletes rows, which moves the later ones up, and returns how many there were, not counting repeats.
    pub fn delete(&mut self, rows: &[u64]) -> Result<u64> {
        let groups = self.locate(rows)?;
        self.atomically(|tx| tx.delete_rows(&groups))
    }

    /// As [`delete`](Self::delete), for a range, which takes no memory for each row.
    pub fn delete_range(&mut self, rows: Range<u64>) -> Result<u64> {
        let groups = self.locate_range(rows)?;
        self.atomically(|tx| tx.delete_rows(&groups))
    }

    /// Deletes the rows that match, and returns how many did.
    pub fn delete_where(&mut self, filter: &Filter) -> Result<u64> {
        self.atomically(|tx| {
            tx.for_matches(Some(filter), groups_in_flight(1), &mut |tx, _, groups| tx.delete_rows(groups).map(drop))
        })
    }

    fn locate(&self, rows: &[u64]) -> Result<Vec<GroupRows>> {
        self.check_row_numbers()?;
        GroupRows::of_list(&self.state.table.layout, rows, |nth| nth as u64).map_err(|error| self.in_file(error))
    }

    fn locate_range(&self, rows: Range<u64>) -> Result<Vec<GroupRows>> {
        self.check_row_numbers()?;
        GroupRows::of_range(&self.state.table.layout, rows).map_err(|error| self.in_file(error))
    }

    fn set_all(&mut self, column: &str, groups: &[GroupRows], value: Value) -> Result<()> {
        let column = self.position(column)?;
        let value = self.cast(column, value)?;
        self.set_in(column, groups, &value)
    }

    /// Takes a value that has been cast.
    fn set_in(&mut self, column: usize, groups: &[GroupRows], value: &Value) -> Result<()> {
        self.setting(|tx, keys| {
            tx.note_set(column, groups, keys);
            tx.set_same(column, groups, value, Cells::All)
        })
    }

    fn set_in_turn(&mut self, column: &str, groups: &[GroupRows], values: &Column) -> Result<()> {
        let (column, rows) = (self.position(column)?, groups.iter().map(|rows| rows.stored.len() as u64).sum::<u64>());
        if values.len() != rows {
            let message = format!("{} values were given for {rows} rows", values.len());
            return Err(self.state.table.blame(column)(Error::invalid(message)));
        }
        self.setting(|tx, keys| {
            tx.note_set(column, groups, keys);
            tx.set_each(column, groups, values, Cells::All)
        })
    }

    /// Edits the rows that match now, `step` groups at a time so that memory stays bounded, and counts them.
    pub(super) fn for_matches(&mut self, filter: Option<&Filter>, step: usize, edit: &mut EditRows<'_>) -> Result<u64> {
        let (table, mut count) = (self.source(), 0);
        let (scan, layout) = (filter.cloned().into_iter().fold(Scan::new(table.clone()), Scan::filter), &table.layout);
        // An empty table has its filter checked too.
        for first in (0..table.group_count().max(1)).step_by(step) {
            let window = layout.start(first)..layout.start(table.group_count().min(first + step));
            self.report(window.start, layout.len())?;
            let rows = scan.clone().rows(window).row_numbers()?;
            if !rows.is_empty() {
                edit(self, &rows, &GroupRows::of_list(layout, &rows, |nth| nth as u64)?)?;
            }
            count += rows.len() as u64;
        }
        Ok(count)
    }

    pub(super) fn delete_rows(&mut self, groups: &[GroupRows]) -> Result<u64> {
        let before = self.state.table.layout.len();
        for &GroupRows { group, ref stored, .. } in groups {
            let mut mask = BitVec::repeat(false, self.state.table.layout.groups()[group].stored() as usize);
            match stored {
                Rows::List(rows) => rows.iter().for_each(|&row| mask.set(row as usize, true)),
                runs => runs.runs().iter().for_each(|run| mask[run.clone()].fill(true)),
            }
            self.count_bytes(0, self.state.table.bytes_freed_by_deleting(group, &Rows::of_mask(&mask)));
            self.record(&Op::Delete { group, rows: &encode_rows(&mask) })?;
        }
        Ok(before - self.state.table.layout.len())
    }
}
