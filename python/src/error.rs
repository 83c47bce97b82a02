//! The engine's errors as Python exceptions. The classes are in `newchunk/_errors.py`.

use newchunk::Error;
use pyo3::exceptions::{PyFileExistsError, PyIndexError, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// Turns the error of a result into an exception.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for newchunk::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| exception(py, error)))
    }
}

fn exception(py: Python<'_>, error: Error) -> PyErr {
    let message = error.to_string();
    let file = error.place().file().map(|path| path.as_os_str().to_owned());
    let class = match error {
        Error::WrongType { .. } => return PyTypeError::new_err(message),
        Error::OutOfRange { .. } => return PyIndexError::new_err(message),
        Error::Lossy { .. } | Error::Invalid { .. } | Error::Parse { .. } | Error::Limit { .. } => {
            return PyValueError::new_err(message);
        }
        Error::CodecDeclined { .. } => return PyValueError::new_err(message),
        Error::AlreadyExists { .. } => {
            let exists = py.import("errno").and_then(|errno| errno.getattr("EEXIST")).map(Bound::unbind);
            let advice = "The file exists, and overwrite=True was not given";
            return exists.map_or_else(|error| error, |code| PyOSError::new_err((code, advice, file)));
        }
        Error::TableExists { .. } => return PyFileExistsError::new_err(message),
        // Given a number, `OSError` picks the subclass, such as `FileNotFoundError`.
        Error::Io { cause, .. } => {
            return match cause.raw_os_error() {
                Some(code) => {
                    let text = cause.to_string().replace(&format!(" (os error {code})"), "");
                    // On Windows the number is not an `errno`. Python finds that from a fourth argument.
                    if cfg!(windows) {
                        PyOSError::new_err((0, text, file, code))
                    } else {
                        PyOSError::new_err((code, text, file))
                    }
                }
                None => std::io::Error::new(cause.kind(), message).into(),
            };
        }
        Error::UnknownColumn { .. } | Error::UnknownTable { .. } | Error::UnknownVersion { .. } => "UnknownNameError",
        Error::Corrupt { .. } => "CorruptError",
        Error::NotAStore { .. } => "NotAStoreError",
        Error::Unsupported { .. } | Error::UnknownCodec { .. } => "UnsupportedError",
        Error::ReadOnly { .. } => "ReadOnlyError",
        Error::Busy { .. } => "BusyError",
        Error::Conflict { .. } => "ConflictError",
        Error::CommitUnknown { .. } => "CommitUnknownError",
        Error::SnapshotExpired { .. } => "SnapshotExpiredError",
        _ => "Error",
    };
    own(py, class, &message)
}

/// The exception for a panic.
pub fn internal(py: Python<'_>, panic: &str) -> PyErr {
    own(py, "InternalError", &describe_panic(panic))
}

pub fn describe_panic(panic: &str) -> String {
    format!("this is a bug in newchunk: {panic}")
}

fn own(py: Python<'_>, class: &str, message: &str) -> PyErr {
    let made = py.import("newchunk._errors").and_then(|module| module.call_method1(class, (message,)));
    made.map_or_else(|error| error, PyErr::from_value)
}
