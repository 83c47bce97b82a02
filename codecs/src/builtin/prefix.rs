//! Strings that start as the one before them does: the length of the shared part, and the rest.

use crate::error::ensure;
use crate::kernels::copy_within_short;
use crate::{
    Codec, Hint, Parser, Preset, Result, Selector, StringBuf, StringDecoder, StringStream, Strings, Traits, WordStream,
    Writer,
};

pub(super) struct Prefix;

const MAX_SHARED_PAGE: usize = 4096;

/// One string in this many is stored whole, as a logarithm.
fn restart_log(preset: Preset) -> u32 {
    if preset == Preset::Small { 7 } else { 4 }
}

fn shared_lengths(strings: &Strings<'_>, restart_log: u32) -> Vec<u64> {
    let shared = |row: usize| {
        let (before, string) = (strings.get(row - 1), strings.get(row));
        let words = before.as_chunks::<8>().0.iter().zip(string.as_chunks::<8>().0);
        let whole = 8 * words.take_while(|(a, b)| a == b).count();
        (whole + before[whole..].iter().zip(&string[whole..]).take_while(|(a, b)| a == b).count()) as u64
    };
    (0..strings.len()).map(|row| if row % (1 << restart_log) == 0 { 0 } else { shared(row) }).collect()
}

fn suffixes(strings: &Strings<'_>, shared: &[u64]) -> StringBuf {
    let mut suffixes = StringBuf::new();
    suffixes.data.reserve(strings.bytes().len());
    for (string, &shared) in strings.iter().zip(shared) {
        suffixes.data.extend_from_slice(&string[shared as usize..]);
        suffixes.offsets.push(suffixes.data.len() as u32);
    }
    suffixes
}

fn for_lengths(selector: Selector<'_>) -> Selector<'_> {
    selector.only(Traits::OUTLIERS | Traits::SKEW | Traits::FILLER)
}

impl Codec for Prefix {
    fn name(&self) -> &str {
        "prefix"
    }

    fn decode_nanos(&self) -> f64 {
        20.0
    }

    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        let (sample, restart_log) = (strings.sample(), restart_log(selector.preset()));
        let shared = shared_lengths(&sample, restart_log);
        let saved = shared.iter().sum::<u64>() as usize;
        if saved < 2 * sample.len() || saved * 12 < sample.bytes().len() {
            return None;
        }
        let shared = shared_lengths(strings, restart_log);
        let lengths = for_lengths(*selector).estimate_words(
            selector.words(&shared, Hint::Integer).sample(),
            shared.len(),
            Hint::Integer,
        );
        Some(lengths + selector.banning(Traits::DICTIONARY).estimate_strings(&suffixes(strings, &shared).as_strings()))
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        let restart_log = restart_log(out.preset());
        let shared = shared_lengths(strings, restart_log);
        out.byte(restart_log as u8);
        out.words_by(for_lengths(out.selector()), &shared, Hint::Integer);
        out.strings_by(out.selector().banning(Traits::DICTIONARY), &suffixes(strings, &shared).as_strings());
        Some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        let restart_log = node.byte()?;
        ensure(restart_log <= 10, "whole strings are too far apart")?;
        let shared = node.words("shared", len)?;
        ensure(
            shared.page_len() <= MAX_SHARED_PAGE,
            "shared lengths, which are read a few at a time, are in long pages",
        )?;
        Ok(Box::new(Decoder { interval: 1 << restart_log, shared, suffixes: node.strings("suffixes", len)? }))
    }
}

struct Decoder {
    interval: usize,
    shared: WordStream,
    suffixes: StringStream,
}

/// Appends the strings that `shared` and the `suffixes` from number `first` on make. The first shares nothing.
fn rebuild(shared: &[u64], suffixes: &StringBuf, first: usize, out: &mut StringBuf) -> Result<()> {
    let (offsets, source) = (&suffixes.offsets[first..=first + shared.len()], &suffixes.data[..]);
    let total = shared.iter().fold(u64::from(offsets[shared.len()] - offsets[0]), |sum, &len| sum.saturating_add(len));
    let total = usize::try_from(total).unwrap_or(usize::MAX);
    out.check_room(total)?;
    let (mut previous, mut at) = (out.data.len(), out.data.len());
    out.data.resize(at + total + crate::kernels::SLACK, 0);
    out.offsets.reserve(shared.len());
    for (&shared, ends) in shared.iter().zip(offsets.windows(2)) {
        let (shared, suffix_len) = (shared as usize, (ends[1] - ends[0]) as usize);
        ensure(shared <= at - previous, "a string shares more than the one before it holds")?;
        copy_within_short(&mut out.data, previous, shared, at);
        crate::kernels::copy_short(source, ends[0] as usize, suffix_len, &mut out.data, at + shared);
        (previous, at) = (at, at + shared + suffix_len);
        out.offsets.push(at as u32);
    }
    out.data.truncate(at);
    Ok(())
}

impl StringDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, count: usize, out: &mut StringBuf) -> Result<()> {
        let (skipped, mut suffixes) = (start % self.interval, StringBuf::new());
        let shared = self.shared.read(bytes, start - skipped, skipped + count)?;
        self.suffixes.decode(bytes, start - skipped, skipped + count, &mut suffixes)?;
        if skipped == 0 {
            return rebuild(&shared, &suffixes, 0, out);
        }
        let mut all = StringBuf::new();
        rebuild(&shared, &suffixes, 0, &mut all)?;
        out.extend(&all.as_strings().slice(skipped, skipped + count))
    }

    fn gather(&self, bytes: &[u8], rows: &[u32], out: &mut StringBuf) -> Result<()> {
        // One gather for all the suffixes, so that a page of them is decoded once.
        let interval = self.interval as u32;
        let groups =
            || rows.chunk_by(|a, b| a / interval == b / interval).map(|group| (group[0] / interval * interval, group));
        let needed: Vec<u32> = groups().flat_map(|(first, group)| first..=group[group.len() - 1]).collect();
        let (mut suffixes, mut strings, mut taken) = (StringBuf::new(), StringBuf::new(), 0);
        self.suffixes.gather(bytes, &needed, &mut suffixes)?;
        for (first, group) in groups() {
            let shared = self.shared.read(bytes, first as usize, (group[group.len() - 1] - first) as usize + 1)?;
            strings.clear();
            rebuild(&shared, &suffixes, taken, &mut strings)?;
            taken += shared.len();
            group.iter().try_for_each(|row| out.push(strings.get((row - first) as usize)))?;
        }
        Ok(())
    }
}
