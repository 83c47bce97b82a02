//! Several inputs as one table, and what an import does to a store.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow_array::{Float64Array, Int32Array, NullArray, RecordBatchIterator};
use arrow_schema::ArrowError;
use newchunk::interop::arrow::{import_batches, write_batches};
use newchunk::interop::{Event, Format, ImportMode, ImportOptions, Input, Observer, import};
use newchunk::{Error, Preset, Result, Store, StoreOptions};

use crate::support::{Folder, export, numbers, read, reader, rows, table, texts};

fn run(inputs: &[&PathBuf], folder: &Folder, configure: impl FnOnce(&mut ImportOptions)) -> Result<Vec<String>> {
    let mut options = ImportOptions::default();
    configure(&mut options);
    import(&inputs.iter().map(Input::from).collect::<Vec<_>>(), folder.join("out.nck"), &options)?;
    Ok(rows(&read(&Store::open(folder.join("out.nck"))?)))
}

fn mode(mode: ImportMode) -> impl FnOnce(&mut ImportOptions) {
    |options| options.mode = mode
}

#[test]
fn files_of_any_format_join_by_column_name_in_the_wider_type() {
    let folder = Folder::new();
    let narrow = table([("n", Arc::new(Int32Array::from(vec![1]))), ("s", Arc::new(NullArray::new(1)))]);
    let first = folder.parquet("a.parquet", &[narrow]);
    export(
        &folder.store("b.nck", &[table([("s", texts(["b"])), ("n", numbers([1 << 40]))])]),
        &folder.join("b.arrows"),
    )
    .unwrap();
    folder.store("c.nck", &[table([("n", numbers([3])), ("extra", numbers([30]))])]);
    let joined = run(&[&first, &folder.join("b.arrows"), &folder.join("c.nck"), &first], &folder, |_| {});
    assert_eq!(joined.unwrap(), ["1 NA NA", r#"1099511627776 "b" NA"#, "3 NA 30", "1 NA NA"]);
}

#[test]
fn the_content_decides_the_format_before_the_name() {
    let folder = Folder::new();
    let disguised = folder.parquet("table.csv", &[table([("n", numbers([1]))])]);
    assert_eq!(Format::of_file(&disguised).unwrap(), Format::Parquet);
    for (name, content, format) in [
        ("a", "PAR1,PAR2\n1,2\n", Format::Csv),
        ("b.txt", " {\"a\": 1}\n", Format::JsonLines),
        ("c.TSV.gz", "", Format::Tsv),
    ] {
        fs::write(folder.join(name), content).unwrap();
        assert_eq!(Format::of_file(&folder.join(name)).unwrap(), format, "{name}");
    }
}

#[test]
fn a_folder_is_one_table_with_the_columns_in_its_folders_names() {
    let folder = Folder::new();
    let parts = [
        "year=9/city=S%C3%A3o%2FPaulo/part-2",
        "year=9/city=S%C3%A3o%2FPaulo/part-10",
        "year=10/city=007/p",
        "year=__HIVE_DEFAULT_PARTITION__/city=x/p",
    ];
    for (name, n) in parts.into_iter().zip(0..) {
        folder.parquet(&format!("data/{name}"), &[table([("n", numbers([n]))])]);
    }
    for name in ["_SUCCESS", ".part-2.crc", "README.md"] {
        fs::write(folder.join("data").join(name), "not a table").unwrap();
    }
    let notices = Arc::new(Mutex::new(Vec::new()));
    let seen = notices.clone();
    let observer = Observer::new(move |event| {
        if let Event::Notice(notice) = event {
            seen.lock().unwrap().push(notice.to_owned());
        }
        Ok(())
    });
    let got = run(&[&folder.join("data")], &folder, |options| options.observer = Some(observer)).unwrap();
    assert_eq!(got, [r#"0 9 "São/Paulo""#, r#"1 9 "São/Paulo""#, r#"2 10 "007""#, r#"3 NA "x""#]);
    assert!(matches!(&notices.lock().unwrap()[..], [only] if only.contains("README.md")));
    assert_eq!(Store::open(folder.join("out.nck")).unwrap().snapshot().group_boundaries(), [0, 4]);
}

#[test]
fn a_folder_gives_neither_its_descriptions_nor_the_store_that_is_being_written() {
    let folder = Folder::new();
    folder.parquet("part.parquet", &[table([("n", numbers([1]))])]);
    fs::write(folder.join("info.json"), r#"{"rows": 1}"#).unwrap();
    for _ in 0..2 {
        assert_eq!(run(&[&folder.join("")], &folder, mode(ImportMode::Overwrite)).unwrap(), ["1"]);
    }
    fs::create_dir(folder.join("_delta_log")).unwrap();
    assert!(matches!(run(&[&folder.join("")], &folder, mode(ImportMode::Overwrite)), Err(Error::Unsupported { .. })));
}

#[test]
fn a_batch_that_claims_endless_rows_is_refused() {
    let endless = [table([("nothing", Arc::new(NullArray::new(usize::MAX / 4)))])];
    let refused = import_batches(reader(&endless), Folder::new().join("t.nck"), &ImportOptions::default());
    assert!(matches!(refused, Err(Error::Limit { .. })));
}

#[test]
fn stores_join_without_being_encoded_again() {
    let folder = Folder::new();
    let mut small = ImportOptions::default();
    small.store = StoreOptions::new().preset(Preset::Small);
    let skewed = [table([(
        "n",
        numbers((0..40_000i64).map(|n| 1 << ((n * n * 2_654_435_761) >> 20).trailing_zeros().min(40))),
    )])];
    import_batches(reader(&skewed), folder.join("a.nck"), &small).unwrap();
    run(&[&folder.join("a.nck"), &folder.join("a.nck")], &folder, |_| {}).unwrap();
    let bytes = |store: Store| store.snapshot().column("n").unwrap().byte_len().unwrap();
    let [part, joined] = ["a.nck", "out.nck"].map(|name| bytes(Store::open(folder.join(name)).unwrap()));
    assert_eq!(joined, 2 * part);
    assert_ne!(bytes(folder.store("fast.nck", &skewed)), part);
}

#[test]
fn each_mode_does_what_it_says() {
    let folder = Folder::new();
    let old = folder.parquet("old.parquet", &[table([("id", numbers([2, 1])), ("s", texts(["b", "a"]))])]);
    let new = folder.parquet("new.parquet", &[table([("s", texts(["C", "B"])), ("id", numbers([3, 2]))])]);
    let sorted = |options: &mut ImportOptions| options.sort_by = vec!["id".into()];
    assert_eq!(run(&[&old], &folder, sorted).unwrap(), [r#"1 "a""#, r#"2 "b""#]);
    assert!(matches!(run(&[&new], &folder, |_| {}), Err(Error::AlreadyExists { .. })));
    assert_eq!(
        run(&[&new], &folder, mode(ImportMode::Upsert(vec!["id".into()]))).unwrap(),
        [r#"1 "a""#, r#"2 "B""#, r#"3 "C""#]
    );
    assert_eq!(run(&[&old], &folder, mode(ImportMode::Append)).unwrap()[3..], [r#"2 "b""#, r#"1 "a""#]);
    assert_eq!(run(&[&old], &folder, mode(ImportMode::Overwrite)).unwrap(), [r#"2 "b""#, r#"1 "a""#]);
    assert_eq!(folder.names(), ["new.parquet", "old.parquet", "out.nck"]);
}

#[test]
fn an_append_that_would_lose_a_value_commits_nothing() {
    let folder = Folder::new();
    let whole = folder.parquet("whole.parquet", &[table([("n", numbers([1]))])]);
    let halves = folder.parquet("halves.parquet", &[table([("n", Arc::new(Float64Array::from(vec![2.0, 2.5])))])]);
    run(&[&whole], &folder, |_| {}).unwrap();
    let error = run(&[&whole, &halves], &folder, mode(ImportMode::Append)).unwrap_err();
    assert!(matches!(error, Error::Lossy { .. }) && error.place().column() == Some("n"), "{error}");
    assert_eq!(rows(&read(&Store::open(folder.join("out.nck")).unwrap())), ["1"]);
}

#[test]
fn a_refused_value_is_named_by_its_row_in_its_own_file() {
    let folder = Folder::new();
    let floats = folder.parquet("floats.parquet", &[table([("n", Arc::new(Float64Array::from(vec![0.5; 3])))])]);
    let integers = folder.parquet("integers.parquet", &[table([("n", numbers([1, (1 << 60) + 1]))])]);
    let error = run(&[&floats, &integers], &folder, |_| {}).unwrap_err();
    assert_eq!((error.place().file(), error.place().row()), (Some(&*integers), Some(1)), "{error}");
}

#[test]
fn a_reader_that_fails_late_changes_nothing() {
    let folder = Folder::new();
    let batch = table([("n", numbers(std::iter::repeat_n(7, 1 << 20)))]);
    let failing = || {
        let batches = std::iter::repeat_n(batch.clone(), 12)
            .map(Ok)
            .chain([Err(ArrowError::ComputeError("lost the link".into()))]);
        RecordBatchIterator::new(batches, batch.schema())
    };
    let error = import_batches(failing(), folder.join("t.nck"), &ImportOptions::default()).unwrap_err();
    assert!(error.to_string().contains("lost the link"), "{error}");
    assert!(folder.names().is_empty());

    let mut tx = folder.store("t.nck", &[batch.slice(0, 1)]).begin().unwrap();
    assert!(write_batches(&mut tx, failing(), &[]).is_err());
    assert_eq!(tx.commit().unwrap().len(), 1);
}

#[test]
fn progress_rises_to_the_whole_and_can_stop_the_import() {
    let folder = Folder::new();
    let file = folder.parquet("t.parquet", &[table([("n", numbers(0..10))]), table([("n", numbers(0..10))])]);
    let stop = Observer::new(|event| {
        if matches!(event, Event::Progress { rows: 30.., .. }) { Err(Error::cancelled()) } else { Ok(()) }
    });
    assert!(matches!(
        run(&[&file, &file], &folder, |options| options.observer = Some(stop)),
        Err(Error::Cancelled { .. })
    ));
    assert_eq!(folder.names(), ["t.parquet"]);

    let steps = Arc::new(Mutex::new(Vec::new()));
    let seen = steps.clone();
    let watch = Observer::new(move |event| {
        if let Event::Progress { rows, fraction, .. } = event {
            seen.lock().unwrap().push((rows, fraction.unwrap()));
        }
        Ok(())
    });
    run(&[&file, &file], &folder, |options| options.observer = Some(watch)).unwrap();
    let mut steps = steps.lock().unwrap();
    steps.dedup();
    assert_eq!(*steps, [(10, 0.25), (20, 0.5), (30, 0.75), (40, 1.0)]);
}

#[test]
fn a_missing_file_and_an_empty_folder_are_named() {
    let folder = Folder::new();
    fs::create_dir(folder.join("empty")).unwrap();
    for input in [folder.join("missing.parquet"), folder.join("empty")] {
        assert_eq!(run(&[&input], &folder, |_| {}).unwrap_err().place().file(), Some(&*input));
    }
}

#[test]
fn a_value_that_does_not_fit_the_store_is_traced_to_its_file_and_row() {
    let folder = Folder::new();
    folder.store("out.nck", &[table([("id", numbers([5, 70_000])), ("n", Arc::new(Int32Array::from(vec![0, 0])))])]);
    let file = |name, ids: std::ops::Range<i64>, bad: i64| {
        let values = numbers(ids.clone().map(|id| if id == bad { 1 << 40 } else { 1 }));
        folder.parquet(name, &[table([("id", numbers(ids)), ("n", values)])])
    };
    // In the first file while its rows wait for the second, in a later group, and in a row that an upsert updates.
    for (bad, name, row) in [(7, "a.parquet", 7), (600_000, "b.parquet", 599_990), (70_000, "b.parquet", 69_990)] {
        let inputs = [file("a.parquet", 0..10, bad), file("b.parquet", 10..bad + 20, bad)];
        for how in [ImportMode::Append, ImportMode::Upsert(vec!["id".into()])] {
            let error = run(&inputs.each_ref(), &folder, mode(how)).unwrap_err();
            assert!(matches!(error, Error::Lossy { .. }), "{error}");
            assert_eq!((error.place().file(), error.place().row()), (Some(&*folder.join(name)), Some(row)), "{error}");
        }
    }
    let sorted = run(&[&file("a.parquet", 0..10, 7)], &folder, |options| {
        (options.mode, options.sort_by) = (ImportMode::Append, vec!["n".into()]);
    });
    assert_eq!(sorted.unwrap_err().place().row(), None);
}
