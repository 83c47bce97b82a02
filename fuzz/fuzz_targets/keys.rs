//! Edits of a table that has a key and an index, with power cuts, against plain vectors.
//!
//! An input is a form and then two bytes a step.

#![no_main]

use newchunk_fuzz::keyed_model;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&form, steps)) = input.split_first() else { return };
    keyed_model::run(form.into(), steps.as_chunks().0.iter().map(|&step| u64::from(u16::from_le_bytes(step))));
});
