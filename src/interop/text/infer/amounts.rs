//! Numbers with a currency sign, a percent sign or an accountant's brackets.

use super::numbers::respell;
use super::reading::TWO_NUMBERS;
use crate::types::text::Refusal;

/// The parts of `-$5`, `($1,200.50)`, `5 €` or `12%`.
pub(crate) struct Amount<'a> {
    is_negative: bool,
    /// The currency sign, or `%`.
    pub(super) unit: Option<char>,
    /// As it was written, without its sign.
    pub(super) digits: &'a str,
}

/// The currency signs of Unicode that are in use.
fn is_currency(sign: char) -> bool {
    matches!(sign, '$' | '¢'..='¥' | '֏' | '؋' | '৳' | '฿' | '៛' | '\u{20a0}'..='\u{20c1}' | '﷼' | '＄' | '￠' | '￡' | '￥' | '￦')
}

impl<'a> Amount<'a> {
    /// `None` unless the word has a unit or brackets, and at most one unit and one sign.
    pub(crate) fn split(word: &'a str) -> Option<Self> {
        let (mut rest, mut unit, mut sign) = (word, None, None);
        loop {
            rest = rest.trim();
            let (first, last) = (rest.chars().next()?, rest.chars().next_back()?);
            if sign.is_none() && (first, last) == ('(', ')') {
                (rest, sign) = (&rest[1..rest.len() - 1], Some(first));
            } else if sign.is_none() && matches!(first, '-' | '\u{2212}' | '+') {
                (rest, sign) = (&rest[first.len_utf8()..], Some(first));
            } else if unit.is_none() && is_currency(first) {
                (rest, unit) = (&rest[first.len_utf8()..], Some(first));
            } else if unit.is_none() && (is_currency(last) || last == '%') {
                (rest, unit) = (&rest[..rest.len() - last.len_utf8()], Some(last));
            } else {
                break;
            }
        }
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',')
            && rest.contains(|c: char| c.is_ascii_digit())
            && !rest.contains(char::is_alphabetic);
        let is_negative = sign.is_some_and(|sign| sign != '+');
        (is_number && (unit.is_some() || sign == Some('('))).then_some(Self { is_negative, unit, digits: rest })
    }

    /// The amount as Rust would write it, given its digits written so.
    pub(super) fn with_digits(&self, digits: &str) -> String {
        let sign = if self.is_negative { "-" } else { "" };
        format!("{sign}{digits}{}", if self.unit == Some('%') { "e-2" } else { "" })
    }
}

/// Respells an amount without the help of its column. `None` if the word is no amount.
pub(crate) fn respell_alone(word: &str, mark: Option<char>) -> Option<Result<String, Refusal>> {
    let amount = Amount::split(word)?;
    let by = |each: u8| respell(amount.digits, each).filter(|_| mark.is_none_or(|mark| mark == char::from(each)));
    Some(match (by(b'.'), by(b',')) {
        (Some(by_point), Some(by_comma)) if by_point != by_comma => Err(TWO_NUMBERS),
        (Some(digits), _) | (_, Some(digits)) => Ok(amount.with_digits(&digits)),
        (None, None) => Err(Refusal::Spelling),
    })
}
