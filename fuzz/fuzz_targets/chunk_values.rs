//! Structured values through each forced codec and the selector: every bit must come back.

#![no_main]

use newchunk::Registry;
use newchunk::codecs::conformance;
use newchunk_fuzz::chunks::{Case, codec_of, support};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(case) = Case::new(input) else { return };
    if let Some(chunk) = support::compressed(&support::builder(&case.dtype, &case.values), &case.options) {
        support::assert_holds(&chunk, &case.values);
    }
    if let Some(codec) = codec_of(input[1]).filter(|_| input[0] >= 192) {
        conformance::check_input(&Registry::default(), &codec, &input[2..]).unwrap();
    }
});
