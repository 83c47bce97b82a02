//! A borrowed view of uncompressed values.

use bitvec::slice::BitSlice;
use newchunk_codecs::kernels::accelerated;

use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use crate::{DType, Error, Result};

/// Plain values of one flat type.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Flat<'a> {
    pub(crate) len: usize,
    /// A set bit marks an NA, under which the data may hold anything.
    pub(crate) na: Option<&'a BitSlice<u64>>,
    pub(crate) data: FlatData<'a>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum FlatData<'a> {
    /// [`DType::width`] bytes a row, at any alignment.
    Fixed(&'a [u8]),
    /// One more offset than there are rows. They need not start at 0.
    Bytes { offsets: &'a [u32], data: &'a [u8] },
}

impl<'a> Flat<'a> {
    #[inline]
    pub(crate) fn is_na(&self, row: usize) -> bool {
        self.na.is_some_and(|na| na[row])
    }

    /// The bytes that lie in `row`, whether or not it is NA.
    #[inline]
    pub(crate) fn bytes_at(&self, row: usize) -> &'a [u8] {
        match self.data {
            FlatData::Fixed(bytes) => {
                let width = bytes.len() / self.len;
                &bytes[row * width..][..width]
            }
            FlatData::Bytes { offsets, data } => &data[offsets[row] as usize..offsets[row + 1] as usize],
        }
    }

    /// Checks that these are values of `dtype` that fit one chunk.
    pub(super) fn check(&self, dtype: &DType) -> Result<()> {
        check_flat_type(dtype)?;
        Error::check_limit("the number of rows in a chunk", self.len, MAX_CHUNK_ROWS)?;
        if let Some(na) = self.na.filter(|na| na.len() != self.len) {
            return Err(Error::invalid(format_args!("a mask of {} bits was given for {} values", na.len(), self.len)));
        }
        let size = match (self.data, dtype.width()) {
            (FlatData::Fixed(bytes), Some(width)) if bytes.len() == self.len * width => bytes.len(),
            (FlatData::Bytes { offsets, data }, None) if spans_rows(offsets, self.len, data.len()) => {
                let valid_rows_are_text = || (0..self.len).all(|row| self.is_na(row) || is_utf8(self.bytes_at(row)));
                if *dtype == DType::Utf8 && !is_text(offsets, data) && !valid_rows_are_text() {
                    return Err(Error::invalid("text is not UTF-8"));
                }
                (offsets[self.len] - offsets[0]) as usize
            }
            _ => return Err(Error::invalid(format_args!("the buffers do not hold {} values of {dtype}", self.len))),
        };
        Error::check_limit("the size of a chunk's values", size, MAX_CHUNK_BYTES)
    }
}

/// Refuses a type that a chunk cannot hold.
pub(super) fn check_flat_type(dtype: &DType) -> Result<()> {
    if dtype.is_nested() { Err(Error::wrong_type("a flat type", dtype)) } else { dtype.check() }
}

fn spans_rows(offsets: &[u32], rows: usize, data_len: usize) -> bool {
    offsets.len() == rows + 1 && offsets[rows] as usize <= data_len && ascends(offsets)
}

/// As `is_sorted`, in a loop that the compiler can vectorise.
pub(super) fn ascends(numbers: &[u32]) -> bool {
    accelerated(
        #[inline(always)]
        || numbers.iter().zip(numbers.iter().skip(1)).fold(true, |ascends, (number, next)| ascends & (number <= next)),
    )
}

fn is_utf8(bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

/// Whether every string is UTF-8: the whole is, and no string starts in the middle of a character.
pub(super) fn is_text(offsets: &[u32], data: &[u8]) -> bool {
    let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
    let starts_character = |&at: &u32| data[..end].get(at as usize).is_none_or(|&byte| byte as i8 >= -0x40);
    data[start..end].is_ascii() || (is_utf8(&data[start..end]) && offsets.iter().all(starts_character))
}
