//! What a faulty outside codec writes is refused, and nothing is lost.

use newchunk::codecs::{
    self, Codec, Hint, Parser, StringBuf, StringDecoder, Strings, WordDecoder, WordStream, Words, Writer,
};
use newchunk::{
    Chunk, CompressOptions, DType, Field, NewChunk, Registry, Schema, SetOutcome, StoreOptions, Tensor, Value,
};

use crate::support::*;

/// Stores squares as their roots, and strings of one letter in a byte.
#[derive(Clone, Copy, PartialEq)]
enum Faulty {
    Sound,
    /// Takes 17 for a square, and a capital for a small letter.
    Loses,
    IgnoresTheStart,
    GetsZero,
    SetsTwoRows,
}

impl Codec for Faulty {
    fn name(&self) -> &str {
        "test.faulty"
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let root = |&word: &u64| {
            Some(word.isqrt()).filter(|root| root * root == word || (*self == Self::Loses && word == 0x11))
        };
        out.words(&words.values().iter().map(root).collect::<Option<Vec<_>>>()?, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> codecs::Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Roots(*self, node.words("roots", len)?)))
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        strings.iter().all(|string| string.len() == 1).then(|| out.bytes(&strings.bytes().to_ascii_lowercase()))
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> codecs::Result<Box<dyn StringDecoder>> {
        Ok(Box::new(Letters(node.take(len)?.start)))
    }
}

struct Roots(Faulty, WordStream);

impl WordDecoder for Roots {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> codecs::Result<()> {
        self.1.decode(bytes, if self.0 == Faulty::IgnoresTheStart { 0 } else { start }, out)?;
        out.iter_mut().for_each(|root| *root = root.wrapping_mul(*root));
        Ok(())
    }

    fn get(&self, bytes: &[u8], row: usize) -> codecs::Result<u64> {
        Ok(if self.0 == Faulty::GetsZero { 0 } else { self.1.get(bytes, row)?.wrapping_pow(2) })
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        if self.0 == Faulty::SetsTwoRows {
            self.1.set(bytes, row + 500, word.isqrt());
        }
        word.isqrt().pow(2) == word && self.1.set(bytes, row, word.isqrt())
    }
}

struct Letters(usize);

impl StringDecoder for Letters {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> codecs::Result<()> {
        bytes[self.0 + start..][..count].chunks(1).try_for_each(|letter| out.push(letter))
    }
}

fn registry(codec: Faulty) -> Registry {
    Registry::default().with(codec).unwrap()
}

fn squares(rows: u64) -> Vec<u64> {
    (0..rows).map(|row| (Rng(row).bits() >> 48).pow(2)).collect()
}

/// Squares, but for row 777.
fn nearly_squares(rows: u64) -> Vec<u64> {
    let mut words = squares(rows);
    words[777] = 0x11;
    words
}

fn compressed(words: &[u64], registry: Registry) -> newchunk::Result<Chunk> {
    let mut builder = NewChunk::new(DType::U64);
    builder.extend_from_slice(words)?;
    builder.push_na()?;
    builder.compress_with(&CompressOptions::default().with_registry(registry))
}

#[test]
fn a_chunk_that_does_not_read_back_is_an_error_that_names_the_codec_and_the_bits() {
    let message = refused!(compressed(&nearly_squares(1000), registry(Faulty::Loses)), CodecFault);
    let expected = "the codec test.faulty is faulty: it was given the bits 0x0000000000000011 at row 777 of a chunk, \
                    and gives back the bits 0x0000000000000010";
    assert_eq!(message, expected);
    for codec in [Faulty::IgnoresTheStart, Faulty::GetsZero] {
        refused!(compressed(&squares(1000), registry(codec)), CodecFault);
    }

    let mut letters = NewChunk::new(DType::Utf8);
    ["a", "B"].into_iter().for_each(|letter| letters.push(letter).unwrap());
    let forced = CompressOptions::default().with_registry(registry(Faulty::Loses)).with_codec("test.faulty");
    assert!(refused!(letters.compress_with(&forced), CodecFault).contains("given \"B\" at row 1"));
}

#[test]
fn a_trusted_codec_is_not_checked() {
    let chunk = compressed(&nearly_squares(1000), Registry::default().with_trusted(Faulty::Loses).unwrap()).unwrap();
    assert_eq!(chunk.get::<u64>(777).unwrap(), Some(0x10));
}

#[test]
fn a_set_in_place_is_kept_only_if_it_changes_its_row_alone() {
    let words = squares(1000);
    let mut sound = compressed(&words, registry(Faulty::Sound)).unwrap();
    assert_eq!(sound.set(1, 5u64).unwrap(), SetOutcome::Patched);
    for row in [0, 1] {
        assert_eq!(sound.set(row, words[9]).unwrap(), SetOutcome::InPlace);
        assert_eq!(sound.get::<u64>(row).unwrap(), Some(words[9]));
    }

    let mut faulty = compressed(&words, registry(Faulty::SetsTwoRows)).unwrap();
    let before = faulty.to_bytes();
    assert!(refused!(faulty.set(0, words[9]), CodecFault).contains("at row 500"));
    assert_eq!(faulty.to_bytes(), before);
}

#[test]
fn a_store_commits_nothing_that_a_faulty_codec_wrote() {
    let (_folder, path) = scratch();
    let schema = Schema::new([Field::new("area", DType::U64)]).unwrap();
    let options = StoreOptions::new().registry(registry(Faulty::Loses));
    let (store, words) = (options.create(&path, schema).unwrap(), nearly_squares(70_000));
    let mut tx = store.begin().unwrap();
    let pushed = words.iter().try_for_each(|&word| tx.push_row(&[word.into()])).and_then(|()| tx.commit());
    assert!(refused!(pushed, CodecFault).contains("column \"area\""));
    assert_eq!(options.open(&path).unwrap().snapshot().len(), 0);

    // Rows that the built-in codecs hold stay as they are if a compaction cannot compress them again.
    let plain = StoreOptions::new().open(&path).unwrap();
    commit(&plain, |tx| words[..5000].iter().try_for_each(|&word| tx.push_row(&[word.into()])));
    store.refresh().unwrap();
    refused!(store.compact_with(&newchunk::CompactOptions::new().sort_by(["area"])), CodecFault);
    assert!(values(&reopened(&plain), "area").into_iter().eq(words[..5000].iter().copied().map(Value::from)));
}

#[test]
fn tensors_and_dependants_are_checked_too() {
    let options = CompressOptions::default().with_registry(registry(Faulty::Loses));
    refused!(Tensor::from_slice([1000], &nearly_squares(1000)).unwrap().compress_with(&options), CodecFault);

    // The codec suits neither column, but it suits their difference.
    let (_folder, path) = scratch();
    let schema = Schema::new(["end", "start"].map(|name| Field::new(name, DType::U64))).unwrap();
    let create = |codec: Faulty, lengths: Vec<u64>| {
        let mut rows =
            (0..).map(|row| Rng(!row).bits() >> 16).zip(lengths).map(|(start, length)| [start + length, start]);
        let options = StoreOptions::new().registry(registry(codec)).overwrite(true);
        options.create_with(&path, schema.clone(), |tx| rows.try_for_each(|row| tx.push_row(&row.map(Value::from))))
    };
    let sound = create(Faulty::Sound, squares(65_536)).unwrap();
    assert!(sound.snapshot().file_len() < 65_536 * 9, "six bytes for a start, and two for a root");
    let alone = create(Faulty::Loses, nearly_squares(65_536)).unwrap().snapshot();
    assert!(alone.file_len() > 65_536 * 12, "the reference is given up");
    assert_eq!(alone.value("end", 777).unwrap(), Value::from((Rng(!777).bits() >> 16) + 0x11));
}
