//! Stores that use a codec of the caller's.

use newchunk::codecs::{self, Codec, Hint, Parser, WordDecoder, WordStream, Words, Writer};
use newchunk::{
    ColumnBuilder, CompressOptions, DType, Field, Frame, Registry, Schema, Store, StoreOptions, Tensor, Value,
};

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

fn with_unhash() -> CompressOptions {
    CompressOptions::default().with_registry(Registry::default().with(Unhash).unwrap())
}

fn hashes(rows: u64) -> Vec<u64> {
    (0..rows).map(|row| (Rng(row).bits() >> 48).wrapping_mul(MULTIPLIER)).collect()
}

fn hash_frame(rows: u64, options: CompressOptions) -> Frame {
    let mut builder = ColumnBuilder::new(Field::new("hash", DType::U64)).unwrap().with_options(options);
    builder.extend_from_slice(&hashes(rows)).unwrap();
    frame([builder.finish().unwrap()])
}

#[test]
fn a_handle_encodes_again_what_comes_in_a_codec_that_it_lacks() {
    let (_folder, path) = scratch();
    let table = hash_frame(2000, with_unhash());
    let tensor = Tensor::from_slice([2000], &hashes(2000)).unwrap().compress_with(&with_unhash()).unwrap();
    assert!(table.columns()[0].byte_len().unwrap() < 8000 && tensor.byte_len().unwrap() < 8000);
    let store = Store::create(path, table.schema().clone()).unwrap();
    commit(&store, |tx| {
        tx.append(&table)?;
        tx.add_column(Field::new("again", DType::U64), &table.columns()[0])?;
        tx.put_tensor("hashes", &tensor)
    });
    store.verify().unwrap();
    assert!(values(&reopened(&store), "again") == values(&table, "hash"));
    assert_eq!(reopened(&store).tensor("hashes").unwrap(), tensor);
}

#[test]
fn a_handle_without_a_codec_goes_on_appending_after_rows_that_it_cannot_merge() {
    let (_folder, path) = scratch();
    let (options, first) =
        (StoreOptions::new().registry(with_unhash().registry().clone()), hash_frame(20_000, with_unhash()));
    options.create_with(&path, first.schema().clone(), |tx| tx.append(&first)).unwrap();
    let (plain, more) = (Store::open(&path).unwrap(), hash_frame(1000, CompressOptions::default()));
    (0..60).for_each(|_| commit(&plain, |tx| tx.append(&more)));
    commit(&plain, |tx| tx.push_row(&[7.into()]).and_then(|()| tx.rename_column("hash", "key")));

    let snapshot = options.open(&path).unwrap().snapshot();
    let expected = [hashes(20_000), hashes(1000).repeat(60), vec![7]].concat();
    assert!(values(&snapshot, "key").into_iter().eq(expected.into_iter().map(Value::from)));
    assert!(group_lengths(&snapshot).len() < 20);
}

#[test]
fn a_frame_in_an_outside_codec_is_read_back_with_its_registry() {
    let (table, registry) = (hash_frame(2000, with_unhash()), with_unhash().registry().clone());
    let bytes = table.to_bytes().unwrap();
    assert!(refused!(Frame::from_bytes(&bytes), UnknownCodec).contains("test.unhash"));
    let copy = Frame::from_bytes_with(&bytes, &registry).unwrap();
    assert!(values(&copy, "hash") == values(&table, "hash"));
    assert_eq!(copy.to_bytes().unwrap(), bytes);

    let json = serde_json::to_string(&table).unwrap();
    assert!(serde_json::from_str::<Frame>(&json).is_err());
    let copy = Frame::deserialize_with(&mut serde_json::Deserializer::from_str(&json), &registry).unwrap();
    assert!(values(&copy, "hash") == values(&table, "hash"));
    let column = newchunk::Column::deserialize_with(&mut serde_json::Deserializer::from_str(&json), &registry);
    assert_eq!(column.unwrap().get::<u64>(7).unwrap(), Some(hashes(8)[7]));
}
