//! Whether the keys of a whole table differ.

use std::hash::{BuildHasher, RandomState};

use crate::frame::Frame;
use crate::frame::fetch_pieces;
use crate::threads::{Effort, groups_in_flight, try_map};
use crate::types::text::excerpt;
use crate::vector::Vector;
use crate::{Error, Result, Value};

use super::Repeated;

/// A key as messages show it: `station = "harbour", day = 2024-06-01`.
pub(crate) fn describe_key(table: &Frame, names: &[&str], row: u64) -> Result<String> {
    let describe = |name: &&str| {
        Ok(match table.value(name, row)? {
            Value::Utf8(text) => format!("{name} = {}", excerpt(&text)),
            value => format!("{name} = {value}"),
        })
    };
    Ok(names.iter().map(describe).collect::<Result<Vec<_>>>()?.join(", "))
}

/// Refuses the first NA in some vectors of the key's columns, whose rows start at `first`.
pub(crate) fn refuse_na_keys(names: &[&str], columns: &[Vector<'_>], first: u64) -> Result<()> {
    for (name, vector) in names.iter().zip(columns) {
        if let Some(row) = vector.na.as_ref().and_then(|na| na.first_one()) {
            return Err(Error::invalid("a key cannot be NA").in_column(name).at_row(first + row as u64));
        }
    }
    Ok(())
}

/// The first row whose key an earlier one has, and that one. An NA is an error.
///
/// Hashes take about `memory` bytes, and a table that has more is read several times. `report` gets each few rows.
pub(crate) fn first_repeated_key(
    table: &Frame,
    names: &[&str],
    memory: usize,
    report: &dyn Fn(u64) -> Result<()>,
) -> Result<Option<Repeated>> {
    if names.is_empty() {
        return Ok(None);
    }
    let passes = (table.len() * size_of::<u64>() as u64).div_ceil(memory.max(1) as u64);
    let mut first: Option<Repeated> = None;
    'seed: loop {
        let hashes = KeyHashes { table, names, seed: RandomState::new().hash_one(()), report };
        for pass in 0..passes {
            let Some(Repeated(earlier, later)) =
                hashes.first_repeated(table.len() / passes, &|hash| (hash >> 16) % passes == pass)?
            else {
                continue;
            };
            for name in names {
                if table.value(name, earlier)? != table.value(name, later)? {
                    continue 'seed;
                }
            }
            first = first.filter(|first| first.1 < later).or(Some(Repeated(earlier, later)));
        }
        return Ok(first);
    }
}

impl Frame {
    /// Reports a key that is NA or repeated as damage, since no change can make one.
    pub(crate) fn verify_key(&self, memory: usize) -> Result<()> {
        match first_repeated_key(self, &self.key(), memory, &|_| Ok(())) {
            Ok(Some(Repeated(earlier, later))) => {
                Err(Error::corrupt(format_args!("rows {earlier} and {later} have the same key")))
            }
            Err(Error::Invalid { place, message }) => Err(Error::Corrupt { place, message }),
            checked => checked.map(drop),
        }
    }
}

struct KeyHashes<'a> {
    table: &'a Frame,
    names: &'a [&'a str],
    seed: u64,
    report: &'a dyn Fn(u64) -> Result<()>,
}

impl KeyHashes<'_> {
    /// Among the about `count` hashes that `is_wanted`, the rows of the first that comes again.
    fn first_repeated(&self, count: u64, is_wanted: &dyn Fn(u64) -> bool) -> Result<Option<Repeated>> {
        // Growing would take twice the memory.
        let mut all = Vec::with_capacity((count + count / 64) as usize);
        self.for_each_group(&mut |_, hashes| all.extend(hashes.iter().filter(|hash| is_wanted(**hash))))?;
        all.sort_unstable();
        let repeated: Vec<u64> = all.chunk_by(u64::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect();
        if repeated.is_empty() {
            return Ok(None);
        }
        drop(all);
        let (mut first_rows, mut found) = (vec![None; repeated.len()], None);
        self.for_each_group(&mut |start, hashes| {
            for (row, hash) in (start..).zip(hashes) {
                if found.is_none()
                    && let Ok(at) = repeated.binary_search(hash)
                {
                    found = first_rows[at].replace(row).map(|earlier| Repeated(earlier, row));
                }
            }
        })?;
        Ok(found)
    }

    /// Gives the first row of each group, and the hashes of its keys.
    fn for_each_group(&self, visit: &mut dyn FnMut(u64, &[u64])) -> Result<()> {
        let (layout, names, seed) = (self.table.layout(), self.names, self.seed);
        let columns = names.iter().map(|name| self.table.column(name)).collect::<Result<Vec<_>>>()?;
        let positions = Vec::from_iter(names.iter().filter_map(|name| self.table.schema().position(name)));
        let hash_group = |&group: &usize| {
            let rows = layout.rows(group);
            let vectors = columns.iter().map(|column| column.read(rows.clone())).collect::<Result<Vec<_>>>()?;
            refuse_na_keys(names, &vectors, rows.start)?;
            let mut hashes = vec![seed; vectors[0].len];
            vectors.iter().for_each(|vector| vector.hash_into(&mut hashes));
            Ok((rows.start, hashes))
        };
        for wave in Vec::from_iter(0..layout.groups().len()).chunks(groups_in_flight(1)) {
            (self.report)(layout.start(wave[0]))?;
            let _held = fetch_pieces(self.table.as_source(), &positions, wave);
            try_map(wave.iter(), Effort::Unknown, &hash_group)?
                .iter()
                .for_each(|(start, hashes)| visit(*start, hashes));
        }
        Ok(())
    }
}
