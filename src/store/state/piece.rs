//! A column's part of one row group: its chunks in the file, or the rows of the log, and the cells set since.

use std::sync::Arc;

use newchunk_codecs::internal::RaceCell;

use super::cells::{push_cell, take_cell, take_raw_cell};
use super::column::Edit;
use super::hash_index::{HashIndex, IndexRecord};
use super::indexes::Role;
use super::patches::{BlobCells, FilePatches, overlay_of, take_row};
use super::record::{ChunkList, PieceRecord};
use crate::frame::{Leaf, Piece, StoredChunk, leaf_types};
use crate::limits::GROUP_COLUMN_BYTES;
use crate::store::file::{Extent, StoreFile};
use crate::vector::Vector;
use crate::{DType, Error, Result};

/// What a patch is taken to cost, in bytes of a piece that could be written again instead. This bounds the bytes that
/// folding adds to a commit on average, and keeps patches too sparse to slow a scan.
const PATCH_WEIGHT: u64 = 320;

/// A piece smaller than this is folded as if it had this size, since folding also takes time.
const MIN_FOLD_WEIGHT: u64 = 4096;

/// A larger piece is not folded. A compaction cuts its row group anew.
const MAX_FOLDED_BYTES: u64 = 4 * GROUP_COLUMN_BYTES as u64;

/// A piece in the file. Snapshots share it.
struct Stored {
    record: Vec<u8>,
    piece: RaceCell<Piece>,
}

#[derive(Clone)]
enum Base {
    Stored(Arc<Stored>),
    /// The cells of rows that were pushed one by one.
    Tail(Vec<u8>),
}

/// A piece and its patches, opened on first use.
#[derive(Clone)]
pub struct PieceState {
    base: Base,
    /// A row and a cell for each, oldest first.
    patches: Vec<u8>,
    patch_count: u64,
    /// A row and the extent of a cell for each, oldest first. They are all newer than the others.
    blob_patches: Vec<u8>,
    blob_cells: RaceCell<BlobCells>,
    patched: RaceCell<Piece>,
    /// Of the base, in each role.
    indexes: [Option<Arc<HashIndex>>; Role::ALL.len()],
}

impl PieceState {
    pub fn stored(record: &[u8]) -> Self {
        Self::new(Base::Stored(Arc::new(Stored { record: record.to_vec(), piece: RaceCell::new() })))
    }

    pub fn tail(cell: &[u8]) -> Self {
        Self::new(Base::Tail(cell.to_vec()))
    }

    fn new(base: Base) -> Self {
        Self {
            base,
            patches: Vec::new(),
            patch_count: 0,
            blob_patches: Vec::new(),
            blob_cells: RaceCell::new(),
            patched: RaceCell::new(),
            indexes: Default::default(),
        }
    }

    /// The piece's record, or `None` for the tail.
    pub fn record(&self) -> Option<&[u8]> {
        if let Base::Stored(stored) = &self.base { Some(&stored.record) } else { None }
    }

    /// The edits that give a group this piece, which must not be the tail, with its patches and indexes.
    pub fn edits(&self, group: usize) -> impl Iterator<Item = Edit<'_>> {
        let count = self.patch_count.try_into().unwrap_or(u32::MAX);
        let logged = (count > 0).then_some(Edit::Patches { group, count, patches: &self.patches });
        let blobs = self.has_blob_patches().then_some(Edit::BlobPatches { group, patches: &self.blob_patches });
        let index = move |role| Some(Edit::Index { group, role, record: self.index(role)?.record });
        let piece = Edit::Piece { group, record: self.record().unwrap_or_default() };
        [piece].into_iter().chain(logged).chain(blobs).chain(Role::ALL.into_iter().filter_map(index))
    }

    /// As [`edits`](Self::edits), for the tail too.
    pub fn write_edits(&self, group: usize, out: &mut Vec<u8>) -> Result<()> {
        let mut cells = if let Base::Tail(cells) = &self.base { &cells[..] } else { &[] };
        while !cells.is_empty() {
            Edit::Cell(take_raw_cell(&mut cells)?).write(out);
        }
        self.edits(group).skip(self.record().is_none().into()).for_each(|edit| edit.write(out));
        Ok(())
    }

    /// Every blob that reading the piece or looking into its indexes may open.
    pub fn list_extents(&self, extents: &mut Vec<Extent>) -> Result<()> {
        extents.extend(self.parsed_record().iter().flat_map(|record| record.bodies().chain(record.bases())));
        extents.extend(self.indexes.iter().flatten().map(|index| index.record.blob));
        let mut patches = &self.blob_patches[..];
        while !patches.is_empty() {
            take_row(&mut patches, u32::MAX)?;
            extents.push(Extent::read(&mut patches)?);
        }
        Ok(())
    }

    pub fn index(&self, role: Role) -> Option<&HashIndex> {
        self.indexes[role as usize].as_deref()
    }

    pub fn set_index(&mut self, role: Role, record: Option<IndexRecord>) {
        self.indexes[role as usize] = record.map(|record| HashIndex::at(record).into());
    }

    fn index_bytes(&self, roles: &[Role]) -> u64 {
        roles.iter().filter_map(|&role| self.index(role)).map(|index| u64::from(index.record.blob.len)).sum()
    }

    /// Lists the rows that have a patch, in a group of `rows`. One may come more than once.
    pub fn add_patched_rows(&self, rows: u32, patched: &mut Vec<u32>) -> Result<()> {
        let mut logged = &self.patches[..];
        while !logged.is_empty() {
            patched.push(take_row(&mut logged, rows)?);
            take_raw_cell(&mut logged)?;
        }
        if self.has_blob_patches() {
            patched.extend(self.blob_cells()?.rows().filter(|&row| row < rows));
        }
        Ok(())
    }

    pub fn logged_patch_bytes(&self) -> usize {
        self.patches.len()
    }

    pub fn has_blob_patches(&self) -> bool {
        !self.blob_patches.is_empty()
    }

    fn blob_cells(&self) -> Result<&BlobCells> {
        self.blob_cells.get_or_try_init(|| {
            let mut cells = BlobCells::default();
            cells.add(&self.blob_patches).map(|()| cells)
        })
    }

    /// A figure of the patches in blobs. A damaged list of them fails when the piece is read.
    fn of_blobs(&self, figure: fn(&BlobCells) -> u64) -> u64 {
        if self.has_blob_patches() { self.blob_cells().map_or(0, figure) } else { 0 }
    }

    /// About the size of the patches' values.
    pub fn patch_bytes(&self) -> u64 {
        self.patches.len() as u64 + self.of_blobs(|cells| cells.value_bytes)
    }

    pub fn add_blob_patches(&mut self, patches: &[u8]) -> Result<()> {
        self.blob_patches.extend_from_slice(patches);
        self.patched.take();
        self.blob_cells.get_mut().map_or(Ok(()), |cells| cells.add(patches))
    }

    pub fn push_cell(&mut self, cell: &[u8]) {
        if let Base::Tail(cells) = &mut self.base {
            cells.extend_from_slice(cell);
            self.keep_open(|piece| piece.push(&take_cell(&mut &cell[..], piece.dtype())?));
        }
    }

    pub fn add_patches(&mut self, count: u32, patches: &[u8]) {
        self.patches.extend_from_slice(patches);
        self.patch_count += u64::from(count);
        if count > 1 || self.has_blob_patches() {
            // Many patches are quicker to sort than to insert one by one.
            self.patched.take();
        }
        self.keep_open(|piece| {
            let mut input = patches;
            let row = take_row(&mut input, piece.len() as u32)?;
            piece.patch(row, &take_cell(&mut input, piece.dtype())?)?;
            if input.is_empty() { Ok(()) } else { Err(Error::corrupt("bytes follow a patch")) }
        });
    }

    /// Makes a change to the opened piece too, if there is one. If that fails, the next read opens it again.
    ///
    /// Opening it again after every cell would make a loop that reads and writes quadratic.
    fn keep_open(&mut self, change: impl FnOnce(&mut Piece) -> Result<()>) {
        if let Some(mut piece) = self.patched.take()
            && change(&mut piece).is_ok()
        {
            self.patched = piece.into();
        }
    }

    /// The record, unless this is the tail or it cannot be read.
    pub fn parsed_record(&self) -> Option<PieceRecord> {
        PieceRecord::parse(self.record()?, 0).ok()
    }

    /// The bytes of the chunks, the patches' blobs and the indexes in the file.
    pub fn byte_len(&self) -> u64 {
        let chunks = self.parsed_record().map_or(0, |record| record.bodies().map(|body| u64::from(body.len)).sum());
        chunks + self.of_blobs(|cells| cells.file_bytes) + self.index_bytes(&[Role::Own, Role::KeyStart])
    }

    /// About the bytes that the piece needs of those from `offset` on.
    pub fn bytes_from(&self, offset: u64) -> u64 {
        let is_older =
            self.parsed_record().is_some_and(|record| record.bodies().any(|body| body.len > 0 && body.offset < offset));
        if is_older { self.of_blobs(|cells| cells.file_bytes) } else { self.byte_len() }
    }

    /// If this is an earlier piece of the same file with more patches, or the same tail with more rows too, the stored
    /// rows of those patches, ascending.
    pub fn rows_set_since(&self, old: &Self) -> Result<Option<Vec<u32>>> {
        let has_base = match (&self.base, &old.base) {
            _ if std::ptr::eq(self, old) => return Ok(Some(Vec::new())),
            (Base::Stored(new), Base::Stored(old)) => new.record == old.record,
            (Base::Tail(new), Base::Tail(old)) => new.starts_with(old),
            _ => false,
        };
        let later =
            self.patches.strip_prefix(&old.patches[..]).zip(self.blob_patches.strip_prefix(&old.blob_patches[..]));
        let Some((mut logged, mut blobs)) = later.filter(|_| has_base) else { return Ok(None) };
        let mut rows = Vec::new();
        while !logged.is_empty() {
            rows.push(take_row(&mut logged, u32::MAX)?);
            take_raw_cell(&mut logged)?;
        }
        while !blobs.is_empty() {
            rows.push(take_row(&mut blobs, u32::MAX)?);
            Extent::read(&mut blobs)?;
        }
        rows.sort_unstable();
        rows.dedup();
        Ok(Some(rows))
    }

    /// Whether, with `more` patches of `more_bytes` in all, the piece is better written again.
    pub fn is_due_to_fold(&self, more: usize, more_bytes: usize) -> bool {
        let count = self.patch_count + self.of_blobs(|cells| cells.len() as u64) + more as u64;
        let bytes = self.patch_bytes() + more_bytes as u64;
        let weight = count * PATCH_WEIGHT + 2 * bytes;
        // A dependant is written again alone, and is then likely to be as large as it and its bases are now.
        let size = |record: PieceRecord| record.bodies().chain(record.bases()).map(|body| u64::from(body.len)).sum();
        let is_due = |size: u64| weight >= size + self.index_bytes(&Role::ALL) && size + bytes <= MAX_FOLDED_BYTES;
        weight >= MIN_FOLD_WEIGHT && self.parsed_record().map(size).is_some_and(is_due)
    }

    /// The piece without its patches.
    pub fn base(&self, file: &Arc<StoreFile>, dtype: &DType, rows: u32) -> Result<Piece> {
        match &self.base {
            Base::Stored(stored) if stored.record.is_empty() => {
                Err(Error::invalid("the rows are not among those of the partition"))
            }
            Base::Stored(stored) => stored.piece.get_or_try_init(|| open(file, &stored.record, dtype, rows)).cloned(),
            Base::Tail(cells) => gather(cells, dtype, rows),
        }
    }

    pub fn piece(&self, file: &Arc<StoreFile>, dtype: &DType, rows: u32) -> Result<&Piece> {
        self.patched.get_or_try_init(|| {
            let piece = self.base(file, dtype, rows)?;
            Ok(if self.has_blob_patches() {
                piece.with_stored_patches(Arc::new(FilePatches::new(
                    file,
                    dtype,
                    rows,
                    &self.patches,
                    self.blob_cells()?,
                )?))
            } else if self.patches.is_empty() {
                piece
            } else {
                piece.with_overlay(overlay_of(&self.patches, dtype, rows)?)
            })
        })
    }
}

fn open(file: &Arc<StoreFile>, record: &[u8], dtype: &DType, rows: u32) -> Result<Piece> {
    let (PieceRecord { reference, stats, leaves }, types) = (PieceRecord::parse(record, rows)?, leaf_types(dtype));
    if types.len() != leaves.len() || (reference.is_some() && (leaves.len(), leaves[0].len()) != (1, 1)) {
        return Err(Error::corrupt("the leaves of a column do not fit its type"));
    }
    let chunk = |(rows, body)| match &reference {
        Some(reference) => (rows, StoredChunk::dependant(file.clone(), body, reference.clone())),
        None => (rows, StoredChunk::new(file.clone(), body)),
    };
    let leaf = |(dtype, chunks): (DType, ChunkList)| Leaf::stored(dtype, chunks.into_iter().map(chunk));
    Piece::checked(dtype, rows as usize, stats, types.into_iter().zip(leaves).map(leaf).collect())
}

fn gather(mut cells: &[u8], dtype: &DType, rows: u32) -> Result<Piece> {
    let mut vector = Vector::without_labels(dtype);
    for _ in 0..rows {
        push_cell(&mut vector, &mut cells)?;
    }
    Ok(Piece::plain(vector))
}
