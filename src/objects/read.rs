//! Reading an object: whole, or many ranges at once.

use std::io;
use std::ops::Range;

use bytes::{Bytes, BytesMut};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, GetResult, ObjectMeta, ObjectStoreExt};

use super::{Object, block_on, failure, merged, spawn};
use crate::limits::{MAX_REQUEST_BYTES, MAX_REQUEST_GAP, MAX_REQUESTS_IN_FLIGHT};

type Reply<T> = object_store::Result<T>;

/// The client resumes a cut body only if the object has an ETag. This many times more, the request starts afresh.
const FRESH_STARTS: usize = 2;

impl Object {
    /// One request with its whole body, which is asked for again if it is cut.
    async fn get(&self, options: GetOptions) -> Reply<(ObjectMeta, Bytes)> {
        let mut bytes = BytesMut::new();
        let version = self.get_into(options, None, &mut bytes).await?;
        Ok((version, bytes.freeze()))
    }

    /// The object's version and its first `len` bytes, or all if it is shorter. Unlike a HEAD, this works on a signed
    /// URL, and tells a missing bucket from a missing object. If the object still has `known_e_tag`, the error is
    /// `NotModified`.
    pub async fn get_start(&self, len: u64, known_e_tag: Option<String>) -> Reply<(ObjectMeta, Bytes)> {
        match self.get(GetOptions::new().with_range(Some(0..len)).with_if_none_match(known_e_tag)).await {
            Err(error) if failure::is_past_end(&error) => match self.client.head(&self.path).await? {
                version if version.size == 0 => Ok((version, Bytes::new())),
                _ => Err(error),
            },
            reply => reply,
        }
    }

    /// The bytes of ranges that lie inside the object, in any order. With a `version`, they are all of that one, or the
    /// error has the kind `StaleNetworkFileHandle`. An object that never changes needs none.
    pub fn read_ranges(&self, version: Option<&ObjectMeta>, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
        block_on(self.get_ranges(version, ranges)).map_err(|error| self.io_error(error))
    }

    /// As [`read_ranges`](Self::read_ranges), for reading several objects at once.
    pub async fn get_ranges(&self, version: Option<&ObjectMeta>, ranges: &[Range<u64>]) -> Reply<Vec<Bytes>> {
        let runs = merged(ranges.to_vec(), MAX_REQUEST_GAP);
        let mut requests = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            // Each request fills its own part of one buffer, so joining them copies nothing.
            let mut buffer = BytesMut::with_capacity((run.end - run.start) as usize);
            for range in split(run) {
                let rest = buffer.split_off((range.end - range.start) as usize);
                requests.push((index, range, std::mem::replace(&mut buffer, rest)));
            }
        }
        let start = |(index, range, mut buffer): (usize, Range<u64>, BytesMut)| {
            let (object, version) = (self.clone(), version.cloned());
            spawn(async move {
                // A weak ETag never matches a condition, so it is only compared afterwards.
                let e_tag =
                    version.as_ref().and_then(|version| version.e_tag.clone()).filter(|tag| !tag.starts_with("W/"));
                let options = GetOptions::new().with_range(Some(range.clone())).with_if_match(e_tag);
                object.get_into(options, version.as_ref(), &mut buffer).await?;
                let is_whole = buffer.len() as u64 == range.end - range.start;
                if is_whole { Ok((index, range.start, buffer)) } else { Err(fault("the object ends too early")) }
            })
        };
        let mut parts: Vec<_> =
            stream::iter(requests).map(start).buffer_unordered(MAX_REQUESTS_IN_FLIGHT).try_collect().await?;
        parts.sort_unstable_by_key(|(_, start, _)| *start);
        let mut joined = vec![BytesMut::new(); runs.len()];
        parts.into_iter().for_each(|(index, _, part)| joined[index].unsplit(part));
        let joined = Vec::from_iter(joined.into_iter().map(BytesMut::freeze));
        let slice = |range: &Range<u64>| {
            let index = runs.partition_point(|run| run.end < range.end);
            joined[index].slice((range.start - runs[index].start) as usize..(range.end - runs[index].start) as usize)
        };
        Ok(ranges.iter().map(|range| if range.is_empty() { Bytes::new() } else { slice(range) }).collect())
    }

    async fn get_into(
        &self,
        options: GetOptions,
        pinned: Option<&ObjectMeta>,
        out: &mut BytesMut,
    ) -> Reply<ObjectMeta> {
        let mut fresh_starts = self.retries.min(FRESH_STARTS);
        loop {
            let reply = match self.client.get_opts(&self.path, options.clone()).await {
                Err(error) if pinned.is_some() && failure::is_past_end(&error) => return Err(self.replaced()),
                reply => reply?,
            };
            let version = reply.meta.clone();
            // Some servers ignore the condition.
            if pinned.is_some_and(|pinned| !is_same(pinned, &version)) {
                return Err(self.replaced());
            }
            out.clear();
            match read_body(reply, out).await {
                Err(_) if fresh_starts > 0 => fresh_starts -= 1,
                read => return read.map(|()| version),
            }
        }
    }

    fn replaced(&self) -> object_store::Error {
        object_store::Error::Precondition { path: self.path.to_string(), source: "it has another version".into() }
    }
}

async fn read_body(reply: GetResult, out: &mut BytesMut) -> Reply<()> {
    let len = reply.range.end - reply.range.start;
    out.reserve(len.min(MAX_REQUEST_BYTES) as usize);
    let mut body = reply.into_stream();
    while let Some(bytes) = body.try_next().await? {
        if (out.len() + bytes.len()) as u64 > len {
            return Err(fault("the server sent more bytes than it announced"));
        }
        out.extend_from_slice(&bytes);
    }
    if out.len() as u64 == len { Ok(()) } else { Err(fault("the server's reply was cut short")) }
}

fn fault(message: &str) -> object_store::Error {
    object_store::Error::Generic { store: "object", source: message.into() }
}

fn is_same(one: &ObjectMeta, other: &ObjectMeta) -> bool {
    match (&one.e_tag, &other.e_tag) {
        _ if one.size != other.size => false,
        (Some(one), Some(other)) => one.trim_matches('"') == other.trim_matches('"'),
        _ => one.last_modified == other.last_modified,
    }
}

/// A run in requests of about equal size.
fn split(run: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let len = run.end - run.start;
    let step = len.div_ceil(len.div_ceil(MAX_REQUEST_BYTES));
    run.clone().step_by(step as usize).map(move |start| start..run.end.min(start + step))
}
