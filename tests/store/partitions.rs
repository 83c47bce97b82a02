//! Partitions that are read by another process.

use std::path::Path;

use newchunk::{Partition, StoreOptions, col};

use crate::processes::own_program;
use crate::support::{commit, integers, numbers_store, refused};

fn ids(partition: Partition) -> Vec<i64> {
    let frames = partition.into_iter().map(Result::unwrap);
    frames.flat_map(|frame| (0..frame.len()).map(move |row| frame.get("id", row).unwrap().unwrap())).collect()
}

#[test]
#[ignore = "the test below runs it"]
fn child() {
    let Some(folder) = std::env::var_os("NEWCHUNK_TEST_PARTITIONS") else { return };
    let text = std::fs::read_to_string(Path::new(&folder).join("partitions.json")).unwrap();
    let partitions: Vec<Partition> = serde_json::from_str(&text).unwrap();
    #[cfg(feature = "arrow-60")]
    for partition in &partitions {
        let reader = newchunk::interop::arrow::ToArrow::new(partition.scan(), &Default::default()).unwrap();
        let rows: usize = reader.batches().unwrap().map(|batch| batch.unwrap().num_rows()).sum();
        assert_eq!(rows as u64, partition.scan().count().unwrap());
    }
    let ids: Vec<i64> = partitions.into_iter().flat_map(ids).collect();
    std::fs::write(Path::new(&folder).join("ids.json"), serde_json::to_string(&ids).unwrap()).unwrap();
    rayon::ThreadPoolBuilder::new().build_global().expect("reading has started no pool");
}

#[test]
fn another_process_reads_the_same_rows_without_a_pool() {
    let (folder, store) = numbers_store(200_000);
    commit(&store, |tx| tx.delete(&[7, 1007]));
    let scan = store.snapshot().scan().filter((col("id") % 1000u16).eq(7)).reverse(true);
    let partitions = scan.partitions(2).unwrap();
    assert_eq!(partitions.len(), 2);
    std::fs::write(folder.path().join("partitions.json"), serde_json::to_string(&partitions).unwrap()).unwrap();
    commit(&store, |tx| tx.delete(&[5000]));

    let mut child = own_program();
    child.args(["partitions::child", "--exact", "--ignored"]).env("NEWCHUNK_TEST_PARTITIONS", folder.path());
    let output = child.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    let read: Vec<i64> = serde_json::from_slice(&std::fs::read(folder.path().join("ids.json")).unwrap()).unwrap();
    assert_eq!(read, Vec::from_iter((2..200).rev().map(|nth| nth * 1000 + 7)));
}

#[test]
fn a_partition_that_cannot_give_its_rows_says_why() {
    let (_folder, store) = numbers_store(100);
    let scan = store.snapshot().scan().columns(["id"]).take([9, 3, 9, 5]).filter(col("id").gt(3)).limit(2);
    let bytes = scan.partitions(3).unwrap()[0].to_bytes().unwrap();
    let open = |bytes: &[u8]| StoreOptions::new().open_partition(bytes);
    assert_eq!(integers(&open(&bytes).unwrap().scan().to_frame().unwrap(), "id"), [9, 9]);

    for at in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[at] ^= 1;
        refused!(open(&altered), Corrupt);
        refused!(open(&bytes[..at]), Corrupt);
    }
    let sealed = |body: &[u8]| [body, &crc32c::crc32c(body).to_le_bytes()].concat();
    refused!(open(&sealed(&[2])), Unsupported);
    refused!(open(&sealed(&[[1, 0, 0, 0, 0].as_slice(), &[0xff; 8]].concat())), Corrupt);

    let tx = store.begin().unwrap();
    refused!(tx.table().unwrap().scan().partitions(1).unwrap()[0].to_bytes(), Invalid);
    drop(tx);
    store.compact().unwrap();
    refused!(open(&bytes), SnapshotExpired);
    std::fs::rename(store.path(), store.path().with_extension("moved")).unwrap();
    refused!(open(&bytes), Io);
}
