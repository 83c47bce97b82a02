//! Spreading packed values over the rows of a bit mask.

use super::accelerated_on;

pub(crate) fn fill(out: &mut [u64], word: u64) {
    accelerated_on(
        out,
        #[inline(always)]
        |out| out.fill(word),
    );
}

/// Fills `out`, which starts at row `start`, with one of `values` up to each of `ends`, and with the next to its end.
pub(crate) fn fill_runs(ends: &[u32], start: usize, values: &[u64], out: &mut [u64]) {
    accelerated_on(
        out,
        #[inline(always)]
        |out| {
            let mut at = 0;
            for (&end, &value) in ends.iter().zip(values) {
                let end = end as usize - start;
                // Whole moves may pass the end of the run, which the next one then overwrites.
                while at < end
                    && let Some(group) = out[at..].first_chunk_mut()
                {
                    (*group, at) = ([value; 16], at + 16);
                }
                out[at.min(end)..end].fill(value);
                at = end;
            }
            out[at..].fill(values[ends.len()]);
        },
    );
}

/// Puts `values`, in order, at the rows whose bits are set. The other rows get `fill`, or keep what they hold.
///
/// No bit may be set past the end of `out`. If the values run out, the remaining rows get zero.
pub fn scatter(mask: &[u64], values: &[u64], fill: Option<u64>, out: &mut [u64]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx2() {
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { avx2::scatter(mask, values, fill, out) };
    }
    out.chunks_mut(64).zip(mask).fold(0, |taken, (group, &word)| scatter_group(word, values, taken, fill, group));
}

#[inline(always)]
fn scatter_group(mut word: u64, values: &[u64], mut taken: usize, fill: Option<u64>, group: &mut [u64]) -> usize {
    match (fill, group.first_chunk_mut()) {
        (Some(fill), Some(whole)) => *whole = [fill; 64],
        (Some(fill), None) => group.fill(fill),
        (None, _) => {}
    }
    while word != 0 {
        group[word.trailing_zeros() as usize] = values.get(taken).copied().unwrap_or(0);
        (word, taken) = (word & (word - 1), taken + 1);
    }
    taken
}

/// Fills `out` with the first of `values`, moving on to the next at each row whose bit is set.
pub fn repeat_runs(mask: &[u64], values: &[u64], out: &mut [u64]) {
    #[cfg(target_arch = "x86_64")]
    if super::uses_avx2() {
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { avx2::repeat_runs(mask, values, out) };
    }
    out.chunks_mut(64).zip(mask).fold(0, |run, (group, &word)| repeat_group(word, values, run, group));
}

#[inline(always)]
fn repeat_group(word: u64, values: &[u64], mut run: usize, group: &mut [u64]) -> usize {
    if word == 0 {
        group.fill(values.get(run).copied().unwrap_or(0));
        return run;
    }
    for (bit, slot) in group.iter_mut().enumerate() {
        run += (word >> bit & 1) as usize;
        *slot = values.get(run).copied().unwrap_or(0);
    }
    run
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{repeat_group, scatter_group};

    /// For each four bits of a mask, the 32-bit lanes that give row `n` the value after those of the set bits below
    /// `n`. The top bit of a lane, which a permutation ignores and a blend reads, says whether bit `n` itself is set.
    static SPREAD: [[u32; 8]; 16] = {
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

    /// Whether four values can be loaded from wherever `word` leads, starting at `taken`.
    #[inline(always)]
    fn has_slack(word: u64, taken: usize, values: &[u64], group: &[u64]) -> bool {
        group.len() == 64 && taken + word.count_ones() as usize + 4 <= values.len()
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) fn scatter(mask: &[u64], values: &[u64], fill: Option<u64>, out: &mut [u64]) {
        let filler = _mm256_set1_epi64x(fill.unwrap_or(0) as i64);
        let mut taken = 0;
        for (group, &word) in out.chunks_mut(64).zip(mask) {
            if let (u64::MAX, Some(all)) = (word, values.get(taken..taken + 64)) {
                group[..64].copy_from_slice(all);
                taken += 64;
                continue;
            }
            if word.count_ones() < 4 || !has_slack(word, taken, values, group) {
                taken = scatter_group(word, values, taken, fill, group);
                continue;
            }
            for (index, four) in group[..64].as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let nibble = (word >> (4 * index) & 15) as usize;
                let lanes: __m256i = cast(SPREAD[nibble]);
                // SAFETY: `taken` grows by at most the set bits of `word`, which `has_slack` has allowed for.
                let next = unsafe { _mm256_loadu_si256(values.as_ptr().add(taken).cast()) };
                let kept = if fill.is_some() { filler } else { cast(*four) };
                *four = cast(_mm256_blendv_pd(cast(kept), cast(_mm256_permutevar8x32_epi32(next, lanes)), cast(lanes)));
                taken += nibble.count_ones() as usize;
            }
        }
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
    pub(super) fn repeat_runs(mask: &[u64], values: &[u64], out: &mut [u64]) {
        let mut run = 0;
        for (group, &word) in out.chunks_mut(64).zip(mask) {
            if word == 0 || !has_slack(word, run, values, group) {
                run = repeat_group(word, values, run, group);
                continue;
            }
            for (index, four) in group[..64].as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let nibble = (word >> (4 * index) & 15) as usize;
                // SAFETY: the index grows by at most the set bits of `word`, which `has_slack` has allowed for.
                let next = unsafe { _mm256_loadu_si256(values.as_ptr().add(run + (nibble & 1)).cast()) };
                *four = cast(_mm256_permutevar8x32_epi32(next, cast(SPREAD[nibble >> 1])));
                run += nibble.count_ones() as usize;
            }
        }
    }
}
