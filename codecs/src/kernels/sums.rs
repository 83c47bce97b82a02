//! Running sums.

use super::{Word, accelerated_on};

/// Adds to each word from row `from` on the one `lag` rows before it, which has had its own turn. `from >= lag > 0`.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_mut, reason = "only the portable kernels exist"))]
pub(crate) fn accumulate<W: Word>(words: &mut [W], mut from: usize, lag: usize) {
    if from >= words.len() {
        return;
    }
    #[cfg(target_arch = "x86_64")]
    if lag == 1 && super::uses_avx512() {
        let before = words[from - 1];
        // SAFETY: the CPU has the features that the function enables.
        return unsafe { super::avx512::tables::accumulate(&mut words[from..], before) };
    }
    if lag * size_of::<W>() >= 32 {
        return accelerated_on(
            words,
            #[inline(always)]
            |words| {
                for start in (from..words.len()).step_by(lag) {
                    let (done, rest) = words.split_at_mut(start);
                    rest.iter_mut().zip(&done[start - lag..]).for_each(|(word, &above)| *word = word.plus(above));
                }
            },
        );
    }
    #[cfg(target_arch = "x86_64")]
    if W::BITS < 64 && lag * size_of::<W>() < 16 && words.len() >= from + 64 && super::uses_avx2() {
        let per_vector = 16 / size_of::<W>();
        one_by_one(&mut words[..from + per_vector], from, lag);
        // SAFETY: the CPU has the features that the function enables.
        from += per_vector * unsafe { avx2::accumulate(&mut words[from..], lag) };
    }
    one_by_one(words, from, lag);
}

fn one_by_one<W: Word>(words: &mut [W], from: usize, lag: usize) {
    if lag > 1 {
        return (from..words.len()).for_each(|row| words[row] = words[row].plus(words[row - lag]));
    }
    let mut sum = words[from - 1];
    let (groups, rest) = words[from..].as_chunks_mut::<8>();
    let mut add = |word: &mut W| {
        sum = sum.plus(*word);
        *word = sum;
    };
    groups.iter_mut().for_each(|group| group.iter_mut().for_each(&mut add));
    rest.iter_mut().for_each(add);
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::Word;

    /// Sums every whole vector of `words` but the first, which is done, and says how many vectors there are.
    #[target_feature(enable = "avx2")]
    pub(super) fn accumulate<W: Word>(words: &mut [W], lag: usize) -> usize {
        let lag = (lag * size_of::<W>()) as u8;
        let add = |a, b| match W::BITS {
            8 => _mm_add_epi8(a, b),
            16 => _mm_add_epi16(a, b),
            _ => _mm_add_epi32(a, b),
        };
        let shuffle = |from: &dyn Fn(u8) -> u8| cast::<[u8; 16], __m128i>(std::array::from_fn(|at| from(at as u8)));
        // A negative index gives zero, so these move the bytes up by 1, 2, 4 and 8 lags.
        let shifts = [1, 2, 4, 8].map(|times| shuffle(&|at| at.wrapping_sub(times * lag)));
        let carry = shuffle(&|at| 16 - lag + at % lag);
        let vectors = bytemuck::cast_slice_mut::<W, u8>(words).as_chunks_mut::<16>().0;
        let mut before: __m128i = cast(vectors[0]);
        for vector in &mut vectors[1..] {
            let useful = &shifts[..4 - size_of::<W>().ilog2() as usize];
            let own = useful.iter().fold(cast(*vector), |sums, &shift| add(sums, _mm_shuffle_epi8(sums, shift)));
            before = add(own, _mm_shuffle_epi8(before, carry));
            *vector = cast(before);
        }
        vectors.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<W: Word + std::fmt::Debug>() {
        let words: Vec<W> = (0..301u64).map(|n| W::low(n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 7)).collect();
        for (lag, from) in (1..40).flat_map(|lag| [(lag, lag), (lag, lag + 5)]) {
            let (mut sums, mut expected) = (words.clone(), words.clone());
            accumulate(&mut sums, from, lag);
            (from..words.len()).for_each(|row| expected[row] = expected[row].plus(expected[row - lag]));
            assert_eq!(sums, expected, "{} bits at lag {lag}", W::BITS);
        }
    }

    #[test]
    fn every_lag_sums_at_every_width() {
        check::<u8>();
        check::<u16>();
        check::<u32>();
        check::<u64>();
    }
}
