//! What the encoder and decoder must agree on: how a table's states are shared among the bins.

use crate::kernels::log2;

/// The bin of each state. The step is odd, so it visits every state once.
#[inline]
pub(super) fn spread(weights: &[u64], table_log: u32) -> Vec<u16> {
    let size = 1usize << table_log;
    let (mut bins, mut state, step) = (vec![0; size], 0, size / 2 + size / 8 + 3);
    for (&weight, bin) in weights.iter().zip(0..) {
        for _ in 0..weight {
            bins[state] = bin;
            state = (state + step) & (size - 1);
        }
    }
    bins
}

/// Weights in proportion to `counts` that sum to the table's size, and at least 1 for every bin that occurs.
///
/// The table must have a state for each bin.
pub(super) fn weights(counts: &[u32], table_log: u32) -> Vec<u64> {
    let (size, total) = (1u64 << table_log, counts.iter().map(|&count| u64::from(count)).sum::<u64>());
    let is_rare = |count: u32| count > 0 && u64::from(count) * size < total;
    let (rare, rare_total) =
        counts.iter().filter(|&&count| is_rare(count)).fold((0, 0), |(n, sum), &count| (n + 1, sum + u64::from(count)));
    let share = |count: u32| (2 * u64::from(count) * (size - rare) / (total - rare_total).max(1)).div_ceil(2);
    let mut weights: Vec<u64> = counts.iter().map(|&count| if count == 0 { 0 } else { share(count).max(1) }).collect();
    let mut order: Vec<usize> = (0..counts.len()).collect();
    order.sort_by_key(|&bin| std::cmp::Reverse(counts[bin]));
    // Rounding leaves a few states over or short, which the commonest bins miss least.
    let mut sum: u64 = weights.iter().sum();
    for &bin in order.iter().cycle() {
        let nudge = (weights[bin] / 16).max(1);
        if sum < size && (counts[bin] > 0 || total == 0) {
            let more = nudge.min(size - sum);
            (weights[bin], sum) = (weights[bin] + more, sum + more);
        } else if sum > size && weights[bin] > 1 {
            let less = nudge.min(sum - size);
            (weights[bin], sum) = (weights[bin] - less, sum - less);
        } else if sum == size {
            break;
        }
    }
    weights
}

/// The bits that `counts` take under `weights`, with the weights themselves.
pub(super) fn cost(counts: &[u32], weights: &[u64], table_log: u32) -> f64 {
    let used = counts.iter().zip(weights).filter(|(count, _)| **count > 0);
    used.map(|(&count, &weight)| f64::from(count) * (f64::from(table_log) - log2(weight as f64)) + log2(weight as f64))
        .sum()
}
