//! Work on each word alone, in loops that the compiler can vectorise.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Room, Word, accelerated_on, low_mask};

/// Replaces each word by `convert` of it.
#[inline(always)]
pub fn map_in_place<W: Word>(words: &mut [W], convert: impl Fn(W) -> W) {
    accelerated_on(
        words,
        #[inline(always)]
        |words| words.iter_mut().for_each(|word| *word = convert(*word)),
    );
}

/// Fills `out` with `convert` of each of `values`.
#[inline(always)]
pub fn map_into<T: Copy, U>(values: &[T], out: &mut [U], mut convert: impl FnMut(T) -> U) {
    accelerated_on(
        out,
        #[inline(always)]
        |out| out.iter_mut().zip(values).for_each(|(slot, &value)| *slot = convert(value)),
    );
}

/// Replaces each word by `combine` of it and its partner in `others`.
#[inline(always)]
pub(crate) fn zip_in_place<W: Word>(words: &mut [W], others: &[W], combine: impl Fn(W, W) -> W) {
    accelerated_on(
        words,
        #[inline(always)]
        |words| words.iter_mut().zip(others).for_each(|(word, &other)| *word = combine(*word, other)),
    );
}

/// Lowers each code that is above `last` to it. Look-ups without a bounds check rely on this.
#[inline(always)]
pub(super) fn clamp_codes<C: Word>(codes: &mut [C], last: usize) {
    let last = C::low((last as u64).min(low_mask(C::BITS)));
    map_in_place(codes, move |code| code.min(last));
}

/// The entry that `code` names, or the last if it is past the end.
#[inline(always)]
pub(crate) fn look_up(entries: &[u64], code: u64) -> u64 {
    entries.get(code as usize).or(entries.last()).copied().unwrap_or(0)
}

/// Fills `out` with [`look_up`] of each code.
#[inline]
pub(crate) fn look_up_all<E: Word, C: Word, W: Word>(entries: &[E], codes: &mut [C], out: &mut [W]) {
    let entries = if entries.is_empty() { &[E::low(0)] } else { entries };
    look_up_words(entries, codes, Room::over(out));
}

/// As [`look_up_into`], for the low bits of words. A short table is kept in the registers where those are wide enough.
#[inline]
pub(crate) fn look_up_words<'a, E: Word, C: Word, W: Word>(
    entries: &[E],
    codes: &mut [C],
    room: Room<'a, W>,
) -> &'a mut [W] {
    #[cfg(target_arch = "x86_64")]
    {
        use super::avx512::tables;
        let is_short = (1..=tables::table_len::<W>().min(room.len() / 2)).contains(&entries.len());
        if tables::can_look_up::<C, W>() && is_short && super::uses_avx512() {
            clamp_codes(codes, entries.len() - 1);
            let codes = &codes[..room.len()];
            // SAFETY: the CPU has the features that the function enables, and it writes every slot.
            return unsafe { room.written_by(|slots| tables::look_up(entries, codes, slots)) };
        }
    }
    look_up_into(entries, codes, room, |entry| W::low(entry.into()))
}

/// Fills `room` from the entry that each code names, or the last if it is past the end. There must be an entry.
///
/// These are plain loads: a vector gather is slower on many CPUs.
#[inline(never)]
pub fn look_up_into<'a, E: Copy, C: Word, W: Pod>(
    entries: &[E],
    codes: &mut [C],
    room: Room<'a, W>,
    convert: impl Fn(E) -> W,
) -> &'a mut [W] {
    clamp_codes(codes, entries.len().checked_sub(1).expect("there is an entry"));
    // SAFETY: no code is above the index of the last entry now.
    let entry = |code: C| MaybeUninit::new(convert(unsafe { *entries.get_unchecked(code.into() as usize) }));
    let (groups, rest) = codes[..room.len()].as_chunks::<8>();
    let write = |out: &mut [MaybeUninit<W>]| {
        let (out_groups, out_rest) = out.as_chunks_mut::<8>();
        out_groups.iter_mut().zip(groups).for_each(|(out, codes)| (0..8).for_each(|n| out[n] = entry(codes[n])));
        out_rest.iter_mut().zip(rest).for_each(|(out, &code)| *out = entry(code));
    };
    // SAFETY: there is a code for each slot.
    unsafe { room.written_by(write) }
}
