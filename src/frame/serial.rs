//! Frames and columns through serde, as one string of bytes in which the chunks stay compressed.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::piece::Access;
use super::{Column, Frame, Layout, Leaf, Link, Packed, Piece, Stats, leaf_types};
use crate::chunk::{Buffer, Chunk, CompressOptions, Reference};
use crate::limits::MAX_CHUNK_ROWS;
use crate::types::wire::{deserialize_with, put_bytes, put_varint, take_byte, take_bytes, take_varint};
use crate::vector::Labels;
use crate::{DType, Error, Field, Registry, Result, Schema};

/// The rows and body of each chunk of a leaf.
type Bodies = Vec<(u32, Buffer)>;

fn put_bodies(out: &mut Vec<u8>, bodies: &[(u32, Buffer)]) {
    put_varint(out, bodies.len() as u64);
    for (rows, body) in bodies {
        put_varint(out, (*rows).into());
        put_bytes(out, body);
    }
}

fn take_bodies(input: &mut &[u8]) -> Result<Bodies> {
    let count: usize = take_varint(input)?;
    (0..count).map(|_| Ok((take_varint(input)?, take_bytes(input)?.to_vec().into()))).collect()
}

fn open_all(bodies: &[(u32, Buffer)], dtype: &DType, options: &CompressOptions) -> Result<Vec<Chunk>> {
    bodies.iter().map(|(rows, body)| Chunk::from_body(dtype, *rows as usize, body.clone(), options)).collect()
}

fn put_piece(out: &mut Vec<u8>, piece: &Packed, version: u8) {
    if version > 1 {
        let bases = piece.link.as_ref().map_or(&[][..], |link| &link.bases);
        put_varint(out, bases.len() as u64);
        bases.iter().for_each(|&column| put_varint(out, column as u64));
        out.extend(piece.link.as_ref().map(|link| link.kind));
    }
    piece.stats.write(out);
    piece.leaves.iter().for_each(|leaf| put_bodies(out, leaf));
}

fn take_piece(input: &mut &[u8], leaf_count: usize, rows: u32, version: u8) -> Result<Packed> {
    let count: usize = if version > 1 { take_varint(input)? } else { 0 };
    let bases = (0..count).map(|_| take_varint(input)).collect::<Result<Vec<usize>>>()?;
    let link = if bases.is_empty() { None } else { Some(Link { kind: take_byte(input)?, bases }) };
    let stats = Stats::read(input)?;
    let leaves = (0..leaf_count).map(|_| take_bodies(input)).collect::<Result<_>>()?;
    Ok(Packed { rows, stats, leaves, link, format: version })
}

/// Opens a piece. `base` gives the chunk of a column of the same group, if that can be a base.
fn open_piece(
    piece: &Packed,
    dtype: &DType,
    options: &CompressOptions,
    base: &dyn Fn(usize) -> Option<Chunk>,
) -> Result<Piece> {
    let leaves = match (&piece.link, &piece.leaves[..]) {
        (None, leaves) => {
            let leaf = |(dtype, bodies): (&DType, &Bodies)| Ok(Leaf::new(dtype, open_all(bodies, dtype, options)?));
            leaf_types(dtype).iter().zip(leaves).map(leaf).collect::<Result<_>>()?
        }
        (Some(link), [leaf]) if let [(rows, body)] = &leaf[..] => {
            let bases = link.bases.iter().map(|&column| base(column)).collect::<Option<_>>();
            let bases = bases.ok_or_else(|| Error::corrupt("a reference names a column that cannot be its base"))?;
            let reference = Reference { kind: link.kind, bases };
            let chunk = Chunk::from_dependant_body(dtype, *rows as usize, body.clone(), reference, options)?;
            vec![Leaf::new(dtype, vec![chunk])]
        }
        _ => return Err(Error::corrupt("a piece with a reference is not one chunk")),
    };
    Piece::checked(dtype, piece.rows as usize, piece.stats.clone(), leaves)
}

/// Opens one piece of each column: first those that stand alone, and then their dependants.
fn open_group(fields: &[Field], pieces: &[&Packed], options: &CompressOptions) -> Result<Vec<Piece>> {
    let open = |column: usize, base: &dyn Fn(usize) -> Option<Chunk>| {
        open_piece(pieces[column], fields[column].dtype(), options, base)
            .map_err(|error| error.in_column(fields[column].name()))
    };
    let alone =
        (0..fields.len()).map(|column| pieces[column].link.is_none().then(|| open(column, &|_| None)).transpose());
    let alone = alone.collect::<Result<Vec<_>>>()?;
    let base = |column: usize| alone.get(column)?.as_ref()?.base_chunk(Access::PASS).ok()?.map(Arc::unwrap_or_clone);
    (0..fields.len()).map(|column| alone[column].clone().map_or_else(|| open(column, &base), Ok)).collect()
}

impl Frame {
    /// The frame with its schema and a checksum. Its chunks stay compressed, with their edits folded in.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (source, options) = (self.as_source(), self.as_source().options());
        let frame = self.conform(self.schema(), &mut |column| source.labels(column), &options)?;
        let groups = (0..frame.layout().groups().len()).map(|group| Packed::group(frame.as_source(), group, &options));
        let groups = groups.collect::<Result<Vec<_>>>()?;
        let label_chunks =
            |column: &Column| column.own_labels()?.map(|all| all.to_chunks(0, &column.options())).transpose();
        let labels = frame.columns().iter().map(label_chunks).collect::<Result<Vec<_>>>()?;
        let formats = labels.iter().flatten().flatten().map(Chunk::format);
        let version =
            formats.chain(groups.iter().flatten().map(|piece| piece.format)).fold(frame.schema().format(), u8::max);

        let mut out = vec![version];
        frame.schema().write(&mut out);
        put_varint(&mut out, groups.len() as u64);
        frame.layout().groups().iter().for_each(|group| put_varint(&mut out, group.stored().into()));
        for (column, labels) in labels.iter().enumerate() {
            if let Some(chunks) = labels {
                put_bodies(&mut out, &Vec::from_iter(chunks.iter().map(Packed::body_of)));
            }
            groups.iter().for_each(|group| put_piece(&mut out, &group[column], version));
        }
        out.extend(crc32c::crc32c(&out).to_le_bytes());
        Ok(out)
    }

    /// Reads what [`Frame::to_bytes`] wrote, with the built-in codecs.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_bytes_with(bytes, &Registry::default())
    }

    /// Reads what [`Frame::to_bytes`] wrote, with the codecs of `registry`. Later edits use them too.
    pub fn from_bytes_with(bytes: impl AsRef<[u8]>, registry: &Registry) -> Result<Self> {
        Self::parse_bytes(bytes.as_ref(), &CompressOptions::default().with_registry(registry.clone()))
    }

    /// As [`Deserialize::deserialize`], with the codecs of `registry`: for serde's `deserialize_with` attribute.
    pub fn deserialize_with<'de, D: Deserializer<'de>>(deserializer: D, registry: &Registry) -> Result<Self, D::Error> {
        deserialize_with(deserializer, |bytes| Self::from_bytes_with(bytes, registry))
    }

    fn parse_bytes(bytes: &[u8], options: &CompressOptions) -> Result<Self> {
        let checked = bytes.split_last_chunk().filter(|(body, sum)| crc32c::crc32c(body).to_le_bytes() == **sum);
        let input = &mut checked.ok_or_else(|| Error::corrupt("a frame fails its checksum"))?.0;
        let version = take_byte(input)?;
        if !Chunk::FORMATS.contains(&version) {
            return Err(Error::unsupported(format_args!("a frame has version {version}, which a newer release wrote")));
        }
        let schema = Schema::read(input)?;
        let mut layout = Layout::default();
        for _ in 0..take_varint::<usize>(input)? {
            let rows = take_varint(input)?;
            Error::check_limit("the number of rows in a row group", rows, MAX_CHUNK_ROWS)?;
            layout.push(rows);
        }
        let (fields, layout) = (schema.fields(), Arc::new(layout));
        let take_field = |field: &Field| {
            take_column(input, field, &layout, version, options).map_err(|error| error.in_column(field.name()))
        };
        let (labels, packed): (Vec<_>, Vec<_>) = fields.iter().map(take_field).collect::<Result<_>>()?;
        if !input.is_empty() {
            return Err(Error::corrupt("bytes follow the end of a frame"));
        }

        let mut pieces = vec![Vec::new(); fields.len()];
        for group in 0..layout.groups().len() {
            let opened = open_group(fields, &Vec::from_iter(packed.iter().map(|column| &column[group])), options)?;
            pieces.iter_mut().zip(opened).for_each(|(column, piece)| column.push(piece));
        }
        let column = |((field, pieces), labels): ((&Field, _), _)| {
            Column::from_pieces(field.clone(), layout.clone(), pieces, labels, options.clone())
        };
        let columns = fields.iter().zip(pieces).zip(labels).map(column).collect();
        Ok(Self::from_aligned(schema, layout, columns))
    }
}

fn take_column(
    input: &mut &[u8],
    field: &Field,
    layout: &Layout,
    version: u8,
    options: &CompressOptions,
) -> Result<(Option<Labels>, Vec<Packed>)> {
    let labels = match field.dtype() {
        DType::Categorical => Some(Labels::from_chunks(&open_all(&take_bodies(input)?, &DType::Utf8, options)?)?),
        _ => None,
    };
    let leaf_count = leaf_types(field.dtype()).len();
    let pieces = layout.groups().iter().map(|group| take_piece(input, leaf_count, group.stored(), version));
    Ok((labels, pieces.collect::<Result<_>>()?))
}

impl Serialize for Frame {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes().map_err(ser::Error::custom)?)
    }
}

/// With the built-in codecs. [`Frame::deserialize_with`] takes others.
impl<'de> Deserialize<'de> for Frame {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_with(deserializer, Self::from_bytes)
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_frame().map_err(ser::Error::custom)?.serialize(serializer)
    }
}

/// With the built-in codecs. [`Column::deserialize_with`] takes others.
impl<'de> Deserialize<'de> for Column {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize_with(deserializer, &Registry::default())
    }
}

impl Column {
    /// As [`Deserialize::deserialize`], with the codecs of `registry`: for serde's `deserialize_with` attribute.
    pub fn deserialize_with<'de, D: Deserializer<'de>>(deserializer: D, registry: &Registry) -> Result<Self, D::Error> {
        deserialize_with(deserializer, |bytes| match &Frame::from_bytes_with(bytes, registry)?.columns()[..] {
            [column] => Ok(column.clone()),
            columns => Err(Error::wrong_type("one column", format_args!("a frame of {}", columns.len()))),
        })
    }
}
