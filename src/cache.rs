//! The one cache: opened chunks and tiles of a file, up to a number of bytes. It never holds decoded values.

use std::any::Any;
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock, TryLockError, TryLockResult};

/// Readers of different chunks seldom share a lock.
const SHARDS: usize = 16;

/// How often a lock is tried before the cache is done without. Nobody waits, since in a forked child that is for ever.
const ATTEMPTS: usize = 64;

/// Names stored bytes: their offset, and a checksum that tells them from others that were there before a rollback.
pub(crate) type Key = (u64, u32);

pub(crate) type KeyMap<T> = HashMap<Key, T, BuildHasherDefault<KeyHasher>>;

/// Keeps bytes that were fetched from a remote file at hand, for as long as it lives.
pub(crate) type Held = Arc<dyn Any + Send + Sync>;

/// Keeps what was used lately. When it is full, the oldest entry goes, unless that was used since its last turn.
pub(crate) struct Cache {
    limit: usize,
    shards: [RwLock<KeyMap<Entry>>; SHARDS],
    queue: Mutex<Queue>,
}

struct Entry {
    value: Arc<dyn Any + Send + Sync>,
    is_used: AtomicBool,
}

#[derive(Default)]
struct Queue {
    /// The key and size of each entry, oldest first.
    entries: VecDeque<(Key, usize)>,
    bytes: usize,
}

impl Cache {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, shards: Default::default(), queue: Mutex::default() }
    }

    #[inline]
    pub(crate) fn get<T: Any + Send + Sync>(&self, key: Key) -> Option<Arc<T>> {
        let shard = try_briefly(|| self.shard(key).try_read())?;
        let entry = shard.get(&key)?;
        entry.is_used.store(true, Relaxed);
        entry.value.clone().downcast().ok()
    }

    /// Keeps a value that takes about `bytes` of memory, if there is room and no other thread is in the way.
    pub(crate) fn insert<T: Any + Send + Sync>(&self, key: Key, value: &Arc<T>, bytes: usize) {
        if bytes <= self.limit {
            self.try_insert(key, Entry { value: value.clone(), is_used: AtomicBool::new(false) }, bytes);
        }
    }

    fn try_insert(&self, key: Key, entry: Entry, bytes: usize) -> Option<()> {
        let mut queue = try_briefly(|| self.queue.try_lock())?;
        self.make_room(&mut queue, bytes)?;
        if try_briefly(|| self.shard(key).try_write())?.insert(key, entry).is_none() {
            queue.entries.push_back((key, bytes));
            queue.bytes += bytes;
        }
        Some(())
    }

    fn make_room(&self, queue: &mut Queue, bytes: usize) -> Option<()> {
        // Readers may mark entries as fast as they are spared, so each is spared only once.
        let mut may_spare = queue.entries.len();
        while queue.bytes + bytes > self.limit {
            let &(key, size) = queue.entries.front()?;
            let mut shard = try_briefly(|| self.shard(key).try_write())?;
            if may_spare > 0 && shard.get(&key).is_some_and(|entry| entry.is_used.swap(false, Relaxed)) {
                may_spare -= 1;
                queue.entries.rotate_left(1);
            } else {
                shard.remove(&key);
                queue.entries.pop_front();
                queue.bytes -= size;
            }
        }
        Some(())
    }

    #[inline]
    fn shard(&self, key: Key) -> &RwLock<KeyMap<Entry>> {
        &self.shards[key.1 as usize % SHARDS]
    }
}

/// The guard of a lock that is held only for moments, unless it stays held.
#[inline]
fn try_briefly<G>(try_lock: impl Fn() -> TryLockResult<G>) -> Option<G> {
    for _ in 0..ATTEMPTS {
        match try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(_)) => return None,
            Err(TryLockError::WouldBlock) => std::hint::spin_loop(),
        }
    }
    None
}

/// A key holds a checksum already, so one multiplication spreads it enough.
#[derive(Default)]
pub(crate) struct KeyHasher(u64);

impl Hasher for KeyHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let word = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        self.0 = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_within_its_bound_and_keeps_what_is_used() {
        let cache = Cache::new(1000);
        let values: Vec<Arc<u64>> = (0..100).map(Arc::new).collect();
        for value in &values {
            cache.insert((**value, **value as u32), value, 100);
            assert_eq!(cache.get::<u64>((0, 0)), Some(values[0].clone()));
        }
        assert_eq!(values.iter().filter(|value| Arc::strong_count(value) > 1).count(), 10);
        assert!(cache.get::<u64>((99, 99)).is_some() && cache.get::<u64>((99, 98)).is_none());

        cache.insert((100, 0), &values[1], 1001);
        assert!(cache.get::<u64>((100, 0)).is_none() && cache.get::<u64>((99, 99)).is_some());
    }

    #[test]
    fn a_lock_that_is_never_released_only_turns_it_off() {
        let cache = Cache::new(1000);
        std::mem::forget(cache.shard((1, 1)).write());
        cache.insert((1, 1), &Arc::new(1u64), 1);
        assert!(cache.get::<u64>((1, 1)).is_none());
    }
}
