//! Strings under zstd. Each ends in a byte that none of its page contains or, failing that, the page starts with lengths.

use std::ops::Range;

use super::{LEVEL, TRIAL_LEVEL, compress, decompress};
use crate::error::ensure;
use crate::kernels::split_terminated;
use crate::limits::{MAX_BYTES, MAX_ROWS};
use crate::stream::LONG_PAGE;
use crate::{Parser, Result, StringBuf, StringDecoder, Strings, Writer};

const PAGE_BYTES: usize = 256 << 10;
const TRIAL_BYTES: usize = 48 << 10;
/// In place of a terminator: the page starts with a `u32` length for each string.
const LENGTHS_FIRST: u8 = 0x20;

/// The row after the page that starts at `start` and holds about `bytes`.
fn page_end(strings: &Strings<'_>, start: usize, bytes: usize) -> usize {
    let offsets = &strings.offsets()[start..strings.len()];
    let rows = offsets.partition_point(|&offset| (offset - offsets[0]) as usize <= bytes);
    start + rows.min(bytes / 2).max(1)
}

/// A page before compression, and its terminator.
fn plain_page(strings: &Strings<'_>) -> (Vec<u8>, u8) {
    let is_unused = |byte: &u8| memchr::memchr(*byte, strings.bytes()).is_none();
    let Some(terminator) = [0, b'\n', 1, 0xff].into_iter().find(is_unused) else {
        let lengths = strings.iter().flat_map(|string| (string.len() as u32).to_le_bytes());
        return (lengths.chain(strings.bytes().iter().copied()).collect(), LENGTHS_FIRST);
    };
    let mut plain = Vec::with_capacity(strings.bytes().len() + strings.len());
    for string in strings.iter() {
        plain.extend_from_slice(string);
        plain.push(terminator);
    }
    (plain, terminator)
}

pub(super) fn estimate(strings: &Strings<'_>) -> Option<f64> {
    let size = strings.bytes().len() + strings.len();
    if size < 128 {
        return None;
    }
    let is_whole = size <= 3 * TRIAL_BYTES;
    let parts = if is_whole {
        vec![(0, strings.len())]
    } else {
        [1, 3].map(|n| strings.len() * n / 5).map(|start| (start, page_end(strings, start, TRIAL_BYTES))).into()
    };
    let (mut plain, mut packed) = (0, 0);
    for (start, end) in parts {
        let page = plain_page(&strings.slice(start, end)).0;
        let page = &page[..page.len().min(3 * TRIAL_BYTES)];
        (plain, packed) = (plain + page.len(), packed + compress(page, TRIAL_LEVEL)?.len());
    }
    // The real level and longer pages find more, where there is anything to find.
    (packed < plain).then(|| packed as f64 / plain as f64 * size as f64 * if is_whole { 0.96 } else { 0.9 } + 8.0)
}

pub(super) fn encode(strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
    // Equal pages, so that the last is not a poorly compressed stub.
    let page_bytes = (strings.bytes().len() / strings.bytes().len().div_ceil(PAGE_BYTES).max(1)).max(PAGE_BYTES / 2);
    let mut start = 0;
    while start < strings.len() {
        let end = page_end(strings, start, page_bytes);
        let (plain, terminator) = plain_page(&strings.slice(start, end));
        let frame = compress(&plain, LEVEL)?;
        [end - start, plain.len(), frame.len()].into_iter().for_each(|count| out.varint(count as u64));
        out.byte(terminator);
        out.bytes(&frame);
        start = end;
    }
    Some(())
}

pub(super) fn open(node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
    let (mut pages, mut start, mut bytes_left) = (Vec::new(), 0, MAX_BYTES + 4 * MAX_ROWS);
    while start < len {
        let (rows, plain_len, frame_len) = (node.count(len - start)?, node.count(bytes_left)?, node.count(usize::MAX)?);
        ensure(rows > 0, "a page has no rows")?;
        pages.push(Page {
            rows: start..start + rows,
            plain_len,
            terminator: node.byte()?,
            frame: node.take(frame_len)?,
        });
        (start, bytes_left) = (start + rows, bytes_left - plain_len);
    }
    Ok(Box::new(Decoder { pages }))
}

struct Page {
    rows: Range<usize>,
    plain_len: usize,
    terminator: u8,
    frame: Range<usize>,
}

impl Page {
    /// Appends all the strings of the page.
    fn decode(&self, bytes: &[u8], out: &mut StringBuf) -> Result<()> {
        let (plain, before) = (decompress(&bytes[self.frame.clone()], self.plain_len)?, out.len());
        if self.terminator == LENGTHS_FIRST {
            let (lengths, mut text) = plain.split_at_checked(4 * self.rows.len()).unwrap_or_default();
            for &length in lengths.as_chunks().0 {
                let string = text.split_off(..u32::from_le_bytes(length) as usize);
                out.push(string.ok_or(crate::Error::Corrupt("a string passes the end of its page"))?)?;
            }
            ensure(text.is_empty(), "bytes follow the last string of a page")?;
        } else {
            split_terminated(&plain, self.terminator, self.rows.len(), out)?;
        }
        ensure(out.len() - before == self.rows.len(), "a page has the wrong number of strings")
    }
}

struct Decoder {
    pages: Vec<Page>,
}

impl Decoder {
    fn page_of(&self, row: usize) -> usize {
        self.pages.partition_point(|page| page.rows.end <= row)
    }
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        for page in &self.pages[self.page_of(start)..=self.page_of(start + count - 1)] {
            let wanted = start.max(page.rows.start)..(start + count).min(page.rows.end);
            if wanted == page.rows {
                page.decode(bytes, out)?;
            } else {
                let mut all = StringBuf::new();
                page.decode(bytes, &mut all)?;
                out.extend(&all.as_strings().slice(wanted.start - page.rows.start, wanted.end - page.rows.start))?;
            }
        }
        Ok(())
    }

    fn gather(&self, bytes: &[u8], mut rows: &[u32], out: &mut StringBuf) -> Result<()> {
        let mut all = StringBuf::new();
        while let Some(&first) = rows.first() {
            let page = &self.pages[self.page_of(first as usize)];
            let (here, later) = rows.split_at(rows.partition_point(|&row| (row as usize) < page.rows.end));
            all.clear();
            page.decode(bytes, &mut all)?;
            here.iter().try_for_each(|&row| out.push(all.get(row as usize - page.rows.start)))?;
            rows = later;
        }
        Ok(())
    }

    fn page_len(&self) -> usize {
        self.pages.iter().map(|page| page.rows.len()).fold(LONG_PAGE, usize::max)
    }
}
