//! Encodes an input with the best of the ranked codecs.

use super::selector::Candidate;
use super::{Hint, Selector, Strings};
use crate::kernels::zigzag;
use crate::registry::{Entry, NAMED};
use crate::{Error, Preset, Result, Traits};

/// The bytes of a node under construction. Children go through it, and so through the selector.
pub struct Writer<'a> {
    bytes: Vec<u8>,
    /// The tolls of the nodes written so far, which make their real cost comparable with an estimate.
    toll: f64,
    /// How many nodes those are, and how many of them format version 1 lacks.
    nodes: usize,
    newer_nodes: usize,
    selector: Selector<'a>,
}

/// A place to go back to.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub(crate) len: usize,
    toll: f64,
    nodes: usize,
    newer_nodes: usize,
}

impl<'a> Writer<'a> {
    /// An empty writer.
    #[doc(hidden)]
    pub fn new(selector: Selector<'a>) -> Self {
        Self { bytes: Vec::new(), toll: 0.0, nodes: 0, newer_nodes: 0, selector }
    }

    /// What was written.
    #[doc(hidden)]
    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    /// The first format version that has every codec written so far.
    #[doc(hidden)]
    pub fn format(&self) -> u8 {
        1 + u8::from(self.newer_nodes > 0)
    }

    /// The preset in force.
    pub fn preset(&self) -> Preset {
        self.selector.preset()
    }

    /// Writes one byte.
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    /// Writes bytes, without their length.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Writes a number in as few bytes as it needs (LEB128).
    pub fn varint(&mut self, value: u64) {
        crate::varint::put(&mut self.bytes, value);
    }

    /// Writes a word that is small as a signed integer in as few bytes as it needs.
    pub fn signed(&mut self, word: u64) {
        self.varint(zigzag(word));
    }

    /// Writes a child of words with the best codec for them. Its length is not stored.
    pub fn words(&mut self, values: &[u64], hint: Hint) {
        self.words_by(self.selector, values, hint);
    }

    /// Writes a child of strings with the best codec for them. Its length is not stored.
    pub fn strings(&mut self, strings: &Strings<'_>) {
        self.strings_by(self.selector, strings);
    }

    /// Writes a child of words with the codec of this name.
    #[doc(hidden)]
    pub fn words_with(&mut self, codec: &str, values: &[u64], hint: Hint) -> Result<()> {
        let words = self.selector.words(values, hint);
        self.forced(codec, values.len(), |entry, out| entry.codec.encode_words(&words, out))
    }

    /// Writes a child of strings with the codec of this name.
    #[doc(hidden)]
    pub fn strings_with(&mut self, codec: &str, strings: &Strings<'_>) -> Result<()> {
        self.forced(codec, strings.len(), |entry, out| entry.codec.encode_strings(strings, out))
    }

    /// The selector that chooses the codecs of children.
    pub fn selector(&self) -> Selector<'a> {
        self.selector
    }

    /// As [`Writer::words`], with a narrower choice.
    pub fn words_by(&mut self, selector: Selector<'a>, values: &[u64], hint: Hint) {
        if !values.is_empty() {
            let words = selector.words(values, hint);
            let ranked = selector.rank_words(&words);
            self.best_of(selector, &ranked, values.len(), &|entry, out| entry.codec.encode_words(&words, out));
        }
    }

    /// As [`Writer::strings`], with a narrower choice.
    pub fn strings_by(&mut self, selector: Selector<'a>, strings: &Strings<'_>) {
        if !strings.is_empty() {
            let ranked = selector.rank_strings(strings);
            self.best_of(selector, &ranked, strings.len(), &|entry, out| entry.codec.encode_strings(strings, out));
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether a codec with many children has left the rest of the chunk room within the reader's limit.
    pub(crate) fn has_nodes_to_spare(&self) -> bool {
        self.nodes <= crate::limits::MAX_NODES / 2
    }

    pub(crate) fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { len: self.bytes.len(), toll: self.toll, nodes: self.nodes, newer_nodes: self.newer_nodes }
    }

    /// The bytes and tolls of what was written after `mark`, as an estimate counts them.
    pub(crate) fn cost_since(&self, mark: Mark) -> f64 {
        (self.len() - mark.len) as f64 + self.toll - mark.toll
    }

    /// Runs `write` with another selector.
    pub(crate) fn within<T>(&mut self, selector: Selector<'a>, write: impl FnOnce(&mut Self) -> T) -> T {
        let parent = std::mem::replace(&mut self.selector, selector);
        let written = write(self);
        self.selector = parent;
        written
    }

    pub(crate) fn rewind(&mut self, mark: Mark) {
        self.bytes.truncate(mark.len);
        (self.toll, self.nodes, self.newer_nodes) = (mark.toll, mark.nodes, mark.newer_nodes);
    }

    /// Encodes the favourite, then any other whose estimate comes near enough to the favourite's real cost.
    fn best_of(&mut self, selector: Selector<'a>, ranked: &[Candidate<'_>], len: usize, encode: &Encode<'_, 'a>) {
        let (reach, mut tries_left) = match (selector.preset(), selector.depth()) {
            (Preset::Fast, _) => (0.85, 2),
            (Preset::Small, 0) => (1.01, 2),
            (Preset::Small, _) => (0.97, 2),
        };
        let start = self.mark();
        let mut best = f64::INFINITY;
        for candidate in ranked {
            // Raw's estimate is never low, which keeps every node within its raw size. Those of patterns and outside
            // codecs are measured too, and may have lost only to a ratio that a codec for text assumed.
            let is_measured = candidate.entry.traits.meet(Traits::MEASURED) || !candidate.entry.is_builtin();
            if !(is_measured && candidate.cost < best) && (tries_left == 0 || candidate.cost > best * reach) {
                continue;
            }
            let attempt = self.mark();
            if self.node(selector, candidate.entry, len, encode).is_none() {
                continue;
            }
            tries_left -= usize::from(tries_left > 0);
            let (toll, size) = (self.toll - attempt.toll, self.len() - attempt.len);
            if size as f64 + toll < best {
                best = size as f64 + toll;
                self.bytes.drain(start.len..attempt.len);
                self.toll = start.toll + toll;
                self.nodes -= attempt.nodes - start.nodes;
                self.newer_nodes -= attempt.newer_nodes - start.newer_nodes;
            } else {
                self.rewind(attempt);
            }
        }
    }

    fn forced(&mut self, codec: &str, len: usize, encode: impl Fn(&Entry, &mut Self) -> Option<()>) -> Result<()> {
        let entry = self.selector.registry().named(codec)?;
        if len == 0 {
            Ok(())
        } else {
            self.node(self.selector, entry, len, &encode).ok_or(Error::Declined(codec.into()))
        }
    }

    fn node(&mut self, selector: Selector<'a>, entry: &Entry, len: usize, encode: &Encode<'_, 'a>) -> Option<()> {
        let start = self.mark();
        if entry.is_builtin() {
            self.byte(entry.slot);
        } else {
            self.bytes(&[NAMED, entry.codec.name().len() as u8]);
            self.bytes(entry.codec.name().as_bytes());
        }
        self.nodes += 1;
        self.newer_nodes += usize::from(entry.is_newer());
        self.toll += selector.toll(entry, len);
        let encoded = self.within(selector.below(entry), |out| encode(entry, out));
        if encoded.is_none() {
            self.rewind(start);
        }
        encoded
    }
}

type Encode<'f, 'a> = dyn Fn(&Entry, &mut Writer<'a>) -> Option<()> + 'f;
