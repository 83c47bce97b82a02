//! Checking a whole store.

use super::state::StoredTable;
use super::{Progress, Store};
use crate::frame::PieceSource;
use crate::threads::{Effort, try_map};
use crate::{Error, Result};

impl Store {
    /// Reads the store's last commit afresh: the header, every commit record, and every chunk, which it decodes.
    /// Returns the first fault, with its place.
    pub fn verify(&self) -> Result<()> {
        self.locating_errors(|| {
            let (snapshot, tip) = self.reopen()?;
            let (state, options) = (snapshot.state(), &self.0.options);
            state.file().verify_chain(tip)?;
            let (table, layout) = (&state.table, &state.table.layout);
            (0..table.schema.len()).try_for_each(|column| table.verify_index(column))?;
            for (group, rows) in layout.groups().iter().enumerate() {
                options.report(Progress::new(layout.start(group), layout.len()))?;
                let verify = |column| table.verify_piece(column, group).map_err(table.blame(column));
                let verified = try_map(
                    0..table.schema.len(),
                    Effort::Values(table.schema.len() * rows.stored() as usize),
                    &verify,
                );
                verified
                    .and_then(|_| table.verify_indexes(group))
                    .map_err(|error| error.at_row(layout.start(group)))?;
            }
            snapshot.verify_key(options.sort_memory)?;
            snapshot.verify_tensors(&|progress| options.report(progress))
        })
    }
}

impl StoredTable {
    fn verify_index(&self, column: usize) -> Result<()> {
        if self.index(column)?.pieces.len() != self.group_count() {
            return Err(self.blame(column)(Error::corrupt("the column's index does not fit the row groups")));
        }
        self.labels(column).map(drop)
    }

    fn verify_piece(&self, column: usize, group: usize) -> Result<()> {
        let mut values = self.piece(column, group)?.read_all()?;
        if self.is_categorical(column) {
            values.labels = Some(self.labels(column)?);
            (0..values.len).try_for_each(|row| values.value(row).map(drop))?;
        }
        Ok(())
    }
}
