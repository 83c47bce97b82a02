//! Printing values, plainly and as JSON.

use std::fmt::{self, Write};

use half::{bf16, f16};

use super::{calendar, duration, json, number};
use crate::types::{Uuid, Value};

/// Prints the form that [`Value::parse`] reads back to the same value. NA is `NA`, every NaN is `NaN`, a timestamp
/// with a zone is in UTC, and a nested value is JSON. Text is printed as it is, control characters included.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_none() && f.precision().is_none() {
            return self.write_text(f);
        }
        let mut text = String::new();
        self.write_text(&mut text)?;
        f.pad(&text)
    }
}

impl Value {
    pub(crate) fn write_text(&self, out: &mut dyn Write) -> fmt::Result {
        match self {
            Self::Na => out.write_str("NA"),
            Self::Bool(v) => write!(out, "{v}"),
            Self::I8(v) => write!(out, "{v}"),
            Self::I16(v) => write!(out, "{v}"),
            Self::I32(v) => write!(out, "{v}"),
            Self::I64(v) => write!(out, "{v}"),
            Self::U8(v) => write!(out, "{v}"),
            Self::U16(v) => write!(out, "{v}"),
            Self::U32(v) => write!(out, "{v}"),
            Self::U64(v) => write!(out, "{v}"),
            Self::F16(v) => write!(out, "{:?}", number::shortest(v.to_f64(), |x| f16::from_f64(x).into())),
            Self::BF16(v) => write!(out, "{:?}", number::shortest(v.to_f64(), |x| bf16::from_f64(x).into())),
            Self::F32(v) => write!(out, "{v:?}"),
            Self::F64(v) => write!(out, "{v:?}"),
            // The formatter gives NaN no sign, even when asked to.
            Self::Complex64(z) if z.im.is_nan() => write!(out, "{:?}+NaNi", z.re),
            Self::Complex128(z) if z.im.is_nan() => write!(out, "{:?}+NaNi", z.re),
            Self::Complex64(z) => write!(out, "{:?}{:+?}i", z.re, z.im),
            Self::Complex128(z) => write!(out, "{:?}{:+?}i", z.re, z.im),
            Self::Decimal128(digits, scale) => number::write_decimal(out, digits, *scale),
            Self::Decimal256(digits, scale) => number::write_decimal(out, digits, *scale),
            Self::Date(days) => calendar::write_date(out, (*days).into()),
            Self::Time(ticks, unit) => calendar::write_time(out, *ticks, *unit),
            Self::Timestamp(ticks, unit, zone) => calendar::write_timestamp(out, *ticks, *unit, zone.is_some()),
            Self::Duration(ticks, unit) => duration::write_duration(out, *ticks, *unit),
            Self::Interval(v) => write!(out, "{v}"),
            Self::Uuid(v) => write!(out, "{v}"),
            Self::Utf8(v) => out.write_str(v),
            Self::Binary(bytes) => out.write_str(r"\x").and_then(|()| write_hex(out, bytes)),
            Self::List(_) | Self::Struct(_) | Self::Map(_) => self.write_json(out, ", ", ": "),
        }
    }

    /// Prints valid JSON. What JSON has no form for, NaN and the infinities included, is a string of its text.
    pub(crate) fn write_json(&self, out: &mut dyn Write, comma: &str, colon: &str) -> fmt::Result {
        let gap = |position: usize| if position == 0 { "" } else { comma };
        match self {
            Self::Na => out.write_str("null"),
            Self::Utf8(text) => json::write_string(out, text),
            Self::List(items) => {
                out.write_char('[')?;
                for (position, item) in items.iter().enumerate() {
                    out.write_str(gap(position))?;
                    item.write_json(out, comma, colon)?;
                }
                out.write_char(']')
            }
            Self::Struct(fields) => {
                out.write_char('{')?;
                for (position, (name, value)) in fields.iter().enumerate() {
                    out.write_str(gap(position))?;
                    json::write_string(out, name)?;
                    out.write_str(colon)?;
                    value.write_json(out, comma, colon)?;
                }
                out.write_char('}')
            }
            Self::Map(entries) => {
                out.write_char('{')?;
                for (position, (key, value)) in entries.iter().enumerate() {
                    out.write_str(gap(position))?;
                    json::write_string(out, &key.to_string())?;
                    out.write_str(colon)?;
                    value.write_json(out, comma, colon)?;
                }
                out.write_char('}')
            }
            _ if self.is_json_literal() => self.write_text(out),
            _ => json::write_string(out, &self.to_string()),
        }
    }

    fn is_json_literal(&self) -> bool {
        match self {
            Self::F16(v) => v.is_finite(),
            Self::BF16(v) => v.is_finite(),
            Self::F32(v) => v.is_finite(),
            Self::F64(v) => v.is_finite(),
            Self::I8(_) | Self::I16(_) | Self::I32(_) | Self::I64(_) => true,
            Self::U8(_) | Self::U16(_) | Self::U32(_) | Self::U64(_) => true,
            Self::Bool(_) | Self::Decimal128(..) | Self::Decimal256(..) => true,
            _ => false,
        }
    }
}

fn write_hex(out: &mut dyn Write, bytes: &[u8]) -> fmt::Result {
    bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(f, &self.0[..4])?;
        [4..6, 6..8, 8..10, 10..16].into_iter().try_for_each(|group| {
            f.write_char('-')?;
            write_hex(f, &self.0[group])
        })
    }
}
