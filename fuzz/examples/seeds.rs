//! Writes generated seeds that reach every codec into `corpus/`, beside this crate's manifest.

use std::collections::BTreeSet;
use std::path::Path;

use newchunk::codecs::conformance::sample_words;
use newchunk::{DType, Registry};
use newchunk_fuzz::{Case, support};

fn write(target: &str, name: &str, bytes: &[u8]) -> std::io::Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join(name), bytes)
}

fn main() -> std::io::Result<()> {
    let (types, mut reached) = (support::flat_types(), BTreeSet::new());
    let number = |dtype: DType| types.iter().position(|other| *other == dtype).expect("a flat type") as u8;
    for (codec, shape) in (0..20).flat_map(|codec| (0..12).map(move |shape| (codec, shape))) {
        let words = sample_words(shape.into(), 260, codec.into()).0;
        let usual = number(if (7..=9).contains(&shape) { DType::F64 } else { DType::I64 });
        for dtype in [usual, if shape % 2 == 0 { number(DType::Utf8) } else { codec + shape }] {
            let mut input = vec![dtype, codec, 7 + shape % 4 * 8];
            input.extend(words.iter().flat_map(|word| word.to_le_bytes()));
            let case = Case::new(&input).expect("the input has its header");
            let Some(chunk) = support::compressed(&support::builder(&case.dtype, &case.values), &case.options) else {
                continue;
            };
            let (name, bytes) = (format!("seed-{codec}-{shape}-{dtype}"), chunk.to_bytes());
            write("chunk_bytes", &name, &bytes[..bytes.len() - 4])?;
            write("chunk_values", &name, &input)?;
            write("chunk_edits", &name, &input)?;
            reached.insert(support::codec(&chunk));
        }
    }
    assert_eq!(reached, Registry::default().names().map(String::from).collect());
    Ok(())
}
