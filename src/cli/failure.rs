//! How a command ends when it does not succeed.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use crate::terminal::escape;
use crate::{Error, is_url};

pub(super) type Outcome<T = ()> = Result<T, Failure>;

pub(super) enum Failure {
    /// The arguments do not parse, or they ask for help.
    Arguments(clap::Error),
    /// The arguments parse, but do not fit each other or the store.
    Usage(String),
    /// A fault in the data or the system.
    Fault(String),
    /// Another writer committed first to a store at a URL, and nothing has changed.
    LostRace(String),
    /// Whoever reads standard output has seen enough.
    ClosedPipe,
}

impl Failure {
    pub fn usage(message: impl Display) -> Self {
        Self::Usage(message.to_string())
    }

    /// For work on values that were typed as arguments, where one that does not fit is a wrong call.
    pub fn of_arguments(error: Error) -> Self {
        match error {
            Error::Parse { .. } | Error::Lossy { .. } | Error::WrongType { .. } | Error::Invalid { .. } => {
                Self::usage(error)
            }
            _ => error.into(),
        }
    }

    /// Adds to the message.
    pub fn with_advice(self, advice: &str) -> Self {
        match self {
            Self::Usage(message) => Self::Usage(message + advice),
            Self::Fault(message) => Self::Fault(message + advice),
            other => other,
        }
    }

    /// Prints the message and returns the exit status.
    pub fn report(self) -> u8 {
        // If standard error is closed too, the status is all that is left to say it with.
        let (message, status) = match self {
            Self::Arguments(error) => {
                let _ = error.print();
                return if error.use_stderr() { 2 } else { 0 };
            }
            Self::ClosedPipe => return 0,
            Self::Usage(message) => (message, 2),
            Self::Fault(message) | Self::LostRace(message) => (message, 1),
        };
        let _ = writeln!(io::stderr(), "error: {}", escape(&message));
        status
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match &error {
            Error::Io { cause, .. } if cause.kind() == ErrorKind::BrokenPipe => Self::ClosedPipe,
            Error::Conflict { place, .. } if place.file().is_some_and(is_url) => Self::LostRace(error.to_string()),
            Error::AlreadyExists { .. } => Self::Usage(format!("{error}; --force replaces it")),
            Error::NotAStore { .. } => Self::Fault(format!("{error}; `newchunk import` makes one")),
            Error::UnknownColumn { .. } | Error::OutOfRange { .. } => Self::usage(error),
            Error::UnknownTable { .. } | Error::UnknownVersion { .. } | Error::TableExists { .. } => Self::usage(error),
            _ => Self::Fault(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Error::from(error).into()
    }
}
