//! Which columns have an index, and the hashes that it holds.
//!
//! An index only ever names *candidates*, whose values are then compared. Where a row group has none, or it cannot be
//! read, every row is a candidate. So an index can cost time, but never a row.

mod hash;

pub(crate) use hash::hashes_of;
pub(super) use hash::{hash_part, short};

use crate::{DType, Error, Result, Schema};

/// The key of a table and its indexed columns, by their positions.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Indexes {
    pub(crate) key: Vec<usize>,
    /// Ascending.
    pub(crate) columns: Vec<usize>,
}

impl Indexes {
    pub(crate) fn none() -> &'static Self {
        static NONE: Indexes = Indexes { key: Vec::new(), columns: Vec::new() };
        &NONE
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.key.is_empty() && self.columns.is_empty()
    }

    /// The columns of each index, the key's first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &[usize]> {
        let others = self.columns.chunks(1).filter(|column| *column != self.key);
        [&self.key[..]].into_iter().filter(|key| !key.is_empty()).chain(others)
    }

    /// The indexes that are left when a column, which is not in the key, is dropped.
    pub(crate) fn without(&self, dropped: usize) -> Self {
        let moved_up = |columns: &[usize]| {
            columns
                .iter()
                .filter(|&&column| column != dropped)
                .map(|&column| column - usize::from(column > dropped))
                .collect()
        };
        Self { key: moved_up(&self.key), columns: moved_up(&self.columns) }
    }

    /// Refuses columns whose types cannot be in a key, or have an index.
    pub(crate) fn check_types(&self, schema: &Schema) -> Result<()> {
        let has_index =
            |dtype: &DType| !dtype.is_nested() && !matches!(dtype, DType::Null | DType::Complex64 | DType::Complex128);
        let refuse = |column: usize, role: &str| {
            let field = &schema.fields()[column];
            Err(Error::invalid(format_args!("a column of {} cannot {role}", field.dtype())).in_column(field.name()))
        };
        let dtype = |&column: &usize| schema.fields()[column].dtype();
        if let Some(&column) = self.key.iter().find(|column| !has_index(dtype(column)) || dtype(column).is_float()) {
            return refuse(column, "be in a key");
        }
        self.columns
            .iter()
            .find(|column| !has_index(dtype(column)))
            .map_or(Ok(()), |&column| refuse(column, "have an index"))
    }
}
