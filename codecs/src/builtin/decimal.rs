//! Floats that were decimals, as their digits (after ALP, by Afroozeh, Kuffo and Boncz).
//!
//! Whatever the digits miss, from one unit in the last place to a whole NaN, goes in a second child as a difference
//! of bits. It is zero for true decimals, so no value needs a special case.

use std::ops::Range;

use crate::ask::{Answer, Number, Totals, WordTest};
use crate::error::ensure;
use crate::kernels::{Room, Word, as_double, bit_width, map_into, rounded, zigzag, zip_in_place};
use crate::scratch::Scratch;
use crate::stream::{WordShape, decode_at_every_width, narrowing_into};
use crate::{Codec, Hint, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Decimal;

/// Powers of ten are exact as doubles up to here.
const MAX_PLACES: u8 = 22;
const SINGLE: u8 = 0x80;
/// The digits are 32-bit integers, which are decoded twice as fast.
const SHORT: u8 = 0x40;
const MAX_DIGITS: f64 = (1u64 << 50) as f64;
/// Finding the digits of more ranges than this takes longer than decoding.
const MAX_RANGES: usize = 32;
const BITS_PER_PLACE: f64 = std::f64::consts::LOG2_10;

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    places: u8,
    power: f64,
    is_single: bool,
}

impl Scale {
    pub(crate) const MAX_PLACES: u8 = MAX_PLACES;

    pub(crate) fn new(places: u8, is_single: bool) -> Self {
        Self { places, power: (0..places).fold(1.0, |power, _| power * 10.0), is_single }
    }

    pub(crate) fn places(self) -> u8 {
        self.places
    }

    #[inline(always)]
    fn scaled(self, word: u64) -> f64 {
        self.power * if self.is_single { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
    }

    /// Zero for a NaN, an infinity or anything else too large.
    #[inline(always)]
    pub(crate) fn digits(self, word: u64) -> u64 {
        let scaled = self.scaled(word);
        rounded(if scaled.abs() < MAX_DIGITS { scaled } else { 0.0 })
    }

    #[inline(always)]
    pub(crate) fn word(self, digits: u64) -> u64 {
        self.quotient(as_double(digits))
    }

    /// Division is correctly rounded, so this is the double that parsing the decimal gives.
    #[inline(always)]
    fn quotient(self, digits: f64) -> u64 {
        let value = digits / self.power;
        if self.is_single { (value as f32).to_bits().into() } else { value.to_bits() }
    }

    /// Fills `room` with the word of each of `digits`, in a loop that knows the form of the scale.
    #[inline(always)]
    fn words<'a, D: Copy, W: Word>(
        self,
        digits: &[D],
        room: Room<'a, W>,
        word: impl Fn(Self, D) -> u64,
    ) -> &'a mut [W] {
        match (self.is_single, self.places) {
            (true, 0) => room.mapped(digits, |digits| W::low(word(Self::new(0, true), digits))),
            (true, _) => room.mapped(digits, |digits| W::low(word(Self { is_single: true, ..self }, digits))),
            (false, 0) => room.mapped(digits, |digits| W::low(word(Self::new(0, false), digits))),
            (false, _) => room.mapped(digits, |digits| W::low(word(Self { is_single: false, ..self }, digits))),
        }
    }

    fn split(self, values: &[u64]) -> (Scratch, Scratch) {
        let digits = Scratch::mapped(values, |word| self.digits(word));
        let mut misses = Scratch::mapped(&digits, |digits| self.word(digits));
        zip_in_place(&mut misses, values, |approximate, word| word.wrapping_sub(approximate));
        (digits, misses)
    }

    /// Writes the fields of a node, and leaves its digits to `write_digits`.
    pub(crate) fn write_with<'a>(
        self,
        values: &[u64],
        out: &mut Writer<'a>,
        write_digits: impl FnOnce(&[u64], &mut Writer<'a>) -> Option<()>,
    ) -> Option<()> {
        let (digits, misses) = self.split(values);
        let is_short = digits.iter().fold(0, |any, &digits| any | zigzag(digits)) <= u32::MAX.into();
        out.byte(self.places | if self.is_single { SINGLE } else { 0 } | if is_short { SHORT } else { 0 });
        write_digits(&digits, out)?;
        out.words_by(for_misses(out.selector()), &misses, Hint::Integer);
        Some(())
    }

    /// The number of places that suits a few of the words best, unless they do not look like decimals.
    pub(crate) fn choose(words: &Words<'_>) -> Option<Self> {
        let is_single = match words.hint() {
            Hint::F32 => true,
            Hint::F64 => false,
            _ => return None,
        };
        let picks: Vec<u64> = words.sample().iter().step_by(words.sample().len() / 96 + 1).copied().collect();
        let (count, mut best) = (picks.len() as f64, None::<(f64, Self, usize)>);
        for scale in (0..=MAX_PLACES).map(|places| Self::new(places, is_single)) {
            let floor = f64::from(scale.places) * BITS_PER_PLACE;
            if best.is_some_and(|best| best.0 <= floor) {
                break;
            }
            let widths = picks.iter().map(|&word| bit_width(zigzag(word.wrapping_sub(scale.word(scale.digits(word))))));
            // A miss also costs its position, and a far one shares a wide field with the others.
            let price = |width: u32| if width <= 3 { width.min(1) * 4 } else { width + 10 };
            let (bits, near) =
                widths.fold((0, 0), |(bits, near), width| (bits + price(width), near + usize::from(width <= 3)));
            let cost = floor + f64::from(bits) / count;
            if best.is_none_or(|best| cost < best.0) {
                best = Some((cost, scale, near));
            }
        }
        best.filter(|best| best.2 * 4 >= picks.len()).map(|best| best.1)
    }
}

fn for_digits(selector: Selector<'_>) -> Selector<'_> {
    selector.banning(Traits::FILLER | Traits::RUNS | Traits::DICTIONARY)
}

pub(super) fn for_misses(selector: Selector<'_>) -> Selector<'_> {
    let selector = selector.with_lags(&[]).allowing(Traits::FILLER | Traits::DICTIONARY);
    selector.only(Traits::FILLER | Traits::OUTLIERS | Traits::SKEW | Traits::DICTIONARY)
}

impl Codec for Decimal {
    fn name(&self) -> &str {
        "decimal"
    }

    fn traits(&self) -> Traits {
        Traits::DECIMALS
    }

    fn decode_nanos(&self) -> f64 {
        0.3
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let (digits, misses) = Scale::choose(words)?.split(words.sample());
        let digits = for_digits(*selector).estimate_words(&digits, words.len(), Hint::Integer);
        Some(1.0 + digits + for_misses(selector.after(digits)).estimate_words(&misses, words.len(), Hint::Integer))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let scale = Scale::choose(words).unwrap_or(Scale::new(0, words.hint() == Hint::F32));
        scale.write_with(words.values(), out, |digits, out| {
            out.words_by(for_digits(out.selector()), digits, Hint::Integer);
            Some(())
        })
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let form = node.byte()?;
        let places = form & !(SINGLE | SHORT);
        ensure(places <= MAX_PLACES, "a decimal has too many places")?;
        let (digits, misses) = (node.words("digits", len)?, node.words("misses", len)?);
        let misses = (!matches!(misses.shape(), WordShape::Constant(0))).then_some(misses);
        Ok(Box::new(Decoder {
            scale: Scale::new(places, form & SINGLE != 0),
            is_short: form & SHORT != 0,
            digits,
            misses,
        }))
    }
}

struct Decoder {
    scale: Scale,
    is_short: bool,
    digits: WordStream,
    misses: Option<WordStream>,
}

impl Decoder {
    /// The part of a stored word that counts as digits.
    fn kept(&self, digits: u64) -> u64 {
        if self.is_short { digits as i32 as u64 } else { digits }
    }

    #[inline]
    fn miss(&self, bytes: &[u8], row: usize) -> Result<u64> {
        self.misses.as_ref().map_or(Ok(0), |misses| misses.get(bytes, row))
    }

    fn float(&self) -> Option<Number> {
        Number::float(if self.scale.is_single { Hint::F32 } else { Hint::F64 })
    }

    fn digit_bits(&self) -> u32 {
        if self.is_short { 32 } else { 64 }
    }

    /// The same test of the digits, for words that they do not miss.
    fn on_digits(&self, test: &WordTest) -> WordTest {
        let (most, most_negative) = if self.is_short { (i32::MAX as u64, 1 << 31) } else { (1 << 50, 1 << 50) };
        // Words never fall as digits rise, so a search finds the first to reach a magnitude.
        let first_reaching = |magnitude: u64| {
            let (mut low, mut high) = (0, most_negative + 1);
            while low < high {
                let middle = (low + high) / 2;
                (low, high) = if self.scale.word(middle) < magnitude { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        let digits = |(is_negative, low, high): (bool, u64, u64)| {
            let (first, last) = (first_reaching(low), first_reaching(high + 1).checked_sub(1)?);
            match is_negative {
                true => (first.max(1) <= last).then(|| (last.wrapping_neg(), first.max(1).wrapping_neg())),
                false => (first <= last.min(most)).then(|| (first, last.min(most))),
            }
        };
        WordTest::new(self.digit_bits(), test.magnitudes().filter_map(digits))
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        if W::BITS < 32 {
            return narrowing_into(room, |words| self.decode(bytes, start, words));
        }
        let out = if self.is_short {
            let digits = self.digits.read::<u32>(bytes, start, room.len())?;
            self.scale.words(&digits, room, |scale, digits| scale.quotient((digits as i32).into()))
        } else {
            self.scale.words(&self.digits.read(bytes, start, room.len())?, room, Scale::word)
        };
        if let Some(misses) = &self.misses {
            zip_in_place(out, &misses.read(bytes, start, out.len())?, W::plus);
        }
        Ok(out)
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        let digits = self.digits.gathered(bytes, rows)?;
        map_into(&digits, out, |digits| self.scale.word(self.kept(digits)));
        if let Some(misses) = &self.misses {
            zip_in_place(out, &misses.gathered(bytes, rows)?, u64::wrapping_add);
        }
        Ok(true)
    }

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        Ok(self.scale.word(self.kept(self.digits.get(bytes, row)?)).wrapping_add(self.miss(bytes, row)?))
    }

    fn digits(&self) -> Option<(u8, &WordStream)> {
        Some((self.scale.places, &self.digits))
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let digits = self.kept(self.scale.digits(word));
        self.miss(bytes, row) == Ok(word.wrapping_sub(self.scale.word(digits))) && self.digits.set(bytes, row, digits)
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        if Some(test.bits()) != self.float().map(Number::bits) || test.ranges().len() > MAX_RANGES {
            return Ok(None);
        }
        let unsure = match &self.misses {
            Some(misses) => misses.test(bytes, rows.clone(), &WordTest::new(64, [(1, u64::MAX)]))?,
            None => Vec::new(),
        };
        Ok(Some(Answer { passed: self.digits.test(bytes, rows, &self.on_digits(test))?, unsure }))
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        if Some(number) != self.float() || self.misses.is_some() {
            return Ok(None);
        }
        let digits = self.digits.totals(bytes, rows, wanted, Number::Signed(self.digit_bits()))?.extremes;
        let of = |digits: i128| Totals::repeated(number, self.scale.word(digits as u64), 1);
        Ok(digits.map(|(low, high)| of(low).merged(of(high))))
    }
}
