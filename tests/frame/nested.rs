use newchunk::{Column, DType, Field, Value};

use crate::support::{column, frame, refused, rows_where, values};

fn embedding(row: u64) -> Value {
    values((0..768).map(|item| (row * 1000 + item) as f32)).into()
}

#[test]
fn items_span_several_chunks() {
    let expected = |row| if row % 50 == 7 { Value::Na } else { embedding(row) };
    for type_name in ["fixed_list<f32, 768>", "list<f32>"] {
        let vectors = column("x", type_name, (0..200).map(expected));
        assert!(vectors.chunk_at(0).unwrap().leaves().unwrap().len() >= 4);
        let rows = [199, 85, 7, 86, 87, 0, 85, 171];
        assert_eq!(vectors.take(&rows).unwrap().values().unwrap(), rows.map(expected));
        assert_eq!(rows_where(&frame([vectors]), "x is null"), [7, 57, 107, 157]);
    }
}

#[test]
fn many_edits_are_folded_in() {
    let list = |len: u64| Value::from(values((0..len % 5).map(|item| item.to_string())));
    let mut lists = column("x", "list<utf8>", (0..600).map(list));
    (0..600).rev().for_each(|row| lists.set(row, list(row + 2)).unwrap());
    assert_eq!(lists, column("x", "list<utf8>", (2..602).map(list)));
}

#[test]
fn a_value_of_the_wrong_shape_changes_nothing() {
    let pair = Value::from(values([1, 2]));
    let mut pairs = column("x", "fixed_list<i32, 2>", [&pair]);
    refused!(pairs.set(0, values([1, 2, 3])), WrongType);
    refused!(pairs.set(0, 1), WrongType);
    assert_eq!(pairs.values().unwrap(), [pair]);
    let mut tags = column("x", "list<categorical>", [values(["a"])]);
    refused!(tags.set(0, values([1])), WrongType);
    assert_eq!(tags.value(0).unwrap(), values(["a"]).into());
}

#[test]
fn types_nest_up_to_the_limit() {
    let nest = |depth| {
        (0..depth).fold((DType::I8, Value::I8(1)), |(dtype, value), _| {
            (DType::List(Field::new("item", dtype).into()), vec![value, Value::Na].into())
        })
    };
    let (dtype, value) = nest(newchunk::limits::MAX_NESTING);
    let deep = Column::from_values(Field::new("x", dtype), [Value::Na, value.clone()]).unwrap();
    assert_eq!(deep.take(&[1, 0]).unwrap().values().unwrap(), [value, Value::Na]);
    let (dtype, value) = nest(newchunk::limits::MAX_NESTING + 1);
    refused!(Column::from_values(Field::new("x", dtype), [value]), Limit);
}

#[cfg(feature = "arrow-60")]
#[test]
fn what_lies_under_an_na_leaves_no_trace() {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, FixedSizeListArray, Int32Array, ListArray};
    use arrow_buffer::{NullBuffer, OffsetBuffer};
    use arrow_schema::{DataType, Field};

    let bytes = |hidden: &[i32], fixed: bool| {
        let item = Arc::new(Field::new_list_field(DataType::Int32, true));
        let items = Arc::new(Int32Array::from([&[1, 2], hidden, &[3, 4]].concat()));
        let nulls = Some(NullBuffer::from(vec![true, false, true]));
        let array: ArrayRef = match fixed {
            true => Arc::new(FixedSizeListArray::new(item, 2, items, nulls)),
            false => Arc::new(ListArray::new(item, OffsetBuffer::from_lengths([2, hidden.len(), 2]), items, nulls)),
        };
        let field = Field::new("x", array.data_type().clone(), true);
        let column = newchunk::interop::arrow::column_from_arrays(&field, &[array], &Default::default()).unwrap();
        assert_eq!(column.values().unwrap(), [values([1, 2]).into(), Value::Na, values([3, 4]).into()]);
        serde_json::to_string(&column).unwrap()
    };
    assert_eq!(bytes(&[], false), bytes(&[9, 999_999, 9], false));
    assert_eq!(bytes(&[0, 0], true), bytes(&[9, 999_999], true));
}
