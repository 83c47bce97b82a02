//! One schema for several inputs.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{DType, Field, Result, Schema};

/// Every column of any of the inputs, in the order in which they first appear, with the first input's metadata.
///
/// Where types differ it takes the wider. That is no promise: a value that does not survive is refused as it is read.
pub(super) fn merged(inputs: &[(&Schema, Vec<Field>)]) -> Result<Schema> {
    let mut columns: Vec<(Field, usize)> = Vec::new();
    let mut positions = HashMap::new();
    for (schema, constants) in inputs {
        let constants = constants.iter().filter(|field| schema.position(field.name()).is_none());
        for field in schema.fields().iter().chain(constants) {
            let position = *positions.entry(field.name()).or_insert(columns.len());
            match columns.get_mut(position) {
                Some((known, count)) => (*known, *count) = (wider_field(known, field), *count + 1),
                None => columns.push((field.clone(), 1)),
            }
        }
    }
    let fields =
        columns.into_iter().map(|(field, count)| if count < inputs.len() { field.with_nullable(true) } else { field });
    let metadata = inputs.first().map(|(schema, _)| schema.metadata().clone()).unwrap_or_default();
    Ok(Schema::new(fields)?.with_metadata(metadata))
}

fn wider_field(first: &Field, second: &Field) -> Field {
    let dtype = wider(first.dtype(), second.dtype());
    let field = if dtype != *first.dtype() && dtype == *second.dtype() { second } else { first };
    field.clone().with_name(first.name()).with_dtype(dtype).with_nullable(first.is_nullable() || second.is_nullable())
}

fn wider(first: &DType, second: &DType) -> DType {
    use DType as D;
    let is_unsigned = |dtype: &DType| matches!(dtype, D::U8 | D::U16 | D::U32 | D::U64);
    let is_number = |dtype: &DType| dtype.is_integer() || dtype.is_float();
    match (first, second) {
        (D::Null, other) | (other, D::Null) => other.clone(),
        _ if first == second => first.clone(),
        _ if first.is_integer() && second.is_integer() && is_unsigned(first) == is_unsigned(second) => {
            if first.width() < second.width() { second.clone() } else { first.clone() }
        }
        _ if first.is_integer() && second.is_integer() => D::I64,
        _ if is_number(first) && is_number(second) => D::F64,
        (&D::Decimal128 { precision: p, scale: s }, &D::Decimal128 { precision: q, scale: t }) => {
            let (whole, scale) = ((i32::from(p) - i32::from(s)).max(i32::from(q) - i32::from(t)), s.max(t));
            D::Decimal128 { precision: (whole + i32::from(scale)).clamp(1, 38) as u8, scale }
        }
        (D::Timestamp(a, zone), D::Timestamp(b, _)) => D::Timestamp(*a.max(b), zone.clone()),
        (D::Time(a), D::Time(b)) => D::Time(*a.max(b)),
        (D::Duration(a), D::Duration(b)) => D::Duration(*a.max(b)),
        (D::List(a), D::List(b)) => D::List(Arc::new(wider_field(a, b))),
        (D::Map(a, x), D::Map(b, y)) => D::Map(Arc::new(wider_field(a, b)), Arc::new(wider_field(x, y))),
        (D::Struct(a), D::Struct(b)) if a.iter().map(Field::name).eq(b.iter().map(Field::name)) => {
            D::Struct(a.iter().zip(b.iter()).map(|(a, b)| wider_field(a, b)).collect())
        }
        _ => first.clone(),
    }
}
