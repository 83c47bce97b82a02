//! `runs` and `divisor`, built again on the documented API alone, are as small as the built-in ones.

use std::ops::Range;

use newchunk::codecs::conformance::{self, sample_words};
use newchunk::codecs::toolkit::{
    Answer, Bounds, Number, RowSet, Scratch, Totals, Word, WordTest, bit_width, compact, count_ones,
    decode_at_every_width, fill_bits, map_in_place, ones, repeat_runs, zigzag,
};
use newchunk::codecs::{Codec, Hint, Parser, Result, Selector, Traits, WordDecoder, WordStream, Words, Writer};
use newchunk::{Chunk, CodecTree, CompressOptions, DType, NewChunk, Registry};

use crate::support::PRESETS;

struct Runs;

/// The first row of each run.
fn heads(changes: &[u64]) -> Scratch {
    let mut heads = Scratch::mapped(changes, |word| word);
    heads[0] |= 1;
    heads
}

impl Codec for Runs {
    fn name(&self) -> &str {
        "my.runs"
    }

    fn traits(&self) -> Traits {
        Traits::RUNS
    }

    fn decode_nanos(&self) -> f64 {
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let (changes, count) = words.changes();
        let starts = RowSet::estimate(changes, words.values().len(), selector) * words.scale();
        if count * 10 > words.values().len() * 7 || starts >= selector.best_so_far() {
            return None;
        }
        let (sample, len) = (words.sample_of(&heads(changes), count + 1), (count as f64 * words.scale()) as usize + 1);
        Some(starts + selector.after(starts).with_lags(&[]).estimate_words(&sample, len, words.hint()))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let changes = words.changes().0;
        RowSet::write(changes, words.len(), out);
        out.words_by(out.selector().with_lags(&[]), &compact(words.values(), &heads(changes)), words.hint());
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let changes = RowSet::parse(node, "starts", len)?;
        Ok(Box::new(RunDecoder { values: node.words("values", changes.count() + 1)?, changes }))
    }
}

struct RunDecoder {
    changes: RowSet,
    values: WordStream,
}

impl RunDecoder {
    fn runs_of(&self, rows: &Range<usize>) -> Range<usize> {
        self.changes.locate(rows.start + 1).0..self.changes.locate(rows.end).0 + 1
    }

    fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
        let (runs, mut changes) = (self.runs_of(&(start..start + out.len())), self.changes.mask(start, out.len()));
        changes[0] &= !1;
        repeat_runs(&changes, &self.values.read(bytes, runs.start, runs.len())?, out);
        Ok(())
    }
}

impl WordDecoder for RunDecoder {
    decode_at_every_width!();

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        self.values.bounds(self.runs_of(&rows))
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let heads = heads(&self.changes.mask(rows.start, rows.len()));
        let borders = Vec::from_iter(ones(&heads).chain([rows.len()]));
        let mut passed = vec![0; heads.len()];
        for run in ones(&self.values.test(bytes, self.runs_of(&rows), test)?) {
            fill_bits(&mut passed, borders[run]..borders[run + 1]);
        }
        Ok(Some(Answer::new(passed)))
    }
}

struct Divisor;

/// The least word, the step that all are from it, and the quotients of `part`.
fn divided(words: &Words<'_>, part: &[u64]) -> (u64, u64, Scratch) {
    fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let base = words.bounds().0 as u64;
    let step = words.values().iter().fold(0, |step, word| gcd(word.wrapping_sub(base), step)).max(1);
    (base, step, Scratch::mapped(part, |word| word.wrapping_sub(base) / step))
}

fn for_quotients(selector: Selector<'_>) -> Selector<'_> {
    selector.banning(Traits::FILLER | Traits::RUNS | Traits::DICTIONARY)
}

impl Codec for Divisor {
    fn name(&self) -> &str {
        "my.divisor"
    }

    fn traits(&self) -> Traits {
        Traits::MULTIPLES
    }

    fn decode_nanos(&self) -> f64 {
        0.2
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let (base, step, quotients) = divided(words, words.sample());
        let header: u32 = [base, step].map(|word| bit_width(zigzag(word) | 1).div_ceil(7)).iter().sum();
        (step > 1).then(|| {
            f64::from(header) + for_quotients(*selector).estimate_words(&quotients, words.len(), Hint::Integer)
        })
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (base, step, quotients) = divided(words, words.values());
        out.signed(base);
        out.varint(step);
        out.words_by(for_quotients(out.selector()), &quotients, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Quotients { base: node.signed()?, step: node.varint()?, stream: node.words("quotients", len)? }))
    }
}

struct Quotients {
    base: u64,
    step: u64,
    stream: WordStream,
}

impl Quotients {
    fn multiply<W: Word>(&self, quotients: &mut [W]) {
        let (base, step) = (self.base, self.step);
        map_in_place(quotients, move |quotient| W::low(quotient.into().wrapping_mul(step).wrapping_add(base)));
    }

    fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
        self.stream.decode_as(bytes, start, out).map(|()| self.multiply(out))
    }
}

impl WordDecoder for Quotients {
    decode_at_every_width!();

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        self.stream.gather(bytes, rows, out)?;
        self.multiply(out);
        Ok(true)
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let distance = word.wrapping_sub(self.base);
        distance.checked_rem(self.step) == Some(0) && self.stream.set(bytes, row, distance / self.step)
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        self.stream.bounds(rows).scaled(self.base, self.step)
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let bounds = self.stream.bounds(rows.clone());
        let span = if bounds.low() < 0 { u64::MAX } else { self.step.saturating_mul(bounds.high() as u64) };
        let test = test.of_steps(self.base, self.step, span);
        test.map(|test| self.stream.test(bytes, rows, &test).map(Answer::new)).transpose()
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
        let (base, step) = (i128::from(self.base as i64), i128::from(self.step));
        let count = wanted.map_or(rows.len(), count_ones) as i128;
        let mut totals = self.stream.totals(bytes, rows, wanted, Number::Signed(64))?;
        totals.extremes = totals.extremes.map(|(low, high)| (base + low * step, base + high * step));
        totals.sum = totals.sum.wrapping_mul(step).wrapping_add(base * count);
        Ok(Some(totals))
    }
}

/// With these two in place of the built-in ones.
fn replaced() -> Registry {
    let others = Registry::default().without("runs").and_then(|registry| registry.without("divisor"));
    others.and_then(|registry| registry.with(Runs)?.with(Divisor)).unwrap()
}

/// The bytes in which outside codecs give their names, where built-in ones have only an id.
fn name_bytes(tree: &CodecTree) -> usize {
    let own = if tree.name().contains('.') { 1 + tree.name().len() } else { 0 };
    own + tree.children().iter().map(name_bytes).sum::<usize>()
}

fn compressed(words: &[u64], options: &CompressOptions) -> Chunk {
    let mut builder = NewChunk::new(DType::U64);
    builder.extend_from_slice(words).unwrap();
    builder.compress_with(options).unwrap()
}

#[test]
fn both_conform() {
    conformance::check(&replaced(), "my.runs").unwrap();
    conformance::check(&replaced(), "my.divisor").unwrap();
}

#[test]
fn the_selector_picks_them_where_it_picks_the_builtin_ones_and_the_sizes_are_equal() {
    let noise = sample_words(2, 65_536, 1).0;
    let in_runs = |values: &mut dyn Iterator<Item = u64>| {
        Vec::from_iter(values.flat_map(|word| std::iter::repeat_n(word, 5 + word as usize % 41)).take(65_536))
    };
    let cases = [
        ("runs(", in_runs(&mut noise.iter().map(|word| word >> 30))),
        ("divisor(", noise.iter().map(|word| 77 + (word >> 44) * 1000).collect()),
        ("runs(divisor(", in_runs(&mut noise.iter().map(|word| (word >> 44) * 86_400_000))),
        ("divisor(delta(", (0..).zip(&noise).map(|(row, word)| (row * 9000 + (word >> 60)) * 1_000_000).collect()),
    ];
    for ((start, words), preset) in cases.iter().flat_map(|case| PRESETS.map(|preset| (case, preset))) {
        // These hold the same structure by other means, and would leave the two unused.
        let options = |registry: Registry| {
            let fewer = ["pco", "predict"].iter().try_fold(registry, |registry, name| registry.without(name));
            CompressOptions::new(preset).with_registry(fewer.unwrap())
        };
        let (builtin, outside) =
            (compressed(words, &options(Registry::default())), compressed(words, &options(replaced())));
        let (summary, tree) = (builtin.codec_tree().unwrap().summary(), outside.codec_tree().unwrap());
        assert!(summary.starts_with(start), "{summary} under {preset}");
        assert_eq!(tree.summary().replace("my.", ""), summary);
        assert_eq!(outside.byte_len() - name_bytes(&tree), builtin.byte_len(), "{summary} under {preset}");
    }
}

#[test]
fn at_the_root_they_have_the_builtin_sizes_on_every_shape() {
    let registry = Registry::default().with(Runs).unwrap().with(Divisor).unwrap();
    for (shape, name) in (0..12).flat_map(|shape| [(shape, "runs"), (shape, "divisor")]) {
        let words = sample_words(shape, 20_000, shape).0;
        let options = CompressOptions::default().with_registry(registry.without(name).unwrap());
        let builtin = compressed(&words, &CompressOptions::default().with_codec(name));
        let outside = compressed(&words, &options.with_codec(&format!("my.{name}")));
        let size = outside.byte_len() - name_bytes(&outside.codec_tree().unwrap());
        assert_eq!(size, builtin.byte_len(), "{name} on shape {shape}");
    }
}

/// Holds only one series of three-digit numbers, in no bytes.
struct ByHeart(Traits);

impl Codec for ByHeart {
    fn name(&self) -> &str {
        "my.by_heart"
    }

    fn traits(&self) -> Traits {
        self.0
    }

    fn encode_words(&self, words: &Words<'_>, _: &mut Writer<'_>) -> Option<()> {
        words.values().iter().zip(0..).all(|(&word, row)| word == three_digit(row)).then_some(())
    }

    fn estimate_words(&self, _: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        Some(0.0)
    }

    fn open_words(&self, _: &mut Parser<'_>, _: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Self(self.0)))
    }
}

impl WordDecoder for ByHeart {
    fn decode(&self, _: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        out.iter_mut().zip(start as u64..).for_each(|(word, row)| *word = three_digit(row));
        Ok(())
    }
}

fn three_digit(row: u64) -> u64 {
    100 + row.wrapping_mul(row).wrapping_mul(0x9e37_79b9_7f4a_7c15) % 900
}

#[test]
fn a_codec_is_chosen_for_a_side_table_only_if_it_declares_a_trait_that_suits_one() {
    // The gaps between the values are what the codec knows by heart.
    let mut builder = NewChunk::new(DType::U8);
    for row in 0..1000 {
        (0..three_digit(row)).for_each(|_| builder.push_na().unwrap());
        builder.push(1u8).unwrap();
    }
    let is_used = |traits: Traits| {
        let options = CompressOptions::default().with_registry(Registry::default().with(ByHeart(traits)).unwrap());
        builder.compress_with(&options).unwrap().codec_tree().unwrap().to_string().contains("my.by_heart")
    };
    assert_eq!([Traits::NONE, Traits::RUNS, Traits::LEAF, Traits::SKEW].map(is_used), [false, false, true, true]);
}
