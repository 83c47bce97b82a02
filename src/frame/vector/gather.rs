//! Copies chosen rows into a vector, from another vector or from a chunk.

use std::borrow::Cow;
use std::mem::take;

use bitvec::prelude::*;

use super::grow::check_size;
use super::{Data, Vector, span};
use crate::chunk::{Chunk, Rows, StringBuf};
use crate::{Error, Result};

/// Wanted rows that are at least one in this many are cheaper to decode with their neighbours than one by one.
const DENSE_NUMBERS: usize = 8;
const DENSE_STRINGS: usize = 3;

/// The fewest rows that are decoded together in order to pick some of them.
const WINDOW: usize = 4096;

/// Strings up to this length are copied in one move of a fixed size.
const SHORT: usize = 32;

fn mask(words: Vec<u64>, len: usize) -> Cow<'static, BitSlice<u64>> {
    let mut mask = BitVec::from_vec(words);
    mask.truncate(len);
    Cow::Owned(mask)
}

/// Appends the strings `rows` of a source.
fn gather_strings(offsets: &mut Vec<u32>, data: &mut Vec<u8>, source: (&[u32], &[u8]), rows: &[u32]) -> Result<()> {
    let spans = || rows.iter().map(|&row| span(source.0, row as usize..row as usize + 1));
    let mut end = data.len();
    let size = check_size(end + spans().map(|span| span.len()).sum::<usize>())?;
    data.resize(size as usize + SHORT, 0);
    offsets.extend(spans().map(|span| {
        match source.1[span.start..].first_chunk::<SHORT>() {
            Some(padded) if span.len() <= SHORT => data[end..end + SHORT].copy_from_slice(padded),
            _ => data[end..end + span.len()].copy_from_slice(&source.1[span.clone()]),
        }
        end += span.len();
        end as u32
    }));
    data.truncate(end);
    Ok(())
}

impl Vector<'_> {
    /// A copy of the given rows, in that order.
    pub(crate) fn gather(&self, rows: &[u32]) -> Result<Vector<'static>> {
        if let Some(&row) = rows.iter().max().filter(|&&row| row as usize >= self.len) {
            return Err(Error::out_of_range(row, self.len));
        }
        let mut out = Self::without_labels(&self.dtype);
        out.labels = self.labels.clone();
        out.reserve(rows.len())?;
        out.extend_gathered(self, rows).map(|()| out)
    }

    /// The vector with each of `rows`, which must exist, set to its own value of `values`, or all to the only one.
    pub(in crate::frame) fn scatter(mut self, rows: &[u32], values: &Vector<'_>) -> Result<Self> {
        let (len, width, last) = (self.len, self.width(), values.len.saturating_sub(1));
        let (Data::Fixed(lanes), true) = (&mut self.data, values.dtype == self.dtype) else {
            self.extend_data(values, 0..values.len)?;
            let mut sources: Vec<u32> = (0..len as u32).collect();
            rows.iter().enumerate().for_each(|(index, &row)| sources[row as usize] = (len + index.min(last)) as u32);
            return self.gather(&sources);
        };
        lanes.scatter(values.fixed_bytes(), width, rows);
        let new_na = values.na_words();
        if new_na.is_some() || self.na.is_some() {
            let mut words = self.na_words().unwrap_or_else(|| vec![0; len.div_ceil(64)]);
            for (index, &row) in rows.iter().enumerate() {
                let (index, word) = (index.min(last), &mut words[row as usize / 64]);
                let is_na = new_na.as_ref().map_or(0, |na| na[index / 64] >> (index % 64) & 1);
                *word = *word & !(1 << (row % 64)) | is_na << (row % 64);
            }
            self.na = Some(mask(words, len));
        }
        Ok(self)
    }

    fn extend_gathered(&mut self, source: &Vector<'_>, rows: &[u32]) -> Result<()> {
        match (&mut self.data, &source.data) {
            (Data::Fixed(lanes), Data::Fixed(theirs)) => lanes.gather(theirs.bytes(), source.width(), rows),
            (Data::Bytes { offsets, data }, Data::Bytes { offsets: their_offsets, data: theirs }) => {
                gather_strings(offsets.to_mut(), data.to_mut(), (their_offsets, theirs), rows)?;
            }
            _ => {
                let mut runs = rows.chunk_by(|a, b| a + 1 == *b);
                return runs.try_for_each(|run| self.extend_data(source, run[0] as usize..run[0] as usize + run.len()));
            }
        }
        let na = source.na_words().map(|words| {
            let bit = |row: u32| words[row as usize / 64] >> (row % 64) & 1;
            let word = |rows: &[u32]| rows.iter().rev().fold(0, |word, &row| word << 1 | bit(row));
            mask(rows.chunks(64).map(word).collect(), rows.len())
        });
        self.count_rows(rows.len(), na);
        Ok(())
    }

    /// Decodes rows of a chunk of the same flat type onto the end.
    pub(in crate::frame) fn append_chunk(&mut self, chunk: &Chunk, rows: &Rows<'_>) -> Result<()> {
        match rows {
            Rows::List(list) if list.len() >= WINDOW / DENSE_NUMBERS && is_dense(chunk, list)? => {
                self.append_dense(chunk, list)
            }
            _ => self.append_directly(chunk, rows),
        }
    }

    /// Decodes each window that has some of the ascending `rows`, and picks them out of it.
    fn append_dense(&mut self, chunk: &Chunk, mut rows: &[u32]) -> Result<()> {
        let step = chunk.decode_step().next_multiple_of(WINDOW);
        let (mut window, mut local) = (Self::without_labels(&self.dtype), Vec::new());
        while let Some(&first) = rows.first() {
            let (start, end) = (first as usize / WINDOW * WINDOW, (first as usize / step + 1) * step);
            let inside;
            (inside, rows) = rows.split_at(rows.partition_point(|&row| (row as usize) < end));
            window.truncate(0);
            window.na = None;
            window.append_directly(chunk, &Rows::Range(start..inside[inside.len() - 1] as usize + 1))?;
            local.clear();
            local.extend(inside.iter().map(|row| row - start as u32));
            self.extend_gathered(&window, &local)?;
        }
        Ok(())
    }

    fn append_directly(&mut self, chunk: &Chunk, rows: &Rows<'_>) -> Result<()> {
        match &mut self.data {
            Data::Fixed(lanes) => lanes.append_chunk(chunk, rows)?,
            Data::Bytes { offsets, data } => {
                let mut strings = StringBuf::from_parts(take(offsets.to_mut()), take(data.to_mut()));
                let outcome = chunk.read_strings(rows, &mut strings);
                (*offsets, *data) = (strings.offsets.into(), strings.data.into());
                outcome?;
                check_size(data.len())?;
            }
            _ => return Err(Error::wrong_type(&self.dtype, chunk.dtype())),
        }
        self.count_rows(rows.len(), chunk.read_na(rows)?.map(Cow::Owned));
        Ok(())
    }
}

/// Whether some rows, of which there must be one, ascend closely enough within a chunk to be read by windows.
fn is_dense(chunk: &Chunk, rows: &[u32]) -> Result<bool> {
    let (first, last) = (rows[0] as usize, rows[rows.len() - 1] as usize);
    let is_text = chunk.dtype().width().is_none();
    // Without NAs the chunk does the same, before it widens the values.
    if !is_text && chunk.na_count() == 0 {
        return Ok(false);
    }
    let reach = rows.len() * if is_text { DENSE_STRINGS } else { DENSE_NUMBERS };
    // A dictionary gives any of its strings for the price of one copy.
    Ok(last < chunk.len().min(first + reach) && rows.is_sorted() && !(is_text && chunk.dictionary()?.is_some()))
}
