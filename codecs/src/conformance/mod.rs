//! The checks that every codec must pass, for use in its author's tests and fuzz targets.
//!
//! ```
//! use newchunk_codecs::{Registry, conformance};
//!
//! conformance::check(&Registry::default(), "sequence").unwrap();
//! ```
//!
//! A codec may decline any input. Whatever it accepts must:
//!
//! - be estimated without a panic, and be encoded to the same bytes every time;
//! - read back with every bit, wherever the node lies in its buffer: whole, by ranges, by rows, by lists of rows and
//!   at each narrow width, and on several threads at once;
//! - take a set exactly, or refuse it and change nothing;
//! - give the bounds, the answers to tests and the totals that its decoded values give;
//! - give an error or any values once its bytes are cut or altered, and neither panic nor hang.
//!
//! Everything is seeded, so a failure repeats, unless it is a race. The suite catches panics. To learn where they happen
//! it adds a panic hook, once, which passes every other panic on to the hook before it.

mod answers;
mod damage;
mod exam;
mod failure;
mod item;
mod numbers;
mod plan;
mod sample;
mod shapes;
mod shrink;
mod text;

pub use failure::Failure;
pub use sample::Sample;
pub use shapes::{sample_strings, sample_words};

use self::exam::{Depth, Subject};
use self::item::Input;
use self::sample::Values;
use crate::{Hint, Preset, Registry};

/// Runs the codec named `codec` over generated words and strings.
///
/// They are of about ninety kinds, from counters and prices to hex digits and prose in many scripts. Each kind that the
/// codec accepts is tried again with one value changed to something near it, or to an edge of its type. Those that suit
/// the codec best are tried in many lengths and orders, up to the longest chunk.
///
/// It is a failure if the codec declines them all: give it [samples of your own](check_with).
pub fn check(registry: &Registry, codec: &str) -> Result<(), Failure> {
    check_with(registry, codec, &[])
}

/// As [`check`], and first on `samples`, which are changed, stretched and reordered like the generated inputs.
///
/// The codec may decline some of the samples, but not all. One of long strings is stretched to fewer rows.
///
/// ```
/// use newchunk_codecs::Registry;
/// use newchunk_codecs::conformance::{self, Sample};
///
/// let plates = Sample::strings(["KA-01-HH-1234", "KA-05-MN-0042", "KA-51-AB-9999"]);
/// conformance::check_with(&Registry::default(), "prefix", &[plates]).unwrap();
/// ```
pub fn check_with(registry: &Registry, codec: &str, samples: &[Sample]) -> Result<(), Failure> {
    let subject = Subject::new(registry, codec, true)?;
    let (mut words, mut strings) = (Vec::new(), Vec::new());
    for (number, sample) in samples.iter().enumerate() {
        match &sample.0 {
            Values::Words(values, hint) => words.extend(plan::own(&subject, number, values, *hint)?),
            Values::Strings(values) => strings.extend(plan::own(&subject, number, values, Hint::Integer)?),
        }
    }
    if !samples.is_empty() && words.is_empty() && strings.is_empty() {
        return Err(Failure::untested(format!("{codec} declined every sample that was given, so none was tested")));
    }
    if plan::run(&subject, words)? | plan::run(&subject, strings)? {
        return Ok(());
    }
    Err(Failure::untested(format!(
        "{codec} declined every input, so nothing was tested: give `check_with` a sample of what it takes"
    )))
}

/// The same checks on words and strings cut from `input`: the body of a fuzz target.
pub fn check_input(registry: &Registry, codec: &str, input: &[u8]) -> Result<(), Failure> {
    let Some((&[form, separator], data)) = input.split_first_chunk().filter(|(_, data)| !data.is_empty()) else {
        return Ok(());
    };
    // A fuzzer has its own watch for hangs.
    let subject = Subject::new(registry, codec, false)?;
    let hint = numbers::HINTS[usize::from(form / 8) % numbers::HINTS.len()];
    let preset = if separator.is_multiple_of(3) { Preset::Small } else { Preset::Fast };
    let (origin, most) = (|| "the fuzzer's input".to_owned(), crate::limits::MAX_ROWS);

    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let words: Vec<u64> = data.chunks(usize::from(form % 8) + 1).take(most).map(word).collect();
    subject.judge(&Input { values: &words, hint, preset }, Depth::SomeDamage, &origin)?;
    let strings: Vec<Vec<u8>> = data.split(|&byte| byte == separator).take(most).map(<[u8]>::to_vec).collect();
    subject.judge(&Input { values: &strings, hint, preset }, Depth::SomeDamage, &origin).map(drop)
}
