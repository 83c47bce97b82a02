//! Arbitrary bytes as a store, through every read, a check, edits and a compaction. Errors are fine; panics are not.
//!
//! Under `cfg(fuzzing)` the store takes every checksum to be right, so a mutated file reaches the parsers.

#![no_main]

use newchunk::{Column, CompactOptions, DType, Field, Frame, Result, Snapshot, Store, Tensor, Transaction, Value, col};
use newchunk_fuzz::disk::{Disk, PATH};

/// A few bytes can hold millions of equal values. Reading them all would leave no time for other inputs.
const FEW: u64 = 2000;

fn read_column(table: &Frame, column: &Column) {
    let (name, last) = (column.name(), table.len().saturating_sub(1));
    let _ = (column.is_na(last), column.labels(), column.byte_len());
    let _ = column.chunk_at(last).and_then(|chunk| chunk.leaves());
    let near = table.scan().columns([name]).rows(last.saturating_sub(20)..table.len());
    if let Ok(value) = column.value(last) {
        let _ = near.clone().filter(col(name).eq(&value)).to_frame();
        let _ = near.filter(col(name).gt(value).or(col(name).is_null())).skipping(false).count();
    }
    if table.len() <= FEW {
        let _ = (column.values(), column.rollups(), column.histogram(4));
    }
}

fn is_small(tensor: &Tensor) -> bool {
    let cells = tensor.tile_shape().iter().fold(1, |cells: u64, &extent| cells.saturating_mul(extent));
    tensor.element_count().max(cells).saturating_mul(tensor.dtype().width().unwrap_or(8) as u64) <= 8 * FEW
}

/// Says whether the store is small enough to go through all of it.
fn read(snapshot: &Snapshot) -> bool {
    let _ = (snapshot.row(0), snapshot.take(&[snapshot.len() / 2, 0, 0]));
    snapshot.columns().iter().take(12).for_each(|column| read_column(snapshot, column));
    let mut small = snapshot.len() <= FEW;
    for tensor in snapshot.tensor_names().filter_map(|name| snapshot.tensor(name).ok()) {
        let _ = (tensor.value(&vec![0; tensor.dims().len()]), tensor.stored_tiles(), tensor.byte_len());
        small &= is_small(&tensor);
        if small {
            let _ = tensor.read_values(&[]);
        }
    }
    small
}

fn edit(tx: &mut Transaction, old: &Snapshot, choice: usize) -> Result<()> {
    for name in old.tensor_names() {
        let _ = tx.update_tensor(name, |tensor| tensor.set(&vec![0; tensor.dims().len()], tensor.fill().clone()));
    }
    let (fields, last) = (old.schema().fields(), old.len().saturating_sub(1));
    let Some(name) = fields.get(choice / 8 % fields.len().max(1)).map(Field::name) else { return Ok(()) };
    match choice % 8 {
        0 => tx.push_row(&old.row(0)?),
        1 => tx.append(old),
        2 => tx.delete(&[last, 0]).map(drop),
        3 => tx.set(name, last, old.value(name, 0)?),
        4 => tx.set_where(name, &col(name).is_not_null(), Value::Na).map(drop),
        5 => tx.upsert(&old.slice(0..1)?, &[name]).map(drop),
        6 => tx.add_filled_column(Field::new("new", DType::I8), 1).and_then(|()| tx.drop_column(name)),
        _ => tx.cast_column(name, DType::Utf8),
    }
}

fn change(store: &Store, choice: usize) -> Result<()> {
    let (old, mut tx) = (store.snapshot(), store.begin()?);
    let _ = edit(&mut tx, &old, choice);
    let _ = tx.commit();
    let key = old.schema().fields().first().filter(|_| choice.is_multiple_of(3));
    store.compact_with(&CompactOptions::new().sort_by(key.map(Field::name)))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let choice = input.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    let options = Disk::holding(input.to_vec()).options().mapped(input.len().is_multiple_of(2));
    let Ok(store) = options.open(PATH) else { return };
    if read(&store.snapshot()) {
        let _ = store.verify();
        if change(&store, choice).is_ok() {
            options.open(PATH).expect("a store that was just written opens");
        }
    }
});
