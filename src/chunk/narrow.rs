//! Small decimals as 64-bit numbers, which is how their lower lane holds them.

use newchunk_codecs::kernels::Room;

use super::Chunk;
use crate::vector::Rows;
use crate::{DType, Result};

impl Chunk {
    /// The digits of some rows of a `Decimal128`, with zero for an NA, if the chunk shows that all fit an `i64`.
    pub(crate) fn read_narrow_digits(&self, rows: &Rows<'_>) -> Result<Option<Vec<i64>>> {
        let streams = self.streams()?;
        let (DType::Decimal128 { .. }, [(_, lower), (lane, upper)]) = (&self.dtype, &streams.lanes[..]) else {
            return Ok(None);
        };
        if self.overlay.is_some() || !lane.is_implied(upper) {
            return Ok(None);
        }
        self.check_rows(rows)?;
        let mut words: Vec<u64> = Vec::with_capacity(rows.len());
        for part in rows.steps(self.decode_step()) {
            Room::append(&mut words, part.len(), |room| streams.locate(&part).read_words(lower, &self.body, room))?;
        }
        Ok(Some(bytemuck::cast_vec(words)))
    }
}
