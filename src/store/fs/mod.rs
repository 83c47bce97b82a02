//! The seam through which a store touches the disk, so that tests can fail or tear any call.

mod host;
mod lent;
mod memory;
mod paths;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
mod windows_rules;

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use host::Cleaned;
pub(super) use host::{Catalog, Existing, HEAD_MAGIC, Host, Hosted, Stage};
pub(super) use lent::Lent;
pub use lent::RangeSource;
pub(super) use memory::Memory;
#[cfg(unix)]
pub(crate) use unix::OS;
#[cfg(windows)]
pub(crate) use windows::OS;
pub use windows_rules::WindowsRules;

/// The location of a store that has no path. It is not absolute, as all others are.
const UNNAMED: &str = "store";

/// Lets every checksum of a store pass, but only in a build with `cfg(fuzzing)`.
pub static IGNORES_CHECKSUMS: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

/// What tells one file from another, whatever its name: a device and an inode. On FAT a rename may change it.
pub type FileIdentity = (u64, u64);

/// Bytes of a file that can be read where they lie.
pub type Mapping = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// The operations on names.
pub trait FileSystem: Send + Sync {
    /// The path made absolute, so that a change of the working directory does not lose the file.
    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        std::path::absolute(path)
    }
    /// Opens an existing file.
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>>;
    /// Opens an existing file for reading. Others may have the same.
    fn open_shared(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.open(path, false).map(Arc::from)
    }
    /// In object storage, what takes the place of locks and renames.
    fn host(&self) -> Option<&dyn Host> {
        None
    }
    /// Creates a file that must not exist, with the permissions and attributes of `like` if that exists.
    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>>;
    /// As [`create`](Self::create), for a file in the directory of `like` that has no name until [`File::link`], and so
    /// dies with its process. Not every system can.
    fn create_unnamed(&self, _like: &Path) -> io::Result<Box<dyn File>> {
        Err(ErrorKind::Unsupported.into())
    }
    /// The file that has this name now.
    fn identity(&self, path: &Path) -> io::Result<FileIdentity>;
    /// The name that symbolic links lead to. It need not exist.
    fn follow_links(&self, path: &Path) -> io::Result<PathBuf>;
    /// Whether a file that is mapped can still be cut and replaced.
    fn may_map(&self) -> bool {
        true
    }
    /// Renames atomically. Without `replace`, an existing `to` is `AlreadyExists`.
    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()>;
    /// Removes a name.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes it durable that `file` has the name `path`.
    fn sync_name(&self, path: &Path, file: &dyn File) -> io::Result<()>;
    /// Takes the last place among the writers that wait for the file at `path`. Not every system can.
    fn join_queue(&self, _path: &Path) -> io::Result<Box<dyn Ticket>> {
        Err(ErrorKind::Unsupported.into())
    }
}

/// A place in a queue of writers, until it is dropped.
pub trait Ticket {
    /// The number of a writer that came earlier and still waits, if there is one.
    fn ahead(&self) -> Option<i64>;
}

/// The operations on an open file.
pub trait File: Send + Sync {
    /// Which file this is, and its length.
    fn status(&self) -> io::Result<(FileIdentity, u64)>;
    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Whether each call is slow, so that reads should go together through [`read_ranges`](Self::read_ranges).
    fn is_remote(&self) -> bool {
        false
    }
    /// As [`RangeSource::read_ranges`], for a remote file.
    fn read_ranges(&self, _ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        Err(ErrorKind::Unsupported.into())
    }
    /// In object storage, what takes the place of slots and syncs.
    fn hosted(&self) -> Option<&dyn Hosted> {
        None
    }
    /// For a file at a URL, all that another process needs to read its header and these ranges of this very file.
    fn excerpt(&self, _ranges: Vec<Range<u64>>) -> io::Result<Vec<u8>> {
        Err(ErrorKind::Unsupported.into())
    }
    /// Maps committed bytes, which the store never changes.
    fn map(&self, range: Range<usize>) -> io::Result<Mapping>;
    /// Writes all of `parts`, one after the other.
    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()>;
    /// Hints that a range will soon be synced, so that the disk can start on it. This promises nothing.
    fn start_writeback(&self, _range: Range<u64>) {}
    /// Shortens the file.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes the contents and the length durable.
    fn sync(&self) -> io::Result<()>;
    /// As [`sync`](Self::sync), with the permissions, the owner and the count of links.
    fn sync_all(&self) -> io::Result<()> {
        self.sync()
    }
    /// Gives a name, which must not exist, to a file from [`FileSystem::create_unnamed`].
    fn link(&self, _path: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
    /// Takes the lock that excludes other writers, unless another descriptor has it.
    fn try_lock(&self) -> io::Result<bool>;
    /// Releases the lock, even if a forked child shares the descriptor.
    fn unlock(&self) -> io::Result<()>;
    /// Releases a lock that the descriptor may take again. [`unlock`](Self::unlock) still follows before it is closed.
    fn pause_lock(&self) -> io::Result<()> {
        self.unlock()
    }
}

/// [`File::read_at`], for a remote file.
pub(super) fn read_through_ranges(file: &dyn File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let range = offset..offset.saturating_add(buffer.len() as u64);
    if range.is_empty() { Ok(()) } else { file.read_ranges(&[range]).map(|parts| buffer.copy_from_slice(&parts[0])) }
}

/// [`File::read_at`], for a file that is in memory.
fn copy_from(file: &[u8], buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let rest = usize::try_from(offset).ok().and_then(|offset| file.get(offset..));
    buffer.copy_from_slice(rest.and_then(|rest| rest.get(..buffer.len())).ok_or(ErrorKind::UnexpectedEof)?);
    Ok(())
}
