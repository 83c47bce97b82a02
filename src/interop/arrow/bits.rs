//! Arrow's validity and boolean bitmaps, to and from NA masks and one-byte booleans.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use bitvec::vec::BitVec;

/// The NA mask of some rows, or `None` if all are valid.
pub(super) fn na_mask(validity: Option<&NullBuffer>, rows: Range<usize>) -> Option<BitVec<u64>> {
    let valid = validity.filter(|validity| validity.null_count() > 0)?.inner().slice(rows.start, rows.len());
    let mut na = BitVec::from_vec(valid.bit_chunks().iter_padded().map(|word| !word).collect());
    na.truncate(rows.len());
    na.set_uninitialized(false);
    na.as_raw_slice().iter().any(|word| *word != 0).then_some(na)
}

/// Turns an NA mask into a validity bitmap in place.
pub(super) fn validity(mut na: BitVec<u64>) -> Option<NullBuffer> {
    let len = na.len();
    na.force_align();
    let mut words = na.into_vec();
    words.iter_mut().for_each(|word| *word = !*word);
    let validity = NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(words), 0, len));
    (validity.null_count() > 0).then_some(validity)
}

const LOW_BITS: u64 = 0x0101_0101_0101_0101;

/// One byte, 0 or 1, for each of the given bits.
pub(super) fn unpack(bits: &BooleanBuffer, rows: Range<usize>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rows.len() + 64);
    for word in bits.slice(rows.start, rows.len()).bit_chunks().iter_padded() {
        // Byte i keeps bit i of the eight, and the addition carries it to the top of the byte.
        let spread = |eight: u8| (((u64::from(eight) * LOW_BITS) & 0x8040_2010_0804_0201) + 0x7f * LOW_BITS) >> 7;
        bytes.extend_from_slice(bytemuck::bytes_of(&word.to_le_bytes().map(|eight| spread(eight) & LOW_BITS)));
    }
    bytes.truncate(rows.len());
    bytes
}

/// One bit for each of the given bytes, which are 0 or 1.
pub(super) fn pack(bytes: &[u8]) -> BooleanBuffer {
    // The multiplication gathers the low bits of eight bytes in the top byte.
    let gather =
        |eight: [u8; 8]| ((u64::from_le_bytes(eight) & LOW_BITS).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    let (whole, rest) = bytes.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    let bits: Vec<u8> = whole.iter().copied().chain([last]).map(gather).collect();
    BooleanBuffer::new(Buffer::from_vec(bits), 0, bytes.len())
}
