//! Opened streams of strings.

use std::ops::Range;
use std::sync::Arc;

use super::{WordStream, check_range, decoding_all_is_cheaper};
use crate::ask::{Answer, StringTest};
use crate::error::{ensure, within};
use crate::kernels::append_short;
use crate::limits::MAX_BYTES;
use crate::{Result, Strings};

/// Strings laid end to end: number `n` is `data[offsets[n]..offsets[n + 1]]`.
#[derive(Debug, Clone)]
pub struct StringBuf {
    #[doc(hidden)]
    pub offsets: Vec<u32>,
    #[doc(hidden)]
    pub data: Vec<u8>,
    /// The length that `data` may not pass.
    limit: usize,
}

impl Default for StringBuf {
    fn default() -> Self {
        Self { offsets: vec![0], data: Vec::new(), limit: MAX_BYTES }
    }
}

impl StringBuf {
    /// No strings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes over buffers whose last offset is the length of `data`, without allocating.
    #[doc(hidden)]
    pub fn from_parts(offsets: Vec<u32>, data: Vec<u8>) -> Self {
        Self { offsets, data, limit: MAX_BYTES }
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// String number `index`, which must exist.
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.data[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// Appends a string, unless that passes [`MAX_BYTES`].
    #[inline]
    pub fn push(&mut self, string: &[u8]) -> Result<()> {
        self.check_room(string.len())?;
        self.data.extend_from_slice(string);
        self.offsets.push(self.data.len() as u32);
        Ok(())
    }

    /// As [`StringBuf::push`], for one of the strings of `source`.
    #[inline]
    fn push_from(&mut self, source: &Self, index: usize) -> Result<()> {
        let (start, end) = (source.offsets[index] as usize, source.offsets[index + 1] as usize);
        self.check_room(end - start)?;
        append_short(&source.data, start, end - start, &mut self.data);
        self.offsets.push(self.data.len() as u32);
        Ok(())
    }

    /// Appends strings, unless that passes [`MAX_BYTES`].
    pub fn extend(&mut self, strings: &Strings<'_>) -> Result<()> {
        self.check_room(strings.bytes().len())?;
        let shift = (self.data.len() as u32).wrapping_sub(strings.offsets()[0]);
        self.data.extend_from_slice(strings.bytes());
        self.offsets.extend(strings.offsets()[1..].iter().map(|offset| offset.wrapping_add(shift)));
        Ok(())
    }

    /// Removes every string and keeps the memory.
    pub fn clear(&mut self) {
        self.truncate(0);
        self.limit = MAX_BYTES;
    }

    /// Keeps only the first `len` strings.
    #[doc(hidden)]
    pub fn truncate(&mut self, len: usize) {
        self.offsets.truncate(len + 1);
        self.data.truncate(self.offsets[self.len()] as usize);
    }

    /// The strings, as a codec's input.
    pub fn as_strings(&self) -> Strings<'_> {
        Strings::trusted(&self.offsets, &self.data)
    }

    /// Allows [`MAX_BYTES`] more, as far as the offsets can count: one decode's worth.
    #[doc(hidden)]
    pub fn renew_limit(&mut self) {
        self.limit = (self.data.len() + MAX_BYTES).min(i32::MAX as usize);
    }

    /// An error if `bytes` more would pass the limit.
    #[inline]
    #[doc(hidden)]
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        within("the size of the strings", self.data.len().saturating_add(bytes), self.limit)
    }
}

/// Reads one node of strings. As with [`WordDecoder`](crate::WordDecoder), each call gets the buffer.
pub trait StringDecoder: Send + Sync {
    /// Appends `count` strings, from row `start` on.
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()>;

    /// Appends the strings at `rows`, which are in ascending order and may repeat.
    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        rows.iter().try_for_each(|&row| self.decode(bytes, row as usize, 1, out))
    }

    /// Overwrites one row if `string` fits the encoding. Otherwise changes nothing and returns `false`.
    fn set(&self, _bytes: &mut [u8], _row: usize, _string: &[u8]) -> bool {
        false
    }

    /// How many strings this node must decode to reach one.
    fn page_len(&self) -> usize {
        1
    }

    /// A number for each row that stands for its string, and needs no text decoded: a dictionary's code, or the last
    /// word of a pattern. Dependants are keyed by it, so it never changes.
    #[doc(hidden)]
    fn codes(&self) -> Option<&WordStream> {
        None
    }

    #[doc(hidden)]
    fn shape(&self, _bytes: &[u8], _: Builtin) -> Result<StringShape<'_>> {
        Ok(StringShape::Opaque)
    }

    /// Which of `rows` pass, if this node knows a quicker way than decoding them. There is at least one row.
    fn test(&self, _bytes: &[u8], _rows: Range<usize>, _test: &StringTest<'_>) -> Result<Option<Answer>> {
        Ok(None)
    }
}

/// Other crates cannot name this, so only a built-in decoder can claim a shape. Readers trust it to match the strings.
pub struct Builtin;

/// The structure of a node, where a reader can do better than decoding it.
pub enum StringShape<'a> {
    /// Nothing to exploit.
    Opaque,
    /// The entries, and a code for each row. A constant has no codes.
    Dictionary(&'a Arc<StringBuf>, Option<&'a WordStream>),
}

/// An opened node of strings, with its children. Every call takes the buffer that it was parsed from.
pub struct StringStream {
    pub(crate) decoder: Box<dyn StringDecoder>,
    pub(super) len: usize,
    pub(super) page_len: usize,
}

impl StringStream {
    /// The number of strings.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no strings.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Appends `count` strings, from row `start` on. After an error `out` is as it was.
    pub fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        check_range(start, count, self.len)?;
        append(count, out, |out| self.decoder.decode(bytes, start, count, out))
    }

    /// Appends the strings at `rows`, in any order. After an error `out` is as it was.
    pub fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        let (Some(&first), Some(&last)) = (rows.iter().min(), rows.iter().max()) else { return Ok(()) };
        check_range(last as usize, 1, self.len)?;
        let span = (last - first) as usize + 1;
        let mut found = StringBuf::new();
        if decoding_all_is_cheaper(rows.len(), 4 * span, 1) {
            self.decode(bytes, first as usize, span, &mut found)?;
            append(rows.len(), out, |out| rows.iter().try_for_each(|row| out.push_from(&found, (row - first) as usize)))
        } else if rows.is_sorted() {
            append(rows.len(), out, |out| self.decoder.gather(bytes, rows, out))
        } else {
            let mut sorted = rows.to_vec();
            sorted.sort_unstable();
            sorted.dedup();
            self.gather(bytes, &sorted, &mut found)?;
            let string = |row: u32| found.get(sorted.partition_point(|&other| other < row));
            append(rows.len(), out, |out| rows.iter().try_for_each(|&row| out.push(string(row))))
        }
    }

    /// Overwrites one row if `string` fits the encoding. Otherwise changes nothing and returns `false`.
    pub fn set(&self, bytes: &mut [u8], row: usize, string: &[u8]) -> bool {
        row < self.len && self.decoder.set(bytes, row, string)
    }

    #[doc(hidden)]
    pub fn shape(&self, bytes: &[u8]) -> Result<StringShape<'_>> {
        self.decoder.shape(bytes, Builtin)
    }

    pub(crate) fn codes(&self) -> Option<&WordStream> {
        self.decoder.codes()
    }

    pub(crate) fn page_len(&self) -> usize {
        self.page_len
    }

    /// Whether reading one string decodes a whole page of them.
    #[doc(hidden)]
    pub fn is_paged(&self) -> bool {
        self.page_len >= super::LONG_PAGE
    }
}

/// Checks that `decode` appends exactly `count` strings, and undoes its work if not.
fn append(count: usize, out: &mut StringBuf, decode: impl FnOnce(&mut StringBuf) -> Result<()>) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let before = out.len();
    let result =
        decode(out).and_then(|()| ensure(out.len() == before + count, "a codec gave the wrong number of rows"));
    result.inspect_err(|_| out.truncate(before))
}
