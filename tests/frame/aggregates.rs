//! Aggregates of scans, and filters on long chunks of each shape, against plain vectors.

use std::cmp::Ordering;

use newchunk::Aggregate::{Count, Max, Min, NaCount, Sum};
use newchunk::{Column, DType, Error, Field, Frame, I256, Preset, StoreOptions, Uuid, Value, col};

use crate::support::{Rng, chunked, column, dtype, flat_types, frame};
use crate::totals::{check, float, order};

/// Numbers in a shape that suits some codec, as values of `dtype`. A type that cannot hold one gets any value.
fn shaped(rng: &mut Rng, dtype: &DType, len: usize) -> Vec<Value> {
    let (shape, na_every, mut level) = (rng.below(8), rng.pick(&[0, 0, 3, 200]), 0);
    let mut cell = |row: i64| {
        level += if shape == 3 { rng.below(3) as i64 } else { i64::from(rng.below(40) == 0) };
        let number = match shape {
            0 => rng.below(120) as i64,
            1 => level % 7,
            2 if rng.below(15) > 0 => 0,
            2 => rng.below(100) as i64,
            3 => level - 1000,
            4 => [5, 5, 6, 7, 9, 120][rng.below(6)] * 25,
            5 => row,
            6 => 3,
            _ => return rng.value(dtype),
        };
        match dtype {
            _ if na_every > 0 && rng.below(na_every) == 0 => Value::Na,
            DType::Utf8 | DType::Categorical => format!("item {number} of this list").into(),
            DType::Uuid => Uuid((i128::from(number / 2) << 64 | i128::from(number % 2)).to_be_bytes()).into(),
            DType::F64 => (number as f64 / 100.0).into(),
            DType::F32 => (number as f32 / 10.0).into(),
            _ => Value::I64(number).cast(dtype).unwrap_or_else(|_| rng.value(dtype)),
        }
    };
    (0..len as i64).map(&mut cell).collect()
}

fn check_scans(rng: &mut Rng, frame: &Frame, dtype: &DType, rows: &[(Value, usize)]) {
    let len = rows.len();
    let cells =
        |keep: &dyn Fn(usize) -> bool| Vec::from_iter((0..len).filter(|&row| keep(row)).map(|row| &rows[row].0));
    let (bound, start, end) = (rng.pick(&[0, 1, 30, 99]), rng.below(len / 2), len - rng.below(len / 2));
    check(&frame.scan(), dtype, &cells(&|_| true));
    check(&frame.scan().filter(col("k").lt(bound as u8)), dtype, &cells(&|row| rows[row].1 < bound));
    check(&frame.scan().rows(start as u64..end as u64), dtype, &cells(&|row| (start..end).contains(&row)));
    check(&frame.scan().reverse(true).limit(end as u64), dtype, &cells(&|row| row >= len - end));
    let taken: Vec<usize> = (0..200).map(|_| start + rng.below(100)).collect();
    let scan = frame.scan().take(taken.iter().map(|&row| row as u64));
    check(&scan, dtype, &Vec::from_iter(taken.iter().map(|&row| &rows[row].0)));

    let is_plain = |value: &&Value| !value.is_na() && float(value).is_none_or(|float| !float.is_nan());
    let Some(point) = rows[start..].iter().map(|row| &row.0).find(is_plain) else { return };
    if matches!(dtype, DType::Complex64 | DType::Complex128 | DType::Interval) {
        return;
    }
    let compared =
        |value: &Value| float(value).zip(float(point)).map_or(Some(order(&value, &point)), |(a, b)| a.partial_cmp(&b));
    for (filter, wanted) in
        [(col("x").eq(point.clone()), Ordering::Equal), (col("x").lt(point.clone()), Ordering::Less)]
    {
        let passes = |&row: &usize| !rows[row].0.is_na() && compared(&rows[row].0) == Some(wanted);
        let expected = Vec::from_iter((start..end).filter(passes).map(|row| row as u64));
        let scan = frame.scan().rows(start as u64..end as u64).filter(filter).skipping(false);
        assert_eq!(scan.row_numbers().unwrap(), expected, "{dtype} {scan:?}");
    }
}

#[test]
fn aggregates_and_filters_agree_with_plain_vectors_before_and_after_edits() {
    let folder = tempfile::tempdir().unwrap();
    let often = ["i32", "i64", "f64", "f32", "utf8", "uuid", "decimal128(25, 0)"].map(dtype);
    let dtypes = flat_types().into_iter().chain(often.iter().cycle().take(3 * often.len()).cloned());
    for (seed, dtype) in (0..).zip(dtypes) {
        let rng = &mut Rng(seed);
        let groups = [shaped(rng, &dtype, 1500), shaped(rng, &dtype, 333)];
        let mut rows: Vec<(Value, usize)> = groups.concat().into_iter().map(|value| (value, rng.below(100))).collect();
        let keys = column("k", "u8", rows.iter().map(|row| row.1 as u8));
        let table = frame([chunked(dtype.clone(), &[&groups[0], &groups[1]]), keys]);
        check_scans(rng, &table, &dtype, &rows);

        let options = StoreOptions::new().preset(rng.pick(&[Preset::Fast, Preset::Small]));
        let mut edit = options.begin_create(folder.path().join(format!("{seed}.nck")), table.schema().clone()).unwrap();
        edit.append_groups(&table).unwrap();
        for _ in 0..6 {
            let (row, gone) = (rng.below(rows.len()), rng.below(rows.len()));
            rows[row].0 = rng.value(&dtype);
            edit.set("x", row as u64, &rows[row].0).unwrap();
            edit.delete(&[gone as u64]).unwrap();
            rows.remove(gone);
        }
        check_scans(rng, &edit.commit().unwrap(), &dtype, &rows);
    }
}

#[test]
fn an_extreme_that_was_overwritten_is_forgotten() {
    let mut table = frame([column("x", "i64", (0..1000).map(|row| row * row))]);
    table.set("x", 999, 5).unwrap();
    table.set("x", 0, Value::Na).unwrap();
    assert_eq!(table.scan().aggregate("x", Max).unwrap(), Value::I64(998 * 998));
    assert_eq!(table.scan().aggregate("x", Min).unwrap(), Value::I64(1));
}

#[test]
fn only_the_whole_sum_must_fit() {
    let sum = |column: Column| frame([column]).scan().aggregate("x", Sum);
    assert_eq!(sum(column("x", "i64", [i64::MAX, i64::MAX, -i64::MAX])).unwrap(), Value::I64(i64::MAX));
    let error = sum(column("x", "i64", [i64::MAX, 1])).unwrap_err();
    assert!(matches!(error, Error::Lossy { .. }) && error.place().column() == Some("x"), "{error}");

    for (type_name, precision) in [("decimal128(38, 0)", 38), ("decimal256(76, 0)", 76)] {
        let [most, least] =
            ["", "-"].map(|sign| Value::parse(&format!("{sign}{}", "9".repeat(precision)), &dtype(type_name)).unwrap());
        let cells = |ups: usize, downs: usize| {
            column("x", type_name, [vec![most.clone(); ups], vec![least.clone(); downs]].concat())
        };
        assert_eq!(sum(cells(13, 12)).unwrap(), most);
        assert!([2, 12].into_iter().all(|ups| matches!(sum(cells(ups, 0)), Err(Error::Lossy { .. }))));
    }
    assert_eq!(sum(column("x", "decimal256(9, 1)", [1, 2])).unwrap(), Value::Decimal256(I256::from(30i128), 1));
    assert_eq!(sum(column("x", "f64", [1e308, 1e308, -1e308])).unwrap(), Value::F64(1e308));
    assert_eq!(sum(column("x", "f64", [1e16, 1.0, -1e16])).unwrap(), Value::F64(1.0));
}

#[test]
fn ordered_labels_keep_their_order_and_names_parse() {
    let cells = ["low", "high", "low", "medium"];
    let ordered = Column::from_values(Field::new("x", DType::Categorical).with_ordered_labels(true), cells).unwrap();
    let scan = frame([ordered]).scan();
    assert_eq!(scan.aggregate("x", "min".parse().unwrap()).unwrap(), "low".into());
    assert_eq!(scan.clone().rows(0..3).aggregate("x", Max).unwrap(), "high".into());
    assert!("mean".parse::<newchunk::Aggregate>().is_err() && scan.aggregate("y", Count).is_err());
    assert!([Count, NaCount, Min, Max, Sum].into_iter().all(|each| each.to_string().parse().ok() == Some(each)));
}

#[test]
fn a_large_value_that_was_set_hides_the_old_one() {
    let folder = tempfile::tempdir().unwrap();
    let table = frame([column("x", "utf8", (0..5000).map(|row| if row == 7 { "z" } else { ["a", "b"][row % 2] }))]);
    let store = StoreOptions::new().create(folder.path().join("t.nck"), table.schema().clone()).unwrap();
    let large = "c".repeat(100_000);
    store.begin().and_then(|mut edit| edit.append(&table).and_then(|()| edit.commit())).unwrap();
    let edited = store.begin().and_then(|mut edit| edit.set("x", 7, &*large).and_then(|()| edit.commit()));
    assert_eq!(edited.unwrap().scan().aggregate("x", Max).unwrap(), large.into());
}
