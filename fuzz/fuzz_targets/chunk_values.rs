//! Structured values through each forced codec and the selector: every bit must come back.

#![no_main]

use newchunk::Registry;
use newchunk::codecs::conformance;
use newchunk_fuzz::{Case, support};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(case) = Case::new(input) else { return };
    if let Some(chunk) = support::compressed(&support::builder(&case.dtype, &case.values), &case.options) {
        support::assert_holds(&chunk, &case.values);
    }
    let registry = Registry::default();
    if let Some(codec) = registry.names().nth(usize::from(input[1] % 24)).filter(|_| input[0] >= 128) {
        conformance::check_input(&registry, codec, &input[2..]).unwrap();
    }
});
