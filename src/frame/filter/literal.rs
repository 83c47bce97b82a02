//! Finds where a literal lies among the values of a column's type.

use ethnum::I256 as Wide;
use half::{bf16, f16};

use crate::types::decimal_text::DecimalText;
use crate::types::text::excerpt;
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

/// A number as it is written: exactly where a value can hold it, and otherwise as the nearest float.
pub(super) fn parse_number(text: &str) -> Option<Value> {
    if let Ok(whole) = text.parse::<i64>() {
        return Some(whole.into());
    }
    let nearest: f64 = text.parse().ok()?;
    let exact = DecimalText::parse(text)
        .and_then(DecimalText::as_written)
        .and_then(|(digits, scale)| Some((digits, i8::try_from(scale).ok()?)));
    Some(exact.map_or(nearest.into(), |(digits, scale)| Value::Decimal256(I256::from_wide(digits), scale)))
}

fn real(value: &Value) -> Option<Real> {
    // A float is the decimal that it prints as, unless it is whole.
    let float = |value: f64, printed: String| match DecimalText::parse(&printed).and_then(DecimalText::exact) {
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

/// A number in plain digits, if a filter reads those as a literal that means the same beside any column.
///
/// They do not for a narrow float, which is one number beside an `f64` and another beside a decimal.
pub(super) fn plain_number(value: &Value) -> Option<String> {
    let text = match *value {
        Value::F64(float) if !float.is_finite() || (float == 0.0 && float.is_sign_negative()) => return None,
        Value::Decimal128(digits, scale) if scale < 0 => format!("{digits}e{}", scale.unsigned_abs()),
        Value::Decimal256(digits, scale) if scale < 0 => format!("{digits}e{}", scale.unsigned_abs()),
        Value::F64(_) | Value::Decimal128(..) | Value::Decimal256(..) => value.to_string(),
        _ => return value.flat_type()?.is_integer().then(|| value.to_string()),
    };
    let read = parse_number(&text)?;
    let is_same = match (real(value)?, real(&read)?) {
        _ if as_float(&read).is_some() => read == *value,
        (Real::Finite(ours, our_scale), Real::Finite(theirs, their_scale)) => {
            Unit { family: Family::Number, factor: 1, scale: our_scale }.floor(theirs, their_scale) == (ours, true)
        }
        _ => false,
    };
    is_same.then_some(text)
}

/// A literal in arithmetic whose other operand has the type `other`, and the type that the literal takes.
pub(super) fn operand_literal(value: &Value, other: &DType) -> Result<(Value, DType)> {
    if let Value::Utf8(text) = value {
        return operand_literal(&parse_operand(text, other)?, other);
    }
    let own = if value.is_na() { Some(DType::Null) } else { value.flat_type() };
    let own = own.ok_or_else(|| Error::wrong_type("a number", value.kind()))?;
    if !own.is_numeric() {
        return Ok((value.clone(), own));
    }
    let exact = plain_number(value).and_then(|text| parse_number(&text)).filter(|_| !other.is_float());
    Ok(match exact {
        Some(whole @ Value::I64(_)) => (whole, DType::I64),
        // A number such as 1e-60 would leave too few digits for a result.
        Some(Value::Decimal256(digits, scale)) if scale.unsigned_abs() <= 38 => {
            let precision = digits.to_string().trim_start_matches('-').len().min(76) as u8;
            match i128::try_from(digits.wide()) {
                Ok(digits) if precision <= 38 => {
                    (Value::Decimal128(digits, scale), DType::Decimal128 { precision, scale })
                }
                _ => (Value::Decimal256(digits, scale), DType::Decimal256 { precision, scale }),
            }
        }
        _ => (float_literal(value, &DType::F64)?.into(), DType::F64),
    })
}

/// Text in arithmetic is a number or, beside a time of any kind, such a time or a duration.
fn parse_operand(text: &str, other: &DType) -> Result<Value> {
    if let Some(number) = parse_number(text.trim()) {
        return Ok(number);
    }
    if Unit::of(other).is_none_or(|unit| unit.family == Family::Number) {
        return Err(Error::parse(format_args!("{} is not a number", excerpt(text))));
    }
    // The coarsest unit leaves the most room for the result.
    let units = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
    let duration = || units.into_iter().find_map(|unit| Value::parse(text, &DType::Duration(unit)).ok());
    parse_for(text, other).or_else(|error| duration().ok_or(error))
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
    Ok(nearest_float(wide, dtype))
}

/// A number rounded to a float type, unless that would overflow.
pub(super) fn nearest_float(wide: f64, dtype: &DType) -> f64 {
    let rounded = match dtype {
        DType::F16 => f16::from_f64(wide).into(),
        DType::BF16 => bf16::from_f64(wide).into(),
        DType::F32 => f64::from(wide as f32),
        _ => wide,
    };
    if rounded.is_finite() { rounded } else { wide }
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
        // A real number is rounded for a complex column, as it is for a float one.
        (_, DType::Complex64 | DType::Complex128) if real(value).is_some() => value.cast(dtype).or_else(|_| {
            let part = if *dtype == DType::Complex64 { DType::F32 } else { DType::F64 };
            Value::F64(float_literal(value, &part)?).cast(dtype)
        }),
        _ => value.cast(dtype),
    }
}
