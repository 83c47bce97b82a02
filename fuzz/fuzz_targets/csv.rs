//! Arbitrary bytes as CSV or JSON Lines, under any options. What is read must come back from an export in that format,
//! and lines of JSON must give what an array of them gives.

#![no_main]

use std::fs;
use std::path::Path;

use newchunk::interop::{
    DateOrder, ExportOptions, Format, ImportOptions, Input, Observer, Output, Quoting, export, import_into, read_frame,
};
use newchunk::{DType, Field, Frame, Schema, Store, Value};

const TYPES: [&str; 12] = [
    "i8",
    "f32",
    "utf8",
    "decimal(9, 2)",
    "date",
    "time(ms)",
    "timestamp(ns, Europe/Oslo)",
    "duration(s)",
    "interval",
    "complex64",
    "binary",
    "list<i32>",
];

/// Zeros leave everything to be guessed.
fn options_of([form, flags, typed]: [u8; 3]) -> ImportOptions {
    let (mut options, flag) = (ImportOptions::default(), |bit: u8| flags >> bit & 1 == 1);
    options.format = Some(if form & 1 == 0 { Format::Csv } else { Format::JsonLines });
    options.observer = Some(Observer::new(|_| Ok(())));
    let text = &mut options.text;
    text.delimiter = [None, Some(','), Some(' '), Some('\t')][usize::from(form >> 1 & 3)];
    text.quoting =
        [None, Some(Quoting::Single), Some(Quoting::Backslash), Some(Quoting::None)][usize::from(form >> 3 & 3)];
    text.header = [None, Some(true), Some(false), None][usize::from(form >> 5 & 3)];
    (text.fill_short_rows, text.skip_bad_rows) = (flag(0), flag(1));
    (text.trim, text.keep_empty_rows) = (flag(2).then_some(true), flag(3).then_some(true));
    text.decimal_mark = flag(4).then_some(',');
    text.date_order = flag(5).then(|| "dmy".parse::<DateOrder>().unwrap());
    text.na = flag(6).then(|| vec!["-".to_owned()]);
    text.comment = (form >= 128).then_some('#');
    text.skip_lines = flag(7).then_some(1);
    let dtype = usize::from(typed).checked_sub(1).and_then(|nth| TYPES.get(nth));
    text.types.extend(dtype.map(|dtype| ("n".to_owned(), dtype.parse().unwrap())));
    options
}

/// The options that leave nothing to be guessed about an export of `frame`.
fn exact_options(frame: &Frame, format: Option<Format>) -> ImportOptions {
    let mut options = ImportOptions::default();
    options.format = format;
    let text = &mut options.text;
    (text.delimiter, text.quoting, text.header) = (Some(','), Some(Quoting::Double), Some(true));
    (text.encoding, text.skip_lines, text.decimal_mark) = (Some("utf-8".to_owned()), Some(0), Some('.'));
    text.types = frame.schema().fields().iter().map(|field| (field.name().to_owned(), field.dtype().clone())).collect();
    options
}

/// As text, in which all NaNs are alike.
fn cells(frame: &Frame) -> Vec<(String, Vec<Option<String>>)> {
    let printed = |value: &Value| (!value.is_na()).then(|| value.to_string());
    let columns = frame.columns().into_iter();
    columns.map(|column| (column.name().to_owned(), column.values().unwrap().iter().map(printed).collect())).collect()
}

/// The text as one array, if each of its lines is a JSON object.
fn as_array(text: &[u8]) -> Option<String> {
    let lines = Vec::from_iter(str::from_utf8(text).ok()?.lines());
    let is_object = |line: &&str| serde_json::from_str(line).is_ok_and(|value: serde_json::Value| value.is_object());
    (lines.iter().all(is_object) && !text.contains(&b'\r')).then(|| format!("[{}]", lines.join(",")))
}

/// Appends the file to a table that may grow for it. The row that is there must stay, and a refusal must change nothing.
fn append(source: &Path, mut options: ImportOptions) {
    let store = Store::in_memory(Schema::new([Field::new("n", DType::I8)]).unwrap()).unwrap();
    let mut tx = store.begin().unwrap();
    tx.push_row(&[Value::I8(7)]).unwrap();
    options.evolve = true;
    let added = import_into(&mut tx, &[source.into()], &options).map_or(0, |imported| imported.inserted);
    let table = tx.commit().unwrap();
    assert_eq!((table.len(), table.value("n", 0).unwrap().cast(&DType::I8).unwrap()), (1 + added, Value::I8(7)));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&settings, text)) = input.split_first_chunk() else { return };
    let (folder, options) = (tempfile::tempdir().unwrap(), options_of(settings));
    let (source, copy) = (folder.path().join("source"), folder.path().join("copy"));
    fs::write(&source, text).unwrap();
    if settings[2] >= 224 {
        return append(&source, options);
    }
    let Ok(frame) = read_frame(&[Input::from(&source)], &options) else { return };
    let expected = cells(&frame);
    if frame.is_empty() {
        return;
    }
    if let Some(array) = as_array(text).filter(|_| settings == [1, 0, 0]) {
        fs::write(&source, array).unwrap();
        assert_eq!(cells(&read_frame(&[Input::Path(source)], &options).unwrap()), expected);
    }
    let mut export_options = ExportOptions::default();
    export_options.format = options.format;
    export(frame.scan(), &Output::Path(copy.clone()), &export_options).unwrap();
    let again = read_frame(&[Input::Path(copy.clone())], &exact_options(&frame, options.format));
    let exported = || String::from_utf8_lossy(&fs::read(&copy).unwrap()).into_owned();
    assert_eq!(
        cells(&again.unwrap_or_else(|error| panic!("{error} in {:?}", exported()))),
        expected,
        "{:?}",
        exported()
    );
});
