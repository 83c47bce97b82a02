//! The aggregates of a scan, against those of plain values.

use std::cmp::Ordering;

use newchunk::Aggregate::{Count, Max, Min, NaCount, Sum};
use newchunk::{DType, Error, Scan, Value};

fn integer(value: &Value) -> Option<i128> {
    Some(match *value {
        Value::Bool(v) => v.into(),
        Value::I8(v) => v.into(),
        Value::I16(v) => v.into(),
        Value::I32(v) | Value::Date(v) => v.into(),
        Value::I64(v) | Value::Time(v, _) | Value::Timestamp(v, ..) | Value::Duration(v, _) => v.into(),
        Value::U8(v) => v.into(),
        Value::U16(v) => v.into(),
        Value::U32(v) => v.into(),
        Value::U64(v) => v.into(),
        Value::Decimal128(v, _) => v,
        Value::Decimal256(v, _) => v.to_string().parse().unwrap(),
        _ => return None,
    })
}

pub fn float(value: &Value) -> Option<f64> {
    match *value {
        Value::F16(v) => Some(v.into()),
        Value::BF16(v) => Some(v.into()),
        Value::F32(v) => Some(v.into()),
        Value::F64(v) => Some(v),
        _ => None,
    }
}

pub fn order(a: &&Value, b: &&Value) -> Ordering {
    match (a, b) {
        (Value::Utf8(a), Value::Utf8(b)) => a.cmp(b),
        (Value::Binary(a), Value::Binary(b)) => a.cmp(b),
        (Value::Uuid(a), Value::Uuid(b)) => a.0.cmp(&b.0),
        _ => float(a).zip(float(b)).map_or_else(|| integer(a).cmp(&integer(b)), |(a, b)| a.total_cmp(&b)),
    }
}

/// `None` if the sum does not fit.
fn exact_sum(dtype: &DType, sum: i128) -> Option<Value> {
    match *dtype {
        DType::Bool | DType::U8 | DType::U16 | DType::U32 | DType::U64 => sum.try_into().ok().map(Value::U64),
        DType::Decimal128 { scale, .. } => Some(Value::Decimal128(sum, scale)),
        DType::Decimal256 { scale, .. } => Some(Value::Decimal256(sum.into(), scale)),
        DType::Duration(unit) => sum.try_into().ok().map(|sum| Value::Duration(sum, unit)),
        _ => sum.try_into().ok().map(Value::I64),
    }
}

/// Checks every aggregate of the column `x` of a scan, which gives these cells.
pub fn check(scan: &Scan, dtype: &DType, cells: &[&Value]) {
    let of = |aggregate| scan.aggregate("x", aggregate);
    let values: Vec<&Value> = cells.iter().copied().filter(|value| !value.is_na()).collect();
    assert_eq!(of(Count).unwrap(), Value::U64(values.len() as u64), "{dtype} {scan:?}");
    assert_eq!(of(NaCount).unwrap(), Value::U64((cells.len() - values.len()) as u64), "{dtype} {scan:?}");

    if matches!(dtype, DType::Complex64 | DType::Complex128 | DType::Interval) {
        return [Min, Max, Sum].into_iter().for_each(|each| assert!(matches!(of(each), Err(Error::WrongType { .. }))));
    }
    let ordered = || values.iter().copied().filter(|value| !float(value).is_some_and(f64::is_nan));
    assert_eq!(of(Min).unwrap(), ordered().min_by(order).cloned().unwrap_or_default(), "{dtype} {scan:?}");
    assert_eq!(of(Max).unwrap(), ordered().max_by(order).cloned().unwrap_or_default(), "{dtype} {scan:?}");

    if !dtype.is_numeric() && !matches!(dtype, DType::Null | DType::Bool | DType::Duration(_)) {
        assert!(matches!(of(Sum), Err(Error::WrongType { .. })));
    } else if values.is_empty() {
        assert_eq!(of(Sum).unwrap(), Value::Na);
    } else if dtype.is_float() {
        let floats = || values.iter().filter_map(|value| float(value));
        // Only the whole sum must fit, so huge terms are added at a smaller scale.
        let scale = if floats().map(f64::abs).sum::<f64>().is_finite() { 1.0 } else { f64::from(1 << 20) };
        let scaled = || floats().map(|float| float / scale);
        let (found, expected) = (float(&of(Sum).unwrap()).unwrap(), scaled().sum::<f64>() * scale);
        let tolerance = scaled().map(f64::abs).sum::<f64>() * 1e-12 * scale;
        let is_near = (found - expected).abs() <= tolerance && expected.is_finite();
        assert!(is_near || found == expected || found.is_nan() && expected.is_nan(), "{found} {expected} {scan:?}");
    } else {
        let expected = exact_sum(dtype, values.iter().filter_map(|value| integer(value)).sum());
        assert_eq!(of(Sum).ok(), expected, "{dtype} {scan:?}");
    }
}
