//! Rows by the values of the declared key.

use super::KeySet;
use crate::frame::Frame;
use crate::vector::{Labels, Vector};
use crate::{DType, Error, Field, Result, Value};

impl Frame {
    /// The row that has each of some keys, if any does. A key is a value for each column of [`Frame::key`]. As in a
    /// filter, text is read as its column's type.
    ///
    /// ```
    /// # use newchunk::{DType, Field, Schema, StoreOptions};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("cities.nck");
    /// let schema = Schema::new([Field::new("name", DType::Utf8), Field::new("people", DType::I32)])?;
    /// let store = StoreOptions::new().create_with(&path, schema, |tx| {
    ///     tx.set_key(&["name"])?;
    ///     tx.push_row(&["Oslo".into(), 717_710.into()])
    /// })?;
    ///
    /// let cities = store.snapshot();
    /// let rows = cities.rows_by_key(&[["Lima".into()], ["Oslo".into()]])?;
    /// assert_eq!(rows, [None, Some(0)]);
    /// let found = cities.scan().take(rows.into_iter().flatten()).to_frame()?;
    /// assert_eq!(found.get::<i32>("people", 0)?, Some(717_710));
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn rows_by_key(&self, keys: &[impl AsRef<[Value]>]) -> Result<Vec<Option<u64>>> {
        self.find_by_key(keys).map_err(|error| self.as_source().locate_error(error))
    }

    fn find_by_key(&self, keys: &[impl AsRef<[Value]>]) -> Result<Vec<Option<u64>>> {
        let columns = &self.as_source().indexes().key;
        if columns.is_empty() {
            return Err(Error::invalid("the table has no key"));
        }
        let fields = Vec::from_iter(columns.iter().map(|&column| &self.schema().fields()[column]));
        let labels = columns.iter().map(|&column| self.column_at(column).own_labels()).collect::<Result<Vec<_>>>()?;
        let mut vectors = Vec::from_iter(fields.iter().map(|field| Vector::without_labels(field.dtype())));
        // The places of the keys that the table could have.
        let mut places = Vec::new();
        for (place, key) in keys.iter().map(AsRef::as_ref).enumerate() {
            if key.len() != columns.len() {
                let (given, names) = (key.len(), self.key());
                return Err(Error::invalid(format_args!("a key has a value for each of {names:?}, not {given}")));
            }
            let parts = key.iter().zip(&fields).zip(&labels);
            let parts = parts.map(|((value, field), labels)| {
                stored_form(value, field, labels.as_ref()).map_err(|error| error.in_column(field.name()))
            });
            let parts = parts.collect::<Result<Vec<_>>>()?;
            if !parts.iter().any(Value::is_na) {
                vectors.iter_mut().zip(&parts).try_for_each(|(vector, part)| vector.push_exact(part))?;
                places.push(place);
            }
        }
        vectors.iter_mut().zip(labels).for_each(|(vector, labels)| vector.labels = labels);

        let (sought, mut rows) = (KeySet::distinct(vectors), vec![None; keys.len()]);
        for found in sought.find_in(self, columns, &|_| Ok(()))? {
            for (&stored, &key) in found.stored.iter().zip(&found.keys) {
                rows[places[key as usize]] = Some(self.layout().row_of(found.group, stored));
            }
        }
        sought.repeats().for_each(|(repeat, first)| rows[places[repeat as usize]] = rows[places[first as usize]]);
        Ok(rows)
    }
}

/// A value as the column's pieces would hold it, or NA if they cannot.
fn stored_form(value: &Value, field: &Field, labels: Option<&Labels>) -> Result<Value> {
    let dtype = if labels.is_some() { &DType::Utf8 } else { field.dtype() };
    let cast = match value {
        Value::Utf8(text) if *dtype != DType::Utf8 => Value::parse(text, dtype),
        _ => value.cast(dtype),
    };
    match (cast, labels) {
        (Err(Error::Lossy { .. }), _) => Ok(Value::Na),
        (Ok(Value::Utf8(label)), Some(labels)) => Ok(labels.code(&label).into()),
        (cast, _) => cast,
    }
}
