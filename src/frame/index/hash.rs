//! The hash of stored indexes. docs/format.md fixes it.

use twox_hash::XxHash3_64;

use crate::DType;
use crate::Result;
use crate::vector::Vector;

/// Continues the hash of a row's earlier columns, or 0, with the stored bytes of a value or the text of a label.
#[inline]
pub(crate) fn hash_part(earlier: u64, dtype: &DType, bytes: &[u8]) -> u64 {
    let bytes = match bytes {
        [low @ .., 0x80] if dtype.is_float() && low.iter().all(|&byte| byte == 0) => &[0; 8][..bytes.len()],
        _ => bytes,
    };
    XxHash3_64::oneshot_with_seed(earlier, bytes)
}

/// The part of a hash that an index uses.
pub(crate) fn short(hash: u64) -> u32 {
    (hash >> 32) as u32
}

/// The hash of each row of some flat vectors, unless it has an NA. Categoricals must have their labels.
pub(crate) fn hashes_of<'a>(columns: impl IntoIterator<Item = &'a Vector<'static>>) -> Result<Vec<Option<u32>>> {
    let mut hashes = Vec::new();
    for vector in columns {
        hashes.resize(vector.len, Some(0));
        let values = if vector.labels.is_some() { vector.cast(&DType::Utf8)? } else { vector.view() };
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = hash.zip(values.stored(row)).map(|(earlier, bytes)| hash_part(earlier, &values.dtype, bytes));
        }
    }
    Ok(hashes.into_iter().map(|hash| hash.map(short)).collect())
}
