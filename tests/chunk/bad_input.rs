//! Wrong calls and wrong bytes give typed errors and change nothing.

use newchunk::limits::{MAX_CASCADE_DEPTH, MAX_CHUNK_BYTES, MAX_CHUNK_ROWS};
use newchunk::*;

use crate::support::*;

#[test]
fn a_failed_push_or_set_changes_nothing() {
    let expected = values([Some(1i64), None, Some(3)]);
    let mut rows = builder(&DType::I64, &expected);
    assert!(matches!(rows.push("text"), Err(Error::WrongType { .. })));
    assert!(matches!(rows.extend_from_slice(&[1.0]), Err(Error::WrongType { .. })));
    assert!(matches!(rows.extend_masked(&[1i64], &bitvec::vec::BitVec::repeat(true, 2)), Err(Error::Invalid { .. })));
    assert!(matches!(rows.set(3, 1), Err(Error::OutOfRange { index: 3, len: 3, .. })));
    assert!(matches!(rows.push_nas(MAX_CHUNK_ROWS - 2), Err(Error::Limit { .. })));
    assert!(matches!(rows.push_run(1, usize::MAX), Err(Error::Limit { .. })));

    let mut chunk = rows.compress();
    assert!(matches!(chunk.get::<f64>(0), Err(Error::WrongType { .. })));
    assert!(matches!(chunk.get::<i64>(3), Err(Error::OutOfRange { .. })));
    assert!(matches!(chunk.set(0, "text"), Err(Error::WrongType { .. })));
    assert!(matches!(chunk.set_na(usize::MAX), Err(Error::OutOfRange { .. })));
    assert!(matches!(chunk.decode_into(0..4, &mut [0i64; 4]), Err(Error::OutOfRange { .. })));
    assert!(matches!(chunk.decode_into(0..3, &mut [0i64; 2]), Err(Error::Invalid { .. })));
    assert!(matches!(chunk.extract_rows(&[0, 3], &mut rows), Err(Error::OutOfRange { .. })));
    assert!(matches!(chunk.extract_rows(0..1, &mut NewChunk::new(DType::U64)), Err(Error::WrongType { .. })));
    assert_eq!(rows_of(&rows), expected);
    assert_holds(&chunk, &expected);

    let list = DType::List(Field::new("item", DType::I8).into());
    assert!(matches!(NewChunk::new(list).push_na(), Err(Error::WrongType { .. })));
    assert!(matches!(NewChunk::new(DType::Utf8).push_run("x".repeat(300), MAX_CHUNK_ROWS), Err(Error::Limit { .. })));
    assert!(matches!(
        rows.compress_with(&CompressOptions::default().with_codec("nope")),
        Err(Error::UnknownCodec { .. })
    ));
}

#[test]
fn every_cut_and_every_flipped_bit_is_reported() {
    let mut chunk = builder(&DType::Utf8, &generated(&DType::Utf8, 5, 100, 10, 1)).compress();
    chunk.set(3, "patched").unwrap();
    let bytes = chunk.to_bytes();
    for len in 0..bytes.len() {
        assert!(matches!(Chunk::from_bytes(&bytes[..len]), Err(Error::Corrupt { .. })));
    }
    for bit in 0..bytes.len() * 8 {
        let mut altered = bytes.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert!(matches!(Chunk::from_bytes(altered), Err(Error::Corrupt { .. })));
    }
}

#[test]
fn altered_bytes_with_a_valid_checksum_never_panic() {
    let mut refused = 0;
    for (dtype, shape) in [(DType::I64, 3), (DType::F64, 8), (DType::Utf8, 5), (DType::FixedBinary(3), 4)] {
        let rows = builder(&dtype, &generated(&dtype, shape, 70, 10, 1));
        for bytes in every_choice().iter().filter_map(|options| Some(compressed(&rows, options)?.to_bytes())) {
            for bit in (0..bytes.len() * 8).step_by(3) {
                let mut altered = bytes.clone();
                altered[bit / 8] ^= 1 << (bit % 8);
                let read = Chunk::from_bytes(resealed(altered)).and_then(|chunk| {
                    chunk.extract_rows(0..chunk.len(), &mut NewChunk::new(chunk.dtype().clone()))?;
                    chunk.value(chunk.len() / 2)
                });
                refused += usize::from(read.is_err());
            }
        }
    }
    assert!(refused > 1000);
}

/// A chunk of the type with this tag, made by hand.
fn forged(type_tag: u8, rows: &[u8], body: &[u8]) -> Result<Chunk> {
    let body_len = [body.len() as u8 | 0x80, (body.len() >> 7) as u8];
    Chunk::from_bytes(resealed([b"NCc\x01\x00", &[type_tag][..], rows, &body_len, body, &[0; 5]].concat()))
}

#[test]
fn limits_and_unknown_codecs_are_named() {
    let (i64_tag, text_tag, most_rows) = (5, 19, [0x80, 0x80, 0x40]);
    assert_eq!(forged(i64_tag, &most_rows, &[0, 2, 14]).unwrap().get::<i64>(MAX_CHUNK_ROWS - 1).unwrap(), Some(7));
    assert!(matches!(forged(i64_tag, &[0x81, 0x80, 0x40], &[0, 2, 14]), Err(Error::Limit { .. })));

    let divisors = |depth: usize| [&[0][..], &[11, 0, 1].repeat(depth - 1), &[2, 14]].concat();
    assert_eq!(forged(i64_tag, &[1], &divisors(MAX_CASCADE_DEPTH)).unwrap().get::<i64>(0).unwrap(), Some(7));
    assert!(matches!(forged(i64_tag, &[1], &divisors(MAX_CASCADE_DEPTH + 1)), Err(Error::Limit { .. })));

    let huge = forged(text_tag, &most_rows, &[&[0, 2, 0xd8, 4][..], &[b'x'; 600]].concat()).unwrap();
    assert_eq!(huge.get::<String>(5).unwrap().unwrap().len(), 600);
    let refusal = huge.extract_rows(0..MAX_CHUNK_ROWS, &mut NewChunk::new(DType::Utf8));
    assert!(matches!(refusal, Err(Error::Limit { limit, .. }) if limit == MAX_CHUNK_BYTES as u64));

    assert_eq!(forged(i64_tag, &[1], &[0, 99]).unwrap_err().to_string(), "unknown codec with id 99");
    assert_eq!(forged(i64_tag, &[1], b"\0\xff\x04mine").unwrap_err().to_string(), "unknown codec \"mine\"");
    assert!(matches!(forged(text_tag, &[1], &[0, 2, 1, 0xff]).unwrap().value(0), Err(Error::Corrupt { .. })));
}

#[test]
fn trees_that_would_multiply_the_work_of_a_read_are_refused() {
    let (binary_tag, zeros) = (20, [2, 0]);
    let in_dict = |entries: &[u8]| [&[8, 1][..], entries, &zeros].concat();
    let dict = in_dict(&[2, 1, b'x']);
    assert_eq!(
        forged(binary_tag, &[1], &[&[0], &dict[..]].concat()).unwrap().value(0).unwrap(),
        Value::Binary(vec![b'x'])
    );
    assert!(matches!(forged(binary_tag, &[1], &[&[0], &in_dict(&dict)[..]].concat()), Err(Error::Corrupt { .. })));

    let lengths_in_one_page = [0, 1, 10, 1, 0, 20, 2, 0, 2, 0];
    assert!(matches!(forged(binary_tag, &[0x80, 0x80, 0x40], &lengths_in_one_page), Err(Error::Corrupt { .. })));
}

/// Hands the selector a child for every value.
struct Splinters;

impl codecs::Codec for Splinters {
    fn name(&self) -> &str {
        "test.splinters"
    }

    fn encode_words(&self, words: &codecs::Words<'_>, out: &mut codecs::Writer<'_>) -> Option<()> {
        words.values().chunks(1).for_each(|word| out.words(word, words.hint()));
        Some(())
    }

    fn open_words(&self, node: &mut codecs::Parser<'_>, len: usize) -> codecs::Result<Box<dyn codecs::WordDecoder>> {
        (0..len).try_for_each(|_| node.words("word", 1).map(drop))?;
        Err(codecs::Error::Corrupt("the limit on nodes was not reached"))
    }
}

#[test]
fn an_outside_codec_cannot_write_what_no_reader_opens() {
    let options = CompressOptions::default().with_registry(Registry::default().with(Splinters).unwrap());
    let rows = builder(&DType::I64, &generated(&DType::I64, 3, 2000, 0, 1));
    assert!(matches!(rows.compress_with(&options.with_codec("test.splinters")), Err(Error::Limit { .. })));
}

#[test]
fn a_table_of_tokens_is_checked() {
    let of_tokens = |table: &[u8]| forged(20, &[1], &[&[0, 19][..], table, &[2, 6, 0b010]].concat());
    assert_eq!(of_tokens(b"\x02\x01\x10abc").unwrap().value(0).unwrap(), Value::Binary(b"abacab".to_vec()));
    for table in [&b"\x00"[..], b"\x02\x01\x30abc", b"\x02\x01\x2fab0123456789abcdef"] {
        assert!(matches!(of_tokens(table), Err(Error::Corrupt { .. })));
    }
}
