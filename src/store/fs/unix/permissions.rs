//! Gives a new file the owner, the permissions and the extended attributes of the one that it replaces.

use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

/// Where Linux keeps a POSIX access list.
const ACCESS_LIST: &str = "system.posix_acl_access";

/// Opens a new file that, if `like` exists, only its maker can use until [`copy`] has run.
pub(super) fn create(options: &mut OpenOptions, path: &Path, like: &Path) -> io::Result<File> {
    options.read(true).write(true).mode(if like.exists() { 0o600 } else { 0o666 }).open(path)
}

/// Does nothing if `like` does not exist.
pub(super) fn copy(like: &Path, file: &File) -> io::Result<()> {
    let Ok(old) = fs::metadata(like) else { return Ok(()) };
    // Only root can give a file away, and some file systems have neither owners, modes nor attributes.
    let _ = fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    // A list that came from the folder's default would let in users whom the old file kept out.
    let _ = file.remove_xattr(ACCESS_LIST);
    let names = xattr::list(like).into_iter().flatten();
    let (access_lists, others): (Vec<_>, Vec<_>) =
        names.partition(|name| name.as_encoded_bytes().starts_with(b"system."));
    for name in others {
        // Some, such as security labels, take privileges to read or to set.
        let _ = copy_attribute(like, file, &name);
    }
    // Without its list, the mode alone would give the group what the list gave to single users.
    access_lists.iter().try_for_each(|name| copy_attribute(like, file, name))?;
    let _ = file.set_permissions(old.permissions());
    Ok(())
}

fn copy_attribute(like: &Path, file: &File, name: &OsStr) -> io::Result<()> {
    match xattr::get(like, name)? {
        Some(value) if file.get_xattr(name).ok().flatten().as_ref() != Some(&value) => file.set_xattr(name, &value),
        _ => Ok(()),
    }
}
