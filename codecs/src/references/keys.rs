//! Turning one or two bases into a small key for each value, by which a dependant keeps tables.

use super::base::{Aligned, Numbers};
use super::plan::Term;
use super::reader::At;
use crate::error::ensure;
use crate::kernels::{
    Word, accelerated, accelerated_on, bit_width, count_ones, look_up_all, low_mask, map_in_place, map_into,
    mask_where, ones, repeat_runs, scatter, zip_in_place,
};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::{Hint, Parser, Result, Traits, Writer};

/// The keys that two bases may span together.
const MAX_SPAN: usize = 1 << 19;
/// The keys that may occur, and that one base may span.
const MAX_KEYS: usize = u16::MAX as usize;
/// Up to this span, tables are opened with an entry for every key, which spares counting the keys that occur.
const SPREAD_SPAN: usize = 1 << 13;
/// A coarse key stands for about this many rows.
const ROWS_PER_COARSE_KEY: usize = 96;
/// The same for a pair of coarse keys, of which many do not occur.
const ROWS_PER_COARSE_PAIR: usize = 3;
const SCRAMBLER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The flags of a part.
const RANKED: u8 = 1;
const SCRAMBLED: u8 = 2;

/// The keys of one base: its numbers in equal steps from `low`. The last step takes all that lie outside.
struct KeyPart {
    numbers: Numbers,
    /// How many low bits of a number count: 16, 32 or 64.
    bits: u32,
    /// Whether numbers are first multiplied by [`SCRAMBLER`], which spreads few numbers of a wide range over the steps.
    is_scrambled: bool,
    low: u64,
    shift: u32,
    steps: usize,
    /// For each step, its rank among those that occur. Without them, each step is a key.
    ranks: Option<Vec<u16>>,
    span: usize,
}

/// Which of `span` keys occur.
fn occurring<K: Word>(keys: &[K], span: usize) -> Vec<u64> {
    let mut occurs = vec![0u8; span];
    keys.iter().for_each(|&key| occurs[key.into() as usize] = 1);
    let mut mask = vec![0; span.div_ceil(64)];
    mask_where(&occurs, &mut mask, |occurs| occurs == 1);
    mask
}

/// For each of `span` keys, the last of those in `mask` that is not after it, as its rank among them.
fn ranks(mask: &[u64], span: usize) -> Vec<u16> {
    let mut ranks = vec![0; span];
    let counted = (0..count_ones(mask) + 16).map(|count| count.saturating_sub(1) as u16);
    repeat_runs(mask, &Vec::from_iter(counted), &mut ranks);
    ranks
}

impl KeyPart {
    /// Writes how a base gives at most `most` keys for `len` values. Returns the keys, and how many they span.
    fn write(
        (base, term): (&Aligned, &Term),
        (len, most): (usize, usize),
        is_paired: bool,
        out: &mut Writer<'_>,
    ) -> Option<(Scratch<u16>, usize)> {
        let numbers = if term.is_coarse { Numbers::measured(base, term) } else { Numbers::distinguishing(base, term) };
        let numbers = numbers?.with_stand_in(u64::MAX);
        let all = numbers.read::<u64>(At::Run(0, len)).ok()?;
        let most = match (term.is_coarse, is_paired) {
            (true, false) => (len / ROWS_PER_COARSE_KEY).clamp(16, 1024),
            (true, true) => (len / ROWS_PER_COARSE_PAIR).isqrt().clamp(8, 128),
            (false, _) => most,
        };
        let part = Self::fit(numbers, &all, most, term.is_coarse);
        part.numbers.write(out);
        out.bytes(&[part.bits as u8, part.shift as u8]);
        out.signed(part.low);
        out.varint(part.steps as u64);
        // No number lies so far from `low` that cutting it to `bits` would change its step.
        let mut keys = part.steps_of(&all);
        let used = is_paired.then(|| occurring(&keys, part.steps)).filter(|used| count_ones(used) * 2 < part.steps);
        out.byte(if used.is_some() { RANKED } else { 0 } | if part.is_scrambled { SCRAMBLED } else { 0 });
        let Some(used) = used else { return Some((keys, part.steps)) };
        RowSet::write(&used, part.steps, out);
        let ranks = ranks(&used, part.steps);
        keys.iter_mut().for_each(|key| *key = ranks[usize::from(*key)]);
        Some((keys, count_ones(&used)))
    }

    fn fit(numbers: Numbers, all: &[u64], most: usize, is_coarse: bool) -> Self {
        let (len, most) = (all.len(), most as u64);
        let (min, max) = bounds(all);
        let mut picks: Vec<i64> = all.iter().step_by((len / 128) | 1).map(|&number| number as i64).collect();
        picks.sort_unstable();
        let gaps = || picks.windows(2).map(|pair| pair[1].abs_diff(pair[0])).filter(|&gap| gap > 0);
        let gap = gaps().min().unwrap_or(1);
        // A heavy tail is left to the last key, so that it does not coarsen the rest.
        let (first, last) = (picks[picks.len() / 32], picks[picks.len() * 7 / 8]);
        let width = last.abs_diff(first).max(gap);
        let low =
            if first.abs_diff(min) / 2 <= width.max(most / 8) { min } else { first.saturating_sub_unsigned(width / 2) };
        let wanted = max.abs_diff(low).min(last.abs_diff(low).saturating_mul(2));
        let finest = if max.abs_diff(low) < most { 0 } else { gap.ilog2() };
        let shift = bit_width(wanted / (most - 1)).max(finest).min(63);
        // Steps of more than 1 tell numbers apart only if those are evenly spaced.
        if !is_coarse && shift > 0 && (shift > finest || gaps().any(|other| other % gap != 0)) {
            let (shift, steps) = (64 - most.ilog2(), 1 << most.ilog2());
            return Self { numbers, bits: 64, is_scrambled: true, low: 0, shift, steps, ranks: None, span: steps };
        }
        let steps = (max.abs_diff(low) >> shift).saturating_add(2).min(most) as usize;
        let bits = bit_width(max.abs_diff(min.min(low))).max(shift + 1).next_power_of_two().max(16);
        Self { numbers, bits, is_scrambled: false, low: low as u64, shift, steps, ranks: None, span: steps }
    }

    fn parse(node: &mut Parser<'_>, base: &Aligned) -> Result<Self> {
        let numbers = Numbers::parse(node, base)?.with_stand_in(u64::MAX);
        let (bits, shift) = (u32::from(node.byte()?), u32::from(node.byte()?));
        let (low, steps, flags) = (node.signed()?, node.count(MAX_KEYS)?, node.byte()?);
        let (is_ranked, is_scrambled) = (flags & RANKED != 0, flags & SCRAMBLED != 0);
        ensure(
            matches!(bits, 16 | 32 | 64) && shift < bits && steps > 0 && flags <= RANKED | SCRAMBLED,
            "keys have an unknown form",
        )?;
        let used = is_ranked.then(|| RowSet::parse(node, "steps", steps)).transpose()?;
        let span = used.as_ref().map_or(steps, |used| used.count().max(1));
        Ok(Self {
            numbers,
            bits,
            is_scrambled,
            low,
            shift,
            steps,
            ranks: used.map(|used| ranks(&used.mask(0, steps), steps)),
            span,
        })
    }

    #[inline]
    fn get(&self, position: usize) -> Result<usize> {
        let number = self.numbers.get(position)?.wrapping_mul(if self.is_scrambled { SCRAMBLER } else { 1 });
        let distance = number.wrapping_sub(self.low) & low_mask(self.bits);
        let step = (distance >> self.shift).min(self.steps as u64 - 1) as usize;
        Ok(self.ranks.as_ref().map_or(step, |ranks| ranks[step].into()))
    }

    fn read(&self, at: At<'_>) -> Result<Scratch<u16>> {
        let mut steps = match self.bits {
            16 => self.steps_of(&self.numbers.read::<u16>(at)?),
            32 => self.steps_of(&self.numbers.read::<u32>(at)?),
            _ => self.steps_of(&self.numbers.read::<u64>(at)?),
        };
        let Some(ranks) = &self.ranks else { return Ok(steps) };
        let mut keys = Scratch::of(steps.len());
        look_up_all(ranks, &mut steps, &mut keys);
        Ok(keys)
    }

    fn steps_of<W: Word>(&self, numbers: &[W]) -> Scratch<u16> {
        let (low, kept, shift) = (W::low(self.low), W::low(low_mask(self.bits)), self.shift);
        let (last, mut steps) = (W::low(self.steps as u64 - 1), Scratch::of(numbers.len()));
        let step = move |number: W| ((number.minus(low) & kept) >> shift).min(last).into() as u16;
        if self.is_scrambled {
            map_into(numbers, &mut steps, move |number| step(W::low(number.into().wrapping_mul(SCRAMBLER))));
        } else {
            map_into(numbers, &mut steps, step);
        }
        steps
    }
}

/// The least and greatest of some words, as signed integers.
pub(super) fn bounds(words: &[u64]) -> (i64, i64) {
    accelerated(
        #[inline(always)]
        || words.iter().fold((i64::MAX, i64::MIN), |(min, max), &word| (min.min(word as i64), max.max(word as i64))),
    )
}

/// The key of each value that is being written, as its place among the keys that occur.
pub(super) struct Slots {
    pub(super) of_row: Scratch<u16>,
    pub(super) count: usize,
}

impl Slots {
    /// Writes how `bases` give the keys of `len` values, and which keys occur.
    pub(super) fn write(bases: &[Aligned], terms: &[Term], len: usize, out: &mut Writer<'_>) -> Option<Self> {
        let (most, mut parts) = ((2 * len).clamp(256, MAX_KEYS), bases.iter().zip(terms));
        let (major, span) = KeyPart::write(parts.next()?, (len, most), bases.len() > 1, out)?;
        let Some(second) = parts.next() else { return Self::of(&major, span, out) };
        let (minor, minor_span) = KeyPart::write(second, (len, most), true, out)?;
        if bases.len() > 2 || span * minor_span > (32 * len).clamp(SPREAD_SPAN, MAX_SPAN) {
            return None;
        }
        Self::of(&joined(&major, &minor, minor_span), span * minor_span, out)
    }

    fn of<K: Word>(keys: &[K], span: usize, out: &mut Writer<'_>) -> Option<Self> {
        let (used, mut slots, mut of_row) = (occurring(keys, span), Scratch::<u16>::of(span), Scratch::of(keys.len()));
        RowSet::write(&used, span, out);
        ones(&used).enumerate().for_each(|(slot, key)| slots[key] = slot as u16);
        let slots = &slots[..];
        of_row.iter_mut().zip(keys).for_each(|(slot, &key)| *slot = slots[key.into() as usize]);
        Some(Self { of_row, count: count_ones(&used) }).filter(|slots| slots.count <= MAX_KEYS)
    }
}

/// Writes a table that has an entry or more for each key.
pub(super) fn write_table(entries: &[u64], hint: Hint, out: &mut Writer<'_>) {
    out.words_by(out.selector().banning(Traits::SERIES), entries, hint);
}

fn joined(major: &[u16], minor: &[u16], minor_span: usize) -> Scratch<u32> {
    let (mut keys, times) = (Scratch::<u32>::of(major.len()), minor_span as u32);
    accelerated_on(
        &mut keys[..],
        #[inline(always)]
        move |keys| {
            for (key, (&major, &minor)) in keys.iter_mut().zip(major.iter().zip(minor)) {
                *key = u32::from(major) * times + u32::from(minor);
            }
        },
    );
    keys
}

/// Gives each value's index into the tables that [`Keys::indexed`] returns.
pub(super) struct Keys {
    first: KeyPart,
    second: Option<KeyPart>,
    span: usize,
    count: usize,
    /// For each 32 keys, a bit for each that occurs, and above those how many occur before them.
    occurring: Vec<u64>,
}

impl Keys {
    pub(super) fn parse(node: &mut Parser<'_>, bases: &[Aligned]) -> Result<Self> {
        ensure(matches!(bases.len(), 1 | 2), "a key has too many bases")?;
        let first = KeyPart::parse(node, &bases[0])?;
        let second = bases.get(1).map(|base| KeyPart::parse(node, base)).transpose()?;
        let span = first.span * second.as_ref().map_or(1, |second| second.span);
        ensure(span <= MAX_SPAN, "keys span too many numbers")?;
        node.reserve_table(span.min(SPREAD_SPAN) + first.steps / 8)?;
        let used = RowSet::parse(node, "keys", span)?;
        ensure((1..=MAX_KEYS).contains(&used.count()), "too many keys occur, or none")?;
        let mut before = 0;
        let counted = |&bits: &u32| (u64::from(bits) | before << 32, before += u64::from(bits.count_ones())).0;
        let occurring = bytemuck::cast_slice(&used.mask(0, span)).iter().map(counted).collect();
        Ok(Self { first, second, span, count: used.count(), occurring })
    }

    /// How many keys occur.
    pub(super) fn count(&self) -> usize {
        self.count
    }

    fn is_spread(&self) -> bool {
        self.span <= SPREAD_SPAN
    }

    /// How many of the keys before this one occur.
    #[inline(always)]
    fn rank(occurring: &[u64], key: usize) -> u16 {
        let entry = occurring[key / 32];
        (entry >> 32) as u16 + (entry as u32 & ((1 << (key % 32)) - 1)).count_ones() as u16
    }

    /// Arranges an entry for each key that occurs so that the keys' indices find them.
    pub(super) fn indexed<W: Word>(&self, entries: Vec<W>) -> Vec<W> {
        if !self.is_spread() {
            return entries;
        }
        let mask = Vec::from_iter(self.occurring.chunks(2).map(|pair| pair[0] & low_mask(32) | pair[1] << 32));
        let mut spread = vec![W::low(0); self.span];
        scatter(&mask, &entries, None, &mut spread);
        spread
    }

    pub(super) fn page_len(&self) -> usize {
        self.first.numbers.page_len().max(self.second.as_ref().map_or(1, |second| second.numbers.page_len()))
    }

    #[inline]
    pub(super) fn get(&self, position: usize) -> Result<u64> {
        let mut key = self.first.get(position)?;
        if let Some(second) = &self.second {
            key = key * second.span + second.get(position)?;
        }
        Ok(if self.is_spread() { key as u64 } else { Self::rank(&self.occurring, key).into() })
    }

    pub(super) fn read(&self, at: At<'_>) -> Result<Scratch<u16>> {
        let (mut keys, occurring) = (self.first.read(at)?, &self.occurring[..]);
        match (&self.second, self.is_spread()) {
            (None, true) => {}
            (None, false) => map_in_place(&mut keys, move |key| Self::rank(occurring, key.into())),
            (Some(second), true) => {
                let times = second.span as u16;
                zip_in_place(&mut keys, &second.read(at)?, move |major, minor| major * times + minor);
            }
            (Some(second), false) => {
                let times = second.span;
                let rank = move |major, minor| Self::rank(occurring, usize::from(major) * times + usize::from(minor));
                zip_in_place(&mut keys, &second.read(at)?, rank);
            }
        }
        Ok(keys)
    }
}
