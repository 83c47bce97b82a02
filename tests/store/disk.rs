//! A disk in memory that can fail any call, fill up, and show what a power cut might leave.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use newchunk::StoreOptions;
use newchunk::store_fs::{File, FileIdentity, FileSystem, Mapping, WindowsRules};

use crate::support::Rng;

pub const PATH: &str = if cfg!(windows) { "C:/disk/test.nck" } else { "/disk/test.nck" };

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>) {
        match self {
            Self::Write(at, new) => {
                bytes.resize(bytes.len().max(at + new.len()), 0);
                bytes[*at..at + new.len()].copy_from_slice(new);
            }
            Self::Truncate(len) => bytes.resize(*len, 0),
        }
    }

    /// The change as far as it got: whole, not at all, in part, or as noise in its range.
    fn torn(&self, rng: &mut Rng) -> Option<Self> {
        match (rng.below(6), self) {
            (0, _) => None,
            (1 | 2, Self::Write(at, new)) => {
                let start = if rng.one_in(2) { 0 } else { rng.below(new.len()) };
                let end = start + 1 + rng.below(new.len() - start);
                Some(Self::Write(at + start, new[start..end].to_vec()))
            }
            (3, Self::Write(at, new)) => Some(Self::Write(*at, new.iter().map(|_| rng.bits() as u8).collect())),
            _ => Some(self.clone()),
        }
    }
}

#[derive(Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
    locked_by: Option<usize>,
    /// Each descriptor has a clone.
    open: Arc<()>,
    /// So has each map.
    mapped: Arc<()>,
    /// It keeps its name only until it is closed.
    is_removed: bool,
}

fn is_held(token: &Arc<()>) -> bool {
    Arc::strong_count(token) > 1
}

/// A file system of Windows. On each, a mapped file cannot be cut, replaced or removed, a descriptor cannot lock twice,
/// and one that only reads cannot sync. Nor can a directory: a name is durable once its file has been synced, and so are
/// all earlier names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Windows {
    Ntfs,
    /// An open file cannot be replaced, and keeps its name when it is removed. A file's identity is the place of its name.
    Fat,
}

type Names = BTreeMap<PathBuf, usize>;

#[derive(Default)]
pub struct State {
    inodes: Vec<Inode>,
    names: Names,
    /// What a power cut may leave: the durable names, and then those after each rename, with the file that it moved.
    renames: Vec<(Names, Option<usize>)>,
    pub windows: Option<Windows>,
    pub calls: usize,
    pub syncs: usize,
    /// The call that fails. A write that fails is torn.
    pub fail_at: Option<usize>,
    /// This call and all later ones fail, as if the process had died.
    pub dies_at: Option<usize>,
    pub free_bytes: Option<usize>,
    /// While this is set, what a power cut before each call might have left at [`PATH`].
    pub power_cuts: Option<Vec<Option<Vec<u8>>>>,
    /// As on SMB, a locked file cannot be read through another descriptor.
    pub has_mandatory_locks: bool,
    /// As on NFS, a file that has lost its name cannot be read.
    pub forgets_replaced_files: bool,
    /// As on Linux, the writes that a failed sync was for stay readable, and no later sync stores them.
    pub forgets_failed_syncs: bool,
    /// Other threads go on meanwhile.
    pub sync_takes: Duration,
    pub device: u64,
    seed: u64,
}

impl State {
    fn call(&mut self) -> io::Result<()> {
        if self.power_cuts.is_some() {
            let image = self.after_power_cut();
            self.power_cuts.iter_mut().filter(|seen| !seen.contains(&image)).for_each(|seen| seen.push(image.clone()));
        }
        self.calls += 1;
        self.names.retain(|_, &mut inode| !self.inodes[inode].is_removed || is_held(&self.inodes[inode].open));
        let fails = self.fail_at == Some(self.calls - 1) || self.dies_at.is_some_and(|call| call < self.calls);
        if fails { Err(io::Error::other("an injected fault")) } else { Ok(()) }
    }

    fn rng(&mut self) -> Rng {
        self.seed += 1;
        Rng(Rng(self.seed).bits())
    }

    /// The file at [`PATH`], with its unsynced changes dropped, torn and reordered at random.
    pub fn after_power_cut(&mut self) -> Option<Vec<u8>> {
        let mut rng = self.rng();
        let inode = &self.inodes[self.store_among(&self.renames[rng.below(self.renames.len())].0)?];
        let mut changes: Vec<_> = inode.unsynced.iter().filter_map(|change| change.torn(&mut rng)).collect();
        changes.sort_by_cached_key(|_| rng.bits());
        let mut bytes = inode.durable.clone();
        changes.iter().for_each(|change| change.apply(&mut bytes));
        Some(bytes)
    }

    /// The file that [`PATH`] opens in a directory with these names.
    fn store_among(&self, names: &Names) -> Option<usize> {
        if self.windows.is_none() {
            return names.get(Path::new(PATH)).copied();
        }
        let inodes = self.inodes.iter().map(|_| Inode::default()).collect();
        let directory = Disk(Arc::new(Mutex::new(State { inodes, names: names.clone(), ..State::default() })));
        WindowsRules(directory).identity(Path::new(PATH)).ok().map(|(_, inode)| inode as usize)
    }

    pub fn names(&self) -> Vec<&Path> {
        let is_there = |inode: &Inode| !inode.is_removed || is_held(&inode.open);
        self.names.iter().filter(|(_, inode)| is_there(&self.inodes[**inode])).map(|(name, _)| name.as_path()).collect()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.inodes[self.store_among(&self.names).unwrap()].cached.clone()
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        let inode = *self.names.get(path).ok_or(ErrorKind::NotFound)?;
        if self.inodes[inode].is_removed { Err(ErrorKind::PermissionDenied.into()) } else { Ok(inode) }
    }

    fn identity(&self, inode: usize) -> FileIdentity {
        let name = self.names.iter().find(|(_, named)| **named == inode && self.windows == Some(Windows::Fat));
        let place = name.map(|(name, _)| BuildHasherDefault::<DefaultHasher>::new().hash_one(name));
        (self.device, place.unwrap_or(inode as u64))
    }

    fn refuse_if_mapped(&self, inode: usize) -> io::Result<()> {
        if self.windows.is_some() && is_held(&self.inodes[inode].mapped) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        Ok(())
    }

    fn is_open_on_fat(&self, inode: usize) -> bool {
        self.windows == Some(Windows::Fat) && is_held(&self.inodes[inode].open)
    }

    fn change(&mut self, inode: usize, change: Change) {
        change.apply(&mut self.inodes[inode].cached);
        self.inodes[inode].unsynced.push(change);
    }
}

#[derive(Clone)]
pub struct Disk(Arc<Mutex<State>>);

impl Disk {
    pub fn new(seed: u64) -> Self {
        Self::of(None, seed)
    }

    pub fn of(windows: Option<Windows>, seed: u64) -> Self {
        let state = State { renames: vec![Default::default()], windows, seed: seed << 32, ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// A disk with these bytes at [`PATH`].
    pub fn holding(bytes: Vec<u8>) -> Self {
        let inodes = vec![Inode { cached: bytes.clone(), durable: bytes, ..Inode::default() }];
        let names = Names::from([(PATH.into(), 0)]);
        let state = State { inodes, renames: vec![(names.clone(), None)], names, ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn options(&self) -> StoreOptions {
        let is_windows = self.state().windows.is_some();
        StoreOptions::new().file_system(if is_windows {
            Arc::new(WindowsRules(self.clone()))
        } else {
            Arc::new(self.clone())
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn calls(&self) -> usize {
        self.state().calls
    }

    fn call(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        state.call()?;
        Ok(state)
    }
}

impl FileSystem for Disk {
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        let state = self.call()?;
        let inode = state.inode(path)?;
        Ok(Box::new(Descriptor {
            disk: self.clone(),
            inode,
            id: state.calls,
            writable,
            _open: state.inodes[inode].open.clone(),
        }))
    }

    fn create(&self, path: &Path, _like: &Path) -> io::Result<Box<dyn File>> {
        let mut state = self.call()?;
        if state.names.contains_key(path) {
            return state.inode(path).and(Err(ErrorKind::AlreadyExists.into()));
        }
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.names.insert(path.into(), inode);
        Ok(Box::new(Descriptor {
            disk: self.clone(),
            inode,
            id: state.calls,
            writable: true,
            _open: state.inodes[inode].open.clone(),
        }))
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        let state = self.call()?;
        Ok(state.identity(state.inode(path)?))
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        self.call().map(|_| path.into())
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let mut state = self.call()?;
        let inode = state.inode(from)?;
        if state.names.contains_key(to) {
            let replaced = state.inode(to)?;
            if !replace {
                return Err(ErrorKind::AlreadyExists.into());
            }
            state.refuse_if_mapped(replaced)?;
            if state.is_open_on_fat(replaced) {
                return Err(ErrorKind::PermissionDenied.into());
            }
        }
        state.names.remove(from);
        state.names.insert(to.into(), inode);
        let names = state.names.clone();
        state.renames.push((names, Some(inode)));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        assert_ne!(path, Path::new(PATH));
        let mut state = self.call()?;
        let inode = state.inode(path)?;
        state.refuse_if_mapped(inode)?;
        if state.is_open_on_fat(inode) {
            state.inodes[inode].is_removed = true;
        } else {
            state.names.remove(path);
        }
        Ok(())
    }

    fn sync_name(&self, path: &Path, _: &dyn File) -> io::Result<()> {
        assert_eq!(path.parent(), Path::new(PATH).parent());
        let mut state = self.call()?;
        if state.windows.is_none() {
            state.renames = vec![(state.names.clone(), None)];
            state.syncs += 1;
        }
        Ok(())
    }
}

struct Descriptor {
    disk: Disk,
    inode: usize,
    id: usize,
    writable: bool,
    _open: Arc<()>,
}

struct Map {
    bytes: Vec<u8>,
    _mapped: Arc<()>,
}

impl AsRef<[u8]> for Map {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl File for Descriptor {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        let state = self.disk.call()?;
        Ok((state.identity(self.inode), state.inodes[self.inode].cached.len() as u64))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let state = self.disk.call()?;
        if state.has_mandatory_locks && state.inodes[self.inode].locked_by.is_some_and(|holder| holder != self.id) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        if state.forgets_replaced_files && !state.names.values().any(|&named| named == self.inode) {
            return Err(ErrorKind::StaleNetworkFileHandle.into());
        }
        let bytes = state.inodes[self.inode].cached.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    /// This panics where a real map would raise SIGBUS.
    fn map(&self, range: Range<usize>) -> io::Result<Mapping> {
        let inode = &self.disk.call()?.inodes[self.inode];
        Ok(Arc::new(Map { bytes: inode.cached[range].to_vec(), _mapped: inode.mapped.clone() }))
    }

    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        let (mut state, bytes, offset) = (self.disk.state(), parts.concat(), offset as usize);
        let mut result = state.call();
        let mut len = if result.is_ok() { bytes.len() } else { state.rng().below(bytes.len() + 1) };
        let old = &state.inodes[self.inode].cached;
        if result.is_err() && old.get(offset..offset + len) == Some(&bytes[..len]) {
            len = 0;
        }
        let growth = (offset + len).saturating_sub(old.len());
        if let Some(free) = &mut state.free_bytes {
            if growth > *free {
                (len, result) = (len.saturating_sub(growth - *free), Err(ErrorKind::StorageFull.into()));
            }
            *free = free.saturating_sub(growth);
        }
        if len > 0 {
            state.change(self.inode, Change::Write(offset, bytes[..len].to_vec()));
        }
        result
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        let mut state = self.disk.call()?;
        state.refuse_if_mapped(self.inode)?;
        let freed = state.inodes[self.inode].cached.len() - len as usize;
        state.free_bytes = state.free_bytes.map(|free| free + freed);
        state.change(self.inode, Change::Truncate(len as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let takes = self.disk.state().sync_takes;
        std::thread::sleep(takes);
        let mut state = self.disk.state();
        if state.windows.is_some() && !self.writable {
            return Err(ErrorKind::PermissionDenied.into());
        }
        if let Err(error) = state.call() {
            if state.forgets_failed_syncs {
                state.inodes[self.inode].unsynced.retain(|change| matches!(change, Change::Truncate(_)));
            }
            return Err(error);
        }
        state.syncs += 1;
        let last_rename = state.renames.iter().rposition(|(_, moved)| *moved == Some(self.inode));
        if let Some(last) = last_rename.filter(|_| state.windows.is_some()) {
            state.renames.drain(..last);
        }
        let Inode { durable, unsynced, .. } = &mut state.inodes[self.inode];
        unsynced.drain(..).for_each(|change| change.apply(durable));
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        let mut state = self.disk.call()?;
        let is_refused = state.windows.is_some() && state.inodes[self.inode].locked_by.is_some();
        Ok(!is_refused && *state.inodes[self.inode].locked_by.get_or_insert(self.id) == self.id)
    }

    /// Unlike the other calls, this one cannot fail on a local file.
    fn unlock(&self) -> io::Result<()> {
        self.disk.state().inodes[self.inode].locked_by.take_if(|holder| *holder == self.id);
        Ok(())
    }
}
