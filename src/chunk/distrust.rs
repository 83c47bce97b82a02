//! Checking what outside codecs write, before anything relies on it.

use super::Chunk;
use crate::vector::Rows;
use crate::{Error, Place, Result};

/// Besides all the rows at once, about this many are read alone, and as a list.
const PICKED_ROWS: usize = 8;
/// A message shows this many bytes of a value.
const SHOWN_BYTES: usize = 40;

impl Chunk {
    /// If a codec that is not trusted wrote part of the body, checks that each row reads back as `expected` says.
    pub(super) fn confirm<'v>(&self, expected: &dyn Fn(usize) -> Option<&'v [u8]>) -> Result<()> {
        if self.streams()?.untrusted.is_empty() {
            return Ok(());
        }
        let compare = |row: usize, found: Option<&[u8]>| match expected(row) {
            given if given == found => Ok(()),
            given => {
                let (given, found) = (self.shown(given), self.shown(found));
                Err(self.codec_fault(format!("was given {given} at row {row} of a chunk, and gives back {found}")))
            }
        };
        let unreadable = |error: Error| self.codec_fault(format!("cannot read what it wrote ({error})"));

        // A decoder may have a way of its own for each of these.
        let (all, part) = (0..self.len, (self.len / 3) | 1..self.len - self.len / 2 + 1);
        let picked = Vec::from_iter(all.clone().rev().step_by(self.len / PICKED_ROWS + 1).rev());
        for range in [all, part].into_iter().filter(|range| range.start < range.end && range.end <= self.len) {
            let found = self.read(&Rows::Range(range.clone())).map_err(unreadable)?;
            range.enumerate().try_for_each(|(index, row)| compare(row, found.stored(index)))?;
        }
        let listed = self.read(&Rows::List(picked.iter().map(|&row| row as u32).collect())).map_err(unreadable)?;
        picked.into_iter().enumerate().try_for_each(|(index, row)| {
            compare(row, listed.stored(index))?;
            compare(row, self.with_stored(row, |bytes| Ok(bytes.to_vec())).map_err(unreadable)?.as_deref())
        })
    }

    /// Sets a row in a copy of the body, which is kept only if that row and no other has changed.
    pub(super) fn overwrite_and_confirm(&mut self, row: usize, position: usize, value: &[u8]) -> Result<bool> {
        let mut changed = self.clone();
        if !changed.overwrite_streams(position, value)? {
            return Ok(false);
        }
        let reopened = |chunk: &Self| Self::from_body(&self.dtype, self.len, chunk.body.clone(), &self.options);
        let before = reopened(self)?.read(&Rows::Range(0..self.len))?;
        let expected = |other: usize| if other == row { Some(value) } else { before.stored(other) };
        let after =
            reopened(&changed).map_err(|error| self.codec_fault(format!("cannot read what it set ({error})")))?;
        after.confirm(&expected)?;
        // The open decoders go on serving reads, and may hold what the set has outdated.
        Self { streams: self.streams.clone(), ..after }.confirm(&expected)?;
        self.body = changed.body;
        Ok(true)
    }

    fn codec_fault(&self, message: String) -> Error {
        let name = self.streams().map(|streams| streams.untrusted.join(" or ")).unwrap_or_default();
        Error::CodecFault { place: Place::default(), name, message }
    }

    /// Numbers are shown as bits, since two NaNs print alike.
    fn shown(&self, value: Option<&[u8]>) -> String {
        let Some(bytes) = value else { return "NA".into() };
        if self.streams().is_ok_and(|streams| streams.strings.is_none()) {
            return bytes.iter().rev().fold("the bits 0x".into(), |text, byte| format!("{text}{byte:02x}"));
        }
        let more = if bytes.len() > SHOWN_BYTES { format!("... ({} bytes)", bytes.len()) } else { String::new() };
        format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_BYTES)]))
    }
}
