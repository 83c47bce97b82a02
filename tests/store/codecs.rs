//! Stores that use a codec of the caller's.

use newchunk::codecs::{self, Codec, Hint, Parser, WordDecoder, WordStream, Words, Writer};
use newchunk::{DType, Field, Registry, Schema, Store, StoreOptions, Value};

use crate::support::*;

const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
const INVERSE: u64 = 0xf1de_83e1_9937_733d;

/// Undoes a multiplicative hash, which no built-in codec can see through.
struct Unhash;

impl Codec for Unhash {
    fn name(&self) -> &str {
        "test.unhash"
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let keys: Vec<u64> = words.values().iter().map(|word| word.wrapping_mul(INVERSE)).collect();
        keys.iter().all(|key| *key < 1 << 20).then(|| out.words(&keys, Hint::Integer))
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> codecs::Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Keys(node.words("keys", len)?)))
    }
}

struct Keys(WordStream);

impl WordDecoder for Keys {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> codecs::Result<()> {
        self.0.decode(bytes, start, out)?;
        out.iter_mut().for_each(|key| *key = key.wrapping_mul(MULTIPLIER));
        Ok(())
    }
}

#[test]
fn a_store_uses_the_callers_codec_and_names_it_to_a_reader_without_it() {
    let (_folder, path) = scratch();
    let options = StoreOptions::new().registry(Registry::default().with(Unhash).unwrap());
    let schema = Schema::new([Field::new("id", DType::I64), Field::new("hash", DType::U64)]).unwrap();
    let hashes: Vec<Value> = (0..2000).map(|row| (Rng(row).bits() >> 48).wrapping_mul(MULTIPLIER).into()).collect();
    let store = options.create(&path, schema).unwrap();
    commit(&store, |tx| (0..).zip(&hashes).try_for_each(|(id, hash)| tx.push_row(&[Value::I64(id), hash.clone()])));
    store.compact().unwrap();
    assert!(values(&options.open(&path).unwrap().snapshot(), "hash") == hashes);

    let plain = Store::open(&path).unwrap();
    assert!(integers(&plain.snapshot(), "id").into_iter().eq(0..2000));
    for message in [refused!(plain.snapshot().value("hash", 0), UnknownCodec), refused!(plain.verify(), UnknownCodec)] {
        assert!(message.contains("test.unhash") && message.contains("column \"hash\""), "{message}");
    }
}
