//! Cuts a Parquet footer down to what reading the values needs, before the library parses it.
//!
//! Thrift has a reader skip a field whose type is not the one that it expects, and writers have relied on that by
//! putting data of their own under numbers that the format assigned later. The library fails on such a field, as it
//! does on a malformed statistic.

use crate::limits::MAX_NESTING;
use crate::types::wire::{put_varint, take, take_byte, take_varint};
use crate::{Error, Result};

// The types of Thrift's compact protocol.
const STOP: u8 = 0;
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

#[derive(Clone, Copy)]
enum Keep {
    Whole(u8),
    /// A position in the file. Some writers give 0 for a page that is not there.
    Offset,
    Struct(&'static Wanted),
    Structs(&'static Wanted),
}

/// Fields by their numbers in the format's `parquet.thrift`.
type Wanted = [(u64, Keep)];

/// Version, schema, rows, row groups, keys and values, writer.
const FILE: &Wanted = &[
    (1, Keep::Whole(I32)),
    (2, Keep::Whole(LIST)),
    (3, Keep::Whole(I64)),
    (4, Keep::Structs(ROW_GROUP)),
    (5, Keep::Whole(LIST)),
    (6, Keep::Whole(BINARY)),
];
/// Columns, bytes, rows.
const ROW_GROUP: &Wanted = &[(1, Keep::Structs(CHUNK)), (2, Keep::Whole(I64)), (3, Keep::Whole(I64))];
/// Offset, description.
const CHUNK: &Wanted = &[(2, Keep::Whole(I64)), (3, Keep::Struct(CHUNK_DESCRIPTION))];
/// Type, encodings, codec, values, the two sizes, first data page, dictionary page.
const CHUNK_DESCRIPTION: &Wanted = &[
    (1, Keep::Whole(I32)),
    (2, Keep::Whole(LIST)),
    (4, Keep::Whole(I32)),
    (5, Keep::Whole(I64)),
    (6, Keep::Whole(I64)),
    (7, Keep::Whole(I64)),
    (9, Keep::Whole(I64)),
    (11, Keep::Offset),
];

pub(super) fn essentials(mut footer: &[u8]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    copy_struct(&mut footer, FILE, &mut out).map_err(|_| Error::corrupt("the Parquet footer is malformed"))?;
    Ok(out)
}

fn copy_struct(input: &mut &[u8], wanted: &Wanted, out: &mut Vec<u8>) -> Result<()> {
    let mut id = 0;
    while let Some(kind) = next_field(input, &mut id)? {
        let start = *input;
        let keep = wanted.iter().find(|field| field.0 == id).map(|field| field.1);
        // With a delta of 0 in the header, the field's number follows it, zigzag-coded.
        let mut put_header = || {
            out.push(kind);
            put_varint(out, id << 1);
        };
        match (keep, kind) {
            (Some(Keep::Struct(fields)), STRUCT) => {
                put_header();
                copy_struct(input, fields, out)?;
            }
            (Some(Keep::Structs(fields)), LIST) => {
                put_header();
                let (_, len) = list_header(input)?;
                out.extend_from_slice(&start[..start.len() - input.len()]);
                (0..len).try_for_each(|_| copy_struct(input, fields, out))?;
            }
            _ => {
                skip_field(input, kind, 0)?;
                let value = &start[..start.len() - input.len()];
                let is_integer = |kind| matches!(kind, I16 | I32 | I64);
                let is_kept = match keep {
                    Some(Keep::Whole(expected)) => kind == expected || (is_integer(kind) && is_integer(expected)),
                    Some(Keep::Offset) => is_integer(kind) && value != [0],
                    _ => false,
                };
                if is_kept {
                    put_header();
                    out.extend_from_slice(value);
                }
            }
        }
    }
    out.push(STOP);
    Ok(())
}

/// The type of the next field of a struct, if there is one. `id` goes from the last field's number to this one's.
fn next_field(input: &mut &[u8], id: &mut u64) -> Result<Option<u8>> {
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
fn list_header(input: &mut &[u8]) -> Result<(u8, u32)> {
    let header = take_byte(input)?;
    Ok((header & 15, if header >> 4 == 15 { take_varint(input)? } else { (header >> 4).into() }))
}

fn skip_field(input: &mut &[u8], kind: u8, depth: usize) -> Result<()> {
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
