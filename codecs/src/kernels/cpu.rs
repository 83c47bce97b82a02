//! The choice between AVX2 and portable code, made once at run time.

use std::sync::atomic::{AtomicU8, Ordering};

const UNKNOWN: u8 = 0;
const PORTABLE: u8 = 1;
const AVX2: u8 = 2;

static LEVEL: AtomicU8 = AtomicU8::new(UNKNOWN);

/// Whether the CPU has AVX2, BMI1, BMI2, LZCNT and POPCNT, and `NEWCHUNK_PORTABLE` is not set.
#[inline]
pub fn uses_avx2() -> bool {
    match LEVEL.load(Ordering::Relaxed) {
        UNKNOWN => detect(),
        level => level == AVX2,
    }
}

#[cold]
fn detect() -> bool {
    #[cfg(target_arch = "x86_64")]
    let present = is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt");
    #[cfg(not(target_arch = "x86_64"))]
    let present = false;
    let chosen = present && std::env::var_os("NEWCHUNK_PORTABLE").is_none();
    LEVEL.store(if chosen { AVX2 } else { PORTABLE }, Ordering::Relaxed);
    chosen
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
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<T: ?Sized, R>(out: &mut T, work: impl FnOnce(&mut T) -> R) -> R {
            work(out)
        }

        if uses_avx2() {
            // SAFETY: `uses_avx2` has seen that the CPU has each feature that the function enables.
            return unsafe { with_avx2(out, work) };
        }
    }
    work(out)
}
