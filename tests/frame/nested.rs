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
