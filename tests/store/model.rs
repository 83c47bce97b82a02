//! Random changes, made to a store and to plain vectors alike.

use std::sync::Arc;

use newchunk::{
    Column, CompactOptions, DType, Field, Filter, Frame, Preset, Result, Schema, StoreOptions, Tensor, TensorOptions,
    Transaction, Update, Value, col,
};

use crate::disk::{Disk, PATH};
use crate::support::{Contents, Rng, column, frame};

fn dtypes() -> Vec<DType> {
    let item = |name, dtype| Arc::new(Field::new(name, dtype));
    let point =
        [Field::new("kind", DType::Categorical), Field::new("at", DType::FixedList(item("item", DType::I32), 2))];
    vec![
        DType::F64,
        DType::Categorical,
        DType::Utf8,
        DType::List(item("item", DType::I32)),
        DType::I32,
        DType::Bool,
        DType::Struct(point.into()),
        DType::Map(Arc::new(Field::new("key", DType::I32)), item("value", DType::Utf8)),
    ]
}

fn random_value(rng: &mut Rng, dtype: &DType) -> Value {
    match dtype {
        _ if rng.one_in(7) => Value::Na,
        DType::F64 => [0.0, -0.0, f64::NAN, 2.5, f64::from_bits(rng.bits())][rng.below(5)].into(),
        DType::I32 => (rng.below(2000) as i32 - 1000).into(),
        DType::I64 => (rng.bits() as i64 >> rng.below(64)).into(),
        DType::Bool => rng.one_in(2).into(),
        DType::Categorical => format!("label {}", rng.below(150)).into(),
        DType::Utf8 => "né".repeat(rng.below(4)).into(),
        DType::List(item) => Value::List((0..rng.below(4)).map(|_| random_value(rng, item.dtype())).collect()),
        DType::FixedList(item, len) => Value::List((0..*len).map(|_| random_value(rng, item.dtype())).collect()),
        DType::Struct(fields) => {
            Value::Struct(fields.iter().map(|field| (field.name().into(), random_value(rng, field.dtype()))).collect())
        }
        DType::Map(_, value) => {
            Value::Map((0..rng.below(3) as i32).map(|key| (key.into(), random_value(rng, value.dtype()))).collect())
        }
        other => unreachable!("the model has no column of {other}"),
    }
}

/// What the store should hold. The first column, `id`, is unique and never edited.
#[derive(Clone)]
pub struct Model {
    pub contents: Contents,
    pub rng: Rng,
    /// The most rows that one change names.
    scale: usize,
    next_id: i64,
    new_names: usize,
}

impl Model {
    pub fn new(seed: u64, scale: usize) -> Self {
        let others = dtypes().into_iter().take(4).enumerate().map(|(n, dtype)| (format!("c{n}"), dtype, Vec::new()));
        let columns = [("id".to_owned(), DType::I64, Vec::new())].into_iter().chain(others).collect();
        Self { contents: Contents { columns, ..Contents::default() }, rng: Rng(seed), scale, next_id: 0, new_names: 0 }
    }

    pub fn schema(&self) -> Schema {
        Schema::new(self.contents.columns.iter().map(|(name, dtype, _)| Field::new(name, dtype.clone()))).unwrap()
    }

    fn count(&mut self) -> usize {
        let most = if self.rng.one_in(2) { 4 } else { self.scale };
        1 + self.rng.below(most)
    }

    fn rows(&mut self) -> Vec<u64> {
        (0..self.count()).map(|_| self.rng.below(self.contents.len()) as u64).collect()
    }

    fn values(&mut self, dtype: &DType, count: usize) -> Vec<Value> {
        (0..count).map(|_| random_value(&mut self.rng, dtype)).collect()
    }

    fn new_id(&mut self) -> Value {
        self.next_id += 1;
        self.next_id.into()
    }

    /// A filter on `id`, and the rows that match.
    fn filter(&mut self) -> (Filter, Vec<u64>) {
        let low = self.rng.below(self.next_id as usize) as i64;
        let high = low + self.count() as i64;
        let ids = (0..).zip(&self.contents.columns[0].2);
        let rows = ids.filter(|(_, id)| matches!(id, Value::I64(id) if (low..high).contains(id))).map(|(row, _)| row);
        let below_high =
            if low % 2 == 0 { col("id").lt(high) } else { ((col("id") - low) * 0.5).lt((high - low) as f64 / 2.0) };
        (col("id").ge(low).and(below_high), rows.collect())
    }

    fn set(&mut self, column: usize, rows: &[u64], values: &[Value]) {
        let cells = &mut self.contents.columns[column].2;
        rows.iter().zip(values.iter().cycle()).for_each(|(&row, value)| cells[row as usize] = value.clone());
    }

    fn delete(&mut self, rows: &[u64]) -> u64 {
        let mut keep = vec![true; self.contents.len()];
        rows.iter().for_each(|&row| keep[row as usize] = false);
        for (.., cells) in &mut self.contents.columns {
            let mut keep = keep.iter();
            cells.retain(|_| *keep.next().unwrap());
        }
        (keep.len() - self.contents.len()) as u64
    }

    /// Updates or appends a row for each id, and gives them as a frame: in reverse order, and lacking some columns.
    fn merge(&mut self, ids: Vec<Value>) -> Frame {
        let mut rows = Vec::new();
        for id in &ids {
            let is_new = matches!(id, Value::I64(id) if *id > self.next_id);
            rows.push(if is_new { self.contents.len() } else { self.row_of(id) } as u64);
            if is_new {
                self.contents.columns.iter_mut().for_each(|(.., cells)| cells.push(Value::Na));
            }
        }
        self.set(0, &rows, &ids);
        let mut columns = vec![column("id", DType::I64, ids)];
        for index in 1..self.contents.columns.len() {
            let (name, dtype) = self.field(index);
            if !self.rng.one_in(6) {
                let values = self.values(&dtype, rows.len());
                self.set(index, &rows, &values);
                columns.push(column(&name, dtype, values));
            }
        }
        frame(columns.into_iter().rev())
    }

    fn row_of(&self, id: &Value) -> usize {
        self.contents.columns[0].2.iter().position(|other| other == id).unwrap()
    }

    fn field(&self, index: usize) -> (String, DType) {
        (self.contents.columns[index].0.clone(), self.contents.columns[index].1.clone())
    }

    /// A frame of new rows, and of some that exist if `updating`.
    fn frame(&mut self, updating: bool) -> Frame {
        let mut rows = if updating { self.rows() } else { Vec::new() };
        rows.sort_unstable();
        rows.dedup();
        rows.truncate(100);
        let count = self.count() as i64;
        let old = rows.iter().rev().map(|&row| self.contents.columns[0].2[row as usize].clone());
        let frame = self.merge(old.chain((1..=count).map(|step| (self.next_id + step).into())).collect());
        self.next_id += count;
        frame
    }

    pub fn push_row(&mut self, tx: &mut Transaction) -> Result<()> {
        let mut row = vec![self.new_id()];
        row.extend(self.contents.columns[1..].iter().map(|(_, dtype, _)| random_value(&mut self.rng, dtype)));
        self.contents.columns.iter_mut().zip(&row).for_each(|((.., cells), value)| cells.push(value.clone()));
        tx.push_row(&row)
    }

    /// One change of any kind.
    pub fn change(&mut self, tx: &mut Transaction) -> Result<()> {
        match self.rng.below(if self.contents.len() == 0 { 3 } else { 16 }) {
            0 => (0..self.count().min(40)).try_for_each(|_| self.push_row(tx)),
            1 => tx.append(&self.frame(false)),
            2 => tx.append_groups(&self.frame(false)),
            3 => tx.upsert(&self.frame(true), &["id"]).map(drop),
            4 => {
                let rows = self.rows();
                tx.delete(&rows).map(|deleted| assert_eq!(deleted, self.delete(&rows)))
            }
            5 => {
                let (filter, rows) = self.filter();
                tx.delete_where(&filter).map(|deleted| assert_eq!(deleted, self.delete(&rows)))
            }
            6 => self.change_columns(tx),
            7 => self.change_metadata(tx),
            8 => self.change_tensor(tx),
            9 | 10 => self.change_indexes(tx),
            11 => self.update(tx),
            _ => self.change_cells(tx),
        }
    }

    /// One cell or one row, as a commit that stays in the log.
    pub fn change_little(&mut self, tx: &mut Transaction) -> Result<()> {
        if self.contents.len() == 0 || self.rng.one_in(2) {
            return self.push_row(tx);
        }
        let (index, row) = (1 + self.rng.below(self.contents.columns.len() - 1), self.rows()[0]);
        let (name, dtype) = self.field(index);
        let value = self.values(&dtype, 1);
        self.set(index, &[row], &value);
        tx.set(&name, row, &value[0])
    }

    fn change_cells(&mut self, tx: &mut Transaction) -> Result<()> {
        let index = 1 + self.rng.below(self.contents.columns.len() - 1);
        let ((name, dtype), (filter, matching), rows) = (self.field(index), self.filter(), self.rows());
        let values = self.values(&dtype, rows.len());
        match self.rng.below(4) {
            0 => self.change_little(tx),
            1 => tx.set_rows(&name, &rows, &values[0]).map(|()| self.set(index, &rows, &values[..1])),
            2 => tx.set_values(&name, &rows, &column("new", dtype, &values)).map(|()| self.set(index, &rows, &values)),
            _ => tx.set_where(&name, &filter, &values[0]).map(|count| {
                assert_eq!(count, matching.len() as u64);
                self.set(index, &matching, &values[..1]);
            }),
        }
    }

    fn change_indexes(&mut self, tx: &mut Transaction) -> Result<()> {
        let index = self.rng.below(self.contents.columns.len());
        let ((name, dtype), Contents { key, indexes, .. }) = (self.field(index), &mut self.contents);
        match self.rng.below(6) {
            0 | 1 if key.is_empty() => tx.set_key(&["id"]).map(|()| key.push("id".into())),
            0 => tx.set_key(&[]).map(|()| key.clear()),
            1 => tx.rebuild_indexes(),
            2 if indexes.remove(&name) => tx.drop_index(&name),
            _ if dtype.is_nested() => Ok(()),
            _ => tx.create_index(&name).map(|()| indexes.extend([name])),
        }
    }

    /// Lets two columns of one type trade values in some rows, or sets a column to itself.
    fn update(&mut self, tx: &mut Transaction) -> Result<()> {
        let ((filter, rows), a) = (self.filter(), 1 + self.rng.below(self.contents.columns.len() - 1));
        let columns = &mut self.contents.columns;
        let is_text = |dtype: &DType| matches!(dtype, DType::Utf8 | DType::Categorical);
        let is_alike = |b: &usize| columns[*b].1 == columns[a].1 || (is_text(&columns[*b].1) && is_text(&columns[a].1));
        let b = (1..columns.len()).filter(|&b| b != a).find(is_alike).unwrap_or(a);
        let mut update = Update::new().filter(filter).set(&columns[a].0, col(&columns[b].0));
        if let Ok([ours, theirs]) = columns.get_disjoint_mut([a, b]) {
            update = update.set(&theirs.0, col(&ours.0));
            rows.iter().for_each(|&row| std::mem::swap(&mut ours.2[row as usize], &mut theirs.2[row as usize]));
        }
        tx.update(&update).map(|count| assert_eq!(count, rows.len() as u64))
    }

    fn change_metadata(&mut self, tx: &mut Transaction) -> Result<()> {
        let (key, value) = (format!("key {}", self.rng.below(3)), self.rng.bits().to_string());
        if self.rng.one_in(3) {
            self.contents.metadata.remove(&key);
            return tx.remove_metadata(&key);
        }
        self.contents.metadata.insert(key.clone(), value.clone());
        tx.set_metadata(&key, &value)
    }

    /// Each tensor is 3 by 4, in tiles of 2 by 2.
    fn change_tensor(&mut self, tx: &mut Transaction) -> Result<()> {
        let (name, tensors) = (format!("t{}", self.rng.below(3)), &mut self.contents.tensors);
        let known = tensors.iter().position(|(other, _)| *other == name);
        assert_eq!(tx.has_tensor(&name), known.is_some());
        let (cell, value) = (self.rng.below(12), Value::I32(self.rng.below(3) as i32));
        let set = |tensor: &mut Tensor| tensor.set(&[cell as u64 / 4, cell as u64 % 4], &value);
        match (self.rng.below(4), known) {
            (0, Some(at)) => tx.remove_tensor(&name).map(|()| drop(tensors.remove(at))),
            (1 | 2, Some(at)) => tx.update_tensor(&name, set).map(|()| tensors[at].1[cell] = value.clone()),
            _ => {
                let mut tensor = Tensor::new(DType::I32, [3, 4], &TensorOptions::default().with_tile_shape(&[2, 2]))?;
                set(&mut tensor)?;
                let cells = (0..12).map(|at| if at == cell { value.clone() } else { Value::I32(0) }).collect();
                match known {
                    Some(at) => tensors[at].1 = cells,
                    None => tensors.push((name.clone(), cells)),
                }
                tx.put_tensor(&name, &tensor)
            }
        }
    }

    fn change_columns(&mut self, tx: &mut Transaction) -> Result<()> {
        let index = 1 + self.rng.below(self.contents.columns.len() - 1);
        self.new_names += 1;
        let ((name, dtype), new_name) = (self.field(index), format!("new {}", self.new_names));
        let new_dtype = dtypes().swap_remove(self.rng.below(dtypes().len()));
        let values = self.values(&new_dtype, self.contents.len());
        let (field, new): (_, Column) =
            (Field::new(&new_name, new_dtype.clone()), column("new", new_dtype.clone(), &values));
        let Contents { columns, indexes, .. } = &mut self.contents;
        match (self.rng.below(6), dtype) {
            (0, _) => tx.add_column(field, &new).map(|()| columns.push((new_name, new_dtype, values))),
            (1, _) => {
                let filled = vec![values[0].clone(); values.len()];
                tx.add_filled_column(field, &values[0]).map(|()| columns.push((new_name, new_dtype, filled)))
            }
            (2, _) if new_dtype.is_nested() && indexes.remove(&name) => tx.drop_index(&name),
            (2, _) => tx.replace_column(&name, &new).map(|()| columns[index] = (name, new_dtype, values)),
            (3 | 4, dtype @ (DType::I32 | DType::Utf8 | DType::Categorical)) => {
                let (_, to, cells) = &mut columns[index];
                *to = match dtype {
                    DType::I32 => DType::I64,
                    DType::Utf8 => DType::Categorical,
                    _ => DType::Utf8,
                };
                cells.iter_mut().filter(|_| *to == DType::I64).for_each(|cell| *cell = cell.cast(to).unwrap());
                tx.cast_column(&name, to.clone())
            }
            (3 | 4, _) if columns.len() > 3 => {
                indexes.remove(&name);
                tx.drop_column(&name).map(|()| drop(columns.remove(index)))
            }
            _ => {
                if indexes.remove(&name) {
                    indexes.insert(new_name.clone());
                }
                tx.rename_column(&name, &new_name).map(|()| columns[index].0 = new_name)
            }
        }
    }

    /// Options for a compaction. A sort by `id` keeps the order, since ids are appended in order.
    pub fn compaction(&mut self) -> CompactOptions {
        match self.rng.below(4) {
            0 => CompactOptions::new().sort_by(["id"]),
            1 => CompactOptions::new().preset([Preset::Fast, Preset::Small][self.rng.below(2)]),
            _ => CompactOptions::new(),
        }
    }

    /// Checks that filters on a table that holds this model give the same rows with skipping on and off.
    fn check_filters(&mut self, table: &Frame) {
        for (name, dtype, cells) in self.contents.columns.iter().filter(|(_, dtype, _)| !dtype.is_nested()) {
            let Some(value) = cells.get(self.rng.below(cells.len() + 1)).filter(|value| !value.is_na()) else {
                continue;
            };
            for filter in [col(name).eq(value), col(name).ne(value), col(name).gt(value), col(name).is_null()] {
                let rows = |skipping| table.scan().filter(filter.clone()).skipping(skipping).row_numbers().unwrap();
                assert_eq!(rows(true), rows(false), "{filter}");
            }
            if let Value::Utf8(text) = value {
                let count =
                    |pattern: String| table.scan().filter(col(name).like(pattern, None)).count().unwrap() as usize;
                let texts = || cells.iter().filter(|cell| !cell.is_na()).map(Value::to_string);
                assert_eq!(count(format!("{text}%")), texts().filter(|cell| cell.starts_with(text)).count());
                assert_eq!(count(format!("%{text}%")), texts().filter(|cell| cell.contains(text)).count());
            }
            if *dtype != DType::F64 {
                let expected = cells.iter().filter(|cell| *cell == value).count() as u64;
                assert_eq!(table.scan().filter(col(name).eq(value)).count().unwrap(), expected);
            }
        }
    }
}

/// As [`run_in`], on a disk that it returns.
pub fn run(seed: u64, scale: usize, steps: impl IntoIterator<Item = u64>) -> Disk {
    let disk = Disk::new(seed);
    run_in(disk.options().mapped(seed.is_multiple_of(2)).relaxed(seed % 5 == 4), seed, scale, steps);
    disk
}

/// Takes a step for each of `steps`, which seeds it, and checks every reader against the model.
pub fn run_in(options: StoreOptions, seed: u64, scale: usize, steps: impl IntoIterator<Item = u64>) {
    run_at(PATH, options, seed, scale, steps);
}

/// As [`run_in`], for a store at any path.
pub fn run_at(path: &str, options: StoreOptions, seed: u64, scale: usize, steps: impl IntoIterator<Item = u64>) {
    let mut model = Model::new(seed, scale);
    let options = if seed % 4 < 2 { options.force_references() } else { options };
    let mut store = options.create(path, model.schema()).unwrap();
    let follower = options.open(path).unwrap();
    for step in steps {
        model.rng = Rng(step);
        let (before, old) = (model.clone(), store.snapshot());
        match model.rng.below(16) {
            0 => store = options.open(path).unwrap(),
            1 => store.compact_with(&model.compaction()).unwrap(),
            2 => {
                for _ in 0..model.rng.below(150.min(scale * 3)) {
                    let mut tx = store.begin().unwrap();
                    model.change_little(&mut tx).unwrap();
                    tx.commit().unwrap();
                }
            }
            choice => {
                let mut tx = store.begin().unwrap();
                (0..=model.rng.below(3)).for_each(|_| model.change(&mut tx).unwrap());
                if choice % 4 == 3 {
                    let seen = Contents::of_transaction(&tx, &model.contents.metadata).unwrap();
                    assert!(seen == model.contents, "seed {seed}, step {step}: inside the transaction");
                }
                if choice == 3 { model.contents = before.contents.clone() } else { drop(tx.commit().unwrap()) }
            }
        }
        let (who, snapshot, expected) = match model.rng.below(4) {
            0 => ("the writer", store.snapshot(), &model.contents),
            1 => ("a follower", follower.refresh().unwrap(), &model.contents),
            2 => ("a new handle", options.open(path).unwrap().snapshot(), &model.contents),
            _ => ("an old snapshot", old, &before.contents),
        };
        assert!(Contents::of(&snapshot).unwrap() == *expected, "seed {seed}, step {step}: {who} differs");
        if step % 8 == 7 {
            model.check_filters(&store.snapshot());
        }
    }
    store.verify().unwrap();
    assert!(Contents::of(&follower.refresh().unwrap()).unwrap() == model.contents, "seed {seed}");
}

#[test]
fn small_tables_follow_the_model() {
    let seeds = std::env::var("NEWCHUNK_MODEL_SEEDS").map_or(10, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(|seed| drop(run(seed, 60, seed * 80..(seed + 1) * 80)));
}

#[test]
fn larger_tables_follow_the_model() {
    (100..102).for_each(|seed| drop(run(seed, 3000, seed * 80..seed * 80 + 30)));
}
