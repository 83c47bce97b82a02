//! Choosing the lags and their weights, by least squares on a sample.

use super::model::{ByPhase, Domain, Model, Tap};
use super::{MAX_PHASES, MAX_TAPS};
use crate::Words;
use crate::kernels::accelerated;
use crate::select::run_starts;

/// The sample is runs of this many rows.
const RUN_LEN: usize = 32;
/// In a series, lags up to here are searched, on a stretch of this many rows.
const LONGEST_SEARCHED: usize = 128;
const SEARCHED_ROWS: usize = 1024;
/// Its nearest lags are always tried, and so many of those at which it repeats best.
const NEAREST: usize = 24;
const REPEATING: usize = 10;
/// What a tap must save for each value, in bits. Chance alone saves a tenth of that.
const TAP_BITS: f64 = 0.004;

/// How many runs of rows a model is fitted to, and how often it is fitted again.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    runs: usize,
    reweighings: usize,
}

impl Effort {
    /// Most estimates lose, so they make do with little.
    pub(super) const ESTIMATE: Self = Self { runs: 24, reweighings: 1 };
    pub(super) const FINAL: Self = Self { runs: 256, reweighings: 3 };
}

/// The sum of products, in an order that does not depend on the CPU.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    accelerated(
        #[inline(always)]
        || {
            let mut sums = [0.0; 16];
            for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
                (0..16).for_each(|lane| sums[lane] += a[lane] * b[lane]);
            }
            sums.iter().sum()
        },
    )
}

/// In a grid with these `strides`, the cells that touch an element and those two steps before it along an axis.
fn grid_lags(strides: &[usize]) -> Vec<usize> {
    let strides = || strides.iter().take(3).map(|&stride| stride.min(1 << 30) as i64);
    let around =
        strides().fold(vec![0], |lags, step| lags.iter().flat_map(|lag| [lag - step, *lag, lag + step]).collect());
    let farther =
        strides().flat_map(|step| strides().flat_map(move |other| [2 * step, 2 * step + other, 2 * step - other]));
    around.into_iter().chain(farther).filter_map(|lag| usize::try_from(lag).ok()).collect()
}

/// In a series, the nearest rows, and those around the lags at which its changes repeat.
fn series_lags(numbers: &[f64]) -> Vec<usize> {
    let changes: Vec<f64> = numbers.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let longest = LONGEST_SEARCHED.min(changes.len() / 2);
    let likeness = |lag: usize| (dot(&changes[longest..], &changes[longest - lag..]).abs(), lag);
    let mut ranked: Vec<(f64, usize)> = (NEAREST + 1..longest).map(likeness).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let repeating = ranked.iter().take(REPEATING).flat_map(|&(_, lag)| [lag - 1, lag, lag + 1]);
    (1..=NEAREST).chain(repeating).collect()
}

/// Picks among `columns`, but the last, those that explain the last best, one after another. Gives their numbers and
/// weights. The first is always picked.
fn regress(columns: &[Vec<f64>], least_gain: f64) -> Vec<(usize, f64)> {
    let target = columns.len() - 1;
    let mut products = vec![vec![0.0; columns.len()]; columns.len()];
    for (a, b) in (0..=target).flat_map(|a| (0..=a).map(move |b| (a, b))) {
        products[a][b] = dot(&columns[a], &columns[b]);
        products[b][a] = products[a][b];
    }
    // A column with less than this left is a sum of the picked ones, but for rounding.
    let floors: Vec<f64> = (0..target).map(|column| products[column][column] * 1e-12).collect();
    let mut picked = Vec::new();
    while picked.len() <= MAX_TAPS {
        let gain = |&column: &usize| products[column][target] * products[column][target] / products[column][column];
        let free =
            (0..target).filter(|column| !picked.contains(column) && products[*column][*column] > floors[*column]);
        let best = free.max_by(|a, b| gain(a).total_cmp(&gain(b)));
        let pays = |column: &usize| gain(column) > least_gain * products[target][target];
        let Some(column) = (if picked.is_empty() { Some(0) } else { best.filter(pays) }) else { break };
        // Gauss-Jordan elimination leaves the weights in the rows of the picked columns.
        let pivot: Vec<f64> = products[column].iter().map(|product| product / products[column][column]).collect();
        for row in &mut products {
            let share = row[column];
            row.iter_mut().zip(&pivot).for_each(|(product, pivot)| *product -= share * pivot);
        }
        products[column] = pivot;
        picked.push(column);
    }
    picked.into_iter().map(|column| (column, products[column][target])).collect()
}

/// Scales down the rows that `weights` explain badly. Bits grow with the logarithm of a miss, not with its square.
fn reweighed(columns: &[Vec<f64>], weights: &[(usize, f64)]) -> Vec<Vec<f64>> {
    let mut misses = columns[columns.len() - 1].clone();
    for &(column, weight) in weights {
        misses.iter_mut().zip(&columns[column]).for_each(|(miss, number)| *miss -= weight * number);
    }
    let typical = misses.iter().map(|miss| miss.abs()).sum::<f64>() / misses.len() as f64 + f64::MIN_POSITIVE;
    misses.iter_mut().for_each(|miss| *miss = (typical / (miss.abs() + 0.5 * typical)).sqrt());
    columns.iter().map(|column| column.iter().zip(&misses).map(|(number, scale)| number * scale).collect()).collect()
}

/// The best model for the words, unless earlier ones say little about them. `strides` are those of their grid.
pub(super) fn model(words: &Words<'_>, strides: &[usize], effort: Effort) -> Option<Model> {
    let (values, domain) = (words.values(), Domain::of(words.hint()));
    let number = |row: usize| Some(domain.number(values[row])).filter(|number| number.abs() < 1e100).unwrap_or(0.0);
    let searched = values.len().min(SEARCHED_ROWS);
    let middle: Vec<f64> = (0..searched).map(|row| number((values.len() - searched) / 2 + row)).collect();
    let mut lags = if strides.len() > 1 { grid_lags(strides) } else { series_lags(&middle) };
    lags.retain(|&lag| lag > 0 && lag <= values.len() / 4);
    lags.sort_unstable();
    lags.dedup();
    let reach = *lags.last()?;
    let phases = strides.get(1).copied().filter(|stride| (1..=MAX_PHASES).contains(stride)).unwrap_or(1);
    // A run stays within one phase, and so spans that many times its rows.
    let turns = (values.len() - reach) / phases;
    let runs = Some(effort.runs.min(turns / crate::select::RUN_LEN)).filter(|&runs| runs > 0)?;
    // Sums of squares about a far origin would lose the digits that matter.
    let origin = middle.iter().sum::<f64>() / searched as f64;
    let mut taps: Vec<Tap> = lags.iter().map(|&lag| Tap { lag, weights: ByPhase::default() }).collect();
    let mut biases = ByPhase::default();
    for first in reach..reach + phases {
        let column = |&lag: &usize| {
            let mut column = Vec::with_capacity(runs * RUN_LEN);
            for start in run_starts(turns, runs) {
                column.extend((start..start + RUN_LEN).map(|turn| number(first + turn * phases - lag) - origin));
            }
            column
        };
        let constant = vec![1.0; runs * RUN_LEN];
        let columns = Vec::from_iter([constant].into_iter().chain(lags.iter().chain(&[0]).map(column)));
        let least_gain = 2.0 * std::f64::consts::LN_2 * TAP_BITS;
        let (mut weights, phase) = (regress(&columns, least_gain), first % phases);
        for _ in 0..effort.reweighings {
            weights = regress(&reweighed(&columns, &weights), least_gain);
        }
        weights[1..].iter().for_each(|&(column, weight)| taps[column - 1].weights[phase] = (weight as f32).into());
        biases[phase] = weights[0].1 + origin * (1.0 - taps.iter().map(|tap| tap.weights[phase]).sum::<f64>());
    }
    let taps = Vec::from_iter(taps.into_iter().rev().filter(|tap| tap.weights != ByPhase::default()));
    // A weight that is not finite leaves its bias so too.
    let is_sound = biases.iter().all(|bias| bias.is_finite()) && (1..=MAX_TAPS).contains(&taps.len());
    is_sound.then_some(Model { domain, phases, biases, taps })
}
