//! Partitions as bytes, by which another process reads the same rows. This is the one module that uses bincode.
//!
//! The bytes are a version, a [`Message`] in bincode, and a CRC-32C of both. They are passed on, never stored.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use bincode::config::Config;
use bincode::error::DecodeError;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::file::agrees;
use super::state::StoredTable;
use super::{SnapshotId, StoreOptions};
use crate::frame::ScanSpec;
use crate::limits::MAX_PARTITION_BYTES;
use crate::types::wire::{deserialize_with, take_byte};
use crate::{Error, Frame, Partition, Result};

const VERSION: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Message {
    /// Absolute, or a URL without its secrets. Serde takes a `PathBuf` only if it is UTF-8.
    location: OsString,
    snapshot: SnapshotId,
    table: Option<String>,
    scan: ScanSpec,
    /// For a store at a URL, the index of the scan's row groups, so that its reader need not fetch the whole of it.
    excerpt: Option<Vec<u8>>,
}

fn config() -> impl Config {
    bincode::config::legacy().with_limit::<MAX_PARTITION_BYTES>()
}

fn check_size(bytes: &[u8]) -> Result<()> {
    Error::check_limit("the size of a partition's bytes", bytes.len(), MAX_PARTITION_BYTES)
}

/// Ends a message for another process with a CRC-32C of it.
pub(super) fn with_checksum(mut message: Vec<u8>) -> Vec<u8> {
    message.extend(crc32c::crc32c(&message).to_le_bytes());
    message
}

/// The message that [`with_checksum`] was given. An error calls it a `what`.
pub(super) fn without_checksum<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
    match bytes.split_last_chunk() {
        Some((message, sum)) if agrees(u32::from_le_bytes(*sum), crc32c::crc32c(message)) => Ok(message),
        _ => Err(Error::corrupt(format_args!("a {what} fails its checksum"))),
    }
}

/// bincode prints its errors as Rust values.
fn unreadable(error: DecodeError) -> Error {
    match error {
        DecodeError::UnexpectedEnd { .. } | DecodeError::LimitExceeded => Error::corrupt("a partition ends early"),
        DecodeError::OtherString(fault) => Error::corrupt(format_args!("a partition cannot be read: {fault}")),
        _ => Error::corrupt("a partition is malformed"),
    }
}

impl Partition {
    /// Names the store, the snapshot, the table and the rows, for [`StoreOptions::open_partition`]. It holds no data, and no counter.
    /// For a store at a URL it also says where those rows lie, so opening it makes no request. It has no storage option.
    ///
    /// The scan must be one of a [`Snapshot`](super::Snapshot) itself: a frame in memory or in a transaction is refused.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let unnamed = || {
            Error::invalid(
                "only a partition of a snapshot of a store on disk or at a URL can be read by another process",
            )
        };
        let (location, snapshot, table) = self.source().snapshot().ok_or_else(unnamed)?;
        let (snapshot, table) = (snapshot.parse()?, table.map(str::to_owned));
        let excerpt = self.source().excerpt(&self.groups()?)?;
        let message = Message { location: location.into(), snapshot, table, scan: self.spec(), excerpt };
        let mut bytes = vec![VERSION];
        bincode::serde::encode_into_std_write(&message, &mut bytes, config()).map_err(Error::invalid)?;
        let bytes = with_checksum(bytes);
        check_size(&bytes)?;
        Ok(bytes)
    }
}

impl StoreOptions {
    /// Opens what [`Partition::to_bytes`] named, for reading. The store must lie under the same path as it did there.
    ///
    /// It gives the same rows whatever has been committed since, or [`Error::SnapshotExpired`] after a compaction. One of a
    /// snapshot that was asked for by its version lasts as long as that is kept.
    pub fn open_partition(&self, bytes: &[u8]) -> Result<Partition> {
        check_size(bytes)?;
        let mut body = without_checksum("partition", bytes)?;
        let version = take_byte(&mut body)?;
        if version != VERSION {
            return Err(Error::unsupported(format_args!("a partition has version {version}, from another release")));
        }
        let (message, _): (Message, usize) = bincode::serde::decode_from_slice(body, config()).map_err(unreadable)?;
        if let Some(excerpt) = &message.excerpt {
            let url = Path::new(&message.location);
            let open = || StoredTable::from_excerpt(excerpt, url, &*self.at(url)?, message.snapshot);
            let table = open().map_err(|error| error.in_file(url))?;
            return Ok(Partition::from_spec(&Frame::from_source(Arc::new(table)), message.scan));
        }
        let options = message.table.iter().fold(self.of_whole_file().read_only(true), StoreOptions::table);
        let store = options.open_snapshot(&message.location, message.snapshot)?;
        Ok(Partition::from_spec(&store.snapshot(), message.scan))
    }
}

/// As [`Partition::to_bytes`].
impl Serialize for Partition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes().map_err(ser::Error::custom)?)
    }
}

/// Opens the store that the partition names, as [`StoreOptions::open_partition`] does with the default options.
impl<'de> Deserialize<'de> for Partition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_with(deserializer, |bytes| StoreOptions::new().open_partition(&bytes))
    }
}
