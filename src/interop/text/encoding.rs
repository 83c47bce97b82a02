//! From the bytes of a file to UTF-8, without replacing any of them unnoticed.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::source::{Stream, peek};
use crate::types::text::excerpt;
use crate::{Error, Result};

/// A byte that UTF-8 never has.
pub(super) const NOT_UTF8: u8 = 0xff;

/// How the bytes of a stream stand for characters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Charset {
    /// Nothing but ASCII has been seen, so it may turn out to be either of the others.
    Ascii,
    /// The stream is UTF-8, and the file is in the given encoding.
    From(&'static Encoding),
    /// Windows-1252, for want of being UTF-8.
    Western,
}

/// Heeds the caller's label or a byte-order mark, and gives a stream in which ASCII is ASCII.
pub(super) fn transcode(stream: Stream, label: Option<&str>) -> Result<(Stream, Charset)> {
    let (start, mut stream) = peek(stream)?;
    let named = label.map(encoding_named).transpose()?;
    if start.starts_with(&[0xff, 0xfe, 0, 0]) || start.starts_with(&[0, 0, 0xfe, 0xff]) {
        return Err(Error::unsupported("the text is UTF-32; save it as UTF-8"));
    }
    let marked = Encoding::for_bom(&start);
    stream.read_exact(&mut [0; 3][..marked.map_or(0, |(_, len)| len)])?;
    Ok(match marked.map(|(encoding, _)| encoding).or(named).or_else(|| unmarked_utf16(&start)) {
        None => (stream, Charset::Ascii),
        Some(encoding) if encoding == UTF_8 => (stream, Charset::From(UTF_8)),
        Some(encoding) => {
            let decoder = Some(encoding.new_decoder_without_bom_handling());
            let decoding = Decoding { input: BufReader::new(stream), decoder, ready: Cursor::default() };
            (Box::new(decoding), Charset::From(encoding))
        }
    })
}

pub(super) fn encoding_named(label: &str) -> Result<&'static Encoding> {
    let named = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    let spellings = [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")];
    spellings.iter().find_map(|label| named(label)).ok_or_else(|| {
        Error::invalid(format_args!(
            "{} is no encoding; try utf-8, utf-16le, windows-1252 or shift_jis",
            excerpt(label)
        ))
    })
}

/// In UTF-16, every other byte of an ASCII character is zero.
fn unmarked_utf16(start: &[u8]) -> Option<&'static Encoding> {
    let zeros = |skip| start.iter().skip(skip).step_by(2).filter(|&&byte| byte == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    let mostly = |many: usize, few: usize| many >= 2 && many * 3 > start.len() && few * 8 < many;
    if mostly(odd, even) { Some(UTF_16LE) } else { mostly(even, odd).then_some(UTF_16BE) }
}

impl Charset {
    /// Makes up its mind at the first bytes that are not ASCII.
    pub(super) fn learn(&mut self, bytes: &[u8]) {
        if *self == Self::Ascii && !bytes.is_ascii() {
            *self = if looks_western(bytes) { Self::Western } else { Self::From(UTF_8) };
        }
    }

    /// The file's encoding.
    pub(super) fn encoding(self) -> &'static Encoding {
        match self {
            Self::Ascii => UTF_8,
            Self::From(encoding) => encoding,
            Self::Western => WINDOWS_1252,
        }
    }

    /// The text, and the places in it where something could not be decoded.
    pub(super) fn decode(self, bytes: &[u8]) -> (Cow<'_, str>, Vec<usize>) {
        match simdutf8::basic::from_utf8(bytes) {
            // UTF-8 in a file that began as Windows-1252.
            Ok(text) if self == Self::Western => {
                (text.into(), text.match_indices(|c: char| !c.is_ascii()).map(|(at, _)| at).collect())
            }
            Ok(text) => (text.into(), Vec::new()),
            Err(_) if self == Self::Western => (WINDOWS_1252.decode_without_bom_handling(bytes).0, Vec::new()),
            Err(_) => {
                let (mut text, mut damaged) = (String::with_capacity(bytes.len()), Vec::new());
                for chunk in bytes.utf8_chunks() {
                    text.push_str(chunk.valid());
                    if !chunk.invalid().is_empty() {
                        damaged.push(text.len());
                        text.push('?');
                    }
                }
                (text.into(), damaged)
            }
        }
    }
}

/// Whether this is more likely Windows-1252 than damaged UTF-8, another script or no text at all. Western languages
/// have an accent here and there, where other scripts have whole words of bytes above 127.
fn looks_western(bytes: &[u8]) -> bool {
    if simdutf8::basic::from_utf8(bytes).is_ok() || bytes.contains(&0) {
        return false;
    }
    let (mut western, mut other) = (0, 0);
    for run in bytes.split(u8::is_ascii).filter(|run| !run.is_empty()) {
        if str::from_utf8(run).is_ok() {
            other += 8;
        } else if run.len() > 3 {
            other += run.len();
        } else {
            western += 1;
        }
    }
    western > other
}

/// Decodes as it is read. A malformed sequence becomes [`NOT_UTF8`], to be reported with its line.
struct Decoding {
    input: BufReader<Stream>,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    ready: Cursor<Vec<u8>>,
}

impl Read for Decoding {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let input = self.input.fill_buf()?;
            let is_last = input.is_empty();
            let mut decoded = vec![0; input.len() * 3 + 16];
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(input, &mut decoded, is_last);
            self.input.consume(read);
            decoded.truncate(written);
            match result {
                DecoderResult::Malformed(..) => decoded.push(NOT_UTF8),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
            self.ready = Cursor::new(decoded);
        }
        self.ready.read(out)
    }
}
