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
        if last == 0 {
            return self.repeat(codes.len(), out);
        }
        if self.longest > 16 * SLACK {
            return codes.iter().try_for_each(|&code| out.push(self.strings.get(code.min(last) as usize)));
        }
        for codes in codes.chunks(1024) {
            match self.longest {
                0..=8 => self.gather_by::<8, false>(codes, out),
                9..=16 => self.gather_by::<16, false>(codes, out),
                _ => self.gather_by::<SLACK, true>(codes, out),
            }
            out.check_room(0)?;
        }
        Ok(())
    }

    /// Appends the first entry `count` times.
    pub(crate) fn repeat(&self, count: usize, out: &mut StringBuf) -> Result<()> {
        let (entry, start) = (self.strings.get(0), out.data.len());
        out.check_room(entry.len().saturating_mul(count))?;
        let end = start + entry.len() * count;
        out.data.extend_from_slice(&entry[..entry.len().min(end - start)]);
        while out.data.len() < end {
            out.data.extend_from_within(start..out.data.len().min(start + end - out.data.len()));
        }
        out.offsets.extend((1..count as u32 + 1).map(|row| start as u32 + row * entry.len() as u32));
        Ok(())
    }

    /// Copies `MOVE` bytes at a time, at most [`SLACK`]. Unless `MANY`, one move must cover the longest entry.
    #[inline(never)]
    fn gather_by<const MOVE: usize, const MANY: bool>(&self, codes: &[u64], out: &mut StringBuf) {
        let (offsets, source, last) =
            (self.strings.offsets.as_ptr(), self.strings.data.as_ptr(), self.strings.len() - 1);
        let first_row = out.offsets.len();
        out.offsets.resize(first_row + codes.len(), 0);
        out.data.reserve(codes.len() * self.longest + SLACK);
        let (target, mut at) = (out.data.as_mut_ptr(), out.data.len());
        for (end, &code) in out.offsets[first_row..].iter_mut().zip(codes) {
            // SAFETY: the code is at most `last`, and `new` has checked that the offsets ascend within the data. The
            // moves pass the end of a string by at most `SLACK`, which both buffers have to spare, and no string is
            // longer than `longest`, for which room was reserved.
            unsafe {
                let ends = offsets.add((code as usize).min(last));
                let (from, len) = (source.add(*ends as usize), (*ends.add(1) - *ends) as usize);
                from.copy_to_nonoverlapping(target.add(at), MOVE);
                let mut done = MOVE;
                while MANY && done < len {
                    from.add(done).copy_to_nonoverlapping(target.add(at + done), MOVE);
                    done += MOVE;
                }
                at += len;
            }
            *end = at as u32;
        }
        // SAFETY: the moves have filled every byte below `at`, within the reserved room.
        unsafe { out.data.set_len(at) };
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

    /// Fills in the table index of each code, and says whether the last is an escape.
    #[inline(always)]
    fn index(codes: &[u8], escaped: bool, indices: &mut [u16]) -> bool {
        // Unless two escapes meet, which UTF-8 never causes, each marks the next byte and no code waits for another.
        let mut escapes_meet = escaped && codes[0] == Self::ESCAPE;
        indices[0] = u16::from(codes[0]) | u16::from(escaped) << 8;
        for ((index, &code), &before) in indices[1..].iter_mut().zip(&codes[1..]).zip(codes) {
            *index = u16::from(code) | u16::from(before == Self::ESCAPE) << 8;
            escapes_meet |= code & before == Self::ESCAPE;
        }
        if !escapes_meet {
            return codes[codes.len() - 1] == Self::ESCAPE;
        }
        indices.iter_mut().zip(codes).fold(escaped, |escaped, (index, &code)| {
            *index = u16::from(code) | u16::from(escaped) << 8;
            code == Self::ESCAPE && !escaped
        })
    }

    /// Appends the text of `codes` to `data`, and stores in `ends[n]` how long `data` is after code `n`.
    ///
    /// `escaped` says whether the code before was an escape, and the result whether the last one is.
    #[inline(never)]
    pub(crate) fn expand(&self, codes: &[u8], mut escaped: bool, data: &mut Vec<u8>, ends: &mut [u32]) -> bool {
        data.reserve(codes.len() * 8);
        let (target, mut at) = (data.as_mut_ptr(), data.len());
        let mut indices = [0; 256];
        for (codes, ends) in codes.chunks(indices.len()).zip(ends.chunks_mut(indices.len())) {
            let indices = &mut indices[..codes.len()];
            escaped = Self::index(codes, escaped, indices);
            for (&index, end) in indices.iter().zip(ends) {
                let index = usize::from(index);
                // SAFETY: an index is a byte and a ninth bit, so it is within the tables. No length is above 8, so
                // code `n` writes within the first `8 * (n + 1)` reserved bytes.
                unsafe {
                    target.add(at).cast::<u64>().write_unaligned(*self.symbols.get_unchecked(index));
                    at += usize::from(*self.lengths.get_unchecked(index));
                }
                *end = at as u32;
            }
        }
        // SAFETY: each step wrote 8 bytes and advanced by at most 8, so all bytes below `at` are initialised.
        unsafe { data.set_len(at) };
        escaped
    }
}
