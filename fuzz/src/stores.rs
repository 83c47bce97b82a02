//! What is done with a store that was made of arbitrary bytes, wherever it lies.

use newchunk::{CompactOptions, DType, Field, Result, Snapshot, Store, StoreOptions, Transaction, Update, Value, col};

use crate::reads::{cells, read_table, read_tensor};
use crate::support::Rng;

/// Says whether the version is small enough to go through all of it.
pub fn read(snapshot: &Snapshot, rng: &mut Rng) -> bool {
    let tables = snapshot.table_names().filter_map(|name| snapshot.table_named(name).ok());
    let tensors = snapshot.tensor_names().filter_map(|name| snapshot.tensor(name).ok());
    let small = tables.map(|table| read_table(&table, rng.below(64))).chain(tensors.map(|tensor| read_tensor(&tensor)));
    Vec::from_iter(small).iter().all(|&small| small)
}

/// The values of all tables and tensors.
pub fn contents(snapshot: &Snapshot) -> Result<Vec<(String, Vec<Value>)>> {
    let mut all = Vec::new();
    for name in snapshot.table_names() {
        all.extend(cells(snapshot.table_named(name)?.table())?);
    }
    for name in snapshot.tensor_names() {
        all.push((name.to_owned(), snapshot.tensor(name)?.read_values(&[])?));
    }
    Ok(all)
}

fn edit(tx: &mut Transaction, old: &Snapshot, version: u64, rng: &mut Rng) -> Result<()> {
    for name in old.tensor_names() {
        let _ = tx.update_tensor(name, |tensor| tensor.set(&vec![0; tensor.dims().len()], tensor.fill().clone()));
    }
    let (fields, last) = (old.schema().fields(), old.len().saturating_sub(1));
    let Some(name) = fields.get(rng.below(fields.len().max(1))).map(Field::name) else { return Ok(()) };
    match rng.below(14) {
        0 => tx.push_row(&old.row(0)?),
        1 => tx.append(old),
        2 => tx.delete(&[last, 0]).map(drop),
        3 => tx.set(name, last, old.value(name, 0)?),
        4 => tx.set_where(name, &col(name).is_not_null(), Value::Na).map(drop),
        5 => tx.upsert(&old.slice(0..1)?, &[name]).map(drop),
        6 => tx.add_filled_column(Field::new("new", DType::I8), 1).and_then(|()| tx.drop_column(name)),
        7 => tx.cast_column(name, DType::Utf8),
        8 => tx.update(&Update::new().set(name, col(name) + 1)).map(drop),
        9 => tx.set_key(&[name]),
        10 => tx.create_index(name).and_then(|()| tx.rebuild_indexes()),
        11 => tx.tag("new", version),
        12 => tx.create_table("new", old.schema().clone()).and_then(|()| tx.drop_table(old.table_name()?)),
        _ => tx.restore(version),
    }
}

fn change(store: &Store, version: u64, rng: &mut Rng) -> Result<()> {
    let (old, mut tx) = (store.snapshot(), store.begin()?);
    let _ = edit(&mut tx, &old, version, rng);
    let _ = tx.commit();
    let key = old.schema().fields().first().filter(|_| rng.one_in(3));
    store.compact_with(&CompactOptions::new().sort_by(key.map(Field::name)).prune_labels(rng.one_in(3)))
}

/// `other` has been made from `store`, or is the same bytes.
pub fn compare(store: &Store, other: &Store) {
    let found = contents(&other.snapshot());
    if store.verify().is_ok() {
        assert!(found.unwrap() == contents(&store.snapshot()).unwrap());
    }
}

/// Reads the store at `path`. If it is small, goes on to copy it, compare two versions, or change it.
pub fn use_store(store: &Store, options: &StoreOptions, [path, copy]: [&str; 2], rng: &mut Rng) {
    let history = store.history().unwrap_or_default();
    let version = history.get(rng.below(history.len().max(1))).map_or(1, |commit| commit.version());
    let earlier = store.snapshot_at(version).ok().filter(|_| rng.one_in(3));
    if !read(&store.snapshot(), rng) || earlier.is_some_and(|earlier| !read(&earlier, rng)) {
        return;
    }
    match rng.below(5) {
        0 => store.backup(copy).iter().for_each(|_| compare(store, &options.open(copy).unwrap())),
        1 => drop(store.diff(version).map(|diff| [diff.added(), diff.changed_from()].map(|scan| scan.to_frame()))),
        _ if change(store, version, rng).is_ok() => drop(options.open(path).expect("a store that was just written")),
        _ => {}
    }
}
