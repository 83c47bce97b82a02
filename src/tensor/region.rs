//! Strided boxes of positions, and the ways to cut them.

use std::ops::Range;

use super::walk::Order;

/// Evenly spaced positions on one axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u64,
    pub step: i64,
    pub count: u64,
}

impl Span {
    /// A step that is never taken becomes 1, so that no step is larger than its axis.
    pub fn new(start: u64, step: i64, count: u64) -> Self {
        Self { start, step: if count > 1 { step } else { 1 }, count }
    }

    /// The `nth` position.
    pub fn at(self, nth: u64) -> u64 {
        self.start.wrapping_add_signed((nth as i64).wrapping_mul(self.step))
    }

    /// Which of the positions `position` is.
    pub fn find(self, position: u64) -> Option<u64> {
        let distance = if self.step > 0 { position.checked_sub(self.start) } else { self.start.checked_sub(position) }?;
        let stride = self.step.unsigned_abs();
        Some(distance / stride).filter(|&nth| nth < self.count && distance % stride == 0)
    }

    /// Which of the positions lie in `bounds`.
    pub fn within(self, bounds: Range<u64>) -> Range<u64> {
        let before = |distance: u64| distance.div_ceil(self.step.unsigned_abs()).min(self.count);
        if self.step > 0 {
            before(bounds.start.saturating_sub(self.start))..before(bounds.end.saturating_sub(self.start))
        } else {
            before((self.start + 1).saturating_sub(bounds.end))..before((self.start + 1).saturating_sub(bounds.start))
        }
    }

    /// The positions, from the `nth` on, that lie in the same tile as that one.
    pub fn run_from(self, nth: u64, tile: u64) -> Range<u64> {
        let corner = self.at(nth) / tile * tile;
        nth..self.within(corner..corner.saturating_add(tile)).end
    }

    /// How many tiles the positions lie in.
    pub fn tile_count(self, tile: u64) -> u64 {
        let Some(last) = self.count.checked_sub(1) else { return 0 };
        ((self.start / tile).abs_diff(self.at(last) / tile) + 1).min(self.count)
    }

    pub fn part(self, range: &Range<u64>) -> Self {
        Self::new(self.at(range.start), self.step, range.end - range.start)
    }
}

/// A box within a [`Region`]: for each axis, which of the region's positions it has.
pub(crate) type AxisRanges = Vec<Range<u64>>;

/// A span for every axis of a tensor. Its elements are counted in C order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Region(pub Vec<Span>);

impl Region {
    pub fn whole(dims: &[u64]) -> Self {
        Self(dims.iter().map(|&extent| Span::new(0, 1, extent)).collect())
    }

    pub fn counts(&self) -> Vec<u64> {
        self.0.iter().map(|span| span.count).collect()
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|span| span.count).product()
    }

    pub fn part(&self, part: &[Range<u64>]) -> Self {
        Self(self.0.iter().zip(part).map(|(span, range)| span.part(range)).collect())
    }

    /// Which element lies at `index`.
    pub fn find(&self, index: &[u64]) -> Option<u64> {
        self.0.iter().zip(index).try_fold(0, |nth, (span, &position)| Some(nth * span.count + span.find(position)?))
    }

    /// Gives the index of the `nth` element.
    pub fn locate(&self, mut nth: u64, index: &mut [u64]) {
        for (span, position) in self.0.iter().zip(index).rev() {
            *position = span.at(nth % span.count);
            nth /= span.count;
        }
    }

    /// How many tiles of this shape the region touches.
    pub fn tile_count(&self, tile: &[u64]) -> u64 {
        self.0.iter().zip(tile).map(|(span, &tile)| span.tile_count(tile)).product()
    }

    /// Cuts the region at the boundaries of tiles of this shape, in C order.
    pub fn cut(&self, tile: Vec<u64>) -> impl Iterator<Item = AxisRanges> {
        let first = (self.len() > 0).then(|| self.0.iter().zip(&tile).map(|(s, &tile)| s.run_from(0, tile)).collect());
        std::iter::successors(first, move |part: &AxisRanges| {
            let moved = (0..part.len()).rfind(|&axis| part[axis].end < self.0[axis].count)?;
            let mut next = part.clone();
            for axis in moved..part.len() {
                next[axis] = self.0[axis].run_from(if axis == moved { part[axis].end } else { 0 }, tile[axis]);
            }
            Some(next)
        })
    }

    /// Cuts the region into boxes of whole tiles and about `budget` elements, as contiguous in `order` as that allows.
    pub fn blocks(&self, tile: &[u64], budget: u64, order: Order) -> impl Iterator<Item = AxisRanges> + use<'_> {
        self.cut(self.grow(tile.to_vec(), tile, budget, order))
    }

    /// Cuts the region into consecutive runs of at most `budget` elements, at tile boundaries where it can.
    pub fn slabs(&self, tile: &[u64], budget: u64) -> impl Iterator<Item = AxisRanges> + use<'_> {
        self.cut(self.grow(vec![1; tile.len()], tile, budget, Order::C))
    }

    /// Widens `block`, fastest axis first, until it holds `budget` of the region's elements.
    fn grow(&self, mut block: Vec<u64>, tile: &[u64], budget: u64, order: Order) -> Vec<u64> {
        for axis in order.fastest_first(block.len()) {
            let held = |(span, extent): (&Span, &u64)| extent.div_ceil(span.step.unsigned_abs()).min(span.count).max(1);
            let others = self.0.iter().zip(&block).enumerate().filter(|(other, _)| *other != axis);
            let room = (budget / others.map(|(_, pair)| held(pair)).product::<u64>()).max(1);
            if room < self.0[axis].count {
                let extent = room * self.0[axis].step.unsigned_abs();
                block[axis] = block[axis].max(if extent > tile[axis] { extent - extent % tile[axis] } else { extent });
                break;
            }
            block[axis] = u64::MAX;
        }
        block
    }

    /// The boxes that together hold the elements in `range`, in order.
    pub fn runs(&self, range: Range<u64>) -> Vec<AxisRanges> {
        let counts = self.counts();
        let mut parts = Vec::new();
        let mut next = range.start;
        while next < range.end {
            let mut part = vec![0..0; counts.len()];
            let (mut rest, mut len, mut whole_so_far) = (next, 1, true);
            for (axis, &count) in counts.iter().enumerate().rev() {
                let start = rest % count;
                let taken = if whole_so_far { ((range.end - next) / len).min(count - start) } else { 1 };
                part[axis] = start..start + taken;
                whole_so_far &= taken == count;
                len *= taken;
                rest /= count;
            }
            parts.push(part);
            next += len;
        }
        parts
    }
}
