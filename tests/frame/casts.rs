use newchunk::{DType, Value};

use crate::support::{chunked, column, dtype, refused, values};

#[test]
fn a_cast_keeps_every_value_or_names_the_row() {
    let numbers = chunked(DType::I64, &[&[Some(1i64), None], &[Some(300), Some((1 << 53) + 1)]]);
    assert!(refused!(numbers.cast(&DType::U8), Lossy).starts_with("column \"x\", row 2"));
    assert!(refused!(numbers.cast(&DType::F64), Lossy).contains("row 3"));
    let floats = numbers.slice(0..3).unwrap().cast(&DType::F32).unwrap();
    assert_eq!(floats.values().unwrap(), values([Some(1f32), None, Some(300.0)]));
    refused!(column("x", "f64", [-0.0]).cast(&DType::I64), Lossy);
    refused!(numbers.cast(&DType::Uuid), WrongType);
    refused!(numbers.cast(&DType::Decimal128 { precision: 0, scale: 0 }), Invalid);
}

#[test]
fn text_converts_only_where_it_comes_back_the_same() {
    let days = column("x", "utf8", [Some("2013-06-01"), None]);
    let dates = days.cast(&DType::Date).unwrap();
    assert_eq!(dates.value(0).unwrap(), Value::Date(15_857));
    assert_eq!(dates.cast(&DType::Utf8).unwrap(), days);
    assert_eq!(column("x", "categorical", ["7"]).cast(&DType::I8).unwrap(), column("x", "i8", [7]));
    refused!(column("x", "utf8", ["7", "007"]).cast(&DType::I64), Lossy);
    refused!(column("x", "f64", [f64::from_bits(0x7ff8_0000_0000_0abc)]).cast(&DType::Utf8), Lossy);
}

#[test]
fn labels_are_numbered_in_the_order_of_the_rows() {
    let text = chunked(DType::Utf8, &[&["q", "b"], &["z", "q"], &["a"]]);
    let labelled = text.cast(&DType::Categorical).unwrap();
    assert_eq!(labelled.labels().unwrap(), ["q", "b", "z", "a"]);
    assert_eq!(labelled.cast(&DType::Utf8).unwrap(), text);
}

#[test]
fn nested_types_are_cast_inside() {
    let lists = column("x", "list<i64>", [values([1, 2]).into(), Value::Na, values([3, 400]).into()]);
    assert_eq!(lists.cast(&dtype("list<f32>")).unwrap().value(2).unwrap(), values([3f32, 400.0]).into());
    assert_eq!(lists.cast(&dtype("fixed_list<i16, 2>")).unwrap().cast(lists.dtype()).unwrap(), lists);
    assert!(refused!(lists.cast(&dtype("list<i8>")), Lossy).contains("row 2"));
    refused!(lists.cast(&dtype("fixed_list<i64, 3>")), WrongType);
}
