//! Imports from URLs and exports to them, on an object store in memory.

#![cfg(all(feature = "object-store-0_14", feature = "text-files"))]

use std::sync::Arc;

use newchunk::interop::{self, Compression, Event, ExportOptions, ImportOptions, Observer};
use newchunk::object_store::ObjectStoreExt;
use newchunk::object_store::memory::InMemory;
use newchunk::{Error, Frame, Result, StorageOptions, Store, StoreOptions, Value};

use crate::support::{Folder, arrow, numbers, read, table, texts};

#[derive(Default)]
struct Bucket(Arc<InMemory>);

fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

impl Bucket {
    fn storage(&self) -> StorageOptions {
        StorageOptions::new().client(self.0.clone())
    }

    fn put(&self, key: &str, content: &str) {
        wait(self.0.put(&key.into(), content.to_owned().into())).unwrap();
    }

    fn len_of(&self, key: &str) -> Option<u64> {
        wait(self.0.head(&key.into())).ok().map(|found| found.size)
    }

    fn export(&self, store: &Store, key: &str, configure: impl FnOnce(&mut ExportOptions)) -> Result<u64> {
        let mut options = ExportOptions::default();
        options.storage = self.storage();
        configure(&mut options);
        interop::export(store.snapshot().scan(), &format!("s3://bucket/{key}").into(), &options)
    }

    fn read(&self, key: &str) -> Result<Frame> {
        let mut options = ImportOptions::default();
        options.store = StoreOptions::new().storage(self.storage());
        interop::read_frame(&[format!("s3://bucket/{key}").into()], &options)
    }
}

/// About 9 MB in any format, which is more than one part of an upload and several requests of a read.
fn wide_rows(folder: &Folder) -> Store {
    let notes = Vec::from_iter((0..9000).map(|row| format!("row {row} ").repeat(120)));
    folder.store("t.nck", &[table([("n", numbers(0..9000)), ("note", texts(notes.iter().map(String::as_str)))])])
}

#[test]
fn large_files_go_there_and_back_from_inside_a_runtime() {
    let (folder, bucket) = (Folder::new(), Bucket::default());
    let store = wide_rows(&folder);
    for key in ["t.parquet", "t.csv", "t.arrow"] {
        let back = wait(async {
            bucket.export(&store, key, |options| options.compression = Some(Compression::None))?;
            bucket.read(key)
        });
        assert!(bucket.len_of(key) > Some(newchunk::limits::UPLOAD_PART_BYTES as u64), "{key}");
        assert!(arrow(back.unwrap().scan()).read_all().unwrap() == read(&store), "{key}");
    }
}

#[test]
fn an_export_replaces_nothing_unasked_and_leaves_nothing_when_it_stops() {
    let (folder, bucket) = (Folder::new(), Bucket::default());
    let store = wide_rows(&folder);
    bucket.put("t.csv", "old");
    assert!(matches!(bucket.export(&store, "t.csv", |_| ()), Err(Error::AlreadyExists { .. })));
    let stopped = bucket.export(&store, "t.csv", |options| {
        options.overwrite = true;
        options.observer =
            Some(Observer::new(
                |event| if matches!(event, Event::Progress { .. }) { Err(Error::cancelled()) } else { Ok(()) },
            ));
    });
    assert!(matches!(stopped, Err(Error::Cancelled { .. })));
    assert_eq!(bucket.len_of("t.csv"), Some(3));
}

#[test]
fn the_objects_under_a_url_are_a_folder() {
    let bucket = Bucket::default();
    for (key, n) in [
        ("t/day=2/part.10.csv", 3),
        ("t/day=2/part.9.csv", 2),
        ("t/day=1/x.csv", 1),
        ("t/_own/x.csv", 9),
        ("t2/x.csv", 9),
    ] {
        bucket.put(key, &format!("n\n{n}\n"));
    }
    for key in ["t", "t/"] {
        let frame = bucket.read(key).unwrap();
        let rows = Vec::from_iter((0..frame.len()).map(|row| frame.row(row).unwrap()));
        assert_eq!(rows, [[1i64, 1], [2, 2], [3, 2]].map(|row| row.map(Value::from)));
    }
    assert_eq!(bucket.read("u").unwrap_err().to_string(), "s3://bucket/u: no such object");
    bucket.put("t/_delta_log/0.json", "{}");
    assert!(bucket.read("t").unwrap_err().to_string().contains("Delta"));
}
