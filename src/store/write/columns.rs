//! Adding, replacing, casting, dropping and renaming columns. Each ends in a checkpoint, which writes the new schema.

use std::sync::Arc;

use super::Transaction;
use super::split::{splits_for, splits_for_size};
use crate::frame::{Piece, cell_value};
use crate::limits::MAX_IDS;
use crate::store::state::StoredColumn;
use crate::threads::{Effort, try_map};
use crate::vector::{Labels, Vector};
use crate::{Column, CompressOptions, DType, Error, Field, Frame, Result, Schema, Value};

impl Transaction {
    /// Adds a column after the others, with a value for each row, cast to the field's type if that loses nothing.
    pub fn add_column(&mut self, field: Field, values: &Column) -> Result<()> {
        self.atomically(|tx| {
            tx.check_row_numbers()?;
            let values = values.clone().with_name(field.name());
            match tx.push_field(field)? {
                0 => tx.append(&Frame::new([values])?),
                column => tx.write_column(column, &values),
            }
        })
    }

    /// Adds a column after the others, with the same value, or NA, in every row.
    pub fn add_filled_column(&mut self, field: Field, value: impl Into<Value>) -> Result<()> {
        let value =
            cell_value(&field, value.into(), None).map_err(|error| self.in_file(error.in_column(field.name())))?;
        self.atomically(|tx| {
            let (dtype, column) = (field.dtype().clone(), tx.push_field(field)?);
            let (value, mut one) = (tx.encode_label(column, value)?, Vector::without_labels(&dtype));
            one.push_exact(&value)?;
            tx.split_groups(&splits_for_size(&tx.state.table.layout, one.byte_len()), column)?;
            let layout = tx.state.table.layout.clone();
            for (group, rows) in layout.groups().iter().enumerate() {
                tx.report(layout.start(group), layout.len())?;
                let piece = Piece::filled(&dtype, &value, rows.stored() as usize, tx.compression())?;
                tx.write_pieces(vec![(column, group, tx.pack(column, &piece)?)])?;
            }
            Ok(())
        })
    }

    /// Replaces every value of a column. It takes the type of the new values, and keeps its place, id and metadata.
    pub fn replace_column(&mut self, name: &str, values: &Column) -> Result<()> {
        self.atomically(|tx| {
            tx.check_row_numbers()?;
            tx.seal_tail()?;
            let column = tx.position(name)?;
            tx.rewrite_column(column, values)?;
            if tx.is_in_key(column) { tx.check_all_keys() } else { Ok(()) }
        })
    }

    /// Changes a column's type, if every value survives, by the rules of [`Column::cast`].
    pub fn cast_column(&mut self, name: &str, dtype: DType) -> Result<()> {
        self.cast_column_by(name, dtype, Column::cast)
    }

    /// As [`cast_column`](Self::cast_column), where a float type, or a list of one, takes the nearest value that it
    /// can hold. A number beyond its range is still refused.
    pub fn cast_column_rounding(&mut self, name: &str, dtype: DType) -> Result<()> {
        self.cast_column_by(name, dtype, Column::cast_rounding)
    }

    fn cast_column_by(&mut self, name: &str, dtype: DType, cast: fn(&Column, &DType) -> Result<Column>) -> Result<()> {
        let column = self.position(name)?;
        let field = &self.schema().fields()[column];
        if *field.dtype() == dtype {
            // As any cast does, this forgets that the numbers were periods, say.
            let is_plain = field.note().is_empty() || dtype == DType::Categorical;
            return if is_plain { Ok(()) } else { self.change_field(column, |field| field.with_note(Vec::new())) };
        }
        self.atomically(|tx| {
            tx.seal_tail()?;
            tx.rewrite_column(column, &cast(&Column::from_source(tx.source(), column), &dtype)?)
        })
    }

    /// Gives a column this field of its name, whose type must hold its values.
    pub(crate) fn widen_column(&mut self, wider: Field) -> Result<()> {
        self.seal_tail()?;
        let column = self.position(wider.name())?;
        let (values, dtype) = (Column::from_source(self.source(), column), wider.dtype().clone());
        self.change_field(column, |field| wider.with_id(field.id()).with_preset(field.preset()))?;
        if *values.dtype() == dtype {
            return Ok(());
        }
        self.clear_column(column);
        self.write_column(column, &values)
    }

    /// Removes a column, which must not be the only one or in the key. Its bytes stay in the file until a compaction.
    pub fn drop_column(&mut self, name: &str) -> Result<()> {
        let (column, mut fields) = (self.position(name)?, self.schema().fields().to_vec());
        if fields.len() == 1 {
            return Err(self.state.table.blame(column)(Error::invalid("a table's only column cannot be dropped")));
        }
        if self.is_in_key(column) {
            let message = "a column of the key cannot be dropped; change or drop the key first";
            return Err(self.state.table.blame(column)(Error::invalid(message)));
        }
        fields.remove(column);
        let schema = self.schema_of(fields)?;
        self.clear_column(column);
        Arc::make_mut(&mut self.state.table.columns).remove(column);
        self.state.table.indexes = self.state.table.indexes.without(column).into();
        self.set_schema(schema);
        Ok(())
    }

    /// Gives a column another name.
    pub fn rename_column(&mut self, name: &str, new_name: &str) -> Result<()> {
        let table = self.schema().clone();
        self.change_field(self.position(name)?, |field| field.renamed_in(&table, new_name))
    }

    /// Gives an empty table its columns, which keep their ids.
    pub(in crate::store) fn start_table(&mut self, schema: Schema) {
        let table = &mut self.state.table;
        table.columns = Arc::new(vec![StoredColumn::default(); schema.len()]);
        table.next_id = schema.fields().iter().map(|field| field.id().saturating_add(1)).max().unwrap_or(0);
        self.set_schema(schema);
    }

    fn schema_of(&self, fields: Vec<Field>) -> Result<Schema> {
        let schema = Schema::keeping_ids(fields).map_err(|error| self.in_file(error))?;
        Ok(schema.with_metadata(self.schema().metadata().clone()))
    }

    pub(super) fn set_schema(&mut self, schema: Schema) {
        let old = self.state.table.schema_extent.take().unwrap_or_default();
        self.count_bytes(0, old.len.into());
        (self.state.table.schema, self.needs_checkpoint) = (schema, true);
    }

    fn change_field(&mut self, column: usize, change: impl FnOnce(Field) -> Field) -> Result<()> {
        let mut fields = self.schema().fields().to_vec();
        fields[column] = change(fields[column].clone());
        let schema = self.schema_of(fields)?;
        self.state.table.indexes.check_types(&schema).map_err(|error| self.in_file(error))?;
        self.set_schema(schema);
        Ok(())
    }

    /// Adds a column that has no pieces yet.
    fn push_field(&mut self, field: Field) -> Result<usize> {
        self.state.check_table()?;
        let id = self.state.table.next_id;
        Error::check_limit("the number of columns ever added", id, MAX_IDS)?;
        let schema = self.schema_of([self.schema().fields(), &[field.added_to(self.schema()).with_id(id)]].concat())?;
        self.seal_tail()?;
        self.set_schema(schema);
        self.state.table.next_id += 1;
        Arc::make_mut(&mut self.state.table.columns).push(StoredColumn::default());
        Ok(self.schema().len() - 1)
    }

    /// Forgets a column's pieces and labels. This works on a damaged column too.
    pub(super) fn clear_column(&mut self, column: usize) {
        self.count_bytes(0, self.state.table.column_bytes_from(column, 0));
        Arc::make_mut(&mut self.state.table.columns)[column] = StoredColumn::default();
    }

    fn rewrite_column(&mut self, column: usize, values: &Column) -> Result<()> {
        self.change_field(column, |field| field.with_type_of(values.field()))?;
        self.clear_column(column);
        self.write_column(column, values)
    }

    /// Values in a column's type, with codes that continue `labels`. New labels are stored.
    pub(super) fn conform_column(
        &mut self,
        column: usize,
        values: &Column,
        labels: Option<Labels>,
        options: &CompressOptions,
    ) -> Result<Column> {
        let field = &self.schema().fields()[column];
        let values = values.clone().with_name(field.name()).conform(field, labels, options)?;
        if self.state.table.is_categorical(column) {
            self.extend_labels(column, values.label_set()?)?;
        }
        Ok(values)
    }

    /// Writes every piece of a column that has none.
    pub(super) fn write_column(&mut self, column: usize, values: &Column) -> Result<()> {
        let layout = self.state.table.layout.clone();
        if values.len() != layout.len() {
            let message = format!("{} values were given for {} rows", values.len(), layout.len());
            return Err(self.state.table.blame(column)(Error::invalid(message)));
        }
        self.report(0, layout.len())?;
        let labels = self.state.table.is_categorical(column).then(Labels::default);
        let values = self.conform_column(column, values, labels, &self.compression().clone())?;
        self.split_groups(&splits_for(&layout, &values)?, column)?;
        let layout = self.state.table.layout.clone();
        let values = values.aligned(&layout, self.compression())?;
        let encode = |group| Ok((column, group, self.pack(column, &values.piece(group)?)?));
        self.write_pieces(try_map(0..layout.groups().len(), Effort::Unknown, &encode)?)
    }
}
