//! Conversions of one value that lose nothing.

use ethnum::I256 as Wide;
use half::{bf16, f16};
use num_complex::Complex;

use super::decimal_text::{DecimalText, rescaled};
use super::{DType, Field, I256, TimeUnit, Value};
use crate::{Error, Result};

const SECONDS_PER_DAY: i64 = 86_400;

/// A real number in a form that holds every value of its family.
#[derive(Clone, Copy)]
enum Number {
    /// Digits divided by 10 to the power of a scale.
    Exact(Wide, i32),
    Float(f64),
}

impl Value {
    /// The same value in another type.
    ///
    /// Numbers convert among themselves, and times among their units, when the value survives; otherwise the error is
    /// [`Error::Lossy`]. A float and a decimal are the same value when the float prints as that decimal. A plain
    /// integer is taken as the ticks or days of a time type. Anything else is [`Error::WrongType`]: to read text as a
    /// number, use [`Value::parse`].
    pub fn cast(&self, dtype: &DType) -> Result<Value> {
        self.clone().into_type(dtype)
    }

    /// As [`Value::cast`], without the copy.
    pub(crate) fn into_type(self, dtype: &DType) -> Result<Value> {
        if self.is_plainly(dtype) {
            return Ok(self);
        }
        let converted = match (&self, dtype) {
            (Self::List(items), DType::List(item)) => Some(Self::List(cast_items(items, item)?)),
            (Self::List(items), DType::FixedList(item, len)) if items.len() == *len as usize => {
                Some(Self::List(cast_items(items, item)?))
            }
            (Self::List(items), DType::FixedList(..)) => {
                return Err(Error::wrong_type(dtype, format_args!("a list of {}", items.len())));
            }
            (Self::Struct(values), DType::Struct(fields)) => Some(cast_struct(values, fields)?),
            (Self::Map(entries), DType::Map(key, value)) => Some(Self::Map(
                entries.iter().map(|(k, v)| Ok((cast_child(k, key)?, cast_child(v, value)?))).collect::<Result<_>>()?,
            )),
            (Self::Utf8(text), DType::Binary) => Some(Self::Binary(text.clone().into_bytes())),
            (Self::Binary(bytes), DType::Utf8) => String::from_utf8(bytes.clone()).ok().map(Self::Utf8),
            (Self::Binary(bytes), DType::Uuid) => bytes[..].try_into().ok().map(|id| Self::Uuid(super::Uuid(id))),
            (Self::Binary(bytes), DType::FixedBinary(_)) => {
                return Err(Error::wrong_type(dtype, format_args!("{} bytes", bytes.len())));
            }
            (Self::Uuid(id), DType::Binary | DType::FixedBinary(16)) => Some(Self::Binary(id.0.to_vec())),
            _ if self.has_signalling_nan()
                && (dtype.is_float() || matches!(dtype, DType::Complex64 | DType::Complex128)) =>
            {
                None
            }
            (Self::Complex64(z), DType::Complex128) => Some(Self::Complex128(Complex::new(z.re.into(), z.im.into()))),
            (Self::Complex128(z), DType::Complex64) => {
                narrow(z.re).zip(narrow(z.im)).map(|(re, im)| Self::Complex64(Complex::new(re, im)))
            }
            (Self::Time(ticks, from), DType::Time(to)) => retick(*ticks, *from, *to).map(|t| Self::Time(t, *to)),
            (Self::Duration(ticks, from), DType::Duration(to)) => {
                retick(*ticks, *from, *to).map(|t| Self::Duration(t, *to))
            }
            (Self::Timestamp(ticks, from, had), DType::Timestamp(to, zone)) if had.is_some() == zone.is_some() => {
                retick(*ticks, *from, *to).map(|t| Self::Timestamp(t, *to, zone.clone()))
            }
            (Self::Date(days), DType::Timestamp(to, None)) => {
                retick(i64::from(*days) * SECONDS_PER_DAY, TimeUnit::Second, *to).map(|t| Self::Timestamp(t, *to, None))
            }
            (Self::Timestamp(ticks, unit, None), DType::Date) => {
                let day = SECONDS_PER_DAY * unit.per_second();
                i32::try_from(ticks / day).ok().filter(|_| ticks % day == 0).map(Self::Date)
            }
            _ => match self.number().filter(|_| self.is_number_for(dtype)) {
                Some(number) => self.number_as(number, dtype),
                None => return Err(Error::wrong_type(dtype, self.kind())),
            },
        };
        converted.ok_or_else(|| Error::lossy(&self, dtype))
    }

    /// Whether the value has this type already, as far as that is quick to see.
    #[inline]
    pub(crate) fn is_plainly(&self, dtype: &DType) -> bool {
        match (self, dtype) {
            (Self::Binary(bytes), DType::FixedBinary(width)) => bytes.len() == *width as usize,
            (Self::Timestamp(_, unit, zone), DType::Timestamp(wanted, wanted_zone)) => {
                unit == wanted && zone == wanted_zone
            }
            (Self::Na, _)
            | (Self::Bool(_), DType::Bool)
            | (Self::I8(_), DType::I8)
            | (Self::I16(_), DType::I16)
            | (Self::I32(_), DType::I32)
            | (Self::I64(_), DType::I64)
            | (Self::U8(_), DType::U8)
            | (Self::U16(_), DType::U16)
            | (Self::U32(_), DType::U32 | DType::Categorical)
            | (Self::U64(_), DType::U64)
            | (Self::F16(_), DType::F16)
            | (Self::BF16(_), DType::BF16)
            | (Self::F32(_), DType::F32)
            | (Self::F64(_), DType::F64)
            | (Self::Complex64(_), DType::Complex64)
            | (Self::Complex128(_), DType::Complex128)
            | (Self::Date(_), DType::Date)
            | (Self::Interval(_), DType::Interval)
            | (Self::Uuid(_), DType::Uuid)
            | (Self::Utf8(_), DType::Utf8 | DType::Categorical)
            | (Self::Binary(_), DType::Binary) => true,
            _ => false,
        }
    }

    /// Converting such a NaN sets its quiet bit.
    fn has_signalling_nan(&self) -> bool {
        let single = |v: f32| v.is_nan() && v.to_bits() & 1 << 22 == 0;
        match self {
            Self::F16(v) => v.is_nan() && v.to_bits() & 1 << 9 == 0,
            Self::BF16(v) => v.is_nan() && v.to_bits() & 1 << 6 == 0,
            Self::F32(v) => single(*v),
            Self::Complex64(z) => single(z.re) || single(z.im),
            _ => false,
        }
    }

    fn is_number_for(&self, dtype: &DType) -> bool {
        let is_integer = self.kind() == Self::I64(0).kind();
        match dtype {
            DType::Date | DType::Time(_) | DType::Timestamp(..) | DType::Duration(_) | DType::Categorical => is_integer,
            DType::Bool | DType::Complex64 | DType::Complex128 => true,
            _ => dtype.is_numeric(),
        }
    }

    fn number(&self) -> Option<Number> {
        let whole = |value: i128| Number::Exact(value.into(), 0);
        Some(match *self {
            Self::Bool(v) => whole(v.into()),
            Self::I8(v) => whole(v.into()),
            Self::I16(v) => whole(v.into()),
            Self::I32(v) => whole(v.into()),
            Self::I64(v) => whole(v.into()),
            Self::U8(v) => whole(v.into()),
            Self::U16(v) => whole(v.into()),
            Self::U32(v) => whole(v.into()),
            Self::U64(v) => whole(v.into()),
            Self::F16(v) => Number::Float(v.into()),
            Self::BF16(v) => Number::Float(v.into()),
            Self::F32(v) => Number::Float(v.into()),
            Self::F64(v) => Number::Float(v),
            Self::Decimal128(digits, scale) => Number::Exact(digits.into(), scale.into()),
            Self::Decimal256(digits, scale) => Number::Exact(digits.wide(), scale.into()),
            _ => return None,
        })
    }

    fn number_as(&self, number: Number, dtype: &DType) -> Option<Value> {
        // An f32 is the decimal that it prints as, not the one that its f64 prints as.
        let number = match (self, dtype) {
            (Self::F32(v), DType::Decimal128 { .. } | DType::Decimal256 { .. }) if v.fract() != 0.0 => as_printed(v)?,
            _ => number,
        };
        number.to_value(dtype)
    }
}

impl Number {
    fn to_value(self, dtype: &DType) -> Option<Value> {
        let whole = || i128::try_from(self.digits_at(0)?).ok();
        let ticks = || i64::try_from(whole()?).ok();
        let decimal = |precision: u8, scale: i8| {
            let bound = Wide::new(10).checked_pow(precision.into())?;
            self.digits_at(scale.into()).filter(|digits| -bound < *digits && *digits < bound)
        };
        Some(match dtype {
            DType::Bool => Value::Bool(whole().filter(|v| matches!(v, 0 | 1))? == 1),
            DType::I8 => Value::I8(whole()?.try_into().ok()?),
            DType::I16 => Value::I16(whole()?.try_into().ok()?),
            DType::I32 => Value::I32(whole()?.try_into().ok()?),
            DType::I64 => Value::I64(ticks()?),
            DType::U8 => Value::U8(whole()?.try_into().ok()?),
            DType::U16 => Value::U16(whole()?.try_into().ok()?),
            DType::U32 | DType::Categorical => Value::U32(whole()?.try_into().ok()?),
            DType::U64 => Value::U64(whole()?.try_into().ok()?),
            DType::F16 => Value::F16(self.float().and_then(|v| survivor(v, f16::from_f64(v)))?),
            DType::BF16 => Value::BF16(self.float().and_then(|v| survivor(v, bf16::from_f64(v)))?),
            DType::F32 => Value::F32(self.single()?),
            DType::F64 => Value::F64(self.float()?),
            DType::Complex64 => Value::Complex64(self.single()?.into()),
            DType::Complex128 => Value::Complex128(self.float()?.into()),
            DType::Decimal128 { precision, scale } => {
                Value::Decimal128(decimal(*precision, *scale)?.try_into().ok()?, *scale)
            }
            DType::Decimal256 { precision, scale } => {
                Value::Decimal256(I256::from_wide(decimal(*precision, *scale)?), *scale)
            }
            DType::Date => Value::Date(whole()?.try_into().ok()?),
            DType::Time(unit) => Value::Time(ticks()?, *unit),
            DType::Timestamp(unit, zone) => Value::Timestamp(ticks()?, *unit, zone.clone()),
            DType::Duration(unit) => Value::Duration(ticks()?, *unit),
            _ => return None,
        })
    }

    /// The digits that give this number at `scale`.
    fn digits_at(self, scale: i32) -> Option<Wide> {
        match self {
            // The sign of a negative zero would be lost.
            Self::Float(v) if !v.is_finite() || (v == 0.0 && v.is_sign_negative()) => None,
            Self::Float(v) if v.fract() == 0.0 && v.abs() < 1e38 => Self::Exact((v as i128).into(), 0).digits_at(scale),
            Self::Float(v) => as_printed(v)?.digits_at(scale),
            Self::Exact(digits, from) => rescaled(digits, from, scale),
        }
    }

    fn float(self) -> Option<f64> {
        match self {
            Self::Float(v) => Some(v),
            Self::Exact(digits, 0) if (Wide::new(-1 << 53)..=Wide::new(1 << 53)).contains(&digits) => {
                Some(digits.as_i64() as f64)
            }
            Self::Exact(digits, scale) => {
                let nearest: f64 = format!("{digits}e{}", -scale).parse().ok()?;
                (Self::Float(nearest).digits_at(scale) == Some(digits)).then_some(nearest)
            }
        }
    }

    fn single(self) -> Option<f32> {
        match self {
            Self::Exact(digits, scale) if self.digits_at(0).is_none() => {
                let nearest: f32 = format!("{digits}e{}", -scale).parse().ok()?;
                (as_printed(nearest)?.digits_at(scale) == Some(digits)).then_some(nearest)
            }
            _ => narrow(self.float()?),
        }
    }
}

/// The decimal that a finite float prints as.
fn as_printed(float: impl std::fmt::LowerExp) -> Option<Number> {
    let (digits, scale) = DecimalText::parse(&format!("{float:e}"))?.exact()?;
    Some(Number::Exact(digits, scale))
}

/// `digits` divided by 10 to the power of `scale`, if `dtype` holds that.
pub(super) fn exact_value(digits: Wide, scale: i32, dtype: &DType) -> Option<Value> {
    Number::Exact(digits, scale).to_value(dtype)
}

fn survivor<T: Into<f64> + Copy>(original: f64, narrowed: T) -> Option<T> {
    (narrowed.into().to_bits() == original.to_bits()).then_some(narrowed)
}

fn narrow(value: f64) -> Option<f32> {
    survivor(value, value as f32)
}

fn retick(ticks: i64, from: TimeUnit, to: TimeUnit) -> Option<i64> {
    let scaled = i128::from(ticks) * i128::from(to.per_second());
    let per_second = i128::from(from.per_second());
    i64::try_from(scaled / per_second).ok().filter(|_| scaled % per_second == 0)
}

fn cast_child(value: &Value, field: &Field) -> Result<Value> {
    if value.is_na() && !field.is_nullable() {
        return Err(Error::invalid(format_args!("the field {:?} cannot be NA", field.name())));
    }
    value.cast(field.dtype())
}

fn cast_items(items: &[Value], field: &Field) -> Result<Vec<Value>> {
    items.iter().map(|item| cast_child(item, field)).collect()
}

/// Matches by position when the names agree, and otherwise by name, with NA for a field that is left out.
fn cast_struct(values: &[(String, Value)], fields: &[Field]) -> Result<Value> {
    let in_order = values.iter().map(|(name, _)| name.as_str()).eq(fields.iter().map(Field::name));
    let mut slots: Vec<Option<&Value>> = vec![None; fields.len()];
    for (position, (name, value)) in values.iter().enumerate() {
        let position = if in_order { Some(position) } else { fields.iter().position(|field| field.name() == name) };
        if position.is_none_or(|position| slots[position].replace(value).is_some()) {
            return Err(Error::invalid(format_args!("the struct has no place for the field {name:?}")));
        }
    }
    let cast = |(field, slot): (&Field, Option<&Value>)| {
        Ok((field.name().to_owned(), cast_child(slot.unwrap_or(&Value::Na), field)?))
    };
    fields.iter().zip(slots).map(cast).collect::<Result<_>>().map(Value::Struct)
}

/// `mantissa` times 10 to the power of `exponent`, as parsing that text for `dtype` gives it.
pub(crate) fn decimal_value(mantissa: i64, exponent: i32, dtype: &DType) -> Result<Value> {
    let text = format!("{mantissa}e{exponent}");
    let value = match dtype {
        DType::F16 => text.parse().ok().map(Value::F16),
        DType::BF16 => text.parse().ok().map(Value::BF16),
        DType::F32 => text.parse().ok().map(Value::F32),
        DType::F64 => text.parse().ok().map(Value::F64),
        _ if dtype.is_numeric() => Number::Exact(mantissa.into(), exponent.saturating_neg()).to_value(dtype),
        _ => return Err(Error::wrong_type(dtype, "a decimal")),
    };
    value.ok_or_else(|| Error::lossy(text, dtype))
}
