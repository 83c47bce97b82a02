//! A Parquet file as record batches, decoded a set of columns to a thread.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::dialects::Conversion;
use super::failure;
use super::leaves::{leaves, map_leaf_arrays};
use super::pages::{OneGroup, ParquetFile};
use super::types::Types;
use crate::interop::arrow::guarded;
use crate::interop::batch_source::BatchSource;
use crate::interop::contents::Contents;
use crate::limits::DEFAULT_CHUNK_ROWS;
use crate::threads::{Effort, try_map};
use crate::{Error, Result};

const BATCH_BYTES: u64 = 32 << 20;

pub(in crate::interop) struct ParquetReader {
    file: ParquetFile,
    schema: SchemaRef,
    shares: Vec<Share>,
    conversions: Vec<Vec<Option<Conversion>>>,
    /// Whether a date has been read for which the writer's calendar mattered.
    has_early_dates: bool,
    next_group: usize,
    rows_left_in_group: u64,
    rows_read: u64,
    rows: u64,
}

/// The columns that one task decodes.
struct Share {
    /// Ascending.
    columns: Vec<usize>,
    levels: FieldLevels,
    reader: Option<ParquetRecordBatchReader>,
}

impl ParquetReader {
    pub(in crate::interop) fn open(contents: &Contents) -> Result<Self> {
        guarded(|| {
            let file = ParquetFile::open(contents)?;
            let types = Types::of(&file)?;
            let shares = shares(&file, &types)?;
            // The row groups are trusted over the total in the footer, which some writers leave at 0.
            let rows = file.footer.row_groups().iter().map(rows_of).fold(0, u64::saturating_add);
            let schema = Arc::new(types.meant);
            Ok(Self {
                file,
                schema,
                shares,
                conversions: types.conversions,
                has_early_dates: false,
                next_group: 0,
                rows_left_in_group: 0,
                rows_read: 0,
                rows,
            })
        })
    }

    /// Moves on to the next row group that has rows, if there is one.
    fn start_group(&mut self) -> Result<bool> {
        let groups = self.file.footer.row_groups();
        let Some(index) = (self.next_group..groups.len()).find(|index| groups[*index].num_rows() != 0) else {
            return Ok(false);
        };
        let (group, batch_rows) = (OneGroup(&self.file, index), batch_rows(&groups[index]));
        for share in &mut self.shares {
            let reader = ParquetRecordBatchReader::try_new_with_row_groups(&share.levels, &group, batch_rows, None);
            share.reader = Some(reader.map_err(failure)?);
        }
        (self.next_group, self.rows_left_in_group) = (index + 1, rows_of(&groups[index]));
        Ok(true)
    }

    fn decode(&mut self) -> Result<RecordBatch> {
        let schema = &self.schema;
        let decode = |share: &mut Share| {
            let batch = guarded(|| Ok(share.reader.as_mut().and_then(Iterator::next).transpose()?));
            let batch = batch.and_then(|batch| batch.ok_or_else(|| Error::corrupt("a row group ends early")));
            let batch = batch.map_err(|error| match share.columns[..] {
                [only] => error.in_column(schema.field(only).name()),
                _ => error,
            })?;
            Ok(share.columns.iter().copied().zip(batch.into_parts().1).collect())
        };
        let decoded: Vec<Vec<(usize, ArrayRef)>> = try_map(self.shares.iter_mut(), Effort::Large, &decode)?;
        let mut arrays = decoded.concat();
        arrays.sort_unstable_by_key(|(column, _)| *column);
        for ((_, array), conversions) in arrays.iter_mut().zip(&self.conversions) {
            if conversions.iter().any(Option::is_some) {
                let mut conversions = conversions.iter();
                *array = map_leaf_arrays(array.clone(), &mut |leaf| {
                    let Some(Some(conversion)) = conversions.next() else { return Ok(leaf) };
                    let (converted, is_early) = conversion.apply(leaf)?;
                    self.has_early_dates |= is_early;
                    Ok(converted)
                })?;
            }
        }
        let fields: Vec<Field> =
            arrays.iter().map(|(_, array)| Field::new("", array.data_type().clone(), true)).collect();
        let batch =
            RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays.into_iter().map(|(_, array)| array).collect());
        batch.map_err(|_| Error::corrupt("the columns of a row group differ in length"))
    }
}

impl BatchSource for ParquetReader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.shares.is_empty() || (self.rows_left_in_group == 0 && !guarded(|| self.start_group())?) {
            return Ok(None);
        }
        let batch = self.decode().map_err(|error| self.file.cause_of(error))?;
        let left = self.rows_left_in_group.checked_sub(batch.num_rows() as u64);
        self.rows_left_in_group = left.ok_or_else(|| Error::corrupt("a row group has more rows than it says"))?;
        self.rows_read += batch.num_rows() as u64;
        Ok(Some(batch))
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.rows_read as f64 / self.rows.max(1) as f64)
    }

    fn notices(&self) -> Vec<String> {
        let unreadable = |key| format!("left out the metadata {key:?}, which is not UTF-8");
        let mut notices: Vec<_> = self.file.unreadable_keys.iter().map(unreadable).collect();
        if self.has_early_dates {
            let notice = "converted from the Julian calendar of old Spark; \
                 timestamps before 1900 may differ from Spark's by the local mean time of their zone";
            notices.push(notice.to_owned());
        }
        notices
    }
}

fn rows_of(group: &RowGroupMetaData) -> u64 {
    group.num_rows().unsigned_abs()
}

/// Deals the columns out, the largest first. Setting up a share walks the whole schema, so there are only a few.
fn shares(file: &ParquetFile, types: &Types) -> Result<Vec<Share>> {
    let mut end = 0;
    let leaf_ranges: Vec<_> = types
        .decoded
        .chunks(1)
        .map(|field| {
            let start = end;
            end += leaves(field).len();
            start..end
        })
        .collect();
    let size = |column: usize| {
        let chunks =
            file.footer.row_groups().iter().take(1).flat_map(|group| &group.columns()[leaf_ranges[column].clone()]);
        chunks.map(decoded_bytes).fold(0, u64::saturating_add)
    };
    let mut by_size: Vec<usize> = (0..leaf_ranges.len()).collect();
    by_size.sort_by_cached_key(|column| Reverse(size(*column)));
    let count = by_size.len().min((4 * rayon::current_num_threads()).max(32));
    let share = |first: usize| {
        let mut columns: Vec<usize> = by_size[first..].iter().step_by(count).copied().collect();
        columns.sort_unstable();
        let mask =
            ProjectionMask::leaves(&types.parquet, columns.iter().flat_map(|column| leaf_ranges[*column].clone()));
        let levels = parquet_to_arrow_field_levels(&types.parquet, mask, Some(&types.decoded)).map_err(failure)?;
        Ok(Share { columns, levels, reader: None })
    };
    (0..count).map(share).collect()
}

fn decoded_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let width = match chunk.column_type() {
        Physical::BOOLEAN => 1,
        Physical::INT32 | Physical::FLOAT => 4,
        Physical::INT64 | Physical::INT96 | Physical::DOUBLE => 8,
        Physical::BYTE_ARRAY => 16,
        Physical::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length().unsigned_abs().into(),
    };
    chunk.num_values().unsigned_abs().saturating_mul(width).max(chunk.uncompressed_size().unsigned_abs())
}

/// A power of two, so that batches line up with row groups.
fn batch_rows(group: &RowGroupMetaData) -> usize {
    let bytes = group.columns().iter().map(decoded_bytes).fold(1, u64::saturating_add);
    let fitting = (BATCH_BYTES / bytes.div_ceil(rows_of(group))).clamp(1, DEFAULT_CHUNK_ROWS as u64);
    (1 << fitting.ilog2()).min(rows_of(group)) as usize
}
