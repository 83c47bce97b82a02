//! The files of Linux, macOS and other Unix systems.

mod fork;
mod permissions;
#[cfg(all(any(target_os = "linux", target_os = "macos"), target_pointer_width = "64"))]
mod queue;

use std::fs::{self, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, IoSlice, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::paths::{self, regular};
use super::{File, FileIdentity, FileSystem, Mapping};

pub(crate) const OS: Unix = Unix;

pub(crate) struct Unix;

/// On macOS, `ENOTSUP` has a number of its own, which std gives no kind.
fn is_unsupported(error: &io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported || error.raw_os_error() == Some(libc::ENOTSUP)
}

/// On macOS std syncs by `F_FULLFSYNC`, which SMB and some other file systems lack. They still have `fsync`.
fn or_fsync(file: &fs::File, synced: io::Result<()>) -> io::Result<()> {
    match synced {
        // SAFETY: the call touches no memory of the process.
        Err(error) if is_unsupported(&error) => match unsafe { libc::fsync(file.as_raw_fd()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        },
        synced => synced,
    }
}

/// The path by which a process without privileges can link a file that has no name.
#[cfg(target_os = "linux")]
fn descriptor_path(file: &fs::File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

impl FileSystem for Unix {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        regular(fs::metadata(path)?)?;
        Ok(Box::new(OpenOptions::new().read(true).write(writable).open(path)?))
    }

    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>> {
        let file = permissions::create(OpenOptions::new().create_new(true), path, like)?;
        permissions::copy(like, &file).inspect_err(|_| drop(fs::remove_file(path)))?;
        Ok(Box::new(file))
    }

    #[cfg(target_os = "linux")]
    fn create_unnamed(&self, like: &Path) -> io::Result<Box<dyn File>> {
        use std::os::unix::fs::OpenOptionsExt;

        let directory = like.parent().unwrap_or(like);
        let file = permissions::create(OpenOptions::new().custom_flags(libc::O_TMPFILE), directory, like)?;
        permissions::copy(like, &file)?;
        // Linking needs /proc, and the system may refuse it for a file that has been given away.
        // SAFETY: the call takes no arguments and cannot fail.
        let is_ours = fs::metadata(descriptor_path(&file))?.uid() == unsafe { libc::geteuid() };
        if is_ours { Ok(Box::new(file)) } else { Err(ErrorKind::Unsupported.into()) }
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        regular(fs::metadata(path)?).map(|metadata| (metadata.dev(), metadata.ino()))
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        paths::follow_links(path)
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
            Err(error) if error.kind() == ErrorKind::PermissionDenied || is_unsupported(&error) => fs::rename(from, to),
            Err(error) => Err(error),
        }
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_name(&self, path: &Path, _: &dyn File) -> io::Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied};
        match fs::File::open(path.parent().unwrap_or(path)).and_then(|directory| File::sync_all(&directory)) {
            // Where a directory cannot be opened or synced at all, there is nothing more to do.
            Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied) || is_unsupported(&error) => Ok(()),
            result => result,
        }
    }

    #[cfg(all(any(target_os = "linux", target_os = "macos"), target_pointer_width = "64"))]
    fn join_queue(&self, path: &Path) -> io::Result<Box<dyn super::Ticket>> {
        Ok(Box::new(queue::DirectoryTicket::take(&self.follow_links(path)?)?))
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
        or_fsync(self, self.sync_data())
    }

    fn sync_all(&self) -> io::Result<()> {
        or_fsync(self, fs::File::sync_all(self))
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
            Ok(()) => {
                fork::withhold(self);
                Ok(true)
            }
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn unlock(&self) -> io::Result<()> {
        let unlocked = fs::File::unlock(self);
        fork::forget(self);
        unlocked
    }

    /// A child that is forked meanwhile must still not share the descriptor.
    fn pause_lock(&self) -> io::Result<()> {
        fs::File::unlock(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sync_that_the_file_system_lacks_is_replaced_by_fsync() {
        let (file, failed) = (tempfile::tempfile().unwrap(), |code| Err(io::Error::from_raw_os_error(code)));
        assert!(or_fsync(&file, failed(libc::ENOTSUP)).is_ok());
        assert_eq!(or_fsync(&file, failed(libc::EIO)).unwrap_err().raw_os_error(), Some(libc::EIO));
    }
}
