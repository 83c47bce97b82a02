//! The one plain column in memory: uncompressed values of one type, flat or nested, borrowed or owned.

mod cast;
mod equality;
mod fixed;
mod gather;
mod grow;
pub(crate) mod keys;
mod labels;
mod numbers;
mod overlay;
mod rows;

use std::borrow::Cow;
use std::ops::Range;

use bitvec::prelude::*;

pub(crate) use fixed::{FixedBuf, typed};
pub(crate) use grow::check_size;
pub(crate) use labels::Labels;
pub(crate) use overlay::{Overlay, Patches};
pub(crate) use rows::{Rows, ascends};

use crate::{DType, Error, Result, Value};

/// What chunks are built from and decoded into. It is laid out as Arrow lays out arrays, so that one can be borrowed
/// as a vector and a vector's buffers can become one.
///
/// Whoever fills in the fields answers for their shape. What lies under an NA does not matter.
#[derive(Debug, Clone)]
pub(crate) struct Vector<'a> {
    pub(crate) dtype: DType,
    pub(crate) len: usize,
    /// Set for each NA.
    pub(crate) na: Option<Cow<'a, BitSlice<u64>>>,
    pub(crate) data: Data<'a>,
    /// What the codes of a categorical stand for. Pieces know only the codes.
    pub(crate) labels: Option<Labels>,
}

/// The values of a [`Vector`]. There is one offset more than there are rows, and the first need not be 0.
#[derive(Debug, Clone)]
pub(crate) enum Data<'a> {
    Fixed(FixedBuf<'a>),
    Bytes {
        offsets: Cow<'a, [u32]>,
        data: Cow<'a, [u8]>,
    },
    /// The items of a list, or the keys and values of a map.
    Lists {
        offsets: Cow<'a, [u32]>,
        children: Vec<Vector<'a>>,
    },
    /// The fields of a struct, or the items of a fixed list. Each child has `repeat` values for each row.
    Records {
        repeat: usize,
        children: Vec<Vector<'a>>,
    },
}

/// The types in which the children of a nested type are held. Only whole columns have labels, so a categorical is text.
pub(crate) fn child_types(dtype: &DType) -> Vec<&DType> {
    let held = |dtype| if dtype == &DType::Categorical { &DType::Utf8 } else { dtype };
    dtype.children().into_iter().map(|field| held(field.dtype())).collect()
}

/// How many values each child has for one row, unless that varies.
pub(crate) fn child_repeat(dtype: &DType) -> Option<usize> {
    match dtype {
        DType::FixedList(_, len) => Some(*len as usize),
        DType::Struct(_) => Some(1),
        _ => None,
    }
}

/// The items or bytes of the given rows.
pub(crate) fn span(offsets: &[u32], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start] as usize..offsets[rows.end] as usize
}

pub(crate) fn scaled(rows: Range<usize>, repeat: usize) -> Range<usize> {
    rows.start * repeat..rows.end * repeat
}

impl<'a> Vector<'a> {
    /// `len` values of a fixed width, none of them NA, at any alignment.
    pub(crate) fn of_fixed(dtype: &DType, len: usize, bytes: &'a [u8]) -> Self {
        Self { dtype: dtype.clone(), len, na: None, data: Data::Fixed(FixedBuf::Borrowed(bytes)), labels: None }
    }

    /// Text or bytes, none of them NA. There must be at least one offset.
    pub(crate) fn of_strings(
        dtype: &DType,
        offsets: impl Into<Cow<'a, [u32]>>,
        data: impl Into<Cow<'a, [u8]>>,
    ) -> Self {
        let (offsets, data) = (offsets.into(), data.into());
        Self {
            dtype: dtype.clone(),
            len: offsets.len() - 1,
            na: None,
            data: Data::Bytes { offsets, data },
            labels: None,
        }
    }

    /// All values of a fixed-width type.
    pub(crate) fn fixed_bytes(&self) -> &[u8] {
        if let Data::Fixed(fixed) = &self.data { fixed.bytes() } else { &[] }
    }

    fn width(&self) -> usize {
        self.dtype.width().unwrap_or(0)
    }

    /// One value of a flat type.
    #[inline]
    pub(crate) fn bytes_at(&self, row: usize) -> &[u8] {
        match &self.data {
            Data::Bytes { offsets, data } => &data[span(offsets, row..row + 1)],
            _ => &self.fixed_bytes()[scaled(row..row + 1, self.width())],
        }
    }

    /// Every value of a flat type, with whatever lies under the NAs.
    pub(crate) fn iter_bytes(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len).map(|row| self.bytes_at(row))
    }

    /// One value of a flat type, unless it is NA.
    #[inline]
    pub(crate) fn stored(&self, row: usize) -> Option<&[u8]> {
        (!self.is_na(row)).then(|| self.bytes_at(row))
    }

    /// One value of a text or categorical vector, which must not be NA.
    #[inline]
    pub(crate) fn text_at(&self, row: usize) -> Result<&str> {
        match &self.labels {
            Some(labels) => labels.get(bytemuck::pod_read_unaligned(self.bytes_at(row))),
            None => str::from_utf8(self.bytes_at(row)).map_err(|_| Error::corrupt("text is not UTF-8")),
        }
    }

    #[inline]
    pub(crate) fn is_na(&self, row: usize) -> bool {
        self.na.as_ref().is_some_and(|na| na[row])
    }

    pub(crate) fn na_count(&self) -> usize {
        self.na.as_ref().map_or(0, |na| na.count_ones())
    }

    /// The NA mask in words of 64 rows, if there is one.
    pub(crate) fn na_words(&self) -> Option<Vec<u64>> {
        self.na.as_ref().map(|na| na.chunks(64).map(|word| word.load_le()).collect())
    }

    /// One value. A categorical gives its label, or its code if the vector has no labels.
    pub(crate) fn value(&self, row: usize) -> Result<Value> {
        if row >= self.len {
            return Err(Error::out_of_range(row, self.len));
        }
        if self.is_na(row) {
            return Ok(Value::Na);
        }
        let (rows, children) = match &self.data {
            Data::Lists { offsets, children } => (span(offsets, row..row + 1), children),
            Data::Records { repeat, children } => (scaled(row..row + 1, *repeat), children),
            Data::Fixed(_) | Data::Bytes { .. } => {
                return match (Value::from_bytes(&self.dtype, self.bytes_at(row))?, &self.labels) {
                    (Value::U32(code), Some(labels)) => Ok(labels.get(code)?.into()),
                    (value, _) => Ok(value),
                };
            }
        };
        match &self.dtype {
            DType::Struct(fields) => {
                let named =
                    fields.iter().zip(children).map(|(field, child)| Ok((field.name().into(), child.value(row)?)));
                named.collect::<Result<_>>().map(Value::Struct)
            }
            DType::Map(..) => {
                let entries = rows.map(|item| Ok((children[0].value(item)?, children[1].value(item)?)));
                entries.collect::<Result<_>>().map(Value::Map)
            }
            _ => rows.map(|item| children[0].value(item)).collect::<Result<_>>().map(Value::List),
        }
    }

    pub(crate) fn values(&self) -> Result<Vec<Value>> {
        (0..self.len).map(|row| self.value(row)).collect()
    }

    /// Some rows, without a copy.
    pub(crate) fn slice(&self, rows: Range<usize>) -> Vector<'_> {
        let data = match &self.data {
            Data::Fixed(fixed) => Data::Fixed(FixedBuf::Borrowed(&fixed.bytes()[scaled(rows.clone(), self.width())])),
            Data::Bytes { offsets, data } => {
                Data::Bytes { offsets: offsets[rows.start..=rows.end].into(), data: data[..].into() }
            }
            Data::Lists { offsets, children } => Data::Lists {
                offsets: offsets[rows.start..=rows.end].into(),
                children: children.iter().map(Vector::view).collect(),
            },
            Data::Records { repeat, children } => Data::Records {
                repeat: *repeat,
                children: children.iter().map(|child| child.slice(scaled(rows.clone(), *repeat))).collect(),
            },
        };
        let na = self.na.as_ref().map(|na| Cow::Borrowed(&na[rows.clone()]));
        Vector { dtype: self.dtype.clone(), len: rows.len(), na, data, labels: self.labels.clone() }
    }

    /// All rows, without a copy.
    pub(crate) fn view(&self) -> Vector<'_> {
        self.slice(0..self.len)
    }

    /// The size of the values, with 4 bytes for each offset.
    #[inline]
    pub(crate) fn byte_len(&self) -> usize {
        // A builder asks after every row.
        if let Data::Fixed(_) = self.data { self.len * self.width() } else { self.byte_len_of(0..self.len) }
    }

    pub(crate) fn byte_len_of(&self, rows: Range<usize>) -> usize {
        let total = |children: &[Self], items: Range<usize>| -> usize {
            children.iter().map(|child| child.byte_len_of(items.clone())).sum()
        };
        match &self.data {
            Data::Fixed(_) => rows.len() * self.width(),
            Data::Bytes { offsets, .. } => 4 * rows.len() + span(offsets, rows).len(),
            Data::Lists { offsets, children } => 4 * rows.len() + total(children, span(offsets, rows)),
            Data::Records { repeat, children } => total(children, scaled(rows, *repeat)),
        }
    }
}
