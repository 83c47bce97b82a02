//! Every built-in codec passes the suite that outside codecs are offered, and the suite catches a wrong one.

use std::ops::Range;

use newchunk_codecs::internal::{Number, Totals};
use newchunk_codecs::{
    Codec, Error, Hint, Parser, Registry, Result, WordDecoder, WordStream, Words, Writer, conformance,
};

#[test]
fn every_builtin_codec_conforms() {
    let registry = Registry::default();
    assert_eq!(registry.names().count(), 24);
    for name in registry.names() {
        conformance::check(&registry, name).unwrap();
    }
}

/// Drops the top bit of every word.
struct Lossy;

struct Passing(WordStream);

impl Codec for Lossy {
    fn name(&self) -> &str {
        "test.lossy"
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        out.words(&words.values().iter().map(|word| word << 1 >> 1).collect::<Vec<_>>(), Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Passing(node.words("words", len)?)))
    }
}

impl WordDecoder for Passing {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        self.0.decode(bytes, start, out)
    }
}

#[test]
fn a_codec_that_loses_a_bit_fails() {
    let failure = conformance::check(&Registry::default().with(Lossy).unwrap(), "test.lossy").unwrap_err();
    assert!(failure.to_string().contains("other words"), "{failure}");
}

#[test]
fn a_registry_refuses_clashes_and_keeps_its_fallback() {
    let registry = Registry::default().with(Lossy).unwrap();
    assert!(matches!(registry.with(Lossy), Err(Error::Registry(_))));
    assert!(matches!(registry.without("raw"), Err(Error::Registry(_))));
    assert!(matches!(registry.without("nothing"), Err(Error::UnknownCodec(_))));
    assert!(registry.without("dict").unwrap().names().all(|name| name != "dict"));
}

struct Named(&'static str);

impl Codec for Named {
    fn name(&self) -> &str {
        self.0
    }
}

#[test]
fn names_without_a_dot_are_kept_for_the_builtin_codecs() {
    let registry = Registry::default();
    assert!(registry.names().all(|name| !name.contains('.')));
    assert!(matches!(registry.with(Named("lz4")), Err(Error::Registry(_))));
    assert!(registry.with(Named("maker.lz4")).is_ok());
}

/// Stores its words, and says that they add up to nothing.
struct Careless;

struct Unsummed(WordStream);

impl Codec for Careless {
    fn name(&self) -> &str {
        "test.careless"
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        out.words(words.values(), Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Unsummed(node.words("words", len)?)))
    }
}

impl WordDecoder for Unsummed {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        self.0.decode(bytes, start, out)
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        let mut totals = self.0.totals(bytes, rows, wanted, number)?;
        totals.sum = 0;
        Ok(Some(totals))
    }
}

#[test]
fn a_codec_whose_answer_differs_from_its_words_fails() {
    let failure = conformance::check(&Registry::default().with(Careless).unwrap(), "test.careless").unwrap_err();
    assert!(failure.to_string().contains("totals of integers differ"), "{failure}");
}
