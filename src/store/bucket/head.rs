//! The head of a hosted store, and its bytes. docs/format.md describes them.

use std::ops::Range;

use bytemuck::pod_read_unaligned;
use bytes::Bytes;

use super::contents::{Contents, Segment};
use super::name::{MAX_NUMBER, Name};
use crate::limits::MAX_HEAD_BYTES;
use crate::store::file::{agrees, hash, random_id};
use crate::store::fs::{HEAD_MAGIC, Stage};
use crate::store::state::now_millis;
use crate::types::wire::{put_bytes, put_varint, take, take_bytes, take_varint};
use crate::{Error, Result};

const VERSION: u32 = 1;

/// A writer whose reply was lost finds its commit if no more than this many heads have been written since.
const RECENT_IDS: usize = 128;

/// With more, the two oldest become one, which only makes clean-up wait longer for their objects.
const MAX_RETIRED: usize = 64;

/// The most that a segment takes in a head.
const SEGMENT_BYTES: u64 = 32;

/// A file that was compacted or replaced.
#[derive(Clone)]
pub(super) struct Retired {
    /// Its objects have these epochs.
    pub epochs: Range<u64>,
    /// When they lost their references.
    pub millis: u64,
}

#[derive(Clone, Default)]
pub(super) struct HeadObject {
    /// Names the folder of the objects. A store that replaces another takes it over, to clean up after it.
    pub folder: u64,
    /// Random, and the same for as long as the file only grows.
    pub file: u64,
    /// How many heads the folder has had, with this one. It is 0 for a part, and for a file that is yet to be published.
    pub generation: u64,
    /// The random ids of the last heads, ending with this one's.
    pub recent: Vec<u64>,
    pub epoch: u64,
    /// Clean-up may have deleted objects of earlier epochs that were made up to this time.
    pub swept_millis: u64,
    pub retired: Vec<Retired>,
    pub len: u64,
    /// The file's first bytes, which name its last commit.
    pub header: Bytes,
    pub contents: Contents,
    pub opening: Vec<Range<u64>>,
}

impl HeadObject {
    /// That of an empty file.
    pub fn unpublished(Stage { folder, epoch }: Stage) -> Self {
        Self { folder, file: random_id(), epoch, ..Self::default() }
    }

    /// This file, in the head that comes after `before`, if there is one.
    pub fn after(&self, before: Option<&Self>) -> Self {
        let first = Self { file: self.file, epoch: 1, ..Self::default() };
        let before = before.unwrap_or(&first);
        let Self { generation, epoch, swept_millis, .. } = *before;
        let recent = &before.recent[before.recent.len().saturating_sub(RECENT_IDS - 1)..];
        let (recent, retired) = ([recent, &[random_id()]].concat(), before.retired.clone());
        let mut head = Self { generation: generation + 1, recent, epoch, swept_millis, retired, ..self.clone() };
        if before.file != self.file {
            head.retire(before);
        }
        head
    }

    fn retire(&mut self, old: &Self) {
        let epochs = || old.contents.segments.values().map(|segment| segment.object.epoch);
        if let Some((first, last)) = epochs().min().zip(epochs().max()) {
            self.retired.push(Retired { epochs: first..last + 1, millis: now_millis() });
        }
        if self.retired.len() > MAX_RETIRED {
            let (oldest, next) = (self.retired.remove(0), &mut self.retired[0]);
            next.epochs = next.epochs.start.min(oldest.epochs.start)..next.epochs.end.max(oldest.epochs.end);
            next.millis = next.millis.max(oldest.millis);
        }
        self.epoch += 1;
    }

    /// Whether clean-up may delete an object that this head does not refer to. If so, no later head may.
    pub fn condemns(&self, name: Name) -> bool {
        name.epoch < self.epoch && name.millis <= self.swept_millis
    }

    /// Whether `other`, of the same folder, is this head or one before it. `None` if this one does not say.
    pub fn descends_from(&self, other: &Self) -> Option<bool> {
        let since = usize::try_from(self.generation.checked_sub(other.generation)?).ok()?;
        Some(self.recent.iter().nth_back(since)? == other.recent.last()?)
    }

    /// More than the list of objects takes, which is the only part that grows with the store.
    pub fn table_bytes(&self) -> u64 {
        self.contents.segments.len() as u64 * SEGMENT_BYTES
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut out = [&HEAD_MAGIC[..], &VERSION.to_le_bytes()].concat();
        out.extend([self.folder, self.file].into_iter().flat_map(u64::to_le_bytes));
        put_numbers(&mut out, [self.generation, self.epoch, self.swept_millis, self.len]);
        put_varint(&mut out, self.recent.len() as u64);
        out.extend(self.recent.iter().flat_map(|id| id.to_le_bytes()));
        put_varint(&mut out, self.retired.len() as u64);
        for Retired { epochs, millis } in &self.retired {
            put_numbers(&mut out, [epochs.start, epochs.end, *millis]);
        }
        put_bytes(&mut out, &self.header);

        let segments = self.contents.segments.iter().map(|(&start, segment)| (start..start + segment.len, segment));
        put_ranges(&mut out, segments, |out, Segment { object, skip, .. }| {
            put_numbers(out, [object.epoch, object.millis]);
            out.extend(object.random.to_le_bytes());
            put_varint(out, *skip);
        });
        let held = self.contents.held.iter().map(|(&start, bytes)| (start..start + bytes.len() as u64, bytes));
        put_ranges(&mut out, held, |out, bytes| out.extend_from_slice(bytes));
        put_ranges(&mut out, self.opening.iter().map(|range| (range.clone(), ())), |_, ()| ());
        out.extend(hash(&out, 0).to_le_bytes());
        Error::check_limit("the size of a store's head", out.len(), MAX_HEAD_BYTES).map(|()| out)
    }

    /// Takes any bytes that start with the magic.
    pub fn parse(bytes: &Bytes) -> Result<Self> {
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(|| damaged("ends early"))?;
        let input = &mut &body[..];
        take(input, HEAD_MAGIC.len())?;
        let version: u32 = pod_read_unaligned(take(input, 4)?);
        if version > VERSION {
            return Err(Error::unsupported(format_args!(
                "the store's head has version {version}, which is newer than this release's {VERSION}"
            )));
        }
        if !agrees(u64::from_le_bytes(*checksum), hash(body, 0)) {
            return Err(damaged("fails its checksum"));
        }
        let (folder, file) = (take_id(input)?, take_id(input)?);
        let (generation, epoch, swept_millis, len) =
            (take_number(input)?, take_number(input)?, take_number(input)?, take_number(input)?);
        let recent = take_list(input, take_id)?;
        let retired = take_list(input, |input| {
            Ok(Retired { epochs: take_number(input)?..take_number(input)?, millis: take_number(input)? })
        })?;
        let header = bytes.slice_ref(take_bytes(input)?);
        let body = header.len() as u64..len;
        if body.is_empty() {
            return Err(damaged("has a file with no commit"));
        }
        let segments = take_ranges(input, &body, |input, range| {
            let object = Name { epoch: take_number(input)?, millis: take_number(input)?, random: take_id(input)? };
            Ok((range.start, Segment { len: range.end - range.start, object, skip: take_number(input)? }))
        })?;
        let held = take_ranges(input, &body, |input, range| {
            let len = usize::try_from(range.end - range.start).unwrap_or(usize::MAX);
            Ok((range.start, bytes.slice_ref(take(input, len)?)))
        })?;
        let opening = take_ranges(input, &body, |_, range| Ok(range))?;
        if !input.is_empty() {
            return Err(damaged("has bytes after its end"));
        }
        let contents = Contents { segments: segments.into_iter().collect(), held: held.into_iter().collect() };
        Ok(Self { folder, file, generation, recent, epoch, swept_millis, retired, len, header, contents, opening })
    }
}

fn damaged(fault: &str) -> Error {
    Error::corrupt(format_args!("the store's head {fault}"))
}

fn put_numbers<const N: usize>(out: &mut Vec<u8>, numbers: [u64; N]) {
    numbers.into_iter().for_each(|number| put_varint(out, number));
}

fn put_ranges<T>(
    out: &mut Vec<u8>,
    ranges: impl ExactSizeIterator<Item = (Range<u64>, T)>,
    put_rest: impl Fn(&mut Vec<u8>, T),
) {
    put_varint(out, ranges.len() as u64);
    let mut end = 0;
    for (range, rest) in ranges {
        put_numbers(out, [range.start - end, range.end - range.start]);
        put_rest(out, rest);
        end = range.end;
    }
}

fn take_id(input: &mut &[u8]) -> Result<u64> {
    take(input, 8).map(pod_read_unaligned)
}

fn take_number(input: &mut &[u8]) -> Result<u64> {
    Some(take_varint(input)?).filter(|&number| number < MAX_NUMBER).ok_or_else(|| damaged("has too large a number"))
}

/// Each item takes at least a byte, so a false count ends with the input.
fn take_list<'a, T>(input: &mut &'a [u8], mut take_item: impl FnMut(&mut &'a [u8]) -> Result<T>) -> Result<Vec<T>> {
    (0..take_number(input)?).map(|_| take_item(input)).collect()
}

/// Ascending ranges inside `within` that are not empty, each with what follows it.
fn take_ranges<'a, T>(
    input: &mut &'a [u8],
    within: &Range<u64>,
    take_rest: impl Fn(&mut &'a [u8], Range<u64>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut end = 0;
    take_list(input, |input| {
        let start = end + take_number(input)?;
        end = start + take_number(input)?;
        if start < within.start || end <= start || end > within.end {
            return Err(damaged("lists a range outside its file"));
        }
        take_rest(input, start..end)
    })
}
