//! What a codec declares about itself, so that others can steer their children without knowing it.

use std::ops::BitOr;

/// A set of things that are true of a codec, joined with `|`. Most name the structure that it exploits.
///
/// A parent knows what is left in its child: the quotients of a divisor have no common step, and a table of counts is
/// too short for a dictionary. It says so with [`Selector::banning`](crate::Selector::banning) and
/// [`Selector::only`](crate::Selector::only), which treat built-in and outside codecs alike. So a codec that declares
/// nothing is never banned, and is never chosen where only some traits are allowed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits(u32);

impl Traits {
    /// The empty set.
    pub const NONE: Self = Self(0);
    /// Stores the values itself, as `bitpack` does. It need not win by a margin, and `only` never rules it out.
    pub const LEAF: Self = Self(1 << 0);
    /// Decodes hundreds of rows to reach one, as `zstd` does.
    pub const PAGED: Self = Self(1 << 1);
    /// Exploits that only a few values are far from the rest, as `patched` does.
    pub const OUTLIERS: Self = Self(1 << 2);
    /// Gives frequent values short codes, as `varbits` and `entropy` do.
    pub const SKEW: Self = Self(1 << 3);
    /// Exploits that most rows hold one value, as `sparse` does.
    pub const FILLER: Self = Self(1 << 4);
    /// Exploits that neighbours are equal, as `runs` does.
    pub const RUNS: Self = Self(1 << 5);
    /// Exploits that few values are distinct, as `dict` does.
    pub const DICTIONARY: Self = Self(1 << 6);
    /// Stores each row's difference from the one before, as `delta` does.
    pub const DIFFERENCES: Self = Self(1 << 7);
    /// Stores differences at the [lags](crate::Selector::lags) of a grid, as `stride` does.
    pub const LAGS: Self = Self(1 << 8);
    /// Stores what a fitted sum of earlier rows misses, as `predict` does.
    pub const PREDICTION: Self = Self(1 << 9);
    /// Needs a long, smooth series, as `predict` and `pco` do.
    pub const SERIES: Self = Self(1 << 10);
    /// Exploits a step that all the values share, as `divisor` does.
    pub const MULTIPLES: Self = Self(1 << 11);
    /// Stores floats as decimal digits, as `decimal` does.
    pub const DECIMALS: Self = Self(1 << 12);
    /// Finds long repeats at any distance, as `zstd` does.
    pub const REPEATS: Self = Self(1 << 13);
    /// Stores text as the numbers in a template, as `pattern` does.
    pub const TEMPLATES: Self = Self(1 << 14);
    /// Its estimate is never far too low, so it is run whenever that is below the real cost of the favourite. Every
    /// outside codec is treated so.
    pub(crate) const MEASURED: Self = Self(1 << 31);

    /// Whether the sets share a trait.
    pub(crate) fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
