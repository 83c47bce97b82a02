//! Writing fields into a little-endian bit string.

use super::accelerated_on;

/// The most bits that one [`BitWriter::put`] takes: a word, less the seven that may be pending.
const MAX_PUT: u32 = 56;

/// Appends fields to zeroed room at the end of a vector, a whole word at a time.
pub(crate) struct BitWriter<'a> {
    room: &'a mut [u8],
    at: usize,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter<'_> {
    /// Lets `write` append up to `max_bits` to `out`, and pads what it wrote to a whole byte.
    #[inline(always)]
    pub(crate) fn append(out: &mut Vec<u8>, max_bits: usize, write: impl FnOnce(&mut BitWriter<'_>)) {
        let start = out.len();
        out.resize(start + max_bits / 8 + 9, 0);
        let written = accelerated_on(
            &mut out[start..],
            #[inline(always)]
            |room| {
                let mut writer = BitWriter { room, at: 0, pending: 0, pending_bits: 0 };
                write(&mut writer);
                writer.position().div_ceil(8)
            },
        );
        out.truncate(start + written);
    }

    /// Bits written so far.
    pub(crate) fn position(&self) -> usize {
        self.at * 8 + self.pending_bits as usize
    }

    /// Appends a field of at most 56 bits. `value` must fit it.
    #[inline(always)]
    pub(crate) fn put(&mut self, value: u64, width: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += width;
        self.room[self.at..self.at + 8].copy_from_slice(&self.pending.to_le_bytes());
        self.at += self.pending_bits as usize / 8;
        self.pending >>= self.pending_bits & !7;
        self.pending_bits &= 7;
    }

    /// Appends a field of up to 64 bits.
    #[inline(always)]
    pub(crate) fn put_wide(&mut self, value: u64, width: u32) {
        if width <= MAX_PUT {
            self.put(value, width);
        } else {
            self.put(value & u64::from(u32::MAX), 32);
            self.put(value >> 32, width - 32);
        }
    }

    /// Appends `field` of each value, joining as many as fit one word before it touches memory.
    #[inline(always)]
    pub(crate) fn put_all(&mut self, values: &[u64], width: u32, field: impl Fn(u64) -> u64 + Copy) {
        let rest = match width {
            0 => &[],
            1..=7 => self.put_groups::<8>(values, width, field),
            8..=14 => self.put_groups::<4>(values, width, field),
            15..=28 => self.put_groups::<2>(values, width, field),
            _ => values,
        };
        for &value in rest {
            self.put_wide(field(value), width);
        }
    }

    #[inline(always)]
    fn put_groups<'v, const N: usize>(
        &mut self,
        values: &'v [u64],
        width: u32,
        field: impl Fn(u64) -> u64,
    ) -> &'v [u64] {
        let (groups, rest) = values.as_chunks::<N>();
        for group in groups {
            self.put(group.iter().rev().fold(0, |joined, &value| joined << width | field(value)), width * N as u32);
        }
        rest
    }
}

/// Appends each value less `base` in `width` bits, up to 64, which it must fit. The last byte is padded.
pub fn pack(values: &[u64], base: u64, width: u32, out: &mut Vec<u8>) {
    BitWriter::append(
        out,
        values.len() * width as usize,
        #[inline(always)]
        |bits| bits.put_all(values, width, |value| value.wrapping_sub(base)),
    );
}
