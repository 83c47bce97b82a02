//! Giving a table the columns and the types that new rows need.

use std::mem::discriminant;
use std::sync::Arc;

use super::Transaction;
use crate::{Column, CompressOptions, DType, Error, Field, Frame, Result, Value};

/// A decimal column gains at most this many places for floats. One that needs more was computed, not written down.
const MAX_NEW_PLACES: i8 = 6;

impl Transaction {
    /// Makes the table able to take a frame's rows: adds the columns that it lacks, as NAs, widens types where no value
    /// is lost, and lets columns hold NA that must. What no wider type can mend is left for the append to refuse.
    pub fn evolve(&mut self, frame: &Frame) -> Result<()> {
        self.atomically(|tx| {
            for field in tx.schema().clone().fields().iter().filter(|field| !field.is_nullable()) {
                if frame.schema().position(field.name()).is_none() && !frame.is_empty() {
                    tx.widen_column(field.clone().with_nullable(true))?;
                }
            }
            tx.evolve_columns_of(frame)
        })
    }

    /// As [`evolve`](Self::evolve), leaving alone the columns that the frame lacks.
    pub(super) fn evolve_columns_of(&mut self, frame: &Frame) -> Result<()> {
        for values in frame.columns() {
            let Ok(ours) = self.schema().field(values.name()).cloned() else {
                self.refuse_respelled(values.name(), frame)?;
                self.add_filled_column(values.field().clone().with_nullable(true), Value::Na)?;
                continue;
            };
            if !ours.is_nullable() && frame.has_na(values.name())? {
                self.widen_column(ours.clone().with_nullable(true))?;
            }
            // Writers give any type to a column of nothing but NAs.
            if ours.dtype() != values.dtype() && frame.has_value(values.name())? {
                self.widen_for(&values)?;
            }
        }
        Ok(())
    }

    /// A header that was typed another way would otherwise split a column in two.
    fn refuse_respelled(&self, name: &str, frame: &Frame) -> Result<()> {
        let folded = name.trim().to_lowercase();
        let mut lacking =
            self.schema().fields().iter().map(Field::name).filter(|ours| frame.schema().position(ours).is_none());
        let Some(ours) = lacking.find(|ours| ours.trim().to_lowercase() == folded) else { return Ok(()) };
        let message =
            format!("this may be the table's {ours:?} spelled another way; rename one, or add the column first");
        Err(Error::invalid(message).in_column(name))
    }

    fn widen_for(&mut self, values: &Column) -> Result<()> {
        let (name, table) = (values.name(), self.table()?);
        let ours = self.schema().field(name)?.clone();
        let is_unrelated = *ours.dtype() == DType::Null || ours.dtype().widen(values.dtype()).is_none();
        if is_unrelated && !table.has_value(name)? {
            return self.widen_column(ours.with_type_of(values.field()));
        }
        let mut refusal = None;
        for dtype in candidates(ours.dtype(), values.dtype()).into_iter().filter(|dtype| holds(dtype, values)) {
            if dtype == *ours.dtype() {
                return Ok(());
            }
            let cause = match self.cast_column(name, dtype.clone()) {
                Err(Error::Lossy { value, .. }) => format!("it would lose the stored value {value}"),
                Err(Error::Invalid { message, .. }) => message,
                cast => return cast,
            };
            let message = format!("the new rows need {dtype}, and the column cannot be widened to that: {cause}");
            refusal = Some(Error::invalid(message).in_column(name));
        }
        refusal.map_or(Ok(()), Err)
    }
}

fn holds(dtype: &DType, values: &Column) -> bool {
    // Labels take any text, and nothing else is a candidate for them.
    let field = Field::new(values.name(), if *dtype == DType::Categorical { DType::Utf8 } else { dtype.clone() });
    values.dtype() == field.dtype() || values.conform(&field, None, &CompressOptions::uncompressed()).is_ok()
}

/// The types for a column of `ours` that gets values of `theirs`, in the order in which they are tried.
///
/// A wider type of the same kind is taken as it is declared. Any other is taken only if the values need it: whole numbers
/// come as floats from pandas, and labels as text from almost anywhere.
fn candidates(ours: &DType, theirs: &DType) -> Vec<DType> {
    let Some(wider) = ours.widen(theirs) else { return Vec::new() };
    let is_same_kind = (ours.is_integer() && theirs.is_integer() && ours.width() < theirs.width())
        || (ours.is_float() && theirs.is_float())
        || (discriminant(ours) == discriminant(theirs) && !ours.is_nested());
    let mut candidates = Vec::from_iter((is_same_kind && wider == *theirs).then(|| wider.clone()));
    candidates.push(ours.clone());
    match (ours, theirs) {
        (&DType::Decimal128 { precision, scale }, float) if float.is_float() => {
            for more in 0..=MAX_NEW_PLACES.min(38 - scale.max(0)) {
                let precisions = [(precision + more as u8).min(38), 38];
                candidates.extend(precisions.map(|precision| DType::Decimal128 { precision, scale: scale + more }));
            }
        }
        (DType::FixedList(item, len), DType::List(other)) => {
            candidates.extend(item.widen(other).map(|item| DType::FixedList(Arc::new(item), *len)));
        }
        (DType::Timestamp(unit, zone), DType::Timestamp(other, _)) => {
            candidates.push(DType::Timestamp(*unit.max(other), zone.clone()));
        }
        _ => {}
    }
    // Sums of money would no longer be exact, for the sake of one odd value.
    let is_decimal = matches!(ours, DType::Decimal128 { .. } | DType::Decimal256 { .. });
    candidates.extend(Some(wider).filter(|wider| !(is_decimal && wider.is_float())));
    if ours.is_integer() && theirs.is_integer() {
        candidates.push(DType::Decimal128 { precision: 20, scale: 0 });
    }
    candidates
}
