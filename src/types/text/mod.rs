//! Values and types as text, in both directions.

pub(crate) mod calendar;
mod duration;
mod english;
pub(crate) mod json;
mod number;
mod print;
mod type_name;
mod zone;

use std::str::FromStr;

use self::calendar::{DateOrder, Moment};
use self::json::Json;
use super::{DType, Uuid, Value};
use crate::{Error, Result};

/// Why text is no value of a type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It is not written like one.
    Spelling,
    /// It is, but the type cannot hold it.
    Loss,
    /// It stands for several values or for none; the rest of the sentence says why.
    Unclear(&'static str),
}

impl Refusal {
    pub(crate) fn error(self, text: &str, dtype: &DType) -> Error {
        let shown = excerpt(text);
        match (self, example(dtype)) {
            (Self::Loss, _) => Error::lossy(shown, dtype),
            (Self::Unclear(why), _) => Error::parse(format_args!("{shown} {why}")),
            (Self::Spelling, "") => Error::parse(format_args!("{shown} is not a value of type {dtype}")),
            (Self::Spelling, example) => {
                Error::parse(format_args!("{shown} is not a value of type {dtype}, such as {example}"))
            }
        }
    }
}

fn example(dtype: &DType) -> &'static str {
    match dtype {
        DType::Bool => "true",
        DType::Complex64 | DType::Complex128 => "1.5-2i",
        DType::Date => "2024-03-31",
        DType::Time(_) => "14:30:00",
        DType::Timestamp(..) => "2024-03-31 14:30:00",
        DType::Duration(_) => "1h 30m",
        DType::Interval => "1mo 2d 3h",
        DType::Binary | DType::FixedBinary(_) => r"\x00ff",
        _ => "",
    }
}

/// The start of `text`, quoted and escaped, for a message.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

impl Value {
    /// Reads text as a value of `dtype`. It reads whatever `Display` prints, other than NA.
    ///
    /// Text that is not spelled like the type is [`Error::Parse`], and a value that the type cannot hold is
    /// [`Error::Lossy`]: nothing is rounded or cut, except that a fraction becomes the nearest float.
    ///
    /// | type | spellings |
    /// |---|---|
    /// | `Bool` | `true`, `false`, `yes`, `no`, `t`, `f`, `y`, `n`, `1`, `0`, in any letter case |
    /// | numbers | `-12`, `1.5e3`, `NaN`, `inf`, `1.5-2i` |
    /// | `Date`, `Time`, `Timestamp` | `2024-03-31 14:30:00.5+02:00`, `31 Mar 2024 2:30 PM`; without an offset, in the type's zone |
    /// | `Duration`, `Interval` | `1h 30m`, `2 days`, `01:30:00`, `P1Y2M3DT4H` |
    /// | `Binary`, `FixedBinary` | `\x00ff`; any other text stands for its own bytes |
    /// | lists, structs and maps | JSON, with `null` for NA |
    ///
    /// ```
    /// use newchunk::{DType, Value};
    ///
    /// assert_eq!(Value::parse("1970-01-11", &DType::Date)?, Value::Date(10));
    /// assert!(Value::parse("300", &DType::U8).is_err());
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn parse(text: &str, dtype: &DType) -> Result<Value> {
        if dtype.is_nested() {
            dtype.check()?;
            return Json::parse(text)?.to_value(dtype);
        }
        parse_flat(text, dtype).map_err(|refusal| refusal.error(text, dtype))
    }
}

/// As [`Value::parse`], for a flat type and without the cost of a message.
pub(crate) fn parse_flat(text: &str, dtype: &DType) -> Result<Value, Refusal> {
    let word = text.trim();
    match dtype {
        DType::Utf8 | DType::Categorical => Ok(Value::Utf8(text.to_owned())),
        DType::Binary | DType::FixedBinary(_) => {
            let bytes =
                text.strip_prefix(r"\x").map_or_else(|| Some(text.into()), from_hex).ok_or(Refusal::Spelling)?;
            dtype.width().is_none_or(|width| width == bytes.len()).then_some(Value::Binary(bytes)).ok_or(Refusal::Loss)
        }
        DType::Bool => parse_bool(word).map(Value::Bool).ok_or(Refusal::Spelling),
        DType::Complex64 | DType::Complex128 => number::parse_complex(word, dtype),
        DType::Date | DType::Timestamp(..) => scan_moment(word.as_bytes())?.to_value(dtype),
        DType::Time(unit) => {
            let nanos = calendar::scan_time(word.as_bytes()).ok_or(Refusal::Spelling)?;
            Ok(Value::Time(calendar::to_ticks(nanos.into(), *unit)?, *unit))
        }
        DType::Duration(unit) => Ok(Value::Duration(duration::parse_duration(word, *unit)?, *unit)),
        DType::Interval => duration::parse_interval(word).map(Value::Interval),
        DType::Uuid => parse_uuid(word).map(Value::Uuid).ok_or(Refusal::Spelling),
        _ if dtype.is_float() => number::parse_float(word, dtype),
        _ if dtype.is_numeric() => number::parse_integer_or_decimal(word, dtype),
        _ => Err(Refusal::Spelling),
    }
}

/// Reads a date or timestamp whose meaning does not hang on the order of day and month.
pub(crate) fn scan_moment(text: &[u8]) -> Result<Moment, Refusal> {
    let first = Moment::scan(text, DateOrder::Dmy);
    if let Some(moment) = first.filter(|moment| !moment.needs_order) {
        return Ok(moment);
    }
    match (first, Moment::scan(text, DateOrder::Mdy)) {
        (Some(moment), _) | (_, Some(moment)) if moment.short_year => Err(Refusal::Unclear("has a two-digit year")),
        (Some(a), Some(b)) if a != b => Err(Refusal::Unclear("can be read day first or month first")),
        (a, b) => a.or(b).ok_or(Refusal::Spelling),
    }
}

fn parse_bool(word: &str) -> Option<bool> {
    let among = |words: [&str; 5]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    if among(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        among(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let nibble = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    digits.as_bytes().chunks(2).map(|pair| Some(nibble(pair[0])? << 4 | nibble(*pair.get(1)?)?)).collect()
}

fn parse_uuid(word: &str) -> Option<Uuid> {
    let word = word.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(word);
    let grouped = word.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let bytes = if grouped { from_hex(&word.replace('-', "")) } else { from_hex(word) };
    bytes?.try_into().ok().map(Uuid)
}

impl FromStr for Uuid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_uuid(text.trim()).ok_or_else(|| Refusal::Spelling.error(text, &DType::Uuid))
    }
}
