//! Rows of the caller's own types, on their way into a builder.

use serde::{Deserialize, Serialize};

use super::FrameBuilder;
use crate::frame::{Frame, RowCells};
use crate::{Result, Value};

impl FrameBuilder {
    /// Appends a struct or a map, whose fields match columns by name, or a tuple, whose values match them in order.
    ///
    /// Values are cast without loss, and a nullable column that the row lacks is NA. A refused row changes nothing.
    pub fn push(&mut self, row: &(impl Serialize + ?Sized)) -> Result<()> {
        self.append_typed([row], &mut |_| Ok(()))
    }

    /// As [`FrameBuilder::push`] for each row. `at_group_end` may take the groups that are done.
    pub(crate) fn append_typed(
        &mut self,
        rows: impl IntoIterator<Item: Serialize>,
        at_group_end: &mut dyn FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut cells = RowCells::new(&self.schema);
        for row in rows {
            self.push_cast_row(cells.of(&row).map_err(|error| error.at_row(self.len))?)?;
            if self.open.len == 0 {
                at_group_end(self)?;
            }
        }
        Ok(())
    }

    /// Appends a value for each column that has that column's type. A categorical's is its label.
    pub(crate) fn push_cast_row(&mut self, cells: &[Value]) -> Result<()> {
        let mut columns = self.open.columns.iter_mut().zip(&mut self.labels).zip(cells).enumerate();
        let pushed = columns.try_for_each(|(position, ((column, labels), cell))| {
            let pushed = match (labels, cell) {
                (Some(labels), Value::Utf8(label)) => {
                    labels.intern(label).and_then(|code| column.push_stored(Some(&code.to_le_bytes())))
                }
                _ => column.push_exact(cell),
            };
            pushed.map_err(|error| error.in_column(self.schema.fields()[position].name()))
        });
        self.end_row(pushed)
    }

    /// Takes out the groups that have been compressed so far, if there are any.
    pub(crate) fn drain_any(&mut self) -> Result<Option<Frame>> {
        (!self.done.is_empty()).then(|| self.drain()).transpose()
    }
}

impl Frame {
    /// A frame of structs, with the columns of [`Schema::of`](crate::Schema::of) their type.
    ///
    /// ```
    /// #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    /// struct Reading {
    ///     sensor: String,
    ///     temp: Option<f64>,
    /// }
    ///
    /// let frame = newchunk::Frame::from_rows([Reading { sensor: "roof".into(), temp: None }])?;
    /// assert_eq!(frame.row_as::<Reading>(0)?, Reading { sensor: "roof".into(), temp: None });
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn from_rows<'de, T: Serialize + Deserialize<'de>>(rows: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut builder = FrameBuilder::new(crate::Schema::of::<T>()?);
        builder.append_typed(rows, &mut |_| Ok(()))?;
        builder.finish()
    }
}
