//! Run-length coding: the set of rows at which a new run starts, and one value for each run.

use std::ops::Range;

use crate::ask::{Answer, Bounds, Number, Totals, WordTest, uniform_mask};
use crate::kernels::{
    Room, Word, clear_tail, compact, count_in, count_ones, deposit_bits, edges, fill_between_edges, fill_bits,
    fill_runs, map_in_place, ones, repeat_runs_into, stretches,
};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::stream::decode_at_every_width;
use crate::{Codec, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Runs;

/// Shorter runs, on average, are added up more quickly as rows.
const LONG_RUN: usize = 16;

/// The first row of each run.
fn heads(changes: &[u64]) -> Scratch {
    let mut heads = Scratch::mapped(changes, |word| word);
    heads[0] |= 1;
    heads
}

impl Codec for Runs {
    fn name(&self) -> &str {
        "runs"
    }

    fn traits(&self) -> Traits {
        Traits::RUNS
    }

    fn decode_nanos(&self) -> f64 {
        // Filling is as quick as unpacking. The estimate counts the time for the starts of runs.
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let (changes, count) = words.changes();
        let starts = RowSet::estimate(changes, words.values().len(), selector) * words.scale();
        if count * 10 > words.values().len() * 7 || starts >= selector.best_so_far() {
            return None;
        }
        let (sample, len) = (words.sample_of(&heads(changes), count + 1), (count as f64 * words.scale()) as usize + 1);
        Some(starts + selector.after(starts).with_lags(&[]).estimate_words(&sample, len, words.hint()))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let changes = words.changes().0;
        RowSet::write(changes, words.len(), out);
        out.words_by(out.selector().with_lags(&[]), &compact(words.values(), &heads(changes)), words.hint());
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let changes = RowSet::parse(node, "starts", len)?;
        Ok(Box::new(Decoder { values: node.words("values", changes.count() + 1)?, changes, len }))
    }
}

struct Decoder {
    changes: RowSet,
    values: WordStream,
    len: usize,
}

impl Decoder {
    #[inline]
    fn run_of(&self, row: usize) -> usize {
        self.changes.locate(row + 1).0
    }

    /// The runs that hold `rows`, of which there is at least one.
    fn runs_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.run_of(rows.start)..self.run_of(rows.end - 1) + 1
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let runs = self.runs_of(&(start..start + room.len()));
        let values = self.values.read_padded(bytes, runs.start, runs.len())?;
        if let Some(ends) = self.changes.listed(runs.start) {
            return Ok(fill_runs(&ends[..runs.len() - 1], start, &values, room));
        }
        let mut changes = self.changes.mask(start, room.len());
        changes[0] &= !1;
        Ok(repeat_runs_into(&changes, &values, room))
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        let mut runs = self.changes.locate_all(rows);
        map_in_place(&mut runs, |place| place.div_ceil(2));
        self.values.gather(bytes, &runs, out).map(|()| true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        self.values.get(bytes, self.run_of(row))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let is_boundary = |row: usize| row == 0 || row == self.len || self.changes.locate(row).1;
        is_boundary(row) && is_boundary(row + 1) && self.values.set(bytes, self.run_of(row), word)
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        self.values.bounds(self.runs_of(&rows))
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let runs = self.runs_of(&rows);
        let (passed, mut mask) = (self.values.test(bytes, runs.clone(), test)?, uniform_mask(rows.len(), false));
        if let Some(ends) = self.changes.listed(runs.start) {
            let start_of = |run: usize| match run {
                0 => 0,
                run if run == runs.len() => rows.len(),
                run => ends[run - 1] as usize - rows.start,
            };
            stretches(&passed).for_each(|runs| fill_bits(&mut mask, start_of(runs.start)..start_of(runs.end)));
        } else if count_ones(&passed) > 0 {
            mask.copy_from_slice(&heads(&self.changes.mask(rows.start, rows.len())));
            deposit_bits(&edges(&passed, runs.len()), &mut mask);
            fill_between_edges(&mut mask);
            clear_tail(&mut mask, rows.len());
        }
        Ok(Answer::exact(mask))
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        let runs = self.runs_of(&rows);
        if runs.len() * LONG_RUN > rows.len() {
            return Ok(None);
        }
        let heads = heads(&self.changes.mask(rows.start, rows.len()));
        let ends = ones(&heads).skip(1).chain([rows.len()]);
        let counts =
            ones(&heads).zip(ends).map(|(start, end)| wanted.map_or(end - start, |mask| count_in(mask, start..end)));
        let values = self.values.read::<u64>(bytes, runs.start, runs.len())?;
        let totals = values.iter().zip(counts).map(|(&word, count)| Totals::repeated(number, word, count));
        Ok(totals.reduce(Totals::merged))
    }
}
