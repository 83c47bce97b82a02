//! Turns bytes into opened streams, within the limits.

use std::ops::Range;

use super::{CodecTree, StringStream, WordStream};
use crate::builtin::{Empty, id};
use crate::error::{ensure, within};
use crate::kernels::unzigzag;
use crate::limits::{MAX_DEPTH, MAX_NODES, MAX_ROWS, MAX_TABLE_ENTRIES};
use crate::registry::{NAMED, REFERENCE};
use crate::{Codec, Error, Registry, Result};

/// A cursor over a chunk's bytes, from which a codec reads back what it gave the [`Writer`](crate::Writer).
pub struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    registry: &'a Registry,
    depth: usize,
    nodes: usize,
    table_entries: usize,
    is_in_entries: bool,
    has_newer_nodes: bool,
    untrusted: Vec<&'a str>,
    /// The longest page among the children of the node that is being opened.
    page_len: usize,
    /// Those children, if the tree is being described.
    described: Option<Vec<CodecTree>>,
    /// What opens a dependant's reference, until it has been met.
    reference: Option<Box<dyn Codec>>,
}

impl<'a> Parser<'a> {
    /// A parser at the start of `bytes`.
    #[doc(hidden)]
    pub fn new(bytes: &'a [u8], registry: &'a Registry) -> Self {
        Self {
            bytes,
            at: 0,
            registry,
            depth: 0,
            nodes: 0,
            table_entries: 0,
            is_in_entries: false,
            has_newer_nodes: false,
            untrusted: Vec::new(),
            page_len: 1,
            described: None,
            reference: None,
        }
    }

    /// Makes the parser keep a description of each node.
    #[doc(hidden)]
    pub fn describing(self) -> Self {
        Self { described: Some(Vec::new()), ..self }
    }

    /// Checks that every byte was used, and returns the descriptions of the top-level nodes.
    #[doc(hidden)]
    pub fn finish(self) -> Result<Vec<CodecTree>> {
        ensure(self.at == self.bytes.len(), "bytes follow the last codec")?;
        Ok(self.described.unwrap_or_default())
    }

    /// The first format version that has every codec opened so far.
    #[doc(hidden)]
    pub fn format(&self) -> u8 {
        1 + u8::from(self.has_newer_nodes)
    }

    /// The names of the codecs that were met so far and are not trusted.
    #[doc(hidden)]
    pub fn untrusted_codecs(&self) -> &[&'a str] {
        &self.untrusted
    }

    /// The whole buffer, which the ranges from [`Parser::take`] index.
    pub fn buffer(&self) -> &'a [u8] {
        self.bytes
    }

    /// Skips `len` bytes, and returns where they lie in the buffer.
    pub fn take(&mut self, len: usize) -> Result<Range<usize>> {
        ensure(len <= self.bytes.len() - self.at, "the bytes end early")?;
        self.at += len;
        Ok(self.at - len..self.at)
    }

    /// Reads one byte.
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes[self.take(1)?.start])
    }

    /// Reads what [`Writer::varint`](crate::Writer::varint) wrote.
    pub fn varint(&mut self) -> Result<u64> {
        let mut rest = &self.bytes[self.at..];
        crate::varint::take(&mut rest).inspect(|_| self.at = self.bytes.len() - rest.len())
    }

    /// Reads a varint that may not be above `max`.
    pub fn count(&mut self, max: usize) -> Result<usize> {
        usize::try_from(self.varint()?).ok().filter(|&count| count <= max).ok_or(Error::Corrupt("a count is too large"))
    }

    /// Reads what [`Writer::signed`](crate::Writer::signed) wrote.
    pub fn signed(&mut self) -> Result<u64> {
        self.varint().map(unzigzag)
    }

    /// Opens a child of `len` words. `role` labels it in the codec tree.
    pub fn words(&mut self, role: &'static str, len: usize) -> Result<WordStream> {
        if len == 0 {
            return Ok(WordStream { decoder: Box::new(Empty), len, page_len: 1 });
        }
        let (decoder, page_len) = self.node(role, len, |codec, parser| {
            codec.open_words(parser, len).map(|decoder| (decoder.page_len(), decoder))
        })?;
        Ok(WordStream { decoder, len, page_len })
    }

    /// Opens a child of `len` strings. `role` labels it in the codec tree.
    pub fn strings(&mut self, role: &'static str, len: usize) -> Result<StringStream> {
        if len == 0 {
            return Ok(StringStream { decoder: Box::new(Empty), len, page_len: 1 });
        }
        let (decoder, page_len) = self.node(role, len, |codec, parser| {
            codec.open_strings(parser, len).map(|decoder| (decoder.page_len(), decoder))
        })?;
        Ok(StringStream { decoder, len, page_len })
    }

    /// The entries of all the tables that have been opened so far.
    #[doc(hidden)]
    pub fn table_entries(&self) -> usize {
        self.table_entries
    }

    /// Opens a child of `len` words and decodes all of it: for a table that every read needs.
    pub fn table(&mut self, role: &'static str, len: usize) -> Result<Vec<u64>> {
        self.reserve_table(len)?;
        let stream = self.aside(|parser| parser.words(role, len))?;
        let mut table = vec![0; len];
        let step = stream.step();
        table.chunks_mut(step).zip(0..).try_for_each(|(part, n)| stream.decode(self.bytes, n * step, part))?;
        Ok(table)
    }

    /// Counts `entries` words of memory against [the limit](crate::limits::MAX_TABLE_ENTRIES) for one chunk. Call it
    /// before allocating by a number that the bytes gave.
    pub fn reserve_table(&mut self, entries: usize) -> Result<()> {
        self.table_entries = self.table_entries.saturating_add(entries);
        within("the size of a chunk's tables", self.table_entries, MAX_TABLE_ENTRIES)
    }

    /// Opens the entries of a dictionary of strings. Another among them would multiply the time and memory of a read.
    pub(crate) fn entries(&mut self, len: usize) -> Result<StringStream> {
        ensure(!std::mem::replace(&mut self.is_in_entries, true), "a dictionary's entries hold a dictionary")?;
        self.unpaged(|parser| parser.strings("entries", len)).inspect(|_| self.is_in_entries = false)
    }

    /// Opens children that are decoded once and kept, so that their pages do not count.
    fn unpaged<T>(&mut self, open: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let page_len = self.page_len;
        open(self).inspect(|_| self.page_len = page_len)
    }

    /// As [`Parser::unpaged`], for side tables, which a summary of the tree leaves out.
    pub(crate) fn aside<T>(&mut self, open: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let known = self.described.as_ref().map_or(0, Vec::len);
        let opened = self.unpaged(open)?;
        self.described.iter_mut().flat_map(|nodes| &mut nodes[known..]).for_each(|node| node.is_table = true);
        Ok(opened)
    }

    /// Describes what `open` reads as one node called `name`.
    pub(crate) fn describe<T>(
        &mut self,
        role: &'static str,
        name: &str,
        start: usize,
        open: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let siblings = self.described.as_mut().map(std::mem::take);
        let opened = open(self)?;
        if let (Some(siblings), Some(described)) = (siblings, &mut self.described) {
            let children = std::mem::replace(described, siblings);
            described.push(CodecTree { role, name: name.into(), byte_len: self.at - start, is_table: false, children });
        }
        Ok(opened)
    }

    /// Lets one node be a reference, which `codec` opens.
    pub(crate) fn admit_reference(&mut self, codec: Box<dyn Codec>) {
        self.reference = Some(codec);
    }

    pub(crate) fn position(&self) -> usize {
        self.at
    }

    fn node<T>(
        &mut self,
        role: &'static str,
        len: usize,
        open: impl FnOnce(&dyn Codec, &mut Self) -> Result<(usize, T)>,
    ) -> Result<(T, usize)> {
        within("the number of rows", len, MAX_ROWS)?;
        within("the cascade depth", self.depth + 1, MAX_DEPTH)?;
        within("the number of codecs in a chunk", self.nodes + 1, MAX_NODES)?;
        let (start, registry) = (self.at, self.registry);
        let reference;
        let codec = match self.byte()? {
            NAMED => {
                let name_len = self.byte()?;
                let entry = registry.named(&String::from_utf8_lossy(&self.bytes[self.take(name_len.into())?]))?;
                if !entry.is_trusted && !self.untrusted.contains(&entry.codec.name()) {
                    self.untrusted.push(entry.codec.name());
                }
                &*entry.codec
            }
            REFERENCE => {
                reference = self.reference.take().ok_or(Error::Corrupt("a reference has no bases"))?;
                &*reference
            }
            id::RESERVED => return Err(Error::Corrupt("a codec id is zero")),
            id => {
                let entry = registry.builtin(id)?;
                self.has_newer_nodes |= entry.is_newer();
                &*entry.codec
            }
        };
        let siblings_page_len = std::mem::replace(&mut self.page_len, 1);
        (self.depth, self.nodes) = (self.depth + 1, self.nodes + 1);
        let (own_page_len, decoder) = self.describe(role, codec.name(), start, |node| open(codec, node))?;
        self.depth -= 1;
        let page_len = self.page_len.max(own_page_len.min(MAX_ROWS));
        self.page_len = siblings_page_len.max(page_len);
        Ok((decoder, page_len))
    }
}
