//! Finds where a literal lies among the values of a column's type.

use ethnum::I256 as Wide;
use half::{bf16, f16};

use crate::{DType, Error, I256, Result, TimeUnit, Value};

/// A number, exactly.
#[derive(Debug, Clone, Copy)]
enum Real {
    /// Digits divided by 10 to the power of a scale.
    Finite(Wide, i32),
    Special(f64),
}

/// What the whole numbers of a type stand for. Only types of one family can be compared.
#[derive(Debug, Clone, Copy)]
pub(super) struct Unit {
    pub(super) family: Family,
    /// A stored 1 is `factor` divided by 10 to the power of `scale`.
    factor: i64,
    scale: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    Number,
    LocalMoment,
    ZonedMoment,
    TimeOfDay,
    Duration,
}

impl Unit {
    pub(super) fn of(dtype: &DType) -> Option<Self> {
        let unit = |family, scale| Self { family, factor: 1, scale };
        let places = |unit: &TimeUnit| unit.per_second().ilog10() as i32;
        Some(match dtype {
            DType::Decimal128 { scale, .. } | DType::Decimal256 { scale, .. } => unit(Family::Number, (*scale).into()),
            DType::Date => Self { factor: 86_400, ..unit(Family::LocalMoment, 0) },
            DType::Timestamp(ticks, None) => unit(Family::LocalMoment, places(ticks)),
            DType::Timestamp(ticks, Some(_)) => unit(Family::ZonedMoment, places(ticks)),
            DType::Time(ticks) => unit(Family::TimeOfDay, places(ticks)),
            DType::Duration(ticks) => unit(Family::Duration, places(ticks)),
            _ if dtype.is_integer() || *dtype == DType::Bool => unit(Family::Number, 0),
            _ => return None,
        })
    }

    /// What to multiply a stored number by, to compare it with one of the `other` unit that is treated likewise.
    pub(super) fn multiplier(self, other: Self) -> Wide {
        power_of_ten((other.scale - self.scale).max(0) as u32).saturating_mul(self.factor.into())
    }

    /// The greatest stored number that is not above `digits` at `scale`, and whether they are equal.
    fn floor(self, digits: Wide, scale: i32) -> (Wide, bool) {
        let power = power_of_ten(scale.abs_diff(self.scale));
        let (digits, divisor) = match scale <= self.scale {
            true => (digits.saturating_mul(power), Wide::from(self.factor)),
            false => (digits, power.saturating_mul(self.factor.into())),
        };
        (digits.div_euclid(divisor), digits.rem_euclid(divisor) == 0)
    }
}

/// Saturates, which leaves it beyond every value that a column can hold.
fn power_of_ten(exponent: u32) -> Wide {
    Wide::new(10).saturating_pow(exponent)
}

/// Reads `-12.5e3` and its like, unless it has too many digits.
fn parse_exact(text: &str) -> Option<(Wide, i32)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let scale = i32::from(i16::try_from(places).ok()?) - i32::from(exponent.parse::<i16>().ok()?);
    Some((mantissa.replacen('.', "", 1).parse().ok()?, scale))
}

/// A number as it is written: exactly where a value can hold it, and otherwise as the nearest float.
pub(super) fn parse_number(text: &str) -> Option<Value> {
    if let Ok(whole) = text.parse::<i64>() {
        return Some(whole.into());
    }
    let nearest: f64 = text.parse().ok()?;
    let exact = parse_exact(text).and_then(|(digits, scale)| Some((digits, i8::try_from(scale).ok()?)));
    Some(exact.map_or(nearest.into(), |(digits, scale)| Value::Decimal256(I256::from_wide(digits), scale)))
}

fn real(value: &Value) -> Option<Real> {
    // A float is the decimal that it prints as, unless it is whole.
    let float = |value: f64, printed: String| match parse_exact(&printed) {
        _ if value.fract() == 0.0 && value.abs() < 1e38 => Real::Finite((value as i128).into(), 0),
        Some((digits, scale)) => Real::Finite(digits, scale),
        None => Real::Special(value),
    };
    Some(match *value {
        Value::F16(v) => float(v.into(), format!("{v:e}")),
        Value::BF16(v) => float(v.into(), format!("{v:e}")),
        Value::F32(v) => float(v.into(), format!("{v:e}")),
        Value::F64(v) => float(v, format!("{v:e}")),
        Value::Decimal128(digits, scale) => Real::Finite(digits.into(), scale.into()),
        Value::Decimal256(digits, scale) => Real::Finite(digits.wide(), scale.into()),
        _ => match value.cast(&DType::Decimal128 { precision: 38, scale: 0 }) {
            Ok(Value::Decimal128(whole, _)) => Real::Finite(whole.into(), 0),
            _ => return None,
        },
    })
}

pub(super) fn is_finite_number(value: &Value) -> bool {
    matches!(real(value), Some(Real::Finite(..)))
}

pub(super) fn as_float(value: &Value) -> Option<f64> {
    match *value {
        Value::F16(v) => Some(v.into()),
        Value::BF16(v) => Some(v.into()),
        Value::F32(v) => Some(v.into()),
        Value::F64(v) => Some(v),
        _ => None,
    }
}

/// Reads text as a value that a column of `dtype` can be compared with, even if it could not hold it.
fn parse_for(text: &str, dtype: &DType) -> Result<Value> {
    let finest = match dtype {
        DType::Date => DType::Timestamp(TimeUnit::Nanosecond, None),
        DType::Timestamp(_, zone) => DType::Timestamp(TimeUnit::Nanosecond, zone.clone()),
        DType::Time(_) => DType::Time(TimeUnit::Nanosecond),
        DType::Duration(_) => DType::Duration(TimeUnit::Nanosecond),
        _ => dtype.clone(),
    };
    match parse_number(text.trim()).filter(|_| dtype.is_numeric()) {
        Some(number) => Ok(number),
        None => Value::parse(text, dtype).or_else(|error| Value::parse(text, &finest).map_err(|_| error)),
    }
}

/// A literal for a float column, rounded to its type unless that would overflow.
pub(super) fn float_literal(value: &Value, dtype: &DType) -> Result<f64> {
    let wide = match (value, as_float(value), real(value)) {
        (Value::Utf8(text), ..) => return float_literal(&parse_for(text, dtype)?, dtype),
        (_, Some(float), _) => float,
        (_, _, Some(Real::Finite(digits, scale))) => format!("{digits}e{}", -scale).parse().unwrap_or(f64::NAN),
        _ => return Err(Error::wrong_type(dtype, value.kind())),
    };
    let rounded = match dtype {
        DType::F16 => f16::from_f64(wide).into(),
        DType::BF16 => bf16::from_f64(wide).into(),
        DType::F32 => f64::from(wide as f32),
        _ => wide,
    };
    Ok(if rounded.is_finite() { rounded } else { wide })
}

/// The greatest stored number of `dtype` that is not above a literal, and whether they are equal. `None` for NaN.
pub(super) fn integer_literal(value: &Value, dtype: &DType, unit: Unit) -> Result<Option<(Wide, bool)>> {
    let wrong_type = || Error::wrong_type(dtype, value.kind());
    let (ticks, own_type) = match value {
        Value::Utf8(text) => return integer_literal(&parse_for(text, dtype)?, dtype, unit),
        Value::Date(_) if unit.family == Family::ZonedMoment => {
            return integer_literal(&value.to_string().into(), dtype, unit);
        }
        Value::Date(days) => ((*days).into(), DType::Date),
        Value::Timestamp(ticks, unit, zone) => (*ticks, DType::Timestamp(*unit, zone.clone())),
        Value::Time(ticks, unit) => (*ticks, DType::Time(*unit)),
        Value::Duration(ticks, unit) => (*ticks, DType::Duration(*unit)),
        // A bare number next to a time is more often a year or a date without quotes than a count of ticks.
        _ if unit.family != Family::Number => return Err(wrong_type()),
        _ => {
            return Ok(match real(value).ok_or_else(wrong_type)? {
                Real::Finite(digits, scale) => Some(unit.floor(digits, scale)),
                Real::Special(special) if special.is_nan() => None,
                Real::Special(infinite) => Some((if infinite > 0.0 { Wide::MAX } else { Wide::MIN }, false)),
            });
        }
    };
    let own = Unit::of(&own_type).filter(|own| own.family == unit.family).ok_or_else(wrong_type)?;
    Ok(Some(unit.floor(Wide::from(ticks) * Wide::from(own.factor), own.scale)))
}

/// A literal as a value of `dtype` itself.
pub(super) fn exact_literal(value: &Value, dtype: &DType) -> Result<Value> {
    match (value, dtype) {
        (_, DType::Utf8 | DType::Categorical) => value.cast(&DType::Utf8),
        (Value::Binary(_), DType::FixedBinary(_)) => Ok(value.clone()),
        (Value::Utf8(text), _) => Value::parse(text, dtype),
        _ => value.cast(dtype),
    }
}
