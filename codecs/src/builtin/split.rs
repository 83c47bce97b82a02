//! Floats of full precision, cut into predictable high bits and noisy low bits (after ALP-RD).
//!
//! The high part is a signed number that counts from the smallest magnitude, so that small values of either sign
//! are neighbours.

use std::ops::Range;

use crate::ask::{Answer, WordTest};
use crate::error::ensure;
use crate::kernels::{Room, Word, low_mask, zip_in_place};
use crate::scratch::Scratch;
use crate::stream::{decode_at_every_width, narrowing_into};
use crate::{Codec, Hint, Parser, Preset, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Split;

#[derive(Clone, Copy)]
struct Cut {
    sign_bit: u32,
    low_bits: u32,
    floor: u64,
}

impl Cut {
    fn new(values: &[u64], sign_bit: u32, low_bits: u32) -> Self {
        let floor = crate::kernels::accelerated(
            #[inline(always)]
            || values.iter().map(|word| (word & low_mask(sign_bit)) as i64).min().unwrap_or(0),
        );
        Self { sign_bit, low_bits, floor: floor as u64 >> low_bits }
    }

    #[inline(always)]
    fn high(self, word: u64) -> u64 {
        ((word & low_mask(self.sign_bit)) >> self.low_bits).wrapping_sub(self.floor)
            ^ (word >> self.sign_bit).wrapping_neg()
    }

    #[inline(always)]
    fn join<W: Word>(self, high: W, low: W) -> W {
        let sign = high.spread_bit(self.sign_bit);
        sign & W::low(1 << self.sign_bit) | (high ^ sign).plus(W::low(self.floor)) << self.low_bits | low
    }

    /// The best place to cut, and what it costs.
    fn choose(words: &Words<'_>, selector: &Selector<'_>) -> Option<(Self, f64)> {
        let (bits, mantissa) = words.hint().float_layout()?;
        let kept: &[u32] = if selector.preset() == Preset::Fast { &[1, 8] } else { &[3, 8, 13] };
        let (min, max) = words.bounds();
        if bits < 64 && (min < 0 || max >> bits != 0) {
            return None;
        }
        let priced = kept.iter().filter_map(|&kept| {
            let cut = Self::new(words.sample(), bits - 1, mantissa.saturating_sub(kept));
            let low = (words.len() * cut.low_bits as usize / 8 + 8) as f64;
            let highs =
                (low < selector.best_so_far()).then(|| Scratch::mapped(words.sample(), |word| cut.high(word)))?;
            Some((cut, low + for_highs(selector.after(low)).estimate_words(&highs, words.len(), Hint::Integer)))
        });
        // More bits in the high part take longer to decode, so they must pay.
        priced.reduce(|best, next| if next.1 < best.1 * 0.998 { next } else { best })
    }
}

fn for_highs(selector: Selector<'_>) -> Selector<'_> {
    let selector = selector.banning(Traits::FILLER | Traits::MULTIPLES | Traits::REPEATS | Traits::PREDICTION);
    if selector.preset() == Preset::Fast { selector.banning(Traits::DICTIONARY) } else { selector }
}

impl Codec for Split {
    fn name(&self) -> &str {
        "split"
    }

    fn decode_nanos(&self) -> f64 {
        0.4
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        Cut::choose(words, selector).map(|chosen| chosen.1)
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let chosen = Cut::choose(words, &out.selector())?.0;
        let cut = Cut::new(words.values(), chosen.sign_bit, chosen.low_bits);
        out.bytes(&[cut.sign_bit as u8, cut.low_bits as u8]);
        out.varint(cut.floor);
        out.words_by(for_highs(out.selector()), &Scratch::mapped(words.values(), |word| cut.high(word)), Hint::Integer);
        let lows = Scratch::mapped(words.values(), |word| word & low_mask(cut.low_bits));
        out.words_by(out.selector().only(Traits::MULTIPLES), &lows, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let cut = Cut { sign_bit: node.byte()?.into(), low_bits: node.byte()?.into(), floor: node.varint()? };
        ensure(cut.low_bits <= cut.sign_bit && cut.sign_bit < 64, "a float is cut outside its bits")?;
        Ok(Box::new(Decoder { cut, highs: node.words("high bits", len)?, lows: node.words("low bits", len)? }))
    }
}

struct Decoder {
    cut: Cut,
    highs: WordStream,
    lows: WordStream,
}

impl Decoder {
    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let cut = self.cut;
        if cut.sign_bit >= W::BITS {
            return narrowing_into(room, |words| self.decode(bytes, start, words));
        }
        let out = self.highs.write(bytes, start, room)?;
        for (part, start) in out.chunks_mut(self.lows.step()).zip((start..).step_by(self.lows.step())) {
            zip_in_place(part, &self.lows.read(bytes, start, part.len())?, move |high, low| cut.join(high, low));
        }
        Ok(out)
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        let cut = self.cut;
        self.highs.gather(bytes, rows, out)?;
        zip_in_place(out, &self.lows.gathered(bytes, rows)?, move |high, low| cut.join(high, low));
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        Ok(self.cut.join(self.highs.get(bytes, row)?, self.lows.get(bytes, row)?))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let (high, low) = (self.cut.high(word), word & low_mask(self.cut.low_bits));
        let Ok(old_low) = self.lows.get(bytes, row) else { return false };
        if self.cut.join(high, low) != word || !self.lows.set(bytes, row, low) {
            return false;
        }
        let fits = self.highs.set(bytes, row, high) || self.highs.get(bytes, row) == Ok(high);
        if !fits {
            self.lows.set(bytes, row, old_low);
        }
        fits
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let Cut { sign_bit, low_bits, floor } = self.cut;
        if test.bits() != sign_bit + 1 {
            return Ok(None);
        }
        // The high bits settle every row but those that share them with an end of a range.
        let (mut touched, mut shared) = (Vec::new(), Vec::new());
        for (is_negative, low, high) in test.magnitudes().filter(|range| range.2 >> low_bits >= floor) {
            let stored =
                |magnitude: u64| (magnitude >> low_bits).saturating_sub(floor) ^ u64::from(is_negative).wrapping_neg();
            let (first, last) = (stored(low), stored(high));
            touched.push(if is_negative { (last, first) } else { (first, last) });
            if low & low_mask(low_bits) != 0 && low >> low_bits >= floor {
                shared.push((first, first));
            }
            if !high & low_mask(low_bits) != 0 {
                shared.push((last, last));
            }
        }
        let find = |ranges| self.highs.test(bytes, rows.clone(), &WordTest::new(64, ranges));
        Ok(Some(Answer { passed: find(touched)?, unsure: find(shared)? }))
    }
}
