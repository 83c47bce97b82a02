//! An object as a file that is read from front to back, with the next requests already under way.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::ObjectMeta;
use tokio::sync::Semaphore;

use super::runtime::Task;
use super::{Object, block_on, spawn};
use crate::Result;
use crate::limits::{MAX_REQUEST_BYTES, MAX_REQUESTS_IN_FLIGHT};

/// The most requests that one reader makes before their bytes are needed.
const MAX_AHEAD: usize = 4;

/// One version of an object. Reading fails once it has been replaced.
#[derive(Debug, Clone)]
pub(crate) struct Download {
    object: Object,
    version: Arc<ObjectMeta>,
    /// Shared by all its readers.
    requests: Arc<Semaphore>,
}

impl Object {
    /// The present version, and its first `len` bytes.
    pub fn download(&self, len: u64) -> Result<(Download, Bytes)> {
        let (version, start) = block_on(self.get_start(len, None)).map_err(|error| self.error(error))?;
        let requests = Arc::new(Semaphore::new(MAX_REQUESTS_IN_FLIGHT));
        Ok((Download { object: self.clone(), version: Arc::new(version), requests }, start))
    }

    /// The objects whose keys start with this one's and a slash, in no order, each with the rest of its key.
    pub fn list_folder(&self) -> Result<Vec<(String, Object)>> {
        let found: Vec<ObjectMeta> = block_on(async { self.client.list(Some(&self.path)).try_collect().await })
            .map_err(|error| self.error(error))?;
        let named = |found: ObjectMeta| {
            let name = found.location.as_ref().strip_prefix(self.path.as_ref())?.trim_start_matches('/').to_owned();
            // Consoles make an empty object to stand for each folder.
            (found.size > 0 && !name.is_empty()).then(|| (name, self.with_path(found.location)))
        };
        Ok(found.into_iter().filter_map(named).collect())
    }
}

impl Download {
    pub fn len(&self) -> u64 {
        self.version.size
    }

    /// A reader that stands at the start of `range`, and takes its end for that of the file. It starts fetching at once.
    pub fn reader(&self, range: Range<u64>) -> Reader {
        let mut reader = Reader {
            download: self.clone(),
            position: range.start,
            end: range.end.min(self.len()),
            held: Default::default(),
            coming: VecDeque::new(),
            ahead: 0,
        };
        reader.request(range.start, 1);
        reader
    }
}

type Answer = Task<Vec<Bytes>>;

pub(crate) struct Reader {
    download: Download,
    position: u64,
    end: u64,
    /// The last two answers with their offsets, so that a buffered reader may step back.
    held: [(u64, Bytes); 2],
    coming: VecDeque<(Range<u64>, Answer)>,
    /// It grows as the reading goes on, since many readers only look at the start.
    ahead: usize,
}

impl Reader {
    /// Sees to it that `count` requests are under way. If none is, they start at `from`.
    fn request(&mut self, from: u64, count: usize) {
        let mut start = self.coming.back().map_or(from, |(range, _)| range.end);
        while self.coming.len() < count && start < self.end {
            let range = start..self.end.min(start + MAX_REQUEST_BYTES);
            let (Download { object, version, requests }, ranges) = (self.download.clone(), [range.clone()]);
            let fetch = async move {
                let _turn = requests.acquire().await;
                object.get_ranges(Some(&version), &ranges).await
            };
            start = range.end;
            self.coming.push_back((range, spawn(fetch)));
        }
    }

    fn held(&self) -> Option<&[u8]> {
        self.held.iter().find_map(|(start, bytes)| {
            bytes.get(usize::try_from(self.position.checked_sub(*start)?).ok()?..).filter(|rest| !rest.is_empty())
        })
    }

    fn fetch(&mut self) -> io::Result<()> {
        if !self.coming.front().is_some_and(|(range, _)| range.contains(&self.position)) {
            self.coming.clear();
            self.ahead = 0;
        }
        self.request(self.position, 1 + self.ahead);
        self.ahead = MAX_AHEAD.min(self.ahead + 1);
        let (range, answer) = self.coming.pop_front().ok_or(ErrorKind::UnexpectedEof)?;
        let mut answer = block_on(answer).map_err(|error| self.download.object.io_error(error))?;
        self.held.swap(0, 1);
        self.held[0] = (range.start, answer.remove(0));
        Ok(())
    }
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < out.len() && self.position < self.end {
            match self.held() {
                Some(mut held) => {
                    let len = held.read(&mut out[filled..])?;
                    filled += len;
                    self.position += len as u64;
                }
                None => self.fetch()?,
            }
        }
        Ok(filled)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.end.checked_add_signed(step),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
