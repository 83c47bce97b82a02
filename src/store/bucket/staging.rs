//! A hosted file while it is being written: uploading its new bytes, and making its next head.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutPayload};

use super::contents::{Segment, Source};
use super::head::HeadObject;
use super::name::Name;
use super::{Found, Site};
use crate::limits::UPLOAD_PARTS_IN_FLIGHT;
use crate::objects::{Task, block_on, merged, spawn};
use crate::store::fs::Catalog;
use crate::{Error, Place, Result};

impl Site {
    /// Up to 64 KiB that are in no object stay in the head, so that a small commit is one request.
    fn max_tail_bytes(&self) -> u64 {
        self.object_bytes / 256
    }

    /// The head holds copies of up to 192 KiB of the catalog, so that reading starts after one request.
    fn max_copied_bytes(&self) -> u64 {
        3 * self.max_tail_bytes()
    }
}

/// What the next head does to the one that is there.
#[derive(PartialEq)]
pub(super) enum Goal {
    /// It adds to the file, which must be as it was.
    Extend,
    /// It takes the place of the file with this header, as a compaction does.
    Supersede(Bytes),
    /// It takes the place of whatever is there.
    Replace,
    /// There must be none.
    Create,
    /// There is no next head.
    Part,
}

struct Upload {
    name: Name,
    /// What of the file the object holds, in order.
    ranges: Vec<Range<u64>>,
    request: Task<object_store::PutResult>,
}

pub(super) struct Staging {
    site: Arc<Site>,
    pub goal: Goal,
    /// Whether it keeps the handle's other threads from writing.
    pub has_turn: bool,
    /// The last commit, with the bytes that have been written since in its contents.
    file: HeadObject,
    epoch: u64,
    /// The writes that are held in memory, and not on their way to an object.
    waiting: Vec<Range<u64>>,
    waiting_bytes: u64,
    uploads: VecDeque<Upload>,
    /// The objects that it made, and that surely no head refers to.
    own: Vec<Name>,
    adopted: Vec<Name>,
}

fn byte_count(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

/// The smallest ranges of the catalog that fit a head, which save the most requests. Opening comes first.
fn worth_copying(Catalog { opening, indexes }: &Catalog, mut room: u64) -> Vec<Range<u64>> {
    let mut chosen = Vec::new();
    for mut ranges in [opening.clone(), indexes.clone()] {
        ranges.sort_by_key(|range| range.end - range.start);
        chosen.extend(ranges.into_iter().map_while(|range| {
            room = room.checked_sub(range.end - range.start)?;
            Some(range)
        }));
    }
    chosen
}

impl Staging {
    pub fn new(site: Arc<Site>, head: &HeadObject, goal: Goal, epoch: u64) -> Self {
        let (has_turn, (waiting, waiting_bytes, uploads, own, adopted)) = (goal == Goal::Extend, Default::default());
        Self { site, goal, has_turn, file: head.clone(), epoch, waiting, waiting_bytes, uploads, own, adopted }
    }

    pub fn file(&self) -> &HeadObject {
        &self.file
    }

    /// Takes all of the bytes, or fails and takes none.
    pub fn write(&mut self, bytes: Bytes, offset: u64) -> Result<()> {
        if self.waiting_bytes >= self.site.object_bytes {
            self.wait_for_uploads(UPLOAD_PARTS_IN_FLIGHT - 1)?;
            self.start_upload(merged(self.waiting.clone(), 0))?;
        }
        self.note_waiting(offset..offset + bytes.len() as u64);
        self.file.contents.held.insert(offset, bytes);
        Ok(())
    }

    fn note_waiting(&mut self, range: Range<u64>) {
        self.waiting_bytes += range.end - range.start;
        self.waiting.push(range);
    }

    /// The ranges are in no object yet, and include all that wait.
    fn start_upload(&mut self, ranges: Vec<Range<u64>>) -> Result<()> {
        let mut payload = Vec::new();
        for range in &ranges {
            for source in self.file.contents.sources(range.clone())? {
                let Source::Held(bytes) = source else { return Err(Error::corrupt("bytes were written twice")) };
                payload.push(bytes);
            }
        }
        let name = Name::new(self.epoch);
        let object = self.site.data_object(self.file.folder, name);
        let request = spawn(async move { object.client.put(&object.path, PutPayload::from_iter(payload)).await });
        self.own.push(name);
        self.uploads.push_back(Upload { name, ranges, request });
        (self.waiting, self.waiting_bytes) = Default::default();
        Ok(())
    }

    /// The bytes of an upload that fails wait for the next, so the transaction can go on.
    fn wait_for_uploads(&mut self, most_left: usize) -> Result<()> {
        while let Some(Upload { name, ranges, request }) =
            (self.uploads.len() > most_left).then(|| self.uploads.pop_front()).flatten()
        {
            if let Err(error) = block_on(request) {
                ranges.into_iter().for_each(|range| self.note_waiting(range));
                return Err(self.site.object.io_error(error).into());
            }
            let (contents, mut skip) = (&mut self.file.contents, 0);
            for range in ranges {
                let len = range.end - range.start;
                // A run of the last head may reach beyond the range, or start before it, and then stays.
                let inside = contents.held.range(range.clone());
                let inside = inside.filter(|&(start, bytes)| start + bytes.len() as u64 <= range.end);
                Vec::from_iter(inside.map(|(&start, _)| start))
                    .iter()
                    .for_each(|start| drop(contents.held.remove(start)));
                contents.segments.insert(range.start, Segment { len, object: name, skip });
                skip += len;
            }
        }
        Ok(())
    }

    pub fn adopt(&mut self, part: &HeadObject, range: Range<u64>, offset: u64) -> Result<()> {
        // Parts that were made before there was a store give it their folder.
        let is_first = matches!(self.goal, Goal::Create | Goal::Replace) && self.file.epoch == 0 && part.epoch == 0;
        if is_first && self.own.is_empty() && self.adopted.is_empty() {
            self.file.folder = part.folder;
        }
        if part.folder != self.file.folder {
            return Err(Error::invalid("the part was made for another store"));
        }
        let sources = part.contents.stored_sources(range)?;
        for source in &sources {
            let Source::Stored(segment) = source else { return Err(Error::corrupt("a part is not all uploaded")) };
            self.adopted.push(segment.object);
        }
        self.file.contents.insert(offset, sources);
        Ok(())
    }

    /// Returns the head that was written or, for a part, the one that describes it.
    pub fn publish(&mut self, header: Bytes, len: u64, catalog: Catalog) -> Result<Arc<HeadObject>> {
        let body = header.len() as u64..len;
        let inside = |ranges: Vec<Range<u64>>| {
            merged(ranges.into_iter().filter(|range| body.start <= range.start && range.end <= len).collect(), 0)
        };
        let catalog = Catalog { opening: inside(catalog.opening), indexes: inside(catalog.indexes) };
        // Before the last upload takes them out of memory. Without the copies, the store is only slower to open.
        let copies = self.read(merged(worth_copying(&catalog, self.site.max_copied_bytes()), 0)).unwrap_or_default();
        let tail = self.upload_all_but_a_tail(body.clone())?;
        let mut kept = self.file.clone();
        kept.contents.held = joined(copies, self.read(tail)?);
        let next = HeadObject { len, header, opening: catalog.opening, ..kept };

        let own = take(&mut self.own);
        let published = match self.goal {
            Goal::Part => Ok(Arc::new(next)),
            _ => self.site.replace_head(&|found| self.check(found, &own).map(|before| next.after(before))),
        };
        match &published {
            Ok(head) => {
                (self.file, self.epoch) = (HeadObject::clone(head), head.epoch);
                (self.waiting, self.waiting_bytes, self.adopted) = Default::default();
                if self.goal != Goal::Part {
                    self.goal = Goal::Extend;
                }
            }
            Err(Error::CommitUnknown { .. }) => {}
            Err(_) => self.own = own,
        }
        published
    }

    /// Returns the ranges that are still in no object.
    fn upload_all_but_a_tail(&mut self, body: Range<u64>) -> Result<Vec<Range<u64>>> {
        // The last object need not wait for those before it.
        if !self.uploads.is_empty() {
            self.start_upload(merged(self.waiting.clone(), 0))?;
            self.wait_for_uploads(0)?;
        }
        let tail = self.file.contents.gaps(body);
        if byte_count(&tail) <= if self.goal == Goal::Part { 0 } else { self.site.max_tail_bytes() } {
            return Ok(tail);
        }
        self.start_upload(tail)?;
        self.wait_for_uploads(0).map(|()| Vec::new())
    }

    fn read(&self, ranges: Vec<Range<u64>>) -> io::Result<BTreeMap<u64, Bytes>> {
        let reads = ranges.iter().map(|range| self.file.contents.sources(range.clone())).collect::<io::Result<_>>()?;
        let parts = self.site.read(self.file.folder, reads)?;
        Ok(ranges.iter().map(|range| range.start).zip(parts.into_iter().map(Bytes::from)).collect())
    }

    /// The head that the next one follows, if the key holds what this commit needs.
    fn check<'a>(&self, found: &'a Found, own: &[Name]) -> Result<Option<&'a HeadObject>> {
        let expected = match (&self.goal, found.head()) {
            (Goal::Create, _) if !matches!(found, Found::Nothing(_)) => {
                return Err(Error::AlreadyExists { place: Place::default() });
            }
            (Goal::Create | Goal::Part, _) => return Ok(None),
            (Goal::Replace, None) if self.file.epoch == 0 => return Ok(None),
            (Goal::Replace, _) => None,
            (Goal::Supersede(header), _) => Some(header),
            (Goal::Extend, _) => Some(&self.file.header),
        };
        let Some(head) = found.head() else {
            let message = "the store was removed or replaced while it was being changed, so the change was not made";
            return Err(io::Error::new(ErrorKind::NotFound, message).into());
        };
        if head.folder != self.file.folder || expected.is_some_and(|header| *header != head.header) {
            return Err(Error::lost_race());
        }
        if self.adopted.iter().any(|&name| head.condemns(name)) {
            return Err(Error::expired("a clean-up has given up on its parts, which must be written again"));
        }
        if own.iter().any(|&name| head.condemns(name)) {
            return Err(Error::conflict(
                "a clean-up has given up on the transaction, which changed nothing; try again",
            ));
        }
        Ok(Some(head))
    }

    /// Deletes what was uploaded and not committed. Clean-up removes what this leaves.
    pub fn discard(mut self) -> Result<()> {
        take(&mut self.uploads).into_iter().for_each(|upload| drop(block_on(upload.request)));
        self.site.delete(self.file.folder, &self.own)
    }
}

/// Runs of one file, which may overlap, as runs that do not.
fn joined(first: BTreeMap<u64, Bytes>, second: BTreeMap<u64, Bytes>) -> BTreeMap<u64, Bytes> {
    let mut runs = Vec::from_iter(first.into_iter().chain(second));
    runs.sort_by_key(|(start, _)| *start);
    let mut end = 0;
    let new_part = |(start, bytes): (u64, Bytes)| {
        let (from, to) = (start.max(end), start + bytes.len() as u64);
        end = end.max(to);
        (from < to).then(|| (from, bytes.slice((from - start) as usize..)))
    };
    runs.into_iter().filter_map(new_part).collect()
}
