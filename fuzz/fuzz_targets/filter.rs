//! Text as a filter: it must print as one that means the same, and statistics must not change the rows that it gives.
//!
//! The text also seeds a filter that is built by calls, and judged row by row in plain Rust.

#![no_main]

#[allow(dead_code, reason = "the rest is for the tests")]
#[path = "../../tests/frame/model.rs"]
mod model;
#[allow(dead_code, unused_imports, unused_macros, reason = "the rest is for the tests")]
#[path = "../../tests/frame/support.rs"]
mod support;

use std::sync::LazyLock;

use newchunk::{Field, Filter, Frame, FrameBuilder, Schema, Value};

use crate::support::{Rng, flat_types};

/// A column of each flat type, named for it.
struct Table {
    rows: Vec<Vec<Value>>,
    whole: Frame,
    /// In groups so short that statistics decide most of them.
    cut: Frame,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (types, mut rng) = (flat_types(), Rng(1));
    let fields = types.iter().map(|dtype| Field::new(dtype.to_string().split('(').next().unwrap(), dtype.clone()));
    let rows: Vec<Vec<_>> = (0..24).map(|_| types.iter().map(|dtype| rng.value(dtype)).collect()).collect();
    let mut builder = FrameBuilder::new(Schema::new(fields).unwrap());
    rows.iter().for_each(|row| builder.push_row(row).unwrap());
    let whole = builder.finish().unwrap();
    Table { rows, cut: whole.rebalance(14).unwrap(), whole }
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(Ok(filter)) = str::from_utf8(input).map(Filter::parse) else { return };
    let printed = filter.to_string();
    let again = Filter::parse(&printed).unwrap_or_else(|error| panic!("{printed}: {error}"));
    let Ok(plain) = TABLE.whole.scan().filter(filter.clone()).skipping(false).row_numbers() else { return };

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
