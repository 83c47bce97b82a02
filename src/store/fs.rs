//! The seam through which a store touches the disk, so that tests can fail or tear any call.

use std::fs::{self, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, IoSlice, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Links followed before a path is taken to be a loop, as in Linux.
const MAX_LINKS: usize = 40;

/// What tells one file from another, whatever its name: a device and an inode.
pub type FileIdentity = (u64, u64);

/// Bytes of a file that can be read where they lie.
pub type Mapping = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// The operations on names.
pub trait FileSystem: Send + Sync {
    /// Opens an existing file.
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>>;
    /// Creates a file that must not exist, with the permissions of `like` if that exists.
    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>>;
    /// The file that has this name now.
    fn identity(&self, path: &Path) -> io::Result<FileIdentity>;
    /// The name that symbolic links lead to. It need not exist.
    fn follow_links(&self, path: &Path) -> io::Result<PathBuf>;
    /// Renames atomically. Without `replace`, an existing `to` is `AlreadyExists`.
    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()>;
    /// Removes a name.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes the names in a directory durable.
    fn sync_directory(&self, directory: &Path) -> io::Result<()>;
}

/// The operations on an open file.
pub trait File: Send + Sync {
    /// Which file this is, and its length.
    fn status(&self) -> io::Result<(FileIdentity, u64)>;
    /// Fills `buffer`, or fails with `UnexpectedEof`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Maps the first `len` bytes, which the store never changes once they are committed.
    fn map(&self, len: usize) -> io::Result<Mapping>;
    /// Writes all of `parts`, one after the other.
    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()>;
    /// Hints that a range will soon be synced, so that the disk can start on it. This promises nothing.
    fn start_writeback(&self, _range: Range<u64>) {}
    /// Shortens the file.
    fn truncate(&self, len: u64) -> io::Result<()>;
    /// Makes the contents and the length durable.
    fn sync(&self) -> io::Result<()>;
    /// Takes the exclusive advisory lock, unless another descriptor has it.
    fn try_lock(&self) -> io::Result<bool>;
    /// Releases the lock, even if a forked child shares the descriptor.
    fn unlock(&self) -> io::Result<()>;
}

/// The operating system's files.
pub(super) struct Os;

/// Opening a pipe would wait for its other end, and a device has no length.
fn regular(metadata: fs::Metadata) -> io::Result<fs::Metadata> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(metadata),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "a store must be a regular file")),
    }
}

impl FileSystem for Os {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        regular(fs::metadata(path)?)?;
        Ok(Box::new(OpenOptions::new().read(true).write(writable).open(path)?))
    }

    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>> {
        let old = fs::metadata(like).ok();
        let mode = old.as_ref().map_or(0o666, |old| old.mode() & 0o600);
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path)?;
        if let Some(old) = old {
            // Only root can give a file away, and some file systems have neither owners nor modes.
            let _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
            let _ = file.set_permissions(old.permissions());
        }
        Ok(Box::new(file))
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        regular(fs::metadata(path)?).map(|metadata| (metadata.dev(), metadata.ino()))
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINKS {
            match fs::read_link(&path) {
                Ok(target) => path.set_file_name(target),
                Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) => return Ok(path),
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        if replace {
            return fs::rename(from, to);
        }
        match fs::hard_link(from, to) {
            Ok(()) => {
                // The store is in place; a second name for it does no harm.
                let _ = fs::remove_file(from);
                Ok(())
            }
            Err(_) if to.exists() => Err(ErrorKind::AlreadyExists.into()),
            // FAT and some network file systems have no hard links.
            Err(_) => fs::rename(from, to),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        match fs::File::open(directory).and_then(|directory| directory.sync_all()) {
            // Where a directory cannot be opened or synced at all, there is nothing more to do.
            Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
            result => result,
        }
    }
}

impl File for fs::File {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        self.metadata().map(|metadata| ((metadata.dev(), metadata.ino()), metadata.len()))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn map(&self, len: usize) -> io::Result<Mapping> {
        // SAFETY: the store maps only up to a committed end that the file has reached. It never rewrites or truncates
        // those bytes, but for the header, which it does not read through the map. That no other program changes the
        // file is the documented condition of mapping, which `StoreOptions::mapped` turns off.
        Ok(Arc::new(unsafe { memmap2::MmapOptions::new().len(len).map(self)? }))
    }

    /// One large write lets the kernel cache the file in large pages, which are several times quicker to map.
    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        if let [bytes] = parts {
            return self.write_all_at(bytes, offset);
        }
        let mut slices: Vec<_> = parts.iter().filter(|part| !part.is_empty()).map(|part| IoSlice::new(part)).collect();
        let (mut file, mut rest) = (self, &mut slices[..]);
        // Only the writer uses the descriptor's position.
        file.seek(SeekFrom::Start(offset))?;
        while !rest.is_empty() {
            match file.write_vectored(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn start_writeback(&self, range: Range<u64>) {
        use std::ffi::{c_int, c_uint};
        use std::os::fd::AsRawFd;

        const SYNC_FILE_RANGE_WRITE: c_uint = 2;
        // SAFETY: this is the call's signature in glibc and musl, and it touches no memory of the process.
        unsafe extern "C" {
            safe fn sync_file_range(descriptor: c_int, offset: i64, len: i64, flags: c_uint) -> c_int;
        }
        // Without a flag to wait, it leaves any failure for the sync to report.
        sync_file_range(self.as_raw_fd(), range.start as i64, (range.end - range.start) as i64, SYNC_FILE_RANGE_WRITE);
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn try_lock(&self) -> io::Result<bool> {
        match fs::File::try_lock(self) {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn unlock(&self) -> io::Result<()> {
        fs::File::unlock(self)
    }
}
