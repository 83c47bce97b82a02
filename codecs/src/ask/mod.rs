//! Questions that a node may answer without being decoded: which rows pass a test, and what their words add up to.
//!
//! A decoder that does not answer is decoded, which is always right. Masks have a bit for each row that was asked
//! about, from bit 0, and their spare bits are clear.

mod bounds;
mod string_test;
mod totals;
mod word_test;

pub use bounds::Bounds;
pub use string_test::StringTest;
pub use totals::{Number, Totals};
pub use word_test::WordTest;

use crate::Result;
use crate::error::ensure;
use crate::kernels::{clear_tail, fill_bits};

/// What a decoder knows about the rows that pass a test.
pub struct Answer {
    pub(crate) passed: Vec<u64>,
    /// The rows that must be decoded after all, whatever `passed` says of them. Empty if there are none.
    pub(crate) unsure: Vec<u64>,
}

impl Answer {
    /// The rows of this [mask](crate::toolkit#masks) pass, and the others fail.
    pub fn new(passed: Vec<u64>) -> Self {
        Self { passed, unsure: Vec::new() }
    }

    /// The same, but the rows of this mask are decoded and tested after all.
    #[must_use]
    pub fn with_unsure(self, unsure: Vec<u64>) -> Self {
        Self { unsure, ..self }
    }

    /// Checks that the masks are of `len` rows, and clears their spare bits.
    pub(crate) fn for_rows(mut self, len: usize) -> Result<Self> {
        let fits = |mask: &[u64]| mask.len() == len.div_ceil(64);
        ensure(
            fits(&self.passed) && (self.unsure.is_empty() || fits(&self.unsure)),
            "an answer does not fit its rows",
        )?;
        clear_tail(&mut self.passed, len);
        clear_tail(&mut self.unsure, len);
        Ok(self)
    }

    pub(crate) fn exact(passed: Vec<u64>) -> Option<Self> {
        Some(Self::new(passed))
    }
}

/// The mask of `len` rows that all pass, or all fail.
pub(crate) fn uniform_mask(len: usize, passes: bool) -> Vec<u64> {
    let mut mask = vec![0; len.div_ceil(64)];
    if passes {
        fill_bits(&mut mask, 0..len);
    }
    mask
}
