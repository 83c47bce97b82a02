//! One filler, the set of rows that differ from it, and their values.

use std::ops::Range;

use super::signed_len;
use crate::ask::{Answer, Bounds, Number, Totals, WordTest};
use crate::kernels::{Room, Word, compact, count_ones, equal_mask, extract_bits, scatter, scatter_into};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::stream::{WordShape, decode_at_every_width};
use crate::{Codec, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Sparse;

fn others(words: &Words<'_>, filler: u64) -> Scratch {
    let mut filled = Scratch::new(words.values().len().div_ceil(64));
    equal_mask(words.values(), filler, &mut filled);
    RowSet::complement(&filled, words.values().len())
}

/// A second filler is common: the ones of a column of zeros, ones and a few fractions.
fn for_values(selector: Selector<'_>) -> Selector<'_> {
    let selector = selector.with_lags(&[]);
    if selector.depth() <= 1 { selector.allowing(Traits::FILLER) } else { selector }
}

impl Codec for Sparse {
    fn name(&self) -> &str {
        "sparse"
    }

    fn traits(&self) -> Traits {
        Traits::FILLER
    }

    fn decode_nanos(&self) -> f64 {
        // Filling is as quick as unpacking. The estimate counts the time for the other rows.
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let (filler, share) = words.mode();
        if share < 0.4 {
            return None;
        }
        let others = others(words, filler);
        let count = count_ones(&others);
        let rows = RowSet::estimate(&others, words.values().len(), selector) * words.scale();
        if rows >= selector.best_so_far() {
            return None;
        }
        let (sample, len) = (words.sample_of(&others, count), (count as f64 * words.scale()) as usize);
        Some(signed_len(filler) + rows + for_values(selector.after(rows)).estimate_words(&sample, len, words.hint()))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let filler = words.mode().0;
        let others = others(words, filler);
        out.signed(filler);
        RowSet::write(&others, words.len(), out);
        out.words_by(for_values(out.selector()), &compact(words.values(), &others), words.hint());
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let (filler, rows) = (node.signed()?, RowSet::parse(node, "rows", len)?);
        Ok(Box::new(Decoder { filler, values: node.words("values", rows.count())?, rows }))
    }
}

struct Decoder {
    filler: u64,
    rows: RowSet,
    values: WordStream,
}

impl Decoder {
    /// Where the child holds those of `rows` that differ from the filler.
    fn stored(&self, rows: &Range<usize>) -> Range<usize> {
        self.rows.locate(rows.start).0..self.rows.locate(rows.end).0
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let (stored, filler) = (self.stored(&(start..start + room.len())), W::low(self.filler));
        let values = self.values.read_padded(bytes, stored.start, stored.len())?;
        let Some(rows) = self.rows.listed(stored.start) else {
            return Ok(scatter_into(&self.rows.mask(start, room.len()), &values, filler, room));
        };
        let out = room.filled(filler);
        rows[..stored.len()].iter().zip(&*values).for_each(|(&row, &value)| out[row as usize - start] = value);
        Ok(out)
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        let (stored, positions) = self.rows.members_among(rows);
        scatter(&stored, &self.values.gathered(bytes, &positions)?, Some(self.filler), out);
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        match self.rows.locate(row) {
            (position, true) => self.values.get(bytes, position),
            _ => Ok(self.filler),
        }
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        match self.rows.locate(row) {
            (position, true) => self.values.set(bytes, position, word),
            _ => word == self.filler,
        }
    }

    fn shape(&self) -> WordShape<'_> {
        WordShape::Sparse(self.filler, &self.rows, &self.values)
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        let (filler, stored) = (Bounds::above(self.filler, 0), self.stored(&rows));
        if stored.is_empty() { filler } else { filler.union(self.values.bounds(stored)) }
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let passed = self.values.test(bytes, self.stored(&rows), test)?;
        Ok(Answer::exact(self.rows.spread(rows.start, rows.len(), &passed, test.passes(self.filler))))
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        let stored = self.stored(&rows);
        let wanted_values = wanted.map(|wanted| extract_bits(wanted, &self.rows.mask(rows.start, rows.len())));
        let filled = wanted.map_or(rows.len(), count_ones) - wanted_values.as_deref().map_or(stored.len(), count_ones);
        let values = self.values.totals(bytes, stored, wanted_values.as_deref(), number)?;
        Ok(Some(values.merged(Totals::repeated(number, self.filler, filled))))
    }
}
