//! The seam through which a store touches the disk, so that tests can fail or tear any call.

use std::fs::{self, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, IoSlice, Seek, SeekFrom, Write};
use std::ops::Range;
#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;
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
    /// As [`create`](Self::create), for a file in the directory of `like` that has no name until [`File::link`], and so
    /// dies with its process. Not every system can.
    fn create_unnamed(&self, _like: &Path) -> io::Result<Box<dyn File>> {
        Err(ErrorKind::Unsupported.into())
    }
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

/// Opens a new file, and gives it the permissions and the owner of `like` if that exists.
fn create_like(options: &mut OpenOptions, path: &Path, like: &Path) -> io::Result<fs::File> {
    let old = fs::metadata(like).ok();
    let mode = old.as_ref().map_or(0o666, |old| old.mode() & 0o600);
    let file = options.read(true).write(true).mode(mode).open(path)?;
    if let Some(old) = old {
        // Only root can give a file away, and some file systems have neither owners nor modes.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
        let _ = file.set_permissions(old.permissions());
    }
    Ok(file)
}

/// The path by which a process without privileges can link a file that has no name.
#[cfg(target_os = "linux")]
fn descriptor_path(file: &fs::File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

impl FileSystem for Os {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        regular(fs::metadata(path)?)?;
        Ok(Box::new(OpenOptions::new().read(true).write(writable).open(path)?))
    }

    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(create_like(OpenOptions::new().create_new(true), path, like)?))
    }

    #[cfg(target_os = "linux")]
    fn create_unnamed(&self, like: &Path) -> io::Result<Box<dyn File>> {
        let file = create_like(OpenOptions::new().custom_flags(libc::O_TMPFILE), like.parent().unwrap_or(like), like)?;
        // Linking needs /proc, and the system may refuse it for a file that has been given away.
        // SAFETY: the call takes no arguments and cannot fail.
        let is_ours = fs::metadata(descriptor_path(&file))?.uid() == unsafe { libc::geteuid() };
        if is_ours { Ok(Box::new(file)) } else { Err(ErrorKind::Unsupported.into()) }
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
        // Over NFS, a link that was made is reported to have failed if the server's reply is lost.
        let is_linked = || self.identity(to).is_ok_and(|new| self.identity(from).is_ok_and(|old| old == new));
        match fs::hard_link(from, to).or_else(|error| if is_linked() { Ok(()) } else { Err(error) }) {
            Ok(()) => {
                // The store is in place; a second name for it does no harm.
                let _ = fs::remove_file(from);
                Ok(())
            }
            Err(_) if to.exists() => Err(ErrorKind::AlreadyExists.into()),
            // FAT and some network file systems have no hard links.
            Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) => {
                fs::rename(from, to)
            }
            Err(error) => Err(error),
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

    fn map(&self, range: Range<usize>) -> io::Result<Mapping> {
        // SAFETY: the store maps from the end of the header, which changes, up to a committed end that the file has
        // reached. It never rewrites or truncates those bytes. That no other program changes the file is the documented
        // condition of mapping, which `StoreOptions::mapped` turns off.
        Ok(Arc::new(unsafe { memmap2::MmapOptions::new().offset(range.start as u64).len(range.len()).map(self)? }))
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
        let (Ok(offset), Ok(len)) = (range.start.try_into(), (range.end - range.start).try_into()) else { return };
        // SAFETY: the call touches no memory of the process. Without a flag to wait, it leaves any failure for the
        // sync to report.
        unsafe { libc::sync_file_range(self.as_raw_fd(), offset, len, libc::SYNC_FILE_RANGE_WRITE) };
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn sync_all(&self) -> io::Result<()> {
        fs::File::sync_all(self)
    }

    #[cfg(target_os = "linux")]
    fn link(&self, path: &Path) -> io::Result<()> {
        use std::ffi::CString;

        use libc::{AT_FDCWD, AT_SYMLINK_FOLLOW};

        let (from, to) = (CString::new(descriptor_path(self))?, CString::new(path.as_os_str().as_encoded_bytes())?);
        // SAFETY: both paths end in a zero and outlive the call, which only reads them.
        match unsafe { libc::linkat(AT_FDCWD, from.as_ptr(), AT_FDCWD, to.as_ptr(), AT_SYMLINK_FOLLOW) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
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
