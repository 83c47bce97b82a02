//! Appending rows, and merging small appends into full groups.
//!
//! Single rows gather in the log as the *tail*. A checkpoint compresses the tail into a short group. Short groups at
//! the end of the table are *open*: they are merged into middling ones, and those into a full one, so that a row is
//! written a small, fixed number of times.

use super::groups::HEAVY;
use super::{Appender, Transaction};
use crate::frame::{PieceSource, ReadAhead};
use crate::limits::{DEFAULT_CHUNK_ROWS, MAX_LOGGED_ROWS};
use crate::store::state::{Op, StoredTable, put_cell};
use crate::{Error, Frame, Result, Value};

const MAX_COPIED_TAIL_BYTES: usize = 1 << 16;

/// The tail has no index, so each new key is compared with all of its rows.
const MAX_KEYED_TAIL_ROWS: u64 = 1024;

/// The rows of a middling group.
pub(super) const MIDDLING_ROWS: u64 = 4096;

/// Groups smaller than that are also merged once there are this many.
const MAX_SMALL_GROUPS: usize = 32;

impl StoredTable {
    /// The first of the groups at the end that are due to be merged.
    fn merge_start(&self) -> Option<usize> {
        let (groups, count) = (self.layout.groups(), self.group_count());
        if count - self.open_from >= 2 && self.rows_from(self.open_from) >= DEFAULT_CHUNK_ROWS as u64 {
            return Some(self.open_from);
        }
        let small = groups[self.open_from..].iter().rev().take_while(|group| u64::from(group.live()) < MIDDLING_ROWS);
        let small = small.count();
        (small >= MAX_SMALL_GROUPS || self.rows_from(count - small) >= MIDDLING_ROWS).then_some(count - small)
    }

    pub(in crate::store) fn tail(&self) -> Option<usize> {
        self.tail_bytes.map(|_| self.group_count() - 1)
    }

    fn tail_is_full(&self) -> bool {
        let stored = self.layout.groups().last().map_or(0, |tail| u64::from(tail.stored()));
        let rows = stored.max(self.rows_from(self.open_from));
        let is_long =
            rows >= DEFAULT_CHUNK_ROWS as u64 || (!self.indexes.key.is_empty() && stored >= MAX_KEYED_TAIL_ROWS);
        self.tail_bytes.is_some_and(|bytes| is_long || bytes as u64 >= HEAVY)
    }
}

impl Appender<'_> {
    /// As [`Transaction::append`].
    pub(crate) fn append(&mut self, frame: &Frame) -> Result<()> {
        let frame = self.transaction.conform(frame)?;
        self.admit(&frame)?;
        self.transaction.append_conformed(&frame)
    }
}

impl Transaction {
    /// Appends a row: a value for each column, in order. Each is cast to its column's type if that loses nothing.
    pub fn push_row(&mut self, row: &[Value]) -> Result<()> {
        self.check_has_columns()?;
        if row.len() != self.schema().len() {
            let message = format!("a row of {} values was given for {} columns", row.len(), self.schema().len());
            return Err(self.in_file(Error::invalid(message)));
        }
        let values = row.iter().enumerate().map(|(column, value)| self.cast(column, value.clone()));
        self.push_cast_row(&values.collect::<Result<Vec<_>>>()?)
    }

    /// Appends a value for each column that has that column's type. A categorical's is its label.
    pub(super) fn push_cast_row(&mut self, values: &[Value]) -> Result<()> {
        self.admit_row(values)?;
        if self.state.table.tail_is_full() {
            self.atomically(Self::seal_tail)?;
        }
        let mut cells = Vec::with_capacity(10 * values.len());
        for (column, value) in values.iter().enumerate() {
            match self.state.table.is_categorical(column) {
                true => self.put_value(column, value.clone(), &mut cells)?,
                false => self.put_stored(column, value, &mut cells)?,
            }
        }
        self.record(&Op::Row(&cells))
    }

    /// Appends the rows of a frame.
    ///
    /// Columns match by name and are cast if every value survives. A nullable column that the frame lacks is NA. Chunks
    /// that fit are stored as they are, except that a run of small appends is merged into full row groups.
    pub fn append(&mut self, frame: &Frame) -> Result<()> {
        self.appending(|appender| appender.append(frame))
    }

    /// Takes a frame that has the table's schema and codes.
    pub(super) fn append_conformed(&mut self, frame: &Frame) -> Result<()> {
        if frame.is_empty() {
            return Ok(());
        }
        if frame.len() <= MAX_LOGGED_ROWS as u64 {
            return self.log_rows(frame);
        }
        let is_small = frame.layout().groups().len() == 1 && frame.len() < DEFAULT_CHUNK_ROWS as u64 / 2;
        if !is_small {
            return self.push_groups(frame);
        }
        self.seal_tail()?;
        let (first, open_from) = (self.state.table.group_count(), self.state.table.open_from);
        self.copy_groups(frame)?;
        self.reopen_last_group(first, open_from)?;
        self.state.table.merge_start().map_or(Ok(()), |first| self.merge_from(first))
    }

    /// As [`append`](Self::append), but the frame's row groups stay as they are, however short. Given the table of
    /// another store, this joins the two without encoding anything again but categorical codes.
    pub fn append_groups(&mut self, frame: &Frame) -> Result<()> {
        self.appending(|appender| {
            let frame = appender.transaction.conform(frame)?;
            appender.admit(&frame)?;
            if frame.is_empty() { Ok(()) } else { appender.transaction.push_groups(&frame) }
        })
    }

    pub(super) fn check_has_columns(&self) -> Result<()> {
        self.state.check_table()?;
        if self.schema().is_empty() { Err(self.in_file(Error::invalid("the store has no columns"))) } else { Ok(()) }
    }

    /// The frame with this table's schema and codes. Its new labels are stored.
    pub(super) fn conform(&mut self, frame: &Frame) -> Result<Frame> {
        if !frame.is_empty() {
            self.check_has_columns()?;
        }
        let table = &self.state.table;
        let frame = frame.conform(&table.schema, &mut |column| table.labels(column), self.compression())?;
        self.adopt_labels(frame.as_source())?;
        Ok(frame)
    }

    fn log_rows(&mut self, frame: &Frame) -> Result<()> {
        // Each append copies the tail, so as to be able to undo itself.
        if self.state.table.tail_bytes.is_some_and(|bytes| bytes >= MAX_COPIED_TAIL_BYTES) {
            self.seal_tail()?;
        }
        for batch in frame.scan().all_batches(|cells| cells.read())? {
            let mut columns = batch.columns;
            // Without its labels, a categorical vector gives codes.
            columns.iter_mut().for_each(|vector| vector.labels = None);
            for row in 0..batch.len {
                let mut cells = Vec::new();
                columns.iter().try_for_each(|vector| vector.value(row).map(|value| put_cell(&mut cells, &value)))?;
                self.record(&Op::Row(&cells))?;
            }
        }
        Ok(())
    }

    /// Makes one group of the open ones, which nothing will be merged with now.
    pub(super) fn close_groups(&mut self) -> Result<()> {
        let table = &self.state.table;
        let are_several = table.group_count() - table.open_from >= 2 || table.tail().is_some();
        if are_several { self.merge_from(table.open_from) } else { Ok(()) }
    }

    /// Appends groups as they are.
    pub(super) fn push_groups(&mut self, frame: &Frame) -> Result<()> {
        self.close_groups()?;
        let (first, layout, mut ahead) = (self.state.table.group_count(), frame.layout(), ReadAhead::default());
        for group in 0..layout.groups().len() {
            self.report(layout.start(group), layout.len())?;
            ahead.of_groups(frame.as_source(), group..layout.groups().len())?;
            self.copy_group(frame.as_source(), group)?;
        }
        self.reopen_last_group(first, first)
    }

    /// Compresses the tail, if there is one, together with any open groups that are due to be merged.
    pub(super) fn seal_tail(&mut self) -> Result<()> {
        let table = &self.state.table;
        table.tail().map_or(Ok(()), |tail| self.merge_from(self.state.table.merge_start().unwrap_or(tail)))
    }
}
