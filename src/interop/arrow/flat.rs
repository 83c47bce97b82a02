//! Arrow arrays of the flat types, which adopt the buffers that the values were decoded into.

use std::sync::Arc;

use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeBinaryArray, FixedSizeListArray, GenericByteArray, NullArray,
    OffsetSizeTrait, PrimitiveArray, downcast_primitive,
};
use arrow_buffer::{ArrowNativeType, Buffer, IntervalDayTime, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, IntervalUnit, TimeUnit as ArrowUnit};
use bytemuck::Pod;

use super::borrow::NANOS_PER_MILLI;
use super::{bits, views};
use crate::frame::ChunkRows;
use crate::vector::FixedBuf;
use crate::{DType, Error, Interval, Result, TimeUnit, Value};

const MILLIS_PER_DAY: i64 = 86_400_000;

pub(super) fn buffer(lanes: FixedBuf<'_>) -> Buffer {
    match lanes {
        // The pointer of an empty vector is aligned only for its own lane.
        lanes if lanes.bytes().is_empty() => Buffer::from_vec(Vec::<u128>::new()),
        FixedBuf::Borrowed(bytes) => Buffer::from_slice_ref(bytes),
        FixedBuf::U8(lanes) => Buffer::from_vec(lanes),
        FixedBuf::U16(lanes) => Buffer::from_vec(lanes),
        FixedBuf::U32(lanes) => Buffer::from_vec(lanes),
        FixedBuf::U64(lanes) => Buffer::from_vec(lanes),
        FixedBuf::U128(lanes) => Buffer::from_vec(lanes),
    }
}

/// An array of `len` fixed-width values.
pub(super) fn fixed(
    data_type: &DataType,
    dtype: &DType,
    lanes: FixedBuf<'_>,
    len: usize,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    use DataType as A;
    let values = match narrowed(data_type, dtype, lanes.bytes())? {
        Some(values) => values,
        None => buffer(lanes),
    };
    match data_type {
        A::Null => Ok(Arc::new(NullArray::new(len))),
        A::Boolean => Ok(Arc::new(BooleanArray::new(bits::pack(&values), nulls))),
        A::FixedSizeBinary(width) => Ok(Arc::new(FixedSizeBinaryArray::try_new_with_len(*width, values, nulls, len)?)),
        A::FixedSizeList(part, size) => {
            let parts = primitive(part.data_type(), values, None)?;
            Ok(Arc::new(FixedSizeListArray::try_new(part.clone(), *size, parts, nulls)?))
        }
        _ => primitive(data_type, values, nulls),
    }
}

/// A `Decimal64` array whose values are never decoded to 128 bits, if the chunk allows that.
pub(super) fn narrow_decimals(
    data_type: &DataType,
    ChunkRows { chunk, rows, patches }: ChunkRows<'_>,
) -> Result<Option<ArrayRef>> {
    let Some(mut digits) = chunk.read_narrow_digits(rows)? else { return Ok(None) };
    let mut na = chunk.read_na(rows)?;
    if let Some(patches) = patches {
        patches.lay_over_na(&mut na, rows.len());
        for (index, &place) in patches.places.iter().enumerate() {
            let wide: i128 = patches.values.stored(index).map_or(0, bytemuck::pod_read_unaligned);
            let Ok(narrow) = wide.try_into() else { return Ok(None) };
            digits[place as usize] = narrow;
        }
    }
    primitive(data_type, Buffer::from_vec(digits), na.and_then(bits::validity)).map(Some)
}

pub(super) fn primitive(data_type: &DataType, values: Buffer, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    fn typed<T: ArrowPrimitiveType>(
        data_type: &DataType,
        values: Buffer,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let aligned = values.as_ptr().cast::<T::Native>().is_aligned();
        let values = if aligned { values } else { Buffer::from_slice_ref(values.as_slice()) };
        Ok(Arc::new(PrimitiveArray::<T>::try_new(values.into(), nulls)?.with_data_type(data_type.clone())))
    }
    macro_rules! of_type {
        ($type:ty) => {
            typed::<$type>(data_type, values, nulls)
        };
    }
    downcast_primitive! {
        data_type => (of_type),
        other => Err(Error::wrong_type("a primitive type", other)),
    }
}

/// The values of an Arrow type whose layout is not that of `dtype`, or `None` if the two agree.
fn narrowed(data_type: &DataType, dtype: &DType, bytes: &[u8]) -> Result<Option<Buffer>> {
    use DataType as A;
    let convert = Converter { data_type, dtype, bytes };
    let millis = |span: Interval| exactly(span.nanos, NANOS_PER_MILLI);
    Ok(Some(match (data_type, dtype) {
        (A::Float32, DType::BF16) => convert.each(|half: u16| Some(u32::from(half) << 16))?,
        (A::Decimal32(..), _) => convert.each(|digits: i128| i32::try_from(digits).ok())?,
        (A::Decimal64(..), _) => convert.each(|digits: i128| i64::try_from(digits).ok())?,
        (A::Time32(ArrowUnit::Millisecond), DType::Time(TimeUnit::Second)) => {
            convert.each(|seconds: i64| i32::try_from(seconds.checked_mul(1000)?).ok())?
        }
        (A::Time32(_), _) => convert.each(|ticks: i64| i32::try_from(ticks).ok())?,
        (A::Timestamp(ArrowUnit::Millisecond, _), DType::Timestamp(TimeUnit::Second, _)) => {
            convert.each(|seconds: i64| seconds.checked_mul(1000))?
        }
        (A::Date32, DType::Timestamp(..)) => convert.each(|millis: i64| exactly(millis, MILLIS_PER_DAY))?,
        (A::Interval(IntervalUnit::YearMonth), _) => {
            convert.each(|span: Interval| (span.days == 0 && span.nanos == 0).then_some(span.months))?
        }
        (A::Interval(IntervalUnit::DayTime), _) => convert
            .each(|span: Interval| Some(IntervalDayTime::new(span.days, millis(span)?)).filter(|_| span.months == 0))?,
        (A::FixedSizeBinary(_), DType::Interval) => {
            // Parquet's milliseconds are unsigned.
            let parts = convert.collect(|span: Interval| {
                let millis =
                    u32::try_from(span.nanos / NANOS_PER_MILLI).ok().filter(|_| span.nanos % NANOS_PER_MILLI == 0)?;
                Some([span.months, span.days, millis.cast_signed()])
            })?;
            Buffer::from_vec(parts.into_flattened())
        }
        _ => return Ok(None),
    }))
}

fn exactly(ticks: i64, per_unit: i64) -> Option<i32> {
    i32::try_from(ticks / per_unit).ok().filter(|_| ticks % per_unit == 0)
}

struct Converter<'a> {
    data_type: &'a DataType,
    dtype: &'a DType,
    bytes: &'a [u8],
}

impl Converter<'_> {
    fn each<T: Pod, U: ArrowNativeType>(&self, convert: impl Fn(T) -> Option<U>) -> Result<Buffer> {
        self.collect(convert).map(Buffer::from_vec)
    }

    fn collect<T: Pod, U>(&self, convert: impl Fn(T) -> Option<U>) -> Result<Vec<U>> {
        let mut converted = Vec::with_capacity(self.bytes.len() / size_of::<T>());
        for bytes in self.bytes.chunks_exact(size_of::<T>()) {
            match convert(bytemuck::pod_read_unaligned(bytes)) {
                Some(value) => converted.push(value),
                None => {
                    let value = Value::from_bytes(self.dtype, bytes)?;
                    return Err(Error::lossy(value, format_args!("Arrow's {}", self.data_type)));
                }
            }
        }
        Ok(converted)
    }
}

/// An array of text or bytes.
///
/// # Safety
/// The offsets must not be empty, must ascend and must end inside `data`. For a text type, each value must be UTF-8.
pub(super) unsafe fn bytes(
    data_type: &DataType,
    offsets: Vec<u32>,
    data: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    Error::check_limit("the number of bytes in a column of one batch", data.len(), i32::MAX)?;
    // SAFETY: the caller's promises are those that each of these asks for, and the offsets fit an `i32`.
    unsafe {
        Ok(match data_type {
            DataType::Utf8 => byte_array::<Utf8Type>(offsets, data, nulls),
            DataType::LargeUtf8 => byte_array::<LargeUtf8Type>(offsets, data, nulls),
            DataType::Binary => byte_array::<BinaryType>(offsets, data, nulls),
            DataType::LargeBinary => byte_array::<LargeBinaryType>(offsets, data, nulls),
            DataType::Utf8View | DataType::BinaryView => views::of_values(data_type, &offsets, data, nulls),
            other => return Err(Error::wrong_type("a type of text or bytes", other)),
        })
    }
}

/// # Safety
/// As for [`bytes`], and the offsets must fit an `i32`.
unsafe fn byte_array<T: ByteArrayType>(offsets: Vec<u32>, data: Vec<u8>, nulls: Option<NullBuffer>) -> ArrayRef {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() + 1 == offsets.len()));
    // SAFETY: the mask has one bit for each value, and the caller promises the rest of what `try_new` would check.
    unsafe {
        let offsets = OffsetBuffer::new_unchecked(widened(offsets));
        Arc::new(GenericByteArray::<T>::new_unchecked(offsets, Buffer::from_vec(data), nulls))
    }
}

/// Offsets that fit an `i32`, as Arrow's 32-bit or 64-bit ones.
pub(super) fn widened<O: OffsetSizeTrait>(offsets: Vec<u32>) -> ScalarBuffer<O> {
    match O::IS_LARGE {
        true => offsets.iter().map(|offset| O::usize_as(*offset as usize)).collect(),
        false => Buffer::from_vec(offsets).into(),
    }
}
