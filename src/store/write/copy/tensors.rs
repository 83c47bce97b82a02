//! Copies one version of a store's tensors.

use super::Step;
use crate::store::TileSet;
use crate::store::tensors::{TILES_AT_ONCE, open};
use crate::{Result, Transaction};

impl Transaction {
    pub(super) fn copy_tensors(&mut self, step: &Step<'_>) -> Result<()> {
        let (sets, recompress) = (&step.state.tile_sets, step.options.preset.is_some());
        // A tensor that is out of order has been removed and added again.
        let mut names = sets.iter().map(|(name, _)| name).peekable();
        for (name, _) in self.state.tile_sets.clone().iter() {
            if names.next_if_eq(&name).is_none() {
                self.drop_tile_set(name)?;
            }
        }
        for (name, set) in sets.iter() {
            let before = step.before.and_then(|before| before.tile_sets.get(name)).filter(|_| self.has_tensor(name));
            if before.is_some_and(|before| before.is_same(set)) {
                continue;
            }
            let changed = set.tiles_changed_since(before).map_err(|error| error.in_tensor(name))?;
            if before.is_none_or(|before| before.descriptor() != set.descriptor()) {
                self.put_descriptor(name, set.descriptor())?;
            }
            let tensor = open(sets, name, &step.state.file().compression)?;
            for (done, some) in (0..).step_by(TILES_AT_ONCE).zip(changed.chunks(TILES_AT_ONCE)) {
                self.report(done, changed.len() as u64)?;
                // A tile that grows would be written again for each version, if its extensions were joined to it.
                if self.shared.is_some() && !recompress {
                    self.require_format(step.state.format)?;
                    some.iter()
                        .try_for_each(|&tile| self.copy_tile(name, tile, before, set))
                        .map_err(|error| error.in_tensor(name))?;
                } else {
                    self.put_bodies(name, some, tensor.bodies(some, self.compression(), recompress)?)?;
                }
            }
        }
        Ok(())
    }

    /// Copies the bodies of a tile as they are, but for those that it had `before`.
    fn copy_tile(&mut self, name: &str, tile: u64, before: Option<&TileSet>, set: &TileSet) -> Result<()> {
        let (old, new) = (before.map_or(Ok(Vec::new()), |before| before.extents(tile))?, set.extents(tile)?);
        if new.is_empty() {
            return self.remove_tile(name, tile);
        }
        let shared = if new.starts_with(&old) { old.len() } else { 0 };
        for (nth, &extent) in new.iter().enumerate().skip(shared) {
            let body = set.file().read(extent)?;
            if nth == 0 { self.put_tile(name, tile, &body) } else { self.extend_tile(name, tile, &body) }?;
        }
        Ok(())
    }
}
