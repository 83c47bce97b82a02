//! Named sets of numbered blobs, each with a descriptor. A tensor is stored as one.

use std::path::Path;
use std::sync::Arc;

use imbl::OrdMap;
use newchunk_codecs::internal::RaceCell;

use crate::cache::{Cache, Held, Key};
use crate::chunk::Buffer;
use crate::frame::Blobs;
use crate::store::file::{Blob, Extent, StoreFile};
use crate::types::wire::{put_varint, take_varint};
use crate::{Error, Result};

/// Every commit, and every call that can be undone, keeps the state before it, so clones must share their nodes.
type Tiles = OrdMap<u64, Arc<Blob>>;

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
    tiles: RaceCell<Tiles>,
    /// The further bodies of some tiles, oldest first. They are not in the index: each checkpoint lists them again.
    extensions: OrdMap<u64, Vec<Extent>>,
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
        Ok(self.index()?.iter().map(|(&tile, blob)| (tile, self.stored_len(tile, blob))).collect())
    }

    /// The checked bytes of a tile's body and of its extensions. There are none if it is not stored.
    pub(crate) fn bodies(&self, tile: u64) -> Result<Vec<Buffer>> {
        let (Some(first), file) = (self.index()?.get(&tile), &self.0.file) else { return Ok(Vec::new()) };
        let bodies =
            [file.read_blob(first)].into_iter().chain(self.extensions_of(tile).iter().map(|&body| file.read(body)));
        bodies.collect::<Result<_>>().map_err(|error| error.in_file(file.path()))
    }

    pub(in crate::store) fn file(&self) -> &StoreFile {
        &self.0.file
    }

    /// Where a tile's body and its extensions lie. There are none if it is not stored.
    pub(in crate::store) fn extents(&self, tile: u64) -> Result<Vec<Extent>> {
        let first = self.index()?.get(&tile).map(|blob| &blob.extent);
        Ok(first.map_or(Vec::new(), |first| [first].into_iter().chain(self.extensions_of(tile)).copied().collect()))
    }

    /// Whether both are clones of one set.
    pub(in crate::store) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The tiles that another version of the same file lacks or has otherwise, and those that only it has, ascending.
    pub(in crate::store) fn tiles_changed_since(&self, old: Option<&Self>) -> Result<Vec<u64>> {
        let tiles = self.index()?;
        let Some(old) = old else { return Ok(tiles.keys().copied().collect()) };
        let old_tiles = old.index()?;
        let differs = |(tile, blob): &(&u64, &Arc<Blob>)| {
            old_tiles.get(*tile).is_none_or(|old| old.extent != blob.extent)
                || old.extensions_of(**tile) != self.extensions_of(**tile)
        };
        let removed = old_tiles.keys().filter(|tile| !tiles.contains_key(*tile));
        let mut changed = Vec::from_iter(tiles.iter().filter(differs).map(|(tile, _)| tile).chain(removed).copied());
        changed.sort_unstable();
        Ok(changed)
    }

    /// The bytes that the set needs of those from `offset` on. What cannot be read counts as nothing.
    pub(in crate::store) fn bytes_from(&self, offset: u64) -> u64 {
        let bodies = self.index().into_iter().flat_map(Tiles::values).map(|blob| blob.extent);
        let all = bodies.chain(self.extensions().map(|(_, body)| body)).chain([self.0.extent]);
        all.filter(|blob| blob.offset >= offset).map(|blob| u64::from(blob.len)).sum()
    }

    pub(crate) fn key(&self, tile: u64) -> Result<Option<Key>> {
        Ok(self.index()?.get(&tile).map(|blob| self.extensions_of(tile).last().unwrap_or(&blob.extent).key()))
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.0.file.is_remote()
    }

    pub(crate) fn fetch(&self, tiles: &[u64]) -> Result<Held> {
        let (index, mut bodies) = (self.index()?, Vec::new());
        for tile in tiles {
            bodies.extend(index.get(tile).map(|first| first.extent));
            bodies.extend_from_slice(self.extensions_of(*tile));
        }
        self.0.file.fetch(&bodies)
    }

    pub(crate) fn cache(&self) -> &Cache {
        self.0.file.cache()
    }

    pub(in crate::store) fn body_len(&self, tile: u64) -> Result<Option<u64>> {
        Ok(self.index()?.get(&tile).map(|blob| self.stored_len(tile, blob)))
    }

    fn stored_len(&self, tile: u64, first: &Blob) -> u64 {
        self.extensions_of(tile).iter().chain([&first.extent]).map(|body| u64::from(body.len)).sum()
    }

    pub(in crate::store) fn extensions_of(&self, tile: u64) -> &[Extent] {
        self.0.extensions.get(&tile).map_or(&[], Vec::as_slice)
    }

    /// Every extension, with its tile.
    pub(in crate::store) fn extensions(&self) -> impl Iterator<Item = (u64, Extent)> {
        self.0.extensions.iter().flat_map(|(&tile, bodies)| bodies.iter().map(move |&body| (tile, body)))
    }

    pub(super) fn extend(&mut self, tile: u64, body: Extent) {
        Arc::make_mut(&mut self.0).extensions.entry(tile).or_default().push(body);
    }

    pub(in crate::store) fn extent(&self) -> Extent {
        self.0.extent
    }

    pub(in crate::store) fn is_edited(&self) -> bool {
        self.0.is_edited
    }

    fn index(&self) -> Result<&Tiles> {
        let tiles = self.0.tiles.get_or_try_init(|| -> Result<_> {
            let bytes = self.0.file.read(self.0.extent)?;
            let (mut input, mut tile, mut tiles) = (&bytes[..], 0u64, Tiles::default());
            while !input.is_empty() {
                tile = tile.wrapping_add(take_varint(&mut input)?);
                put(&mut tiles, tile, Some(Extent::read(&mut input)?));
            }
            self.0.waiting.iter().for_each(|&(tile, body)| put(&mut tiles, tile, body));
            Ok(tiles)
        });
        tiles.map_err(|error| error.in_file(self.0.file.path()))
    }

    /// The index's stored form: for each tile, the step from the one before and its extent.
    pub(in crate::store) fn index_bytes(&self) -> Result<Vec<u8>> {
        let (mut out, mut before) = (Vec::new(), 0);
        for (&tile, blob) in self.index()?.iter() {
            put_varint(&mut out, tile - std::mem::replace(&mut before, tile));
            blob.extent.write(&mut out);
        }
        Ok(out)
    }

    pub(super) fn put(&mut self, tile: u64, body: Option<Extent>) {
        let inner = Arc::make_mut(&mut self.0);
        inner.is_edited = true;
        inner.extensions.remove(&tile);
        match inner.tiles.get_mut() {
            Some(tiles) => {
                inner.waiting = Vec::new();
                put(tiles, tile, body);
            }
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
    /// By ascending serial number.
    sets: imbl::Vector<Named>,
    serials: OrdMap<Arc<str>, u64>,
    next_serial: u64,
}

#[derive(Clone)]
struct Named {
    /// Unlike a position, it survives the removal of an older set.
    serial: u64,
    name: Arc<str>,
    set: TileSet,
}

impl TileSets {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &TileSet)> {
        self.sets.iter().map(|named| (&*named.name, &named.set))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.sets.binary_search_by_key(self.serials.get(name)?, |named| named.serial).ok()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&TileSet> {
        self.position(name).map(|position| &self.sets[position].set)
    }

    pub(in crate::store) fn find(&self, name: &str) -> Result<(usize, &TileSet)> {
        let position = self.position(name).ok_or_else(|| Error::invalid(format_args!("no tensor named {name:?}")))?;
        Ok((position, &self.sets[position].set))
    }

    pub(super) fn at_mut(&mut self, position: usize) -> Result<&mut TileSet> {
        self.sets.get_mut(position).map(|named| &mut named.set).ok_or_else(no_set)
    }

    pub(super) fn describe(&mut self, file: &Arc<StoreFile>, name: &str, descriptor: &[u8]) {
        if let Some(position) = self.position(name) {
            return Arc::make_mut(&mut self.sets[position].set.0).descriptor = descriptor.into();
        }
        let inner = Inner {
            file: file.clone(),
            descriptor: descriptor.into(),
            extent: Extent::default(),
            is_edited: false,
            waiting: Vec::new(),
            tiles: RaceCell::new(),
            extensions: OrdMap::new(),
        };
        let name = Arc::<str>::from(name);
        self.serials.insert(name.clone(), self.next_serial);
        self.sets.push_back(Named { serial: self.next_serial, name, set: TileSet(Arc::new(inner)) });
        self.next_serial += 1;
    }

    pub(super) fn remove(&mut self, position: usize) -> Result<()> {
        self.serials.remove(&self.sets.get(position).ok_or_else(no_set)?.name);
        self.sets.remove(position);
        Ok(())
    }
}

fn no_set() -> Error {
    Error::corrupt("an edit names no tensor")
}
