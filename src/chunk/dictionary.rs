//! A chunk seen as a few entries and a code for each row, so that work is done once an entry.

use newchunk_codecs::WordStream;
use newchunk_codecs::internal::{StringShape, WordShape};
use newchunk_codecs::kernels::map_in_place;

use super::flat::is_text;
use super::{Chunk, Flat, FlatData, Rows, StringBuf};
use crate::{DType, Error, Result};

/// The entries and codes of a chunk. There is at least one entry, and some may be unused.
pub(crate) struct Dictionary<'a> {
    chunk: &'a Chunk,
    entries: Entries<'a>,
    /// None if there is one entry.
    codes: Option<&'a WordStream>,
}

enum Entries<'a> {
    Fixed(usize, Vec<u8>),
    Strings(&'a StringBuf),
}

impl Chunk {
    /// The dictionary, if the chunk is dictionary-coded or constant, and has no patches.
    pub(crate) fn dictionary(&self) -> Result<Option<Dictionary<'_>>> {
        let layout = self.layout()?;
        let (entries, codes) = match (&layout.lanes[..], &layout.strings, self.dtype.width()) {
            _ if !self.patches.is_empty() => return Ok(None),
            ([(lane, stream)], _, Some(width)) => {
                let (words, codes) = match stream.shape() {
                    WordShape::Constant(word) => (&[word][..], None),
                    WordShape::Dictionary(words, codes) => (words, Some(codes)),
                    _ => return Ok(None),
                };
                let mut values = vec![0; words.len() * width];
                lane.store_all(words, &mut values, width);
                (Entries::Fixed(words.len(), values), codes)
            }
            (_, Some(stream), None) => match stream.shape(&self.body)? {
                StringShape::Dictionary(strings, _)
                    if self.dtype == DType::Utf8 && !is_text(&strings.offsets, &strings.data) =>
                {
                    return Err(Error::corrupt("text is not UTF-8"));
                }
                StringShape::Dictionary(strings, codes) => (Entries::Strings(strings), codes),
                StringShape::Opaque => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Dictionary { chunk: self, entries, codes }))
    }
}

impl Dictionary<'_> {
    /// The entries, none of which is NA.
    pub(crate) fn values(&self) -> Flat<'_> {
        let (len, data) = match &self.entries {
            Entries::Fixed(len, values) => (*len, FlatData::Fixed(values)),
            Entries::Strings(strings) => {
                (strings.len(), FlatData::Bytes { offsets: &strings.offsets, data: &strings.data })
            }
        };
        Flat { len, na: None, data }
    }

    /// Fills `out` with the entry number of each of `rows`, and 0 for an NA.
    pub(crate) fn read_codes(&self, rows: &Rows<'_>, mut out: &mut [u32]) -> Result<()> {
        self.chunk.check_rows(rows)?;
        if out.len() != rows.len() {
            return Err(Error::invalid(format_args!(
                "a buffer of {} codes was given for {} rows",
                out.len(),
                rows.len()
            )));
        }
        let Some(stream) = self.codes else {
            out.fill(0);
            return Ok(());
        };
        let (layout, last) = (self.chunk.layout()?, self.values().len as u32 - 1);
        for part in rows.steps(2 * stream.step()) {
            let (head, rest) = out.split_at_mut(part.len());
            layout.locate(&part).read_words(stream, &self.chunk.body, head)?;
            map_in_place(head, move |code| code.min(last));
            out = rest;
        }
        Ok(())
    }
}
