//! What a commit says of itself.
//!
//! A stamp is stored as the removal of a key of the metadata that no store has. The commit's hash covers it, and the
//! first release passes over it, so that it moves no file to a newer format.

use std::time::{Duration, SystemTime};

use super::Op;

/// The number, time, summary and message of a version.
#[derive(Debug, Clone, Default)]
pub struct Stamp {
    pub version: u64,
    /// How many versions back the last change of data lies: 0 if this one is such a change.
    pub since_change: u64,
    /// Since 1970, or 0 if the commit had no stamp.
    pub millis: u64,
    /// One line.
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
            let mut fields = key.strip_prefix('\0')?.splitn(4, ' ');
            let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
            let (version, since_change, millis) = (number()?, number()?, number()?);
            let texts = fields.next().unwrap_or_default();
            let (summary, message) = texts.split_once('\n').unwrap_or((texts, ""));
            Some(Self { version, since_change, millis, summary: summary.to_owned(), message: message.to_owned() })
        };
        parse().unwrap_or(Self { version, ..Self::default() })
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        let Self { version, since_change, millis, summary, message } = self;
        let key = format!("\0{version:x} {since_change:x} {millis:x} {summary}\n{message}");
        Op::RemoveMetadata(if message.is_empty() { key.trim_end_matches([' ', '\n']) } else { &key }).write(out);
    }

    pub fn time(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(self.millis)).filter(|_| self.millis > 0)
    }
}
