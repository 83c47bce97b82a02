//! Arbitrary bytes as a store, through reads of its tables, tensors and versions, an edit, a compaction and a salvage.
//! A store that passes `verify` must give the same values by every way in, and keep them in a copy.
//!
//! The store is made to take every checksum to be right, so a mutated file reaches the parsers.

#![no_main]

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use newchunk::store_fs::IGNORES_CHECKSUMS;
use newchunk::{RangeSource, StoreOptions};
use newchunk_fuzz::disk::{Disk, PATH};
use newchunk_fuzz::stores::{compare, read, use_store};
use newchunk_fuzz::support::Rng;

const COPY: &str = "/disk/copy.nck";

/// Checks what the store promises of the ranges that it asks for.
struct Ranges(Vec<u8>);

impl RangeSource for Ranges {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        assert!(ranges.iter().all(|range| !range.is_empty()) && ranges.is_sorted_by(|a, b| a.end <= b.start));
        Ok(ranges.iter().map(|range| self.0[range.start as usize..range.end as usize].to_vec()).collect())
    }
}

libfuzzer_sys::fuzz_target!(init: IGNORES_CHECKSUMS.store(true, Relaxed), |input: &[u8]| {
    let rng = &mut Rng(crc32c::crc32c(input).into());
    let options = Disk::holding(input.to_vec()).options().mapped(rng.one_in(2)).relaxed(rng.one_in(4));
    let Ok(store) = options.open(PATH) else {
        if let Ok((copy, _)) = options.salvage(PATH, COPY) {
            assert_eq!(options.open(COPY).unwrap().snapshot().id(), copy.snapshot().id());
        }
        return;
    };
    if rng.one_in(6) && read(&store.snapshot(), rng) {
        let far = StoreOptions::new().open_ranges("ranges", Ranges(input.to_vec()));
        far.iter().for_each(|far| compare(&store, far));
    } else {
        use_store(&store, &options, [PATH, COPY], rng);
    }
});
