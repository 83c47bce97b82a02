//! Floats that were quotients with small denominators, such as rates and the means of a few decimals.
//!
//! A value in units of a decimal place is a whole part, which follows its neighbours, and one of a numbered list of
//! fractions. As in `decimal`, what these miss goes in a child as a difference of bits.

mod fractions;

use fractions::{Finder, LIMITS, fractions};

use super::decimal::for_misses;
use crate::error::ensure;
use crate::kernels::{Word, accelerated_on, bit_width, look_up_all, zigzag, zip_in_place};
use crate::scratch::Scratch;
use crate::select::scattered_rows;
use crate::stream::decode_at_every_width;
use crate::{Codec, Hint, Parser, Preset, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Quotient;

/// Beyond these, a whole part would leave little room in its 32 bits.
const MAX_PLACES: u8 = 4;
const SINGLE: u8 = 0x80;
const MAX_WHOLE: f64 = (i32::MAX - 1) as f64;
/// So many words choose the scale, and must look this many bits shorter each than as decimals.
const FAST_PICKS: usize = 32;
const SMALL_PICKS: usize = 96;
const LEAST_GAIN_BITS: f64 = 1.0;
/// Below this many words the search for a scale takes longer than encoding does.
const MIN_LEN: usize = 256;

#[derive(Clone, Copy)]
struct Scale {
    places: u8,
    power: f64,
    is_single: bool,
}

impl Scale {
    fn new(places: u8, is_single: bool) -> Self {
        Self { places, power: 10u32.pow(places.into()).into(), is_single }
    }

    /// `fraction` is an entry of [`fractions()`]. All is exact but the division, which is correctly rounded.
    #[inline(always)]
    fn word(self, whole: i32, fraction: u16) -> u64 {
        let (numerator, denominator) = (f64::from(i32::from(fraction & 0xff)), f64::from(i32::from(fraction >> 8) + 1));
        let value = (f64::from(whole) * denominator + numerator) / (denominator * self.power);
        if self.is_single { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    /// The whole part of each word, the number of its fraction, and its miss. Only the look-ups are not vectorised.
    fn split(self, values: &[u64], finder: Finder) -> [Scratch; 3] {
        let scaled = move |word: u64| {
            let scaled =
                self.power * if self.is_single { f32::from_bits(word as u32).into() } else { f64::from_bits(word) };
            if scaled.abs() < MAX_WHOLE { scaled } else { 0.0 }
        };
        let wholes = Scratch::mapped(values, move |word| finder.whole(scaled(word)));
        let mut cells = Scratch::mapped(values, move |word| finder.cell(scaled(word)));
        let (mut numbers, mut misses) = (Scratch::new(values.len()), Scratch::new(values.len()));
        finder.number_all(&mut cells, &mut numbers);
        look_up_all(fractions(), &mut numbers, &mut misses);
        zip_in_place(&mut misses, &wholes, move |fraction, whole| self.word(whole as i32, fraction as u16));
        zip_in_place(&mut misses, values, |near, word| word.wrapping_sub(near));
        [wholes, numbers, misses]
    }

    /// The scale and the limit that suit a few of the words best, unless they are as well off as decimals.
    fn choose(words: &Words<'_>, preset: Preset) -> Option<(Self, Finder)> {
        let is_single = words.hint() == Hint::F32;
        let sample = Some(words.sample()).filter(|_| is_single || words.hint() == Hint::F64)?;
        let count = if preset == Preset::Fast { FAST_PICKS } else { SMALL_PICKS };
        let picks: Vec<u64> = scattered_rows(sample.len(), count).map(|row| sample[row]).collect();
        let (mut best, mut to_beat) = (None, f64::INFINITY);
        for (index, places) in (0..LIMITS.len()).flat_map(|index| (0..=MAX_PLACES).map(move |places| (index, places))) {
            let (scale, finder) = (Self::new(places, is_single), Finder::new(index));
            let floor = f64::from(places) * std::f64::consts::LOG2_10;
            if floor >= to_beat {
                continue;
            }
            let [_, numbers, misses] = scale.split(&picks, finder);
            let bits: u32 =
                numbers.iter().zip(&*misses).map(|(&n, &miss)| bit_width(n) + bit_width(zigzag(miss))).sum();
            let cost = floor + f64::from(bits) / picks.len() as f64 - if index == 0 { LEAST_GAIN_BITS } else { 0.0 };
            if cost < to_beat {
                (best, to_beat) = ((index > 0).then_some((scale, finder)), cost);
            }
        }
        best
    }
}

/// The selectors for the wholes, the fractions and the misses.
fn for_parts(selector: Selector<'_>) -> [Selector<'_>; 3] {
    let fractions = selector.allowing(Traits::FILLER).only(Traits::SKEW | Traits::FILLER | Traits::DICTIONARY);
    [selector.banning(Traits::FILLER | Traits::RUNS | Traits::DICTIONARY), fractions, for_misses(selector)]
}

impl Codec for Quotient {
    fn name(&self) -> &str {
        "quotient"
    }

    fn decode_nanos(&self) -> f64 {
        1.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        // Words that already take less than a byte are few enough for a dictionary.
        if words.len() < MIN_LEN || selector.best_so_far() < words.len() as f64 {
            return None;
        }
        let (scale, finder) = Scale::choose(words, selector.preset())?;
        let parts = scale.split(words.sample(), finder);
        let add = |spent: f64, (part, selector): (&Scratch, Selector<'_>)| {
            spent + selector.after(spent).estimate_words(part, words.len(), Hint::Integer)
        };
        Some(parts.iter().zip(for_parts(*selector)).fold(1.0, add))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (scale, finder) =
            Scale::choose(words, out.preset()).unwrap_or((Scale::new(0, words.hint() == Hint::F32), Finder::new(1)));
        out.byte(scale.places | if scale.is_single { SINGLE } else { 0 });
        for (part, selector) in scale.split(words.values(), finder).iter().zip(for_parts(out.selector())) {
            out.words_by(selector, part, Hint::Integer);
        }
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let form = node.byte()?;
        ensure(form & !SINGLE <= MAX_PLACES, "a quotient has too many places")?;
        Ok(Box::new(Decoder {
            scale: Scale::new(form & !SINGLE, form & SINGLE != 0),
            list: fractions(),
            wholes: node.words("wholes", len)?,
            fractions: node.words("fractions", len)?,
            misses: node.words("misses", len)?,
        }))
    }
}

struct Decoder {
    scale: Scale,
    list: &'static [u16],
    wholes: WordStream,
    fractions: WordStream,
    misses: WordStream,
}

impl Decoder {
    fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
        let (wholes, mut fractions) =
            (self.wholes.read::<u32>(bytes, start, out.len())?, Scratch::<u16>::of(out.len()));
        look_up_all(self.list, &mut self.fractions.read::<u16>(bytes, start, out.len())?, &mut fractions);
        let (parts, scale) = (wholes.iter().zip(&*fractions), self.scale);
        accelerated_on(
            out,
            #[inline(always)]
            |out| {
                for (slot, (&whole, &fraction)) in out.iter_mut().zip(parts) {
                    *slot = W::low(scale.word(whole as i32, fraction));
                }
            },
        );
        zip_in_place(out, &self.misses.read(bytes, start, out.len())?, W::plus);
        Ok(())
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!();

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        let fraction = self.list[usize::from(self.fractions.get(bytes, row)? as u16).min(self.list.len() - 1)];
        Ok(self.scale.word(self.wholes.get(bytes, row)? as i32, fraction).wrapping_add(self.misses.get(bytes, row)?))
    }
}
