//! How many requests reads and edits take, and the two forms of a store at a URL.

use std::io::ErrorKind;
use std::path::Path;

use newchunk::{
    CompactOptions, DType, Error, Frame, Result, Scan, Schema, Store, StoreOptions, Tensor, TensorOptions, Value, col,
};

use super::server::{KEY, Server, Traffic, URL, noise, noise_store};
use crate::support::*;

const GROUP_ROWS: i64 = 20_000;
const GROUPS: i64 = 24;
const ROWS: u64 = (GROUPS * GROUP_ROWS) as u64;

fn group(nth: i64) -> Frame {
    let rows = noise(nth * GROUP_ROWS..(nth + 1) * GROUP_ROWS);
    let labels = column("label", DType::Categorical, (0..GROUP_ROWS).map(|row| ["a", "b", "c"][row as usize % 3]));
    frame(rows.columns().into_iter().chain([labels]))
}

fn long_store(options: &StoreOptions, path: &str) -> Store {
    let fill = |tx: &mut newchunk::Transaction| (0..GROUPS).try_for_each(|nth| tx.append_groups(&group(nth)));
    options.create_with(path, group(0).schema().clone(), fill).unwrap()
}

/// A server with the store in each form, and the round trips that opening takes there.
fn both_forms() -> [(Server, usize); 2] {
    let (hosted, uploaded) = (Server::default(), Server::default());
    uploaded.upload(KEY, long_store(&hosted.direct().object_bytes(1 << 20), URL).snapshot().to_bytes().unwrap());
    [(hosted, 1), (uploaded, 2)]
}

fn edit_a_thousand_times(store: &Store) -> Result<()> {
    (0..1000).try_for_each(|nth| {
        store.transact(|tx| match nth % 100 {
            50 => tx.append(&group(GROUPS).slice(0..10_000)?),
            _ if nth % 3 == 0 => tx.push_row(&[nth.into(), nth.into(), "d".into()]),
            _ => tx.set("noise", nth * 401, nth),
        })
    })
}

#[test]
fn opening_takes_one_request_and_a_cell_one_write_after_a_thousand_commits_too() {
    let server = Server::default();
    let options = server.options();
    long_store(&options, URL);
    for version in [1, 1002] {
        let (store, opening) = server.counting(|| options.open(URL));
        assert_eq!((store.snapshot().version(), opening.verbs()), (version, vec!["GET"]));
        let (_, row) = server.counting(|| store.snapshot().row(ROWS / 2));
        assert_eq!(row.verbs(), ["GET"]);
        let (_, edit) = server.counting(|| store.transact(|tx| tx.set("noise", 5, 5)));
        // On a busy machine the head is read once more.
        assert!(matches!(edit.verbs()[..], ["GET", "PUT"] | ["GET", "GET", "PUT"]), "{edit:?}");
        assert!(edit.bytes() < 100_000 && edit.0.iter().all(|request| request.key == KEY), "{edit:?}");
        if version == 1 {
            let (_, edits) = server.counting(|| edit_a_thousand_times(&store));
            assert!(edits.verbs().into_iter().filter(|&verb| verb == "PUT").count() < 1030);
        }
    }
}

#[test]
fn opening_takes_two_round_trips_where_the_head_has_no_room_or_the_file_was_uploaded() {
    let (hosted, uploaded) = (Server::default(), Server::default());
    let store = long_store(&hosted.direct().object_bytes(1 << 18), URL);
    edit_a_thousand_times(&store).unwrap();
    let plain = long_store(&StoreOptions::new().in_memory(), "plain");
    edit_a_thousand_times(&plain).unwrap();
    uploaded.upload(KEY, plain.snapshot().to_bytes().unwrap());
    for server in [hosted, uploaded] {
        let (opened, traffic) = server.counting_round_trips(|| server.options().open(URL));
        assert_eq!((opened.snapshot().version(), traffic.round_trips()), (1001, 2), "{traffic:?}");
        assert_eq!(opened.snapshot().row(401).unwrap(), plain.snapshot().row(401).unwrap());
    }
}

fn count_batches(scan: Scan) -> Result<u64> {
    scan.iter_rows().step_by(GROUP_ROWS as usize).try_fold(0, |count, row| row.map(|_| count + 1))
}

#[test]
fn scans_read_ahead_and_fetch_each_byte_once() {
    for (server, opening) in both_forms() {
        let (store, traffic) = server.counting_round_trips(|| server.options().cache_bytes(0).open(URL));
        let (table, len) = (store.snapshot(), store.snapshot().file_len());
        assert_eq!(traffic.round_trips(), opening);
        let check = |read: &dyn Fn() -> Result<u64>, expected: u64, round_trips: usize, bytes: u64| {
            let (found, traffic) = server.counting_round_trips(read);
            assert_eq!(found, expected);
            assert!(traffic.round_trips() <= round_trips && traffic.bytes() <= bytes, "{traffic:?}");
        };
        check(&|| table.scan().filter((col("noise") % 2).lt(2)).count(), ROWS, 1, len);
        check(&|| count_batches(table.scan().columns(["noise"])), GROUPS as u64, 2, len);
        check(&|| count_batches(table.scan().columns(["noise"]).filter(col("id").ge(ROWS / 2))), 12, 3, len * 6 / 10);
        check(&|| count_batches(table.scan().limit(5)), 1, 1, len / 20);
        let (_, copy) = server.counting(|| StoreOptions::new().in_memory().backup(&table, "copy"));
        assert!(copy.0.len() < 12 && copy.bytes() <= len, "{copy:?}");
    }
}

#[test]
fn edits_of_many_row_groups_fetch_them_together() {
    let server = Server::default();
    commit(&long_store(&server.direct(), URL), |tx| tx.set_key(&["noise"]));
    let store = server.options().cache_bytes(0).open(URL).unwrap();
    // The first write also tries the server's conditions.
    drop(store.begin().unwrap());
    let threads = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let round_trips = |edit: &(dyn Fn(&mut newchunk::Transaction) -> Result<()> + Sync)| {
        threads.install(|| server.counting_round_trips(|| store.transact(edit)).1.round_trips())
    };
    // One request after another, each of two threads would take a dozen for each pass.
    assert!(round_trips(&|tx| tx.push_row(&[(-1).into(), 7.into(), "a".into()])) <= 6);
    assert!(round_trips(&|tx| tx.set_range("id", 0..ROWS, 7)) <= 8);
}

#[test]
fn a_head_that_lists_many_objects_takes_a_second_request_once() {
    let (server, cells) = (Server::default(), Vec::from_iter((1..=20_000).map(Value::I32)));
    let mut tensor = Tensor::new(DType::I32, [20_000], &TensorOptions::default().with_tile_shape(&[1])).unwrap();
    tensor.write_values(&[], &cells).unwrap();
    let writer =
        server.direct().object_bytes(1).create_with(URL, Schema::default(), |tx| tx.put_tensor("t", &tensor)).unwrap();
    let (store, opening) = server.counting(|| server.options().open(URL));
    commit(&writer, |tx| tx.set_metadata("a", "b"));
    let (last, refreshing) = server.counting(|| store.refresh());
    let of_head = |traffic: Traffic| traffic.0.iter().filter(|request| request.key == KEY).count();
    assert_eq!((of_head(opening), of_head(refreshing), last.version()), (2, 1, 2));
    assert!(last.tensor("t").unwrap().read_values(&[]).unwrap() == cells);
}

#[test]
fn a_partition_carries_its_index_and_reads_only_its_own_rows() {
    let [(hosted, _), (uploaded, _)] = both_forms();
    let store = hosted.direct().open(URL).unwrap();
    commit(&store, |tx| {
        tx.create_index("noise")?;
        tx.delete(&[3, 70_000, 70_001])?;
        tx.set("noise", 70_002, 7)?;
        tx.push_row(&[(-1).into(), 7.into(), "new".into()])
    });
    commit(&store, |tx| {
        tx.push_row(&[(-2).into(), 7.into(), "newer".into()]).and_then(|()| tx.set("id", ROWS - 3, -3))
    });
    uploaded.upload(KEY, store.snapshot().to_bytes().unwrap());
    for server in [hosted, uploaded] {
        let (options, table) = (server.options(), server.direct().open(URL).unwrap().snapshot());
        let rows = |scan: Scan| Ok((scan.row_numbers()?, scan.iter_rows().collect::<Result<Vec<Vec<Value>>>>()?));
        for scan in [table.scan().filter(col("noise").eq(7)), table.scan().take([ROWS - 2, 5, 70_002, ROWS - 3])] {
            for partition in scan.partitions(6).unwrap() {
                let bytes = partition.to_bytes().unwrap();
                let (opened, traffic) = server.counting(|| options.open_partition(&bytes));
                assert!(traffic.0.is_empty() && bytes.len() < 3000, "{traffic:?}, {} bytes", bytes.len());
                assert_eq!(opened.to_bytes().unwrap(), bytes);
                let (found, traffic) = server.counting(|| rows(opened.scan()));
                assert!(found == rows(partition.scan()).unwrap() && traffic.bytes() < table.file_len() / 4);
            }
        }
        let second = options.open_partition(&table.scan().partitions(2).unwrap()[1].to_bytes().unwrap()).unwrap();
        assert!(refused!(rows(second.scan().rows(0..1)), Invalid).contains("partition"));
    }
}

#[test]
fn a_partition_of_no_rows_is_read_without_an_error() {
    for (server, _) in both_forms() {
        let (options, table) = (server.options(), server.direct().open(URL).unwrap().snapshot());
        let none = table.scan().rows(0..0);
        for scan in [none.clone(), none.filter(col("id").ge(0)), table.scan().rows(ROWS..ROWS), table.scan().limit(0)] {
            let opened = options.open_partition(&scan.partitions(2).unwrap()[0].to_bytes().unwrap()).unwrap();
            assert_eq!((opened.scan().count().unwrap(), opened.scan().to_frame().unwrap().len()), (0, 0));
            assert_eq!((opened.scan().iter_rows().count(), opened.into_iter().count()), (0, 0));
        }
    }
}

#[test]
fn an_uploaded_file_is_read_only_and_pinned_to_its_version() {
    let (server, rows) = (Server::default(), noise(0..200_000));
    let (_folder, local) = store_of(&rows);
    server.upload(KEY, std::fs::read(local.path()).unwrap());
    let store = server.options().cache_bytes(0).open(URL).unwrap();
    let (old, partition) = (store.snapshot(), store.snapshot().scan().partitions(1).unwrap()[0].to_bytes().unwrap());
    assert_eq!((old.table(), store.verify().is_ok()), (&rows, true));
    assert!(refused!(store.begin(), ReadOnly).contains("backup"));
    refused!(store.compact(), ReadOnly);

    // The chunks stay where they were, so only the version tells.
    commit(&local, |tx| tx.set("noise", 100_000, 1));
    server.upload(KEY, std::fs::read(local.path()).unwrap());
    assert!(refused!(old.row(100_000), SnapshotExpired).contains("replaced"));
    refused!(
        server.options().open_partition(&partition).unwrap().scan().filter((col("noise") % 2).eq(0)).count(),
        SnapshotExpired
    );
    assert_eq!(store.refresh().unwrap().table(), local.snapshot().table());
}

#[test]
fn a_backup_converts_between_the_forms_with_keys_tags_and_versions() {
    let (server, (folder, local)) = (Server::default(), store_of(&noise(0..30_000)));
    commit(&local, |tx| tx.set_key(&["noise"]).and_then(|()| tx.tag("first", 1)));
    commit(&local, |tx| tx.delete(&[0]));
    server.upload("plain.nck", std::fs::read(local.path()).unwrap());
    let uploaded = server.options().sort_memory(100_000).open("s3://bucket/plain.nck").unwrap();
    let hosted = uploaded.backup(URL).unwrap();
    refused!(uploaded.backup(URL), AlreadyExists);
    refused!(server.options().overwrite(true).backup(&hosted.snapshot(), URL), Invalid);
    refused!(hosted.transact(|tx| tx.append(&noise(7..8))), Invalid);
    commit(&hosted, |tx| tx.append(&noise(0..1)));
    hosted.compact_with(&CompactOptions::new().sort_by(["id"])).unwrap();

    let back = hosted.backup(folder.path().join("back.nck")).unwrap();
    for store in [Store::open(back.path()).unwrap(), server.options().open(URL).unwrap()] {
        assert_eq!((store.snapshot().table(), kept_versions(&store)), (&noise(0..30_000), vec![1, 5]));
        assert_eq!((store.snapshot_at("first").unwrap().len(), store.snapshot().key()), (30_000, vec!["noise"]));
        store.verify().unwrap();
    }
}

#[test]
fn what_is_no_store_gets_a_clear_error_and_can_be_replaced() {
    let (server, schema) = (Server::default(), noise(0..1).schema().clone());
    let options = server.options();
    let missing = options.open(URL).unwrap_err();
    assert!(matches!(&missing, Error::Io { cause, .. } if cause.kind() == ErrorKind::NotFound));
    assert_eq!(missing.place().file(), Some(Path::new(URL)));
    refused!(options.open("s3://bucket"), Invalid);
    for bytes in [&b""[..], b"PAR1"] {
        server.upload(KEY, bytes.to_vec());
        refused!(options.open(URL), NotAStore);
        refused!(options.create(URL, schema.clone()), AlreadyExists);
        noise_store(&options.clone().overwrite(true), 5);
    }
    let on_web = options.open("https://host/t.nck?signature=secret").unwrap();
    assert_eq!((on_web.snapshot().len(), on_web.path()), (5, Path::new("https://host/t.nck")));
    refused!(on_web.begin(), ReadOnly);
    let partition = on_web.snapshot().scan().partitions(1).unwrap()[0].to_bytes().unwrap();
    assert!(!partition.windows(6).any(|bytes| bytes == b"secret"));
}

#[test]
fn an_open_handle_sees_that_its_key_now_holds_an_empty_object() {
    let server = Server::default();
    let store = noise_store(&server.options(), 5);
    server.upload(KEY, Vec::new());
    refused!(store.begin(), ReadOnly);
}

#[test]
fn a_missing_key_that_resembles_the_path_of_a_role_is_only_missing() {
    let opened = Server::default().options().open("s3://bucket/lake/metadata/identity/t.nck");
    assert!(refused!(opened, Io).contains("no such object"));
}
