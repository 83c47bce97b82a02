//! The values that occur with each key, commonest first, and each row's rank among them: an airline's routes.

use super::{Kind, Takes};
use crate::error::ensure;
use crate::kernels::{Room, Word, look_up, look_up_all, look_up_words, zip_in_place};
use crate::references::base::Aligned;
use crate::references::grouping::GROUPING_NANOS;
use crate::references::keys::{Keys, Slots, bounds, write_table};
use crate::references::plan::Plan;
use crate::references::reader::{At, Reader};
use crate::references::residuals::{self, Residuals};
use crate::references::search::Prospect;
use crate::scratch::Scratch;
use crate::select::Distinct;
use crate::{Hint, Parser, Result, Selector, Traits, WordDecoder, Writer};

pub(super) struct List;

/// The distinct pairs of a key and a word.
fn pairs(words: &[u64], slots: &Slots, selector: Selector<'_>) -> Option<Distinct> {
    let distinct = |words: &[u64]| Distinct::of_words(words, &selector.words(words, Hint::Integer));
    let (min, max) = bounds(words);
    let (mut numbers, span) = match max.abs_diff(min) {
        range if range < 1 << 40 => (Scratch::mapped(words, |word| word.wrapping_sub(min as u64)), range + 1),
        _ => distinct(words).map(|distinct| (distinct.len() as u64, distinct.ids)).map(|(len, ids)| (ids, len))?,
    };
    numbers.iter_mut().zip(&*slots.of_row).for_each(|(number, &slot)| *number += u64::from(slot) * span);
    distinct(&numbers)
}

impl Kind for List {
    fn id(&self) -> u8 {
        2
    }

    fn name(&self) -> &'static str {
        "list"
    }

    fn takes(&self) -> Takes {
        Takes::Words
    }

    fn decode_nanos(&self, bases: usize) -> f64 {
        0.7 + 0.5 * bases as f64 + GROUPING_NANOS / 2.0
    }

    fn propose(&'static self, prospect: &Prospect<'_>) {
        for cells in prospect.cells().iter().filter(|cells| !cells.is_grid()) {
            let tally = cells.tally();
            let tables = prospect.target().table_bits(tally.pairs) + tally.keys * (2.5 + cells.key_bits());
            prospect.offer(self, cells.terms(false), tally.bits * 1.04 + 0.05 + tally.doubt * tables);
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
        let pairs = pairs(words, &slots, out.selector())?;
        // Sorting one word for each pair is quick: its key, its rarity and its number each fit in 21 bits.
        const FIELD: u64 = (1 << 21) - 1;
        let sort_key = |((&row, &count), pair): ((&u32, &u32), u64)| {
            u64::from(slots.of_row[row as usize]) << 42 | (FIELD - u64::from(count)) << 21 | pair
        };
        let mut order: Vec<u64> = pairs.first_rows.iter().zip(&pairs.counts).zip(0..).map(sort_key).collect();
        order.sort_unstable();
        let (mut lengths, mut entries) = (Vec::with_capacity(slots.count), Vec::with_capacity(order.len()));
        let mut rank_of_pair = vec![0u32; order.len()];
        for list in order.chunk_by(|a, b| a >> 42 == b >> 42) {
            lengths.push(list.len() as u64);
            for (rank, pair) in (0..).zip(list.iter().map(|sort_key| (sort_key & FIELD) as usize)) {
                rank_of_pair[pair] = rank;
                entries.push(words[pairs.first_rows[pair] as usize]);
            }
        }
        write_table(&lengths, Hint::Integer, out);
        write_table(&entries, hint, out);
        let ranks = Scratch::mapped(&pairs.ids, |pair| rank_of_pair[pair as usize].into());
        let selector =
            out.selector().banning(Traits::MULTIPLES | Traits::DIFFERENCES | Traits::DICTIONARY | Traits::SERIES);
        residuals::write(&ranks, &slots, plan, selector, out);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, bases: &[Aligned], len: usize) -> Result<Box<dyn WordDecoder>> {
        let keys = Keys::parse(node, bases)?;
        let (mut starts, mut total) = (Vec::with_capacity(keys.count()), 0);
        for length in node.table("lengths", keys.count())? {
            ensure(
                (1..=(len - total) as u64).contains(&length),
                "a list is empty, or lists have more entries than rows",
            )?;
            starts.push(total as u32);
            total += length as usize;
        }
        let entries = node.table("entries", total)?;
        let ranks = Residuals::parse(node, "ranks", (len, keys.count()), |table| keys.indexed(table))?;
        Decoder { starts: keys.indexed(starts), keys, entries, ranks }.into_decoder()
    }
}

struct Decoder {
    keys: Keys,
    /// Where each key's list starts among the entries.
    starts: Vec<u32>,
    entries: Vec<u64>,
    ranks: Residuals,
}

impl Reader for Decoder {
    fn read<'r, W: Word>(&self, bytes: &[u8], at: At<'_>, room: Room<'r, W>) -> Result<&'r mut [W]> {
        let mut keys = self.keys.read(self.ranks.keys_for(at))?;
        let (mut places, mut starts) = (Scratch::<u32>::of(at.len()), Scratch::<u32>::of(at.len()));
        self.ranks.read((bytes, at), (&mut keys, &|at| self.keys.read(at)), Room::over(&mut places))?;
        let lead = keys.len() - at.len();
        look_up_all(&self.starts, &mut keys[lead..], &mut starts);
        zip_in_place(&mut places, &starts, u32::wrapping_add);
        Ok(look_up_words(&self.entries, &mut places, room))
    }

    fn get(&self, bytes: &[u8], position: usize) -> Result<u64> {
        let (key, rank) = (self.keys.get(position)?, self.ranks.get(bytes, position, &|at| self.keys.read(at))?);
        let start = self.starts[(key as usize).min(self.starts.len() - 1)];
        Ok(look_up(&self.entries, start.wrapping_add(rank as u32).into()))
    }

    fn page_len(&self) -> usize {
        self.keys.page_len().max(self.ranks.page_len())
    }
}
