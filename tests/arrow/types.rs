//! Each Arrow type in and out of a frame.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int16Type};
use arrow_array::{
    Array, ArrayRef, Decimal128Array, DictionaryArray, FixedSizeBinaryArray, Int8Array, IntervalYearMonthArray,
    RecordBatch, StringArray, StructArray,
};
use arrow_schema::{DataType, Field, Schema, UnionMode};
use newchunk::interop::arrow::{ArrowOptions, ToArrow, frame_from_batches, schema_from_arrow};
use newchunk::{Column, Complex, CompressOptions, DType, Error, Frame, Interval, Value, bf16, col};

use crate::generate::{Generator, flat_types, union_type};
use crate::support::{Folder, arrow, numbers, read, rows, table, texts};

fn frame(batches: &[RecordBatch]) -> Frame {
    frame_from_batches(&batches[0].schema(), batches, &CompressOptions::default()).unwrap()
}

fn labelled(keys: Vec<Option<i8>>, labels: ArrayRef) -> ArrayRef {
    Arc::new(DictionaryArray::new(Int8Array::from(keys), labels))
}

#[test]
fn every_type_comes_back_as_it_was() {
    let unions = [UnionMode::Sparse, UnionMode::Dense].map(union_type);
    for (data_type, seed) in flat_types().into_iter().chain(unions).zip(0..) {
        let schema = Arc::new(Schema::new(vec![Field::new("x", data_type.clone(), true)]));
        let mut random = Generator::new(seed);
        let batches = [1, 0, 700, 64, 400].map(|len| random.batch(&schema, len));
        let back = arrow(frame(&batches).scan());
        assert_eq!(back.schema(), &schema);
        assert_eq!(rows(&back.read_all().unwrap()), rows(&batches), "{data_type}");
    }
}

#[test]
fn a_slice_keeps_its_offset_in_values_and_nulls() {
    let whole = StringArray::from(vec![Some("a"), Some("b"), None, Some("d"), None, Some("f")]);
    let store = Folder::new().store("t.nck", &[table([("s", Arc::new(whole.slice(3, 3)))])]);
    assert_eq!(rows(&read(&store)), [r#""d""#, "NA", r#""f""#]);
}

#[test]
fn the_stored_bytes_do_not_depend_on_the_batching() {
    let whole = table([
        ("n", numbers((0..70_000).map(|n| n * n % 1001))),
        ("s", texts((0..70_000).map(|n| &"abcdefg"[n % 7..]))),
    ]);
    let pieces: Vec<_> = (0..70).map(|piece| whole.slice(piece * 1000, 1000)).collect();
    let bytes = |frame: Frame| {
        let chunks = frame.columns().into_iter().flat_map(|column| column.chunks().collect::<Vec<_>>());
        chunks.flat_map(|chunk| chunk.unwrap().leaves().unwrap()).map(|leaf| leaf.to_bytes()).collect::<Vec<_>>()
    };
    let (one, many) = (bytes(frame(&[whole])), bytes(frame(&pieces)));
    assert_eq!(one.len(), 4);
    assert!(one == many);
}

#[test]
fn views_hold_the_same_text_however_it_was_stored() {
    let repeated =
        (0..5000).map(|n| [Some("a"), None, Some("twelve bytes"), Some("thirteen byte"), Some("")][n * n % 7 % 5]);
    let distinct = (0..5000).map(|n| (n % 11 != 0).then(|| format!("{}é{n}", "x".repeat(n % 17))));
    let batch = [table([
        ("id", numbers(0..5000)),
        ("repeated", Arc::new(repeated.collect::<StringArray>())),
        ("distinct", Arc::new(distinct.collect::<StringArray>())),
        ("constant", texts(["the same in every row"; 5000])),
        ("missing", Arc::new(StringArray::new_null(5000))),
    ])];
    let (mut frame, mut expected) = (frame(&batch), rows(&batch));
    let options = ArrowOptions::default().with_string_view(true);
    let views = ToArrow::new(frame.scan(), &options).unwrap();
    assert!(views.schema().fields()[1..].iter().all(|field| *field.data_type() == DataType::Utf8View));
    assert_eq!(rows(&views.read_all().unwrap()), expected);
    let backwards: Vec<u64> = (0..5000).rev().collect();
    assert!(rows(&views.take(&backwards).unwrap()).iter().eq(expected.iter().rev()));

    frame.set("constant", 4000, "changed").unwrap();
    expected[4000] = expected[4000].replace("the same in every row", "changed");
    let filtered = ToArrow::new(frame.scan().filter(col("id").ge(1500)), &options).unwrap();
    assert_eq!(rows(&filtered.read_all().unwrap()), expected[1500..]);
}

#[test]
fn a_dictionary_keeps_its_order_and_its_unused_entries() {
    let sizes = labelled(vec![Some(2), None, Some(0)], texts(["small", "medium", "large"]));
    let field = Field::new("size", sizes.data_type().clone(), true).with_dict_is_ordered(true);
    let batch = RecordBatch::try_new(Schema::new(vec![field]).into(), vec![sizes]).unwrap();
    let back = read(&Folder::new().store("t.nck", &[batch])).remove(0);
    assert_eq!(back.schema().field(0).dict_is_ordered(), Some(true));
    let back = back.column(0).as_dictionary::<Int8Type>();
    assert_eq!(back.keys(), &Int8Array::from(vec![Some(2), None, Some(0)]));
    assert_eq!(back.values(), &texts(["small", "medium", "large"]));
}

#[test]
fn other_dictionaries_keep_their_entries_too() {
    let keys = || vec![Some(2), None, Some(0)];
    let nested = StructArray::try_from(vec![("size", labelled(keys(), texts(["small", "medium", "large"])))]).unwrap();
    let batch = table([("rank", labelled(keys(), numbers([30, 10, 20]))), ("nested", Arc::new(nested))]);
    let back = read(&Folder::new().store("t.nck", &[batch])).remove(0);
    assert_eq!(back.column(0).as_dictionary::<Int8Type>().values(), &numbers([30, 10, 20]));
    let sizes = back.column(1).as_struct().column(0).as_dictionary::<Int8Type>();
    assert_eq!((sizes.keys(), sizes.values()), (&Int8Array::from(keys()), &texts(["small", "medium", "large"])));
}

#[test]
fn keys_widen_when_the_entries_outgrow_them() {
    let batches = [0, 100].map(|first| {
        let labels = Arc::new(StringArray::from_iter_values((first..first + 100).map(|n| n.to_string())));
        let keys = || (0..100).map(Some).collect();
        table([("text", labelled(keys(), labels)), ("number", labelled(keys(), numbers(first..first + 100)))])
    });
    let back = arrow(frame(&batches).scan()).read_all().unwrap();
    assert!(back[0].columns().iter().all(|column| column.as_dictionary::<Int16Type>().values().len() == 200));
    assert_eq!(rows(&back), rows(&batches));
}

#[test]
fn metadata_and_extension_types_survive() {
    let extension =
        |name: &str| [("ARROW:extension:name", name.to_owned()), ("ARROW:extension:metadata", String::new())];
    let fields = vec![
        Field::new("id", DataType::FixedSizeBinary(16), false).with_metadata(extension("arrow.uuid")),
        Field::new("doc", DataType::Utf8, true).with_metadata(extension("arrow.json")),
        Field::new("n", DataType::Int64, false).with_metadata([("unit", "kg")]),
    ];
    let schema = Arc::new(Schema::new_with_metadata(fields, [("source", "scales")]));
    let ids = Arc::new(FixedSizeBinaryArray::try_from_iter([[7; 16]].into_iter()).unwrap());
    let batch = [RecordBatch::try_new(schema, vec![ids, texts(["{}"]), numbers([5])]).unwrap()];
    let folder = Folder::new();
    let store = folder.store("t.nck", &batch);
    assert_eq!(store.snapshot().schema().fields()[0].dtype(), &DType::Uuid);
    assert_eq!(read(&store), batch);

    let mut tx = store.begin().unwrap();
    tx.cast_column("doc", DType::Categorical).unwrap();
    tx.commit().unwrap();
    assert_eq!(read(&store)[0].schema().field(1).extension_type_name(), None);
}

#[test]
fn types_that_arrow_lacks_go_out_as_stand_ins_and_come_back() {
    let original = Frame::new(vec![
        Column::from_slice("half", &[bf16::from_f32(1.5), bf16::from_bits(0x7f81)]).unwrap(),
        Column::from_slice("wave", &[Complex::new(1.0f32, -0.0), Complex::new(f32::NAN, 2.0)]).unwrap(),
        Column::from_slice("wide", &[Complex::new(1.0f64, 2.0), Complex::new(3.0, 4.0)]).unwrap(),
    ]);
    let original = original.unwrap();
    let batches = arrow(original.scan()).read_all().unwrap();
    assert_eq!(batches[0].column(0).data_type(), &DataType::Float32);
    assert_eq!(frame(&batches), original);
}

#[test]
fn a_field_that_forbids_nulls_has_none_under_a_null_parent() {
    let member = Field::new("n", DataType::Int64, false);
    let structs = StructArray::new(vec![member].into(), vec![numbers([1, 2])], Some(vec![true, false].into()));
    let back = arrow(frame(&[table([("s", Arc::new(structs))])]).scan()).read_all().unwrap();
    assert_eq!(rows(&back), ["{1}", "NA"]);
    assert_eq!(back[0].column(0).as_struct().column(0).null_count(), 0);
}

#[test]
fn an_edit_that_the_arrow_type_cannot_hold_is_an_error_and_not_a_loss() {
    let mut frame = frame(&[table([("span", Arc::new(IntervalYearMonthArray::from(vec![14])))])]);
    frame.set("span", 0, Value::Interval(Interval { months: 1, days: 2, nanos: 0 })).unwrap();
    let error = arrow(frame.scan()).read_all().unwrap_err();
    assert!(matches!(error, Error::Lossy { .. }) && error.place().column() == Some("span"), "{error}");
}

#[test]
fn an_edit_that_a_union_would_hide_is_an_error() {
    for (mode, type_id) in [(UnionMode::Dense, 2i8), (UnionMode::Sparse, 2), (UnionMode::Dense, 9)] {
        let schema = Arc::new(Schema::new(vec![Field::new("u", union_type(mode), true)]));
        let mut frame = frame(&[Generator::new(1).batch(&schema, 3)]);
        let members = [("type_id", type_id.into()), ("n", Value::Na), ("s", "hidden".into()), ("l", Value::Na)];
        frame.set("u", 1, Value::Struct(members.map(|(name, value)| (name.to_owned(), value)).into())).unwrap();
        assert!(matches!(arrow(frame.scan()).read_all(), Err(Error::Lossy { .. })));
    }
}

#[test]
fn digits_beyond_a_decimals_precision_are_kept() {
    let decimals: ArrayRef = Arc::new(Decimal128Array::from(vec![123_456]).with_precision_and_scale(3, 1).unwrap());
    let nested = Arc::new(StructArray::try_from(vec![("d", decimals.clone())]).unwrap());
    let batch = [table([("flat", decimals.clone()), ("nested", nested), ("keyed", labelled(vec![Some(0)], decimals))])];
    assert_eq!(rows(&read(&Folder::new().store("t.nck", &batch))), rows(&batch));
}

#[test]
fn repeated_names_get_suffixes_that_are_free() {
    let fields: Vec<_> = ["a", "a", "a_2", "a"].map(|name| Field::new(name, DataType::Int8, true)).into();
    let schema = schema_from_arrow(&Schema::new(fields)).unwrap();
    assert_eq!(schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>(), ["a", "a_3", "a_2", "a_4"]);
}

#[test]
fn bad_schemas_and_batches_are_refused_by_column() {
    let deep = (0..100).fold(DataType::Int8, |inner, _| DataType::new_list(inner, true));
    let error = schema_from_arrow(&Schema::new(vec![Field::new("deep", deep, true)])).unwrap_err();
    assert!(matches!(error, Error::Limit { .. }) && error.place().column() == Some("deep"), "{error}");

    let first = table([("x", numbers([1]))]);
    let floats: ArrayRef = Arc::new(arrow_array::Float64Array::from(vec![1.5]));
    for other in [texts(["one"]), floats] {
        let error =
            frame_from_batches(&first.schema(), &[first.clone(), table([("x", other)])], &CompressOptions::default());
        let error = error.unwrap_err();
        assert!(matches!(error, Error::WrongType { .. }) && error.place().column() == Some("x"), "{error}");
    }
}
