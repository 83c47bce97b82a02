//! XXH3, the one hash of the file.

use std::sync::atomic::Ordering::Relaxed;

use twox_hash::XxHash3_64;

use crate::store::fs::IGNORES_CHECKSUMS;

pub(in crate::store) fn hash(bytes: &[u8], seed: u64) -> u64 {
    // This implementation chooses AVX2 at run time.
    XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// The checksum of a blob: the low half of its hash.
pub(in crate::store) fn short_hash(bytes: &[u8]) -> u32 {
    hash(bytes, 0) as u32
}

/// Whether a checksum is right. A fuzzer could not get past one to the parsers, so in its builds all can be.
#[allow(unexpected_cfgs, reason = "cargo-fuzz sets it")]
pub(in crate::store) fn agrees<T: Eq>(stored: T, computed: T) -> bool {
    stored == computed || (cfg!(fuzzing) && IGNORES_CHECKSUMS.load(Relaxed))
}
