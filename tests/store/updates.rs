//! Columns that are set from expressions over the old row.

use newchunk::{DType, Frame, Store, Update, Value, col};

use crate::support::*;

fn update(store: &Store, assignments: &str, filter: Option<&str>) -> newchunk::Result<u64> {
    run(store, &Update::parse(&[assignments], filter, &[])?)
}

fn run(store: &Store, update: &Update) -> newchunk::Result<u64> {
    let mut tx = store.begin()?;
    let matched = tx.update(update);
    // A refused update must leave nothing for the commit.
    tx.commit()?;
    matched
}

fn typed(name: &str, dtype: &str, texts: &[&str]) -> newchunk::Column {
    let dtype: DType = dtype.parse().unwrap();
    let value = |text: &&str| if *text == "NA" { Value::Na } else { Value::parse(text, &dtype).unwrap() };
    column(name, dtype.clone(), texts.iter().map(value))
}

fn orders() -> Frame {
    frame([
        typed("n", "i8", &["1", "100", "NA"]),
        typed("price", "decimal128(9, 2)", &["10.00", "0.15", "3.00"]),
        typed("weight", "f32", &["0.5", "3e38", "NA"]),
        typed("day", "date", &["2024-02-28", "NA", "2024-12-31"]),
        typed("region", "categorical", &["north", "south", "north"]),
        typed("note", "utf8", &["east", "NA", "north"]),
    ])
}

#[test]
fn every_expression_and_the_filter_read_the_old_row() {
    let (_folder, store) = store_of(&numbers(0..9000).rebalance(40).unwrap());
    commit(&store, |tx| tx.delete(&[1, 300]).and_then(|_| tx.push_row(&[9000.into(), 4500.0.into()])));
    assert_eq!(update(&store, "id = x * 2 + 1, x = id", Some("id % 2 = 0")).unwrap(), 4500);

    let ids = || (0..=9000).filter(|id| ![1, 300].contains(id));
    let expected = frame([
        column("id", DType::I64, ids().map(|id: i64| id | 1)),
        column("x", DType::F64, ids().map(|id| if id % 2 == 0 { id as f64 } else { id as f64 / 2.0 })),
    ]);
    assert!(*reopened(&store).table() == expected);
}

#[test]
fn results_take_the_type_of_their_column() {
    let (_folder, store) = store_of(&orders());
    let assignments = ["n = n - ?, price = round(price * 1.1, 2)", "day = day + 2, region = note, note = region"];
    run(&store, &Update::parse(&assignments, Some("price < ?"), &[1.into(), "50".into()]).unwrap()).unwrap();
    update(&store, "weight = 0.1, day = '2025-06-01'", Some("n = 99")).unwrap();
    let expected = frame([
        typed("n", "i8", &["0", "99", "NA"]),
        typed("price", "decimal128(9, 2)", &["11.00", "0.17", "3.30"]),
        typed("weight", "f32", &["0.5", "0.1", "NA"]),
        typed("day", "date", &["2024-03-01", "2025-06-01", "2025-01-02"]),
        typed("region", "categorical", &["east", "NA", "north"]),
        typed("note", "utf8", &["north", "south", "north"]),
    ]);
    assert!(*reopened(&store).table() == expected);
}

#[test]
fn a_result_that_would_be_lost_is_refused_by_its_place() {
    let (_folder, store) = store_of(&orders());
    let id = store.snapshot().id();
    assert!(refused!(update(&store, "note = 'x', n = n + 28", None), Lossy).contains("column \"n\", row 1: 128"));
    assert!(refused!(update(&store, "price = price * 1.1", Some("n > 1")), Lossy).contains("row 1: 0.165"));
    assert!(refused!(update(&store, "n = n * 9223372036854775807", None), Invalid).contains("row 1"));
    assert!(refused!(update(&store, "weight = 1 / (n - 1)", None), Invalid).contains("division by zero"));
    refused!(update(&store, "n = 1000", Some("n < 0")), Lossy);
    for assignment in ["day = n", "day = 2024", "n = note", "region = n"] {
        refused!(update(&store, assignment, Some("n < 0")), WrongType);
    }
    assert!(refused!(update(&store, "prize = 1", None), UnknownColumn).contains("did you mean"));
    refused!(update(&store, "n = 1, n = 2", None), Invalid);
    refused!(run(&store, &Update::new()), Invalid);
    for text in ["", "n", "n = ", "n = 1 2", "n = 1,", "n = ?", "n = (1", "n = 'a"] {
        assert!(refused!(update(&store, text, None), Parse).contains("the update"), "{text}");
    }
    refused!(update(&store, "weight = -1e400", None), Lossy);
    refused!(Update::parse(&["n = 1"], None, &[1.into()]), Parse);
    assert_eq!(reopened(&store).id(), id);

    let (_folder, store) = numbers_store(5);
    commit(&store, |tx| tx.set("x", 4, Value::Na));
    assert!(refused!(update(&store, "id = x * 2", Some("id > 2")), Invalid).contains("row 4"));
}

#[test]
fn digits_that_arithmetic_on_floats_has_lost_never_reach_an_exact_column() {
    let (_folder, store) = store_of(&frame([
        typed("nanos", "i64", &["10", "1700000000123456789"]),
        typed("total", "decimal128(20, 2)", &["NA", "12345678901234567.89"]),
        typed("fine", "decimal128(38, 18)", &["1", "2.5"]),
        typed("rate", "f64", &["1", "1"]),
    ]));
    for assignment in ["nanos = nanos / 10", "total = total / 1", "total = round(total * rate, 2)"] {
        assert!(refused!(update(&store, assignment, None), Invalid).contains("row 1: about 1."), "{assignment}");
    }
    assert!(refused!(update(&store, "nanos = 9007199254740993 / 1", None), Invalid).contains("too few digits"));
    refused!(update(&store, "fine = fine / 3", None), Invalid);

    update(&store, "nanos = round(nanos / 10), total = round(total / 3, 2), fine = round(fine * rate / 3, 4)", None)
        .unwrap();
    let expected = frame([
        typed("nanos", "i64", &["1", "170000000012345679"]),
        typed("total", "decimal128(20, 2)", &["NA", "4115226300411522.63"]),
        typed("fine", "decimal128(38, 18)", &["0.3333", "0.8333"]),
        typed("rate", "f64", &["1", "1"]),
    ]);
    assert!(*reopened(&store).table() == expected);
}

#[test]
fn a_narrower_float_is_rounded_only_on_request_and_never_to_infinity() {
    let (_folder, store) = store_of(&orders());
    let third = Update::new().set("weight", col("weight") / 3);
    refused!(run(&store, &third), Lossy);
    refused!(run(&store, &Update::new().set("weight", col("weight") * 2).round_floats(true)), Lossy);
    run(&store, &third.round_floats(true)).unwrap();
    assert_eq!(values(&reopened(&store), "weight"), [(0.5f32 / 3.0).into(), (3e38f32 / 3.0).into(), Value::Na]);

    let exact = Update::new().set("weight", col("price") * 1.000_000_001).filter(col("n").eq(1));
    refused!(run(&store, &exact), Lossy);
    run(&store, &exact.round_floats(true)).unwrap();
    assert_eq!(reopened(&store).get::<f32>("weight", 0).unwrap(), Some(10.0));
}

#[test]
fn a_cast_rounds_on_request_and_so_do_lists() {
    let table = frame([
        typed("x", "f64", &["0.1", "NA"]),
        typed("n", "i64", &["16777217", "1"]),
        typed("huge", "f64", &["1", "1e300"]),
        typed("pair", "list<f64>", &["[0.1, 0.2]", "NA"]),
    ]);
    let (_folder, store) = store_of(&table);
    let mut tx = store.begin().unwrap();
    refused!(tx.cast_column("x", DType::F32), Lossy);
    assert!(refused!(tx.cast_column_rounding("huge", DType::F32), Lossy).contains("row 1"));
    refused!(tx.cast_column_rounding("x", DType::I64), Lossy);
    for (name, dtype) in [("x", "f16"), ("n", "f32"), ("pair", "fixed_list<f32, 2>")] {
        tx.cast_column_rounding(name, dtype.parse().unwrap()).unwrap();
    }
    let last = Update::new().set("pair", Value::List(vec![0.3.into(), 0.4.into()])).filter(col("n").eq(1));
    refused!(tx.update(&last), Lossy);
    tx.update(&last.round_floats(true)).unwrap();
    let expected = frame([
        typed("x", "f16", &["0.1", "NA"]),
        typed("n", "f32", &["16777216", "1"]),
        table.column("huge").unwrap(),
        typed("pair", "fixed_list<f32, 2>", &["[0.1, 0.2]", "[0.3, 0.4]"]),
    ]);
    assert!(*tx.commit().unwrap().table() == expected);
}

#[test]
fn new_columns_are_computed_on_request() {
    let (_folder, store) = store_of(&orders());
    commit(&store, |tx| tx.push_row(&orders().row(0)?).and_then(|()| tx.delete(&[0])));
    let adding = |text| run(&store, &Update::parse(&[text], Some("price > 1"), &[]).unwrap().add_columns(true));
    refused!(adding("a = 1, b = a"), UnknownColumn);
    refused!(adding("a = null"), Invalid);
    adding("twice = n * 2, area = region, rate = 1.5, few = (n < 5 or price < 0), north = not note != 'north'")
        .unwrap();
    let expected = frame([
        typed("twice", "i64", &["NA", "NA", "2"]),
        typed("area", "categorical", &["NA", "north", "north"]),
        typed("rate", "f64", &["NA", "1.5", "1.5"]),
        typed("few", "bool", &["NA", "NA", "true"]),
        typed("north", "bool", &["NA", "true", "false"]),
    ]);
    assert!(reopened(&store).columns()[6..] == expected.columns());
}

#[test]
fn cells_that_keep_their_value_are_not_written_and_a_dry_run_changes_nothing() {
    let (_folder, store) = numbers_store(5000);
    let before = std::fs::read(store.path()).unwrap();
    assert_eq!(update(&store, "x = id / 2, id = id", None).unwrap(), 5000);
    assert_eq!(commit(&store, |tx| tx.upsert(&numbers(10..4000), &["id"])).updated(), 3990);
    assert_eq!(commit(&store, |tx| tx.dry_run(|tx| tx.update(&Update::new().set("x", col("x") + 1)))), 5000);
    assert!(std::fs::read(store.path()).unwrap() == before);

    update(&store, "x = 2", Some("id between 3 and 4")).unwrap();
    update(&store, "x = id / 2", None).unwrap();
    assert!(reopened(&store).file_len() < before.len() as u64 + 100);
    assert!(*reopened(&store).table() == numbers(0..5000));
}
