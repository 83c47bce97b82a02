//! One column's part of one row group: a base, and one overlay of the cells that have changed since.

mod build;
mod leaf;
mod read;
mod stored;

use std::sync::Arc;

pub(super) use build::compress_leaf;
#[cfg(feature = "bench")]
pub(crate) use leaf::leaf_paths;
pub(crate) use leaf::{Leaf, leaf_types};
pub(crate) use stored::{Access, OpenChunks, StoredChunk, StoredPatches, StoredReference};

use super::Stats;
use crate::chunk::{Chunk, CompressOptions};
use crate::limits::{MAX_BATCH_BYTES, MAX_CHUNK_ROWS};
use crate::vector::{Overlay, Rows, Vector, child_repeat, child_types};
use crate::{DType, Error, Result, Value};

/// [`Piece::set`] encodes a piece again once it has a patch for one in this many rows, and more than the minimum.
const ROWS_PER_PATCH: usize = 64;
const MIN_PATCH_LIMIT: usize = 256;

/// A column's values in one row group, and their statistics.
///
/// Rows are stored rows, and the values of a categorical are its codes. Clones are cheap.
#[derive(Clone)]
pub(crate) struct Piece(Arc<Contents>);

#[derive(Clone)]
struct Contents {
    dtype: DType,
    len: usize,
    /// They cover the overlay too.
    stats: Stats,
    base: Base,
    overlay: Option<Overlay>,
    /// In place of an overlay, where the values are large.
    stored_patches: Option<Arc<dyn StoredPatches>>,
}

#[derive(Clone)]
enum Base {
    /// In the order of [`leaf_types`].
    Leaves(Arc<Vec<Leaf>>),
    /// Rows that are too few, or too new, to be worth compressing yet.
    Plain(Arc<Vector<'static>>),
}

impl Piece {
    fn new(dtype: &DType, len: usize, stats: Stats, leaves: Vec<Leaf>) -> Self {
        Self(Arc::new(Contents {
            dtype: dtype.clone(),
            len,
            stats,
            base: Base::Leaves(leaves.into()),
            overlay: None,
            stored_patches: None,
        }))
    }

    /// From leaves that were stored, and so may not fit the type.
    pub(crate) fn checked(dtype: &DType, len: usize, stats: Stats, leaves: Vec<Leaf>) -> Result<Self> {
        let mut lens = leaves.iter().map(Leaf::len);
        if len > MAX_CHUNK_ROWS || measure(dtype, &mut lens) != Some(len) || lens.next().is_some() {
            return Err(Error::corrupt("the chunks of a column do not fit its row group"));
        }
        Ok(Self::new(dtype, len, stats, leaves))
    }

    /// A piece that holds its values uncompressed. The vector must be able to grow.
    pub(crate) fn plain(values: Vector<'static>) -> Self {
        let (dtype, len, stats) = (values.dtype.clone(), values.len, Stats::of(&values));
        Self(Arc::new(Contents {
            dtype,
            len,
            stats,
            base: Base::Plain(values.into()),
            overlay: None,
            stored_patches: None,
        }))
    }

    pub(crate) fn dtype(&self) -> &DType {
        &self.0.dtype
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len
    }

    pub(crate) fn stats(&self) -> &Stats {
        &self.0.stats
    }

    /// The chunks of each leaf of the base, in the order of [`leaf_types`]. A plain base is compressed for the purpose.
    pub(crate) fn chunks(&self, options: &CompressOptions) -> Result<Vec<Vec<Chunk>>> {
        match &self.0.base {
            Base::Leaves(leaves) => leaves.iter().map(|leaf| leaf.chunks().collect()).collect(),
            Base::Plain(values) => Self::build(values, options)?.chunks(options),
        }
    }

    /// How many chunks a read of the piece may open. A plain base counts as one.
    pub(crate) fn chunk_count(&self) -> usize {
        match &self.0.base {
            Base::Leaves(leaves) => leaves.iter().map(Leaf::chunk_count).sum(),
            Base::Plain(_) => 1,
        }
    }

    /// The compressed size of the base.
    pub(crate) fn byte_len(&self, options: &CompressOptions) -> Result<u64> {
        Ok(self.chunks(options)?.iter().flatten().map(|chunk| chunk.byte_len() as u64).sum())
    }

    /// Whether the base is coded against other columns. Nothing is opened to find out.
    pub(crate) fn is_dependant(&self) -> bool {
        self.only_leaf().is_some_and(Leaf::is_dependant)
    }

    /// Whether both are clones of one piece.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.0.base, Base::Plain(_))
    }

    /// The leaves of the base, unless it is plain.
    pub(super) fn leaves(&self) -> &[Leaf] {
        if let Base::Leaves(leaves) = &self.0.base { leaves } else { &[] }
    }

    /// The leaf of a flat base that is one chunk.
    fn only_leaf(&self) -> Option<&Leaf> {
        match &self.0.base {
            Base::Leaves(leaves) if !self.dtype().is_nested() && leaves[0].chunk_count() == 1 => Some(&leaves[0]),
            _ => None,
        }
    }

    /// Appends a value of the piece's type to a plain base.
    pub(crate) fn push(&mut self, value: &Value) -> Result<()> {
        let contents = Arc::make_mut(&mut self.0);
        let Base::Plain(values) = &mut contents.base else {
            return Err(Error::invalid("a compressed piece cannot grow"));
        };
        let values = Arc::make_mut(values);
        values.push_exact(value).inspect_err(|_| values.truncate(contents.len))?;
        contents.stats.widen(&values.slice(contents.len..contents.len + 1));
        contents.len += 1;
        Ok(())
    }

    /// Lays a value of the piece's type over a row, without opening a chunk.
    pub(crate) fn patch(&mut self, row: u32, value: &Value) -> Result<()> {
        let contents = Arc::make_mut(&mut self.0);
        let overlay = contents.overlay.get_or_insert_with(|| Overlay::new(&contents.dtype));
        overlay.set(row as usize, value)?;
        let values = overlay.values();
        contents.stats.widen(&values.slice(values.len - 1..values.len));
        Ok(())
    }

    /// The piece, which must have no overlay, with this one.
    pub(crate) fn with_overlay(mut self, overlay: Overlay) -> Self {
        let contents = Arc::make_mut(&mut self.0);
        contents.stats.widen(overlay.values());
        contents.overlay = Some(overlay);
        self
    }

    /// The piece, which must have no overlay, with patches that stay in their file until their rows are read.
    pub(crate) fn with_stored_patches(mut self, patches: Arc<dyn StoredPatches>) -> Self {
        let contents = Arc::make_mut(&mut self.0);
        contents.stats.widen_to_anything(patches.count());
        contents.stored_patches = Some(patches);
        self
    }

    /// Sets a row to a value of the piece's type: in its chunk where the value fits there, and otherwise by a patch.
    pub(super) fn set(&mut self, row: u32, value: &Value, options: &CompressOptions) -> Result<()> {
        if self.0.stored_patches.is_some() {
            *self = self.folded(options)?;
        }
        if self.set_in_place(row, value)? {
            return Ok(());
        }
        let patch_count = self.0.overlay.as_ref().map_or(0, Overlay::len);
        if patch_count >= MIN_PATCH_LIMIT.max(self.len() / ROWS_PER_PATCH) {
            *self = self.folded(options)?;
        }
        self.patch(row, value)
    }

    fn set_in_place(&mut self, row: u32, value: &Value) -> Result<bool> {
        if self.only_leaf().is_none() || self.is_dependant() {
            return Ok(false);
        }
        let contents = Arc::make_mut(&mut self.0);
        let Base::Leaves(leaves) = &mut contents.base else { return Ok(false) };
        if !Arc::make_mut(leaves)[0].chunk_mut(0)?.try_set_in_place(row as usize, value)? {
            return Ok(false);
        }
        if let Some(overlay) = &mut contents.overlay {
            overlay.remove(row as usize);
        }
        let mut added = Vector::without_labels(&contents.dtype);
        added.push_exact(value)?;
        contents.stats.widen(&added);
        Ok(true)
    }

    /// A piece in which `rows` have the given values, or all have the one value. The last of a repeated row counts.
    pub(crate) fn with_rows_set(&self, rows: &[u32], values: &Vector<'_>, options: &CompressOptions) -> Result<Self> {
        if values.len != rows.len() && values.len != 1 {
            return Err(Error::invalid(format_args!("{} values were given for {} rows", values.len, rows.len())));
        }
        if let Some(&row) = rows.iter().max().filter(|&&row| row as usize >= self.len()) {
            return Err(Error::out_of_range(row, self.len()));
        }
        Self::build(&self.read_all()?.scatter(rows, values)?, options)
    }

    /// The same values without an overlay.
    pub(crate) fn folded(&self, options: &CompressOptions) -> Result<Self> {
        let is_patched = self.0.overlay.is_some() || self.0.stored_patches.is_some();
        if is_patched { Self::build(&self.read_all()?, options) } else { Ok(self.clone()) }
    }

    pub(crate) fn read_all(&self) -> Result<Vector<'static>> {
        self.read(&Rows::Range(0..self.len()), Access::PASS)
    }
}

/// The rows of a `dtype` whose leaves have the next of `lens`, if they agree.
fn measure(dtype: &DType, lens: &mut dyn Iterator<Item = usize>) -> Option<usize> {
    let rows = lens.next().filter(|&rows| rows <= MAX_BATCH_BYTES)?;
    if dtype.is_nested() {
        let mut items = match child_repeat(dtype) {
            Some(repeat) => Some(rows.checked_mul(repeat)?),
            None => lens.next().filter(|&ends| ends == rows).map(|_| None)?,
        };
        for child in child_types(dtype) {
            measure(child, lens).filter(|&len| *items.get_or_insert(len) == len)?;
        }
    }
    Some(rows)
}
