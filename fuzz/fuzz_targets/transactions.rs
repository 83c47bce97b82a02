//! Series of transactions, compactions and reopenings of a store in memory, against plain vectors.

#![no_main]

use newchunk::StoreOptions;
use newchunk_fuzz::model;

/// The most rows that one change names.
const SCALES: [usize; 4] = [3, 6, 20, 100];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&form, steps)) = input.split_first() else { return };
    let steps = steps.as_chunks().0.iter().map(|&step| u16::from_be_bytes(step).into());
    let options = StoreOptions::new().in_memory().relaxed(form % 2 == 1);
    model::run_in(options, form.into(), SCALES[usize::from(form / 2) % SCALES.len()], steps);
});
