//! What differs between two versions of a table, found mostly without reading a value.
//!
//! Rows are paired by their places, which is only a guess that they are the same rows. A wrong guess gives many changed
//! cells, and never a wrong result.

use std::sync::Arc;

use super::StoredTable;
use crate::frame::PieceSource;
use crate::vector::Labels;
use crate::{Column, Result};

/// A column's position in the old table, and in the new one.
pub type ColumnPair = (usize, usize);

/// The new table is the old one's first `old_rows` rows, less [deleted](Self::deleted_rows) ones and with
/// [changed](Self::changed_rows) cells, and then further rows.
pub struct Comparison {
    old: Arc<StoredTable>,
    new: Arc<StoredTable>,
    /// The columns whose stored values can be compared, in the new table's order. Nothing is said of the others.
    pub columns: Vec<ColumnPair>,
    /// Those of them that may differ.
    pub edited: Vec<ColumnPair>,
    /// The first row groups of the two hold the same stored rows. No later row is deleted or changed.
    pub groups: usize,
    pub old_rows: u64,
    /// What is left of those in the new table.
    pub new_rows: u64,
}

/// Whether every code of `old` means the same in `new`.
pub fn labels_continue(old: &Labels, new: &Labels) -> Result<bool> {
    Ok(old.len() <= new.len() && new.clone().adopt(old)?.is_none())
}

impl Comparison {
    pub fn new(old: &StoredTable, new: &StoredTable) -> Result<Self> {
        let (old, new) = (Arc::new(old.clone()), Arc::new(new.clone()));
        let (columns, edited) = Default::default();
        let mut comparison = Self { old, new, columns, edited, groups: 0, old_rows: 0, new_rows: 0 };
        comparison.pair_columns()?;
        if !comparison.columns.is_empty() {
            comparison.pair_groups()?;
            comparison.pair_last_rows()?;
        }
        Ok(comparison)
    }

    /// Records name bytes by their place, which means nothing in another file.
    fn is_one_file(&self) -> bool {
        self.old.file.header.file_id == self.new.file.header.file_id
    }

    fn pair_columns(&mut self) -> Result<()> {
        let old_fields = self.old.schema.fields();
        for (new, field) in self.new.schema.fields().iter().enumerate() {
            let is_field = |old: &usize| old_fields.get(*old).is_some_and(|old| old.id() == field.id());
            let same_name = self.old.schema.position(field.name());
            let old = same_name.into_iter().chain(0..old_fields.len()).find(is_field);
            let Some(old) = old.filter(|&old| old_fields[old].dtype() == field.dtype()) else { continue };
            if self.is_one_file() && self.old.columns[old].is_same(&self.new.columns[new]) {
                self.columns.push((old, new));
            } else if !self.new.is_categorical(new) || labels_continue(&self.old.labels(old)?, &self.new.labels(new)?)?
            {
                self.columns.push((old, new));
                self.edited.push((old, new));
            }
        }
        Ok(())
    }

    fn pair_groups(&mut self) -> Result<()> {
        for (old, new) in self.old.layout.groups().iter().zip(self.new.layout.groups()) {
            let is_tail = self.old.tail() == Some(self.groups);
            let has_all_rows = new.stored() == old.stored() || (is_tail && new.stored() > old.stored());
            let stay_deleted = || match (old.deleted(), new.deleted()) {
                (Some(old), Some(new)) => old.iter_ones().all(|row| new[row]),
                (old, _) => old.is_none(),
            };
            if !(has_all_rows && (old == new || stay_deleted()) && (is_tail || self.may_descend(self.groups)?)) {
                break;
            }
            self.old_rows += u64::from(old.live());
            self.new_rows +=
                u64::from(if new.stored() > old.stored() { new.live_row(old.stored()) } else { new.live() });
            self.groups += 1;
        }
        Ok(())
    }

    /// A group that keeps none of several pieces is more likely another one than an edited one.
    fn may_descend(&self, group: usize) -> Result<bool> {
        if self.edited.len() < self.columns.len() || self.columns.len() == 1 {
            return Ok(true);
        }
        for &(old, new) in &self.edited {
            if self.old.index(old)?.piece(group)?.record() == self.new.index(new)?.piece(group)?.record() {
                return Ok(self.is_one_file());
            }
        }
        Ok(false)
    }

    /// Merging short groups moves rows and changes none, which only their values show.
    fn pair_last_rows(&mut self) -> Result<()> {
        let (first, end) = (self.old_rows, self.old.layout.len());
        if self.new_rows + (end - first) > self.new.layout.len() {
            return Ok(());
        }
        for group in self.groups..self.old.group_count() {
            let rows = self.old.layout.rows(group);
            let moved = rows.start - first + self.new_rows..rows.end - first + self.new_rows;
            for &(old, new) in &self.columns {
                let before = Column::from_source(self.old.clone(), old).read(rows.clone())?;
                let after = Column::from_source(self.new.clone(), new).read(moved.clone())?;
                if !(0..before.len).all(|row| before.is_same_row(row, &after, row)) {
                    return Ok(());
                }
            }
        }
        (self.old_rows, self.new_rows) = (end, self.new_rows + (end - first));
        Ok(())
    }

    /// The rows of one of the first groups that have gone, by their numbers in the old table, ascending.
    pub fn deleted_rows(&self, group: usize) -> Vec<u64> {
        let (old, new) = (&self.old.layout.groups()[group], &self.new.layout.groups()[group]);
        let Some(deleted) = new.deleted().filter(|_| old != new) else { return Vec::new() };
        let gone =
            deleted[..old.stored() as usize].iter_ones().filter(|&row| old.deleted().is_none_or(|old| !old[row]));
        gone.map(|row| self.old.layout.start(group) + u64::from(old.live_row(row as u32))).collect()
    }

    /// The rows of one of the first groups in which a column may have changed, each by its old number and its new one,
    /// ascending.
    pub fn changed_rows(&self, (old, new): ColumnPair, group: usize) -> Result<Vec<(u64, u64)>> {
        let patched = self.new.index(new)?.piece(group)?.rows_set_since(self.old.index(old)?.piece(group)?)?;
        let stored = match patched.filter(|_| self.is_one_file()) {
            Some(rows) => rows,
            None => {
                let before = self.old.piece(old, group)?.read_all().map_err(self.old.blame(old))?;
                let after = self.new.piece(new, group)?.read_all().map_err(self.new.blame(new))?;
                (0..before.len).filter(|&row| !before.is_same_row(row, &after, row)).map(|row| row as u32).collect()
            }
        };
        let (old, new) = (&self.old.layout, &self.new.layout);
        let (before, after) = (&old.groups()[group], &new.groups()[group]);
        let is_live =
            |&row: &u32| row < before.stored() && after.deleted().is_none_or(|deleted| !deleted[row as usize]);
        let numbers = |row| {
            (old.start(group) + u64::from(before.live_row(row)), new.start(group) + u64::from(after.live_row(row)))
        };
        Ok(stored.into_iter().filter(is_live).map(numbers).collect())
    }
}
