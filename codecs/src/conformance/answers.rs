//! Holds what a node says of its rows without decoding them to what comparing and adding the plain values gives.
//!
//! Every question is put before any answer is judged, so that damaged bytes meet them all.

use std::ops::Range;

use super::failure::{Fault, attempt, worst};
use super::item::{Input, Item, decode_as};
use super::numbers::{FLOAT_HINTS, float};
use super::shapes::Dice;
use super::text;
use crate::ask::{Number, StringTest, Totals, WordTest};
use crate::kernels::{Word, low_mask, ones};
use crate::{Hint, Result};

const EDGE_FLOATS: [f64; 10] =
    [0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, 5e-324, -5e-324, 1e-42];

fn mask_of(len: usize, mut passes: impl FnMut(usize) -> bool) -> Vec<u64> {
    let mut mask = vec![0; len.div_ceil(64)];
    (0..len).filter(|&row| passes(row)).for_each(|row| mask[row / 64] |= 1 << (row % 64));
    mask
}

/// Some rows of a stream, and the values that it must hold.
pub(super) struct Asked<'a, T: Item> {
    pub(super) stream: &'a T::Stream,
    pub(super) bytes: &'a [u8],
    pub(super) rows: Range<usize>,
    pub(super) input: &'a Input<'a, T>,
}

impl<T: Item> Asked<'_, T> {
    fn values(&self) -> &[T] {
        &self.input.values[self.rows.clone()]
    }

    fn fault_at(&self, index: usize, operation: &'static str, problem: &str) -> Fault {
        let shown = self.values()[index].show(self.input.hint);
        Fault::new(operation, format!("{shown} {problem}")).at(self.rows.start + index)
    }

    /// Compares the mask that `test` gives with `passes` of each value.
    fn same_rows(
        &self,
        test: impl FnOnce() -> Result<Vec<u64>>,
        passes: impl Fn(&T) -> bool,
        describe: impl FnOnce() -> String,
    ) -> Result<(), Fault> {
        let compared = attempt("test", test).and_then(|found| {
            let is_found = |index: usize| found[index / 64] >> (index % 64) & 1 == 1;
            match self.values().iter().enumerate().position(|(index, value)| passes(value) != is_found(index)) {
                Some(index) if is_found(index) => Err(self.fault_at(index, "test", "is expected to fail, and passes")),
                Some(index) => Err(self.fault_at(index, "test", "is expected to pass, and fails")),
                None => Ok(()),
            }
        });
        compared.map_err(|fault| fault.noting(format_args!("testing rows {:?} for {}", self.rows, describe())))
    }
}

impl Asked<'_, u64> {
    pub(super) fn of_words(&self, dice: &mut Dice) -> Result<(), Fault> {
        // Mostly the whole word, or the float that was hinted.
        let bits = dice.pick(&[64, 64, 64, 32, 16, 8]);
        let is_hinted = self.input.hint != Hint::Integer && dice.below(4) > 0;
        let hint = if is_hinted { self.input.hint } else { dice.pick(&FLOAT_HINTS) };
        let (count, is_set) = (dice.pick(&[1, 1, 2, 3, 20]), dice.below(2) == 0);
        let one_in = dice.pick(&[1, 1, 2, 9, 200]);
        let mask = mask_of(self.rows.len(), |_| dice.below(one_in) == 0);
        let wanted = (one_in > 1).then_some(&mask[..]);
        let kept = Vec::from_iter(ones(&mask).map(|index| self.values()[index]));
        worst([
            dice.pick(&[Self::low_bits::<u8>, Self::low_bits::<u16>, Self::low_bits::<u32>])(self),
            self.bounds(),
            self.test_integers(bits, count, is_set, dice),
            self.test_floats(hint, count, is_set, dice),
            self.total_integers(dice.pick(&[Number::Signed, Number::Signed, Number::Unsigned])(bits), wanted, &kept),
            self.total_floats(hint, wanted, &kept),
            self.long_totals(),
        ])
    }

    /// A sum of narrow words outgrows a narrow accumulator only in a long chunk.
    fn long_totals(&self) -> Result<(), Fault> {
        let all = Self { rows: 0..self.input.values.len(), ..*self };
        let widths = if all.rows.len() > u16::MAX.into() { &[8, 16, 32][..] } else { &[] };
        widths.iter().try_for_each(|&bits| all.total_integers(Number::Unsigned(bits), None, all.values()))
    }

    fn low_bits<W: Word>(&self) -> Result<(), Fault> {
        let found = attempt("decode", || decode_as::<W>(self.stream, self.bytes, self.rows.clone()));
        let compared = found.and_then(|found| {
            let wrong = found.iter().zip(self.values()).position(|(&found, &word)| found != W::low(word));
            wrong.map_or(Ok(()), |index| {
                let (expected, found): (u64, u64) = (W::low(self.values()[index]).into(), found[index].into());
                let detail = format!("the low bits of a range differ: expected {expected:#x}, found {found:#x}");
                Err(Fault::new("decode", detail).at(self.rows.start + index))
            })
        });
        compared.map_err(|fault| fault.noting(format_args!("decoding rows {:?} to {} bits", self.rows, W::BITS)))
    }

    fn bounds(&self) -> Result<(), Fault> {
        let bounds = attempt("bounds", || Ok(self.stream.bounds(self.rows.clone())))?;
        let (low, high, rows) = (bounds.low, bounds.high, &self.rows);
        match self.values().iter().position(|&word| !(low..=high).contains(&(word as i64))) {
            Some(index) => {
                Err(self.fault_at(index, "bounds", &format!("lies outside {low}..={high}, of rows {rows:?}")))
            }
            None => Ok(()),
        }
    }

    fn test_integers(&self, bits: u32, count: usize, is_set: bool, dice: &mut Dice) -> Result<(), Fault> {
        let last = low_mask(bits);
        let pick = |dice: &mut Dice| match dice.below(8) {
            0 => dice.pick(&[0, last, last / 2, last / 2 + 1]),
            _ => dice.pick(self.input.values).wrapping_add(dice.pick(&[0, 0, 1, u64::MAX])),
        };
        let range = |dice: &mut Dice| match pick(dice) {
            low if is_set => (low, low),
            low if count > 3 => (low, low.wrapping_add(dice.roll() % 9)),
            low => (low, pick(dice)),
        };
        let ranges: Vec<(u64, u64)> = (0..count).map(|_| range(dice)).collect();
        let holds =
            |word: u64, &(low, high): &(u64, u64)| word.wrapping_sub(low) & last <= high.wrapping_sub(low) & last;
        let (test, is_negated) = (WordTest::new(bits, ranges.iter().copied()), dice.below(4) == 0);
        let test = if is_negated { test.negated() } else { test };
        self.same_rows(
            || self.stream.test(self.bytes, self.rows.clone(), &test),
            |&word| ranges.iter().any(|range| holds(word, range)) != is_negated,
            || format!("the low {bits} bits in the hexadecimal ranges {:x?}", test.ranges()),
        )
    }

    fn test_floats(&self, hint: Hint, count: usize, is_set: bool, dice: &mut Dice) -> Result<(), Fault> {
        let pick = |dice: &mut Dice| match (dice.below(6), float(dice.pick(self.input.values), hint)) {
            (0 | 1, _) => dice.pick(&EDGE_FLOATS),
            (2, value) => dice.pick(&[value.next_up(), value.next_down()]),
            (_, value) => value,
        };
        let range = |dice: &mut Dice| match (pick(dice), pick(dice)) {
            (point, _) if is_set => (point, point),
            (low, high) if high < low && dice.below(8) > 0 => (high, low),
            ends => ends,
        };
        let ranges: Vec<(f64, f64)> = (0..count).map(|_| range(dice)).collect();
        let test = Number::float(hint).and_then(|number| WordTest::floats(number, ranges.iter().copied()));
        let Some(test) = test else { return Ok(()) };
        self.same_rows(
            || self.stream.test(self.bytes, self.rows.clone(), &test),
            |&word| ranges.iter().any(|&(low, high)| (low..=high).contains(&float(word, hint))),
            || format!("{hint:?} in the ranges {ranges:?}"),
        )
    }

    fn total_integers(&self, number: Number, wanted: Option<&[u64]>, kept: &[u64]) -> Result<(), Fault> {
        let unused = 64 - number.bits();
        let integer = |&word: &u64| match number {
            Number::Signed(_) => i128::from((word << unused) as i64 >> unused),
            _ => i128::from(word << unused >> unused),
        };
        let integers = || kept.iter().map(integer);
        let expected = Totals { extremes: integers().min().zip(integers().max()), sum: integers().sum() };
        self.same_totals(number, wanted, |found| {
            (found != expected).then(|| format!("totals of integers differ: expected {expected:?}, found {found:?}"))
        })
    }

    fn total_floats(&self, hint: Hint, wanted: Option<&[u64]>, kept: &[u64]) -> Result<(), Fault> {
        let Some(number) = Number::float(hint) else { return Ok(()) };
        let floats = || kept.iter().map(|&word| float(word, hint)).filter(|value| !value.is_nan());
        let expected = floats().min_by(f64::total_cmp).zip(floats().max_by(f64::total_cmp));
        let bits = |ends: Option<(f64, f64)>| ends.map(|(low, high)| (low.to_bits(), high.to_bits()));
        self.same_totals(number, wanted, |totals| {
            let found =
                totals.extremes.map(|ends| (float(number.word(ends.0), hint), float(number.word(ends.1), hint)));
            (bits(found) != bits(expected))
                .then(|| format!("extremes of floats differ: expected {expected:?}, found {found:?}"))
        })
    }

    fn same_totals(
        &self,
        number: Number,
        wanted: Option<&[u64]>,
        difference: impl FnOnce(Totals) -> Option<String>,
    ) -> Result<(), Fault> {
        let found = attempt("totals", || self.stream.totals(self.bytes, self.rows.clone(), wanted, number));
        let compared = found.and_then(|found| difference(found).map_or(Ok(()), |it| Err(Fault::new("totals", it))));
        let which = if wanted.is_some() { "the wanted ones of rows" } else { "rows" };
        compared.map_err(|fault| fault.noting(format_args!("for {which} {:?} as {number:?}", self.rows)))
    }
}

impl Asked<'_, Vec<u8>> {
    pub(super) fn of_strings(&self, dice: &mut Dice) -> Result<(), Fault> {
        let count = dice.pick(&[0, 1, 1, 1, 3, 40]);
        let mut pick = || {
            let mut string = dice.pick(self.input.values);
            match dice.below(8) {
                0 | 1 => string.truncate(dice.below(string.len() + 1)),
                2 => string.push(dice.pick(&[0, b'1', 0xff])),
                3 => string = dice.pick(&text::variants(&string)),
                _ => {}
            }
            string
        };
        let mut points: Vec<Vec<u8>> = (0..count).map(|_| pick()).collect();
        points.sort();
        let (low, high, prefix) = (pick(), Some(pick()).filter(|high| high.len() % 4 > 0), pick());
        let start = &prefix[..prefix.len() / 2];
        let is_odd = |string: &[u8]| string.iter().fold(0, |parity, byte| parity ^ byte) & 1 == 1;
        let ask = |test: StringTest<'_>| self.stream.test(self.bytes, self.rows.clone(), &test);
        worst([
            self.same_rows(
                || ask(StringTest::Set(&points)),
                |string| points.binary_search(string).is_ok(),
                || format!("any of [{}]", Vec::from_iter(points.iter().map(|point| text::show(point))).join(", ")),
            ),
            self.same_rows(
                || ask(StringTest::Range(&low, high.as_deref())),
                |string| low <= *string && high.as_ref().is_none_or(|high| string < high),
                || format!("the range {}..{}", text::show(&low), high.as_deref().map(text::show).unwrap_or_default()),
            ),
            self.same_rows(
                || ask(StringTest::Prefix(&prefix)),
                |string| string.starts_with(&prefix),
                || format!("the prefix {}", text::show(&prefix)),
            ),
            self.same_rows(
                || ask(StringTest::Function(start, &is_odd)),
                |string| string.starts_with(start) && is_odd(string),
                || format!("a function of the strings that start with {}", text::show(start)),
            ),
        ])
    }
}
