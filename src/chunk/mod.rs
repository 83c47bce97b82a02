//! Chunks: up to 2^20 values of one flat type in one compressed buffer, and the builder that makes them.

mod ask;
mod buffer;
mod builder;
mod bytes;
mod check;
mod dictionary;
mod distrust;
mod edit;
mod encode;
mod group;
mod lanes;
#[cfg(feature = "arrow-60")]
mod narrow;
mod options;
mod read;
mod reference;
mod streams;
mod walk;

use std::fmt;
use std::sync::Arc;

pub(crate) use buffer::Buffer;
pub use builder::NewChunk;
pub use edit::SetOutcome;
pub(crate) use group::GroupEncoder;
use newchunk_codecs::CodecTree;
pub(crate) use newchunk_codecs::StringBuf;
use newchunk_codecs::internal::RaceCell;
pub use options::CompressOptions;
pub(crate) use options::References;
#[cfg(any(feature = "arrow-60", test))]
pub(crate) use read::Output;
pub use read::RowSelection;
pub(crate) use reference::Reference;
use streams::Streams;

use crate::vector::Overlay;
use crate::{DType, Error, Place, Result};

/// Compressed values of one flat type.
///
/// Clones share the buffer, and [`Chunk::set`] copies it first if it is shared, so no other holder sees a change.
///
/// ```
/// use newchunk::{Chunk, DType, NewChunk};
///
/// let mut builder = NewChunk::new(DType::F64);
/// builder.extend_from_slice(&[1.5, -0.0, f64::NAN])?;
/// builder.push_na()?;
/// let mut chunk = builder.compress();
/// chunk.set(0, 2.5)?;
///
/// let copy = Chunk::from_bytes(chunk.to_bytes())?;
/// assert_eq!(copy.get::<f64>(0)?, Some(2.5));
/// assert!(!copy.is_na(2)? && copy.is_na(3)?);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
pub struct Chunk {
    dtype: DType,
    len: usize,
    na_count: usize,
    body: Buffer,
    format: u8,
    /// Parsed on the first read, so that a chunk that is only written never pays for it. An in-place set keeps it valid.
    streams: Arc<RaceCell<Streams>>,
    overlay: Option<Arc<Overlay>>,
    reference: Option<Arc<Reference>>,
    options: CompressOptions,
}

impl Chunk {
    /// The type of the values.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of NA rows.
    pub fn na_count(&self) -> usize {
        self.na_count
    }

    /// The bytes of the encoded values and their patches. [`Chunk::to_bytes`] adds a header and a checksum.
    pub fn byte_len(&self) -> usize {
        self.body.len() + self.overlay.as_ref().map_or(0, |overlay| overlay.byte_len())
    }

    /// The codecs that hold the values, with their sizes.
    pub fn codec_tree(&self) -> Result<CodecTree> {
        let parts = Streams::describe(self)?;
        Ok(CodecTree::of_chunk(parts, self.body.len()))
    }

    /// The first format version that has all that the body uses. Folding the chunk may change it.
    pub(crate) fn format(&self) -> u8 {
        if self.reference.is_some() { 2 } else { self.format }
    }

    /// Roughly the memory that the opened chunk takes. Bytes that a mapped file lends take none.
    pub(crate) fn memory(&self) -> usize {
        const FIXED: usize = 1 << 10;
        const PER_TABLE_ENTRY: usize = 16;
        let tables = self.streams.get().map_or(0, |streams| streams.table_entries * PER_TABLE_ENTRY);
        // A dependant keeps its bases open, even when they have left the cache.
        let bases: usize = self.reference.iter().flat_map(|reference| &reference.bases).map(Self::memory).sum();
        FIXED + tables + bases + if self.body.is_lent() { 0 } else { self.body.len() }
    }

    fn unparsed(dtype: &DType, len: usize, na_count: usize, body: Buffer, options: &CompressOptions) -> Self {
        let (dtype, options) = (dtype.clone(), options.clone());
        Self { dtype, len, na_count, body, format: 1, streams: Arc::default(), overlay: None, reference: None, options }
    }

    #[inline]
    fn streams(&self) -> Result<&Streams> {
        match self.streams.get() {
            Some(streams) => Ok(streams),
            None => self.parse_streams(),
        }
    }

    #[cold]
    fn parse_streams(&self) -> Result<&Streams> {
        let streams = Streams::parse(self)?;
        Ok(self.streams.get_or_init(|| streams))
    }

    #[inline]
    fn check_row(&self, row: usize) -> Result<()> {
        if row < self.len { Ok(()) } else { Err(Error::out_of_range(row, self.len)) }
    }
}

impl fmt::Debug for Chunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Chunk({}, {} rows, {} NA, {} bytes)", self.dtype, self.len, self.na_count, self.byte_len())
    }
}

impl From<newchunk_codecs::Error> for Error {
    #[cold]
    fn from(error: newchunk_codecs::Error) -> Self {
        use newchunk_codecs::Error as Codec;
        let place = Place::default();
        match error {
            Codec::Corrupt(message) => Self::corrupt(message),
            Codec::Limit { what, found, limit } => Self::Limit { place, what, found, limit },
            Codec::UnknownCodec(name) => Self::UnknownCodec { place, name },
            Codec::Declined(name) => Self::CodecDeclined { place, name },
            other => Self::invalid(other),
        }
    }
}
