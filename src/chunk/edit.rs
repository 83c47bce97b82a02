//! Changing rows of a chunk: in place, by a patch, or by encoding it again.

use std::sync::Arc;

use super::builder::stored_value;
use super::{Chunk, NewChunk, Rows};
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
    /// The patches had grown too many, and the chunk was encoded again.
    Reencoded,
}

/// A row, and its bytes unless it is NA.
type Patch = (u32, Option<Box<[u8]>>);

/// Values that override the encoded ones, sorted by row.
#[derive(Clone, Default)]
pub(super) struct Patches {
    list: Option<Arc<Vec<Patch>>>,
    value_bytes: usize,
}

impl Patches {
    #[inline]
    fn list(&self) -> &[Patch] {
        self.list.as_ref().map_or(&[], |list| list)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list().is_empty()
    }

    pub(super) fn byte_len(&self) -> usize {
        self.value_bytes + size_of::<u32>() * self.list().len()
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (u32, Option<&[u8]>)> {
        self.list().iter().map(|(row, value)| (*row, value.as_deref()))
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<Option<&[u8]>> {
        let list = self.list.as_ref()?;
        Some(list[list.binary_search_by_key(&row, |patch| patch.0 as usize).ok()?].1.as_deref())
    }

    /// Calls `visit` with the index among `rows` of each patched one, in ascending order, and its value.
    #[inline]
    pub(super) fn for_each_in<'a>(&'a self, rows: &Rows<'_>, mut visit: impl FnMut(usize, Option<&'a [u8]>)) {
        let Some(list) = &self.list else { return };
        match rows {
            Rows::Range(range) => list[list.partition_point(|patch| (patch.0 as usize) < range.start)..]
                .iter()
                .take_while(|patch| (patch.0 as usize) < range.end)
                .for_each(|(row, value)| visit(*row as usize - range.start, value.as_deref())),
            Rows::List(rows) => {
                let patches =
                    rows.iter().enumerate().filter_map(|(index, &row)| Some((index, self.get(row as usize)?)));
                patches.for_each(|(index, value)| visit(index, value));
            }
        }
    }

    fn insert(&mut self, row: usize, value: Option<&[u8]>) {
        self.remove(row);
        let list = Arc::make_mut(self.list.get_or_insert_default());
        list.insert(list.partition_point(|patch| (patch.0 as usize) < row), (row as u32, value.map(Box::from)));
        self.value_bytes += value.map_or(0, <[u8]>::len);
    }

    #[inline]
    fn remove(&mut self, row: usize) {
        if let Some(list) = &mut self.list
            && let Ok(index) = list.binary_search_by_key(&row, |patch| patch.0 as usize)
        {
            self.value_bytes -= Arc::make_mut(list).remove(index).1.map_or(0, |value| value.len());
        }
    }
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

    /// The same values without patches.
    pub(super) fn reencoded(&self) -> Result<Self> {
        let mut values = NewChunk::new(self.dtype.clone());
        self.extract(&Rows::Range(0..self.len), &mut values)?;
        match values.compress_with(&self.options) {
            Err(Error::CodecDeclined { .. }) => values.compress_with(&self.options.unforced()),
            outcome => outcome,
        }
    }

    pub(super) fn patch(&mut self, row: usize, value: Option<&[u8]>) -> Result<()> {
        self.na_count = self.na_count + usize::from(value.is_none()) - usize::from(self.is_na(row)?);
        self.patches.insert(row, value);
        Ok(())
    }

    fn set_stored(&mut self, row: usize, value: Option<&[u8]>) -> Result<SetOutcome> {
        if self.overwrite(row, value)? {
            return Ok(SetOutcome::InPlace);
        }
        let count = self.patches.list().len() + usize::from(self.patches.get(row).is_none());
        let bytes = self.patches.value_bytes + value.map_or(0, <[u8]>::len);
        if count <= (self.len / ROWS_PER_PATCH).max(MIN_PATCH_LIMIT) && bytes <= MAX_PATCH_BYTES {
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
        let fits = match (self.layout()?.position(row), value) {
            (Some(position), Some(value)) => self.overwrite_streams(position, value)?,
            (position, _) => position.is_none() && value.is_none(),
        };
        if fits && let Some(patch) = self.patches.get(row) {
            self.na_count = self.na_count + usize::from(value.is_none()) - usize::from(patch.is_none());
            self.patches.remove(row);
        }
        Ok(fits)
    }

    fn overwrite_streams(&mut self, position: usize, value: &[u8]) -> Result<bool> {
        let Some(layout) = self.layout.get() else { return Ok(false) };
        match (&layout.lanes[..], &layout.strings) {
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
