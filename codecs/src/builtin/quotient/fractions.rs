//! The fractions from 0 to below 1 in lowest terms, numbered by denominator and then by numerator.

use crate::kernels::{look_up_all, rounded};
use crate::race_cell::RaceCell;

const MAX_DENOMINATOR: u32 = 256;
const COUNT: usize = 19_948;

/// The greatest denominators that the encoder chooses among. A lower one keeps noise from making a fraction look complex.
pub(super) const LIMITS: [u32; 4] = [1, 16, 48, MAX_DENOMINATOR];

/// By number, a numerator in the low byte and a denominator less one in the high byte.
pub(super) fn fractions() -> &'static [u16] {
    static FRACTIONS: RaceCell<Vec<u16>> = RaceCell::new();
    FRACTIONS.get_or_init(|| {
        let mut fractions = vec![0; COUNT];
        for (number, numerator, denominator) in numbered(MAX_DENOMINATOR) {
            fractions[usize::from(number)] = ((denominator - 1) << 8 | numerator) as u16;
        }
        fractions
    })
}

/// The fractions with denominators up to `limit`, in ascending order: Farey's sequence.
fn ascending(limit: u32) -> impl Iterator<Item = (u32, u32)> {
    let next = move |&((a, b), (c, d)): &((u32, u32), (u32, u32))| {
        let times = (limit + b) / d;
        (c < d).then(|| ((c, d), (times * c - a, times * d - b)))
    };
    std::iter::successors(Some(((0, 1), (1, limit))), next).map(|pair| pair.0)
}

/// The same, each after its number.
fn numbered(limit: u32) -> impl Iterator<Item = (u16, u32, u32)> {
    let mut next = vec![0u16; limit as usize + 2];
    ascending(limit).for_each(|(_, denominator)| next[denominator as usize + 1] += 1);
    next.iter_mut().fold(0, |sum, count| (*count += sum, *count).1);
    ascending(limit).map(move |(numerator, denominator)| {
        next[denominator as usize] += 1;
        (next[denominator as usize] - 1, numerator, denominator)
    })
}

/// Finds the nearest fraction within a limit, by a table with a cell for each gap between the closest two.
#[derive(Clone, Copy)]
pub(super) struct Finder {
    /// The number of the fraction nearest to the middle of each cell.
    cells: &'static [u16],
    per_unit: f64,
    /// How far below a whole its first cell starts.
    lead: f64,
}

impl Finder {
    /// For the limit at `index` in [`LIMITS`].
    pub(super) fn new(index: usize) -> Self {
        static CELLS: [RaceCell<Vec<u16>>; LIMITS.len()] = [const { RaceCell::new() }; LIMITS.len()];
        let limit = LIMITS[index];
        let (per_unit, lead) = (f64::from(limit * limit), 0.5 / f64::from(limit));
        let cells = CELLS[index].get_or_init(|| {
            let values = numbered(limit).map(|(number, above, below)| (number, f64::from(above) / f64::from(below)));
            let (mut cells, mut last) = (Vec::new(), (0, 0.0));
            for next in values.skip(1) {
                cells.resize((((last.1 + next.1) / 2.0 + lead) * per_unit + 0.5) as usize, last.0);
                last = next;
            }
            cells.resize(per_unit as usize, last.0);
            cells
        });
        Self { cells, per_unit, lead }
    }

    /// The whole part of a number within 32 bits.
    #[inline(always)]
    pub(super) fn whole(self, number: f64) -> u64 {
        rounded((number + self.lead).floor())
    }

    /// The cell of the rest.
    #[inline(always)]
    pub(super) fn cell(self, number: f64) -> u64 {
        let number = number + self.lead;
        rounded(((number - number.floor()) * self.per_unit).floor())
    }

    /// The number of the fraction of each cell.
    pub(super) fn number_all(self, cells: &mut [u64], numbers: &mut [u64]) {
        look_up_all(self.cells, cells, numbers);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fraction_is_found_under_each_limit_that_allows_it() {
        assert_eq!(fractions()[..6], [0x000, 0x101, 0x201, 0x202, 0x301, 0x303]);
        assert_eq!(numbered(MAX_DENOMINATOR).count(), COUNT);
        for (index, limit) in LIMITS.into_iter().enumerate() {
            for (number, numerator, denominator) in numbered(limit) {
                assert_eq!(fractions()[usize::from(number)], ((denominator - 1) << 8 | numerator) as u16);
                let (finder, value) = (Finder::new(index), f64::from(numerator) / f64::from(denominator) - 7.0);
                let mut found = [0];
                finder.number_all(&mut [finder.cell(value)], &mut found);
                assert_eq!((finder.whole(value) as i64, found), (-7, [number.into()]));
            }
        }
    }
}
