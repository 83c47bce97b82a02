//! Opened streams of words.

use super::{LONG_PAGE, check_range, decoding_all_is_cheaper};
use crate::Result;
use crate::kernels::{accelerated, look_up_all, map_in_place};
use crate::row_set::RowSet;
use crate::scratch::Scratch;

/// Words that go through a whole cascade together, few enough to stay in the first-level cache.
const BLOCK_LEN: usize = 2048;

/// Reads one node of words.
///
/// A decoder holds offsets, not bytes: each call gets the buffer that the node was parsed from. Rows are always within
/// the length that the node was opened with.
pub trait WordDecoder: Send + Sync {
    /// Fills `out` with the words from row `start` on.
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()>;

    /// The word at `row`.
    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        let mut word = [0];
        self.decode(bytes, row, &mut word)?;
        Ok(word[0])
    }

    /// Overwrites one row if `word` fits the encoding. Otherwise changes nothing and returns `false`.
    fn set(&self, _bytes: &mut [u8], _row: usize, _word: u64) -> bool {
        false
    }

    /// How many words this node must decode to reach one.
    fn page_len(&self) -> usize {
        1
    }

    #[doc(hidden)]
    fn shape(&self) -> WordShape<'_> {
        WordShape::Opaque
    }
}

/// The structure of a node, where a reader can do better than decoding it.
pub enum WordShape<'a> {
    /// Nothing to exploit.
    Opaque,
    /// One word throughout.
    Constant(u64),
    /// The entries, and a code for each row.
    Dictionary(&'a [u64], &'a WordStream),
    /// The filler, the other rows, and their words.
    Sparse(u64, &'a RowSet, &'a WordStream),
}

/// An opened node of words, with its children. Every call takes the buffer that it was parsed from.
pub struct WordStream {
    pub(super) decoder: Box<dyn WordDecoder>,
    pub(super) len: usize,
    pub(super) page_len: usize,
}

impl WordStream {
    /// The number of words.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Fills `out` with the words from row `start` on.
    #[inline]
    pub fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        check_range(start, out.len(), self.len)?;
        if out.is_empty() { Ok(()) } else { self.decoder.decode(bytes, start, out) }
    }

    /// The word at `row`.
    #[inline]
    pub fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        check_range(row, 1, self.len)?;
        self.decoder.get(bytes, row)
    }

    /// Overwrites one row if `word` fits the encoding. Otherwise changes nothing and returns `false`.
    #[inline]
    pub fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        row < self.len && self.decoder.set(bytes, row, word)
    }

    /// `count` words from row `start` on, in a borrowed buffer.
    #[doc(hidden)]
    #[inline]
    pub fn read(&self, bytes: &[u8], start: usize, count: usize) -> Result<Scratch> {
        check_range(start, count, self.len)?;
        let mut words = Scratch::new(count);
        self.decode(bytes, start, &mut words)?;
        Ok(words)
    }

    /// As [`WordStream::read`], with a few arbitrary words after them, which keeps the kernels on their wide path.
    #[doc(hidden)]
    #[inline]
    pub fn read_padded(&self, bytes: &[u8], start: usize, count: usize) -> Result<Scratch> {
        check_range(start, count, self.len)?;
        let mut words = Scratch::new(count + 4);
        self.decode(bytes, start, &mut words[..count])?;
        Ok(words)
    }

    /// The wrapping sum of `count` words from row `start` on.
    pub(crate) fn sum(&self, bytes: &[u8], start: usize, count: usize) -> Result<u64> {
        check_range(start, count, self.len)?;
        Ok(match self.shape() {
            _ if count == 0 => 0,
            WordShape::Constant(word) => word.wrapping_mul(count as u64),
            WordShape::Sparse(filler, rows, values) => {
                let (first, end) = (rows.locate(start).0, rows.locate(start + count).0);
                let filled = filler.wrapping_mul((count - (end - first)) as u64);
                values.sum(bytes, first, end - first)?.wrapping_add(filled)
            }
            _ => self.read(bytes, start, count)?.iter().fold(0, |sum, &word| sum.wrapping_add(word)),
        })
    }

    /// Replaces each row number in `rows` by its word.
    #[doc(hidden)]
    pub fn gather(&self, bytes: &[u8], rows: &mut [u64]) -> Result<()> {
        let bounds = |(first, last): (u32, u32), &row: &u64| (first.min(row as u32), last.max(row as u32));
        let (first, last) = accelerated(
            #[inline(always)]
            || rows.iter().fold((u32::MAX, 0), bounds),
        );
        let span = last.saturating_sub(first) as usize + 1;
        if !decoding_all_is_cheaper(rows.len(), span, self.page_len) {
            return rows.iter_mut().try_for_each(|row| self.get(bytes, *row as usize).map(|word| *row = word));
        }
        let words = self.read(bytes, first as usize, span)?;
        map_in_place(rows, |row| row.wrapping_sub(first.into()));
        look_up_all(&words, rows);
        Ok(())
    }

    /// How many words to decode in one call for full speed.
    #[doc(hidden)]
    pub fn step(&self) -> usize {
        if self.is_paged() { crate::limits::MAX_ROWS } else { BLOCK_LEN }
    }

    #[doc(hidden)]
    pub fn shape(&self) -> WordShape<'_> {
        self.decoder.shape()
    }

    pub(crate) fn page_len(&self) -> usize {
        self.page_len
    }

    pub(crate) fn is_paged(&self) -> bool {
        self.page_len >= LONG_PAGE
    }
}
