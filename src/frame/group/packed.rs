//! Pieces in the form in which they are written to a file or to serde.

use std::collections::HashMap;

use super::GroupBuilder;
use crate::chunk::{Buffer, Chunk, CompressOptions, References};
use crate::frame::{Piece, PieceSource, Stats};
use crate::threads::{Effort, try_map};
use crate::{Error, Result};

/// A piece without an overlay, as bytes.
pub(crate) struct Packed {
    pub(crate) rows: u32,
    pub(crate) stats: Stats,
    /// The rows and body of each chunk of each leaf.
    pub(crate) leaves: Vec<Vec<(u32, Buffer)>>,
    /// Present for a dependant, which is one chunk.
    pub(crate) link: Option<Link>,
    /// The first format version that has all the codecs and references of the piece.
    pub(crate) format: u8,
}

/// How a dependant refers to other pieces of its row group.
pub(crate) struct Link {
    pub(crate) kind: u8,
    /// Their columns.
    pub(crate) bases: Vec<usize>,
}

impl Packed {
    /// One piece, which is encoded again if it has an overlay or is a dependant.
    pub(crate) fn alone(piece: &Piece, options: &CompressOptions) -> Result<Self> {
        let Opened { piece, chunks, .. } = Opened::new(piece, options)?;
        let alone = chunks.iter().map(|leaf| leaf.iter().map(Chunk::alone).collect()).collect::<Result<Vec<_>>>()?;
        Ok(Self::new(&piece, &alone, None))
    }

    /// Every piece of a row group. If an edit or a missing column has broken a reference, the group is encoded again,
    /// so that no bytes of values that have gone are taken along.
    pub(crate) fn group(source: &dyn PieceSource, group: usize, options: &CompressOptions) -> Result<Vec<Self>> {
        let fields = source.schema().fields();
        let blame = |column: usize| move |error: Error| source.locate_error(error.in_column(fields[column].name()));
        let open = |(column, piece): (usize, Result<Piece>)| {
            piece.and_then(|piece| Opened::new(&piece, &options.for_field(&fields[column]))).map_err(blame(column))
        };
        let columns = 0..fields.len();
        let opened = try_map(columns.clone(), Effort::Unknown, &|column| open((column, source.piece(column, group))))?;
        let has_references = opened.iter().any(|one| one.piece.is_dependant());
        let suits_options = match options.references() {
            References::Never => !has_references,
            References::WhereSmaller => true,
            References::Forced => has_references,
        };
        if suits_options && let Some(packed) = Self::linked(&opened) {
            return Ok(packed);
        }

        let read = |column: usize| opened[column].piece.read_all().map_err(blame(column));
        let values = try_map(columns, Effort::Unknown, &read)?;
        let pieces = GroupBuilder::new(options).build(fields, &[values], options)?.concat();
        let opened = pieces.into_iter().map(Ok).enumerate().map(open).collect::<Result<Vec<_>>>()?;
        Self::linked(&opened).ok_or_else(|| Error::invalid("a new row group refers to chunks outside it"))
    }

    /// The pieces as they are, unless a dependant has been edited or lacks a base.
    fn linked(opened: &[Opened]) -> Option<Vec<Self>> {
        let bases = Bases::new(opened.iter().map(Opened::only_chunk));
        let pack = |opened: &Opened| {
            let link = match opened.only_chunk().and_then(Chunk::reference) {
                _ if opened.was_dependant => return None,
                Some(reference) => {
                    let bases = reference.bases.iter().map(|base| bases.column_of(base)).collect::<Option<_>>()?;
                    Some(Link { kind: reference.kind, bases })
                }
                None => None,
            };
            Some(Self::new(&opened.piece, &opened.chunks, link))
        };
        opened.iter().map(pack).collect()
    }

    /// The rows and body of a chunk without patches.
    pub(crate) fn body_of(chunk: &Chunk) -> (u32, Buffer) {
        (chunk.len() as u32, chunk.stored_body().clone())
    }

    fn new(piece: &Piece, chunks: &[Vec<Chunk>], link: Option<Link>) -> Self {
        Self {
            rows: piece.len() as u32,
            stats: piece.stats().clone(),
            leaves: chunks.iter().map(|leaf| leaf.iter().map(Self::body_of).collect()).collect(),
            format: chunks.iter().flatten().map(Chunk::format).max().unwrap_or(1),
            link,
        }
    }
}

/// A piece without an overlay, and its chunks.
struct Opened {
    piece: Piece,
    chunks: Vec<Vec<Chunk>>,
    /// Whether being encoded again has cost the piece its reference.
    was_dependant: bool,
}

impl Opened {
    /// The piece is encoded again if it has an overlay, a plain base, or a codec that `options` could not read back.
    fn new(given: &Piece, options: &CompressOptions) -> Result<Self> {
        let mut piece = given.folded(options)?;
        let mut chunks = piece.chunks(options)?;
        if chunks.iter().flatten().any(|chunk| chunk.needs_more_than(options)) {
            piece = Piece::build(&piece.read_all()?, options)?;
            chunks = piece.chunks(options)?;
        }
        Ok(Self { was_dependant: given.is_dependant() && !piece.is_dependant(), piece, chunks })
    }

    fn only_chunk(&self) -> Option<&Chunk> {
        match &self.chunks[..] {
            [leaf] if leaf.len() == 1 && !self.piece.dtype().is_nested() => leaf.first(),
            _ => None,
        }
    }
}

/// The chunks of a row group that may be bases, by the length of their bodies.
pub(in crate::frame) struct Bases<'a>(HashMap<usize, Vec<(usize, &'a Chunk)>>);

impl<'a> Bases<'a> {
    /// From each column's chunk, if it has just one.
    pub(in crate::frame) fn new(chunks: impl Iterator<Item = Option<&'a Chunk>>) -> Self {
        let mut by_len = HashMap::<_, Vec<_>>::new();
        for (column, chunk) in chunks.enumerate() {
            if let Some(chunk) = chunk.filter(|chunk| chunk.reference().is_none()) {
                by_len.entry(chunk.stored_body().len()).or_default().push((column, chunk));
            }
        }
        Self(by_len)
    }

    /// The column whose chunk is this very base, byte for byte.
    pub(in crate::frame) fn column_of(&self, base: &Chunk) -> Option<usize> {
        let body = &base.stored_body()[..];
        let alike = || self.0.get(&body.len()).into_iter().flatten().filter(|(_, chunk)| chunk.dtype() == base.dtype());
        let shared = alike().find(|(_, chunk)| std::ptr::eq(&chunk.stored_body()[..], body));
        shared.or_else(|| alike().find(|(_, chunk)| chunk.stored_body()[..] == *body)).map(|(column, _)| *column)
    }
}
