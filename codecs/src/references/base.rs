//! Reading a base at the positions of a dependant's values. Streams hold only valid rows, so the two may differ.

use std::ops::Range;
use std::sync::Arc;

use super::plan::Term;
use super::reader::At;
use crate::ask::StringTest;
use crate::builtin::Scale;
use crate::error::ensure;
use crate::kernels::{Room, SCATTER_SLACK, Word, compact, extract_bits, map_into, mask_where, ones, scatter};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::stream::WordShape;
use crate::{Error, Hint, Parser, Result, StringBuf, StringStream, WordStream, Writer};

/// A chunk that a dependant reads. It has as many rows, and no reference of its own.
pub trait Base: Send + Sync {
    /// The parsed chunk, which is the same at every call.
    fn opened(&self) -> Result<Opened<'_>>;
}

/// The parts of a base that a reference reads.
pub struct Opened<'a> {
    /// The buffer that the streams were parsed from.
    pub bytes: &'a [u8],
    /// The rows that are not NA, unless all are.
    pub valid: Option<&'a Arc<RowSet>>,
    /// The first stream.
    pub values: Values<&'a WordStream, &'a StringStream>,
}

/// The first stream of a column, in one form or another.
#[derive(Clone, Copy)]
pub enum Values<W, S> {
    /// Words, and what they mean.
    Words(W, Hint),
    /// Byte strings.
    Strings(S),
}

/// A base, lined up with the valid rows of a dependant.
#[derive(Clone)]
pub(super) struct Aligned {
    base: Arc<dyn Base>,
    /// The dependant's valid rows, unless all are.
    rows: Option<Arc<RowSet>>,
    /// Whether the two have the same valid rows, and so the same positions.
    is_level: bool,
}

impl Aligned {
    pub(super) fn new(base: &Arc<dyn Base>, rows: Option<&Arc<RowSet>>) -> Result<Self> {
        let is_level = base.opened()?.valid.map(Arc::as_ptr) == rows.map(Arc::as_ptr);
        Ok(Self { base: base.clone(), rows: rows.cloned(), is_level })
    }

    /// The dependant's row at one of its positions.
    #[inline]
    fn row(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows.select(position))
    }

    /// The rows from the first to the last of `count` positions, of which there is at least one.
    fn span(&self, start: usize, count: usize) -> Range<usize> {
        self.row(start)..self.row(start + count - 1) + 1
    }

    /// Where the base holds the row at one of the dependant's positions, unless it is NA there.
    #[inline]
    fn position(&self, opened: &Opened<'_>, position: usize) -> Option<usize> {
        if self.is_level {
            return Some(position);
        }
        let row = self.row(position);
        let (position, is_valid) = opened.valid.map_or((row, true), |valid| valid.locate(row));
        is_valid.then_some(position)
    }

    /// How many values the base must decode to reach one.
    pub(super) fn page_len(&self) -> usize {
        self.base.opened().map_or(1, |opened| match opened.values {
            Values::Words(stream, _) => stream.page_len(),
            Values::Strings(stream) => stream.page_len(),
        })
    }

    /// A bit for each of the dependant's `positions` at which the base has a string that passes.
    pub(super) fn test(&self, positions: Range<usize>, test: &StringTest<'_>) -> Result<Vec<u64>> {
        let (opened, rows) = (self.base.opened()?, self.span(positions.start, positions.len()));
        let Values::Strings(stream) = opened.values else { return Err(NO_STRINGS) };
        let by_row = match opened.valid {
            Some(valid) => {
                let own = valid.locate(rows.start).0..valid.locate(rows.end).0;
                valid.spread(rows.start, rows.len(), &stream.test(opened.bytes, own, test)?, false)
            }
            None => stream.test(opened.bytes, rows.clone(), test)?,
        };
        Ok(match &self.rows {
            Some(valid) => extract_bits(&by_row, &valid.mask(rows.start, rows.len())),
            None => by_row,
        })
    }

    /// The base's strings at some of the dependant's positions.
    pub(super) fn strings(&self, at: At<'_>) -> Result<BaseStrings> {
        let (opened, mut strings) = (self.base.opened()?, StringBuf::new());
        let Values::Strings(stream) = opened.values else { return Err(NO_STRINGS) };
        let mut places: Vec<u32> = match at {
            At::Run(start, count) => {
                let rows = self.span(start, count);
                let place = |row: usize| match opened.valid.map_or((row, true), |valid| valid.locate(row)) {
                    (place, true) => place as u32,
                    _ => NA,
                };
                match &self.rows {
                    Some(valid) => {
                        ones(&valid.mask(rows.start, rows.len())).map(|row| place(rows.start + row)).collect()
                    }
                    None => rows.map(place).collect(),
                }
            }
            At::List(positions) => {
                let place =
                    |&position: &u32| self.position(&opened, position as usize).map_or(NA, |place| place as u32);
                positions.iter().map(place).collect()
            }
        };
        let (first, last) =
            (places.iter().copied().find(|&place| place != NA), places.iter().copied().rfind(|&place| place != NA));
        match (at, first.zip(last)) {
            (At::Run(..), Some((first, last))) if (last - first) as usize <= 4 * places.len() => {
                stream.decode(opened.bytes, first as usize, (last - first) as usize + 1, &mut strings)?;
                places.iter_mut().for_each(|place| *place -= if *place == NA { 0 } else { first });
            }
            _ => {
                stream.gather(
                    opened.bytes,
                    &Vec::from_iter(places.iter().copied().filter(|&place| place != NA)),
                    &mut strings,
                )?;
                places.iter_mut().filter(|place| **place != NA).zip(0..).for_each(|(place, index)| *place = index);
            }
        }
        Ok(BaseStrings { strings, places })
    }
}

/// What [`Aligned::strings`] found.
pub(super) struct BaseStrings {
    strings: StringBuf,
    /// For each position, the number of its string.
    places: Vec<u32>,
}

const NO_STRINGS: Error = Error::Corrupt("a base holds no strings");
const NA: u32 = u32::MAX;

impl BaseStrings {
    /// All the strings, end to end.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.strings.data
    }

    /// Where the string for the position with this index lies. That of an NA is empty.
    #[inline]
    pub(super) fn span(&self, index: usize) -> Range<usize> {
        match self.places[index] {
            NA => 0..0,
            place => self.strings.offsets[place as usize] as usize..self.strings.offsets[place as usize + 1] as usize,
        }
    }
}

/// How a base's values become whole numbers.
#[derive(Clone, Copy)]
enum View {
    Words,
    /// The codes of a dictionary or the digits of a decimal, which need no decoding beyond themselves.
    Inner,
    /// Floats, times a power of ten and rounded.
    Scaled(Scale),
}

const WORDS: u8 = 0;
const INNER: u8 = 1;
const FIRST_SCALED: u8 = 2;

/// A base as a whole number for each of the dependant's values.
pub(super) struct Numbers {
    aligned: Aligned,
    view: View,
    /// The number where the base is NA.
    stand_in: u64,
}

impl Numbers {
    /// The view in which numbers are those that the search saw, and so fit for arithmetic.
    pub(super) fn measured(aligned: &Aligned, term: &Term) -> Option<Self> {
        let view = match (aligned.base.opened().ok()?.values, term.places) {
            (Values::Strings(stream), _) => stream.codes().map(|_| View::Inner)?,
            (Values::Words(stream, hint), Some(places)) => match stream.digits() {
                Some((own, _)) if own == places => View::Inner,
                _ => View::Scaled(Scale::new(places, hint == Hint::F32)),
            },
            (Values::Words(..), None) => View::Words,
        };
        Some(Self { aligned: aligned.clone(), view, stand_in: 0 })
    }

    /// The quickest view in which numbers tell the values apart.
    pub(super) fn distinguishing(aligned: &Aligned, term: &Term) -> Option<Self> {
        match aligned.base.opened().ok()?.values {
            Values::Words(stream, _) if matches!(stream.shape(), WordShape::Dictionary(..)) => {
                Some(Self { aligned: aligned.clone(), view: View::Inner, stand_in: 0 })
            }
            _ => Self::measured(aligned, term),
        }
    }

    pub(super) fn with_stand_in(self, stand_in: u64) -> Self {
        Self { stand_in, ..self }
    }

    pub(super) fn write(&self, out: &mut Writer<'_>) {
        out.byte(match self.view {
            View::Words => WORDS,
            View::Inner => INNER,
            View::Scaled(scale) => FIRST_SCALED + scale.places(),
        });
    }

    pub(super) fn parse(node: &mut Parser<'_>, aligned: &Aligned) -> Result<Self> {
        let opened = aligned.base.opened()?;
        let view = match node.byte()? {
            WORDS => View::Words,
            INNER => View::Inner,
            scaled => {
                ensure(scaled - FIRST_SCALED <= Scale::MAX_PLACES, "a base is seen in an unknown way")?;
                View::Scaled(Scale::new(scaled - FIRST_SCALED, matches!(opened.values, Values::Words(_, Hint::F32))))
            }
        };
        let numbers = Self { aligned: aligned.clone(), view, stand_in: 0 };
        numbers.stream(&opened)?;
        Ok(numbers)
    }

    #[inline]
    fn stream<'a>(&self, opened: &Opened<'a>) -> Result<&'a WordStream> {
        let stream = match (opened.values, self.view) {
            (Values::Words(stream, _), View::Inner) => match stream.shape() {
                WordShape::Dictionary(_, codes) => Some(codes),
                _ => stream.digits().map(|(_, digits)| digits),
            },
            (Values::Words(stream, _), _) => Some(stream),
            (Values::Strings(stream), View::Inner) => stream.codes(),
            (Values::Strings(_), _) => None,
        };
        stream.ok_or(Error::Corrupt("a base lacks the numbers that its dependant reads"))
    }

    pub(super) fn page_len(&self) -> usize {
        self.aligned.base.opened().and_then(|opened| self.stream(&opened)).map_or(1, WordStream::page_len)
    }

    #[inline]
    pub(super) fn get(&self, position: usize) -> Result<u64> {
        let opened = self.aligned.base.opened()?;
        let Some(position) = self.aligned.position(&opened, position) else { return Ok(self.stand_in) };
        let word = self.stream(&opened)?.get(opened.bytes, position)?;
        Ok(if let View::Scaled(scale) = self.view { scale.digits(word) } else { word })
    }

    /// The low bits of the numbers at some of the dependant's positions.
    pub(super) fn read<W: Word>(&self, at: At<'_>) -> Result<Scratch<W>> {
        let opened = self.aligned.base.opened()?;
        match at {
            _ if self.aligned.is_level => self.decode(&opened, at, 0),
            At::Run(start, count) => self.read_run(&opened, start, count),
            At::List(positions) => {
                let own =
                    Vec::from_iter(positions.iter().map(|&position| self.aligned.position(&opened, position as usize)));
                let valid = Vec::from_iter(own.iter().flatten().map(|&position| position as u32));
                let (numbers, mut all) =
                    (self.decode(&opened, At::List(&valid), SCATTER_SLACK)?, Scratch::of(own.len()));
                let mut mask = Scratch::new(own.len().div_ceil(64));
                mask_where(&own, &mut mask, |own| own.is_some());
                scatter(&mask, &numbers, Some(W::low(self.stand_in)), &mut all);
                Ok(all)
            }
        }
    }

    fn read_run<W: Word>(&self, opened: &Opened<'_>, start: usize, count: usize) -> Result<Scratch<W>> {
        let decode =
            |positions: Range<usize>, slack| self.decode(opened, At::Run(positions.start, positions.len()), slack);
        let rows = self.aligned.span(start, count);
        let by_row = match opened.valid.map(|valid| (valid, valid.locate(rows.start).0..valid.locate(rows.end).0)) {
            None => decode(rows.clone(), 0)?,
            Some((_, positions)) if positions.len() == rows.len() => decode(positions, 0)?,
            Some((valid, positions)) => {
                let (numbers, mut by_row) = (decode(positions, SCATTER_SLACK)?, Scratch::of(rows.len()));
                scatter(&valid.mask(rows.start, rows.len()), &numbers, Some(W::low(self.stand_in)), &mut by_row);
                by_row
            }
        };
        Ok(match &self.aligned.rows {
            Some(valid) if rows.len() > count => compact(&by_row, &valid.mask(rows.start, rows.len())),
            _ => by_row,
        })
    }

    /// The numbers at the base's own positions, followed by `slack` arbitrary ones.
    fn decode<W: Word>(&self, opened: &Opened<'_>, at: At<'_>, slack: usize) -> Result<Scratch<W>> {
        let (stream, mut numbers) = (self.stream(opened)?, Scratch::of(at.len() + slack));
        let out = &mut numbers[..at.len()];
        if let View::Scaled(scale) = self.view {
            let mut words = Scratch::new(at.len());
            at.read(stream, opened.bytes, Room::over(&mut words))?;
            map_into(&words, out, move |word| W::low(scale.digits(word)));
        } else {
            at.read(stream, opened.bytes, Room::over(out))?;
        }
        Ok(numbers)
    }
}
