//! The logical type of a column, chunk or tensor.

use std::fmt;
use std::sync::Arc;

use super::Field;
use crate::limits::{MAX_CHUNK_BYTES, MAX_COLUMNS, MAX_NESTING};
use crate::{Error, Result};

/// What one tick of a time, timestamp or duration stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Seconds.
    Second,
    /// Thousandths of a second.
    Millisecond,
    /// Millionths of a second.
    Microsecond,
    /// Billionths of a second.
    Nanosecond,
}

impl TimeUnit {
    /// Ticks in one second.
    pub fn per_second(self) -> i64 {
        match self {
            Self::Second => 1,
            Self::Millisecond => 1_000,
            Self::Microsecond => 1_000_000,
            Self::Nanosecond => 1_000_000_000,
        }
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Second => "s",
            Self::Millisecond => "ms",
            Self::Microsecond => "us",
            Self::Nanosecond => "ns",
        })
    }
}

/// A logical type. Every type can hold NAs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// Nothing but NAs.
    Null,
    /// `bool`.
    Bool,
    /// `i8`.
    I8,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// `u8`.
    U8,
    /// `u16`.
    U16,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// IEEE 754 half precision.
    F16,
    /// The upper half of an `f32`.
    BF16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// Two `f32`.
    Complex64,
    /// Two `f64`.
    Complex128,
    /// An `i128` divided by 10 to the power of `scale`.
    Decimal128 {
        /// Decimal digits in all, from 1 to 38.
        precision: u8,
        /// Digits after the point.
        scale: i8,
    },
    /// An [`I256`](super::I256) divided by 10 to the power of `scale`.
    Decimal256 {
        /// Decimal digits in all, from 1 to 76.
        precision: u8,
        /// Digits after the point.
        scale: i8,
    },
    /// Days since 1970-01-01, as `i32`.
    Date,
    /// Ticks since midnight, as `i64`.
    Time(TimeUnit),
    /// Ticks since 1970-01-01 00:00, as `i64`. With a zone they count from that moment in UTC.
    Timestamp(TimeUnit, Option<Arc<str>>),
    /// A number of ticks, as `i64`.
    Duration(TimeUnit),
    /// Months, days and nanoseconds.
    Interval,
    /// A 16-byte identifier.
    Uuid,
    /// Text.
    Utf8,
    /// Bytes.
    Binary,
    /// The given number of bytes.
    FixedBinary(u32),
    /// Text from a list of labels. A column holds the labels, and its chunks hold `u32` codes. It is ordered by the text,
    /// unless its field [has ordered labels](Field::with_ordered_labels).
    Categorical,
    /// Any number of items.
    List(Arc<Field>),
    /// The given number of items.
    FixedList(Arc<Field>, u32),
    /// One value for each field.
    Struct(Arc<[Field]>),
    /// Any number of pairs of a key and a value.
    Map(Arc<Field>, Arc<Field>),
}

impl DType {
    /// Bytes per value, for the flat types of a fixed width. A `Bool` takes one.
    pub fn width(&self) -> Option<usize> {
        Some(match self {
            Self::Null => 0,
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 | Self::Date | Self::Categorical => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Complex64 => 8,
            Self::Time(_) | Self::Timestamp(..) | Self::Duration(_) => 8,
            Self::Complex128 | Self::Decimal128 { .. } | Self::Interval | Self::Uuid => 16,
            Self::Decimal256 { .. } => 32,
            Self::FixedBinary(width) => *width as usize,
            Self::Utf8 | Self::Binary | Self::List(_) | Self::FixedList(..) | Self::Struct(_) | Self::Map(..) => {
                return None;
            }
        })
    }

    /// Whether this is a list, struct or map. A chunk holds only the other, flat, types.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::FixedList(..) | Self::Struct(_) | Self::Map(..))
    }

    /// Whether this is one of `I8` to `I64` or `U8` to `U64`.
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is `F16`, `BF16`, `F32` or `F64`.
    pub fn is_float(&self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is an integer, float or decimal type.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal128 { .. } | Self::Decimal256 { .. })
    }

    /// The fields directly inside a nested type.
    pub(crate) fn children(&self) -> Vec<&Field> {
        match self {
            Self::List(item) | Self::FixedList(item, _) => vec![item],
            Self::Struct(fields) => fields.iter().collect(),
            Self::Map(key, value) => vec![key, value],
            _ => Vec::new(),
        }
    }

    /// Refuses a type whose parameters are out of bounds.
    pub(crate) fn check(&self) -> Result<()> {
        self.check_at(0)
    }

    fn check_at(&self, depth: usize) -> Result<()> {
        Error::check_limit("the nesting depth", depth, MAX_NESTING)?;
        match self {
            Self::Decimal128 { precision: 0 | 39.., .. } | Self::Decimal256 { precision: 0 | 77.., .. } => {
                Err(Error::invalid(format_args!("the precision of {self} is out of bounds")))
            }
            Self::FixedBinary(width) => Error::check_limit("the size of a value", *width, MAX_CHUNK_BYTES),
            _ if !self.is_nested() => Ok(()),
            _ => {
                let children = self.children();
                Error::check_limit("the number of fields", children.len(), MAX_COLUMNS)?;
                children.iter().try_for_each(|child| child.dtype().check_at(depth + 1))
            }
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Null => "null",
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Complex64 => "complex64",
            Self::Complex128 => "complex128",
            Self::Date => "date",
            Self::Interval => "interval",
            Self::Uuid => "uuid",
            Self::Utf8 => "utf8",
            Self::Binary => "binary",
            Self::Categorical => "categorical",
            Self::Decimal128 { precision, scale } => &format!("decimal128({precision}, {scale})"),
            Self::Decimal256 { precision, scale } => &format!("decimal256({precision}, {scale})"),
            Self::Time(unit) => &format!("time({unit})"),
            Self::Timestamp(unit, None) => &format!("timestamp({unit})"),
            Self::Timestamp(unit, Some(zone)) => &format!("timestamp({unit}, {zone})"),
            Self::Duration(unit) => &format!("duration({unit})"),
            Self::FixedBinary(width) => &format!("fixed_binary({width})"),
            Self::List(item) => &format!("list<{}>", item.dtype()),
            Self::FixedList(item, len) => &format!("fixed_list<{}, {len}>", item.dtype()),
            Self::Map(key, value) => &format!("map<{}, {}>", key.dtype(), value.dtype()),
            Self::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|field| format!("{}: {}", field.name(), field.dtype())).collect();
                &format!("struct<{}>", fields.join(", "))
            }
        };
        f.pad(name)
    }
}
