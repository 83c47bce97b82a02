//! Which inputs a codec is given. What it accepts decides what comes next, so a narrow codec is tested as hard as any.

use std::iter::repeat_n;

use super::exam::{Depth, Subject};
use super::failure::Failure;
use super::item::{Family, Input, Item, pairings};
use super::numbers::{FLOAT_HINTS, HINTS};
use crate::limits::MAX_ROWS;
use crate::{Hint, Preset, Registry, Selector, Writer};

const PRESETS: [Preset; 2] = [Preset::Fast, Preset::Small];
/// A family's first input has the first of these lengths that the codec accepts.
const FIRST_LENGTHS: [usize; 6] = [6, 40, 256, 1024, 4096, 1];
/// Its second has one of these.
const SECOND_LENGTHS: [usize; 6] = [300, 1025, 513, 700, 257, 1023];
/// Lengths on both sides of each power of two are tried up to here.
const LONGEST_BLOCK: usize = 1 << 13;
/// The rows of a table's usual chunk.
const FULL: usize = 1 << 16;
/// An author's sample is not stretched beyond this many bytes.
const MOST_BYTES: usize = 1 << 26;
/// How many of the families that suit a codec best are tried in depth.
const FAVOURITES: usize = 2;

/// A family of which the codec has taken some rows.
pub(super) struct Accepted<T> {
    family: Family<T>,
    /// The shortest input that it took.
    base: Vec<T>,
    /// The codec's size over that of the built-in codecs: the lower, the more this is what it was written for.
    ratio: f64,
    /// The longest input to make of it.
    most_rows: usize,
}

/// Tries an author's sample as it is, and returns it as a family unless the codec declines it.
pub(super) fn own<T: Item>(
    subject: &Subject,
    number: usize,
    values: &[T],
    hint: Hint,
) -> Result<Option<Accepted<T>>, Failure> {
    if values.is_empty() {
        return Ok(None);
    }
    crate::error::within("the number of rows in a sample", values.len(), MAX_ROWS)?;
    let source = values.to_vec();
    let rows = Box::new(move |len| repeated(&source, len));
    let family = Family { name: format!("sample {number}"), hint, rows };
    let (trial, mut is_accepted) = (Trial { subject, family: &family }, false);
    for preset in PRESETS {
        is_accepted |= trial.judge(values, preset, Depth::AllDamage, "")?.is_some();
    }
    let base = trial.shortest(Preset::Fast, values.len())?.unwrap_or_else(|| values.to_vec());
    let most_rows = MOST_BYTES / values.iter().map(T::weight).max().unwrap_or(1);
    Ok(is_accepted.then_some(Accepted { family, base, ratio: 0.0, most_rows }))
}

/// Runs everything for one kind of value, and says whether the codec accepted anything.
pub(super) fn run<T: Item>(subject: &Subject, mut accepted: Vec<Accepted<T>>) -> Result<bool, Failure> {
    let own_count = accepted.len();
    for (number, family) in T::families().into_iter().enumerate() {
        accepted.extend(survey(subject, family, number)?);
    }
    let trial = |index: usize| Trial { subject, family: &accepted[index].family };
    let first = accepted.first().map(|it| (Input { values: &it.base, hint: it.family.hint, preset: Preset::Fast }, it));
    let earlier = first.as_ref().map(|(input, _)| subject.encode(input));

    let mut has_run = !accepted.is_empty();
    for (number, (name, values, hint)) in T::limits().into_iter().enumerate() {
        let is_short = values.len() <= 2 || values.iter().map(T::weight).sum::<usize>() > FULL;
        let input = Input { values: &values, hint, preset: preset_for(number / 3) };
        let depth = if is_short { Depth::RoundTrip } else { Depth::Operations };
        has_run |= subject.judge(&input, depth, &|| name.clone())?.is_some();
    }
    for (index, Accepted { base, .. }) in accepted.iter().enumerate() {
        trial(index).near_misses(base, index)?;
    }

    // The first family is the most varied, and the author's samples come before it.
    let mut by_ratio = Vec::from_iter(own_count + 1..accepted.len());
    by_ratio.sort_by(|&a, &b| accepted[a].ratio.total_cmp(&accepted[b].ratio));
    let favourites =
        Vec::from_iter((0..accepted.len().min(own_count + 1)).chain(by_ratio.into_iter().take(FAVOURITES)));
    for &index in &favourites {
        trial(index).strays(&accepted[index].base)?;
    }
    let allowing = |len: usize| Vec::from_iter(favourites.iter().copied().filter(|&it| accepted[it].most_rows >= len));
    for index in allowing(LONGEST_BLOCK) {
        trial(index).lengths(index)?;
        trial(index).orders()?;
    }
    for (index, Accepted { base, .. }) in accepted.iter().enumerate() {
        trial(index).damage(base, index, favourites.contains(&index))?;
    }
    for index in allowing(FULL) {
        trial(index).full_chunks(index == 0)?;
    }
    // A count of outliers, or of the bytes in a block, overflows only in the kind that has many.
    for index in (0..accepted.len()).filter(|&index| accepted[index].most_rows > LONGEST_BLOCK) {
        trial(index).judge(&trial(index).rows(LONGEST_BLOCK), Preset::Fast, Depth::RoundTrip, "")?;
    }
    for &index in &favourites {
        trial(index).threads(&accepted[index].base)?;
    }
    // A codec may have a way of its own for each float.
    for hint in FLOAT_HINTS {
        if let Some(index) = accepted.iter().position(|it| it.family.hint == hint) {
            trial(index).judge(&trial(index).rows(FULL + 3), Preset::Fast, Depth::RoundTrip, "")?;
        }
    }
    // A codec that needs values to repeat declines the most varied family as it is, and yet may meet as many values.
    let varied = T::families().swap_remove(0);
    if has_run && accepted.iter().all(|it| it.family.name != varied.name) {
        let trial = Trial { subject, family: &varied };
        trial.orders()?;
        trial.many_distinct()?;
    }
    for (index, depth) in allowing(MAX_ROWS).into_iter().zip([Depth::Operations, Depth::RoundTrip]) {
        trial(index).longest_chunks(depth)?;
    }

    // A codec that keeps anything from one input to the next has had every chance to.
    if let (Some((input, Accepted { family, .. })), Some(earlier)) = (first, earlier) {
        earlier.and_then(|earlier| subject.revisit(&input, earlier.as_ref())).map_err(|fault| {
            let origin = format!("{}, before and after all the other inputs", family.name);
            Failure::new(&subject.codec, &fault, T::sample(input.values, input.hint), &origin)
        })?;
    }
    Ok(has_run)
}

/// Mostly `fast`, which is quicker to test.
fn preset_for(number: usize) -> Preset {
    if number % 3 == 2 { Preset::Small } else { Preset::Fast }
}

fn survey<T: Item>(subject: &Subject, family: Family<T>, number: usize) -> Result<Option<Accepted<T>>, Failure> {
    let trial = Trial { subject, family: &family };
    let base = match trial.shortest(Preset::Small, MAX_ROWS)? {
        Some(base) => Some(base),
        None => trial.shortest(Preset::Fast, MAX_ROWS)?,
    };
    let Some(base) = base else { return Ok(None) };
    let values = (family.rows)(SECOND_LENGTHS[number % SECOND_LENGTHS.len()]);
    let (size, measured) = match trial.judge(&values, Preset::Fast, Depth::Operations, "")? {
        Some(size) => (Some(size), &values),
        None => (trial.judge(&base, Preset::Fast, Depth::Operations, "")?, &base),
    };
    let builtin = Registry::default();
    let mut rival = Writer::new(Selector::new(&builtin, Preset::Fast, &[]));
    T::encode(&Input { values: measured, hint: family.hint, preset: Preset::Fast }, None, &mut rival)?;
    let ratio = size.map_or(f64::INFINITY, |size| size as f64 / rival.len() as f64);
    Ok(Some(Accepted { family, base, ratio, most_rows: MAX_ROWS }))
}

/// A codec, and the family that its inputs are made from.
struct Trial<'a, T> {
    subject: &'a Subject,
    family: &'a Family<T>,
}

impl<T: Item> Trial<'_, T> {
    fn rows(&self, len: usize) -> Vec<T> {
        (self.family.rows)(len)
    }

    /// `how` says what was done to the family's rows.
    fn judge(&self, values: &[T], preset: Preset, depth: Depth, how: &str) -> Result<Option<usize>, Failure> {
        let input = Input { values, hint: self.family.hint, preset };
        self.subject.judge(&input, depth, &|| format!("{}{how}", self.family.name))
    }

    /// The first short input, of fewer than `limit` rows, that the codec accepts.
    fn shortest(&self, preset: Preset, limit: usize) -> Result<Option<Vec<T>>, Failure> {
        for len in FIRST_LENGTHS.into_iter().take_while(|&len| len < limit) {
            let values = self.rows(len);
            let depth = if len < 100 { Depth::Operations } else { Depth::RoundTrip };
            if self.judge(&values, preset, depth, "")?.is_some() {
                return Ok(Some(values));
            }
        }
        Ok(None)
    }

    /// Puts each of `strangers` among `base` by itself: together, one that is declined would hide the others.
    fn plant(&self, base: &[T], strangers: Vec<T>, number: usize) -> Result<(), Failure> {
        let mut values = base.to_vec();
        for (stranger, turn) in strangers.into_iter().zip(number..) {
            let mut rows = [base.len() - 1, 0, base.len() / 2];
            rows.rotate_left(turn % 3);
            // A codec for sorted values takes it at one end only.
            for row in rows {
                values[row] = stranger.clone();
                let size = self.judge(&values, preset_for(turn / 3), Depth::RoundTrip, ", with one value changed")?;
                values[row] = base[row].clone();
                if size.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// One value is changed to something near another, or to an edge of its type.
    fn near_misses(&self, base: &[T], number: usize) -> Result<(), Failure> {
        let model = &base[1.min(base.len() - 1)];
        self.plant(base, model.variants(self.family.hint), number)?;
        if T::HAS_HINTS {
            self.plant(base, T::edges(self.family.hint), number)?;
            // Any words must survive under any hint.
            for hint in HINTS.into_iter().filter(|&hint| hint != self.family.hint) {
                let input = Input { values: base, hint, preset: preset_for(number) };
                self.subject
                    .judge(&input, Depth::RoundTrip, &|| format!("{}, under another hint", self.family.name))?;
            }
        }
        Ok(())
    }

    /// Values further from the family, and every value changed in the same way.
    fn strays(&self, base: &[T]) -> Result<(), Failure> {
        let hint = self.family.hint;
        self.plant(base, base[1.min(base.len() - 1)].sweep(), 0)?;
        self.plant(base, T::edges(hint), 1)?;
        let variants = Vec::from_iter(base.iter().map(|value| value.variants(hint)));
        for way in 0..variants[0].len() {
            for values in pairings(&base[0], &variants[0][way]) {
                self.judge(&values, preset_for(way + 1), Depth::RoundTrip, ", as two values that are nearly equal")?;
            }
            let values = Vec::from_iter(variants.iter().map(|variants| variants[way].clone()));
            self.judge(&values, preset_for(way), Depth::Operations, ", with every value changed")?;
        }
        Ok(())
    }

    fn lengths(&self, number: usize) -> Result<(), Failure> {
        let borders = (7..=LONGEST_BLOCK.ilog2()).map(|log| 1 << log).chain([100, 1000]);
        let lengths = (1..=66).chain(borders.flat_map(|border| [border - 1, border, border + 1]));
        for (len, turn) in lengths.zip(number..) {
            let depth =
                if matches!(len, 1..=3 | 63..=65 | 128 | 1024 | 4097) { Depth::Operations } else { Depth::RoundTrip };
            self.judge(&self.rows(len), preset_for(turn / 2), depth, "")?;
        }
        Ok(())
    }

    fn distinct(&self, len: usize) -> Vec<T> {
        let mut values = self.rows(len);
        values.sort();
        values.dedup();
        values
    }

    /// The family's values sorted, in runs, far apart among a filler, and with a given number of distinct ones.
    fn orders(&self) -> Result<(), Failure> {
        let distinct = self.distinct(600);
        let spans = [1, 2, 3, 15, 16, 17, 63, 64, 65, 1, 127, 128, 129, 255, 256, 257, 1];
        let inputs = [
            (", sorted", distinct.clone()),
            (", sorted downwards", distinct.iter().rev().cloned().collect()),
            (", in runs", in_runs(&distinct, &spans)),
            (", far apart among a filler", among_filler(&distinct, &spans)),
        ];
        for (turn, (how, values)) in inputs.into_iter().enumerate() {
            self.judge(&values, preset_for(turn), Depth::Operations, how)?;
        }
        for count in [1, 2, 3, 4, 5, 16, 17, 128, 129, 255, 256, 257].into_iter().filter(|&it| it <= distinct.len()) {
            let (how, preset) = (format!(", with {count} distinct values"), preset_for(count));
            // A dictionary may decline until its entries repeat often.
            for len in [3, 30].map(|repeats| (repeats * count).next_multiple_of(64)) {
                if self.judge(&repeated(&distinct[..count], len), preset, Depth::Operations, &how)?.is_some() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn damage(&self, base: &[T], number: usize, is_favourite: bool) -> Result<(), Failure> {
        let depth = if is_favourite { Depth::AllDamage } else { Depth::SomeDamage };
        if self.judge(&self.rows(150), preset_for(number), depth, "")?.is_none() || is_favourite {
            self.judge(base, preset_for(number + 1), depth, "")?;
        }
        Ok(())
    }

    /// This is not shrunk, since it need not fail every time.
    fn threads(&self, base: &[T]) -> Result<(), Failure> {
        let (values, hint) = (self.rows(SECOND_LENGTHS[0]), self.family.hint);
        for values in [&values[..], base] {
            self.subject.read_at_once(&Input { values, hint, preset: Preset::Fast }).map_err(|fault| {
                Failure::new(&self.subject.codec, &fault, T::sample(values, hint), &self.family.name)
            })?;
        }
        Ok(())
    }

    fn many_distinct(&self) -> Result<(), Failure> {
        let values = repeated(&self.rows(FULL + 3), 4 * (FULL + 3));
        self.judge(&values, Preset::Fast, Depth::RoundTrip, ", each four times").map(drop)
    }

    fn full_chunks(&self, is_first: bool) -> Result<(), Failure> {
        let mut values = self.rows(FULL + 3);
        if self.judge(&values, Preset::Fast, Depth::Operations, "")?.is_none() {
            self.many_distinct()?;
            values = repeated(&self.rows(200), FULL + 3);
            self.judge(&values, Preset::Fast, Depth::Operations, ", repeated")?;
        }
        self.judge(&values[..FULL], if is_first { Preset::Small } else { Preset::Fast }, Depth::RoundTrip, "")?;
        if is_first {
            for len in [10_000, FULL / 4 + 1, FULL / 2, FULL - 1] {
                self.judge(&values[..len], Preset::Fast, Depth::RoundTrip, "")?;
            }
        }

        // A codec that looks only at a sample, or at the first rows, does not see these.
        values.truncate(5000);
        let hint = self.family.hint;
        for (stranger, turn) in values[0].variants(hint).into_iter().chain(T::edges(hint)).step_by(11).zip(0..) {
            let row = [4999, 4321][turn % 2];
            let usual = std::mem::replace(&mut values[row], stranger);
            self.judge(&values, Preset::Fast, Depth::RoundTrip, ", with one late value changed")?;
            values[row] = usual;
        }
        Ok(())
    }

    /// These have few distinct values where they can, since a plain dictionary may search its entries for each row.
    fn longest_chunks(&self, depth: Depth) -> Result<(), Failure> {
        let distinct = self.distinct(60);
        let mut values = in_runs(&distinct, &[1, FULL + 1, 2, FULL, FULL - 1, 1]);
        let varied = self.rows(61).into_iter().cycle();
        let runs_len = values.len();
        values.extend(varied.take(MAX_ROWS - runs_len));
        if self.judge(&values, Preset::Fast, depth, ", in long runs and then repeated")?.is_some() {
            return Ok(());
        }
        self.judge(&values[..runs_len], Preset::Fast, Depth::RoundTrip, ", in long runs")?;
        let sparse = among_filler(&distinct, &[FULL + 1, 2, FULL, MAX_ROWS - 2 * FULL - 3]);
        self.judge(&sparse, Preset::Fast, Depth::RoundTrip, ", very far apart among a filler")?;
        self.judge(&self.rows(MAX_ROWS), Preset::Fast, Depth::RoundTrip, "").map(drop)
    }
}

fn repeated<T: Clone>(values: &[T], len: usize) -> Vec<T> {
    values.iter().cycle().take(len).cloned().collect()
}

fn in_runs<T: Clone>(distinct: &[T], spans: &[usize]) -> Vec<T> {
    distinct.iter().cycle().zip(spans).flat_map(|(value, &span)| repeat_n(value.clone(), span)).collect()
}

/// Each span is the first value but for its last row.
fn among_filler<T: Clone>(distinct: &[T], spans: &[usize]) -> Vec<T> {
    let stretch = |(value, &span): (&T, &usize)| repeat_n(distinct[0].clone(), span - 1).chain([value.clone()]);
    distinct.iter().rev().cycle().zip(spans).flat_map(stretch).collect()
}
