//! The built-in codecs, one to a file. docs/format-chunk.md gives the bytes of each.

mod coded_text;
mod pages;
mod spans;

use std::sync::Arc;

pub(crate) use constant::Empty;
pub use constant::{write_constant_string, write_constant_word};
pub(crate) use decimal::Scale;
pub use dict::counted_code_bits;
pub(crate) use dict::write_dictionary_with;

use crate::kernels::Word;
use crate::scratch::Scratch;
use crate::{Codec, Result};

/// Gives each codec its module, its constant in `id` and its place in `all`.
///
/// `cargo fmt` does not find these modules, so `.ci/run` hands their files to `rustfmt` itself.
macro_rules! builtins {
    ($($name:ident = $id:literal: $module:ident::$codec:ident,)*) => {
        $(mod $module;)*

        /// The byte that names each codec in stored chunks.
        pub(crate) mod id {
            pub(crate) const RESERVED: u8 = 0;
            $(pub(crate) const $name: u8 = $id;)*
        }

        pub(crate) fn all() -> Vec<(u8, Arc<dyn Codec>)> {
            vec![$((id::$name, Arc::new(self::$module::$codec)),)*]
        }
    };
}

// In the order in which the selector tries them: cheap estimates first, so that costly ones have a mark to beat.
// An id never changes, and those from 20 on came with format version 2.
builtins! {
    CONSTANT = 2: constant::Constant,
    SEQUENCE = 3: sequence::Sequence,
    BITPACK = 4: bitpack::Bitpack,
    RAW = 1: raw::Raw,
    PATCHED = 5: patched::Patched,
    VARBITS = 20: varbits::Varbits,
    ENTROPY = 16: entropy::Entropy,
    SPARSE = 6: sparse::Sparse,
    RUNS = 7: runs::Runs,
    DECIMAL = 12: decimal::Decimal,
    DIVISOR = 11: divisor::Divisor,
    DELTA = 9: delta::Delta,
    DICT = 8: dict::Dict,
    QUOTIENT = 23: quotient::Quotient,
    SPLIT = 13: split::Split,
    STRIDE = 10: stride::Stride,
    PREDICT = 22: predict::Predict,
    SEGMENTS = 24: segments::Segments,
    PATTERN = 21: pattern::Pattern,
    TOKENS = 19: tokens::Tokens,
    FSST = 14: fsst::Fsst,
    PREFIX = 15: prefix::Prefix,
    ZSTD = 18: zstd::Zstd,
    PCO = 17: pco::Pco,
}

/// Fills `out` from a decoder that must start `skipped` rows earlier.
fn decode_skipping<W: Word>(skipped: usize, out: &mut [W], decode: impl FnOnce(&mut [W]) -> Result<()>) -> Result<()> {
    if skipped == 0 {
        return decode(out);
    }
    let mut all = Scratch::of(skipped + out.len());
    decode(&mut all)?;
    out.copy_from_slice(&all[skipped..]);
    Ok(())
}

/// The bytes that [`Writer::signed`](crate::Writer::signed) takes.
fn signed_len(word: u64) -> f64 {
    crate::kernels::bit_width(crate::kernels::zigzag(word) | 1).div_ceil(7).into()
}
