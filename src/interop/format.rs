//! File formats, and how to tell them apart.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use crate::urls::without_secrets;
use crate::{Error, Result};

/// So many of its first bytes tell the format of a file.
pub(super) const HEAD_BYTES: u64 = 64;

/// A format of tables or tensors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A newchunk store.
    Store,
    /// Parquet.
    Parquet,
    /// The Arrow IPC file format, also known as Feather 2.
    ArrowFile,
    /// The Arrow IPC stream format.
    ArrowStream,
    /// Delimited text.
    Csv,
    /// Text delimited by tabs.
    Tsv,
    /// One JSON object a line. One JSON array of objects is read too.
    JsonLines,
    /// One NumPy array.
    Npy,
    /// A zip archive of NumPy arrays.
    Npz,
    /// Named tensors in the safetensors format.
    Safetensors,
}

/// Each format's name, then its other extensions.
const FORMAT_NAMES: [(Format, &[&str]); 10] = [
    (Format::Store, &["nck"]),
    (Format::Parquet, &["parquet", "parq", "pq"]),
    (Format::ArrowFile, &["arrow", "feather", "ipc"]),
    (Format::ArrowStream, &["arrows"]),
    (Format::Csv, &["csv"]),
    (Format::Tsv, &["tsv", "tab"]),
    (Format::JsonLines, &["jsonl", "ndjson", "json"]),
    (Format::Npy, &["npy"]),
    (Format::Npz, &["npz"]),
    (Format::Safetensors, &["safetensors"]),
];

impl Format {
    /// The format that a file's name implies. A last `.gz` or `.zst` after a text format's extension is passed over.
    pub fn from_extension(path: &Path) -> Option<Self> {
        let path = &*without_secrets(path);
        let of = |path: &Path| path.extension()?.to_str()?.parse::<Self>().ok();
        match Compression::from_extension(path) {
            None if Self::is_model_index(path) => Some(Self::Safetensors),
            Some(_) => of(&path.with_extension("")).filter(|format| format.is_text()),
            None => of(path),
        }
    }

    /// The format of a file, by its first bytes and then by its name. Text of no known kind counts as CSV.
    pub fn of_file(path: &Path) -> Result<Self> {
        Self::of_file_named(path, path).map_err(|error| error.in_file(path))
    }

    /// As [`Format::of_file`], for a copy of the file called `name`.
    pub(super) fn of_file_named(path: &Path, name: &Path) -> Result<Self> {
        Ok(Self::of_head(&head_of(path)?, name))
    }

    pub(super) fn of_head(head: &[u8], name: &Path) -> Self {
        let is_json = matches!(first_marks(head)[..], [b'{', b'"', ..] | [b'[', b'{', b'"', ..]);
        let guess = if is_json { Self::JsonLines } else { Self::Csv };
        Self::of_content(head).or_else(|| Self::from_extension(name)).unwrap_or(guess)
    }

    #[cfg(feature = "arrow-60")]
    pub(super) fn is_json_array(path: &Path) -> Result<bool> {
        Ok(first_marks(&head_of(path)?).starts_with(b"[{"))
    }

    /// Whether a file is named as the list of the .safetensors files that a model is cut into.
    pub(super) fn is_model_index(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains(".safetensors.index.") && name.ends_with(".json")
    }

    /// Whether a folder has .safetensors files, and either nothing else or the other files of a model.
    #[cfg(feature = "arrow-60")]
    pub(super) fn is_model_folder(folder: &Path) -> bool {
        let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let (weights, others): (Vec<_>, Vec<_>) =
            paths.partition(|path| Self::from_extension(path) == Some(Self::Safetensors));
        let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !weights.is_empty()
            && (others.iter().all(|path| is_hidden(path))
                || others.iter().any(|path| path.to_string_lossy().ends_with("config.json"))
                || weights.iter().any(|path| Self::is_model_index(path)))
    }

    pub(super) fn of_content(head: &[u8]) -> Option<Self> {
        // A table of text may well have a column called PAR1.
        if head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace()) {
            return None;
        }
        match head {
            [0x89, b'N', b'C', b'K', ..] => Some(Self::Store),
            [b'P', b'A', b'R', b'1' | b'E', ..] => Some(Self::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [b'F', b'E', b'A', b'1', ..] => Some(Self::ArrowFile),
            [0xff, 0xff, 0xff, 0xff, ..] => Some(Self::ArrowStream),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Self::Npy),
            [b'P', b'K', 3, 4, rest @ ..] if rest.windows(4).any(|name| name == b".npy") => Some(Self::Npz),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Some(Self::Safetensors),
            _ => None,
        }
    }

    /// Whether files of this format hold tensors rather than a table. A store may hold either.
    pub fn is_tensor(self) -> bool {
        matches!(self, Self::Npy | Self::Npz | Self::Safetensors)
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::JsonLines)
    }

    /// The error for a format that cannot be read or written as a table.
    #[cfg(feature = "arrow-60")]
    pub(super) fn refusal(self) -> Error {
        match self {
            _ if self.is_tensor() => Error::unsupported(format_args!("the {self} format holds tensors, not a table")),
            Self::Parquet => Error::unsupported("this build lacks the cargo feature `parquet`"),
            _ => Error::unsupported("this build lacks the cargo feature `text-files`"),
        }
    }
}

fn head_of(path: &Path) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok(head)
}

/// The start of a text without its byte-order mark and white space.
fn first_marks(head: &[u8]) -> Vec<u8> {
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head);
    text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_name(&FORMAT_NAMES, "format", name)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(first_name(&FORMAT_NAMES, self))
    }
}

/// The general-purpose compression of an exported file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Compression {
    /// For any format.
    None,
    /// For Parquet.
    Snappy,
    /// For Parquet and text.
    Gzip,
    /// For Parquet.
    Brotli,
    /// For Parquet and Arrow IPC.
    Lz4,
    /// For Parquet, Arrow IPC and text.
    Zstd,
}

const COMPRESSION_NAMES: [(Compression, &[&str]); 6] = [
    (Compression::None, &["none", "uncompressed"]),
    (Compression::Snappy, &["snappy"]),
    (Compression::Gzip, &["gzip", "gz"]),
    (Compression::Brotli, &["brotli"]),
    (Compression::Lz4, &["lz4"]),
    (Compression::Zstd, &["zstd", "zst"]),
];

impl Compression {
    /// The compression of a whole file, as its name implies.
    pub(super) fn from_extension(path: &Path) -> Option<Self> {
        path.extension()?.to_str()?.parse().ok().filter(|compression| matches!(compression, Self::Gzip | Self::Zstd))
    }

    #[cfg(feature = "arrow-60")]
    pub(super) fn refusal(self, format: Format, choices: &str) -> Error {
        Error::invalid(format_args!("the {format} format has no {self} compression; choose {choices}"))
    }
}

impl FromStr for Compression {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        parse_name(&COMPRESSION_NAMES, "compression", name)
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(first_name(&COMPRESSION_NAMES, self))
    }
}

fn parse_name<T: Copy>(table: &[(T, &[&str])], what: &str, name: &str) -> Result<T> {
    let entry = table.iter().find(|(_, names)| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
    entry.map(|entry| entry.0).ok_or_else(|| {
        let choices: Vec<&str> = table.iter().map(|(_, names)| names[0]).collect();
        Error::parse(format_args!("unknown {what} {name:?}; choose from {}", choices.join(", ")))
    })
}

fn first_name<T: PartialEq>(table: &[(T, &[&'static str])], wanted: &T) -> &'static str {
    table.iter().find(|entry| entry.0 == *wanted).map_or("", |(_, names)| names[0])
}
