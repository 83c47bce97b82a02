//! Text with a marker where it repeats the base's text: a full name and a surname, an address and its host.

use std::ops::{BitAnd, BitOr, Range};

use memchr::{memchr, memchr_iter};

use super::{Kind, Takes};
use crate::ask::{Answer, StringTest, uniform_mask};
use crate::error::ensure;
use crate::kernels::{SLACK, copy_short, count_ones, equal_mask, ones, zip_in_place};
use crate::references::base::{Aligned, BaseStrings};
use crate::references::plan::Plan;
use crate::references::reader::At;
use crate::references::search::{Prospect, TEXT_BITS_PER_BYTE};
use crate::scratch::Scratch;
use crate::stream::LONG_PAGE;
use crate::{Parser, Result, StringBuf, StringDecoder, StringStream, Strings, Writer};

pub(super) struct Contains;

/// No UTF-8 holds this byte.
const MARKER: u8 = 0xff;
/// A marker costs about as much as this many bytes of text.
const MARKER_BYTES: usize = 2;
/// In a text that is no longer than this, preparing a search does not pay.
const LONG_TEXT: usize = 1024;
/// Rows whose text is held twice at a time.
const STEP: usize = 1024;

/// Calls `visit` with the stretches of `text` that lie between the copies of `part` that are worth a marker.
fn split(text: &[u8], part: &[u8], mut visit: impl FnMut(&[u8], bool)) {
    let mut from = 0;
    if part.len() > MARKER_BYTES && part.len() <= text.len() {
        let mut found = |at: usize| visit(&text[std::mem::replace(&mut from, at + part.len())..at], true);
        if text.len() > LONG_TEXT {
            memchr::memmem::find_iter(text, part).for_each(found);
        } else {
            let mut free = 0;
            for at in memchr_iter(part[0], &text[..=text.len() - part.len()]) {
                if at >= free && text[at + 1] == part[1] && text[at..].starts_with(part) {
                    found(at);
                    free = at + part.len();
                }
            }
        }
    }
    visit(&text[from..], false);
}

impl Kind for Contains {
    fn id(&self) -> u8 {
        7
    }

    fn name(&self) -> &'static str {
        "contains"
    }

    fn takes(&self) -> Takes {
        Takes::Strings
    }

    fn decode_nanos(&self, _: usize) -> f64 {
        14.0
    }

    fn propose(&'static self, prospect: &Prospect<'_>) {
        let target = prospect.target();
        // Text that repeats is stored once anyway.
        for (column, base) in
            prospect.neighbours().filter(|(_, base)| target.distinct_share.min(base.distinct_share) > 0.3)
        {
            let mut saved = 0;
            for (text, part) in target.texts.as_strings().iter().zip(base.texts.as_strings().iter()) {
                split(text, part, |_, is_marked| saved += if is_marked { part.len() - MARKER_BYTES } else { 0 });
            }
            let bytes = saved as f64 / target.texts.len().max(1) as f64;
            let bits = bytes * TEXT_BITS_PER_BYTE * (1.5 * target.distinct_share).min(1.0);
            prospect.offer_saving(self, vec![prospect.term(column)], bits);
        }
    }

    fn write_strings(
        &self,
        strings: &Strings<'_>,
        bases: &[Aligned],
        plan: &Plan,
        out: &mut Writer<'_>,
    ) -> Option<f64> {
        if bases.len() > 1 || memchr(MARKER, strings.bytes()).is_some() {
            return None;
        }
        let mut marked = StringBuf::new();
        marked.data.reserve(strings.bytes().len());
        let step = step(bases[0].page_len(), strings.len());
        for first in (0..strings.len()).step_by(step) {
            let count = step.min(strings.len() - first);
            let parts = bases[0].strings(At::Run(first, count)).ok()?;
            for index in 0..count {
                split(strings.get(first + index), &parts.bytes()[parts.span(index)], |text, is_marked| {
                    marked.data.extend_from_slice(text);
                    marked.data.extend(is_marked.then_some(MARKER));
                });
                marked.push(&[]).ok()?;
            }
        }
        let saved = (strings.bytes().len() - marked.data.len()) as f64 * TEXT_BITS_PER_BYTE / strings.len() as f64;
        (saved > plan.toll(self.decode_nanos(1))).then_some(saved).inspect(|_| out.strings(&marked.as_strings()))
    }

    fn open_strings(&self, node: &mut Parser<'_>, bases: &[Aligned], len: usize) -> Result<Box<dyn StringDecoder>> {
        ensure(bases.len() == 1, "text repeats more than one base")?;
        Ok(Box::new(Decoder { base: bases[0].clone(), marked: node.strings("marked", len)? }))
    }
}

struct Decoder {
    base: Aligned,
    marked: StringStream,
}

/// How many of `count` rows to decode at a time.
fn step(page_len: usize, count: usize) -> usize {
    if page_len >= LONG_PAGE { count } else { STEP }
}

/// Appends each of `marked`, with its part in place of each marker.
fn expand(marked: &StringBuf, parts: &BaseStrings, out: &mut StringBuf) -> Result<()> {
    let (text, ends) = (marked.as_strings().bytes(), &marked.offsets[1..]);
    let mut mask = Scratch::new(text.len().div_ceil(64));
    equal_mask(text, MARKER, &mut mask);
    // First the rows' new ends, and which part goes where.
    let (start, mut added) = (out.data.len(), 0);
    let (mut markers, mut found) = (ones(&mask).peekable(), Vec::with_capacity(count_ones(&mask)));
    for (index, &end) in ends.iter().enumerate() {
        while let Some(at) = markers.next_if(|&at| at < end as usize) {
            ensure(!parts.span(index).is_empty(), "a marker stands for no text")?;
            added += parts.span(index).len();
            found.push((at as u32, index as u32));
        }
        out.offsets.push((start + end as usize + added - found.len()) as u32);
    }
    out.check_room(text.len() + added - found.len())?;
    out.data.resize(start + text.len() + added - found.len() + SLACK, 0);
    let (mut from, mut at) = (0, start);
    for (marker, part) in found.into_iter().map(|(marker, index)| (marker as usize, parts.span(index as usize))) {
        copy_short(text, from, marker - from, &mut out.data, at);
        copy_short(parts.bytes(), part.start, part.len(), &mut out.data, at + marker - from);
        (from, at) = (marker + 1, at + marker - from + part.len());
    }
    out.data.truncate(at);
    out.data.extend_from_slice(&text[from..]);
    Ok(())
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let (step, mut marked) = (step(self.marked.page_len().max(self.page_len()), count), StringBuf::new());
        for first in (start..start + count).step_by(step) {
            let count = step.min(start + count - first);
            marked.clear();
            self.marked.decode(bytes, first, count, &mut marked)?;
            expand(&marked, &self.base.strings(At::Run(first, count))?, out)?;
        }
        Ok(())
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        let mut marked = StringBuf::new();
        self.marked.gather(bytes, rows, &mut marked)?;
        expand(&marked, &self.base.strings(At::List(rows))?, out)
    }

    /// Rules out the rows whose first byte, their own or their base's, is wrong.
    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        let Some(first) = test.first_byte() else { return Ok(None) };
        let starting_with = |byte: u8| self.marked.test(bytes, rows.clone(), &StringTest::Prefix(&[byte]));
        let mut unsure = starting_with(MARKER)?;
        if count_ones(&unsure) > 0 {
            zip_in_place(&mut unsure, &self.base.test(rows.clone(), &StringTest::Prefix(&[first]))?, u64::bitand);
        }
        zip_in_place(&mut unsure, &starting_with(first)?, u64::bitor);
        Ok(Some(Answer { passed: uniform_mask(rows.len(), false), unsure }))
    }

    fn page_len(&self) -> usize {
        self.base.page_len()
    }
}
