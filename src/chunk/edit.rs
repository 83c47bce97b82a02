//! Changing rows of a chunk: in place, by a patch, or by encoding it again.

use std::sync::Arc;

use super::Chunk;
use super::builder::stored_value;
use crate::vector::{Overlay, Rows};
use crate::{Error, Result, Value};

/// A chunk is encoded again when it has more patches than one in this many rows, and more than the minimum.
const ROWS_PER_PATCH: usize = 64;
const MIN_PATCH_LIMIT: usize = 8;
/// The same, when the patches hold more bytes than this.
const MAX_PATCH_BYTES: usize = 1 << 20;

/// What [`Chunk::set`] had to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetOutcome {
    /// The value fitted the encoding, and its bits were overwritten.
    InPlace,
    /// The value joined the chunk's list of patches.
    Patched,
    /// The patches had grown too many, or the chunk leant on another column, and the chunk was encoded again.
    Reencoded,
}

impl Chunk {
    /// Changes a row. `None` and [`Value::Na`] make it NA. If it fails, the chunk is as it was.
    #[inline]
    pub fn set(&mut self, row: usize, value: impl Into<Value>) -> Result<SetOutcome> {
        self.set_stored(row, stored_value(value.into(), &self.dtype)?.as_bytes())
    }

    /// Makes a row NA.
    pub fn set_na(&mut self, row: usize) -> Result<SetOutcome> {
        self.set_stored(row, None)
    }

    /// Changes a row if the value fits the encoding, and says whether it did.
    #[inline]
    pub fn try_set_in_place(&mut self, row: usize, value: impl Into<Value>) -> Result<bool> {
        self.overwrite(row, stored_value(value.into(), &self.dtype)?.as_bytes())
    }

    /// The same values without patches or a reference.
    pub(super) fn reencoded(&self) -> Result<Self> {
        let values = self.read(&Rows::Range(0..self.len))?;
        match Self::compress(&values, &self.options) {
            Err(Error::CodecDeclined { .. }) => Self::compress(&values, &self.options.unforced()),
            outcome => outcome,
        }
    }

    pub(super) fn patch(&mut self, row: usize, value: Option<&[u8]>) -> Result<()> {
        let was_na = self.is_na(row)?;
        let overlay = self.overlay.get_or_insert_with(|| Arc::new(Overlay::new(&self.dtype)));
        Arc::make_mut(overlay).set_stored(row, value)?;
        self.na_count = self.na_count + usize::from(value.is_none()) - usize::from(was_na);
        Ok(())
    }

    /// The bytes of a row's patch, if it has one: `None` for an NA.
    #[inline]
    pub(super) fn patch_at(&self, row: usize) -> Option<Option<&[u8]>> {
        let overlay = self.overlay.as_ref()?;
        Some(overlay.values().stored(overlay.find(row)?))
    }

    /// Each patched row, ascending, with its bytes.
    pub(super) fn patches(&self) -> impl Iterator<Item = (u32, Option<&[u8]>)> {
        self.overlay.iter().flat_map(|overlay| overlay.iter().map(|(row, index)| (row, overlay.values().stored(index))))
    }

    /// Calls `visit` with the place among `rows` of each patched one, ascending, and its bytes.
    #[inline]
    pub(super) fn for_each_patch<'a>(&'a self, rows: &Rows<'_>, mut visit: impl FnMut(usize, Option<&'a [u8]>)) {
        if let Some(overlay) = &self.overlay {
            overlay.for_each_in(rows, |place, index| visit(place, overlay.values().stored(index)));
        }
    }

    fn remove_patch(&mut self, row: usize) {
        if let Some(overlay) = &mut self.overlay {
            Arc::make_mut(overlay).remove(row);
        }
        self.overlay.take_if(|overlay| overlay.len() == 0);
    }

    fn set_stored(&mut self, row: usize, value: Option<&[u8]>) -> Result<SetOutcome> {
        if self.overwrite(row, value)? {
            return Ok(SetOutcome::InPlace);
        }
        let (count, bytes) = self.overlay.as_ref().map_or((0, 0), |overlay| (overlay.len(), overlay.value_bytes()));
        let count = count + usize::from(self.patch_at(row).is_none());
        let bytes = bytes + value.map_or(0, <[u8]>::len);
        if self.reference.is_none()
            && count <= (self.len / ROWS_PER_PATCH).max(MIN_PATCH_LIMIT)
            && bytes <= MAX_PATCH_BYTES
        {
            self.patch(row, value)?;
            return Ok(SetOutcome::Patched);
        }
        let mut patched = self.clone();
        patched.patch(row, value)?;
        *self = patched.reencoded()?;
        Ok(SetOutcome::Reencoded)
    }

    fn overwrite(&mut self, row: usize, value: Option<&[u8]>) -> Result<bool> {
        self.check_row(row)?;
        if self.reference.is_some() {
            return Ok(false);
        }
        let streams = self.streams()?;
        let is_trusted = streams.untrusted.is_empty();
        let fits = match (streams.position(row), value) {
            (Some(position), Some(value)) if is_trusted => self.overwrite_streams(position, value)?,
            (Some(position), Some(value)) => self.overwrite_and_confirm(row, position, value)?,
            (position, _) => position.is_none() && value.is_none(),
        };
        if fits && let Some(patch) = self.patch_at(row) {
            self.na_count = self.na_count + usize::from(value.is_none()) - usize::from(patch.is_none());
            self.remove_patch(row);
        }
        Ok(fits)
    }

    #[inline]
    pub(super) fn overwrite_streams(&mut self, position: usize, value: &[u8]) -> Result<bool> {
        let Some(streams) = self.streams.get() else { return Ok(false) };
        match (&streams.lanes[..], &streams.strings) {
            (_, Some(stream)) => {
                let mut old = super::StringBuf::new();
                Ok(stream.set(self.body.make_mut(), position, value)
                    || stream.decode(&self.body, position, 1, &mut old).map(|()| old.data == value)?)
            }
            ([(lane, stream)], _) => {
                let word = lane.word(value);
                Ok(stream.set(self.body.make_mut(), position, word) || stream.get(&self.body, position)? == word)
            }
            (lanes, _) => {
                let mut changed = Vec::new();
                for (lane, stream) in lanes {
                    if stream.get(&self.body, position)? != lane.word(value) {
                        changed.push((stream, lane.word(value)));
                    }
                }
                // One lane's set is all or nothing. For several, a copy is kept in case a later one refuses.
                let before = (changed.len() > 1).then(|| self.body.clone());
                let fits = changed.iter().all(|(stream, word)| stream.set(self.body.make_mut(), position, *word));
                if let Some(before) = before.filter(|_| !fits) {
                    self.body = before;
                }
                Ok(fits)
            }
        }
    }
}
