//! The choice between portable code, AVX2 and AVX-512, made once at run time.

use std::sync::atomic::{AtomicU8, Ordering};

/// The instructions that code is compiled for. Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Portable = 1,
    /// With BMI1, BMI2, LZCNT and POPCNT.
    Avx2,
    /// As Intel's Ice Lake and AMD's Zen 4 have it. Earlier CPUs lack its shuffles of bytes, and slow down for it.
    Avx512,
}

/// Zero until the first kernel runs.
static LEVEL: AtomicU8 = AtomicU8::new(0);

#[inline]
fn reaches(level: Level) -> bool {
    match LEVEL.load(Ordering::Relaxed) {
        0 => detect() >= level,
        found => found >= level as u8,
    }
}

/// Whether the CPU has AVX2, BMI1, BMI2, LZCNT and POPCNT, and `NEWCHUNK_PORTABLE` is not set.
#[inline]
pub fn uses_avx2() -> bool {
    reaches(Level::Avx2)
}

/// Whether it also has AVX-512 with VL, DQ, CD, VBMI, VBMI2, BITALG and VPOPCNTDQ, and `NEWCHUNK_NO_AVX512` is not set.
#[inline]
pub fn uses_avx512() -> bool {
    reaches(Level::Avx512)
}

#[cold]
fn detect() -> Level {
    let is_set = |name| std::env::var_os(name).is_some();
    let level = match of_cpu() {
        _ if is_set("NEWCHUNK_PORTABLE") => Level::Portable,
        level if is_set("NEWCHUNK_NO_AVX512") => level.min(Level::Avx2),
        level => level,
    };
    LEVEL.store(level as u8, Ordering::Relaxed);
    level
}

#[cfg(not(target_arch = "x86_64"))]
fn of_cpu() -> Level {
    Level::Portable
}

#[cfg(target_arch = "x86_64")]
fn of_cpu() -> Level {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    if !(has!("avx2", "bmi1", "bmi2", "lzcnt", "popcnt")) {
        Level::Portable
    } else if has!("avx512vl", "avx512dq", "avx512cd", "avx512vbmi", "avx512vbmi2", "avx512bitalg", "avx512vpopcntdq") {
        Level::Avx512
    } else {
        Level::Avx2
    }
}

/// Runs `work` compiled for AVX2 where the CPU has it. Mark the closure `#[inline(always)]`, or it stays portable.
#[inline(always)]
pub fn accelerated<R>(work: impl FnOnce() -> R) -> R {
    accelerated_on(
        &mut (),
        #[inline(always)]
        |()| work(),
    )
}

/// As [`accelerated`], for work that writes to `out`. As an argument it is known not to overlap what the closure
/// captures, without which the compiler reloads those at every step and does not vectorise.
#[inline(always)]
pub fn accelerated_on<T: ?Sized, R>(out: &mut T, work: impl FnOnce(&mut T) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if uses_avx2() {
        // SAFETY: `uses_avx2` has seen that the CPU has each feature that the function enables.
        return unsafe {
            with_avx2(
                out,
                #[inline(always)]
                |out, _| work(out),
            )
        };
    }
    work(out)
}

/// As [`accelerated_on`], with a copy for AVX-512 too, and tells each copy of `work` what it is compiled for.
///
/// Measure each use: given AVX-512, the compiler turns plain loads into vector gathers, which are often slower.
#[inline(always)]
pub(crate) fn accelerated_at_level<T: ?Sized, R>(out: &mut T, work: impl FnOnce(&mut T, Level) -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if uses_avx512() {
        // SAFETY: `uses_avx512` has seen that the CPU has each feature that the function enables.
        return unsafe { with_avx512(out, work) };
    } else if uses_avx2() {
        // SAFETY: so has `uses_avx2`.
        return unsafe { with_avx2(out, work) };
    }
    work(out, Level::Portable)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
fn with_avx2<T: ?Sized, R>(out: &mut T, work: impl FnOnce(&mut T, Level) -> R) -> R {
    work(out, Level::Avx2)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
#[target_feature(enable = "avx512vl,avx512dq,avx512cd,avx512vbmi,avx512vbmi2,avx512bitalg,avx512vpopcntdq")]
fn with_avx512<T: ?Sized, R>(out: &mut T, work: impl FnOnce(&mut T, Level) -> R) -> R {
    work(out, Level::Avx512)
}
