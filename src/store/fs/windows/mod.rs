//! The files of Windows, as Win32 has them.

mod file;
mod locks;
mod names;

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use windows_sys::Win32::Foundation::ERROR_SHARING_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS;

use super::{File, FileIdentity, FileSystem, Ticket, WindowsRules, paths};

pub(crate) const OS: WindowsRules<Win32> = WindowsRules(Win32);

/// A virus scanner or an indexer opens a new file for a moment, and meanwhile may let nobody rename it.
const RENAME_PAUSES_IN_MS: [u64; 6] = [1, 4, 16, 64, 256, 512];

/// Every file is opened so that others may read, write, rename and remove it, which is also std's way.
pub(crate) struct Win32;

/// With this flag a directory opens too, and so gets an error that says what it is.
fn open_regular(options: &mut OpenOptions, path: &Path) -> io::Result<fs::File> {
    let file = options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?;
    paths::regular(file.metadata()?).map(|_| file)
}

impl FileSystem for Win32 {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        let file = open_regular(OpenOptions::new().read(true).write(writable), path)?;
        // A writer could not tell that a compaction has replaced the file that it knows.
        if writable && matches!(file.status()?.0, (_, 0 | u64::MAX)) {
            let message = "this drive gives its files no ids, so a store on it can be read but not changed";
            return Err(io::Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Box::new(file))
    }

    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(names::create(path, like)?))
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        Ok(open_regular(OpenOptions::new().access_mode(0), path)?.status()?.0)
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        paths::follow_links(path)
    }

    /// Where the file system can, std replaces an open file too. Elsewhere that is `PermissionDenied`.
    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let rename = || if replace { fs::rename(from, to) } else { names::rename_to_new(from, to) };
        for pause in RENAME_PAUSES_IN_MS {
            match rename() {
                Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION as i32) => {
                    std::thread::sleep(Duration::from_millis(pause));
                }
                renamed => return renamed,
            }
        }
        rename()
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_name(&self, _: &Path, _: &dyn File) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn join_queue(&self, path: &Path) -> io::Result<Box<dyn Ticket>> {
        Ok(Box::new(locks::ByteTicket::take(fs::File::open(path)?)?))
    }
}

/// Win32 calls return zero when they fail.
fn check(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
