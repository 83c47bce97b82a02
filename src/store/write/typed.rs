//! Writing rows of the caller's own types.

use serde::Serialize;

use super::{Transaction, Upserted};
use crate::frame::RowCells;
use crate::{Error, Frame, FrameBuilder, Result, Schema, Value};

impl Transaction {
    /// Appends a struct or a map, whose fields match columns by name, or a tuple, whose values match them in order.
    ///
    /// Values are cast without loss, and a nullable column that the row lacks is NA. An error names the field.
    /// [`append_rows`](Self::append_rows) is several times quicker for many rows.
    ///
    /// ```
    /// # use newchunk::{Schema, Store};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("readings.nck");
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Reading {
    ///     sensor: String,
    ///     temp: f64,
    /// }
    ///
    /// let store = Store::create(&path, Schema::of::<Reading>()?)?;
    /// let mut tx = store.begin()?;
    /// tx.push(&Reading { sensor: "roof".into(), temp: 31.5 })?;
    /// assert_eq!(tx.commit()?.row_as::<Reading>(0)?.temp, 31.5);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn push(&mut self, row: &(impl Serialize + ?Sized)) -> Result<()> {
        self.check_has_columns()?;
        let kept = self.row_cells.take().filter(|cells| cells.schema() == self.schema());
        let mut cells = kept.unwrap_or_else(|| RowCells::new(self.schema()));
        self.push_cast_row(cells.of(row).map_err(|error| self.in_file(error))?)?;
        self.row_cells = Some(cells);
        Ok(())
    }

    /// As [`push`](Self::push) for each of the rows, all or none, in bounded memory. An error counts rows from the
    /// first of these.
    pub fn append_rows(&mut self, rows: impl IntoIterator<Item: Serialize>) -> Result<()> {
        self.appending(|appender| {
            let tx = &appender.transaction;
            let mut builder = tx.builder_for(&tx.state.table)?.leaving_few_rows_plain();
            builder.append_typed(rows, &mut |builder| {
                builder.drain_any()?.map_or(Ok(()), |done| appender.append(&done))
            })?;
            appender.append(&builder.finish()?)
        })
    }

    /// As [`upsert`](Self::upsert), for rows as [`push`](Self::push) takes them. They must all have the same fields, and
    /// an update leaves the other columns as they are.
    pub fn upsert_rows(&mut self, rows: impl IntoIterator<Item: Serialize>, on: &[&str]) -> Result<Upserted> {
        let frame = frame_of_fields(self.schema(), rows).map_err(|error| self.in_file(error))?;
        self.upsert(&frame, on)
    }
}

/// A frame of those columns of `schema` that the rows have.
fn frame_of_fields(schema: &Schema, rows: impl IntoIterator<Item: Serialize>) -> Result<Frame> {
    let (mut cells, mut rows) = (RowCells::new(schema), rows.into_iter().peekable());
    let Some(first) = rows.peek() else { return Ok(Frame::empty(schema.clone())) };
    let wanted = cells.of_part(first).map_err(|error| error.at_row(0))?.1.to_vec();
    let columns = Vec::from_iter((0..schema.len()).filter(|&column| wanted[column]));
    let fields = columns.iter().map(|&column| schema.fields()[column].clone());
    let mut builder = FrameBuilder::new(Schema::new(fields)?);
    for row in rows {
        let (values, given) = cells.of_part(&row).map_err(|error| error.at_row(builder.len()))?;
        if let Some(column) = (0..schema.len()).find(|&column| given[column] != wanted[column]) {
            let differs = Error::invalid("only some of the rows to upsert have this field");
            return Err(differs.in_column(schema.fields()[column].name()).at_row(builder.len()));
        }
        builder.push_cast_row(&columns.iter().map(|&column| values[column].clone()).collect::<Vec<Value>>())?;
    }
    builder.leaving_few_rows_plain().finish()
}
