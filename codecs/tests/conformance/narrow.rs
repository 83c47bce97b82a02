//! Codecs that take only one kind of input: they pass if they are right, and fail on the near misses that they let in.

use newchunk_codecs::conformance::{self, Sample};
use newchunk_codecs::{Codec, Parser, Registry, Result, StringBuf, StringDecoder, Strings, Writer};

use crate::{assert_caught, check};

/// A prefix and 32 hex digits, in 16 bytes.
#[derive(Debug, Clone, Copy)]
struct Hex {
    prefix: &'static str,
    /// Says which digits are taken, before they are parsed.
    takes: fn(&u8) -> bool,
}

const LOWER_CASE: fn(&u8) -> bool = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');

impl Codec for Hex {
    fn name(&self) -> &str {
        "test.hex"
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        for string in strings.iter() {
            let digits = string.strip_prefix(self.prefix.as_bytes())?;
            let digits = Some(digits).filter(|digits| digits.len() == 32 && digits.iter().all(self.takes))?;
            out.bytes(&u128::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?.to_le_bytes());
        }
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        Ok(Box::new(Digits { prefix: self.prefix, at: node.take(16 * len)?.start }))
    }
}

struct Digits {
    prefix: &'static str,
    at: usize,
}

impl StringDecoder for Digits {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let mut numbers = bytes[self.at..].as_chunks().0[start..start + count].iter().copied().map(u128::from_le_bytes);
        numbers.try_for_each(|number| out.push(format!("{}{number:032x}", self.prefix).as_bytes()))
    }
}

#[test]
fn a_right_codec_for_hex_digits_passes() {
    check(Hex { prefix: "", takes: LOWER_CASE }).unwrap();
}

#[test]
fn one_that_lets_in_capitals_or_a_sign_fails() {
    assert_caught(Hex { prefix: "", takes: u8::is_ascii_hexdigit }, "decode", &["upper-case hex digits"]);
    assert_caught(
        Hex { prefix: "", takes: |byte| !byte.is_ascii_uppercase() },
        "decode",
        &["expected \"+", "found \"0"],
    );
}

#[test]
fn an_authors_samples_are_tried_and_changed() {
    let run = |takes: fn(&u8) -> bool, samples: &[Sample]| {
        conformance::check_with(&Registry::default().with(Hex { prefix: "id:", takes }).unwrap(), "test.hex", samples)
    };
    let ids = Sample::strings((1..20u128).map(|n| format!("id:{:032x}", n.wrapping_mul(u128::MAX / 77))));
    let others = Sample::strings(["id:7"]);
    assert_eq!(run(LOWER_CASE, &[others.clone(), ids.clone()]), Ok(()));
    assert!(run(LOWER_CASE, &[]).unwrap_err().to_string().contains("declined every input"));
    assert!(run(LOWER_CASE, &[others]).unwrap_err().to_string().contains("declined every sample"));

    let failure = run(u8::is_ascii_hexdigit, &[ids]).unwrap_err();
    assert!(failure.to_string().contains("sample 0, with one value changed"), "{failure}");
}

#[test]
fn a_sample_of_long_strings_is_not_stretched_past_the_limits() {
    let long = Sample::strings(["abc".repeat(10_000)]);
    assert_eq!(conformance::check_with(&Registry::default(), "constant", &[long]), Ok(()));
}
