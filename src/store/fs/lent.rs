//! A store that the caller lends for reading: as bytes, or as a source of ranges.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{File, FileIdentity, FileSystem, Mapping, UNNAMED};

/// The bytes of a store's file, wherever they are: in object storage, behind HTTP, or inside an archive.
///
/// [`StoreOptions::open_ranges`](crate::StoreOptions::open_ranges) reads a store through it. Calls are taken to be
/// slow, so there are few, each with all the ranges that are known to be needed. Every byte that comes back is checked.
///
/// ```
/// use std::io::{self, Read, Seek, SeekFrom};
/// use std::{fs::File, ops::Range, sync::Mutex};
///
/// /// A store that lies at an offset inside a larger file.
/// struct Member(Mutex<File>, Range<u64>);
///
/// impl newchunk::RangeSource for Member {
///     fn size(&self) -> io::Result<u64> {
///         Ok(self.1.end - self.1.start)
///     }
///
///     fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
///         let mut file = self.0.lock().unwrap();
///         let read = |range: &Range<u64>| {
///             let mut bytes = vec![0; (range.end - range.start) as usize];
///             file.seek(SeekFrom::Start(self.1.start + range.start))?;
///             file.read_exact(&mut bytes).map(|()| bytes)
///         };
///         ranges.iter().map(read).collect()
///     }
/// }
/// ```
pub trait RangeSource: Send + Sync {
    /// The length of the file.
    fn size(&self) -> io::Result<u64>;

    /// The bytes of each range, in the same order. They may be fetched at the same time.
    ///
    /// The ranges ascend, do not overlap, are not empty and lie inside the file. Several threads may call at once.
    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>>;
}

impl<S: RangeSource + ?Sized> RangeSource for Arc<S> {
    fn size(&self) -> io::Result<u64> {
        (**self).size()
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        (**self).read_ranges(ranges)
    }
}

/// One file that cannot be written, and the file system that holds only it.
#[derive(Clone)]
pub(in crate::store) enum Lent {
    Bytes(Mapping),
    Ranges(Arc<dyn RangeSource>),
}

/// A lent store that is replaced is told by its header.
const IDENTITY: FileIdentity = (u64::MAX, u64::MAX);

fn read_only<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}

impl FileSystem for Lent {
    fn locate(&self, _: &Path) -> io::Result<PathBuf> {
        Ok(UNNAMED.into())
    }

    fn open(&self, _: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        if writable { read_only() } else { Ok(Box::new(self.clone())) }
    }

    fn create(&self, _: &Path, _: &Path) -> io::Result<Box<dyn File>> {
        read_only()
    }

    fn identity(&self, _: &Path) -> io::Result<FileIdentity> {
        Ok(IDENTITY)
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    fn rename(&self, _: &Path, _: &Path, _: bool) -> io::Result<()> {
        read_only()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        read_only()
    }

    fn sync_name(&self, _: &Path, _: &dyn File) -> io::Result<()> {
        read_only()
    }
}

/// Some of the caller's bytes.
struct Part(Mapping, Range<usize>);

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref().get(self.1.clone()).unwrap_or_default()
    }
}

impl File for Lent {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        match self {
            Self::Bytes(bytes) => Ok((IDENTITY, (**bytes).as_ref().len() as u64)),
            Self::Ranges(source) => Ok((IDENTITY, source.size()?)),
        }
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::Bytes(bytes) => super::copy_from((**bytes).as_ref(), buffer, offset),
            Self::Ranges(_) => super::read_through_ranges(self, buffer, offset),
        }
    }

    fn is_remote(&self) -> bool {
        matches!(self, Self::Ranges(_))
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        let Self::Ranges(source) = self else { return Err(ErrorKind::Unsupported.into()) };
        let parts = source.read_ranges(ranges)?;
        if parts.iter().map(|part| part.len() as u64).eq(ranges.iter().map(|range| range.end - range.start)) {
            return Ok(parts);
        }
        Err(io::Error::new(ErrorKind::InvalidData, "the source gave other lengths than those of the ranges asked for"))
    }

    fn map(&self, range: Range<usize>) -> io::Result<Mapping> {
        let Self::Bytes(bytes) = self else { return Err(ErrorKind::Unsupported.into()) };
        Ok(Arc::new(Part(bytes.clone(), range)))
    }

    fn write_at(&self, _: &[&[u8]], _: u64) -> io::Result<()> {
        read_only()
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        read_only()
    }

    fn sync(&self) -> io::Result<()> {
        read_only()
    }

    fn try_lock(&self) -> io::Result<bool> {
        read_only()
    }

    fn unlock(&self) -> io::Result<()> {
        read_only()
    }
}
