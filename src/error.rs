//! The one error type of the crate.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::urls::without_secrets;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Declares [`Error`], giving every variant a `place`.
macro_rules! errors {
    ($($(#[$meta:meta])* $variant:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? }),* $(,)?) => {
        /// What went wrong, and where.
        #[derive(Debug, thiserror::Error)]
        #[non_exhaustive]
        pub enum Error {
            $(
                $(#[$meta])*
                #[non_exhaustive]
                $variant {
                    /// The file, column and row, as far as they are known.
                    place: Place,
                    $($(#[$field_meta])* $field: $type),*
                },
            )*
        }

        impl Error {
            /// The file, column and row, as far as they are known.
            pub fn place(&self) -> &Place {
                match self { $(Self::$variant { place, .. })|* => place }
            }

            fn place_mut(&mut self) -> &mut Place {
                match self { $(Self::$variant { place, .. })|* => place }
            }
        }
    };
}

errors! {
    /// A value or buffer has another type than the one needed.
    #[error("{place}expected {expected}, found {found}")]
    WrongType {
        /// The type that was needed.
        expected: String,
        /// What was given.
        found: String,
    },
    /// A value does not survive conversion to a type.
    #[error("{place}{value} cannot be stored as {dtype} without loss")]
    Lossy {
        /// The value, as text.
        value: String,
        /// The type that cannot hold it.
        dtype: String,
    },
    /// A row number or index is past the end.
    #[error("{place}index {index} is out of range for a length of {len}")]
    OutOfRange {
        /// The number that was asked for.
        index: u64,
        /// How many there are.
        len: u64,
    },
    /// No column has this name.
    #[error("{place}no column named {name:?}{}", did_you_mean(.nearest))]
    UnknownColumn {
        /// The name that was asked for.
        name: String,
        /// The most similar name, if one is close.
        nearest: Option<String>,
    },
    /// The store has no such table.
    #[error("{place}{message}")]
    UnknownTable {
        /// Which was asked for, and which there are.
        message: String,
    },
    /// The store has no such version or tag, or has it no longer.
    #[error("{place}{message}")]
    UnknownVersion {
        /// Which was asked for, and which there are.
        message: String,
    },
    /// An argument is not acceptable.
    #[error("{place}{message}")]
    Invalid {
        /// What is wrong with it.
        message: String,
    },
    /// Text cannot be read as a value, a filter or a file of its format.
    #[error("{place}{message}")]
    Parse {
        /// What is wrong with it.
        message: String,
    },
    /// A stated limit would be passed.
    #[error("{place}{what} is {found}, over the limit of {limit}")]
    Limit {
        /// The quantity that is limited.
        what: &'static str,
        /// How large it is.
        found: u64,
        /// How large it may be.
        limit: u64,
    },
    /// Stored bytes are truncated or altered.
    #[error("{place}damaged data: {message}")]
    Corrupt {
        /// Which check failed.
        message: String,
    },
    /// The input is well formed, but this release cannot handle it.
    #[error("{place}{message}")]
    Unsupported {
        /// What is not supported.
        message: String,
    },
    /// The registry has no such codec.
    #[error("{place}unknown codec {name}")]
    UnknownCodec {
        /// The codec's name, or its id.
        name: String,
    },
    /// A forced codec cannot hold the values.
    #[error("{place}the codec {name} cannot hold these values")]
    CodecDeclined {
        /// The codec's name.
        name: String,
    },
    /// What an outside codec wrote does not read back as it was given, and was not kept.
    #[error("{place}the codec {name} is faulty: it {message}")]
    CodecFault {
        /// The codec's name, or the names of all that the chunk has.
        name: String,
        /// What it got wrong.
        message: String,
    },
    /// The file is not a newchunk store.
    #[error("{place}not a newchunk store")]
    NotAStore {},
    /// The file exists, and replacing it was not asked for.
    #[error("{place}the file already exists")]
    AlreadyExists {},
    /// The store has a table of this name, and replacing it was not asked for.
    #[error("{place}there is a table named {name:?} already")]
    TableExists {
        /// The name.
        name: String,
    },
    /// The store was opened read-only, or lies where it cannot be changed.
    #[error("{place}{reason}")]
    ReadOnly {
        /// Which of those it is.
        reason: &'static str,
    },
    /// Another writer held the store for longer than this one would wait.
    #[error("{place}the store is busy: another writer holds it")]
    Busy {},
    /// Another handle moved rows since the snapshot that these row numbers refer to or, in object storage, committed
    /// first. Nothing was changed.
    #[error("{place}{reason}")]
    Conflict {
        /// What the other did.
        reason: &'static str,
    },
    /// The commit may or may not be durable. Reopen the store to find out.
    #[error("{place}the commit may or may not have happened: {cause}")]
    CommitUnknown {
        /// The failure of the last write or sync.
        #[source]
        cause: std::io::Error,
    },
    /// The snapshot's commit is no longer in the file.
    #[error("{place}the snapshot has expired: {reason}")]
    SnapshotExpired {
        /// What became of the file.
        reason: &'static str,
    },
    /// The caller asked for the work to stop.
    #[error("{place}cancelled")]
    Cancelled {},
    /// The operating system reported a failure.
    #[error("{place}{cause}")]
    Io {
        /// Its report.
        #[source]
        cause: std::io::Error,
    },
}

fn did_you_mean(nearest: &Option<String>) -> String {
    nearest.as_ref().map(|name| format!("; did you mean {name:?}?")).unwrap_or_default()
}

impl Error {
    /// An [`Error::Invalid`], for callbacks that must refuse their input.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::Invalid { place: Place::default(), message: message.to_string() }
    }

    /// An [`Error::Cancelled`], for callbacks that stop long work.
    pub fn cancelled() -> Self {
        Self::Cancelled { place: Place::default() }
    }

    pub(crate) fn wrong_type(expected: impl fmt::Display, found: impl fmt::Display) -> Self {
        Self::WrongType { place: Place::default(), expected: expected.to_string(), found: found.to_string() }
    }

    pub(crate) fn lossy(value: impl fmt::Display, dtype: impl fmt::Display) -> Self {
        Self::Lossy { place: Place::default(), value: value.to_string(), dtype: dtype.to_string() }
    }

    pub(crate) fn out_of_range(index: impl TryInto<u64>, len: impl TryInto<u64>) -> Self {
        let (index, len) = (index.try_into().unwrap_or(u64::MAX), len.try_into().unwrap_or(u64::MAX));
        Self::OutOfRange { place: Place::default(), index, len }
    }

    pub(crate) fn parse(message: impl fmt::Display) -> Self {
        Self::Parse { place: Place::default(), message: message.to_string() }
    }

    pub(crate) fn corrupt(message: impl fmt::Display) -> Self {
        Self::Corrupt { place: Place::default(), message: message.to_string() }
    }

    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self::Unsupported { place: Place::default(), message: message.to_string() }
    }

    pub(crate) fn unknown_table(message: impl fmt::Display) -> Self {
        Self::UnknownTable { place: Place::default(), message: message.to_string() }
    }

    pub(crate) fn unknown_version(message: impl fmt::Display) -> Self {
        Self::UnknownVersion { place: Place::default(), message: message.to_string() }
    }

    pub(crate) fn expired(reason: &'static str) -> Self {
        Self::SnapshotExpired { place: Place::default(), reason }
    }

    pub(crate) fn read_only(reason: &'static str) -> Self {
        Self::ReadOnly { place: Place::default(), reason }
    }

    pub(crate) fn conflict(reason: &'static str) -> Self {
        Self::Conflict { place: Place::default(), reason }
    }

    pub(crate) fn rows_moved() -> Self {
        Self::conflict("another writer has moved rows since this snapshot; refresh and try again")
    }

    pub(crate) fn lost_race() -> Self {
        Self::conflict("another writer committed first, so this changed nothing; try again")
    }

    /// The error as one of I/O, from which `into` gives it back.
    #[cfg(feature = "object-store-0_14")]
    pub(crate) fn into_io(self) -> std::io::Error {
        if let Self::Io { cause, .. } = self { cause } else { std::io::Error::other(Carried(self)) }
    }

    pub(crate) fn commit_unknown(cause: std::io::Error) -> Self {
        Self::CommitUnknown { place: Place::default(), cause }
    }

    /// The failure of a commit, for another of the transactions that shared it.
    pub(crate) fn duplicate(&self) -> Self {
        let copy = |cause: &std::io::Error| match cause.raw_os_error() {
            Some(code) => std::io::Error::from_raw_os_error(code),
            None => std::io::Error::new(cause.kind(), cause.to_string()),
        };
        match self {
            Self::Io { place, cause } => Self::Io { place: place.clone(), cause: copy(cause) },
            Self::CommitUnknown { place, cause } => Self::CommitUnknown { place: place.clone(), cause: copy(cause) },
            Self::Corrupt { place, message } => Self::Corrupt { place: place.clone(), message: message.clone() },
            Self::Conflict { place, reason } => Self::Conflict { place: place.clone(), reason },
            Self::SnapshotExpired { place, reason } => Self::SnapshotExpired { place: place.clone(), reason },
            other => Self::invalid(other),
        }
    }

    /// A failed read of an open store. NFS does not keep a replaced file for the other machines that have it open.
    pub(crate) fn reading_store(cause: std::io::Error) -> Self {
        match cause.kind() {
            std::io::ErrorKind::StaleNetworkFileHandle => {
                Self::expired("another machine compacted or replaced the store")
            }
            _ => cause.into(),
        }
    }

    /// Refuses a quantity that is over its limit.
    pub(crate) fn check_limit(what: &'static str, found: impl TryInto<u64>, limit: impl TryInto<u64>) -> Result<()> {
        let (found, limit) = (found.try_into().unwrap_or(u64::MAX), limit.try_into().unwrap_or(u64::MAX));
        if found <= limit { Ok(()) } else { Err(Self::Limit { place: Place::default(), what, found, limit }) }
    }

    /// Names the file, unless one is named already. A URL loses its user, password and query.
    #[must_use]
    pub fn in_file(mut self, path: impl AsRef<Path>) -> Self {
        self.place_mut().parts().file.get_or_insert_with(|| without_secrets(path.as_ref()).into_owned());
        self
    }

    /// Names an earlier version, unless one is named already.
    pub(crate) fn in_version(mut self, version: u64) -> Self {
        self.place_mut().parts().version.get_or_insert(version);
        self
    }

    /// Names the table, unless one is named already.
    pub(crate) fn in_table(mut self, name: &str) -> Self {
        self.place_mut().parts().table.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Names the column, unless one is named already.
    #[must_use]
    pub fn in_column(mut self, name: &str) -> Self {
        self.place_mut().parts().column.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Names the tensor, unless one is named already.
    #[must_use]
    pub fn in_tensor(mut self, name: &str) -> Self {
        self.place_mut().parts().tensor.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Names the row, counted from 0. An outer caller knows the absolute row, so this replaces an earlier one.
    #[must_use]
    pub fn at_row(mut self, row: u64) -> Self {
        self.place_mut().parts().row = Some(row);
        self
    }

    /// Forgets the row, which was none of a table's.
    pub(crate) fn without_row(mut self) -> Self {
        self.place_mut().parts().row = None;
        self
    }

    /// The row of a value that was refused. An error of another kind names a row of what is stored already.
    pub(crate) fn refused_row(&self) -> Option<u64> {
        self.place()
            .row()
            .filter(|_| matches!(self, Self::Lossy { .. } | Self::WrongType { .. } | Self::Invalid { .. }))
    }

    /// Replaces the file and the row.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn moved_to(mut self, file: Option<&Path>, row: Option<u64>) -> Self {
        let parts = self.place_mut().parts();
        (parts.file, parts.row) = (file.map(|file| without_secrets(file).into_owned()), row);
        self
    }

    /// Notes the offset of the blob that is damaged.
    pub(crate) fn in_blob(mut self, offset: u64) -> Self {
        self.place_mut().parts().blob = Some(offset);
        self
    }

    /// Adds to the message what `describe` knows of the damaged blob, if there is one. This happens once.
    pub(crate) fn describing_blob(mut self, describe: impl FnOnce(u64) -> Option<String>) -> Self {
        if let Self::Corrupt { place, message } = &mut self
            && let Some(description) = place.0.as_mut().and_then(|parts| parts.blob.take()).and_then(describe)
        {
            *message = format!("{message}; {description}");
        }
        self
    }

    /// Names the line of a text file, counted from 1.
    #[must_use]
    pub fn at_line(mut self, line: u64) -> Self {
        self.place_mut().parts().line = Some(line);
        self
    }
}

/// An error on its way through a trait whose errors are those of I/O.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Carried(Error);

impl From<std::io::Error> for Error {
    fn from(cause: std::io::Error) -> Self {
        cause.downcast().map_or_else(|cause| Self::Io { place: Place::default(), cause }, |Carried(error)| error)
    }
}

impl From<std::convert::Infallible> for Error {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

/// Where an [`Error`] happened.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Place(Option<Box<Parts>>);

#[derive(Debug, Default, Clone, PartialEq, Eq)]
struct Parts {
    file: Option<PathBuf>,
    line: Option<u64>,
    version: Option<u64>,
    table: Option<String>,
    column: Option<String>,
    tensor: Option<String>,
    row: Option<u64>,
    /// Where a damaged blob starts, until the store has said which columns need it.
    blob: Option<u64>,
}

impl Place {
    /// The file that was being read or written.
    pub fn file(&self) -> Option<&Path> {
        self.0.as_ref()?.file.as_deref()
    }

    /// The line of a text file, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.as_ref()?.line
    }

    /// The number of the version, if it is an earlier one than the store's last.
    pub fn version(&self) -> Option<u64> {
        self.0.as_ref()?.version
    }

    /// The name of the table, if it was given one.
    pub fn table(&self) -> Option<&str> {
        self.0.as_ref()?.table.as_deref()
    }

    /// The name of the column.
    pub fn column(&self) -> Option<&str> {
        self.0.as_ref()?.column.as_deref()
    }

    /// The name of the tensor.
    pub fn tensor(&self) -> Option<&str> {
        self.0.as_ref()?.tensor.as_deref()
    }

    /// The row, counted from 0.
    pub fn row(&self) -> Option<u64> {
        self.0.as_ref()?.row
    }

    fn parts(&mut self) -> &mut Parts {
        self.0.get_or_insert_default()
    }
}

/// Prints as the start of a message (`a.csv, line 3, column "x": `), or as nothing when nothing is known.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = [
            self.file().map(|file| file.display().to_string()),
            self.line().map(|line| format!("line {line}")),
            self.version().map(|version| format!("version {version}")),
            self.table().map(|table| format!("table {table:?}")),
            self.column().map(|column| format!("column {column:?}")),
            self.tensor().map(|tensor| format!("tensor {tensor:?}")),
            self.row().map(|row| format!("row {row}")),
        ];
        let known: Vec<String> = known.into_iter().flatten().collect();
        if known.is_empty() { Ok(()) } else { write!(f, "{}: ", known.join(", ")) }
    }
}
