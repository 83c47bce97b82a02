//! The index of one row group: its rows in the order of their hashes, in pages that are each checked by themselves.
//!
//! A hash is scaled to a *slot*: a page, a bucket of that, and a mark that tells the bucket's rows apart. A look-up reads
//! one page, so it costs the same in a new handle as in an old one.

use std::ops::Range;

use bytemuck::pod_read_unaligned;
use newchunk_codecs::internal::RaceCell;
use newchunk_codecs::kernels::{bit_width, pack, read_bits};

use crate::frame::Blobs;
use crate::store::file::{Blob, Extent, StoreFile, short_hash};
use crate::types::wire::{put_varint, take, take_varint};
use crate::{Error, Result};

const ROWS_PER_PAGE: u32 = 1024;
const BUCKET_BITS: u32 = 7;
/// With eight rows to a bucket, one look-up in 1,024 names a row of another value.
const MARK_BITS: u32 = 13;
const SLOT_BITS: u32 = BUCKET_BITS + MARK_BITS;

/// A page's length and checksum, in the directory with which an index starts.
type Listing = [u32; 2];

/// Above this many hashes for one page, a bitmap of its slots rules out most of them faster than its buckets do.
const MANY_HASHES: usize = 128;
const BITMAP_BITS: u32 = 16;

/// What follows from the number of rows in the group.
#[derive(Clone, Copy)]
struct Geometry {
    pages: usize,
    row_bits: u32,
}

impl Geometry {
    fn of(rows: u32) -> Self {
        Self { pages: rows.div_ceil(ROWS_PER_PAGE) as usize, row_bits: bit_width(u64::from(rows) - 1) }
    }

    /// Slots ascend with hashes.
    fn slot(self, hash: u32) -> u64 {
        (u64::from(hash) * self.pages as u64) >> (32 - SLOT_BITS)
    }

    fn directory_len(self) -> usize {
        self.pages * size_of::<Listing>()
    }
}

fn low_bits(value: u64, bits: u32) -> u64 {
    value & ((1 << bits) - 1)
}

/// Where an index lies.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct IndexRecord {
    /// Empty for a piece that is as quick to search without one.
    pub blob: Extent,
    pub directory_checksum: u32,
}

impl IndexRecord {
    pub fn write(self, out: &mut Vec<u8>) {
        self.blob.write(out);
        if self.blob.len > 0 {
            out.extend(self.directory_checksum.to_le_bytes());
        }
    }

    pub fn read(input: &mut &[u8]) -> Result<Self> {
        let blob = Extent::read(input)?;
        Ok(Self { blob, directory_checksum: if blob.len > 0 { pod_read_unaligned(take(input, 4)?) } else { 0 } })
    }
}

/// An index that has yet to be written.
#[derive(Default)]
pub struct NewIndex {
    pub bytes: Vec<u8>,
    pub directory_checksum: u32,
}

impl NewIndex {
    /// From the hash of each row of a group, unless it has an NA.
    pub fn of(hashes: &[Option<u32>]) -> Self {
        let geometry = Geometry::of(hashes.len() as u32);
        let (entry_bits, page_shift) = (MARK_BITS + geometry.row_bits, SLOT_BITS + geometry.row_bits);
        let entry = |(hash, row): (&Option<u32>, u64)| Some(geometry.slot((*hash)?) << geometry.row_bits | row);
        let mut entries = Vec::from_iter(hashes.iter().zip(0..).filter_map(entry));
        entries.sort_unstable();

        let (mut bytes, mut directory, mut rest) = (vec![0; geometry.directory_len()], Vec::new(), &entries[..]);
        for page in 0..geometry.pages as u64 {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|entry| entry >> page_shift == page));
            let bucket_of = |entry: &u64| low_bits(entry >> entry_bits, BUCKET_BITS);
            let ends =
                (0..1 << BUCKET_BITS).map(|bucket| own.partition_point(|entry| bucket_of(entry) <= bucket) as u64);
            let start = bytes.len();
            put_varint(&mut bytes, own.len() as u64);
            pack(&Vec::from_iter(ends), 0, bit_width(own.len() as u64), &mut bytes);
            pack(&Vec::from_iter(own.iter().map(|&entry| low_bits(entry, entry_bits))), 0, entry_bits, &mut bytes);
            directory.push([(bytes.len() - start) as u32, short_hash(&bytes[start..])]);
        }
        let directory = bytemuck::cast_slice::<Listing, u8>(&directory);
        bytes[..directory.len()].copy_from_slice(directory);
        Self { directory_checksum: short_hash(directory), bytes }
    }
}

/// An index in the file. Snapshots share it.
pub struct HashIndex {
    pub record: IndexRecord,
    pages: RaceCell<Vec<Blob>>,
}

fn malformed() -> Error {
    Error::corrupt("the index does not fit its row group")
}

impl HashIndex {
    pub fn at(record: IndexRecord) -> Self {
        Self { record, pages: RaceCell::new() }
    }

    fn directory(&self, geometry: Geometry) -> Extent {
        let (offset, len) = (self.record.blob.offset, geometry.directory_len() as u32);
        Extent { offset, len, checksum: self.record.directory_checksum }
    }

    pub fn unread_directory(&self, rows: u32) -> Option<Extent> {
        self.pages.get().is_none().then(|| self.directory(Geometry::of(rows)))
    }

    /// The pages that [`HashIndex::rows_with`] reads, or none if the directory is damaged.
    pub fn pages_with(&self, file: &StoreFile, rows: u32, hashes: &[u32]) -> Vec<Extent> {
        let geometry = Geometry::of(rows);
        let pages = self.pages(file, geometry).unwrap_or_default();
        let page = |&hash: &u32| Some(pages.get((geometry.slot(hash) >> SLOT_BITS) as usize)?.extent);
        let mut extents = Vec::from_iter(hashes.iter().filter_map(page));
        extents.dedup();
        extents
    }

    fn pages(&self, file: &StoreFile, geometry: Geometry) -> Result<&[Blob]> {
        let pages = self.pages.get_or_try_init(|| -> Result<_> {
            let extent = self.directory(geometry);
            let (directory, mut end) = (file.read(extent)?, extent.offset + u64::from(extent.len));
            let page = |listing: &[u8]| {
                let [len, checksum]: Listing = pod_read_unaligned(listing);
                end += u64::from(len);
                Blob::from(Extent { offset: end - u64::from(len), len, checksum })
            };
            Ok(Vec::from_iter(directory.chunks_exact(size_of::<Listing>()).map(page)))
        });
        pages.map(Vec::as_slice)
    }

    /// Those of a group's `rows` rows that may have one of `hashes`, which ascend. They come in no order.
    pub fn rows_with(&self, file: &StoreFile, rows: u32, mut hashes: &[u32]) -> Result<Vec<u32>> {
        let (geometry, mut found) = (Geometry::of(rows), Vec::new());
        let pages = self.pages(file, geometry)?;
        while let Some(&first) = hashes.first() {
            let (number, own) = (geometry.slot(first) >> SLOT_BITS, hashes);
            let count = own.partition_point(|&hash| geometry.slot(hash) >> SLOT_BITS == number);
            hashes = &own[count..];

            let bytes = file.read_blob(pages.get(number as usize).ok_or_else(malformed)?)?;
            let page = Page::parse(&bytes, geometry, rows)?;
            let bitmap = (count > MANY_HASHES).then(|| page.bitmap());
            let mut last = None;
            for slot in own[..count].iter().map(|&hash| low_bits(geometry.slot(hash), SLOT_BITS)) {
                let bit = (slot >> (SLOT_BITS - BITMAP_BITS)) as usize;
                if bitmap.as_ref().is_none_or(|words| words[bit / 64] >> (bit % 64) & 1 == 1)
                    && last.replace(slot) != Some(slot)
                {
                    page.add_rows(slot, &mut found);
                }
            }
        }
        if found.iter().all(|&row| row < rows) { Ok(found) } else { Err(malformed()) }
    }
}

struct Page<'a> {
    count: usize,
    ends: &'a [u8],
    end_bits: u32,
    entries: &'a [u8],
    row_bits: u32,
}

impl<'a> Page<'a> {
    fn parse(mut bytes: &'a [u8], Geometry { row_bits, .. }: Geometry, rows: u32) -> Result<Self> {
        let count: u32 = take_varint(&mut bytes)?;
        let end_bits = bit_width(count.into());
        let ends = take(&mut bytes, (end_bits as usize) << BUCKET_BITS >> 3)?;
        if count > rows || bytes.len() != (count as usize * (MARK_BITS + row_bits) as usize).div_ceil(8) {
            return Err(malformed());
        }
        Ok(Self { count: count as usize, ends, end_bits, entries: bytes, row_bits })
    }

    #[inline]
    fn bucket(&self, bucket: usize) -> Range<usize> {
        let end = |bucket: usize| read_bits(self.ends, bucket * self.end_bits as usize, self.end_bits) as usize;
        bucket.checked_sub(1).map_or(0, end)..end(bucket).min(self.count)
    }

    /// The mark and the row of an entry.
    #[inline]
    fn entry(&self, index: usize) -> (u64, u32) {
        let width = MARK_BITS + self.row_bits;
        let entry = read_bits(self.entries, index * width as usize, width);
        (entry >> self.row_bits, low_bits(entry, self.row_bits) as u32)
    }

    fn add_rows(&self, slot: u64, found: &mut Vec<u32>) {
        let (bucket, wanted) = (self.bucket((slot >> MARK_BITS) as usize), low_bits(slot, MARK_BITS));
        // A common value fills its bucket, so the first entry with the mark is found by halving.
        let mut unknown = bucket.clone();
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            unknown = if self.entry(middle).0 < wanted { middle + 1..unknown.end } else { unknown.start..middle };
        }
        let entries = (unknown.start..bucket.end).map(|index| self.entry(index));
        found.extend(entries.take_while(|(mark, _)| *mark == wanted).map(|(_, row)| row));
    }

    /// A bit for each few slots, set if a row has one of them.
    fn bitmap(&self) -> Vec<u64> {
        let mut words = vec![0; 1 << BITMAP_BITS >> 6];
        for bucket in 0..1 << BUCKET_BITS {
            for index in self.bucket(bucket) {
                let bit = (bucket << MARK_BITS | self.entry(index).0 as usize) >> (SLOT_BITS - BITMAP_BITS);
                words[bit / 64] |= 1 << (bit % 64);
            }
        }
        words
    }
}
