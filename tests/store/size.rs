//! A whole generated table takes no more bytes than it has done.

use newchunk::{DType, Frame, Preset, StoreOptions, TimeUnit, Transaction, Value};

use crate::support::{Rng, column, frame, scratch};

const ROWS: u64 = 20_000;

/// A word of a made-up language, in which a few words are common and most are rare.
fn word(dice: &mut Rng) -> String {
    let bound = 1 + dice.below(900);
    let mut letters = Rng(dice.below(bound) as u64);
    (0..3 + letters.below(7)).map(|_| char::from(b'a' + letters.below(26) as u8)).collect()
}

fn orders() -> Frame {
    let each = |name, dtype, seed, value: fn(u64, &mut Rng) -> Value| {
        let mut dice = Rng(seed);
        column(name, dtype, (0..ROWS).map(|row| value(row, &mut dice)))
    };
    frame([
        each("id", DType::I64, 1, |row, dice| (row as i64 * 4 + dice.below(4) as i64).into()),
        each("at", DType::Timestamp(TimeUnit::Millisecond, None), 2, |row, _| {
            Value::Timestamp(1_700_000_000_000 + row as i64 / 7 * 60_000, TimeUnit::Millisecond, None)
        }),
        each("price", DType::F64, 3, |_, dice| (dice.below(50_000) as f64 / 100.0).into()),
        each("weight", DType::F32, 4, |_, dice| (!dice.one_in(9)).then(|| (dice.bits() as f32).sqrt()).into()),
        each("returns", DType::I32, 5, |_, dice| if dice.one_in(40) { dice.below(9) as i32 } else { 0 }.into()),
        each("is_paid", DType::Bool, 6, |_, dice| (!dice.one_in(5)).into()),
        each("city", DType::Utf8, 7, |_, dice| word(dice).into()),
        each("link", DType::Utf8, 8, |row, dice| format!("https://example.org/{}/{row:06}", word(dice)).into()),
        each("note", DType::Utf8, 9, |_, dice| Vec::from_iter((0..6).map(|_| word(dice))).join(" ").into()),
    ])
}

/// When a change makes these smaller, lower the figures.
#[test]
fn a_generated_table_has_not_grown() {
    let (table, (_folder, path)) = (orders(), scratch());
    for (preset, recorded) in [(Preset::Fast, 533_323), (Preset::Small, 510_003)] {
        let options = StoreOptions::new().overwrite(true).preset(preset);
        let rows = |tx: &mut Transaction| (0..ROWS).try_for_each(|row| tx.push_row(&table.row(row)?));
        options.create_with(&path, table.schema().clone(), rows).unwrap();
        let size = std::fs::metadata(&path).unwrap().len();
        assert!(size * 100 <= recorded * 101, "{size} bytes under {preset}");
    }
}
