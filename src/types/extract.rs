//! From a value to a Rust type.

use half::{bf16, f16};
use num_complex::Complex;

use super::{Element, Interval, Uuid, Value};
use crate::{Error, Result};

impl Value {
    /// The value as a `T`, if [`Value::cast`] allows that. An integer also takes the ticks or days of a time type.
    pub(crate) fn into_element<T: Element>(self) -> Result<T> {
        let dtype = T::dtype();
        let value = match self {
            Self::Date(days) if dtype.is_integer() => days.into(),
            Self::Time(ticks, _) | Self::Timestamp(ticks, ..) | Self::Duration(ticks, _) if dtype.is_integer() => {
                ticks.into()
            }
            value => value,
        };
        T::from_stored(value.into_type(&dtype)?.as_bytes().ok_or_else(|| Error::wrong_type(&dtype, "NA"))?)
    }
}

macro_rules! try_from_value {
    ($($type:ty),*) => {$(
        /// Converts without loss, as [`Value::cast`] does. NA is an error.
        impl TryFrom<Value> for $type {
            type Error = Error;

            fn try_from(value: Value) -> Result<Self> {
                value.into_element()
            }
        }

        /// Converts without loss, as [`Value::cast`] does. NA is `None`.
        impl TryFrom<Value> for Option<$type> {
            type Error = Error;

            fn try_from(value: Value) -> Result<Self> {
                (!value.is_na()).then(|| value.into_element()).transpose()
            }
        }
    )*};
}

try_from_value!(bool, i8, i16, i32, i64, i128, u8, u16, u32, u64, f16, bf16, f32, f64, Complex<f32>, Complex<f64>);
try_from_value!(Interval, Uuid, String, Vec<u8>);
