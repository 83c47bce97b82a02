//! Files that an export writes, and those that it leaves alone.

use std::fs;

use newchunk::interop::{self, Compression, Event, ExportOptions, Observer};
use newchunk::{Error, Result, Store, col};

use crate::support::{Folder, export, numbers, read, read_file, rows, table, texts};

fn sample(folder: &Folder) -> Store {
    folder.store("t.nck", &[table([("n", numbers(0..3000)), ("s", texts(["north", "south"].repeat(1500)))])])
}

fn export_with(store: &Store, folder: &Folder, name: &str, configure: impl FnOnce(&mut ExportOptions)) -> Result<u64> {
    let mut options = ExportOptions::default();
    configure(&mut options);
    interop::export(store.snapshot().scan(), &folder.join(name).into(), &options)
}

#[test]
fn every_compression_shrinks_the_file_and_reads_back() {
    use Compression::{Brotli, Gzip, Lz4, Snappy, Zstd};
    let folder = Folder::new();
    let store = sample(&folder);
    let formats =
        [("parquet", &[Snappy, Gzip, Brotli, Lz4, Zstd][..]), ("arrow", &[Lz4, Zstd]), ("arrows", &[Lz4, Zstd])];
    for (extension, compressions) in formats {
        let size_with = |compression: Compression| {
            let name = format!("{compression}.{extension}");
            assert_eq!(
                export_with(&store, &folder, &name, |options| options.compression = Some(compression)).unwrap(),
                3000
            );
            assert_eq!(read_file(&folder.join(&name)).unwrap().read_all().unwrap(), read(&store), "{name}");
            fs::metadata(folder.join(&name)).unwrap().len()
        };
        let plain = size_with(Compression::None);
        assert!(compressions.iter().all(|compression| size_with(*compression) < plain));
    }
    let refused = export_with(&store, &folder, "t.arrow", |options| options.compression = Some(Snappy));
    assert!(refused.unwrap_err().to_string().contains("none, lz4 or zstd"));
}

#[test]
fn a_selection_and_an_empty_one_are_exported_in_every_format() {
    let folder = Folder::new();
    let snapshot = sample(&folder).snapshot();
    for extension in ["parquet", "arrow", "arrows", "nck"] {
        let scans =
            [(snapshot.scan().take([7, 3, 7]), &["7", "3", "7"][..]), (snapshot.scan().filter(col("n").lt(0)), &[])];
        for (scan, expected) in scans {
            let path = folder.join(&format!("{}.{extension}", expected.len()));
            interop::export(scan.columns(["n"]), &path.clone().into(), &ExportOptions::default()).unwrap();
            let back = read_file(&path).unwrap();
            assert_eq!(back.schema().field(0).name(), "n");
            assert_eq!(rows(&back.read_all().unwrap()), expected);
        }
    }
}

#[test]
fn a_file_is_replaced_only_on_request_and_only_by_a_whole_one() {
    let folder = Folder::new();
    let (store, path) = (sample(&folder), folder.join("t.parquet"));
    fs::write(&path, "precious").unwrap();
    assert!(matches!(export(&store, &path), Err(Error::AlreadyExists { .. })));
    let stop =
        Observer::new(|event| if matches!(event, Event::Progress { .. }) { Err(Error::cancelled()) } else { Ok(()) });
    let stopped =
        export_with(&store, &folder, "t.parquet", |options| (options.overwrite, options.observer) = (true, Some(stop)));
    assert!(matches!(stopped, Err(Error::Cancelled { .. })));
    assert_eq!(fs::read(&path).unwrap(), b"precious");

    export_with(&store, &folder, "t.parquet", |options| options.overwrite = true).unwrap();
    assert_eq!(read_file(&path).unwrap().read_all().unwrap(), read(&store));
    assert_eq!(folder.names(), ["t.nck", "t.parquet"]);
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_its_link_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    fs::write(folder.join("real.arrow"), "old").unwrap();
    fs::set_permissions(folder.join("real.arrow"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.arrow", folder.join("link.arrow")).unwrap();
    export_with(&sample(&folder), &folder, "link.arrow", |options| options.overwrite = true).unwrap();
    assert!(folder.join("link.arrow").is_symlink());
    assert!(fs::read(folder.join("real.arrow")).unwrap().starts_with(b"ARROW1"));
    assert_eq!(fs::metadata(folder.join("real.arrow")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_name_of_no_table_format_is_refused() {
    let folder = Folder::new();
    let store = sample(&folder);
    assert!(export(&store, &folder.join("t.xlsx")).unwrap_err().to_string().contains("give the format"));
    assert!(export(&store, &folder.join("t.npy")).unwrap_err().to_string().contains("tensors"));
    assert_eq!(folder.names(), ["t.nck"]);
}

#[test]
fn a_store_is_not_exported_onto_itself() {
    let folder = Folder::new();
    let store = sample(&folder);
    #[cfg(unix)]
    std::os::unix::fs::symlink("t.nck", folder.join("link.arrow")).unwrap();
    #[cfg(windows)]
    fs::hard_link(store.path(), folder.join("link.arrow")).unwrap();
    let (before, snapshot) = (fs::read(store.path()).unwrap(), store.snapshot());
    let mut options = ExportOptions::default();
    options.overwrite = true;
    for scan in [snapshot.scan(), snapshot.select(["s"]).unwrap().scan()] {
        for name in ["t.nck", "link.arrow"] {
            let error = interop::export(scan.clone(), &folder.join(name).into(), &options).unwrap_err();
            assert!(error.to_string().contains("the same file as the input"), "{error}");
        }
    }
    assert_eq!(fs::read(store.path()).unwrap(), before);
}

#[test]
fn a_store_takes_no_other_compression() {
    let folder = Folder::new();
    let refused =
        export_with(&sample(&folder), &folder, "u.nck", |options| options.compression = Some(Compression::Gzip));
    assert!(refused.unwrap_err().to_string().contains("no gzip compression"));
}

#[test]
fn a_scan_can_be_one_of_arrows_readers() {
    let folder = Folder::new();
    let store = sample(&folder);
    let reader = crate::support::arrow(store.snapshot().scan()).batches().unwrap().into_reader();
    assert_eq!(reader.collect::<Result<Vec<_>, _>>().unwrap(), read(&store));
}
