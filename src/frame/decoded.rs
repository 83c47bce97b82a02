//! Decoded rows, lent to the caller as slices, text and structs, and the iterators that are built on them.

use std::fmt;

use bitvec::slice::BitSlice;
use bytemuck::CheckedBitPattern;
use serde::Deserialize;

use super::column::wants_labels;
use super::scan::Batch;
use super::typed::read_row;
use super::{Column, Frame, PieceSource, Scan};
use crate::vector::{Data, Vector};
use crate::{DType, Element, Error, Native, Result, Schema, Value};

/// Some rows of a [`Scan`], uncompressed and column by column. They are usually the matches in one row group.
///
/// ```
/// use newchunk::{Column, DType, Field, Frame};
///
/// let frame = Frame::new([
///     Column::from_values(Field::new("city", DType::Utf8), ["Oslo", "Lima"])?,
///     Column::from_values(Field::new("temp", DType::F64), [Some(3.5), None])?,
/// ])?;
/// for rows in frame.scan().decode() {
///     let rows = rows?;
///     assert_eq!(rows.column("city")?.strs()?, [Some("Oslo"), Some("Lima")]);
///     let temp = rows.column("temp")?;
///     assert_eq!(temp.as_slice::<f64>()?[0], 3.5);
///     assert!(temp.na_mask().is_some_and(|na| na[1]));
///     assert_eq!(rows.rows_as::<(&str, Option<f64>)>().next().transpose()?, Some(("Oslo", Some(3.5))));
/// }
/// # Ok::<(), newchunk::Error>(())
/// ```
pub struct DecodedRows {
    schema: Schema,
    /// A struct for each row.
    values: Vector<'static>,
    /// Where the rows come from. Its columns have moved to `values`.
    batch: Batch<Vector<'static>>,
    source: std::sync::Arc<dyn PieceSource>,
}

/// One column of [`DecodedRows`].
#[derive(Clone, Copy)]
pub struct DecodedColumn<'a> {
    name: &'a str,
    values: &'a Vector<'static>,
}

impl Scan {
    /// Decodes the rows, a batch at a time and in bounded memory. It ends after an error.
    pub fn decode(&self) -> impl Iterator<Item = Result<DecodedRows>> + Send + use<> {
        let source = self.source().clone();
        let start = self.schema().and_then(|schema| Ok((schema, self.batches(|cells| cells.read())?)));
        let decoded = start.map(|(schema, batches)| {
            let dtype = DType::Struct(schema.fields().into());
            batches.map(move |batch| {
                let mut batch = batch?;
                let data = Data::Records { repeat: 1, children: std::mem::take(&mut batch.columns) };
                let values = Vector { dtype: dtype.clone(), len: batch.len, na: None, data, labels: None };
                Ok(DecodedRows { schema: schema.clone(), values, batch, source: source.clone() })
            })
        });
        or_its_error(decoded)
    }

    /// The rows one by one, each as a value for each column.
    pub fn iter_rows(&self) -> impl Iterator<Item = Result<Vec<Value>>> + Send + use<> {
        self.each_row(|rows, row| rows.vectors().iter().map(|values| values.value(row)).collect())
    }

    pub(super) fn each_row<T>(
        &self,
        read: fn(&DecodedRows, usize) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T> {
        let (mut batches, mut current, mut unread) = (self.decode(), None, 0..0);
        std::iter::from_fn(move || {
            loop {
                if let Some((rows, row)) = current.as_ref().zip(unread.next()) {
                    return Some(read(rows, row));
                }
                match batches.next()? {
                    Ok(rows) => (unread, current) = (0..rows.len(), Some(rows)),
                    Err(error) => return Some(Err(error)),
                }
            }
        })
    }
}

/// The items, or else the failure to start on them as the only one.
fn or_its_error<T>(items: Result<impl Iterator<Item = Result<T>>>) -> impl Iterator<Item = Result<T>> {
    let (mut items, mut error) = match items {
        Ok(items) => (Some(items), None),
        Err(error) => (None, Some(error)),
    };
    std::iter::from_fn(move || error.take().map(Err).or_else(|| items.as_mut()?.next()))
}

impl Frame {
    /// Every row, as [`Frame::row`] gives it, but decoded a row group at a time.
    pub fn iter_rows(&self) -> impl Iterator<Item = Result<Vec<Value>>> + Send + use<> {
        self.scan().iter_rows()
    }
}

impl Column {
    /// Every value, as [`Column::get`] gives it, but decoded a row group at a time.
    pub fn iter<T: Element>(&self) -> impl Iterator<Item = Result<Option<T>>> + Send + use<T> {
        let labels = wants_labels::<T>(self.dtype()).map_err(|error| self.locate_error(error));
        let read: fn(&DecodedRows, usize) -> Result<Option<T>> = match labels {
            Ok(true) => |rows, row| {
                let values = &rows.vectors()[0];
                (!values.is_na(row)).then(|| T::from_stored(values.text_at(row)?.as_bytes())).transpose()
            },
            _ => |rows, row| rows.vectors()[0].stored(row).map(T::from_stored).transpose(),
        };
        or_its_error(labels.and_then(|_| self.to_frame()).map(|frame| frame.scan().each_row(read)))
    }
}

impl DecodedRows {
    /// The number of rows, which is never 0.
    #[expect(clippy::len_without_is_empty, reason = "it never is")]
    pub fn len(&self) -> usize {
        self.values.len
    }

    /// The scan's columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of each row in its table.
    pub fn row_numbers(&self) -> Vec<u64> {
        self.batch.row_numbers()
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Result<DecodedColumn<'_>> {
        let position = self.schema.index_of(name).map_err(|error| self.source.locate_error(error))?;
        Ok(DecodedColumn { name: self.schema.fields()[position].name(), values: &self.vectors()[position] })
    }

    /// As [`Scan::rows_as`], for a type that may borrow `&str` and `&[u8]` from these rows.
    pub fn rows_as<'a, T: Deserialize<'a>>(&'a self) -> impl ExactSizeIterator<Item = Result<T>> {
        (0..self.len()).map(|row| self.row_as(row))
    }

    pub(super) fn row_as<'a, T: Deserialize<'a>>(&'a self, row: usize) -> Result<T> {
        read_row(&self.values, row).map_err(|error| self.source.locate_error(error.at_row(self.row_numbers()[row])))
    }

    fn vectors(&self) -> &[Vector<'static>] {
        if let Data::Records { children, .. } = &self.values.data { children } else { &[] }
    }
}

impl<'a> DecodedColumn<'a> {
    /// The values of a fixed-width type, or the codes of a categorical. What lies under an NA means nothing.
    pub fn as_slice<T: Native + CheckedBitPattern>(self) -> Result<&'a [T]> {
        let cast = |()| bytemuck::checked::try_cast_slice(self.values.fixed_bytes()).map_err(Error::corrupt);
        T::check(&self.values.dtype).and_then(cast).map_err(|error| error.in_column(self.name))
    }

    /// A bit for each row, set if it is NA. Without a mask, none is.
    pub fn na_mask(self) -> Option<&'a BitSlice<u64>> {
        self.values.na.as_deref()
    }

    /// The text or the label of each row, borrowed, with `None` for NA.
    pub fn strs(self) -> Result<Vec<Option<&'a str>>> {
        let text = |row| (!self.values.is_na(row)).then(|| self.values.text_at(row)).transpose();
        let texts = wants_labels::<String>(&self.values.dtype).and_then(|_| (0..self.values.len).map(text).collect());
        texts.map_err(|error| error.in_column(self.name))
    }

    /// Every value, of any type.
    pub fn values(self) -> Result<Vec<Value>> {
        self.values.values().map_err(|error| error.in_column(self.name))
    }
}

impl fmt::Debug for DecodedRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DecodedRows").field("schema", &self.schema).field("len", &self.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for DecodedColumn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DecodedColumn({:?}: {}, {} rows)", self.name, self.values.dtype, self.values.len)
    }
}
