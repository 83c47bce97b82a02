//! The best prefix code that can be read in a few stages.
//!
//! The bins are in order of frequency, and each state of a stage stands for a stretch of them. A stage shares the stretch
//! among up to 16 states of the next, whose number a field of whole bits gives.

use std::ops::Range;

use super::MAX_STAGES;
use crate::kernels::{TABLE_LEN, accelerated_on};

const MAX_WIDTH: usize = TABLE_LEN.ilog2() as usize;
const IMPOSSIBLE: u32 = 1 << 30;

/// By the first bin and the last, the bits that tell the rows of a stretch apart.
type Costs = [[u32; TABLE_LEN]; TABLE_LEN];

/// For each of its states, the bins of the states that follow.
pub(super) type Stage = Vec<Vec<Range<usize>>>;

/// The costs when one more bit comes first.
#[inline(always)]
fn halved(costs: &Costs, rows: &Costs, bins: usize) -> Costs {
    let mut halved = *costs;
    for first in 0..bins {
        for middle in first + 1..bins {
            let (low, highs) = (costs[first][middle - 1], &costs[middle]);
            for (cost, high) in halved[first].iter_mut().zip(highs) {
                *cost = (*cost).min(low + high);
            }
        }
        (0..TABLE_LEN).for_each(|last| halved[first][last] += rows[first][last]);
    }
    halved
}

/// Shares `bins` among the states that a field leads to. `by_width` ends with the costs for that field.
fn share(bins: Range<usize>, by_width: &[Costs], out: &mut Vec<Range<usize>>) {
    let narrower = &by_width[..by_width.len() - 1];
    let Some(costs) = narrower.last() else { return out.push(bins) };
    let cost = |part: Range<usize>| if part.is_empty() { 0 } else { costs[part.start][part.end - 1] };
    let middle = (bins.start + 1..=bins.end).min_by_key(|&middle| cost(bins.start..middle) + cost(middle..bins.end));
    let middle = middle.unwrap_or(bins.end);
    for part in [bins.start..middle, middle..bins.end].into_iter().filter(|part| !part.is_empty()) {
        share(part, narrower, out);
    }
}

/// The stages for bins with these descending `counts`. Each must save `stage_bits`.
pub(super) fn choose(counts: &[u32], stage_bits: u32) -> Vec<Stage> {
    let (bins, mut rows, mut best) = (counts.len(), Costs::default(), [[IMPOSSIBLE; TABLE_LEN]; TABLE_LEN]);
    for first in 0..bins {
        best[first][first] = 0;
        (first..bins).fold(0, |sum, last| (rows[first][last] = sum + counts[last], sum + counts[last]).1);
    }
    // From the last stage back: the costs for each width of its field.
    let mut found = Vec::<[Costs; MAX_WIDTH + 1]>::with_capacity(MAX_STAGES);
    while found.len() < MAX_STAGES {
        let (mut by_width, before) = ([best; MAX_WIDTH + 1], best[0][bins - 1]);
        accelerated_on(
            &mut by_width,
            #[inline(always)]
            |by_width| {
                for width in 1..=MAX_WIDTH {
                    by_width[width] = halved(&by_width[width - 1], &rows, bins);
                    let pairs = best.as_flattened_mut().iter_mut().zip(by_width[width].as_flattened());
                    pairs.for_each(|(best, &cost)| *best = cost.min(*best));
                }
            },
        );
        if !found.is_empty() && before - best[0][bins - 1] <= stage_bits {
            break;
        }
        found.push(by_width);
    }
    let mut states = vec![Range { start: 0, end: bins }];
    let stage = |by_width: &[Costs; MAX_WIDTH + 1]| {
        let followers = |bins: &Range<usize>| {
            let width = (0..=MAX_WIDTH).min_by_key(|&width| by_width[width][bins.start][bins.end - 1]).unwrap_or(0);
            let mut followers = Vec::new();
            share(bins.clone(), &by_width[..=width], &mut followers);
            followers
        };
        let stage: Stage = states.iter().map(followers).collect();
        states = stage.concat();
        stage
    };
    found.iter().rev().map(stage).collect()
}
