//! Setting columns to what expressions compute from the old rows.

use super::Transaction;
use super::patches::Cells;
use super::rows::{GroupRows, among};
use crate::frame::Assignment;
use crate::threads::{groups_in_flight, thread_count};
use crate::vector::Rows;
use crate::{DType, Error, Result, Update, Value};

impl Transaction {
    /// Sets columns to values that are computed from each row as it was, and returns how many rows matched.
    ///
    /// A result that overflows, or that its column cannot hold without loss, is an error that names the row. Cells that
    /// keep their value are not written. It works on a few row groups at a time, so memory stays bounded.
    pub fn update(&mut self, update: &Update) -> Result<u64> {
        self.setting(|tx, keys| {
            if update.assignments.is_empty() {
                return Err(Error::invalid("an update needs a column to set"));
            }
            if update.adds_columns {
                tx.add_assigned_columns(update)?;
            }
            let assignments = tx.bind_assignments(update)?;
            let is_narrow = |&(column, _): &(usize, _)| {
                tx.schema().fields()[column].dtype().width().is_some_and(|width| width <= 32)
            };
            let step = if assignments.iter().all(is_narrow) { groups_in_flight(1) } else { thread_count() };
            tx.for_matches(update.filter.as_ref(), step, &mut |tx, rows, groups| {
                assignments.iter().try_for_each(|(column, assignment)| {
                    tx.note_set(*column, groups, keys);
                    tx.assign(*column, assignment, rows, groups).map_err(|error| tx.in_assignment(*column, error))
                })
            })
        })
    }

    /// Runs `change` and undoes it, to learn what it would return or refuse.
    pub fn dry_run<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = Err(Error::cancelled());
        let _undone = self.atomically(|tx| {
            outcome = change(tx);
            Err::<(), _>(Error::cancelled())
        });
        outcome
    }

    /// Adds the columns that the update sets and the table lacks, as NAs.
    fn add_assigned_columns(&mut self, update: &Update) -> Result<()> {
        let old = self.source();
        // Nothing may read the new columns.
        if let Some(filter) = &update.filter {
            self.table()?.scan().filter(filter.clone()).rows(0..0).count()?;
        }
        for (name, assigned) in &update.assignments {
            let field = Assignment::bind(assigned, old.clone(), update.rounds_floats)?.own_field(name);
            match self.schema().position(name) {
                Some(_) => {}
                None if *field.dtype() == DType::Null => {
                    return Err(
                        Error::invalid("this value gives a new column no type; add the column first").in_column(name)
                    );
                }
                None => self.add_filled_column(field, Value::Na)?,
            }
        }
        Ok(())
    }

    /// Each column that is set, with its assignment. What is wrong whatever the rows is refused here.
    fn bind_assignments(&self, update: &Update) -> Result<Vec<(usize, Assignment)>> {
        let (old, mut assignments) = (self.source(), Vec::<(usize, Assignment)>::new());
        for (name, assigned) in &update.assignments {
            let (column, assignment) =
                (self.position(name)?, Assignment::bind(assigned, old.clone(), update.rounds_floats)?);
            if assignments.iter().any(|(earlier, _)| *earlier == column) {
                return Err(Error::invalid("the update sets this column twice").in_column(name));
            }
            let checked = assignment.check_target(&self.schema().fields()[column]);
            checked.and_then(|()| self.constant_of(column, &assignment)).map_err(|error| error.in_column(name))?;
            assignments.push((column, assignment));
        }
        Ok(assignments)
    }

    fn constant_of(&self, column: usize, assignment: &Assignment) -> Result<Option<Value>> {
        let value = assignment.constant(self.schema().fields()[column].dtype())?;
        value.map(|value| self.cast(column, value)).transpose()
    }

    /// `groups` are the table's `rows`, which ascend.
    fn assign(&mut self, column: usize, assignment: &Assignment, rows: &[u64], groups: &[GroupRows]) -> Result<()> {
        if let Some(value) = self.constant_of(column, assignment)? {
            return self.set_same(column, groups, &value, Cells::Changed);
        }
        let runs = |rows: &GroupRows| (rows.group, Rows::of_runs(rows.stored.runs().iter().cloned()));
        let values = assignment.values(&self.schema().fields()[column], &Vec::from_iter(groups.iter().map(runs)))?;
        self.set_each(column, groups, &values, Cells::Changed).map_err(among(rows))
    }

    fn in_assignment(&self, column: usize, error: Error) -> Error {
        error.in_column(self.schema().fields()[column].name())
    }
}
