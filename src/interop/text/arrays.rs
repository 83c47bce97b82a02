//! Arrow arrays of parsed values.

use std::sync::Arc;

use arrow_array::builder::StringDictionaryBuilder;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::frame::Vector;
use crate::interop::arrow::{plain_array, plain_field};
use crate::{DType, Error, Field, Result, Value};

pub(super) fn arrow_field(field: &Field) -> Result<arrow_schema::Field> {
    match field.dtype() {
        DType::Categorical => {
            Ok(arrow_schema::Field::new_dictionary(field.name(), DataType::UInt32, DataType::Utf8, true))
        }
        _ => plain_field(field),
    }
}

/// An array of a flat type from its buffers, which are checked.
pub(super) fn flat_array(
    dtype: &DType,
    len: usize,
    nulls: Option<NullBuffer>,
    buffers: Vec<Buffer>,
) -> Result<ArrayRef> {
    let data_type = plain_field(&Field::new("", dtype.clone()))?.data_type().clone();
    ArrayData::builder(data_type).len(len).nulls(nulls).buffers(buffers).build().map(make_array).map_err(Error::invalid)
}

/// An array of values that are all of `dtype`, or NA.
pub(super) fn array_of(dtype: &DType, values: &mut dyn Iterator<Item = Value>) -> Result<ArrayRef> {
    if *dtype == DType::Categorical {
        let mut labels = StringDictionaryBuilder::<UInt32Type>::new();
        labels.extend(values.map(|value| if let Value::Utf8(label) = value { Some(label) } else { None }));
        return Ok(Arc::new(labels.finish()));
    }
    let mut vector = Vector::new(dtype);
    for value in values {
        vector.push(value)?;
    }
    plain_array(vector)
}
