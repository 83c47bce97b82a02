//! What the store's tests share.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use newchunk::{
    Column, DType, Field, Frame, Result, Schema, Snapshot, Store, StoreOptions, Tensor, Transaction, Value, col,
};
use tempfile::TempDir;

/// SplitMix64.
#[derive(Clone)]
pub struct Rng(pub u64);

impl Rng {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }
}

/// A path in a folder that lasts as long as the guard.
pub fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.nck");
    (folder, path)
}

/// As another program would replace an open store. Not every file system of Windows can do it in one step.
pub fn rename_over(from: &Path, to: &Path) -> std::io::Result<()> {
    if cfg!(windows) {
        let aside = to.with_file_name(".newchunk-removed-by-a-test");
        std::fs::rename(to, &aside)?;
        std::fs::remove_file(aside)?;
    }
    std::fs::rename(from, to)
}

/// Windows may list a removed file for as long as it is open, so those are left out.
pub fn names_in(folder: &TempDir) -> Vec<String> {
    let entries = std::fs::read_dir(folder.path()).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| !(cfg!(windows) && name.starts_with(".newchunk-removed-")));
    names.sort();
    names
}

pub fn column<T: Into<Value>>(name: &str, dtype: DType, values: impl IntoIterator<Item = T>) -> Column {
    Column::from_values(Field::new(name, dtype), values.into_iter().map(Into::<Value>::into)).unwrap()
}

pub fn frame(columns: impl IntoIterator<Item = Column>) -> Frame {
    Frame::new(columns.into_iter().collect::<Vec<_>>()).unwrap()
}

/// `id`, which cannot be NA, and `x`.
pub fn numbers_schema() -> Schema {
    Schema::new([Field::new("id", DType::I64).with_nullable(false), Field::new("x", DType::F64)]).unwrap()
}

/// Rows for [`numbers_schema`], in which `x` is half of `id`.
pub fn numbers(ids: Range<i64>) -> Frame {
    let halves: Vec<f64> = ids.clone().map(|id| id as f64 / 2.0).collect();
    frame([Column::from_slice("id", &ids.collect::<Vec<_>>()).unwrap(), Column::from_slice("x", &halves).unwrap()])
}

/// A store of a table, in its row groups.
pub fn store_of(table: &Frame) -> (TempDir, Store) {
    let (folder, path) = scratch();
    (folder, StoreOptions::new().create_with(path, table.schema().clone(), |tx| tx.append_groups(table)).unwrap())
}

/// A store of [`numbers`].
pub fn numbers_store(rows: i64) -> (TempDir, Store) {
    let (folder, path) = scratch();
    let store = Store::create(path, numbers_schema()).unwrap();
    commit(&store, |tx| tx.append(&numbers(0..rows)));
    (folder, store)
}

#[track_caller]
pub fn commit<T>(store: &Store, change: impl FnOnce(&mut Transaction) -> Result<T>) -> T {
    let mut tx = store.begin().unwrap();
    let result = change(&mut tx).unwrap();
    tx.commit().unwrap();
    result
}

/// The last commit, as another handle sees it.
#[track_caller]
pub fn reopened(store: &Store) -> Snapshot {
    Store::open(store.path()).unwrap().snapshot()
}

#[track_caller]
pub fn values(table: &Frame, name: &str) -> Vec<Value> {
    table.column(name).unwrap().values().unwrap()
}

#[track_caller]
pub fn integers(table: &Frame, name: &str) -> Vec<i64> {
    table.column(name).unwrap().to_vec().unwrap().into_iter().map(Option::unwrap).collect()
}

pub fn kept_versions(store: &Store) -> Vec<u64> {
    store.history().unwrap().iter().map(newchunk::Commit::version).collect()
}

pub fn group_lengths(table: &Frame) -> Vec<u64> {
    table.group_boundaries().windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// All that a snapshot says, in plain vectors.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contents {
    pub columns: Vec<(String, DType, Vec<Value>)>,
    pub key: Vec<String>,
    pub indexes: BTreeSet<String>,
    pub metadata: BTreeMap<String, String>,
    pub tensors: Vec<(String, Vec<Value>)>,
}

impl Contents {
    fn read<'a>(
        table: &Frame,
        metadata: &BTreeMap<String, String>,
        tensors: impl Iterator<Item = (&'a str, Result<Tensor>)>,
    ) -> Result<Self> {
        let read = |column: &Column| Ok((column.name().to_owned(), column.dtype().clone(), column.values()?));
        let tensors = tensors.map(|(name, tensor)| Ok((name.to_owned(), tensor?.read_values(&[])?)));
        let columns = table.columns().iter().map(read).collect::<Result<Vec<_>>>()?;
        check_look_ups(table, &columns)?;
        Ok(Self {
            columns,
            key: table.key().into_iter().map(String::from).collect(),
            indexes: table.indexes().into_iter().map(String::from).collect(),
            metadata: metadata.clone(),
            tensors: tensors.collect::<Result<_>>()?,
        })
    }

    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        Self::read(snapshot, snapshot.metadata(), snapshot.tensor_names().map(|name| (name, snapshot.tensor(name))))
    }

    /// A transaction does not show its metadata.
    pub fn of_transaction(tx: &Transaction, metadata: &BTreeMap<String, String>) -> Result<Self> {
        Self::read(&tx.table()?, metadata, tx.tensor_names().map(|name| (name, tx.tensor(name))))
    }

    pub fn len(&self) -> usize {
        self.columns[0].2.len()
    }
}

/// Asserts that every key finds its own row, and that a few values of each indexed column find what a scan does.
fn check_look_ups(table: &Frame, columns: &[(String, DType, Vec<Value>)]) -> Result<()> {
    let cells = |name: &str| &columns.iter().find(|column| column.0 == name).unwrap().2;
    let (key, rows) = (table.key(), 0..table.len() as usize);
    if !key.is_empty() {
        let keys = rows.clone().map(|row| Vec::from_iter(key.iter().map(|name| cells(name)[row].clone())));
        assert!(table.rows_by_key(&Vec::from_iter(keys))?.into_iter().eq((0..table.len()).map(Some)));
    }
    for names in table.indexes().chunks(1).chain(key.chunks(key.len().max(1))) {
        for row in rows.clone().rev().step_by(rows.len() / 3 + 1) {
            let tests = names.iter().map(|name| col(*name).eq(&cells(name)[row]));
            let scan = tests.fold(table.scan(), |scan, test| scan.filter(test));
            assert_eq!(scan.row_numbers()?, scan.clone().skipping(false).row_numbers()?, "{scan:?}");
        }
    }
    Ok(())
}

/// Asserts that a result is an error of one kind, and gives its message.
macro_rules! refused {
    ($result:expr, $kind:ident) => {
        match $result {
            Err(error @ newchunk::Error::$kind { .. }) => error.to_string(),
            Err(other) => panic!("expected {}, got {other:?}", stringify!($kind)),
            Ok(_) => panic!("expected {}, but it worked", stringify!($kind)),
        }
    };
}
pub(crate) use refused;
