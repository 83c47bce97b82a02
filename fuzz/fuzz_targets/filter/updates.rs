//! Computed updates.

use newchunk::{DType, Filter, Result, Store, Update, Value, col, lit};

use crate::model::rows_of;
use crate::table::{TABLE, params_for};

const INTEGERS: [&str; 7] = ["i8", "i16", "i32", "i64", "u8", "u16", "u32"];

/// How many rows an update matches, and the rows that it would leave.
fn tried(store: &Store, update: &Update) -> Result<(u64, Vec<Vec<Value>>)> {
    let mut tx = store.begin().unwrap();
    let count = tx.update(update)?;
    Ok((count, rows_of(&tx.table().unwrap())))
}

/// Assignments, and perhaps ` where ` and a filter. They must change no other rows, and do the same however the table
/// is stored.
pub fn check_text(text: &str) {
    let (assignments, filter) = text.split_once(" where ").map_or((text, None), |(a, b)| (a, Some(b)));
    let Ok(update) = Update::parse(&[assignments], filter, &params_for(text)) else { return };
    let update = update.add_columns(true).round_floats(text.len().is_multiple_of(2));
    let Ok((count, rows)) = tried(&TABLE.whole_store, &update) else { return };
    assert_eq!(tried(&TABLE.cut_store, &update).unwrap(), (count, rows.clone()));

    let Some(Ok(filter)) = filter.map(Filter::parse) else { return };
    let matching = TABLE.whole.scan().filter(filter).row_numbers().unwrap();
    assert_eq!(matching.len() as u64, count);
    for (_, (new, old)) in (0..).zip(rows.iter().zip(&TABLE.rows)).filter(|(row, _)| !matching.contains(row)) {
        assert!(new.starts_with(old) && new[old.len()..].iter().all(Value::is_na));
    }
}

/// A column, and then two bytes for each operator and its other operand. The result must be that of plain Rust, and be
/// refused exactly if that overflows or divides by zero in some row.
pub fn check_arithmetic(bytes: &[u8]) {
    let column = |byte: u8| {
        let name = INTEGERS[usize::from(byte) % INTEGERS.len()];
        let at = TABLE.whole.schema().index_of(name).unwrap();
        let number = |row: &Vec<Value>| if let Ok(Value::I64(n)) = row[at].cast(&DType::I64) { Some(n) } else { None };
        (col(name), Vec::from_iter(TABLE.rows.iter().map(number)))
    };
    let Some((&first, steps)) = bytes.split_first().filter(|(_, steps)| steps.len() >= 2) else { return };
    let ((mut expression, mut expected), mut fails) = (column(first), false);
    for &[operator, operand] in steps.as_chunks().0.iter().take(8) {
        let constant = i64::from(operand as i8) << (operator / 16 * 3);
        let (other, numbers) =
            if operator & 8 == 0 { column(operand) } else { (lit(constant), vec![Some(constant); expected.len()]) };
        let compute: fn(i128, i128) -> Option<i128>;
        (expression, compute) = match operator % 5 {
            0 => (expression + other, i128::checked_add as _),
            1 => (expression - other, i128::checked_sub as _),
            2 => (other - expression, (|a: i128, b: i128| b.checked_sub(a)) as _),
            3 => (expression * other, i128::checked_mul as _),
            _ => (expression % other, i128::checked_rem as _),
        };
        for (cell, number) in expected.iter_mut().zip(numbers) {
            let result = cell.zip(number).map(|(a, b)| i64::try_from(compute(a.into(), b.into())?).ok());
            fails |= result == Some(None);
            *cell = result.flatten();
        }
    }
    let shown = expression.clone().is_null();
    let found = tried(&TABLE.cut_store, &Update::new().set("new", expression).add_columns(true));
    let found = found.map(|(_, rows)| Vec::from_iter(rows.into_iter().flat_map(|mut row| row.pop())));
    let expected = Vec::from_iter(expected.into_iter().map(|cell| cell.map_or(Value::Na, Value::I64)));
    assert_eq!(found.ok(), (!fails).then_some(expected), "{shown}");
}
