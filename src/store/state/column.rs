//! A column's index, read when the column is first used, and the edits of the log on top of it.
//!
//! An index is itself a list of edits, applied to an empty column.

use std::sync::Arc;

use newchunk_codecs::internal::RaceCell;

use super::cells::take_raw_cell;
use super::hash_index::IndexRecord;
use super::indexes::Role;
use super::piece::PieceState;
use super::record::{ChunkList, put_chunks, take_chunks};
use crate::store::file::{Extent, StoreFile};
use crate::types::wire::{put_bytes, put_varint, take_byte, take_bytes, take_str, take_varint};
use crate::vector::Labels;
use crate::{Chunk, DType, Error, Result};

const PIECE: u8 = 1;
const PATCHES: u8 = 2;
const CELL: u8 = 3;
const TRUNCATE: u8 = 4;
const LABEL: u8 = 5;
const LABEL_CHUNKS: u8 = 6;
const BLOB_PATCHES: u8 = 7;
const INDEX: u8 = 8;
const DROP_INDEXES: u8 = 9;

/// One change to a column.
pub enum Edit<'a> {
    /// Replaces a group's piece and patches, or adds the next group's.
    Piece { group: usize, record: &'a [u8] },
    /// Sets cells: a row and a cell for each.
    Patches { group: usize, count: u32, patches: &'a [u8] },
    /// Sets cells to values in blobs: a row and the extent of a cell for each.
    BlobPatches { group: usize, patches: &'a [u8] },
    /// Adds a row to the tail.
    Cell(&'a [u8]),
    /// Keeps only this many groups.
    Truncate(usize),
    /// Adds one label.
    Label(&'a str),
    /// Adds chunks of labels, which start with those that were added one by one.
    LabelChunks(ChunkList),
    /// Gives a group's piece an index, until the piece is replaced.
    Index { group: usize, role: Role, record: IndexRecord },
    /// Takes from every piece its index in this role.
    DropIndexes(Role),
}

impl<'a> Edit<'a> {
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Piece { group, record } => {
                out.push(PIECE);
                put_varint(out, *group as u64);
                put_bytes(out, record);
            }
            Self::Patches { group, count, patches } => {
                out.push(PATCHES);
                put_varint(out, *group as u64);
                put_varint(out, (*count).into());
                put_bytes(out, patches);
            }
            Self::BlobPatches { group, patches } => {
                out.push(BLOB_PATCHES);
                put_varint(out, *group as u64);
                put_bytes(out, patches);
            }
            Self::Cell(cell) => {
                out.push(CELL);
                out.extend_from_slice(cell);
            }
            Self::Truncate(groups) => {
                out.push(TRUNCATE);
                put_varint(out, *groups as u64);
            }
            Self::Label(text) => {
                out.push(LABEL);
                put_bytes(out, text.as_bytes());
            }
            Self::LabelChunks(chunks) => {
                out.push(LABEL_CHUNKS);
                put_chunks(out, chunks, 0);
            }
            Self::Index { group, role, record } => {
                out.push(INDEX);
                put_varint(out, *group as u64);
                out.push(*role as u8);
                record.write(out);
            }
            Self::DropIndexes(role) => out.extend([DROP_INDEXES, *role as u8]),
        }
    }

    pub fn read(input: &mut &'a [u8]) -> Result<Self> {
        Ok(match take_byte(input)? {
            PIECE => Self::Piece { group: take_varint(input)?, record: take_bytes(input)? },
            PATCHES => {
                Self::Patches { group: take_varint(input)?, count: take_varint(input)?, patches: take_bytes(input)? }
            }
            BLOB_PATCHES => Self::BlobPatches { group: take_varint(input)?, patches: take_bytes(input)? },
            CELL => Self::Cell(take_raw_cell(input)?),
            TRUNCATE => Self::Truncate(take_varint(input)?),
            LABEL => Self::Label(take_str(input)?),
            LABEL_CHUNKS => Self::LabelChunks(take_chunks(input, 0)?),
            INDEX => Self::Index {
                group: take_varint(input)?,
                role: Role::from_byte(take_byte(input)?)?,
                record: IndexRecord::read(input)?,
            },
            DROP_INDEXES => Self::DropIndexes(Role::from_byte(take_byte(input)?)?),
            tag => return Err(Error::unsupported(format_args!("column record {tag} is from a newer release"))),
        })
    }
}

/// The labels of a categorical column.
#[derive(Clone, Default)]
pub struct StoredLabels {
    pub chunks: ChunkList,
    /// Labels after those of the chunks.
    pub recent: Vec<String>,
    opened: RaceCell<Labels>,
}

impl StoredLabels {
    /// How many labels the chunks hold.
    pub fn chunked(&self) -> usize {
        self.chunks.iter().map(|&(rows, _)| rows as usize).sum()
    }

    pub fn get(&self, file: &StoreFile) -> Result<&Labels> {
        self.opened.get_or_try_init(|| {
            let open = |&(rows, extent): &(u32, Extent)| {
                Chunk::from_body(&DType::Utf8, rows as usize, file.read(extent)?, &file.compression)
            };
            let mut labels = Labels::from_chunks(&self.chunks.iter().map(open).collect::<Result<Vec<_>>>()?)?;
            self.recent.iter().try_for_each(|text| labels.intern(text).map(drop))?;
            Ok(labels)
        })
    }

    /// Appends the edits that give a column these labels.
    pub fn write_edits(&self, out: &mut Vec<u8>) {
        if !self.chunks.is_empty() {
            Edit::LabelChunks(self.chunks.clone()).write(out);
        }
        self.recent.iter().for_each(|text| Edit::Label(text).write(out));
    }

    pub fn unread_chunks(&self) -> impl Iterator<Item = Extent> {
        self.chunks.iter().filter(|_| self.opened.get().is_none()).map(|&(_, extent)| extent)
    }

    /// Saves reading back the labels that were just written.
    pub fn remember(&self, labels: Labels) {
        self.opened.offer(labels);
    }
}

/// A column with all its edits applied.
#[derive(Clone, Default)]
pub struct Index {
    pub pieces: Vec<Arc<PieceState>>,
    pub labels: Arc<StoredLabels>,
}

impl Index {
    fn apply_all(&mut self, mut edits: &[u8]) -> Result<()> {
        while !edits.is_empty() {
            self.apply(&Edit::read(&mut edits)?)?;
        }
        Ok(())
    }

    fn apply(&mut self, edit: &Edit<'_>) -> Result<()> {
        match *edit {
            Edit::Piece { group, record } if group == self.pieces.len() => {
                self.pieces.push(PieceState::stored(record).into())
            }
            Edit::Piece { group, record } => {
                *self.pieces.get_mut(group).ok_or_else(no_group)? = PieceState::stored(record).into()
            }
            Edit::Patches { group, count, patches } => {
                Arc::make_mut(self.pieces.get_mut(group).ok_or_else(no_group)?).add_patches(count, patches);
            }
            Edit::BlobPatches { group, patches } => {
                Arc::make_mut(self.pieces.get_mut(group).ok_or_else(no_group)?).add_blob_patches(patches)?;
            }
            Edit::Cell(cell) => match self.pieces.last_mut() {
                Some(tail) if tail.record().is_none() => Arc::make_mut(tail).push_cell(cell),
                _ => self.pieces.push(PieceState::tail(cell).into()),
            },
            Edit::Index { group, role, record } => {
                let state = self.pieces.get_mut(group).filter(|state| state.record().is_some()).ok_or_else(no_group)?;
                Arc::make_mut(state).set_index(role, Some(record));
            }
            Edit::DropIndexes(role) => {
                let indexed = self.pieces.iter_mut().filter(|state| state.index(role).is_some());
                indexed.for_each(|state| Arc::make_mut(state).set_index(role, None));
            }
            Edit::Truncate(groups) => self.pieces.truncate(groups),
            Edit::Label(text) => {
                let labels = Arc::make_mut(&mut self.labels);
                labels.opened.get_mut().map(|opened| opened.intern(text)).transpose()?;
                labels.recent.push(text.to_owned());
            }
            Edit::LabelChunks(ref chunks) => {
                let chunks = [&self.labels.chunks[..], chunks].concat();
                self.labels = Arc::new(StoredLabels { chunks, ..StoredLabels::default() });
            }
        }
        Ok(())
    }

    pub fn piece(&self, group: usize) -> Result<&PieceState> {
        self.pieces.get(group).map(Arc::as_ref).ok_or_else(no_group)
    }

    /// The shortest list of edits that makes this column, which must have no tail.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.labels.write_edits(&mut out);
        for (group, state) in self.pieces.iter().enumerate() {
            state.edits(group).for_each(|edit| edit.write(&mut out));
        }
        out
    }
}

fn no_group() -> Error {
    Error::corrupt("the column's index lacks a row group")
}

/// A column as a snapshot holds it. Edits wait as bytes until it is used, so that replaying the log reads no index.
#[derive(Clone, Default)]
pub struct StoredColumn {
    /// The index as of the last checkpoint.
    pub extent: Extent,
    pub is_edited: bool,
    waiting: Option<Arc<Vec<u8>>>,
    index: RaceCell<Arc<Index>>,
}

impl StoredColumn {
    pub fn at(extent: Extent) -> Self {
        Self { extent, ..Self::default() }
    }

    pub fn index(&self, file: &StoreFile) -> Result<&Index> {
        let index = self.index.get_or_try_init(|| -> Result<_> {
            let mut index = Index::default();
            index.apply_all(&file.read(self.extent)?)?;
            index.apply_all(self.waiting.as_deref().map_or(&[], Vec::as_slice))?;
            Ok(Arc::new(index))
        });
        index.map(Arc::as_ref)
    }

    /// Whether this is known, without reading, to be another version's column of the same file, unchanged.
    pub fn is_same(&self, other: &Self) -> bool {
        let is_shared =
            |a: Option<&Arc<Index>>, b: Option<&Arc<Index>>| a.zip(b).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
        let has_same_edits =
            !(self.is_edited || other.is_edited) || (self.waiting.is_some() && self.waiting == other.waiting);
        is_shared(self.index.get(), other.index.get()) || (self.extent == other.extent && has_same_edits)
    }

    pub fn unread_index(&self) -> Option<Extent> {
        self.index.get().is_none().then_some(self.extent)
    }

    pub fn apply(&mut self, edit: &Edit<'_>) -> Result<()> {
        self.is_edited = true;
        match self.index.get_mut() {
            Some(index) => {
                self.waiting = None;
                Arc::make_mut(index).apply(edit)?;
            }
            None => edit.write(Arc::make_mut(self.waiting.get_or_insert_default())),
        }
        Ok(())
    }

    /// Notes that the index, with every edit, has been written.
    pub fn move_to(&mut self, extent: Extent) {
        (self.extent, self.is_edited, self.waiting) = (extent, false, None);
    }
}
