//! Named tensors in a store. Each is a tile set, which commits, checksums and compaction treat like any other data.

use super::state::some_names;
use super::{Snapshot, TileSet, TileSets};
use crate::cache::{Cache, Held, Key};
use crate::chunk::Buffer;
use crate::tensor::TileSource;
use crate::{CompressOptions, Error, Result, Tensor};

/// How many tiles are encoded, or checked, between two reports of progress.
pub(super) const TILES_AT_ONCE: usize = 128;

struct NamedTiles {
    name: String,
    tiles: TileSet,
}

impl TileSource for NamedTiles {
    fn list(&self) -> Result<Vec<(u64, u64)>> {
        self.tiles.tiles().map_err(|error| self.blame(error))
    }

    fn bodies(&self, tile: u64) -> Result<Vec<Buffer>> {
        self.tiles.bodies(tile)
    }

    fn key(&self, tile: u64) -> Result<Option<Key>> {
        self.tiles.key(tile)
    }

    fn is_remote(&self) -> bool {
        self.tiles.is_remote()
    }

    fn fetch(&self, tiles: &[u64]) -> Result<Held> {
        self.tiles.fetch(tiles)
    }

    fn cache(&self) -> &Cache {
        self.tiles.cache()
    }

    fn blame(&self, error: Error) -> Error {
        error.in_file(self.tiles.path()).in_tensor(&self.name)
    }
}

pub(super) fn open(sets: &TileSets, name: &str, compression: &CompressOptions) -> Result<Tensor> {
    let Some(tiles) = sets.get(name) else {
        let known = some_names(sets.iter().map(|(name, _)| name));
        return Err(Error::invalid(format_args!("no tensor named {name:?}; the store has {known}")));
    };
    let source = NamedTiles { name: name.to_owned(), tiles: tiles.clone() };
    Tensor::open(tiles.descriptor(), Box::new(source), compression)
}

impl Snapshot {
    /// The names of the store's tensors, oldest first.
    pub fn tensor_names(&self) -> impl Iterator<Item = &str> {
        self.tile_sets().iter().map(|(name, _)| name)
    }

    /// Whether there is a tensor of this name.
    pub fn has_tensor(&self, name: &str) -> bool {
        self.tile_sets().get(name).is_some()
    }

    /// Whether the store holds tensors and no table.
    pub fn holds_tensors(&self) -> bool {
        self.table_names().next().is_none() && self.tensor_names().next().is_some()
    }

    /// A tensor as of this snapshot, whose tiles are read as they are needed. Writes to it stay in memory; see
    /// [`Transaction::update_tensor`](super::Transaction::update_tensor).
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        open(self.tile_sets(), name, self.compression())
    }
}
