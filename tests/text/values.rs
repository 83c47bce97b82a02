//! `Value::parse`, `Display for Value` and `FromStr for DType`.

use newchunk::{Complex, DType, Error, I256, Interval, TimeUnit, Uuid, Value, bf16, f16};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn dtype(name: &str) -> DType {
    name.parse().unwrap()
}

fn parse(text: &str, name: &str) -> Result<Value, Error> {
    Value::parse(text, &dtype(name))
}

#[track_caller]
fn assert_reads_back(value: Value, dtype: &DType) {
    assert_eq!(Value::parse(&value.to_string(), dtype).unwrap(), value, "{value} as {dtype}");
}

#[test]
fn spellings_print_in_one_form() {
    for (name, text, printed) in [
        ("bool", "YES", "true"),
        ("i8", " -128 ", "-128"),
        ("i32", "1.20e2", "120"),
        ("u64", "18446744073709551615", "18446744073709551615"),
        ("f16", "0.1", "0.1"),
        ("f32", "0.1", "0.1"),
        ("f64", "-0", "-0.0"),
        ("f64", "-Infinity", "-inf"),
        ("f64", "1e300", "1e300"),
        ("f64", "18014398509481984", "1.8014398509481984e16"),
        ("complex128", "(1e-7-2j)", "1e-7-2.0i"),
        ("complex64", "nan+nani", "NaN+NaNi"),
        ("decimal(5, 3)", "-.05", "-0.050"),
        ("decimal(5, -2)", "1200", "1200"),
        ("date", "Sunday, March 31st, 2024", "2024-03-31"),
        ("date", "31.03.2024", "2024-03-31"),
        ("date", "29-Feb-2000 00:00", "2000-02-29"),
        ("time(ms)", "12:05:01.5 am", "00:05:01.500"),
        ("timestamp(s)", "2013-06-01", "2013-06-01 00:00:00"),
        ("timestamp(ns)", "1969-12-31T23:59:59.999999999", "1969-12-31 23:59:59.999999999"),
        ("timestamp(s, UTC)", "10/Oct/2000:13:55:36 -0700", "2000-10-10 20:55:36Z"),
        ("timestamp(s, +05:30)", "2024-01-01 05:30", "2024-01-01 00:00:00Z"),
        ("duration(ms)", "-90 min", "-1h 30m"),
        ("duration(s)", "-1 day, 23:00:00", "-1h"),
        ("duration(us)", "PT36H0.25S", "1d 12h 0.25s"),
        ("interval", "P1Y2M-3DT4M", "1y 2mo -3d +4m"),
        ("uuid", "{00112233-4455-6677-8899-AABBCCDDEEFF}", "00112233-4455-6677-8899-aabbccddeeff"),
        ("binary", "ab", r"\x6162"),
        ("text", " NA ", " NA "),
        ("list<f64>", "[1,null,NaN]", r#"[1.0, null, "NaN"]"#),
        ("struct<a: date, b: text>", r#"{"b":"\ud83d\ude00\n"}"#, r#"{"a": null, "b": "😀\n"}"#),
        ("map<i32, list<bool>>", r#"{"7":[true]}"#, r#"{"7": [true]}"#),
    ] {
        let value = parse(text, name).unwrap();
        assert_eq!(value.to_string(), printed, "{text} as {name}");
        assert_reads_back(value, &dtype(name));
    }
    assert_eq!(format!("{:>5}|{:<3}|", Value::F64(1.5), Value::Na), "  1.5|NA |");
    assert_eq!(parse("2024-03-31", "date").unwrap(), Value::Date(19_813));
}

#[test]
fn a_value_that_does_not_fit_is_lossy() {
    for (name, text) in [
        ("u8", "256"),
        ("u8", "-1"),
        ("i64", "1.5"),
        ("i64", "1e2000000000"),
        ("f64", "18014398509481985"),
        ("f32", "16777217"),
        ("f16", "70000.0"),
        ("f64", "1e-999"),
        ("decimal(4, 2)", "100"),
        ("decimal(4, 2)", "1.005"),
        ("date", "2024-01-01 00:00:01"),
        ("time(s)", "10:00:00.5"),
        ("timestamp(ns)", "2300-01-01"),
        ("duration(s)", "1ms"),
        ("fixed_binary(2)", r"\x00"),
        ("list<i8>", "[1, 200]"),
    ] {
        assert!(matches!(parse(text, name), Err(Error::Lossy { .. })), "{text} as {name}");
    }
}

#[test]
fn other_text_is_a_parse_error() {
    for (name, text) in [
        ("i64", ""),
        ("i64", "NA"),
        ("f64", "1,5"),
        ("date", "2023-02-29"),
        ("date", "01/02/2024"),
        ("date", "13/02/24"),
        ("time", "24:00"),
        ("timestamp", "2024-01-01 10:00+02:00"),
        ("timestamp(s, Nowhere/Land)", "2024-01-01"),
        ("duration", "5"),
        ("duration", "1 month"),
        ("uuid", "0011"),
        ("binary", r"\x0"),
        ("list<i8>", "[1,]"),
        ("list<text>", r#"["\ud83d"]"#),
        ("struct<a: i8>", r#"{"a": 1, "a": 2}"#),
    ] {
        assert!(matches!(parse(text, name), Err(Error::Parse { .. })), "{text} as {name}");
    }
    assert!(matches!(parse(&"[".repeat(100_000), "list<i8>"), Err(Error::Limit { .. })));
}

#[cfg(feature = "arrow-60")]
#[test]
fn a_time_without_an_offset_is_in_the_zone_of_its_type() {
    let read = |text| parse(text, "timestamp(s, America/New_York)").map(|value| value.to_string());
    assert_eq!(read("2013-06-01").unwrap(), "2013-06-01 04:00:00Z");
    assert_eq!(read("2013-01-01").unwrap(), "2013-01-01 05:00:00Z");
    assert!(read("2013-11-03 01:30").unwrap_err().to_string().contains("skipped or repeated"));
}

#[test]
fn type_names_read_back() {
    let nested =
        "struct<a b: list<timestamp(ns, +02:00)>, c: map<utf8, fixed_list<decimal256(50, -3), 4>>, d: struct<>>";
    for name in ["null", "bf16", "complex64", "time(s)", "duration(ms)", "fixed_binary(3)", "categorical", nested] {
        assert_eq!(dtype(name).to_string(), name);
    }
    for (alias, name) in [("INT", "i64"), ("Decimal(40)", "decimal256(40, 0)"), ("datetime64[ms]", "timestamp(ms)")] {
        assert_eq!(dtype(alias).to_string(), name);
    }
    let deep = "list<".repeat(1000) + "i8" + &">".repeat(1000);
    for name in ["", "i7", "list<", "decimal(0, 0)", "time(h)", "i8(2)", &deep] {
        assert!(name.parse::<DType>().is_err(), "{name}");
    }
}

#[test]
fn every_short_float_reads_back() {
    for bits in 0..=u16::MAX {
        if !f16::from_bits(bits).is_nan() {
            assert_reads_back(f16::from_bits(bits).into(), &DType::F16);
        }
        if !bf16::from_bits(bits).is_nan() {
            assert_reads_back(bf16::from_bits(bits).into(), &DType::BF16);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn printed_values_read_back(
        wide: i64,
        narrow: i32,
        double in prop::num::f64::ANY.prop_filter("NaN", |v| !v.is_nan()),
        single in prop::num::f32::ANY.prop_filter("NaN", |v| !v.is_nan()),
        bytes: [u8; 16],
        text: String,
        scale: i8,
        unit in prop::sample::select(&[TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond]),
    ) {
        let digits = i128::from_le_bytes(bytes);
        for (value, dtype) in [
            (double.into(), DType::F64),
            (single.into(), DType::F32),
            (Complex::new(double, -double).into(), DType::Complex128),
            (Value::Decimal128(digits / 2, scale), DType::Decimal128 { precision: 38, scale }),
            (Value::Decimal256(I256::from(digits), scale), DType::Decimal256 { precision: 76, scale }),
            (Value::Date(narrow), DType::Date),
            (Value::Time(wide.rem_euclid(86_400 * unit.per_second()), unit), DType::Time(unit)),
            (Value::Timestamp(wide, unit, Some("UTC".into())), DType::Timestamp(unit, Some("UTC".into()))),
            (Value::Duration(wide, unit), DType::Duration(unit)),
            (Interval { months: narrow, days: digits as i32, nanos: wide }.into(), DType::Interval),
            (Uuid(bytes).into(), DType::Uuid),
            (bytes[..].into(), DType::Binary),
            (Value::List(vec![text.into(), Value::Na]), dtype("list<text>")),
        ] {
            assert_reads_back(value, &dtype);
        }
    }

    #[test]
    fn whatever_parses_prints_and_parses_again(text in r#"[-+0-9.:/ eiTZPdhms\[\]"\\é]{0,12}"#) {
        for name in ["i8", "decimal(9, 2)", "complex64", "date", "time", "duration", "interval", "list<text>"] {
            if let Ok(value) = parse(&text, name) {
                assert_reads_back(value, &dtype(name));
            }
        }
    }
}
