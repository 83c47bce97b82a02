//! Every read of a table or tensor that was made of arbitrary bytes. Errors are fine; panics are not.

use newchunk::{Aggregate, Column, Frame, Result, Tensor, Value, col};

/// A few bytes can hold millions of equal values. Reading them all would leave no time for other inputs.
pub const FEW: u64 = 2000;

fn read_column(table: &Frame, column: &Column) {
    let (name, last) = (column.name(), table.len().saturating_sub(1));
    let _ = (column.is_na(last), column.labels(), column.byte_len(), column.statistics());
    let _ = column.chunk_at(last).and_then(|chunk| chunk.leaves());
    let near = table.scan().columns([name]).rows(last.saturating_sub(FEW)..table.len());
    if let Ok(value) = column.value(last) {
        let _ = near.clone().filter(col(name).eq(&value)).limit(20).to_frame();
        let _ = near.clone().filter(col(name).like("%a%", None)).count();
        let _ = near.clone().filter(col(name).gt(value).or(col(name).is_null())).skipping(false).count();
    }
    let _ = [Aggregate::Max, Aggregate::Sum].map(|aggregate| near.aggregate(name, aggregate));
    if table.len() <= FEW {
        let _ = (column.rollups(), column.histogram(4));
    }
}

/// Reads one column, which `choice` picks, in every way. Says whether the table is small enough to go through all of it.
pub fn read_table(table: &Frame, choice: usize) -> bool {
    let columns = table.columns();
    let _ = table.take(&[table.len() / 2, 0, 0]);
    columns.get(choice % columns.len().max(1)).inspect(|column| read_column(table, column));
    if let Ok(key) = table.key().iter().map(|name| table.value(name, 0)).collect::<Result<Vec<_>>>() {
        let _ = table.rows_by_key(&[key]);
    }
    let widths = columns.iter().map(|column| column.dtype().width().unwrap_or(8) as u64);
    table.len().saturating_mul(widths.fold(8, u64::saturating_add)) <= 256 * FEW
}

/// As [`read_table`].
pub fn read_tensor(tensor: &Tensor) -> bool {
    let _ = (tensor.value(&vec![0; tensor.dims().len()]), tensor.stored_tiles(), tensor.byte_len());
    let cells = tensor.tile_shape().iter().fold(1, |cells: u64, &extent| cells.saturating_mul(extent));
    tensor.element_count().max(cells).saturating_mul(tensor.dtype().width().unwrap_or(8) as u64) <= 8 * FEW
}

/// The name and the values of each column.
pub fn cells(table: &Frame) -> Result<Vec<(String, Vec<Value>)>> {
    table.columns().iter().map(|column| Ok((column.name().to_owned(), column.values()?))).collect()
}
