//! Text as a filter: it must print as one that means the same, and statistics must not change the rows that it gives.
//!
//! The text also seeds a filter that is built by calls, and judged row by row in plain Rust. Text after `set ` is an
//! update, and bytes that are no text are arithmetic.

#![no_main]

#[path = "../../../tests/frame/judge.rs"]
mod judge;
#[allow(dead_code, reason = "the rest is for the tests")]
#[path = "../../../tests/frame/model.rs"]
mod model;
#[allow(dead_code, unused_imports, unused_macros, reason = "the rest is for the tests")]
#[path = "../../../tests/frame/support.rs"]
mod support;
mod table;
mod updates;

use newchunk::Filter;

use crate::support::Rng;
use crate::table::{TABLE, params_for};

fn parse(text: &str) -> newchunk::Result<Filter> {
    Filter::parse(text).or_else(|_| Filter::parse_with(text, &params_for(text)))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(text) = str::from_utf8(input) else { return updates::check_arithmetic(&input[1..]) };
    if let Some(update) = text.strip_prefix("set ") {
        return updates::check_text(update);
    }
    let Ok(filter) = parse(text) else { return };
    let printed = filter.to_string();
    let again = Filter::parse(&printed).unwrap_or_else(|error| panic!("{printed}: {error}"));
    let exact = format!("{filter:#}");
    assert_eq!(format!("{:#}", Filter::parse(&exact).unwrap()), exact);
    let Ok(plain) = TABLE.whole.scan().filter(filter.clone()).skipping(false).row_numbers() else { return };

    let stored = TABLE.cut_store.snapshot().scan().filter(filter.clone());
    assert_eq!(stored.row_numbers().unwrap(), plain, "{printed}, with indexes, references and patches");
    let rows = |filter: Filter| TABLE.cut.scan().filter(filter).row_numbers().unwrap();
    assert_eq!(rows(filter.clone()), plain, "{printed}, with skipping");
    assert_eq!(rows(again), plain, "{printed}, as printed");
    let kept = TABLE.cut.scan().skip_by(filter.clone()).row_numbers().unwrap();
    assert!(plain.iter().all(|row| kept.contains(row)), "{printed}, as a hint");
    if let Ok(others) = TABLE.cut.scan().filter(!filter).row_numbers() {
        assert!(!others.iter().any(|row| plain.contains(row)), "{printed}, negated");
    }
    let seed = crc32c::crc32c(input);
    if seed.is_multiple_of(8) {
        model::check_filter(&mut Rng(seed.into()), &TABLE.cut, &TABLE.rows);
    }
});
