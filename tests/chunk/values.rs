//! The values of H2O's chunk tests, each of which must come back with the same bits.

use std::f64::consts::PI;

use newchunk::*;

use crate::dictionary_case::NINE;
use crate::support::*;

fn with_na(mut values: Vec<Value>) -> Vec<Value> {
    values.push(Value::Na);
    values
}

#[test]
fn constants_take_a_few_bytes() {
    let integers = values([i64::MIN + 1, i64::MIN, i64::MAX, 23420384, 0, -23423423400023, 1485333188427000000]);
    let floats = values(["3.14159265358".parse().unwrap(), f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::NAN]);
    for (dtype, constants, len) in [(DType::I64, integers, 1 << 18), (DType::F64, floats, 1 << 16)] {
        for constant in constants {
            let mut builder = NewChunk::new(dtype.clone());
            builder.push_run(&constant, len).unwrap();
            let chunk = builder.compress();
            assert!(codec(&chunk) == "constant" && chunk.byte_len() <= 12 && chunk.na_count() == 0);
            assert_eq!(chunk.value(len - 1).unwrap(), constant);
            assert_eq!(extracted(&chunk, 0..len).compress().to_bytes(), chunk.to_bytes());
        }
    }
    assert_eq!(round_trip(&DType::Categorical, &values([0u32; 50])).na_count(), 0);
}

#[test]
fn only_nas_read_as_missing_in_every_type() {
    for dtype in flat_types() {
        assert_eq!(round_trip(&dtype, &vec![Value::Na; 1025]).byte_len(), 1);
    }
    assert_eq!(builder(&DType::Utf8, &[Value::Na]).compress().get::<String>(0).unwrap(), None);
}

#[test]
fn booleans() {
    let (t, f) = (Some(true), Some(false));
    for len in [3, 4, 6, 8, 9] {
        round_trip(&DType::Bool, &values([f, t, f, t, f, f, t, t, f].into_iter().take(len)));
        round_trip(&DType::Bool, &values([f, t, None, t, f, None, t, None, f].into_iter().take(len)));
    }
    assert!(round_trip(&DType::Bool, &generated(&DType::Bool, 2, 1024, 0, 1)).byte_len() <= 1024 / 8 + 8);
}

#[test]
fn integers_at_the_edges_of_each_width() {
    let (min, max) = (i64::from(i32::MIN), i64::from(i32::MAX));
    let cases: [&[i64]; 13] = [
        &[0, 1, 3, 254],
        &[122, 3, 44],
        &[-32767, 0, 32767],
        &[-2147483647, 0, 2147483647],
        &[123456, 2345678, 34567890],
        &[i64::MIN + 1, min, 0, max, i64::MAX],
        &[i64::MIN, min],
        &[50100, 50101, 50123, 49999],
        &[51000, 50101, 50123, 49999],
        &[-128, 0, 126],
        &[-32769, 0, 32765],
        &[1399008600149269883, 1399008600149269880],
        &[(1 << 47) - 1, 1023, -128, 127],
    ];
    for case in cases {
        round_trip(&DType::I64, &values(case.iter().copied()));
        round_trip(&DType::I64, &with_na(values(case.iter().copied())));
    }
}

fn parsed(decimals: &[(i64, i32)]) -> Vec<Value> {
    let mut builder = NewChunk::new(DType::F64);
    decimals.iter().for_each(|&(mantissa, exponent)| builder.push_decimal(mantissa, exponent).unwrap());
    let expected = values(decimals.iter().map(|(m, e)| format!("{m}e{e}").parse::<f64>().unwrap()));
    assert!(rows_of(&builder) == expected);
    expected
}

#[test]
fn decimals_equal_their_parsed_text() {
    let (min, max) = (i64::from(i32::MIN), i64::from(i32::MAX));
    let cases: [&[(i64, i32)]; 12] = [
        &[(1000, 0), (200, 1), (32767, 0), (-32767, 0), (32, 3)],
        &[(0, 1), (2, -1), (3, -1), (254, -2)],
        &[(-1228, -4), (-997, -4), (-9740, -5)],
        &[(122, -1), (-3, 0), (44, -1)],
        &[(1000, 0), (200, 1), (30, 2)],
        &[(-32767, -3), (34, -2), (0, 0), (32767, -3)],
        &[(-12767, -3), (34, -2), (0, 0), (52767, -3)],
        &[(min + 1, -9), (0, 0), (215, -6), (188001238, -8), (max, -9)],
        &[(1234, -1), (2345, -5), (314, -2)],
        &[(1234, 40), (2345678, 10), (31415, -40)],
        &[(-581504, -5), (-477862, -18), (342349, -5)],
        &[(5, -128), (2, 19), (1, i32::MIN), (0, i32::MAX)],
    ];
    for case in cases {
        round_trip(&DType::F64, &with_na(parsed(case)));
    }
    assert_eq!(codec(&round_trip(&DType::F64, &parsed(&[(120, 0), (12, 1), (120, 0)]))), "constant");
}

#[test]
fn sweeps_of_consecutive_mantissas_are_exact() {
    let fast = [CompressOptions::default()];
    let signed = |magnitudes: &[i64]| magnitudes.iter().flat_map(|&m| [m, -m]).collect::<Vec<_>>();
    let sweep =
        |base: i64, len: i64, exponent: i64| (base..base + len).map(|m| (m, exponent as i32)).collect::<Vec<_>>();
    for base in signed(&[0, 1, 1234, 12345, 1234567]) {
        for exponent in signed(&[0, 1, 2, 4, 6, 8, 16]) {
            round_trip_under(&fast, &DType::F64, &parsed(&sweep(base, 255, exponent)));
        }
    }
    for (base, len, exponent) in [(-1234, 65_534, 4), (12345, 65_534, -2), (1234567, 65_735, -16), (-1, 65_735, -1)] {
        round_trip_under(&fast, &DType::F64, &parsed(&sweep(base, len, exponent)));
    }
    let outliers = [(i64::from(i32::MAX) + 1, -2), (i64::from(i32::MIN) - 1, -2)];
    let chunk = round_trip(&DType::F64, &parsed(&[&sweep(0, 65_534, -2)[..], &outliers].concat()));
    assert!(chunk.byte_len() < 65_536, "{}", chunk.codec_tree().unwrap());
}

#[test]
fn doubles_of_every_kind() {
    round_trip(&DType::F64, &with_na(values(NINE)));
    round_trip(
        &DType::F64,
        &values([0.0, -0.0, PI, f64::MIN_POSITIVE, -(2f64.powi(63)), f64::from_bits(0xfff0_0000_0000_0001)]),
    );
}

#[test]
fn strings() {
    let mut builder = NewChunk::new(DType::Utf8);
    (0..1_000_001).for_each(|row| builder.push_str(&format!("Foo{row}")).unwrap());
    builder.push_na().unwrap();
    let chunk = Chunk::from_bytes(builder.compress().to_bytes()).unwrap();
    assert_eq!(chunk.get::<String>(1_000_000).unwrap().unwrap(), "Foo1000000");
    assert!(chunk.is_na(1_000_001).unwrap());
    assert!(extracted(&chunk, 0..chunk.len()).compress().to_bytes() == chunk.to_bytes());

    round_trip(&DType::Utf8, &[vec![Value::Na; 100], values([Some("foo"), None, Some("bar")])].concat());
    round_trip(&DType::Utf8, &values([Some(""), None, Some("a\0b"), Some("é\n")]));
    round_trip(&DType::Binary, &values([vec![0u8, b'\n', 1, 0xff], vec![], vec![0xff; 300]]));
}

#[test]
fn uuids_reserve_no_value() {
    let halves = [0, 1, -1, i64::MAX, i64::MIN, i64::MIN + 1];
    let id = |high: i64, low: i64| Uuid((i128::from(high) << 64 | i128::from(low as u64)).to_be_bytes());
    round_trip(&DType::Uuid, &with_na(values(halves.iter().flat_map(|&high| halves.map(|low| id(high, low))))));
    round_trip(&DType::Uuid, &[vec![Value::Na; 128], generated(&DType::Uuid, 2, 512, 0, 5)].concat());
}
