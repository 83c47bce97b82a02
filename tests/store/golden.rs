//! Files of each format version, which every later release must read.
//!
//! `cargo test --test store golden::write_missing -- --ignored` writes those that do not exist yet, and never replaces one.

use std::collections::BTreeSet;
use std::path::PathBuf;

use newchunk::tensor::{Quantization, SparseFormat};
use newchunk::{
    CodecTree, Column, ColumnBuilder, Complex, CompressOptions, DType, Field, Frame, FrameBuilder, Preset, Registry,
    Retention, Schema, Snapshot, Store, StoreOptions, Tensor, TensorOptions, TimeUnit, Transaction, Uuid, Value,
};

use crate::damage::known_tags;
use crate::records::tags_in;
use crate::support::{
    Contents, Rng, column, commit, frame, integers, kept_versions, numbers, numbers_schema, scratch, values,
};

/// One block and a bit.
const SAMPLE_ROWS: u64 = 1100;

pub fn path(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/store/golden").join(name)
}

pub fn open(name: &str) -> Snapshot {
    let store = StoreOptions::new().read_only(true).open(path(name)).unwrap();
    store.verify().unwrap();
    store.snapshot()
}

pub type Sample = (&'static str, DType, fn(u64, u64) -> Value);

/// Data that suits one codec or another, as a function of the row and of random bits.
pub fn samples() -> [Sample; 19] {
    [
        ("same", DType::I32, |_, _| (-7).into()),
        ("steps", DType::I64, |row, _| (1000 - 3 * row as i64).into()),
        ("bytes", DType::U8, |_, bits| (bits as u8).into()),
        ("outliers", DType::U32, |_, bits| (if bits % 50 == 0 { bits >> 32 } else { bits % 13 } as u32).into()),
        ("walk", DType::I64, |row, bits| (row as i64 * 1000 + (bits % 7) as i64).into()),
        ("hundreds", DType::I32, |_, bits| ((bits % 30) as i32 * 700).into()),
        ("runs", DType::I16, |row, _| (Rng(row / 90).bits() as i16).into()),
        ("rare", DType::U64, |_, bits| (bits % 40 == 0).then_some(bits).into()),
        ("mostly_zero", DType::U16, |_, bits| (if bits % 30 == 0 { bits as u16 } else { 0 }).into()),
        ("prices", DType::F64, |row, bits| if row == 77 { -0.0 } else { (bits % 900) as f64 / 100.0 }.into()),
        ("reals", DType::F32, |_, bits| f32::from_bits(0x3f80_0000 | (bits as u32 >> 9)).into()),
        ("ids", DType::Uuid, |row, _| Uuid((u128::from(row % 5) << 70).to_le_bytes()).into()),
        ("names", DType::Utf8, |_, bits| [Some("Oslo"), Some(""), Some("Bogotá"), None][bits as usize % 4].into()),
        ("paths", DType::Utf8, |row, bits| format!("/static/images/{row:05}-{}.png", bits % 3).into()),
        ("digits", DType::Utf8, |_, bits| (bits % 5000).to_string().into()),
        ("skewed", DType::I32, |_, bits| ((bits % 4096) as i32 >> (bits >> 60)).into()),
        ("means", DType::F64, |_, bits| ((bits % 3000) as f64 / (1 + (bits >> 40) % 12) as f64).into()),
        ("wave", DType::I32, |row, bits| (((row % 40) * (40 - row % 40) * 50 + bits % 3) as i32).into()),
        ("halves", DType::I64, |row, bits| (if row < 512 { row * 3 } else { bits % 9 * 1_000_003 } as i64).into()),
    ]
}

fn sample_values((.., value): &Sample) -> Vec<Value> {
    (0..SAMPLE_ROWS).map(|row| value(row, Rng(row).bits())).collect()
}

fn sample_column(sample: &Sample, how: &str, options: CompressOptions) -> Option<Column> {
    let field = Field::new(format!("{} {how}", sample.0), sample.1.clone());
    let mut builder = ColumnBuilder::new(field).unwrap().with_options(options);
    sample_values(sample).into_iter().try_for_each(|value| builder.push(value)).ok()?;
    builder.finish().ok()
}

/// For each codec that no earlier file has, the numbers and the text that it does best on.
fn write_codecs(name: &str, earlier: &[&str]) {
    let known: BTreeSet<String> =
        earlier.iter().flat_map(|name| open(name).columns()).flat_map(|column| codecs_of(&column)).collect();
    let (samples, registry, mut columns) = (samples(), Registry::default(), Vec::new());
    let size = |column: &Column| column.byte_len().unwrap();
    let chosen = samples.each_ref().map(|sample| size(&sample_column(sample, "fast", Preset::Fast.into()).unwrap()));
    let codecs = registry.names().filter(|codec| !known.contains(*codec));
    for (codec, is_text) in codecs.flat_map(|codec| [(codec, false), (codec, true)]) {
        let fitting = samples.iter().zip(&chosen).filter(|(sample, _)| (sample.1 == DType::Utf8) == is_text);
        let forced = fitting.filter_map(|(sample, chosen)| {
            let column = sample_column(sample, codec, CompressOptions::default().with_codec(codec))?;
            codecs_of(&column).contains(codec).then(|| (1000 * size(&column) / chosen, column))
        });
        columns.extend(forced.min_by_key(|(loss, _)| *loss).map(|(_, column)| column));
    }
    let table = frame(columns);
    StoreOptions::new().create_with(path(name), table.schema().clone(), |tx| tx.append(&table)).unwrap();
}

fn codecs_of(column: &Column) -> BTreeSet<String> {
    let chunks = column.chunks().flat_map(|chunk| chunk.unwrap().leaves().unwrap());
    let (mut trees, mut names): (Vec<CodecTree>, _) =
        (chunks.map(|chunk| chunk.codec_tree().unwrap()).collect(), BTreeSet::new());
    while let Some(tree) = trees.pop() {
        names.insert(tree.name().to_owned());
        trees.extend_from_slice(tree.children());
    }
    names
}

#[test]
fn chunks_of_every_codec_are_read() {
    let (samples, mut codecs) = (samples(), BTreeSet::new());
    for column in ["codecs.nck", "codecs-2.nck"].into_iter().flat_map(|name| open(name).columns()) {
        let sample = samples.iter().find(|sample| column.name().split(' ').next() == Some(sample.0)).unwrap();
        assert!(column.values().unwrap() == sample_values(sample), "{}", column.name());
        codecs.extend(codecs_of(&column));
    }
    let registry = Registry::default();
    assert_eq!(registry.names().filter(|name| !codecs.contains(*name)).collect::<Vec<_>>(), [""; 0]);
}

/// The samples side by side, in short row groups, and one with a preset of its own.
fn related_columns(options: CompressOptions) -> Frame {
    let samples = samples();
    let preset = |name| (name == "walk").then_some(Preset::Small);
    let fields = samples.iter().map(|(name, dtype, _)| Field::new(name, dtype.clone()).with_preset(preset(*name)));
    let mut builder =
        FrameBuilder::new(Schema::new(fields).unwrap()).with_options(options).with_group_rows(78).unwrap();
    for row in 0..6 * 78 {
        builder.push_row(&samples.each_ref().map(|(.., value)| value(row, Rng(row).bits()))).unwrap();
    }
    builder.finish().unwrap()
}

/// Dependants of every kind, some of whose bases have since been edited or dropped.
fn write_references() {
    let table = related_columns(CompressOptions::default().with_forced_references());
    let options = StoreOptions::new().auto_compact(false);
    let store =
        options.create_with(path("references.nck"), table.schema().clone(), |tx| tx.append_groups(&table)).unwrap();
    commit(&store, |tx| tx.set("steps", 1, 5).and_then(|()| tx.drop_column("same")));
}

#[test]
fn references_of_every_kind_are_read() {
    let snapshot = open("references.nck");
    let mut expected = related_columns(CompressOptions::default().with_references(false));
    expected.set("steps", 1, 5).unwrap();
    assert!(snapshot.columns() == expected.columns()[1..]);
    assert_eq!(snapshot.schema().field("walk").unwrap().preset(), Some(Preset::Small));
    assert_eq!((snapshot.format_version(), open("records.nck").format_version()), (2, 1));
}

fn event(n: i64) -> Vec<Value> {
    let place = Value::Struct(vec![("at".into(), vec![(n as f32).into(), Value::Na].into())]);
    let tags = Value::Map((0..n % 3).map(|tag| (format!("t{tag}").into(), Value::List(vec![n.into()]))).collect());
    let time = Value::Timestamp(n, TimeUnit::Second, Some("UTC".into()));
    let reading = if n == 5 { f64::NAN } else { n as f64 / 4.0 };
    vec![time, format!("kind {}", n % 4 + n / 64 * n).into(), reading.into(), format!("note {n}").into(), place, tags]
}

/// A table with a history, before a checkpoint and after it, and the same for a tensor.
fn write_records() {
    let child = |name, dtype| std::sync::Arc::new(Field::new(name, dtype));
    let schema = Schema::new([
        Field::new("time", DType::Timestamp(TimeUnit::Second, Some("UTC".into()))).with_nullable(false),
        Field::new("kind", DType::Categorical),
        Field::new("reading", DType::F64).with_metadata([("unit".into(), "K".into())]),
        Field::new("note", DType::Utf8),
        Field::new("place", DType::Struct([Field::new("at", DType::FixedList(child("item", DType::F32), 2))].into())),
        Field::new(
            "tags",
            DType::Map(child("key", DType::Utf8), child("value", DType::List(child("item", DType::I64)))),
        ),
    ]);
    let schema = schema.unwrap();
    let events =
        |rows: std::ops::Range<i64>| {
            let fields = schema.fields().iter().enumerate();
            frame(fields.map(|(at, field)| {
                column(field.name(), field.dtype().clone(), rows.clone().map(|n| event(n)[at].clone()))
            }))
        };
    let grid = Tensor::new(DType::I16, [4, 4], &TensorOptions::default().with_tile_shape(&[2, 2])).unwrap();
    let store =
        StoreOptions::new().create_with(path("records.nck"), schema.clone(), |tx| tx.append(&events(0..64))).unwrap();
    commit(&store, |tx| {
        tx.set("kind", 0, "patched")?;
        tx.delete(&(1..64).step_by(2).collect::<Vec<_>>())?;
        tx.set_metadata("kept", "yes")?;
        tx.set_metadata("removed", "soon")?;
        tx.put_tensor("dropped", &grid)?;
        tx.put_tensor("grid", &grid)?;
        tx.update_tensor("grid", |grid| grid.set(&[0, 0], 1).and_then(|()| grid.set(&[3, 3], 2)))?;
        tx.rename_column("note", "text")
    });
    commit(&store, |tx| {
        tx.rename_column("text", "note")?;
        tx.set("place", 1, &event(9)[4])
    });
    commit(&store, |tx| tx.delete(&[31]));
    commit(&store, |tx| tx.append_groups(&events(64..66)));
    commit(&store, |tx| tx.push_row(&event(66)).and_then(|()| tx.push_row(&event(67))));
    commit(&store, |tx| tx.set("reading", 34, -0.0).and_then(|()| tx.delete(&[33])));
    commit(&store, |tx| tx.remove_metadata("removed").and_then(|()| tx.remove_tensor("dropped")));
    commit(&store, |tx| tx.update_tensor("grid", |grid| grid.set(&[0, 0], 0).and_then(|()| grid.set(&[0, 3], 3))));
}

#[test]
fn records_of_every_kind_are_read() {
    let snapshot = open("records.nck");
    let mut rows: Vec<_> = (0..62).step_by(2).chain([64, 65, 67]).map(event).collect();
    (rows[0][1], rows[1][4], rows[33][2]) = ("patched".into(), event(9).swap_remove(4), (-0.0).into());
    assert_eq!((0..snapshot.len()).map(|row| snapshot.row(row).unwrap()).collect::<Vec<_>>(), rows);
    assert_eq!(snapshot.schema().field("reading").unwrap().metadata()["unit"], "K");
    assert_eq!(*snapshot.metadata(), [("kept".to_owned(), "yes".to_owned())].into());
    assert_eq!(snapshot.tensor_names().collect::<Vec<_>>(), ["grid"]);
    let cells: [i16; 16] = [0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2];
    assert!(snapshot.tensor("grid").unwrap().equals(&Tensor::from_slice([4, 4], &cells).unwrap()).unwrap());
}

#[test]
fn a_golden_store_takes_more_commits() {
    let (_folder, copy) = scratch();
    std::fs::write(&copy, std::fs::read(path("records.nck")).unwrap()).unwrap();
    let store = Store::open(copy).unwrap();
    commit(&store, |tx| tx.push_row(&event(68)));
    let before = Contents::of(&store.snapshot()).unwrap();
    store.compact().unwrap();
    assert_eq!(Contents::of(&store.snapshot()).unwrap(), before);
    assert_eq!(values(&store.snapshot(), "note")[33..], ["note 67".into(), "note 68".into()]);
}

/// Columns with the statistics and flags that the other files lack.
fn rare_columns() -> Frame {
    let sizes = Field::new("size", DType::Categorical).with_ordered_labels(true);
    frame([
        column("missing", DType::I8, (0..20).map(|_| Value::Na)),
        column("complex", DType::Complex64, (0..20).map(|row| Complex::new(row as f32, -1.0))),
        Column::from_values(sizes, (0..20).map(|row| ["small", "large"][row % 2])).unwrap(),
    ])
}

/// A tensor with each flag of a descriptor.
fn rare_tensors() -> Vec<(String, Tensor)> {
    let mut dense = Tensor::zeros(DType::F32, [40, 50]).unwrap();
    dense.set(&[3, 7], 1.5).and_then(|()| dense.set(&[39, 48], -2.0)).unwrap();
    let sparse = [SparseFormat::Csr, SparseFormat::Csc, SparseFormat::Coo].map(|format| {
        (format!("{format:?}"), Tensor::from_sparse(&dense.to_sparse(format).unwrap(), &Default::default()).unwrap())
    });
    let quantized = dense.quantize_with(DType::I8, Quantization::new(0.5, 3).unwrap()).unwrap();
    sparse.into_iter().chain([("quantized".to_owned(), quantized)]).collect()
}

fn write_kinds() {
    let table = rare_columns();
    let fill = |tx: &mut Transaction| {
        tx.append(&table)?;
        rare_tensors().iter().try_for_each(|(name, tensor)| tx.put_tensor(name, tensor))
    };
    StoreOptions::new().create_with(path("kinds.nck"), table.schema().clone(), fill).unwrap();
}

#[test]
fn rare_kinds_of_columns_and_tensors_are_read() {
    let snapshot = open("kinds.nck");
    assert_eq!((snapshot.table(), snapshot.schema()), (&rare_columns(), rare_columns().schema()));
    for (name, expected) in rare_tensors() {
        let tensor = snapshot.tensor(&name).unwrap();
        let flags = |tensor: &Tensor| (tensor.array_options().sparse_format().ok(), tensor.quantization());
        assert_eq!(flags(&tensor), flags(&expected));
        assert_eq!(tensor, expected);
    }
}

fn long_text(letter: &str) -> Value {
    letter.repeat(4200).into()
}

fn tensor_rows(rows: std::ops::Range<u64>) -> Tensor {
    let cells = Vec::from_iter((rows.start * 150..rows.end * 150).map(|cell| Rng(cell).bits()));
    Tensor::from_slice([rows.end - rows.start, 150], &cells).unwrap()
}

/// Patches in blobs, and extensions of a tile both before a checkpoint and after it.
fn write_blobs() {
    let table = frame([column("text", DType::Utf8, ["a", "b", "c", "d"])]);
    let store = StoreOptions::new().create_with(path("blobs.nck"), table.schema().clone(), |tx| {
        tx.append(&table)?;
        tx.put_tensor("rows", &tensor_rows(0..2))
    });
    let store = store.unwrap();
    let append = |tx: &mut Transaction, row| tx.update_tensor("rows", |rows| rows.append(&tensor_rows(row..row + 1)));
    commit(&store, |tx| append(tx, 2).and_then(|()| tx.rename_column("text", "text")));
    commit(&store, |tx| tx.set("text", 0, "logged").and_then(|()| tx.set("text", 1, "hidden")));
    commit(&store, |tx| tx.set("text", 1, long_text("x")).and_then(|()| tx.set("text", 2, Value::Na)));
    commit(&store, |tx| append(tx, 3));
}

#[test]
fn patches_in_blobs_and_extended_tiles_are_read() {
    let snapshot = open("blobs.nck");
    assert_eq!(values(&snapshot, "text"), ["logged".into(), long_text("x"), Value::Na, "d".into()]);
    assert_eq!(snapshot.tensor("rows").unwrap(), tensor_rows(0..4));
}

/// Versions that a compaction has kept, and then some more, in a store whose first table is gone.
fn write_versions() {
    let options = StoreOptions::new().table("old").message("the start");
    let first = options.create_with(path("versions.nck"), numbers_schema(), |tx| tx.append(&numbers(0..20))).unwrap();
    let store = StoreOptions::new().table("new").create(first.path(), numbers_schema()).unwrap();
    commit(&store, |tx| tx.append(&numbers(5..8)).and_then(|()| tx.tag("first", 1)));
    commit(&store, |tx| tx.table_named("old")?.delete(&[3]));
    commit(&store, |tx| tx.set_retention(Retention::new().with_versions(1)).and_then(|()| tx.tag("passing", 4)));
    store.compact().unwrap();
    commit(&store, |tx| tx.drop_table("old"));
    commit(&store, |tx| tx.set("id", 0, 50).and_then(|()| tx.drop_tag("passing")));
}

#[test]
fn versions_tags_and_tables_are_read() {
    let last = open("versions.nck");
    assert_eq!((Vec::from_iter(last.table_names()), Vec::from_iter(last.tags())), (vec!["new"], vec![("first", 1)]));
    assert_eq!((last.retention().versions(), last.table_name().ok()), (Some(1), None));
    assert_eq!(integers(&last.table_named("new").unwrap(), "id"), [50, 6, 7]);
    let store = StoreOptions::new().version("first").open(path("versions.nck")).unwrap();
    assert_eq!((store.snapshot().len(), store.snapshot_at(4).unwrap().len()), (20, 19));
    assert_eq!(kept_versions(&store), [1, 4, 5, 6, 7]);
    let first = &store.history().unwrap()[0];
    assert_eq!(
        (first.message(), first.summary(), first.time().is_some()),
        (Some("the start"), "\"old\": create, add 20 rows", true)
    );
}

#[test]
fn a_released_store_takes_a_tag_and_a_second_table_and_keeps_all_its_data() {
    let (_folder, copy) = scratch();
    std::fs::write(&copy, std::fs::read(path("records.nck")).unwrap()).unwrap();
    let store = Store::open(&copy).unwrap();
    let contents = |version: u64| Contents::of(&store.snapshot_at(version).unwrap()).unwrap();
    let before = [2, 9].map(contents);
    assert!(
        store
            .history()
            .unwrap()
            .iter()
            .map(|commit| (commit.version(), commit.time()))
            .eq((1..=9).map(|version| (version, None)))
    );
    commit(&store, |tx| tx.tag("early", 2).and_then(|()| tx.tag("released", 9)));
    StoreOptions::new().table("more").create_with(&copy, numbers_schema(), |tx| tx.append(&numbers(0..3))).unwrap();
    store.compact().and_then(|()| store.verify()).unwrap();

    assert_eq!(([2, 9].map(contents), &contents(11)), (before.clone(), &before[1]));
    assert_eq!((kept_versions(&store), store.snapshot().table_named("more").unwrap().len()), (vec![2, 9, 11], 3));
}

/// Relaxed commits of both kinds, with and without blobs, that no slot names.
fn write_relaxed() {
    let (_folder, scratch_path) = scratch();
    let store = StoreOptions::new().relaxed(true).create(&scratch_path, numbers_schema()).unwrap();
    commit(&store, |tx| tx.append(&numbers(0..1)));
    commit(&store, |tx| tx.append(&numbers(1..2)));
    commit(&store, |tx| tx.rename_column("x", "half"));
    commit(&store, |tx| tx.rename_column("half", "x"));
    commit(&store, |tx| tx.append(&numbers(2..40)));
    std::fs::copy(scratch_path, path("relaxed.nck")).unwrap();
}

#[test]
fn relaxed_commits_after_the_slots_are_read() {
    let snapshot = open("relaxed.nck");
    assert_eq!((snapshot.table(), snapshot.version()), (&numbers(0..40), 6));
    let file = std::fs::read(path("relaxed.nck")).unwrap();
    assert_eq!((file[448], file[512]), (2, 1));
}

/// The numbers that start the rows of the table under a heading of the format's page.
fn documented(heading: &str) -> Vec<u8> {
    let section = include_str!("../../docs/format.md").split_once(&format!("# {heading}\n")).unwrap().1;
    let lines = section.lines().take_while(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split('|').nth(1)?.trim().parse::<u8>().ok()).collect()
}

#[test]
fn the_golden_files_have_every_tag_that_is_read_or_documented() {
    let (operations, mut edits) = (known_tags(b"\x01"), known_tags(b"\x01\x05\x00"));
    assert_eq!((&operations, &edits), (&documented("Operations"), &documented("Column index")));
    // These two follow from operations, and are never stored.
    edits.retain(|tag| ![3, 4].contains(tag));
    let expected = [
        ("record", known_tags(b"")),
        ("operation", operations),
        ("edit", edits),
        ("statistics", documented("Statistics")),
        ("reference", (0..=u8::MAX).filter(|&kind| newchunk::codecs::references::kind_name(kind).is_some()).collect()),
        ("count", vec![8, 16]),
        ("role", vec![0, 1, 2]),
        ("schema", vec![0, 1]),
        ("deletion", vec![0, 1]),
        ("tensor", vec![0, 1, 2, 3, 4]),
        ("tile", vec![0, 1]),
    ];
    let files = [
        "codecs.nck",
        "records.nck",
        "kinds.nck",
        "blobs.nck",
        "codecs-2.nck",
        "references.nck",
        "keys.nck",
        "relaxed.nck",
        "versions.nck",
    ]
    .map(|name| std::fs::read(path(name)).unwrap());
    let found: BTreeSet<_> = files.iter().flat_map(|file| tags_in(file)).collect();
    assert_eq!(found, expected.iter().flat_map(|(kind, tags)| tags.iter().map(|&tag| (*kind, tag))).collect());
}

#[test]
#[ignore = "writes the golden files that do not exist yet"]
fn write_missing() {
    let writers = [
        ("records.nck", write_records as fn()),
        ("kinds.nck", write_kinds),
        ("blobs.nck", write_blobs),
        ("relaxed.nck", write_relaxed),
        ("codecs-2.nck", || write_codecs("codecs-2.nck", &["codecs.nck"])),
        ("references.nck", write_references),
        ("keys.nck", crate::golden_keys::write),
        ("versions.nck", write_versions),
    ];
    writers.into_iter().filter(|(name, _)| !path(name).exists()).for_each(|(_, write)| write());
    chunks_of_every_codec_are_read();
    records_of_every_kind_are_read();
    references_of_every_kind_are_read();
}
