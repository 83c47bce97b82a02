//! Values for every type, and the checks that most tests share.

use newchunk::codecs::conformance::{sample_strings, sample_words};
use newchunk::*;

pub const PRESETS: [Preset; 2] = [Preset::Fast, Preset::Small];

pub fn flat_types() -> Vec<DType> {
    use DType::*;
    let plain = [Null, Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, Complex64, Complex128];
    let others = [
        Decimal128 { precision: 38, scale: 2 },
        Decimal256 { precision: 76, scale: -3 },
        Date,
        Time(TimeUnit::Microsecond),
        Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
        Duration(TimeUnit::Second),
        Interval,
        Uuid,
        Utf8,
        Binary,
        FixedBinary(3),
        Categorical,
    ];
    plain.into_iter().chain(others).collect()
}

/// A value of `dtype` made from the bits of `word`.
pub fn value_of(dtype: &DType, word: u64) -> Value {
    let wide = i128::from(word as i64) * if word.is_multiple_of(5) { 1 << 50 } else { 1 };
    match dtype {
        DType::Null => Value::Na,
        DType::Bool => (word & 1 == 1).into(),
        DType::I8 => (word as i8).into(),
        DType::I16 => (word as i16).into(),
        DType::I32 => (word as i32).into(),
        DType::I64 => (word as i64).into(),
        DType::U8 => (word as u8).into(),
        DType::U16 => (word as u16).into(),
        DType::U32 | DType::Categorical => (word as u32).into(),
        DType::U64 => word.into(),
        DType::F16 => f16::from_bits(word as u16).into(),
        DType::BF16 => bf16::from_bits(word as u16).into(),
        DType::F32 => f32::from_bits(word as u32).into(),
        DType::F64 => f64::from_bits(word).into(),
        DType::Complex64 => Complex::new(f32::from_bits(word as u32), f32::from_bits((word >> 32) as u32)).into(),
        DType::Complex128 => Complex::new(f64::from_bits(word), f64::from_bits(word >> 1)).into(),
        DType::Decimal128 { scale, .. } => Value::Decimal128(wide, *scale),
        DType::Decimal256 { scale, .. } => Value::Decimal256(wide.into(), *scale),
        DType::Date => Value::Date(word as i32),
        DType::Time(unit) => Value::Time(word as i64, *unit),
        DType::Timestamp(unit, zone) => Value::Timestamp(word as i64, *unit, zone.clone()),
        DType::Duration(unit) => Value::Duration(word as i64, *unit),
        DType::Interval => Interval { months: word as i8 as i32, days: (word >> 8) as i32, nanos: word as i64 }.into(),
        DType::Uuid => Uuid((u128::from(word) << 64 | u128::from(!word)).to_be_bytes()).into(),
        DType::Utf8 => {
            String::from_utf8(sample_strings(&[word], [0, 1, 3][word as usize % 3]).remove(0)).unwrap().into()
        }
        DType::Binary => sample_strings(&[word], 2).remove(0).into(),
        DType::FixedBinary(width) => word.to_le_bytes()[..*width as usize].into(),
        other => panic!("{other} is not flat"),
    }
}

/// Seeded values in one of the codecs' sample shapes, of which about `na_percent` are NA.
pub fn generated(dtype: &DType, shape: u64, len: usize, na_percent: u64, seed: u64) -> Vec<Value> {
    let (words, chances) = (sample_words(shape, len, seed).0, sample_words(2, len, !seed).0);
    let value = |(word, chance): (u64, u64)| if chance % 100 < na_percent { Value::Na } else { value_of(dtype, word) };
    words.into_iter().zip(chances).map(value).collect()
}

pub fn values<T: Into<Value>>(values: impl IntoIterator<Item = T>) -> Vec<Value> {
    values.into_iter().map(Into::into).collect()
}

pub fn builder(dtype: &DType, values: &[Value]) -> NewChunk {
    let mut builder = NewChunk::new(dtype.clone());
    values.iter().for_each(|value| builder.push(value).unwrap());
    builder
}

pub fn rows_of(builder: &NewChunk) -> Vec<Value> {
    (0..builder.len()).map(|row| builder.value(row).unwrap()).collect()
}

pub fn extracted<'a>(chunk: &Chunk, rows: impl Into<RowSelection<'a>>) -> NewChunk {
    let mut builder = NewChunk::new(chunk.dtype().clone());
    chunk.extract_rows(rows, &mut builder).unwrap();
    builder
}

/// The chunk holds `expected`: in bulk, by point reads, and after a trip through bytes.
#[track_caller]
pub fn assert_holds(chunk: &Chunk, expected: &[Value]) {
    let tree = chunk.codec_tree().unwrap().summary();
    for chunk in [chunk, &Chunk::from_bytes(chunk.to_bytes()).unwrap()] {
        assert!(
            rows_of(&extracted(chunk, 0..chunk.len())) == expected,
            "bulk decoding of {chunk:?} under {tree} differs"
        );
        assert_eq!(chunk.na_count(), expected.iter().filter(|value| value.is_na()).count());
        for row in (0..expected.len()).step_by(expected.len() / 200 + 1).chain(expected.len().checked_sub(1)) {
            assert_eq!(chunk.value(row).unwrap(), expected[row], "row {row} under {tree}");
            assert_eq!(chunk.is_na(row).unwrap(), expected[row].is_na());
        }
    }
}

/// The chunk that `options` give, or `None` if their forced codec declines.
pub fn compressed(builder: &NewChunk, options: &CompressOptions) -> Option<Chunk> {
    match builder.compress_with(options) {
        Err(Error::CodecDeclined { .. }) => None,
        outcome => Some(outcome.unwrap()),
    }
}

/// Both presets, and each codec forced.
pub fn every_choice() -> Vec<CompressOptions> {
    let registry = Registry::default();
    let forced = registry.names().map(|name| CompressOptions::default().with_codec(name));
    PRESETS.into_iter().map(CompressOptions::new).chain(forced).collect()
}

/// Under each of `choices`, the values read back, and compressing the extracted rows gives the same bytes.
#[track_caller]
pub fn round_trip_under(choices: &[CompressOptions], dtype: &DType, expected: &[Value]) -> Chunk {
    let builder = builder(dtype, expected);
    for (options, chunk) in choices.iter().filter_map(|options| Some((options, compressed(&builder, options)?))) {
        assert_holds(&chunk, expected);
        assert!(extracted(&chunk, 0..chunk.len()).compress_with(options).unwrap().to_bytes() == chunk.to_bytes());
    }
    builder.compress()
}

/// A round trip, with and without a leading NA, under every codec unless the values are many.
#[track_caller]
pub fn round_trip(dtype: &DType, expected: &[Value]) -> Chunk {
    if expected.len() > 4000 {
        return round_trip_under(&PRESETS.map(CompressOptions::new), dtype, expected);
    }
    round_trip_under(&every_choice(), dtype, &[&[Value::Na], expected].concat());
    round_trip_under(&every_choice(), dtype, expected)
}

pub fn codec(chunk: &Chunk) -> String {
    chunk.codec_tree().unwrap().name().to_owned()
}

/// Gives altered bytes a valid checksum.
pub fn resealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len() - 4);
    bytes.extend(crc32c::crc32c(&bytes).to_le_bytes());
    bytes
}
