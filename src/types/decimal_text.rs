//! The one reading of decimal text such as `-12.50e3`, which never rounds.

use ethnum::I256 as Wide;

/// The parts of a number, as they were written.
#[derive(Clone, Copy)]
pub(crate) struct DecimalText<'a> {
    is_negative: bool,
    pub(crate) whole: &'a str,
    /// `None` without a point.
    pub(crate) fraction: Option<&'a str>,
    /// The letter, any sign and the digits; or nothing.
    #[cfg_attr(not(feature = "text-files"), expect(dead_code))]
    pub(crate) exponent_text: &'a str,
    exponent: i32,
}

impl<'a> DecimalText<'a> {
    /// Takes what Rust's floats take, but for `NaN` and `inf`.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent_text) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let exponent = if exponent_text.is_empty() { 0 } else { exponent_text[1..].parse().ok()? };
        let (whole, fraction) = match mantissa.split_once('.') {
            Some((whole, fraction)) => (whole, Some(fraction)),
            None => (mantissa, None),
        };
        let number = Self { is_negative: text.starts_with('-'), whole, fraction, exponent_text, exponent };
        let is_valid = number.all_digits().next().is_some() && number.all_digits().all(|byte| byte.is_ascii_digit());
        is_valid.then_some(number)
    }

    fn all_digits(self) -> impl DoubleEndedIterator<Item = u8> + Clone {
        self.whole.bytes().chain(self.fraction.unwrap_or("").bytes())
    }

    /// The digits from the first to the last that is not zero, and how many of them follow the point. That is negative
    /// if zeros come between them and the point.
    pub(crate) fn significant(self) -> (impl Iterator<Item = u8> + Clone, i64) {
        let places = self.fraction.map_or(0, str::len);
        let leading = self.all_digits().take_while(|&digit| digit == b'0').count();
        let trailing = self.all_digits().rev().take_while(|&digit| digit == b'0').count();
        let count = (self.whole.len() + places).saturating_sub(leading + trailing);
        let scale = if count == 0 { 0 } else { places as i64 - trailing as i64 - i64::from(self.exponent) };
        (self.all_digits().skip(leading).take(count), scale)
    }

    /// The number as digits divided by 10 to the power of a scale, unless either is too large.
    pub(crate) fn exact(self) -> Option<(Wide, i32)> {
        let (significant, scale) = self.significant();
        let mut digits = Wide::ZERO;
        for digit in significant {
            digits = digits.checked_mul(Wide::new(10))?.checked_add((digit - b'0').into())?;
        }
        Some((if self.is_negative { -digits } else { digits }, scale.try_into().ok()?))
    }

    /// As [`DecimalText::exact`], with the zeros that were written: `2.50` has a scale of 2.
    pub(crate) fn as_written(self) -> Option<(Wide, i32)> {
        let (digits, scale) = self.exact()?;
        let written = i32::try_from(self.fraction.map_or(0, str::len)).ok()?.checked_sub(self.exponent)?;
        Some((rescaled(digits, scale, written)?, written))
    }
}

/// The digits that give the same number at another scale, if there are such.
pub(crate) fn rescaled(digits: Wide, from: i32, to: i32) -> Option<Wide> {
    if from == to || digits == 0 {
        return Some(digits);
    }
    let factor = Wide::new(10).checked_pow(from.abs_diff(to))?;
    if from < to { digits.checked_mul(factor) } else { (digits % factor == 0).then(|| digits / factor) }
}
