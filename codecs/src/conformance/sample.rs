//! An input that an author gives to the suite, or gets from it.

use std::fmt;

use super::item::Item;
use crate::Hint;

/// A printed sample has at most this many values.
const SHOWN_ROWS: usize = 16;

/// The values of one chunk, as a codec sees them. A short one prints as the Rust that makes it.
#[derive(Clone, PartialEq, Eq)]
pub struct Sample(pub(super) Values);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Values {
    Words(Vec<u64>, Hint),
    Strings(Vec<Vec<u8>>),
}

impl Sample {
    /// Integers, sign-extended if they are signed, or the bits of floats.
    pub fn words(words: impl IntoIterator<Item = u64>, hint: Hint) -> Self {
        Self(Values::Words(words.into_iter().collect(), hint))
    }

    /// Text or any bytes.
    pub fn strings(strings: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self(Values::Strings(strings.into_iter().map(|string| string.as_ref().to_vec()).collect()))
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Values::Words(words, hint) => {
                write!(f, "Sample::words([{}], Hint::{hint:?})", listed(words, |word| format!("{word:#x}")))
            }
            Values::Strings(strings) => {
                let is_text = strings.iter().all(|string| str::from_utf8(string).is_ok());
                let literal = |string: &Vec<u8>| match is_text {
                    true => string.show(Hint::Integer),
                    false => format!("&{}[..]", super::text::byte_literal(string)),
                };
                write!(f, "Sample::strings([{}])", listed(strings, literal))
            }
        }
    }
}

fn listed<T>(values: &[T], literal: impl Fn(&T) -> String) -> String {
    let joined = |values: &[T]| values.iter().map(&literal).collect::<Vec<_>>().join(", ");
    if values.len() <= SHOWN_ROWS {
        return joined(values);
    }
    let (head, tail) = (&values[..SHOWN_ROWS / 4], &values[values.len() - SHOWN_ROWS / 4..]);
    format!("{}, /* {} more */ {}", joined(head), values.len() - head.len() - tail.len(), joined(tail))
}
