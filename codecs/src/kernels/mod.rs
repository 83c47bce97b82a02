//! The inner loops. Each has a portable form, and an AVX2 form that gives the same result.

mod bits;
mod cpu;
mod expand;
mod masks;
mod pack;
mod text;
mod unpack;

pub(crate) use bits::{bit_width, load_word, log2, low_mask, read_bits, unzigzag, write_bits, zigzag};
pub use cpu::{accelerated, accelerated_on, uses_avx2};
pub(crate) use expand::{fill, fill_runs};
pub use expand::{repeat_runs, scatter};
pub(crate) use masks::{change_mask, count_ones, equal_mask};
pub use masks::{compact, ones};
pub(crate) use pack::BitWriter;
pub use pack::pack;
pub(crate) use text::{Entries, SLACK, SymbolTable, copy_short, copy_within_short, split_terminated};
pub use unpack::unpack;
pub(crate) use unpack::{Block, unpack_blocks};

/// Replaces each word by `convert` of it, in a loop that the compiler can vectorise.
#[inline(always)]
pub(crate) fn map_in_place(words: &mut [u64], convert: impl Fn(u64) -> u64) {
    accelerated_on(
        words,
        #[inline(always)]
        |words| words.iter_mut().for_each(|word| *word = convert(*word)),
    );
}

/// The entry that `code` names, or the last if it is past the end.
#[inline(always)]
pub(crate) fn look_up(entries: &[u64], code: u64) -> u64 {
    match entries.get(code as usize) {
        Some(&entry) => entry,
        None => {
            std::hint::cold_path();
            entries.last().copied().unwrap_or(0)
        }
    }
}

/// Replaces each code by its entry, with plain loads: a vector gather is slower on many CPUs.
#[inline(never)]
pub(crate) fn look_up_all(entries: &[u64], codes: &mut [u64]) {
    let (groups, rest) = codes.as_chunks_mut::<8>();
    groups.iter_mut().for_each(|group| group.iter_mut().for_each(|code| *code = look_up(entries, *code)));
    rest.iter_mut().for_each(|code| *code = look_up(entries, *code));
}

/// Replaces each word by the sum of it and all before it.
pub(crate) fn running_sum(words: &mut [u64]) {
    let mut sum = 0u64;
    let (groups, rest) = words.as_chunks_mut::<8>();
    let mut add = |word: &mut u64| {
        sum = sum.wrapping_add(*word);
        *word = sum;
    };
    groups.iter_mut().for_each(|group| group.iter_mut().for_each(&mut add));
    rest.iter_mut().for_each(add);
}

/// Replaces each word by `combine` of it and its partner in `others`.
#[inline(always)]
pub(crate) fn zip_in_place(words: &mut [u64], others: &[u64], combine: impl Fn(u64, u64) -> u64) {
    accelerated_on(
        words,
        #[inline(always)]
        |words| words.iter_mut().zip(others).for_each(|(word, &other)| *word = combine(*word, other)),
    );
}
