//! Compressing plain values into a chunk.

use std::sync::Arc;

use bitvec::field::BitField;
use bitvec::slice::BitSlice;
use newchunk_codecs::internal::{RowSet, Scratch, write_constant_string, write_constant_word};
use newchunk_codecs::kernels::{compact, ones};
use newchunk_codecs::references::{Base, DependantWriter, Plan};
use newchunk_codecs::{StringBuf, Strings, Writer};

use super::check::{check_flat_type, check_values};
use super::lanes::lanes_of;
use super::streams::{NO_NAS, ONLY_NAS, SOME_NAS};
use super::{Chunk, CompressOptions};
use crate::limits::{MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use crate::vector::{Data, Vector};
use crate::{DType, Error, Result, Value};

/// How a column is to be stored with the help of others.
pub(super) struct Leaning<'a> {
    pub(super) plan: &'a Plan,
    pub(super) bases: &'a [Arc<dyn Base>],
}

impl Chunk {
    /// Compresses values where they lie.
    pub(crate) fn compress(vector: &Vector<'_>, options: &CompressOptions) -> Result<Self> {
        check_values(vector)?;
        Self::compress_checked(vector, options)
    }

    /// `len` copies of one value or NA, in constant time.
    pub(crate) fn filled(dtype: &DType, value: &Value, len: usize, options: &CompressOptions) -> Result<Self> {
        check_flat_type(dtype)?;
        let value = super::builder::stored_value(value.clone(), dtype)?;
        let size = len as u64 * dtype.width().or(value.as_bytes().map(<[u8]>::len)).unwrap_or(0) as u64;
        Error::check_limit("the number of rows in a chunk", len, MAX_CHUNK_ROWS)?;
        Error::check_limit("the size of a chunk's values", size, MAX_CHUNK_BYTES)?;
        let Some(bytes) = value.as_bytes().filter(|_| len > 0) else {
            return Ok(Self::without_values(dtype, len, options));
        };
        let mut out = Writer::new(options.selector());
        out.byte(NO_NAS);
        match lanes_of(dtype) {
            [] => write_constant_string(bytes, &mut out),
            lanes => lanes.iter().for_each(|lane| write_constant_word(lane.word(bytes), &mut out)),
        }
        Ok(Self::unparsed(dtype, len, 0, out.finish().into(), options))
    }

    pub(super) fn without_values(dtype: &DType, len: usize, options: &CompressOptions) -> Self {
        Self::unparsed(dtype, len, len, vec![ONLY_NAS].into(), options)
    }

    /// Fails only if a forced codec is unknown or declines, or what an outside codec writes does not read back.
    pub(super) fn compress_checked(vector: &Vector<'_>, options: &CompressOptions) -> Result<Self> {
        let Some((chunk, _)) = Self::encode(vector, options, None)? else {
            return Ok(Self::without_values(&vector.dtype, vector.len, options));
        };
        // Only the built-in codecs are known to be right, and to stay within the reader's limits.
        if options.registry().has_outside_codecs() {
            chunk.confirm(&|row| vector.stored(row))?;
        }
        Ok(chunk)
    }

    /// The chunk and the bits a row that leaning saves, unless there are only NAs or it does not pay. The caller gives a
    /// dependant its reference.
    pub(super) fn encode(
        vector: &Vector<'_>,
        options: &CompressOptions,
        leaning: Option<Leaning<'_>>,
    ) -> Result<Option<(Self, f64)>> {
        let dtype = &vector.dtype;
        let na_count = if *dtype == DType::Null { vector.len } else { vector.na_count() };
        if na_count == vector.len {
            return Ok(None);
        }
        let valid = vector.na.as_deref().filter(|_| na_count > 0).map(valid_mask);
        // Dropping the NAs moves rows, so the lags no longer hold.
        let selector = if valid.is_some() { options.selector().with_lags(&[]) } else { options.selector() };
        let mut out = Writer::new(selector);
        let mut dependant = leaning.map(|leaning| DependantWriter::new(leaning.plan, leaning.bases, vector.len));
        match &valid {
            None => out.byte(NO_NAS),
            Some(valid) if dependant.as_mut().is_some_and(|dependant| dependant.share_nas(valid, &mut out)) => {}
            Some(valid) => {
                out.byte(SOME_NAS);
                RowSet::write(valid, vector.len, &mut out);
            }
        }
        let mut saved = Some(0.0);
        match (&vector.data, lanes_of(dtype)) {
            (_, []) => with_valid_strings(vector, valid.as_deref(), |strings| {
                match (dependant, options.codec()) {
                    (Some(dependant), _) => saved = dependant.strings(strings, &mut out),
                    (None, Some(codec)) => out.strings_with(codec, strings)?,
                    (None, None) => out.strings(strings),
                }
                Ok(())
            })?,
            (Data::Fixed(values), lanes) => {
                let values = values.bytes();
                let width = values.len() / vector.len;
                for lane in lanes {
                    let (widened, kept);
                    let mut words = match bytemuck::try_cast_slice(values) {
                        Ok(words) if width == 8 && lane.is_whole(width) => words,
                        _ => {
                            widened = lane.words(values, width);
                            &widened[..]
                        }
                    };
                    if let Some(valid) = &valid {
                        kept = compact(words, valid);
                        words = &kept;
                    }
                    // Only the first lane leans on the bases.
                    match (dependant.take(), options.codec()) {
                        (Some(dependant), _) => saved = dependant.words(words, lane.hint, &mut out),
                        (None, Some(codec)) => out.words_with(codec, words, lane.hint)?,
                        (None, None) => out.words(words, lane.hint),
                    }
                }
            }
            _ => return Err(Error::wrong_type(dtype, "strings")),
        }
        let (format, mut body) = (out.format(), out.finish());
        body.shrink_to_fit();
        Ok(saved
            .map(|saved| (Self { format, ..Self::unparsed(dtype, vector.len, na_count, body.into(), options) }, saved)))
    }
}

fn valid_mask(na: &BitSlice<u64>) -> Scratch {
    let mut words = Scratch::new(na.len().div_ceil(64));
    words.iter_mut().zip(na.chunks(64)).for_each(|(word, bits)| *word = bits.load_le());
    RowSet::complement(&words, na.len())
}

fn with_valid_strings(
    vector: &Vector<'_>,
    valid: Option<&[u64]>,
    write: impl FnOnce(&Strings<'_>) -> Result<()>,
) -> Result<()> {
    let (mut kept, even_offsets);
    let (mut offsets, mut data) = match &vector.data {
        Data::Bytes { offsets, data } => (&offsets[..], &data[..]),
        _ => {
            let data = vector.fixed_bytes();
            even_offsets = (0..=vector.len).map(|row| (row * (data.len() / vector.len)) as u32).collect::<Vec<_>>();
            (&even_offsets[..], data)
        }
    };
    if let Some(valid) = valid {
        kept = StringBuf::new();
        let valid_bytes: u32 = ones(valid).map(|row| offsets[row + 1] - offsets[row]).sum();
        if valid_bytes == offsets[vector.len] - offsets[0] {
            // Nothing lies under the NAs, so the bytes can stay where they are.
            kept.offsets = std::iter::once(offsets[0]).chain(ones(valid).map(|row| offsets[row + 1])).collect();
        } else {
            ones(valid).try_for_each(|row| kept.push(vector.bytes_at(row)))?;
            data = &kept.data;
        }
        offsets = &kept.offsets;
    }
    write(&Strings::trusted(offsets, data))
}
