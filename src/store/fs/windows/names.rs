//! The two calls on names that std lacks: creating a file with another's access list, and renaming without replacing.

use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::FromRawHandle;
use std::path::{Component, Path, Prefix};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, GetFileSecurityW, SECURITY_ATTRIBUTES};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, MoveFileExW,
};

use super::check;

/// The path for Win32: ended by a zero, and with the prefix that lifts the limit of 260 characters.
fn wide(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let (prefix, replaced) = match path.components().next() {
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::Disk(_)) => (r"\\?\", 0),
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::UNC(..)) => (r"\\?\UNC\", 2),
        _ => ("", 0),
    };
    Ok(prefix.encode_utf16().chain(path.as_os_str().encode_wide().skip(replaced)).chain([0]).collect())
}

/// A security descriptor with the file's access list, unless there is no such file or it has no list to be read.
fn access_list_of(path: &Path) -> io::Result<Option<Vec<u64>>> {
    let (path, mut len) = (wide(path)?, 0);
    // SAFETY: the path ends in a zero, and a buffer of no bytes is not written to.
    unsafe { GetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, null_mut(), 0, &raw mut len) };
    if len == 0 {
        return Ok(None);
    }
    let mut descriptor = vec![0u64; len.div_ceil(8) as usize];
    let buffer = descriptor.as_mut_ptr().cast();
    // SAFETY: the path ends in a zero, and the buffer has `len` bytes.
    check(unsafe { GetFileSecurityW(path.as_ptr(), DACL_SECURITY_INFORMATION, buffer, len, &raw mut len) })?;
    Ok(Some(descriptor))
}

/// The file has the access list of `like` from its first moment, so nobody else can open it meanwhile.
pub(super) fn create(path: &Path, like: &Path) -> io::Result<File> {
    let (path, mut descriptor) = (wide(path)?, access_list_of(like)?);
    let security = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.as_mut().map_or(null_mut(), |descriptor| descriptor.as_mut_ptr().cast()),
        bInheritHandle: 0,
    };
    let (access, sharing) = (GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE);
    // SAFETY: the path ends in a zero. It, the attributes and their descriptor outlive the call, which only reads them.
    let handle = unsafe {
        CreateFileW(path.as_ptr(), access, sharing, &raw const security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, null_mut())
    };
    if handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and nothing else owns it.
    Ok(unsafe { File::from_raw_handle(handle) })
}

/// An existing `to` is `AlreadyExists`.
pub(super) fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    let (from, to) = (wide(from)?, wide(to)?);
    // SAFETY: both paths end in a zero and outlive the call, which only reads them.
    check(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
}
