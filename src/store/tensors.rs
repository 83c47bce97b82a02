//! Named tensors in a store. Each is a tile set, which commits, checksums and compaction treat like any other data.

use super::state::some_names;
use super::{Snapshot, TileSet, TileSets, Transaction};
use crate::cache::{Cache, Held, Key};
use crate::chunk::Buffer;
use crate::tensor::{TileBody, TileSource};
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
    /// [`Transaction::update_tensor`].
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        open(self.tile_sets(), name, self.compression())
    }
}

impl Transaction {
    /// The names of the store's tensors, with this transaction's changes.
    pub fn tensor_names(&self) -> impl Iterator<Item = &str> {
        self.tile_sets().iter().map(|(name, _)| name)
    }

    /// Whether there is a tensor of this name, with this transaction's changes.
    pub fn has_tensor(&self, name: &str) -> bool {
        self.tile_sets().get(name).is_some()
    }

    /// A tensor with this transaction's changes so far.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        open(self.tile_sets(), name, self.compression())
    }

    /// Adds a tensor, or replaces the one of that name. Plain tiles are compressed by the store's preset, and
    /// compressed ones are copied as they are.
    pub fn put_tensor(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        self.atomically(|tx| tx.replace_tensor(name, tensor, !tensor.is_compressed()))
    }

    /// Lets `edit` change a tensor, and writes the tiles that it changed. If `edit` fails, nothing changes.
    ///
    /// ```
    /// # use newchunk::{DType, Schema, Store, Tensor};
    /// # let folder = tempfile::tempdir()?;
    /// let store = Store::create(folder.path().join("grid.nck"), Schema::default())?;
    /// let mut tx = store.begin()?;
    /// tx.put_tensor("heat", &Tensor::zeros(DType::F32, [100_000, 100_000])?)?;
    /// tx.update_tensor("heat", |heat| heat.set(&[7, 42], 1.5))?;
    /// assert_eq!(tx.commit()?.tensor("heat")?.stored_tiles()?, 1);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn update_tensor(&mut self, name: &str, edit: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        self.atomically(|tx| tx.edit_tensor(name, edit))
    }

    /// Removes a tensor.
    pub fn remove_tensor(&mut self, name: &str) -> Result<()> {
        self.drop_tile_set(name)
    }

    /// [`Transaction::put_tensor`] for a caller that undoes a failure itself.
    pub(crate) fn replace_tensor(&mut self, name: &str, tensor: &Tensor, recompress: bool) -> Result<()> {
        let before = self.tile_sets().get(name).map(TileSet::tiles).transpose()?.unwrap_or_default();
        before.into_iter().try_for_each(|(number, _)| self.remove_tile(name, number))?;
        self.put_descriptor(name, &tensor.descriptor())?;
        let numbers = tensor.tile_numbers()?;
        for (done, some) in (0..).step_by(TILES_AT_ONCE).zip(numbers.chunks(TILES_AT_ONCE)) {
            self.report(done, numbers.len() as u64)?;
            self.put_bodies(name, some, tensor.bodies(some, self.compression(), recompress)?)?;
        }
        Ok(())
    }

    /// [`Transaction::update_tensor`] for a caller that undoes a failure itself.
    pub(crate) fn edit_tensor(&mut self, name: &str, edit: impl FnOnce(&mut Tensor) -> Result<()>) -> Result<()> {
        let opened = self.tensor(name)?;
        let mut tensor = opened.clone();
        edit(&mut tensor)?;
        let Some(written) = tensor.written_since(&opened) else {
            return self.replace_tensor(name, &tensor, !tensor.is_compressed());
        };
        if tensor.descriptor() != opened.descriptor() {
            self.put_descriptor(name, &tensor.descriptor())?;
        }
        let (mut numbers, mut extensions) = (Vec::new(), Vec::new());
        for number in written {
            match if self.can_extend_tile(name, number) { tensor.extension(&opened, number)? } else { None } {
                Some(body) => extensions.push((number, body)),
                None => numbers.push(number),
            }
        }
        let bodies = tensor.bodies(&numbers, self.compression(), false)?;
        // They share the index of tiles, which a write would otherwise have to copy.
        drop((opened, tensor));
        extensions.iter().try_for_each(|(number, body)| self.extend_tile(name, *number, body))?;
        self.put_bodies(name, &numbers, bodies)
    }

    pub(super) fn put_bodies(&mut self, name: &str, numbers: &[u64], bodies: Vec<Option<TileBody>>) -> Result<()> {
        self.require_format(bodies.iter().flatten().map(|body| body.format).max().unwrap_or(1))?;
        numbers.iter().zip(bodies).try_for_each(|(&number, body)| match body {
            Some(body) => self.put_tile(name, number, &body.bytes),
            None => self.remove_tile(name, number),
        })
    }
}
