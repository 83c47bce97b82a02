//! Changing tile sets, on which tensors are built.

use super::Transaction;
use crate::Result;
use crate::store::TileSets;
use crate::store::file::Extent;
use crate::store::state::Op;

/// A tile with this many extensions is written again whole, so that it stays quick to open.
const MAX_EXTENSIONS: usize = 128;

impl Transaction {
    pub(crate) fn tile_sets(&self) -> &TileSets {
        &self.state.tile_sets
    }

    /// Creates a tile set, or replaces its descriptor and keeps its tiles.
    pub(crate) fn put_descriptor(&mut self, name: &str, descriptor: &[u8]) -> Result<()> {
        self.record(&Op::TileSet { name, descriptor })
    }

    /// Writes a tile's body to the file.
    pub(crate) fn put_tile(&mut self, name: &str, tile: u64, body: &[u8]) -> Result<()> {
        let body = self.writer.append_one(body).map_err(|error| self.in_file(error))?;
        self.place_tile(name, tile, body)
    }

    /// Gives a tile a body that is in the file.
    pub(super) fn place_tile(&mut self, name: &str, tile: u64, body: Extent) -> Result<()> {
        let (set, old) = self.find_tile(name, tile)?;
        self.count_bytes(body.len.into(), old.unwrap_or(0));
        self.record(&Op::PutTile { set, tile, body })
    }

    /// Whether a tile may take another extension.
    pub(crate) fn can_extend_tile(&self, name: &str, tile: u64) -> bool {
        self.tile_sets().get(name).is_some_and(|set| set.extensions_of(tile).len() < MAX_EXTENSIONS)
    }

    /// Writes a body whose elements follow those of a stored tile.
    pub(crate) fn extend_tile(&mut self, name: &str, tile: u64, body: &[u8]) -> Result<()> {
        let (set, _) = self.find_tile(name, tile)?;
        let body = self.writer.append_one(body).map_err(|error| self.in_file(error))?;
        self.count_bytes(body.len.into(), 0);
        self.require_format(2)?;
        self.record(&Op::ExtendTile { set, tile, body })
    }

    /// Removes a tile, if it is stored.
    pub(crate) fn remove_tile(&mut self, name: &str, tile: u64) -> Result<()> {
        let (set, Some(old)) = self.find_tile(name, tile)? else { return Ok(()) };
        self.count_bytes(0, old);
        self.record(&Op::RemoveTile { set, tile })
    }

    /// Removes a tile set. This works on a damaged one too.
    pub(crate) fn drop_tile_set(&mut self, name: &str) -> Result<()> {
        let (position, set) = self.tile_sets().find(name).map_err(|error| self.in_file(error))?;
        self.count_bytes(0, set.bytes_from(0));
        self.record(&Op::DropTileSet(position))
    }

    /// The position of a tile set, and the size of one of its tiles.
    fn find_tile(&self, name: &str, tile: u64) -> Result<(usize, Option<u64>)> {
        let (position, set) = self.tile_sets().find(name).map_err(|error| self.in_file(error))?;
        Ok((position, set.body_len(tile)?))
    }
}
