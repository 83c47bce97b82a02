//! The builder that collects values for one chunk.

use bitvec::slice::BitSlice;
use bitvec::vec::BitVec;

use super::flat::check_flat_type;
use super::{Chunk, CompressOptions, Flat, FlatData};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use crate::types::decimal_value;
use crate::{DType, Element, Error, Native, Result, Value};

/// Uncompressed values of one flat type, which can be read and set while they are collected.
///
/// A value of another type is taken if [`Value::cast`] can convert it without loss. A call that fails changes nothing.
#[derive(Debug, Clone)]
pub struct NewChunk {
    dtype: DType,
    len: usize,
    /// A bit for each row, from the first NA on.
    na: Option<BitVec<u64>>,
    /// Where each row starts in `data`, and where the last ends. Empty for a type of a fixed width.
    offsets: Vec<u32>,
    data: Vec<u8>,
}

/// `value` as a chunk of `dtype` stores it.
#[inline]
pub(super) fn stored_value(value: Value, dtype: &DType) -> Result<Value> {
    match (&value, dtype) {
        (Value::Utf8(_), DType::Categorical) => Err(Error::wrong_type("the code of a label", "text")),
        (_, _) if dtype.is_nested() => Err(Error::wrong_type("a flat type", dtype)),
        _ => value.into_type(dtype),
    }
}

impl NewChunk {
    /// An empty builder. For a nested type, every push is an error.
    pub fn new(dtype: DType) -> Self {
        let offsets = if dtype.width().is_some() { Vec::new() } else { vec![0] };
        Self { dtype, len: 0, na: None, offsets, data: Vec::new() }
    }

    /// The type of the values.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Removes every row and keeps the memory.
    pub fn clear(&mut self) {
        (self.len, self.na) = (0, None);
        self.offsets.truncate(1);
        self.data.clear();
    }

    /// Appends a value. `None` and [`Value::Na`] append an NA.
    #[inline]
    pub fn push(&mut self, value: impl Into<Value>) -> Result<()> {
        self.push_run(value, 1)
    }

    /// Appends an NA.
    pub fn push_na(&mut self) -> Result<()> {
        self.append(None, 1)
    }

    /// Appends `count` copies of a value.
    #[inline]
    pub fn push_run(&mut self, value: impl Into<Value>, count: usize) -> Result<()> {
        self.append(stored_value(value.into(), &self.dtype)?.as_bytes(), count)
    }

    /// Appends `count` NAs.
    pub fn push_nas(&mut self, count: usize) -> Result<()> {
        self.append(None, count)
    }

    /// Appends text without first making a [`Value`] of it.
    pub fn push_str(&mut self, text: &str) -> Result<()> {
        if self.dtype == DType::Utf8 { self.append(Some(text.as_bytes()), 1) } else { self.push(text) }
    }

    /// Appends `mantissa` times 10 to the power of `exponent`.
    ///
    /// A float gets the value that parsing that text gives. An integer or decimal must hold it exactly.
    pub fn push_decimal(&mut self, mantissa: i64, exponent: i32) -> Result<()> {
        self.push(decimal_value(mantissa, exponent, &self.dtype)?)
    }

    /// Appends a slice of values.
    pub fn extend_from_slice<T: Native>(&mut self, values: &[T]) -> Result<()> {
        T::check(&self.dtype)?;
        self.extend_flat(Flat { len: values.len(), na: None, data: FlatData::Fixed(bytemuck::cast_slice(values)) })
    }

    /// Appends a slice of values, with an NA wherever `na` has a set bit.
    pub fn extend_masked<T: Native>(&mut self, values: &[T], na: &BitSlice<u64>) -> Result<()> {
        T::check(&self.dtype)?;
        self.extend_flat(Flat { len: values.len(), na: Some(na), data: FlatData::Fixed(bytemuck::cast_slice(values)) })
    }

    /// Whether a row is NA.
    pub fn is_na(&self, row: usize) -> Result<bool> {
        Ok(self.stored(row)?.is_none())
    }

    /// The value of a row, or `None` for an NA.
    pub fn get<T: Element>(&self, row: usize) -> Result<Option<T>> {
        T::check(&self.dtype)?;
        self.stored(row)?.map(T::from_stored).transpose()
    }

    /// The value of a row, whatever the type.
    pub fn value(&self, row: usize) -> Result<Value> {
        self.stored(row)?.map_or(Ok(Value::Na), |bytes| Value::from_bytes(&self.dtype, bytes))
    }

    /// Overwrites a row.
    pub fn set(&mut self, row: usize, value: impl Into<Value>) -> Result<()> {
        self.stored(row)?;
        let value = stored_value(value.into(), &self.dtype)?;
        let bytes = value.as_bytes().unwrap_or_default();
        match self.dtype.width() {
            Some(width) if value.is_na() => self.data[row * width..][..width].fill(0),
            Some(width) => self.data[row * width..][..width].copy_from_slice(bytes),
            None => {
                let old = self.offsets[row] as usize..self.offsets[row + 1] as usize;
                self.check_room(0, bytes.len().saturating_sub(old.len()))?;
                let growth = (bytes.len() as u32).wrapping_sub(old.len() as u32);
                self.data.splice(old, bytes.iter().copied());
                self.offsets[row + 1..].iter_mut().for_each(|offset| *offset = offset.wrapping_add(growth));
            }
        }
        if value.is_na() || self.na.is_some() {
            self.na_mask().set(row, value.is_na());
        }
        Ok(())
    }

    /// Makes a row NA.
    pub fn set_na(&mut self, row: usize) -> Result<()> {
        self.set(row, Value::Na)
    }

    /// Compresses the values with the `fast` preset.
    pub fn compress(&self) -> Chunk {
        Chunk::compress_checked(&self.dtype, self.flat(), &CompressOptions::default())
            .expect("only a forced codec can fail")
    }

    /// Compresses the values. It fails if the type is not flat, or a forced codec is unknown or cannot hold them.
    pub fn compress_with(&self, options: &CompressOptions) -> Result<Chunk> {
        check_flat_type(&self.dtype)?;
        Chunk::compress_checked(&self.dtype, self.flat(), options)
    }

    /// The values. Under an NA lie zeros, or an empty string.
    pub(crate) fn flat(&self) -> Flat<'_> {
        let data = match self.dtype.width() {
            Some(_) => FlatData::Fixed(&self.data),
            None => FlatData::Bytes { offsets: &self.offsets, data: &self.data },
        };
        Flat { len: self.len, na: self.na.as_deref(), data }
    }

    pub(crate) fn extend_flat(&mut self, flat: Flat<'_>) -> Result<()> {
        flat.check(&self.dtype)?;
        if self.dtype == DType::Null {
            return self.push_nas(flat.len);
        }
        let (na, start) = (flat.na.filter(|na| na.any()), self.data.len());
        match flat.data {
            FlatData::Fixed(bytes) => {
                self.check_room(flat.len, bytes.len())?;
                self.data.extend_from_slice(bytes);
                let (added, width) = (&mut self.data[start..], self.dtype.width().unwrap_or(0));
                na.iter().flat_map(|na| na.iter_ones()).for_each(|row| added[row * width..][..width].fill(0));
            }
            FlatData::Bytes { offsets, data } => {
                let (first, end) = (offsets[0], offsets[flat.len]);
                self.check_room(flat.len, (end - first) as usize)?;
                if na.is_some_and(|na| na.iter_ones().any(|row| offsets[row] < offsets[row + 1])) {
                    for row in 0..flat.len {
                        self.data.extend_from_slice(if flat.is_na(row) { &[] } else { flat.bytes_at(row) });
                        self.offsets.push(self.data.len() as u32);
                    }
                } else {
                    self.data.extend_from_slice(&data[first as usize..end as usize]);
                    self.offsets.extend(offsets[1..].iter().map(|offset| offset - first + start as u32));
                }
            }
        }
        match (na, &mut self.na) {
            (Some(na), _) => self.na_mask().extend_from_bitslice(na),
            (None, Some(mask)) => mask.resize(self.len + flat.len, false),
            (None, None) => {}
        }
        self.len += flat.len;
        Ok(())
    }

    #[inline]
    fn append(&mut self, value: Option<&[u8]>, count: usize) -> Result<()> {
        let width = self.dtype.width();
        let size = width.or(value.map(<[u8]>::len)).unwrap_or(0).saturating_mul(count);
        self.check_room(count, size)?;
        let end = self.data.len() + size;
        for _ in 0..count {
            self.data.extend_from_slice(value.unwrap_or_default());
            if width.is_none() {
                self.offsets.push(self.data.len() as u32);
            }
        }
        self.data.resize(end, 0);
        if value.is_none() || self.na.is_some() {
            let len = self.len + count;
            match (count, self.na_mask()) {
                (1, mask) => mask.push(value.is_none()),
                (_, mask) => mask.resize(len, value.is_none()),
            }
        }
        self.len += count;
        Ok(())
    }

    #[inline]
    fn check_room(&self, rows: usize, bytes: usize) -> Result<()> {
        if self.len == 0 {
            check_flat_type(&self.dtype)?;
        }
        Error::check_limit("the number of rows in a chunk", self.len.saturating_add(rows), MAX_CHUNK_ROWS)?;
        Error::check_limit("the size of a chunk's values", self.data.len().saturating_add(bytes), MAX_CHUNK_BYTES)
    }

    fn na_mask(&mut self) -> &mut BitVec<u64> {
        self.na.get_or_insert_with(|| BitVec::repeat(false, self.len))
    }

    #[inline]
    fn stored(&self, row: usize) -> Result<Option<&[u8]>> {
        if row >= self.len {
            return Err(Error::out_of_range(row, self.len));
        }
        Ok(match self.dtype.width() {
            _ if self.na.as_ref().is_some_and(|na| na[row]) => None,
            Some(width) => Some(&self.data[row * width..][..width]),
            None => Some(&self.data[self.offsets[row] as usize..self.offsets[row + 1] as usize]),
        })
    }
}
