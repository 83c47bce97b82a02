//! Failures inside the Arrow libraries, as this crate's errors.

use std::cell::Cell;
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

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the panics that [`guarded`] turns into errors from being printed too. The hook is the whole process's, so
/// only the command sets it.
#[cfg(feature = "cli")]
pub(crate) fn hide_guarded_panics() {
    static HOOKED: std::sync::Once = std::sync::Once::new();
    HOOKED.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                print(panic);
            }
        }));
    });
}

/// Runs a library's reader, which may panic on a malformed file where it ought to fail.
pub(crate) fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(was_guarded);
    match outcome {
        // The only argument was the file.
        Ok(Err(Error::Invalid { place, message })) => Err(Error::Corrupt { place, message }),
        Ok(result) => result,
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            Err(Error::corrupt(message.unwrap_or("the file is malformed")))
        }
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;

    #[test]
    fn only_a_panic_that_becomes_an_error_goes_unprinted() {
        thread_local!(static PRINTED: Cell<u32> = const { Cell::new(0) });
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PRINTED.set(PRINTED.get() + 1);
            print(panic);
        }));
        hide_guarded_panics();

        let error = guarded::<()>(|| panic!("a bad offset")).unwrap_err();
        assert_eq!((error.to_string().as_str(), PRINTED.get()), ("damaged data: a bad offset", 0));
        assert!(catch_unwind(|| panic!("a bug")).is_err());
        assert_eq!(PRINTED.get(), 1);
    }
}
