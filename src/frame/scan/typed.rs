//! The rows of a scan as the caller's own types.

use serde::de::DeserializeOwned;

use super::Scan;
use crate::frame::Frame;
use crate::frame::typed::field_names;
use crate::{Error, Field, Result};

impl Frame {
    /// One row as a type of the caller's, by the rules of [`Scan::rows_as`].
    pub fn row_as<T: DeserializeOwned>(&self, row: u64) -> Result<T> {
        let found = self.scan().take([row]).rows_as().next();
        found.unwrap_or_else(|| Err(Error::out_of_range(row, self.len())))
    }

    /// Every row as a type of the caller's: [`Scan::rows_as`] of the whole frame.
    pub fn rows_as<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        self.scan().rows_as()
    }
}

impl Scan {
    /// The rows as a type of the caller's, decoded a row group at a time.
    ///
    /// A struct takes columns by name, and only those are read. An `Option` without a column is `None`. A tuple takes
    /// the scan's columns in order. Values are cast without loss, and an error names the row and the field.
    /// For a type that borrows its text, see [`DecodedRows::rows_as`](crate::DecodedRows::rows_as).
    pub fn rows_as<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        let scan = match (field_names::<T>(), self.schema()) {
            (Some(wanted), Ok(schema)) => {
                self.clone().columns(schema.fields().iter().map(Field::name).filter(|name| wanted.contains(name)))
            }
            _ => self.clone(),
        };
        scan.each_row(|rows, row| rows.row_as(row))
    }
}
