//! A chunk's body, parsed: which rows are valid, and the streams that hold their values.

use std::ops::Range;
use std::sync::Arc;

use newchunk_codecs::internal::{RowSet, Scratch};
use newchunk_codecs::kernels::{Room, SCATTER_SLACK, Word, ones, repeat_runs, scatter_into};
use newchunk_codecs::references::{DependantReader, FIRST_SHARED_NA_FORM};
use newchunk_codecs::{CodecTree, Parser, StringBuf, StringStream, WordStream};

use super::Chunk;
use super::check::check_flat_type;
use super::lanes::{Lane, lanes_of};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use crate::vector::Rows;
use crate::{DType, Error, Result};

/// The first byte of a body.
pub(super) const NO_NAS: u8 = 0;
pub(super) const ONLY_NAS: u8 = 1;
pub(super) const SOME_NAS: u8 = 2;

pub(super) struct Streams {
    /// The rows that are not NA, unless all are. Streams hold only these rows.
    pub(super) valid: Option<Arc<RowSet>>,
    pub(super) lanes: Vec<(Lane, WordStream)>,
    pub(super) strings: Option<StringStream>,
    /// The entries of the tables that parsing has built.
    pub(super) table_entries: usize,
    pub(super) format: u8,
    /// The outside codecs in the body whose writing must be checked.
    pub(super) untrusted: Vec<String>,
}

impl Streams {
    pub(super) fn parse(chunk: &Chunk) -> Result<Self> {
        Ok(Self::parse_with(chunk, Parser::new(&chunk.body, chunk.options.registry()))?.0)
    }

    pub(super) fn describe(chunk: &Chunk) -> Result<Vec<CodecTree>> {
        Ok(Self::parse_with(chunk, Parser::new(&chunk.body, chunk.options.registry()).describing())?.1)
    }

    fn parse_with(chunk: &Chunk, mut parser: Parser<'_>) -> Result<(Self, Vec<CodecTree>)> {
        let (dtype, len) = (&chunk.dtype, chunk.len);
        check_flat_type(dtype)?;
        Error::check_limit("the number of rows in a chunk", len, MAX_CHUNK_ROWS)?;
        Error::check_limit(
            "the size of a chunk's values",
            len as u64 * dtype.width().unwrap_or(0) as u64,
            MAX_CHUNK_BYTES,
        )?;
        let dependant =
            chunk.reference().map(|reference| DependantReader::new(reference.kind, reference.shared_bases(), len));
        let dependant = dependant.transpose()?;
        let valid = match (parser.byte()?, &dependant) {
            (NO_NAS, _) => None,
            (ONLY_NAS, _) => Some(Arc::new(RowSet::uniform(len, false))),
            (SOME_NAS, _) => Some(Arc::new(RowSet::parse(&mut parser, "valid rows", len)?)),
            (form @ FIRST_SHARED_NA_FORM.., Some(dependant)) => Some(dependant.shared_nas(form, &mut parser)?),
            _ => return Err(Error::corrupt("a chunk starts with an unknown NA form")),
        };
        if let Some(dependant) = &dependant {
            dependant.admit(valid.as_ref(), &mut parser)?;
        }
        let count = valid.as_deref().map_or(len, RowSet::count);
        if *dtype == DType::Null && count > 0 {
            return Err(Error::corrupt("a chunk of the null type has values"));
        }
        let lanes = lanes_of(dtype).iter().map(|&lane| Ok((lane, parser.words("lane", count)?)));
        let lanes = lanes.collect::<Result<Vec<_>>>()?;
        let strings = if lanes.is_empty() { Some(parser.strings("", count)?) } else { None };
        let untrusted = parser.untrusted_codecs().iter().map(|&name| name.to_owned()).collect();
        Ok((
            Self { valid, lanes, strings, table_entries: parser.table_entries(), format: parser.format(), untrusted },
            parser.finish()?,
        ))
    }

    /// Where the streams hold `row`, unless it is NA.
    #[inline]
    pub(super) fn position(&self, row: usize) -> Option<usize> {
        let (position, is_valid) = self.valid.as_ref().map_or((row, true), |valid| valid.locate(row));
        is_valid.then_some(position)
    }

    /// Where the streams hold those of `rows` that are not NA.
    pub(super) fn positions(&self, rows: &Range<usize>) -> Range<usize> {
        self.valid.as_ref().map_or(rows.clone(), |valid| valid.locate(rows.start).0..valid.locate(rows.end).0)
    }

    pub(super) fn step(&self) -> usize {
        let string_step = self.strings.iter().map(|strings| if strings.is_paged() { MAX_CHUNK_ROWS } else { 2048 });
        let lane_step = |(lane, stream): &(Lane, WordStream)| stream.step() * (8 / lane.width).min(4);
        self.lanes.iter().map(lane_step).chain(string_step).max().unwrap_or(MAX_CHUNK_ROWS).min(MAX_CHUNK_ROWS)
    }

    /// Which of `rows`, which must be in range, are not NA, unless all are.
    pub(super) fn valid_mask(&self, rows: &Rows<'_>) -> Option<Scratch> {
        self.locate(rows).valid
    }

    /// Finds `rows`, which must be in range, in the streams.
    pub(super) fn locate<'r>(&self, rows: &'r Rows<'_>) -> Located<'r> {
        let Some(valid) = &self.valid else { return Located { positions: rows.view(), valid: None } };
        let stretch = |run: &Range<usize>| self.positions(run);
        match rows {
            Rows::Range(range) => {
                let positions = stretch(range);
                let mask = (positions.len() < range.len()).then(|| valid.mask(range.start, range.len()));
                Located { positions: Rows::Range(positions), valid: mask }
            }
            Rows::Runs(runs) => {
                let positions = Rows::Runs(runs.iter().map(stretch).filter(|run| !run.is_empty()).collect());
                let mask = (positions.len() < rows.len()).then(|| mask_of_runs(valid, runs, rows.len()));
                Located { positions, valid: mask }
            }
            Rows::List(rows) => {
                let (mask, positions) = valid.members_among(rows);
                Located {
                    valid: (positions.len() < rows.len()).then_some(mask),
                    positions: Rows::List(positions.into()),
                }
            }
        }
    }
}

/// The members of a set among the `len` rows of some runs.
fn mask_of_runs(set: &RowSet, runs: &[Range<usize>], len: usize) -> Scratch {
    let (mut mask, mut done) = (Scratch::new(len.div_ceil(64)), 0);
    mask.fill(0);
    for run in runs {
        let shift = done % 64;
        for (index, word) in (done / 64..).zip(set.mask(run.start, run.len()).iter()) {
            mask[index] |= word << shift;
            if let Some(next) = mask.get_mut(index + 1) {
                *next |= word >> 1 >> (63 - shift);
            }
        }
        done += run.len();
    }
    mask
}

/// Some rows, as positions in the streams.
pub(super) struct Located<'r> {
    /// To be read, runs must ascend, as they do in each of [`Rows::steps`].
    positions: Rows<'r>,
    /// Which of the rows have a position, unless all do.
    valid: Option<Scratch>,
}

/// From the first of some ascending runs to the last.
fn hull(runs: &[Range<usize>]) -> Range<usize> {
    runs.first().zip(runs.last()).map_or(0..0, |(first, last)| first.start..last.end)
}

/// Decodes the gaps between runs too, since one long decode is quicker than many short ones.
fn read_word_runs<'a, W: Word>(
    stream: &WordStream,
    body: &[u8],
    runs: &[Range<usize>],
    room: Room<'a, W>,
) -> Result<&'a mut [W]> {
    let hull = hull(runs);
    let words = stream.read::<W>(body, hull.start, hull.len())?;
    Ok(room.joined(runs.iter().map(|run| &words[run.start - hull.start..run.end - hull.start])))
}

/// As [`read_word_runs`], closing the gaps where the strings lie.
fn read_string_runs(stream: &StringStream, body: &[u8], runs: &[Range<usize>], out: &mut StringBuf) -> Result<()> {
    let (hull, first) = (hull(runs), out.len());
    stream.decode(body, hull.start, hull.len(), out)?;
    let mut kept = first + runs.first().map_or(0, Range::len);
    for run in runs.iter().skip(1) {
        let from = first + run.start - hull.start;
        let (bytes, target) = (out.offsets[from] as usize..out.offsets[from + run.len()] as usize, out.offsets[kept]);
        let shift = bytes.start as u32 - target;
        out.data.copy_within(bytes, target as usize);
        out.offsets.copy_within(from + 1..=from + run.len(), kept + 1);
        out.offsets[kept + 1..=kept + run.len()].iter_mut().for_each(|offset| *offset -= shift);
        kept += run.len();
    }
    out.truncate(kept);
    Ok(())
}

impl Located<'_> {
    fn count(&self) -> usize {
        self.positions.len()
    }

    /// Fills `room` with the low bits of a word for each row, zero for an NA.
    pub(super) fn read_words<'a, W: Word>(
        &self,
        stream: &WordStream,
        body: &[u8],
        room: Room<'a, W>,
    ) -> Result<&'a mut [W]> {
        let Some(valid) = &self.valid else { return self.read_stored(stream, body, room) };
        let mut words = Scratch::of(self.count() + SCATTER_SLACK);
        self.read_stored(stream, body, Room::over(&mut words[..self.count()]))?;
        Ok(scatter_into(valid, &words, W::low(0), room))
    }

    fn read_stored<'a, W: Word>(&self, stream: &WordStream, body: &[u8], room: Room<'a, W>) -> Result<&'a mut [W]> {
        match &self.positions {
            Rows::Range(range) => Ok(stream.write(body, range.start, room)?),
            Rows::Runs(runs) => read_word_runs(stream, body, runs, room),
            Rows::List(positions) => Ok(stream.gather_into(body, positions, room)?),
        }
    }

    /// Appends a string for each of the `len` rows, an empty one for an NA.
    pub(super) fn read_strings(
        &self,
        stream: &StringStream,
        body: &[u8],
        len: usize,
        out: &mut StringBuf,
    ) -> Result<()> {
        let first = out.len();
        match &self.positions {
            Rows::Range(range) => stream.decode(body, range.start, range.len(), out)?,
            Rows::Runs(runs) => read_string_runs(stream, body, runs, out)?,
            Rows::List(positions) => stream.gather(body, positions, out)?,
        }
        if let Some(valid) = &self.valid {
            // An NA ends where the row before it does.
            let mut ends = Scratch::of(self.count() + 1 + SCATTER_SLACK);
            ends[..=self.count()].copy_from_slice(&out.offsets[first..]);
            out.offsets.resize(first + 1 + len, 0);
            repeat_runs(valid, &ends, &mut out.offsets[first + 1..]);
        }
        Ok(())
    }

    /// The indices, among `len` rows, of those that are not NA.
    pub(super) fn valid_indices(&self, len: usize) -> Vec<usize> {
        self.valid.as_ref().map_or_else(|| (0..len).collect(), |valid| ones(valid).collect())
    }
}
