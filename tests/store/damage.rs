//! Damaged files give an error or the right data, and never an older commit.

use std::ops::Range;

use newchunk::{Column, DType, Error, Result, Store, StoreOptions, Value};
use twox_hash::XxHash3_64;

use crate::disk::{Disk, PATH};
use crate::support::{Contents, Rng, column, commit, frame, integers, numbers, numbers_schema, refused};

const SLOTS: [usize; 2] = [448, 512];

/// A small store with a checkpoint in the middle of several commits, and what it holds.
fn sample() -> (Vec<u8>, Contents) {
    sample_with(|options| options)
}

/// The sample as it is, and with references wherever they are possible.
fn samples() -> [(Vec<u8>, Contents); 2] {
    [sample(), sample_with(StoreOptions::force_references)]
}

fn sample_with(choose: fn(StoreOptions) -> StoreOptions) -> (Vec<u8>, Contents) {
    let disk = Disk::new(0);
    let store = choose(disk.options()).create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..40))).unwrap();
    commit(&store, |tx| tx.set("x", 3, -0.0));
    let kinds = column("kind", DType::Categorical, (0..40).map(|row| ["red", "green", "blue"][row % 3]));
    commit(&store, |tx| tx.add_column(kinds.field().clone(), &kinds));
    commit(&store, |tx| tx.append(&numbers(40..60)));
    commit(&store, |tx| tx.push_row(&[60.into(), Value::Na, "pink".into()]));
    commit(&store, |tx| tx.delete(&[1, 2, 50]).and_then(|_| tx.set_metadata("unit", "m")));
    commit(&store, |tx| tx.set("x", 7, 99.5));
    let bytes = disk.state().bytes();
    (bytes, Contents::of(&store.snapshot()).unwrap())
}

fn open(bytes: Vec<u8>, mapped: bool) -> Result<Store> {
    Disk::holding(bytes).options().mapped(mapped).open(PATH)
}

/// Whether the bytes still give the right data. If they do not, the error must say that they are at fault.
fn is_readable(bytes: Vec<u8>, mapped: bool, expected: &Contents, context: &str) -> bool {
    match open(bytes, mapped).and_then(|store| Contents::of(&store.snapshot())) {
        Ok(found) => {
            assert!(found == *expected, "{context} gave wrong data");
            true
        }
        Err(error @ (Error::Corrupt { .. } | Error::NotAStore { .. } | Error::Unsupported { .. })) => {
            assert!(error.place().file().is_some(), "{context}: {error}");
            false
        }
        Err(other) => panic!("{context}: {other}"),
    }
}

#[test]
fn every_bit_flip_gives_an_error_or_the_right_data() {
    assert_ne!(samples()[0].0.len(), samples()[1].0.len());
    for (bytes, expected) in samples() {
        let mut errors = 0;
        for bit in 0..8 * bytes.len() {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            errors += usize::from(!is_readable(flipped, bit % 2 == 0, &expected, &format!("flipping bit {bit}")));
        }
        assert!(errors > 8 * 500, "{errors}");
    }
}

#[test]
fn every_truncation_gives_an_error() {
    let (bytes, expected) = sample();
    for len in 0..bytes.len() {
        assert!(!is_readable(bytes[..len].to_vec(), len % 2 == 0, &expected, &format!("cutting at {len}")));
    }
}

#[test]
fn verify_finds_a_flip_in_any_byte_of_a_compacted_store() {
    let disk = Disk::holding(sample().0);
    disk.options().open(PATH).unwrap().compact().unwrap();
    let bytes = disk.state().bytes();
    open(bytes.clone(), true).unwrap().verify().unwrap();
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(open(flipped, true).and_then(|store| store.verify()).is_err(), "byte {at}");
    }
}

#[test]
fn a_bad_slot_is_read_past_and_mended_only_by_a_writer() {
    for slot in SLOTS {
        let (mut bytes, expected) = sample();
        bytes[slot..slot + 40].fill(0xa5);
        let disk = Disk::holding(bytes.clone());
        let store = disk.options().open(PATH).unwrap();
        assert_eq!(Contents::of(&store.snapshot()).unwrap(), expected);
        assert!(refused!(store.verify(), Corrupt).contains("slot"));
        assert!(disk.state().bytes() == bytes);

        drop(store.begin().unwrap());
        store.verify().unwrap();
    }
}

#[test]
fn the_tail_of_a_dead_writer_is_ignored_and_cut_off_only_by_a_writer() {
    let (bytes, expected) = sample();
    let disk = Disk::holding([&bytes[..], &[0xa5; 300]].concat());
    let store = disk.options().open(PATH).unwrap();
    assert_eq!(Contents::of(&store.snapshot()).unwrap(), expected);
    store.verify().unwrap();
    assert_eq!(disk.state().bytes().len(), bytes.len() + 300);

    drop(store.begin().unwrap());
    assert!(disk.state().bytes() == bytes);
}

#[test]
fn a_bad_slot_and_a_damaged_last_commit_do_not_give_the_commit_before() {
    for slot in SLOTS {
        let (mut bytes, _) = sample();
        bytes[slot] ^= 1;
        *bytes.last_mut().unwrap() ^= 1;
        refused!(open(bytes, true), Corrupt);
    }
}

/// A store whose column `noise` is damaged, and the bytes that it spans.
fn with_damaged_column() -> (Disk, Store, Range<usize>) {
    let (disk, mut rng) = (Disk::new(0), Rng(3));
    let store = disk.options().create_with(PATH, numbers_schema(), |tx| tx.append(&numbers(0..1000))).unwrap();
    let noise = Column::from_slice("noise", &(0..1000).map(|_| rng.bits()).collect::<Vec<_>>()).unwrap();
    let start = store.snapshot().file_len() as usize;
    commit(&store, |tx| tx.add_column(noise.field().clone(), &noise));
    let mut bytes = disk.state().bytes();
    bytes[start + 4000] ^= 1;
    let disk = Disk::holding(bytes);
    let store = disk.options().open(PATH).unwrap();
    (disk, store, start..start + 8000)
}

#[test]
fn a_damaged_column_is_named_and_does_not_stop_the_others() {
    let (_, store, span) = with_damaged_column();
    let snapshot = store.snapshot();
    assert!(integers(&snapshot, "id").into_iter().eq(0..1000));
    for error in
        [snapshot.get::<u64>("noise", 5).unwrap_err(), store.verify().unwrap_err(), store.compact().unwrap_err()]
    {
        assert!(matches!(error, Error::Corrupt { .. }), "{error}");
        assert_eq!(error.place().column(), Some("noise"), "{error}");
        assert!(error.to_string().contains(&format!("bytes {}", span.start + 8)), "{error}");
    }
}

#[test]
fn a_damaged_column_does_not_stop_commits_and_can_be_dropped() {
    let (disk, store, _) = with_damaged_column();
    for row in 0..700 {
        commit(&store, |tx| tx.set("x", row, 0.0).and_then(|()| tx.set("noise", row, 0)));
    }
    commit(&store, |tx| tx.drop_column("noise"));
    store.compact().unwrap();
    store.verify().unwrap();
    assert_eq!(disk.options().open(PATH).unwrap().snapshot().get::<f64>("x", 699).unwrap(), Some(0.0));
}

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

fn hash_words(words: &[u64], seed: u64) -> u64 {
    XxHash3_64::oneshot_with_seed(seed, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
}

/// Adds a commit with a short record and no blobs, as docs/format.md describes one.
fn with_commit(mut bytes: Vec<u8>, record: &[u8]) -> Vec<u8> {
    let file_id = word(&bytes, 16);
    let slot = SLOTS.into_iter().max_by_key(|&slot| word(&bytes, slot)).unwrap();
    let [sequence, end, checkpoint, before] = [0, 8, 16, 24].map(|at| word(&bytes, slot + at));
    let hash = XxHash3_64::oneshot_with_seed(hash_words(&[file_id, end, before, 0], 0), record);
    bytes.extend([&[0; 8], &[record.len() as u8][..], record, &hash.to_le_bytes()].concat());
    let head = [sequence + 1, bytes.len() as u64, if record[0] == 2 { end } else { checkpoint }, hash];
    let words = head.into_iter().chain([hash_words(&head, file_id)]).flat_map(u64::to_le_bytes);
    let at = SLOTS[head[0] as usize % 2];
    bytes.splice(at..at + 40, words);
    bytes
}

#[test]
fn a_commit_written_from_the_format_document_is_read() {
    let store = open(with_commit(sample().0, b"\x01\x10\x01k\x01v"), true).unwrap();
    assert_eq!(store.snapshot().metadata()["k"], "v");
    store.verify().unwrap();
}

#[test]
fn records_with_right_checksums_and_wrong_claims_are_refused() {
    let huge = b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
    let records: [&[&[u8]]; 7] = [
        &[b"\x01\x02\x00\x00", huge],                           // row groups without end
        &[b"\x01\x02\x00\x00\x01\xff\xff\xff\xff\x0f"],         // a group of 2^32 rows
        &[b"\x01\x03\x00\x0b\x00\x00", huge],                   // a run of deleted rows past the group
        &[b"\x01\x05\x63\x04\x00"],                             // a column that does not exist
        &[b"\x02\x01\x00\xff\xff\xff\x7f\x80\x08\0\0\0\0\x00"], // a schema longer than the file
        &[b"\x02\x01\x00\x01", huge, b"\0\0\0\0\x00"],          // a schema past the end
        &[b"\x01\x05\x01\x02\x00\x01\x04\xff\x7f\x02\x01"],     // a patch past the group
    ];
    for record in records {
        let read =
            open(with_commit(sample().0, &record.concat()), false).and_then(|store| Contents::of(&store.snapshot()));
        refused!(read, Corrupt);
    }
    assert!(refused!(open(with_commit(sample().0, b"\x01\x7f"), true), Unsupported).contains("newer release"));
}

/// The tags that the reader knows, when they follow `start` in a record.
pub fn known_tags(start: &[u8]) -> Vec<u8> {
    let bytes = sample().0;
    let opened = |tag| open(with_commit(bytes.clone(), &[start, &[tag]].concat()), true);
    (0..=u8::MAX).filter(|&tag| !matches!(opened(tag), Err(newchunk::Error::Unsupported { .. }))).collect()
}

#[test]
fn a_few_bytes_cannot_claim_masks_without_end() {
    let (mut bytes, group) = (sample().0, b"\x80\x80\x40");
    let varint = |number: usize| [number as u8 | 0x80, (number >> 7) as u8];
    for count in 0..=newchunk::limits::MAX_DELETE_MASK_BYTES >> 17 {
        let record = [&b"\x01\x02"[..], &varint(count), b"\0\x01", group, b"\x03", &varint(count), b"\x01\0"];
        bytes = with_commit(bytes, &record.concat());
    }
    refused!(open(bytes, true), Limit);
}

#[test]
fn random_records_with_right_checksums_never_panic() {
    let ((bytes, _), mut rng) = (sample(), Rng(5));
    let mut opened = 0;
    for _ in 0..4000 {
        let tag = [1, 2, 3, 4, 5, 5, 5, 5, 18, 20, 21, 22, 24, 32, 33, 34, 36][rng.below(17)];
        let rest: Vec<u8> = (0..1 + rng.below(7)).map(|_| rng.below(7) as u8).collect();
        let Ok(store) = open(with_commit(bytes.clone(), &[&[1, tag], &rest[..]].concat()), true) else { continue };
        opened += 1;
        let is_readable = Contents::of(&store.snapshot()).is_ok();
        assert!(store.verify().is_err() || is_readable, "{tag} {rest:?}");
        let _ = (crate::history_model::pictures(&store), store.diff(1));
        let mut tx = store.begin().unwrap();
        let _ = tx.push_row(&[1.into(), Value::Na, "new".into()]).and_then(|()| tx.rename_column("x", "y"));
        let _ = tx.commit().and_then(|_| store.compact());
    }
    assert!(opened > 50, "{opened}");
}

#[test]
fn a_file_from_a_newer_release_says_what_it_needs() {
    let (mut newer, _) = sample();
    let mut featured = newer.clone();
    newer[8] = 2;
    assert!(refused!(open(newer, true), Unsupported).contains("format version 2"));

    let later = with_commit(featured.clone(), b"\x01\x13\x03");
    assert!(refused!(open(later, true), Unsupported).contains("format version 3"));

    featured[32..42].copy_from_slice(b"encryption");
    let checksum = XxHash3_64::oneshot(&featured[..288]);
    featured[288..296].copy_from_slice(&checksum.to_le_bytes());
    assert!(refused!(open(featured, true), Unsupported).contains("encryption"));
}

#[test]
fn owned_buffers_survive_a_file_that_changes_under_them() {
    let (_folder, path) = crate::support::scratch();
    let table = frame([column("text", DType::Utf8, (0..5000).map(|row| format!("{:x}", Rng(row).bits())))]);
    StoreOptions::new().create_with(&path, table.schema().clone(), |tx| tx.append(&table)).unwrap();
    let snapshot = StoreOptions::new().mapped(false).open(&path).unwrap().snapshot();
    assert!(*snapshot == table);

    std::fs::File::options().write(true).open(&path).unwrap().set_len(2000).unwrap();
    refused!(snapshot.column("text").unwrap().values(), Corrupt);
}
