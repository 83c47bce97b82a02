//! Typed n-dimensional arrays, cut into tiles that are chunks.

mod build;
mod bytes;
pub(crate) mod cells;
mod copy;
mod extension;
mod grid;
mod layout;
mod nd4j;
#[cfg(feature = "ndarray-0_17")]
mod ndarray;
mod quantization;
mod quantize;
mod read;
pub(crate) mod region;
mod shape;
mod slice;
mod sparse;
mod sparse_format;
mod tile;
mod tiles;
pub(crate) mod walk;
mod write;

use std::collections::BTreeMap;
use std::fmt;

pub use build::Nested;
pub(crate) use bytes::TileBody;
pub use layout::TensorOptions;
pub use nd4j::{ArrayKind, ArrayOptions, ElementType, ShapeInfo, Space};
pub use quantization::Quantization;
pub use shape::Shape;
pub use slice::Slice;
pub use sparse::Sparse;
pub use sparse_format::SparseFormat;
pub(crate) use tiles::TileSource;

use self::layout::TensorLayout;
use self::tile::Tile;
use self::tiles::Tiles;
use crate::{Chunk, CompressOptions, DType, Result, Value};

/// An n-dimensional array of one type, without NAs.
///
/// It is cut into n-dimensional tiles, so a slice along any axis decodes only the tiles that it touches, and a tile
/// that holds only the fill value takes no space. A tensor from a store reads its tiles as they are needed.
///
/// Clones share their tiles, and never see each other's writes. A write that fails changes nothing. Equality is by
/// type, shape and the bits of the elements.
///
/// ```
/// # use newchunk::{Slice, Tensor};
/// let mut grid = Tensor::from_nested([[1, 2, 3], [4, 5, 6]])?.compress()?;
/// grid.set(&[0, 2], 30)?;
/// assert_eq!(grid.read::<i32>(&[Slice::ALL, Slice::index(-1)])?, [30, 6]);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    layout: TensorLayout,
    tiles: Tiles,
}

impl Tensor {
    /// The type of the elements.
    pub fn dtype(&self) -> &DType {
        &self.layout.dtype
    }

    /// The extent of each axis.
    pub fn dims(&self) -> &[u64] {
        &self.layout.grid.dims
    }

    /// The extents as a [`Shape`].
    pub fn shape(&self) -> Shape {
        Shape::of(self.dims())
    }

    /// The number of elements.
    pub fn element_count(&self) -> u64 {
        self.dims().iter().product()
    }

    /// The extents of a tile. Tiles at the far edges are cut short, so these may exceed the tensor's own.
    pub fn tile_shape(&self) -> &[u64] {
        &self.layout.grid.tile
    }

    /// The value of every element that no stored tile covers.
    pub fn fill(&self) -> &Value {
        &self.layout.fill
    }

    /// Text that the caller keeps with the tensor.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.layout.metadata
    }

    /// Replaces the text that is kept with the tensor.
    pub fn set_metadata(&mut self, metadata: BTreeMap<String, String>) {
        self.layout.metadata = metadata;
    }

    /// How many tiles hold something other than the fill value.
    pub fn stored_tiles(&self) -> Result<usize> {
        Ok(self.tiles.list()?.len())
    }

    /// The bytes that those tiles take.
    pub fn byte_len(&self) -> Result<u64> {
        Ok(self.tiles.list()?.iter().map(|&(_, bytes)| bytes).sum())
    }

    /// The chunk of each stored tile, to inspect its codecs. That of a nearly empty tile has only the elements that
    /// differ from the fill value.
    pub fn chunks(&self) -> Result<impl Iterator<Item = Result<Chunk>> + use<'_>> {
        let tiles = self.tiles.numbers()?.into_iter().filter_map(|number| self.tile(number).transpose());
        Ok(tiles.map(|tile| tile.map(|tile| tile.values)))
    }

    /// As [`Tensor::chunks`], each with the lags that are offered to the selector when it is compressed.
    #[cfg(feature = "bench")]
    pub(crate) fn chunks_with_lags(&self) -> Result<Vec<(Chunk, Vec<usize>)>> {
        let mut chunks = Vec::new();
        for number in self.tiles.numbers()? {
            let lags =
                |tile: &Tile| if tile.positions.is_some() { Vec::new() } else { grid::lags(&self.extents_of(number)) };
            chunks.extend(self.tile(number)?.map(|tile| (tile.values.clone(), lags(&tile))));
        }
        Ok(chunks)
    }

    /// The same tensor with its tiles compressed by the default options.
    pub fn compress(&self) -> Result<Self> {
        self.compress_with(&CompressOptions::default())
    }

    /// The same tensor with its tiles compressed by `options`, as those written later will be.
    pub fn compress_with(&self, options: &CompressOptions) -> Result<Self> {
        let layout = TensorLayout { compression: Some(options.clone()), ..self.layout.clone() };
        self.map_tiles(layout, |tile, layout, extents| tile.recompressed(layout, extents))
    }

    fn empty(layout: TensorLayout) -> Self {
        Self { layout, tiles: Tiles::default() }
    }

    fn tile(&self, number: u64) -> Result<Option<Tile>> {
        self.tiles.get(&self.layout, number).map_err(|error| self.tiles.blame(error))
    }

    fn extents_of(&self, number: u64) -> Vec<u64> {
        self.layout.grid.bounds(number).counts()
    }

    /// A tensor of `layout`, which has the same grid, made from each stored tile and its extents.
    fn map_tiles(
        &self,
        layout: TensorLayout,
        convert: impl Fn(&Tile, &TensorLayout, &[u64]) -> Result<Option<Tile>> + Sync,
    ) -> Result<Self> {
        let changes = in_parallel(self.tiles.numbers()?.into_iter(), |number| {
            let converted = self.tile(number)?.map(|tile| convert(&tile, &layout, &self.extents_of(number)));
            Ok((number, converted.transpose().map_err(|error| self.tiles.blame(error))?.flatten()))
        })?;
        let mut mapped = Self::empty(layout);
        mapped.tiles.apply(changes);
        Ok(mapped)
    }
}

/// Maps `items` in order, on the thread pool unless there is only one.
fn in_parallel<T: Send, R: Send>(
    mut items: impl Iterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    const BATCH: usize = 4096;
    let mut results = Vec::new();
    loop {
        let mut batch: Vec<T> = items.by_ref().take(BATCH).collect();
        if batch.len() <= 1 {
            results.extend(batch.pop().map(&work).transpose()?);
            return Ok(results);
        }
        results.append(&mut crate::threads::try_map(batch.into_iter(), crate::threads::Effort::Large, &work)?);
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({} {:?} in tiles of {:?})", self.dtype(), self.dims(), self.tile_shape())
    }
}
