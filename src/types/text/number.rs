//! Integers, decimals, floats and complex numbers.

use std::fmt;

use ethnum::I256 as Wide;
use half::{bf16, f16};
use num_complex::Complex;

use super::Refusal;
use crate::types::cast::exact_value;
use crate::types::decimal_text::DecimalText;
use crate::types::{DType, Value};

/// Reads a number as digits divided by 10 to the power of a scale.
pub(super) fn parse_digits(text: &str) -> Result<(Wide, i32), Refusal> {
    if let Ok(whole) = text.parse::<i64>() {
        return Ok((whole.into(), 0));
    }
    DecimalText::parse(text).ok_or(Refusal::Spelling)?.exact().ok_or(Refusal::Loss)
}

pub(super) fn parse_integer_or_decimal(text: &str, dtype: &DType) -> Result<Value, Refusal> {
    let (digits, scale) = parse_digits(text)?;
    exact_value(digits, scale, dtype).ok_or(Refusal::Loss)
}

/// Reads the nearest float, unless that rounds an integer, overflows or vanishes.
pub(super) fn parse_float(text: &str, dtype: &DType) -> Result<Value, Refusal> {
    let double: f64 = text.parse().map_err(|_| Refusal::Spelling)?;
    let (value, kept) = match dtype {
        DType::F16 => (Value::F16(f16::from_f64(double)), f16::from_f64(double).into()),
        DType::BF16 => (Value::BF16(bf16::from_f64(double)), bf16::from_f64(double).into()),
        // Going by way of the f64 would round twice.
        DType::F32 => text.parse().map(|single| (Value::F32(single), single.into())).map_err(|_| Refusal::Spelling)?,
        _ => (Value::F64(double), double),
    };
    let unsigned = text.trim_start_matches(['+', '-']);
    let lost = if kept == 0.0 || kept.is_infinite() {
        unsigned.bytes().take_while(|byte| !matches!(byte, b'e' | b'E')).any(|byte| matches!(byte, b'1'..=b'9'))
    } else if unsigned.len() <= 15 {
        kept != double && unsigned.bytes().all(|byte| byte.is_ascii_digit())
    } else {
        unsigned.bytes().all(|byte| byte.is_ascii_digit())
            && format!("{:.0}", kept.abs()) != unsigned.trim_start_matches('0')
    };
    if lost { Err(Refusal::Loss) } else { Ok(value) }
}

/// Reads `1.5`, `2i`, `1.5-2i` or Python's `(1.5-2j)`.
pub(super) fn parse_complex(text: &str, dtype: &DType) -> Result<Value, Refusal> {
    let text = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
    let (re, im) = match text.strip_suffix(['i', 'j']) {
        None => (text, "0"),
        Some(both) => {
            let mut signs = both.rmatch_indices(['+', '-']).map(|(at, _)| at);
            signs.find(|&at| at > 0 && !both[..at].ends_with(['e', 'E'])).map_or(("0", both), |at| both.split_at(at))
        }
    };
    let part = if *dtype == DType::Complex64 { DType::F32 } else { DType::F64 };
    match (parse_float(re.trim(), &part)?, parse_float(&im.replace(' ', ""), &part)?) {
        (Value::F32(re), Value::F32(im)) => Ok(Value::Complex64(Complex::new(re, im))),
        (Value::F64(re), Value::F64(im)) => Ok(Value::Complex128(Complex::new(re, im))),
        _ => Err(Refusal::Spelling),
    }
}

/// Prints `digits` divided by 10 to the power of `scale`, with every place of the scale.
pub(super) fn write_decimal(out: &mut dyn fmt::Write, digits: impl fmt::Display, scale: i8) -> fmt::Result {
    let text = digits.to_string();
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let places = usize::from(scale.unsigned_abs());
    if scale > 0 {
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
        write!(out, "{sign}{whole:0>1}.{fraction:0>places$}")
    } else if digits == "0" {
        out.write_str("0")
    } else {
        write!(out, "{text}{:0>places$}", "")
    }
}

/// The shortest decimal that `round` takes back to the 16-bit float `value`.
pub(super) fn shortest(value: f64, round: fn(f64) -> f64) -> f64 {
    let mut candidates = (0..5).filter_map(|places| format!("{value:.places$e}").parse().ok());
    // Whole numbers are short already, and would look rounded.
    if value.fract() == 0.0 && value.abs() < 1e16 {
        value
    } else {
        candidates.find(|&short| round(short) == value).unwrap_or(value)
    }
}
