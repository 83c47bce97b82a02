//! Arithmetic on vectors: the type of each result, and the loops that refuse what does not fit it.

use std::borrow::Cow;

use bitvec::prelude::*;
use ethnum::I256 as Wide;

use super::expr::Operator;
use crate::limits::MAX_DECIMAL_DIGITS;
use crate::vector::keys::{Keys, power_of_ten};
use crate::vector::{Data, FixedBuf, Vector};
use crate::{DType, Error, I256, Result, TimeUnit};

const MOST_DIGITS: i32 = MAX_DECIMAL_DIGITS as i32;

/// One operation on two vectors of known types.
pub(super) struct Arithmetic {
    operation: Operation,
    /// The power of ten by which each side's stored numbers are multiplied first.
    shifts: [i32; 2],
    pub(super) result: DType,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Plain(Operator),
    /// The nearest whole number to the quotient, with halves away from zero.
    RoundedQuotient,
}

/// How many digits the stored numbers of an exact type have, and how many of them follow the point.
fn precision_and_scale(dtype: &DType) -> Option<(i32, i32)> {
    match *dtype {
        DType::Decimal128 { precision, scale } => Some((precision.into(), scale.into())),
        // Whatever it claims, it takes the wide loop.
        DType::Decimal256 { precision, scale } => Some((precision.max(39).into(), scale.into())),
        DType::I64 | DType::U64 => Some((20, 0)),
        _ if dtype.is_integer() => Some((10, 0)),
        _ => None,
    }
}

pub(super) fn scale_of(dtype: &DType) -> Option<i32> {
    precision_and_scale(dtype).map(|(_, scale)| scale)
}

fn fits_i64(dtype: &DType) -> bool {
    dtype.is_integer() && *dtype != DType::U64
}

impl Arithmetic {
    pub(super) fn new(left: &DType, operator: Operator, right: &DType) -> Result<Self> {
        let operation = Operation::Plain(operator);
        let is_absent = |this: &DType, other: &DType| *this == DType::Null && (this == other || other.is_numeric());
        if is_absent(left, right) || is_absent(right, left) {
            return Ok(Self { operation, shifts: [0, 0], result: DType::Null });
        }
        if !left.is_numeric() || !right.is_numeric() {
            let refusal = || Error::wrong_type("numbers", format_args!("{left} {} {right}", operator.symbol()));
            let (shifts, result) = of_times(left, operator, right).ok_or_else(refusal)?;
            return Ok(Self { operation, shifts, result });
        }
        let (Some((left_digits, left_scale)), Some((right_digits, right_scale))) =
            (precision_and_scale(left), precision_and_scale(right))
        else {
            let shifts = [left, right].map(|dtype| -scale_of(dtype).unwrap_or(0));
            return Ok(Self { operation, shifts, result: DType::F64 });
        };
        let scale = left_scale.max(right_scale);
        let shifts = [scale - left_scale, scale - right_scale];
        match operator {
            // Both sides are whole when they are divided, so 0.3 / 3 is the float nearest to 0.1.
            Operator::Divide => Ok(Self { operation, shifts, result: DType::F64 }),
            _ if fits_i64(left) && fits_i64(right) => Ok(Self { operation, shifts, result: DType::I64 }),
            Operator::Multiply => Self::exact(operation, [0, 0], left_digits + right_digits, left_scale + right_scale),
            _ => Self::exact(operation, shifts, (left_digits + shifts[0]).max(right_digits + shifts[1]) + 1, scale),
        }
    }

    /// `round(left / right, places)`, if both are exact.
    pub(super) fn rounded_quotient(left: &DType, right: &DType, places: i8) -> Option<Result<Self>> {
        let (left_digits, left_scale) = precision_and_scale(left)?;
        let (right_digits, right_scale) = precision_and_scale(right)?;
        let shift = i32::from(places) - left_scale + right_scale;
        let shifts = [shift.max(0), (-shift).max(0)];
        let digits = (left_digits + shifts[0]).max(right_digits + shifts[1]);
        Some(Self::exact(Operation::RoundedQuotient, shifts, digits, places.into()))
    }

    /// An operation whose operands, once shifted, and whose result have at most `digits` digits.
    fn exact(operation: Operation, shifts: [i32; 2], digits: i32, scale: i32) -> Result<Self> {
        let needed = shifts[0].max(shifts[1]).max(scale.abs());
        Error::check_limit("the number of decimal places in arithmetic", needed, MOST_DIGITS)?;
        let (precision, scale) = (digits.min(MOST_DIGITS) as u8, scale as i8);
        let result = if precision <= 38 {
            DType::Decimal128 { precision, scale }
        } else {
            DType::Decimal256 { precision, scale }
        };
        Ok(Self { operation, shifts, result })
    }

    /// The result for each row, which is NA where either side is. An error names the first row that has none.
    pub(super) fn apply(&self, left: &Vector<'_>, right: &Vector<'_>) -> Result<Vector<'static>> {
        if self.result == DType::Null {
            return Vector::nas(&DType::Null, left.len);
        }
        let na = either_na(left, right);
        let sides = Sides { keys: [keys_of(left)?, keys_of(right)?], na: na.as_deref() };
        let buffer = match self.result {
            DType::F64 => self.on_floats(&sides).map(|floats| FixedBuf::U64(bytemuck::cast_vec(floats))),
            DType::Decimal128 { .. } => {
                self.on_wholes::<i128>(&sides).map(|all| FixedBuf::U128(bytemuck::cast_vec(all)))
            }
            DType::Decimal256 { .. } => self.on_wholes::<Wide>(&sides).and_then(|all| wide_buffer(&all, &sides)),
            DType::Date => self.on_wholes::<i64>(&sides).and_then(|all| date_buffer(&all, &sides)),
            _ => self.on_wholes::<i64>(&sides).map(|all| FixedBuf::U64(bytemuck::cast_vec(all))),
        };
        match buffer {
            Ok(buffer) => Ok(fixed_vector(self.result.clone(), left.len, buffer, na)),
            Err(FailedRow(row)) => {
                let operator = match self.operation {
                    Operation::Plain(operator) => operator,
                    Operation::RoundedQuotient => Operator::Divide,
                };
                let divides = matches!(operator, Operator::Divide | Operator::Remainder);
                let sum = format!("{} {} {}", left.value(row)?, operator.symbol(), right.value(row)?);
                let message = if divides && sides.keys[1].float(row, 1.0) == 0.0 {
                    format!("{sum} is a division by zero")
                } else {
                    format!("{sum} overflows {}", self.result)
                };
                Err(Error::invalid(message).at_row(row as u64))
            }
        }
    }

    fn on_floats(&self, sides: &Sides<'_>) -> Result<Vec<f64>, FailedRow> {
        let [left, right] = [0, 1].map(|side| shifted_floats(&sides.keys[side], self.shifts[side]));
        // An infinity or a NaN may come from one, but not from finite numbers.
        let checked =
            |a: f64, b: f64, result: f64| (result.is_finite() || !a.is_finite() || !b.is_finite()).then_some(result);
        let divided = |a: f64, b: f64, result: f64| if b == 0.0 { None } else { checked(a, b, result) };
        match self.operation {
            Operation::Plain(Operator::Add) => sides.combine(left, &right, |a, b| checked(a, b, a + b)),
            Operation::Plain(Operator::Subtract) => sides.combine(left, &right, |a, b| checked(a, b, a - b)),
            Operation::Plain(Operator::Multiply) => sides.combine(left, &right, |a, b| checked(a, b, a * b)),
            Operation::Plain(Operator::Remainder) => sides.combine(left, &right, |a, b| divided(a, b, a % b)),
            _ => sides.combine(left, &right, |a, b| divided(a, b, a / b)),
        }
    }

    fn on_wholes<T: Whole>(&self, sides: &Sides<'_>) -> Result<Vec<T>, FailedRow> {
        let shifted = |side: usize| {
            let wholes = wholes::<T>(&sides.keys[side]);
            if self.shifts[side] == 0 {
                return Ok(wholes);
            }
            let factors = vec![T::from_wide(Wide::new(10).pow(self.shifts[side] as u32)); wholes.len()];
            sides.combine(wholes, &factors, T::multiply)
        };
        let (left, right) = (shifted(0)?, shifted(1)?);
        match self.operation {
            Operation::Plain(Operator::Add) => sides.combine(left, &right, T::add),
            Operation::Plain(Operator::Subtract) => sides.combine(left, &right, T::subtract),
            Operation::Plain(Operator::Multiply) => sides.combine(left, &right, T::multiply),
            Operation::Plain(Operator::Remainder) => sides.combine(left, &right, T::remainder),
            _ => sides.combine(left, &right, T::rounded_quotient),
        }
    }
}

/// The shifts and the result's type, for arithmetic on dates, times and durations.
fn of_times(left: &DType, operator: Operator, right: &DType) -> Option<([i32; 2], DType)> {
    use DType::{Date, Duration, Time, Timestamp};
    use Operator::{Add, Multiply, Subtract};
    let shifts =
        |a: &TimeUnit, b: &TimeUnit| [a, b].map(|unit| (a.max(b).per_second() / unit.per_second()).ilog10() as i32);
    Some(match (left, operator, right) {
        (Date, Subtract, Date) => ([0, 0], DType::I64),
        (Date, Add | Subtract, days) | (days, Add, Date) if fits_i64(days) => ([0, 0], Date),
        (Duration(unit), Multiply, times) | (times, Multiply, Duration(unit)) if fits_i64(times) => {
            ([0, 0], Duration(*unit))
        }
        (Duration(a), Add | Subtract, Duration(b)) | (Time(a), Subtract, Time(b)) => {
            (shifts(a, b), Duration(*a.max(b)))
        }
        (Timestamp(a, zone), Add | Subtract, Duration(b)) | (Duration(a), Add, Timestamp(b, zone)) => {
            (shifts(a, b), Timestamp(*a.max(b), zone.clone()))
        }
        (Timestamp(a, ours), Subtract, Timestamp(b, theirs)) if ours.is_some() == theirs.is_some() => {
            (shifts(a, b), Duration(*a.max(b)))
        }
        (DType::Null, _, Date | Time(_) | Timestamp(..) | Duration(_))
        | (Date | Time(_) | Timestamp(..) | Duration(_), _, DType::Null) => ([0, 0], DType::Null),
        _ => return None,
    })
}

/// Rounds floats to `places` after the point, with halves away from zero.
pub(super) fn round_floats(vector: &Vector<'_>, places: i8) -> Result<Vector<'static>> {
    let power = power_of_ten(places.unsigned_abs().into());
    let round = |value: f64| {
        let scaled = if places < 0 { value / power } else { value * power };
        // From here on a float has no fraction to lose.
        if scaled.abs() >= 2f64.powi(52) {
            value
        } else if places < 0 {
            scaled.round() * power
        } else {
            scaled.round() / power
        }
    };
    let rounded = shifted_floats(&keys_of(vector)?, 0).into_iter().map(|value| round(value).to_bits()).collect();
    Ok(fixed_vector(DType::F64, vector.len, FixedBuf::U64(rounded), either_na(vector, vector)))
}

/// The rows that are NA in either vector, unless neither has a mask.
pub(super) fn either_na(left: &Vector<'_>, right: &Vector<'_>) -> Option<BitVec<u64>> {
    let words = match (left.na_words(), right.na_words()) {
        (Some(ours), Some(theirs)) => ours.iter().zip(theirs).map(|(ours, theirs)| ours | theirs).collect(),
        (ours, theirs) => ours.or(theirs)?,
    };
    let mut mask = BitVec::from_vec(words);
    mask.truncate(left.len);
    Some(mask)
}

fn fixed_vector(dtype: DType, len: usize, buffer: FixedBuf<'static>, na: Option<BitVec<u64>>) -> Vector<'static> {
    Vector { dtype, len, na: na.map(Cow::Owned), data: Data::Fixed(buffer), labels: None }
}

fn keys_of<'a>(vector: &'a Vector<'_>) -> Result<Keys<'a>> {
    Keys::of(vector)?.ok_or_else(|| Error::wrong_type("numbers", &vector.dtype))
}

fn shifted_floats(keys: &Keys<'_>, shift: i32) -> Vec<f64> {
    // Powers of ten are exact as floats, and their inverses are not.
    let power = power_of_ten(shift.abs());
    let shifted = |value: f64| if shift < 0 { value / power } else { value * power };
    match keys {
        Keys::Floats(floats) => floats.clone(),
        Keys::Narrow(wholes) => wholes.iter().map(|&whole| shifted(whole as f64)).collect(),
        Keys::Wide(wholes) => wholes.iter().map(|whole| shifted(wide_to_float(*whole))).collect(),
        Keys::Bytes(_) => Vec::new(),
    }
}

fn wide_to_float(whole: Wide) -> f64 {
    i64::try_from(whole).map_or_else(|_| whole.as_f64(), |narrow| narrow as f64)
}

fn wholes<T: Whole>(keys: &Keys<'_>) -> Vec<T> {
    match keys {
        Keys::Narrow(wholes) => wholes.iter().map(|&whole| whole.into()).collect(),
        Keys::Wide(wholes) => wholes.iter().map(|&whole| T::from_wide(whole)).collect(),
        Keys::Floats(_) | Keys::Bytes(_) => Vec::new(),
    }
}

fn wide_buffer(wholes: &[Wide], sides: &Sides<'_>) -> Result<FixedBuf<'static>, FailedRow> {
    let bound = Wide::new(10).pow(MOST_DIGITS as u32);
    sides.check(wholes, |whole| -bound < whole && whole < bound)?;
    let digits: Vec<I256> = wholes.iter().map(|&whole| I256::from_wide(whole)).collect();
    Ok(FixedBuf::U128(bytemuck::pod_collect_to_vec(&digits)))
}

fn date_buffer(days: &[i64], sides: &Sides<'_>) -> Result<FixedBuf<'static>, FailedRow> {
    sides.check(days, |day| i32::try_from(day).is_ok())?;
    Ok(FixedBuf::U32(days.iter().map(|&day| day as u32).collect()))
}

/// The first row that has no result.
struct FailedRow(usize);

/// The operands. What lies under an NA is arbitrary, so a failure there is none.
struct Sides<'a> {
    keys: [Keys<'a>; 2],
    na: Option<&'a BitSlice<u64>>,
}

impl Sides<'_> {
    fn is_na(&self, row: usize) -> bool {
        self.na.is_some_and(|na| na[row])
    }

    fn combine<T: Copy>(
        &self,
        mut left: Vec<T>,
        right: &[T],
        operation: impl Fn(T, T) -> Option<T>,
    ) -> Result<Vec<T>, FailedRow> {
        for (row, (a, &b)) in left.iter_mut().zip(right).enumerate() {
            match operation(*a, b) {
                Some(result) => *a = result,
                None if self.is_na(row) => {}
                None => return Err(FailedRow(row)),
            }
        }
        Ok(left)
    }

    fn check<T: Copy>(&self, results: &[T], fits: impl Fn(T) -> bool) -> Result<(), FailedRow> {
        match (0..results.len()).find(|&row| !fits(results[row]) && !self.is_na(row)) {
            Some(row) => Err(FailedRow(row)),
            None => Ok(()),
        }
    }
}

/// A whole number in which results are computed. Each operation gives `None` where there is no result.
trait Whole: Copy + From<i64> {
    /// The value must be in range.
    fn from_wide(wide: Wide) -> Self;
    fn add(self, other: Self) -> Option<Self>;
    fn subtract(self, other: Self) -> Option<Self>;
    fn multiply(self, other: Self) -> Option<Self>;
    fn remainder(self, other: Self) -> Option<Self>;
    fn rounded_quotient(self, other: Self) -> Option<Self>;
}

macro_rules! wholes {
    ($($type:ty: $from_wide:expr),*) => {$(
        impl Whole for $type {
            fn from_wide(wide: Wide) -> Self {
                $from_wide(wide)
            }

            fn add(self, other: Self) -> Option<Self> {
                self.checked_add(other)
            }

            fn subtract(self, other: Self) -> Option<Self> {
                self.checked_sub(other)
            }

            fn multiply(self, other: Self) -> Option<Self> {
                self.checked_mul(other)
            }

            fn remainder(self, other: Self) -> Option<Self> {
                (other != 0).then(|| self.wrapping_rem(other))
            }

            fn rounded_quotient(self, other: Self) -> Option<Self> {
                let quotient = self.checked_div(other)?;
                let rest = (self % other).unsigned_abs();
                if rest < other.unsigned_abs() - rest {
                    return Some(quotient);
                }
                quotient.checked_add(self.signum() * other.signum())
            }
        }
    )*};
}

wholes!(i64: Wide::as_i64, i128: Wide::as_i128, Wide: std::convert::identity);
