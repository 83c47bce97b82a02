//! The words that stand for NA and for booleans.

const NA_WORDS: [&str; 17] = [
    "na", "n/a", "n.a.", "#n/a", "<na>", "nat", "null", "(null)", "none", "nil", "missing", r"\n", "?", ".", "-", "--",
    "\u{2014}",
];

/// As spreadsheets save them in English, German, French, Spanish, Portuguese, Italian and Dutch.
const TRUE_WORDS: [&str; 7] = ["TRUE", "WAHR", "VRAI", "VERDADERO", "VERDADEIRO", "VERO", "WAAR"];
const FALSE_WORDS: [&str; 5] = ["FALSE", "FALSCH", "FAUX", "FALSO", "ONWAAR"];

/// Whether this is a usual way to write that a number or a date is missing.
pub(crate) fn is_na_word(word: &str) -> bool {
    !word.as_bytes().first().is_some_and(u8::is_ascii_digit) && NA_WORDS.iter().any(|na| word.eq_ignore_ascii_case(na))
}

/// A float where the column holds numbers, and NA where it holds dates, times or booleans.
pub(crate) fn is_nan(word: &str) -> bool {
    word.eq_ignore_ascii_case("nan")
}

pub(super) fn boolean(word: &str) -> Option<bool> {
    let among = |words: &[&str]| word.eq_ignore_ascii_case(words[0]) || words.contains(&word);
    if among(&TRUE_WORDS) { Some(true) } else { among(&FALSE_WORDS).then_some(false) }
}
