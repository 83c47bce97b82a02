//! Groups of 128 bytes: looking each up in a table of 16, and moving them to and from fields of varying widths.

use bytemuck::{cast, cast_ref};

use super::BitWriter;
#[cfg(target_arch = "x86_64")]
use super::avx512::fields;
use super::cpu::{Level, accelerated_at_level};

pub(crate) const GROUP_LEN: usize = 128;
pub(crate) const TABLE_LEN: usize = 16;

pub(crate) type Group = [u8; GROUP_LEN];
pub(crate) type ByteTable = [u8; TABLE_LEN];

/// A group, eight bytes at a time.
type Octets = [u64; GROUP_LEN / 8];
/// The most that the fields of a group take, and room for a load from the last of their bytes.
type Window = [u8; GROUP_LEN + 16];

/// The kernels for this CPU.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only the portable kernels exist"))]
pub(crate) struct Groups {
    has_avx2: bool,
    has_deposit: bool,
    has_avx512: bool,
}

impl Groups {
    /// Kernels that every copy of [accelerated](super::accelerated_on) code can inline.
    #[inline]
    pub(crate) fn new() -> Self {
        Self::at(if super::uses_avx2() { Level::Avx2 } else { Level::Portable })
    }

    #[inline(always)]
    fn at(level: Level) -> Self {
        let (has_avx2, has_avx512) = (level >= Level::Avx2, level == Level::Avx512);
        #[cfg(target_arch = "x86_64")]
        let has_deposit = has_avx512 || (has_avx2 && x86::deposit_is_quick());
        #[cfg(not(target_arch = "x86_64"))]
        let has_deposit = false;
        Self { has_avx2, has_deposit, has_avx512 }
    }

    /// As [`accelerated_on`](super::accelerated_on), with the best kernels for each copy of `work`.
    #[inline(always)]
    pub(crate) fn accelerated_on<T: ?Sized, R>(out: &mut T, work: impl FnOnce(&mut T, Self) -> R) -> R {
        accelerated_at_level(
            out,
            #[inline(always)]
            |out, level| work(out, Self::at(level)),
        )
    }

    /// The entry that the low four bits of each index name. The indices must be below 128.
    #[inline(always)]
    pub(crate) fn look_up(self, table: &ByteTable, indices: &Group) -> Group {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            // SAFETY: the level is one that the CPU has.
            return unsafe { fields::look_up(table, indices) };
        } else if self.has_avx2 {
            // SAFETY: as above.
            return unsafe { x86::look_up(table, indices) };
        }
        look_up(table, indices)
    }

    /// The wrapping sums.
    #[inline(always)]
    pub(crate) fn add(self, a: &Group, b: &Group) -> Group {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            // SAFETY: as above.
            return unsafe { fields::sums(a, b) };
        } else if self.has_avx2 {
            // SAFETY: as above.
            return unsafe { x86::add(a, b) };
        }
        std::array::from_fn(|row| a[row].wrapping_add(b[row]))
    }

    /// The sum of the entries that the first `len` indices name.
    #[inline(always)]
    pub(crate) fn sum(self, table: &ByteTable, indices: &Group, len: usize) -> usize {
        let entries = first(self.look_up(table, indices), len);
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            // SAFETY: as above.
            return unsafe { x86::sum(&entries) };
        }
        entries.iter().map(|&entry| usize::from(entry)).sum()
    }

    /// Reads fields of `width` bits, at most 4, from byte `at` on. Past the end of `bytes` they are zero.
    #[inline(always)]
    pub(crate) fn read_even(self, bytes: &[u8], at: usize, width: u32) -> Group {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            // SAFETY: as above.
            return unsafe { fields::read_even(bytes, at, width.min(4)) };
        }
        let padded = &mut None;
        let window = window(bytes, at, padded);
        #[cfg(target_arch = "x86_64")]
        if self.has_deposit {
            // SAFETY: as above.
            return unsafe { x86::read_even(window, width.min(4)) };
        }
        read_portable(window, &mut 0, &[super::low_mask(width) as u8; GROUP_LEN])
    }

    /// Reads a field for each mask of at most `widest` low bits, from `bit` on, and moves `bit` past them.
    #[inline(always)]
    pub(crate) fn read(self, bytes: &[u8], bit: &mut usize, masks: &Group, widest: u8) -> Group {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512 {
            // SAFETY: as above.
            return unsafe { fields::read(bytes, bit, masks) };
        }
        let padded = &mut None;
        let window = window(bytes, *bit / 8, padded);
        #[cfg(target_arch = "x86_64")]
        if self.has_deposit {
            // SAFETY: as above.
            return unsafe { x86::read(window, bit, masks, widest) };
        }
        let _ = widest;
        read_portable(window, bit, masks)
    }

    /// Appends a field of at most `widest` bits for each mask of low bits.
    #[inline(always)]
    pub(crate) fn write(self, fields: &Group, masks: &Group, widest: u8, out: &mut BitWriter<'_>) {
        let (mut fields, masks): (Octets, Octets) = (cast(*fields), cast(*masks));
        fields.iter_mut().zip(&masks).for_each(|(fields, masks)| *fields &= masks);
        #[cfg(target_arch = "x86_64")]
        if self.has_deposit {
            // SAFETY: as above.
            unsafe {
                use std::arch::x86_64::_pext_u64;
                if widest <= 3 {
                    let (fields, masks) = (x86::to_nibbles(cast_ref(&fields)), x86::to_nibbles(cast_ref(&masks)));
                    for (fields, masks) in fields.into_iter().zip(masks) {
                        out.put(_pext_u64(fields, masks), masks.count_ones());
                    }
                } else {
                    for (&fields, &masks) in fields.iter().zip(&masks) {
                        out.put_wide(_pext_u64(fields, masks), masks.count_ones());
                    }
                }
            }
            return;
        }
        let _ = widest;
        fields.iter().zip(masks).for_each(|(&fields, masks)| out.put_wide(extract(fields, masks), masks.count_ones()));
    }
}

/// The first `len` bytes of a group, and zeros after them.
#[inline(always)]
pub(crate) fn first(mut group: Group, len: usize) -> Group {
    static KEPT: [Group; 2] = [[u8::MAX; GROUP_LEN], [0; GROUP_LEN]];
    if len < GROUP_LEN {
        let kept = &cast_ref::<_, [u8; 2 * GROUP_LEN]>(&KEPT)[GROUP_LEN - len..][..GROUP_LEN];
        (0..GROUP_LEN).for_each(|row| group[row] &= kept[row]);
    }
    group
}

#[inline(always)]
fn window<'a>(bytes: &'a [u8], at: usize, padded: &'a mut Option<Window>) -> &'a Window {
    #[cold]
    fn pad<'a>(rest: &[u8], padded: &'a mut Option<Window>) -> &'a Window {
        let window = padded.insert([0; size_of::<Window>()]);
        window[..rest.len()].copy_from_slice(rest);
        window
    }

    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().unwrap_or_else(|| pad(rest, padded))
}

#[inline(never)]
fn look_up(table: &ByteTable, indices: &Group) -> Group {
    indices.map(|index| table[usize::from(index) % TABLE_LEN])
}

/// Replaces each of some masks by its fields. `window` starts at the byte that holds `bit`. Unless `FULL`, no mask has
/// more than 57 bits.
#[inline(always)]
fn fill<const FULL: bool>(window: &Window, bit: &mut usize, masks: &mut [u64], deposit: impl Fn(u64, u64) -> u64) {
    let mut at = *bit % 8;
    for mask in masks.iter_mut().take(GROUP_LEN / 8) {
        // SAFETY: `at` starts below 8 and has grown by at most 64 for each of 15 masks, so both loads end within the
        // first 130 bytes.
        let load = |next: usize| unsafe { window.as_ptr().add(at / 8 + next).cast::<u64>().read_unaligned() };
        let bits = load(0) >> (at % 8) | if FULL { load(1) << (8 - at % 8) } else { 0 };
        at += mask.count_ones() as usize;
        *mask = deposit(bits, *mask);
    }
    *bit = *bit / 8 * 8 + at;
}

#[inline(never)]
fn read_portable(window: &Window, bit: &mut usize, masks: &Group) -> Group {
    let mut octets: Octets = cast(*masks);
    fill::<true>(window, bit, &mut octets, deposit);
    cast(octets)
}

/// The number of set bits in each byte.
#[inline(always)]
fn widths(masks: u64) -> [u8; 8] {
    let pairs = masks - (masks >> 1 & 0x5555_5555_5555_5555);
    let nibbles = (pairs & 0x3333_3333_3333_3333) + (pairs >> 2 & 0x3333_3333_3333_3333);
    ((nibbles + (nibbles >> 4)) & 0x0f0f_0f0f_0f0f_0f0f).to_le_bytes()
}

#[inline(always)]
fn deposit(mut bits: u64, masks: u64) -> u64 {
    let mut fields = 0;
    for (lane, width) in widths(masks).into_iter().enumerate() {
        (fields, bits) = (fields | (bits & 0xff) << (8 * lane), bits >> width);
    }
    fields & masks
}

#[inline(always)]
fn extract(fields: u64, masks: u64) -> u64 {
    let lanes = fields.to_le_bytes().into_iter().zip(widths(masks));
    lanes.rev().fold(0, |bits, (field, width)| bits << width | u64::from(field))
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{ByteTable, Group, Octets, Window, fill};
    use crate::race_cell::RaceCell;

    /// AMD's and Hygon's families before Zen 3 run `pdep` and `pext` a bit at a time, slower than the portable code.
    #[inline]
    pub(super) fn deposit_is_quick() -> bool {
        static IS_QUICK: RaceCell<bool> = RaceCell::new();
        *IS_QUICK.get_or_init(|| {
            let (maker, model) = (__cpuid(0).ebx.to_le_bytes(), __cpuid(1).eax);
            !matches!(&maker, b"Auth" | b"Hygo") || (model >> 8 & 0xf) + (model >> 20 & 0xff) >= 0x19
        })
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn look_up(table: &ByteTable, indices: &Group) -> Group {
        let (table, mut vectors): (_, [__m256i; 4]) = (_mm256_broadcastsi128_si256(cast(*table)), cast(*indices));
        vectors.iter_mut().for_each(|vector| *vector = _mm256_shuffle_epi8(table, *vector));
        cast(vectors)
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn sum(group: &Group) -> usize {
        let (vectors, zero): ([__m256i; 4], _) = (cast(*group), _mm256_setzero_si256());
        let sums = vectors.iter().fold(zero, |sums, &vector| _mm256_add_epi64(sums, _mm256_sad_epu8(vector, zero)));
        cast::<_, [usize; 4]>(sums).iter().sum()
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn add(a: &Group, b: &Group) -> Group {
        let (mut sums, others): ([__m256i; 4], [__m256i; 4]) = (cast(*a), cast(*b));
        sums.iter_mut().zip(others).for_each(|(sum, other)| *sum = _mm256_add_epi8(*sum, other));
        cast(sums)
    }

    /// Each four bits as a byte.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn from_nibbles(nibbles: [u64; 8]) -> Group {
        let (mut vectors, low) = ([_mm256_setzero_si256(); 4], _mm256_set1_epi8(15));
        for (pair, words) in vectors.as_chunks_mut().0.iter_mut().zip(nibbles.as_chunks().0) {
            let [a, b, c, d] = words.map(|word| word as i64);
            let both = _mm256_setr_epi64x(a, c, b, d);
            let (even, odd) = (_mm256_and_si256(both, low), _mm256_and_si256(_mm256_srli_epi16::<4>(both), low));
            *pair = [_mm256_unpacklo_epi8(even, odd), _mm256_unpackhi_epi8(even, odd)];
        }
        cast(vectors)
    }

    /// The reverse.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub(super) fn to_nibbles(group: &Group) -> [u64; 8] {
        let ([a, b, c, d], weights): ([__m256i; 4], _) = (cast(*group), _mm256_set1_epi16(0x1001));
        let joined = |low, high| {
            let packed = _mm256_packus_epi16(_mm256_maddubs_epi16(low, weights), _mm256_maddubs_epi16(high, weights));
            _mm256_permute4x64_epi64::<0b11_01_10_00>(packed)
        };
        cast([joined(a, b), joined(c, d)])
    }

    #[inline]
    #[target_feature(enable = "avx2,bmi2")]
    pub(super) fn read_even(window: &Window, width: u32) -> Group {
        let (masks, mut nibbles) = (((1 << width) - 1) * 0x1111_1111_1111_1111, [0; 8]);
        for (index, word) in nibbles.iter_mut().enumerate() {
            *word = _pdep_u64(bytemuck::pod_read_unaligned(&window[index * 2 * width as usize..][..8]), masks);
        }
        from_nibbles(nibbles)
    }

    /// Always inlined, which a function with features of its own cannot be.
    ///
    /// # Safety
    /// The CPU must have AVX2 and BMI2.
    #[inline(always)]
    pub(super) unsafe fn read(window: &Window, bit: &mut usize, masks: &Group, widest: u8) -> Group {
        // SAFETY: the caller has checked for the features.
        unsafe {
            if widest <= 3 {
                let mut nibbles = to_nibbles(masks);
                fill::<false>(
                    window,
                    bit,
                    &mut nibbles,
                    #[inline(always)]
                    |bits, masks| _pdep_u64(bits, masks),
                );
                return from_nibbles(nibbles);
            }
            read_wide(window, bit, masks, widest)
        }
    }

    #[inline(never)]
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    fn read_wide(window: &Window, bit: &mut usize, masks: &Group, widest: u8) -> Group {
        let (mut octets, deposit): (Octets, _) = (cast(*masks), |bits, masks| _pdep_u64(bits, masks));
        if widest < 8 {
            fill::<false>(window, bit, &mut octets, deposit);
        } else {
            fill::<true>(window, bit, &mut octets, deposit);
        }
        cast(octets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_read_back_under_either_kernel_from_every_bit() {
        let portable = Groups::at(Level::Portable);
        let widest_kernels = Groups::accelerated_on(&mut (), |(), groups| groups);
        let noise = |row: usize, seed: usize| (((row + 1) * (2 * seed + 0x9e37_79b9)) >> 13) as u8;
        for (skipped, widest) in (0..8).flat_map(|skipped| (0..=9).map(move |widest| (skipped, widest))) {
            let widths: ByteTable =
                std::array::from_fn(|index| (noise(index, skipped) % (widest + 1)).max(widest / 9 * 8));
            let widths = widths.map(|width| width.min(8));
            let indices: Group = std::array::from_fn(|row| noise(row, 1) % 32);
            let masks = portable.look_up(&widths.map(|width| ((1u16 << width) - 1) as u8), &indices);
            let fields: Group = std::array::from_fn(|row| noise(row, 2) & masks[row]);
            for (writer, reader) in [(portable, Groups::new()), (Groups::new(), portable), (portable, widest_kernels)] {
                let (mut bytes, mut bit) = (Vec::new(), skipped);
                BitWriter::append(&mut bytes, 9 * GROUP_LEN, |out| {
                    out.put(0, skipped as u32);
                    writer.write(&fields, &masks, widest, out);
                });
                assert_eq!(reader.read(&bytes, &mut bit, &masks, widest), fields);
                assert_eq!(bit, skipped + reader.sum(&widths, &indices, GROUP_LEN));
            }
        }
    }
}
