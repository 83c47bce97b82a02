//! The one table that all filters and updates are tried on, in several forms.

use std::sync::LazyLock;

use newchunk::{CompressOptions, Field, Frame, FrameBuilder, Schema, Store, Value};
use newchunk_fuzz::support::commit;

use crate::judge::has_order;
use crate::support::{Rng, dtype, flat_types};

/// A column of each flat type and a struct, each named for its type.
pub struct Table {
    pub rows: Vec<Vec<Value>>,
    pub whole: Frame,
    /// In groups so short that statistics decide most of them.
    pub cut: Frame,
    pub whole_store: Store,
    /// In three groups, with references, indexes, a deleted row and patches.
    pub cut_store: Store,
}

fn frame_of(mut builder: FrameBuilder, rows: &[Vec<Value>]) -> Frame {
    rows.iter().for_each(|row| builder.push_row(row).unwrap());
    builder.finish().unwrap()
}

fn store_of(frame: &Frame) -> Store {
    let store = Store::in_memory(frame.schema().clone()).unwrap();
    commit(&store, |tx| tx.append_groups(frame));
    store
}

fn edited_store(schema: &Schema, rows: &[Vec<Value>]) -> Store {
    let mut first = rows.to_vec();
    first.insert(3, rows[20].clone());
    first[11] = rows[0].clone();
    let options = CompressOptions::default().with_forced_references();
    let builder = FrameBuilder::new(schema.clone()).with_options(options).with_group_rows(9).unwrap();
    let store = store_of(&frame_of(builder, &first));
    let mut indexed = schema.fields().iter().filter(|field| has_order(field.dtype()));
    commit(&store, |tx| indexed.try_for_each(|field| tx.create_index(field.name())));
    commit(&store, |tx| {
        tx.delete(&[3])?;
        schema.fields().iter().zip(&rows[10]).try_for_each(|(field, value)| tx.set(field.name(), 10, value))
    });
    store
}

pub static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (mut types, mut rng) = (flat_types(), Rng(1));
    types.push(dtype("struct<a: i64, b: struct<c: utf8, d: f64>>"));
    let fields =
        types.iter().map(|dtype| Field::new(dtype.to_string().split(['(', '<']).next().unwrap(), dtype.clone()));
    let rows: Vec<Vec<_>> = (0..24).map(|_| types.iter().map(|dtype| rng.value(dtype)).collect()).collect();
    let whole = frame_of(FrameBuilder::new(Schema::new(fields).unwrap()), &rows);
    let (whole_store, cut_store) = (store_of(&whole), edited_store(whole.schema(), &rows));
    Table { rows, cut: whole.rebalance(14).unwrap(), whole, whole_store, cut_store }
});

/// A value of some type for each `?`.
pub fn params_for(text: &str) -> Vec<Value> {
    TABLE.rows.iter().flatten().cycle().skip(text.len()).take(text.matches('?').count()).cloned().collect()
}
