//! Copying many short strings.

use super::accelerated;
use crate::error::ensure;
use crate::{Result, StringBuf};

/// Bytes that one copy moves, whatever the length of the string.
pub(crate) const SLACK: usize = 32;

/// Appends the entries of `dictionary` that `codes` name. A code past the end stands for the last entry.
pub(crate) fn gather_strings(dictionary: &StringBuf, codes: &[u64], out: &mut StringBuf) -> Result<()> {
    let (offsets, source) = (&dictionary.offsets[..], &dictionary.data[..]);
    ensure(offsets.len() > 1, "a dictionary is empty")?;
    let last = offsets.len() - 2;
    let span = |code: u64| {
        let code = code.min(last as u64) as usize;
        (offsets[code] as usize, (offsets[code + 1] - offsets[code]) as usize)
    };
    let (first_row, mut at) = (out.len(), out.data.len());
    let mut end = at;
    out.offsets.extend(codes.iter().map(|&code| {
        end += span(code).1;
        end as u32
    }));
    if let Err(error) = out.check_room(end - at) {
        out.offsets.truncate(first_row + 1);
        return Err(error);
    }
    out.data.resize(end + SLACK, 0);
    let target = &mut out.data[..];
    accelerated(
        #[inline(always)]
        || {
            for &code in codes {
                let (from, len) = span(code);
                copy_short(source, from, len, target, at);
                at += len;
            }
        },
    );
    out.data.truncate(end);
    Ok(())
}

/// Copies `len` bytes, and may overwrite up to 32 from `at`, for which `target` must have room.
#[inline(always)]
pub(crate) fn copy_short(source: &[u8], from: usize, len: usize, target: &mut [u8], at: usize) {
    match source.get(from..from + SLACK) {
        Some(wide) if len <= SLACK => target[at..at + SLACK].copy_from_slice(wide),
        _ => target[at..at + len].copy_from_slice(&source[from..from + len]),
    }
}

/// As [`copy_short`], from earlier in the same buffer.
#[inline(always)]
pub(crate) fn copy_within_short(data: &mut [u8], from: usize, len: usize, at: usize) {
    if len <= SLACK { data.copy_within(from..from + SLACK, at) } else { data.copy_within(from..from + len, at) }
}

/// Appends the first `count` strings of `text`, each of which ends in `terminator`.
pub(crate) fn split_terminated(text: &[u8], terminator: u8, count: usize, out: &mut StringBuf) -> Result<()> {
    out.check_room(text.len().saturating_sub(count))?;
    let (mut from, mut at) = (0, out.data.len());
    out.data.resize(at + text.len() + SLACK, 0);
    for end in memchr::memchr_iter(terminator, text).take(count) {
        copy_short(text, from, end - from, &mut out.data, at);
        at += end - from;
        from = end + 1;
        out.offsets.push(at as u32);
    }
    out.data.truncate(at);
    out.check_room(0)
}

/// What each FSST code stands for. The upper half is for the byte after an escape, which stands for itself.
pub(crate) struct SymbolTable {
    symbols: [u64; 512],
    lengths: [u8; 512],
}

impl SymbolTable {
    const ESCAPE: u8 = 255;

    /// A table of at most 255 symbols, each from 1 to 8 bytes long.
    pub(crate) fn new<'a>(symbols: impl Iterator<Item = &'a [u8]>) -> Box<Self> {
        let mut table = Box::new(Self { symbols: [0; 512], lengths: [0; 512] });
        for (code, symbol) in symbols.enumerate().take(Self::ESCAPE.into()) {
            table.symbols[code] = super::load_word(symbol, 0);
            table.lengths[code] = symbol.len().min(8) as u8;
        }
        for byte in 0..256 {
            (table.symbols[256 + byte], table.lengths[256 + byte]) = (byte as u64, 1);
        }
        table
    }

    /// Appends the text of `codes` to `data`, and stores in `ends[n]` how long `data` is after code `n`.
    ///
    /// `escaped` says whether the code before was an escape, and the result whether the last one is.
    pub(crate) fn expand(&self, codes: &[u8], mut escaped: bool, data: &mut Vec<u8>, ends: &mut [u32]) -> bool {
        data.reserve(codes.len() * 8);
        let (target, mut at) = (data.as_mut_ptr(), data.len());
        for (&code, end) in codes.iter().zip(ends) {
            let index = usize::from(code) | usize::from(escaped) << 8;
            escaped = (code == Self::ESCAPE) & !escaped;
            // SAFETY: no length is above 8, so code `n` writes within the first `8 * (n + 1)` reserved bytes.
            unsafe { target.add(at).cast::<u64>().write_unaligned(self.symbols[index].to_le()) };
            at += usize::from(self.lengths[index]);
            *end = at as u32;
        }
        // SAFETY: each step wrote 8 bytes and advanced by at most 8, so all bytes below `at` are initialised.
        unsafe { data.set_len(at) };
        escaped
    }
}
