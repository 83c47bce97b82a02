//! The builder of a single column.

use super::FrameBuilder;
use crate::chunk::CompressOptions;
use crate::frame::Column;
use crate::vector::Vector;
use crate::{DType, Field, Native, Result, Schema, Value};

/// Builds a [`Column`] from values and slices. It cuts and compresses as a [`FrameBuilder`] does.
///
/// ```
/// use newchunk::{ColumnBuilder, DType, Field};
///
/// let mut builder = ColumnBuilder::new(Field::new("x", DType::I64))?;
/// builder.extend_from_slice(&[1i64, 2, 3])?;
/// builder.push_na()?;
/// assert_eq!(builder.finish()?.to_vec::<i64>()?, [Some(1), Some(2), Some(3), None]);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug)]
pub struct ColumnBuilder(FrameBuilder);

impl ColumnBuilder {
    /// An empty builder. A type whose parameters are out of bounds is an error.
    pub fn new(field: Field) -> Result<Self> {
        Ok(Self(FrameBuilder::new(Schema::keeping_ids(vec![field])?)))
    }

    /// Compresses with these options.
    #[must_use]
    pub fn with_options(self, options: CompressOptions) -> Self {
        Self(self.0.with_options(options))
    }

    /// Ends chunks at this many rows, from 1 to [`MAX_CHUNK_ROWS`](crate::limits::MAX_CHUNK_ROWS).
    pub fn with_group_rows(self, group_rows: usize) -> Result<Self> {
        self.0.with_group_rows(group_rows).map(Self)
    }

    /// The number of rows so far.
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    /// Whether there are no rows yet.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends a value, cast without loss. A refused value changes nothing.
    pub fn push(&mut self, value: impl Into<Value>) -> Result<()> {
        self.0.push_row(&[value.into()])
    }

    /// Appends an NA.
    pub fn push_na(&mut self) -> Result<()> {
        self.push(Value::Na)
    }

    /// Appends values, cast without loss. If one is refused, none is appended.
    pub fn extend_from_slice<T: Native>(&mut self, values: &[T]) -> Result<()> {
        let dtype = match self.0.schema().fields()[0].dtype() {
            // Digits must be checked against the precision, and codes against the labels.
            DType::Decimal128 { .. } | DType::Decimal256 { .. } | DType::Categorical => {
                let field = &self.0.schema().fields()[0];
                let values: Vec<Value> = values.iter().map(|&value| value.into_value(field.dtype())).collect();
                let vector = Vector::from_values(field.dtype(), &values).map_err(|error| {
                    crate::frame::conform::move_row(error, |row| self.len() + row).in_column(field.name())
                })?;
                return self.extend(vector);
            }
            dtype if T::reads(dtype) => dtype.clone(),
            _ => T::dtype(),
        };
        self.extend(Vector::of_fixed(&dtype, values.len(), bytemuck::cast_slice(values)))
    }

    pub(crate) fn extend(&mut self, vector: Vector<'_>) -> Result<()> {
        self.0.extend(&[vector])
    }

    /// Ends the current chunk here, even if it is empty.
    pub fn end_group(&mut self) -> Result<()> {
        self.0.end_group()
    }

    /// Compresses the rest. Empty chunks at the end are dropped.
    pub fn finish(self) -> Result<Column> {
        Ok(self.0.finish()?.column_at(0))
    }
}

impl Column {
    /// A nullable column of the type that `T` stands for.
    pub fn from_slice<T: Native>(name: impl AsRef<str>, values: &[T]) -> Result<Self> {
        let mut builder = ColumnBuilder::new(Field::new(name, T::dtype()))?;
        builder.extend_from_slice(values)?;
        builder.finish()
    }

    /// A column of any type, from values that are cast to it without loss.
    pub fn from_values<V: Into<Value>>(field: Field, values: impl IntoIterator<Item = V>) -> Result<Self> {
        let mut builder = ColumnBuilder::new(field)?;
        values.into_iter().try_for_each(|value| builder.push(value))?;
        builder.finish()
    }
}
