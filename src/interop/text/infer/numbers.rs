//! Numbers as people write them, and the narrowest type that keeps all their digits.

use std::borrow::Cow;

use super::Kind;
use crate::DType;
use crate::types::decimal_text::DecimalText;
use crate::types::text::json::Json;

/// Every decimal of this many digits comes back from an `f64`.
const SAFE_DIGITS: usize = 15;
/// Every integer up to this is an `f64`.
const MAX_SAFE_INTEGER: u64 = 1 << 53;
const POWERS_OF_TEN: [f64; 19] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18];

/// The common case: a minus sign, up to 18 digits, perhaps a decimal mark among them, and no leading zero.
/// It is a shortcut for the loops over a column, and leaves anything else to [`DecimalText`].
#[derive(Clone, Copy)]
pub(crate) struct Plain {
    negative: bool,
    digits: u64,
    /// How many of the digits follow the mark.
    places: u32,
}

impl Plain {
    #[inline(always)]
    pub(crate) fn scan(text: &[u8], mark: Option<u8>) -> Option<Self> {
        let negative = *text.first()? == b'-';
        let text = &text[usize::from(negative)..];
        if text.len() > 19 {
            return None;
        }
        let (mut digits, mut whole) = (0_u64, text.len());
        for (at, &byte) in text.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ ..10 => digits = digits * 10 + u64::from(digit),
                _ if Some(byte) == mark && whole == text.len() && at + 1 < text.len() => whole = at,
                _ => return None,
            }
        }
        let is_plain = (1..=18).contains(&whole) && (whole == 1 || text[0] != b'0') && !(negative && digits == 0);
        is_plain.then_some(Self { negative, digits, places: (text.len() - whole).saturating_sub(1) as u32 })
    }

    /// All the digits, as an integer.
    #[inline]
    pub(crate) fn signed_digits(self) -> i64 {
        if self.negative { -(self.digits as i64) } else { self.digits as i64 }
    }

    /// The digits at `scale`, unless that drops some.
    #[inline]
    pub(crate) fn scaled(self, scale: i8) -> Option<i128> {
        let shift = u32::try_from(scale).ok()?.checked_sub(self.places)?;
        Some(i128::from(self.signed_digits()) * i128::from(10_i64.checked_pow(shift)?))
    }

    /// What [`Needs::of`] would say, if that is quick to see.
    #[inline]
    pub(super) fn needs(self) -> Option<Needs> {
        let (fraction, mut digits, mut places) = (self.places > 0, self.digits, self.places);
        while places > 0 && digits % 10 == 0 {
            (digits, places) = (digits / 10, places - 1);
        }
        let whole_digits = digits.checked_ilog10().map_or(u32::from(!fraction), |log| log + 1).saturating_sub(places);
        let (negative, spellings) = (self.negative && !fraction, if fraction { SURE_FLOAT } else { DIGITS_ONLY });
        let needs = Needs { fraction, spellings, negative, whole_digits, places, ..Needs::default() };
        (digits < 10_u64.pow(SAFE_DIGITS as u32)).then_some(needs)
    }

    /// The nearest float, if it is quick to see that it keeps every digit.
    #[inline]
    pub(crate) fn float(self, text: &[u8]) -> Option<f64> {
        // Both operands are exact, so the quotient is correctly rounded.
        if self.digits < 10_u64.pow(SAFE_DIGITS as u32) {
            return Some(self.signed_digits() as f64 / POWERS_OF_TEN[self.places as usize]);
        }
        let float: f64 = str::from_utf8(text).ok()?.parse().ok()?;
        (self.places > 0 && rounds_to(float, self.digits, self.places)).then_some(float)
    }
}

/// Whether `float` times 10 to the power of `places` is less than a half from `digits`. `false` may mean "cannot tell".
fn rounds_to(float: f64, digits: u64, places: u32) -> bool {
    let bits = float.abs().to_bits();
    let (mantissa, exponent) = (bits & ((1 << 52) - 1) | (1 << 52), (bits >> 52) as i64 - 1075);
    let shift = -(exponent + i64::from(places));
    (1..64).contains(&shift)
        && places <= 27
        && (u128::from(mantissa) * 5_u128.pow(places)).abs_diff(u128::from(digits) << shift) < 1 << (shift - 1)
}

/// Rewrites a number with the given decimal mark, and perhaps grouped thousands, as Rust would write it.
pub(super) fn respell(text: &str, mark: u8) -> Option<Cow<'_, str>> {
    let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
    let sign = if unsigned.len() < text.len() && !text.starts_with('+') { "-" } else { "" };
    if ["nan", "inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
        return Some(format!("{sign}{unsigned}").into());
    }
    let (mantissa, exponent) =
        unsigned.split_at(unsigned.bytes().position(|byte| byte | 0x20 == b'e').unwrap_or(unsigned.len()));
    let split = mantissa.split_once(char::from(mark));
    let (whole, fraction) = split.unwrap_or((mantissa, ""));
    let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let exponent_is_valid = exponent.get(1..).is_none_or(|number| number.parse::<i32>().is_ok());
    if !all_digits(fraction) || !exponent_is_valid || whole.len() + fraction.len() == 0 || mantissa.ends_with(',') {
        return None;
    }
    let grouping = whole.chars().find(|c| !c.is_ascii_digit());
    let whole = match grouping {
        None if (mark == b'.' || split.is_none()) && text.len() == sign.len() + unsigned.len() => {
            return Some(text.into());
        }
        None => whole.to_owned(),
        Some(separator @ ('.' | ',' | '\'' | '\u{2019}' | ' ' | '\u{a0}' | '\u{202f}' | '\u{2009}')) => {
            let mut groups = whole.split(separator);
            let leads = |first: &str| (1..=3).contains(&first.len()) && !first.starts_with('0');
            if !(groups.next().is_some_and(leads) && groups.all(|group| group.len() == 3 && all_digits(group))) {
                return None;
            }
            whole.replace(separator, "")
        }
        Some(_) => return None,
    };
    Some([sign, &whole, if split.is_some() { "." } else { "" }, fraction, exponent].concat().into())
}

/// Whether a word reads as a number but is rather a code; see [`Needs::of`].
pub(crate) fn is_code(word: &str) -> bool {
    let is_code_by = |mark| respell(word, mark).is_some_and(|number| Needs::of(&number, word).is_none());
    let unsigned = word.trim_start_matches(['-', '\u{2212}']).as_bytes();
    let may_be = matches!(unsigned, [b'0', b'0'..=b'9', ..] | [b'+', ..])
        || (unsigned.first().is_some_and(u8::is_ascii_digit) && unsigned.contains(&b' '));
    may_be && (is_code_by(b'.') || is_code_by(b','))
}

/// The first string or key in `json` that is a code and would become a number of `dtype`, and that number's type.
pub(crate) fn find_code<'a>(json: &'a Json, dtype: &'a DType) -> Option<(&'a str, &'a DType)> {
    let code = |word: &'a str, dtype: &'a DType| (dtype.is_numeric() && is_code(word.trim())).then_some((word, dtype));
    match (json, dtype) {
        (Json::Text(word), _) => code(word, dtype),
        (Json::Array(items), DType::List(item) | DType::FixedList(item, _)) => {
            items.iter().find_map(|json| find_code(json, item.dtype()))
        }
        (Json::Object(members), DType::Struct(fields)) => members.iter().enumerate().find_map(|(at, (name, json))| {
            let field = fields.get(at).into_iter().chain(fields.iter()).find(|field| field.name() == name)?;
            find_code(json, field.dtype())
        }),
        (Json::Object(members), DType::Map(key, value)) => {
            members.iter().find_map(|(name, json)| code(name, key.dtype()).or_else(|| find_code(json, value.dtype())))
        }
        _ => None,
    }
}

// The spellings that tell floats from codes with an E in them.
const DIGITS_ONLY: u8 = 1;
/// With a mark or a signed exponent, or as `NaN` or `inf`.
const SURE_FLOAT: u8 = 1 << 1;
/// `1e5`.
const SMALL_E: u8 = 1 << 2;
/// `1E5`.
const CAPITAL_E: u8 = 1 << 3;
/// `41E7` or `4e07`, which no program prints for a float.
const ODD_E: u8 = 1 << 4;

/// What a type must offer to hold some numbers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Needs {
    /// One was written as a float: with a mark or an exponent, or as `-0`, `NaN` or `inf`.
    fraction: bool,
    /// How they were written, as a set of `DIGITS_ONLY` and the like.
    spellings: u8,
    not_finite: bool,
    negative: bool,
    beyond_i64: bool,
    beyond_u64: bool,
    beyond_f64: bool,
    whole_digits: u32,
    places: u32,
}

impl Needs {
    /// The needs of `number`, which is `written` respelled. `None` if it is rather a code, whose spelling matters:
    /// `007`, or the phone numbers `+15551234567` and `555 123 456`.
    pub(super) fn of(number: &str, written: &str) -> Option<Self> {
        let unsigned = number.strip_prefix('-').unwrap_or(number);
        let negative = unsigned.len() < number.len();
        match unsigned.as_bytes() {
            [b'0', b'0'..=b'9', ..] => None,
            [b'a'..=b'z' | b'A'..=b'Z', ..] => {
                Some(Self { fraction: true, spellings: SURE_FLOAT, not_finite: true, ..Self::default() })
            }
            digits if digits.iter().all(u8::is_ascii_digit) => {
                let is_phone =
                    (digits.len() >= 8 && written.starts_with('+')) || (digits.len() >= 9 && written.contains(' '));
                let size = unsigned.parse::<u64>().ok();
                (!is_phone).then_some(Self {
                    fraction: number == "-0",
                    spellings: DIGITS_ONLY,
                    negative,
                    beyond_i64: size.is_none_or(|size| size > i64::MAX as u64 + u64::from(negative)),
                    beyond_u64: size.is_none(),
                    beyond_f64: size.is_none_or(|size| size > MAX_SAFE_INTEGER),
                    whole_digits: digits.len() as u32,
                    ..Self::default()
                })
            }
            _ => Self::of_fraction(unsigned),
        }
    }

    fn of_fraction(unsigned: &str) -> Option<Self> {
        let number = DecimalText::parse(unsigned)?;
        let (digits, scale) = number.significant();
        let (count, significant) = (digits.clone().count(), || digits.clone());
        let clamp = |count: i64| count.clamp(0, u16::MAX.into()) as u32;
        let (whole_digits, places) = (count as i64 - scale, clamp(scale));
        // A float keeps the digits if it prints as them, whether at its shortest or at their length.
        let is_kept = || {
            let float: f64 = unsigned.parse().unwrap_or(f64::NAN);
            let prints = |text: String| {
                text.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).eq(significant())
            };
            (count <= 19
                && rounds_to(float, significant().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')), places))
                || prints(format!("{float:e}"))
                || (count <= 800 && prints(format!("{float:.0$e}", count - 1)))
        };
        let beyond_f64 = (count > SAFE_DIGITS || whole_digits.abs() > 300) && !is_kept();
        let spellings = match number.exponent_text.as_bytes() {
            _ if number.fraction.is_some() => SURE_FLOAT,
            [_, b'+' | b'-', ..] => SURE_FLOAT,
            [_, b'0', _, ..] => ODD_E,
            _ if number.whole.len() > 1 => ODD_E,
            [b'E', ..] => CAPITAL_E,
            _ => SMALL_E,
        };
        Some(Self {
            fraction: true,
            spellings,
            beyond_f64,
            whole_digits: clamp(whole_digits),
            places,
            ..Self::default()
        })
    }

    pub(super) fn add(&mut self, other: Self) {
        self.fraction |= other.fraction;
        self.spellings |= other.spellings;
        self.not_finite |= other.not_finite;
        self.negative |= other.negative;
        self.beyond_i64 |= other.beyond_i64;
        self.beyond_u64 |= other.beyond_u64;
        self.beyond_f64 |= other.beyond_f64;
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.places = self.places.max(other.places);
    }

    /// Whether only exponents without a sign make floats of these.
    pub(super) fn rest_on_exponents(self) -> bool {
        self.spellings & SURE_FLOAT == 0 && self.spellings & !DIGITS_ONLY != 0
    }

    /// Whether these may well be codes, such as the part numbers `700100` and `41E0207`.
    pub(super) fn may_be_codes(self) -> bool {
        let has = |all: u8| self.spellings & all == all;
        !has(SURE_FLOAT) && (has(ODD_E) || has(CAPITAL_E | DIGITS_ONLY))
    }

    pub(super) fn kind(self) -> Kind {
        match self {
            Self { fraction: false, beyond_i64: false, .. } => Kind::Integer,
            Self { fraction: true, beyond_f64: false, .. } => Kind::Float,
            _ => Kind::LongNumber,
        }
    }

    pub(super) fn are_met_by(self, dtype: &DType) -> bool {
        match *dtype {
            DType::I64 => !self.fraction && !self.beyond_i64,
            DType::U64 => !self.fraction && !self.beyond_u64 && !self.negative,
            DType::F64 => !self.beyond_f64,
            DType::Decimal128 { precision, scale } | DType::Decimal256 { precision, scale } => {
                let scale = u32::from(scale.unsigned_abs());
                !self.not_finite && self.places <= scale && self.whole_digits + scale <= precision.into()
            }
            _ => false,
        }
    }

    /// The first type that meets these needs.
    pub(super) fn dtype(self) -> Option<DType> {
        let scale = self.places.min(i8::MAX as u32) as i8;
        let decimals = [DType::Decimal128 { precision: 38, scale }, DType::Decimal256 { precision: 76, scale }];
        [DType::I64, DType::U64, DType::F64].into_iter().chain(decimals).find(|dtype| self.are_met_by(dtype))
    }
}
