//! Series of sets and extractions, against a plain vector.

#![no_main]

use newchunk::Value;
use newchunk_fuzz::chunks::Case;
use newchunk_fuzz::chunks::support::{assert_holds, builder, compressed, extracted, rows_of, value_of};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(Case { dtype, options, values: mut model, data }) = Case::new(input) else { return };
    let Some(mut chunk) = compressed(&builder(&dtype, &model), &options) else { return };
    let (untouched, original) = (chunk.clone(), model.clone());
    for &[action, high, low, other] in data.as_chunks().0.iter().rev().take(16) {
        let (row, other_row) =
            (usize::from(u16::from_be_bytes([high, low])) % model.len(), usize::from(other) % model.len());
        let value = match action % 3 {
            0 => Value::Na,
            1 => value_of(&dtype, u64::from(other) << (action / 4)),
            _ => model[other_row].clone(),
        };
        match action % 7 {
            0 => {
                let range = row.min(other_row)..row.max(other_row);
                assert_eq!(rows_of(&extracted(&chunk, range.clone())), model[range]);
            }
            1 => assert_eq!(
                rows_of(&extracted(&chunk, &[row, other_row, row])),
                [row, other_row, row].map(|row| model[row].clone())
            ),
            2 if !chunk.try_set_in_place(row, &value).unwrap() => {}
            kind => {
                if kind != 2 {
                    chunk.set(row, &value).unwrap();
                }
                model[row] = value;
            }
        }
        assert_eq!(chunk.value(row).unwrap(), model[row]);
    }
    assert_holds(&chunk, &model);
    assert_holds(&untouched, &original);
});
