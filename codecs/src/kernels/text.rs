//! Copying many short strings.

use crate::error::ensure;
use crate::{Result, StringBuf};

/// Bytes that one copy moves, whatever the length of the string.
pub(crate) const SLACK: usize = 32;

/// The entries of a dictionary, ready to be copied many times.
pub(crate) struct Entries {
    /// At least one string, followed by [`SLACK`] spare bytes.
    strings: StringBuf,
    longest: usize,
}

impl Entries {
    pub(crate) fn new(mut strings: StringBuf) -> Result<Self> {
        let is_whole = strings.offsets.is_sorted() && strings.offsets.last() == Some(&(strings.data.len() as u32));
        ensure(is_whole && !strings.is_empty(), "a dictionary is empty or out of order")?;
        let longest = strings.offsets.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0) as usize;
        strings.data.extend([0; SLACK]);
        Ok(Self { strings, longest })
    }

    pub(crate) fn strings(&self) -> &StringBuf {
        &self.strings
    }

    /// Appends the entries that `codes` name. A code past the end stands for the last entry.
    pub(crate) fn gather(&self, codes: &[u64], out: &mut StringBuf) -> Result<()> {
        let last = self.strings.len() as u64 - 1;
        if self.longest > 16 * SLACK {
            return codes.iter().try_for_each(|&code| out.push(self.strings.get(code.min(last) as usize)));
        }
        let (offsets, source) = (self.strings.offsets.as_ptr(), self.strings.data.as_ptr());
        for codes in codes.chunks(1024) {
            out.data.reserve(codes.len() * self.longest + SLACK);
            let (target, mut at) = (out.data.as_mut_ptr(), out.data.len());
            let copy = |&code: &u64| {
                // SAFETY: the code is at most `last`, and `new` has checked that the offsets ascend within the data.
                // The moves pass the end of a string by less than `SLACK`, which both buffers have to spare, and no
                // string is longer than `longest`, for which room was reserved.
                unsafe {
                    let ends = offsets.add(code.min(last) as usize);
                    let (from, len) = (source.add(*ends as usize), (*ends.add(1) - *ends) as usize);
                    from.copy_to_nonoverlapping(target.add(at), SLACK);
                    let mut done = SLACK;
                    while done < len {
                        from.add(done).copy_to_nonoverlapping(target.add(at + done), SLACK);
                        done += SLACK;
                    }
                    at += len;
                }
                at as u32
            };
            out.offsets.extend(codes.iter().map(copy));
            // SAFETY: the copies have filled every byte below `at`, within the reserved room.
            unsafe { out.data.set_len(at) };
            out.check_room(0)?;
        }
        Ok(())
    }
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
