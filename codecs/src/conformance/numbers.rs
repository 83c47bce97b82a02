//! The words that the suite tries: kinds of data, the edges of each width and float, and near misses.

use super::item::{Family, Maker, pairings};
use super::shapes::{Dice, SHAPES, sample_words};
use crate::Hint;
use crate::kernels::{bit_width, low_mask};

pub(super) const HINTS: [Hint; 5] = [Hint::Integer, Hint::F64, Hint::F32, Hint::F16, Hint::BF16];
pub(super) const FLOAT_HINTS: [Hint; 4] = [Hint::F64, Hint::F32, Hint::F16, Hint::BF16];

const SECONDS_OF_2024: u64 = 1_704_067_200;

/// The float in the low bits of a word.
pub(super) fn float(word: u64, hint: Hint) -> f64 {
    match hint {
        Hint::F32 => f32::from_bits(word as u32).into(),
        Hint::BF16 => f32::from_bits((word as u32) << 16).into(),
        Hint::F16 => {
            let (exponent, fraction) = ((word >> 10 & 31) as i32, (word & 1023) as f64 / 1024.0);
            let magnitude = match exponent {
                0 => fraction / 16384.0,
                31 if fraction == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                _ => (1.0 + fraction) * f64::from(1 << exponent) / 32768.0,
            };
            if word >> 15 & 1 == 1 { -magnitude } else { magnitude }
        }
        _ => f64::from_bits(word),
    }
}

/// The bits of a float at or near `value`.
fn bits_of(value: f64, hint: Hint) -> u64 {
    let single = u64::from((value as f32).to_bits());
    match hint {
        Hint::F32 => single,
        Hint::BF16 => single >> 16,
        Hint::F16 => single >> 31 << 15 | (single >> 13 & 0x3_ffff).saturating_sub(112 << 10).min(0x7c00),
        _ => value.to_bits(),
    }
}

pub(super) fn show(word: u64, hint: Hint) -> String {
    match hint.float_layout() {
        Some((bits, _)) if word > low_mask(bits) => format!("{word:#x}"),
        Some(_) if hint == Hint::F32 => format!("{word:#x} ({:?})", float(word, hint) as f32),
        Some(_) => format!("{word:#x} ({:?})", float(word, hint)),
        None => format!("{word:#x} ({})", word as i64),
    }
}

pub(super) fn families() -> Vec<Family<u64>> {
    let integers: [(&str, Maker<u64>); 20] = [
        ("distinct signed integers", |row, _| (((row * (2 * row + 0x9e_3779)) << 40) as i64 >> 40) as u64),
        ("flags", |_, dice| dice.roll() & 1),
        ("percentages", |_, dice| dice.roll() % 101),
        ("positive integers", |_, dice| 1 + (dice.roll() >> 34)),
        ("negative integers", |_, dice| !(dice.roll() >> 50)),
        ("any u8", |_, dice| dice.roll() >> 56),
        ("any i8", |_, dice| (dice.roll() as i64 >> 56) as u64),
        ("any u16", |_, dice| dice.roll() >> 48),
        ("any i16", |_, dice| (dice.roll() as i64 >> 48) as u64),
        ("any u32", |_, dice| dice.roll() >> 32),
        ("any i32", |_, dice| (dice.roll() as i64 >> 32) as u64),
        ("row numbers", |row, _| row),
        ("ascending keys", |row, dice| 1000 + 8 * row + dice.roll() % 8),
        ("descending keys", |row, dice| 100u64.wrapping_sub(50 * row + dice.roll() % 50)),
        ("whole minutes in milliseconds", |row, dice| (SECONDS_OF_2024 + 120 * row + 60 * (dice.roll() & 1)) * 1000),
        ("whole days in nanoseconds", |_, dice| {
            (dice.roll() % 40_000).wrapping_sub(9000).wrapping_mul(86_400_000_000_000)
        }),
        ("dates as digits", |_, dice| {
            19_700_101 + dice.roll() % 60 * 10_000 + dice.roll() % 12 * 100 + dice.roll() % 28
        }),
        ("round numbers up to the greatest u64", |_, dice| dice.roll() % 213_503 * 86_400_000_000_000),
        ("squares", |_, dice| (dice.roll() >> 44).pow(2)),
        ("powers of two", |_, dice| 1 << dice.below(63)),
    ];
    let floats: [(&str, Maker<f64>); 4] = [
        ("whole numbers", |_, dice| dice.below(200) as f64 - 60.0),
        ("prices", |_, dice| dice.below(100_000) as f64 / 100.0),
        ("quarters", |_, dice| dice.below(200) as f64 / 4.0),
        ("fractions of f32's precision", |_, dice| f64::from((dice.roll() >> 40) as f32 / 16_777_216.0)),
    ];
    let mut all = Vec::from_iter(integers.map(|(name, make)| Family::new(name, Hint::Integer, make)));
    for hint in FLOAT_HINTS {
        for (name, make) in floats {
            all.push(Family::new(&format!("{name} as {hint:?}"), hint, move |row, dice| {
                bits_of(make(row, dice), hint)
            }));
        }
    }
    for hint in HINTS {
        let (edges, bits) = (edges(hint), hint.float_layout().map_or(64, |(bits, _)| bits));
        all.push(Family::new(&format!("the edges of {hint:?}"), hint, move |_, dice| dice.pick(&edges)));
        all.push(Family::new(&format!("any bits as {hint:?}"), hint, move |_, dice| dice.roll() >> (64 - bits)));
    }
    all.extend((0..SHAPES).map(|shape| Family {
        name: format!("sample_words of shape {shape}"),
        hint: sample_words(shape, 0, 0).1,
        rows: Box::new(move |len| sample_words(shape, len, len as u64 * SHAPES + shape).0),
    }));
    all.push(Family::new("bytes with one outlier in twelve", Hint::Integer, |row, dice| {
        dice.roll() >> if row % 12 == 11 { 24 } else { 56 }
    }));
    all.push(Family::new("prices with one outlier in twelve", Hint::F64, |row, dice| {
        (dice.below(100_000) as f64 / if row % 12 == 11 { std::f64::consts::PI } else { 100.0 }).to_bits()
    }));
    all
}

pub(super) fn edges(hint: Hint) -> Vec<u64> {
    let Some((bits, mantissa)) = hint.float_layout() else {
        let around = |bits: u32| [low_mask(bits), 1 << bits, !low_mask(bits), !(1 << bits)];
        return [0, 7, 8, 15, 16, 31, 32, 53, 63].into_iter().flat_map(around).collect();
    };
    let (infinity, quiet) = (low_mask(bits - 1 - mantissa) << mantissa, 1 << (mantissa - 1));
    let (one, finite) = (bits_of(1.0, hint), [0, 1, low_mask(mantissa), 1 << mantissa, infinity - 1]);
    let nans = [quiet, quiet | 1, 1, low_mask(mantissa)].map(|payload| infinity | payload);
    // Where whole numbers outgrow a float or an integer, and fractions that few digits miss.
    let powers = [24, 31, 32, 53, 63, 64].map(|log| (1u128 << log) as f64);
    let others = [0.1, 0.1 + 0.2, 1.0 / 3.0, 16_777_217.0, 1e-7, 1e23].into_iter().chain(powers);
    let magnitudes = finite.into_iter().chain([infinity, one, one + 1]).chain(nans);
    let magnitudes = magnitudes.chain(others.map(|value| bits_of(value, hint)));
    let mut all = Vec::from_iter(magnitudes.flat_map(|magnitude| [magnitude, magnitude | 1 << (bits - 1)]));
    all.sort_unstable();
    all.dedup();
    all
}

pub(super) fn variants(word: u64, hint: Hint) -> Vec<u64> {
    let sign = hint.float_layout().map_or(word.wrapping_neg(), |(bits, _)| word ^ 1 << (bits - 1));
    let flips = [8, 16, 31, 32, 63].map(|bit| word ^ 1 << bit);
    [word, word.wrapping_add(1), word.wrapping_sub(1), sign, !word, word << 1, word << 32]
        .into_iter()
        .chain(flips)
        .collect()
}

/// Each edge by itself and beside a plain value, and fields of every width.
pub(super) fn limits() -> Vec<(String, Vec<u64>, Hint)> {
    let mut all = Vec::new();
    let near = |bits: u32| [low_mask(bits), 1 << bits, (1 << bits) + 1];
    let integers =
        (0..64).flat_map(near).flat_map(|word| [word, word.wrapping_neg()]).map(|word| (word, Hint::Integer));
    let floats = FLOAT_HINTS.into_iter().flat_map(|hint| edges(hint).into_iter().map(move |word| (word, hint)));
    for (word, hint) in integers.chain(floats) {
        let plain = if hint == Hint::Integer { 0 } else { bits_of(1.0, hint) };
        let pair = if hint == Hint::Integer && (word as i64) < 0 { vec![word, plain] } else { vec![plain, word] };
        all.extend([vec![word], pair].map(|words| (format!("an edge of {hint:?}"), words, hint)));
    }
    for hint in FLOAT_HINTS {
        // Comparing them as floats would take each pair for one value, or a NaN for none.
        let (zero, nan) = (0, bits_of(f64::INFINITY, hint) | 1);
        for (first, second) in [(zero, bits_of(-0.0, hint)), (bits_of(-0.0, hint), zero), (nan, nan + 1)] {
            let pairings = pairings(&first, &second).into_iter().chain([vec![first, second]]);
            all.extend(pairings.map(|words| (format!("two edges of {hint:?}"), words, hint)));
        }
    }
    for bits in 1..=64 {
        let bases = [("unsigned", 0), ("signed", !low_mask(bits - 1)), ("offset", (1 << 62) + 12_345)];
        for (name, base) in bases {
            let mut dice = Dice(bits.into());
            let fields = [low_mask(bits), 0].into_iter().chain((0..18).map(|_| dice.roll() >> (64 - bits)));
            let words = fields.chain([low_mask(bits)]).map(|field| field.wrapping_add(base)).collect();
            all.push((format!("{name} fields of {bits} bits"), words, Hint::Integer));
        }
    }
    all
}

pub(super) fn to_set(values: &[u64], row: usize, hint: Hint, dice: &mut Dice) -> u64 {
    // A codec may fit its fields to a block, or to all the rows.
    let reach = dice.pick(&[64, 4096]);
    let block = values.chunks(reach).nth(row / reach).unwrap_or(values).iter().map(|&word| word as i64);
    let (low, high) = block.fold((i64::MAX, i64::MIN), |(low, high), word| (low.min(word), high.max(word)));
    let (low, high) = (low as u64, high as u64);
    let (span, whole) = (low_mask(bit_width(high.wrapping_sub(low))), low_mask(bit_width(high)));
    let other = dice.pick(values);
    match dice.below(8) {
        0..=2 => other,
        3 => dice.pick(&variants(other, hint)),
        4 => dice.pick(&edges(hint)),
        5 => other ^ 1 << dice.below(64),
        6 => dice.pick(&[low.wrapping_sub(1), high.wrapping_add(1), low.midpoint(high)]),
        _ => dice.pick(&[low.wrapping_add(span), whole]).wrapping_add(dice.roll() & 1),
    }
}
