//! A text file, and the stream of its bytes once any compression is undone.

use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::MultiGzDecoder;

use crate::interop::contents::Contents;
use crate::{Error, Result};

pub(super) type Stream = Box<dyn Read + Send>;

/// A file that can be read more than once.
#[derive(Debug, Clone)]
pub(crate) struct TextSource {
    contents: Contents,
    name: PathBuf,
}

impl TextSource {
    /// Messages call it by `name`, since the file may be a copy of standard input.
    pub(crate) fn named(contents: Contents, name: impl AsRef<Path>) -> Self {
        Self { contents, name: name.as_ref().into() }
    }

    pub(super) fn name(&self) -> &Path {
        &self.name
    }

    pub(super) fn size(&self) -> u64 {
        self.contents.len().unwrap_or(0)
    }

    /// Opens the file, and adds to `progress` what is read of it.
    pub(super) fn open(&self, progress: Arc<AtomicU64>) -> Result<Stream> {
        let (start, stream) = peek(Box::new(Counted { file: self.contents.open()?, progress }))?;
        let refuse = |what| Err(Error::unsupported(format_args!("this is {what}")));
        match start.as_slice() {
            [0x1f, 0x8b, ..] => Ok(Box::new(MultiGzDecoder::new(BufReader::with_capacity(1 << 16, stream)))),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Ok(Box::new(zstd::Decoder::new(stream)?))
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                refuse("a workbook or a ZIP archive; save the sheet as CSV, or unpack the archive")
            }
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                refuse("compressed with xz or bzip2; unpack it, since only gzip and zstd are read")
            }
            _ => Ok(stream),
        }
    }
}

/// The first bytes of a stream, and a stream that still begins with them.
pub(super) fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    stream.by_ref().take(512).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

struct Counted {
    file: Stream,
    progress: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(out)?;
        self.progress.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}
