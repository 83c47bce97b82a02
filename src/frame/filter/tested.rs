//! The test of one column in one row group.

use bitvec::prelude::*;

use super::matcher::Matcher;
use crate::Result;
use crate::frame::group::GroupRead;
use crate::vector::Rows;

/// A bit for each row that was tested, 64 to a word.
pub(super) struct Tested {
    /// The bits of NAs mean nothing.
    pub(super) passed: Vec<u64>,
    pub(super) na: Option<Vec<u64>>,
}

impl GroupRead<'_> {
    /// Tests rows of a column: on the compressed base where that is one chunk, and then on the overlay.
    pub(super) fn test(&self, column: usize, test: &Matcher, rows: &Rows<'_>) -> Result<Tested> {
        self.decoding(column, |piece| {
            let Some(chunk) = piece.base_chunk(self.access)? else {
                let values = piece.read(rows, self.access)?;
                return Ok(Tested { passed: test.apply(&values)?, na: values.na_words() });
            };
            let (mut passed, mut na) = (test.on_chunk(&chunk, rows)?, chunk.read_na(rows)?);
            if let Some(patches) = piece.patches(rows)? {
                let (bits, patched) = (passed.view_bits_mut::<Lsb0>(), test.apply(&patches.values)?);
                for (&place, passes) in patches.places.iter().zip(patched.view_bits::<Lsb0>()) {
                    bits.set(place as usize, *passes);
                }
                patches.lay_over_na(&mut na, rows.len());
            }
            Ok(Tested { passed, na: na.map(BitVec::into_vec) })
        })
    }
}
