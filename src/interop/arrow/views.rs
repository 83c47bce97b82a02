//! Text and bytes as Arrow views: 16 bytes a row that hold a short value or point at a long one.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;

use super::bits;
use crate::chunk::{Chunk, FlatData, Rows};
use crate::{DType, Error, Result};

/// The longest value that lies in its view.
const INLINE: usize = 12;

/// By length, the bytes of a view that come from the start of the value. Every long value gives four.
const PREFIX_MASKS: [u128; INLINE + 2] = {
    let mut masks = [(u32::MAX as u128) << 32; INLINE + 2];
    let mut len = 0;
    while len <= INLINE {
        masks[len] = ((1 << (8 * len)) - 1) << 32;
        len += 1;
    }
    masks
};

/// The view of each value, with `data` as buffer 0, and whether any of them points into it.
fn views_over(offsets: &[u32], data: &[u8]) -> (Vec<u128>, bool) {
    let mut longest = 0;
    let view = |ends: &[u32]| {
        let (start, len) = (ends[0], ends[1] - ends[0]);
        let rest = &data[start as usize..];
        let head = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        let pointer = if len as usize > INLINE { start } else { 0 };
        longest = longest.max(len);
        let prefix = (u128::from_le_bytes(head) << 32) & PREFIX_MASKS[(len as usize).min(INLINE + 1)];
        u128::from(len) | prefix | u128::from(pointer) << 96
    };
    (offsets.windows(2).map(view).collect(), longest as usize > INLINE)
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; 16] {
    let mut head = [0; 16];
    head[..bytes.len()].copy_from_slice(bytes);
    head
}

/// Views of decoded values.
///
/// # Safety
/// As for [`bytes`](super::flat::bytes).
pub(super) unsafe fn of_values(
    data_type: &DataType,
    offsets: &[u32],
    data: Vec<u8>,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let (views, points) = views_over(offsets, &data);
    // SAFETY: each view is of one of the caller's values, in `data`.
    unsafe { array(data_type, views, points.then(|| Buffer::from_vec(data)), nulls) }
}

/// Views of a dictionary-coded chunk, which are copies of its entries' views: no text is copied for a row.
///
/// Gives `None` for another chunk, and where so few rows are read that decoding them is quicker.
pub(super) fn of_dictionary(data_type: &DataType, chunk: &Chunk, rows: &Rows<'_>) -> Result<Option<ArrayRef>> {
    /// Rows whose codes are decoded at once, so that they are still in the cache when they are used.
    const STEP: usize = 4096;
    const FEWEST_ROWS: usize = 256;
    if rows.len() < FEWEST_ROWS || (*data_type == DataType::Utf8View && *chunk.dtype() != DType::Utf8) {
        return Ok(None);
    }
    let Some(dictionary) = chunk.dictionary()? else { return Ok(None) };
    let FlatData::Bytes { offsets, data } = dictionary.values().data else { return Ok(None) };
    if offsets.len() < 2 || offsets.len() > rows.len() {
        return Ok(None);
    }
    let (entries, points) = views_over(offsets, data);
    let mut views = Vec::with_capacity(rows.len());
    let step = STEP.next_multiple_of(chunk.decode_step());
    let mut codes = vec![0; step.min(rows.len())];
    while views.len() < rows.len() {
        let part = views.len()..rows.len().min(views.len() + step);
        let codes = &mut codes[..part.len()];
        let part = match rows {
            Rows::Range(range) => Rows::Range(range.start + part.start..range.start + part.end),
            Rows::List(list) => Rows::List(&list[part]),
        };
        dictionary.read_codes(&part, codes)?;
        let last = entries.len() - 1;
        views.extend(codes.iter().map(|code| entries[(*code as usize).min(last)]));
    }
    Error::check_limit("the number of bytes in a dictionary", data.len(), i32::MAX)?;
    let nulls = chunk.read_na(rows)?.and_then(bits::validity);
    // SAFETY: each view is of an entry, in a copy of `data`. A chunk of text checks that its entries are UTF-8.
    Ok(Some(unsafe { array(data_type, views, points.then(|| Buffer::from_slice_ref(data)), nulls) }))
}

/// # Safety
/// Each view must be well formed, lie inside `data` and, for a text type, be of UTF-8.
unsafe fn array(data_type: &DataType, views: Vec<u128>, data: Option<Buffer>, nulls: Option<NullBuffer>) -> ArrayRef {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == views.len()));
    let buffers = data.into_iter().collect();
    // SAFETY: the mask has one bit for each view, and the caller promises the rest of what `try_new` would check.
    unsafe {
        match data_type {
            DataType::Utf8View => Arc::new(StringViewArray::new_unchecked(views.into(), buffers, nulls)),
            _ => Arc::new(BinaryViewArray::new_unchecked(views.into(), buffers, nulls)),
        }
    }
}
