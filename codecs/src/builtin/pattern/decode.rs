//! Spelling strings from the numbers of their fields.

use std::ops::Range;

use super::field::Field;
use super::slots::{Fixed, MAX_SLOTS, Slots};
use super::{MAX_FIELDS, MAX_LANES};
use crate::ask::{Answer, StringTest, WordTest, uniform_mask};
use crate::error::ensure;
use crate::kernels::{SLACK, deposit_bits, zip_in_place};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::{Error, Parser, Result, StringBuf, StringDecoder, StringStream, WordStream};

/// A field, whose numbers lie from `least` to `reach` above it.
#[derive(Clone)]
struct Ranged {
    field: Field,
    least: u64,
    reach: u64,
    starts_lane: bool,
}

/// A field that varies, and the text after it that never does.
struct PatternPart {
    ranged: Ranged,
    lane: usize,
    /// The greatest word over the field's radix, unless the field is the first of its lane and takes all that is left.
    inverse: Option<u64>,
    fixed: Fixed,
}

impl PatternPart {
    /// Takes the field's number out of each word of its lane, after those of the later fields.
    fn extract(&self, words: &mut [u64], numbers: &mut [u64]) {
        let Ranged { least, reach, .. } = self.ranged;
        let (pairs, radix) = (words.iter_mut().zip(numbers), reach.wrapping_add(1));
        let Some(inverse) = self.inverse else {
            return pairs.for_each(|(word, number)| *number = least + reach.min(*word));
        };
        for (word, number) in pairs {
            // This is the quotient, or one less.
            let quotient = ((u128::from(*word) * u128::from(inverse)) >> 64) as u64;
            let is_short = *word - quotient * radix >= radix;
            let quotient = quotient + u64::from(is_short);
            (*word, *number) = (quotient, least + (*word - quotient * radix));
        }
    }
}

pub(super) struct Decoder {
    template: Vec<Ranged>,
    /// The text before the first part.
    start: Fixed,
    parts: Vec<PatternPart>,
    longest: usize,
    lanes: Vec<WordStream>,
    misfits: RowSet,
    exceptions: StringStream,
}

impl Decoder {
    pub(super) fn parse(node: &mut Parser<'_>, len: usize) -> Result<Self> {
        let (mut parts, mut start, mut text) = (Vec::<PatternPart>::new(), Fixed::new(&[]), Vec::new());
        let (mut lanes, mut longest, count) = (0usize, 0, node.count(MAX_FIELDS)?);
        let mut template = Vec::with_capacity(count);
        for index in 0..count {
            let ((field, starts_lane), least, reach) = (Field::parse(node)?, node.varint()?, node.varint()?);
            let is_within = least.checked_add(reach).is_some() && (starts_lane || reach < u64::MAX);
            ensure(is_within, "a field of a template has too many numbers")?;
            (lanes, longest) = (lanes + usize::from(starts_lane), longest + field.longest());
            if reach == 0 {
                let at = text.len();
                text.resize(at + field.longest() + SLACK, 0);
                let len = field.spell(least, &mut text[at..]);
                text.truncate(at + len);
            }
            if !text.is_empty() && (reach > 0 || index + 1 == count) {
                *parts.last_mut().map_or(&mut start, |part| &mut part.fixed) = Fixed::new(&text);
                text.clear();
            }
            template.push(Ranged { field, least, reach, starts_lane });
            if reach > 0 {
                let lane = lanes.checked_sub(1).ok_or(Error::Corrupt("a field of a template has no lane"))?;
                let inverse = (!starts_lane).then(|| u64::MAX / (reach + 1));
                parts.push(PatternPart { ranged: template[index].clone(), lane, inverse, fixed: Fixed::new(&[]) });
            }
        }
        ensure(lanes <= MAX_LANES, "a template has too many lanes")?;
        let misfits = RowSet::parse(node, "misfits", len)?;
        let lanes = (0..lanes).map(|_| node.words("numbers", len - misfits.count())).collect::<Result<_>>()?;
        Ok(Self {
            template,
            start,
            parts,
            longest,
            lanes,
            exceptions: node.strings("exceptions", misfits.count())?,
            misfits,
        })
    }

    /// The word in each lane of a row that holds `string`, unless only an exception can.
    fn words_of(&self, mut string: &[u8]) -> Option<Vec<u64>> {
        let mut words = Vec::new();
        for Ranged { field, least, reach, starts_lane } in &self.template {
            let number = field.clone().take(&mut string)?.checked_sub(*least).filter(|number| number <= reach)?;
            match words.last_mut() {
                Some(word) if !starts_lane => *word = u64::checked_mul(*word, reach + 1)?.checked_add(number)?,
                _ => words.extend(starts_lane.then_some(number)),
            }
        }
        string.is_empty().then_some(words)
    }

    /// Appends `count` strings that fit the template. `load` gives their words in a lane.
    fn spell(
        &self,
        count: usize,
        load: impl Fn(&WordStream, &mut [u64]) -> Result<()>,
        out: &mut StringBuf,
    ) -> Result<()> {
        let (batch, mut words) = (count.clamp(1, MAX_SLOTS), Scratch::new(count * self.lanes.len()));
        self.lanes.iter().zip(words.chunks_mut(count.max(1))).try_for_each(|(lane, words)| load(lane, words))?;
        let (mut numbers, mut slots) = (Scratch::new(batch * self.parts.len()), Slots::new(batch, self.longest));
        for first in (0..count).step_by(batch) {
            let rows = batch.min(count - first);
            for (part, numbers) in self.parts.iter().zip(numbers.chunks_exact_mut(batch)).rev() {
                part.extract(&mut words[part.lane * count + first..][..rows], numbers);
            }
            slots.append(&[0; MAX_SLOTS][..rows], &self.start, |_, _| 0);
            for (part, numbers) in self.parts.iter().zip(numbers.chunks_exact(batch)) {
                let Ranged { field, least, reach, .. } = &part.ranged;
                field.spell_all(&numbers[..rows], least + reach, &part.fixed, &mut slots);
            }
            slots.drain(rows, out)?;
        }
        Ok(())
    }
}

/// Appends, for each row, the next of `sources[0]` if it fits and the next of `sources[1]` if not.
fn merge(sources: &[StringBuf; 2], misfits: impl Iterator<Item = bool>, out: &mut StringBuf) -> Result<()> {
    let mut taken = [0, 0];
    for source in misfits.map(usize::from) {
        out.push(sources[source].get(taken[source]))?;
        taken[source] += 1;
    }
    Ok(())
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let (first, end) = (self.misfits.locate(start).0, self.misfits.locate(start + count).0);
        let load = |lane: &WordStream, words: &mut [u64]| lane.decode(bytes, start - first, words);
        if first == end {
            return self.spell(count, load, out);
        }
        let (mut sources, mask) = ([StringBuf::new(), StringBuf::new()], self.misfits.mask(start, count));
        self.spell(count - (end - first), load, &mut sources[0])?;
        self.exceptions.decode(bytes, first, end - first, &mut sources[1])?;
        merge(&sources, (0..count).map(|row| mask[row / 64] >> (row % 64) & 1 == 1), out)
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        let (mut sources, mut places) = ([StringBuf::new(), StringBuf::new()], [Vec::new(), Vec::new()]);
        for &row in rows {
            let (before, is_misfit) = self.misfits.locate(row as usize);
            places[usize::from(is_misfit)].push(if is_misfit { before as u32 } else { row - before as u32 });
        }
        self.spell(places[0].len(), |lane, words| lane.gather(bytes, &places[0], words), &mut sources[0])?;
        self.exceptions.gather(bytes, &places[1], &mut sources[1])?;
        merge(&sources, rows.iter().map(|&row| self.misfits.locate(row as usize).1), out)
    }

    fn codes(&self) -> Option<&WordStream> {
        self.lanes.last().filter(|_| self.misfits.count() == 0)
    }

    fn set(&self, bytes: &mut [u8], row: usize, string: &[u8]) -> bool {
        match (self.misfits.locate(row), &self.lanes[..]) {
            ((before, false), [lane]) => {
                self.words_of(string).is_some_and(|words| lane.set(bytes, row - before, words[0]))
            }
            _ => false,
        }
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        let StringTest::Set(points) = test else { return Ok(None) };
        let points: Vec<Vec<u64>> = points.iter().filter_map(|point| self.words_of(point)).collect();
        let exceptions = self.misfits.locate(rows.start).0..self.misfits.locate(rows.end).0;
        let fitting = rows.start - exceptions.start..rows.end - exceptions.end;
        let mut matches = uniform_mask(fitting.len(), !points.is_empty());
        for (index, lane) in self.lanes.iter().enumerate() {
            let test = WordTest::new(u64::BITS, points.iter().map(|words| (words[index], words[index])));
            zip_in_place(&mut matches, &lane.test(bytes, fitting.clone(), &test)?, |a, b| a & b);
        }
        let misfits = self.misfits.mask(rows.start, rows.len());
        let mut passed = RowSet::complement(&misfits, rows.len()).to_vec();
        deposit_bits(&matches, &mut passed);
        // A row may have matched one point in one lane, and another in the next.
        let unsure = if points.len() > 1 && self.lanes.len() > 1 { passed.clone() } else { Vec::new() };
        let found = self.exceptions.test(bytes, exceptions, test)?;
        zip_in_place(&mut passed, &self.misfits.spread(rows.start, rows.len(), &found, false), |a, b| a | b);
        Ok(Some(Answer::new(passed).with_unsure(unsure)))
    }
}
