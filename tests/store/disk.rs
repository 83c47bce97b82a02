//! A disk in memory that can fail any call, fill up, and show what a power cut might leave.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use newchunk::StoreOptions;
use newchunk::store_fs::{File, FileIdentity, FileSystem, Mapping};

use crate::support::Rng;

pub const PATH: &str = "/disk/test.nck";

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
}

#[derive(Default)]
pub struct State {
    inodes: Vec<Inode>,
    names: BTreeMap<PathBuf, usize>,
    /// What [`PATH`] has named since its directory was last synced, at which time it named the first.
    named: Vec<Option<usize>>,
    pub calls: usize,
    pub syncs: usize,
    /// The call that fails. A write that fails is torn.
    pub fail_at: Option<usize>,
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
        if self.fail_at == Some(self.calls - 1) { Err(io::Error::other("an injected fault")) } else { Ok(()) }
    }

    fn rng(&mut self) -> Rng {
        self.seed += 1;
        Rng(Rng(self.seed).bits())
    }

    /// The file at [`PATH`], with its unsynced changes dropped, torn and reordered at random.
    pub fn after_power_cut(&mut self) -> Option<Vec<u8>> {
        let mut rng = self.rng();
        let inode = &self.inodes[self.named[rng.below(self.named.len())]?];
        let mut changes: Vec<_> = inode.unsynced.iter().filter_map(|change| change.torn(&mut rng)).collect();
        changes.sort_by_cached_key(|_| rng.bits());
        let mut bytes = inode.durable.clone();
        changes.iter().for_each(|change| change.apply(&mut bytes));
        Some(bytes)
    }

    pub fn names(&self) -> Vec<&Path> {
        self.names.keys().map(PathBuf::as_path).collect()
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.inodes[self.names[Path::new(PATH)]].cached.clone()
    }

    fn inode(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or(ErrorKind::NotFound.into())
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
        Self(Arc::new(Mutex::new(State { named: vec![None], seed: seed << 32, ..State::default() })))
    }

    /// A disk with these bytes at [`PATH`].
    pub fn holding(bytes: Vec<u8>) -> Self {
        let inodes = vec![Inode { cached: bytes.clone(), durable: bytes, ..Inode::default() }];
        let state = State { inodes, names: [(PATH.into(), 0)].into(), named: vec![Some(0)], ..State::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn options(&self) -> StoreOptions {
        StoreOptions::new().file_system(Arc::new(self.clone()))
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
    fn open(&self, path: &Path, _writable: bool) -> io::Result<Box<dyn File>> {
        let state = self.call()?;
        let inode = state.inode(path)?;
        Ok(Box::new(Descriptor { disk: self.clone(), inode, id: state.calls }))
    }

    fn create(&self, path: &Path, _like: &Path) -> io::Result<Box<dyn File>> {
        let mut state = self.call()?;
        if state.names.contains_key(path) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.names.insert(path.into(), inode);
        Ok(Box::new(Descriptor { disk: self.clone(), inode, id: state.calls }))
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        let state = self.call()?;
        Ok((state.device, state.inode(path)? as u64))
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        self.call().map(|_| path.into())
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let mut state = self.call()?;
        if !replace && state.names.contains_key(to) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let inode = state.names.remove(from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to.into(), inode);
        state.named.extend((to == Path::new(PATH)).then_some(Some(inode)));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        assert_ne!(path, Path::new(PATH));
        self.call()?.names.remove(path).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        assert_eq!(Some(directory), Path::new(PATH).parent());
        let mut state = self.call()?;
        state.named = vec![state.inode(Path::new(PATH)).ok()];
        state.syncs += 1;
        Ok(())
    }
}

struct Descriptor {
    disk: Disk,
    inode: usize,
    id: usize,
}

impl File for Descriptor {
    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        let state = self.disk.call()?;
        Ok(((state.device, self.inode as u64), state.inodes[self.inode].cached.len() as u64))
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
        Ok(Arc::new(self.disk.call()?.inodes[self.inode].cached[range].to_vec()))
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
        let freed = state.inodes[self.inode].cached.len() - len as usize;
        state.free_bytes = state.free_bytes.map(|free| free + freed);
        state.change(self.inode, Change::Truncate(len as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let takes = self.disk.state().sync_takes;
        std::thread::sleep(takes);
        let mut state = self.disk.state();
        if let Err(error) = state.call() {
            if state.forgets_failed_syncs {
                state.inodes[self.inode].unsynced.retain(|change| matches!(change, Change::Truncate(_)));
            }
            return Err(error);
        }
        state.syncs += 1;
        let Inode { durable, unsynced, .. } = &mut state.inodes[self.inode];
        unsynced.drain(..).for_each(|change| change.apply(durable));
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        Ok(*self.disk.call()?.inodes[self.inode].locked_by.get_or_insert(self.id) == self.id)
    }

    /// Unlike the other calls, this one cannot fail on a local file.
    fn unlock(&self) -> io::Result<()> {
        self.disk.state().inodes[self.inode].locked_by.take_if(|holder| *holder == self.id);
        Ok(())
    }
}
