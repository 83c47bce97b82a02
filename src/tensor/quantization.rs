//! The scale and zero point of a quantized tensor.

use std::ops::RangeInclusive;

use crate::{DType, Error, Result};

/// How the integers of a quantized tensor stand for reals: `real = (integer - zero_point) * scale`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Quantization {
    pub(super) scale: f64,
    pub(super) zero_point: i64,
}

impl Quantization {
    /// The scale must be positive and finite.
    pub fn new(scale: f64, zero_point: i64) -> Result<Self> {
        if scale > 0.0 && scale.is_finite() {
            Ok(Self { scale, zero_point })
        } else {
            Err(Error::invalid(format_args!("a scale must be positive and finite, not {scale}")))
        }
    }

    /// The distance between neighbouring reals.
    pub fn scale(self) -> f64 {
        self.scale
    }

    /// The integer that stands for zero.
    pub fn zero_point(self) -> i64 {
        self.zero_point
    }

    /// The most by which an element moves: half the scale, before the result is rounded to its float type.
    pub fn max_error(self) -> f64 {
        self.scale / 2.0
    }

    /// The levels of `dtype`, which must include the zero point.
    pub(super) fn check(self, dtype: &DType) -> Result<RangeInclusive<i64>> {
        let levels = levels_of(dtype)?;
        if levels.contains(&self.zero_point) { Ok(levels) } else { Err(Error::lossy(self.zero_point, dtype)) }
    }
}

pub(super) fn levels_of(dtype: &DType) -> Result<RangeInclusive<i64>> {
    Ok(match dtype {
        DType::I8 => i8::MIN.into()..=i8::MAX.into(),
        DType::I16 => i16::MIN.into()..=i16::MAX.into(),
        DType::I32 => i32::MIN.into()..=i32::MAX.into(),
        DType::U8 => 0..=u8::MAX.into(),
        DType::U16 => 0..=u16::MAX.into(),
        DType::U32 => 0..=u32::MAX.into(),
        _ => return Err(Error::wrong_type("an integer type of 8 to 32 bits", dtype)),
    })
}
