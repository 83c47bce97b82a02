//! Durations and calendar intervals, as amounts with units: `1y 2mo 3d 4h 5m 6.5s`.

use std::fmt;
use std::str::FromStr;

use super::Refusal;
use super::calendar::{NANOS_PER_SECOND, SECONDS_PER_DAY, to_ticks};
use super::number::parse_digits;
use crate::types::decimal_text::rescaled;
use crate::types::{DType, Interval, TimeUnit};
use crate::{Error, Result};

const MONTHS: usize = 0;
const DAYS: usize = 1;
const NANOS: usize = 2;
const MINUTE: i64 = 60 * NANOS_PER_SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;

/// Months, days and nanoseconds.
type Parts = [i128; 3];

/// The part that a unit counts in, and how many of that part it is.
fn unit_named(name: &str) -> Option<(usize, i64)> {
    Some(match name {
        "y" | "yr" | "year" | "years" => (MONTHS, 12),
        "mo" | "mon" | "mons" | "month" | "months" => (MONTHS, 1),
        "w" | "week" | "weeks" => (DAYS, 7),
        "d" | "day" | "days" => (DAYS, 1),
        "h" | "hr" | "hour" | "hours" => (NANOS, HOUR),
        "m" | "min" | "mins" | "minute" | "minutes" => (NANOS, MINUTE),
        "s" | "sec" | "secs" | "second" | "seconds" => (NANOS, NANOS_PER_SECOND),
        "ms" | "millisecond" | "milliseconds" => (NANOS, 1_000_000),
        "us" | "µs" | "microsecond" | "microseconds" => (NANOS, 1000),
        "ns" | "nanosecond" | "nanoseconds" => (NANOS, 1),
        _ => return None,
    })
}

fn amount(number: &str, factor: i64) -> Result<i128, Refusal> {
    let (digits, scale) = parse_digits(number)?;
    let whole = digits.checked_mul(factor.into()).and_then(|digits| rescaled(digits, scale, 0));
    whole.and_then(|wide| wide.try_into().ok()).ok_or(Refusal::Loss)
}

/// Reads `1:30` or `01:30:00.5`.
fn clock_nanos(clock: &str) -> Result<i128, Refusal> {
    let mut factors = [HOUR, MINUTE, NANOS_PER_SECOND].into_iter();
    clock.split(':').try_fold(0_i128, |sum, number| {
        sum.checked_add(amount(number, factors.next().ok_or(Refusal::Spelling)?)?).ok_or(Refusal::Loss)
    })
}

/// A sign holds until the next one, so `-1h 30m` is minus 90 minutes. In ISO 8601's form and before a clock reading
/// (`-1 day, 23:00:00`), it holds for its own amount only.
fn scan(text: &str) -> Result<Parts, Refusal> {
    let text = text.to_lowercase();
    let (iso_sign, mut rest) = match text.split_once('p') {
        Some(("" | "+", rest)) => (Some(1), rest),
        Some(("-", rest)) => (Some(-1), rest),
        _ => (None, text.as_str()),
    };
    let (mut parts, mut sign, mut in_iso_date) = ([0_i128; 3], 1, iso_sign.is_some());
    loop {
        if in_iso_date && let Some(time) = rest.strip_prefix('t') {
            (in_iso_date, rest) = (false, time);
        }
        let written_sign = rest.strip_prefix(['+', '-']).map(|after| {
            let negative = rest.starts_with('-');
            rest = after;
            if negative { -1 } else { 1 }
        });
        let (number, after) = rest.split_at(rest.find(|c| !matches!(c, '0'..='9' | '.' | ':')).unwrap_or(rest.len()));
        let (part, size) = if number.contains(':') {
            (sign, rest) = (1, after);
            (NANOS, clock_nanos(number)?)
        } else {
            let after = after.trim_start();
            let letters = after.chars().take_while(|c| c.is_alphabetic()).take(iso_sign.map_or(usize::MAX, |_| 1));
            let name;
            (name, rest) = after.split_at(letters.map(char::len_utf8).sum());
            let (part, factor) =
                unit_named(if in_iso_date && name == "m" { "mo" } else { name }).ok_or(Refusal::Spelling)?;
            (part, amount(number, factor)?)
        };
        sign = iso_sign.map_or(written_sign.unwrap_or(sign), |all| all * written_sign.unwrap_or(1));
        parts[part] = parts[part].checked_add(sign * size).ok_or(Refusal::Loss)?;
        rest = rest.trim_start_matches([' ', ',']);
        if rest.is_empty() {
            return Ok(parts);
        }
    }
}

pub(super) fn parse_duration(text: &str, unit: TimeUnit) -> Result<i64, Refusal> {
    match scan(text)? {
        [0, days, nanos] => {
            to_ticks(days.checked_mul(DAY.into()).and_then(|days| days.checked_add(nanos)).ok_or(Refusal::Loss)?, unit)
        }
        _ => Err(Refusal::Unclear("has no fixed length, since months vary")),
    }
}

pub(super) fn parse_interval(text: &str) -> Result<Interval, Refusal> {
    let [months, days, nanos] = scan(text)?;
    match (months.try_into(), days.try_into(), nanos.try_into()) {
        (Ok(months), Ok(days), Ok(nanos)) => Ok(Interval { months, days, nanos }),
        _ => Err(Refusal::Loss),
    }
}

fn write_parts(out: &mut dyn fmt::Write, [months, days, nanos]: Parts) -> fmt::Result {
    let [hour, minute, second] = [HOUR, MINUTE, NANOS_PER_SECOND].map(i128::from);
    let amounts = [
        (months / 12, 1, "y"),
        (months % 12, 1, "mo"),
        (days, 1, "d"),
        (nanos / hour, 1, "h"),
        (nanos % hour / minute, 1, "m"),
        (nanos % minute, second, "s"),
    ];
    let (mut gap, mut negative) = ("", false);
    for (amount, divisor, unit) in amounts.into_iter().filter(|(amount, ..)| *amount != 0) {
        let sign = match (negative, amount < 0) {
            (false, true) => "-",
            (true, false) => "+",
            _ => "",
        };
        let fraction = format!(".{:09}", amount.abs() % divisor);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        write!(out, "{gap}{sign}{}{fraction}{unit}", amount.abs() / divisor)?;
        (gap, negative) = (" ", amount < 0);
    }
    out.write_str(if gap.is_empty() { "0s" } else { "" })
}

pub(super) fn write_duration(out: &mut dyn fmt::Write, ticks: i64, unit: TimeUnit) -> fmt::Result {
    let nanos = i128::from(ticks) * i128::from(NANOS_PER_SECOND / unit.per_second());
    write_parts(out, [0, nanos / i128::from(DAY), nanos % i128::from(DAY)])
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_parts(f, [self.months.into(), self.days.into(), self.nanos.into()])
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse_interval(text.trim()).map_err(|refusal| refusal.error(text, &DType::Interval))
    }
}
