//! What a column's index says of one piece: its statistics, where its chunks lie, and what it is coded against.

use crate::frame::{Stats, StoredReference};
use crate::limits::MAX_BASES;
use crate::store::file::Extent;
use crate::types::wire::{put_varint, take_byte, take_varint};
use crate::{DType, Error, Result};

/// The first byte of a dependant's record. No statistics start with it.
const DEPENDANT: u8 = 128;

/// A list of chunks: the rows of each, and where its body lies.
pub type ChunkList = Vec<(u32, Extent)>;

/// Appends a list of chunks. The `usual` number of rows is written as 0, which no chunk has.
pub fn put_chunks(out: &mut Vec<u8>, chunks: &[(u32, Extent)], usual: u32) {
    put_varint(out, chunks.len() as u64);
    for &(rows, extent) in chunks {
        put_varint(out, if rows == usual { 0 } else { rows.into() });
        extent.write(out);
    }
}

pub fn take_chunks(input: &mut &[u8], usual: u32) -> Result<ChunkList> {
    let count: usize = take_varint(input)?;
    let mut take_chunk = || {
        let rows = take_varint(input)?;
        Ok((if rows == 0 { usual } else { rows }, Extent::read(input)?))
    };
    (0..count).map(|_| take_chunk()).collect()
}

pub struct PieceRecord {
    pub reference: Option<StoredReference>,
    pub stats: Stats,
    pub leaves: Vec<ChunkList>,
}

impl PieceRecord {
    /// Reads the record of a piece of `rows` rows.
    pub fn parse(mut input: &[u8], rows: u32) -> Result<Self> {
        let reference = match input {
            [DEPENDANT, rest @ ..] => {
                input = rest;
                Some(take_reference(&mut input)?)
            }
            _ => None,
        };
        let (stats, mut leaves) = (Stats::read(&mut input)?, Vec::new());
        while !input.is_empty() {
            leaves.push(take_chunks(&mut input, rows)?);
        }
        Ok(Self { reference, stats, leaves })
    }

    pub fn to_bytes(&self, rows: u32) -> Vec<u8> {
        let mut out = Vec::new();
        if let Some(StoredReference { kind, bases }) = &self.reference {
            out.extend([DEPENDANT, *kind]);
            put_varint(&mut out, bases.len() as u64);
            for (dtype, body) in bases {
                dtype.write(&mut out);
                body.write(&mut out);
            }
        }
        self.stats.write(&mut out);
        self.leaves.iter().for_each(|leaf| put_chunks(&mut out, leaf, rows));
        out
    }

    /// The same piece, in a file where its blobs lie so much further on.
    pub fn moved_by(mut self, distance: u64) -> Self {
        let bases = self.reference.iter_mut().flat_map(|reference| &mut reference.bases).map(|(_, body)| body);
        let bodies = self.leaves.iter_mut().flatten().map(|(_, body)| body);
        bases.chain(bodies).for_each(|body| body.offset = body.offset.saturating_add(distance));
        self
    }

    /// The piece's own chunks.
    pub fn bodies(&self) -> impl Iterator<Item = Extent> {
        self.leaves.iter().flatten().map(|&(_, body)| body)
    }

    pub fn bases(&self) -> impl Iterator<Item = Extent> {
        self.reference.iter().flat_map(|reference| &reference.bases).map(|&(_, body)| body)
    }
}

fn take_reference(input: &mut &[u8]) -> Result<StoredReference> {
    let (kind, count) = (take_byte(input)?, take_varint::<usize>(input)?);
    Error::check_limit("the number of columns that one is coded against", count, MAX_BASES)?;
    let bases = (0..count).map(|_| Ok((DType::read(input)?, Extent::read(input)?))).collect::<Result<_>>()?;
    Ok(StoredReference { kind, bases })
}
