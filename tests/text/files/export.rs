//! Writing text that reads back as it was.

use std::fs;

use newchunk::interop::{ExportOptions, Output, export};
use newchunk::{Column, DType, Field, Frame, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Desk, outline};

fn exported(frame: &Frame, name: &str, options: &ExportOptions) -> String {
    let desk = Desk::new();
    export(frame.scan(), &Output::Path(desk.path(name)), options).unwrap();
    fs::read_to_string(desk.path(name)).unwrap()
}

fn column(name: &str, dtype: DType, values: impl IntoIterator<Item = impl Into<Value>>) -> Column {
    Column::from_values(Field::new(name, dtype), values.into_iter().map(Into::into)).unwrap()
}

#[track_caller]
fn assert_reads_back(desk: &Desk, frame: &Frame) {
    for name in ["t.csv", "t.tsv", "t.jsonl"] {
        let text = exported(frame, name, &ExportOptions::default());
        let read = desk.read(name, &text).unwrap_or_else(|error| panic!("{error} in {text:?}"));
        assert_eq!(outline(&read), outline(frame), "{text:?}");
    }
}

#[test]
fn empty_stays_apart_from_missing() {
    let desk = Desk::new();
    let frame = desk.read("in.csv", "n,s\n1,NA\n2,\"\"\n3,\n\"\",\n").unwrap();
    assert_eq!(outline(&frame), r#"n: i64 = 1, 2, 3, NA | s: utf8 = "NA", "", NA, NA"#);
    assert_eq!(exported(&frame, "t.csv", &ExportOptions::default()), "n,s\n1,\"NA\"\n2,\"\"\n3,\n\"\",\n");
    assert_eq!(
        exported(&frame, "t.jsonl", &ExportOptions::default()),
        "{\"n\":1,\"s\":\"NA\"}\n{\"n\":2,\"s\":\"\"}\n{\"n\":3,\"s\":null}\n{\"n\":null,\"s\":null}\n"
    );
    assert_reads_back(&desk, &frame);
}

#[test]
fn every_type_reads_back_when_it_is_named() {
    let cases = [
        ("bool", "true"),
        ("i8", "-128"),
        ("u64", "18446744073709551615"),
        ("f16", "0.1"),
        ("bf16", "-1.5"),
        ("f32", "1e-45"),
        ("f64", "NaN"),
        ("complex64", "1-2i"),
        ("complex128", "0.1+infi"),
        ("decimal(9, 3)", "1.234"),
        ("decimal(60, 2)", "-1e50"),
        ("date", "-0001-12-31"),
        ("time(s)", "23:59:59"),
        ("time(ns)", "00:00:00.000000001"),
        ("timestamp(ms, Asia/Tokyo)", "2024-01-01 09:00"),
        ("duration(us)", "-1d 2.5s"),
        ("interval", "1mo -1d"),
        ("uuid", "00112233-4455-6677-8899-aabbccddeeff"),
        ("binary", ""),
        ("fixed_binary(2)", r"\xff00"),
        ("categorical", "a, \"b\""),
        ("fixed_list<f32, 2>", "[0.5, null]"),
        ("struct<a: list<date>, b: map<i32, text>>", r#"{"a": ["2024-01-01"], "b": {"1": "x\ty"}}"#),
    ];
    let types: Vec<(String, DType)> =
        cases.iter().zip(0..).map(|((name, _), at)| (format!("c{at}"), name.parse().unwrap())).collect();
    let columns = types
        .iter()
        .zip(cases)
        .map(|((name, dtype), (_, text))| column(name, dtype.clone(), [Value::parse(text, dtype).unwrap(), Value::Na]));
    let frame = Frame::new(columns.collect::<Vec<_>>()).unwrap();
    assert_reads_back(&Desk::with(|o| o.types = types), &frame);
}

#[test]
fn for_a_spreadsheet_formulas_stay_text() {
    let texts = ["=1+1", " @SUM(A1)", "-2", "\tx", "a;=1", "a=b"];
    let frame = Frame::new(vec![column("+x", DType::Utf8, texts), column("n", DType::I64, [-1_i64; 6])]).unwrap();
    let mut options = ExportOptions::default();
    options.text.for_spreadsheet = true;
    assert_eq!(
        exported(&frame, "t.csv", &options),
        "'+x,n\n'=1+1,-1\n\"' @SUM(A1)\",-1\n'-2,-1\n\"'\tx\",-1\n\"a;=1\",-1\na=b,-1\n"
    );
    (options.text.for_spreadsheet, options.text.no_header, options.text.delimiter) = (false, true, Some(';'));
    assert!(exported(&frame, "t.csv", &options).starts_with("=1+1;-1\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tables_read_back_without_any_options(
        names in prop::collection::btree_set("[ab1#,; \"]{1,4}", 3),
        rows in prop::collection::vec(
            (
                prop::option::of("[x,;|\t \"'\\\\#é\r\n]{0,6}"),
                prop::option::of(prop::num::f64::ANY),
                prop::option::of(any::<i64>()),
            ),
            0..6,
        ),
        chosen in prop::sample::subsequence(&[0, 1, 2], 1..=3),
        position: prop::sample::Index,
    ) {
        // A column needs a value to have a type.
        let mut rows = rows;
        rows.insert(position.index(rows.len() + 1), (Some("word".into()), Some(0.5), Some(7)));
        let names = Vec::from_iter(names);
        let columns = [
            column(&names[0], DType::Utf8, rows.iter().map(|row| row.0.clone())),
            column(&names[1], DType::F64, rows.iter().map(|row| row.1)),
            column(&names[2], DType::I64, rows.iter().map(|row| row.2)),
        ];
        assert_reads_back(&Desk::new(), &Frame::new(chosen.iter().map(|&at| columns[at].clone()).collect::<Vec<_>>()).unwrap());
    }
}

#[test]
fn a_column_may_be_named_like_the_line_that_announces_a_delimiter() {
    for name in ["sep=;", "SEP=,", "sep=a", "sep=\u{6}", "sep= "] {
        assert_reads_back(&Desk::new(), &Frame::new([column(name, DType::Utf8, ["a;b, c", "d"])]).unwrap());
    }
    assert_eq!(Desk::new().csv("\"sep=;\"\na,b;c\n1;2\n"), "a,b: i64 = 1 | c: i64 = 2");
}
