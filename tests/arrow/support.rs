//! Ways in and out of a store, and a reading of Arrow arrays that shares no code with the library's.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader, StringArray,
    downcast_primitive_array, downcast_run_array,
};
use arrow_buffer::ToByteSlice;
use arrow_schema::DataType;
use newchunk::interop::arrow::{ArrowOptions, ToArrow};
use newchunk::interop::{self, ExportOptions, ImportOptions, Input};
use newchunk::{Result, Scan, Store};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

/// A folder that goes when the test ends.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.0.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A new store of the batches, opened afresh.
    pub fn store(&self, name: &str, batches: &[RecordBatch]) -> Store {
        interop::arrow::import_batches(reader(batches), self.join(name), &ImportOptions::default()).unwrap();
        Store::open(self.join(name)).unwrap()
    }

    /// Writes a Parquet file with the library's ordinary writer, a row group for each batch.
    pub fn parquet(&self, name: &str, batches: &[RecordBatch]) -> PathBuf {
        let path = self.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let properties = WriterProperties::builder().set_dictionary_page_size_limit(4 << 20).build();
        let mut writer =
            ArrowWriter::try_new(File::create(&path).unwrap(), batches[0].schema(), Some(properties)).unwrap();
        for batch in batches {
            writer.write(batch).unwrap();
            writer.flush().unwrap();
        }
        writer.close().unwrap();
        path
    }
}

pub fn reader(batches: &[RecordBatch]) -> impl RecordBatchReader + '_ {
    RecordBatchIterator::new(batches.iter().cloned().map(Ok), batches[0].schema())
}

pub fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap()
}

pub fn numbers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

pub fn texts<'a>(values: impl IntoIterator<Item = &'a str>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

pub fn arrow(scan: Scan) -> ToArrow {
    ToArrow::new(scan, &ArrowOptions::default()).unwrap()
}

pub fn read(store: &Store) -> Vec<RecordBatch> {
    arrow(store.snapshot().scan()).read_all().unwrap()
}

pub fn read_file(path: &Path) -> Result<ToArrow> {
    Ok(arrow(interop::read_frame(&[Input::from(path)], &ImportOptions::default())?.scan()))
}

pub fn export(store: &Store, path: &Path) -> Result<u64> {
    interop::export(store.snapshot().scan(), &path.into(), &ExportOptions::default())
}

/// Each row as text that shows every bit. The arrays must also pass Arrow's own full validation.
pub fn rows(batches: &[RecordBatch]) -> Vec<String> {
    let mut rows = Vec::new();
    for batch in batches {
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        rows.extend((0..batch.num_rows()).map(|row| across(batch.columns(), row)));
    }
    rows
}

fn across(columns: &[ArrayRef], row: usize) -> String {
    columns.iter().map(|column| cell(column, row)).collect::<Vec<_>>().join(" ")
}

fn cell(array: &dyn Array, row: usize) -> String {
    use DataType as A;
    let items = |items: &dyn Array| {
        format!("[{}]", (0..items.len()).map(|item| cell(items, item)).collect::<Vec<_>>().join(", "))
    };
    match array.data_type() {
        _ if array.is_null(row) || array.data_type().is_null() => "NA".into(),
        A::Boolean => array.as_boolean().value(row).to_string(),
        A::Int64 => array.as_any().downcast_ref::<Int64Array>().unwrap().value(row).to_string(),
        A::Utf8 => format!("{:?}", array.as_string::<i32>().value(row)),
        A::LargeUtf8 => format!("{:?}", array.as_string::<i64>().value(row)),
        A::Utf8View => format!("{:?}", array.as_string_view().value(row)),
        A::Binary => format!("{:?}", array.as_binary::<i32>().value(row)),
        A::LargeBinary => format!("{:?}", array.as_binary::<i64>().value(row)),
        A::BinaryView => format!("{:?}", array.as_binary_view().value(row)),
        A::FixedSizeBinary(_) => format!("{:?}", array.as_fixed_size_binary().value(row)),
        A::List(_) => items(&array.as_list::<i32>().value(row)),
        A::LargeList(_) => items(&array.as_list::<i64>().value(row)),
        A::ListView(_) => items(&array.as_list_view::<i32>().value(row)),
        A::LargeListView(_) => items(&array.as_list_view::<i64>().value(row)),
        A::FixedSizeList(..) => items(&array.as_fixed_size_list().value(row)),
        A::Map(..) => items(&array.as_map().value(row)),
        A::Struct(_) => format!("{{{}}}", across(array.as_struct().columns(), row)),
        A::Union(..) => format!("{}:{}", array.as_union().type_id(row), cell(&array.as_union().value(row), 0)),
        A::Dictionary(..) => {
            let one = array.slice(row, 1);
            cell(one.as_any_dictionary().values(), one.as_any_dictionary().normalized_keys()[0])
        }
        A::RunEndEncoded(..) => downcast_run_array! {
            array => cell(array.values(), array.get_physical_index(row)),
            _ => unreachable!(),
        },
        _ => downcast_primitive_array! {
            array => format!("{:02x?}", array.value(row).to_byte_slice()),
            other => unreachable!("{other}"),
        },
    }
}
