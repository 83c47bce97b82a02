//! A plain codec for strings, with one flaw planted in it at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use newchunk_codecs::toolkit::{Answer, StringTest, fill_bits};
use newchunk_codecs::{Codec, Parser, Result, Selector, StringBuf, StringDecoder, Strings, Writer};

use self::Flaw::*;
use crate::{assert_caught, check};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Flaw {
    Sound,
    FoldsCase,
    FoldsCyrillicCase,
    ComposesAccents,
    MendsUtf8,
    EndsAtNul,
    TrimsBlanks,
    ForgetsToEscape,
    ParsesNumbers,
    ComparesSixteenBytes,
    CountsLengthsInTwoBytes,
    CountsABlocksBytesInTwo,
    CountsSharedBytesInOne,
    CountsEntriesInTwoBytes,
    UnwrapsTheFirstByte,
    ClearsItsOutput,
    GathersEachRowOnce,
    SetsShorterStrings,
    TestsWithoutCase,
    HangsOnAZero,
}

/// Each string as the first one that has its key.
fn merged(strings: &Strings<'_>, key: impl Fn(&[u8]) -> Vec<u8>) -> Vec<Vec<u8>> {
    let mut first = HashMap::new();
    strings.iter().map(|string| first.entry(key(string)).or_insert(string).to_vec()).collect()
}

impl Flaw {
    /// What is stored in place of the strings.
    fn stored(self, strings: &Strings<'_>) -> Option<Vec<Vec<u8>>> {
        let each = |change: &dyn Fn(&[u8]) -> Vec<u8>| Some(strings.iter().map(change).collect());
        let as_text =
            |change: fn(&str) -> String| each(&|it| str::from_utf8(it).map_or(it.into(), |it| change(it).into()));
        match self {
            FoldsCase => Some(merged(strings, <[u8]>::to_ascii_lowercase)),
            FoldsCyrillicCase => as_text(|text| text.replace('М', "м")),
            ComposesAccents => as_text(|text| text.replace("e\u{301}", "é")),
            MendsUtf8 => each(&|string| String::from_utf8_lossy(string).into_owned().into()),
            EndsAtNul => each(&|string| string.iter().copied().take_while(|&byte| byte != 0).collect()),
            TrimsBlanks => each(&|string| string.trim_ascii_end().into()),
            ForgetsToEscape => each(&|string| string.iter().copied().filter(|&byte| byte != 0x1b).collect()),
            ParsesNumbers => {
                let number = |string| Some(str::from_utf8(string).ok()?.parse::<u64>().ok()?.to_string().into());
                strings.iter().map(number).collect()
            }
            ComparesSixteenBytes => {
                Some(merged(strings, |it| [&it[..it.len().min(16)], &it.len().to_le_bytes()].concat()))
            }
            CountsLengthsInTwoBytes => each(&|string| string[..string.len() % (1 << 16)].into()),
            CountsABlocksBytesInTwo => {
                let mut stored = each(&<[u8]>::to_vec).filter(|_| strings.iter().all(|string| string.len() < 256))?;
                for block in stored.chunks_mut(1024) {
                    let mut end = 0;
                    for string in block {
                        end += string.len();
                        string.truncate(if end < 1 << 16 { usize::MAX } else { 0 });
                    }
                }
                Some(stored)
            }
            CountsSharedBytesInOne => {
                let shared = |row: usize| strings.get(row).iter().zip(strings.get(row - 1)).take_while(|(a, b)| a == b);
                let lost = |row: usize| if row == 0 { 0 } else { shared(row).count() / 256 * 256 };
                Some((0..strings.len()).map(|row| strings.get(row)[lost(row)..].into()).collect())
            }
            CountsEntriesInTwoBytes => {
                let (mut codes, mut entries) = (HashMap::new(), Vec::new());
                let entry = |string| {
                    let code = *codes.entry(string).or_insert_with(|| (entries.len() as u16, entries.push(string)).0);
                    <[u8]>::to_vec(entries[usize::from(code)])
                };
                Some(strings.iter().map(entry).collect())
            }
            UnwrapsTheFirstByte => each(&|string| [&[*string.first().unwrap()], &string[1..]].concat()),
            _ => each(&<[u8]>::to_vec),
        }
    }
}

impl Codec for Flaw {
    fn name(&self) -> &str {
        "test.flawed"
    }

    fn estimate_strings(&self, strings: &Strings<'_>, _: &Selector<'_>) -> Option<f64> {
        Some((strings.bytes().len() + strings.len()) as f64)
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        out.byte(1);
        for string in self.stored(strings)? {
            out.varint(string.len() as u64);
            out.bytes(&string);
        }
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        if node.byte()? == 0 && *self == HangsOnAZero {
            std::thread::sleep(Duration::MAX);
        }
        let places = (0..len).map(|_| node.count(usize::MAX).and_then(|len| node.take(len))).collect::<Result<_>>()?;
        Ok(Box::new(Decoder { flaw: *self, places }))
    }
}

struct Decoder {
    flaw: Flaw,
    places: Vec<Range<usize>>,
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        if self.flaw == ClearsItsOutput {
            out.clear();
        }
        self.places[start..start + count].iter().try_for_each(|place| out.push(&bytes[place.clone()]))
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        let mut rows = rows.to_vec();
        if self.flaw == GathersEachRowOnce {
            rows.dedup();
        }
        rows.into_iter().try_for_each(|row| self.decode(bytes, row as usize, 1, out))
    }

    fn set(&self, bytes: &mut [u8], row: usize, string: &[u8]) -> bool {
        let old = &mut bytes[self.places[row].clone()];
        let fits = string.len() == old.len() || (self.flaw == SetsShorterStrings && string.len() < old.len());
        if fits {
            old[..string.len()].copy_from_slice(string);
        }
        fits
    }

    fn test(&self, bytes: &[u8], rows: Range<usize>, test: &StringTest<'_>) -> Result<Option<Answer>> {
        let mut passed = vec![0; rows.len().div_ceil(64)];
        for (index, place) in self.places[rows].iter().enumerate() {
            let string = &bytes[place.clone()];
            if test.passes(string) || (self.flaw == TestsWithoutCase && test.passes(&string.to_ascii_lowercase())) {
                fill_bits(&mut passed, index..index + 1);
            }
        }
        Ok(Some(Answer::new(passed)))
    }
}

#[test]
fn without_a_flaw_it_passes() {
    check(Sound).unwrap();
}

#[test]
fn text_that_changes_is_caught() {
    assert_caught(FoldsCase, "decode", &["at row 1", "other strings", "differs from byte"]);
    assert_caught(FoldsCyrillicCase, "decode", &["expected \"М", "found \"м"]);
    assert_caught(ComposesAccents, "decode", &["e\\u{301}", "é"]);
    assert_caught(MendsUtf8, "decode", &["expected b\"\\x", "\u{fffd}"]);
    assert_caught(EndsAtNul, "decode", &["expected \"\\0\", found \"\""]);
    assert_caught(TrimsBlanks, "decode", &["found \"\""]);
    assert_caught(ForgetsToEscape, "decode", &["\\u{1b}"]);
    assert_caught(ParsesNumbers, "decode", &["expected \"0"]);
    assert_caught(ComparesSixteenBytes, "decode", &["at row 1"]);
    assert_caught(UnwrapsTheFirstByte, "encode", &["panicked at", "Sample::strings([\"\"])"]);
}

#[test]
fn flaws_of_long_text_are_caught() {
    assert_caught(CountsLengthsInTwoBytes, "decode", &["the start of 65536 bytes"]);
    assert_caught(CountsABlocksBytesInTwo, "decode", &["found \"\""]);
    assert_caught(CountsSharedBytesInOne, "decode", &["the start of 256 bytes", "strings that share"]);
    assert_caught(CountsEntriesInTwoBytes, "decode", &["at row 65536"]);
}

#[test]
fn flaws_of_reading_and_setting_are_caught() {
    assert_caught(ClearsItsOutput, "decode", &["changed the strings that its output held"]);
    assert_caught(GathersEachRowOnce, "gather", &["wrong number of rows"]);
    assert_caught(SetsShorterStrings, "set", &["setting row"]);
    assert_caught(TestsWithoutCase, "test", &["is expected to fail, and passes"]);
}

#[test]
fn a_hang_on_damaged_bytes_is_reported() {
    let message = check(HangsOnAZero).unwrap_err().to_string();
    assert!(message.contains("did not end") && message.contains("byte 0 set to 0x00"), "{message}");
}
