use newchunk::{CompressOptions, DType, Field, Frame, FrameBuilder, Preset, Scan, ScanCounter, Schema, Value, col};

use crate::support::{Rng, chunked, column, dtype, frame, refused, rows_where, values};

/// Ten groups of 100 rows.
fn table() -> Frame {
    let parity = (0..1000).map(|id| if id % 2 == 0 { "even" } else { "odd" });
    frame([column("id", "i32", 0..1000), column("parity", "utf8", parity)]).rebalance(10).unwrap()
}

/// The rows, the chunks decoded and the groups skipped.
fn work(scan: Scan) -> (u64, u64, u64) {
    let counter = ScanCounter::default();
    (scan.counter(&counter).to_frame().unwrap().len(), counter.chunks_decoded(), counter.groups_skipped())
}

#[test]
fn statistics_save_decoding() {
    let scan = table().scan().columns(["parity"]).filter(col("id").between(250, 420));
    // The middle group matches as a whole, so its ids are not read.
    assert_eq!(work(scan.clone()), (171, 2 + 3, 7));
    assert_eq!(work(scan.skipping(false)), (171, 10 + 3, 0));
    assert_eq!(work(table().scan().filter(col("parity").gt("p").or(col("id").is_null()))), (0, 0, 10));
}

#[test]
fn an_edit_is_found_by_the_next_scan() {
    let mut table = table();
    table.set("id", 10, 5000).unwrap();
    table.set("id", 510, None::<i32>).unwrap();
    table.set("parity", 999, "zero").unwrap();
    assert_eq!(rows_where(&table, "id > 1000 or id is null or parity > 'p'"), [10, 510, 999]);
    assert_eq!(rows_where(&table, "id >= 0").len(), 999);
}

#[test]
fn a_hint_drops_whole_groups_and_keeps_nan() {
    let table = frame([chunked(DType::F64, &[&[1.0, 2.0], &[1.0, f64::NAN], &[1.0, 9.0]])]);
    assert_eq!(table.scan().skip_by(col("x").gt(5)).row_numbers().unwrap(), [2, 3, 4, 5]);
    assert_eq!(table.scan().skip_by(col("x").lt(f64::NAN)).count().unwrap(), 6);
    let single = frame([column("x", "f32", [0.1f32])]);
    assert_eq!(single.scan().skip_by(col("x").gt(0.1)).count().unwrap(), 1);
}

#[test]
fn ranges_takes_and_filters_combine() {
    let scan = table().scan().columns(["id"]).rows(195..405).filter(col("parity").eq("odd"));
    assert_eq!(scan.clone().filter(col("id").lt(202)).row_numbers().unwrap(), [195, 197, 199, 201]);
    let lens: Vec<u64> = scan.clone().into_iter().map(|part| part.unwrap().len()).collect();
    assert_eq!(lens, [3, 50, 50, 2]);
    let taken = scan.take([301, 7, 200, 197, 301]).into_iter().next().unwrap().unwrap();
    assert_eq!(taken.column("id").unwrap().values().unwrap(), values([301, 197, 301]));
}

#[test]
fn a_bad_scan_gives_one_error() {
    refused!(table().scan().rows(0..1001).count(), OutOfRange);
    refused!(table().scan().take([3, 1000]).count(), OutOfRange);
    refused!(table().scan().columns(["id", "id"]).to_frame(), Invalid);
    let mut frames = table().scan().columns(["di"]).into_iter();
    refused!(frames.next().unwrap(), UnknownColumn);
    assert!(frames.next().is_none());
}

#[test]
fn dense_and_sparse_matches_give_the_same_values() {
    let types = [("draw", "u8"), ("number", "f64"), ("word", "utf8"), ("text", "utf8"), ("wide", "fixed_binary(3)")];
    let schema = Schema::new(types.map(|(name, type_name)| Field::new(name, dtype(type_name)))).unwrap();
    let mut rng = Rng(7);
    let mut row = |row: usize| {
        let text = (rng.below(9) > 0).then(|| format!("{:x}", rng.next()).repeat(rng.below(4)));
        // No row of the second 4,096 matches.
        let draw = if row / 4096 == 1 { 255 } else { rng.below(100) as u8 };
        let [number, word, wide] = [1, 2, 4].map(|at| rng.value(schema.fields()[at].dtype()));
        vec![draw.into(), number, word, text.into(), wide]
    };
    let rows: Vec<Vec<Value>> = (0..13_000).map(&mut row).collect();
    for preset in [Preset::Fast, Preset::Small] {
        let mut builder = FrameBuilder::new(schema.clone()).with_options(CompressOptions::new(preset));
        rows.iter().for_each(|row| builder.push_row(row).unwrap());
        let table = builder.finish().unwrap();
        for limit in [1, 25, 90] {
            let filter = col("draw").is_in(0..limit).and(col("word").is_not_null());
            let passes = |row: &&Vec<Value>| matches!(row[0], Value::U8(draw) if draw < limit) && !row[2].is_na();
            for (at, column) in table.filter(filter).unwrap().columns().iter().enumerate() {
                let expected: Vec<Value> = rows.iter().filter(passes).map(|row| row[at].clone()).collect();
                assert!(column.values().unwrap() == expected, "{preset:?}, {limit}, {column:?}");
            }
        }
    }
}
