//! Tests of values that are computed, which neither statistics nor the compressed form can answer.

use std::cmp::Ordering;

use super::Op;
use super::arithmetic::either_na;
use super::formula::Formula;
use super::literal::{Family, Unit};
use super::matcher::{Matcher, pack_rows};
use super::predicate::is_null;
use super::tested::Tested;
use crate::frame::group::GroupRead;
use crate::vector::keys::{Keys, divisor, is_bytes};
use crate::vector::{Rows, Vector};
use crate::{DType, Error, Field, Result};

pub(in crate::frame) struct Computed {
    pub(super) subject: Formula,
    pub(super) check: Check,
    pub(super) negated: bool,
}

pub(super) enum Check {
    IsNull,
    Test(Matcher),
    Compare(Op, Formula),
}

impl Computed {
    /// Whether some row could make it fail.
    pub(super) fn has_arithmetic(&self) -> bool {
        self.subject.has_arithmetic() || matches!(&self.check, Check::Compare(_, other) if other.has_arithmetic())
    }

    /// Tests stored rows of a group, without the negation. An error names its row in the table.
    pub(super) fn test(&self, reader: &GroupRead<'_>, rows: &Rows<'_>) -> Result<Tested> {
        let evaluate = |formula: &Formula| {
            formula
                .evaluate(rows.len(), &|column| reader.read(column, rows))
                .map_err(|error| reader.in_table(rows, error))
        };
        let subject = evaluate(&self.subject)?;
        Ok(match &self.check {
            Check::IsNull => is_null(subject.na_words(), subject.len),
            Check::Test(test) => Tested { passed: test.apply(&subject)?, na: subject.na_words() },
            Check::Compare(op, other) => {
                let other = evaluate(other)?;
                Tested {
                    passed: compare(&subject, *op, &other)?,
                    na: either_na(&subject, &other).map(|na| na.into_vec()),
                }
            }
        })
    }
}

impl GroupRead<'_> {
    /// Turns the row of a refused value, which is counted among `rows`, into its row in the table.
    pub(super) fn in_table(&self, rows: &Rows<'_>, error: Error) -> Error {
        let Some(stored) = error.refused_row().and_then(|nth| rows.iter().nth(nth as usize)) else { return error };
        error.at_row(self.source.layout().row_of(self.group, stored))
    }
}

pub(super) fn check_comparable(left: &Field, op: Op, right: &Field) -> Result<()> {
    if let Some(ordered) = [left, right].into_iter().find(|field| op != Op::Eq && field.has_ordered_labels()) {
        let message = "ordered labels can be tested against another column only with = and !=";
        return Err(Error::invalid(message).in_column(ordered.name()));
    }
    let family = |dtype: &DType| Unit::of(dtype).map(|unit| unit.family).or(dtype.is_float().then_some(Family::Number));
    let is_text = |dtype: &DType| is_bytes(dtype) || *dtype == DType::Categorical;
    let (ours, theirs) = (left.dtype(), right.dtype());
    if (family(ours).is_some() && family(ours) == family(theirs)) || (is_text(ours) && is_text(theirs)) {
        return Ok(());
    }
    Err(Error::wrong_type(format_args!("a type that compares with {ours}"), theirs).in_column(right.name()))
}

/// A bit for each row in which two vectors compare as asked. Beside a float, any number is the nearest float.
fn compare(left: &Vector<'_>, op: Op, right: &Vector<'_>) -> Result<Vec<u64>> {
    let (Some(ours), Some(theirs)) = (Keys::of(left)?, Keys::of(right)?) else {
        return Err(Error::wrong_type("a type that has an order", &left.dtype));
    };
    let units = Unit::of(&left.dtype).zip(Unit::of(&right.dtype));
    let multipliers = units.map(|(ours, theirs)| (ours.multiplier(theirs), theirs.multiplier(ours)));
    let divisors = (divisor(&left.dtype), divisor(&right.dtype));
    let order = |row: usize| -> Option<Ordering> {
        match (&ours, &theirs, multipliers) {
            (Keys::Bytes(ours), Keys::Bytes(theirs), _) => Some(ours[row].cmp(theirs[row])),
            (Keys::Narrow(ours), Keys::Narrow(theirs), Some((a, b))) if a == b => Some(ours[row].cmp(&theirs[row])),
            (_, _, Some((a, b))) if a == b => Some(ours.integer(row).cmp(&theirs.integer(row))),
            (_, _, Some((a, b))) => {
                Some(ours.integer(row)?.saturating_mul(a).cmp(&theirs.integer(row)?.saturating_mul(b)))
            }
            _ => ours.float(row, divisors.0).partial_cmp(&theirs.float(row, divisors.1)),
        }
    };
    Ok(pack_rows(left.len, |row| order(row).is_some_and(|order| op.holds(order))))
}
