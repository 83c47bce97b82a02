//! Dependants: chunks that are stored with the help of other columns' chunks, their bases.

use std::sync::Arc;

use newchunk_codecs::references::{self, Base, Opened, Plan, Values};

use super::encode::Leaning;
use super::{Buffer, Chunk, CompressOptions};
use crate::vector::Vector;
use crate::{DType, Error, Result};

/// What a dependant's body leaves out: how it follows from its bases, and which they are.
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub(crate) kind: u8,
    /// Chunks of as many rows, without references or patches.
    pub(crate) bases: Vec<Chunk>,
}

impl Reference {
    #[cfg_attr(not(any(test, feature = "bench")), expect(dead_code))]
    pub(crate) fn name(&self) -> &'static str {
        references::kind_name(self.kind).unwrap_or("unknown")
    }

    /// The bases, as decoders hold them.
    pub(super) fn shared_bases(&self) -> Vec<Arc<dyn Base>> {
        self.bases.iter().map(|base| Arc::new(base.clone()) as _).collect()
    }
}

impl Base for Chunk {
    #[inline]
    fn opened(&self) -> newchunk_codecs::Result<Opened<'_>> {
        let unreadable = || newchunk_codecs::Error::Corrupt("a base cannot be read");
        let streams = self.streams().map_err(|_| unreadable())?;
        let values = match streams.lanes.first() {
            Some((lane, stream)) => Values::Words(stream, lane.hint),
            None => Values::Strings(streams.strings.as_ref().ok_or_else(unreadable)?),
        };
        Ok(Opened { bytes: &self.body, valid: streams.valid.as_ref(), values })
    }
}

impl Chunk {
    /// What the chunk needs beside its body, if it is a dependant. A dependant has no patches.
    pub(crate) fn reference(&self) -> Option<&Reference> {
        self.reference.as_deref()
    }

    /// The encoded values as they are, without any patches. A dependant's mean nothing without its reference.
    pub(crate) fn stored_body(&self) -> &Buffer {
        &self.body
    }

    /// Opens a dependant's body, whose type, length and checksum are kept elsewhere.
    pub(crate) fn from_dependant_body(
        dtype: &DType,
        len: usize,
        body: Buffer,
        reference: Reference,
        options: &CompressOptions,
    ) -> Result<Self> {
        for base in &reference.bases {
            if base.len != len || base.reference.is_some() || base.overlay.is_some() {
                return Err(Error::corrupt("a base does not fit its dependant"));
            }
            base.streams()?;
        }
        Self { reference: Some(Arc::new(reference)), ..Self::unparsed(dtype, len, 0, body, options) }.counting_nas()
    }

    /// The same values in a chunk that needs no other.
    pub(crate) fn alone(&self) -> Result<Self> {
        if self.reference.is_some() { self.reencoded() } else { Ok(self.clone()) }
    }

    /// Compresses checked values as a dependant of `bases`, unless `plan` does not pay for them.
    /// Also returns the bits a row that it saves.
    pub(super) fn compress_leaning(
        vector: &Vector<'_>,
        options: &CompressOptions,
        plan: &Plan,
        bases: Vec<Self>,
    ) -> Result<Option<(Self, f64)>> {
        let reference = Reference { kind: plan.kind(), bases };
        let leaning = Leaning { plan, bases: &reference.shared_bases() };
        let Some((chunk, saved)) = Self::encode(vector, options, Some(leaning))? else { return Ok(None) };
        let chunk = Self { reference: Some(Arc::new(reference)), ..chunk };
        // A cascade under a reference is deeper and has more nodes, so it may pass a limit of the reader.
        if chunk.streams().is_err() {
            return Ok(None);
        }
        chunk.confirm(&|row| vector.stored(row))?;
        Ok(Some((chunk, saved)))
    }
}
