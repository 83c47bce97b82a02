//! The pages of a Parquet file, for several threads at once.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::claims::{CheckedPages, check_page_header};
use super::{failure, footer};
use crate::Error;
use crate::interop::contents::{Contents, Readable};

/// The footer's length and the magic bytes.
const TAIL_LEN: usize = 8;

/// So much of the end of an object is fetched at first, which mostly holds the whole footer.
const LIKELY_FOOTER_LEN: u64 = 1 << 18;

/// An open file and its footer.
pub(super) struct ParquetFile {
    contents: Contents,
    file: Cursor,
    pub(super) footer: ParquetMetaData,
    /// The keys of the metadata that was left out of the footer, because it is not text.
    pub(super) unreadable_keys: Vec<String>,
}

impl ParquetFile {
    pub(super) fn open(contents: &Contents) -> crate::Result<Self> {
        let len = contents.len()?;
        let file = contents.fetch(len.saturating_sub(LIKELY_FOOTER_LEN)..len).map_or_else(|| contents.open(), Ok)?;
        let file = Cursor { file: Arc::new(Mutex::new(file)), len, position: 0, failure: Arc::default() };
        let before = |end: u64, len: usize| match end.checked_sub(len as u64) {
            Some(start) => file.get_bytes(start, len).map_err(failure),
            None => Err(Error::corrupt("the file is too short for its Parquet footer")),
        };
        let footer = match before(file.len, TAIL_LEN)?[..] {
            [a, b, c, d, b'P', b'A', b'R', b'1'] => {
                before(file.len - TAIL_LEN as u64, u32::from_le_bytes([a, b, c, d]) as usize)?
            }
            [.., b'P', b'A', b'R', b'E'] => return Err(footer::encrypted()),
            _ => return Err(Error::corrupt("the file has no Parquet footer: it is cut short, or is not Parquet")),
        };
        let footer::Essentials { bytes, unreadable_keys } = footer::essentials(&footer)?;
        let footer = ParquetMetaDataReader::decode_metadata(&bytes).map_err(failure)?;
        Ok(Self { contents: contents.clone(), file, footer, unreadable_keys })
    }

    /// The library turns a failed read into text, which would pass for damage.
    pub(super) fn cause_of(&self, error: Error) -> Error {
        self.file.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(error, Error::from)
    }

    pub(super) fn pages(&self, group: usize, leaf: usize) -> Result<Box<dyn PageReader>> {
        let group = self.footer.row_group(group);
        let rows = usize::try_from(group.num_rows())?;
        let chunk = group.column(leaf);
        let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
        let (Ok(start), Ok(len)) = (u64::try_from(start), u64::try_from(chunk.compressed_size())) else {
            return Err(ParquetError::General("a column chunk has a negative offset or size".into()));
        };
        let own = self.contents.fetch(start..start + len);
        let file = own
            .map_or_else(|| self.file.clone(), |own| Cursor { file: Arc::new(Mutex::new(own)), ..self.file.clone() });
        let bytes = ChunkBytes { file, next_header: AtomicU64::new(start) };
        let pages = SerializedPageReader::new(Arc::new(bytes), chunk, rows, None)?;
        Ok(Box::new(CheckedPages::new(pages, chunk.column_descr_ptr())))
    }
}

/// One row group. Reading never spans two, because their dictionaries would be merged and lose their order.
pub(super) struct OneGroup<'a>(pub(super) &'a ParquetFile, pub(super) usize);

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.0.footer.row_group(self.1).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(Some(self.0.pages(self.1, leaf)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.0.footer.row_group(self.1)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.0.footer
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// A position of its own in a shared file. The library's reader of files shares one position between its clones.
#[derive(Clone)]
struct Cursor {
    file: Arc<Mutex<Box<dyn Readable>>>,
    len: u64,
    position: u64,
    /// The last failure of any of the file's cursors.
    failure: Arc<Mutex<Option<io::Error>>>,
}

impl Cursor {
    fn read_with<T>(&self, start: u64, read: impl FnOnce(&mut dyn Readable) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(start))?;
        read(&mut **file).inspect_err(|failure| {
            let copy = io::Error::new(failure.kind(), failure.to_string());
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some(copy);
        })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let past_the_end =
            || ParquetError::EOF(format!("{length} bytes at offset {start} are past the end of the file"));
        if length as u64 > self.len.saturating_sub(start) {
            return Err(past_the_end());
        }
        let mut bytes = Vec::with_capacity(length);
        self.read_with(start, |file| file.take(length as u64).read_to_end(&mut bytes))?;
        if bytes.len() == length { Ok(bytes.into()) } else { Err(past_the_end()) }
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.read_with(self.position, |file| file.read(buffer))?;
        self.position += count as u64;
        Ok(count)
    }
}

/// The file, as the reader of one column chunk sees it.
struct ChunkBytes {
    file: Cursor,
    /// Where the last page ended. The library also opens readers elsewhere, which it does not read from.
    next_header: AtomicU64,
}

impl Length for ChunkBytes {
    fn len(&self) -> u64 {
        self.file.len
    }
}

impl ChunkReader for ChunkBytes {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        // Only page headers are read this way.
        let mut header = BufReader::with_capacity(1024, Cursor { position: start, ..self.file.clone() });
        if start == self.next_header.load(Relaxed) {
            check_page_header(header.fill_buf()?)?;
        }
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.next_header.store(start.saturating_add(length as u64), Relaxed);
        self.file.get_bytes(start, length)
    }
}
