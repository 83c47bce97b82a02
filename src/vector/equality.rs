//! Whether rows are the same, bit for bit, and hashes that agree with that. NA is the same as NA.

use std::ops::Range;

use twox_hash::XxHash3_64;

use super::{Data, Vector, scaled, span, typed};

/// Stands in for the word of an NA. Any would do.
const NA_WORD: u64 = 0x5bd1_e995_5bd1_e995;

#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl<'a> Vector<'a> {
    /// For a nested type, the children and where a row lies in each.
    fn items(&self, row: usize) -> Option<(&[Vector<'a>], Range<usize>)> {
        match &self.data {
            Data::Fixed(_) | Data::Bytes { .. } => None,
            Data::Lists { offsets, children } => Some((children, span(offsets, row..row + 1))),
            Data::Records { repeat, children } => Some((children, scaled(row..row + 1, *repeat))),
        }
    }

    /// Compares a row with one of a vector of the same type. Categoricals are compared by their codes.
    #[inline]
    pub(crate) fn is_same_row(&self, row: usize, other: &Vector<'_>, other_row: usize) -> bool {
        if self.is_na(row) || other.is_na(other_row) {
            return self.is_na(row) == other.is_na(other_row);
        }
        let (Some((ours, items)), Some((theirs, other_items))) = (self.items(row), other.items(other_row)) else {
            return self.bytes_at(row) == other.bytes_at(other_row);
        };
        let are_same = |(ours, theirs): (&Vector<'_>, &Vector<'_>)| {
            items.clone().zip(other_items.clone()).all(|(item, other_item)| ours.is_same_row(item, theirs, other_item))
        };
        items.len() == other_items.len() && ours.iter().zip(theirs).all(are_same)
    }

    /// The rows that differ from their own row of `other`, or from its only one. It has the same type.
    pub(crate) fn rows_differing_from(&self, other: &Vector<'_>) -> Vec<u32> {
        let has_same_buffers = match (&self.data, &other.data) {
            (Data::Fixed(ours), Data::Fixed(theirs)) => ours.bytes() == theirs.bytes(),
            (Data::Bytes { offsets, data }, Data::Bytes { offsets: their_offsets, data: theirs }) => {
                offsets == their_offsets && data == theirs
            }
            _ => false,
        };
        if has_same_buffers && self.na_count() + other.na_count() == 0 {
            return Vec::new();
        }
        let differs = |&row: &u32| !self.is_same_row(row as usize, other, (row as usize).min(other.len - 1));
        (0..self.len as u32).filter(differs).collect()
    }

    /// Mixes each row into its hash.
    pub(crate) fn hash_into(&self, hashes: &mut [u64]) {
        fn mix_all<T: bytemuck::Pod + Into<u64>>(vector: &Vector<'_>, hashes: &mut [u64]) {
            let (words, na) = (typed::<T>(vector.fixed_bytes()), vector.na_words());
            for (row, (hash, &word)) in hashes.iter_mut().zip(words.iter()).enumerate() {
                let is_na = na.as_ref().is_some_and(|na| na[row / 64] >> (row % 64) & 1 == 1);
                *hash = mix(*hash, if is_na { NA_WORD } else { word.into() });
            }
        }
        match self.dtype.width() {
            Some(4) => mix_all::<u32>(self, hashes),
            Some(8) => mix_all::<u64>(self, hashes),
            _ => hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = self.hash_row(row, *hash)),
        }
    }

    fn hash_row(&self, row: usize, hash: u64) -> u64 {
        match self.items(row) {
            _ if self.is_na(row) => mix(hash, NA_WORD),
            None => XxHash3_64::oneshot_with_seed(hash, self.bytes_at(row)),
            Some((children, items)) => children.iter().fold(mix(hash, items.len() as u64), |hash, child| {
                items.clone().fold(hash, |hash, item| child.hash_row(item, hash))
            }),
        }
    }
}
