//! Ranks the codecs for an input by estimated cost: bytes, plus a toll for the time that decoding takes.

use super::{Hint, Strings, Words};
use crate::builtin::id;
use crate::registry::{Entry, Slots};
use crate::{Preset, Registry, Traits};

/// Below this depth only codecs without children are tried, which keeps every tree within the reader's limit.
const MAX_CASCADE: u8 = 7;
/// How many levels below a real input an estimate looks.
const LOOKAHEAD: u8 = 3;
/// What a codec with children must save, in bytes and in proportion, beyond its toll.
const FIXED_MARGIN: f64 = 10.0;
const RELATIVE_MARGIN: f64 = 1.005;
/// What a nanosecond of decoding for each value is worth, whatever width its type declares.
const FAST_BITS_PER_NANO: f64 = 0.9;
const SMALL_BITS_PER_NANO: f64 = 0.025;
/// Under `fast` the first nanosecond is also worth this share of the bytes, since wide values have less to gain.
const FAST_SHARE_PER_NANO: f64 = 0.02;
/// A child that costs this many times what its parent must beat is of no use, not even to a runner-up.
const NEAR_MISS: f64 = 1.02;
/// A cost that is not worth the search for a lower one.
const NEGLIGIBLE: f64 = 12.0;

/// The selector at one place in a cascade. A codec asks it what its outputs would cost.
///
/// A codec steers a child by narrowing the selector, in the same way for the estimate and for
/// [`Writer::words_by`](crate::Writer::words_by).
#[derive(Clone, Copy)]
pub struct Selector<'a> {
    registry: &'a Registry,
    preset: Preset,
    lags: &'a [usize],
    banned: Slots,
    /// The codecs that nothing below this place may use, even one that lifts a ban.
    ruled_out: Slots,
    depth: u8,
    lookahead: u8,
    to_beat: f64,
}

pub(super) struct Candidate<'a> {
    pub(super) entry: &'a Entry,
    pub(super) cost: f64,
}

impl<'a> Selector<'a> {
    /// The selector for a chunk. `lags` are the distances, besides 1, at which rows may resemble each other.
    #[doc(hidden)]
    pub fn new(registry: &'a Registry, preset: Preset, lags: &'a [usize]) -> Self {
        let (banned, ruled_out) = Default::default();
        Self { registry, preset, lags, banned, ruled_out, depth: 0, lookahead: LOOKAHEAD, to_beat: f64::INFINITY }
    }

    /// The preset in force.
    pub fn preset(&self) -> Preset {
        self.preset
    }

    /// The cost, in bytes, of a child of `len` words of which `sample` is a part.
    ///
    /// Within an estimate, it may be too high where the child alone costs more than another codec does.
    pub fn estimate_words(&self, sample: &[u64], len: usize, hint: Hint) -> f64 {
        if sample.is_empty() {
            return 0.0;
        }
        let words = Words::new(sample, hint, Some(len), 0);
        let selector = match self.lookahead.checked_sub(1) {
            Some(lookahead) => Self { lookahead, ..*self },
            None => self.only(Traits::OUTLIERS | Traits::SKEW),
        };
        let mut best = f64::INFINITY;
        selector.survey(
            words.len(),
            self.to_beat * NEAR_MISS,
            |entry, child| entry.codec.estimate_words(&words, child),
            |_, cost| best = best.min(cost),
        );
        best
    }

    /// The cost, in bytes, of the codec that would be chosen for these words. Unlike a sample, they allow every trial.
    pub(crate) fn least_cost(&self, values: &[u64], hint: Hint) -> f64 {
        self.rank_words(&self.words(values, hint))[0].cost
    }

    /// The cost, in bytes, of a child of strings.
    pub fn estimate_strings(&self, strings: &Strings<'_>) -> f64 {
        if strings.is_empty() { 0.0 } else { self.rank_strings(strings)[0].cost }
    }

    /// Real input, with a sample that suits the preset.
    pub(crate) fn words<'v>(&self, values: &'v [u64], hint: Hint) -> Words<'v> {
        let sample_len = match self.preset {
            Preset::Fast => (values.len() / 64).clamp(256, 2048),
            Preset::Small => (values.len() / 16).clamp(768, 4096),
        };
        Words::new(values, hint, None, sample_len)
    }

    /// The lowest cost so far, less the toll of the codec that asks. One that cannot get below it may give up.
    pub fn best_so_far(&self) -> f64 {
        self.to_beat
    }

    /// The distances, besides 1, at which rows may resemble each other, such as the row length of a grid.
    pub fn lags(&self) -> &'a [usize] {
        self.lags
    }

    pub(crate) fn depth(&self) -> u8 {
        self.depth
    }

    pub(crate) fn registry(&self) -> &'a Registry {
        self.registry
    }

    /// For a child whose rows lie at other distances from each other: none, if it drops or moves rows.
    #[must_use]
    pub fn with_lags(self, lags: &'a [usize]) -> Self {
        Self { lags, ..self }
    }

    /// Without the codecs that have any of `traits`, here and below, until one is [allowed](Selector::allowing) again.
    /// A codec is banned below itself already, and `raw` is never banned.
    #[must_use]
    pub fn banning(self, traits: Traits) -> Self {
        Self { banned: self.banned.union(self.registry.having(traits).without(Slots::one(id::RAW))), ..self }
    }

    /// For the children of a node that the selector did not choose.
    pub(crate) fn below_reference(self) -> Self {
        Self { depth: self.depth + 1, lags: &[], ..self }
    }

    /// Lifts the ban on the codecs that have any of `traits`, even those that are on the path already.
    #[must_use]
    pub fn allowing(self, traits: Traits) -> Self {
        Self { banned: self.banned.without(self.registry.having(traits)), ..self }
    }

    /// Only leaves, and the codecs with any of `traits` that are not banned. Nothing below can widen the choice again.
    #[must_use]
    pub fn only(self, traits: Traits) -> Self {
        let others = Slots::ALL.without(self.registry.having(traits | Traits::LEAF));
        Self { ruled_out: self.ruled_out.union(others), ..self }
    }

    /// For a child that is read a few rows at a time: nothing [paged](Traits::PAGED), here or below.
    #[must_use]
    pub fn unpaged(self) -> Self {
        Self { ruled_out: self.ruled_out.union(self.registry.having(Traits::PAGED)), ..self }
    }

    /// For a small table of counts or gaps, which [`Parser::table`](crate::Parser::table) decodes once.
    #[must_use]
    pub fn for_table(self) -> Self {
        self.for_table_with(Traits::SKEW | Traits::REPEATS)
    }

    /// For a table that may also use the codecs with any of `traits`.
    pub(crate) fn for_table_with(self, traits: Traits) -> Self {
        Self { banned: Slots::default(), lags: &[], ..self }.only(traits | Traits::OUTLIERS)
    }

    /// For the other children of a codec that has spent `cost` already, so that their estimates give up sooner.
    #[must_use]
    pub fn after(self, cost: f64) -> Self {
        Self { to_beat: self.to_beat - cost, ..self }
    }

    /// For one of several ways to store a child, of which the best so far has this cost.
    pub(crate) fn under(self, cost: f64) -> Self {
        Self { to_beat: self.to_beat.min(cost), ..self }
    }

    /// For a cost that is wanted however high it is.
    pub(crate) fn unbounded(self) -> Self {
        Self { to_beat: f64::INFINITY, ..self }
    }

    /// Whether the codec of `id` may be picked here.
    pub(crate) fn allows(&self, id: u8) -> bool {
        !self.banned.union(self.ruled_out).has(id) && self.registry.usable().any(|entry| entry.slot == id)
    }

    /// With the cost of `words` under the codecs that are still allowed as the mark to beat.
    pub(crate) fn against(self, words: &Words<'_>) -> Self {
        Self { to_beat: self.estimate_words(words.sample(), words.len(), words.hint()), ..self }
    }

    /// The selector that the codec of `entry` sees.
    pub(crate) fn below(&self, entry: &Entry) -> Self {
        let may_nest = entry.is_leaf() && entry.is_builtin();
        let banned = if may_nest { self.banned } else { self.banned.union(Slots::one(entry.slot)) };
        Self { banned, depth: self.depth + 1, ..*self }
    }

    /// The bytes that `nanos` of decoding for each of `len` values are worth.
    pub fn time_cost(&self, nanos: f64, len: usize) -> f64 {
        let bits_per_nano = match self.preset {
            Preset::Fast => FAST_BITS_PER_NANO,
            Preset::Small => SMALL_BITS_PER_NANO,
        };
        nanos * len as f64 * bits_per_nano / 8.0
    }

    /// What the codec of `entry` costs beyond its bytes.
    pub(super) fn toll(&self, entry: &Entry, len: usize) -> f64 {
        let margin = if entry.is_leaf() { 0.0 } else { FIXED_MARGIN };
        margin + self.time_cost(entry.codec.decode_nanos(), len)
    }

    /// What the bytes of a codec with children are multiplied by.
    fn margin(&self, entry: &Entry) -> f64 {
        let share = if self.preset == Preset::Fast { FAST_SHARE_PER_NANO } else { 0.0 };
        RELATIVE_MARGIN + share * entry.codec.decode_nanos().min(1.0)
    }

    /// The codecs that apply, cheapest first. Raw is always among them.
    pub(super) fn rank_words(&self, words: &Words<'_>) -> Vec<Candidate<'a>> {
        self.rank(words.len(), |entry, child| entry.codec.estimate_words(words, child))
    }

    pub(super) fn rank_strings(&self, strings: &Strings<'_>) -> Vec<Candidate<'a>> {
        self.rank(strings.len(), |entry, child| entry.codec.estimate_strings(strings, child))
    }

    fn rank(&self, len: usize, estimate: impl Fn(&Entry, &Self) -> Option<f64>) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        self.survey(len, f64::INFINITY, estimate, |entry, cost| candidates.push(Candidate { entry, cost }));
        candidates.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        candidates
    }

    fn survey(
        &self,
        len: usize,
        mut to_beat: f64,
        estimate: impl Fn(&Entry, &Self) -> Option<f64>,
        mut found: impl FnMut(&'a Entry, f64),
    ) {
        for entry in self.registry.usable() {
            let is_leaf = entry.is_leaf();
            let is_allowed = !self.banned.union(self.ruled_out).has(entry.slot) && entry.codec.suits(self.preset);
            // An outside codec may call itself a leaf and have children all the same.
            let is_too_deep = self.depth >= MAX_CASCADE && !(is_leaf && entry.is_builtin());
            if !is_allowed || is_too_deep || (!is_leaf && to_beat < NEGLIGIBLE + self.toll(entry, len)) {
                continue;
            }
            let toll = self.toll(entry, len);
            let child = Self { to_beat: to_beat - toll, ..self.below(entry) };
            let bytes = estimate(entry, &child).filter(|bytes| *bytes >= 0.0);
            if let Some(bytes) = bytes {
                let cost = bytes * if is_leaf { 1.0 } else { self.margin(entry) } + entry.header_len() as f64 + toll;
                to_beat = to_beat.min(cost);
                found(entry, cost);
            }
        }
    }
}
