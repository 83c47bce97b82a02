//! Finding rows by their keys, and checking that no key repeats.

mod by_key;
mod key_set;
mod unique;

pub use key_set::Duplicates;
pub(crate) use key_set::{Found, KeySet, Repeated};
pub(crate) use unique::{describe_key, first_repeated_key, refuse_na_keys};

use super::Frame;

impl Frame {
    /// The columns of the [key](crate::Transaction::set_key), or none. Only a store's table has one, and a frame that
    /// is made from it does not.
    pub fn key(&self) -> Vec<&str> {
        self.names_of(&self.as_source().indexes().key)
    }

    /// The columns that were given [an index](crate::Transaction::create_index).
    pub fn indexes(&self) -> Vec<&str> {
        self.names_of(&self.as_source().indexes().columns)
    }

    pub(crate) fn names_of(&self, columns: &[usize]) -> Vec<&str> {
        columns.iter().map(|&column| self.schema().fields()[column].name()).collect()
    }
}
