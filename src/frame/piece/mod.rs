//! One column's part of one row group.

mod build;
mod leaf;
mod read;

use std::sync::Arc;

pub(super) use build::compress_leaf;
pub(super) use leaf::Access;
#[cfg(feature = "bench")]
pub(crate) use leaf::leaf_paths;
pub(crate) use leaf::{ChunkLoader, Leaf, leaf_types};

use super::vector::{child_repeat, child_types};
use super::{Stats, Vector};
use crate::chunk::{CompressOptions, Rows};
use crate::limits::{MAX_BATCH_BYTES, MAX_CHUNK_ROWS};
use crate::{DType, Error, Result, Value};

/// Cells that [`Piece::set`] lays over the leaves before it encodes them again.
const MAX_PATCHES: usize = 256;

/// The leaves of a column in one row group, their statistics, and the cells that have changed since they were encoded.
///
/// Rows are stored rows, and the values of a categorical are its codes. Clones are cheap and share opened chunks.
#[derive(Clone)]
pub(crate) struct Piece(Arc<Parts>);

#[derive(Clone)]
struct Parts {
    dtype: DType,
    len: usize,
    stats: Stats,
    leaves: Arc<Vec<Leaf>>,
    /// Sorted by row.
    patches: Vec<(u32, Value)>,
}

impl Piece {
    fn new(dtype: &DType, len: usize, stats: Stats, leaves: Vec<Leaf>) -> Self {
        Self(Arc::new(Parts { dtype: dtype.clone(), len, stats, leaves: Arc::new(leaves), patches: Vec::new() }))
    }

    /// From leaves that were stored, and so may not fit the type.
    pub(super) fn checked(dtype: &DType, len: usize, stats: Stats, leaves: Vec<Leaf>) -> Result<Self> {
        let mut lens = leaves.iter().map(Leaf::len);
        if len > MAX_CHUNK_ROWS || measure(dtype, &mut lens) != Some(len) || lens.next().is_some() {
            return Err(Error::corrupt("the chunks of a column do not fit its row group"));
        }
        Ok(Self::new(dtype, len, stats, leaves))
    }

    /// A piece whose chunks are opened when they are read. `leaves` gives the rows in each chunk of each leaf.
    pub(crate) fn lazy(
        dtype: &DType,
        rows: usize,
        stats: Stats,
        leaves: Vec<Vec<u32>>,
        loader: Arc<dyn ChunkLoader>,
    ) -> Result<Self> {
        let types = leaf_types(dtype);
        if types.len() != leaves.len() {
            return Err(Error::corrupt("the leaves of a column do not fit its type"));
        }
        let mut end = 0;
        let leaf = |(dtype, lens): (DType, Vec<u32>)| {
            end += lens.len();
            Leaf::lazy(dtype, &lens, loader.clone(), end - lens.len())
        };
        Self::checked(dtype, rows, stats, types.into_iter().zip(leaves).map(leaf).collect())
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

    /// The leaves, in the order of [`leaf_types`]. They do not show the patches.
    pub(crate) fn leaves(&self) -> &[Leaf] {
        &self.0.leaves
    }

    pub(crate) fn patches(&self) -> &[(u32, Value)] {
        &self.0.patches
    }

    pub(crate) fn chunk_count(&self) -> usize {
        self.leaves().iter().map(Leaf::chunk_count).sum()
    }

    /// The compressed size of the leaves.
    pub(crate) fn byte_len(&self) -> Result<u64> {
        self.leaves().iter().flat_map(Leaf::chunks).map(|chunk| Ok(chunk?.byte_len() as u64)).sum()
    }

    /// Whether the whole piece is one chunk.
    fn is_plain(&self) -> bool {
        !self.dtype().is_nested() && self.patches().is_empty() && self.leaves()[0].chunk_count() == 1
    }

    /// Lays a value of the piece's type over a row, without opening a chunk.
    pub(crate) fn patch(&mut self, row: u32, value: Value) {
        let parts = Arc::make_mut(&mut self.0);
        parts.stats.widen(&parts.dtype, [&value]);
        match parts.patches.binary_search_by_key(&row, |patch| patch.0) {
            Ok(index) => parts.patches[index].1 = value,
            Err(index) => parts.patches.insert(index, (row, value)),
        }
    }

    /// The piece, which must have no patches, with these: values of its type, by ascending row.
    pub(crate) fn with_patches(mut self, patches: Vec<(u32, Value)>) -> Self {
        if !patches.is_empty() {
            let parts = Arc::make_mut(&mut self.0);
            parts.stats.widen(&parts.dtype, patches.iter().map(|patch| &patch.1));
            parts.patches = patches;
        }
        self
    }

    /// Sets a row to a value of the piece's type: in its chunk where there is just one, and otherwise by a patch.
    pub(super) fn set(&mut self, row: u32, value: Value, options: &CompressOptions) -> Result<()> {
        if self.is_plain() {
            let parts = Arc::make_mut(&mut self.0);
            Arc::make_mut(&mut parts.leaves)[0].chunk_mut(0)?.set(row as usize, &value)?;
            parts.stats.widen(&parts.dtype, [&value]);
            return Ok(());
        }
        // A patch that cannot be read back must not get in.
        Vector::without_labels(self.dtype()).push_exact(&value)?;
        if self.patches().len() >= MAX_PATCHES {
            *self = self.folded(options)?;
        }
        self.patch(row, value);
        Ok(())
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

    /// The same values without patches.
    pub(crate) fn folded(&self, options: &CompressOptions) -> Result<Self> {
        if self.patches().is_empty() { Ok(self.clone()) } else { Self::build(&self.read_all()?, options) }
    }

    pub(crate) fn read_all(&self) -> Result<Vector<'static>> {
        self.read(&Rows::Range(0..self.len()))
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
