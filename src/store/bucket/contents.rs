//! Where each byte of a hosted file is: in an object, in memory, or in both.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::Site;
use super::name::Name;
use crate::Error;
use crate::limits::MAX_REQUESTS_IN_FLIGHT;
use crate::objects::{block_on, merged};

/// A range of the file that is a range of an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Segment {
    pub len: u64,
    pub object: Name,
    /// Where it starts in the object.
    pub skip: u64,
}

/// Both maps go by offset in the file. Nothing overlaps within one.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub segments: BTreeMap<u64, Segment>,
    pub held: BTreeMap<u64, Bytes>,
}

/// Some of the bytes that a read asks for.
pub(super) enum Source {
    Held(Bytes),
    Stored(Segment),
}

impl Source {
    pub fn len(&self) -> u64 {
        match self {
            Self::Held(bytes) => bytes.len() as u64,
            Self::Stored(segment) => segment.len,
        }
    }
}

impl Contents {
    fn held_from(&self, range: &Range<u64>) -> Option<Source> {
        let (&start, bytes) = self.held.range(..=range.start).next_back()?;
        let end = range.end.min(start + bytes.len() as u64);
        (end > range.start).then(|| Source::Held(bytes.slice((range.start - start) as usize..(end - start) as usize)))
    }

    fn stored_from(&self, range: &Range<u64>) -> Option<Source> {
        let (&start, segment) = self.segments.range(..=range.start).next_back()?;
        let len = range.end.min(start + segment.len).checked_sub(range.start).filter(|&len| len > 0)?;
        Some(Source::Stored(Segment { len, skip: segment.skip + (range.start - start), ..*segment }))
    }

    fn cut(mut range: Range<u64>, next: impl Fn(&Range<u64>) -> Option<Source>) -> io::Result<Vec<Source>> {
        let mut sources = Vec::new();
        while !range.is_empty() {
            let lacking =
                || Error::corrupt(format_args!("no object of the store holds byte {}", range.start)).into_io();
            let source = next(&range).ok_or_else(lacking)?;
            range.start += source.len();
            sources.push(source);
        }
        Ok(sources)
    }

    /// What a range is made of, in order, from memory where that can be.
    pub fn sources(&self, range: Range<u64>) -> io::Result<Vec<Source>> {
        Self::cut(range, |rest| self.held_from(rest).or_else(|| self.stored_from(rest)))
    }

    /// The same, from objects where that can be.
    pub fn stored_sources(&self, range: Range<u64>) -> io::Result<Vec<Source>> {
        Self::cut(range, |rest| {
            let next_segment = || self.segments.range(rest.clone()).next().map_or(rest.end, |(&start, _)| start);
            self.stored_from(rest).or_else(|| self.held_from(&(rest.start..next_segment())))
        })
    }

    /// Adds bytes from `offset` on, where there are none yet.
    pub fn insert(&mut self, mut offset: u64, sources: Vec<Source>) {
        for source in sources {
            let len = source.len();
            match source {
                Source::Held(bytes) => drop(self.held.insert(offset, bytes)),
                Source::Stored(segment) => drop(self.segments.insert(offset, segment)),
            }
            offset += len;
        }
    }

    /// The parts of a range that are in no object.
    pub fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut gaps, mut at) = (Vec::new(), range.start);
        for (&start, segment) in &self.segments {
            gaps.push(at..start.min(range.end));
            at = at.max(start + segment.len);
        }
        gaps.push(at..range.end);
        merged(gaps, 0)
    }
}

impl Site {
    /// The bytes of each list of sources. All the requests go out together.
    pub(super) fn read(&self, folder: u64, reads: Vec<Vec<Source>>) -> io::Result<Vec<Vec<u8>>> {
        let mut wanted = BTreeMap::<Name, Vec<Range<u64>>>::new();
        for source in reads.iter().flatten() {
            if let Source::Stored(Segment { len, object, skip }) = *source {
                wanted.entry(object).or_default().push(skip..skip + len);
            }
        }
        let mut fetched = BTreeMap::new();
        if !wanted.is_empty() {
            let fetch = async |(name, ranges): (Name, Vec<_>)| {
                let parts = self.data_object(folder, name).get_ranges(None, &ranges).await;
                parts.map(|parts| (name, parts.into_iter()))
            };
            let fetching = stream::iter(wanted).map(fetch).buffer_unordered(MAX_REQUESTS_IN_FLIGHT).try_collect();
            fetched = block_on(fetching).map_err(|error| self.object.io_error(error))?;
        }
        let join = |sources: Vec<Source>| {
            let parts = sources.into_iter().filter_map(|source| match source {
                Source::Held(bytes) => Some(bytes),
                Source::Stored(segment) => fetched.get_mut(&segment.object)?.next(),
            });
            let mut parts = Vec::from_iter(parts);
            if parts.len() == 1 { parts.swap_remove(0).into() } else { parts.concat() }
        };
        Ok(reads.into_iter().map(join).collect())
    }
}
