//! Iterators, decoded batches, conversions of values, and frames as text.

use newchunk::{DType, Frame, Result, TimeUnit, Value, col};

use crate::support::*;

#[test]
fn iterators_give_what_point_reads_give_across_groups_edits_and_deletions() {
    let (_folder, store) = numbers_store(70_000);
    commit(&store, |tx| tx.set("x", 66_000, Value::Na).and_then(|()| tx.delete_range(5..10)));
    let snapshot = store.snapshot();
    let x = snapshot.column("x").unwrap();
    assert_eq!(x.iter::<f64>().collect::<Result<Vec<_>>>().unwrap(), x.to_vec::<f64>().unwrap());
    refused!(x.iter::<i64>().next().unwrap(), WrongType);

    let rows = std::thread::spawn({
        let rows = snapshot.iter_rows();
        || rows.collect::<Result<Vec<_>>>().unwrap()
    });
    let rows = rows.join().unwrap();
    assert_eq!(rows.len(), 69_995);
    [0, 5, 65_995, 69_994].into_iter().for_each(|row| assert_eq!(rows[row], snapshot.row(row as u64).unwrap()));

    let mut unknown = snapshot.scan().columns(["y"]).iter_rows();
    refused!(unknown.next().unwrap(), UnknownColumn);
    assert!(unknown.next().is_none());
}

fn towns() -> Frame {
    frame([
        column("name", DType::Utf8, [Some("Oslo"), Some("NA"), None, Some("a\tb")]),
        column("size", DType::Categorical, [Some("big"), None, Some("small"), Some("big")]),
        column("coast", DType::Bool, [true, false, true, true]),
        column("temp", DType::F32, [Some(3.5), Some(-12.25), None, Some(0.0)]),
    ])
}

#[test]
fn a_decoded_batch_lends_slices_masks_and_text() {
    let batches = towns().scan().filter(col("coast").eq(true)).decode().collect::<Result<Vec<_>>>().unwrap();
    let [rows] = &batches[..] else { panic!("{batches:?}") };
    let column = |name| rows.column(name).unwrap();
    assert_eq!((rows.len(), rows.row_numbers()), (3, vec![0, 2, 3]));
    assert_eq!(column("name").strs().unwrap(), [Some("Oslo"), None, Some("a\tb")]);
    assert_eq!(column("size").strs().unwrap(), [Some("big"), Some("small"), Some("big")]);
    assert_eq!(column("size").as_slice::<u32>().unwrap(), [0, 1, 0]);
    assert_eq!(column("coast").as_slice::<bool>().unwrap(), [true; 3]);
    assert_eq!(column("temp").as_slice::<f32>().unwrap()[0], 3.5);
    assert!(column("temp").na_mask().unwrap().iter_ones().eq([1]));
    assert_eq!(column("temp").values().unwrap(), [3.5f32.into(), Value::Na, 0f32.into()]);
    refused!(column("temp").as_slice::<f64>(), WrongType);
    refused!(column("temp").strs(), WrongType);

    let (name, size, ..) = rows.rows_as::<(Option<&str>, &str, bool, Option<f32>)>().next().unwrap().unwrap();
    assert!(std::ptr::eq(name.unwrap(), column("name").strs().unwrap()[0].unwrap()) && size == "big");

    let size = towns().column("size").unwrap();
    assert_eq!(size.iter::<String>().collect::<Result<Vec<_>>>().unwrap(), size.to_vec::<String>().unwrap());
    assert_eq!(size.iter::<u32>().collect::<Result<Vec<_>>>().unwrap(), [Some(0), None, Some(1), Some(0)]);
}

#[test]
fn a_value_converts_only_without_loss() {
    assert_eq!(u8::try_from(Value::F64(3.0)).unwrap(), 3);
    assert_eq!(i64::try_from(Value::Timestamp(9, TimeUnit::Second, None)).unwrap(), 9);
    assert_eq!(i128::try_from(Value::Decimal128(1200, 2)).unwrap(), 12);
    assert_eq!(String::try_from(Value::from("a")).unwrap(), "a");
    assert_eq!(Option::<f64>::try_from(Value::Na).unwrap(), None);
    refused!(u8::try_from(Value::I64(256)), Lossy);
    refused!(f64::try_from(Value::Na), WrongType);
    refused!(String::try_from(Value::I8(1)), WrongType);
}

#[test]
fn a_frame_prints_as_a_table_of_its_ends() {
    let whole = r#"row  name  size         coast    temp
     utf8  categorical  bool      f32
  0  Oslo  big          true      3.5
  1  "NA"  NA           false  -12.25
  2  NA    small        true       NA
  3  a\tb  big          true      0.0
4 rows, 4 columns"#;
    assert_eq!(towns().to_string(), whole);
    let ends = " row    id\n       i64\n   0     0\n   …     …\n1999  1999\n2,000 rows, 1 column";
    assert_eq!(format!("{:.1}", numbers(0..2000).column("id").unwrap()), ends);
    assert_eq!(numbers_store(0).1.snapshot().to_string(), "row   id    x\n     i64  f64\n0 rows, 2 columns");
}
