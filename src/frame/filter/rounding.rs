//! Numbers as the nearest values of a float type, for a cast that is asked to round.
//!
//! Results are `f64`s that the type holds, so the cast that follows loses nothing more. A number beyond the type's range
//! stays as it is, and that cast refuses it.

use std::sync::Arc;

use super::literal::{float_literal, nearest_float};
use crate::vector::keys::floats;
use crate::vector::{Data, FixedBuf, Vector};
use crate::{DType, Field, Result, Value};

/// Rounds a number, or the items of a list. Anything else stays as it is.
pub(super) fn rounded_value(value: &Value, dtype: &DType) -> Result<Value> {
    match (value, dtype) {
        (Value::List(items), DType::List(item) | DType::FixedList(item, _)) => {
            items.iter().map(|value| rounded_value(value, item.dtype())).collect::<Result<_>>().map(Value::List)
        }
        _ if dtype.is_float() && value.flat_type().is_some_and(|own| own.is_numeric()) => {
            float_literal(value, dtype).map(Value::F64)
        }
        _ => Ok(value.clone()),
    }
}

/// As [`rounded_value`], for each row.
pub(in crate::frame) fn rounded<'a>(values: &'a Vector<'_>, dtype: &DType) -> Result<Vector<'a>> {
    let mut out = values.view();
    match (&values.data, dtype) {
        (
            Data::Lists { children, .. } | Data::Records { children, .. },
            DType::List(item) | DType::FixedList(item, _),
        ) => {
            if let DType::List(own) | DType::FixedList(own, _) = &mut out.dtype
                && let Data::Lists { children: items, .. } | Data::Records { children: items, .. } = &mut out.data
            {
                items[0] = rounded(&children[0], item.dtype())?;
                if items[0].dtype == DType::F64 {
                    *own = Arc::new(Field::clone(own).with_dtype(DType::F64));
                }
            }
        }
        _ if dtype.is_float() && values.dtype.is_numeric() && values.dtype != *dtype => {
            let exact = |row| if values.is_na(row) { Ok(0.0) } else { float_literal(&values.value(row)?, dtype) };
            let floats = floats(values).map_or_else(|| (0..values.len).map(exact).collect(), Ok)?;
            let bits = floats.into_iter().map(|float| nearest_float(float, dtype).to_bits());
            (out.dtype, out.data) = (DType::F64, Data::Fixed(FixedBuf::U64(bits.collect())));
        }
        _ => {}
    }
    Ok(out)
}
