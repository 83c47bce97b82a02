//! Choosing, creating, renaming and dropping tables. All but the first end in a checkpoint, which lists the tables.

use std::ops::{Deref, DerefMut};

use super::Transaction;
use crate::limits::{MAX_IDS, MAX_NAME_BYTES, MAX_TABLES};
use crate::store::state::{FIRST_TABLE, StoredTable};
use crate::{Error, Place, Result, Schema};

/// A [`Transaction`] whose calls go to another of the store's tables, until this is dropped.
#[derive(Debug)]
pub struct NamedTable<'a> {
    transaction: &'a mut Transaction,
    /// The table to go back to.
    outer: u32,
}

impl Deref for NamedTable<'_> {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        self.transaction
    }
}

impl DerefMut for NamedTable<'_> {
    fn deref_mut(&mut self) -> &mut Transaction {
        self.transaction
    }
}

impl Drop for NamedTable<'_> {
    fn drop(&mut self) {
        self.transaction.state.use_table(self.outer);
    }
}

/// Refuses what cannot be the name of a table or a tag.
pub(super) fn check_name(of: &str, name: &str) -> Result<()> {
    Error::check_limit("the size of the name of a table or tag", name.len(), MAX_NAME_BYTES)?;
    if name.is_empty() || name.trim() != name || name.contains(char::is_control) {
        let rule = "is not empty, and has no control characters and no blanks around it";
        return Err(Error::invalid(format_args!("{name:?} cannot name a {of}: a name {rule}")));
    }
    Ok(())
}

/// The schema for a table that replaces `old`, and the next free id. Only a column of the same name keeps its id, or a
/// diff would take another for a renamed one.
fn with_ids_after(old: &StoredTable, schema: &Schema) -> Result<(Schema, u32)> {
    let (mut fields, mut next_id) = (Vec::new(), old.next_id);
    for field in schema.fields() {
        let id = old.schema.position(field.name()).map_or(next_id, |column| old.schema.fields()[column].id());
        Error::check_limit("the number of columns ever added", id, u32::MAX - 1)?;
        next_id = next_id.max(id + 1);
        fields.push(field.clone().with_id(id));
    }
    Ok((Schema::keeping_ids(fields)?.with_metadata(schema.metadata().clone()), next_id))
}

impl Transaction {
    /// This transaction, for another table. Its changes to all tables make one commit.
    ///
    /// ```
    /// # use newchunk::{DType, Field, Schema, Store};
    /// # let folder = tempfile::tempdir()?;
    /// # let one = |name| Schema::new([Field::new(name, DType::I64)]);
    /// let store = Store::create(folder.path().join("shop.nck"), one("order")?)?;
    /// let mut tx = store.begin()?;
    /// tx.create_table("totals", one("n")?)?;
    /// tx.push_row(&[7.into()])?;
    /// tx.table_named("totals")?.push_row(&[1.into()])?;
    /// assert_eq!(tx.commit()?.table_named("totals")?.get::<i64>("n", 0)?, Some(1));
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn table_named(&mut self, name: &str) -> Result<NamedTable<'_>> {
        let id = self.state.table_named(name)?.id;
        Ok(self.table_with_id(id))
    }

    pub(in crate::store) fn table_with_id(&mut self, id: u32) -> NamedTable<'_> {
        let outer = self.state.table.id;
        self.state.use_table(id);
        NamedTable { transaction: self, outer }
    }

    /// The names of the store's tables, oldest first, with this transaction's changes.
    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.state.table_names()
    }

    /// Adds a table with no rows. In a store that has never had a table it becomes the first.
    ///
    /// A name that is taken is [`Error::TableExists`].
    pub fn create_table(&mut self, name: &str, schema: Schema) -> Result<()> {
        self.atomically(|tx| {
            if schema.is_empty() {
                return Err(Error::invalid("a table needs a column").in_table(name));
            }
            let is_first = tx.state.table_with_id(FIRST_TABLE).is_some_and(|first| first.schema.is_empty());
            let id = if is_first { FIRST_TABLE } else { tx.state.next_table_id };
            Error::check_limit("the number of tables ever created", id, MAX_IDS)?;
            tx.state.next_table_id += u32::from(!is_first);
            let mut table = tx.table_with_id(id);
            table.name_table(name)?;
            table.start_table(schema);
            Ok(())
        })
    }

    /// Gives a table another name. Handles that have it open keep it.
    pub fn rename_table(&mut self, name: &str, new_name: &str) -> Result<()> {
        self.atomically(|tx| {
            let mut table = tx.table_named(name)?;
            if name == new_name { Ok(()) } else { table.name_table(new_name) }
        })
    }

    /// Removes a table. If it is the first, no other takes its place. Its bytes stay in the file until a compaction.
    pub fn drop_table(&mut self, name: &str) -> Result<()> {
        let mut table = self.table_named(name)?;
        table.clear_table();
        table.state.table.name = None;
        Ok(())
    }

    /// Gives the current table a name that no other has. One that had been dropped then exists again.
    pub(super) fn name_table(&mut self, name: &str) -> Result<()> {
        check_name("table", name)?;
        if self.state.table_named(name).is_ok() {
            return Err(Error::TableExists { place: Place::default(), name: name.to_owned() });
        }
        (self.state.table.name, self.needs_checkpoint) = (Some(name.into()), true);
        Error::check_limit("the number of tables", self.state.tables().count(), MAX_TABLES)
    }

    /// Leaves the current table its id and name alone. This works on a damaged table too.
    pub(super) fn clear_table(&mut self) {
        let old = &self.state.table;
        let (empty, freed) = (StoredTable::empty(old.file.clone(), old.id, old.name.clone()), old.bytes_from(0));
        self.count_bytes(0, freed);
        (self.state.table, self.needs_checkpoint) = (empty, true);
    }

    /// A count of moves that no table of this store has had, for one that takes another's place.
    pub(super) fn fresh_moves(&self, has_unmoved_rows: bool) -> u64 {
        self.base.version().wrapping_add(1) << u32::BITS | u64::from(!has_unmoved_rows)
    }

    /// Makes a table with no rows, perhaps in place of the one of that name, and makes it the current one.
    pub(in crate::store) fn start_named_table(&mut self, name: &str, schema: Schema, overwrite: bool) -> Result<()> {
        let old = self.state.table_named(name).ok().map(|old| old.id);
        let Some(id) = old.filter(|_| overwrite && !schema.is_empty()) else {
            self.create_table(name, schema)?;
            self.state.use_table(self.state.table_named(name)?.id);
            return Ok(());
        };
        self.state.use_table(id);
        let (schema, next_id) = with_ids_after(&self.state.table, &schema)?;
        self.clear_table();
        self.start_table(schema);
        self.state.table.next_id = next_id;
        self.state.table.moves = self.fresh_moves(true);
        self.summary.note_replaced(&self.state.table, "replace".to_owned());
        Ok(())
    }
}
