//! What the targets share: turning a fuzzer's bytes into a type, options and values.

#[path = "../../tests/chunk/support.rs"]
pub mod support;

use newchunk::{CompressOptions, DType, Preset, Registry, Value};

/// An input is a type, a codec, a preset and word width, and then the words.
pub struct Case<'a> {
    pub dtype: DType,
    pub options: CompressOptions,
    pub values: Vec<Value>,
    /// The bytes that the values were made of.
    pub data: &'a [u8],
}

impl<'a> Case<'a> {
    pub fn new(input: &'a [u8]) -> Option<Self> {
        let (&[dtype, codec, form], data) = input.split_first_chunk()?;
        let types = support::flat_types();
        let dtype = types[usize::from(dtype) % types.len()].clone();
        let options =
            CompressOptions::new(if form & 8 == 0 { Preset::Fast } else { Preset::Small }).with_lags(&[3, 16]);
        let options = match Registry::default().names().nth(usize::from(codec % 24)) {
            Some(name) => options.with_codec(name),
            None => options,
        };
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let value = |bytes: &[u8]| match bytes[0] {
            0xaa if form & 16 != 0 => Value::Na,
            _ => support::value_of(&dtype, word(bytes)),
        };
        let values = data.chunks(usize::from(form % 8) + 1).map(value).collect();
        Some(Self { dtype, options, values, data })
    }
}
