//! Text as a dictionary array with entries of its own in each batch, which an engine groups and joins by its keys.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array};
use bitvec::vec::BitVec;

use super::bits;
use super::plan::FieldPlan;
use crate::chunk::Output;
use crate::frame::{BatchColumn, ChunkRows, Column};
use crate::limits::DEFAULT_CHUNK_ROWS;
use crate::types::positions::Positions;
use crate::vector::{Rows, Vector};
use crate::{DType, Result};

/// Keys pay where a value comes about this often, or more.
const REPEATS: usize = 16;

/// An engine converts all the entries for each batch, or more often, so more labels than this are quicker as plain text.
pub(super) const MOST_LABELS: usize = DEFAULT_CHUNK_ROWS / REPEATS;

/// Whether a column of text is stored as a short dictionary, going by its first row group.
pub(super) fn is_worth_keys(column: &Column) -> bool {
    let is_short = || -> Result<bool> {
        let Some(chunk) = column.first_chunk()? else { return Ok(false) };
        Ok(chunk.dictionary()?.is_some_and(|dictionary| dictionary.len() * REPEATS <= chunk.len()))
    };
    // Damage is for the query that reads the column to report.
    is_short().unwrap_or(false)
}

/// The distinct values of a batch, and the key of each row.
struct Keyed {
    entries: Vector<'static>,
    keys: Vec<u32>,
    na: Option<BitVec<u64>>,
}

/// Decodes cells, with the stored keys where there are any.
pub(super) fn read(cells: &BatchColumn<'_>, entry_plan: &FieldPlan) -> Result<ArrayRef> {
    let stored = match cells.in_one_chunk()? {
        Some(rows) => of_dictionary(rows)?,
        None => None,
    };
    match stored {
        Some(keyed) => keyed.into_array(entry_plan),
        None => of_values(&cells.read()?, entry_plan),
    }
}

pub(super) fn of_values(values: &Vector<'_>, entry_plan: &FieldPlan) -> Result<ArrayRef> {
    let mut entries = Vector::new(&DType::Utf8);
    let keys = keys_of(values, &mut entries)?;
    Keyed { entries, keys, na: values.na.as_deref().map(BitVec::from_bitslice) }.into_array(entry_plan)
}

fn of_dictionary(ChunkRows { chunk, rows, patches }: ChunkRows<'_>) -> Result<Option<Keyed>> {
    let Some(dictionary) = chunk.dictionary()?.filter(|dictionary| dictionary.len() <= rows.len()) else {
        return Ok(None);
    };
    let keys = dictionary.look_up(&Vec::from_iter(0..dictionary.len() as u32), rows, Output::Cached)?;
    let mut keyed = Keyed { entries: Vector::new(&DType::Utf8), keys, na: chunk.read_na(rows)? };
    keyed.entries.extend_rows(&dictionary.values(), &Rows::Range(0..dictionary.len()))?;
    if let Some(patches) = patches {
        patches.lay_over_na(&mut keyed.na, rows.len());
        for (&place, key) in patches.places.iter().zip(keys_of(&patches.values, &mut keyed.entries)?) {
            keyed.keys[place as usize] = key;
        }
    }
    Ok(Some(keyed))
}

/// The place of each value among `entries`, to which new ones are added. An NA has the key 0.
fn keys_of(values: &Vector<'_>, entries: &mut Vector<'static>) -> Result<Vec<u32>> {
    // The entries and then the values are numbered as one list.
    let old = entries.len as u32;
    let item = |at: u32| {
        at.checked_sub(old).map_or_else(|| entries.bytes_at(at as usize), |row| values.bytes_at(row as usize))
    };
    let mut firsts = Positions::with_capacity(entries.len);
    (0..old).for_each(|key| _ = firsts.insert(key, item));
    let (mut keys, mut new_rows) = (vec![0; values.len], Vec::new());
    for row in (0..values.len).filter(|&row| !values.is_na(row)) {
        keys[row] = match firsts.get(values.bytes_at(row), item) {
            Some(first) => first.checked_sub(old).map_or(first, |earlier| keys[earlier as usize]),
            None => {
                firsts.insert(old + row as u32, item);
                new_rows.push(row as u32);
                old + new_rows.len() as u32 - 1
            }
        };
    }
    entries.extend_rows(values, &Rows::list(&new_rows))?;
    Ok(keys)
}

impl Keyed {
    fn into_array(self, entry_plan: &FieldPlan) -> Result<ArrayRef> {
        let keys: Vec<i32> = bytemuck::cast_vec(self.keys);
        let keys = Int32Array::try_new(keys.into(), self.na.and_then(bits::validity))?;
        let entries = entry_plan.array(self.entries)?;
        // SAFETY: the key of a row that is not NA came from a table of the entries' places, or from `keys_of`.
        Ok(Arc::new(unsafe { DictionaryArray::<Int32Type>::new_unchecked(keys, entries) }))
    }
}
