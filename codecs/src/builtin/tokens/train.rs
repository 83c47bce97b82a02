//! Choosing the tokens: neighbours that often meet are joined, and then those that pay for their place are kept.

use std::cmp::Reverse;
use std::ops::Range;

use super::matcher::{MAX_LEN, Matcher, SINGLES};
use crate::Strings;

/// A larger table would leave the nearest caches.
const MAX_CODE_BITS: u32 = 12;
/// Tokens grow on a sixth of the input, within these bounds.
const SAMPLE_BYTES: (usize, usize) = (48 << 10, 384 << 10);
/// Neighbours are joined when they have met this often.
const MEETINGS: u32 = 3;
/// About what a token costs in the table, and the codes that each of its uses adds if it is dropped.
const ENTRY_BITS: f64 = 32.0;
const CODES_IF_DROPPED: f64 = 2.0;
/// The most that is taken from one string at a time.
const PIECE_BYTES: usize = 1024;
/// Two ids and a count of four bits fill a tally.
const ID_BITS: u32 = 14;
const PAIRS_LOG: u32 = 16;

/// The tokens for `strings`, and about the bytes that they and their codes take.
pub(super) fn train(strings: &Strings<'_>) -> (Matcher, f64) {
    let total = strings.bytes().len();
    let budget = (total / 6).clamp(total.min(SAMPLE_BYTES.0), SAMPLE_BYTES.1);
    let mut pieces = pieces(strings);
    let grown = grow(strings.data(), up_to(budget, &mut pieces));
    let (mut uses, mut seen) = (vec![0u32; grown.len()], 0);
    for piece in up_to(budget.min(SAMPLE_BYTES.1 / 2), &mut pieces) {
        seen += piece.len();
        grown.split(strings.data(), piece, |id| uses[usize::from(id)] += 1);
    }
    let mut is_present = [false; SINGLES];
    strings.bytes().iter().for_each(|&byte| is_present[usize::from(byte)] = true);
    let singles = is_present.iter().filter(|&&is_present| is_present).count();
    let mut kept = Matcher::new();
    let (ids, bits) = prune(&uses, singles, total as f64 / seen.max(1) as f64);
    for id in ids {
        kept.insert(grown.token(id));
    }
    (kept, bits / 8.0)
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
fn grow(data: &[u8], pieces: impl Iterator<Item = Range<usize>>) -> Matcher {
    // Each holds the two ids of a pair and, in its lowest four bits, a count. A newcomer takes the place over.
    let (mut matcher, mut tallies) = (Matcher::new(), vec![0u32; 1 << PAIRS_LOG]);
    for mut piece in pieces {
        let mut before = None;
        while !piece.is_empty() {
            let (mut id, len) = matcher.longest(data, piece.start, piece.end);
            piece.start += len;
            if let Some(before) = before {
                let pair = (u32::from(before) << ID_BITS | u32::from(id)) << 4;
                let tally = &mut tallies[(pair.wrapping_mul(0x9e37_79b9) >> (32 - PAIRS_LOG)) as usize];
                *tally = std::hint::select_unpredictable(*tally & !15 == pair, *tally, pair) + 1;
                if *tally & 15 >= MEETINGS {
                    let (left, right) = (matcher.token(before), matcher.token(id));
                    *tally = 0;
                    if left.len + right.len <= MAX_LEN && matcher.len() < 1 << ID_BITS {
                        id = matcher.insert(left.join(right)).unwrap_or(id);
                    }
                }
            }
            before = Some(id);
        }
    }
    matcher
}

/// The ids of the tokens to keep beside `singles` bytes, the most used first, and the bits that all take. A use stands
/// for `scale` in the input.
fn prune(uses: &[u32], singles: usize, scale: f64) -> (Vec<u16>, f64) {
    let uses_of = |id: &u16| f64::from(uses[usize::from(*id)]) * scale;
    let mut ids: Vec<u16> =
        (SINGLES as u16..uses.len() as u16).filter(|id| uses_of(id) * f64::from(MAX_CODE_BITS) > ENTRY_BITS).collect();
    ids.sort_by_key(|&id| Reverse(uses[usize::from(id)]));
    let codes = uses.iter().map(|&uses| f64::from(uses)).sum::<f64>() * scale;
    let room = |bits: u32| ((1 << bits) - singles).min(ids.len());
    let cost = |bits: u32| {
        let dropped: f64 = ids[room(bits)..].iter().map(uses_of).sum();
        (codes + dropped * CODES_IF_DROPPED) * f64::from(bits) + room(bits) as f64 * ENTRY_BITS
    };
    let bits = (8..=MAX_CODE_BITS).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(8);
    (ids[..room(bits)].to_vec(), cost(bits))
}
