//! What a commit says of itself.
//!
//! A stamp is stored as the removal of a key of the metadata that no store has. The commit's hash covers it, and the
//! first release passes over it, so that it moves no file to a newer format.

use std::time::{Duration, SystemTime};

use super::Op;

/// A stored summary has the control character 16 + n for the nth of these.
const PHRASES: [&str; 16] = [
    "add ", "delete ", "set ", "drop ", "rename ", "cast ", "change ", "create", "restore ", "version ", " row",
    " cell", " column", "tensors", "the ", "metadata",
];

fn phrase_mark(nth: usize) -> char {
    char::from(16 + nth as u8)
}

/// Six bits to a character, the lowest first, since a key is text.
fn put_number(out: &mut String, mut number: u64) {
    while number >= 64 {
        out.push(char::from(64 + (number % 64) as u8));
        number /= 64;
    }
    out.push(char::from(number as u8));
}

fn take_number(input: &mut &str) -> Option<u64> {
    let (digits, rest) = input.split_at_checked(1 + input.bytes().position(|byte| byte < 64)?)?;
    *input = rest;
    digits.bytes().rev().try_fold(0u64, |number, digit| Some(number.checked_mul(64)? + u64::from(digit % 64)))
}

/// The number, time, summary and message of a version.
#[derive(Debug, Clone, Default)]
pub struct Stamp {
    pub version: u64,
    /// How many versions back the last change of data lies: 0 if this one is such a change.
    pub since_change: u64,
    /// Since 1970, or 0 if the commit had no stamp.
    pub millis: u64,
    /// Without control characters.
    pub summary: String,
    pub message: String,
}

/// The time as a stamp holds it.
pub fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

impl Stamp {
    /// The key that a record starts by removing, or an empty one.
    pub fn key_of(mut ops: &[u8]) -> &str {
        Op::take_removed_key(&mut ops).unwrap_or_default()
    }

    /// The stamp in such a key. A commit without one is taken to be a change of data, with the given number.
    pub fn parse(key: &str, version: u64) -> Self {
        let parse = || {
            let texts = &mut key.strip_prefix('\0')?;
            let (version, since_change, millis) = (take_number(texts)?, take_number(texts)?, take_number(texts)?);
            let (marked, message) = texts.split_once('\n').unwrap_or((texts, ""));
            let mut summary = String::new();
            for char in marked.chars() {
                match PHRASES.get((char as usize).wrapping_sub(phrase_mark(0) as usize)) {
                    Some(phrase) => summary.push_str(phrase),
                    None => summary.push(char),
                }
            }
            Some(Self { version, since_change, millis, summary, message: message.to_owned() })
        };
        parse().unwrap_or(Self { version, ..Self::default() })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let (mut key, mut summary) = (String::from('\0'), self.summary.as_str());
        [self.version, self.since_change, self.millis].into_iter().for_each(|number| put_number(&mut key, number));
        while let Some(first) = summary.chars().next() {
            let phrase = PHRASES.iter().position(|phrase| summary.starts_with(phrase));
            key.push(phrase.map_or(first, phrase_mark));
            summary = &summary[phrase.map_or(first.len_utf8(), |nth| PHRASES[nth].len())..];
        }
        if !self.message.is_empty() {
            key.extend(["\n", &self.message]);
        }
        Op::RemoveMetadata(&key).write(out);
    }

    pub fn time(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.millis)).filter(|_| self.millis > 0)
    }
}
