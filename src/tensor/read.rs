//! Reading elements and slices.

use std::cell::Cell;

use super::cells::{bytes_of, packed, with_room, zeroed};
use super::grid::TileOverlap;
use super::region::Region;
use super::tile::Tile;
use super::walk::{Order, Placement, Walk};
use super::{Slice, Tensor, in_parallel};
use crate::vector::{Rows, Vector};
use crate::{Element, Error, Native, Result, Value};

/// A piece is read element by element when it has under one in this many of the elements between its ends.
const PICK_BELOW: usize = 100;

/// A read of fewer tiles and fewer elements than these is not worth waking other threads for.
const PARALLEL_TILES: u64 = 4;
const PARALLEL_ELEMENTS: u64 = 1 << 17;

/// Threads share the output in runs of at least this many elements, on average.
const SHORTEST_SHARE: u64 = 16;

/// The largest decode buffer that a thread keeps between reads.
const KEPT_SCRATCH_BYTES: usize = 1 << 21;

thread_local! {
    /// Kept so that a small read does not pay for fresh pages.
    static SCRATCH: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

impl Tensor {
    /// The element at `index`.
    pub fn get<T: Element>(&self, index: &[u64]) -> Result<T> {
        T::check(self.dtype())?;
        T::from_stored(bytes_of(&self.value(index)?))
    }

    /// The element at `index`, whatever its type.
    pub fn value(&self, index: &[u64]) -> Result<Value> {
        self.layout.grid.check_index(index)?;
        let (number, position) = self.layout.grid.locate(index);
        let stored = self.tile(number)?.map(|tile| tile.value(&self.extents_of(number), position));
        let stored = stored.transpose().map_err(|error| self.tiles.blame(error))?;
        Ok(stored.flatten().unwrap_or_else(|| self.fill().clone()))
    }

    /// The extents of what `slices` select.
    pub fn sliced_dims(&self, slices: &[Slice]) -> Result<Vec<u64>> {
        let counts = Region::of(slices, self.dims())?.counts().into_iter().enumerate();
        Ok(counts
            .filter(|&(axis, _)| slices.get(axis).is_none_or(|slice| slice.keeps_axis()))
            .map(|(_, n)| n)
            .collect())
    }

    /// The elements that `slices` select, in C order. No slices select everything.
    pub fn read<T: Native>(&self, slices: &[Slice]) -> Result<Vec<T>> {
        T::check(self.dtype())?;
        let region = Region::of(slices, self.dims())?;
        let mut values = zeroed(region.len(), 1)?;
        T::fill_bytes(&mut values, &mut |out| self.read_region(&region, size_of::<T>(), out))?;
        Ok(values)
    }

    /// As [`Tensor::read`], for any type, strings included.
    pub fn read_values(&self, slices: &[Slice]) -> Result<Vec<Value>> {
        let region = Region::of(slices, self.dims())?;
        let mut values = with_room(region.len())?;
        self.for_each_element(&region, &mut |cell| {
            Value::from_bytes(self.dtype(), cell).map(|value| values.push(value))
        })?;
        Ok(values)
    }

    /// As [`Tensor::read`], into little-endian bytes of any alignment. `out` must have exactly their size.
    pub fn read_raw(&self, slices: &[Slice], out: &mut [u8]) -> Result<()> {
        let region = Region::of(slices, self.dims())?;
        self.read_region(&region, self.check_raw(&region, out.len())?, out)
    }

    /// The width of an element, if `byte_len` is the size of the region's elements.
    pub(super) fn check_raw(&self, region: &Region, byte_len: usize) -> Result<usize> {
        let dtype = self.dtype();
        let width = dtype.width().ok_or_else(|| Error::wrong_type("elements of a fixed width", dtype))?;
        let needed = u128::from(region.len()) * width as u128;
        if needed != byte_len as u128 {
            return Err(Error::invalid(format_args!(
                "a buffer of {byte_len} bytes does not fit shape {:?} of {dtype}, which takes {needed}",
                region.counts()
            )));
        }
        Ok(width)
    }

    /// The elements of a region, in C order.
    pub(crate) fn read_cells(&self, region: &Region) -> Result<Vector<'static>> {
        if let Some(width) = self.dtype().width() {
            return Ok(packed(self.dtype(), self.read_bytes(region, width)?));
        }
        let mut strings = Vector::new(self.dtype());
        self.for_each_element(region, &mut |string| strings.push_stored(Some(string)))?;
        Ok(strings)
    }

    pub(super) fn read_bytes(&self, region: &Region, width: usize) -> Result<Vec<u8>> {
        let mut bytes = zeroed(region.len(), width)?;
        self.read_region(region, width, &mut bytes).map(|()| bytes)
    }

    /// Visits the elements of a region in C order. They may be more text than one vector holds.
    pub(super) fn for_each_element(&self, region: &Region, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if let Some(width) = self.dtype().width() {
            return self.read_bytes(region, width)?.chunks_exact(width).try_for_each(visit);
        }
        let mut slots = with_room(region.len())?;
        slots.resize(region.len() as usize, self.layout.fill_bytes());
        let _held = self.tiles.fetch(&self.layout, region)?;
        let gathered = in_parallel(self.layout.grid.pieces(region)?, |piece| {
            let cells = self.tile(piece.tile)?.map(|tile| tile.gather(&self.layout, &piece)).transpose();
            Ok(cells.map_err(|error| self.tiles.blame(error))?.map(|cells| (piece, cells)))
        })?;
        let out = Placement::packed(&region.counts(), Order::C);
        for (piece, cells) in gathered.iter().flatten() {
            let (counts, to) = (piece.local.counts(), piece.in_buffer(&out));
            let walk = Walk::new(&counts, &Order::C.strides(&counts), &to.steps);
            walk.for_each(0, to.first, |from, to| slots[to] = cells.bytes_at(from));
        }
        let bytes: u64 = slots.iter().map(|slot| slot.len() as u64).sum();
        // A long fill value can stand for more than memory holds.
        with_room::<u8>(bytes)?;
        slots.into_iter().try_for_each(visit)
    }

    /// Reads a region into `out`, which has its size. Threads take bands of tiles along one axis; each gets the runs of
    /// `out` that its band fills, one for every position on the axes before that one.
    pub(crate) fn read_region(&self, region: &Region, width: usize, mut out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let _held = self.tiles.fetch(&self.layout, region)?;
        let Some(axis) = self.band_axis(region) else { return self.read_band(region, 0, width, &mut [out]) };
        let mut sides = vec![u64::MAX; region.0.len()];
        sides[axis] = self.tile_shape()[axis];
        let mut bands: Vec<_> = region.cut(sides).map(|part| (region.part(&part), Vec::new())).collect();
        let inner_bytes = region.counts()[axis + 1..].iter().product::<u64>() as usize * width;
        while !out.is_empty() {
            for (band, runs) in &mut bands {
                runs.extend(out.split_off_mut(..band.0[axis].count as usize * inner_bytes));
            }
        }
        in_parallel(bands.into_iter(), |(band, mut runs)| self.read_band(&band, axis, width, &mut runs)).map(drop)
    }

    /// The first axis that has enough bands for every thread, or else the one with the most.
    fn band_axis(&self, region: &Region) -> Option<usize> {
        if region.tile_count(self.tile_shape()) < PARALLEL_TILES && region.len() < PARALLEL_ELEMENTS {
            return None;
        }
        let enough = 2 * rayon::current_num_threads() as u64;
        let (mut best, mut most, mut outer) = (None, 1, 1);
        for (axis, (span, &side)) in region.0.iter().zip(self.tile_shape()).enumerate() {
            let bands = span.tile_count(side);
            if bands > most && most < enough && outer * bands <= region.len() / SHORTEST_SHARE {
                (best, most) = (Some(axis), bands);
            }
            outer *= span.count;
        }
        best
    }

    fn read_band(&self, band: &Region, axis: usize, width: usize, runs: &mut [&mut [u8]]) -> Result<()> {
        let band_counts = band.counts();
        let among_runs = Placement::packed(&band_counts[..axis], Order::C);
        let within_run = Placement::packed(&band_counts[axis..], Order::C);
        let mut scratch = SCRATCH.take();
        let result = self.layout.grid.pieces(band)?.try_for_each(|piece| {
            let (counts, tile) = (piece.local.counts(), self.tile(piece.tile)?);
            let first_run = piece.in_buffer(&among_runs).first;
            let to = within_run.shifted(piece.part[axis..].iter().map(|range| range.start));
            let (in_tile, run_len) = (piece.in_tile(), counts[axis..].iter().product::<u64>() as usize);
            // Long runs that lie in the tile as they do in `out` are decoded straight into it.
            if let Some(Tile { values, positions: None }) = &tile
                && (run_len as u64 == piece.local.len() || run_len >= values.decode_step())
                && in_tile.bounds(&counts).end <= values.len()
                && Walk::new(&counts[axis..], &in_tile.steps[axis..], &to.steps).is_contiguous()
            {
                let mut starts = Vec::new();
                let outer = Walk::new(&counts[..axis], &in_tile.steps[..axis], &among_runs.steps);
                outer.for_each(in_tile.first, first_run, |row, run| starts.push((row, run)));
                return starts.into_iter().try_for_each(|(row, run)| {
                    let out = &mut runs[run][to.first as usize * width..][..run_len * width];
                    values.read_fixed(&Rows::Range(row..row + run_len), out)
                });
            }
            let (source, from) = match &tile {
                Some(tile) => self.decode_piece(tile, &piece, width, &mut scratch)?,
                None => (self.layout.fill_bytes(), Placement::repeated(counts.len())),
            };
            let inner = Walk::new(&counts[axis..], &from.steps[axis..], &to.steps);
            Walk::new(&counts[..axis], &from.steps[..axis], &among_runs.steps).for_each(
                from.first,
                first_run,
                |from, run| inner.copy(width, source, from as i64, runs[run], to.first),
            );
            Ok(())
        });
        if scratch.capacity() <= KEPT_SCRATCH_BYTES {
            SCRATCH.set(scratch);
        }
        result.map_err(|error| self.tiles.blame(error))
    }

    /// Decodes a piece, perhaps with the elements between its own, and says where it lies in the result.
    fn decode_piece<'s>(
        &self,
        tile: &Tile,
        piece: &TileOverlap,
        width: usize,
        scratch: &'s mut Vec<u8>,
    ) -> Result<(&'s [u8], Placement)> {
        let (counts, mut from) = (piece.local.counts(), piece.in_tile());
        let rows = from.bounds(&counts);
        let is_thin = piece.local.len() as usize * PICK_BELOW < rows.len();
        if tile.positions.is_some() || rows.end > tile.values.len() || is_thin {
            scratch.clear();
            scratch.extend_from_slice(tile.gather(&self.layout, piece)?.fixed_bytes());
            return Ok((scratch, Placement::packed(&counts, Order::C)));
        }
        let byte_len = rows.len() * width;
        if scratch.len() < byte_len {
            scratch.resize(byte_len, 0);
        }
        from.first -= rows.start as i64;
        tile.values.read_fixed(&Rows::Range(rows), &mut scratch[..byte_len])?;
        Ok((&scratch[..byte_len], from))
    }
}
