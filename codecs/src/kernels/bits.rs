//! Single fields of a little-endian bit string, and small arithmetic.

/// Bits needed for `value`.
#[inline(always)]
pub fn bit_width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// The lowest `width` bits, for a width up to 64.
#[inline(always)]
pub(crate) fn low_mask(width: u32) -> u64 {
    u64::MAX.unbounded_shr(u64::BITS - width)
}

/// Adding this rounds a double to an integer, which then stands in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The nearest integer to a number within 51 bits. A cast would saturate, and so keep its loop from being vectorised.
#[inline(always)]
pub(crate) fn rounded(number: f64) -> u64 {
    (number + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}

/// The reverse of [`rounded`].
#[inline(always)]
pub(crate) fn as_double(integer: u64) -> f64 {
    f64::from_bits(integer.wrapping_add(ROUNDER.to_bits())) - ROUNDER
}

/// Maps 0, -1, 1, -2 to 0, 1, 2, 3.
#[inline(always)]
pub fn zigzag(word: u64) -> u64 {
    (word << 1) ^ (word >> 63).wrapping_neg()
}

/// The reverse of [`zigzag`].
#[inline(always)]
pub fn unzigzag<W: super::Word>(word: W) -> W {
    (word >> 1) ^ word.spread_bit(0)
}

/// A logarithm good to 0.0001, from basic operations alone, so that every platform makes the same choices.
#[inline]
pub(crate) fn log2(value: f64) -> f64 {
    let bits = value.to_bits();
    let fraction = f64::from_bits(bits & low_mask(52) | 1f64.to_bits());
    let z = (fraction - 1.0) / (fraction + 1.0);
    let squared = z * z;
    f64::from((bits >> 52) as i32 - 1023) + z * (2.885_39 + squared * (0.958_3 + squared * 0.661_2))
}

/// The eight bytes from `at`, with zeros past the end.
#[inline(always)]
pub(crate) fn load_word(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..at.wrapping_add(8)).and_then(|word| word.first_chunk()) {
        Some(word) => u64::from_le_bytes(*word),
        None => load_tail(bytes, at),
    }
}

#[cold]
fn load_tail(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).unwrap_or_default().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// The field of `width` bits that starts at bit `at`, with zeros past the end.
#[inline(always)]
pub fn read_bits(bytes: &[u8], at: usize, width: u32) -> u64 {
    let (byte, shift) = (at / 8, at as u32 % 8);
    let mut field = load_word(bytes, byte) >> shift;
    if width > 57 {
        field |= load_word(bytes, byte + 8).unbounded_shl(64 - shift);
    }
    field & low_mask(width)
}

/// Overwrites the field of `width` bits that starts at bit `at`. `value` must fit it.
#[inline]
pub fn write_bits(bytes: &mut [u8], at: usize, width: u32, value: u64) {
    let shift = at % 8;
    let (mask, value) = (u128::from(low_mask(width)) << shift, u128::from(value) << shift);
    for (index, byte) in bytes.iter_mut().skip(at / 8).take((shift + width as usize).div_ceil(8)).enumerate() {
        *byte = *byte & !(mask >> (8 * index)) as u8 | (value >> (8 * index)) as u8;
    }
}
