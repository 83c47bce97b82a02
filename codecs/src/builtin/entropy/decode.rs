//! Reading an entropy-coded node.

use super::bins::Bin;
use super::{MAX_BINS, MAX_CONTEXTS, TABLE_LOGS, table};
use crate::builtin::decode_skipping;
use crate::error::ensure;
use crate::kernels::{accelerated_on, bit_width, read_bits};
use crate::limits::MAX_ROWS;
use crate::{Parser, Result, WordDecoder};

/// What to do in one state.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct State {
    /// The bits to add to `next`.
    state_bits: u8,
    /// Those, and the bits of the offset.
    all_bits: u8,
    next: u16,
    /// The bin's distance from the first bin or, if the values are wide, its number.
    bin: u32,
}

pub(super) struct Decoder {
    len: usize,
    page_log: u32,
    table_log: u32,
    bins: Vec<Bin>,
    /// Whether a bin lies too far from the first, or a state needs more bits than one load gives.
    is_wide: bool,
    states: Vec<State>,
    /// The bit of the buffer at which each page starts, and at which the last ends.
    pages: Vec<usize>,
}

impl Decoder {
    pub(super) fn parse(node: &mut Parser<'_>, len: usize) -> Result<Self> {
        let (page_log, table_log) = (u32::from(node.byte()?), u32::from(node.byte()?));
        let (contexts, count) = (usize::from(node.byte()?), node.count(MAX_BINS)?);
        let is_known =
            page_log <= MAX_ROWS.ilog2() && TABLE_LOGS.contains(&table_log) && (1..=MAX_CONTEXTS).contains(&contexts);
        ensure(is_known && count > 0, "an entropy table has an unknown shape")?;
        let first = node.signed()?;
        let (gaps, widths) = (node.table("bin gaps", count - 1)?, node.table("bin widths", count)?);
        let (selectors, weights) = (node.table("contexts", count)?, node.table("weights", contexts * count)?);
        let page_bits = node.table("page lengths", len.div_ceil(1 << page_log))?;
        ensure(widths.iter().all(|&width| width < 64), "a bin is too wide")?;
        ensure(selectors.iter().all(|&context| context < contexts as u64), "a bin selects no table")?;
        let sum = |values: &[u64]| values.iter().fold(0u64, |sum, &value| sum.saturating_add(value));
        ensure(weights.chunks(count).all(|weights| sum(weights) == 1 << table_log), "weights do not fill their table")?;
        let coded = node.take(usize::try_from(sum(&page_bits).div_ceil(8)).unwrap_or(usize::MAX))?;
        let mut pages = vec![coded.start * 8];
        page_bits.iter().for_each(|&bits| pages.push(pages[pages.len() - 1] + bits as usize));

        let mut bins = vec![Bin { lower: first, bits: widths[0] as u32 }];
        for (gap, &width) in gaps.iter().zip(&widths[1..]) {
            let last = bins[bins.len() - 1];
            bins.push(Bin { lower: last.lower.wrapping_add(1 << last.bits).wrapping_add(*gap), bits: width as u32 });
        }
        let is_wide = bins.iter().any(|bin| bin.bits > 40 || bin.lower.wrapping_sub(first) > u32::MAX.into());
        node.reserve_table(contexts << table_log)?;
        let mut states = Vec::with_capacity(contexts << table_log);
        for weights in weights.chunks(count) {
            let mut uses = weights.to_vec();
            states.extend(table::spread(weights, table_log).into_iter().map(|bin| {
                let index = usize::from(bin);
                let used = (uses[index], uses[index] += 1).0;
                let state_bits = table_log + 1 - bit_width(used);
                State {
                    state_bits: state_bits as u8,
                    all_bits: (state_bits + bins[index].bits) as u8,
                    next: ((used << state_bits) - (1 << table_log) + (selectors[index] << table_log)) as u16,
                    bin: if is_wide { bin.into() } else { bins[index].lower.wrapping_sub(first) as u32 },
                }
            }));
        }
        Ok(Self { len, page_log, table_log, bins, is_wide, states, pages })
    }

    /// Decodes the start of `N` pages from number `first`, side by side, so that their table look-ups overlap.
    #[inline(never)]
    fn decode_pages<const N: usize>(&self, bytes: &[u8], first: usize, out: &mut [u64]) {
        let mut bits: [usize; N] = std::array::from_fn(|page| self.pages[first + page]);
        let padded;
        let bytes = if self.pages[first + N] / 8 + 8 <= bytes.len() {
            bytes
        } else {
            let skipped = bits[0] / 8;
            bits = bits.map(|bit| bit - skipped * 8);
            padded = [&bytes[skipped..], &[0; 8]].concat();
            &padded
        };
        accelerated_on(
            out,
            #[inline(always)]
            |out| {
                if self.is_wide {
                    self.run::<N, true>(bytes, bits, out)
                } else {
                    self.run::<N, false>(bytes, bits, out)
                }
            },
        );
    }

    /// `bytes` must hold at least eight bytes.
    #[inline(always)]
    fn run<const N: usize, const WIDE: bool>(&self, bytes: &[u8], mut bits: [usize; N], out: &mut [u64]) {
        let (states, first, rows) = (&self.states[..], self.bins[0].lower, out.len() / N);
        let last_load = bytes.len().checked_sub(8).expect("the caller has padded the bytes");
        let mut current = bits.map(|bit| read_bits(bytes, bit, self.table_log) as usize);
        bits = bits.map(|bit| bit + self.table_log as usize);
        for row in 0..rows {
            for page in 0..N {
                // SAFETY: a first state has `table_log` bits, and `parse` has checked the weights and selectors from
                // which it follows that `next` plus `state_bits` bits stays within one of the tables. The load starts
                // at or before `last_load`. `page * rows + row` is below `N * rows`.
                let (state, loaded, slot) = unsafe {
                    let loaded = bytes.as_ptr().add((bits[page] / 8).min(last_load)).cast::<u64>().read_unaligned();
                    (
                        *states.get_unchecked(current[page]),
                        loaded >> (bits[page] % 8),
                        out.get_unchecked_mut(page * rows + row),
                    )
                };
                current[page] = usize::from(state.next) + (loaded & !(u64::MAX << (state.state_bits & 63))) as usize;
                *slot = if WIDE {
                    let bin = self.bins[state.bin as usize];
                    bin.lower.wrapping_add(read_bits(bytes, bits[page] + usize::from(state.state_bits), bin.bits))
                } else {
                    let offset = (loaded & !(u64::MAX << (state.all_bits & 63))) >> (state.state_bits & 63);
                    first.wrapping_add(u64::from(state.bin) + offset)
                };
                bits[page] += usize::from(state.all_bits);
            }
        }
    }
}

impl WordDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, mut out: &mut [u64]) -> Result<()> {
        let page_len = 1 << self.page_log;
        let (mut page, skipped) = (start / page_len, start % page_len);
        if skipped > 0 {
            let (head, rest) = out.split_at_mut(out.len().min(page_len - skipped));
            decode_skipping(skipped, head, |all| {
                self.decode_pages::<1>(bytes, page, all);
                Ok(())
            })?;
            (page, out) = (page + 1, rest);
        }
        while !out.is_empty() {
            let pages = (out.len() / page_len).clamp(1, 4);
            let (head, rest) = out.split_at_mut(out.len().min(pages * page_len));
            match pages {
                4 => self.decode_pages::<4>(bytes, page, head),
                3 => self.decode_pages::<3>(bytes, page, head),
                2 => self.decode_pages::<2>(bytes, page, head),
                _ => self.decode_pages::<1>(bytes, page, head),
            }
            (page, out) = (page + pages, rest);
        }
        Ok(())
    }

    fn page_len(&self) -> usize {
        (1 << self.page_log).min(self.len.max(crate::stream::LONG_PAGE))
    }
}
