//! An open file.

use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::windows::fs::FileExt;
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ID_INFO, FileIdInfo, GetFileInformationByHandle, GetFileInformationByHandleEx,
};

use super::{check, locks};
use crate::store::fs::{File, FileIdentity, Mapping};

/// A network drive may refuse a larger read or write for lack of memory.
const BYTES_PER_CALL: usize = 16 << 20;

/// On ReFS only this id of 128 bits is unique. FAT has none.
fn long_identity(file: &fs::File) -> io::Result<FileIdentity> {
    let (mut info, len) = (FILE_ID_INFO::default(), size_of::<FILE_ID_INFO>() as u32);
    // SAFETY: the struct is the one that this class fills, and has the given size.
    check(unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileIdInfo, (&raw mut info).cast(), len) })?;
    let [low, high]: [u64; 2] = bytemuck::cast(info.FileId.Identifier);
    Ok((info.VolumeSerialNumber ^ high, low))
}

impl File for fs::File {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        let mut info = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the struct is valid for the write.
        check(unsafe { GetFileInformationByHandle(self.as_raw_handle(), &raw mut info) })?;
        let joined = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let short_identity = (info.dwVolumeSerialNumber.into(), joined(info.nFileIndexHigh, info.nFileIndexLow));
        Ok((long_identity(self).unwrap_or(short_identity), joined(info.nFileSizeHigh, info.nFileSizeLow)))
    }

    /// Each call also moves the file's position, which nothing uses.
    fn read_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        while !buffer.is_empty() {
            let len = buffer.len().min(BYTES_PER_CALL);
            match self.seek_read(&mut buffer[..len], offset)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                read => (buffer, offset) = (&mut buffer[read..], offset + read as u64),
            }
        }
        Ok(())
    }

    fn map(&self, _: Range<usize>) -> io::Result<Mapping> {
        Err(ErrorKind::Unsupported.into())
    }

    fn write_at(&self, parts: &[&[u8]], mut offset: u64) -> io::Result<()> {
        for mut part in parts.iter().flat_map(|part| part.chunks(BYTES_PER_CALL)) {
            while !part.is_empty() {
                match self.seek_write(part, offset)? {
                    0 => return Err(ErrorKind::WriteZero.into()),
                    written => (part, offset) = (&part[written..], offset + written as u64),
                }
            }
        }
        Ok(())
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.set_len(len)
    }

    fn sync(&self) -> io::Result<()> {
        fs::File::sync_all(self)
    }

    fn try_lock(&self) -> io::Result<bool> {
        locks::try_lock_for_writing(self)
    }

    fn unlock(&self) -> io::Result<()> {
        locks::unlock_for_writing(self)
    }
}
