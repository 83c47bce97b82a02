//! A plain store file in one object, read as of the version that was opened.

use std::io;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use object_store::ObjectMeta;

use super::unsupported;
use crate::objects::Object;
use crate::store::file::{HEADER_LEN, hash};
use crate::store::fs::{File, FileIdentity, Mapping, read_through_ranges};
use crate::types::wire::{put_bytes, put_varint, take_bytes, take_str, take_varint};
use crate::{Error, Result};

pub(super) struct Uploaded {
    object: Object,
    version: ObjectMeta,
    /// The first bytes, which came with the version.
    start: Bytes,
}

impl Uploaded {
    pub fn new(object: Object, version: ObjectMeta, start: Bytes) -> Self {
        Self { object, version, start }
    }

    pub fn from_excerpt(object: Object, mut excerpt: &[u8]) -> Result<Self> {
        let input = &mut excerpt;
        let (start, size) = (Bytes::copy_from_slice(take_bytes(input)?), take_varint(input)?);
        let last_modified = (SystemTime::UNIX_EPOCH + Duration::from_secs(take_varint::<u32>(input)?.into())).into();
        let e_tag = Some(take_str(input)?.to_owned()).filter(|e_tag| !e_tag.is_empty());
        let version = ObjectMeta { location: object.path.clone(), last_modified, size, e_tag, version: None };
        Ok(Self { object, version, start })
    }

    fn version_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        put_varint(&mut out, self.version.size);
        put_varint(&mut out, u32::try_from(self.version.last_modified.timestamp()).unwrap_or(0).into());
        put_bytes(&mut out, self.version.e_tag.as_deref().unwrap_or_default().as_bytes());
        out
    }
}

impl File for Uploaded {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        // No device has this number.
        Ok(((u64::MAX - 2, hash(&self.version_bytes(), 0)), self.version.size))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.version.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        read_through_ranges(self, buffer, offset)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        let (held, others) = ranges.split_at(ranges.partition_point(|range| range.end <= self.start.len() as u64));
        let held = held.iter().map(|range| self.start.slice(range.start as usize..range.end as usize));
        let others = self.object.read_ranges(Some(&self.version), others).map_err(|error| match error.kind() {
            io::ErrorKind::StaleNetworkFileHandle | io::ErrorKind::NotFound => {
                Error::expired("the object was replaced or removed").into_io()
            }
            _ => error,
        })?;
        Ok(held.chain(others).map(Vec::from).collect())
    }

    fn excerpt(&self, _: Vec<Range<u64>>) -> io::Result<Vec<u8>> {
        let mut out = Vec::new();
        put_bytes(&mut out, &self.start[..self.start.len().min(HEADER_LEN as usize)]);
        out.extend(self.version_bytes());
        Ok(out)
    }

    fn map(&self, _: Range<usize>) -> io::Result<Mapping> {
        unsupported()
    }

    fn write_at(&self, _: &[&[u8]], _: u64) -> io::Result<()> {
        unsupported()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        unsupported()
    }

    fn sync(&self) -> io::Result<()> {
        unsupported()
    }

    fn try_lock(&self) -> io::Result<bool> {
        unsupported()
    }

    fn unlock(&self) -> io::Result<()> {
        unsupported()
    }
}
