//! The count, least, greatest or sum of a column among the rows of a scan.
//!
//! Each row group gives a [`Partial`]: from the codes of its base where that is one chunk, and from the plain values of
//! its patches. Statistics may be too wide, so they only help the filter to skip groups.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use ethnum::I256 as Wide;

use super::{Scan, ScanPlan};
use crate::codecs::internal::Number;
use crate::codecs::kernels::{count_ones, deposit_bits, fill_bits};
use crate::frame::group::GroupRead;
use crate::frame::moments::FloatMoments;
use crate::frame::rollups::bounds;
use crate::frame::selection::Selection;
use crate::vector::keys::Keys;
use crate::vector::{Labels, Rows, Vector};
use crate::{Chunk, DType, Error, I256, Result, Value};

/// Rows that are fewer than one in this many are decoded, rather than marked among all those between them.
const SPARSE: usize = 32;

/// What [`Scan::aggregate`] works out. Where there is no value, the least, the greatest and the sum are NA.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aggregate {
    /// How many rows are not NA, as a `U64`. NaNs count.
    Count,
    /// How many rows are NA, as a `U64`.
    NaCount,
    /// The least value other than NA and NaN, in the order of filters.
    Min,
    /// The greatest.
    Max,
    /// The sum of the values other than NA.
    ///
    /// That of integers is exact, as an `I64` or, for unsigned ones and booleans, a `U64`. That of decimals or
    /// durations is exact in their scale or unit. One that does not fit is an error. Floats give an `F64`, which is NaN
    /// if any of them is.
    Sum,
}

const NAMES: [(Aggregate, &str); 5] = [
    (Aggregate::Count, "count"),
    (Aggregate::NaCount, "na_count"),
    (Aggregate::Min, "min"),
    (Aggregate::Max, "max"),
    (Aggregate::Sum, "sum"),
];

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

impl FromStr for Aggregate {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown =
            || Error::invalid(format_args!("no aggregate named {name:?}: use count, na_count, min, max or sum"));
        NAMES.iter().find(|known| known.1 == name).map(|known| known.0).ok_or_else(unknown)
    }
}

impl Scan {
    /// Counts, bounds or adds up one column among the rows that the scan gives, whichever columns it reads.
    ///
    /// It works on the compressed values where it can, and holds no more than a row group for each thread.
    ///
    /// ```
    /// use newchunk::{Aggregate, Column, Frame, Value, col};
    ///
    /// let frame = Frame::new([Column::from_slice("id", &[1, 2, 3])?, Column::from_slice("sold", &[7u8, 200, 100])?])?;
    /// let scan = frame.scan().filter(col("id").gt(1));
    /// assert_eq!(scan.aggregate("sold", Aggregate::Sum)?, Value::U64(300));
    /// assert_eq!(scan.aggregate("sold", Aggregate::Min)?, Value::U8(100));
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn aggregate(&self, column: &str, aggregate: Aggregate) -> Result<Value> {
        let mut plan = ScanPlan::new(&self.clone().columns([column]))?;
        if self.source.is_remote() {
            plan.fetched_first.extend_from_slice(&plan.columns);
        }
        let run = || {
            let task = Task::new(&plan, aggregate)?;
            let mut all = Partial::default();
            for partial in plan.map_selections(&|rows| task.of_selection(&rows))? {
                all.merge(partial?);
            }
            task.finish(all)
        };
        run().map_err(|error| self.source.locate_error(error.in_column(column)))
    }
}

/// What is known of some rows. Only what the aggregate needs is filled in.
#[derive(Default)]
struct Partial {
    rows: u64,
    na_count: u64,
    /// Values among which is the least or the greatest, or for a sum any value. A categorical's are codes.
    candidates: Vec<Value>,
    whole: WholeSum,
    finite: Option<FloatMoments>,
    /// The sum of the floats that are not finite.
    unbounded: f64,
}

impl Partial {
    fn merge(&mut self, mut other: Self) {
        self.rows += other.rows;
        self.na_count += other.na_count;
        self.candidates.append(&mut other.candidates);
        self.whole.add(other.whole.low);
        self.whole.laps += other.whole.laps;
        self.finite = self.finite.into_iter().chain(other.finite).reduce(FloatMoments::merge);
        self.unbounded += other.unbounded;
    }
}

/// A sum that cannot overflow on the way, so that the order of the rows does not matter.
#[derive(Default)]
struct WholeSum {
    low: Wide,
    /// How often `low` has wrapped around upwards, less how often downwards.
    laps: i64,
}

impl WholeSum {
    fn add(&mut self, value: Wide) {
        let has_wrapped;
        (self.low, has_wrapped) = self.low.overflowing_add(value);
        if has_wrapped {
            self.laps += if value.is_negative() { -1 } else { 1 };
        }
    }
}

/// One aggregate of the one column of a plan.
struct Task<'a> {
    plan: &'a ScanPlan,
    aggregate: Aggregate,
    dtype: &'a DType,
    labels: Option<Labels>,
    /// Whether the values are labels that are ordered by their text, not by their codes.
    is_by_label: bool,
}

/// The type of the sum of a column.
fn sum_type(dtype: &DType) -> Result<DType> {
    Ok(match *dtype {
        DType::Bool | DType::U8 | DType::U16 | DType::U32 | DType::U64 => DType::U64,
        DType::Decimal128 { scale, .. } => DType::Decimal128 { precision: 38, scale },
        DType::Decimal256 { scale, .. } => DType::Decimal256 { precision: 76, scale },
        DType::Null | DType::Duration(_) => dtype.clone(),
        _ if dtype.is_integer() => DType::I64,
        _ if dtype.is_float() => DType::F64,
        _ => return Err(Error::wrong_type("real numbers or durations to add up", dtype)),
    })
}

impl<'a> Task<'a> {
    fn new(plan: &'a ScanPlan, aggregate: Aggregate) -> Result<Self> {
        let field = &plan.source().schema().fields()[plan.columns[0]];
        let dtype = field.dtype();
        match aggregate {
            Aggregate::Sum => drop(sum_type(dtype)?),
            Aggregate::Min | Aggregate::Max
                if *dtype != DType::Null && Keys::of(&Vector::without_labels(dtype))?.is_none() =>
            {
                return Err(Error::wrong_type("a type that has an order", dtype));
            }
            _ => {}
        }
        let labels = (*dtype == DType::Categorical).then(|| plan.source().labels(plan.columns[0])).transpose()?;
        Ok(Self { plan, aggregate, dtype, is_by_label: labels.is_some() && !field.has_ordered_labels(), labels })
    }

    fn of_selection(&self, selection: &Selection) -> Result<Partial> {
        let mut all = Partial::default();
        for (group, rows) in &selection.groups {
            all.merge(self.of_group(&self.plan.group_read(*group, selection.access()), rows)?);
        }
        Ok(all)
    }

    fn of_group(&self, read: &GroupRead<'_>, rows: &Rows<'_>) -> Result<Partial> {
        let column = self.plan.columns[0];
        if matches!(self.aggregate, Aggregate::Count | Aggregate::NaCount) {
            return Ok(counted(rows.len(), read.na(column, rows)?));
        }
        read.decoding(column, |piece| {
            // Taken rows may repeat, which a mask cannot say.
            let span = rows.iter().next().unwrap_or(0) as usize..rows.end();
            let is_dense = !self.plan.is_take() && rows.len() * SPARSE >= span.len();
            if let Some(chunk) = piece.base_chunk(read.access)?.filter(|_| is_dense) {
                let (mut wanted, patches) = (mask_of(rows, &span), piece.patches(rows)?);
                if let Some(patches) = &patches {
                    let mut unpatched = vec![u64::MAX; rows.len().div_ceil(64)];
                    patches.places.iter().for_each(|place| unpatched[*place as usize / 64] ^= 1 << (place % 64));
                    deposit_bits(&unpatched, &mut wanted);
                }
                if let Some(mut partial) = self.of_codes(&chunk, span, &wanted)? {
                    if let Some(patches) = patches {
                        partial.merge(self.of_values(patches.values)?);
                    }
                    return Ok(partial);
                }
            }
            self.of_values(piece.read(rows, read.access)?)
        })
    }

    /// Of the rows that `wanted` marks in `span`, unless that takes their plain values.
    fn of_codes(&self, chunk: &Chunk, span: Range<usize>, wanted: &[u64]) -> Result<Option<Partial>> {
        let is_sum = self.aggregate == Aggregate::Sum;
        let Some(numbers) = chunk.numbers()?.filter(|_| !self.is_by_label) else {
            let Some(dictionary) = chunk.dictionary()?.filter(|_| !is_sum) else { return Ok(None) };
            return self.of_values(dictionary.values().gather(&dictionary.used(span, wanted)?)?).map(Some);
        };
        if is_sum && matches!(numbers.number, Number::Float { .. }) {
            return Ok(None);
        }
        let (totals, mut partial) = (numbers.totals(span, wanted)?, Partial::default());
        partial.whole.add(totals.sum.into());
        for key in totals.extremes.into_iter().flat_map(<[i128; 2]>::from) {
            let stored = if self.dtype.is_float() { numbers.number.word(key).into() } else { Wide::new(key) };
            partial
                .candidates
                .push(Value::from_bytes(self.dtype, &stored.to_le_bytes()[..self.dtype.width().unwrap_or(0)])?);
        }
        Ok(Some(partial))
    }

    fn of_values(&self, values: Vector<'_>) -> Result<Partial> {
        let labelled = Vector { labels: self.labels.clone().filter(|_| self.is_by_label), ..values.view() };
        let mut partial = Partial::default();
        let Some(keys) = Keys::of(&labelled)? else { return Ok(partial) };
        let na = values.na_words().unwrap_or_default();
        let mut rows = (0..values.len).filter(|row| na.get(row / 64).is_none_or(|word| word >> (row % 64) & 1 == 0));
        let is_nan = |row: &usize| matches!(&keys, Keys::Floats(floats) if floats[*row].is_nan());
        let order = |a: &usize, b: &usize| keys.compare(*a, *b);
        let candidate = match (self.aggregate, &keys) {
            (Aggregate::Min, _) => rows.filter(|row| !is_nan(row)).min_by(order),
            (Aggregate::Max, _) => rows.filter(|row| !is_nan(row)).max_by(order),
            (_, Keys::Floats(floats)) => {
                let (finite, others): (Vec<f64>, Vec<f64>) =
                    rows.clone().map(|row| floats[row]).partition(|float| float.is_finite());
                partial.finite = bounds(&finite).map(|(min, max)| FloatMoments::of(&finite, min, max));
                partial.unbounded = others.iter().sum();
                rows.next()
            }
            _ => {
                rows.clone().filter_map(|row| keys.integer(row)).for_each(|value| partial.whole.add(value));
                rows.next()
            }
        };
        partial.candidates.extend(candidate.map(|row| values.value(row)).transpose()?);
        Ok(partial)
    }

    fn finish(&self, all: Partial) -> Result<Value> {
        match self.aggregate {
            Aggregate::Count => Ok(Value::U64(all.rows - all.na_count)),
            Aggregate::NaCount => Ok(Value::U64(all.na_count)),
            _ if all.candidates.is_empty() => Ok(Value::Na),
            Aggregate::Sum if !all.unbounded.is_finite() => Ok(Value::F64(all.unbounded)),
            Aggregate::Sum if let Some(finite) = all.finite => Ok(Value::F64(finite.finish().sum)),
            Aggregate::Sum => whole_value(&all.whole, &sum_type(self.dtype)?),
            Aggregate::Min | Aggregate::Max => {
                let mut candidates = Vector::without_labels(self.dtype);
                all.candidates.iter().try_for_each(|value| candidates.push_stored(value.as_bytes()))?;
                match (self.of_values(candidates)?.candidates.pop().unwrap_or_default(), &self.labels) {
                    (Value::U32(code), Some(labels)) => Ok(labels.get(code)?.into()),
                    (value, _) => Ok(value),
                }
            }
        }
    }
}

fn counted(rows: usize, mut na: Option<Vec<u64>>) -> Partial {
    if let Some(last) = na.as_mut().and_then(|words| words.get_mut(rows / 64)) {
        *last &= (1 << (rows % 64)) - 1;
    }
    Partial { rows: rows as u64, na_count: na.map_or(0, |na| count_ones(&na)) as u64, ..Partial::default() }
}

/// A bit for each row of `span`, set for `rows`.
fn mask_of(rows: &Rows<'_>, span: &Range<usize>) -> Vec<u64> {
    let mut mask = vec![0; span.len().div_ceil(64)];
    match rows {
        Rows::List(list) => {
            list.iter().map(|&row| row as usize - span.start).for_each(|row| mask[row / 64] |= 1 << (row % 64))
        }
        _ => rows.runs().iter().for_each(|run| fill_bits(&mut mask, run.start - span.start..run.end - span.start)),
    }
    mask
}

/// An exact sum as a value of `dtype`, if it fits.
fn whole_value(sum: &WholeSum, dtype: &DType) -> Result<Value> {
    let has_digits = |precision: u8| sum.low.unsigned_abs() < Wide::new(10).pow(precision.into()).unsigned_abs();
    let value = match *dtype {
        _ if sum.laps != 0 => None,
        DType::U64 => sum.low.try_into().ok().map(Value::U64),
        DType::Duration(unit) => sum.low.try_into().ok().map(|ticks| Value::Duration(ticks, unit)),
        DType::Decimal128 { precision, scale } => {
            has_digits(precision).then(|| Value::Decimal128(sum.low.as_i128(), scale))
        }
        DType::Decimal256 { precision, scale } => {
            has_digits(precision).then(|| Value::Decimal256(I256::from_wide(sum.low), scale))
        }
        _ => sum.low.try_into().ok().map(Value::I64),
    };
    value.ok_or_else(|| Error::lossy("the sum", dtype))
}
