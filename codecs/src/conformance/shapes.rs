//! Seeded values in a few general shapes. Golden files are made of them, so they never change.

use crate::Hint;

pub(super) const SHAPES: u64 = 12;

/// A small seeded generator (SplitMix64), so that a failure repeats.
pub(super) struct Dice(pub(super) u64);

impl Dice {
    pub(super) fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }

    /// One of `choices`, of which there is at least one.
    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// `len` words in one of a dozen shapes, each of which suits some codec, and the hint that goes with them.
pub fn sample_words(shape: u64, len: usize, seed: u64) -> (Vec<u64>, Hint) {
    let mut dice = Dice(seed);
    let (base, mut level) = (dice.roll() >> dice.below(64), 0u64);
    let edges = [0, 1, u64::MAX, i64::MAX as u64, 1 << 63, f64::NAN.to_bits() | 0xabc, f64::INFINITY.to_bits()];
    let word = |row: u64| match shape % SHAPES {
        0 => base,
        1 => base.wrapping_add(row.wrapping_mul(seed % 1000)),
        2 => dice.roll(),
        3 => base.wrapping_add(dice.roll() >> (40 + dice.below(24))),
        4 if dice.below(20) == 0 => dice.roll() % 300,
        4 => 0,
        5 => {
            level = if dice.below(30) == 0 { dice.roll() % 50 } else { level };
            level.wrapping_mul(base)
        }
        6 => {
            level = level.wrapping_add(dice.roll() % 201).wrapping_sub(100);
            level.wrapping_mul(1000)
        }
        7 => edges[dice.below(edges.len())],
        8 if dice.below(200) == 0 => edges[dice.below(edges.len())],
        8 => ((dice.below(200_000) as f64 - 1e5) / 100.0).to_bits(),
        9 => ((dice.roll() as i64) as f64 * 1e-18).to_bits(),
        10 => ((dice.below(20_000) as f32 - 1e4) / 10.0).to_bits().into(),
        _ => (row % 37 * (row / 37)).wrapping_add(dice.roll() % 3),
    };
    let hint = match shape % SHAPES {
        7..=9 => Hint::F64,
        10 => Hint::F32,
        _ => Hint::Integer,
    };
    ((0..len as u64).map(word).collect(), hint)
}

/// A string for each word: empty, short, long, sharing a prefix, or holding any bytes, as `style` says.
pub fn sample_strings(words: &[u64], style: u64) -> Vec<Vec<u8>> {
    let string = |&word: &u64| match style % 4 {
        0 => word.to_string().into_bytes(),
        1 => format!("https://example.org/é/{}/item?id={word:x}", word % 7).into_bytes(),
        2 => word.to_le_bytes()[..(word % 9) as usize].to_vec(),
        _ => "ab ".repeat((word % 23) as usize).into_bytes(),
    };
    words.iter().map(string).collect()
}
