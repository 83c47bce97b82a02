//! The stored forms of a tensor: a descriptor and tile bodies for the store, and one buffer for serde.
//! docs/format.md gives the bytes.

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::layout::{TensorLayout, TensorOptions};
use super::shape::known_dims;
use super::tile::Tile;
use super::tiles::{TileSource, Tiles};
use super::{Quantization, SparseFormat, Tensor, in_parallel};
use crate::chunk::Buffer;
use crate::limits::MAX_RANK;
use crate::types::wire::{deserialize_with, put_bytes, put_varint, take, take_byte, take_bytes, take_str, take_varint};
use crate::{Chunk, CompressOptions, DType, Error, Preset, Result, Value};

const MAGIC: &[u8] = b"NCT";

/// The stored form of a tile.
pub(crate) struct TileBody {
    pub(crate) bytes: Vec<u8>,
    /// The first format version that has its codecs.
    pub(crate) format: u8,
}

const PLAIN: u8 = 0;
const FAST: u8 = 1;
const SMALL: u8 = 2;

/// The low bits of a descriptor's flags hold the code of the sparse format, or 0.
const SPARSE_FORMAT: u8 = 3;
const QUANTIZED: u8 = 4;

impl Tensor {
    /// The tensor as one buffer with a version and a checksum. Its tiles are copied as they are.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let compression = match self.layout.compression.as_ref().map(CompressOptions::preset) {
            None => PLAIN,
            Some(Preset::Small) => SMALL,
            Some(_) => FAST,
        };
        let mut out = [MAGIC, &[1, compression]].concat();
        put_bytes(&mut out, &self.descriptor());
        for number in self.tiles.numbers()? {
            if let Some(tile) = self.tile(number)? {
                let (tile, format) = tile.folded()?;
                out[MAGIC.len()] = out[MAGIC.len()].max(format);
                put_varint(&mut out, number);
                put_bytes(&mut out, &tile.to_body()?);
            }
        }
        out.extend(crc32c::crc32c(&out).to_le_bytes());
        Ok(out)
    }

    /// The reverse of [`Tensor::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_bytes_with(bytes, &CompressOptions::default())
    }

    /// As [`Tensor::from_bytes`], with the registry of `options`, for tiles that use outside codecs.
    pub fn from_bytes_with(bytes: &[u8], options: &CompressOptions) -> Result<Self> {
        let framed = bytes.split_last_chunk().filter(|(content, _)| content.starts_with(MAGIC));
        let (content, checksum) = framed.ok_or_else(|| Error::corrupt("these bytes are not a tensor"))?;
        if crc32c::crc32c(content) != u32::from_le_bytes(*checksum) {
            return Err(Error::corrupt("the checksum of a tensor does not match"));
        }
        let rest = &mut &content[MAGIC.len()..];
        let compression = match (Chunk::FORMATS.contains(&take_byte(rest)?), take_byte(rest)?) {
            (true, PLAIN) => None,
            (true, FAST) => Some(options.clone().with_preset(Preset::Fast)),
            (true, SMALL) => Some(options.clone().with_preset(Preset::Small)),
            _ => return Err(Error::unsupported("the tensor is from a newer release")),
        };
        let mut tensor = Self::empty(read_descriptor(take_bytes(rest)?, compression)?);
        let mut allowed = 0..tensor.layout.grid.tile_count();
        while !rest.is_empty() {
            let number = take_varint(rest)?;
            if !allowed.contains(&number) {
                return Err(Error::corrupt("a tile is out of order, or lies outside its tensor"));
            }
            allowed.start = number + 1;
            let body = Buffer::from(take_bytes(rest)?.to_vec());
            let tile = Tile::from_body(&tensor.layout, &tensor.extents_of(number), &body)?;
            tensor.tiles.apply([(number, Some(tile))]);
        }
        Ok(tensor)
    }

    /// A tensor whose tiles are read from `source` as they are needed.
    pub(crate) fn open(descriptor: &[u8], source: Box<dyn TileSource>, options: &CompressOptions) -> Result<Self> {
        let layout = read_descriptor(descriptor, Some(options.clone())).map_err(|error| source.blame(error))?;
        Ok(Self { tiles: Tiles::over(source, &layout), layout })
    }

    /// Everything but the tiles.
    pub(crate) fn descriptor(&self) -> Vec<u8> {
        let layout = &self.layout;
        let mut out = vec![layout.sparse.map_or(0, SparseFormat::code) | layout.quantization.map_or(0, |_| QUANTIZED)];
        layout.dtype.write(&mut out);
        put_varint(&mut out, self.dims().len() as u64);
        self.dims().iter().chain(self.tile_shape()).for_each(|&extent| put_varint(&mut out, extent));
        put_bytes(&mut out, layout.fill_bytes());
        if let Some(quantization) = layout.quantization {
            out.extend(quantization.scale().to_le_bytes());
            out.extend(quantization.zero_point().to_le_bytes());
        }
        put_varint(&mut out, layout.foreign_flags);
        for (key, value) in &layout.metadata {
            put_bytes(&mut out, key.as_bytes());
            put_bytes(&mut out, value.as_bytes());
        }
        out
    }

    /// The numbers of the tiles that are not all fill.
    pub(crate) fn tile_numbers(&self) -> Result<Vec<u64>> {
        self.tiles.numbers()
    }

    /// The numbers of the tiles that differ from those of `opened`, if this is still that tensor with some writes.
    pub(crate) fn written_since(&self, opened: &Self) -> Option<Vec<u64>> {
        self.tiles.written_since(&opened.tiles)
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.layout.compression.is_some()
    }

    /// The stored form of some tiles, or `None` for one that is all fill. A tile is encoded again with `options` if that
    /// is asked for, or if it has a codec that they lack.
    pub(crate) fn bodies(
        &self,
        numbers: &[u64],
        options: &CompressOptions,
        recompress: bool,
    ) -> Result<Vec<Option<TileBody>>> {
        let layout = TensorLayout { compression: Some(options.clone()), ..self.layout.clone() };
        let is_foreign = |tile: &Tile| tile.positions.iter().chain([&tile.values]).any(|c| c.needs_more_than(options));
        let _held = self.tiles.fetch_numbers(numbers.iter().copied())?;
        let bodies = in_parallel(numbers.iter(), |&number| {
            let tile = match self.tile(number)? {
                Some(tile) if recompress || is_foreign(&tile) => {
                    tile.recompressed(&layout, &self.extents_of(number))?
                }
                tile => tile,
            };
            let Some((tile, format)) = tile.as_ref().map(Tile::folded).transpose()? else { return Ok(None) };
            Ok(Some(TileBody { bytes: tile.to_body()?, format }))
        });
        bodies.map_err(|error| self.tiles.blame(error))
    }

    /// Decodes every stored element of some tiles.
    pub(crate) fn verify(&self, numbers: &[u64]) -> Result<()> {
        let _held = self.tiles.fetch_numbers(numbers.iter().copied())?;
        let verified = in_parallel(numbers.iter(), |&number| {
            self.tile(number)?.map_or(Ok(()), |tile| tile.verify(&self.extents_of(number)))
        });
        verified.map(drop).map_err(|error| self.tiles.blame(error))
    }
}

fn read_descriptor(mut bytes: &[u8], compression: Option<CompressOptions>) -> Result<TensorLayout> {
    let rest = &mut bytes;
    let flags = take_byte(rest)?;
    if flags & !(SPARSE_FORMAT | QUANTIZED) != 0 {
        return Err(Error::unsupported("a tensor has flags from a newer release"));
    }
    let (dtype, rank) = (DType::read(rest)?, take_varint::<usize>(rest)?);
    Error::check_limit("the rank", rank, MAX_RANK)?;
    let mut extents = || (0..rank).map(|_| take_varint(rest)).collect::<Result<Vec<u64>>>();
    let (dims, tile_shape) = (known_dims(extents()?).map_err(Error::corrupt)?, Some(extents()?));
    let fill = Some(Value::from_bytes(&dtype, take_bytes(rest)?)?);
    let mut layout =
        TensorLayout::new(dtype, dims, &TensorOptions { tile_shape, fill, compression }).map_err(Error::corrupt)?;
    let formats = [SparseFormat::Csr, SparseFormat::Csc, SparseFormat::Coo];
    layout.sparse = formats.into_iter().find(|format| format.code() == flags & SPARSE_FORMAT);
    if flags & QUANTIZED != 0 {
        let scale = bytemuck::pod_read_unaligned(take(rest, 8)?);
        let quantization =
            Quantization::new(scale, bytemuck::pod_read_unaligned(take(rest, 8)?)).map_err(Error::corrupt)?;
        quantization.check(&layout.dtype).map_err(Error::corrupt)?;
        layout.quantization = Some(quantization);
    }
    layout.foreign_flags = take_varint(rest)?;
    while !rest.is_empty() {
        layout.metadata.insert(take_str(rest)?.to_owned(), take_str(rest)?.to_owned());
    }
    Ok(layout)
}

impl Serialize for Tensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes().map_err(ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Tensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserialize_with(deserializer, |bytes| Self::from_bytes(&bytes))
    }
}
