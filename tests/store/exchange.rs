//! Stores that go from one platform to another. `.ci/platforms` runs [`write`] on each, and then [`read`].

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use newchunk::{CompactOptions, DType, Preset, Store, StoreOptions, Update, Value};

use crate::golden::{self, Sample};
use crate::history_model::pictures;
use crate::support::{Rng, column, commit, frame};

/// More than one row group.
const ROWS: u64 = 70_000;

/// The folder that all platforms share, and this one's in it.
fn folders() -> (PathBuf, PathBuf) {
    let shared = PathBuf::from(std::env::var_os("NEWCHUNK_EXCHANGE").expect("NEWCHUNK_EXCHANGE names a folder"));
    let own = shared.join(format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS));
    (shared, own)
}

fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

/// Values on which processors or their libraries might differ, and columns that can be coded against others.
fn delicate_samples() -> [Sample; 5] {
    const SPECIAL: [f64; 8] = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 5e-324, 1e300];
    [
        ("special", DType::F64, |row, bits| (*SPECIAL.get(bits as usize % 200).unwrap_or(&(row as f64 / 7.0))).into()),
        ("any_bits", DType::F32, |_, bits| f32::from_bits(bits as u32).into()),
        ("multiples", DType::F64, |_, bits| ((bits % 100_000) as f64 * 0.0137).into()),
        ("total", DType::I64, |row, bits| (row as i64 * 1000 + (bits % 7 + bits % 30 * 700) as i64).into()),
        ("tiny", "decimal128(38, 33)".parse().unwrap(), |_, bits| {
            Value::parse(&format!("0.{:033}", bits >> 20), &"decimal128(38, 33)".parse().unwrap()).unwrap()
        }),
    ]
}

/// Writes and edits a store, and returns what it works out about each column.
fn write_samples(path: &Path, preset: Preset, rows: u64) -> String {
    let samples = golden::samples().into_iter().chain(delicate_samples());
    let table = frame(
        samples.map(|(name, dtype, value)| column(name, dtype, (0..rows).map(|row| value(row, Rng(row).bits())))),
    );
    let options = StoreOptions::new().preset(preset);
    let store = options.create_with(path, table.schema().clone(), |tx| tx.append(&table)).unwrap();
    let update = Update::parse(&["means = round(means / 3 + prices * tiny, 30)"], Some("bytes < 99"), &[]).unwrap();
    commit(&store, |tx| tx.update(&update).and_then(|_| tx.create_index("paths")).and_then(|()| tx.delete(&[3, 900])));
    store.snapshot().columns().iter().fold(String::new(), |mut results, column| {
        let all = column.rollups().unwrap();
        writeln!(results, "{}: {:?}", column.name(), (all.min(), all.max(), all.sum(), all.mean(), all.std_dev()))
            .unwrap();
        results
    })
}

#[test]
#[ignore = "takes a folder that other platforms write to as well"]
fn write() {
    let (own, mut results) = (folders().1, String::new());
    let _ = fs::remove_dir_all(&own);
    fs::create_dir_all(&own).unwrap();
    for (name, preset, rows) in [("fast", Preset::Fast, ROWS), ("small", Preset::Small, ROWS / 7)] {
        results += &write_samples(&own.join(format!("{name}-samples.nck")), preset, rows);
        for golden in paths_in(&golden::path("")) {
            let copy = own.join(format!("{name}-{}", golden.file_name().unwrap().display()));
            fs::copy(golden, &copy).unwrap();
            Store::open(copy).unwrap().compact_with(&CompactOptions::new().preset(preset)).unwrap();
        }
    }
    fs::write(own.join("results.txt"), results).unwrap();
}

/// The blobs of each commit: its chunks, indexes and schemas. The rest of a file has its random id and its times.
fn blobs(file: &[u8]) -> Vec<&[u8]> {
    let (mut rest, mut blobs) = (&file[1024..], Vec::new());
    while let Some(len) = rest.split_off(..8) {
        blobs.push(rest.split_off(..u64::from_le_bytes(len.try_into().unwrap()) as usize).unwrap());
        let varint = rest.split_off(..=rest.iter().position(|byte| *byte < 0x80).unwrap()).unwrap();
        rest = &rest[varint.iter().rev().fold(0, |len, byte| len << 7 | usize::from(byte & 0x7f)) + 8..];
    }
    blobs
}

#[test]
#[ignore = "takes a folder that other platforms have written to"]
fn read() {
    let (shared, own) = folders();
    let others = Vec::from_iter(paths_in(&shared).into_iter().filter(|folder| *folder != own));
    assert!(!others.is_empty(), "no other platform has written to {}", shared.display());
    let results = |folder: &Path| fs::read_to_string(folder.join("results.txt")).unwrap();
    others.iter().for_each(|other| assert_eq!(results(other), results(&own), "{}", other.display()));

    let stores = Vec::from_iter(paths_in(&own).into_iter().filter(|path| !path.ends_with("results.txt")));
    for ours in &stores {
        let (bytes, expected) = (fs::read(ours).unwrap(), pictures(&Store::open(ours).unwrap()).unwrap());
        for theirs in others.iter().map(|other| other.join(ours.file_name().unwrap())) {
            let store = Store::open(&theirs).unwrap();
            store.verify().unwrap();
            assert!(pictures(&store).unwrap() == expected, "{} has other values", theirs.display());
            assert!(blobs(&fs::read(&theirs).unwrap()) == blobs(&bytes), "{} has other bytes", theirs.display());
        }
    }
    println!("{} stores from each of {others:?} are the same", stores.len());
}
