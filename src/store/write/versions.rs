//! Messages, tags, the setting of what is kept, and restoring an earlier version.

use super::Transaction;
use super::tables::check_name;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::store::file::Head;
use crate::store::state::{Op, State, StoredTable};
use crate::{Error, Result, Retention, Version};

impl Transaction {
    /// Gives the commit a message, which [`Store::history`](crate::Store::history) shows.
    pub fn set_message(&mut self, message: &str) -> Result<()> {
        let checked = Error::check_limit("the size of a commit's message", message.len(), MAX_MESSAGE_BYTES);
        checked.map(|()| self.message = message.to_owned()).map_err(|error| self.in_file(error))
    }

    /// Names a version that has been committed, which every compaction then keeps.
    ///
    /// A name cannot be all digits, nor be that of another version.
    pub fn tag(&mut self, name: &str, version: impl Into<Version>) -> Result<()> {
        self.atomically(|tx| {
            check_name("tag", name)?;
            if name.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(Error::invalid(format_args!("a tag cannot be all digits, as {name:?} is")));
            }
            let head = tx.find(&version.into())?;
            match tx.state.tags.get(name).map(|tagged| tagged.sequence) {
                Some(tagged) if tagged == head.sequence => Ok(()),
                Some(tagged) => Err(Error::invalid(format_args!(
                    "the tag {name:?} names version {tagged}; drop it first to move it"
                ))),
                None => tx.require_format(2).and_then(|()| tx.record(&Op::Tag(name, head))),
            }
        })
    }

    /// Removes a tag. Its version stays until a compaction.
    pub fn drop_tag(&mut self, name: &str) -> Result<()> {
        if !self.state.tags.contains_key(name) {
            return Err(self.in_file(self.state.lacks_tag(name)));
        }
        self.record(&Op::DropTag(name))
    }

    /// Sets which earlier versions a compaction keeps, by whichever handle.
    pub fn set_retention(&mut self, retention: Retention) -> Result<()> {
        if retention == self.state.retention {
            return Ok(());
        }
        self.require_format(2)?;
        self.record(&Op::Retention(retention))
    }

    /// Gives the table the columns and rows that it had in an earlier version. Nothing is copied.
    ///
    /// The other tables, the tensors and the store's metadata stay as they are. This counts as moving rows.
    pub fn restore(&mut self, version: impl Into<Version>) -> Result<()> {
        self.atomically(|tx| {
            let (old, number) = tx.earlier_state(&version.into())?;
            let (id, name) = (tx.state.table.id, tx.state.table.name.clone());
            let table = old.table_with_id(id).filter(|table| !table.schema.is_empty());
            let table = match (table, name) {
                (Some(table), _) => Ok(table),
                (None, Some(name)) => old.table_named(&name),
                (None, None) => Err(Error::unknown_table("the table did not exist")),
            };
            tx.put_back(table.map_err(|error| error.in_version(number))?, number)
        })
    }

    /// As [`restore`](Self::restore), for a table by name. If none has that name now, it brings back the one that had it
    /// in that version.
    pub fn restore_table(&mut self, name: &str, version: impl Into<Version>) -> Result<()> {
        if self.state.table_named(name).is_ok() {
            return self.table_named(name)?.restore(version);
        }
        self.atomically(|tx| {
            let (old, number) = tx.earlier_state(&version.into())?;
            let table = old.table_named(name).map_err(|error| error.in_version(number))?;
            tx.table_with_id(table.id).put_back(table, number)
        })
    }

    /// Makes the store's tensors, all of them, those of an earlier version.
    pub fn restore_tensors(&mut self, version: impl Into<Version>) -> Result<()> {
        let (old, _) = self.earlier_state(&version.into()).map_err(|error| self.in_file(error))?;
        let bytes = |state: &State| state.tile_sets.iter().map(|(_, set)| set.bytes_from(0)).sum();
        self.count_bytes(bytes(&old), bytes(&self.state));
        (self.state.tile_sets, self.needs_checkpoint) = (old.tile_sets, true);
        self.summary.note_tensors();
        Ok(())
    }

    fn find(&self, version: &Version) -> Result<Head> {
        // The number would be that of another store's version.
        if self.known.as_ref().is_some_and(|known| !known.is_same_store(&self.base)) {
            return Err(Error::rows_moved());
        }
        if self.base.version() == 0 {
            return Err(Error::unknown_version("a store has no version until its first commit"));
        }
        self.last_commit().find(version)
    }

    fn earlier_state(&self, version: &Version) -> Result<(State, u64)> {
        let head = self.find(version)?;
        Ok((self.last_commit().state_at(head)?, head.sequence))
    }

    /// Makes the current table a copy of an earlier one of this file.
    fn put_back(&mut self, old: &StoredTable, version: u64) -> Result<()> {
        // Better no restore than one to a table that cannot be opened.
        (0..old.schema.len())
            .try_for_each(|column| old.index(column).map(drop))
            .map_err(|error| error.in_version(version))?;
        let mut table = old.clone();
        let current = &self.state.table;
        (table.id, table.next_id) = (current.id, current.next_id.max(old.next_id));
        table.moves = self.fresh_moves(old.has_unmoved_rows());
        if let (None, Some(name)) = (&self.state.table.name, &old.name) {
            self.name_table(name)?;
        }
        table.name = self.state.table.name.clone();
        self.clear_table();
        self.count_bytes(table.bytes_from(0), 0);
        self.summary.note_replaced(&table, format!("restore version {version}"));
        self.state.table = table;
        Ok(())
    }
}
