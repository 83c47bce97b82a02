//! Grouping bins by what tends to follow them.

use super::MAX_CONTEXTS;
use crate::kernels::log2;

/// What a table costs: for each bin that it holds, for each that it lacks, and for the time to build it.
const PRESENT_BITS: f64 = 6.5;
const ABSENT_BITS: f64 = 1.5;
const TABLE_BITS: f64 = 250.0;
/// How much a sample understates the entropy, for each count that it estimates.
const BIAS_BITS: f64 = 0.9;
/// A sample supports few groups.
const SAMPLE_GROUPS: usize = 5;

pub(super) struct Contexts {
    /// The context that each bin selects for the next value. A page starts in context 0.
    pub(super) of_bin: Vec<u8>,
    /// For each context, how often each bin occurs in it.
    pub(super) counts: Vec<Vec<u32>>,
    /// The cost of the bins of all the words, with the tables.
    pub(super) bits: f64,
}

fn cost(counts: impl Iterator<Item = u32>, scale: f64) -> f64 {
    let (mut total, mut weighted, mut table) = (0.0, 0.0, TABLE_BITS);
    for count in counts.map(f64::from) {
        if count == 0.0 {
            table += ABSENT_BITS;
        } else {
            (total, weighted) = (total + count, weighted + count * log2(count));
            table += PRESENT_BITS + BIAS_BITS * (scale - 1.0);
        }
    }
    (total * log2(total.max(1.0)) - weighted).max(0.0) * scale + table
}

/// Neighbouring bins in at most `limit` groups of about equal counts, or a group each if they are that few.
fn first_groups(totals: &[u32], limit: usize) -> Vec<u8> {
    if totals.len() <= limit {
        return (0..totals.len() as u8).collect();
    }
    let (mut left, mut group, mut filled) = (totals.iter().sum::<u32>(), 0, 0);
    let assign = |&count: &u32| {
        let share = left / (limit - group) as u32;
        if filled > 0 && filled + count / 2 > share && group + 1 < limit {
            (left, group, filled) = (left - filled, group + 1, 0);
        }
        filled += count;
        group as u8
    };
    totals.iter().map(assign).collect()
}

impl Contexts {
    /// Contexts for `symbols`, in pages of `page_len`, of which each stands for `scale` words.
    pub(super) fn new(symbols: &[u16], totals: &[u32], page_len: usize, scale: f64) -> Self {
        let limit = if page_len == usize::MAX { SAMPLE_GROUPS } else { MAX_CONTEXTS };
        let (bins, mut of_bin) = (totals.len(), first_groups(totals, limit));
        let mut flat = vec![0u32; (usize::from(of_bin[bins - 1]) + 1) * bins];
        for page in symbols.chunks(page_len) {
            page.iter().fold(0, |context, &symbol| {
                flat[context * bins + usize::from(symbol)] += 1;
                of_bin[usize::from(symbol)].into()
            });
        }
        let mut counts: Vec<Vec<u32>> = flat.chunks(bins).map(<[u32]>::to_vec).collect();
        let mut costs: Vec<f64> = counts.iter().map(|counts| cost(counts.iter().copied(), scale)).collect();
        let joined = |a: &[u32], b: &[u32]| cost(a.iter().zip(b).map(|(a, b)| a + b), scale);
        // `pairs[b][a]` is the cost of contexts `a` and `b` as one, for `a` below `b`.
        let mut pairs: Vec<Vec<f64>> =
            (0..counts.len()).map(|b| (0..b).map(|a| joined(&counts[a], &counts[b])).collect()).collect();
        loop {
            let changes = (0..counts.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
            let best =
                changes.map(|(a, b)| (pairs[b][a] - costs[a] - costs[b], a, b)).min_by(|x, y| x.0.total_cmp(&y.0));
            let Some((_, a, b)) = best.filter(|best| best.0 < 0.0) else { break };
            costs[a] = pairs.remove(b)[a];
            costs.remove(b);
            let removed = counts.remove(b);
            counts[a].iter_mut().zip(removed).for_each(|(count, more)| *count += more);
            pairs[b..].iter_mut().for_each(|row| _ = row.remove(b));
            for other in (0..counts.len()).filter(|&other| other != a) {
                pairs[other.max(a)][other.min(a)] = joined(&counts[a], &counts[other]);
            }
            for context in &mut of_bin {
                *context =
                    if usize::from(*context) == b { a as u8 } else { *context - u8::from(usize::from(*context) > b) };
            }
        }
        Self { of_bin, counts, bits: costs.iter().sum() }
    }
}
