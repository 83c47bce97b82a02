//! SQL's `like` patterns, matched in time that is linear in the text.
//!
//! The `%`s cut a pattern into parts of a fixed number of characters. The first part must start the text and the last
//! must end it. For those between, the leftmost match is always as good as any, so nothing is tried twice.

use std::collections::BTreeMap;

use memchr::memmem::Finder;

use crate::limits::MAX_LIKE_PART_CHARS;
use crate::types::text::excerpt;
use crate::{Error, Result};

/// A pattern as the caller wrote it.
#[derive(Debug, Clone)]
pub(super) struct Like {
    pub(super) pattern: String,
    pub(super) escape: Option<char>,
    pub(super) ignores_case: bool,
}

/// Characters to match, with `None` for `_`.
type Stretch = Vec<Option<char>>;

/// A pattern that is ready to match.
pub(in crate::frame) struct Pattern {
    first: Stretch,
    middle: Vec<Searcher>,
    /// Absent if there is no `%`.
    last: Option<Stretch>,
    ignores_case: bool,
}

/// What a pattern says of the start of the text.
pub(super) enum Prefix {
    /// The text is exactly this.
    Whole(String),
    /// Any text that starts with this matches.
    Sufficient(String),
    /// Only text that starts with this can match. It may be empty.
    Necessary(String),
}

impl Pattern {
    pub(super) fn new(like: &Like) -> Result<Self> {
        // Where no letter occurs, case cannot matter.
        let ignores_case = like.ignores_case && like.pattern.chars().any(|c| c.is_ascii_alphabetic() || !c.is_ascii());
        let literal = |c: char| Some(if ignores_case { fold_case(c) } else { c });
        let mut parts = Vec::new();
        let mut part = Stretch::new();
        let mut chars = like.pattern.chars();
        while let Some(c) = chars.next() {
            match c {
                _ if Some(c) == like.escape => {
                    let dangling =
                        || Error::parse(format!("the pattern {} ends in its escape", excerpt(&like.pattern)));
                    part.push(literal(chars.next().ok_or_else(dangling)?));
                }
                '%' => parts.push(std::mem::take(&mut part)),
                '_' => part.push(None),
                _ => part.push(literal(c)),
            }
        }
        if parts.is_empty() {
            return Ok(Self { first: part, middle: Vec::new(), last: None, ignores_case });
        }
        let first = parts.remove(0);
        let middle = parts.iter().filter(|part| !part.is_empty()).map(Searcher::new).collect::<Result<_>>()?;
        Ok(Self { first, middle, last: Some(part), ignores_case })
    }

    pub(super) fn prefix(&self) -> Prefix {
        if self.ignores_case {
            return Prefix::Necessary(String::new());
        }
        let prefix = self.first.iter().map_while(|c| *c).collect();
        match &self.last {
            _ if self.first.contains(&None) => Prefix::Necessary(prefix),
            None => Prefix::Whole(prefix),
            Some(last) if last.is_empty() && self.middle.is_empty() => Prefix::Sufficient(prefix),
            Some(_) => Prefix::Necessary(prefix),
        }
    }

    /// Bytes that are not UTF-8, which can lie under an NA, match nothing.
    pub(in crate::frame) fn matches(&self, bytes: &[u8]) -> bool {
        let Ok(text) = simdutf8::basic::from_utf8(bytes) else { return false };
        if !self.ignores_case {
            self.fit(text).is_some()
        } else if text.is_ascii() {
            self.fit(&text.to_ascii_lowercase()).is_some()
        } else {
            self.fit(&text.chars().map(fold_case).collect::<String>()).is_some()
        }
    }

    fn fit(&self, text: &str) -> Option<()> {
        let fits =
            |wanted: &Option<char>, found: Option<char>| found.is_some() && (wanted.is_none() || *wanted == found);
        let mut chars = text.chars();
        if !self.first.iter().all(|wanted| fits(wanted, chars.next())) {
            return None;
        }
        let Some(last) = &self.last else { return chars.as_str().is_empty().then_some(()) };
        if !last.iter().rev().all(|wanted| fits(wanted, chars.next_back())) {
            return None;
        }
        let mut rest = chars.as_str();
        for searcher in &self.middle {
            rest = &rest[searcher.end_of_first_match(rest)?..];
        }
        Some(())
    }
}

/// One character for all the cases of a letter, such as `σ` for `Σ`, `σ` and `ς`. So `ß` is not `ss`.
fn fold_case(c: char) -> char {
    if c.is_ascii() {
        return c.to_ascii_lowercase();
    }
    let mut upper = c.to_uppercase();
    let upper = match (upper.next(), upper.next()) {
        // The dotless i shares its capital with another letter.
        (Some(upper), None) if c != 'ı' => upper,
        _ => c,
    };
    upper.to_lowercase().next().unwrap_or(c)
}

/// Finds a part that lies between two `%`s.
enum Searcher {
    Text(Box<Finder<'static>>),
    /// For a part with `_`, by the shift-and method. A mask has a bit for each place that a character can fill.
    Masks {
        len: usize,
        /// The places of `_`.
        of_any: Vec<u64>,
        /// Only the words that have a bit, by their number, so that all masks together are no longer than the part.
        of_char: BTreeMap<char, Vec<(usize, u64)>>,
    },
}

impl Searcher {
    fn new(part: &Stretch) -> Result<Self> {
        if let Some(text) = part.iter().copied().collect::<Option<String>>() {
            return Ok(Self::Text(Box::new(Finder::new(&text).into_owned())));
        }
        Error::check_limit("the length of a pattern's part with _", part.len(), MAX_LIKE_PART_CHARS)?;
        let mut of_any = vec![0; part.len().div_ceil(64)];
        let mut of_char = BTreeMap::<char, Vec<(usize, u64)>>::new();
        for (place, c) in part.iter().enumerate() {
            let (word, bit) = (place / 64, 1 << (place % 64));
            let Some(c) = c else {
                of_any[word] |= bit;
                continue;
            };
            let words = of_char.entry(*c).or_default();
            match words.last_mut() {
                Some((last, bits)) if *last == word => *bits |= bit,
                _ => words.push((word, bit)),
            }
        }
        Ok(Self::Masks { len: part.len(), of_any, of_char })
    }

    fn end_of_first_match(&self, text: &str) -> Option<usize> {
        let (len, of_any, of_char) = match self {
            Self::Text(finder) => return Some(finder.find(text.as_bytes())? + finder.needle().len()),
            Self::Masks { len, of_any, of_char } => (len, of_any, of_char),
        };
        // Bit `n` says that the last `n + 1` characters fit the start of the part.
        let mut fitting = vec![0u64; of_any.len()];
        for (at, c) in text.char_indices() {
            let mut carry = 1;
            let mut own = of_char.get(&c).into_iter().flatten().peekable();
            for (number, (word, any)) in fitting.iter_mut().zip(of_any).enumerate() {
                let mask = any | own.next_if(|(at, _)| *at == number).map_or(0, |(_, bits)| *bits);
                (*word, carry) = ((*word << 1 | carry) & mask, *word >> 63);
            }
            if fitting[(len - 1) / 64] >> ((len - 1) % 64) & 1 == 1 {
                return Some(at + c.len_utf8());
            }
        }
        None
    }
}
