//! Adds a codec from outside the crate, and lets the selector pick it where it wins.
//!
//! The codec stores perfect squares as their roots, and hands the roots back to the selector.

use newchunk::codecs::{self, Codec, Hint, Parser, WordDecoder, WordStream, Words, Writer, conformance};
use newchunk::{Chunk, CompressOptions, DType, NewChunk, Registry};

struct Squares;

impl Codec for Squares {
    fn name(&self) -> &str {
        "example.squares"
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let root = |&word: &u64| Some(word.isqrt()).filter(|root| root * root == word);
        let roots: Vec<u64> = words.values().iter().map(root).collect::<Option<_>>()?;
        out.words(&roots, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> codecs::Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Roots(node.words("roots", len)?)))
    }
}

struct Roots(WordStream);

impl WordDecoder for Roots {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> codecs::Result<()> {
        self.0.decode(bytes, start, out)?;
        // The bytes may be damaged, so the arithmetic must not panic.
        out.iter_mut().for_each(|root| *root = root.wrapping_mul(*root));
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::default().with(Squares)?;
    conformance::check(&registry, "example.squares")?;

    let mut areas = NewChunk::new(DType::U64);
    for row in 0..10_000u64 {
        areas.push((row * row % 50_021).pow(2))?;
    }
    let chunk = areas.compress_with(&CompressOptions::default().with_registry(registry.clone()))?;
    println!("built-in codecs:\n{}\n\nwith ours:\n{}", areas.compress().codec_tree()?, chunk.codec_tree()?);
    assert_eq!(chunk.codec_tree()?.name(), "example.squares");

    let bytes = chunk.to_bytes();
    assert_eq!(Chunk::from_bytes_with(&bytes, &registry)?.get::<u64>(3)?, Some(81));
    println!("\nread without it: {}", Chunk::from_bytes(&bytes).expect_err("the codec is needed"));
    Ok(())
}
