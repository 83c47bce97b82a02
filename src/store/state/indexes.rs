//! The indexes of a table's row groups. Each is kept with the pieces that it was built from, and goes when one does.

use super::StoredTable;
use super::hash_index::{HashIndex, NewIndex};
use crate::frame::{Indexes, PieceSource, hashes_of};
use crate::vector::Vector;
use crate::vector::keys::Keys;
use crate::{DType, Error, Result};

/// What an index is to a piece that it covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It covers this column alone.
    Own = 0,
    /// It covers a key of several columns, of which this is the first. Its bytes count as this piece's.
    KeyStart = 1,
    KeyRest = 2,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Own, Self::KeyStart, Self::KeyRest];

    pub fn from_byte(byte: u8) -> Result<Self> {
        Self::ALL.get(usize::from(byte)).copied().ok_or_else(|| Error::corrupt("an index has an unknown role"))
    }

    /// Each of the columns of an index, with its role.
    pub fn of_each(columns: &[usize]) -> impl Iterator<Item = (usize, Self)> {
        let first = if columns.len() == 1 { Self::Own } else { Self::KeyStart };
        columns.iter().copied().zip(std::iter::once(first).chain(std::iter::repeat(Self::KeyRest)))
    }
}

impl StoredTable {
    pub(super) fn declare_indexes(&mut self, indexes: &Indexes) -> Result<()> {
        if indexes.iter().flatten().any(|&column| column >= self.schema.len()) {
            return Err(Error::corrupt("an index names no column"));
        }
        indexes.check_types(&self.schema).map_err(|_| Error::corrupt("an index names a column that can have none"))?;
        self.indexes = indexes.clone().into();
        Ok(())
    }

    /// A group's index of some columns, if all their pieces still have it.
    pub fn hash_index(&self, columns: &[usize], group: usize) -> Result<Option<&HashIndex>> {
        let mut shared: Option<&HashIndex> = None;
        for (column, role) in Role::of_each(columns) {
            match self.index(column)?.piece(group)?.index(role) {
                Some(own) if shared.get_or_insert(own).record == own.record => {}
                _ => return Ok(None),
            }
        }
        Ok(shared)
    }

    /// The rows that an index names, and those that were set since it was built.
    pub(super) fn look_up(&self, columns: &[usize], group: usize, hashes: &[u32]) -> Result<Option<Vec<u32>>> {
        let Some(index) = self.hash_index(columns, group)?.filter(|index| index.record.blob.len > 0) else {
            return Ok(None);
        };
        let stored = self.layout.groups()[group].stored();
        let mut rows = index.rows_with(&self.file, stored, hashes)?;
        for &column in columns {
            self.index(column)?.piece(group)?.add_patched_rows(stored, &mut rows)?;
        }
        Ok(Some(rows))
    }

    /// The values from which a group's index is built: those of every stored row, without the patches.
    fn indexed_values(&self, columns: &[usize], group: usize) -> Result<Vec<Vector<'static>>> {
        let read = |column: usize| {
            let (dtype, rows) = (self.schema.fields()[column].dtype(), self.layout.groups()[group].stored());
            let labels = self.is_categorical(column).then(|| self.labels(column)).transpose()?;
            Ok(Vector { labels, ..self.index(column)?.piece(group)?.base(&self.file, dtype, rows)?.read_all()? })
        };
        columns.iter().map(|&column| read(column).map_err(self.blame(column))).collect()
    }

    /// It is empty for whole numbers that ascend from those of the group before, since statistics then find the group.
    pub fn build_index(&self, columns: &[usize], group: usize) -> Result<NewIndex> {
        let values = self.indexed_values(columns, group)?;
        if let ([column], [only]) = (columns, &values[..])
            && is_ascending_integers(only)?
            && (group == 0 || self.piece(*column, group)?.stats().follows(self.piece(*column, group - 1)?.stats()))
        {
            return Ok(NewIndex::default());
        }
        Ok(NewIndex::of(&hashes_of(&values)?))
    }

    /// Checks that a group's indexes are what its pieces give.
    pub fn verify_indexes(&self, group: usize) -> Result<()> {
        for columns in self.indexes.iter() {
            let Some(&HashIndex { record, .. }) = self.hash_index(columns, group)? else { continue };
            if record.blob.len == 0 {
                continue;
            }
            let expected = NewIndex::of(&hashes_of(&self.indexed_values(columns, group)?)?);
            let fault = match self.file.read(record.blob) {
                Ok(bytes) if *bytes == *expected.bytes && record.directory_checksum == expected.directory_checksum => {
                    continue;
                }
                Ok(_) => "it does not match the rows".to_owned(),
                Err(Error::Corrupt { message, .. }) => message,
                Err(error) => return Err(error),
            };
            let message =
                format!("an index is damaged ({fault}); no row is lost, and `newchunk index STORE rebuild` mends it");
            return Err(self.blame(columns[0])(Error::corrupt(message)));
        }
        Ok(())
    }
}

fn is_ascending_integers(values: &Vector<'_>) -> Result<bool> {
    if values.dtype == DType::Categorical || values.dtype.width().is_none_or(|width| width > 8) || values.na_count() > 0
    {
        return Ok(false);
    }
    Ok(match Keys::of(values)? {
        Some(Keys::Narrow(numbers)) => numbers.is_sorted(),
        Some(Keys::Wide(numbers)) => numbers.is_sorted(),
        _ => false,
    })
}
