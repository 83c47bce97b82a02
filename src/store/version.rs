//! The name of a version.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

/// Names a version of a store. It is made from a number, or from text, which is a number if it is all digits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Version {
    /// The number of its commit, from 1.
    Number(u64),
    /// A name from [`Transaction::tag`](super::Transaction::tag).
    Tag(String),
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        let number = text.parse().ok().filter(|_| !text.starts_with('+'));
        number.map_or_else(|| Self::Tag(text.to_owned()), Self::Number)
    }
}

impl FromStr for Version {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Tag(name) => name.fmt(f),
        }
    }
}
