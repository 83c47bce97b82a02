//! The strings that the suite tries: kinds of text, awkward strings, and near misses.

use super::item::{Family, Maker};
use super::shapes::{Dice, sample_strings, sample_words};
use crate::Hint;

/// A message shows this many bytes of a string.
const SHOWN_BYTES: usize = 80;

const WORDS: [&str; 16] = [
    "north", "North", "NORTH", "river", "River", "iPhone", "McLeod", "mcleod", "the", "The", "of", "a", "A", "I", "i",
    "station",
];
/// With letters whose case has no simple pair, two forms of one accent, and characters of each length.
const WORDS_OF_THE_WORLD: [&str; 24] = [
    "Straße",
    "STRASSE",
    "İzmir",
    "ırmak",
    "caf\u{e9}",
    "cafe\u{301}",
    "CAFÉ",
    "Ελλάς",
    "ΕΛΛΆΣ",
    "Москва",
    "москва",
    "Երևան",
    "ירושלים",
    "القاهرة",
    "दिल्ली",
    "กรุงเทพ",
    "東京",
    "とうきょう",
    "서울",
    "ＡＢＣ１２３",
    "ﬁn",
    "🙂",
    "👩\u{200d}🔬",
    "𝔘𝔫𝔦",
];
const HEX: &str = "0123456789abcdef";
const UPPER_HEX: &str = "0123456789ABCDEF";
const DIGITS: &str = "0123456789";
const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const BASE64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// As a Rust literal, cut short if it is long.
pub(super) fn show(string: &[u8]) -> String {
    match str::from_utf8(string) {
        Ok(text) => format!("{:?}{}", &text[..text.floor_char_boundary(SHOWN_BYTES)], what_is_cut(string)),
        Err(_) => byte_literal(string),
    }
}

pub(super) fn byte_literal(string: &[u8]) -> String {
    format!("b\"{}\"{}", string[..string.len().min(SHOWN_BYTES)].escape_ascii(), what_is_cut(string))
}

fn what_is_cut(string: &[u8]) -> String {
    if string.len() > SHOWN_BYTES { format!(" /* the start of {} bytes */", string.len()) } else { String::new() }
}

fn spelled(alphabet: &str, len: usize, dice: &mut Dice) -> String {
    (0..len).map(|_| char::from(dice.pick(alphabet.as_bytes()))).collect()
}

fn uuid(alphabet: &str, dice: &mut Dice) -> String {
    [8, 4, 4, 4, 12].map(|len| spelled(alphabet, len, dice)).join("-")
}

fn date(dice: &mut Dice) -> String {
    format!("{}-{:02}-{:02}", 1960 + dice.below(80), 1 + dice.below(12), 1 + dice.below(28))
}

fn time(dice: &mut Dice) -> String {
    format!("{:02}:{:02}:{:02}", dice.below(24), dice.below(60), dice.below(60))
}

fn phrase(words: &[&str], dice: &mut Dice) -> String {
    Vec::from_iter((0..=dice.below(3)).map(|_| dice.pick(words))).join(" ")
}

pub(super) fn families() -> Vec<Family<Vec<u8>>> {
    let kinds: [(&str, Maker<String>); 27] = [
        ("names in mixed case", |row, dice| format!("{} {}", dice.pick(&WORDS), row * 7919 % 100_003)),
        ("a few words in mixed case", |_, dice| dice.pick(&WORDS).into()),
        ("phrases in many scripts", |_, dice| phrase(&WORDS_OF_THE_WORLD, dice)),
        ("one string", |_, _| "Same".into()),
        ("mostly empty strings", |_, dice| if dice.below(5) == 0 { phrase(&WORDS, dice) } else { String::new() }),
        ("truth values", |_, dice| dice.pick(&["true", "false"]).into()),
        ("lower-case words", |_, dice| spelled(LOWER, 1 + dice.below(12), dice)),
        ("codes of three capitals", |_, dice| spelled(UPPER, 3, dice)),
        ("DNA", |_, dice| spelled("ACGT", 1 + dice.below(40), dice)),
        ("base64", |_, dice| spelled(BASE64, 24, dice)),
        ("hex digits of any number", |_, dice| spelled(HEX, 2 + 2 * dice.below(8), dice)),
        ("32 upper-case hex digits", |_, dice| spelled(UPPER_HEX, 32, dice)),
        ("UUIDs", |_, dice| uuid(HEX, dice)),
        ("upper-case UUIDs", |_, dice| uuid(UPPER_HEX, dice)),
        ("MAC addresses", |_, dice| [2; 6].map(|len| spelled(HEX, len, dice)).join(":")),
        ("IPv4 addresses", |_, dice| [0; 4].map(|_| dice.below(256).to_string()).join(".")),
        ("whole numbers", |_, dice| (dice.roll() >> (34 + dice.below(30))).to_string()),
        ("signed numbers", |_, dice| (dice.roll() as i64 >> 44).to_string()),
        ("five digits", |_, dice| spelled(DIGITS, 5, dice)),
        ("prices", |_, dice| format!("{}.{}{}", dice.below(1000), dice.below(10), 1 + dice.below(9))),
        ("dates", |_, dice| date(dice)),
        ("times", |_, dice| time(dice)),
        ("timestamps", |_, dice| format!("{}T{}Z", date(dice), time(dice))),
        ("ascending keys", |row, _| format!("key-{:08}", 3 * row)),
        ("mail addresses", |_, dice| format!("{}@{}.example", spelled(LOWER, 6, dice), dice.pick(&WORDS))),
        ("JSON", |row, dice| format!("{{\"id\": {row}, \"to\": \"{}\"}}", dice.pick(&WORDS))),
        ("text with blanks and NULs", |_, dice| spelled("ab \t\r\n\0", dice.below(8), dice)),
    ];
    let text = |(name, make): (&str, Maker<String>)| {
        Family::new(name, Hint::Integer, move |row, dice| make(row, dice).into_bytes())
    };
    let mut all = Vec::from_iter(kinds.map(text));
    for len in [8, 16, 24, 32, 40, 64] {
        let make = move |_, dice: &mut Dice| spelled(HEX, len, dice).into_bytes();
        all.push(Family::new(&format!("{len} hex digits"), Hint::Integer, make));
    }
    let bytes = |_, dice: &mut Dice| [dice.roll().to_le_bytes(), dice.roll().to_le_bytes()].concat();
    all.push(Family::new("any 16 bytes", Hint::Integer, bytes));
    all.extend((0..4).map(|style| Family {
        name: format!("sample_strings of style {style}"),
        hint: Hint::Integer,
        rows: Box::new(move |len| sample_strings(&sample_words(2, len, style).0, style)),
    }));
    let sentence =
        |_, dice: &mut Dice| Vec::from_iter((0..10 + dice.below(20)).map(|_| dice.pick(&WORDS))).join(" ").into();
    all.push(Family::new("sentences", Hint::Integer, sentence));
    all
}

pub(super) fn edges() -> Vec<Vec<u8>> {
    let text = [
        "",
        " ",
        "\0",
        "\0\0",
        "\n",
        "\r\n",
        ",",
        "\"",
        "\\",
        "\x7f",
        "\u{80}",
        "ÿ",
        "\u{feff}a",
        "\u{fffd}",
        "\u{10ffff}",
        "0",
        "00",
        "-0",
        "+1",
        "1.0",
        "1.50",
        ".5",
        "1e3",
        "0x1F",
        "NaN",
        "null",
        "True",
        "4294967296",
        "-9223372036854775808",
        "9223372036854775808",
        "18446744073709551615",
        "18446744073709551616",
        "0000-00-00",
        "2023-02-29",
        "23:59:60",
        "256.0.0.1",
        "01.2.3.4",
    ];
    // Cut, overlong and a surrogate: none is UTF-8.
    let bytes: [&[u8]; 5] = [b"\xff", b"\xff\xff\xff\xff\xff\xff\xff\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80"];
    text.into_iter().chain(WORDS_OF_THE_WORLD).map(str::as_bytes).chain(bytes).map(<[u8]>::to_vec).collect()
}

/// `string` with `bytes` from `at` on, which lengthen it if they pass its end.
pub(super) fn overwritten(string: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    [&string[..at], bytes, string.get(at + bytes.len()..).unwrap_or_default()].concat()
}

/// As many for any string, each made in the same way.
pub(super) fn variants(string: &[u8]) -> Vec<Vec<u8>> {
    let (middle, last) = (string.len() / 2, string.len().saturating_sub(1));
    let replaced = |is_replaced: fn(&u8) -> bool, by: u8| {
        Vec::from_iter(string.iter().map(|byte| if is_replaced(byte) { by } else { *byte }))
    };
    let nudged = |at: usize| overwritten(string, at, &[string.get(at).map_or(b'a', |byte| byte ^ 1)]);
    let letter = string.iter().position(u8::is_ascii_alphabetic);
    let after_mark = string.iter().rposition(u8::is_ascii_punctuation).map_or(0, |at| at + 1);
    let mut all = vec![
        string.to_vec(),
        Vec::new(),
        string.to_ascii_uppercase(),
        string.to_ascii_lowercase(),
        String::from_utf8_lossy(string).to_uppercase().into_bytes(),
        letter.map_or_else(|| overwritten(string, middle, b"A"), |at| overwritten(string, at, &[string[at] ^ 0x20])),
        nudged(middle),
        nudged(last),
        string[..last].to_vec(),
        string.iter().rev().copied().collect(),
        string.repeat(2),
        replaced(u8::is_ascii_alphanumeric, b'0'),
        replaced(u8::is_ascii_digit, b'9'),
        replaced(u8::is_ascii_alphanumeric, b'f'),
        replaced(u8::is_ascii_punctuation, b'_'),
        [&string[..after_mark], b"0", &string[after_mark..]].concat(),
        overwritten(string, middle.saturating_sub(1), "é".as_bytes()),
        overwritten(string, middle, b"\0"),
        overwritten(string, middle, b"\xff"),
        overwritten(string, last, b"0"),
        overwritten(string, last, b"\0"),
    ];
    all.extend([b"0", b"+", b"-"].map(|start| overwritten(string, 0, start)));
    all.extend([b"0", b"+", b" "].map(|start| [start, string].concat()));
    all.extend([b"0", b" ", b"\0", b"\n"].map(|end| [string, end].concat()));
    all
}

/// Each edge by itself, and lengths, shared starts and repeats around what one, two and three bytes can count.
pub(super) fn limits() -> Vec<(String, Vec<Vec<u8>>)> {
    let mut all = Vec::from_iter(edges().into_iter().map(|edge| ("an awkward string".to_owned(), vec![edge])));
    all.push(("awkward strings".into(), edges()));
    all.push(("empty strings".into(), vec![Vec::new(); 70]));
    all.push(("each byte".into(), (0..=u8::MAX).map(|byte| vec![byte]).collect()));
    all.push(("every byte".into(), vec![(0..=u8::MAX).collect(), (0..=u8::MAX).rev().collect(), Vec::new()]));
    let mut dice = Dice(0);
    for (name, alphabet) in [("letters", LOWER), ("digits", DIGITS), ("one letter", "A")] {
        let lengths = (0..70).map(|len| spelled(alphabet, len, &mut dice).into_bytes());
        all.push((format!("strings of {name}, in each short length"), lengths.collect()));
        for len in [127, 128, 254, 255, 256, 257, 16_384, 65_535, 65_536, 70_000] {
            let long = spelled(alphabet, len, &mut dice).into_bytes();
            all.push((format!("a string of {len} bytes of {name}"), vec![long[..2].to_vec(), long.clone()]));
            let sharing = vec![long.clone(), [&long, &long[..1]].concat(), [&long, &long[..2]].concat(), long];
            all.push((format!("strings that share {len} bytes of {name}"), sharing));
        }
    }
    all.push(("a string of 2 MiB".into(), vec![b"a".to_vec(), b"abc ".repeat((1 << 19) + 1), b"b".to_vec()]));
    all
}
