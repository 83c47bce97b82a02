//! Arbitrary bytes as a Parquet or Arrow IPC file, as other programs' descriptions of a table, or as folders that hold
//! the values of a column. What is read must go out as valid Arrow, and come back from that.

#![no_main]

use std::collections::HashMap;
use std::sync::Arc;
use std::{fs, panic};

use newchunk::interop::arrow::arrow_array::types::Int8Type;
use newchunk::interop::arrow::arrow_array::{ArrayRef, DictionaryArray, Int64Array, RecordBatch};
use newchunk::interop::arrow::arrow_schema::{Field as ArrowField, Schema as ArrowSchema};
use newchunk::interop::arrow::{ArrowOptions, ToArrow, frame_from_batches};
use newchunk::interop::{Format, ImportOptions, Observer, read_frame};
use newchunk::{CompressOptions, DType, Field, Frame, Result, Store, Value};
use newchunk_fuzz::reads::{FEW, cells};

/// The Arrow libraries panic on some malformed files, and the product turns that into an error. So such a panic is a
/// finding only if it gets out. One in our own code, whose paths are relative, always is.
fn let_libraries_panic() {
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if place.file().starts_with('/') => eprintln!("{panic}"),
        _ => abort(panic),
    }));
}

fn read_file(name: &str, bytes: &[u8], format: Option<Format>) -> Result<Frame> {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), ImportOptions::default());
    (options.format, options.observer) = (format, Some(Observer::new(|_| Ok(()))));
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap())?;
    fs::write(path, bytes)?;
    read_frame(&[folder.path().into()], &options)
}

/// Sends a table out and takes it in again.
fn through_arrow(table: &Frame) -> Frame {
    let out = ToArrow::new(table.scan(), &ArrowOptions::default()).unwrap();
    let batches = out.read_all().unwrap();
    batches.iter().flat_map(RecordBatch::columns).for_each(|array| array.to_data().validate_full().unwrap());
    let again = frame_from_batches(out.schema(), &batches, &CompressOptions::default()).unwrap();
    assert!(cells(&again).unwrap().starts_with(&cells(table).unwrap()));
    again
}

fn file(bytes: &[u8], format: Format) -> Result<()> {
    let table = read_file("table", bytes, Some(format))?;
    if table.len() <= FEW {
        through_arrow(&table);
    }
    Ok(())
}

/// Each line is a key, a tab and a value: of the schema, or of a column if it starts with the column's name and a tab.
fn descriptions(text: &str, edit: u8) -> Result<()> {
    let metadata = |prefix: &str| {
        let entries = text.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once('\t'));
        HashMap::<String, String>::from_iter(entries.map(|(key, value)| (key.into(), value.into())))
    };
    let numbers = [Some(i64::MAX), None, Some(5)];
    let arrays: Vec<ArrayRef> = vec![
        Arc::new(Int64Array::from_iter(numbers)),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["b", "a", "b"])),
    ];
    let fields = ["n", "s"].iter().zip(&arrays).map(|(name, array)| {
        ArrowField::new(*name, array.data_type().clone(), true).with_metadata(metadata(&format!("{name}\t")))
    });
    let schema = Arc::new(ArrowSchema::new_with_metadata(Vec::from_iter(fields), metadata("")));
    let batch = RecordBatch::try_new(schema.clone(), arrays).unwrap();
    let table = frame_from_batches(&schema, &[batch], &CompressOptions::default())?;
    assert_eq!(table.column("n").unwrap().to_vec::<i64>().unwrap(), numbers);

    let store = Store::in_memory(table.schema().clone()).unwrap();
    let mut tx = store.begin().unwrap();
    tx.append(&table).unwrap();
    match edit % 8 {
        0 => tx.rename_column("n", "7"),
        1 => tx.cast_column("s", DType::Utf8),
        2 => tx.drop_column("n").and_then(|()| tx.add_filled_column(Field::new("n", DType::F32), Value::Na)),
        3 => tx.set("s", 0, "new"),
        4 => tx.delete(&[0]).map(drop),
        _ => Ok(()),
    }?;
    through_arrow(&through_arrow(tx.commit().unwrap().table()));
    Ok(())
}

/// The name of a folder, which gives a column if it is a key and a value.
fn folder(name: &str) -> Result<()> {
    let table = read_file(&format!("k{}/table.csv", name.replace('/', "%2F")), b"n\n7\n", None)?;
    assert_eq!(through_arrow(&table).len(), 1);
    Ok(())
}

libfuzzer_sys::fuzz_target!(init: let_libraries_panic(), |input: &[u8]| {
    let _ = match input {
        [b'P', b'A', b'R', ..] => file(input, Format::Parquet),
        [b'A', b'R', b'R', ..] => file(input, Format::ArrowFile),
        [0xff, ..] => file(input, Format::ArrowStream),
        [b'/', name @ ..] => folder(&String::from_utf8_lossy(name)),
        [edit, text @ ..] => descriptions(&String::from_utf8_lossy(text), *edit),
        [] => Ok(()),
    };
});
