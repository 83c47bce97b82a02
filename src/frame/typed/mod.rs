//! Rows as the caller's own types, through serde. docs/embedding.md gives the type that each Rust type becomes.
//!
//! `trace` derives a schema from a type. `to_value` and `to_row` turn a row into cells, and `read` lends decoded
//! cells to a type.

mod read;
mod sample;
mod to_row;
mod to_value;
mod trace;

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use read::read_row;
pub(crate) use to_row::RowCells;

use super::{Frame, FrameBuilder, Scan};
use crate::{Error, Field, Result};

/// The first field of the struct that holds an enum with data. Each other field is the data of one variant.
const VARIANT: &str = "variant";

/// The structs as which serde writes a `SystemTime` and a `Duration`.
const SYSTEM_TIME: (&str, [&str; 2]) = ("SystemTime", ["secs_since_epoch", "nanos_since_epoch"]);
const DURATION: (&str, [&str; 2]) = ("Duration", ["secs", "nanos"]);

fn is_enum(fields: &[Field]) -> bool {
    fields.first().is_some_and(|field| field.name() == VARIANT)
}

/// An error on its way out of a row, with the fields that it has passed, innermost first.
#[derive(Debug)]
pub(crate) struct Failure(Box<(Error, Vec<String>)>);

impl Failure {
    fn in_field(mut self, name: &str) -> Self {
        self.0.1.push(name.to_owned());
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(Box::new((error, Vec::new())))
    }
}

/// A field inside a column is named as a filter names it: `place.city`.
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let (error, mut path) = *failure.0;
        path.reverse();
        if path.is_empty() { error } else { error.in_column(&path.join(".")) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

impl std::error::Error for Failure {}

impl serde::ser::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Error::invalid(message).into()
    }
}

impl serde::de::Error for Failure {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Error::invalid(message).into()
    }

    fn invalid_type(found: serde::de::Unexpected<'_>, expected: &dyn serde::de::Expected) -> Self {
        match found {
            serde::de::Unexpected::Unit => Error::wrong_type(expected, "NA").into(),
            found => Error::wrong_type(expected, found).into(),
        }
    }

    fn missing_field(name: &'static str) -> Self {
        Self::from(Error::invalid("the type has this field, and the rows do not")).in_field(name)
    }
}

impl Frame {
    /// A frame of structs, with the columns of [`Schema::of`](crate::Schema::of) their type.
    ///
    /// ```
    /// #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Reading {
    ///     sensor: String,
    ///     temp: Option<f64>,
    /// }
    ///
    /// let frame = newchunk::Frame::from_rows([Reading { sensor: "roof".into(), temp: None }])?;
    /// assert_eq!(frame.row_as::<Reading>(0)?, Reading { sensor: "roof".into(), temp: None });
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn from_rows<'de, T: Serialize + Deserialize<'de>>(rows: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut builder = FrameBuilder::new(crate::Schema::of::<T>()?);
        builder.append_typed(rows, &mut |_| Ok(()))?;
        builder.finish()
    }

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
    /// For a type that borrows its text, see [`DecodedRows::rows_as`](super::DecodedRows::rows_as).
    pub fn rows_as<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        let scan = match (trace::field_names::<T>(), self.schema()) {
            (Some(wanted), Ok(schema)) => {
                self.clone().columns(schema.fields().iter().map(Field::name).filter(|name| wanted.contains(name)))
            }
            _ => self.clone(),
        };
        scan.each_row(|rows, row| rows.row_as(row))
    }
}
