//! A table with only some of its row groups, as bytes that a partition carries to another process.
//!
//! The rows of the other groups keep their numbers, in *blank* groups whose pieces have an empty record.

use std::path::Path;
use std::sync::Arc;

use super::column::{Edit, StoredColumn};
use super::deleted::{encode_rows, mark_rows};
use super::schema::{decode_schema, encode_schema};
use super::{Op, StoredTable};
use crate::store::file::StoreFile;
use crate::types::wire::{put_bytes, put_varint, take_byte, take_bytes, take_str, take_varint};
use crate::{Error, Result, SnapshotId, StoreOptions};

/// A group of an excerpt.
#[derive(Clone, Copy)]
enum Shown {
    Group(usize),
    Blank { rows: u32 },
}

impl StoredTable {
    fn shown(&self, groups: &[usize]) -> Vec<Shown> {
        let (mut shown, mut row) = (Vec::new(), 0);
        for group in groups.iter().copied().map(Some).chain([None]) {
            let rows = group.map_or(self.layout.len()..self.layout.len(), |group| self.layout.rows(group));
            let blank = |first: u64| Shown::Blank { rows: (rows.start - first).try_into().unwrap_or(u32::MAX) };
            shown.extend((row..rows.start).step_by(u32::MAX as usize).map(blank).chain(group.map(Shown::Group)));
            row = rows.end;
        }
        shown
    }

    pub(super) fn to_excerpt(&self, groups: &[usize]) -> Result<Vec<u8>> {
        self.open_all_columns()?;
        let (shown, mut out, mut extents) = (self.shown(groups), Vec::new(), Vec::new());
        put_varint(&mut out, self.id.into());
        put_bytes(&mut out, self.name.as_deref().unwrap_or_default().as_bytes());
        put_varint(&mut out, self.moves);
        put_bytes(&mut out, &encode_schema(&self.schema, 0)?);
        Op::Indexes((*self.indexes).clone()).write(&mut out);
        put_varint(&mut out, shown.len() as u64);
        for &shown in &shown {
            match shown {
                Shown::Blank { rows } => {
                    put_varint(&mut out, rows.into());
                    out.push(0);
                }
                Shown::Group(group) => {
                    let group = &self.layout.groups()[group];
                    put_varint(&mut out, group.stored().into());
                    out.push(1);
                    put_bytes(&mut out, &group.deleted().map(encode_rows).unwrap_or_default());
                }
            }
        }
        for column in 0..self.schema.len() {
            let (index, mut edits) = (self.index(column)?, Vec::new());
            index.labels.write_edits(&mut edits);
            extents.extend(index.labels.chunks.iter().map(|&(_, chunk)| chunk));
            for (position, &shown) in shown.iter().enumerate() {
                let Shown::Group(group) = shown else {
                    Edit::Piece { group: position, record: &[] }.write(&mut edits);
                    continue;
                };
                let piece = index.piece(group)?;
                piece.write_edits(position, &mut edits).and_then(|()| piece.list_extents(&mut extents))?;
            }
            put_bytes(&mut out, &edits);
        }
        let mut whole = Vec::new();
        put_bytes(&mut whole, &self.file.excerpt(&extents)?);
        Ok([whole, out].concat())
    }

    /// The options are those for the URL.
    pub(in crate::store) fn from_excerpt(
        mut excerpt: &[u8],
        url: &Path,
        options: &StoreOptions,
        snapshot: SnapshotId,
    ) -> Result<Self> {
        let input = &mut excerpt;
        let file = StoreFile::open_excerpt(take_bytes(input)?, url, options)?;
        let mut table = Self::empty(file, take_varint(input)?, Some(take_str(input)?.into()));
        (table.snapshot, table.moves) = (Some(snapshot), take_varint(input)?);
        table.schema = decode_schema(take_bytes(input)?)?;
        table.columns = Arc::new(vec![StoredColumn::default(); table.schema.len()]);
        let Op::Indexes(indexes) = Op::read(input)? else {
            return Err(Error::corrupt("a partition lacks its indexes"));
        };
        table.declare_indexes(&indexes)?;
        for group in 0..take_varint(input)? {
            let (rows, is_blank) = (take_varint(input)?, take_byte(input)? == 0);
            if is_blank {
                Arc::make_mut(&mut table.layout).push(rows);
                continue;
            }
            table.push_group(rows)?;
            if let deleted @ [_, ..] = take_bytes(input)? {
                table.delete(group, |mask| mark_rows(deleted, mask))?;
            }
        }
        for column in 0..table.schema.len() {
            let mut edits = take_bytes(input)?;
            while !edits.is_empty() {
                table.edit(column, &Edit::read(&mut edits)?)?;
            }
        }
        Ok(table)
    }
}
