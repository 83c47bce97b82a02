//! One stored tile.

use std::sync::Arc;

use super::cells::{differing, encode, packed, pad};
use super::grid::TileOverlap;
use super::layout::TensorLayout;
use super::region::Region;
use super::walk::Walk;
use crate::chunk::Buffer;
use crate::types::wire::{put_bytes, put_varint, take_byte, take_bytes, take_varint};
use crate::vector::{Rows, Vector};
use crate::{Chunk, DType, Error, Result, Value};

/// A tile lists its elements when at most one in this many differs from the fill value. Its cost then follows the
/// number of those elements, not its extents, which is what makes very sparse tensors affordable.
const LISTED_BELOW: usize = 32;

const WHOLE: u8 = 0;
const LISTED: u8 = 1;

/// The elements of a tile that is not all fill.
#[derive(Clone)]
pub(super) struct Tile {
    /// Without `positions`, the elements in C order. After an append they may end early; the rest are fill.
    pub values: Chunk,
    /// The ascending positions of `values` in the tile.
    pub positions: Option<Chunk>,
}

/// Elements of one tile, by ascending position.
pub(super) struct Entries {
    pub positions: Vec<u32>,
    pub cells: Vector<'static>,
}

impl Entries {
    pub fn new(dtype: &DType) -> Self {
        Self { positions: Vec::new(), cells: Vector::new(dtype) }
    }

    pub fn push(&mut self, position: u32, cell: &[u8]) -> Result<()> {
        self.positions.push(position);
        self.cells.push_stored(Some(cell))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.positions.iter().copied().zip(self.cells.iter_bytes())
    }

    /// All `len` elements of the tile.
    fn spread(&self, layout: &TensorLayout, len: usize) -> Result<Vector<'static>> {
        let fill = layout.fill_bytes();
        let mut cells = Vector::new(&layout.dtype);
        if let Some(width) = layout.dtype.width() {
            let mut bytes = fill.repeat(len);
            self.iter().for_each(|(position, cell)| bytes[position as usize * width..][..width].copy_from_slice(cell));
            return Ok(packed(&layout.dtype, bytes));
        }
        for (position, cell) in self.iter() {
            pad(&mut cells, position as usize, fill)?;
            cells.push_stored(Some(cell))?;
        }
        pad(&mut cells, len, fill)?;
        Ok(cells)
    }
}

pub(super) fn element_count(extents: &[u64]) -> usize {
    extents.iter().product::<u64>() as usize
}

impl Tile {
    /// Encodes all the elements of a tile. `None` if they are all fill.
    pub fn from_cells(layout: &TensorLayout, extents: &[u64], cells: &Vector<'_>) -> Result<Option<Self>> {
        let most_listed = cells.len / LISTED_BELOW;
        let listed: Vec<usize> = differing(cells, layout.fill_bytes()).take(most_listed + 1).collect();
        if listed.len() > most_listed {
            let values = encode(cells, &layout.tile_options(extents))?;
            return Ok(Some(Self { values, positions: None }));
        }
        let mut entries = Entries::new(&layout.dtype);
        listed.into_iter().try_for_each(|position| entries.push(position as u32, cells.bytes_at(position)))?;
        Self::from_entries(layout, extents, &entries)
    }

    /// Encodes a tile from the elements that differ from the fill value.
    pub fn from_entries(layout: &TensorLayout, extents: &[u64], entries: &Entries) -> Result<Option<Self>> {
        let len = element_count(extents);
        if entries.positions.is_empty() {
            return Ok(None);
        }
        if entries.positions.len() > len / LISTED_BELOW {
            let values = encode(&entries.spread(layout, len)?, &layout.tile_options(extents))?;
            return Ok(Some(Self { values, positions: None }));
        }
        let options = layout.list_options();
        let positions =
            Vector::of_fixed(&DType::U32, entries.positions.len(), bytemuck::cast_slice(&entries.positions));
        let positions = Some(encode(&positions, &options)?);
        Ok(Some(Self { values: encode(&entries.cells, &options)?, positions }))
    }

    /// The same elements under the layout's compression.
    pub fn recompressed(&self, layout: &TensorLayout, extents: &[u64]) -> Result<Option<Self>> {
        match self.positions {
            Some(_) => Self::from_entries(layout, extents, &self.entries(layout, extents)?),
            None => Self::from_cells(layout, extents, &self.cells(layout, extents)?),
        }
    }

    /// The tile without patches, and the first format version that has its codecs.
    pub fn folded(&self) -> Result<(Self, u8)> {
        let (values, positions) = (self.values.folded()?, self.positions.as_ref().map(Chunk::folded).transpose()?);
        let format = values.format().max(positions.as_ref().map_or(1, Chunk::format));
        Ok((Self { values, positions }, format))
    }

    /// About the memory that an opened tile takes, beside the body that it borrows.
    pub fn memory(&self) -> usize {
        self.values.memory() + self.positions.as_ref().map_or(0, Chunk::memory)
    }

    pub fn byte_len(&self) -> usize {
        self.values.byte_len() + self.positions.as_ref().map_or(0, Chunk::byte_len)
    }

    fn decode_values(&self) -> Result<Vector<'static>> {
        self.values.read(&Rows::Range(0..self.values.len()))
    }

    /// Every element of the tile.
    pub fn cells(&self, layout: &TensorLayout, extents: &[u64]) -> Result<Vector<'static>> {
        if self.positions.is_some() {
            return self.entries(layout, extents)?.spread(layout, element_count(extents));
        }
        let mut cells = self.decode_values()?;
        pad(&mut cells, element_count(extents), layout.fill_bytes())?;
        Ok(cells)
    }

    /// The elements that differ from the fill value.
    pub fn entries(&self, layout: &TensorLayout, extents: &[u64]) -> Result<Entries> {
        let cells = self.decode_values()?;
        if let Some(positions) = &self.positions {
            return Ok(Entries { positions: decode_positions(positions, extents)?, cells });
        }
        let mut entries = Entries::new(&layout.dtype);
        differing(&cells, layout.fill_bytes())
            .try_for_each(|position| entries.push(position as u32, cells.bytes_at(position)))?;
        Ok(entries)
    }

    /// The element at `position`, unless it is left to the fill value.
    pub fn value(&self, extents: &[u64], position: u32) -> Result<Option<Value>> {
        let row = match &self.positions {
            Some(positions) => decode_positions(positions, extents)?.binary_search(&position).ok(),
            None => Some(position as usize).filter(|&row| row < self.values.len()),
        };
        row.map(|row| self.values.value(row)).transpose()
    }

    /// The elements of a piece, in its own order.
    pub fn gather(&self, layout: &TensorLayout, piece: &TileOverlap) -> Result<Vector<'static>> {
        let count = piece.local.len() as usize;
        if self.positions.is_some() {
            let entries = self.entries(layout, &piece.extents)?;
            let (tile, mut index) = (Region::whole(&piece.extents), vec![0; piece.extents.len()]);
            let mut inside = Vec::new();
            for (position, cell) in entries.iter() {
                tile.locate(position.into(), &mut index);
                inside.extend(piece.local.find(&index).map(|nth| (nth as u32, cell)));
            }
            inside.sort_unstable_by_key(|&(nth, _)| nth);
            let mut selected = Entries::new(&layout.dtype);
            inside.into_iter().try_for_each(|(nth, cell)| selected.push(nth, cell))?;
            return selected.spread(layout, count);
        }
        let (from, mut rows) = (piece.in_tile(), Vec::with_capacity(count));
        let walk = Walk::new(&piece.local.counts(), &from.steps, &from.steps);
        walk.for_each(from.first, from.first, |row, _| rows.push(row as u32));
        if self.values.len() == element_count(&piece.extents) {
            return self.values.read(&Rows::list(&rows));
        }
        self.cells(layout, &piece.extents)?.gather(&rows)
    }

    /// Whether every stored element equals the fill value. It stops at the first that does not.
    pub fn is_all_fill(&self, layout: &TensorLayout) -> Result<bool> {
        let (len, step) = (self.values.len(), self.values.decode_step().max(1024));
        for start in (0..len).step_by(step) {
            let count = step.min(len - start);
            let cells = self.values.read(&Rows::Range(start..start + count))?;
            if differing(&cells, layout.fill_bytes()).next().is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Decodes everything, to find damage.
    pub fn verify(&self, extents: &[u64]) -> Result<()> {
        self.decode_values()?;
        self.positions.iter().try_for_each(|positions| decode_positions(positions, extents).map(drop))
    }

    /// The stored form, which docs/format.md describes.
    pub fn to_body(&self) -> Result<Vec<u8>> {
        let mut body = vec![if self.positions.is_some() { LISTED } else { WHOLE }];
        put_varint(&mut body, self.values.len() as u64);
        if let Some(positions) = &self.positions {
            put_bytes(&mut body, &positions.to_body()?);
        }
        body.extend_from_slice(&self.values.to_body()?);
        Ok(body)
    }

    pub fn from_body(layout: &TensorLayout, extents: &[u64], body: &Buffer) -> Result<Self> {
        let part = |range| Buffer::shared(Arc::new(body.clone()), range);
        let mut rest = &body[..];
        let (kind, len) = (take_byte(&mut rest)?, take_varint::<usize>(&mut rest)?);
        if len == 0 || len > element_count(extents) {
            return Err(Error::corrupt(format_args!("a tile of shape {extents:?} claims {len} elements")));
        }
        let (positions, options) = match kind {
            WHOLE => (None, layout.tile_options(extents)),
            LISTED => {
                let byte_len = take_bytes(&mut rest)?.len();
                let (end, options) = (body.len() - rest.len(), layout.list_options());
                (Some(Chunk::from_body(&DType::U32, len, part(end - byte_len..end), &options)?), options)
            }
            _ => return Err(Error::unsupported(format_args!("tile kind {kind} is from a newer release"))),
        };
        let values = Chunk::from_body(&layout.dtype, len, part(body.len() - rest.len()..body.len()), &options)?;
        if values.na_count() > 0 {
            return Err(Error::corrupt("a tile holds NAs"));
        }
        Ok(Self { values, positions })
    }
}

fn decode_positions(chunk: &Chunk, extents: &[u64]) -> Result<Vec<u32>> {
    let mut positions = vec![0u32; chunk.len()];
    chunk.read_fixed(&Rows::Range(0..chunk.len()), bytemuck::cast_slice_mut(&mut positions))?;
    let inside = positions.last().is_none_or(|&last| (last as usize) < element_count(extents));
    if inside && positions.is_sorted_by(|a, b| a < b) {
        Ok(positions)
    } else {
        Err(Error::corrupt("the positions in a tile are out of order or out of range"))
    }
}
