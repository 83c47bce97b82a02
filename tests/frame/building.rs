use newchunk::{Column, ColumnBuilder, DType, Field, Frame, FrameBuilder, Schema, Value};

use crate::support::{chunked, column, dtype, flat_types, frame, refused, values};

fn layout(column: &Column) -> Vec<(u64, u64)> {
    column.chunks().map(|chunk| chunk.map(|chunk| (chunk.first_row(), chunk.len())).unwrap()).collect()
}

#[test]
fn empty_chunks_are_kept_except_at_the_end() {
    let (two, none): (&[i32], &[i32]) = (&[1, 2], &[]);
    assert_eq!(layout(&chunked(DType::I32, &[two, none, two, none])), [(0, 2), (2, 0), (2, 2)]);
    assert_eq!(layout(&chunked(DType::I32, &[none, none, none, two])), [(0, 0), (0, 0), (0, 0), (0, 2)]);
    let column = chunked(DType::I32, &[two, none, none, &[3, 4]]);
    assert_eq!(layout(&column), [(0, 2), (2, 0), (2, 0), (2, 2)]);
    assert_eq!(column.get::<i32>(2).unwrap(), Some(3));
    assert_eq!(column.values().unwrap(), values([1, 2, 3, 4]));
}

#[test]
fn rebalancing_keeps_values_and_nas() {
    let cells = [None, Some(1.0), Some(2.0), Some(3.0), Some(4.0), Some(5.6), Some(7.0)];
    let uneven = frame([chunked(DType::F64, &[&cells[..2], &cells[2..4], &[], &[], &cells[4..6], &cells[6..]])]);
    assert_eq!(uneven.rebalance(3).unwrap().group_boundaries(), [0, 3, 5, 7]);
    for groups in [1, 3, 7, 380] {
        assert_eq!(uneven.rebalance(groups).unwrap().column("x").unwrap().to_vec::<f64>().unwrap(), cells);
    }
    refused!(uneven.rebalance(0), Invalid);
}

#[test]
fn bytes_depend_on_neither_batching_nor_threads() {
    let numbers: Vec<i64> = (0..150_000).map(|n| n * n % 1009).collect();
    let build = |batch: usize, threads: usize| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let mut builder = ColumnBuilder::new(Field::new("x", DType::I64)).unwrap();
            numbers.chunks(batch).for_each(|batch| builder.extend_from_slice(batch).unwrap());
            builder.finish().unwrap()
        })
    };
    let whole = build(numbers.len(), 1);
    assert_eq!(layout(&whole), [(0, 65_536), (65_536, 65_536), (131_072, 18_928)]);
    let mut decoded = vec![0i64; 100_000];
    whole.decode_into(40_000..140_000, &mut decoded).unwrap();
    assert!(decoded == numbers[40_000..140_000]);
    for (batch, threads) in [(999, 3), (65_536, 1), (70_000, 2)] {
        assert!(serde_json::to_vec(&build(batch, threads)).unwrap() == serde_json::to_vec(&whole).unwrap());
    }
}

#[test]
fn a_refused_row_changes_nothing() {
    let fields = [("tag", "categorical"), ("items", "list<i8>"), ("id", "u8")];
    let fields = fields.map(|(name, type_name)| Field::new(name, dtype(type_name)).with_nullable(name != "id"));
    let mut builder = FrameBuilder::new(Schema::new(fields).unwrap());
    let good = ["kept".into(), values([1i8]).into(), 7u8.into()];
    builder.push_row(&good).unwrap();
    let message = refused!(builder.push_row(&["new".into(), values([2]).into(), 300.into()]), Lossy);
    assert!(message.starts_with("column \"id\", row 1: "), "{message}");
    refused!(builder.push_row(&["new".into(), Value::Na, Value::Na]), Invalid);
    refused!(builder.push_row(&[5.into(), Value::Na, 1.into()]), WrongType);
    refused!(builder.push_row(&good[..2]), Invalid);
    builder.push_row(&good).unwrap();
    let built = builder.finish().unwrap();
    assert_eq!((built.len(), built.row(1).unwrap()), (2, good.to_vec()));
    assert_eq!(built.column("tag").unwrap().labels().unwrap(), ["kept"]);
}

#[test]
fn a_refused_slice_appends_nothing() {
    let mut builder = ColumnBuilder::new(Field::new("x", DType::U8)).unwrap();
    builder.extend_from_slice(&[1i64, 2]).unwrap();
    assert!(refused!(builder.extend_from_slice(&[3i64, -4]), Lossy).contains("row 3"));
    assert_eq!(builder.finish().unwrap().values().unwrap(), values([1u8, 2]));
}

#[test]
fn appended_columns_match_by_name() {
    let target = frame([column("a", "i64", [1]), column("b", "utf8", ["x"]), column("c", "f64", [0.5])]);
    let more = frame([column("b", "categorical", ["y"]), column("a", "i8", [2])]);
    let mut builder = FrameBuilder::new(target.schema().clone());
    [&target, &more].iter().for_each(|part| builder.append(part).unwrap());
    assert!(
        refused!(builder.append(&frame([column("bb", "utf8", ["z"])])), UnknownColumn).contains("did you mean \"b\"")
    );
    let built = builder.finish().unwrap();
    assert_eq!(built.row(1).unwrap(), [2i64.into(), "y".into(), Value::Na]);
    assert_eq!(Frame::concat(&[target.clone(), more]).unwrap(), built);
    refused!(Frame::concat(&[target, frame([column("a", "f64", [0.5])])]), Lossy);
}

#[test]
fn a_column_that_forbids_na_refuses_it_everywhere() {
    let mut strict = frame([Column::from_values(Field::new("x", DType::I32).with_nullable(false), [1]).unwrap()]);
    refused!(strict.set("x", 0, Value::Na), Invalid);
    let loose = frame([column("x", "i32", [Some(2), None])]);
    assert!(refused!(Frame::concat(&[strict.clone(), loose.clone()]), Invalid).contains("row 1"));
    refused!(FrameBuilder::new(strict.schema().clone()).append(&loose), Invalid);
    assert_eq!(Frame::concat(&[strict, loose.slice(0..1).unwrap()]).unwrap().len(), 2);
}

#[test]
fn columns_of_nothing_but_na_keep_their_type() {
    for dtype in flat_types() {
        let column = Column::from_values(Field::new("x", dtype.clone()), vec![Value::Na; 1025]).unwrap();
        let copy: Column = serde_json::from_str(&serde_json::to_string(&column).unwrap()).unwrap();
        let rollups = copy.rollups().unwrap();
        assert_eq!((copy.dtype(), rollups.na_count(), rollups.min(), rollups.max()), (&dtype, 1025, None, None));
        assert_eq!(copy.take(&[]).unwrap(), column.slice(5..5).unwrap());
    }
}

#[test]
fn columns_that_are_cut_differently_are_aligned() {
    let joined = frame([column("a", "i32", 0..5), chunked(DType::I32, &[&[5, 6], &[7, 8, 9]])]);
    assert_eq!(joined.group_boundaries(), [0, 2, 5]);
    let middle = joined.slice(1..4).unwrap().with_column(column("b", "utf8", ["p", "q", "r"])).unwrap();
    assert_eq!(middle.row(2).unwrap(), [3.into(), 8.into(), "r".into()]);
    refused!(joined.with_column(column("b", "i32", 0..4)), Invalid);
    refused!(Frame::new([column("a", "i32", 0..5), column("a", "i32", 0..5)]), Invalid);
}

#[test]
fn over_two_gibibytes_of_text_come_in_several_batches() {
    let text = "x".repeat(1 << 20);
    let mut parts = frame([column("x", "utf8", [&text, &text])]).scan().take(vec![0; 2100]).into_iter();
    let first = parts.next().unwrap().unwrap();
    assert!(first.len() < 2048 && first.get::<String>("x", first.len() - 1).unwrap() == Some(text));
}

#[test]
fn wide_rows_end_a_group_early() {
    let wide = column("x", "binary", [vec![7u8; 1 << 20]]);
    let copies = frame([wide.take(&[0; 34]).unwrap(), column("id", "u8", 0..34)]);
    // A group ends with the row that takes a column to 32 MiB, or all of them to 128 MiB.
    assert_eq!(copies.group_boundaries(), [0, 32, 34]);
    assert_eq!(copies.get::<u8>("id", 33).unwrap(), Some(33));
    let eight = frame((0..8).map(|name| wide.clone().with_name(name.to_string())));
    assert_eq!(eight.take(&[0; 18]).unwrap().group_boundaries(), [0, 16, 18]);
}
