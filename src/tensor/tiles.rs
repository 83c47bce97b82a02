//! The tiles of a tensor: those in a file, under those that were written since.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::TensorLayout;
use super::region::Region;
use super::tile::{Tile, element_count};
use crate::cache::{Cache, Held, Key};
use crate::chunk::Buffer;
use crate::{Error, Result};

/// Where stored tiles are read from.
pub(crate) trait TileSource: Send + Sync {
    /// The number and stored size of every tile, ascending.
    fn list(&self) -> Result<Vec<(u64, u64)>>;

    /// The stored form of one tile, if it has one, and then that of each of its extensions.
    fn bodies(&self, tile: u64) -> Result<Vec<Buffer>>;

    /// What one tile is called in the cache, if it is stored.
    fn key(&self, tile: u64) -> Result<Option<Key>>;

    /// Whether each read is slow, so that tiles should be fetched together.
    fn is_remote(&self) -> bool;

    /// Fetches tiles of a remote source in one call, for the reads that follow.
    fn fetch(&self, tiles: &[u64]) -> Result<Held>;

    /// Where opened tiles are kept.
    fn cache(&self) -> &Cache;

    /// Adds the source's place to an error.
    fn blame(&self, error: Error) -> Error;
}

struct Stored {
    source: Box<dyn TileSource>,
    /// How many tiles the grid had when it was stored.
    room: u64,
}

impl Stored {
    fn get(&self, layout: &TensorLayout, number: u64) -> Result<Option<Tile>> {
        let Some(key) = self.source.key(number)? else { return Ok(None) };
        let extents = layout.grid.bounds(number).counts();
        // Only a damaged index names the same bytes as two different tiles.
        let fits =
            |tile: &Arc<Tile>| *tile.values.dtype() == layout.dtype && tile.values.len() <= element_count(&extents);
        if let Some(tile) = self.source.cache().get::<Tile>(key).filter(fits) {
            return Ok(Some(Tile::clone(&tile)));
        }
        let (tile, copied) = match &self.source.bodies(number)?[..] {
            [] => return Ok(None),
            [body] => (Tile::from_body(layout, &extents, body)?, if body.is_lent() { 0 } else { body.len() }),
            bodies => (Tile::joined(layout, &extents, bodies)?, 0),
        };
        self.source.cache().insert(key, &Arc::new(tile.clone()), tile.memory() + copied);
        Ok(Some(tile))
    }
}

/// A tile's new content. `None` is all fill.
pub(super) type Change = (u64, Option<Tile>);

#[derive(Clone, Default)]
pub(super) struct Tiles {
    stored: Option<Arc<Stored>>,
    written: Arc<BTreeMap<u64, Option<Tile>>>,
    /// While a write of several steps runs, what `written` had before it.
    undo: Option<BTreeMap<u64, Option<Option<Tile>>>>,
}

impl Tiles {
    pub fn over(source: Box<dyn TileSource>, layout: &TensorLayout) -> Self {
        let stored = Stored { source, room: layout.grid.tile_count() };
        Self { stored: Some(Arc::new(stored)), ..Self::default() }
    }

    /// If the tiles lie in a remote file, fetches those that reading a region would.
    pub fn fetch(&self, layout: &TensorLayout, region: &Region) -> Result<Option<Held>> {
        if !self.stored.as_ref().is_some_and(|stored| stored.source.is_remote()) {
            return Ok(None);
        }
        self.fetch_numbers(layout.grid.pieces(region)?.map(|piece| piece.tile))
    }

    /// The same, for tiles by number.
    pub fn fetch_numbers(&self, numbers: impl Iterator<Item = u64>) -> Result<Option<Held>> {
        let Some(Stored { source, .. }) = self.stored.as_deref().filter(|stored| stored.source.is_remote()) else {
            return Ok(None);
        };
        let is_open =
            |number| source.key(number).ok().flatten().and_then(|key| source.cache().get::<Tile>(key)).is_some();
        let numbers = numbers.filter(|&number| !self.written.contains_key(&number) && !is_open(number));
        source.fetch(&Vec::from_iter(numbers)).map(Some).map_err(|error| source.blame(error))
    }

    pub fn get(&self, layout: &TensorLayout, number: u64) -> Result<Option<Tile>> {
        match (self.written.get(&number), &self.stored) {
            (Some(tile), _) => Ok(tile.clone()),
            (None, Some(stored)) => stored.get(layout, number),
            (None, None) => Ok(None),
        }
    }

    /// A tile that was written since the tensor was opened, to change it in place.
    pub fn written_mut(&mut self, number: u64) -> Option<&mut Tile> {
        Arc::make_mut(&mut self.written).get_mut(&number)?.as_mut()
    }

    pub fn apply(&mut self, changes: impl IntoIterator<Item = Change>) {
        let written = Arc::make_mut(&mut self.written);
        for (number, tile) in changes {
            let kept = tile.is_some() || self.stored.is_some();
            let before = if kept { written.insert(number, tile) } else { written.remove(&number) };
            if let Some(undo) = &mut self.undo {
                undo.entry(number).or_insert(before);
            }
        }
    }

    /// Starts to remember what [`Tiles::apply`] replaces.
    pub fn begin(&mut self) {
        self.undo = Some(BTreeMap::new());
    }

    /// Keeps or takes back the changes since [`Tiles::begin`].
    pub fn end(&mut self, keep: bool) {
        for (number, before) in self.undo.take().filter(|_| !keep).unwrap_or_default() {
            let written = Arc::make_mut(&mut self.written);
            match before {
                Some(tile) => written.insert(number, tile),
                None => written.remove(&number),
            };
        }
    }

    /// The number and size of every tile that is not all fill, ascending.
    pub fn list(&self) -> Result<Vec<(u64, u64)>> {
        let mut all = Vec::new();
        if let Some(stored) = &self.stored {
            all = stored.source.list()?;
            if all.last().is_some_and(|&(number, _)| number >= stored.room) {
                return Err(stored.source.blame(Error::corrupt("a tile lies outside its tensor")));
            }
            all.retain(|(number, _)| !self.written.contains_key(number));
        }
        all.extend(self.written.iter().filter_map(|(&number, tile)| Some((number, tile.as_ref()?.byte_len() as u64))));
        all.sort();
        Ok(all)
    }

    pub fn numbers(&self) -> Result<Vec<u64>> {
        Ok(self.list()?.into_iter().map(|(number, _)| number).collect())
    }

    /// The tiles that were written since `opened`, if these are still the same stored tiles.
    pub fn written_since(&self, opened: &Self) -> Option<Vec<u64>> {
        Arc::ptr_eq(self.stored.as_ref()?, opened.stored.as_ref()?).then(|| self.written.keys().copied().collect())
    }

    /// Adds the place of the stored tiles to an error about damage.
    pub fn blame(&self, error: Error) -> Error {
        match &self.stored {
            Some(stored) => stored.source.blame(error),
            None => error,
        }
    }
}
