//! Record batches as DuckDB's chunks, by its own reader of Arrow, which keeps dictionaries and shares numbers.

use std::path::Path;

use newchunk::Error;
use newchunk::interop::arrow::arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use newchunk::interop::arrow::arrow_array::{Array, RecordBatch, StructArray};
use newchunk::interop::arrow::arrow_schema::{DataType, Field, Schema, UnionMode};

use crate::api::{Owned, Result, call, get};
use crate::sys;

/// The rows of one of DuckDB's vectors.
const CHUNK_ROWS: u64 = 2048;

/// Refuses by name a column that DuckDB has no type for. Its own error has no name, and may shut the database.
pub fn check_types(schema: &Schema) -> newchunk::Result<()> {
    match schema.fields().iter().find(|field| !has_type(field)) {
        None => Ok(()),
        Some(field) => {
            let (data_type, extension) = (field.data_type(), field.extension_type_name());
            let kind = extension.map_or_else(|| data_type.to_string(), |name| format!("{data_type} as {name}"));
            let message = format!("DuckDB has no type for {kind}: choose others with columns := [...]");
            Err(Error::invalid(message).in_column(field.name()))
        }
    }
}

fn has_type(field: &Field) -> bool {
    use DataType as A;
    match field.data_type() {
        data_type if assumed_type(field).is_some_and(|assumed| assumed != *data_type) => false,
        A::Float16 | A::Decimal256(..) | A::Union(_, UnionMode::Dense) => false,
        &A::Decimal128(precision, scale) => (0..=precision as i8).contains(&scale),
        A::List(item) | A::LargeList(item) | A::FixedSizeList(item, _) | A::Map(item, _) => has_type(item),
        A::Struct(fields) => fields.iter().all(|field| has_type(field)),
        // DuckDB takes a member's id for its position.
        A::Union(members, _) => {
            members.iter().enumerate().all(|(position, (id, field))| id as usize == position && has_type(field))
        }
        _ => true,
    }
}

/// DuckDB reads these extension types without a look at the type under them, and so past the end of a narrower one.
fn assumed_type(field: &Field) -> Option<DataType> {
    let parameters = field.extension_type_metadata().unwrap_or_default();
    let is_duckdbs = |name: &str| parameters.contains("DuckDB") && parameters.contains(name);
    match field.extension_type_name()? {
        "arrow.bool8" => Some(DataType::Int8),
        "arrow.uuid" => Some(DataType::FixedSizeBinary(16)),
        "arrow.opaque" if is_duckdbs("hugeint") => Some(DataType::FixedSizeBinary(16)),
        "arrow.opaque" if is_duckdbs("time_tz") => Some(DataType::FixedSizeBinary(8)),
        _ => None,
    }
}

/// Holds one batch at a time.
pub struct Importer(Owned<sys::_duckdb_v2_arrow_importer>);

impl Importer {
    /// # Safety
    /// The connection of `context` must outlive the importer.
    pub unsafe fn new(context: sys::duckdb_v2_context_handle, schema: &Schema, file: &Path) -> Result<Self> {
        let mut schema = FFI_ArrowSchema::try_from(schema).map_err(|error| Error::from(error).in_file(file))?;
        // SAFETY: both schemas are the struct of Arrow's C interface, which DuckDB only reads.
        unsafe {
            let importer = get!(duckdb_v2_arrow_importer_create(context, (&raw mut schema).cast(), CHUNK_ROWS));
            let importer = importer.map_err(|failure| Error::invalid(failure.message).in_file(file))?;
            Ok(Self(Owned::new(importer, sys::duckdb_v2_arrow_importer_destroy)))
        }
    }

    /// # Safety
    /// `result` must be that of a bind that is under way.
    pub unsafe fn declare_columns(&self, result: sys::duckdb_v2_table_function_bind_info_handle) -> Result<()> {
        // SAFETY: the names and types are borrowed from the schema, and copied before it is destroyed.
        unsafe {
            let schema = get!(duckdb_v2_arrow_importer_get_schema(self.0.handle))?;
            let schema = Owned::new(schema, sys::duckdb_v2_schema_destroy);
            for index in 0..get!(duckdb_v2_schema_get_count(schema.handle))? {
                let mut name = crate::api::text("");
                let kind = get!(duckdb_v2_schema_get_field(schema.handle, index, &mut name))?;
                call!(duckdb_v2_table_function_bind_add_result_column(result, &name, kind))?;
            }
        }
        Ok(())
    }

    /// Takes the next batch, once the last has been given out.
    ///
    /// # Safety
    /// The batch must have the importer's schema.
    pub unsafe fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
        // SAFETY: both arrays are the struct of Arrow's C interface. DuckDB marks ours as released if it takes it over.
        unsafe { call!(duckdb_v2_arrow_importer_append(self.0.handle, (&raw mut array).cast(), true, true)) }
    }

    /// Points `output` at the next rows of the batch, if it has any left.
    ///
    /// # Safety
    /// `output` must be a live chunk.
    pub unsafe fn fill(&mut self, output: sys::duckdb_v2_data_chunk_handle) -> Result<bool> {
        // SAFETY: a reference shares the buffers of its source, so they outlive our chunk.
        unsafe {
            let chunk = get!(duckdb_v2_arrow_importer_next_chunk(self.0.handle))?;
            if chunk.is_null() {
                return Ok(false);
            }
            let chunk = Owned::new(chunk, sys::duckdb_v2_data_chunk_destroy);
            for column in 0..get!(duckdb_v2_data_chunk_get_vector_count(output))? {
                let source = get!(duckdb_v2_data_chunk_get_vector(chunk.handle, column))?;
                call!(duckdb_v2_vector_reference(get!(duckdb_v2_data_chunk_get_vector(output, column))?, source))?;
            }
        }
        Ok(true)
    }
}
