//! Seeds that reach every codec.

use std::collections::BTreeSet;

use newchunk::codecs::conformance::sample_words;
use newchunk::codecs::references::conformance::{forced_bundles, kinds};
use newchunk::{DType, Registry};

use super::Seeds;
use crate::chunks::{Case, support};

/// Inputs for a [`Case`]: each shape of words under each codec, and under the selector.
fn cases(rows: usize) -> Seeds {
    let (types, mut inputs) = (support::flat_types(), Seeds::new());
    let number = |dtype: DType| types.iter().position(|other| *other == dtype).expect("a flat type") as u8;
    let choices = Registry::default().names().count() as u8 + 2;
    for (codec, shape) in (0..choices).flat_map(|codec| (0..12).map(move |shape| (codec, shape))) {
        let words = sample_words(shape.into(), rows, codec.into()).0;
        let usual = number(if (7..=9).contains(&shape) { DType::F64 } else { DType::I64 });
        let is_long = shape == codec % 12;
        for dtype in [usual, if shape % 2 == 0 { number(DType::Utf8) } else { 192 + codec + shape }] {
            let header = [dtype, codec, 7 + shape % 4 * 8 + if is_long { 7 << 5 } else { 0 }];
            inputs.push(header.into_iter().chain(words.iter().flat_map(|word| word.to_le_bytes())).collect());
        }
    }
    inputs
}

pub fn values() -> Seeds {
    cases(24)
}

/// A form and a second type, as the `table_values` target reads them, and a case.
pub fn tables() -> Seeds {
    (0..=u8::MAX).cycle().zip(cases(24)).step_by(3).map(|(nth, case)| [&[nth, nth / 2], &case[..]].concat()).collect()
}

/// Chunks without their checksums.
pub fn bytes() -> Seeds {
    let compress = |input: &Vec<u8>| {
        let case = Case::new(input)?;
        support::compressed(&support::builder(&case.dtype, &case.values()), &case.options)
    };
    let chunks: Vec<_> = cases(150).iter().filter_map(compress).collect();
    let reached: BTreeSet<_> = chunks.iter().map(support::codec).collect();
    assert_eq!(reached, Registry::default().names().map(String::from).collect());
    chunks.iter().map(|chunk| chunk.to_bytes()).map(|bytes| bytes[..bytes.len() - 4].to_vec()).collect()
}

/// Dependants of every kind, each with its bases.
pub fn dependants() -> Seeds {
    let bundles = (0..48).flat_map(|seed| forced_bundles([9, 70, 600][seed as usize % 4 % 3], seed));
    let seeds: Seeds = bundles.map(|(bytes, _)| bytes).collect();
    assert_eq!(BTreeSet::from_iter(seeds.iter().map(|bytes| bytes[0])), kinds());
    seeds
}
