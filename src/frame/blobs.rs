//! The stored bytes that pieces are read from: ranges of a file, each with its checksum.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use bytemuck::pod_read_unaligned;

use crate::cache::{Cache, Held, Key};
use crate::chunk::{Buffer, CompressOptions};
use crate::types::wire::{put_varint, take, take_varint};
use crate::{Error, Result};

/// A source of blobs. They never change, so whatever is opened from one can be kept.
pub(crate) trait Blobs: Send + Sync {
    /// The bytes of a blob, checked.
    fn read_blob(&self, blob: &Blob) -> Result<Buffer>;

    /// Whether each read is slow, so that they should be fetched together.
    fn is_remote(&self) -> bool;

    /// Fetches blobs of a remote source in one call, for the reads that follow.
    fn fetch(&self, extents: &[Extent]) -> Result<Held>;

    /// As [`fetch`](Self::fetch), in the background if the source can. A read of one of the blobs waits for it.
    fn fetch_ahead(&self, extents: &[Extent]) -> Held;

    /// Where opened chunks are kept.
    fn cache(&self) -> &Cache;

    /// The codecs with which chunks are opened.
    fn compression(&self) -> &CompressOptions;

    /// Adds the source's place to an error.
    fn locate_error(&self, error: Error) -> Error;
}

/// Where a blob lies, and its checksum.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Extent {
    pub(crate) offset: u64,
    pub(crate) len: u32,
    pub(crate) checksum: u32,
}

impl Extent {
    pub(crate) fn key(self) -> Key {
        (self.offset, self.checksum)
    }

    pub(crate) fn range(self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.len.into())
    }

    pub(crate) fn write(self, out: &mut Vec<u8>) {
        put_varint(out, self.len.into());
        if self.len > 0 {
            put_varint(out, self.offset);
            out.extend(self.checksum.to_le_bytes());
        }
    }

    pub(crate) fn read(input: &mut &[u8]) -> Result<Self> {
        match take_varint(input)? {
            0 => Ok(Self::default()),
            len => Ok(Self { len, offset: take_varint(input)?, checksum: pod_read_unaligned(take(input, 4)?) }),
        }
    }
}

/// An extent that is read often.
#[derive(Debug)]
pub(crate) struct Blob {
    pub(crate) extent: Extent,
    /// Whether its mapped bytes have passed their checksum.
    pub(crate) checked: AtomicBool,
}

impl From<Extent> for Blob {
    fn from(extent: Extent) -> Self {
        Self { extent, checked: AtomicBool::new(false) }
    }
}
