//! Compression is deterministic on any CPU, never much larger than raw, and no larger than it has been.

use std::process::Command;

use newchunk::codecs::conformance::sample_words;
use newchunk::*;

use crate::support::*;

fn assorted_chunks() -> impl Iterator<Item = (Preset, Chunk)> {
    let cases = [DType::I64, DType::F64, DType::F32, DType::Utf8]
        .into_iter()
        .flat_map(|dtype| (0..12).map(move |shape| (dtype.clone(), shape)));
    cases.flat_map(|(dtype, shape)| {
        let rows = builder(&dtype, &generated(&dtype, shape, 9000, shape % 3 * 4, shape));
        PRESETS.map(|preset| (preset, rows.compress_with(&preset.into()).unwrap()))
    })
}

/// Runs itself again with each narrower set of kernels, which prints their digest.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only x86-64 has other kernels than the portable ones")]
fn portable_and_simd_kernels_write_the_same_bytes() {
    let digest = assorted_chunks()
        .fold(0, |digest, (_, chunk)| twox_hash::XxHash3_64::oneshot_with_seed(digest, &chunk.to_bytes()));
    let line = format!("digest {digest:016x}");
    let (uses_avx2, uses_avx512) = (codecs::kernels::uses_avx2(), codecs::kernels::uses_avx512());
    let limits = [("NEWCHUNK_PORTABLE", uses_avx2), ("NEWCHUNK_NO_AVX512", uses_avx512)];
    if let Some((_, is_ignored)) = limits.iter().find(|(name, _)| std::env::var_os(name).is_some()) {
        assert!(!is_ignored);
        return println!("{line}");
    }
    for (name, _) in limits {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.args(["portable_and_simd", "--nocapture"]).env(name, "1").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(&line), "{name}");
    }
}

#[test]
fn batching_does_not_change_the_bytes() {
    let words = sample_words(6, 5000, 1).0;
    let (mut whole, mut pieces) = (NewChunk::new(DType::U64), NewChunk::new(DType::U64));
    whole.extend_from_slice(&words).unwrap();
    words.chunks(77).for_each(|piece| pieces.extend_from_slice(piece).unwrap());
    for options in PRESETS.map(CompressOptions::new) {
        assert_eq!(
            whole.compress_with(&options).unwrap().to_bytes(),
            pieces.compress_with(&options).unwrap().to_bytes()
        );
    }
}

#[test]
fn noise_stays_within_its_raw_size() {
    for dtype in flat_types() {
        for (len, na_percent) in [(1, 0), (7, 20), (300, 0), (5000, 1)] {
            let noise = generated(&dtype, 2, len, na_percent, len as u64);
            let text_len = |value: &Value| match value {
                Value::Utf8(text) => text.len(),
                Value::Binary(bytes) => bytes.len(),
                _ => 0,
            };
            let raw =
                dtype.width().map_or_else(|| noise.iter().map(|value| text_len(value) + 4).sum(), |width| width * len);
            for preset in PRESETS {
                let size = builder(&dtype, &noise).compress_with(&preset.into()).unwrap().to_bytes().len();
                assert!(size <= raw + len.div_ceil(8) * usize::from(na_percent > 0) + 48, "{dtype}: {size} for {raw}");
            }
        }
    }
}

/// When a change makes these smaller, lower the figures.
#[test]
fn generated_columns_have_not_grown() {
    let mut sizes = [0, 0];
    assorted_chunks().for_each(|(preset, chunk)| sizes[usize::from(preset == Preset::Small)] += chunk.byte_len());
    for (size, recorded) in sizes.into_iter().zip([1_016_080, 828_522]) {
        assert!(size * 100 <= recorded * 101, "{sizes:?}");
    }
}
