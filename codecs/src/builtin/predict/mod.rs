//! Each value as its difference from a weighted sum of earlier ones: neighbours in a grid, or earlier rows of a series.
//!
//! The sum is taken in double precision in a fixed order, by operations that IEEE 754 rounds the same everywhere.

mod fit;
mod model;

use fit::Effort;
use model::{ByPhase, Domain, Model, Tap};

use super::decode_skipping;
use crate::error::ensure;
use crate::limits::MAX_ROWS;
use crate::scratch::Scratch;
use crate::select::{RUN_LEN, run_starts};
use crate::{Codec, Hint, Parser, Preset, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Predict;

const MAX_TAPS: usize = 32;
const MAX_PHASES: usize = 4;
const MIN_PAGE_LOG: u32 = 10;
/// The rows that lack their farthest neighbour are at most one in this many.
const REACHES_PER_PAGE: usize = 32;
/// Below this many words the weights, and the time to fit them, cost more than they can save.
const MIN_LEN: usize = 2048;

/// A page starts afresh, so a read decodes only from there. A grid, which is read by slices, has one page.
fn page_log(model: &Model, selector: &Selector<'_>) -> u32 {
    let series = (REACHES_PER_PAGE * model.reach()).next_power_of_two().ilog2().max(MIN_PAGE_LOG + 1);
    if selector.lags().len() > 1 { MAX_ROWS.ilog2() } else { series }
}

fn for_residuals(selector: Selector<'_>) -> Selector<'_> {
    selector.with_lags(&[]).only(Traits::SKEW | Traits::OUTLIERS)
}

impl Codec for Predict {
    fn name(&self) -> &str {
        "predict"
    }

    fn traits(&self) -> Traits {
        Traits::PREDICTION | Traits::SERIES | Traits::PAGED
    }

    fn suits(&self, preset: Preset) -> bool {
        preset == Preset::Small
    }

    fn decode_nanos(&self) -> f64 {
        5.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        // Below two bits a value, rounding loses what a better guess would gain.
        if words.is_sample() || words.len() < MIN_LEN || selector.best_so_far() * 4.0 < words.len() as f64 {
            return None;
        }
        let (model, values) = (fit::model(words, selector.lags(), Effort::ESTIMATE)?, words.values());
        let page_len = 1 << page_log(&model, selector);
        let rows = run_starts(values.len(), words.sample().len() / RUN_LEN).flat_map(|start| start..start + RUN_LEN);
        let residuals: Vec<u64> = rows.map(|row| model.residual(&values[row / page_len * page_len..=row])).collect();
        let residuals = for_residuals(*selector).estimate_words(&residuals, values.len(), Hint::Integer);
        Some(residuals + ((12 + 6 * model.taps.len()) * model.phases) as f64)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let taps = vec![Tap { lag: 1, weights: [1.0; MAX_PHASES] }];
        let previous = Model { domain: Domain::of(words.hint()), phases: 1, biases: [0.0; MAX_PHASES], taps };
        let (model, selector) =
            (fit::model(words, out.selector().lags(), Effort::FINAL).unwrap_or(previous), out.selector());
        let page_log = page_log(&model, &selector);
        out.bytes(&[model.domain as u8 | (model.phases as u8 - 1) << 4, page_log as u8, model.taps.len() as u8]);
        model.biases[..model.phases].iter().for_each(|bias| out.bytes(&bias.to_le_bytes()));
        for tap in &model.taps {
            out.varint(tap.lag as u64);
            tap.weights[..model.phases].iter().for_each(|&weight| out.bytes(&(weight as f32).to_le_bytes()));
        }
        let mut residuals = Scratch::mapped(words.values(), |word| word);
        residuals.chunks_mut(1 << page_log).for_each(|page| model.subtract(page));
        out.words_by(for_residuals(selector), &residuals, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let (form, page_log, count) = (usize::from(node.byte()?), u32::from(node.byte()?), node.count(MAX_TAPS)?);
        let (domain, phases) = (form & 15, (form >> 4) + 1);
        let is_known = domain < Domain::ALL.len() && (MIN_PAGE_LOG..=MAX_ROWS.ilog2()).contains(&page_log);
        ensure(is_known && phases <= MAX_PHASES, "a prediction has an unknown shape")?;
        let biases = by_phase::<f64>(node, phases)?;
        let mut tap = || Ok(Tap { lag: node.count(MAX_ROWS)?, weights: by_phase::<f32>(node, phases)? });
        let taps: Vec<Tap> = (0..count).map(|_| tap()).collect::<Result<_>>()?;
        let descends = taps.is_sorted_by(|a, b| a.lag > b.lag) && taps.last().is_some_and(|tap| tap.lag > 0);
        ensure(descends, "the lags of a prediction are out of order")?;
        let model = Model { domain: Domain::ALL[domain], phases, biases, taps };
        Ok(Box::new(Decoder { model, page_len: 1 << page_log, residuals: node.words("residuals", len)? }))
    }
}

/// Reads a float for each of `phases`.
fn by_phase<F: bytemuck::Pod + Into<f64>>(node: &mut Parser<'_>, phases: usize) -> Result<ByPhase> {
    let mut numbers = ByPhase::default();
    for number in &mut numbers[..phases] {
        *number = bytemuck::pod_read_unaligned::<F>(&node.buffer()[node.take(size_of::<F>())?]).into();
    }
    Ok(numbers)
}

struct Decoder {
    model: Model,
    page_len: usize,
    residuals: WordStream,
}

impl WordDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        let skipped = start % self.page_len;
        decode_skipping(skipped, out, |all| {
            self.residuals.decode(bytes, start - skipped, all)?;
            all.chunks_mut(self.page_len).for_each(|page| self.model.add(page));
            Ok(())
        })
    }

    fn page_len(&self) -> usize {
        self.page_len
    }
}
