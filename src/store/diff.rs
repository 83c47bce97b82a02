//! The rows that differ between two versions of a table.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::state::{ColumnPair, Comparison, StoredTable};
use super::{Snapshot, Store, Version};
use crate::vector::Vector;
use crate::{Column, DType, Error, Result, Scan, Schema};

/// What has changed from an older version of a table to a newer one, from [`Store::diff`].
///
/// Rows are matched by the table's key. Without one, whole rows are compared wherever they stand, so a row in which a
/// cell was set is one removed and one added. Only the columns that both versions have are compared, bit for bit.
#[derive(Debug, Clone)]
pub struct Diff {
    old: Snapshot,
    new: Snapshot,
    columns: Vec<ColumnPair>,
    added: Vec<u64>,
    removed: Vec<u64>,
    /// Each row's old number and its new one.
    changed: Vec<(u64, u64)>,
}

impl Diff {
    /// The rows that only the newer version has.
    pub fn added(&self) -> Scan {
        self.new.scan().take(self.added.iter().copied())
    }

    /// The rows that only the older version has.
    pub fn removed(&self) -> Scan {
        self.old.scan().take(self.removed.iter().copied())
    }

    /// The rows that have kept their key and changed another value, as the newer version has them.
    pub fn changed(&self) -> Scan {
        self.new.scan().take(self.changed.iter().map(|&(_, new)| new))
    }

    /// The same rows in the same order, as the older version has them.
    pub fn changed_from(&self) -> Scan {
        self.old.scan().take(self.changed.iter().map(|&(old, _)| old))
    }

    /// The columns that only the newer version has. One that was renamed is in both.
    pub fn added_columns(&self) -> Vec<&str> {
        unpaired(self.new.schema(), self.columns.iter().map(|&(_, new)| new))
    }

    /// The columns that only the older version has.
    pub fn removed_columns(&self) -> Vec<&str> {
        unpaired(self.old.schema(), self.columns.iter().map(|&(old, _)| old))
    }
}

fn unpaired(schema: &Schema, paired: impl Iterator<Item = usize>) -> Vec<&str> {
    let mut names = Vec::from_iter(schema.fields().iter().map(|field| Some(field.name())));
    paired.for_each(|column| names[column] = None);
    names.into_iter().flatten().collect()
}

impl Store {
    /// What has changed in this handle's table from a version to the handle's snapshot.
    ///
    /// It reads only the row groups in which the two differ, and holds some 60 bytes for each row that may.
    pub fn diff(&self, version: impl Into<Version>) -> Result<Diff> {
        let (old, new) = (self.snapshot_at(version)?, self.snapshot());
        self.locating_errors(|| compare(old, new))
    }
}

/// By name, or else by id if the column was renamed.
fn pair_columns(old: &Schema, new: &Schema) -> Vec<ColumnPair> {
    let gone = old.fields().iter().enumerate().filter(|(_, field)| new.position(field.name()).is_none());
    let gone: HashMap<u32, usize> = gone.map(|(column, field)| (field.id(), column)).collect();
    let fields = new.fields().iter().enumerate();
    fields
        .filter_map(|(new, field)| Some((old.position(field.name()).or(gone.get(&field.id()).copied())?, new)))
        .collect()
}

/// The rows of each table that are not known to be in the other, ascending.
fn candidates(old: &StoredTable, new: &StoredTable, columns: &[ColumnPair]) -> Result<[Vec<u64>; 2]> {
    let comparison = Comparison::new(old, new)?;
    let is_among = |pairs: &[ColumnPair], &(old, new): &ColumnPair| {
        pairs.binary_search_by_key(&(new, old), |&(old, new)| (new, old)).is_ok()
    };
    if !columns.iter().all(|pair| is_among(&comparison.columns, pair)) {
        return Ok([old, new].map(|table| (0..table.layout.len()).collect()));
    }
    let (mut old_rows, mut new_rows) = (Vec::new(), Vec::new());
    for group in 0..comparison.groups {
        let mut changed = Vec::new();
        for &pair in columns.iter().filter(|pair| is_among(&comparison.edited, pair)) {
            changed.extend(comparison.changed_rows(pair, group)?);
            changed.sort();
            changed.dedup();
        }
        old_rows.extend(changed.iter().map(|&(old, _)| old).chain(comparison.deleted_rows(group)));
        new_rows.extend(changed.iter().map(|&(_, new)| new));
    }
    old_rows.sort();
    old_rows.extend(comparison.old_rows..old.layout.len());
    new_rows.extend(comparison.new_rows..new.layout.len());
    Ok([old_rows, new_rows])
}

/// For each of some rows, two hashes with random seeds. Different rows agree in both about once in 2^128 pairs.
#[derive(Clone)]
struct Hashes([Vec<u64>; 2]);

impl Hashes {
    fn of(&self, nth: usize) -> [u64; 2] {
        [self.0[0][nth], self.0[1][nth]]
    }

    /// These hashes, with some rows of a column mixed in as values of `dtype`.
    fn with(&self, column: &Column, rows: &[u64], dtype: &DType) -> Result<Self> {
        let (mut hashes, mut first) = (self.clone(), 0);
        let labels = (*column.dtype() == DType::Categorical).then(|| column.label_set()).transpose()?;
        for group in 0..column.layout().groups().len() {
            let end = rows.partition_point(|&row| row < column.layout().rows(group).end);
            if end == first {
                continue;
            }
            let stored = Vector { labels: labels.clone(), ..column.read_rows(&rows[first..end])? };
            let values = stored.convert(dtype)?;
            for lane in &mut hashes.0 {
                let lane = &mut lane[first..end];
                values.hash_into(lane);
                // That hash takes NA for one of the numbers.
                values.na.iter().flat_map(|na| na.iter_ones()).for_each(|row| lane[row] = !lane[row]);
            }
            first = end;
        }
        Ok(hashes)
    }
}

fn hash_rows(tables: [&Snapshot; 2], rows: &[Vec<u64>; 2], columns: &[ColumnPair]) -> Result<[Hashes; 2]> {
    let seeds = [0, 1].map(|lane| RandomState::new().hash_one(lane));
    let mut hashes = rows.each_ref().map(|rows| Hashes(seeds.map(|seed| vec![seed; rows.len()])));
    for &(old, new) in columns {
        let columns = [tables[0].column_at(old), tables[1].column_at(new)];
        let as_type = |dtype: &DType| {
            let dtype = if *dtype == DType::Categorical { &DType::Utf8 } else { dtype };
            Ok([hashes[0].with(&columns[0], &rows[0], dtype)?, hashes[1].with(&columns[1], &rows[1], dtype)?])
        };
        let mut attempts = [columns[1].dtype(), columns[0].dtype(), &DType::Utf8].into_iter().map(as_type);
        let is_unfit = |attempt: &Result<_>| {
            matches!(
                attempt,
                Err(Error::Lossy { .. } | Error::WrongType { .. } | Error::Parse { .. } | Error::Invalid { .. })
            )
        };
        match attempts.find(|attempt| !is_unfit(attempt)) {
            Some(attempt) => hashes = attempt?,
            // No type holds the values of both, so no row is the same.
            None => hashes[0].0.iter_mut().flatten().for_each(|hash| *hash = hash.wrapping_add(1)),
        }
    }
    Ok(hashes)
}

/// Takes the rows that agree in some columns out of both lists, in pairs.
fn take_pairs(tables: [&Snapshot; 2], rows: &mut [Vec<u64>; 2], columns: &[ColumnPair]) -> Result<Vec<(u64, u64)>> {
    if columns.is_empty() || rows.iter().any(Vec::is_empty) {
        return Ok(Vec::new());
    }
    let hashes = hash_rows(tables, rows, columns)?;
    let [old, new] = hashes.map(|hashes| {
        let mut order = Vec::from_iter((0..hashes.0[0].len()).map(|nth| (hashes.of(nth), nth)));
        order.sort_unstable();
        order
    });
    let (mut old, mut pairs) = (old.into_iter().peekable(), Vec::new());
    for (hash, new) in new {
        while old.next_if(|(other, _)| *other < hash).is_some() {}
        if let Some((_, old)) = old.next_if(|(other, _)| *other == hash) {
            pairs
                .push((std::mem::replace(&mut rows[0][old], u64::MAX), std::mem::replace(&mut rows[1][new], u64::MAX)));
        }
    }
    rows.iter_mut().for_each(|rows| rows.retain(|&row| row != u64::MAX));
    Ok(pairs)
}

fn compare(old: Snapshot, new: Snapshot) -> Result<Diff> {
    let columns = pair_columns(old.schema(), new.schema());
    let mut rows = match columns.is_empty() {
        true => [&old, &new].map(|table| (0..table.len()).collect()),
        false => candidates(&old.state().table, &new.state().table, &columns)?,
    };
    take_pairs([&old, &new], &mut rows, &columns)?;
    let key = new.state().table.indexes.key.iter().map(|&key| columns.iter().copied().find(|&(_, new)| new == key));
    let mut changed = take_pairs([&old, &new], &mut rows, &key.collect::<Option<Vec<_>>>().unwrap_or_default())?;
    changed.sort_unstable_by_key(|&(_, new)| new);
    let [removed, added] = rows;
    Ok(Diff { old, new, columns, added, removed, changed })
}
