//! Reading the name of a type.

use std::str::FromStr;
use std::sync::Arc;

use super::excerpt;
use crate::limits::MAX_NESTING;
use crate::types::{DType, Field, TimeUnit};
use crate::{Error, Result};

const KNOWN: &str = "bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, decimal(P, S), text, categorical, binary, date, \
    time(UNIT), timestamp(UNIT, ZONE), duration(UNIT), interval, uuid, list<T>, struct<NAME: T> and map<K, V>";

/// Reads what `Display` prints, in any letter case, and the usual aliases: `int`, `int32`, `float`, `double`, `text`,
/// `string`, `decimal(10, 2)`, `datetime`, `timestamp[ms]` and more. A missing unit is `us`.
impl FromStr for DType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let dtype = parse_type(text, 0)?;
        dtype.check().map(|()| dtype)
    }
}

fn parse_type(text: &str, depth: usize) -> Result<DType> {
    Error::check_limit("the nesting depth", depth, MAX_NESTING)?;
    let text = text.trim();
    let unknown = || Error::parse(format_args!("{} is not a type; the types are {KNOWN}", excerpt(text)));
    let (name, arguments) = split_call(text).ok_or_else(unknown)?;
    let child = |name: &str, text: &str| Ok::<_, Error>(Field::new(name, parse_type(text, depth + 1)?));
    let count = |text: &str| text.parse::<u32>().map_err(|_| unknown());
    Ok(match (name.as_str(), arguments.as_slice()) {
        ("list" | "array", [item]) => DType::List(child("item", item)?.into()),
        ("fixed_list" | "fixed_size_list" | "list" | "array", [item, len]) => {
            DType::FixedList(child("item", item)?.into(), count(len)?)
        }
        ("map", [key, value]) => {
            DType::Map(child("key", key)?.with_nullable(false).into(), child("value", value)?.into())
        }
        ("struct", fields) => {
            let field = |text: &&str| {
                // A name may hold a colon, but hardly one with a space after it.
                let (name, dtype) = text.split_once(": ").or_else(|| text.split_once(':')).ok_or_else(unknown)?;
                child(name.trim_end(), dtype)
            };
            DType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
        ("fixed_binary" | "fixed_size_binary" | "binary", [width]) => DType::FixedBinary(count(width)?),
        (name, arguments) => flat_type(name, arguments).ok_or_else(unknown)?,
    })
}

/// Splits `name(a, b<c, d>)` into its name, in lower case, and its arguments. Any kind of bracket will do.
fn split_call(text: &str) -> Option<(String, Vec<&str>)> {
    let Some((name, inside)) = text.split_once(['(', '<', '[']) else {
        return Some((text.to_lowercase(), Vec::new()));
    };
    let mut depth = 0;
    let at_top_comma = |c: char| {
        depth += i64::from("(<[".contains(c)) - i64::from(")>]".contains(c));
        c == ',' && depth == 0
    };
    let inside = inside.strip_suffix([')', '>', ']'])?.trim();
    let arguments = if inside.is_empty() { Vec::new() } else { inside.split(at_top_comma).map(str::trim).collect() };
    Some((name.trim_end().to_lowercase(), arguments))
}

fn flat_type(name: &str, arguments: &[&str]) -> Option<DType> {
    let unit = || arguments.first().map_or(Some(TimeUnit::Microsecond), |name| unit_named(name));
    Some(match (name, arguments) {
        ("decimal" | "numeric" | "decimal128" | "decimal256", [precision, scale @ ..]) if scale.len() <= 1 => {
            let (precision, scale) = (precision.parse().ok()?, scale.first().unwrap_or(&"0").parse().ok()?);
            if name == "decimal256" || (precision > 38 && name != "decimal128") {
                DType::Decimal256 { precision, scale }
            } else {
                DType::Decimal128 { precision, scale }
            }
        }
        ("time" | "time32" | "time64", [] | [_]) => DType::Time(unit()?),
        ("duration" | "timedelta" | "timedelta64", [] | [_]) => DType::Duration(unit()?),
        ("timestamp" | "datetime" | "datetime64", [] | [_]) => DType::Timestamp(unit()?, None),
        ("timestamp" | "datetime" | "datetime64", [_, zone]) if !zone.is_empty() => {
            DType::Timestamp(unit()?, Some(Arc::from(zone.strip_prefix("tz=").unwrap_or(zone))))
        }
        ("timestamptz", [] | [_]) => DType::Timestamp(unit()?, Some("UTC".into())),
        (name, []) => plain_type(name)?,
        _ => return None,
    })
}

fn plain_type(name: &str) -> Option<DType> {
    Some(match name {
        "null" => DType::Null,
        "bool" | "boolean" => DType::Bool,
        "i8" | "int8" | "tinyint" => DType::I8,
        "i16" | "int16" | "smallint" => DType::I16,
        "i32" | "int32" => DType::I32,
        "i64" | "int64" | "int" | "integer" | "bigint" | "long" => DType::I64,
        "u8" | "uint8" => DType::U8,
        "u16" | "uint16" => DType::U16,
        "u32" | "uint32" => DType::U32,
        "u64" | "uint64" | "uint" => DType::U64,
        "f16" | "float16" | "half" | "halffloat" => DType::F16,
        "bf16" | "bfloat16" => DType::BF16,
        "f32" | "float32" => DType::F32,
        "f64" | "float64" | "float" | "double" | "number" => DType::F64,
        "complex64" => DType::Complex64,
        "complex128" | "complex" => DType::Complex128,
        "date" | "date32" => DType::Date,
        "interval" => DType::Interval,
        "uuid" => DType::Uuid,
        "utf8" | "text" | "string" | "str" | "varchar" => DType::Utf8,
        "binary" | "bytes" | "blob" => DType::Binary,
        "categorical" | "category" | "enum" => DType::Categorical,
        _ => return None,
    })
}

fn unit_named(name: &str) -> Option<TimeUnit> {
    Some(match name.to_lowercase().as_str() {
        "s" => TimeUnit::Second,
        "ms" => TimeUnit::Millisecond,
        "us" | "µs" => TimeUnit::Microsecond,
        "ns" => TimeUnit::Nanosecond,
        _ => return None,
    })
}
