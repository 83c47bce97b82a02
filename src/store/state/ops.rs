//! The operations that a commit's record lists, and their bytes.

use super::Retention;
use super::column::Edit;
use crate::frame::Indexes;
use crate::limits::{MAX_COLUMNS, MAX_TABLES, NEWEST_FORMAT};
use crate::store::file::{Extent, Head};
use crate::types::wire::{put_bytes, put_varint, take_byte, take_bytes, take_str, take_varint};
use crate::{Error, Result};

const TABLE: u8 = 1;
const GROUPS: u8 = 2;
const DELETE: u8 = 3;
const ROW: u8 = 4;
const COLUMN: u8 = 5;
const INDEXES: u8 = 6;
const SET_METADATA: u8 = 16;
const REMOVE_METADATA: u8 = 17;
const COUNTERS: u8 = 18;
const FORMAT: u8 = 19;
const USE_TABLE: u8 = 20;
const TABLES: u8 = 21;
const TAG: u8 = 22;
const DROP_TAG: u8 = 23;
const RETENTION: u8 = 24;
const TILE_SET: u8 = 32;
const TILE_INDEX: u8 = 33;
const PUT_TILE: u8 = 34;
const REMOVE_TILE: u8 = 35;
const DROP_TILE_SET: u8 = 36;
const EXTEND_TILE: u8 = 37;

/// One change to a store. Columns and tile sets are named by their positions.
pub enum Op<'a> {
    /// The schema and each column's index. Only a checkpoint has it, before all else for that table.
    Table {
        schema: Extent,
        next_id: u32,
        indexes: Vec<Extent>,
    },
    /// Keeps the first groups, and adds some with the given numbers of rows.
    Groups {
        keep: usize,
        open_from: usize,
        added: Vec<u32>,
    },
    Delete {
        group: usize,
        rows: &'a [u8],
    },
    /// Adds a row to the tail: a cell for each column.
    Row(&'a [u8]),
    Column(usize, Edit<'a>),
    /// Declares the table's key and indexed columns.
    Indexes(Indexes),
    SetMetadata(&'a str, &'a str),
    RemoveMetadata(&'a str),
    Counters {
        live_bytes: u64,
        moves: u64,
    },
    /// What follows may use anything of this format version.
    Format(u8),
    /// The operations that follow apply to the table with this id. A record starts with the first.
    UseTable(u32),
    /// The id and name of every table. Only a checkpoint has it, before them.
    Tables {
        next_id: u32,
        names: Vec<(u32, &'a str)>,
    },
    /// Names an earlier commit of the file.
    Tag(&'a str, Head),
    DropTag(&'a str),
    Retention(Retention),
    /// Creates a tile set, or replaces its descriptor.
    TileSet {
        name: &'a str,
        descriptor: &'a [u8],
    },
    TileIndex {
        set: usize,
        index: Extent,
    },
    PutTile {
        set: usize,
        tile: u64,
        body: Extent,
    },
    RemoveTile {
        set: usize,
        tile: u64,
    },
    DropTileSet(usize),
    /// Adds the elements of another body to those of a tile.
    ExtendTile {
        set: usize,
        tile: u64,
        body: Extent,
    },
}

fn start(out: &mut Vec<u8>, tag: u8, numbers: &[u64]) {
    out.push(tag);
    numbers.iter().for_each(|&number| put_varint(out, number));
}

fn take_list<T>(input: &mut &[u8], take: impl Fn(&mut &[u8]) -> Result<T>) -> Result<Vec<T>> {
    let count: usize = take_varint(input)?;
    let mut items = Vec::with_capacity(count.min(input.len()).min(MAX_COLUMNS));
    for _ in 0..count {
        items.push(take(input)?);
    }
    Ok(items)
}

fn take_format(input: &mut &[u8]) -> Result<u8> {
    let version: u64 = take_varint(input)?;
    u8::try_from(version).ok().filter(|&version| version <= NEWEST_FORMAT).ok_or_else(|| {
        Error::unsupported(format_args!(
            "the store has format version {version}, which is newer than this release's {NEWEST_FORMAT}"
        ))
    })
}

fn take_tables<'a>(input: &mut &'a [u8]) -> Result<Op<'a>> {
    let (next_id, count) = (take_varint(input)?, take_varint::<usize>(input)?);
    Error::check_limit("the number of tables", count, MAX_TABLES)?;
    let names = (0..count).map(|_| Ok((take_varint(input)?, take_str(input)?))).collect::<Result<_>>()?;
    Ok(Op::Tables { next_id, names })
}

fn take_tag<'a>(input: &mut &'a [u8]) -> Result<Op<'a>> {
    let (sequence, end, checkpoint) = (take_varint(input)?, take_varint(input)?, take_varint(input)?);
    let head = Head { sequence, end, checkpoint, hash: take_varint(input)? };
    Ok(Op::Tag(take_str(input)?, head))
}

fn take_optional(input: &mut &[u8]) -> Result<Option<u64>> {
    Ok(take_varint::<u64>(input)?.checked_sub(1))
}

impl<'a> Op<'a> {
    /// The key, if the next operation removes one from the metadata.
    pub fn take_removed_key(input: &mut &'a [u8]) -> Option<&'a str> {
        (take_byte(input).ok()? == REMOVE_METADATA).then(|| take_str(input).ok())?
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Table { schema, next_id, ref indexes } => {
                start(out, TABLE, &[next_id.into()]);
                schema.write(out);
                put_varint(out, indexes.len() as u64);
                indexes.iter().for_each(|index| index.write(out));
            }
            Self::Groups { keep, open_from, ref added } => {
                start(out, GROUPS, &[keep as u64, open_from as u64, added.len() as u64]);
                added.iter().for_each(|&rows| put_varint(out, rows.into()));
            }
            Self::Delete { group, rows } => {
                start(out, DELETE, &[group as u64]);
                put_bytes(out, rows);
            }
            Self::Row(cells) => {
                out.push(ROW);
                put_bytes(out, cells);
            }
            Self::Column(column, ref edit) => {
                start(out, COLUMN, &[column as u64]);
                edit.write(out);
            }
            Self::Indexes(Indexes { ref key, ref columns }) => {
                out.push(INDEXES);
                for list in [key, columns] {
                    put_varint(out, list.len() as u64);
                    list.iter().for_each(|&column| put_varint(out, column as u64));
                }
            }
            Self::SetMetadata(key, value) => {
                out.push(SET_METADATA);
                put_bytes(out, key.as_bytes());
                put_bytes(out, value.as_bytes());
            }
            Self::RemoveMetadata(key) => {
                out.push(REMOVE_METADATA);
                put_bytes(out, key.as_bytes());
            }
            Self::Counters { live_bytes, moves } => start(out, COUNTERS, &[live_bytes, moves]),
            Self::Format(version) => start(out, FORMAT, &[version.into()]),
            Self::UseTable(id) => start(out, USE_TABLE, &[id.into()]),
            Self::Tables { next_id, ref names } => {
                start(out, TABLES, &[next_id.into(), names.len() as u64]);
                for &(id, name) in names {
                    put_varint(out, id.into());
                    put_bytes(out, name.as_bytes());
                }
            }
            Self::Tag(name, Head { sequence, end, checkpoint, hash }) => {
                start(out, TAG, &[sequence, end, checkpoint, hash]);
                put_bytes(out, name.as_bytes());
            }
            Self::DropTag(name) => {
                out.push(DROP_TAG);
                put_bytes(out, name.as_bytes());
            }
            Self::Retention(Retention { versions, millis }) => {
                start(out, RETENTION, &[versions, millis].map(|number| number.map_or(0, |number| number + 1)));
            }
            Self::TileSet { name, descriptor } => {
                out.push(TILE_SET);
                put_bytes(out, name.as_bytes());
                put_bytes(out, descriptor);
            }
            Self::TileIndex { set, index } => {
                start(out, TILE_INDEX, &[set as u64]);
                index.write(out);
            }
            Self::PutTile { set, tile, body } => {
                start(out, PUT_TILE, &[set as u64, tile]);
                body.write(out);
            }
            Self::ExtendTile { set, tile, body } => {
                start(out, EXTEND_TILE, &[set as u64, tile]);
                body.write(out);
            }
            Self::RemoveTile { set, tile } => start(out, REMOVE_TILE, &[set as u64, tile]),
            Self::DropTileSet(set) => start(out, DROP_TILE_SET, &[set as u64]),
        }
    }

    pub fn read(input: &mut &'a [u8]) -> Result<Self> {
        Ok(match take_byte(input)? {
            TABLE => Self::Table {
                next_id: take_varint(input)?,
                schema: Extent::read(input)?,
                indexes: take_list(input, Extent::read)?,
            },
            GROUPS => Self::Groups {
                keep: take_varint(input)?,
                open_from: take_varint(input)?,
                added: take_list(input, take_varint)?,
            },
            DELETE => Self::Delete { group: take_varint(input)?, rows: take_bytes(input)? },
            ROW => Self::Row(take_bytes(input)?),
            COLUMN => Self::Column(take_varint(input)?, Edit::read(input)?),
            INDEXES => {
                Self::Indexes(Indexes { key: take_list(input, take_varint)?, columns: take_list(input, take_varint)? })
            }
            SET_METADATA => Self::SetMetadata(take_str(input)?, take_str(input)?),
            REMOVE_METADATA => Self::RemoveMetadata(take_str(input)?),
            COUNTERS => Self::Counters { live_bytes: take_varint(input)?, moves: take_varint(input)? },
            FORMAT => Self::Format(take_format(input)?),
            USE_TABLE => Self::UseTable(take_varint(input)?),
            TABLES => take_tables(input)?,
            TAG => take_tag(input)?,
            DROP_TAG => Self::DropTag(take_str(input)?),
            RETENTION => Self::Retention(Retention { versions: take_optional(input)?, millis: take_optional(input)? }),
            TILE_SET => Self::TileSet { name: take_str(input)?, descriptor: take_bytes(input)? },
            TILE_INDEX => Self::TileIndex { set: take_varint(input)?, index: Extent::read(input)? },
            PUT_TILE => {
                Self::PutTile { set: take_varint(input)?, tile: take_varint(input)?, body: Extent::read(input)? }
            }
            EXTEND_TILE => {
                Self::ExtendTile { set: take_varint(input)?, tile: take_varint(input)?, body: Extent::read(input)? }
            }
            REMOVE_TILE => Self::RemoveTile { set: take_varint(input)?, tile: take_varint(input)? },
            DROP_TILE_SET => Self::DropTileSet(take_varint(input)?),
            tag => return Err(Error::unsupported(format_args!("record {tag} is from a newer release"))),
        })
    }
}
