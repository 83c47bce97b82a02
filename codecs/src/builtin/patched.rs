//! The common values in a few bits each. The highest code is an escape: that row's value is the next in a child.
//!
//! The child may be patched again, which gives skewed values codes of several lengths and still finds any row quickly.

use std::ops::Range;

use super::bitpack::Packed;
use super::{id, signed_len, varbits};
use crate::ask::{Answer, Bounds, WordTest};
use crate::error::ensure;
use crate::kernels::{
    Room, Word, accelerated, accelerated_on, bit_width, compact, count_ones, deposit_bits, equal_mask, load_word,
    low_mask, map_in_place, map_into, pack, read_bits, scatter, unpack_into, unzigzag, write_bits, zigzag,
};
use crate::scratch::Scratch;
use crate::stream::{decode_at_every_width, narrowing_into};
use crate::{Codec, Hint, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};

pub(super) struct Patched;

const MAX_WIDTH: u32 = 56;
/// The escapes are counted for each block of this many rows.
const BLOCK_LEN: usize = 512;
const DECODE_NANOS: f64 = 0.5;
/// What another level costs besides its codes and its time.
const LEVEL_BITS: f64 = 300.0;
/// About this many words of the sample decide the width.
const PRICED_WORDS: usize = 256;
/// Outliers make the range this many times what most words span.
const OUTLIER_FACTOR: u64 = 8;
const FOLDED: u8 = 0x80;
/// Folding scatters a range, so only up to this many words are looked for by their distances.
const MAX_FOLDED_POINTS: usize = 4;

/// How a word becomes a small unsigned number.
#[derive(Clone, Copy)]
struct Window {
    base: u64,
    /// Whether words lie on both sides of the base, and alternate in sign.
    is_folded: bool,
}

impl Window {
    #[inline(always)]
    fn distance(self, word: u64) -> u64 {
        let difference = word.wrapping_sub(self.base);
        if self.is_folded { zigzag(difference) } else { difference }
    }

    #[inline(always)]
    fn word(self, distance: u64) -> u64 {
        self.base.wrapping_add(if self.is_folded { unzigzag(distance) } else { distance })
    }

    /// The best width for the first level, and the bits that all levels take for `len` words like `sample`.
    fn price(self, sample: &[u64], len: usize, range: u64, toll_bits: f64) -> Option<(u32, f64)> {
        let widest = (bit_width(range) + u32::from(self.is_folded)).min(64) as usize;
        let (mut tallies, step) = ([0u16; 65], (sample.len() / PRICED_WORDS) | 1);
        let seen = sample.len().div_ceil(step);
        accelerated_on(
            &mut tallies,
            #[inline(always)]
            |tallies| {
                for index in 0..seen {
                    tallies[bit_width(self.distance(sample[index * step]).saturating_add(1)) as usize] += 1;
                }
            },
        );
        // From the widest down: a width, and the least that the words which do not fit it can take.
        let (mut levels, mut reaching) = (Vec::<(usize, f64)>::with_capacity(16), 0.0);
        for width in (1..=64).rev().filter(|&width| tallies[width] > 0) {
            if width < widest && width <= MAX_WIDTH as usize {
                let level = |&(next, beyond): &(usize, f64)| {
                    // A level starts where the one before it ends, so the same width again covers twice as far.
                    let next = if next == width + 1 && width > 1 { width } else { next };
                    reaching * (next as f64 + toll_bits) + LEVEL_BITS + beyond
                };
                levels.push((width, levels.iter().map(level).fold(reaching * widest as f64, f64::min)));
            }
            reaching += f64::from(tallies[width]) * len as f64 / seen as f64;
        }
        levels
            .iter()
            .map(|&(width, rest)| (width as u32, (len * width) as f64 + rest))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn plan(words: &Words<'_>, selector: &Selector<'_>) -> Option<(Window, u32, f64)> {
    let (min, picks) = (words.bounds().0, words.quantiles());
    let (low, median, high) = (picks[0], picks[picks.len() / 2], picks[picks.len() - 1]);
    let windows = [
        Some((min, false)),
        (low.abs_diff(min) > high.abs_diff(low) / 8).then_some((low, false)),
        (median.abs_diff(min) > 1).then_some((median, true)),
    ];
    let priced = windows.into_iter().flatten().filter_map(|(base, is_folded)| {
        let window = Window { base: base as u64, is_folded };
        let (width, bits) =
            window.price(words.sample(), words.len(), words.range(), selector.time_cost(DECODE_NANOS, 8))?;
        Some((window, width, bits / 8.0 + signed_len(window.base) + (8 + words.len() / BLOCK_LEN * 3 / 4) as f64))
    });
    priced.min_by(|a, b| a.2.total_cmp(&b.2))
}

impl Codec for Patched {
    fn name(&self) -> &str {
        "patched"
    }

    fn traits(&self) -> Traits {
        Traits::OUTLIERS
    }

    fn decode_nanos(&self) -> f64 {
        DECODE_NANOS
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        // Where `varbits` applies, this is quicker and as small only for a few far outliers.
        let picks = words.quantiles();
        let has_outliers = words.range() / OUTLIER_FACTOR > picks[picks.len() - 1].abs_diff(picks[0]);
        let is_outdone = !has_outliers && selector.allows(id::VARBITS) && varbits::applies(words);
        if words.range() < 4 || is_outdone { None } else { plan(words, selector).map(|plan| plan.2) }
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let fallback = (Window { base: words.bounds().0 as u64, is_folded: false }, 1, 0.0);
        let (window, width, _) = plan(words, &out.selector()).unwrap_or(fallback);
        let escape = low_mask(width);
        let codes = Scratch::mapped(words.values(), |word| window.distance(word).min(escape));
        let mut escaped = Scratch::new(codes.len().div_ceil(64));
        equal_mask(&codes, escape, &mut escaped);
        let mut exceptions = compact(words.values(), &escaped);
        if window.is_folded {
            map_in_place(&mut exceptions, |word| window.distance(word));
        }
        out.byte(width as u8 | if window.is_folded { FOLDED } else { 0 });
        out.signed(window.base);
        pack(&codes, 0, width, out.buffer());
        let counts: Vec<u64> = escaped.chunks(BLOCK_LEN / 64).map(|block| count_ones(block) as u64).collect();
        out.words_by(out.selector().for_table().only(Traits::NONE), &counts, Hint::Integer);
        let selector = out.selector().allowing(Traits::OUTLIERS).unpaged().only(Traits::OUTLIERS);
        out.words_by(selector, &exceptions, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let form = node.byte()?;
        let (width, window) =
            (u32::from(form & !FOLDED), Window { base: node.signed()?, is_folded: form & FOLDED != 0 });
        ensure((1..=MAX_WIDTH).contains(&width), "patched codes have an unknown width")?;
        let at = node.take((len * width as usize).div_ceil(8))?.start;
        let counts = node.table("counts", len.div_ceil(BLOCK_LEN))?;
        ensure(counts.iter().all(|&count| count <= BLOCK_LEN as u64), "a block has more escapes than rows")?;
        let mut total = 0;
        let before = counts.iter().map(|&count| (total, total += count as u32).0).collect();
        let per_word = MAX_WIDTH / width;
        let lowest_bits = (0..per_word).fold(0, |bits, field| bits | 1 << (field * width));
        let exceptions = node.words("exceptions", total as usize)?;
        Ok(Box::new(Decoder { at, width, window, before, per_word: per_word as usize, lowest_bits, exceptions }))
    }
}

struct Decoder {
    at: usize,
    width: u32,
    window: Window,
    /// The escapes before each block.
    before: Vec<u32>,
    /// How many codes one load holds, and the lowest bit of each.
    per_word: usize,
    lowest_bits: u64,
    exceptions: WordStream,
}

impl Decoder {
    #[inline]
    fn bit(&self, row: usize) -> usize {
        self.at * 8 + row * self.width as usize
    }

    fn escapes_before(&self, bytes: &[u8], row: usize) -> usize {
        let (mut bit, end) = (self.bit(row - row % BLOCK_LEN), self.bit(row));
        let (stride, highest) = (self.per_word * self.width as usize, self.lowest_bits << (self.width - 1));
        let lower = highest - self.lowest_bits;
        accelerated(
            #[inline(always)]
            move || {
                let mut count = self.before[row / BLOCK_LEN];
                while bit < end {
                    let codes = load_word(bytes, bit / 8) >> (bit % 8) & ((1 << stride.min(end - bit)) - 1);
                    // Adding one to a code's lower bits carries into its highest only if they are all set.
                    count += (((codes & lower) + self.lowest_bits) & codes & highest).count_ones();
                    bit += stride;
                }
                count as usize
            },
        )
    }

    /// A bit for each of `rows` whose code lies in one of `ranges`.
    fn find_codes(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        ranges: impl Iterator<Item = (u64, u64)>,
    ) -> Result<Vec<u64>> {
        Packed::fields(self.at, self.width).find(
            bytes,
            rows,
            &WordTest::new(self.width.next_power_of_two().max(8), ranges),
        )
    }

    /// The same test of folded distances, if few words within `bounds` pass.
    fn folded(&self, test: &WordTest, bounds: Bounds) -> Option<WordTest> {
        let offsets = test.distances(bounds.low as u64, bounds.span())?.flat_map(|(low, high)| low..=high);
        let distance = |offset: u64| self.window.distance(offset.wrapping_add(bounds.low as u64));
        let points: Vec<u64> = offsets.take(MAX_FOLDED_POINTS + 1).map(distance).collect();
        (points.len() <= MAX_FOLDED_POINTS).then(|| WordTest::new(64, points.iter().map(|&point| (point, point))))
    }

    fn write_as<'a, W: Word>(&self, bytes: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        if self.width > W::BITS {
            return narrowing_into(room, |words| self.decode(bytes, start, words));
        }
        let Window { base, is_folded } = self.window;
        let added = if is_folded { 0 } else { base };
        let out = unpack_into(&bytes[self.at..], self.width, added, start, room);
        let mut escaped = Scratch::new(out.len().div_ceil(64));
        equal_mask(out, W::low(added.wrapping_add(low_mask(self.width))), &mut escaped);
        if is_folded {
            map_in_place(out, move |distance| unzigzag(distance).plus(W::low(base)));
        }
        let count = count_ones(&escaped);
        if count == 0 {
            return Ok(out);
        }
        let first = self.escapes_before(bytes, start);
        if is_folded {
            // The low bits of a word depend on one more bit of its distance.
            let distances = self.exceptions.read_padded::<W::Wider>(bytes, first, count)?;
            let mut words = Scratch::of(distances.len());
            map_into(&distances, &mut words, move |distance| W::low(unzigzag(distance).into()).plus(W::low(base)));
            scatter(&escaped, &words, None, out);
        } else {
            scatter(&escaped, &self.exceptions.read_padded(bytes, first, count)?, None, out);
        }
        Ok(out)
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!(write_as);

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        let code = read_bits(bytes, self.bit(row), self.width);
        if code != low_mask(self.width) {
            return Ok(self.window.word(code));
        }
        let exception = self.exceptions.get(bytes, self.escapes_before(bytes, row))?;
        Ok(if self.window.is_folded { self.window.word(exception) } else { exception })
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let (distance, escape) = (self.window.distance(word), low_mask(self.width));
        if read_bits(bytes, self.bit(row), self.width) == escape {
            let exception = if self.window.is_folded { distance } else { word };
            return self.exceptions.set(bytes, self.escapes_before(bytes, row), exception);
        }
        if distance < escape {
            write_bits(bytes, self.bit(row), self.width, distance);
        }
        distance < escape
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        let (Window { base, is_folded }, last_code) = (self.window, low_mask(self.width) - 1);
        let end = self.before.get(rows.end.div_ceil(BLOCK_LEN)).map_or(self.exceptions.len(), |&end| end as usize);
        let escaped = self.before[rows.start / BLOCK_LEN] as usize..end;
        let exceptions = (!escaped.is_empty()).then(|| self.exceptions.bounds(escaped));
        match exceptions {
            _ if !is_folded => exceptions.into_iter().fold(Bounds::above(base, last_code), Bounds::union),
            Some(distances) if distances.low < 0 => Bounds::ANY,
            _ => {
                let reach = i128::from(exceptions.map_or(0, |distances| distances.high as u64).max(last_code) / 2 + 1);
                Bounds::new(i128::from(base as i64) - reach, i128::from(base as i64) + reach)
            }
        }
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let escape = low_mask(self.width);
        let folded = self.window.is_folded.then(|| self.folded(test, self.bounds(rows.clone())));
        let (test, base) = match &folded {
            None => (test, self.window.base),
            Some(Some(distances)) => (distances, 0),
            Some(None) => return Ok(None),
        };
        let Some(codes) = test.distances(base, escape - 1) else { return Ok(None) };
        let mut passed = self.find_codes(bytes, rows.clone(), codes)?;
        let is_to_end = rows.end / BLOCK_LEN == self.before.len();
        let end = if is_to_end { self.exceptions.len() } else { self.escapes_before(bytes, rows.end) };
        let exceptions = self.exceptions.test(bytes, self.escapes_before(bytes, rows.start)..end, test)?;
        if count_ones(&exceptions) > 0 {
            let mut escaped = self.find_codes(bytes, rows, std::iter::once((escape, escape)))?;
            deposit_bits(&exceptions, &mut escaped);
            passed.iter_mut().zip(escaped).for_each(|(word, more)| *word |= more);
        }
        Ok(Answer::exact(passed))
    }
}
