//! Work between two tensors. It goes block by block, or element by element where nearly all are fill, so that neither
//! is ever dense in memory.

use super::cells::{are_equal, collect};
use super::region::{AxisRanges, Region};
use super::shape::{checked_product, known_dims};
use super::tiles::Change;
use super::walk::Order;
use super::write::{Scattered, Source};
use super::{Shape, Slice, Tensor};
use crate::vector::Vector;
use crate::{Error, Result};

/// A region is copied element by element when fewer than one in this many are stored.
const MOSTLY_FILL_BELOW: u64 = 8;

/// How many tiles are opened to estimate that.
const SAMPLED_TILES: usize = 32;

/// How many elements such a copy gathers before it writes them.
const SCATTERED_AT_ONCE: usize = 1 << 21;

impl Tensor {
    /// A new tensor of the elements that `slices` select.
    pub fn slice(&self, slices: &[Slice]) -> Result<Self> {
        self.rebuilt(&Region::of(slices, self.dims())?, self.sliced_dims(slices)?, None)
    }

    /// The same elements, in C order, under another shape. One extent may be unknown, and is then worked out.
    pub fn reshape(&self, shape: impl TryInto<Shape, Error: Into<Error>>) -> Result<Self> {
        let shape = shape.try_into().map_err(Into::into)?;
        let misfit = || Error::invalid(format_args!("a tensor of shape {} cannot take shape {shape}", self.shape()));
        let mut extents = shape.extents().ok_or_else(misfit)?.to_vec();
        if let Some(unknown) = extents.iter().position(|&extent| extent < 0) {
            extents[unknown] = 1;
            let known = Shape::new(extents.iter().copied())?.element_count()?;
            extents[unknown] =
                known.and_then(|known| self.element_count().checked_div(known)).ok_or_else(misfit)? as i64;
        }
        let dims = known_dims(extents)?;
        if dims.iter().product::<u64>() != self.element_count() {
            return Err(misfit());
        }
        self.rebuilt(&Region::whole(self.dims()), dims, None)
    }

    /// The same tensor in tiles of another shape.
    pub fn retile(&self, tile_shape: &[u64]) -> Result<Self> {
        self.rebuilt(&Region::whole(self.dims()), self.dims().to_vec(), Some(tile_shape.to_vec()))
    }

    /// Replaces the elements that `slices` select with those of `other`, which must have their shape and type.
    ///
    /// Tiles are taken over without being decoded when both tensors have the same tile shape and fill value, both are
    /// compressed or both plain, and the slices have a step of 1 and start and end on tile boundaries or at the edge.
    pub fn assign(&mut self, slices: &[Slice], other: &Self) -> Result<()> {
        self.check_same_type(other)?;
        let dims = self.sliced_dims(slices)?;
        if dims != other.dims() {
            return Err(Error::invalid(format_args!("a tensor of shape {:?} does not fit {dims:?}", other.dims())));
        }
        self.copy_atomically(&Region::of(slices, self.dims())?, other)
    }

    /// If [`assign`](Self::assign) would take over the tiles of `other`: the number of each tile that it would replace,
    /// and that of the one in its place.
    pub(crate) fn tiles_to_take(&self, slices: &[Slice], other: &Self) -> Result<Option<Vec<(u64, u64)>>> {
        let (to, from) = (Region::of(slices, self.dims())?, Region::whole(other.dims()));
        let is_alike = self.check_same_type(other).is_ok() && self.layout.sparse == other.layout.sparse;
        if !is_alike
            || to.len() == 0
            || self.sliced_dims(slices)? != other.dims()
            || !self.can_take_tiles(&to, other, &from)
        {
            return Ok(None);
        }
        let pairs = other.layout.grid.pieces(&from)?.map(|piece| (self.tile_for(&to, other, piece.tile), piece.tile));
        Ok(Some(pairs.collect()))
    }

    /// The tile that one of `source` becomes, when that is copied to a region that starts on a tile's corner.
    fn tile_for(&self, to: &Region, source: &Self, number: u64) -> u64 {
        let bounds = source.layout.grid.bounds(number);
        let corner: Vec<u64> = bounds.0.iter().zip(&to.0).map(|(span, to)| to.start + span.start).collect();
        self.layout.grid.locate(&corner).0
    }

    /// Adds the elements of `other` at the end of the first axis. The other axes, and the type, must match.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        let before = self.dims().to_vec();
        let added = self.grow(other)?;
        self.copy_atomically(&added, other).inspect_err(|_| self.layout.grid.dims = before)
    }

    /// Makes room for `other` at the end of the first axis, and returns that room, which holds the fill value.
    pub(crate) fn grow(&mut self, other: &Self) -> Result<Region> {
        self.check_same_type(other)?;
        let (ours, theirs) = (self.dims(), other.dims());
        if ours.is_empty() || theirs.is_empty() || ours[1..] != theirs[1..] {
            return Err(Error::invalid(format_args!("a tensor of shape {theirs:?} cannot be appended to {ours:?}")));
        }
        let (mut grown, mut added) = (ours.to_vec(), Region::whole(theirs));
        added.0[0].start = ours[0];
        grown[0] += theirs[0];
        checked_product(&grown)?;
        self.layout.grid.dims = grown;
        Ok(added)
    }

    /// As `==`, but damage in a stored tile is an error instead of a difference.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        if self.check_same_type(other).is_err() || self.dims() != other.dims() {
            return Ok(false);
        }
        let whole = Region::whole(self.dims());
        if self.fill() == other.fill() && self.is_mostly_fill(&whole)? && other.is_mostly_fill(&whole)? {
            let ((our_places, ours), (their_places, theirs)) = (self.listed(Order::C)?, other.listed(Order::C)?);
            return Ok(our_places == their_places && are_equal(&ours, &theirs));
        }
        for part in whole.blocks(self.tile_shape(), self.layout.block_budget(), Order::C) {
            let block = whole.part(&part);
            if !are_equal(&self.read_cells(&block)?, &other.read_cells(&block)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The elements that differ from the fill value, each with its place in `order`, ascending.
    pub(super) fn listed(&self, order: Order) -> Result<(Vec<u64>, Vector<'static>)> {
        let strides = order.strides(self.dims());
        let (mut places, mut cells) = (Vec::new(), Vector::new(self.dtype()));
        self.for_each_entry(&Region::whole(self.dims()), |index, cell| {
            let place: u64 = index.iter().zip(&strides).map(|(&at, &stride)| at * stride as u64).sum();
            places.push((place, places.len()));
            cells.push_stored(Some(cell))
        })?;
        places.sort_unstable();
        let sorted = collect(self.dtype(), places.iter().map(|&(_, nth)| cells.bytes_at(nth)))?;
        Ok((places.into_iter().map(|(place, _)| place).collect(), sorted))
    }

    /// Visits the index and value of each element that differs from the fill value, in the tiles that `region` touches.
    fn for_each_entry(&self, region: &Region, mut visit: impl FnMut(&[u64], &[u8]) -> Result<()>) -> Result<()> {
        let mut index = vec![0; self.dims().len()];
        for piece in self.stored_pieces(region)? {
            let bounds = self.layout.grid.bounds(piece.tile);
            for (position, cell) in self.entries_of(piece.tile)?.iter() {
                bounds.locate(position.into(), &mut index);
                visit(&index, cell)?;
            }
        }
        Ok(())
    }

    fn check_same_type(&self, other: &Self) -> Result<()> {
        if self.dtype() != other.dtype() {
            return Err(Error::wrong_type(self.dtype(), other.dtype()));
        }
        if self.quantization() != other.quantization() {
            return Err(Error::invalid("the two tensors are not quantized alike"));
        }
        Ok(())
    }

    fn rebuilt(&self, region: &Region, dims: Vec<u64>, tile_shape: Option<Vec<u64>>) -> Result<Self> {
        let mut rebuilt = Self::empty(self.layout.regridded(dims, tile_shape)?);
        rebuilt.copy(&Region::whole(rebuilt.dims()), self, region)?;
        Ok(rebuilt)
    }

    fn copy_atomically(&mut self, to: &Region, source: &Self) -> Result<()> {
        self.tiles.begin();
        let result = self.copy(to, source, &Region::whole(source.dims()));
        self.tiles.end(result.is_ok());
        result
    }

    /// Copies between two regions that have the same number of elements, matched in C order.
    fn copy(&mut self, to: &Region, source: &Self, from: &Region) -> Result<()> {
        if to.len() == 0 {
            return Ok(());
        }
        if self.can_take_tiles(to, source, from) {
            self.fill_region(to, source.fill())?;
            let numbers = source.tiles.numbers()?;
            let _held = source.tiles.fetch_numbers(numbers.iter().copied())?;
            let moved = numbers.into_iter().map(|number| Ok((self.tile_for(to, source, number), source.tile(number)?)));
            let moved: Vec<Change> = moved.collect::<Result<_>>()?;
            self.tiles.apply(moved);
            Ok(())
        } else if source.is_mostly_fill(from)? {
            self.fill_region(to, source.fill())?;
            self.copy_entries(to, source, from)
        } else {
            self.copy_blocks(to, source, from)
        }
    }

    fn can_take_tiles(&self, to: &Region, source: &Self, from: &Region) -> bool {
        let mut axes = to.0.iter().zip(self.dims()).zip(self.tile_shape());
        self.tile_shape() == source.tile_shape()
            && self.fill() == source.fill()
            && self.is_compressed() == source.is_compressed()
            && *from == Region::whole(source.dims())
            && to.counts() == source.dims()
            && axes.all(|((span, &extent), &side)| {
                let end = span.start + span.count;
                span.step == 1 && span.start.is_multiple_of(side) && (end.is_multiple_of(side) || end == extent)
            })
    }

    fn is_mostly_fill(&self, region: &Region) -> Result<bool> {
        let pieces = self.stored_pieces(region)?;
        let (mut sampled, mut values) = (0, 0);
        for piece in pieces.iter().step_by(pieces.len().div_ceil(SAMPLED_TILES).max(1)) {
            values += self.tile(piece.tile)?.map_or(0, |tile| tile.values.len() as u64);
            sampled += 1;
        }
        Ok(values / u64::max(sampled, 1) * pieces.len() as u64 <= region.len() / MOSTLY_FILL_BELOW)
    }

    fn copy_entries(&mut self, to: &Region, source: &Self, from: &Region) -> Result<()> {
        let (mut batch, mut target) = (Scattered::new(self.dtype()), vec![0; to.0.len()]);
        source.for_each_entry(from, |index, cell| {
            let Some(nth) = from.find(index) else { return Ok(()) };
            to.locate(nth, &mut target);
            batch.push(self.layout.grid.locate(&target), cell)?;
            if batch.len() < SCATTERED_AT_ONCE {
                return Ok(());
            }
            self.scatter(std::mem::replace(&mut batch, Scattered::new(source.dtype())))
        })?;
        self.scatter(batch)
    }

    fn copy_blocks(&mut self, to: &Region, source: &Self, from: &Region) -> Result<()> {
        let (tile, budget) = (self.tile_shape().to_vec(), self.layout.block_budget());
        let long_axes = |region: &Region| (0..region.0.len()).filter(|&axis| region.0[axis].count > 1).collect();
        let (to_axes, from_axes): (Vec<usize>, Vec<usize>) = (long_axes(to), long_axes(from));
        if to_axes.iter().map(|&axis| to.0[axis].count).eq(from_axes.iter().map(|&axis| from.0[axis].count)) {
            for part in to.blocks(&tile, budget, Order::C) {
                let mut matching: AxisRanges = vec![0..1; from.0.len()];
                from_axes.iter().zip(&to_axes).for_each(|(&from, &to)| matching[from] = part[to].clone());
                self.write_packed(&to.part(&part), Source::of(&source.read_cells(&from.part(&matching))?))?;
            }
            return Ok(());
        }
        // The shapes differ, so only runs of consecutive elements correspond.
        let mut done = 0;
        for part in to.slabs(&tile, budget) {
            let (slab, mut cells) = (to.part(&part), Vector::new(source.dtype()));
            for run in from.runs(done..done + slab.len()) {
                let more = source.read_cells(&from.part(&run))?;
                cells.extend_data(&more, 0..more.len)?;
            }
            self.write_packed(&slab, Source::of(&cells))?;
            done += slab.len();
        }
        Ok(())
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other).unwrap_or(false)
    }
}
