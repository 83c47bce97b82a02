//! Opened streams of words.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::{LONG_PAGE, check_range, decoding_all_is_cheaper};
use crate::Result;
use crate::ask::{Answer, Bounds, Number, Totals, WordTest};
use crate::error::ensure;
use crate::kernels::{AnyRoom, Room, SCATTER_SLACK, Word, accelerated, at_its_width, look_up_into, map_into};
use crate::row_set::RowSet;
use crate::scratch::Scratch;

/// Words that go through a whole cascade together, few enough to stay in the first-level cache.
pub(super) const BLOCK_LEN: usize = 2048;
/// Gathering one word takes about as long as decoding this many.
pub(super) const GATHER_COST: usize = 6;
/// Fewer rows are read one by one, which needs no buffers.
const FEWEST_GATHERED: usize = 8;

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

    /// The decimal places and the digits, if this node holds floats as decimals.
    #[doc(hidden)]
    fn digits(&self) -> Option<(u8, &WordStream)> {
        None
    }

    /// As `decode`, for the low bits of each word, into room that may be uninitialised. Returns its bytes.
    #[doc(hidden)]
    fn write<'a>(&self, bytes: &[u8], start: usize, room: AnyRoom<'a>) -> Result<&'a mut [u8]> {
        match room {
            AnyRoom::U64(room) => initialising(room, |out| self.decode(bytes, start, out)).map(cast_slice_mut),
            room => at_its_width!(room, |room| narrowing_into(room, |words| self.decode(bytes, start, words))),
        }
    }

    /// Fills `out` with the words at `rows` and returns `true`, if this node knows a quicker way than a `get` for each.
    /// The rows are in any order, and may repeat.
    fn gather(&self, _bytes: &[u8], _rows: &[u32], _out: &mut [u64]) -> Result<bool> {
        Ok(false)
    }

    /// Bounds of the words in `rows`, from the headers alone. They must still hold after a `set`.
    fn bounds(&self, _rows: Range<usize>) -> Bounds {
        Bounds::ANY
    }

    /// Which of `rows` pass, if this node knows a quicker way than decoding them. There is at least one row.
    fn test(&self, _bytes: &[u8], _rows: Range<usize>, _test: &WordTest) -> Result<Option<Answer>> {
        Ok(None)
    }

    /// The totals of `rows`, or of those that the [mask](crate::toolkit#masks) `wanted` marks, if this node knows a
    /// quicker way than decoding them. At least one row is wanted.
    fn totals(&self, _bytes: &[u8], _rows: Range<usize>, _wanted: Option<&[u64]>, _: Number) -> Result<Option<Totals>> {
        Ok(None)
    }
}

/// Fills `room` with the low bits of the words from row `start` on.
#[inline]
pub(super) fn write_as<'a, W: Word>(
    decoder: &dyn WordDecoder,
    bytes: &[u8],
    start: usize,
    room: Room<'a, W>,
) -> Result<&'a mut [W]> {
    if room.is_empty() {
        return Ok(room.initialised());
    }
    decoder.write(bytes, start, AnyRoom::new(room)).map(cast_slice_mut)
}

/// Fills `room` by a decoder that needs a slice.
#[inline]
pub fn initialising<'a, W: Word>(
    room: Room<'a, W>,
    decode: impl FnOnce(&mut [W]) -> Result<()>,
) -> Result<&'a mut [W]> {
    let out = room.initialised();
    decode(out).map(|()| out)
}

/// Fills `room` with the low bits of the wider words that `decode` gives.
pub(crate) fn narrowing_into<'a, W: Word>(
    room: Room<'a, W>,
    decode: impl FnOnce(&mut [u64]) -> Result<()>,
) -> Result<&'a mut [W]> {
    let mut words = Scratch::new(room.len());
    decode(&mut words)?;
    Ok(room.mapped(&words, W::low))
}

/// Within an `impl WordDecoder`, implements `decode` by a method that takes words of any width.
///
/// A narrow column is then decoded straight to its 8, 16 or 32 bits, many values to a vector. The type must have
/// `fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()>`, which fills `out` with the
/// low bits of the words. The form that names a method is for the built-in codecs, and may change.
#[doc(hidden)]
#[macro_export]
macro_rules! decode_at_every_width {
    () => {
        fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> $crate::Result<()> {
            self.decode_as(bytes, start, out)
        }

        fn write<'a>(
            &self,
            bytes: &[u8],
            start: usize,
            room: $crate::kernels::AnyRoom<'a>,
        ) -> $crate::Result<&'a mut [u8]> {
            $crate::kernels::at_its_width!(room, |room| {
                $crate::internal::initialising(room, |out| self.decode_as(bytes, start, out))
            })
        }
    };
    ($write_as:ident) => {
        fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> $crate::Result<()> {
            self.$write_as(bytes, start, $crate::kernels::Room::over(out)).map(drop)
        }

        fn write<'a>(
            &self,
            bytes: &[u8],
            start: usize,
            room: $crate::kernels::AnyRoom<'a>,
        ) -> $crate::Result<&'a mut [u8]> {
            $crate::kernels::at_its_width!(room, |room| self.$write_as(bytes, start, room))
        }
    };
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
    pub(crate) decoder: Box<dyn WordDecoder>,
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
        self.decode_as(bytes, start, out)
    }

    /// As [`WordStream::decode`], for the low bits of each word.
    #[inline]
    pub fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
        self.write(bytes, start, Room::over(out)).map(drop)
    }

    /// As [`WordStream::decode_as`], into room that need not be cleared first.
    #[doc(hidden)]
    #[inline]
    pub fn write<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        check_range(start, room.len(), self.len)?;
        write_as(&*self.decoder, bytes, start, room)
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

    /// The low bits of `count` words from row `start` on, in a borrowed buffer.
    #[inline]
    pub fn read<W: Word>(&self, bytes: &[u8], start: usize, count: usize) -> Result<Scratch<W>> {
        check_range(start, count, self.len)?;
        let mut words = Scratch::of(count);
        self.decode_as(bytes, start, &mut words)?;
        Ok(words)
    }

    /// As [`WordStream::read`], with a few arbitrary words after them, which keeps the kernels on their wide path.
    #[inline]
    pub(crate) fn read_padded<W: Word>(&self, bytes: &[u8], start: usize, count: usize) -> Result<Scratch<W>> {
        check_range(start, count, self.len)?;
        let mut words = Scratch::of(count + SCATTER_SLACK);
        self.decode_as(bytes, start, &mut words[..count])?;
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
            _ => self.read::<u64>(bytes, start, count)?.iter().fold(0, |sum, &word| sum.wrapping_add(word)),
        })
    }

    /// Fills `out` with the low bits of the word at each of `rows`, which are in any order and as many as it holds.
    pub fn gather<W: Word>(&self, bytes: &[u8], rows: &[u32], out: &mut [W]) -> Result<()> {
        ensure(rows.len() == out.len(), "a codec gathers the wrong number of rows")?;
        self.gather_into(bytes, rows, Room::over(out)).map(drop)
    }

    /// As [`WordStream::gather`], into room that need not be cleared first.
    #[doc(hidden)]
    pub fn gather_into<'a, W: Word>(&self, bytes: &[u8], rows: &[u32], room: Room<'a, W>) -> Result<&'a mut [W]> {
        match *rows {
            [] => return Ok(room.initialised()),
            [row] => return Ok(room.filled(W::low(self.get(bytes, row as usize)?))),
            _ => {}
        }
        let bounds = |(first, last): (u32, u32), &row: &u32| (first.min(row), last.max(row));
        let (first, last) = accelerated(
            #[inline(always)]
            || rows.iter().fold((u32::MAX, 0), bounds),
        );
        check_range(last as usize, 1, self.len)?;
        let span = (last - first) as usize + 1;
        if rows.len() * GATHER_COST < span {
            let mut words = Scratch::new(rows.len());
            let is_gathered = rows.len() >= FEWEST_GATHERED && self.decoder.gather(bytes, rows, &mut words)?;
            if is_gathered {
                return Ok(room.mapped(&words, W::low));
            }
            if !decoding_all_is_cheaper(rows.len(), span, self.page_len) {
                for (word, &row) in words.iter_mut().zip(rows) {
                    *word = self.decoder.get(bytes, row as usize)?;
                }
                return Ok(room.mapped(&words, W::low));
            }
        }
        let words = self.read::<W>(bytes, first as usize, span)?;
        let mut places = Scratch::<u32>::of(rows.len());
        map_into(rows, &mut places, |row| row.wrapping_sub(first));
        Ok(look_up_into(&words, &mut places, room, |word| word))
    }

    /// The word at each of `rows`, in a borrowed buffer.
    pub(crate) fn gathered(&self, bytes: &[u8], rows: &[u32]) -> Result<Scratch> {
        let mut words = Scratch::new(rows.len());
        self.gather(bytes, rows, &mut words).map(|()| words)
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

    pub(crate) fn digits(&self) -> Option<(u8, &WordStream)> {
        self.decoder.digits()
    }

    pub(crate) fn page_len(&self) -> usize {
        self.page_len
    }

    pub(crate) fn is_paged(&self) -> bool {
        self.page_len >= LONG_PAGE
    }
}
