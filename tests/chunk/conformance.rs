//! Every codec with every type: all reads agree with the input, and any series of sets with a plain vector.

use newchunk::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::*;

fn check(dtype: &DType, options: &CompressOptions, lengths: impl Strategy<Value = usize>, cases: u32, seed: u64) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 16,
        ..Config::default()
    };
    let na_percent = prop_oneof![Just(0), Just(2), Just(50), Just(99)];
    let sets = vec((any::<Index>(), any::<Index>(), 0..4u8), 0..40);
    let inputs = (lengths, 0..12u64, na_percent, any::<u64>(), vec(any::<Index>(), 2..40), sets);
    let outcome = TestRunner::new(config).run(&inputs, |(len, shape, na_percent, seed, picks, sets)| {
        let mut expected = generated(dtype, shape, len, na_percent, seed);
        let Some(mut chunk) = compressed(&builder(dtype, &expected), options) else { return Ok(()) };
        let rows: Vec<usize> = picks.iter().filter(|_| len > 0).map(|pick| pick.index(len)).collect();
        let start = picks[0].index(len + 1);
        let range = start..start + picks[1].index(len - start + 1);
        let agrees = |chunk: &Chunk, expected: &[Value]| {
            rows_of(&extracted(chunk, range.clone())) == expected[range.clone()]
                && rows_of(&extracted(chunk, &rows)).iter().eq(rows.iter().map(|&row| &expected[row]))
                && rows.iter().all(|&row| chunk.value(row).unwrap() == expected[row])
        };
        prop_assert!(agrees(&chunk, &expected));
        for (row, source, kind) in sets.into_iter().filter(|_| len > 0) {
            let value = match kind {
                0 => Value::Na,
                1 => value_of(dtype, source.index(usize::MAX) as u64),
                _ => expected[source.index(len)].clone(),
            };
            chunk.set(row.index(len), &value).unwrap();
            expected[row.index(len)] = value;
        }
        prop_assert!(agrees(&chunk, &expected));
        assert_holds(&chunk, &expected);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{dtype} under {options:?}: {failure}"));
}

#[test]
fn short_chunks() {
    for (dtype, type_seed) in flat_types().iter().zip(0..) {
        for (options, seed) in every_choice().iter().zip(type_seed * 100..) {
            check(dtype, options, prop_oneof![0..3usize, 1022..1027usize, 3..300usize], 4, seed);
        }
    }
}

#[test]
fn full_chunks() {
    let types = flat_types();
    for (options, seed) in every_choice().iter().zip(0..) {
        for dtype in [&DType::F64, &DType::Utf8, &types[seed as usize * 11 % types.len()]] {
            check(dtype, options, 65_535..65_538usize, 1, seed);
        }
    }
}
