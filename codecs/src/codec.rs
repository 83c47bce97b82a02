//! The interface that every codec implements.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Parser, Result, Selector, StringDecoder, Strings, Traits, WordDecoder, Words, Writer};

/// Which codecs the selector may use, and how it weighs size against speed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preset {
    /// Scans near the speed of a copy, and point reads in nanoseconds.
    #[default]
    Fast,
    /// The fewest bytes. A point read decodes one page.
    Small,
}

impl fmt::Display for Preset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fast => "fast",
            Self::Small => "small",
        })
    }
}

impl FromStr for Preset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "fast" => Ok(Self::Fast),
            "small" => Ok(Self::Small),
            _ => Err(Error::Registry(format!("no preset named {name:?}: use \"fast\" or \"small\""))),
        }
    }
}

/// One way to store [`Words`], [`Strings`] or both.
///
/// Implement `encode_words` and `open_words`, or the same pair for strings; the rest has correct defaults. Encoding
/// must be a pure function of its input, decoding must give back every bit, and no bytes may make either panic.
/// [`conformance::check`](crate::conformance::check) tests all three. A codec is never given an empty input.
pub trait Codec: Send + Sync + 'static {
    /// The name under which chunks store this codec. It must never change. That of a codec from outside this crate has
    /// a dot in it, as in `maker.codec`, so that no later built-in can take it.
    fn name(&self) -> &str;

    /// What other codecs may know of this one when they steer their children. It is asked once.
    fn traits(&self) -> Traits {
        Traits::NONE
    }

    /// Whether the selector may pick this codec under `preset`.
    fn suits(&self, _preset: Preset) -> bool {
        true
    }

    /// Roughly what decoding one value costs, children apart. A slower codec must save more bytes to win.
    fn decode_nanos(&self) -> f64 {
        0.5
    }

    /// The bytes that `encode_words` would write, or `None` if it is not worth trying.
    ///
    /// The default encodes a sample and scales the result.
    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        let mut trial = Writer::new(*selector);
        self.encode_words(&selector.words(words.sample(), words.hint()), &mut trial)?;
        Some(trial.len() as f64 * words.sample_scale())
    }

    /// Writes the node, or returns `None` if this codec cannot hold the words.
    fn encode_words(&self, _words: &Words<'_>, _out: &mut Writer<'_>) -> Option<()> {
        None
    }

    /// Reads what `encode_words` wrote for `len` words, and checks it.
    fn open_words(&self, _node: &mut Parser<'_>, _len: usize) -> Result<Box<dyn WordDecoder>> {
        Err(Error::Corrupt("a codec for strings stands where numbers belong"))
    }

    /// The bytes that `encode_strings` would write, or `None` if it is not worth trying.
    ///
    /// The default encodes a sample and scales the result.
    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        let mut trial = Writer::new(*selector);
        let sample = strings.sample();
        self.encode_strings(&sample, &mut trial)?;
        Some(trial.len() as f64 * strings.len() as f64 / sample.len() as f64)
    }

    /// Writes the node, or returns `None` if this codec cannot hold the strings.
    fn encode_strings(&self, _strings: &Strings<'_>, _out: &mut Writer<'_>) -> Option<()> {
        None
    }

    /// Reads what `encode_strings` wrote for `len` strings, and checks it.
    fn open_strings(&self, _node: &mut Parser<'_>, _len: usize) -> Result<Box<dyn StringDecoder>> {
        Err(Error::Corrupt("a codec for numbers stands where strings belong"))
    }
}
