//! Estimates of the bytes that go out of use when rows are deleted or values shrink. They decide only when the store is
//! compacted, so what cannot be read counts as nothing.

use crate::frame::{Access, Piece, PieceSource};
use crate::store::state::StoredTable;
use crate::vector::{Rows, child_repeat, child_types};
use crate::{CompressOptions, DType, Result};

/// Columns whose values have one size are counted each time that another such share of a group's rows has gone. So
/// deleting one row of a wide table seldom reads all their indexes.
const STEPS: u64 = 64;

/// The rows of a smaller piece are taken to be of one size.
const MIN_WEIGHED_PIECE_BYTES: u64 = 256 << 10;

/// In a piece with fewer bytes than this for each row, only a few rows can be large.
const LARGE_ROW_BYTES: u64 = 64;

/// Values of at least this size are compressed to learn what they take, from a sample of at most the next size.
const MIN_SAMPLED_BYTES: u64 = 1 << 10;
const MAX_SAMPLE_BYTES: u64 = 256 << 10;

fn varies_in_size(dtype: &DType) -> bool {
    dtype.width().is_none() && (child_repeat(dtype).is_none() || child_types(dtype).into_iter().any(varies_in_size))
}

/// About the bytes that some rows take in a piece, where `by_count` is their share if all rows are alike.
fn weigh(piece: &Piece, rows: &Rows<'_>, by_count: u64) -> Result<u64> {
    let values = piece.read(rows, Access::PASS)?;
    let plain = values.byte_len() as u64;
    if plain <= by_count.max(MIN_SAMPLED_BYTES) {
        return Ok(plain.min(by_count));
    }
    // Spread over all the rows, since the large ones may lie together.
    let step = plain.div_ceil(MAX_SAMPLE_BYTES) as usize;
    let sample = values.gather(&Vec::from_iter((0..values.len as u32).step_by(step)))?;
    let options = CompressOptions::default();
    let ratio = Piece::build(&sample, &options)?.byte_len(&options)? as f64 / sample.byte_len() as f64;
    Ok((plain as f64 * ratio.min(1.0)) as u64)
}

impl StoredTable {
    fn bytes_of_piece(&self, column: usize, group: usize) -> u64 {
        self.index(column).and_then(|index| index.piece(group)).map_or(0, |state| state.byte_len())
    }

    /// The share of some bytes of a group that its live rows take. That of the others was counted when they went.
    pub(in crate::store) fn live_share(&self, group: usize, bytes: u64) -> u64 {
        let group = self.layout.groups().get(group);
        group.map_or(bytes, |group| bytes * u64::from(group.live()) / u64::from(group.stored()))
    }

    /// For distinct rows that are live.
    pub(super) fn bytes_freed_by_deleting(&self, group: usize, rows: &Rows<'_>) -> u64 {
        let (stored, live) = (self.layout.groups()[group].stored(), self.layout.groups()[group].live());
        let step_of = |deleted: u32| STEPS * u64::from(deleted) / u64::from(stored);
        let steps = step_of(stored - live + rows.len() as u32) - step_of(stored - live);
        let freed = |column: usize| match varies_in_size(self.schema.fields()[column].dtype()) {
            true => self.bytes_of_rows(column, group, rows),
            false if steps == 0 => 0,
            false => self.bytes_of_piece(column, group) * steps / STEPS,
        };
        (0..self.schema.len()).map(freed).sum()
    }

    /// Values that are replaced by others of their size need no count: those patches soon make the piece fold.
    pub(super) fn bytes_freed_by_setting(&self, column: usize, group: usize, rows: &Rows<'_>, new_bytes: usize) -> u64 {
        let per_row = self.bytes_of_piece(column, group) / u64::from(self.layout.groups()[group].stored());
        let may_shrink = per_row >= LARGE_ROW_BYTES && 4 * (new_bytes as u64) < per_row * rows.len() as u64;
        if may_shrink { self.bytes_of_rows(column, group, rows).saturating_sub(new_bytes as u64) } else { 0 }
    }

    fn bytes_of_rows(&self, column: usize, group: usize, rows: &Rows<'_>) -> u64 {
        let (bytes, stored) = (self.bytes_of_piece(column, group), u64::from(self.layout.groups()[group].stored()));
        let count = stored.min(rows.len() as u64);
        let by_count = bytes * count / stored;
        let may_be_large = bytes >= LARGE_ROW_BYTES * stored || 16 * count <= stored;
        if bytes < MIN_WEIGHED_PIECE_BYTES || count == stored || !may_be_large {
            return by_count;
        }
        self.piece(column, group).and_then(|piece| weigh(&piece, rows, by_count)).unwrap_or(by_count).min(bytes)
    }
}
