//! Decides where row groups end, and compresses them with as few copies as it can.

use std::ops::Range;

use super::FrameBuilder;
use crate::frame::Piece;
use crate::frame::group::GroupBuilder;
use crate::limits::{GROUP_BYTES, GROUP_COLUMN_BYTES, MAX_LOGGED_ROWS};
use crate::threads::{Effort, groups_in_flight, try_map, try_map_grid};
use crate::vector::Vector;
use crate::{Field, Result};

/// A column of a tiny table is compressed all the same if it has more bytes than this.
const MAX_PLAIN_BYTES: usize = 1 << 12;

/// Some rows of a batch.
type Stretch<'a> = (&'a [Vector<'a>], Range<usize>);

fn rows_in(group: &[Stretch<'_>]) -> usize {
    group.iter().map(|(_, rows)| rows.len()).sum()
}

fn bytes_in((part, rows): &Stretch<'_>) -> usize {
    part.iter().map(|vector| vector.byte_len_of(rows.clone())).sum()
}

fn copy_column(group: &[Stretch<'_>], column: usize, out: &mut Vector<'_>) -> Result<()> {
    out.reserve(rows_in(group))?;
    group.iter().try_for_each(|(part, rows)| out.extend_data(&part[column], rows.clone()))
}

/// One column of a group, which is copied only if it spans several batches.
fn joined<'a>(group: &[Stretch<'a>], column: usize, field: &Field) -> Result<Vector<'a>> {
    if let [(part, rows)] = group {
        return Ok(part[column].slice(rows.clone()));
    }
    let mut joined = Vector::without_labels(field.dtype());
    copy_column(group, column, &mut joined).map(|()| joined)
}

/// The pieces of a group, uncompressed, if it is tiny and all its values are well formed.
fn plain_pieces(columns: &[Vector<'_>]) -> Option<Vec<Piece>> {
    if columns.iter().any(|values| values.len > MAX_LOGGED_ROWS || values.byte_len() > MAX_PLAIN_BYTES) {
        return None;
    }
    let piece = |values: &Vector<'_>| {
        // Going by way of values checks the text, and leaves behind whatever lies under the NAs.
        let mut plain = Vector::without_labels(&values.dtype);
        (0..values.len).try_for_each(|row| plain.push_exact(&values.value(row)?)).ok()?;
        Some(Piece::plain(plain))
    };
    columns.iter().map(piece).collect()
}

fn plain_copy(values: &Vector<'_>) -> Result<Piece> {
    let mut copy = Vector::without_labels(&values.dtype);
    copy.extend_data(values, 0..values.len).map(|()| Piece::plain(copy))
}

/// Whether columns of these sizes end a row group.
pub(crate) fn fill_a_group(column_bytes: impl Iterator<Item = usize>) -> bool {
    let (sum, most) = column_bytes.fold((0usize, 0), |(sum, most), bytes| (sum.saturating_add(bytes), bytes.max(most)));
    sum >= GROUP_BYTES || most >= GROUP_COLUMN_BYTES
}

impl FrameBuilder {
    pub(super) fn is_full(&self, rows: usize, column_bytes: impl Iterator<Item = usize>) -> bool {
        rows >= self.group_rows || fill_a_group(column_bytes)
    }

    /// Shares the rows among the groups that they fill, of which the first continues the open one, and the rest.
    fn cut<'a>(&self, parts: &'a [Vec<Vector<'a>>]) -> (Vec<Vec<Stretch<'a>>>, Vec<Stretch<'a>>) {
        let (mut full, mut rest) = (Vec::new(), Vec::new());
        let (mut rows, mut bytes) = (self.open.len, Vec::from_iter(self.open.columns.iter().map(Vector::byte_len)));
        for part in parts {
            let (mut start, len) = (0, part.first().map_or(0, |vector| vector.len));
            while start < len {
                let fills = |end: usize| {
                    fill_a_group(bytes.iter().zip(part).map(|(bytes, vector)| bytes + vector.byte_len_of(start..end)))
                };
                let (mut short, mut end) = (start, len.min(start + self.group_rows - rows));
                while short + 1 < end && fills(end) {
                    let middle = short.midpoint(end);
                    if fills(middle) {
                        end = middle;
                    } else {
                        short = middle;
                    }
                }
                bytes.iter_mut().zip(part).for_each(|(bytes, vector)| *bytes += vector.byte_len_of(start..end));
                rest.push((&part[..], start..end));
                (rows, start) = (rows + end - start, end);
                if self.is_full(rows, bytes.iter().copied()) {
                    full.push(std::mem::take(&mut rest));
                    rows = 0;
                    bytes.fill(0);
                }
            }
        }
        (full, rest)
    }

    pub(super) fn cut_and_compress(&mut self, parts: &[Vec<Vector<'_>>], last: bool) -> Result<()> {
        let (mut full, mut rest) = self.cut(parts);
        self.len += full.iter().chain([&rest]).map(|group| rows_in(group) as u64).sum::<u64>();
        if last && (!rest.is_empty() || (full.is_empty() && self.open.len > 0)) {
            full.push(std::mem::take(&mut rest));
        }
        let waiting = self.closed.iter().map(super::RawGroup::byte_len).chain(full.iter().flatten().map(bytes_in));
        let is_due = last
            || waiting.sum::<usize>() >= GROUP_BYTES / 2
            || self.closed.len() + full.len() >= groups_in_flight(self.schema.len());
        let to_copy = if is_due { full.len().min(usize::from(self.open.len > 0)) } else { full.len() };
        for group in &full[..to_copy] {
            self.copy_in(group)?;
            self.close();
        }
        if is_due {
            self.compress(&full[to_copy..], last)?;
        }
        self.copy_in(&rest)
    }

    fn copy_in(&mut self, group: &[Stretch<'_>]) -> Result<()> {
        let rows = rows_in(group);
        self.open.len += rows;
        let (columns, effort) = (self.open.columns.iter_mut().enumerate(), Effort::Values(rows * self.schema.len()));
        try_map(columns, effort, &|(column, out)| copy_column(group, column, out)).map(drop)
    }

    /// Whether these groups may stay uncompressed. Once some may not, no later ones do.
    fn take_plain_bytes(&mut self, groups: &[Vec<Vector<'_>>]) -> bool {
        if self.plain_bytes > 0 {
            self.plain_bytes = self.plain_bytes.saturating_sub(groups.iter().flatten().map(Vector::byte_len).sum());
        }
        self.plain_bytes > 0
    }

    /// Compresses the closed groups and then `borrowed`.
    fn compress(&mut self, borrowed: &[Vec<Stretch<'_>>], last: bool) -> Result<()> {
        let closed = std::mem::take(&mut self.closed);
        let closed: Vec<[Stretch<'_>; 1]> = closed.iter().map(|group| [(&group.columns[..], 0..group.len)]).collect();
        let groups: Vec<&[Stretch<'_>]> =
            closed.iter().map(|group| &group[..]).chain(borrowed.iter().map(Vec::as_slice)).collect();
        let schema = self.schema.clone();
        let fields = schema.fields();
        let to_copy = groups.iter().filter(|group| group.len() > 1).map(|group| rows_in(group) * fields.len());
        let vectors = try_map_grid((groups.len(), fields.len()), Effort::Values(to_copy.sum()), &|group, column| {
            joined(groups[group], column, &fields[column]).map_err(|error| error.in_column(fields[column].name()))
        })?;
        let is_whole_table = last && vectors.len() == 1 && rows_in(groups[0]) as u64 == self.len;
        let plain = if is_whole_table && self.may_stay_plain { plain_pieces(&vectors[0]) } else { None };
        let pieces = match plain {
            Some(pieces) => vec![pieces],
            None if self.take_plain_bytes(&vectors) => {
                let copy = |group: usize, column: usize| {
                    plain_copy(&vectors[group][column]).map_err(|error| error.in_column(fields[column].name()))
                };
                try_map_grid((groups.len(), fields.len()), Effort::Unknown, &copy)?
            }
            None => {
                let builder = self.group_builder.get_or_insert_with(|| GroupBuilder::new(&self.options));
                builder.build(fields, &vectors, &self.options)?
            }
        };
        self.done.extend(groups.iter().map(|group| rows_in(group)).zip(pieces));
        Ok(())
    }
}
