//! What the codecs that wrap a library share: words in pages of a fixed length, each decoded from its start.

use std::ops::Range;

use super::decode_skipping;
use crate::error::ensure;
use crate::{Parser, Result, Writer};

/// Where each page lies in the buffer.
pub(super) struct Pages {
    len: usize,
    page_log: u32,
    spans: Vec<Range<usize>>,
}

impl Pages {
    pub(super) fn write(
        page_log: u32,
        pages: impl Iterator<Item = Option<Vec<u8>>>,
        out: &mut Writer<'_>,
    ) -> Option<()> {
        out.byte(page_log as u8);
        for page in pages {
            let page = page?;
            out.varint(page.len() as u64);
            out.bytes(&page);
        }
        Some(())
    }

    pub(super) fn parse(node: &mut Parser<'_>, len: usize) -> Result<Self> {
        let page_log = u32::from(node.byte()?);
        ensure((8..=20).contains(&page_log), "pages have an unknown length")?;
        let spans = (0..len.div_ceil(1 << page_log)).map(|_| node.count(usize::MAX).and_then(|size| node.take(size)));
        Ok(Self { len, page_log, spans: spans.collect::<Result<_>>()? })
    }

    pub(super) fn page_len(&self) -> usize {
        1 << self.page_log
    }

    /// Fills `out` from row `start`. `decode` gets a page's span and its rows, and fills in the first of them.
    pub(super) fn decode(
        &self,
        start: usize,
        mut out: &mut [u64],
        mut decode: impl FnMut(Range<usize>, usize, &mut [u64]) -> Result<()>,
    ) -> Result<()> {
        let (mut page, mut skipped) = (start >> self.page_log, start % self.page_len());
        while !out.is_empty() {
            let rows = self.page_len().min(self.len - (page << self.page_log));
            let (head, rest) = out.split_at_mut(out.len().min(rows - skipped));
            decode_skipping(skipped, head, |all| decode(self.spans[page].clone(), rows, all))?;
            (page, skipped, out) = (page + 1, 0, rest);
        }
        Ok(())
    }
}
