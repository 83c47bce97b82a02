//! Turns a struct, a map or a tuple into one cell for each column.

use std::mem::{replace, take};

use serde::ser::Impossible;
use serde::{Serialize, ser};

use super::Failure;
use super::to_value::{Slot, reshape, value_of};
use crate::frame::cell_value;
use crate::frame::conform::missing_column;
use crate::{DType, Error, Schema, Value};

type Result<T = ()> = std::result::Result<T, Failure>;

/// The cells of one row after another, each of its column's type. A categorical's is its label.
pub(crate) struct RowCells {
    schema: Schema,
    cells: Vec<Value>,
    /// Which columns the row has.
    given: Vec<bool>,
    /// The column that is likely to come next.
    next: usize,
}

impl RowCells {
    pub(crate) fn new(schema: &Schema) -> Self {
        Self { schema: schema.clone(), cells: vec![Value::Na; schema.len()], given: vec![false; schema.len()], next: 0 }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The cells of a row, with NA in the nullable columns that it lacks.
    pub(crate) fn of(&mut self, row: &(impl Serialize + ?Sized)) -> crate::Result<&[Value]> {
        self.of_part(row)?;
        for column in (0..self.cells.len()).filter(|&column| !self.given[column]) {
            let field = &self.schema.fields()[column];
            if !field.is_nullable() {
                return Err(missing_column(field));
            }
            self.cells[column] = Value::Na;
        }
        Ok(&self.cells)
    }

    /// The cells of a row that may lack any column, and which of them it has.
    pub(crate) fn of_part(&mut self, row: &(impl Serialize + ?Sized)) -> crate::Result<(&[Value], &[bool])> {
        self.given.fill(false);
        self.next = 0;
        row.serialize(&mut *self)?;
        Ok((&self.cells, &self.given))
    }

    #[inline]
    fn seek(&mut self, name: &str) -> Result {
        if self.schema.fields().get(self.next).is_none_or(|field| field.name() != name) {
            self.next = self.schema.index_of(name)?;
        }
        Ok(())
    }

    #[inline]
    fn put(&mut self, value: &(impl Serialize + ?Sized)) -> Result {
        let column = self.next;
        self.next += 1;
        let Some(cell) = self.cells.get_mut(column) else { return Err(self.wrong_length("more")) };
        let written = value.serialize(Slot(cell)).and_then(|()| self.cast(column));
        written.map_err(|failure| failure.in_field(self.schema.fields()[column].name()))
    }

    #[inline]
    fn cast(&mut self, column: usize) -> Result {
        let (field, cell) = (&self.schema.fields()[column], &mut self.cells[column]);
        if replace(&mut self.given[column], true) {
            return Err(Error::invalid("the row has this field twice").into());
        }
        let is_ready = match (&*cell, field.dtype()) {
            (Value::Na, _) => field.is_nullable(),
            (Value::U32(_), DType::Categorical) => false,
            (value, dtype) => value.is_plainly(dtype) && field.subtype().is_none(),
        };
        if !is_ready {
            *cell = cell_value(field, reshape(take(cell), field.dtype())?, None)?;
        }
        Ok(())
    }

    fn wrong_length(&self, how: &str) -> Failure {
        Error::invalid(format_args!("a row has {how} values than the {} columns", self.cells.len())).into()
    }
}

fn not_a_row<T>(found: &str) -> Result<T> {
    Err(Error::wrong_type("a struct, a map or a tuple as a row", found).into())
}

macro_rules! refuse {
    ($($method:ident($($type:ty),*) $found:literal),* $(,)?) => {$(
        fn $method(self, $(_: $type),*) -> Result {
            not_a_row($found)
        }
    )*};
}

impl ser::Serializer for &mut RowCells {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Impossible<(), Failure>;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Impossible<(), Failure>;

    refuse! {
        serialize_bool(bool) "a boolean", serialize_f32(f32) "a float", serialize_f64(f64) "a float",
        serialize_i8(i8) "an integer", serialize_i16(i16) "an integer", serialize_i32(i32) "an integer",
        serialize_i64(i64) "an integer", serialize_u8(u8) "an integer", serialize_u16(u16) "an integer",
        serialize_u32(u32) "an integer", serialize_u64(u64) "an integer", serialize_char(char) "text",
        serialize_str(&str) "text", serialize_bytes(&[u8]) "bytes", serialize_none() "None", serialize_unit() "()",
        serialize_unit_struct(&'static str) "a struct without fields",
        serialize_unit_variant(&'static str, u32, &'static str) "an enum",
    }

    fn serialize_some<T: Serialize + ?Sized>(self, _: &T) -> Result {
        not_a_row("an Option")
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, row: &T) -> Result {
        row.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> Result {
        not_a_row("an enum")
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self> {
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self> {
        Ok(self)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        not_a_row("an enum")
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant> {
        not_a_row("an enum")
    }
}

macro_rules! by_position {
    ($($trait:ident: $method:ident),*) => {$(
        impl ser::$trait for &mut RowCells {
            type Ok = ();
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
                self.put(value)
            }

            fn end(self) -> Result {
                if self.next == self.cells.len() { Ok(()) } else { Err(self.wrong_length("fewer")) }
            }
        }
    )*};
}

by_position!(SerializeSeq: serialize_element, SerializeTuple: serialize_element, SerializeTupleStruct: serialize_field);

impl ser::SerializeStruct for &mut RowCells {
    type Ok = ();
    type Error = Failure;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result {
        self.seek(name)?;
        self.put(value)
    }

    /// A field that is left out when it is `None` must still clear its cell in an upsert.
    fn skip_field(&mut self, name: &'static str) -> Result {
        if self.schema.position(name).is_some() { self.serialize_field(name, &()) } else { Ok(()) }
    }

    fn end(self) -> Result {
        Ok(())
    }
}

impl ser::SerializeMap for &mut RowCells {
    type Ok = ();
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        match value_of(key)? {
            Value::Utf8(name) => self.seek(&name),
            other => Err(Error::wrong_type("the name of a column", other.kind()).into()),
        }
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        self.put(value)
    }

    fn end(self) -> Result {
        Ok(())
    }
}
