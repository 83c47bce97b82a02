//! How much memory rows of an Arrow array take once they are plain values.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, GenericListViewArray, OffsetSizeTrait};
use arrow_schema::DataType;

/// Bytes in the given rows of some columns.
pub(crate) fn weight_of_all(columns: &[ArrayRef], rows: Range<usize>) -> usize {
    columns.iter().map(|column| weight(column, rows.clone())).fold(0, usize::saturating_add)
}

/// Bytes in the given rows. Where rows share values, each counts as a value of the mean size.
pub(super) fn weight(array: &dyn Array, rows: Range<usize>) -> usize {
    use DataType as A;
    let len = rows.len();
    let inner = match array.data_type() {
        A::Utf8 => span(array.as_string::<i32>().value_offsets(), rows).len(),
        A::LargeUtf8 => span(array.as_string::<i64>().value_offsets(), rows).len(),
        A::Binary => span(array.as_binary::<i32>().value_offsets(), rows).len(),
        A::LargeBinary => span(array.as_binary::<i64>().value_offsets(), rows).len(),
        A::Utf8View => viewed(&array.as_string_view().views()[rows]),
        A::BinaryView => viewed(&array.as_binary_view().views()[rows]),
        A::List(_) => weight(array.as_list::<i32>().values(), span(array.as_list::<i32>().value_offsets(), rows)),
        A::LargeList(_) => weight(array.as_list::<i64>().values(), span(array.as_list::<i64>().value_offsets(), rows)),
        A::Map(..) => weight(array.as_map().entries(), span(array.as_map().value_offsets(), rows)),
        A::ListView(_) => listed(array.as_list_view::<i32>(), rows),
        A::LargeListView(_) => listed(array.as_list_view::<i64>(), rows),
        A::FixedSizeList(_, size) => {
            weight(array.as_fixed_size_list().values(), rows.start * *size as usize..rows.end * *size as usize)
        }
        A::Struct(_) => weight_of_all(array.as_struct().columns(), rows),
        A::Dictionary(..) => shared(array.as_any_dictionary().values(), len),
        A::RunEndEncoded(..) => shared(array.as_any_ree().values(), len),
        A::Union(members, _) => {
            members.iter().map(|(id, _)| shared(array.as_union().child(id), len)).fold(0, usize::saturating_add)
        }
        A::FixedSizeBinary(width) => return len * *width as usize,
        other => return len.saturating_mul(other.primitive_width().unwrap_or(1)),
    };
    inner.saturating_add(len.saturating_mul(size_of::<u32>()))
}

fn span<O: OffsetSizeTrait>(offsets: &[O], rows: Range<usize>) -> Range<usize> {
    offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
}

fn viewed(views: &[u128]) -> usize {
    views.iter().map(|view| *view as u32 as usize).sum()
}

fn listed<O: OffsetSizeTrait>(array: &GenericListViewArray<O>, rows: Range<usize>) -> usize {
    shared(array.values(), array.value_sizes()[rows].iter().map(|size| size.as_usize()).fold(0, usize::saturating_add))
}

fn shared(values: &dyn Array, uses: usize) -> usize {
    let sample = values.len().min(1024);
    weight(values, 0..sample).div_ceil(sample.max(1)).saturating_mul(uses)
}
