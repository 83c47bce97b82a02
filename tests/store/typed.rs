//! Rows as the caller's own types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use newchunk::{Complex, DType, Field, Frame, FrameBuilder, Result, Schema, Store, Value, col, f16};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Low,
    High,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
enum Action {
    Leave,
    Type(Option<String>),
    Move(i32, String),
    Click { x: u16, level: Level },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Place {
    city: String,
    zip: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Meters(f64);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Everything {
    #[serde(rename = "key", alias = "a_key", alias = "old_key")]
    id: u128,
    flag: bool,
    letter: char,
    half: f16,
    far: Meters,
    port: NonZeroU16,
    address: IpAddr,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    bytes: Vec<u8>,
    digest: [u8; 3],
    point: [f32; 2],
    pair: (i8, String),
    gaps: Vec<Option<u8>>,
    tags: BTreeSet<String>,
    hosts: BTreeMap<IpAddr, Level>,
    level: Level,
    action: Option<Action>,
    place: Place,
    at: SystemTime,
    took: Duration,
    nothing: (),
    #[serde(skip)]
    unsaved: u8,
}

fn everything(n: u64) -> Everything {
    let (address, some) = (IpAddr::from([10, 0, 0, n as u8]), (n % 3) as usize);
    let actions = [
        None,
        Some(Action::Leave),
        Some(Action::Type(None)),
        Some(Action::Type(Some("é".into()))),
        Some(Action::Move(-1, String::new())),
        Some(Action::Click { x: n as u16, level: Level::High }),
    ];
    Everything {
        id: u128::MAX - u128::from(n),
        flag: n.is_multiple_of(2),
        letter: ['a', '東', '\0'][some],
        half: f16::from_f32(some as f32 / 2.0),
        far: Meters(n as f64 / 7.0),
        port: NonZeroU16::MAX,
        address,
        note: (some > 0).then(|| "x".repeat(some - 1)),
        bytes: vec![n as u8; some],
        digest: [1, 2, n as u8],
        point: [n as f32, -0.5],
        pair: (-3, n.to_string()),
        gaps: [Some(1), None][..some].to_vec(),
        tags: (0..some).map(|tag| tag.to_string()).collect(),
        hosts: (0..some).map(|_| (address, Level::Low)).collect(),
        level: [Level::Low, Level::High][some % 2],
        action: actions[n as usize % 6].clone(),
        place: Place { city: "Oslo".into(), zip: n as u32 },
        at: UNIX_EPOCH + Duration::new(1_700_000_000 + n, 999_999_999),
        took: Duration::from_nanos(n),
        nothing: (),
        unsaved: 0,
    }
}

fn read<T: DeserializeOwned>(table: &Frame) -> Result<Vec<T>> {
    table.rows_as().collect()
}

fn described(schema: &Schema) -> Vec<String> {
    let text =
        |field: &Field| format!("{}: {}{}", field.name(), field.dtype(), ["", "?"][field.is_nullable() as usize]);
    schema.fields().iter().map(text).collect()
}

#[test]
fn a_schema_follows_from_the_type() {
    let expected = [
        "key: decimal256(39, 0)",
        "flag: bool",
        "letter: utf8",
        "half: f16",
        "far: f64",
        "port: u16",
        "address: utf8",
        "note: utf8?",
        "bytes: binary",
        "digest: fixed_binary(3)",
        "point: fixed_list<f32, 2>",
        "pair: struct<0: i8, 1: utf8>",
        "gaps: list<u8>",
        "tags: list<utf8>",
        "hosts: map<utf8, categorical>",
        "level: categorical",
        "action: struct<variant: categorical, Type: utf8, Move: struct<0: i32, 1: utf8>, Click: struct<x: u16, level: categorical>>?",
        "place: struct<city: utf8, zip: u32>",
        "at: timestamp(ns, UTC)",
        "took: duration(ns)",
        "nothing: null?",
    ];
    assert_eq!(described(&Schema::of::<Everything>().unwrap()), expected);
    assert_eq!(described(&Schema::of::<(&str, Option<i8>)>().unwrap()), ["0: utf8", "1: i8?"]);
}

#[test]
fn rows_come_back_from_the_log_and_from_chunks() {
    let (_folder, path) = scratch();
    let store = Store::create(path, Schema::of::<Everything>().unwrap()).unwrap();
    let rows = Vec::from_iter((0..300).map(everything));
    commit(&store, |tx| rows[..10].iter().try_for_each(|row| tx.push(row)));
    commit(&store, |tx| tx.append_rows(&rows[10..20]));
    assert_eq!(read::<Everything>(&reopened(&store)).unwrap(), rows[..20]);

    commit(&store, |tx| tx.append_rows(&rows[20..]));
    assert_eq!(read::<Everything>(&reopened(&store)).unwrap(), rows);
    assert_eq!(store.snapshot().row_as::<Everything>(299).unwrap(), rows[299]);
    refused!(store.snapshot().row_as::<Everything>(300), OutOfRange);
    assert_eq!(store.snapshot().scan().filter(col("action.variant").eq("Click")).count().unwrap(), 50);
    assert_eq!(Frame::from_rows(rows).unwrap(), *store.snapshot().table());
}

#[test]
fn many_rows_fill_whole_groups_and_a_bad_one_undoes_them_all() {
    let (_folder, store) = numbers_store(0);
    let mut tx = store.begin().unwrap();
    let error = tx.append_rows((0..150_000).map(|id| ((id != 149_000).then_some(id), 0.5))).unwrap_err();
    assert_eq!((error.place().column(), error.place().row()), (Some("id"), Some(149_000)));
    tx.append_rows((0..150_000).map(|id| (id, f64::from(id) / 2.0))).unwrap();
    let snapshot = tx.commit().unwrap();
    assert_eq!(group_lengths(&snapshot), [65_536, 65_536, 18_928]);
    assert!(snapshot.rows_as::<(u32, f32)>().map(Result::unwrap).eq((0..150_000).map(|id| (id, id as f32 / 2.0))));
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct One<T> {
    a: T,
}

/// What a column of `dtype` holds for `value`, which must also come back as it was.
#[track_caller]
fn stored_as<T: Serialize + DeserializeOwned + PartialEq + Debug>(dtype: &str, value: T) -> Result<String> {
    let mut builder = FrameBuilder::new(Schema::new([Field::new("a", dtype.parse()?)])?);
    let row = One { a: value };
    builder.push(&row)?;
    let frame = builder.finish()?;
    assert_eq!(frame.row_as::<One<T>>(0).unwrap(), row);
    Ok(frame.value("a", 0)?.to_string())
}

#[test]
fn a_field_fits_every_column_that_holds_it_without_loss() {
    let (text, id) = (str::to_owned, "00010203-0405-0607-0809-0a0b0c0d0e0f");
    assert_eq!(stored_as("timestamp(s)", 86_400u64).unwrap(), "1970-01-02 00:00:00");
    assert_eq!(stored_as("timestamp(ms)", 1i64).unwrap(), "1970-01-01 00:00:00.001");
    assert_eq!(stored_as("timestamp(s, UTC)", text("2024-03-31T14:30:00Z")).unwrap(), "2024-03-31 14:30:00Z");
    assert_eq!(stored_as("timestamp(s, UTC)", UNIX_EPOCH + Duration::from_secs(1 << 34)).unwrap().len(), 20);
    assert_eq!(stored_as("date", text("2024-02-29")).unwrap(), "2024-02-29");
    assert_eq!(stored_as("decimal128(9, 2)", text("19.90")).unwrap(), "19.90");
    assert_eq!(stored_as("decimal128(9, 2)", 19.9).unwrap(), "19.90");
    assert_eq!(stored_as("uuid", text(id)).unwrap(), id);
    assert_eq!(stored_as("uuid", std::array::from_fn::<u8, 16, _>(|at| at as u8)).unwrap(), id);
    assert_eq!(stored_as("categorical", text("Oslo")).unwrap(), "Oslo");
    assert_eq!(stored_as("utf8", Level::High).unwrap(), "high");
    assert_eq!(stored_as("list<i64>", vec![1u8, 2]).unwrap(), "[1, 2]");
    assert_eq!(stored_as("f32", f16::from_f32(1.5)).unwrap(), "1.5");
    assert_eq!(stored_as("i8", -5i128).unwrap(), "-5");
    assert_eq!(stored_as("complex64", Complex::new(1.0f32, -2.0)).unwrap(), "1.0-2.0i");

    refused!(stored_as("f32", 0.1f64), Lossy);
    refused!(stored_as("timestamp(s, UTC)", UNIX_EPOCH + Duration::from_millis(1)), Lossy);
    refused!(stored_as("i64", text("7")), WrongType);
    refused!(stored_as("categorical", 7u32), WrongType);
    refused!(stored_as("date", text("soon")), Parse);
    assert!(refused!(stored_as("i64", Some(None::<i64>)), Invalid).contains("would come back as `None`"));
}

#[test]
fn a_value_that_the_field_cannot_hold_is_an_error_with_its_row() {
    let frame = Frame::from_rows([Some(0.5), Some(0.1), None].map(|a| One { a })).unwrap();
    let rows = Vec::from_iter(frame.rows_as::<One<f32>>().map(|row| row.map_err(|error| error.to_string())));
    assert_eq!(rows[0], Ok(One { a: 0.5 }));
    assert_eq!(rows[1], Err("column \"a\", row 1: 0.1 cannot be stored as f32 without loss".into()));
    assert_eq!(rows[2], Err("column \"a\", row 2: expected f32, found NA".into()));
    refused!(read::<One<String>>(&frame), WrongType);
    refused!(read::<One<f64>>(&Frame::from_rows([One { a: u64::MAX }]).unwrap()), Lossy);
    refused!(read::<(u8,)>(&Frame::from_rows([(1, 2)]).unwrap()), WrongType);
    assert_eq!(read::<Place>(&frame).unwrap_err().place().column(), Some("city"));

    let levels = Frame::from_rows(["low", "medium"].map(|a| One { a })).unwrap();
    assert!(
        refused!(read::<One<Level>>(&levels), Invalid).starts_with("column \"a\", row 1: unknown variant `medium`")
    );
}

#[test]
fn errors_name_the_field_and_change_nothing() {
    let (_folder, path) = scratch();
    let schema = Schema::new([Field::new("a", "struct<city: utf8, zip: u16>".parse().unwrap()).with_nullable(false)]);
    let store = Store::create(&path, schema.unwrap()).unwrap();
    let place = |zip| One { a: Place { city: "Lima".into(), zip } };
    let mut tx = store.begin().unwrap();
    let error = tx.push(&place(70_000)).unwrap_err();
    assert_eq!((error.place().file(), error.place().column()), (Some(&*path), Some("a.zip")));
    assert!(refused!(tx.push(&BTreeMap::from([("A", 1)])), UnknownColumn).contains("did you mean \"a\""));
    assert!(refused!(tx.push(&BTreeMap::<&str, u8>::new()), Invalid).contains("\"a\": the column is missing"));
    assert!(refused!(tx.push(&(place(1).a, 2)), Invalid).contains("more values"));
    assert!(refused!(tx.push(&[0u8; 0]), Invalid).contains("fewer values"));
    refused!(tx.push(&7), WrongType);
    tx.push(&place(300)).unwrap();

    #[derive(Debug, Deserialize)]
    struct Narrow {
        #[serde(rename = "zip")]
        _zip: u8,
    }
    let snapshot = tx.commit().unwrap();
    assert_eq!(read::<One<Place>>(&snapshot).unwrap(), [place(300)]);
    assert_eq!(read::<One<Narrow>>(&snapshot).unwrap_err().place().column(), Some("a.zip"));
}

#[test]
fn a_row_keeps_nothing_of_the_one_before_also_when_the_columns_change() {
    let (_folder, store) = numbers_store(0);
    commit(&store, |tx| {
        tx.push(&(1, 0.5))?;
        tx.push(&BTreeMap::from([("id", 2)]))?;
        tx.drop_column("x")?;
        tx.add_filled_column(Field::new("x", DType::Utf8), "old")?;
        tx.push(&(3, "new"))?;
        tx.push(&BTreeMap::from([("id", 4)]))
    });
    assert_eq!(values(&reopened(&store), "x"), ["old".into(), "old".into(), "new".into(), Value::Na]);
}

#[test]
fn a_struct_of_some_columns_reads_and_upserts_only_those() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        id: i64,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }
    let note = |id, note: Option<&str>| Note { id, note: note.map(str::to_owned) };
    let (_folder, store) = numbers_store(3);
    assert_eq!(store.snapshot().row_as::<Note>(1).unwrap(), note(1, None));
    commit(&store, |tx| tx.add_filled_column(Field::new("note", DType::Categorical), "old"));

    let done =
        commit(&store, |tx| tx.upsert_rows([note(1, None), note(2, Some("new")), note(7, Some("late"))], &["id"]));
    assert_eq!((done.updated(), done.inserted()), (2, 1));
    let expected = [note(0, Some("old")), note(1, None), note(2, Some("new")), note(7, Some("late"))];
    let counter = newchunk::ScanCounter::default();
    store.compact().unwrap();
    assert!(store.snapshot().scan().counter(&counter).rows_as::<Note>().map(Result::unwrap).eq(expected));
    assert_eq!(counter.chunks_decoded(), 2);
    assert_eq!(values(&store.snapshot(), "x"), [0.0.into(), 0.5.into(), 1.0.into(), Value::Na]);

    let uneven = [BTreeMap::from([("id", 0)]), BTreeMap::from([("id", 1), ("x", 5)])];
    assert!(refused!(store.begin().unwrap().upsert_rows(uneven, &["id"]), Invalid).contains("column \"x\", row 1"));
    assert_eq!(commit(&store, |tx| tx.upsert_rows(Vec::<Note>::new(), &["id"])).inserted(), 0);
}

#[test]
fn types_that_do_not_tell_their_shape_are_named_and_work_under_a_given_schema() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        id: i64,
        #[serde(flatten)]
        rest: BTreeMap<String, f64>,
    }
    #[derive(Deserialize)]
    struct Tree {
        _children: Vec<Tree>,
    }
    assert!(refused!(Schema::of::<Flat>(), Invalid).contains("flattened"));
    assert!(refused!(Schema::of::<Tree>(), Invalid).contains("contains itself"));
    assert!(refused!(Schema::of::<One<serde_json::Value>>(), Invalid).starts_with("column \"a\": no schema"));
    refused!(Schema::of::<u8>(), Invalid);

    let (_folder, store) = numbers_store(0);
    let row = Flat { id: 4, rest: [("x".into(), 0.25)].into() };
    commit(&store, |tx| tx.push(&row).and_then(|()| tx.push(&serde_json::json!({"id": 5}))));
    assert_eq!(store.snapshot().row_as::<Flat>(0).unwrap(), row);
    assert_eq!(store.snapshot().row_as::<serde_json::Value>(1).unwrap(), serde_json::json!({"id": 5, "x": null}));
}
