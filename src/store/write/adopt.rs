//! Making the chunks of parts the store's own, where they lie.

use super::Transaction;
use crate::chunk::References;
use crate::frame::PieceSource;
use crate::store::file::{Extent, HEADER_LEN};
use crate::store::state::{Edit, Op, PieceRecord};
use crate::{Error, Frame, Result, Slice, Snapshot};

/// A part that named other bytes would be given those of the store.
fn check_inside(part: &Snapshot, mut extents: impl Iterator<Item = Extent>) -> Result<()> {
    let is_inside = |body: Extent| body.len == 0 || (body.offset >= HEADER_LEN && body.range().end <= part.file_len());
    if extents.all(is_inside) { Ok(()) } else { Err(Error::corrupt("a chunk lies outside its part")) }
}

impl Transaction {
    /// Appends the rows of [parts](crate::StoreOptions::stage) in order, as [`append_groups`](Self::append_groups) does,
    /// but by referring to their objects.
    ///
    /// Only what must change passes through this process: a column of another type, or with other categorical codes, and
    /// the columns of a key or an index.
    pub fn adopt_rows(&mut self, parts: &[Snapshot]) -> Result<()> {
        self.appending(|appender| {
            for (done, part) in parts.iter().enumerate().filter(|(_, part)| !part.is_empty()) {
                appender.transaction.report(done as u64, parts.len() as u64)?;
                let frame = appender.transaction.conform(part)?;
                appender.admit(&frame)?;
                appender.transaction.adopt_groups(part, &frame)?;
            }
            Ok(())
        })
    }

    /// Copies the only tensor of a [part](crate::StoreOptions::stage) into a tensor, as [`Tensor::assign`](crate::Tensor::assign)
    /// does. Where that would take over tiles, this refers to the part's objects and reads none.
    pub fn adopt_tiles(&mut self, name: &str, slices: &[Slice], part: &Snapshot) -> Result<()> {
        self.atomically(|tx| {
            let [(own_name, tiles)] = Vec::from_iter(part.tile_sets().iter())[..] else {
                return Err(Error::invalid("the part must have one tensor"));
            };
            let other = part.tensor(own_name)?;
            let pairs = tx.tensor(name)?.tiles_to_take(slices, &other)?;
            let Some(pairs) = pairs.filter(|_| tiles.extensions().next().is_none()) else {
                return tx.edit_tensor(name, |tensor| tensor.assign(slices, &other));
            };
            let distance = tx.adopt_blobs(part)?;
            pairs.into_iter().try_for_each(|(tile, own)| match tiles.extents(own)?.first() {
                Some(&body) => {
                    check_inside(part, [body].into_iter())?;
                    tx.place_tile(name, tile, Extent { offset: body.offset + distance, ..body })
                }
                None => tx.remove_tile(name, tile),
            })
        })
    }

    /// Returns how much further on they lie in this file.
    fn adopt_blobs(&mut self, part: &Snapshot) -> Result<u64> {
        if !part.state().file().is_part() {
            return Err(Error::invalid("only a part can be adopted, and this is a snapshot of a store"));
        }
        self.require_format(part.state().format)?;
        self.writer.adopt(part.state().file())
    }

    /// `frame` is the part, with this table's schema and codes.
    fn adopt_groups(&mut self, part: &Snapshot, frame: &Frame) -> Result<()> {
        self.close_groups()?;
        let (distance, first, own) = (self.adopt_blobs(part)?, self.state.table.group_count(), &part.state().table);
        let allows_references = self.compression().references() != References::Never;
        let groups = (0..own.group_count()).filter(|&group| own.layout.groups()[group].live() > 0);
        for (nth, group) in groups.enumerate() {
            let (rows, target) = (frame.layout().groups()[nth].stored(), first + nth);
            self.record(&Op::Groups { keep: target, open_from: target + 1, added: vec![rows] })?;
            for (column, field) in frame.schema().fields().iter().enumerate() {
                let piece = frame.as_source().piece(column, nth)?;
                let stored = match own.schema.position(field.name()) {
                    Some(at) if piece.is_same(&own.piece(at, group)?) => own.index(at)?.piece(group)?.record(),
                    _ => None,
                };
                let Some(record) = stored.filter(|_| allows_references || !piece.is_dependant()) else {
                    self.write_pieces(vec![(column, target, self.pack(column, &piece)?)])?;
                    continue;
                };
                let record = PieceRecord::parse(record, rows)?;
                check_inside(part, record.bodies().chain(record.bases()))?;
                self.count_bytes(record.bodies().map(|body| u64::from(body.len)).sum(), 0);
                let record = record.moved_by(distance).to_bytes(rows);
                self.record(&Op::Column(column, Edit::Piece { group: target, record: &record }))?;
            }
        }
        self.reopen_last_group(first, first)
    }

    pub(in crate::store) fn is_of_a_part(&self) -> bool {
        self.writer.file.is_part()
    }
}
