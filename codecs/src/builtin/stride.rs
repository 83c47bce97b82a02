//! Each value as its difference from the one a fixed number of rows before: the previous row or plane of a grid.

use super::decode_skipping;
use super::delta::is_promising;
use crate::error::ensure;
use crate::kernels::{Word, accumulate};
use crate::limits::MAX_ROWS;
use crate::select::{RUN_LEN, run_starts};
use crate::stream::decode_at_every_width;
use crate::{Codec, Hint, Parser, Preset, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Stride;

const MIN_PAGE_LOG: u32 = 10;
/// Under `fast`, a page is this many times its head, and a head is at most this long.
const HEADS_PER_PAGE: usize = 16;
const FAST_MAX_REACH: usize = 512;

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

    /// A page starts afresh, so a read decodes only from there. `small` has one page.
    fn page_log(self, preset: Preset) -> u32 {
        let fast = (HEADS_PER_PAGE * self.reach()).next_power_of_two().ilog2().max(MIN_PAGE_LOG);
        if preset == Preset::Fast { fast } else { MAX_ROWS.ilog2() }
    }

    fn residual(self, values: &[u64], row: usize) -> u64 {
        let difference = |row: usize| values[row].wrapping_sub(values[row - self.first]);
        difference(row).wrapping_sub(if self.second > 0 { difference(row - self.second) } else { 0 })
    }
}

fn for_residuals(selector: Selector<'_>) -> Selector<'_> {
    selector.allowing(Traits::FILLER | Traits::RUNS).banning(Traits::MULTIPLES | Traits::PREDICTION).with_lags(&[])
}

/// The best of the caller's lags, alone or in pairs, and what it costs.
fn plan(words: &Words<'_>, selector: &Selector<'_>) -> Option<(Lags, f64)> {
    let values = words.values();
    let usable: Vec<usize> =
        selector.lags().iter().copied().filter(|&lag| lag > 1 && lag <= values.len() / 2).take(4).collect();
    let price = |lags: Lags| {
        let rest = values.len().checked_sub(lags.reach()).filter(|&rest| rest > 0)?;
        if selector.preset() == Preset::Fast && lags.reach() > FAST_MAX_REACH {
            return None;
        }
        let runs = (words.sample().len().min(rest) / RUN_LEN).max(1);
        let rows = run_starts(rest, runs).flat_map(|start| start..rest.min(start + RUN_LEN));
        let residuals: Vec<u64> = rows.map(|row| lags.residual(values, lags.reach() + row)).collect();
        if !is_promising(&residuals, rest, selector.best_so_far() * 1.2) {
            return None;
        }
        let head_share = lags.reach() as f64 / values.len().min(1 << lags.page_log(selector.preset())) as f64;
        let residuals = for_residuals(*selector).estimate_words(&residuals, values.len(), Hint::Integer);
        Some((
            lags,
            selector.best_so_far().min(8.0 * values.len() as f64) * head_share + residuals * (1.0 - head_share),
        ))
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

    fn traits(&self) -> Traits {
        Traits::LAGS | Traits::PAGED
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        if words.is_sample() { None } else { plan(words, selector).map(|plan| plan.1) }
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (values, selector) = (words.values(), out.selector());
        let lags = plan(words, &selector.against(words)).map_or(Lags { first: 1, second: 0 }, |plan| plan.0);
        let page_log = lags.page_log(selector.preset());
        let (mut heads, mut residuals) = (Vec::new(), Vec::with_capacity(values.len()));
        for page in values.chunks(1 << page_log) {
            heads.extend(page.iter().take(lags.reach()));
            residuals.extend((lags.reach()..page.len()).map(|row| lags.residual(page, row)));
        }
        out.varint(lags.first as u64);
        out.varint(lags.second as u64);
        out.byte(page_log as u8);
        // The head of a stack of planes is a plane, in which the shorter lags still hold.
        let is_one_page = values.len() <= 1 << page_log;
        out.words_by(if is_one_page { selector.allowing(Traits::LAGS) } else { selector }, &heads, words.hint());
        out.words_by(for_residuals(selector), &residuals, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let (lags, page_log) = (Lags { first: node.count(len)?, second: node.count(len)? }, u32::from(node.byte()?));
        ensure((MIN_PAGE_LOG..=MAX_ROWS.ilog2()).contains(&page_log), "pages have an unknown length")?;
        let page_len = 1 << page_log;
        ensure(lags.first > 0 && lags.reach() <= page_len, "a lag does not fit its page")?;
        let head_len = len / page_len * lags.reach() + lags.reach().min(len % page_len);
        let (heads, residuals) = (node.words("heads", head_len)?, node.words("residuals", len - head_len)?);
        Ok(Box::new(Decoder { lags, page_len, heads, residuals }))
    }
}

struct Decoder {
    lags: Lags,
    page_len: usize,
    heads: WordStream,
    residuals: WordStream,
}

impl Decoder {
    /// Decodes from the start of page number `page`.
    fn decode_from<W: Word>(&self, bytes: &[u8], page: usize, out: &mut [W]) -> Result<()> {
        let (Lags { first, second }, reach) = (self.lags, self.lags.reach());
        let head_len = out.len() / self.page_len * reach + reach.min(out.len() % self.page_len);
        let heads = self.heads.read::<W>(bytes, page * reach, head_len)?;
        // The residuals wait at the end of `out`, and each page moves its own into place before it sums them.
        self.residuals.decode_as(bytes, page * (self.page_len - reach), &mut out[head_len..])?;
        let mut waiting = head_len;
        for (start, head) in (0..).step_by(self.page_len).zip(heads.chunks(reach)) {
            let count = self.page_len.min(out.len() - start) - head.len();
            if waiting != start + head.len() {
                out.copy_within(waiting..waiting + count, start + head.len());
            }
            waiting += count;
            let page = &mut out[start..start + head.len() + count];
            page[..head.len()].copy_from_slice(head);
            // With the end of the head as first differences, both sums can run over all that follows.
            (first..head.len()).for_each(|row| page[row] = head[row].minus(head[row - first]));
            if second > 0 {
                accumulate(page, reach, second);
            }
            accumulate(page, first, first);
        }
        Ok(())
    }

    fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
        let (page, skipped) = (start / self.page_len, start % self.page_len);
        decode_skipping(skipped, out, |all| self.decode_from(bytes, page, all))
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!();

    fn page_len(&self) -> usize {
        self.page_len
    }
}
