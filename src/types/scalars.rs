//! Value types that Rust lacks.

use std::cmp::Ordering;
use std::fmt;

use bytemuck::{Pod, Zeroable};

/// A calendar interval. The three parts are independent, since months and days vary in length.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
pub struct Interval {
    /// Whole months.
    pub months: i32,
    /// Whole days.
    pub days: i32,
    /// Nanoseconds.
    pub nanos: i64,
}

/// A UUID's 16 bytes, in the order in which they are printed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Uuid(pub [u8; 16]);

/// A signed 256-bit integer: the digits of a `Decimal256`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct I256([u8; 32]);

impl I256 {
    /// From two's complement bytes, least significant first.
    pub fn from_le_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// As two's complement bytes, least significant first.
    pub fn to_le_bytes(self) -> [u8; 32] {
        self.0
    }

    pub(crate) fn wide(self) -> ethnum::I256 {
        ethnum::I256::from_le_bytes(self.0)
    }

    pub(crate) fn from_wide(wide: ethnum::I256) -> Self {
        Self(wide.to_le_bytes())
    }
}

impl From<i128> for I256 {
    fn from(value: i128) -> Self {
        Self::from_wide(value.into())
    }
}

impl Ord for I256 {
    fn cmp(&self, other: &Self) -> Ordering {
        self.wide().cmp(&other.wide())
    }
}

impl PartialOrd for I256 {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for I256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.wide(), f)
    }
}

impl fmt::Debug for I256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
