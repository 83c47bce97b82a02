//! The labels of a categorical column.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::piece::compress_leaf;
use super::{Data, Vector};
use crate::chunk::{Chunk, CompressOptions, Flat, Rows};
use crate::limits::MAX_BATCH_BYTES;
use crate::{DType, Error, Result};

/// A list of labels that only grows. A label's code is its position. Clones share the list until one of them grows.
#[derive(Debug, Clone, Default)]
pub(crate) struct Labels(Arc<List>);

#[derive(Debug, Clone)]
struct List {
    offsets: Vec<u32>,
    text: String,
    /// Built on the first look-up, which reads never need.
    codes: OnceLock<HashMap<Box<str>, u32>>,
}

impl Default for List {
    fn default() -> Self {
        Self { offsets: vec![0], text: String::new(), codes: OnceLock::new() }
    }
}

impl List {
    fn push(&mut self, label: &str) -> Result<u32> {
        let code = self.offsets.len() as u32 - 1;
        let size = self.text.len() + label.len() + 4 * self.offsets.len();
        Error::check_limit("the size of a column's labels", size, MAX_BATCH_BYTES)?;
        self.text.push_str(label);
        self.offsets.push(self.text.len() as u32);
        if let Some(codes) = self.codes.get_mut() {
            codes.insert(label.into(), code);
        }
        Ok(code)
    }
}

impl Labels {
    /// From text values, which may repeat.
    pub(crate) fn from_flat(flat: Flat<'_>) -> Result<Self> {
        let texts = Vector::from_flat(&DType::Utf8, flat);
        let mut list = List::default();
        for row in 0..texts.len {
            let label = str::from_utf8(texts.bytes_at(row)).map_err(|_| Error::invalid("a label is not UTF-8"))?;
            list.push(label)?;
        }
        Ok(Self(Arc::new(list)))
    }

    pub(crate) fn from_chunks(chunks: &[Chunk]) -> Result<Self> {
        let mut texts = Vector::new(&DType::Utf8);
        chunks.iter().try_for_each(|chunk| texts.append_chunk(chunk, &Rows::Range(0..chunk.len())))?;
        Self::from_flat(texts.flat())
    }

    /// The labels from code `first` on, as `Utf8` chunks.
    pub(crate) fn to_chunks(&self, first: usize, options: &CompressOptions) -> Result<Vec<Chunk>> {
        compress_leaf(&self.as_vector().slice(first.min(self.len())..self.len()), options)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.offsets.len() - 1
    }

    pub(crate) fn get(&self, code: u32) -> Result<&str> {
        match self.0.offsets.get(code as usize..code as usize + 2) {
            Some(ends) => Ok(&self.0.text[ends[0] as usize..ends[1] as usize]),
            None => Err(Error::corrupt(format_args!("the code {code} has no label"))),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.offsets.windows(2).map(|ends| &self.0.text[ends[0] as usize..ends[1] as usize])
    }

    pub(crate) fn as_vector(&self) -> Vector<'_> {
        let data = Data::Bytes { offsets: self.0.offsets[..].into(), data: self.0.text.as_bytes().into() };
        Vector { dtype: DType::Utf8, len: self.len(), na: None, data, labels: None }
    }

    pub(crate) fn code(&self, label: &str) -> Option<u32> {
        self.0.codes.get_or_init(|| self.iter().map(Box::from).zip(0..).collect()).get(label).copied()
    }

    /// The code of a label, which is appended if it is new.
    pub(crate) fn intern(&mut self, label: &str) -> Result<u32> {
        self.code(label).map_or_else(|| Arc::make_mut(&mut self.0).push(label), Ok)
    }

    /// Appends the labels of `other` that are new. Returns the code here of each code there, unless they all agree.
    pub(crate) fn adopt(&mut self, other: &Self) -> Result<Option<Vec<u32>>> {
        if self.same(other) {
            return Ok(None);
        }
        let codes = other.iter().map(|label| self.intern(label)).collect::<Result<Vec<u32>>>()?;
        if !codes.iter().copied().eq(0..codes.len() as u32) {
            return Ok(Some(codes));
        }
        if self.len() == other.len() {
            // Sharing the list makes the next call free.
            *self = other.clone();
        }
        Ok(None)
    }

    /// Whether both are clones of one list.
    pub(crate) fn same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
