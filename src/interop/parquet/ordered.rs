//! A column chunk whose dictionary page is an ordered column's labels, as they are.
//!
//! Readers take the order of such a column from that page. The library would list the labels in the order in which it
//! met them, and so turn `low < medium < high` into something else.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::types::wire::put_varint;

pub(super) fn is_ordered_text(field: &Field) -> bool {
    let is_text = matches!(field.data_type(), DataType::Dictionary(_, labels) if labels.is_string());
    is_text && field.dict_is_ordered() == Some(true)
}

/// Encodes dictionary arrays that share one dictionary, a page for each. Packed codes are left uncompressed.
pub(super) fn column_chunk(column: ColumnDescPtr, arrays: &[ArrayRef]) -> Result<(Bytes, ColumnCloseResult)> {
    let labels = arrays.first().ok_or_else(|| ParquetError::General("no rows".into()))?.as_any_dictionary().values();
    let mut sink = TrackedWrite::new(Vec::new());
    let mut pages = SerializedPageWriter::new(&mut sink);
    let mut write = |page: Page| {
        let size = page.buffer().len();
        pages.write_page(CompressedPage::new(page, size))
    };
    let (buf, num_values) = (plain(labels).into(), labels.len() as u32);
    let first_data_page =
        write(Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false })?.bytes_written;
    for array in arrays {
        write(Page::DataPage {
            buf: data_page(array, column.max_def_level() > 0).into(),
            num_values: array.len() as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
    }
    let (bytes, rows) = (sink.into_inner()?, arrays.iter().map(|array| array.len() as u64).sum::<u64>());
    let metadata = ColumnChunkMetaData::builder(column)
        .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64)
        .set_dictionary_page_offset(Some(0))
        .set_data_page_offset(first_data_page as i64)
        .build()?;
    let (bytes_written, bloom_filter, column_index, offset_index) = (bytes.len() as u64, None, None, None);
    let close =
        ColumnCloseResult { bytes_written, rows_written: rows, metadata, bloom_filter, column_index, offset_index };
    Ok((bytes.into(), close))
}

fn plain(labels: &dyn Array) -> Vec<u8> {
    let mut page = Vec::new();
    for index in 0..labels.len() {
        let label = match labels.data_type() {
            DataType::LargeUtf8 => labels.as_string::<i64>().value(index),
            DataType::Utf8View => labels.as_string_view().value(index),
            _ => labels.as_string::<i32>().value(index),
        };
        page.extend((label.len() as u32).to_le_bytes());
        page.extend_from_slice(label.as_bytes());
    }
    page
}

/// Which rows are present, if any may be missing, and then the codes of those.
fn data_page(array: &dyn Array, is_optional: bool) -> Vec<u8> {
    let mut page = Vec::new();
    let present = array.nulls().map_or_else(|| BooleanBuffer::new_set(array.len()), |nulls| nulls.inner().clone());
    if is_optional {
        let levels = bit_packed(&present.iter().map(usize::from).collect::<Vec<_>>(), 1);
        page.extend((levels.len() as u32).to_le_bytes());
        page.extend(levels);
    }
    let dictionary = array.as_any_dictionary();
    let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
    let width = dictionary.values().len().max(2).next_power_of_two().ilog2();
    page.push(width as u8);
    page.extend(bit_packed(&present.set_indices().map(|row| keys[row]).collect::<Vec<_>>(), width));
    page
}

/// The bit-packed runs of Parquet's hybrid encoding, no longer than other writers make them.
fn bit_packed(values: &[usize], width: u32) -> Vec<u8> {
    const LONGEST_RUN: usize = 63 * 8;
    let mut out = Vec::new();
    for run in values.chunks(LONGEST_RUN) {
        put_varint(&mut out, (run.len().div_ceil(8) as u64) << 1 | 1);
        let (mut pending, mut bits) = (0u64, 0);
        for index in 0..run.len().next_multiple_of(8) {
            pending |= run.get(index).map_or(0, |value| *value as u64) << bits;
            bits += width;
            while bits >= 8 {
                out.push(pending as u8);
                (pending, bits) = (pending >> 8, bits - 8);
            }
        }
    }
    out
}
