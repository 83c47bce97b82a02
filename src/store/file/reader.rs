//! Checked reads of an open store file, through a map or into owned buffers.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwapOption;

use super::checksum::{agrees, short_hash};
use super::fetched::{AtHand, within_one_fetch};
use super::{HEADER_LEN, Head, Header};
use crate::cache::{Cache, Held};
use crate::chunk::Buffer;
use crate::frame::{Blob, Blobs, Extent};
use crate::limits::MAX_RECORD_BYTES;
use crate::store::StoreOptions;
use crate::store::fs::{File, FileIdentity, Hosted, Mapping};
use crate::{CompressOptions, Error, Result, is_url};

/// Committed bytes past the map's end are read into buffers until there are this many, so that small commits do not
/// each cost a new map.
const MIN_REMAP_BYTES: u64 = 1 << 20;

const COPIED_AT_ONCE: u64 = 1 << 24;

pub(super) fn ends_before(end: u64) -> Error {
    Error::corrupt(format_args!("the file ends before byte {end}"))
}

/// One open file, shared by every snapshot that was read from it. It stays readable after it has been replaced.
pub struct StoreFile {
    pub header: Header,
    /// The caller's codecs, with the preset for new chunks.
    pub compression: CompressOptions,
    pub(super) file: Arc<dyn File>,
    pub(super) identity: FileIdentity,
    path: PathBuf,
    location: PathBuf,
    may_map: bool,
    cache: Cache,
    map: ArcSwapOption<Mapping>,
    /// Bytes before this never change again.
    committed: AtomicU64,
    /// Bytes before this exist: those, and the ones of this process's transaction.
    written: AtomicU64,
    /// A commit that a slot named, and the last relaxed commit that was found after it.
    pub(super) followed: ArcSwapOption<(Head, Head)>,
    /// Only for a remote file.
    pub(super) at_hand: Option<AtHand>,
}

impl StoreFile {
    pub(super) fn new(
        file: Arc<dyn File>,
        identity: FileIdentity,
        header: Header,
        location: &Path,
        path: &Path,
        options: &StoreOptions,
    ) -> Arc<Self> {
        Arc::new(Self {
            header,
            compression: options.compression_for(header.preset, header.references),
            at_hand: file.is_remote().then(AtHand::default),
            file,
            identity,
            path: path.to_owned(),
            location: location.to_owned(),
            may_map: options.mapped && options.file_system.may_map(),
            cache: Cache::new(options.cache_bytes),
            map: ArcSwapOption::empty(),
            committed: AtomicU64::new(0),
            written: AtomicU64::new(0),
            followed: ArcSwapOption::empty(),
        })
    }

    /// The name by which the caller knows the store.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The absolute path, by which another process finds the store, unless it is in memory or lent.
    pub fn path_on_disk(&self) -> Option<&Path> {
        self.location.is_absolute().then_some(&self.location)
    }

    /// The absolute path or the URL, unless the store is in memory or lent.
    pub fn address(&self) -> Option<&Path> {
        self.path_on_disk().or(self.url())
    }

    /// Without its secrets.
    pub fn url(&self) -> Option<&Path> {
        is_url(&self.location).then_some(&self.location)
    }

    pub fn is_hosted(&self) -> bool {
        self.file.hosted().is_some()
    }

    pub fn is_part(&self) -> bool {
        self.file.hosted().is_some_and(Hosted::is_part)
    }

    /// As [`File::excerpt`].
    pub fn excerpt(&self, extents: &[Extent]) -> Result<Vec<u8>> {
        Ok(self.file.excerpt(extents.iter().map(|extent| extent.range()).collect())?)
    }

    pub(super) fn committed_len(&self) -> u64 {
        self.committed.load(Ordering::Acquire)
    }

    /// Of some extents of a remote file, those that are worth fetching. What is left out is read by itself, or fails then.
    fn lacking(&self, at_hand: &AtHand, extents: &[Extent]) -> Vec<Range<u64>> {
        let (ends, written) = (at_hand.ends.load(), self.written.load(Ordering::Acquire));
        let ranges = extents.iter().map(|extent| extent.range());
        within_one_fetch(ranges.filter(|range| range.end <= written && ends.get(range).is_none()))
    }

    pub(super) fn note_committed(&self, end: u64) {
        self.committed.fetch_max(end, Ordering::AcqRel);
        self.note_written(end);
    }

    pub(super) fn note_written(&self, end: u64) {
        self.written.fetch_max(end, Ordering::AcqRel);
    }

    /// Reads a blob and checks it.
    pub fn read(&self, extent: Extent) -> Result<Buffer> {
        self.read_blob(&extent.into())
    }

    /// Bytes that the caller knows to exist, and will check.
    pub(super) fn unchecked(&self, range: Range<u64>) -> Result<Buffer> {
        let end = range.end;
        self.unchecked_if_there(range)?.ok_or_else(|| ends_before(end))
    }

    /// As [`Self::unchecked`], for bytes that may have been cut off.
    pub(super) fn unchecked_if_there(&self, range: Range<u64>) -> Result<Option<Buffer>> {
        Error::check_limit("the size of a stored record", range.end - range.start, MAX_RECORD_BYTES)?;
        if let Some(start) = range.start.checked_sub(HEADER_LEN)
            && let Some(owner) = self.map_through(range.end)
        {
            return Ok(Some(Buffer::shared(owner, start as usize..(range.end - HEADER_LEN) as usize)));
        }
        if let Some(bytes) = self.at_hand.as_ref().and_then(|at_hand| at_hand.copy(&range)) {
            return Ok(Some(bytes.into()));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        match super::lock::read_at(&*self.file, &mut bytes, range.start) {
            Ok(()) => Ok(Some(bytes.into())),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
            Err(error) => Err(Error::reading_store(error)),
        }
    }

    /// The bytes of a file whose last commit is `head`.
    pub fn copy_through(&self, head: Head) -> Result<Vec<u8>> {
        let (mut bytes, len) = (self.header.to_bytes(head).to_vec(), usize::try_from(head.end).unwrap_or(usize::MAX));
        bytes.try_reserve_exact(len.saturating_sub(bytes.len())).map_err(std::io::Error::from)?;
        while (bytes.len() as u64) < head.end {
            let start = bytes.len() as u64;
            bytes.extend_from_slice(&self.unchecked(start..head.end.min(start + COPIED_AT_ONCE))?);
        }
        Ok(bytes)
    }

    /// A map from the header's end that reaches `end`, if there is one or it is time for a new one.
    fn map_through(&self, end: u64) -> Option<Mapping> {
        let committed = self.committed.load(Ordering::Acquire);
        if !self.may_map || end > committed {
            return None;
        }
        let map = self.map.load().as_deref().cloned();
        if let Some(map) = map {
            let mapped = HEADER_LEN + (*map).as_ref().len() as u64;
            if end <= mapped {
                return Some(map);
            }
            // Open chunks keep old maps alive, so each new one must be a good deal larger.
            if committed.saturating_sub(mapped) < MIN_REMAP_BYTES.max(mapped / 16) {
                return None;
            }
        }
        // Where a file cannot be mapped, it can still be read.
        let map = self.file.map(HEADER_LEN as usize..committed.try_into().ok()?).ok()?;
        self.map.store(Some(Arc::new(map.clone())));
        Some(map)
    }
}

impl Blobs for StoreFile {
    /// Reads a blob, and checks it unless these very bytes have been.
    fn read_blob(&self, blob: &Blob) -> Result<Buffer> {
        let Extent { offset, len, checksum } = blob.extent;
        if len == 0 {
            return Ok(Vec::new().into());
        }
        let end = offset.saturating_add(len.into());
        if offset < HEADER_LEN || end > self.written.load(Ordering::Acquire) {
            return Err(Error::corrupt(format_args!("bytes {offset} to {end} lie outside the committed file")));
        }
        let bytes = self.unchecked(offset..end)?;
        if !(bytes.is_lent() && blob.checked.load(Ordering::Relaxed)) {
            if !agrees(checksum, short_hash(&bytes)) {
                let damage = Error::corrupt(format_args!("the checksum of bytes {offset} to {end} is wrong"));
                return Err(damage.in_blob(offset));
            }
            blob.checked.fetch_or(bytes.is_lent(), Ordering::Relaxed);
        }
        Ok(bytes)
    }

    fn is_remote(&self) -> bool {
        self.at_hand.is_some()
    }

    fn fetch(&self, extents: &[Extent]) -> Result<Held> {
        let Some(at_hand) = &self.at_hand else { return Ok(Arc::new(())) };
        at_hand.fetch(&self.file, self.lacking(at_hand, extents))
    }

    fn fetch_ahead(&self, extents: &[Extent]) -> Held {
        // A caller's own source is called only from the threads that read.
        match self.at_hand.as_ref().filter(|_| self.url().is_some()) {
            Some(at_hand) => at_hand.fetch_ahead(&self.file, self.lacking(at_hand, extents)),
            None => Arc::new(()),
        }
    }

    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn compression(&self) -> &CompressOptions {
        &self.compression
    }

    fn locate_error(&self, error: Error) -> Error {
        error.in_file(&self.path)
    }
}
