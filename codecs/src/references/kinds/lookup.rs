//! The usual value for each key, and the rows that differ from it: a city's country, a product's price.

use super::{Kind, Takes};
use crate::kernels::{Room, Word, compact, look_up, look_up_words, scatter};
use crate::references::base::Aligned;
use crate::references::keys::{Keys, Slots, write_table};
use crate::references::plan::Plan;
use crate::references::reader::{At, Reader};
use crate::references::search::{Prospect, coin_bits};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::{Hint, Parser, Result, WordDecoder, WordStream, Writer};

pub(super) struct Lookup;

/// For each key, the word of most of its rows if there is such a word (Boyer and Moore's vote).
fn majorities(words: &[u64], slots: &Slots) -> Vec<u64> {
    let mut votes = vec![(0u64, 0u32); slots.count];
    for (&word, &slot) in words.iter().zip(&*slots.of_row) {
        let (leader, lead) = &mut votes[usize::from(slot)];
        *leader = if *lead == 0 { word } else { *leader };
        *lead = if *leader == word { *lead + 1 } else { *lead - 1 };
    }
    votes.into_iter().map(|vote| vote.0).collect()
}

impl Kind for Lookup {
    fn id(&self) -> u8 {
        1
    }

    fn name(&self) -> &'static str {
        "lookup"
    }

    fn takes(&self) -> Takes {
        Takes::Words
    }

    fn decode_nanos(&self, bases: usize) -> f64 {
        0.5 * bases as f64
    }

    fn propose(&'static self, prospect: &Prospect<'_>) {
        let target = prospect.target();
        for cells in prospect.cells().iter().filter(|cells| !cells.is_grid()) {
            let tally = cells.tally();
            if tally.miss_share < 0.35 {
                let places = coin_bits(tally.miss_share) * 1.1 + tally.keys * cells.key_bits();
                prospect.offer(self, cells.terms(false), places + target.table_bits(tally.miss_share + tally.keys));
            }
        }
    }

    fn write_words(
        &self,
        words: &[u64],
        hint: Hint,
        bases: &[Aligned],
        plan: &Plan,
        out: &mut Writer<'_>,
    ) -> Option<()> {
        let slots = Slots::write(bases, &plan.terms, words.len(), out)?;
        let (usual, mut missed) = (majorities(words, &slots), Scratch::new(words.len().div_ceil(64)));
        for (mask, (words, slots)) in missed.iter_mut().zip(words.chunks(64).zip(slots.of_row.chunks(64))) {
            let misses = words.iter().zip(slots).map(|(&word, &slot)| u64::from(word != usual[usize::from(slot)]));
            *mask = misses.enumerate().fold(0, |mask, (bit, miss)| mask | miss << bit);
        }
        write_table(&usual, hint, out);
        RowSet::write(&missed, words.len(), out);
        out.words(&compact(words, &missed), hint);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, bases: &[Aligned], len: usize) -> Result<Box<dyn WordDecoder>> {
        let keys = Keys::parse(node, bases)?;
        let usual = keys.indexed(node.table("usual values", keys.count())?);
        let missed = RowSet::parse(node, "rows", len)?;
        Decoder { keys, usual, exceptions: node.words("exceptions", missed.count())?, missed }.into_decoder()
    }
}

struct Decoder {
    keys: Keys,
    usual: Vec<u64>,
    missed: RowSet,
    exceptions: WordStream,
}

impl Reader for Decoder {
    fn read<'r, W: Word>(&self, bytes: &[u8], at: At<'_>, room: Room<'r, W>) -> Result<&'r mut [W]> {
        let out = look_up_words(&self.usual, &mut self.keys.read(at)?, room);
        match at {
            At::Run(start, count) => {
                let (first, end) = (self.missed.locate(start).0, self.missed.locate(start + count).0);
                if first < end {
                    let exceptions = self.exceptions.read_padded(bytes, first, end - first)?;
                    scatter(&self.missed.mask(start, count), &exceptions, None, out);
                }
            }
            At::List(positions) => {
                let (missed, places) = self.missed.members_among(positions);
                let mut exceptions = Scratch::of(places.len());
                self.exceptions.gather(bytes, &places, &mut exceptions)?;
                scatter(&missed, &exceptions, None, out);
            }
        }
        Ok(out)
    }

    fn get(&self, bytes: &[u8], position: usize) -> Result<u64> {
        match self.missed.locate(position) {
            (place, true) => self.exceptions.get(bytes, place),
            _ => Ok(look_up(&self.usual, self.keys.get(position)?)),
        }
    }

    fn page_len(&self) -> usize {
        self.keys.page_len()
    }
}
