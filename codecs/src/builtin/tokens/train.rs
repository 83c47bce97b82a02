//! Choosing the tokens: neighbours that often meet are joined, and those that do not pay for their place come apart again.

use std::ops::Range;

use super::code_bits;
use super::matcher::{MAX_LEN, Matcher, SINGLES};
use crate::Strings;

/// A larger table would take long to open, and would leave the nearer caches.
const MAX_TOKENS: usize = 1 << 15;
/// Tokens grow on a quarter of the input, within these bounds.
const SAMPLE_BYTES: (usize, usize) = (160 << 10, 1024 << 10);
const ESTIMATE_BYTES: usize = 48 << 10;
/// Neighbours are joined when they have met this often.
const MEETINGS: u32 = 3;
/// About what a token costs in the table.
const ENTRY_BITS: f64 = 32.0;
/// Each doubling of a table beyond this width slows decoding, by what this many bits of a code are worth.
const CACHED_BITS: u32 = 12;
const UNCACHED_TOLL_BITS: f64 = 0.2;
/// The most that is taken from one string at a time.
const PIECE_BYTES: usize = 1024;

/// The tokens that have grown on some text.
pub(super) struct Grown {
    pub(super) matcher: Matcher,
    /// By id, the two earlier tokens that were joined.
    pub(super) halves: Vec<[u16; 2]>,
}

pub(super) fn train(strings: &Strings<'_>) -> Grown {
    let total = strings.bytes().len();
    let budget = (total / 4).clamp(total.min(SAMPLE_BYTES.0), SAMPLE_BYTES.1);
    grow(strings.data(), budget, &mut pieces(strings))
}

/// About the bytes that the tokens and codes of `strings` take, from a shorter training.
pub(super) fn estimate(strings: &Strings<'_>) -> f64 {
    let (total, mut pieces) = (strings.bytes().len(), pieces(strings));
    let budget = total.min(ESTIMATE_BYTES);
    let grown = grow(strings.data(), budget, &mut pieces);
    let (mut uses, mut seen) = (vec![0u32; grown.matcher.len()], 0);
    let others = up_to(budget, &mut pieces).inspect(|piece| seen += piece.len());
    grown.matcher.split(strings.data(), others, |ids| ids.iter().for_each(|&id| uses[usize::from(id)] += 1));
    grown.prune(&mut uses, total as f64 / seen.max(1) as f64) / 8.0
}

/// Parts of strings from all over the input, without end. Longer strings are met more often.
fn pieces<'a>(strings: &'a Strings<'_>) -> impl Iterator<Item = Range<usize>> + 'a {
    let (first, total) = (strings.offsets()[0] as usize, strings.bytes().len());
    let run = (total / 64).clamp(1, PIECE_BYTES);
    let runs = total.div_ceil(run);
    let mut order: Vec<usize> = (0..runs).collect();
    order.sort_unstable_by_key(|&n| (n as u32).wrapping_mul(0x9e37_79b9));
    order.into_iter().cycle().flat_map(move |n| {
        let (start, end) = (first + n * run, first + total.min((n + 1) * run));
        let row = strings.offsets().partition_point(|&offset| offset as usize <= start) - 1;
        let spans = (row..strings.len()).map(|row| strings.span(row)).take_while(move |span| span.start < end);
        spans.map(move |span| span.start.max(start)..span.end.min(end))
    })
}

fn up_to(bytes: usize, pieces: &mut impl Iterator<Item = Range<usize>>) -> impl Iterator<Item = Range<usize>> {
    let mut taken = 0;
    std::iter::from_fn(move || (taken < bytes).then(|| pieces.next()).flatten().inspect(|piece| taken += piece.len()))
}

/// Joins two neighbours into a new token whenever they have met often enough.
fn grow(data: &[u8], budget: usize, pieces: &mut impl Iterator<Item = Range<usize>>) -> Grown {
    // Each holds the hash of a pair and, in its lowest four bits, a count. A newcomer takes the place over.
    let tallies_log = budget.max(1).ilog2().clamp(12, 18);
    let mut tallies = vec![0u32; 1 << tallies_log];
    let (mut matcher, mut halves) = (Matcher::new(), vec![[0; 2]; SINGLES]);
    for mut piece in up_to(budget, pieces) {
        let mut before = None;
        while !piece.is_empty() {
            let (mut id, len) = matcher.longest(data, piece.start, piece.end);
            piece.start += len;
            if let Some(before) = before {
                let hash = (u32::from(before) << 16 | u32::from(id)).wrapping_mul(0x9e37_79b9);
                let (pair, tally) = (hash << 4, &mut tallies[(hash >> (32 - tallies_log)) as usize]);
                *tally = std::hint::select_unpredictable(*tally & !15 == pair, *tally, pair) + 1;
                if *tally & 15 >= MEETINGS {
                    let (left, right) = (matcher.token(before), matcher.token(id));
                    *tally = 0;
                    let fits = left.len + right.len <= MAX_LEN && matcher.len() < u16::MAX.into();
                    if let Some(joined) = fits.then(|| matcher.insert(left.join(right))).flatten() {
                        halves.push([before, id]);
                        id = joined;
                    }
                }
            }
            before = Some(id);
        }
    }
    Grown { matcher, halves }
}

impl Grown {
    /// Hands the uses of each token that has fewer than `least` to its halves.
    fn dissolve(&self, uses: &mut [u32], least: u32) {
        for id in (SINGLES..uses.len()).rev() {
            let moved = if uses[id] < least { uses[id] } else { 0 };
            uses[id] -= moved;
            self.halves[id].iter().for_each(|&half| uses[usize::from(half)] += moved);
        }
    }

    /// Leaves uses only to the tokens that are worth keeping, and gives the bits that they and the codes take. A use
    /// stands for `scale` in the input.
    pub(super) fn prune(&self, uses: &mut [u32], scale: f64) -> f64 {
        let (mut best, mut trial, mut least) = ((f64::INFINITY, 0), uses.to_vec(), 1);
        loop {
            trial.copy_from_slice(uses);
            self.dissolve(&mut trial, least);
            let (kept, codes) = trial.iter().fold((0, 0), |all, &uses| (all.0 + usize::from(uses > 0), all.1 + uses));
            let width = code_bits(kept.max(1));
            let code = f64::from(width) + f64::from(width.saturating_sub(CACHED_BITS)) * UNCACHED_TOLL_BITS;
            let bits = f64::from(codes) * scale * code + kept as f64 * ENTRY_BITS;
            if bits < best.0 && kept <= MAX_TOKENS {
                best = (bits, least);
            }
            // Narrower codes save a bit in eight at most.
            if kept <= SINGLES || bits > best.0 * 1.15 {
                break;
            }
            least += least.div_ceil(6);
        }
        self.dissolve(uses, best.1);
        best.0
    }
}
