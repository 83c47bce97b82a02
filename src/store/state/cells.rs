//! Single values, as the log holds them.

use crate::types::wire::{put_varint, take, take_varint};
use crate::{DType, Error, Result, Value};

/// The widest number: a `Decimal256`.
const MAX_NUMBER_BYTES: usize = 32;

/// Appends a value that has been cast to its column's type. A categorical column's is its code.
pub fn put_cell(out: &mut Vec<u8>, value: &Value) {
    let mut nested = Vec::new();
    let payload = match value {
        Value::Na => return out.push(0),
        Value::Utf8(text) => text.as_bytes(),
        Value::Binary(bytes) => bytes,
        Value::List(items) => {
            items.iter().for_each(|item| put_cell(&mut nested, item));
            &nested
        }
        Value::Struct(fields) => {
            fields.iter().for_each(|(_, field)| put_cell(&mut nested, field));
            &nested
        }
        Value::Map(entries) => {
            entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| put_cell(&mut nested, part));
            &nested
        }
        number => {
            let bytes = number.as_bytes().unwrap_or_default();
            &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
        }
    };
    put_varint(out, payload.len() as u64 + 1);
    out.extend_from_slice(payload);
}

fn take_payload<'a>(input: &mut &'a [u8]) -> Result<Option<&'a [u8]>> {
    take_varint::<usize>(input)?.checked_sub(1).map(|len| take(input, len)).transpose()
}

/// Takes the bytes of one cell, whatever its type.
pub fn take_raw_cell<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let start = *input;
    take_payload(input)?;
    Ok(&start[..start.len() - input.len()])
}

/// The reverse of [`put_cell`]. It refuses only what no chunk could hold either, so whatever was put is read back.
pub fn take_cell(input: &mut &[u8], dtype: &DType) -> Result<Value> {
    let Some(mut payload) = take_payload(input)? else { return Ok(Value::Na) };
    let payload = &mut payload;
    // Only a column has labels; inside a nested type a categorical is its text.
    let inner = |input: &mut &[u8], dtype: &DType| {
        take_cell(input, if matches!(dtype, DType::Categorical) { &DType::Utf8 } else { dtype })
    };
    Ok(match dtype {
        DType::List(item) | DType::FixedList(item, _) => {
            let mut items = Vec::new();
            while !payload.is_empty() {
                items.push(inner(payload, item.dtype())?);
            }
            if matches!(dtype, DType::FixedList(_, len) if *len as usize != items.len()) {
                return Err(Error::corrupt(format_args!("a value of {dtype} has {} items", items.len())));
            }
            Value::List(items)
        }
        DType::Struct(fields) => {
            let values = fields.iter().map(|field| Ok((field.name().to_owned(), inner(payload, field.dtype())?)));
            Value::Struct(values.collect::<Result<_>>()?)
        }
        DType::Map(key, value) => {
            let mut entries = Vec::new();
            while !payload.is_empty() {
                entries.push((inner(payload, key.dtype())?, inner(payload, value.dtype())?));
            }
            Value::Map(entries)
        }
        DType::Utf8 | DType::Binary | DType::FixedBinary(_) => Value::from_bytes(dtype, payload)?,
        _ => {
            let mut bytes = [0; MAX_NUMBER_BYTES];
            let number = &mut bytes[..dtype.width().unwrap_or_default()];
            let low =
                number.get_mut(..payload.len()).ok_or_else(|| Error::corrupt("a value is wider than its type"))?;
            low.copy_from_slice(payload);
            Value::from_bytes(dtype, number)?
        }
    })
}
