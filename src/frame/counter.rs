//! Counts of what scans read and pass over.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Counts the work of the scans that it is given to. Clones share the counts.
#[derive(Debug, Clone, Default)]
pub struct ScanCounter(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    chunks_decoded: AtomicU64,
    groups_skipped: AtomicU64,
}

impl ScanCounter {
    /// How often a chunk was read, in whole or part, for a filter or for output. Reading a nested column counts all
    /// its chunks in that row group.
    pub fn chunks_decoded(&self) -> u64 {
        self.0.chunks_decoded.load(Relaxed)
    }

    /// How many row groups were ruled out by their statistics, or by an index, alone.
    pub fn groups_skipped(&self) -> u64 {
        self.0.groups_skipped.load(Relaxed)
    }

    pub(super) fn add_chunks(&self, chunks: usize) {
        self.0.chunks_decoded.fetch_add(chunks as u64, Relaxed);
    }

    pub(super) fn add_skipped_group(&self) {
        self.0.groups_skipped.fetch_add(1, Relaxed);
    }
}
