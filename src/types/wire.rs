//! Varints and length-prefixed bytes, the building blocks of stored records.

use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::{Error, Result};

/// Appends an unsigned LEB128 number.
pub(crate) fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Appends a length and that many bytes.
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Takes `len` bytes off the front of `input`.
#[inline]
pub(crate) fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    input.split_off(..len).ok_or_else(|| Error::corrupt("a record ends early"))
}

#[inline]
pub(crate) fn take_byte(input: &mut &[u8]) -> Result<u8> {
    Ok(take(input, 1)?[0])
}

/// Takes a varint that must fit `T`.
#[inline]
pub(crate) fn take_varint<T: TryFrom<u64>>(input: &mut &[u8]) -> Result<T> {
    let (value, rest) = match **input {
        [low @ ..0x80, ref rest @ ..] => (low.into(), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => (take_long_varint(input)?, *input),
    };
    *input = rest;
    T::try_from(value).map_err(|_| Error::corrupt("a number is too large"))
}

fn take_long_varint(input: &mut &[u8]) -> Result<u64> {
    let mut value = 0u128;
    for shift in (0..70).step_by(7) {
        let byte = take_byte(input)?;
        value |= u128::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return u64::try_from(value).map_err(|_| Error::corrupt("a number is too large"));
        }
    }
    Err(Error::corrupt("a number does not end"))
}

#[inline]
pub(crate) fn take_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = take_varint(input)?;
    take(input, len)
}

#[inline]
pub(crate) fn take_str<'a>(input: &mut &'a [u8]) -> Result<&'a str> {
    let bytes = take_bytes(input)?;
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Ok(unsafe { str::from_utf8_unchecked(bytes) });
    }
    str::from_utf8(bytes).map_err(|_| Error::corrupt("a name is not UTF-8"))
}

/// Reads what `serialize_bytes` wrote, in any serde format, and hands it to `parse`.
pub(crate) fn deserialize_with<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl FnOnce(Vec<u8>) -> Result<T>,
) -> Result<T, D::Error> {
    struct Bytes;

    impl<'de> Visitor<'de> for Bytes {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("bytes")
        }

        fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }

        fn visit_byte_buf<E: de::Error>(self, bytes: Vec<u8>) -> Result<Vec<u8>, E> {
            Ok(bytes)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<u8>, A::Error> {
            std::iter::from_fn(|| items.next_element().transpose()).collect()
        }
    }

    parse(deserializer.deserialize_byte_buf(Bytes)?).map_err(de::Error::custom)
}
