//! The tables of a state, of which one is current. Operations on rows and columns apply to that one.

use std::sync::Arc;

use super::{State, StoredTable};
use crate::{Error, Result};

/// The id of the table that programs which know only one see. No other table ever has it.
pub const FIRST_TABLE: u32 = 0;

/// The name of a first table that was given none.
pub const DEFAULT_TABLE_NAME: &str = "main";

/// How many names a message about an unknown one lists.
const LISTED_NAMES: usize = 8;

/// `"a", "b"`, or `none`.
pub fn some_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut listed: Vec<String> = names.by_ref().take(LISTED_NAMES).map(|name| format!("{name:?}")).collect();
    listed.extend(names.next().map(|_| "and more".to_owned()));
    if listed.is_empty() { "none".to_owned() } else { listed.join(", ") }
}

impl State {
    /// Makes a table the current one. For one that has been dropped, a table without a name or columns stands in.
    pub fn use_table(&mut self, id: u32) {
        if id == self.table.id {
            return;
        }
        let next = self.other_tables.remove(&id).map(Arc::unwrap_or_clone);
        let next = next.unwrap_or_else(|| StoredTable::empty(self.file().clone(), id, None));
        let last = std::mem::replace(&mut self.table, next);
        if last.name.is_some() {
            self.other_tables.insert(last.id, Arc::new(last));
        }
    }

    /// The tables by ascending id. The first has no columns in a store of tensors.
    pub fn tables(&self) -> impl Iterator<Item = &StoredTable> {
        let (id, others) = (self.table.id, || self.other_tables.values().map(Arc::as_ref));
        let current = self.table.name.is_some().then_some(&self.table);
        others()
            .take_while(move |table| table.id < id)
            .chain(current)
            .chain(others().skip_while(move |table| table.id < id))
    }

    pub fn table_with_id(&self, id: u32) -> Option<&StoredTable> {
        match id == self.table.id {
            true => self.table.name.is_some().then_some(&self.table),
            false => self.other_tables.get(&id).map(Arc::as_ref),
        }
    }

    /// The names of the tables that have columns, oldest first.
    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.tables().filter_map(StoredTable::listed_name)
    }

    pub fn table_named(&self, name: &str) -> Result<&StoredTable> {
        let table = self.tables().find(|table| table.listed_name() == Some(name));
        table.ok_or_else(|| self.lacks_table(&format!("no table named {name:?}")))
    }

    /// Refuses a current table that has been dropped.
    pub fn check_table(&self) -> Result<()> {
        match (&self.table.name, self.table.id) {
            (Some(_), _) => Ok(()),
            (None, FIRST_TABLE) => Err(self.lacks_table("the first table was dropped, so name another")),
            (None, _) => Err(self.lacks_table("the table was dropped")),
        }
    }

    fn lacks_table(&self, fault: &str) -> Error {
        let known = some_names(self.table_names());
        Error::unknown_table(format_args!("{fault}; the store has {known}")).in_file(self.file().path())
    }

    /// Whether there has never been any table but the first, under its default name. Format 1 knows no more.
    pub fn has_default_tables(&self) -> bool {
        let first_name = self.table_with_id(FIRST_TABLE).and_then(|table| table.name.as_deref());
        self.next_table_id == FIRST_TABLE + 1 && first_name == Some(DEFAULT_TABLE_NAME)
    }

    /// Starts afresh with these tables, all empty.
    pub(super) fn list_tables(&mut self, next_id: u32, names: &[(u32, &str)]) -> Result<()> {
        if names.iter().any(|&(id, _)| id >= next_id) || next_id == FIRST_TABLE {
            return Err(Error::corrupt("a table has an id that is yet to be given out"));
        }
        self.other_tables.clear();
        (self.table, self.next_table_id) = (StoredTable::empty(self.file().clone(), FIRST_TABLE, None), next_id);
        for &(id, name) in names {
            self.use_table(id);
            self.table.name = Some(name.into());
        }
        self.use_table(FIRST_TABLE);
        Ok(())
    }
}
