//! Values that are all a whole number of steps from the least: timestamps in whole seconds, prices in fives.

use std::ops::Range;

use super::signed_len;
use crate::ask::{Answer, Bounds, Number, Totals, WordTest};
use crate::kernels::{Room, Word, count_ones, map_in_place};
use crate::scratch::Scratch;
use crate::stream::decode_at_every_width;
use crate::{Codec, Hint, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Divisor;

/// Exact division by multiplying with a modular inverse.
#[derive(Clone, Copy)]
struct Step {
    size: u64,
    inverse: u64,
    largest_quotient: u64,
}

impl Step {
    fn new(size: u64) -> Self {
        let odd = size >> size.trailing_zeros();
        let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
        Self { size, inverse, largest_quotient: u64::MAX / size }
    }

    /// The quotient if there is no remainder, and otherwise something above `largest_quotient`.
    #[inline(always)]
    fn divide(self, distance: u64) -> u64 {
        distance.wrapping_mul(self.inverse).rotate_right(self.size.trailing_zeros())
    }

    /// The greatest common divisor of the distances from `base`, unless it is 1.
    fn common(values: &[u64], base: u64) -> Option<Self> {
        let mut distances = values.iter().map(|word| word.wrapping_sub(base));
        let mut step = Self::new(distances.find(|&distance| distance != 0)?);
        while step.size > 1 {
            let Some(mut other) = distances.find(|&distance| step.divide(distance) > step.largest_quotient) else {
                return Some(step);
            };
            let mut size = step.size;
            while other != 0 {
                (size, other) = (other, size % other);
            }
            step = Self::new(size);
        }
        None
    }
}

fn for_quotients(selector: Selector<'_>) -> Selector<'_> {
    selector.banning(Traits::FILLER | Traits::RUNS | Traits::DICTIONARY)
}

impl Codec for Divisor {
    fn name(&self) -> &str {
        "divisor"
    }

    fn traits(&self) -> Traits {
        Traits::MULTIPLES
    }

    fn decode_nanos(&self) -> f64 {
        0.2
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let base = words.bounds().0 as u64;
        let step = Step::common(words.values(), base)?;
        let quotients = Scratch::mapped(words.sample(), |word| step.divide(word.wrapping_sub(base)));
        let quotients = for_quotients(*selector).estimate_words(&quotients, words.len(), Hint::Integer);
        Some(signed_len(base) + signed_len(step.size) + quotients)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let base = words.bounds().0 as u64;
        let step = Step::common(words.values(), base).unwrap_or(Step::new(1));
        out.signed(base);
        out.varint(step.size);
        let quotients = Scratch::mapped(words.values(), |word| step.divide(word.wrapping_sub(base)));
        out.words_by(for_quotients(out.selector()), &quotients, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let (base, step) = (node.signed()?, node.varint()?);
        Ok(Box::new(Decoder { base, step, quotients: node.words("quotients", len)? }))
    }
}

struct Decoder {
    base: u64,
    step: u64,
    quotients: WordStream,
}

impl Decoder {
    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let (out, base, step) = (self.quotients.write(bytes, start, room)?, self.base, self.step);
        map_in_place(out, move |quotient| W::low(quotient.into().wrapping_mul(step).wrapping_add(base)));
        Ok(out)
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        self.quotients.gather(bytes, rows, out)?;
        let (base, step) = (self.base, self.step);
        map_in_place(out, move |quotient| quotient.wrapping_mul(step).wrapping_add(base));
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        Ok(self.quotients.get(bytes, row)?.wrapping_mul(self.step).wrapping_add(self.base))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let distance = word.wrapping_sub(self.base);
        distance.checked_rem(self.step) == Some(0) && self.quotients.set(bytes, row, distance / self.step)
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        self.quotients.bounds(rows).scaled(self.base, self.step)
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        // A quotient times the step is a distance from the base, so it fits a word whatever the bounds say.
        let bounds = self.quotients.bounds(rows.clone());
        let span = if bounds.low < 0 { u64::MAX } else { self.step.saturating_mul(bounds.high as u64) };
        let Some(test) = test.of_steps(self.base, self.step, span) else { return Ok(None) };
        self.quotients.test(bytes, rows, &test).map(Answer::exact)
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        let bounds = self.bounds(rows.clone());
        if bounds == Bounds::ANY || !number.holds(bounds) || (self.step as i64) < 0 {
            return Ok(None);
        }
        let count = wanted.map_or(rows.len(), count_ones) as i128;
        let Totals { extremes, sum } = self.quotients.totals(bytes, rows, wanted, Number::Signed(64))?;
        let (base, step) = (i128::from(self.base as i64), i128::from(self.step));
        let extremes = extremes.map(|(low, high)| (base + low * step, base + high * step));
        Ok(Some(Totals { extremes, sum: sum.wrapping_mul(step).wrapping_add(base * count) }))
    }
}
