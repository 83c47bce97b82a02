//! What a compaction keeps, shares and erases.

use std::time::Duration;

use newchunk::{
    Column, CompactOptions, DType, Field, Frame, Result, Retention, Schema, Store, StoreOptions, Tensor, Transaction,
    Value, col,
};

use crate::disk::{Disk, PATH};
use crate::support::*;

fn noise(name: &str, seed: u64, rows: usize) -> Column {
    let mut rng = Rng(seed << 32);
    Column::from_slice(name, &Vec::from_iter((0..rows).map(|_| rng.bits()))).unwrap()
}

fn noise_table(seed: u64, rows: usize) -> Frame {
    frame((0..4).map(|nth| noise(&format!("c{nth}"), 4 * seed + nth, rows)))
}

fn store_of(options: StoreOptions, table: &Frame) -> Store {
    options.create_with(PATH, table.schema().clone(), |tx| tx.append(table)).unwrap()
}

type Change = fn(&mut Transaction) -> Result<()>;

#[test]
fn the_last_change_of_data_can_be_undone_after_an_automatic_compaction() {
    let (disk, table) = (Disk::new(0), noise_table(0, 40_000));
    let store = store_of(disk.options(), &table);
    let idle = disk.options().auto_compact(false).open(PATH).unwrap();
    (1..6).for_each(|seed| commit(&idle, |tx| tx.replace_column("c0", &noise("c0", 100 * seed, 40_000))));
    let before = idle.snapshot();
    commit(&idle, |tx| tx.replace_column("c0", &noise("c0", 9, 40_000)).and_then(|()| tx.delete_range(5..40_000)));
    commit(&idle, |tx| tx.set_metadata("a", "setting"));
    commit(&store, |tx| tx.tag("too late", 8));

    assert_eq!(kept_versions(&store), [6, 8, 9]);
    commit(&store, |tx| tx.restore(6));
    assert!(store.snapshot().table() == before.table());
    store.compact().unwrap();
    assert_eq!(kept_versions(&store), [8, 10]);
}

#[test]
fn a_count_of_0_turns_that_off() {
    let store = store_of(Disk::new(0).options(), &noise_table(0, 40_000));
    commit(&store, |tx| tx.set_retention(Retention::new().with_versions(0)).and_then(|()| tx.delete_range(5..40_000)));
    assert!(kept_versions(&store) == [2] && store.snapshot().file_len() < 2000);
}

#[test]
fn every_handle_keeps_versions_by_count_and_by_age() {
    let disk = Disk::new(0);
    let store = store_of(disk.options(), &noise_table(0, 10));
    let set = |count| (0..count).for_each(|_| commit(&store, |tx| tx.set("c0", 0, 1)));
    let compacted = |retention| {
        commit(&store, |tx| tx.set_retention(retention));
        disk.options().open(PATH).unwrap().compact().unwrap();
        kept_versions(&store)
    };
    set(8);
    assert_eq!(
        compacted(Retention::new().with_versions(2).with_age(Duration::from_secs(3600))),
        Vec::from_iter(1..=10)
    );
    assert_eq!(compacted(Retention::new().with_versions(2)), [9, 10, 11]);
    std::thread::sleep(Duration::from_millis(1100));
    // Version 11 is old, but was the current one a moment ago.
    assert_eq!(compacted(Retention::new().with_age(Duration::from_secs(1))), [11, 12]);
    assert_eq!(compacted(Retention::new()), [13]);
}

#[test]
fn kept_versions_share_what_has_not_changed() {
    const ROWS: usize = 150_000;
    let scattered = || Vec::from_iter((0..140_000).step_by(9_000));
    let (table, store) = (noise_table(0, ROWS), |table| store_of(Disk::new(0).options(), table));
    type Change<'a> = &'a dyn Fn(&mut Transaction) -> Result<()>;
    let changes: [Change; 7] = [
        &|tx| tx.delete(&scattered()).map(drop),
        &|tx| tx.set_rows("c1", &scattered(), 7),
        &|tx| tx.append(&noise_table(1, 1000)),
        &|tx| tx.add_filled_column(Field::new("new", DType::I8), 1).and_then(|()| tx.rename_column("c0", "first")),
        &|tx| tx.drop_column("c2"),
        &|tx| tx.delete_where(&col("c1").is_not_null()).map(drop),
        &|tx| tx.restore(1),
    ];
    for tags_each in [false, true] {
        let store = store(&table);
        let (len, mut seen) = (store.snapshot().file_len(), vec![store.snapshot()]);
        commit(&store, |tx| tx.tag("start", 1));
        for change in changes {
            commit(&store, change);
            if tags_each {
                seen.push(store.snapshot());
                commit(&store, |tx| tx.tag(&format!("v{}", seen.len()), store.snapshot().version()));
            }
            let last = store.snapshot();
            store.compact().unwrap();
            assert!(store.snapshot().file_len() < len + 45_000, "{len}, then {}", store.snapshot().file_len());
            assert!(store.snapshot().table() == last.table());
        }
        assert!(seen.iter().all(|old| store.snapshot_at(old.version()).unwrap().table() == old.table()));
        store.verify().unwrap();
    }
}

#[test]
fn a_long_history_of_small_commits_stays_small() {
    let (store, mut rng) = (store_of(Disk::new(0).options().mapped(false), &noise_table(0, 70_000)), Rng(1));
    let row = |seed: u64| Tensor::from_slice([1, 100], &Vec::from_iter((0..100).map(|at| Rng(seed << 8 | at).bits())));
    commit(&store, |tx| {
        tx.set_retention(Retention::new().with_versions(10_000)).and_then(|()| tx.put_tensor("t", &row(0)?))
    });
    for step in 1..900 {
        commit(&store, |tx| match step % 9 {
            0 => tx.update_tensor("t", |tensor| tensor.append(&row(step)?)),
            1 => tx.delete(&[rng.below(60_000) as u64]).map(drop),
            2..5 => tx.push_row(&[(); 4].map(|()| rng.bits().into())),
            _ => tx.set("c2", rng.below(60_000) as u64, rng.bits()),
        });
    }
    let old = [3, 500, 901].map(|version| store.snapshot_at(version).unwrap());
    store.compact().unwrap();
    assert_eq!(kept_versions(&store).len(), 901);
    assert!(
        store.snapshot().file_len() < old[2].file_len() + 20_000,
        "{}",
        store.snapshot().file_len() - old[2].file_len()
    );
    assert!(
        old.iter()
            .all(|old| Contents::of(&store.snapshot_at(old.version()).unwrap()).unwrap() == Contents::of(old).unwrap())
    );
    store.verify().unwrap();
}

#[test]
fn kept_bytes_count_as_live_so_compaction_does_not_loop() {
    let settings: [Change; 2] = [|tx| tx.tag("all", 1), |tx| tx.set_retention(Retention::new().with_versions(30))];
    for (nth, setting) in settings.into_iter().enumerate() {
        let disk = Disk::new(0);
        let store = store_of(disk.options(), &noise_table(0, 40_000));
        commit(&store, |tx| setting(tx).and_then(|()| tx.delete_range(5..40_000)));
        let mut compactions = 0;
        for step in 0..60 {
            // A new handle knows nothing of earlier estimates.
            let writer = if step % 4 == 0 { disk.options().open(PATH).unwrap() } else { store.clone() };
            let before = writer.refresh().unwrap().id();
            commit(&writer, |tx| tx.set("c0", 0, step));
            compactions += usize::from(disk.options().open_snapshot(PATH, before).is_err());
        }
        assert_eq!(compactions, nth, "only the setting lets go of the rows");
        commit(&store, |tx| tx.drop_tag("all").or_else(|_| tx.set_metadata("a", "b")));
        assert!(store.snapshot().file_len() < 10_000);
    }
}

#[test]
fn nor_does_it_loop_when_pieces_that_are_mostly_deleted_are_encoded_again() {
    for every in [5, 20] {
        let disk = Disk::new(0);
        let store = store_of(disk.options(), &frame([noise("c0", 0, 600_000)]));
        let gone = Vec::from_iter((0..600_000).filter(|row| row % every > 0));
        commit(&store, |tx| tx.tag("all", 1).and_then(|()| tx.delete(&gone)));
        commit(&store, |tx| tx.set_range_values("c0", 0..600_000 / every, &noise("c0", 1, 600_000 / every as usize)));
        store.compact().unwrap();
        let compacted = store.snapshot().id();
        (0..3).for_each(|step| commit(&disk.options().open(PATH).unwrap(), |tx| tx.set("c0", 0, step)));
        assert!(disk.options().open_snapshot(PATH, compacted).is_ok());
    }
}

#[test]
fn dead_bytes_beside_a_tag_are_still_freed() {
    let store = store_of(Disk::new(0).options(), &noise_table(0, 40_000));
    let len = store.snapshot().file_len();
    commit(&store, |tx| tx.tag("start", 1));
    for seed in 1..30 {
        commit(&store, |tx| tx.replace_column("c0", &noise("c0", 100 * seed, 40_000)));
        assert!(store.snapshot().file_len() < 2 * (len + len / 2) + (1 << 19));
    }
}

#[test]
fn a_compaction_erases_what_no_kept_version_has() {
    let secret = Vec::from_iter((0..4).flat_map(|nth| Rng(nth).bits().to_le_bytes()));
    let blobs = |name: &str, seed: u64| {
        let blob = |row: u64| {
            Value::from(
                &Vec::from_iter((0..4).flat_map(|nth| Rng(seed << 32 | row << 2 | nth).bits().to_le_bytes()))[..],
            )
        };
        column(name, DType::Binary, (0..3000).map(blob))
    };
    // Column `a` has the secret in its first row, as does `b` for a seed of 0.
    let table =
        |a, b| frame([Column::from_slice("id", &Vec::from_iter(0..3000)).unwrap(), blobs("a", a), blobs("b", b)]);
    let removals: [Change; 5] = [
        |tx| tx.delete_where(&col("id").eq(0)).map(drop),
        |tx| tx.set_where("a", &col("id").eq(0), Value::Na).map(drop),
        |tx| tx.drop_column("a"),
        |tx| tx.drop_table("t").and_then(|()| tx.create_table("t", numbers_schema())),
        |tx| tx.restore(1),
    ];
    for (removal, arrival) in removals.into_iter().flat_map(|removal| [0, 1, 2].map(|arrival| (removal, arrival))) {
        let disk = Disk::new(0);
        let holds_secret = || disk.state().bytes().windows(secret.len()).any(|bytes| bytes == secret);
        let options = disk.options().force_references().table("t");
        let store = store_of(options, &table(1, 2));
        commit(&store, |tx| tx.tag("before", 1));
        commit(&store, |tx| match arrival {
            0 => tx.set("a", 0, &secret[..]),
            1 => tx.replace_column("a", &blobs("a", 0)),
            _ => tx.append(&table(0, 3)),
        });
        commit(&store, removal);
        commit(&store, |tx| tx.tag("after", 4).and_then(|()| tx.tag("with", 3)));
        store.compact().unwrap();
        assert!(holds_secret(), "a tagged version has it");
        commit(&store, |tx| tx.drop_tag("with"));
        store.compact().unwrap();
        assert!(!holds_secret() && kept_versions(&store) == [1, 4, 6]);
    }
}

#[test]
fn it_erases_a_column_that_another_was_coded_against() {
    let base = noise("a", 1, 20_000);
    let near = Vec::from_iter(base.to_vec::<u64>().unwrap().into_iter().map(|value| value.unwrap().wrapping_add(1)));
    let table = frame([base, Column::from_slice("b", &near).unwrap()]);
    let mut held_before = 0;
    for (dropped, is_tagged_first) in [("a", false), ("b", false), ("a", true), ("b", true)] {
        let (disk, secret) = (Disk::new(0), table.get::<u64>(dropped, 0).unwrap().unwrap().to_le_bytes());
        let holds_secret = || disk.state().bytes().windows(8).any(|bytes| bytes == secret);
        let store = store_of(disk.options(), &table.scan().rows(15_000..20_000).to_frame().unwrap());
        commit(&store, |tx| tx.append(&table.scan().rows(0..15_000).to_frame()?));
        assert!(store.snapshot().file_len() < 200_000, "one column is coded against the other");
        commit(&store, |tx| tx.drop_column(dropped));
        commit(&store, |tx| tx.tag("kept", if is_tagged_first { 1 } else { 3 }));
        let before = store.snapshot();
        held_before += usize::from(holds_secret());
        store.compact().unwrap();
        assert!(!holds_secret() && store.snapshot().table() == before.table());
    }
    assert_eq!(held_before, 2);
}

#[test]
fn opening_reads_no_more_however_long_the_history() {
    let disk = Disk::new(0);
    let options = disk.options().mapped(false).auto_compact(false);
    let store = store_of(options.clone(), &noise_table(0, 100));
    commit(&store, |tx| tx.tag("start", 1));
    let calls_to_open = |options: &StoreOptions| {
        let before = disk.state().calls;
        options.open(PATH).unwrap().snapshot().row(7).unwrap();
        disk.state().calls - before
    };
    let most_calls = |_| {
        let after_some = |_| {
            (0..50).for_each(|step| commit(&store, |tx| tx.set("c0", 0, step)));
            calls_to_open(&options) + calls_to_open(&options.clone().version("start"))
        };
        (0..20).map(after_some).max().unwrap()
    };
    let [first, .., last] = [0, 1, 2, 3].map(most_calls);
    assert!(last <= first, "{first}, then {last}");
}

#[test]
fn pruning_erases_labels_from_kept_versions_too() {
    let disk = Disk::new(0);
    let store = disk.options().create(PATH, Schema::new([Field::new("c", DType::Categorical)]).unwrap()).unwrap();
    commit(&store, |tx| ["secret", "a", "b"].into_iter().try_for_each(|label| tx.push_row(&[label.into()])));
    commit(&store, |tx| tx.delete(&[0]));
    commit(&store, |tx| tx.set("c", 0, "c").and_then(|()| tx.tag("kept", 3)));
    store.compact_with(&CompactOptions::new().prune_labels(true)).unwrap();
    let labels = |version: u64| store.snapshot_at(version).unwrap().column("c").unwrap().labels().unwrap();
    assert_eq!([labels(3), labels(4)], [["a", "b"], ["b", "c"]]);
    assert!(!disk.state().bytes().windows(6).any(|bytes| bytes == b"secret"));
}

#[test]
fn verify_names_the_version_and_the_table_that_are_damaged() {
    let disk = Disk::new(0);
    let store = store_of(disk.options(), &noise_table(0, 10));
    let start = store.snapshot().file_len() as usize;
    let other = store_of(disk.options().table("other"), &noise_table(1, 1000));
    let damaged = || {
        let mut bytes = disk.state().bytes();
        bytes[start + 500] ^= 1;
        Disk::holding(bytes).options().open(PATH).unwrap()
    };
    assert!(refused!(damaged().verify(), Corrupt).contains("test.nck, table \"other\", column \"c0\""));
    commit(&other, |tx| tx.drop_column("c0").and_then(|()| tx.tag("whole", 2)));

    let store = damaged();
    assert!(refused!(store.verify(), Corrupt).contains("version 2, table \"other\", column \"c0\""));
    assert!(refused!(store.compact(), Corrupt).contains("version 2"));
    commit(&store, |tx| tx.drop_tag("whole"));
    store.compact().and_then(|()| store.verify()).unwrap();
}
