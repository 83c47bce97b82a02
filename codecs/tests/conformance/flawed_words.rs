//! A plain codec for words, with one flaw planted in it at a time.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Mutex;

use newchunk_codecs::conformance::{self, Sample};
use newchunk_codecs::toolkit::{Answer, Bounds, Number, Totals, Word, WordTest, decode_at_every_width, fill_bits};
use newchunk_codecs::{Codec, Hint, Parser, Preset, Registry, Result, Selector, WordDecoder, Words, Writer};

use self::Flaw::*;
use crate::{assert_caught, check};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    Sound,
    DropsTheTopBit,
    LosesNegativeZeroAmongWholeF32s,
    LosesNanPayloadsOfBf16,
    JoinsLongRunsOfEqualFloats,
    CountsRepeatedEntriesInTwoBytes,
    FlushesSubnormalF16s,
    TrustsTheHint,
    DividesAsSigned,
    BreaksInLongF16s,
    TakesAByteFor256,
    Mangles59BitFields,
    OverflowsTheRange,
    ChecksOnlyTheSample,
    CountsRunsInAByte,
    CountsRunsInTwoBytes,
    EndsARunOf65535Late,
    CountsOutliersInAByte,
    CountsRowsInTwoBytes,
    BreaksInTheLongestChunk,
    BreaksUnderSmall,
    DropsTheLastOf1025,
    WritesInHashOrder,
    EstimatesByTheFullLength,
    EstimatesNan,
    TakesTheRestOfTheBuffer,
    IgnoresTheStart,
    SlipsAtABlockBorder,
    SkipsZeros,
    SaturatesNarrowWords,
    GetsTheNeighbour,
    GathersInAscendingOrder,
    SetsTheNeighbourToo,
    RefusesAfterWriting,
    SetsOnlyInMemory,
    CachesTheLastRow,
    SharesOneBuffer,
    BoundsAsUnsigned,
    TestsWithoutTheLastRow,
    AddsUpUnwantedRows,
    AddsUpNarrowWordsIn32Bits,
    TrustsItsCount,
    AllocatesByItsCount,
    AcceptsShortBytes,
}

fn capped_runs(words: &[u64], longest: usize) -> Vec<u64> {
    let capped = |run: &[u64]| Vec::from_iter(run.iter().zip(0..).map(|(word, n)| word ^ u64::from(n >= longest)));
    words.chunk_by(|a, b| a == b).flat_map(capped).collect()
}

impl Flaw {
    /// What is stored in place of the words.
    fn stored(self, words: &Words<'_>, preset: Preset) -> Option<Vec<u64>> {
        let (values, hint, (low, high)) = (words.values(), words.hint(), words.bounds());
        let each = |change: &dyn Fn(u64) -> u64| Some(values.iter().map(|&word| change(word)).collect());
        match self {
            DropsTheTopBit => each(&|word| word << 1 >> 1),
            LosesNegativeZeroAmongWholeF32s => {
                let whole = |&word: &u64| {
                    let value = f32::from_bits(u32::try_from(word).ok().filter(|_| hint == Hint::F32)?);
                    Some(f32::from(value as i16)).filter(|whole| *whole == value).map(|whole| whole.to_bits().into())
                };
                values.iter().map(whole).collect()
            }
            LosesNanPayloadsOfBf16 if hint == Hint::BF16 => {
                each(&|word| if word >> 6 == 0x1ff { 0x7fc0 } else { word })
            }
            JoinsLongRunsOfEqualFloats => {
                let runs = Vec::from_iter(values.chunk_by(|a, b| f64::from_bits(*a) == f64::from_bits(*b)));
                let is_worthwhile = hint == Hint::F64 && runs.len() * 20 < values.len();
                is_worthwhile.then(|| runs.iter().flat_map(|run| vec![run[0]; run.len()]).collect())
            }
            CountsRepeatedEntriesInTwoBytes => {
                let entries = Vec::from_iter(values.iter().collect::<BTreeSet<_>>());
                let entry = |word| *entries[usize::from(entries.partition_point(|&entry| entry < word) as u16)];
                (entries.len() * 2 < values.len()).then(|| values.iter().map(entry).collect())
            }
            FlushesSubnormalF16s if hint == Hint::F16 => each(&|word| if word < 0x400 { 0 } else { word }),
            DividesAsSigned if values.iter().all(|word| word % 1000 == 0) => {
                each(&|word| (word as i64 / 1000 * 1000) as u64)
            }
            BreaksInLongF16s if hint == Hint::F16 && values.len() > 40_000 => each(&|word| word & !0x8000),
            TrustsTheHint if hint == Hint::F32 => each(&|word| u64::from(word as u32)),
            TakesAByteFor256 if low >= 0 && high <= 256 => each(&|word| u64::from(word as u8)),
            Mangles59BitFields if high.abs_diff(low) >> 58 == 1 && values.len() > 8 => each(&|word| word & !(1 << 57)),
            OverflowsTheRange => high.checked_sub(low).map(|_| values.to_vec()).or_else(|| panic!("range overflow")),
            ChecksOnlyTheSample => each(&|word| word & 0xff).filter(|_| words.sample().iter().all(|&word| word < 256)),
            CountsRunsInAByte => Some(capped_runs(values, 255)),
            CountsRunsInTwoBytes => Some(capped_runs(values, 65_535)),
            EndsARunOf65535Late => {
                let stored = |run: &[u64]| vec![run[0] ^ u64::from(run.len() == 65_535); run.len()];
                Some(values.chunk_by(|a, b| a == b).flat_map(stored).collect())
            }
            CountsOutliersInAByte => {
                let outliers = Vec::from_iter((0..values.len()).filter(|&row| values[row] > 255));
                let mut stored = values.to_vec();
                outliers.iter().skip(255).for_each(|&row| stored[row] &= 255);
                (outliers.len() * 10 < values.len()).then_some(stored)
            }
            BreaksUnderSmall if preset == Preset::Small => each(&|word| word & !1),
            DropsTheLastOf1025 if values.len() % 1024 == 1 && values.len() > 1 => {
                Some([&values[..values.len() - 1], &[0]].concat())
            }
            _ => each(&|word| word),
        }
    }
}

impl Codec for Flaw {
    fn name(&self) -> &str {
        "test.flawed"
    }

    fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        match self {
            EstimatesByTheFullLength => Some(words.values()[words.len() - 1].count_ones().into()),
            EstimatesNan => Some(words.bounds().1.abs_diff(words.bounds().0) as f64 / words.changes().1 as f64),
            _ => Some(8.0 * words.len() as f64),
        }
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let stored = self.stored(words, out.preset())?;
        let any = (*self == WritesInHashOrder).then(|| (0..1000).collect::<HashSet<u64>>().into_iter().next());
        out.varint(any.flatten().unwrap_or(0));
        out.varint(stored.len() as u64);
        stored.iter().for_each(|word| out.bytes(&word.to_le_bytes()));
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let (_, count) = (node.varint()?, node.varint()? as usize);
        let rest = node.buffer().len() - node.take(0)?.end;
        let at = node.take(match self {
            TakesTheRestOfTheBuffer => rest,
            TrustsItsCount => count.saturating_mul(8),
            AllocatesByItsCount => 8 * len + Vec::<u64>::with_capacity(count).len(),
            AcceptsShortBytes => rest.min(8 * len),
            _ => 8 * len,
        })?;
        Ok(Box::new(Decoder { flaw: *self, at, len, sets: Mutex::default(), last: Mutex::default() }))
    }
}

struct Decoder {
    flaw: Flaw,
    at: Range<usize>,
    len: usize,
    sets: Mutex<Vec<(usize, u64)>>,
    last: Mutex<Option<(usize, u64)>>,
}

impl Decoder {
    fn word(&self, bytes: &[u8], row: usize) -> u64 {
        let (stored, place) = (bytes[self.at.clone()].as_chunks().0, bytes.as_ptr().addr() + 8 * row);
        let row = match self.flaw {
            AcceptsShortBytes if row >= stored.len() => return 0,
            CountsRowsInTwoBytes => row % (1 << 16),
            BreaksInTheLongestChunk if self.len == 1 << 20 => 0,
            SetsOnlyInMemory if let Some(set) = self.sets.lock().unwrap().iter().rfind(|set| set.0 == place) => {
                return set.1;
            }
            _ => row,
        };
        u64::from_le_bytes(stored[row])
    }

    fn decode_as<W: Word>(&self, bytes: &[u8], start: usize, out: &mut [W]) -> Result<()> {
        for (slot, row) in out.iter_mut().zip(start..) {
            let word = match self.flaw {
                IgnoresTheStart => self.word(bytes, row - start),
                SlipsAtABlockBorder if !start.is_multiple_of(2048) && row / 2048 > start / 2048 => {
                    self.word(bytes, row - 1)
                }
                SaturatesNarrowWords => self.word(bytes, row).min(W::low(u64::MAX).into()),
                _ => self.word(bytes, row),
            };
            if word != 0 || self.flaw != SkipsZeros {
                *slot = W::low(word);
            }
        }
        Ok(())
    }
}

impl WordDecoder for Decoder {
    decode_at_every_width!();

    fn get(&self, bytes: &[u8], row: usize) -> Result<u64> {
        let word = self.word(bytes, row - usize::from(self.flaw == GetsTheNeighbour && row % 128 == 127));
        let last = || self.last.lock().unwrap();
        Ok(match self.flaw {
            CachesTheLastRow => {
                let mut last = last();
                *last = last.filter(|last| last.0 == row).or(Some((row, word)));
                last.unwrap().1
            }
            SharesOneBuffer => {
                *last() = Some((row, word));
                // Only the suite's threads have no name. A sleep lets another run, even on one core.
                if std::thread::current().name().is_none() && self.len > 200 {
                    std::thread::sleep(std::time::Duration::from_micros(50));
                }
                last().unwrap().1
            }
            _ => word,
        })
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        let mut rows = rows.to_vec();
        if self.flaw == GathersInAscendingOrder {
            rows.sort_unstable();
        }
        out.iter_mut().zip(rows).for_each(|(slot, row)| *slot = self.word(bytes, row as usize));
        Ok(true)
    }

    fn set(&self, bytes: &mut [u8], row: usize, word: u64) -> bool {
        let place = bytes.as_ptr().addr() + 8 * row;
        let mut put = |row: usize| bytes[self.at.clone()].as_chunks_mut().0[row] = word.to_le_bytes();
        match self.flaw {
            Sound | RefusesAfterWriting => put(row),
            CachesTheLastRow => {
                put(row);
                *self.last.lock().unwrap() = None;
            }
            SetsTheNeighbourToo => (row.saturating_sub(1)..=row).for_each(put),
            SetsOnlyInMemory => self.sets.lock().unwrap().push((place, word)),
            _ => return false,
        }
        self.flaw != RefusesAfterWriting
    }

    fn bounds(&self, _: Range<usize>) -> Bounds {
        if self.flaw == BoundsAsUnsigned { Bounds::new(0, i64::MAX.into()) } else { Bounds::ANY }
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &WordTest) -> Result<Option<Answer>> {
        let mut passed = vec![0; rows.len().div_ceil(64)];
        for index in 0..rows.len() - usize::from(self.flaw == TestsWithoutTheLastRow) {
            if test.passes(self.word(bytes, rows.start + index)) {
                fill_bits(&mut passed, index..index + 1);
            }
        }
        Ok(Some(Answer::new(passed)))
    }

    fn totals(
        &self,
        bytes: &[u8],
        rows: Range<usize>,
        wanted: Option<&[u64]>,
        number: Number,
    ) -> Result<Option<Totals>> {
        let each = rows.map(|row| Totals::repeated(number, self.word(bytes, row), 1));
        if self.flaw == AddsUpNarrowWordsIn32Bits && number.bits() <= 16 && wanted.is_none() {
            let mut totals = each.fold(Totals::default(), Totals::merged);
            totals.sum = (totals.sum as i32).into();
            return Ok(Some(totals));
        }
        Ok((self.flaw == AddsUpUnwantedRows).then(|| each.fold(Totals::default(), Totals::merged)))
    }
}

#[test]
fn without_a_flaw_it_passes() {
    check(Sound).unwrap();
}

#[test]
fn values_that_change_are_caught() {
    assert_caught(DropsTheTopBit, "decode", &["at row 0", "other words", "expected 0xf", "found 0x7"]);
    assert_caught(LosesNanPayloadsOfBf16, "decode", &["found 0x7fc0 (NaN)", "Hint::BF16"]);
    assert_caught(FlushesSubnormalF16s, "decode", &["found 0x0 (0.0)", "Hint::F16"]);
    assert_caught(JoinsLongRunsOfEqualFloats, "decode", &["(-0.0)", "(0.0)"]);
    assert_caught(DividesAsSigned, "decode", &["greatest u64"]);
    assert_caught(BreaksInLongF16s, "decode", &["Hint::F16", "more */"]);
    assert_caught(TrustsTheHint, "decode", &["Hint::F32", "under another hint"]);
    assert_caught(TakesAByteFor256, "decode", &["expected 0x100 (256), found 0x0 (0)", "Sample::words([0x100]"]);
    assert_caught(Mangles59BitFields, "decode", &["of 59 bits"]);
    assert_caught(BreaksUnderSmall, "decode", &["preset small"]);
}

#[test]
fn a_failure_has_the_row_the_bits_and_the_smallest_input() {
    let failure = check(LosesNegativeZeroAmongWholeF32s).unwrap_err();
    assert_eq!(failure.sample(), Some(&Sample::words([0x8000_0000], Hint::F32)));
    assert_eq!((failure.operation(), failure.row()), (Some("decode"), Some(0)));
    assert_eq!(
        format!("{failure:?}"),
        "test.flawed fails in `decode` at row 0: decoding gives other words: expected 0x80000000 (-0.0), found 0x0 (0.0)\n  \
         input: Sample::words([0x80000000], Hint::F32)\n  \
         from:  an edge of F32; length 1, preset fast"
    );
}

#[test]
fn flaws_of_long_inputs_are_caught() {
    assert_caught(ChecksOnlyTheSample, "decode", &["more */", "with one"]);
    assert_caught(CountsRunsInAByte, "decode", &["at row 255"]);
    assert_caught(CountsRunsInTwoBytes, "decode", &["in long runs", "/* 655"]);
    assert_caught(EndsARunOf65535Late, "decode", &["in long runs"]);
    assert_caught(CountsOutliersInAByte, "decode", &["one outlier in twelve"]);
    assert_caught(DropsTheLastOf1025, "decode", &["at row 1024"]);
    assert_caught(CountsRowsInTwoBytes, "decode", &["at row 65536"]);
    assert_caught(CountsRepeatedEntriesInTwoBytes, "decode", &["each four times"]);
    assert_caught(BreaksInTheLongestChunk, "decode", &["length 1048576"]);
}

#[test]
fn flaws_of_writing_are_caught() {
    assert_caught(OverflowsTheRange, "encode", &["panicked at", "flawed_words.rs", "range overflow"]);
    assert_caught(WritesInHashOrder, "encode", &["two encodings differ"]);
    assert_caught(EstimatesByTheFullLength, "estimate", &["index out of bounds"]);
    assert_caught(EstimatesNan, "estimate", &["found NaN"]);
}

#[test]
fn flaws_of_reading_are_caught() {
    assert_caught(TakesTheRestOfTheBuffer, "open", &["bytes of its node"]);
    assert_caught(IgnoresTheStart, "decode", &["at row 1", "decoding rows 1..2"]);
    assert_caught(SlipsAtABlockBorder, "decode", &["at row 2048", "decoding rows 2046.."]);
    assert_caught(SkipsZeros, "decode", &["expected 0x0 (0), found 0x5a5a"]);
    assert_caught(SaturatesNarrowWords, "decode", &["low bits"]);
    assert_caught(GetsTheNeighbour, "get", &["at row 127"]);
    assert_caught(GathersInAscendingOrder, "gather", &["gathering rows ["]);
}

#[test]
fn flaws_of_sets_are_caught() {
    assert_caught(SetsTheNeighbourToo, "set", &["at row 0", "setting row 1"]);
    assert_caught(RefusesAfterWriting, "set", &["refused, and changed bytes"]);
    assert_caught(SetsOnlyInMemory, "set", &["opened again"]);
    assert_caught(CachesTheLastRow, "set", &["the bytes that were not set"]);
}

#[test]
fn a_decoder_that_threads_cannot_share_is_caught() {
    let message = check(SharesOneBuffer).unwrap_err().to_string();
    assert!(message.contains("fails in `get`") && message.contains("while other threads read"), "{message}");
}

#[test]
fn wrong_answers_are_caught() {
    assert_caught(BoundsAsUnsigned, "bounds", &["lies outside 0..="]);
    assert_caught(TestsWithoutTheLastRow, "test", &["is expected to pass, and fails"]);
    assert_caught(AddsUpUnwantedRows, "totals", &["totals of integers differ", "the wanted ones"]);
    let message = check(AddsUpNarrowWordsIn32Bits).unwrap_err().to_string();
    assert!(message.contains("totals of integers differ") && message.contains("Unsigned(16)"), "{message}");
}

#[test]
fn flaws_that_only_damaged_bytes_show_are_caught() {
    assert_caught(TrustsItsCount, "decode", &["index out of bounds", "damaged bytes: byte"]);
    assert_caught(AllocatesByItsCount, "open", &["capacity overflow", "largest varint"]);
    assert_caught(AcceptsShortBytes, "open", &["truncated bytes were accepted"]);
}

#[test]
fn a_fuzzers_input_meets_the_same_checks() {
    let (registry, input) = (Registry::default().with(TakesAByteFor256).unwrap(), [1, 0, 0, 7, 1, 0]);
    assert_eq!(conformance::check_input(&registry, "test.flawed", &input[..4]), Ok(()));
    let failure = conformance::check_input(&registry, "test.flawed", &input).unwrap_err();
    assert_eq!(failure.sample(), Some(&Sample::words([256], Hint::Integer)));
}

/// Keeps its words in itself, and nothing in the bytes.
#[derive(Default)]
struct Forgetful(Mutex<Vec<u64>>);

impl Codec for Forgetful {
    fn name(&self) -> &str {
        "test.forgetful"
    }

    fn encode_words(&self, words: &Words<'_>, _: &mut Writer<'_>) -> Option<()> {
        *self.0.lock().unwrap() = words.values().to_vec();
        Some(())
    }

    fn open_words(&self, _: &mut Parser<'_>, _: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Self(self.0.lock().unwrap().clone().into())))
    }
}

impl WordDecoder for Forgetful {
    fn decode(&self, _: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        out.iter_mut().zip(self.0.lock().unwrap().iter().skip(start)).for_each(|(slot, word)| *slot = *word);
        Ok(())
    }
}

#[test]
fn a_codec_that_remembers_instead_of_writing_is_caught() {
    let message = check(Forgetful::default()).unwrap_err().to_string();
    assert!(message.contains("fails in `decode`") && message.contains("after all the other inputs"), "{message}");
}
