//! Record batches as a Parquet file, encoded a column to a thread.

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{self, ConvertedType, LogicalType, ZstdLevel};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::failure;
use super::leaves::{Annotation, annotated, leaves};
use super::types::JSON_EXTENSION;
use crate::interop::Compression;
use crate::interop::arrow::{PACKED_INTERVAL_WIDTH, STAND_IN_KEY, UUID_EXTENSION};

/// A row group is held in memory, encoded, until it reaches either of these.
const GROUP_ROWS: usize = 1 << 20;
const GROUP_BYTES: usize = 64 << 20;

/// The default compression is zstd.
pub(in crate::interop) fn write(
    out: &mut (dyn Write + Send),
    compression: Option<Compression>,
    schema: &SchemaRef,
    batches: &mut dyn Iterator<Item = crate::Result<RecordBatch>>,
) -> crate::Result<()> {
    let options = options(schema, compression.unwrap_or(Compression::Zstd)).map_err(failure)?;
    let writer = ArrowWriter::try_new_with_options(out, schema.clone(), options);
    let (mut file, factory) = writer.and_then(ArrowWriter::into_serialized_writer).map_err(failure)?;
    let (mut columns, mut rows) = (Vec::new(), 0);
    for batch in batches {
        let batch = batch?;
        if rows == 0 {
            columns = factory.create_column_writers(file.flushed_row_groups().len()).map_err(failure)?;
        }
        encode(&mut columns, &batch).map_err(failure)?;
        rows += batch.num_rows();
        if rows >= GROUP_ROWS || columns.iter().map(ArrowColumnWriter::memory_size).sum::<usize>() >= GROUP_BYTES {
            finish_group(&mut file, std::mem::take(&mut columns)).map_err(failure)?;
            rows = 0;
        }
    }
    if rows > 0 {
        finish_group(&mut file, columns).map_err(failure)?;
    }
    file.close().map(drop).map_err(failure)
}

fn options(schema: &SchemaRef, compression: Compression) -> Result<ArrowWriterOptions> {
    let compression = match compression {
        Compression::None => basic::Compression::UNCOMPRESSED,
        Compression::Snappy => basic::Compression::SNAPPY,
        Compression::Gzip => basic::Compression::GZIP(Default::default()),
        Compression::Brotli => basic::Compression::BROTLI(Default::default()),
        Compression::Lz4 => basic::Compression::LZ4_RAW,
        Compression::Zstd => basic::Compression::ZSTD(ZstdLevel::try_new(3)?),
    };
    let metadata = schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
    let properties = WriterProperties::builder().set_compression(compression).set_key_value_metadata(Some(metadata));
    // Coercion gives the parts of lists and maps the names that the format prescribes.
    let plain = ArrowSchemaConverter::new().with_coerce_types(true).convert(schema)?;
    let leaves = leaves(schema.fields());
    let parquet = annotated(&plain, &|leaf| leaves.get(leaf).and_then(annotation))?;
    Ok(ArrowWriterOptions::new().with_properties(properties.build()).with_parquet_schema(parquet))
}

/// What tells a reader that ignores the Arrow schema that a leaf is more than bytes.
fn annotation(leaf: &Field) -> Option<Annotation> {
    match (leaf.data_type(), leaf.extension_type_name()) {
        (DataType::FixedSizeBinary(16), Some(UUID_EXTENSION)) => Some((Some(LogicalType::Uuid), ConvertedType::NONE)),
        (text, Some(JSON_EXTENSION)) if text.is_string() => Some((Some(LogicalType::Json), ConvertedType::JSON)),
        (DataType::FixedSizeBinary(PACKED_INTERVAL_WIDTH), _) if leaf.metadata().contains_key(STAND_IN_KEY) => {
            Some((None, ConvertedType::INTERVAL))
        }
        _ => None,
    }
}

fn encode(columns: &mut [ArrowColumnWriter], batch: &RecordBatch) -> Result<()> {
    let arrays = batch.schema_ref().fields().par_iter().zip(batch.columns());
    let leaves = arrays.map(|(field, array)| compute_leaves(field, array)).collect::<Result<Vec<_>>>()?;
    let leaves: Vec<_> = leaves.into_iter().flatten().collect();
    columns.par_iter_mut().zip(leaves).with_max_len(1).try_for_each(|(column, leaf)| column.write(&leaf))
}

fn finish_group(file: &mut SerializedFileWriter<impl Write + Send>, columns: Vec<ArrowColumnWriter>) -> Result<()> {
    let chunks = columns.into_par_iter().map(ArrowColumnWriter::close).collect::<Result<Vec<_>>>()?;
    let mut group = file.next_row_group()?;
    chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
    group.close().map(drop)
}
