//! What a store holds as of one commit. Readers and writers change it in the same way: by applying operations.

mod catalog;
mod cells;
mod column;
mod compare;
mod deleted;
mod excerpt;
mod hash_index;
mod indexes;
mod ops;
mod patches;
mod piece;
mod record;
mod retention;
mod schema;
mod stamp;
mod table;
mod tables;
mod tiles;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use cells::put_cell;
pub(super) use column::{Edit, StoredColumn};
pub(super) use compare::{ColumnPair, Comparison, labels_continue};
pub(super) use deleted::encode_rows;
pub(super) use hash_index::{IndexRecord, NewIndex};
pub(super) use indexes::Role;
pub(super) use ops::Op;
pub(super) use record::{ChunkList, PieceRecord};
pub use retention::Retention;
pub(super) use schema::encode_schema;
pub(super) use stamp::{Stamp, now_millis};
pub(super) use table::StoredTable;
use tables::DEFAULT_TABLE_NAME;
pub(super) use tables::{FIRST_TABLE, some_names};
pub(crate) use tiles::{TileSet, TileSets};

use super::file::{Commits, Head, RecordKind, StoreFile};
use crate::{Error, Result};

/// Clones are cheap, and share what has been read from the file.
#[derive(Clone)]
pub(super) struct State {
    /// The current table.
    pub table: StoredTable,
    /// By id.
    other_tables: imbl::OrdMap<u32, Arc<StoredTable>>,
    pub next_table_id: u32,
    pub tile_sets: TileSets,
    pub metadata: Arc<BTreeMap<String, String>>,
    /// Earlier commits of the file, by name.
    pub tags: Arc<BTreeMap<String, Head>>,
    pub retention: Retention,
    /// That of the last commit.
    pub stamp: Arc<Stamp>,
    /// The bytes of all the blobs that this state refers to, less an estimate for the deleted rows in them.
    pub live_bytes: u64,
    pub log: LogSize,
    /// The first format version that has all that the file uses.
    pub format: u8,
}

/// The last checkpoint and the commits since.
#[derive(Clone, Copy, Default)]
pub(super) struct LogSize {
    pub checkpoint_bytes: u64,
    pub commits: u64,
    pub bytes: u64,
}

impl LogSize {
    pub fn add(&mut self, kind: RecordKind, ops: &[u8]) {
        match kind {
            RecordKind::Checkpoint => *self = Self { checkpoint_bytes: ops.len() as u64, ..Self::default() },
            RecordKind::Changes => (self.commits, self.bytes) = (self.commits + 1, self.bytes + ops.len() as u64),
        }
    }
}

impl State {
    pub fn empty(file: Arc<StoreFile>) -> Self {
        let (other_tables, tile_sets, metadata, tags, retention, stamp, log) = Default::default();
        let (table, next_table_id) =
            (StoredTable::empty(file, FIRST_TABLE, Some(DEFAULT_TABLE_NAME.into())), FIRST_TABLE + 1);
        Self {
            table,
            other_tables,
            next_table_id,
            tile_sets,
            metadata,
            tags,
            retention,
            stamp,
            live_bytes: 0,
            log,
            format: 1,
        }
    }

    /// Reads the checkpoint and the commits after it. The first table is the current one.
    pub fn load(file: &Arc<StoreFile>, head: Head) -> Result<Self> {
        Self::empty(file.clone()).replay(Commits::since_checkpoint(file, head)?, head)
    }

    /// The state at `head`, from this one at `from`. The first table is the current one.
    pub fn advanced(&self, from: Head, head: Head) -> Result<Self> {
        if head.checkpoint != from.checkpoint {
            return Self::load(self.file(), head);
        }
        self.clone().replay(Commits::after(self.file(), from, head.end), head)
    }

    pub fn file(&self) -> &Arc<StoreFile> {
        &self.table.file
    }

    fn replay(mut self, mut commits: Commits<'_>, head: Head) -> Result<Self> {
        let mut stamp = String::new();
        while let Some((kind, mut ops)) = commits.next_record()? {
            if kind == RecordKind::Checkpoint {
                self = Self::empty(self.table.file);
            }
            self.log.add(kind, ops);
            self.use_table(FIRST_TABLE);
            Stamp::key_of(ops).clone_into(&mut stamp);
            while !ops.is_empty() {
                self.apply(&Op::read(&mut ops)?)?;
            }
        }
        commits.expect(head)?;
        self.use_table(FIRST_TABLE);
        self.stamp = Arc::new(Stamp::parse(&stamp, head.sequence));
        Ok(self)
    }

    pub fn apply(&mut self, op: &Op<'_>) -> Result<()> {
        let table = &mut self.table;
        match *op {
            Op::Table { schema, next_id, ref indexes } => {
                table.schema = schema::decode_schema(&table.file.read(schema)?)?;
                if indexes.len() != table.schema.len() {
                    return Err(Error::corrupt("the schema and the checkpoint differ in their number of columns"));
                }
                table.indexes = Arc::default();
                table.columns = Arc::new(indexes.iter().copied().map(StoredColumn::at).collect());
                (table.schema_extent, table.next_id) = (Some(schema), next_id);
            }
            Op::Groups { keep, open_from, ref added } => {
                table.truncate(keep)?;
                added.iter().try_for_each(|&rows| table.push_group(rows))?;
                table.open_from = open_from.min(table.group_count());
            }
            Op::Delete { group, rows } => {
                table.delete(group, |mask| deleted::mark_rows(rows, mask))?;
                table.moves = table.moves.wrapping_add(1);
            }
            Op::Row(cells) => table.push_row(cells)?,
            Op::Column(column, ref edit) => table.edit(column, edit)?,
            Op::Indexes(ref indexes) => table.declare_indexes(indexes)?,
            Op::SetMetadata(key, value) => drop(Arc::make_mut(&mut self.metadata).insert(key.into(), value.into())),
            Op::RemoveMetadata(key) if !self.metadata.contains_key(key) => {}
            Op::RemoveMetadata(key) => drop(Arc::make_mut(&mut self.metadata).remove(key)),
            Op::Counters { live_bytes, moves } => (self.live_bytes, table.moves) = (live_bytes, moves),
            Op::Format(version) => self.format = self.format.max(version),
            Op::UseTable(id) => self.use_table(id),
            Op::Tables { next_id, ref names } => self.list_tables(next_id, names)?,
            Op::Tag(name, head) => drop(Arc::make_mut(&mut self.tags).insert(name.into(), head)),
            Op::DropTag(name) => drop(Arc::make_mut(&mut self.tags).remove(name)),
            Op::Retention(retention) => self.retention = retention,
            Op::TileSet { name, descriptor } => self.tile_sets.describe(&table.file, name, descriptor),
            Op::TileIndex { set, index } => self.tile_sets.at_mut(set)?.move_to(index),
            Op::PutTile { set, tile, body } => self.tile_sets.at_mut(set)?.put(tile, Some(body)),
            Op::RemoveTile { set, tile } => self.tile_sets.at_mut(set)?.put(tile, None),
            Op::ExtendTile { set, tile, body } => self.tile_sets.at_mut(set)?.extend(tile, body),
            Op::DropTileSet(set) => self.tile_sets.remove(set)?,
        }
        Ok(())
    }
}
