//! Finding which columns of a row group follow from which, from a sample of its rows.
//!
//! 1. Each column's [`Sample`] says what it costs alone.
//! 2. A screen compares each column with its neighbours, eight at a time, and shortlists a few.
//! 3. Each kind prices its ways to store the column from the shortlist.
//! 4. The roles of base and dependant are shared out so that the most is saved.
//!
//! The work grows with the number of columns, not with its square, since only neighbours are compared. Nothing depends
//! on the CPU or on the order in which the columns' tasks run.

mod cells;
mod entropy;
mod fits;
mod prospect;
mod roles;
mod sample;
mod screen;

pub(super) use cells::Cells;
pub(super) use entropy::{Spread, coin_bits};
pub use prospect::Candidate;
pub(super) use prospect::Prospect;
pub(super) use sample::TEXT_BITS_PER_BYTE;
pub use sample::{Sample, SampleRows};

use super::kinds::{self, Takes};
use super::plan::{Plan, Term};
use crate::Preset;
use screen::Screen;

/// The plans that are kept for one column.
const PLANS: usize = 3;

/// A reference may add a share of the group's decoding time if it saves this much of that share of the group's size.
fn size_per_time(preset: Preset) -> f64 {
    match preset {
        Preset::Fast => 0.1,
        Preset::Small => 0.015,
    }
}

/// Runs a task for each column, in any order or at once, and returns the results in the order of the columns.
type EachColumn<'a> = dyn Fn(&(dyn Fn(usize) -> Vec<Candidate> + Sync)) -> Vec<Vec<Candidate>> + 'a;

/// The plans that are worth trying for each column, best first. No column that has one is a base in another.
///
/// A column without a sample takes no part.
pub fn search(samples: &[Option<Sample>], each_column: &EachColumn<'_>) -> Vec<Vec<Plan>> {
    let bits: f64 = samples.iter().flatten().map(Sample::stored_bits).sum();
    let nanos: f64 = samples.iter().map(|sample| sample.as_ref().map_or(1.0, Sample::decode_nanos)).sum();
    let screen = Screen::new(samples);
    let propose = |column: usize, may_be_base: &(dyn Fn(usize) -> bool + Sync)| {
        let Some(sample) = &samples[column] else { return Vec::new() };
        Prospect::candidates(&screen, column, size_per_time(sample.preset) * bits / nanos, may_be_base)
    };
    let mut candidates = each_column(&|column| propose(column, &|_| true));
    let mut is_base = vec![false; samples.len()];
    roles::improve(&candidates, &mut is_base);

    // A column whose favourites became dependants themselves may find others among the bases.
    let best = |column: usize| roles::usable(&candidates[column], &is_base).next().map_or(0.0, |best| best.gain);
    let is_dependant = Vec::from_iter((0..samples.len()).map(|column| !is_base[column] && best(column) > 0.0));
    let more = each_column(&|column| match candidates[column].first() {
        Some(first) if !is_base[column] && best(column) < 0.7 * first.gain => {
            propose(column, &|other| !is_dependant[other])
        }
        _ => Vec::new(),
    });
    if more.iter().any(|more| !more.is_empty()) {
        for (candidates, mut more) in candidates.iter_mut().zip(more) {
            candidates.append(&mut more);
            prospect::keep_the_best(candidates);
        }
        roles::improve(&candidates, &mut is_base);
    }
    let plans = |(candidates, &is_itself_base): (&Vec<Candidate>, &bool)| {
        let usable = roles::usable(candidates, &is_base).take(if is_itself_base { 0 } else { PLANS });
        usable.map(|candidate| candidate.plan.clone()).collect()
    };
    candidates.iter().zip(&is_base).map(plans).collect()
}

/// Plans that make dependants of about half the columns whatever that costs, for tests. Each `turn` gives other roles
/// and starts at another kind.
pub fn forced_plans(samples: &[Option<Sample>], turn: usize) -> Vec<Vec<Plan>> {
    let columns =
        Vec::from_iter(samples.iter().enumerate().filter_map(|(column, sample)| Some((column, sample.as_ref()?))));
    let is_base = |index: usize| (index + turn).is_multiple_of(2);
    let bases = Vec::from_iter((0..columns.len()).filter(|&index| is_base(index)).map(|index| columns[index]));
    let mut plans = vec![Vec::new(); samples.len()];
    for (index, &(column, sample)) in
        columns.iter().enumerate().filter(|(index, _)| !is_base(*index) && !bases.is_empty())
    {
        let step = index / 2 + turn / 2;
        for kind in kinds::ALL.into_iter().cycle().skip(step % kinds::ALL.len()).take(kinds::ALL.len()) {
            let most = if matches!(kind.takes(), Takes::Words | Takes::Numbers) { 2 } else { 1 };
            let count = (1 + step / kinds::ALL.len() % 2).min(most).min(bases.len());
            let term = |&(column, base): &(usize, &Sample)| Term {
                column,
                places: base.places,
                factor: [1.0, -1.0, 2.5][step % 3],
                is_coarse: step % 5 == 4,
            };
            let terms = bases.iter().cycle().skip(index / 2 + turn / 3).take(count).map(term).collect();
            plans[column].push(Plan { kind, terms, places: sample.places, bits_per_nano: None, worth: 0.0 });
        }
    }
    plans
}
