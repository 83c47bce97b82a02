//! The file as bytes: a header, then a chain of commits. Nothing here knows what a commit's record says.

mod checksum;
mod commits;
mod draft;
mod fetched;
mod header;
mod lock;
#[cfg(feature = "arrow-60")]
mod new_file;
mod reader;
mod relaxed;
mod tip;
mod writer;

#[cfg(feature = "object-store-0_14")]
pub(super) use checksum::hash;
pub(super) use checksum::{agrees, short_hash};
pub(super) use commits::{Commits, Head, RecordKind};
pub(super) use header::{HEADER_LEN, Header, random_id};
pub(super) use lock::Lock;
#[cfg(feature = "arrow-60")]
pub(crate) use new_file::NewFile;
pub(super) use reader::StoreFile;
pub(super) use tip::Tip;

pub(super) use crate::frame::{Blob, Extent};
pub(super) use writer::Writer;
