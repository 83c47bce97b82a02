//! Declaring a key and indexes, and building them for the pieces that have none.

use super::Transaction;
use super::groups::is_unreadable_data;
use crate::frame::{Indexes, fetch_pieces};
use crate::store::state::{Edit, IndexRecord, NewIndex, Op, Role};
use crate::threads::{Effort, groups_in_flight, try_map};
use crate::{Error, Result};

impl Transaction {
    /// Makes these columns the table's key, in place of any that it has. With no columns, it has none.
    ///
    /// No two rows may agree in all of them, now or after any later change, and none may be NA. Floats cannot be in a
    /// key. The rows stay in their order, and the key gets an index.
    pub fn set_key(&mut self, columns: &[&str]) -> Result<()> {
        let key = columns.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        if let Some(twice) = (0..key.len()).find(|&at| key[..at].contains(&key[at])) {
            return Err(self.state.table.blame(key[twice])(Error::invalid("the key names this column twice")));
        }
        let indexes = Indexes { key, ..Indexes::clone(&self.state.table.indexes) };
        if indexes == *self.state.table.indexes {
            return Ok(());
        }
        self.atomically(|tx| {
            tx.declare_indexes(&indexes)?;
            tx.check_all_keys()?;
            tx.build_indexes(Err)
        })
    }

    /// Gives a column an index, unless it has one. Filters with `=` or `in` on the column, and upserts by it, then
    /// read little but the rows that they find. It takes under 4 bytes a row.
    pub fn create_index(&mut self, column: &str) -> Result<()> {
        let (column, mut indexes) = (self.position(column)?, Indexes::clone(&self.state.table.indexes));
        let Err(place) = indexes.columns.binary_search(&column) else { return Ok(()) };
        indexes.columns.insert(place, column);
        self.atomically(|tx| tx.declare_indexes(&indexes).and_then(|()| tx.build_indexes(Err)))
    }

    /// Undoes [`create_index`](Self::create_index).
    pub fn drop_index(&mut self, column: &str) -> Result<()> {
        let (column, mut indexes) = (self.position(column)?, Indexes::clone(&self.state.table.indexes));
        let Ok(place) = indexes.columns.binary_search(&column) else {
            let is_key = indexes.key == [column];
            let message =
                if is_key { "the column's index is the key's, and goes with that" } else { "the column has no index" };
            return Err(self.state.table.blame(column)(Error::invalid(message)));
        };
        indexes.columns.remove(place);
        self.atomically(|tx| tx.declare_indexes(&indexes))
    }

    /// Builds every index again from the rows, which mends one that is damaged.
    pub fn rebuild_indexes(&mut self) -> Result<()> {
        let indexes = self.state.table.indexes.clone();
        self.atomically(|tx| {
            indexes.iter().try_for_each(|columns| tx.forget_index(columns))?;
            tx.build_indexes(Err)
        })
    }

    /// Gives the table these indexes and no others. They are built later, and the key is not checked.
    pub(in crate::store) fn declare_indexes(&mut self, indexes: &Indexes) -> Result<()> {
        let old = self.state.table.indexes.clone();
        if *old == *indexes {
            return Ok(());
        }
        indexes.check_types(self.schema())?;
        self.require_format(2)?;
        for columns in old.iter().filter(|columns| indexes.iter().all(|kept| kept != *columns)) {
            self.forget_index(columns)?;
        }
        self.record(&Op::Indexes(indexes.clone()))
    }

    fn forget_index(&mut self, columns: &[usize]) -> Result<()> {
        let freed = (0..self.state.table.group_count()).map(|group| self.live_index_bytes(columns, group)).sum();
        self.count_bytes(0, freed);
        Role::of_each(columns).try_for_each(|(column, role)| self.record(&Op::Column(column, Edit::DropIndexes(role))))
    }

    /// What goes out of use with a group's index, even one that only the first of its columns still has.
    fn live_index_bytes(&self, columns: &[usize], group: usize) -> u64 {
        let table = &self.state.table;
        let of_first = |(column, role)| Some(table.index(column).ok()?.piece(group).ok()?.index(role)?.record.blob.len);
        table.live_share(group, Role::of_each(columns).next().and_then(of_first).unwrap_or(0).into())
    }

    /// Builds the indexes of the pieces that have been written without. A group that cannot be read goes without.
    pub(in crate::store) fn complete_indexes(&mut self) -> Result<()> {
        self.build_indexes(|error| if is_unreadable_data(&error) { Ok(()) } else { Err(error) })
    }

    fn build_indexes(&mut self, on_failure: fn(Error) -> Result<()>) -> Result<()> {
        for columns in self.state.table.indexes.clone().iter() {
            let table = &self.state.table;
            let groups = 0..table.tail().unwrap_or(table.group_count());
            let missing =
                Vec::from_iter(groups.filter(|&group| !matches!(table.hash_index(columns, group), Ok(Some(_)))));
            for wave in missing.chunks(groups_in_flight(1)) {
                let table = &self.state.table;
                self.report(table.layout.start(wave[0]), table.layout.len())?;
                let _held = fetch_pieces(table, columns, wave);
                let built = try_map(wave.iter(), Effort::Unknown, &|&group| match table.build_index(columns, group) {
                    Ok(index) => Ok(Some((group, index))),
                    Err(error) => on_failure(error).map(|()| None),
                })?;
                self.write_indexes(columns, &Vec::from_iter(built.into_iter().flatten()))?;
            }
        }
        Ok(())
    }

    fn write_indexes(&mut self, columns: &[usize], built: &[(usize, NewIndex)]) -> Result<()> {
        let blobs = self.writer.append(&Vec::from_iter(built.iter().map(|(_, index)| &index.bytes[..])))?;
        for (&(group, NewIndex { directory_checksum, .. }), blob) in built.iter().zip(blobs) {
            let record = if blob.len == 0 { IndexRecord::default() } else { IndexRecord { blob, directory_checksum } };
            self.count_bytes(
                self.state.table.live_share(group, blob.len.into()),
                self.live_index_bytes(columns, group),
            );
            for (column, role) in Role::of_each(columns) {
                self.record(&Op::Column(column, Edit::Index { group, role, record }))?;
            }
        }
        Ok(())
    }
}
