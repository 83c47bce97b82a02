//! The flat sequences into which a column is shredded.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::{Access, StoredChunk};
use crate::chunk::Chunk;
use crate::vector::{Rows, Vector, child_repeat, child_types};
use crate::{DType, Error, Result};

/// The types of the leaves of a column, depth first.
///
/// A flat type is one leaf. A nested one starts with a `Bool` leaf that is true or NA. A list or map then has a `U32`
/// leaf of the offsets at which its rows end. The leaves of the children follow.
pub(crate) fn leaf_types(dtype: &DType) -> Vec<DType> {
    if !dtype.is_nested() {
        return vec![dtype.clone()];
    }
    let ends = child_repeat(dtype).is_none().then_some(DType::U32);
    [DType::Bool].into_iter().chain(ends).chain(child_types(dtype).into_iter().flat_map(leaf_types)).collect()
}

/// A name for each of [`leaf_types`], to follow the column's name.
#[cfg(feature = "bench")]
pub(crate) fn leaf_paths(dtype: &DType) -> Vec<String> {
    if !dtype.is_nested() {
        return vec![String::new()];
    }
    let mut paths = vec![" (presence)".to_owned()];
    paths.extend(child_repeat(dtype).is_none().then(|| " (offsets)".to_owned()));
    for child in dtype.children() {
        paths.extend(leaf_paths(child.dtype()).iter().map(|path| format!(".{}{path}", child.name())));
    }
    paths
}

/// Values of one flat type, in chunks.
#[derive(Clone)]
pub(crate) struct Leaf {
    dtype: DType,
    slots: Vec<Slot>,
}

#[derive(Clone)]
struct Slot {
    rows: Range<usize>,
    chunk: Home,
}

/// Where a chunk is.
#[derive(Clone)]
enum Home {
    Memory(Arc<Chunk>),
    File(Arc<StoredChunk>),
}

impl Leaf {
    pub(in crate::frame) fn new(dtype: &DType, chunks: Vec<Chunk>) -> Self {
        Self::of(dtype.clone(), chunks.into_iter().map(|chunk| (chunk.len(), Home::Memory(chunk.into()))))
    }

    /// A leaf whose chunks, each with its number of rows, are opened when they are read.
    pub(crate) fn stored(dtype: DType, chunks: impl Iterator<Item = (u32, StoredChunk)>) -> Self {
        Self::of(dtype, chunks.map(|(rows, chunk)| (rows as usize, Home::File(chunk.into()))))
    }

    fn of(dtype: DType, chunks: impl Iterator<Item = (usize, Home)>) -> Self {
        let mut end = 0;
        let slot = |(len, chunk)| {
            end += len;
            Slot { rows: end - len..end, chunk }
        };
        Self { dtype, slots: chunks.map(slot).collect() }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.last().map_or(0, |slot| slot.rows.end)
    }

    pub(crate) fn chunk_count(&self) -> usize {
        self.slots.len()
    }

    pub(in crate::frame) fn stored_chunks(&self) -> impl Iterator<Item = &StoredChunk> {
        self.slots.iter().filter_map(|slot| if let Home::File(stored) = &slot.chunk { Some(&**stored) } else { None })
    }

    pub(super) fn is_dependant(&self) -> bool {
        self.slots.iter().any(|slot| match &slot.chunk {
            Home::Memory(chunk) => chunk.reference().is_some(),
            Home::File(stored) => stored.is_dependant(),
        })
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = Result<Chunk>> {
        (0..self.chunk_count()).map(|index| self.open(index, Access::PASS).map(Arc::unwrap_or_clone))
    }

    #[inline]
    pub(super) fn open(&self, index: usize, access: Access<'_>) -> Result<Arc<Chunk>> {
        let slot = &self.slots[index];
        match &slot.chunk {
            Home::Memory(chunk) => Ok(chunk.clone()),
            Home::File(stored) => stored.open(&self.dtype, slot.rows.len(), access),
        }
    }

    /// A chunk to edit, which from now on is this leaf's own.
    pub(super) fn chunk_mut(&mut self, index: usize) -> Result<&mut Chunk> {
        self.slots[index].chunk = Home::Memory(self.open(index, Access::PASS)?);
        let Home::Memory(chunk) = &mut self.slots[index].chunk else { unreachable!("opened above") };
        Ok(Arc::make_mut(chunk))
    }

    /// Decodes `rows` onto the end of `out`.
    pub(super) fn read(&self, rows: &Rows<'_>, access: Access<'_>, out: &mut Vector<'_>) -> Result<()> {
        let mut reader = Reader { leaf: self, access, current: None };
        match rows {
            Rows::List(list) => reader.read_list(list, out),
            Rows::Range(range) => reader.read_runs(std::slice::from_ref(range), out),
            Rows::Runs(runs) => reader.read_runs(runs, out),
        }
    }
}

/// Holds one chunk open across the reads that fall in it.
struct Reader<'a> {
    leaf: &'a Leaf,
    access: Access<'a>,
    current: Option<(&'a Range<usize>, Arc<Chunk>)>,
}

impl<'a> Reader<'a> {
    /// The chunk that holds `position`, and its range.
    fn seek(&mut self, position: usize) -> Result<(&'a Range<usize>, &Chunk)> {
        let current = match self.current.take() {
            Some(current) if current.0.contains(&position) => current,
            _ => {
                let index = self.leaf.slots.partition_point(|slot| slot.rows.end <= position);
                let slot = self.leaf.slots.get(index).ok_or_else(|| Error::corrupt("a list ends past its items"))?;
                (&slot.rows, self.leaf.open(index, self.access)?)
            }
        };
        let (rows, chunk) = self.current.insert(current);
        Ok((*rows, &**chunk))
    }

    /// Hands each chunk all the runs that follow each other in it.
    fn read_runs(&mut self, mut runs: &[Range<usize>], out: &mut Vector<'_>) -> Result<()> {
        let mut rest = 0..0;
        loop {
            while rest.is_empty() {
                let Some(next) = runs.split_off_first() else { return Ok(()) };
                rest = next.clone();
            }
            let (rows, chunk) = self.seek(rest.start)?;
            let first = rest.start..rest.end.min(rows.end);
            rest.start = first.end;
            let is_inside = |run: &&Range<usize>| rest.is_empty() && rows.start <= run.start && run.end <= rows.end;
            let inside;
            (inside, runs) = runs.split_at(runs.iter().take_while(is_inside).count());
            let local = [&first].into_iter().chain(inside).map(|run| run.start - rows.start..run.end - rows.start);
            chunk.read_into(&Rows::of_runs(local), out)?;
        }
    }

    fn read_list(&mut self, mut list: &[u32], out: &mut Vector<'_>) -> Result<()> {
        while let Some(&first) = list.first() {
            let (rows, chunk) = self.seek(first as usize)?;
            let inside = list.iter().position(|&at| !rows.contains(&(at as usize))).unwrap_or(list.len());
            let local: Cow<'_, [u32]> = match rows.start as u32 {
                0 => list[..inside].into(),
                start => list[..inside].iter().map(|at| at - start).collect(),
            };
            chunk.read_into(&Rows::List(local), out)?;
            list = &list[inside..];
        }
        Ok(())
    }
}
