//! Arrow arrays of parsed values.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::StringDictionaryBuilder;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, NullArray, make_array};
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field as ArrowField};

use crate::{DType, Error, Field, Result, TimeUnit, Value};

pub(super) fn arrow_field(field: &Field) -> ArrowField {
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => arrow_schema::TimeUnit::Second,
        TimeUnit::Millisecond => arrow_schema::TimeUnit::Millisecond,
        TimeUnit::Microsecond => arrow_schema::TimeUnit::Microsecond,
        TimeUnit::Nanosecond => arrow_schema::TimeUnit::Nanosecond,
    };
    let pair = |part| DataType::FixedSizeList(Arc::new(ArrowField::new("item", part, false)), 2);
    let data_type = match field.dtype() {
        DType::Null => DataType::Null,
        DType::Bool => DataType::Boolean,
        DType::I8 => DataType::Int8,
        DType::I16 => DataType::Int16,
        DType::I32 => DataType::Int32,
        DType::I64 => DataType::Int64,
        DType::U8 => DataType::UInt8,
        DType::U16 => DataType::UInt16,
        DType::U32 => DataType::UInt32,
        DType::U64 => DataType::UInt64,
        DType::F16 => DataType::Float16,
        DType::BF16 | DType::F32 => DataType::Float32,
        DType::F64 => DataType::Float64,
        DType::Complex64 => pair(DataType::Float32),
        DType::Complex128 => pair(DataType::Float64),
        DType::Decimal128 { precision, scale } => DataType::Decimal128(*precision, *scale),
        DType::Decimal256 { precision, scale } => DataType::Decimal256(*precision, *scale),
        DType::Date => DataType::Date32,
        DType::Time(u @ (TimeUnit::Second | TimeUnit::Millisecond)) => DataType::Time32(unit(u)),
        DType::Time(u) => DataType::Time64(unit(u)),
        DType::Timestamp(u, zone) => DataType::Timestamp(unit(u), zone.clone()),
        DType::Duration(u) => DataType::Duration(unit(u)),
        DType::Interval => DataType::Interval(arrow_schema::IntervalUnit::MonthDayNano),
        DType::Uuid => DataType::FixedSizeBinary(16),
        DType::Utf8 => DataType::Utf8,
        DType::Binary => DataType::Binary,
        DType::FixedBinary(width) => DataType::FixedSizeBinary(*width as i32),
        DType::Categorical => DataType::Dictionary(DataType::UInt32.into(), DataType::Utf8.into()),
        DType::List(item) => DataType::List(arrow_field(item).into()),
        DType::FixedList(item, len) => DataType::FixedSizeList(arrow_field(item).into(), *len as i32),
        DType::Struct(fields) => DataType::Struct(fields.iter().map(arrow_field).collect()),
        DType::Map(key, value) => {
            let entries = DataType::Struct(vec![arrow_field(key), arrow_field(value)].into());
            DataType::Map(ArrowField::new("entries", entries, false).into(), false)
        }
    };
    let note = match field.dtype() {
        DType::Uuid => Some(("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())),
        DType::BF16 | DType::Complex64 | DType::Complex128 => {
            Some(("newchunk.type".to_owned(), field.dtype().to_string()))
        }
        _ => None,
    };
    ArrowField::new(field.name(), data_type, field.is_nullable()).with_metadata(HashMap::from_iter(note))
}

pub(super) fn from_arrow_error(error: ArrowError) -> Error {
    Error::invalid(error)
}

fn data_type_of(dtype: &DType) -> DataType {
    arrow_field(&Field::new("", dtype.clone())).data_type().clone()
}

/// An array of a flat type from its buffers, which are checked.
pub(super) fn flat_array(
    dtype: &DType,
    len: usize,
    nulls: Option<NullBuffer>,
    buffers: Vec<Buffer>,
) -> Result<ArrayRef> {
    let data = ArrayData::builder(data_type_of(dtype)).len(len).nulls(nulls).buffers(buffers);
    data.build().map(make_array).map_err(from_arrow_error)
}

/// An array of values that are all of `dtype`, or NA.
pub(super) fn array_of(dtype: &DType, values: &[&Value]) -> Result<ArrayRef> {
    const NA: &Value = &Value::Na;
    let data_type = data_type_of(dtype);
    let nulls = Some(values.iter().map(|value| !value.is_na()).collect::<NullBuffer>());
    let data = ArrayData::builder(data_type.clone()).len(values.len()).nulls(nulls);
    let child = |field: &Field, values: Vec<&Value>| array_of(field.dtype(), &values).map(|array| array.to_data());
    let data = match (dtype, &data_type) {
        (DType::Null, _) => return Ok(Arc::new(NullArray::new(values.len()))),
        (DType::Bool, _) => {
            let flags = values.iter().map(|value| if let Value::Bool(flag) = value { Some(*flag) } else { None });
            return Ok(Arc::new(flags.collect::<BooleanArray>()));
        }
        (DType::Categorical, _) => {
            let mut labels = StringDictionaryBuilder::<UInt32Type>::new();
            labels.extend(values.iter().map(|value| if let Value::Utf8(label) = value { Some(label) } else { None }));
            return Ok(Arc::new(labels.finish()));
        }
        (DType::Utf8 | DType::Binary, _) => {
            let pieces: Vec<&[u8]> = values.iter().map(|value| value.as_bytes().unwrap_or_default()).collect();
            data.add_buffer(offsets(pieces.iter().map(|piece| piece.len())))
                .add_buffer(Buffer::from_vec(pieces.concat()))
        }
        (DType::List(item), _) => data
            .add_buffer(offsets(values.iter().map(|value| items(value).len())))
            .add_child_data(child(item, values.iter().flat_map(|value| items(value)).collect())?),
        (DType::FixedList(item, len), _) => {
            let slots = values.iter().flat_map(|value| (0..*len as usize).map(|at| items(value).get(at).unwrap_or(NA)));
            data.add_child_data(child(item, slots.collect())?)
        }
        (DType::Struct(fields), _) => {
            let column = |(at, field)| {
                let members = values
                    .iter()
                    .map(|value| if let Value::Struct(all) = value { &all[at] as &(_, _) } else { &NO_MEMBER });
                child(field, members.map(|(_, member)| member).collect())
            };
            data.child_data(fields.iter().enumerate().map(column).collect::<Result<_>>()?)
        }
        (DType::Map(key, value), DataType::Map(pair, _)) => {
            let (keys, mapped): (Vec<_>, _) = values.iter().flat_map(|map| entries(map)).map(|(k, v)| (k, v)).unzip();
            let pairs = ArrayData::builder(pair.data_type().clone()).len(keys.len());
            let pairs = pairs.child_data(vec![child(key, keys)?, child(value, mapped)?]).build();
            data.add_buffer(offsets(values.iter().map(|map| entries(map).len())))
                .add_child_data(pairs.map_err(from_arrow_error)?)
        }
        // A complex number is a list of its two parts.
        (_, DataType::FixedSizeList(part, _)) => {
            let parts = ArrayData::builder(part.data_type().clone()).len(values.len() * 2);
            data.add_child_data(
                parts.add_buffer(fixed_bytes(dtype, &data_type, values)).build().map_err(from_arrow_error)?,
            )
        }
        _ => data.add_buffer(fixed_bytes(dtype, &data_type, values)),
    };
    data.build().map(make_array).map_err(from_arrow_error)
}

static NO_MEMBER: (String, Value) = (String::new(), Value::Na);

fn items(list: &Value) -> &[Value] {
    if let Value::List(items) = list { items } else { &[] }
}

fn entries(map: &Value) -> &[(Value, Value)] {
    if let Value::Map(entries) = map { entries } else { &[] }
}

/// A block of text is far too short to overflow these.
fn offsets(lengths: impl Iterator<Item = usize>) -> Buffer {
    arrow_buffer::OffsetBuffer::<i32>::from_lengths(lengths).into_inner().into_inner()
}

fn fixed_bytes(dtype: &DType, data_type: &DataType, values: &[&Value]) -> Buffer {
    let width = data_type.primitive_width().or(dtype.width()).unwrap_or(0);
    let mut bytes = MutableBuffer::new(values.len() * width);
    for value in values {
        match (value, value.as_bytes()) {
            (Value::BF16(value), _) => bytes.push(value.to_f32()),
            // Arrow keeps the coarser times of day in 32 bits, which are the first of ours.
            (_, Some(own)) => bytes.extend_from_slice(&own[..width]),
            (_, None) => bytes.extend_zeros(width),
        }
    }
    bytes.into()
}
