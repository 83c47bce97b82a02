//! Failures inside the Arrow libraries, as this crate's errors.

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_schema::ArrowError;

use crate::{Error, Result};

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                Self::corrupt("the data ends early")
            }
            ArrowError::IoError(_, cause) => cause.into(),
            ArrowError::ExternalError(cause) => cause.downcast().map_or_else(Self::invalid, |own| *own),
            ArrowError::NotYetImplemented(message) => Self::unsupported(message),
            ArrowError::IpcError(message) | ArrowError::ParseError(message) | ArrowError::ParquetError(message) => {
                Self::corrupt(message)
            }
            other => Self::invalid(other),
        }
    }
}

/// Runs a library's reader, which may panic on a malformed file where it ought to fail.
pub(crate) fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Error::corrupt(message.unwrap_or("the file is malformed")))
    })
}
