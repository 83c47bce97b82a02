//! A filter that has been read against a table, and its evaluation on one row group.

use bitvec::prelude::*;

use super::Join;
use super::computed::Computed;
use super::matcher::Matcher;
use super::tested::Tested;
use crate::frame::Stats;
use crate::frame::group::GroupRead;
use crate::frame::stats::Bounds;
use crate::vector::Rows;
use crate::{DType, Result};

/// Candidates that are fewer than one in this many rows are decoded one by one, rather than as a range.
const SPARSE: usize = 32;

/// The rows for which a filter is true. `not` has been pushed down to the tests, so "unknown" can count as false.
pub(in crate::frame) enum Predicate {
    Join(Join, Vec<Predicate>),
    Null {
        column: usize,
        negated: bool,
    },
    Test {
        column: usize,
        test: Matcher,
        negated: bool,
        /// Whether another engine might read the literals differently.
        engines_differ: bool,
    },
    Computed(Box<Computed>),
}

impl Predicate {
    /// Whether statistics leave room for a row that matches. With `is_hint`, also as another engine would judge it.
    pub(in crate::frame) fn may_match(&self, reader: &GroupRead<'_>, is_hint: bool) -> Result<bool> {
        match self {
            Self::Join(join, parts) => {
                // One part that may match settles an `or`, and one that cannot settles an `and`.
                let settling = *join == Join::Or;
                for part in parts {
                    if part.may_match(reader, is_hint)? == settling {
                        return Ok(settling);
                    }
                }
                Ok(!settling)
            }
            Self::Computed(_) => Ok(true),
            Self::Test { column, engines_differ, .. } if is_hint => reader.with_piece(*column, |piece| {
                let mut stats = piece.stats().clone();
                if let (DType::F32, Bounds::Floats(min, max)) = (piece.dtype(), &mut stats.bounds) {
                    // The engine may not round its literal.
                    (*min, *max) = (min.next_down(), max.next_up());
                }
                Ok(*engines_differ || stats.nan_count > 0 || self.outcomes(&stats).0)
            }),
            Self::Null { column, .. } | Self::Test { column, .. } => {
                reader.with_stats(*column, |stats| self.outcomes(stats).0)
            }
        }
    }

    /// Whether some row may match, and whether some may not, given the statistics of this predicate's one column.
    fn outcomes(&self, stats: &Stats) -> (bool, bool) {
        let has_na = stats.na_count > 0;
        let signed = |(pass, fail), negated: &bool| if *negated { (fail, pass) } else { (pass, fail) };
        match self {
            Self::Null { negated, .. } => {
                signed((has_na, stats.nan_count > 0 || stats.bounds != Bounds::Empty), negated)
            }
            Self::Test { test, negated, .. } => {
                let (some, not_all) = signed(test.outcomes(stats), negated);
                (some, not_all || has_na)
            }
            Self::Join(..) | Self::Computed(_) => (true, true),
        }
    }

    /// Those of the candidate rows that match. Masks are aligned, with their spare bits clear.
    pub(in crate::frame) fn matching(
        &self,
        reader: &GroupRead<'_>,
        mut candidates: BitVec<u64>,
    ) -> Result<BitVec<u64>> {
        if candidates.not_any() {
            return Ok(candidates);
        }
        match self {
            Self::Join(Join::And, parts) => parts.iter().try_fold(candidates, |left, part| part.matching(reader, left)),
            Self::Join(Join::Or, parts) => {
                let mut unmatched = candidates.clone();
                for part in parts {
                    let matched = part.matching(reader, unmatched.clone())?;
                    clear(unmatched.as_raw_mut_slice(), matched.as_raw_slice());
                }
                clear(candidates.as_raw_mut_slice(), unmatched.as_raw_slice());
                Ok(candidates)
            }
            Self::Computed(computed) => {
                let test = |rows: &Rows<'_>| Ok(true_rows(computed.test(reader, rows)?, computed.negated));
                if computed.has_arithmetic() { refine_exactly(candidates, test) } else { refine(candidates, test) }
            }
            Self::Null { column, negated } | Self::Test { column, negated, .. } => {
                let known = |stats: &Stats| if reader.skipping { self.outcomes(stats) } else { (true, true) };
                match reader.with_stats(*column, known)? {
                    (false, _) => Ok(BitVec::repeat(false, candidates.len())),
                    (_, false) => Ok(candidates),
                    _ => refine(candidates, |rows| {
                        let tested = match self {
                            Self::Test { test, .. } => reader.test(*column, test, rows)?,
                            _ => is_null(reader.na(*column, rows)?, rows.len()),
                        };
                        Ok(true_rows(tested, *negated))
                    }),
                }
            }
        }
    }
}

/// `is null`, which is never unknown, of `len` rows with this NA mask.
pub(super) fn is_null(na: Option<Vec<u64>>, len: usize) -> Tested {
    Tested { passed: na.unwrap_or_else(|| vec![0; len.div_ceil(64)]), na: None }
}

/// The bits of the rows in which a test, or its negation, is true.
fn true_rows(Tested { mut passed, na }: Tested, negated: bool) -> Vec<u64> {
    if negated {
        passed.iter_mut().for_each(|word| *word = !*word);
    }
    clear(&mut passed, &na.unwrap_or_default());
    passed
}

fn clear(words: &mut [u64], unwanted: &[u64]) {
    words.iter_mut().zip(unwanted).for_each(|(word, unwanted)| *word &= !unwanted);
}

/// Keeps the candidates that pass. `test` is given rows that include them all, and returns a bit for each.
fn refine(mut candidates: BitVec<u64>, test: impl FnOnce(&Rows<'_>) -> Result<Vec<u64>>) -> Result<BitVec<u64>> {
    let start = candidates.first_one().unwrap_or(0) / 64 * 64;
    let end = candidates.last_one().map_or(0, |last| last + 1);
    if candidates.count_ones() * SPARSE < end - start {
        return refine_exactly(candidates, test);
    }
    let passed = test(&Rows::Range(start..end))?;
    candidates.as_raw_mut_slice()[start / 64..].iter_mut().zip(passed).for_each(|(word, passed)| *word &= passed);
    Ok(candidates)
}

/// As [`refine`], where `test` is given the candidates and no other row.
fn refine_exactly(
    mut candidates: BitVec<u64>,
    test: impl FnOnce(&Rows<'_>) -> Result<Vec<u64>>,
) -> Result<BitVec<u64>> {
    let rows = Rows::of_mask(&candidates);
    let passed = test(&rows)?;
    if let Rows::List(list) = &rows {
        let words = candidates.as_raw_mut_slice();
        for (nth, &row) in list.iter().enumerate() {
            let failed = !passed[nth / 64] >> (nth % 64) & 1;
            words[row as usize / 64] &= !(failed << (row % 64));
        }
        return Ok(candidates);
    }
    let mut passed = passed.view_bits::<Lsb0>();
    for run in rows.runs().iter() {
        candidates[run.clone()].copy_from_bitslice(&passed[..run.len()]);
        passed = &passed[run.len()..];
    }
    Ok(candidates)
}
