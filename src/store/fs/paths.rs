//! What the files of every operating system share.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Links followed before a path is taken to be a loop, as in Linux.
const MAX_LINKS: usize = 40;

/// Opening a pipe would wait for its other end, and a device has no length.
pub(super) fn regular(metadata: fs::Metadata) -> io::Result<fs::Metadata> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(metadata),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::new(ErrorKind::InvalidInput, "a store must be a regular file")),
    }
}

pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path.set_file_name(target),
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::NotFound) => return Ok(path),
            // Each of its file systems has another error for a file that is no link.
            Err(_) if cfg!(windows) && !path.is_symlink() => return Ok(path),
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}
