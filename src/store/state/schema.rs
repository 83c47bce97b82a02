//! The schema's blob, which zstd shrinks when the table is wide or its metadata long.

use crate::limits::MAX_SCHEMA_BYTES;
use crate::types::wire::{put_varint, take_byte, take_varint};
use crate::{Error, Result, Schema};

const PLAIN: u8 = 0;
const ZSTD: u8 = 1;

/// Below this, setting up zstd would slow every open by more than the bytes are worth.
const MIN_ZSTD_BYTES: usize = 512;

/// Nor is it worth it in a store that is this many times larger than its schema.
const MAX_STORE_RATIO: u64 = 500;

/// A schema that shrinks by more than this is stored plain, so that a tiny file cannot claim a huge one.
const MAX_RATIO: usize = 256;

pub fn encode_schema(schema: &Schema, store_bytes: u64) -> Result<Vec<u8>> {
    let mut plain = vec![PLAIN];
    schema.write(&mut plain);
    let bytes = &plain[1..];
    Error::check_limit("the size of the schema", bytes.len(), MAX_SCHEMA_BYTES)?;
    if bytes.len() >= MIN_ZSTD_BYTES && bytes.len() as u64 >= store_bytes / MAX_STORE_RATIO {
        let frame = zstd::bulk::compress(bytes, zstd::DEFAULT_COMPRESSION_LEVEL)?;
        if (bytes.len().div_ceil(MAX_RATIO)..bytes.len() * 3 / 4).contains(&frame.len()) {
            let mut packed = vec![ZSTD];
            put_varint(&mut packed, bytes.len() as u64);
            packed.extend(frame);
            return Ok(packed);
        }
    }
    Ok(plain)
}

pub(super) fn decode_schema(mut input: &[u8]) -> Result<Schema> {
    if input.is_empty() {
        return Ok(Schema::default());
    }
    match take_byte(&mut input)? {
        PLAIN => Schema::read(&mut input),
        ZSTD => {
            let len: usize = take_varint(&mut input)?;
            Error::check_limit("the size of the schema", len, MAX_SCHEMA_BYTES.min(input.len() * MAX_RATIO))?;
            let plain = zstd::bulk::decompress(input, len).map_err(|_| Error::corrupt("the schema does not unpack"))?;
            Schema::read(&mut &plain[..])
        }
        tag => Err(Error::unsupported(format_args!("schema encoding {tag} is from a newer release"))),
    }
}
