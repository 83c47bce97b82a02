//! Each limit holds at its stated value. Those of chunks, filters and text rows are tested with their modules.

use std::sync::Arc;

use newchunk::limits::*;
use newchunk::{
    Column, DType, Error, Field, Frame, NewChunk, Result, Schema, Shape, Store, StoreOptions, Tensor, TensorOptions,
    Value,
};

/// What is made from `limit` works, and what is made from one more is refused in its name.
#[track_caller]
fn assert_holds_at<T>(limit: usize, make: impl Fn(usize) -> Result<T>) {
    make(limit).map(drop).unwrap();
    assert_refused_past(limit, make(limit + 1));
}

#[track_caller]
fn assert_refused_past<T>(stated: usize, outcome: Result<T>) {
    let error = outcome.map(drop).unwrap_err();
    assert!(matches!(error, Error::Limit { limit, .. } if limit == stated as u64), "{error}");
}

fn schema_of(dtype: DType) -> Result<Schema> {
    Schema::new([Field::new("x", dtype)])
}

#[test]
fn the_manual_states_every_limit() {
    macro_rules! named {
        ($($name:ident)*) => { [$((stringify!($name), $name as u64)),*] };
    }
    let limits = named!(
        MAX_CHUNK_ROWS MAX_CHUNK_BYTES MAX_CASCADE_DEPTH MAX_CHUNK_NODES MAX_CHUNK_TABLE_ENTRIES MAX_OUTSIDE_CODECS
        MAX_COLUMNS MAX_NESTING MAX_BATCH_BYTES MAX_FILTER_DEPTH MAX_HISTOGRAM_BINS MAX_RANK MAX_TILES_PER_CALL
        MAX_RECORD_BYTES MAX_SCHEMA_BYTES MAX_DELETE_MASK_BYTES MAX_TEXT_ROW_BYTES MAX_JSON_VALUES MAX_JSON_COLUMNS
        MAX_JSON_KEYS MAX_JSON_FIELDS MAX_RECORD_BATCH_ROWS MAX_NOTED_ENTRY_BYTES MAX_FOLDER_DEPTH MAX_NPY_HEADER_BYTES
        MAX_NPY_ELEMENT_BYTES MAX_SAFETENSORS_HEADER_BYTES MAX_LIKE_PART_CHARS MAX_PARTITION_BYTES MAX_BASES
        MAX_TABLES MAX_NAME_BYTES MAX_MESSAGE_BYTES MAX_FETCH_BYTES MAX_DECIMAL_DIGITS MAX_IDS MAX_UNSYNCED_BYTES
        DEFAULT_RETRIES MAX_REQUEST_BYTES MAX_REQUEST_GAP MAX_REQUESTS_IN_FLIGHT UPLOAD_PART_BYTES UPLOAD_PARTS_IN_FLIGHT
        DEFAULT_CHUNK_ROWS DEFAULT_CACHE_BYTES GROUP_BYTES GROUP_COLUMN_BYTES SORT_BYTES OBJECT_BYTES MAX_HOSTED_BYTES
        MAX_HEAD_BYTES READ_AHEAD_BYTES
    );
    assert_eq!(limits.len(), include_str!("../src/limits.rs").matches("pub const ").count());
    let manual = include_str!("../docs/limits.md").replace(',', "");
    for (name, value) in limits {
        let spellings = [format!("{value}"), format!("{} MiB", value as f64 / f64::from(1 << 20))];
        assert!(spellings.iter().any(|value| manual.contains(&format!("| {value} | `{name}` |"))), "{name}");
    }
}

#[test]
fn types_and_schemas() {
    assert_holds_at(MAX_COLUMNS, |count| Schema::new((0..count).map(|nth| Field::new(nth.to_string(), DType::I8))));
    assert_holds_at(MAX_NESTING, |depth| {
        schema_of((0..depth).fold(DType::I8, |item, _| DType::List(Arc::new(Field::new("item", item)))))
    });
    assert_holds_at(MAX_CHUNK_BYTES, |width| schema_of(DType::FixedBinary(width as u32)));
}

#[test]
fn values() {
    let too_large = || Value::Binary(vec![0; MAX_CHUNK_BYTES + 1]);
    assert_refused_past(MAX_CHUNK_BYTES, NewChunk::new(DType::Binary).push(too_large()));
    assert_refused_past(MAX_CHUNK_BYTES, Column::from_values(Field::new("x", DType::Binary), [too_large()]));
    assert_holds_at(MAX_HISTOGRAM_BINS, |bins| Column::from_slice("x", &[1.0, 2.0])?.histogram(bins));
}

#[test]
fn tensors() {
    assert_holds_at(MAX_RANK, |rank| Shape::new(vec![1u64; rank]));
    let tiles = TensorOptions::default().with_tile_shape(&[1]);
    let mut tensor = Tensor::new(DType::U8, [MAX_TILES_PER_CALL + 1], &tiles).unwrap();
    assert_refused_past(MAX_TILES_PER_CALL, tensor.fill_slice(&[], 1));
}

#[test]
fn stores() {
    let folder = tempfile::tempdir().unwrap();
    let long = |len| String::from_utf8(vec![0; len]).unwrap();
    let schema = schema_of(DType::Utf8).unwrap();
    let wordy = schema.clone().with_metadata([(String::new(), long(MAX_SCHEMA_BYTES))]);
    assert_refused_past(MAX_SCHEMA_BYTES, Store::create(folder.path().join("t.nck"), wordy));

    let store = Store::create(folder.path().join("t.nck"), schema).unwrap();
    assert_refused_past(MAX_CHUNK_BYTES, store.begin().unwrap().push_row(&[long(MAX_CHUNK_BYTES + 1).into()]));
    store.verify().unwrap();
}

#[test]
fn tables_of_a_store() {
    let schema = schema_of(DType::I8).unwrap();
    let mut tx = Store::in_memory(schema.clone()).unwrap().begin().unwrap();
    (1..MAX_TABLES).for_each(|nth| tx.create_table(&format!("table {nth}"), schema.clone()).unwrap());
    assert_refused_past(MAX_TABLES, tx.create_table("one more", schema));
    assert_eq!(tx.commit().unwrap().table_names().count(), MAX_TABLES);
}

#[test]
fn expressions_and_partitions() {
    let table = Frame::new([Column::from_slice("x", &[0i8]).unwrap()]).unwrap();
    assert_holds_at(MAX_DECIMAL_DIGITS, |places| {
        table.scan().filter(format!("x{} = 0", " * 0.1".repeat(places)).parse()?).count()
    });
    assert_refused_past(MAX_PARTITION_BYTES, StoreOptions::new().open_partition(&vec![0; MAX_PARTITION_BYTES + 1]));
}

#[cfg(feature = "object-store-0_14")]
#[test]
fn the_head_of_a_store_in_object_storage() {
    use futures_util::FutureExt;
    use newchunk::object_store::{ObjectStoreExt, memory::InMemory};

    let (objects, mut head) = (Arc::new(InMemory::new()), b"\x89NCKH\r\n\x1a".to_vec());
    head.resize(MAX_HEAD_BYTES + 1, 0);
    objects.put(&"t.nck".into(), head.into()).now_or_never().unwrap().unwrap();
    let options = StoreOptions::new().storage(newchunk::StorageOptions::new().client(objects));
    assert_refused_past(MAX_HEAD_BYTES, options.open("s3://bucket/t.nck"));
}

#[cfg(all(feature = "text-files", feature = "tensor-files"))]
mod files {
    use std::fs;

    use newchunk::interop::{ImportOptions, Input, TensorFile, read_frame};

    use super::*;

    fn read(name: &str, text: String) -> Result<Frame> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, text)?;
        read_frame(&[Input::from(folder.path())], &ImportOptions::default())
    }

    fn object(keys: usize, value: &str) -> String {
        format!("{{{}}}", (0..keys).map(|key| format!("\"{key}\":{value}")).collect::<Vec<_>>().join(","))
    }

    #[test]
    fn csv() {
        assert_refused_past(MAX_COLUMNS, read("t.csv", format!("a,b\n{}\n", "1,".repeat(MAX_COLUMNS))));
        assert_holds_at(MAX_FOLDER_DEPTH, |depth| read(&format!("{}t.csv", "a/".repeat(depth)), "a\n1\n".into()));
        if cfg!(unix) {
            let endless = read_frame(&[Input::from("/dev/zero")], &ImportOptions::default());
            assert_refused_past(MAX_TEXT_ROW_BYTES, endless);
        }
    }

    #[test]
    fn json_lines() {
        assert_refused_past(MAX_JSON_COLUMNS, read("t.jsonl", object(MAX_JSON_COLUMNS + 1, "0")));
        assert_refused_past(MAX_JSON_KEYS, read("t.jsonl", object(MAX_JSON_KEYS / 256, &object(256, "null"))));
        let values = format!("{{\"a\":[{}0]}}", "0,".repeat(MAX_JSON_VALUES));
        assert_refused_past(MAX_JSON_VALUES, read("t.jsonl", values));

        // Keys that have made a map no longer count.
        let maps = object(1, &object(MAX_JSON_KEYS / 2, &object(2, "null")));
        assert_eq!(read("t.jsonl", maps).unwrap().len(), 1);
    }

    #[test]
    fn tensor_headers() {
        let read = |bytes: Vec<u8>| TensorFile::from_reader(&bytes[..])?.read();
        let npy = |descr: &str, len: usize| {
            let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (0,)}}");
            let padding = " ".repeat(len - header.len());
            read([b"\x93NUMPY\x02\x00", &(len as u32).to_le_bytes()[..], (header + &padding).as_bytes()].concat())
        };
        assert_holds_at(MAX_NPY_HEADER_BYTES, |len| npy("<f4", len));
        assert_holds_at(MAX_NPY_ELEMENT_BYTES, |width| npy(&format!("|S{width}"), 100));
        let size = MAX_SAFETENSORS_HEADER_BYTES as u64 + 1;
        assert_refused_past(MAX_SAFETENSORS_HEADER_BYTES, read([&size.to_le_bytes()[..], b"{"].concat()));
    }
}
