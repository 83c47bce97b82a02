//! Structured values through each forced codec and the selector, and then sets and extractions, against a plain vector.

#![no_main]

use newchunk::codecs::conformance;
use newchunk::{Chunk, Registry, Value};
use newchunk_fuzz::chunks::support::{assert_holds, builder, compressed, extracted, rows_of, value_of};
use newchunk_fuzz::chunks::{Case, codec_of};

fn edit(chunk: &mut Chunk, model: &mut [Value], [action, high, low, other]: [u8; 4]) {
    let row = usize::from(u16::from_be_bytes([high, low])) % model.len();
    let other_row = usize::from(other) % model.len();
    let value = match action % 3 {
        0 => Value::Na,
        1 => value_of(chunk.dtype(), u64::from(other) << (action / 4)),
        _ => model[other_row].clone(),
    };
    match action % 7 {
        0 => {
            let range = row.min(other_row)..row.max(other_row);
            assert_eq!(rows_of(&extracted(chunk, range.clone())), model[range]);
        }
        1 => {
            let rows = [row, other_row, row];
            assert_eq!(rows_of(&extracted(chunk, &rows)), rows.map(|row| model[row].clone()));
        }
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

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(case) = Case::new(input) else { return };
    let values = case.values();
    if let Some(untouched) = compressed(&builder(&case.dtype, &values), &case.options) {
        let (mut chunk, mut model) = (untouched.clone(), values.clone());
        case.data.as_chunks().0.iter().rev().take(16).for_each(|&bytes| edit(&mut chunk, &mut model, bytes));
        assert_holds(&untouched, &values);
        assert_holds(&chunk, &model);
    }
    if let Some(codec) = codec_of(input[1]).filter(|_| input[0] >= 192) {
        conformance::check_input(&Registry::default(), &codec, &input[2..]).unwrap();
    }
});
