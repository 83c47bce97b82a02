//! Varints and length-prefixed bytes, the building blocks of stored records.

use std::fmt;

use newchunk_codecs::varint;
pub(crate) use newchunk_codecs::varint::put as put_varint;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use crate::{Error, Result};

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
    T::try_from(varint::take(input)?).map_err(|_| Error::corrupt("a number is too large"))
}

#[inline]
pub(crate) fn take_bytes<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = take_varint(input)?;
    take(input, len)
}

#[inline]
pub(crate) fn take_str<'a>(input: &mut &'a [u8]) -> Result<&'a str> {
    str::from_utf8(take_bytes(input)?).map_err(|_| Error::corrupt("a name is not UTF-8"))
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
            std::iter::from_fn(|| items.next_element::<u8>().transpose()).collect()
        }
    }

    parse(deserializer.deserialize_byte_buf(Bytes)?).map_err(de::Error::custom)
}
