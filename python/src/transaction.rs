//! Changes to a store.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use newchunk::interop::arrow::{save_numbered_index, schema_from_arrow};
use newchunk::interop::{ImportMode, ImportOptions};
use newchunk::{Column, ColumnBuilder, Error, Field, Result, Retention, ScanCounter, Schema, StorageOptions, Value};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::cells::Cells;
use crate::error::OrRaise;
use crate::filter::Filter;
use crate::keys::{self, Source, Update};
use crate::parts::Part;
use crate::places::{self, Storage};
use crate::tensor::{Span, Tensor, slices};
use crate::view::View;
use crate::{arguments, arrow_in, store, value, versions, work};

#[pyclass(frozen, module = "newchunk._native")]
pub struct Transaction {
    shared: Arc<Shared>,
    /// The table that its calls go to, if not the handle's.
    table: Option<String>,
}

/// What is the same for all the tables of a transaction.
struct Shared {
    /// Absent once it has ended, and while a call is using it.
    inner: Mutex<Option<newchunk::Transaction>>,
    /// A forked child inherits the transaction, but the uncommitted bytes in the file are its parent's.
    process: u32,
    counter: ScanCounter,
    storage: StorageOptions,
    changes: AtomicU64,
}

impl Transaction {
    pub fn new(inner: newchunk::Transaction, counter: ScanCounter, storage: StorageOptions) -> Self {
        let (inner, process) = (Mutex::new(Some(inner)), std::process::id());
        Self { shared: Arc::new(Shared { inner, process, counter, storage, changes: AtomicU64::new(0) }), table: None }
    }

    fn on_table<T>(
        &self,
        inner: &mut newchunk::Transaction,
        work: impl FnOnce(&mut newchunk::Transaction) -> Result<T>,
    ) -> Result<T> {
        match &self.table {
            Some(name) => work(&mut *inner.table_named(name)?),
            None => work(inner),
        }
    }

    fn import_options(&self) -> ImportOptions {
        let mut options = keys::import_options();
        options.store = options.store.storage(self.shared.storage.clone());
        options
    }

    fn replace(&self, inner: Option<newchunk::Transaction>) -> Option<newchunk::Transaction> {
        std::mem::replace(&mut self.shared.inner.lock().unwrap_or_else(PoisonError::into_inner), inner)
    }

    fn take(&self) -> PyResult<newchunk::Transaction> {
        if self.shared.process != std::process::id() {
            return Err(Error::invalid("the transaction belongs to the process that began it")).or_raise();
        }
        self.replace(None)
            .ok_or_else(|| Error::invalid("the transaction has ended, or another call is using it"))
            .or_raise()
    }

    /// Runs a change without the GIL. A panic drops the transaction, so that half a change is never committed.
    fn change<T: Send>(
        &self,
        py: Python<'_>,
        change: impl FnOnce(&mut newchunk::Transaction) -> Result<T> + Send,
    ) -> PyResult<T> {
        let mut inner = self.take()?;
        work::run(py, || {
            let outcome = self.on_table(&mut inner, change);
            self.replace(Some(inner));
            self.shared.changes.fetch_add(outcome.is_ok().into(), Relaxed);
            outcome
        })
    }

    /// As [`Self::change`], which a dry run undoes.
    fn try_change<T: Send>(
        &self,
        py: Python<'_>,
        dry_run: bool,
        change: impl FnOnce(&mut newchunk::Transaction) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.change(py, |inner| if dry_run { inner.dry_run(change) } else { change(inner) })
    }

    /// Looks at the transaction, for less than it would cost to give up the GIL.
    fn peek<T>(&self, look: impl FnOnce(&newchunk::Transaction) -> Result<T>) -> PyResult<T> {
        let mut inner = self.take()?;
        let outcome = self.on_table(&mut inner, |inner| look(inner));
        self.replace(Some(inner));
        outcome.or_raise()
    }

    fn rows(&self, rows: &Bound<'_, PyAny>) -> PyResult<Vec<u64>> {
        arguments::rows(rows, self.peek(|inner| Ok(inner.table()?.len()))?)
    }

    /// The rows as a range, if they are one and lie in the table. Any others are listed, which finds their faults.
    fn range(&self, rows: &Bound<'_, PyAny>) -> PyResult<Option<Range<u64>>> {
        let Some(range) = arguments::run_of_rows(rows) else { return Ok(None) };
        Ok((range.end <= self.peek(|inner| Ok(inner.table()?.len()))?).then_some(range))
    }

    fn value(&self, column: &str, value: &Bound<'_, PyAny>) -> PyResult<Value> {
        value::from_python(value, Some(&self.peek(|inner| inner.schema().field(column).cloned())?))
    }

    /// A column from a table that has one, or from a list whose items are cast to the field's type.
    fn column(&self, values: &Bound<'_, PyAny>, field: Option<Field>) -> PyResult<Column> {
        let options = self.peek(|inner| Ok(inner.compression().clone()))?;
        let (Some(field), Ok(list)) = (field, values.cast::<PyList>()) else {
            return arrow_in::column(values, options);
        };
        let items = list.iter().map(|item| value::from_python(&item, Some(&field)));
        let items = items.collect::<PyResult<Vec<_>>>()?;
        work::run(values.py(), || {
            let mut builder = ColumnBuilder::new(field)?.with_options(options);
            items.into_iter().try_for_each(|item| builder.push(item))?;
            builder.finish()
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.inner.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        }
    }
}

#[pymethods]
impl Transaction {
    /// The first transaction of a store that exists once it commits. A store of tensors has no schema.
    #[staticmethod]
    fn create(
        py: Python<'_>,
        path: PathBuf,
        schema: Option<&Bound<'_, PyAny>>,
        preset: &str,
        overwrite: bool,
        table: Option<String>,
        storage: Storage,
    ) -> PyResult<Self> {
        let options = store::interruptible(storage.clone()).preset(arguments::preset(preset)?).overwrite(overwrite);
        let options = table.into_iter().fold(options, newchunk::StoreOptions::table);
        let schema = match schema {
            Some(schema) => schema_from_arrow(&arrow_in::schema(schema)?).or_raise()?,
            None => Schema::default(),
        };
        work::run(py, || {
            Ok(Self::new(options.begin_create(&path, schema)?, ScanCounter::default(), places::options(storage)))
        })
    }

    fn commit(&self, py: Python<'_>) -> PyResult<()> {
        let inner = self.take()?;
        py.check_signals()?;
        work::run(py, || inner.commit().map(drop))
    }

    fn finish_part(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let inner = self.take()?;
        work::run(py, || inner.finish_part())
    }

    fn rollback(&self) {
        drop(self.take());
    }

    /// How many calls have changed something.
    fn change_count(&self) -> u64 {
        self.shared.changes.load(Relaxed)
    }

    fn view(&self) -> PyResult<View> {
        Ok(View::new(self.peek(newchunk::Transaction::table)?, self.shared.counter.clone()))
    }

    /// The same transaction, for another table.
    fn table(&self, name: String) -> PyResult<Self> {
        let named = Self { shared: self.shared.clone(), table: Some(name) };
        named.peek(|_| Ok(())).map(|()| named)
    }

    fn create_table(&self, name: &str, schema: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, schema) = (schema.py(), schema_from_arrow(&arrow_in::schema(schema)?).or_raise()?);
        self.change(py, |inner| inner.create_table(name, schema))
    }

    fn rename_table(&self, py: Python<'_>, name: &str, new_name: &str) -> PyResult<()> {
        self.change(py, |inner| inner.rename_table(name, new_name))
    }

    fn drop_table(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.change(py, |inner| inner.drop_table(name))
    }

    fn set_message(&self, py: Python<'_>, message: &str) -> PyResult<()> {
        self.change(py, |inner| inner.set_message(message))
    }

    fn tag(&self, name: &str, version: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, version) = (version.py(), versions::version(version)?);
        self.change(py, |inner| inner.tag(name, version))
    }

    fn drop_tag(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.change(py, |inner| inner.drop_tag(name))
    }

    fn set_retention(&self, py: Python<'_>, count: Option<u64>, millis: Option<u64>) -> PyResult<()> {
        let retention = count.into_iter().fold(Retention::new(), Retention::with_versions);
        let retention = millis.map(Duration::from_millis).into_iter().fold(retention, Retention::with_age);
        self.change(py, |inner| inner.set_retention(retention))
    }

    fn restore(&self, version: &Bound<'_, PyAny>, table: Option<&str>) -> PyResult<()> {
        let (py, version) = (version.py(), versions::version(version)?);
        self.change(py, |inner| match table {
            Some(name) => inner.restore_table(name, version),
            None => inner.restore(version),
        })
    }

    fn restore_tensors(&self, version: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, version) = (version.py(), versions::version(version)?);
        self.change(py, |inner| inner.restore_tensors(version))
    }

    fn set_metadata(&self, py: Python<'_>, key: &str, value: Option<&str>) -> PyResult<()> {
        self.change(py, |inner| match value {
            Some(value) => inner.set_metadata(key, value),
            None => inner.remove_metadata(key),
        })
    }

    fn set(&self, column: &str, rows: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, value) = (rows.py(), self.value(column, value)?);
        if let Some(range) = self.range(rows)? {
            return self.change(py, |inner| inner.set_range(column, range, value));
        }
        let rows = self.rows(rows)?;
        self.change(py, |inner| match rows[..] {
            [row] => inner.set(column, row, value),
            _ => inner.set_rows(column, &rows, value),
        })
    }

    fn set_values(&self, column: &str, rows: &Bound<'_, PyAny>, values: &Bound<'_, PyAny>) -> PyResult<()> {
        let field = self.peek(|inner| inner.schema().field(column).cloned())?;
        let (py, values) = (rows.py(), self.column(values, Some(field))?);
        if let Some(range) = self.range(rows)? {
            return self.change(py, |inner| inner.set_range_values(column, range, &values));
        }
        let rows = self.rows(rows)?;
        self.change(py, |inner| inner.set_values(column, &rows, &values))
    }

    fn set_where(
        &self,
        column: &str,
        condition: &Bound<'_, Filter>,
        value: &Bound<'_, PyAny>,
        dry_run: bool,
    ) -> PyResult<u64> {
        let (filter, value) = (&condition.get().0, self.value(column, value)?);
        self.try_change(condition.py(), dry_run, |inner| inner.set_where(column, filter, value))
    }

    fn update(&self, py: Python<'_>, update: &Update, dry_run: bool) -> PyResult<u64> {
        self.try_change(py, dry_run, |inner| inner.update(&update.0))
    }

    fn delete(&self, rows: &Bound<'_, PyAny>, dry_run: bool) -> PyResult<u64> {
        if let Some(range) = self.range(rows)? {
            return self.try_change(rows.py(), dry_run, |inner| inner.delete_range(range));
        }
        let numbers = self.rows(rows)?;
        self.try_change(rows.py(), dry_run, |inner| save_numbered_index(inner).and_then(|_| inner.delete(&numbers)))
    }

    fn delete_where(&self, condition: &Bound<'_, Filter>, dry_run: bool) -> PyResult<u64> {
        let filter = &condition.get().0;
        self.try_change(condition.py(), dry_run, |inner| {
            save_numbered_index(inner).and_then(|_| inner.delete_where(filter))
        })
    }

    fn append(&self, source: &Bound<'_, PyAny>, evolve: bool) -> PyResult<u64> {
        let (py, source, mut options) = (source.py(), Source::new(source)?, self.import_options());
        (options.mode, options.evolve) = (ImportMode::Append, evolve);
        self.change(py, |inner| source.add_to(inner, &options)).map(|done| done.rows)
    }

    /// The rows that were read, updated and inserted.
    fn upsert(
        &self,
        source: &Bound<'_, PyAny>,
        on: Vec<String>,
        when: &str,
        duplicates: &str,
        evolve: bool,
    ) -> PyResult<(u64, u64, u64)> {
        let mut options = self.import_options();
        (options.mode, options.evolve) = (ImportMode::Upsert(on), evolve);
        (options.when, options.duplicates) = (when.parse().or_raise()?, duplicates.parse().or_raise()?);
        let (py, source) = (source.py(), Source::new(source)?);
        self.change(py, |inner| source.add_to(inner, &options)).map(|done| (done.rows, done.updated, done.inserted))
    }

    fn set_key(&self, py: Python<'_>, columns: Vec<String>) -> PyResult<()> {
        self.change(py, |inner| inner.set_key(&Vec::from_iter(columns.iter().map(String::as_str))))
    }

    fn create_index(&self, py: Python<'_>, column: &str) -> PyResult<()> {
        self.change(py, |inner| inner.create_index(column))
    }

    fn drop_index(&self, py: Python<'_>, column: &str) -> PyResult<()> {
        self.change(py, |inner| inner.drop_index(column))
    }

    fn rebuild_indexes(&self, py: Python<'_>) -> PyResult<()> {
        self.change(py, newchunk::Transaction::rebuild_indexes)
    }

    /// Appends the row groups of another store as they are.
    fn join(&self, py: Python<'_>, part: &View) -> PyResult<()> {
        self.change(py, |inner| inner.append_groups(part.frame()))
    }

    fn adopt_rows(&self, py: Python<'_>, parts: Vec<PyRef<'_, Part>>) -> PyResult<()> {
        let parts = Vec::from_iter(parts.iter().map(|part| part.0.clone()));
        self.change(py, |inner| inner.adopt_rows(&parts))
    }

    fn adopt_tiles(&self, py: Python<'_>, name: &str, spans: Vec<Span>, part: &Part) -> PyResult<()> {
        self.change(py, |inner| inner.adopt_tiles(name, &slices(&spans), &part.0))
    }

    fn add_column(&self, name: &str, values: &Bound<'_, PyAny>, dtype: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
        let field = dtype.map(|dtype| arguments::field(name, dtype)).transpose()?;
        let column = self.column(values, field.clone())?;
        let field = field.unwrap_or_else(|| column.field().clone().with_name(name));
        self.change(values.py(), |inner| inner.add_column(field, &column))
    }

    fn add_filled_column(&self, name: &str, value: &Bound<'_, PyAny>, dtype: &Bound<'_, PyAny>) -> PyResult<()> {
        let field = arguments::field(name, dtype)?;
        let value = value::from_python(value, Some(&field))?;
        self.change(dtype.py(), |inner| inner.add_filled_column(field, value))
    }

    fn replace_column(&self, name: &str, values: &Bound<'_, PyAny>) -> PyResult<()> {
        let column = self.column(values, None)?;
        self.change(values.py(), |inner| inner.replace_column(name, &column))
    }

    fn cast_column(&self, name: &str, dtype: &Bound<'_, PyAny>, round_floats: bool) -> PyResult<()> {
        let field = arguments::field(name, dtype)?;
        self.change(dtype.py(), |inner| match round_floats {
            true => inner.cast_column_rounding(name, field.dtype().clone()),
            false => inner.cast_column(name, field.dtype().clone()),
        })
    }

    fn drop_column(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.change(py, |inner| inner.drop_column(name))
    }

    fn rename_column(&self, py: Python<'_>, name: &str, new_name: &str) -> PyResult<()> {
        self.change(py, |inner| inner.rename_column(name, new_name))
    }

    fn has_tensor(&self, name: &str) -> PyResult<bool> {
        self.peek(|inner| Ok(inner.has_tensor(name)))
    }

    fn tensor_names(&self) -> PyResult<Vec<String>> {
        self.peek(|inner| Ok(inner.tensor_names().map(String::from).collect()))
    }

    fn tensor(&self, name: &str) -> PyResult<Tensor> {
        self.peek(|inner| inner.tensor(name).map(Tensor))
    }

    fn put_tensor(&self, py: Python<'_>, name: &str, tensor: &Tensor) -> PyResult<()> {
        self.change(py, |inner| inner.put_tensor(name, &tensor.0))
    }

    fn remove_tensor(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.change(py, |inner| inner.remove_tensor(name))
    }

    fn write_tensor(&self, py: Python<'_>, name: &str, spans: Vec<Span>, cells: Cells) -> PyResult<()> {
        let slices = slices(&spans);
        let write = |tensor: &mut newchunk::Tensor| match &cells {
            Cells::Raw(bytes) => tensor.write_raw(&slices, bytes.as_slice()),
            Cells::Values(values) => tensor.write_values(&slices, values),
        };
        self.change(py, |inner| inner.update_tensor(name, write))
    }

    fn fill_tensor(&self, py: Python<'_>, name: &str, spans: Vec<Span>, scalar: &Tensor) -> PyResult<()> {
        let fill = |tensor: &mut newchunk::Tensor| tensor.fill_slice(&slices(&spans), scalar.0.value(&[])?);
        self.change(py, |inner| inner.update_tensor(name, fill))
    }

    /// Copies another tensor in. Tiles that line up are not encoded again.
    fn assign_tensor(&self, py: Python<'_>, name: &str, spans: Vec<Span>, other: &Tensor) -> PyResult<()> {
        self.change(py, |inner| inner.update_tensor(name, |tensor| tensor.assign(&slices(&spans), &other.0)))
    }

    fn append_tensor(&self, py: Python<'_>, name: &str, other: &Tensor) -> PyResult<()> {
        self.change(py, |inner| inner.update_tensor(name, |tensor| tensor.append(&other.0)))
    }
}
