//! Checking a whole store.

use std::sync::Arc;

use super::commit::commits;
use super::file::Head;
use super::state::{State, StoredTable};
use super::tensors::{TILES_AT_ONCE, open};
use super::{Progress, Snapshot, Store, StoreOptions};
use crate::frame::{PieceSource, ReadAhead};
use crate::threads::{Effort, try_map};
use crate::vector::Rows;
use crate::{Error, Frame, Result};

impl Store {
    /// Reads the store afresh: the header, every commit record, and every chunk of every table, tensor and version in
    /// the [history](Self::history), which it decodes. Returns the first fault, with its place. Those of the last
    /// version come first.
    pub fn verify(&self) -> Result<()> {
        self.locating_errors(|| {
            let (snapshot, tip) = self.reopen()?;
            let (state, options) = (snapshot.state(), &self.0.options);
            state.file().verify_chain(tip)?;
            state.tables().try_for_each(|table| table.verify(options))?;
            state.verify_tensors(&[], options)?;
            snapshot.verify_history(options)
        })
    }
}

impl Snapshot {
    /// Checks, of each earlier version, what neither the one before it nor this one has.
    fn verify_history(&self, options: &StoreOptions) -> Result<()> {
        let (last, mut tagged) = (self.state(), Vec::from_iter(self.state().tags.iter()));
        let (mut before, mut from) = (State::empty(last.file().clone()), Head::ORIGIN);
        for commit in commits(last.file(), self.file_len()) {
            let head = commit?.head;
            if head.end == self.file_len() {
                break;
            }
            options.report(Progress::new(head.end, self.file_len()))?;
            let verify = || {
                let state = before.advanced(from, head)?;
                for table in state.tables() {
                    table.verify_changes([&before, last].map(|other| other.table_with_id(table.id)))?;
                }
                state.verify_tensors(&[&before, last], options).map(|()| state)
            };
            (before, from) = (verify().map_err(|error| error.in_version(head.sequence))?, head);
            tagged.retain(|(_, tagged)| **tagged != head);
        }
        tagged.first().map_or(Ok(()), |(name, _)| Err(Error::corrupt(format_args!("the tag {name:?} names no commit"))))
    }
}

impl State {
    /// Decodes the tiles that none of some `checked` versions has.
    fn verify_tensors(&self, checked: &[&Self], options: &StoreOptions) -> Result<()> {
        for (name, set) in self.tile_sets.iter() {
            let others = Vec::from_iter(checked.iter().filter_map(|other| other.tile_sets.get(name)));
            if others.iter().any(|other| other.is_same(set)) {
                continue;
            }
            let tensor = open(&self.tile_sets, name, &self.file().compression)?;
            let mut numbers = tensor.tile_numbers()?;
            for other in others {
                let changed = set.tiles_changed_since(Some(other))?;
                numbers.retain(|tile| changed.binary_search(tile).is_ok());
            }
            for (done, some) in (0..).step_by(TILES_AT_ONCE).zip(numbers.chunks(TILES_AT_ONCE)) {
                options.report(Progress::new(done, numbers.len() as u64))?;
                tensor.verify(some)?;
            }
        }
        Ok(())
    }
}

impl StoredTable {
    fn verify(&self, options: &StoreOptions) -> Result<()> {
        let (columns, layout) = (self.schema.len(), &self.layout);
        self.open_all_columns()?;
        (0..columns).try_for_each(|column| self.verify_index(column))?;
        let mut ahead = ReadAhead::default();
        for (group, rows) in layout.groups().iter().enumerate() {
            options.report(Progress::new(layout.start(group), layout.len()))?;
            ahead.of_groups(self, group..self.group_count())?;
            let verify = |column| self.verify_piece(column, group).map_err(self.blame(column));
            let verified = try_map(0..columns, Effort::Values(columns * rows.stored() as usize), &verify);
            verified.and_then(|_| self.verify_indexes(group)).map_err(|error| error.at_row(layout.start(group)))?;
        }
        Frame::from_source(Arc::new(self.clone())).verify_key(options.sort_memory)
    }

    /// Checks what this table has that two other versions of it, which have been checked, do not. Its indexes are
    /// left out: damage in one hides no row, and a compaction builds them again.
    fn verify_changes(&self, checked: [Option<&Self>; 2]) -> Result<()> {
        for (column, field) in self.schema.fields().iter().enumerate() {
            let same_field = |other: &Self| {
                other.schema.position(field.name()).filter(|&at| other.schema.fields()[at].dtype() == field.dtype())
            };
            let others = checked.map(|other| other.and_then(|other| Some((other, same_field(other)?))));
            if others.iter().flatten().any(|(other, at)| other.columns[*at].is_same(&self.columns[column])) {
                continue;
            }
            self.verify_index(column)?;
            for (group, state) in self.index(column)?.pieces.iter().enumerate() {
                let piece_in = |&(other, at): &(&Self, usize)| {
                    other.index(at)?.pieces.get(group).map_or(Ok(None), |other| state.rows_set_since(other))
                };
                let patched = others.iter().flatten().find_map(|other| piece_in(other).transpose()).transpose();
                let verified = patched.and_then(|patched| match patched {
                    None => self.verify_piece(column, group),
                    Some(rows) if rows.is_empty() && state.record().is_some() => Ok(()),
                    Some(rows) => self.piece(column, group)?.patches(&Rows::list(&rows)).map(drop),
                });
                verified.map_err(|error| self.blame(column)(error).at_row(self.layout.start(group)))?;
            }
        }
        Ok(())
    }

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
