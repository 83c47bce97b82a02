//! Named sets of numbered blobs, each with a descriptor. A tensor is stored as one.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::get_or_try_init;
use crate::chunk::Buffer;
use crate::store::file::{Blob, Extent, StoreFile};
use crate::types::wire::{put_varint, take_varint};
use crate::{Error, Result};

type Tiles = BTreeMap<u64, Arc<Blob>>;

/// A descriptor and a sparse map from tile numbers to chunk bodies. Clones are cheap.
#[derive(Clone)]
pub(crate) struct TileSet(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    file: Arc<StoreFile>,
    descriptor: Arc<[u8]>,
    /// The index as of the last checkpoint.
    extent: Extent,
    is_edited: bool,
    /// Edits of the log, until the index is read.
    waiting: Vec<(u64, Option<Extent>)>,
    tiles: OnceLock<Tiles>,
}

fn put(tiles: &mut Tiles, tile: u64, body: Option<Extent>) {
    match body {
        Some(extent) => tiles.insert(tile, Arc::new(extent.into())),
        None => tiles.remove(&tile),
    };
}

impl TileSet {
    pub(crate) fn descriptor(&self) -> &[u8] {
        &self.0.descriptor
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.file.path()
    }

    /// The number and the stored bytes of each tile, ascending.
    pub(crate) fn tiles(&self) -> Result<Vec<(u64, u64)>> {
        Ok(self.index()?.iter().map(|(&tile, blob)| (tile, blob.extent.len.into())).collect())
    }

    /// A tile's checked bytes, if it is stored.
    pub(crate) fn body(&self, tile: u64) -> Result<Option<Buffer>> {
        let Some(blob) = self.index()?.get(&tile) else { return Ok(None) };
        let body = self.0.file.read_blob(blob).map_err(|error| error.in_file(self.0.file.path()))?;
        Ok(Some(body.into()))
    }

    pub(in crate::store) fn body_len(&self, tile: u64) -> Result<Option<u32>> {
        Ok(self.index()?.get(&tile).map(|blob| blob.extent.len))
    }

    pub(in crate::store) fn extent(&self) -> Extent {
        self.0.extent
    }

    pub(in crate::store) fn is_edited(&self) -> bool {
        self.0.is_edited
    }

    fn index(&self) -> Result<&Tiles> {
        let tiles = get_or_try_init(&self.0.tiles, || {
            let bytes = self.0.file.read(self.0.extent)?;
            let (mut input, mut tile, mut entries) = (&bytes[..], 0u64, Vec::new());
            while !input.is_empty() {
                tile = tile.wrapping_add(take_varint(&mut input)?);
                entries.push((tile, Arc::new(Extent::read(&mut input)?.into())));
            }
            let mut tiles = Tiles::from_iter(entries);
            self.0.waiting.iter().for_each(|&(tile, body)| put(&mut tiles, tile, body));
            Ok(tiles)
        });
        tiles.map_err(|error| error.in_file(self.0.file.path()))
    }

    /// The index's stored form: for each tile, the step from the one before and its extent.
    pub(in crate::store) fn index_bytes(&self) -> Result<Vec<u8>> {
        let (mut out, mut before) = (Vec::new(), 0);
        for (&tile, blob) in self.index()? {
            put_varint(&mut out, tile - std::mem::replace(&mut before, tile));
            blob.extent.write(&mut out);
        }
        Ok(out)
    }

    pub(super) fn put(&mut self, tile: u64, body: Option<Extent>) {
        let inner = Arc::make_mut(&mut self.0);
        inner.is_edited = true;
        match inner.tiles.get_mut() {
            Some(tiles) => put(tiles, tile, body),
            None => inner.waiting.push((tile, body)),
        }
    }

    /// Notes where the index lies, with every edit so far.
    pub(super) fn move_to(&mut self, extent: Extent) {
        let inner = Arc::make_mut(&mut self.0);
        (inner.extent, inner.is_edited, inner.waiting) = (extent, false, Vec::new());
    }
}

/// The tile sets of a store, in order of creation.
#[derive(Clone, Default)]
pub(crate) struct TileSets {
    sets: Arc<Vec<(Arc<str>, TileSet)>>,
    positions: Arc<HashMap<Arc<str>, usize>>,
}

impl TileSets {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &TileSet)> {
        self.sets.iter().map(|(name, set)| (&**name, set))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&TileSet> {
        self.positions.get(name).map(|&position| &self.sets[position].1)
    }

    pub(in crate::store) fn find(&self, name: &str) -> Result<(usize, &TileSet)> {
        let position =
            self.positions.get(name).ok_or_else(|| Error::invalid(format_args!("no tensor named {name:?}")))?;
        Ok((*position, &self.sets[*position].1))
    }

    pub(super) fn at_mut(&mut self, position: usize) -> Result<&mut TileSet> {
        let set = Arc::make_mut(&mut self.sets).get_mut(position).map(|(_, set)| set);
        set.ok_or_else(|| Error::corrupt("an edit names no tensor"))
    }

    pub(super) fn describe(&mut self, file: &Arc<StoreFile>, name: &str, descriptor: &[u8]) {
        let sets = Arc::make_mut(&mut self.sets);
        if let Some(&position) = self.positions.get(name) {
            return Arc::make_mut(&mut sets[position].1.0).descriptor = descriptor.into();
        }
        let inner = Inner {
            file: file.clone(),
            descriptor: descriptor.into(),
            extent: Extent::default(),
            is_edited: false,
            waiting: Vec::new(),
            tiles: OnceLock::new(),
        };
        let name = Arc::<str>::from(name);
        Arc::make_mut(&mut self.positions).insert(name.clone(), sets.len());
        sets.push((name, TileSet(Arc::new(inner))));
    }

    pub(super) fn remove(&mut self, position: usize) -> Result<()> {
        self.at_mut(position)?;
        let (name, _) = Arc::make_mut(&mut self.sets).remove(position);
        let positions = Arc::make_mut(&mut self.positions);
        positions.remove(&name);
        positions.values_mut().filter(|later| **later > position).for_each(|later| *later -= 1);
        Ok(())
    }
}
