//! The order of values, shared by statistics, filters, sorting and rollups.

use std::cmp::Ordering;

use bytemuck::Pod;
use ethnum::I256 as Wide;
use half::{bf16, f16};

use super::{Vector, typed};
use crate::{DType, I256, Result};

/// The Rust type of a column that is stored as whole numbers.
pub(crate) trait Integer: Pod + Ord {
    const LEAST: Wide;
    const GREATEST: Wide;

    fn widen(self) -> Wide;

    /// The value must be in range.
    fn narrow(wide: Wide) -> Self;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            const LEAST: Wide = Wide::new(<$type>::MIN as i128);
            const GREATEST: Wide = Wide::new(<$type>::MAX as i128);

            fn widen(self) -> Wide {
                self.into()
            }

            fn narrow(wide: Wide) -> Self {
                wide.as_i128() as Self
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

impl Integer for I256 {
    const LEAST: Wide = Wide::MIN;
    const GREATEST: Wide = Wide::MAX;

    fn widen(self) -> Wide {
        self.wide()
    }

    fn narrow(wide: Wide) -> Self {
        Self::from_wide(wide)
    }
}

/// `Some($function::<T>(...))` for the [`Integer`] `T` in which `$dtype` is stored, or `None`.
macro_rules! with_integer {
    ($dtype:expr, $function:ident($($argument:expr),*)) => {{
        use $crate::DType::*;
        match $dtype {
            I8 => Some($function::<i8>($($argument),*)),
            I16 => Some($function::<i16>($($argument),*)),
            I32 | Date => Some($function::<i32>($($argument),*)),
            I64 | Time(_) | Timestamp(..) | Duration(_) => Some($function::<i64>($($argument),*)),
            U8 | Bool => Some($function::<u8>($($argument),*)),
            U16 => Some($function::<u16>($($argument),*)),
            U32 | Categorical => Some($function::<u32>($($argument),*)),
            U64 => Some($function::<u64>($($argument),*)),
            Decimal128 { .. } => Some($function::<i128>($($argument),*)),
            Decimal256 { .. } => Some($function::<$crate::I256>($($argument),*)),
            _ => None,
        }
    }};
}
pub(crate) use with_integer;

/// Whether values of the type are ordered as their unsigned bytes are.
pub(crate) fn is_bytes(dtype: &DType) -> bool {
    matches!(dtype, DType::Utf8 | DType::Binary | DType::FixedBinary(_) | DType::Uuid)
}

/// The values of a float vector, each widened exactly.
pub(crate) fn floats(vector: &Vector<'_>) -> Option<Vec<f64>> {
    fn widen<T: Pod + Into<f64>>(bytes: &[u8]) -> Vec<f64> {
        typed::<T>(bytes).iter().map(|&value| value.into()).collect()
    }
    Some(match vector.dtype {
        DType::F16 => widen::<f16>(vector.fixed_bytes()),
        DType::BF16 => widen::<bf16>(vector.fixed_bytes()),
        DType::F32 => widen::<f32>(vector.fixed_bytes()),
        DType::F64 => widen::<f64>(vector.fixed_bytes()),
        _ => return None,
    })
}

/// The bytes of a string in one word of its key.
const WORD_BYTES: usize = 7;

/// The values of a vector in a form that compares quickly. An NA has an arbitrary key.
pub(crate) enum Keys<'a> {
    Narrow(Vec<i64>),
    Wide(Vec<Wide>),
    Floats(Vec<f64>),
    Bytes(Vec<&'a [u8]>),
}

impl<'a> Keys<'a> {
    /// `None` for a type without an order. A categorical is ordered by the text of its labels.
    pub(crate) fn of(vector: &'a Vector<'_>) -> Result<Option<Self>> {
        fn integers<T: Integer>(bytes: &[u8]) -> Keys<'static> {
            let values = typed::<T>(bytes);
            if T::GREATEST <= i64::GREATEST {
                Keys::Narrow(values.iter().map(|value| value.widen().as_i64()).collect())
            } else {
                Keys::Wide(values.iter().map(|value| value.widen()).collect())
            }
        }
        if let Some(labels) = &vector.labels {
            let codes = typed::<u32>(vector.fixed_bytes());
            let label = |row| if vector.is_na(row) { Ok(&[][..]) } else { labels.get(codes[row]).map(str::as_bytes) };
            return Ok(Some(Self::Bytes((0..vector.len).map(label).collect::<Result<_>>()?)));
        }
        if is_bytes(&vector.dtype) {
            return Ok(Some(Self::Bytes((0..vector.len).map(|row| vector.bytes_at(row)).collect())));
        }
        Ok(floats(vector).map(Self::Floats).or_else(|| with_integer!(vector.dtype, integers(vector.fixed_bytes()))))
    }

    /// The order of a categorical's codes, whatever its labels.
    pub(crate) fn of_codes(vector: &Vector<'_>) -> Self {
        Self::Narrow(typed::<u32>(vector.fixed_bytes()).iter().map(|&code| code.into()).collect())
    }

    /// The bytes that the key of one row takes.
    pub(crate) fn width(dtype: &DType) -> usize {
        match dtype {
            DType::U64 | DType::Decimal128 { .. } | DType::Decimal256 { .. } => size_of::<Wide>(),
            _ if is_bytes(dtype) || *dtype == DType::Categorical => size_of::<&[u8]>(),
            _ => size_of::<u64>(),
        }
    }

    /// One of the words that spell a row's key. Rows are ordered as their words are, the first word first.
    #[inline]
    pub(crate) fn word(&self, row: usize, depth: usize, is_descending: bool) -> u64 {
        const SIGN: u64 = 1 << 63;
        let ascending = match self {
            Self::Narrow(keys) => keys[row] as u64 ^ SIGN,
            Self::Wide(keys) => (keys[row] >> (192 - 64 * depth as u32)).as_u64() ^ if depth == 0 { SIGN } else { 0 },
            Self::Floats(keys) if keys[row].is_nan() => return u64::MAX,
            Self::Floats(keys) if keys[row].is_sign_negative() => !keys[row].to_bits(),
            Self::Floats(keys) => keys[row].to_bits() | SIGN,
            // The last byte says how many are left, so that a string comes before those that continue it.
            Self::Bytes(keys) => match &keys[row][WORD_BYTES * depth..] {
                rest if let Some(eight) = rest.first_chunk() => u64::from_be_bytes(*eight) | 0xff,
                rest => rest.iter().rev().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56) | rest.len() as u64,
            },
        };
        if is_descending { !ascending } else { ascending }
    }

    pub(crate) fn is_last_word(&self, row: usize, depth: usize) -> bool {
        match self {
            Self::Narrow(_) | Self::Floats(_) => true,
            Self::Wide(_) => depth == 3,
            Self::Bytes(keys) => keys[row].len() <= WORD_BYTES * (depth + 1),
        }
    }

    /// A total order of two rows, in which -0.0 comes before 0.0 and NaN after every number.
    #[inline]
    pub(crate) fn compare(&self, a: usize, b: usize) -> Ordering {
        match self {
            Self::Narrow(keys) => keys[a].cmp(&keys[b]),
            Self::Wide(keys) => keys[a].cmp(&keys[b]),
            Self::Bytes(keys) => keys[a].cmp(keys[b]),
            Self::Floats(keys) => match (keys[a].is_nan(), keys[b].is_nan()) {
                (false, false) => keys[a].total_cmp(&keys[b]),
                (a, b) => a.cmp(&b),
            },
        }
    }

    #[inline]
    pub(crate) fn integer(&self, row: usize) -> Option<Wide> {
        match self {
            Self::Narrow(keys) => Some(keys[row].into()),
            Self::Wide(keys) => Some(keys[row]),
            Self::Floats(_) | Self::Bytes(_) => None,
        }
    }

    /// The nearest float to a number whose integers count in units of `1 / divisor`.
    #[inline]
    pub(crate) fn float(&self, row: usize, divisor: f64) -> f64 {
        match self {
            Self::Narrow(keys) => keys[row] as f64 / divisor,
            Self::Wide(keys) => keys[row].as_f64() / divisor,
            Self::Floats(keys) => keys[row],
            Self::Bytes(_) => f64::NAN,
        }
    }
}

/// By squaring, as `powi` does on Linux. On Windows that calls `pow`, which rounds otherwise past 10^22.
pub(crate) fn power_of_ten(exponent: i32) -> f64 {
    let (mut power, mut square, mut bits) = (1.0, 10.0, exponent.unsigned_abs());
    while bits > 0 {
        power *= if bits & 1 == 1 { square } else { 1.0 };
        (square, bits) = (square * square, bits >> 1);
    }
    if exponent < 0 { 1.0 / power } else { power }
}

/// What the stored integers of a numeric type are divided by.
pub(crate) fn divisor(dtype: &DType) -> f64 {
    match dtype {
        DType::Decimal128 { scale, .. } | DType::Decimal256 { scale, .. } => power_of_ten((*scale).into()),
        _ => 1.0,
    }
}
