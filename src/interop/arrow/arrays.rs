//! Decoded vectors as Arrow arrays of any type.

use std::sync::Arc;

use arrow_array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{
    ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, MapArray, OffsetSizeTrait, PrimitiveArray,
    RunArray, StructArray, UnionArray,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, FieldRef, UnionFields, UnionMode};

use super::plan::{FieldPlan, Shape};
use super::{bits, coded_text, flat, views};
use crate::chunk::Output;
use crate::frame::{BatchColumn, ChunkRows};
use crate::vector::{Data, Vector};
use crate::{DType, Error, Result};

/// A read of this many values at once does not stay in the CPU's caches, and is quicker if it passes them by.
const STREAMED_VALUES: usize = 3 << 19;

impl FieldPlan {
    /// Decodes one column of one batch.
    pub(super) fn read(&self, cells: &BatchColumn<'_>) -> Result<ArrayRef> {
        if let Shape::CodedText(entries) = &self.shape {
            return coded_text::read(cells, entries);
        }
        let data_type = self.field.data_type();
        if matches!(data_type, DataType::Decimal64(..))
            && let Some(rows) = cells.in_one_chunk()?
            && let Some(array) = flat::narrow_decimals(data_type, rows)?
        {
            return Ok(array);
        }
        let output = if cells.values_at_once() >= STREAMED_VALUES { Output::Streamed } else { Output::Cached };
        if matches!(data_type, DataType::Utf8View | DataType::BinaryView)
            && let Some(rows) = cells.in_one_chunk()?
            && rows.chunk.dtype().width().is_none()
        {
            return views::of_chunk(data_type, rows, output);
        }
        if output == Output::Streamed
            && cells.field().dtype().width().is_some()
            && *cells.field().dtype() != DType::Categorical
            && let Some(ChunkRows { chunk, rows, patches }) = cells.in_one_chunk()?
        {
            let mut vector = Vector::without_labels(chunk.dtype());
            match patches {
                Some(patches) => patches.lay_over(&mut vector, |out| chunk.stream_into(rows, out))?,
                None => chunk.stream_into(rows, &mut vector)?,
            }
            return self.array(vector);
        }
        self.array(cells.read()?)
    }

    /// The array of a vector that was read from a column or built from values, and so is well formed.
    pub(super) fn array(&self, vector: Vector<'static>) -> Result<ArrayRef> {
        self.child_array(vector, 0)
    }

    /// `inherited` counts the rows that are NA because a parent is.
    fn child_array(&self, vector: Vector<'static>, inherited: usize) -> Result<ArrayRef> {
        use DataType as A;
        let data_type = self.field.data_type();
        let plans = match (&self.shape, data_type) {
            (Shape::Dictionary(entries), A::Dictionary(keys, _)) => return entries.array(keys, vector),
            (Shape::CodedText(entries), _) => return coded_text::of_values(&vector, entries),
            (Shape::Flat, A::Utf8 | A::LargeUtf8) if vector.dtype == DType::Categorical => {
                let mut text = Vector::new(&DType::Utf8);
                text.extend(&vector.cast(&DType::Utf8)?, 0..vector.len)?;
                return self.child_array(text, inherited);
            }
            (Shape::Union(members), A::Union(fields, mode)) => return union(members, fields, *mode, vector),
            (Shape::Runs(values), A::RunEndEncoded(ends, _)) => {
                return match ends.data_type() {
                    A::Int16 => runs::<Int16Type>(values, &vector),
                    A::Int32 => runs::<Int32Type>(values, &vector),
                    _ => runs::<Int64Type>(values, &vector),
                };
            }
            (Shape::Nested(plans), _) => &plans[..],
            _ => &[],
        };
        let Vector { dtype, len, na, data, .. } = vector;
        let mut nulls = na.and_then(|na| bits::validity(na.into_owned()));
        let na_count = nulls.as_ref().map_or(0, NullBuffer::null_count);
        // Other Arrow libraries refuse nulls in a field that forbids them, even under a null parent.
        if na_count == inherited && !self.field.is_nullable() && self.can_drop_nulls() {
            nulls = None;
        }
        let arrays = |children: Vec<Vector<'static>>, inherited: usize| {
            let arrays = plans.iter().zip(children).map(|(plan, child)| plan.child_array(child, inherited));
            arrays.collect::<Result<Vec<_>>>()
        };
        match data {
            Data::Fixed(lanes) => flat::fixed(data_type, &dtype, lanes, len, nulls),
            Data::Bytes { .. } if data_type.is_string() && dtype != DType::Utf8 => {
                Err(Error::wrong_type(DType::Utf8, dtype))
            }
            // SAFETY: chunks check their offsets and text as they decode, and a `Value::Utf8` is a `String`.
            Data::Bytes { offsets, data } => unsafe {
                flat::bytes(data_type, offsets.into_owned(), data.into_owned(), nulls)
            },
            Data::Lists { offsets, children } => lists(data_type, offsets.into_owned(), arrays(children, 0)?, nulls),
            Data::Records { repeat, children } => match (data_type, arrays(children, na_count * repeat)?) {
                (A::Struct(fields), members) => {
                    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), members, nulls, len)?))
                }
                (A::FixedSizeList(item, size), mut items) if items.len() == 1 => Ok(Arc::new(
                    FixedSizeListArray::try_new_with_length(item.clone(), *size, items.remove(0), nulls, len)?,
                )),
                _ => Err(Error::wrong_type(data_type, dtype)),
            },
        }
    }
}

fn lists(
    data_type: &DataType,
    offsets: Vec<u32>,
    mut children: Vec<ArrayRef>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    use DataType as A;
    Error::check_limit("the number of items in a column of one batch", offsets.last().copied().unwrap_or(0), i32::MAX)?;
    match (data_type, children.len()) {
        (A::List(item), 1) => list::<i32>(item, offsets, children.remove(0), nulls),
        (A::LargeList(item), 1) => list::<i64>(item, offsets, children.remove(0), nulls),
        (A::ListView(item), 1) => list_view::<i32>(item, offsets, children.remove(0), nulls),
        (A::LargeListView(item), 1) => list_view::<i64>(item, offsets, children.remove(0), nulls),
        (A::Map(entries, sorted), 2) if let A::Struct(pair) = entries.data_type() => {
            let pairs = StructArray::try_new(pair.clone(), children, None)?;
            let offsets = OffsetBuffer::new(flat::widened(offsets));
            Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, *sorted)?))
        }
        _ => Err(Error::wrong_type(data_type, "a list")),
    }
}

fn list<O: OffsetSizeTrait>(
    item: &FieldRef,
    offsets: Vec<u32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let offsets = OffsetBuffer::new(flat::widened::<O>(offsets));
    Ok(Arc::new(GenericListArray::try_new(item.clone(), offsets, items, nulls)?))
}

fn list_view<O: OffsetSizeTrait>(
    item: &FieldRef,
    mut offsets: Vec<u32>,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let sizes = flat::widened::<O>(offsets.windows(2).map(|ends| ends[1] - ends[0]).collect());
    offsets.pop();
    Ok(Arc::new(GenericListViewArray::try_new(item.clone(), flat::widened(offsets), sizes, items, nulls)?))
}

fn runs<R: RunEndIndexType>(values: &FieldPlan, vector: &Vector<'_>) -> Result<ArrayRef> {
    let mut starts = Vec::new();
    let mut previous = None;
    for row in 0..vector.len {
        let value = Some(vector.value(row)?);
        if value != previous {
            starts.push(row as u32);
            previous = value;
        }
    }
    let ends = starts.iter().skip(1).map(|start| *start as usize).chain(previous.map(|_| vector.len));
    let end = |end: usize| {
        R::Native::from_usize(end).ok_or_else(|| Error::lossy(end, format_args!("a run end of {}", R::DATA_TYPE)))
    };
    let ends = PrimitiveArray::<R>::new(ends.map(end).collect::<Result<_>>()?, None);
    Ok(Arc::new(RunArray::try_new(&ends, &values.array(vector.gather(&starts)?)?)?))
}

/// A union has no nulls of its own, so an NA row becomes a null of the first member.
fn union(plans: &[FieldPlan], fields: &UnionFields, mode: UnionMode, vector: Vector<'static>) -> Result<ArrayRef> {
    let Data::Records { mut children, .. } = vector.data else {
        return Err(Error::wrong_type("a union", vector.dtype));
    };
    let stored = children.remove(0);
    let Data::Fixed(lanes) = &stored.data else { return Err(Error::wrong_type("type ids", stored.dtype)) };
    let first = fields.iter().map(|(id, _)| id).next().unwrap_or(0);
    let id_of = |(row, id): (usize, &u8)| if stored.is_na(row) { first } else { *id as i8 };
    let ids: Vec<i8> = lanes.bytes().iter().enumerate().map(id_of).collect();
    if let Some(id) = ids.iter().find(|id| fields.iter().all(|(known, _)| known != **id)) {
        return Err(Error::lossy(format_args!("the type id {id}"), "this Arrow union"));
    }
    let mut offsets = vec![0; ids.len()];
    let mut members = Vec::new();
    for ((plan, (id, _)), mut child) in plans.iter().zip(fields.iter()).zip(children) {
        if let Some(row) = (0..ids.len()).find(|row| ids[*row] != id && !child.is_na(*row)) {
            return Err(Error::lossy(child.value(row)?, format_args!("a union's value of type id {}", ids[row])));
        }
        if mode == UnionMode::Dense {
            let rows: Vec<u32> = (0..).zip(&ids).filter(|(_, row_id)| **row_id == id).map(|(row, _)| row).collect();
            rows.iter().zip(0..).for_each(|(row, offset)| offsets[*row as usize] = offset);
            child = child.gather(&rows)?;
        }
        members.push(plan.array(child)?);
    }
    let offsets = (mode == UnionMode::Dense).then(|| ScalarBuffer::from(offsets));
    Ok(Arc::new(UnionArray::try_new(fields.clone(), ids.into(), offsets, members)?))
}
