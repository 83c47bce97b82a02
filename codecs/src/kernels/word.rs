//! Words cut to their low 8, 16 or 32 bits, so that narrow values are decoded many to a vector.

use std::ops::{BitAnd, BitOr, BitXor, Shl, Shr};

use bytemuck::Pod;

/// Other crates cannot name this, so the kernels can rely on the four widths.
pub trait Sealed {}

/// A whole word, or its low bits: `u64`, `u32`, `u16` or `u8`.
///
/// Sums and products of low bits are the low bits of the sums and products.
pub trait Word:
    Sealed
    + Pod
    + Ord
    + Into<u64>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The width.
    const BITS: u32;
    /// The next width, as far as there is one.
    #[doc(hidden)]
    type Wider: Word;

    /// The low bits of `word`.
    fn low(word: u64) -> Self;

    /// The wrapping sum.
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::low(self.into().wrapping_add(other.into()))
    }

    /// The wrapping difference.
    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self::low(self.into().wrapping_sub(other.into()))
    }

    /// All ones if bit number `bit` is set, and otherwise zero.
    #[inline(always)]
    #[doc(hidden)]
    fn spread_bit(self, bit: u32) -> Self {
        Self::low(0).minus(self >> bit & Self::low(1))
    }
}

macro_rules! words {
    ($($type:ty => $wider:ty),*) => {$(
        impl Sealed for $type {}

        impl Word for $type {
            const BITS: u32 = <$type>::BITS;
            type Wider = $wider;

            #[inline(always)]
            fn low(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}

words!(u8 => u16, u16 => u32, u32 => u64, u64 => u64);
