//! The golden store of keys and indexes, and a released store that takes them.

use newchunk::{DType, Frame, Store, StoreOptions, Value, col};
use twox_hash::XxHash3_64;

use crate::golden::{open, path};
use crate::support::{Contents, column, commit, frame, reopened, scratch};

/// Two pages of an index.
const ROWS: i32 = 1100;

fn city(row: i32) -> &'static str {
    ["Oslo", "Lima", "Pune"][row as usize % 3]
}

fn rows(rows: std::ops::Range<i32>) -> Frame {
    frame([
        column("city", DType::Categorical, rows.clone().map(city)),
        column("day", DType::I32, rows.clone().map(|row| row / 3)),
        column("rain", DType::F32, rows.map(|row| [Some(-0.0f32), Some(0.0), Some(2.5), None][row as usize % 4])),
    ])
}

/// Indexes in every role, before a checkpoint and after it, an empty one, and one that was dropped.
pub fn write() {
    let store = StoreOptions::new().create_with(path("keys.nck"), rows(0..0).schema().clone(), |tx| {
        tx.append(&rows(0..ROWS))?;
        tx.set_key(&["city", "day"])?;
        tx.create_index("day")
    });
    let store = store.unwrap();
    commit(&store, |tx| {
        tx.create_index("rain").and_then(|()| tx.create_index("city")).and_then(|()| tx.drop_index("city"))
    });
    commit(&store, |tx| tx.append_groups(&rows(ROWS..ROWS + 20)));
    commit(&store, |tx| tx.set("day", 4, -1).and_then(|()| tx.append(&rows(ROWS + 20..ROWS + 21))));
}

#[test]
fn keys_and_indexes_are_read() {
    let (snapshot, mut expected) = (open("keys.nck"), rows(0..ROWS + 21));
    expected.set("day", 4, -1).unwrap();
    assert!(*snapshot.table() == expected);
    let contents = Contents::of(&snapshot).unwrap();
    assert_eq!((contents.key, snapshot.indexes()), (vec!["city".into(), "day".into()], vec!["day", "rain"]));
    assert_eq!(snapshot.scan().filter(col("rain").eq(0.0)).count().unwrap(), 561);
}

/// The index of a group, made as docs/format.md says.
fn index_of(hashes: &[Option<u64>]) -> Vec<u8> {
    let bits_of = |number: usize| usize::BITS - number.leading_zeros();
    let packed = |fields: Vec<u64>, width: u32| {
        let bits = Vec::from_iter(fields.iter().flat_map(|field| (0..width).map(move |bit| (field >> bit & 1) as u8)));
        Vec::from_iter(bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |all, bit| all << 1 | bit)))
    };
    let (pages, row_bits) = (hashes.len().div_ceil(1024) as u64, bits_of(hashes.len() - 1));
    let slots = hashes.iter().zip(0u64..).filter_map(|(hash, row)| Some(((*hash)? / (1 << 32) * pages / 4096, row)));
    let mut slots = Vec::from_iter(slots);
    slots.sort_unstable();
    let (mut directory, mut all) = (Vec::new(), Vec::new());
    for page in 0..pages {
        let own = Vec::from_iter(slots.iter().filter(|(slot, _)| slot >> 20 == page));
        let ends = (0..128).map(|bucket| own.iter().filter(|(slot, _)| slot >> 13 & 127 <= bucket).count() as u64);
        let entries = own.iter().map(|(slot, row)| (slot & 8191) << row_bits | row);
        let count =
            if own.len() < 128 { vec![own.len() as u8] } else { vec![own.len() as u8 | 128, (own.len() >> 7) as u8] };
        let bytes =
            [count, packed(ends.collect(), bits_of(own.len())), packed(entries.collect(), row_bits + 13)].concat();
        directory.extend([bytes.len() as u32, XxHash3_64::oneshot(&bytes) as u32].map(u32::to_le_bytes).concat());
        all.extend(bytes);
    }
    [directory, all].concat()
}

#[test]
fn the_bytes_of_an_index_are_those_of_the_format() {
    let file = std::fs::read(path("keys.nck")).unwrap();
    let of_key = |row: i32| {
        Some(XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(city(row).as_bytes()), &(row / 3).to_le_bytes()))
    };
    let of_rain = |row: i32| {
        [Some(0.0f32), Some(0.0), Some(2.5), None][row as usize % 4]
            .map(|rain| XxHash3_64::oneshot(&rain.to_le_bytes()))
    };
    for hashes in [Vec::from_iter((0..ROWS).map(of_key)), Vec::from_iter((0..ROWS).map(of_rain))] {
        let index = index_of(&hashes);
        assert!(file.windows(index.len()).any(|bytes| bytes == index));
    }
}

#[test]
fn a_released_store_takes_a_key_and_keeps_all_its_data() {
    let (_folder, copy) = scratch();
    std::fs::write(&copy, std::fs::read(path("records.nck")).unwrap()).unwrap();
    let store = Store::open(copy).unwrap();
    let before = Contents::of(&store.snapshot()).unwrap();
    commit(&store, |tx| tx.set_key(&["note"]).and_then(|()| tx.create_index("kind")));

    let expected = Contents { key: vec!["note".into()], indexes: ["kind".into()].into(), ..before };
    assert_eq!((reopened(&store).format_version(), Contents::of(&reopened(&store)).unwrap()), (2, expected.clone()));
    assert_eq!(reopened(&store).rows_by_key(&[[Value::from("note 67")]]).unwrap(), [Some(33)]);
    store.verify().unwrap();
    store.compact().unwrap();
    assert_eq!(Contents::of(&reopened(&store)).unwrap(), expected);
}
