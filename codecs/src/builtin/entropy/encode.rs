//! Writing an entropy-coded node.

use super::bins::Binning;
use super::contexts::Contexts;
use super::{TABLE_LOGS, page_log, table};
use crate::kernels::{BitWriter, bit_width, log2};
use crate::{Hint, Traits, Words, Writer};

/// The bits that building one state of a table is worth.
const STATE_BITS: f64 = 0.06;

/// How to encode one bin in one context.
#[derive(Clone, Copy, Default)]
struct Rule {
    /// Added to a state, its upper half is the number of bits to emit.
    bits_bias: u32,
    /// Added to what is left of the state, it indexes the successors.
    successor_bias: u32,
}

struct Tables {
    rules: Vec<Rule>,
    successors: Vec<u16>,
}

impl Tables {
    fn new(weights: &[Vec<u64>], table_log: u32) -> Self {
        let (mut rules, mut successors) = (Vec::new(), vec![0; weights.len() << table_log]);
        let mut first = 0u32;
        for weights in weights {
            let mut next = Vec::with_capacity(weights.len());
            for &weight in weights {
                let (weight, most) = (weight as u32, table_log + 1 - bit_width(weight.max(1)));
                rules.push(Rule {
                    bits_bias: (most << 16).wrapping_sub(weight << most),
                    successor_bias: first.wrapping_sub(weight),
                });
                next.push(first as usize);
                first += weight;
            }
            for (state, bin) in table::spread(weights, table_log).into_iter().enumerate() {
                successors[next[usize::from(bin)]] = (state + (1 << table_log)) as u16;
                next[usize::from(bin)] += 1;
            }
        }
        Self { rules, successors }
    }
}

/// The table size, and the weights for it, with which the bins cost least.
fn best_weights(contexts: &Contexts, bins: usize) -> (u32, Vec<Vec<u64>>) {
    let mut best = (f64::INFINITY, 0, Vec::new());
    for log in TABLE_LOGS.rev().take_while(|&log| 1 << log >= bins) {
        let weights: Vec<Vec<u64>> = contexts.counts.iter().map(|counts| table::weights(counts, log)).collect();
        let coded: f64 =
            contexts.counts.iter().zip(&weights).map(|(counts, weights)| table::cost(counts, weights, log)).sum();
        let bits = coded + (weights.len() << log) as f64 * STATE_BITS;
        if bits >= best.0 {
            break;
        }
        best = (bits, log, weights);
    }
    (best.1, best.2)
}

pub(super) fn write(words: &Words<'_>, out: &mut Writer<'_>) {
    let values = words.values();
    let binning = Binning::new(values, words, 1.0);
    let (bins, symbols) = (&binning.bins[..], binning.symbols(values));
    let entropy: f64 =
        binning.counts.iter().map(|&count| f64::from(count) * log2(values.len() as f64 / f64::from(count))).sum();
    let page_log = page_log((entropy + binning.offset_bits()) / values.len() as f64);
    let contexts = Contexts::new(&symbols, &binning.counts, 1 << page_log, 1.0);
    let (table_log, weights) = best_weights(&contexts, bins.len());
    let tables = Tables::new(&weights, table_log);

    let (mut coded, mut page_bits) = (Vec::new(), Vec::new());
    let mut emitted = vec![(0u16, 0u8); 1 << page_log];
    let max_bits = binning.offset_bits() as usize + 2 * values.len() * table_log as usize;
    BitWriter::append(
        &mut coded,
        max_bits,
        #[inline(always)]
        |bits| {
            for (values, symbols) in values.chunks(1 << page_log).zip(symbols.chunks(1 << page_log)) {
                // tANS is last in, first out: find the states backwards, then write forwards.
                let (start, mut state) = (bits.position(), 1u32 << table_log);
                for row in (0..symbols.len()).rev() {
                    let context = if row == 0 { 0 } else { contexts.of_bin[usize::from(symbols[row - 1])] };
                    let rule = tables.rules[usize::from(context) * bins.len() + usize::from(symbols[row])];
                    let count = state.wrapping_add(rule.bits_bias) >> 16;
                    emitted[row] = ((state & ((1 << count) - 1)) as u16, count as u8);
                    state = tables.successors[(state >> count).wrapping_add(rule.successor_bias) as usize].into();
                }
                bits.put((state - (1 << table_log)).into(), table_log);
                for ((word, &symbol), &(field, count)) in values.iter().zip(symbols).zip(&emitted) {
                    let bin = bins[usize::from(symbol)];
                    let (offset, count) = (word.wrapping_sub(bin.lower), u32::from(count));
                    if bin.bits <= 40 {
                        bits.put(offset << count | u64::from(field), count + bin.bits);
                    } else {
                        bits.put(field.into(), count);
                        bits.put_wide(offset, bin.bits);
                    }
                }
                page_bits.push((bits.position() - start) as u64);
            }
        },
    );

    out.bytes(&[page_log as u8, table_log as u8, weights.len() as u8]);
    out.varint(bins.len() as u64);
    out.signed(bins[0].lower);
    let gaps: Vec<u64> =
        bins.windows(2).map(|pair| pair[1].lower.wrapping_sub(pair[0].lower).wrapping_sub(1 << pair[0].bits)).collect();
    let widths: Vec<u64> = bins.iter().map(|bin| bin.bits.into()).collect();
    let selectors: Vec<u64> = contexts.of_bin.iter().map(|&context| context.into()).collect();
    for table in [gaps, widths, selectors, weights.concat(), page_bits] {
        out.words_by(out.selector().for_table().only(Traits::OUTLIERS), &table, Hint::Integer);
    }
    out.bytes(&coded);
}
