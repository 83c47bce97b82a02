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

pub(super) use read::read_row;
pub(crate) use to_row::RowCells;
pub(super) use trace::field_names;

use crate::{Error, Field};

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
