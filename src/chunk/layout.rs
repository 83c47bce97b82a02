//! A chunk's body, parsed: which rows are valid, and the streams that hold their values.

use std::borrow::Cow;

use newchunk_codecs::internal::{RowSet, Scratch};
use newchunk_codecs::kernels::{SCATTER_SLACK, Word, ones, repeat_runs, scatter};
use newchunk_codecs::{CodecTree, Parser, Registry, StringBuf, StringStream, WordStream};

use super::Rows;
use super::flat::check_flat_type;
use super::lanes::{Lane, lanes_of};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use crate::{DType, Error, Result};

/// The first byte of a body.
pub(super) const NO_NAS: u8 = 0;
pub(super) const ONLY_NAS: u8 = 1;
pub(super) const SOME_NAS: u8 = 2;

pub(super) struct Layout {
    /// The rows that are not NA, unless all are. Streams hold only these rows.
    pub(super) valid: Option<RowSet>,
    pub(super) lanes: Vec<(Lane, WordStream)>,
    pub(super) strings: Option<StringStream>,
}

impl Layout {
    pub(super) fn parse(dtype: &DType, len: usize, body: &[u8], registry: &Registry) -> Result<Self> {
        Ok(Self::parse_with(dtype, len, Parser::new(body, registry))?.0)
    }

    pub(super) fn describe(dtype: &DType, len: usize, body: &[u8], registry: &Registry) -> Result<Vec<CodecTree>> {
        Ok(Self::parse_with(dtype, len, Parser::new(body, registry).describing())?.1)
    }

    fn parse_with(dtype: &DType, len: usize, mut parser: Parser<'_>) -> Result<(Self, Vec<CodecTree>)> {
        check_flat_type(dtype)?;
        Error::check_limit("the number of rows in a chunk", len, MAX_CHUNK_ROWS)?;
        Error::check_limit(
            "the size of a chunk's values",
            len as u64 * dtype.width().unwrap_or(0) as u64,
            MAX_CHUNK_BYTES,
        )?;
        let valid = match parser.byte()? {
            NO_NAS => None,
            ONLY_NAS => Some(RowSet::uniform(len, false)),
            SOME_NAS => Some(RowSet::parse(&mut parser, "valid rows", len)?),
            _ => return Err(Error::corrupt("a chunk starts with an unknown NA form")),
        };
        let count = valid.as_ref().map_or(len, RowSet::count);
        if *dtype == DType::Null && count > 0 {
            return Err(Error::corrupt("a chunk of the null type has values"));
        }
        let lanes = lanes_of(dtype).iter().map(|&lane| Ok((lane, parser.words("lane", count)?)));
        let lanes = lanes.collect::<Result<Vec<_>>>()?;
        let strings = if lanes.is_empty() { Some(parser.strings("", count)?) } else { None };
        Ok((Self { valid, lanes, strings }, parser.finish()?))
    }

    /// Where the streams hold `row`, unless it is NA.
    #[inline]
    pub(super) fn position(&self, row: usize) -> Option<usize> {
        let (position, is_valid) = self.valid.as_ref().map_or((row, true), |valid| valid.locate(row));
        is_valid.then_some(position)
    }

    pub(super) fn step(&self) -> usize {
        let string_step = self.strings.iter().map(|strings| if strings.is_paged() { MAX_CHUNK_ROWS } else { 2048 });
        let lane_step = |(lane, stream): &(Lane, WordStream)| stream.step() * (8 / lane.width).min(4);
        self.lanes.iter().map(lane_step).chain(string_step).max().unwrap_or(MAX_CHUNK_ROWS).min(MAX_CHUNK_ROWS)
    }

    /// Finds `rows`, which must be in range, in the streams.
    pub(super) fn locate<'r>(&self, rows: &Rows<'r>) -> Located<'r> {
        match (rows, &self.valid) {
            (Rows::Range(range), None) => Located { positions: Positions::Run(range.start, range.len()), valid: None },
            (Rows::Range(range), Some(valid)) => {
                let (start, end) = (valid.locate(range.start).0, valid.locate(range.end).0);
                let valid = (end - start < range.len()).then(|| valid.mask(range.start, range.len()));
                Located { positions: Positions::Run(start, end - start), valid }
            }
            (Rows::List(rows), None) => Located { positions: Positions::List((*rows).into()), valid: None },
            (Rows::List(rows), Some(valid)) => {
                let (mut positions, mut mask, mut count) =
                    (vec![0; rows.len()], Scratch::new(rows.len().div_ceil(64)), 0);
                mask.fill(0);
                for (index, &row) in rows.iter().enumerate() {
                    let (position, is_valid) = valid.locate(row as usize);
                    positions[count] = position as u32;
                    mask[index / 64] |= u64::from(is_valid) << (index % 64);
                    count += usize::from(is_valid);
                }
                positions.truncate(count);
                Located { positions: Positions::List(positions.into()), valid: (count < rows.len()).then_some(mask) }
            }
        }
    }
}

/// Some rows, as positions in the streams.
pub(super) struct Located<'r> {
    positions: Positions<'r>,
    /// Which of the rows have a position, unless all do.
    pub(super) valid: Option<Scratch>,
}

enum Positions<'r> {
    /// The first, and how many.
    Run(usize, usize),
    List(Cow<'r, [u32]>),
}

impl Located<'_> {
    fn count(&self) -> usize {
        match &self.positions {
            Positions::Run(_, count) => *count,
            Positions::List(positions) => positions.len(),
        }
    }

    /// Fills `out` with the low bits of a word for each row, zero for an NA.
    pub(super) fn read_words<W: Word>(&self, stream: &WordStream, body: &[u8], out: &mut [W]) -> Result<()> {
        let read = |out: &mut [W]| match &self.positions {
            Positions::Run(start, _) => stream.decode_as(body, *start, out),
            Positions::List(positions) => stream.gather(body, positions, out),
        };
        let Some(valid) = &self.valid else { return Ok(read(out)?) };
        let mut words = Scratch::of(self.count() + SCATTER_SLACK);
        read(&mut words[..self.count()])?;
        scatter(valid, &words, Some(W::low(0)), out);
        Ok(())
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
            Positions::Run(start, count) => stream.decode(body, *start, *count, out)?,
            Positions::List(positions) => stream.gather(body, positions, out)?,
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
