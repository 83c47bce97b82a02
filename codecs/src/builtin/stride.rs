//! Each value as its difference from the one a fixed number of rows before: the previous row or plane of a grid.

use super::delta::is_promising;
use super::id;
use crate::error::ensure;
use crate::kernels::zip_in_place;
use crate::scratch::Scratch;
use crate::select::{RUN_LEN, run_starts};
use crate::{Codec, Hint, Parser, Result, Selector, WordDecoder, WordStream, Words, Writer};

pub(super) struct Stride;

/// A second lag is subtracted too where it helps, which predicts from a plane through three neighbours.
#[derive(Clone, Copy)]
struct Lags {
    first: usize,
    /// Zero if there is none.
    second: usize,
}

impl Lags {
    fn reach(self) -> usize {
        self.first + self.second
    }

    fn residual(self, values: &[u64], row: usize) -> u64 {
        let difference = |row: usize| values[row].wrapping_sub(values[row - self.first]);
        difference(row).wrapping_sub(if self.second > 0 { difference(row - self.second) } else { 0 })
    }
}

fn for_residuals(selector: Selector<'_>) -> Selector<'_> {
    selector.allowing(&[id::SPARSE, id::RUNS]).banning(&[id::DIVISOR]).with_lags(&[])
}

/// The best of the caller's lags, alone or in pairs, and what it costs.
fn plan(words: &Words<'_>, selector: &Selector<'_>) -> Option<(Lags, f64)> {
    let values = words.values();
    let usable: Vec<usize> =
        selector.lags().iter().copied().filter(|&lag| lag > 1 && lag <= values.len() / 2).take(4).collect();
    let price = |lags: Lags| {
        let rest = values.len().checked_sub(lags.reach()).filter(|&rest| rest > 0)?;
        let runs = (words.sample().len().min(rest) / RUN_LEN).max(1);
        let rows = run_starts(rest, runs).flat_map(|start| start..rest.min(start + RUN_LEN));
        let residuals: Vec<u64> = rows.map(|row| lags.residual(values, lags.reach() + row)).collect();
        if !is_promising(&residuals, rest, selector.to_beat() * 1.2) {
            return None;
        }
        let head = selector.to_beat().min(8.0 * values.len() as f64) * lags.reach() as f64 / values.len() as f64;
        Some((lags, head + for_residuals(*selector).estimate_words(&residuals, rest, Hint::Integer)))
    };
    let cheaper = |a: &(Lags, f64), b: &(Lags, f64)| a.1.total_cmp(&b.1);
    let single = usable.iter().filter_map(|&first| price(Lags { first, second: 0 })).min_by(cheaper)?;
    let pairs =
        usable.iter().filter(|&&lag| lag != single.0.first).filter_map(|&second| price(Lags { second, ..single.0 }));
    std::iter::once(single).chain(pairs).min_by(cheaper)
}

impl Codec for Stride {
    fn name(&self) -> &str {
        "stride"
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        if words.is_sample() { None } else { plan(words, selector).map(|plan| plan.1) }
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (values, selector) = (words.values(), out.selector());
        let lags = plan(words, &selector.against(words)).map_or(Lags { first: 1, second: 0 }, |plan| plan.0);
        let mut residuals = Scratch::new(values.len() - lags.reach());
        residuals.iter_mut().zip(lags.reach()..).for_each(|(slot, row)| *slot = lags.residual(values, row));
        out.varint(lags.first as u64);
        out.varint(lags.second as u64);
        // The head of a stack of planes is a plane, in which the shorter lags still hold.
        out.words_by(selector.allowing(&[id::STRIDE]), &values[..lags.reach()], words.hint());
        out.words_by(for_residuals(selector), &residuals, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let lags = Lags { first: node.count(len)?, second: node.count(len)? };
        ensure(lags.first > 0 && lags.reach() <= len, "a lag does not fit its rows")?;
        let head = node.words("head", lags.reach())?;
        Ok(Box::new(Decoder { lags, head, residuals: node.words("residuals", len - lags.reach())? }))
    }
}

struct Decoder {
    lags: Lags,
    head: WordStream,
    residuals: WordStream,
}

/// Adds to each word from row `from` on the one `lag` rows before it.
fn accumulate(words: &mut [u64], from: usize, lag: usize) {
    if lag < 16 {
        (from..words.len()).for_each(|row| words[row] = words[row].wrapping_add(words[row - lag]));
        return;
    }
    for start in (from..words.len()).step_by(lag) {
        let (done, rest) = words.split_at_mut(start);
        zip_in_place(rest, &done[start - lag..], u64::wrapping_add);
    }
}

impl Decoder {
    fn decode_prefix(&self, bytes: &[u8], out: &mut [u64]) -> Result<()> {
        let (Lags { first, second }, reach) = (self.lags, self.lags.reach());
        let (head, rest) = out.split_at_mut(reach.min(out.len()));
        self.head.decode(bytes, 0, head)?;
        if rest.is_empty() {
            return Ok(());
        }
        self.residuals.decode(bytes, 0, rest)?;
        // Turn the end of the head into first differences, so that both sums can run over all that follows.
        (first..reach).rev().for_each(|row| out[row] = out[row].wrapping_sub(out[row - first]));
        if second > 0 {
            accumulate(out, reach, second);
        }
        accumulate(out, first, first);
        Ok(())
    }
}

impl WordDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        if start == 0 {
            return self.decode_prefix(bytes, out);
        }
        let mut all = Scratch::new(start + out.len());
        self.decode_prefix(bytes, &mut all)?;
        out.copy_from_slice(&all[start..]);
        Ok(())
    }

    fn page_len(&self) -> usize {
        self.head.len() + self.residuals.len()
    }
}
