//! Spreading packed values over the rows of a bit mask.

use std::mem::MaybeUninit;

use super::{Room, Word, accelerated_on};

/// With this many spare words after their values, [`scatter`] and [`repeat_runs`] stay on their wide path.
pub const SCATTER_SLACK: usize = 9;

/// Fills `room`, which starts at row `start`, with one of `values` up to each of `ends`, and with the next to its end.
pub(crate) fn fill_runs<'a, W: Word>(ends: &[u32], start: usize, values: &[W], room: Room<'a, W>) -> &'a mut [W] {
    let write = |out: &mut [MaybeUninit<W>]| {
        accelerated_on(
            out,
            #[inline(always)]
            |out| {
                let mut at = 0;
                for (&end, &value) in ends.iter().zip(values) {
                    let (end, value) = (end as usize - start, MaybeUninit::new(value));
                    // Whole moves may pass the end of the run, which the next one then overwrites.
                    while at < end
                        && let Some(group) = out[at..].first_chunk_mut()
                    {
                        (*group, at) = ([value; 16], at + 16);
                    }
                    out[at.min(end)..end].fill(value);
                    at = end;
                }
                out[at..].fill(MaybeUninit::new(values[ends.len()]));
            },
        );
    };
    // SAFETY: every slot before `at` has been written, and at last so is the rest.
    unsafe { room.written_by(write) }
}

/// Puts `values`, in order, at the rows whose bits are set. The other rows get `fill`, or keep what they hold.
///
/// No bit may be set past the end of `out`. If the values run out, the remaining rows get zero.
pub fn scatter<W: Word>(mask: &[u64], values: &[W], fill: Option<W>, out: &mut [W]) {
    // SAFETY: the slots hold values, and are given only others.
    unsafe { Room::over(out).written_by(|slots| scatter_slots(mask, values, fill, slots)) };
}

/// As [`scatter`] with a `fill`.
pub fn scatter_into<'a, W: Word>(mask: &[u64], values: &[W], fill: W, room: Room<'a, W>) -> &'a mut [W] {
    let mask = &mask[..room.len().div_ceil(64)];
    // SAFETY: there is a word of the mask for each group of slots, and a group is written whole if there is a fill.
    unsafe { room.written_by(|slots| scatter_slots(mask, values, Some(fill), slots)) }
}

/// # Safety
/// Without a `fill`, the slots must be initialised.
unsafe fn scatter_slots<W: Word>(mask: &[u64], values: &[W], fill: Option<W>, out: &mut [MaybeUninit<W>]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx512() {
        // SAFETY: the CPU has the features that the function enables, and the caller promises the rest.
        return unsafe { super::avx512::masks::scatter(mask, values, fill, out) };
    } else if super::uses_avx2() {
        // SAFETY: as above.
        return unsafe { avx2::scatter(mask, values, fill, out) };
    }
    out.chunks_mut(64).zip(mask).fold(0, |taken, (group, &word)| scatter_group(word, values, taken, fill, group));
}

#[inline(always)]
fn scatter_group<W: Word>(
    mut word: u64,
    values: &[W],
    mut taken: usize,
    fill: Option<W>,
    group: &mut [MaybeUninit<W>],
) -> usize {
    match (fill.map(MaybeUninit::new), group.first_chunk_mut()) {
        (Some(fill), Some(whole)) => *whole = [fill; 64],
        (Some(fill), None) => group.fill(fill),
        (None, _) => {}
    }
    while word != 0 {
        group[word.trailing_zeros() as usize].write(values.get(taken).copied().unwrap_or(W::low(0)));
        (word, taken) = (word & (word - 1), taken + 1);
    }
    taken
}

/// Fills `out` with the first of `values`, moving on to the next at each row whose bit is set.
pub fn repeat_runs<W: Word>(mask: &[u64], values: &[W], out: &mut [W]) {
    repeat_runs_into(mask, values, Room::over(out));
}

pub(crate) fn repeat_runs_into<'a, W: Word>(mask: &[u64], values: &[W], room: Room<'a, W>) -> &'a mut [W] {
    let mask = &mask[..room.len().div_ceil(64)];
    let write = |out: &mut [MaybeUninit<W>]| {
        #[cfg(target_arch = "x86_64")]
        if super::uses_avx2() {
            // SAFETY: the CPU has the features that the function enables.
            return unsafe { avx2::repeat_runs(mask, values, out) };
        }
        out.chunks_mut(64).zip(mask).fold(0, |run, (group, &word)| repeat_group(word, values, run, group));
    };
    // SAFETY: there is a word of the mask for each group of slots, and each group is written whole.
    unsafe { room.written_by(write) }
}

#[inline(always)]
fn repeat_group<W: Word>(word: u64, values: &[W], mut run: usize, group: &mut [MaybeUninit<W>]) -> usize {
    if word == 0 {
        group.fill(MaybeUninit::new(values.get(run).copied().unwrap_or(W::low(0))));
        return run;
    }
    for (bit, slot) in group.iter_mut().enumerate() {
        run += (word >> bit & 1) as usize;
        slot.write(values.get(run).copied().unwrap_or(W::low(0)));
    }
    run
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;
    use std::mem::MaybeUninit;

    use bytemuck::{cast, cast_slice, pod_read_unaligned};

    use super::{Word, repeat_group, scatter_group};

    /// For each eight bits of a mask, a byte for each row: the set bits below it, and in the top bit its own.
    static RANKS: [[u8; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut index = 0;
        while index < 256 * 8 {
            let (bits, row) = (index / 8, index % 8);
            table[bits][row] = (bits & ((1 << row) - 1)).count_ones() as u8 | ((bits >> row) << 7) as u8;
            index += 1;
        }
        table
    };

    /// The same for four whole words, each as its two halves.
    static WIDE_RANKS: [[u32; 8]; 16] = {
        let mut table = [[0; 8]; 16];
        let mut index = 0;
        while index < 16 * 8 {
            let (nibble, lane) = (index as u32 / 8, index as u32 % 8);
            let below = (nibble & ((1 << (lane / 2)) - 1)).count_ones();
            table[index / 8][index % 8] = (2 * below + lane % 2) | (nibble >> (lane / 2)) << 31;
            index += 1;
        }
        table
    };

    /// The rows that one shuffle fills.
    const fn step<W: Word>() -> usize {
        if W::BITS == 64 { 4 } else { 8 }
    }

    /// Gives row `n` of `out` the value after those of the set bits below `n`. With `kept`, a row whose own bit is not
    /// set gets its word from there instead. `values` and `out` are one step long.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn spread<W: Word>(bits: usize, values: &[W], kept: Option<__m256i>, out: &mut [MaybeUninit<W>]) {
        let (values, narrow) = (load(values), _mm_cvtsi64_si128(cast(RANKS[bits])));
        let vector = if W::BITS >= 32 {
            let ranks = if W::BITS == 64 { cast(WIDE_RANKS[bits]) } else { _mm256_cvtepi8_epi32(narrow) };
            let placed = _mm256_permutevar8x32_epi32(values, ranks);
            kept.map_or(placed, |kept| cast(_mm256_blendv_ps(cast(kept), cast(placed), cast(ranks))))
        } else {
            let ranks = if W::BITS == 16 { _mm_unpacklo_epi8(narrow, narrow) } else { narrow };
            let at = _mm_and_si128(ranks, _mm_set1_epi8(7));
            let at = if W::BITS == 16 { _mm_or_si128(_mm_add_epi8(at, at), _mm_set1_epi16(0x100)) } else { at };
            let placed = _mm_shuffle_epi8(_mm256_castsi256_si128(values), at);
            _mm256_zextsi128_si256(
                kept.map_or(placed, |kept| _mm_blendv_epi8(_mm256_castsi256_si128(kept), placed, ranks)),
            )
        };
        out.write_copy_of_slice(&cast_slice(&[vector])[..step::<W>()]);
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load<W: Word>(words: &[W]) -> __m256i {
        let bytes = cast_slice(&words[..step::<W>()]);
        match W::BITS {
            8 => _mm256_zextsi128_si256(_mm_cvtsi64_si128(pod_read_unaligned(bytes))),
            16 => _mm256_zextsi128_si256(pod_read_unaligned(bytes)),
            _ => pod_read_unaligned(bytes),
        }
    }

    /// Calls `each` with the bits, the next values and the rows of every step of a group. Says whether it could: the
    /// group must be whole, and a step of values must follow its last.
    #[inline(always)]
    fn each_step<W: Word>(
        word: u64,
        values: &[W],
        group: &mut [MaybeUninit<W>],
        each: impl Fn(usize, &[W], &mut [MaybeUninit<W>]),
    ) -> bool {
        if group.len() != 64 || values.len() < word.count_ones() as usize + step::<W>() + 1 {
            return false;
        }
        let mut taken = 0;
        for (index, rows) in group.chunks_exact_mut(step::<W>()).enumerate() {
            let bits = (word >> (step::<W>() * index)) as usize & ((1 << step::<W>()) - 1);
            // SAFETY: `taken` grows by the set bits of `word`, and the length was checked against all of them.
            each(bits, unsafe { values.get_unchecked(taken..taken + step::<W>() + 1) }, rows);
            taken += bits.count_ones() as usize;
        }
        true
    }

    /// # Safety
    /// Without a `fill`, the slots must be initialised.
    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) unsafe fn scatter<W: Word>(mask: &[u64], mut values: &[W], fill: Option<W>, out: &mut [MaybeUninit<W>]) {
        let filler = load(&[fill.unwrap_or(W::low(0)); 8]);
        let filling = |bits, values: &[W], rows: &mut [MaybeUninit<W>]| spread(bits, values, Some(filler), rows);
        let keeping = |bits, values: &[W], rows: &mut [MaybeUninit<W>]| {
            // SAFETY: this is called only if there is no fill.
            spread(bits, values, Some(load(unsafe { rows.assume_init_ref() })), rows);
        };
        for (group, &word) in out.chunks_mut(64).zip(mask) {
            let is_done = match (word.count_ones(), values.first_chunk::<64>(), fill) {
                (64, Some(all), _) => {
                    group.first_chunk_mut::<64>().map(|whole| whole.write_copy_of_slice(all)).is_some()
                }
                (0..=2, ..) => false,
                (.., Some(_)) => each_step(word, values, group, filling),
                (.., None) => each_step(word, values, group, keeping),
            };
            if !is_done {
                scatter_group(word, values, 0, fill, group);
            }
            values = values.get(word.count_ones() as usize..).unwrap_or_default();
        }
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) fn repeat_runs<W: Word>(mask: &[u64], mut values: &[W], out: &mut [MaybeUninit<W>]) {
        let repeat =
            |bits: usize, values: &[W], rows: &mut [MaybeUninit<W>]| spread(bits >> 1, &values[bits & 1..], None, rows);
        for (group, &word) in out.chunks_mut(64).zip(mask) {
            if word == 0 || !each_step(word, values, group, repeat) {
                repeat_group(word, values, 0, group);
            }
            values = values.get(word.count_ones() as usize..).unwrap_or_default();
        }
    }
}
