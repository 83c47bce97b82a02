//! The calls that change a store's tensors.

use super::Transaction;
use crate::store::state::TileSet;
use crate::store::tensors::{TILES_AT_ONCE, open};
use crate::tensor::TileBody;
use crate::{Result, Tensor};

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
