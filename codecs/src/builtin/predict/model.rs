//! What the encoder and decoder must agree on: the guess for each row of a page.

use super::MAX_PHASES;
use crate::Hint;
use crate::kernels::{accelerated_on, rounded};
use crate::scratch::Scratch;

/// Rows that share the work for the taps that reach back past all of them.
const BATCH_LEN: usize = 16;

/// The numbers that words stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Domain {
    Integer,
    Single,
    Double,
}

impl Domain {
    pub(super) const ALL: [Self; 3] = [Self::Integer, Self::Single, Self::Double];

    pub(super) fn of(hint: Hint) -> Self {
        match hint {
            Hint::F32 => Self::Single,
            Hint::F64 => Self::Double,
            _ => Self::Integer,
        }
    }

    #[inline(always)]
    pub(super) fn number(self, word: u64) -> f64 {
        match self {
            Self::Integer => word as i64 as f64,
            Self::Single => f32::from_bits(word as u32).into(),
            Self::Double => f64::from_bits(word),
        }
    }

    /// Turns a word into one that is ordered as its number is, and back.
    #[inline(always)]
    fn ordered(self, word: u64) -> u64 {
        match self {
            Self::Integer => word,
            Self::Single => word ^ ((word as i32 >> 31) as u64 & !(1 << 31)),
            Self::Double => word ^ ((word as i64 >> 63) as u64 >> 1),
        }
    }

    /// The ordered word nearest to a sum. CPUs differ in the bits of a NaN, so none may count.
    #[inline(always)]
    fn guess(self, sum: f64) -> u64 {
        if sum.is_nan() {
            std::hint::cold_path();
            return 0;
        }
        self.ordered(match self {
            Self::Integer => rounded(sum),
            Self::Single => (sum as f32).to_bits().into(),
            Self::Double => sum.to_bits(),
        })
    }
}

/// A number for each phase.
pub(super) type ByPhase = [f64; MAX_PHASES];

pub(super) struct Tap {
    pub(super) lag: usize,
    pub(super) weights: ByPhase,
}

pub(super) struct Model {
    pub(super) domain: Domain,
    /// The rows of a page take turns among this many sets of weights, as the channels of an image do.
    pub(super) phases: usize,
    pub(super) biases: ByPhase,
    /// At least one, the farthest first.
    pub(super) taps: Vec<Tap>,
}

impl Model {
    pub(super) fn reach(&self) -> usize {
        self.taps[0].lag
    }

    /// The sum for `row` of a page. A tap that reaches before the page takes the row before, and the first row zero.
    #[inline(always)]
    fn sum(&self, row: usize, number: impl Fn(usize) -> f64) -> f64 {
        let phase = row % self.phases;
        let term = |tap: &Tap| tap.weights[phase] * number(row.checked_sub(tap.lag).unwrap_or(row - 1));
        if row == 0 { 0.0 } else { self.taps.iter().fold(self.biases[phase], |sum, tap| sum + term(tap)) }
    }

    /// The residual of the last word of a page.
    pub(super) fn residual(&self, page: &[u64]) -> u64 {
        let (domain, row) = (self.domain, page.len() - 1);
        domain.ordered(page[row]).wrapping_sub(domain.guess(self.sum(row, |row| domain.number(page[row]))))
    }

    /// Turns the words of a page into residuals.
    pub(super) fn subtract(&self, page: &mut [u64]) {
        self.run(page, |domain, word, guess| (word, domain.ordered(word).wrapping_sub(guess)));
    }

    /// Turns the residuals of a page into words.
    pub(super) fn add(&self, page: &mut [u64]) {
        self.run(page, |domain, residual, guess| [domain.ordered(residual.wrapping_add(guess)); 2].into());
    }

    /// `step` gets what a row holds and its guess, and gives the row's word and what it is to hold.
    fn run(&self, page: &mut [u64], step: impl Fn(Domain, u64, u64) -> (u64, u64)) {
        accelerated_on(
            page,
            #[inline(always)]
            |page| match self.domain {
                Domain::Integer => self.run_in(Domain::Integer, page, &step),
                Domain::Single => self.run_in(Domain::Single, page, &step),
                Domain::Double => self.run_in(Domain::Double, page, &step),
            },
        );
    }

    #[inline(always)]
    fn run_in(&self, domain: Domain, page: &mut [u64], step: &impl Fn(Domain, u64, u64) -> (u64, u64)) {
        let mut numbers = Scratch::new(page.len());
        let numbers: &mut [f64] = bytemuck::cast_slice_mut(&mut numbers);
        let settle = |slot: &mut u64, sum: f64| {
            let word;
            (word, *slot) = step(domain, *slot, domain.guess(sum));
            domain.number(word)
        };
        let head = self.reach().min(page.len());
        for row in 0..head {
            numbers[row] = settle(&mut page[row], self.sum(row, |row| numbers[row]));
        }
        let (far, near) = self.taps.split_at(self.taps.partition_point(|tap| tap.lag >= BATCH_LEN));
        // Laid out by row, so that a batch finds its numbers side by side from any phase on.
        let phases: [usize; BATCH_LEN + MAX_PHASES] = std::array::from_fn(|row| row % self.phases);
        let (biases, by_row) =
            (phases.map(|phase| self.biases[phase]), |tap: &Tap| phases.map(|phase| tap.weights[phase]));
        let far: Vec<_> = far.iter().map(|tap| (tap.lag, by_row(tap))).collect();
        for (batch, first) in page[head..].chunks_mut(BATCH_LEN).zip((head..).step_by(BATCH_LEN)) {
            let (mut sums, turn) = ([0.0; BATCH_LEN], first % self.phases);
            sums.copy_from_slice(&biases[turn..][..BATCH_LEN]);
            for (lag, weights) in &far {
                let (earlier, weights) = (&numbers[first - lag..][..BATCH_LEN], &weights[turn..][..BATCH_LEN]);
                for index in 0..BATCH_LEN {
                    sums[index] += weights[index] * earlier[index];
                }
            }
            for (((slot, sum), row), phase) in batch.iter_mut().zip(sums).zip(first..).zip(&phases[turn..]) {
                let term = |tap: &Tap| tap.weights[phase % MAX_PHASES] * numbers[row - tap.lag];
                numbers[row] = settle(slot, near.iter().fold(sum, |sum, tap| sum + term(tap)));
            }
        }
    }
}
