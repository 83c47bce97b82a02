//! Just enough of Thrift's compact protocol to walk a footer or a page header.

use crate::limits::MAX_NESTING;
use crate::types::wire::{take, take_byte, take_varint};
use crate::{Error, Result};

// The types of fields.
pub(super) const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub(super) const I32: u8 = 5;
pub(super) const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub(super) const BINARY: u8 = 8;
pub(super) const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
pub(super) const STRUCT: u8 = 12;
const UUID: u8 = 13;

pub(super) fn is_integer(kind: u8) -> bool {
    matches!(kind, I16 | I32 | I64)
}

/// An integer that counts something. A negative one is 0, and is left for the library to refuse.
pub(super) fn take_count(input: &mut &[u8]) -> Result<u64> {
    take_varint::<u64>(input).map(|zigzag| if zigzag & 1 == 0 { zigzag >> 1 } else { 0 })
}

/// The type of the next field of a struct, if there is one. `id` goes from the last field's number to this one's.
pub(super) fn next_field(input: &mut &[u8], id: &mut u64) -> Result<Option<u8>> {
    let header = take_byte(input)?;
    if header == STOP {
        return Ok(None);
    }
    *id = match header >> 4 {
        0 => u64::from(take_varint::<u16>(input)? >> 1),
        delta => *id + u64::from(delta),
    };
    Ok(Some(header & 15))
}

/// The type and number of a list's items.
pub(super) fn list_header(input: &mut &[u8]) -> Result<(u8, u32)> {
    let header = take_byte(input)?;
    Ok((header & 15, if header >> 4 == 15 { take_varint(input)? } else { (header >> 4).into() }))
}

pub(super) fn skip_field(input: &mut &[u8], kind: u8, depth: usize) -> Result<()> {
    if matches!(kind, TRUE | FALSE) { Ok(()) } else { skip(input, kind, depth) }
}

/// Passes over one value. Each takes at least a byte, so no count can keep this going for longer than the input.
fn skip(input: &mut &[u8], kind: u8, depth: usize) -> Result<()> {
    Error::check_limit("the nesting depth", depth, MAX_NESTING)?;
    let len = match kind {
        TRUE | FALSE | BYTE => 1,
        DOUBLE => 8,
        UUID => 16,
        BINARY => take_varint(input)?,
        I16 | I32 | I64 => return take_varint::<u64>(input).map(drop),
        LIST | SET => {
            let (item, len) = list_header(input)?;
            return (0..len).try_for_each(|_| skip(input, item, depth + 1));
        }
        MAP => {
            let len: u32 = take_varint(input)?;
            let kinds = if len > 0 { take_byte(input)? } else { 0 };
            return (0..len).flat_map(|_| [kinds >> 4, kinds & 15]).try_for_each(|kind| skip(input, kind, depth + 1));
        }
        STRUCT => {
            while let Some(kind) = next_field(input, &mut 0)? {
                skip_field(input, kind, depth + 1)?;
            }
            return Ok(());
        }
        _ => return Err(Error::corrupt("a Thrift type is unknown")),
    };
    take(input, len).map(drop)
}
