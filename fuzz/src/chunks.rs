//! What the chunk targets share: turning a fuzzer's bytes into a type, options and values.

#[path = "../../tests/chunk/support.rs"]
pub mod support;

use newchunk::{CompressOptions, DType, Preset, Registry, Value};

/// Rows that reach a little way into a second block.
const LONG_ROWS: usize = 1100;

/// The built-in codec of this number. The numbers after the last leave the choice to the selector.
pub fn codec_of(number: u8) -> Option<String> {
    let registry = Registry::default();
    registry.names().nth(usize::from(number % 32)).map(String::from)
}

/// The flat type of this number.
pub fn type_of(number: u8) -> DType {
    let mut types = support::flat_types();
    types.swap_remove(usize::from(number) % types.len())
}

/// An input is a type, a codec, a form, and then the words. The bits of the form, from the lowest, give the width of a
/// word (three), the preset, whether there are NAs, and whether the words repeat to fill more than a block (three).
pub struct Case<'a> {
    pub dtype: DType,
    pub options: CompressOptions,
    /// `None` for NA.
    pub words: Vec<Option<u64>>,
    /// The bytes that the values were made of.
    pub data: &'a [u8],
}

impl<'a> Case<'a> {
    pub fn new(input: &'a [u8]) -> Option<Self> {
        let (&[dtype, codec, form], data) = input.split_first_chunk()?;
        let options =
            CompressOptions::new(if form & 8 == 0 { Preset::Fast } else { Preset::Small }).with_lags(&[3, 16]);
        let options = match codec_of(codec) {
            Some(name) => options.with_codec(&name),
            None => options,
        };
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let is_na = |bytes: &[u8]| bytes[0] == 0xaa && form & 16 != 0;
        let words = data.chunks(usize::from(form % 8) + 1).map(|bytes| (!is_na(bytes)).then(|| word(bytes)));
        let rows = if form >> 5 == 7 { LONG_ROWS } else { words.len() };
        Some(Self { dtype: type_of(dtype), options, words: words.cycle().take(rows).collect(), data })
    }

    pub fn values(&self) -> Vec<Value> {
        self.words.iter().map(|word| word.map_or(Value::Na, |word| support::value_of(&self.dtype, word))).collect()
    }
}
