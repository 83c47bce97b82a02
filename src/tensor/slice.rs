//! What a caller selects along one axis.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};
use std::str::FromStr;

use super::region::{Region, Span};
use crate::{Error, Result};

/// A selection along one axis, by NumPy's rules.
///
/// Negative positions count from the end. A range is cut to fit the axis; an index must be in range, and drops the
/// axis from the result. In a list of slices, the axes that are left out at the end are taken whole.
///
/// ```
/// # use newchunk::Slice;
/// let slices = [(10..20).into(), Slice::range(None, None, -1), 3.into()];
/// assert_eq!(Slice::parse_list("10:20, ::-1, 3")?, slices);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Slice(Kind);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Index(i64),
    Range { start: Option<i64>, stop: Option<i64>, step: i64 },
}

impl Slice {
    /// The whole axis.
    pub const ALL: Self = Self::range(None, None, 1);

    /// One position.
    pub const fn index(index: i64) -> Self {
        Self(Kind::Index(index))
    }

    /// Every `step`-th position from `start` up to, but not including, `stop`. A negative step goes backwards.
    pub const fn range(start: Option<i64>, stop: Option<i64>, step: i64) -> Self {
        Self(Kind::Range { start, stop, step })
    }

    /// Reads slices that are separated by commas, such as `10:20,:,3`, with or without brackets around them.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let text = text.trim();
        let text = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text).trim();
        text.split_terminator(',').map(str::parse).collect()
    }

    /// The positions that this selects on an axis of `extent`, in order.
    pub fn positions(self, extent: u64) -> Result<impl ExactSizeIterator<Item = u64>> {
        let span = self.resolve(extent)?;
        Ok((0..span.count.try_into().unwrap_or(usize::MAX)).map(move |nth| span.at(nth as u64)))
    }

    pub(super) fn keeps_axis(self) -> bool {
        matches!(self.0, Kind::Range { .. })
    }

    pub(super) fn resolve(self, extent: u64) -> Result<Span> {
        let len = i128::from(extent);
        let from_end = |position: i64| i128::from(position) + if position < 0 { len } else { 0 };
        match self.0 {
            Kind::Index(index) if (0..len).contains(&from_end(index)) => Ok(Span::new(from_end(index) as u64, 1, 1)),
            Kind::Index(index @ 0..) => Err(Error::out_of_range(index, extent)),
            Kind::Index(index) => {
                Err(Error::invalid(format_args!("index {index} is out of range for a length of {extent}")))
            }
            Kind::Range { step: 0, .. } => Err(Error::invalid("the step of a slice cannot be zero")),
            Kind::Range { start, stop, step } => {
                let (low, high) = if step > 0 { (0, len) } else { (-1, len - 1) };
                let (first, last) = if step > 0 { (low, high) } else { (high, low) };
                let start = start.map_or(first, |start| from_end(start).clamp(low, high));
                let stop = stop.map_or(last, |stop| from_end(stop).clamp(low, high));
                let distance = ((stop - start) * i128::from(step.signum())).max(0) as u64;
                Ok(Span::new(start.max(0) as u64, step, distance.div_ceil(step.unsigned_abs())))
            }
        }
    }
}

impl Region {
    pub fn of(slices: &[Slice], dims: &[u64]) -> Result<Self> {
        if slices.len() > dims.len() {
            return Err(Error::invalid(format_args!("{} indices for a tensor of shape {dims:?}", slices.len())));
        }
        let slices = slices.iter().chain(std::iter::repeat(&Slice::ALL));
        slices.zip(dims).map(|(slice, &extent)| slice.resolve(extent)).collect::<Result<_>>().map(Self)
    }
}

impl FromStr for Slice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let fault =
            || Error::parse(format_args!("{:?} is not an index or a range such as 2, 2:8 or ::-1", text.trim()));
        let number = |part: &str| match part.trim() {
            "" => Ok(None),
            digits => digits.parse().map(Some).map_err(|_| fault()),
        };
        match text.split(':').map(number).collect::<Result<Vec<_>>>()?[..] {
            [Some(index)] => Ok(Self::index(index)),
            [start, stop] => Ok(Self::range(start, stop, 1)),
            [start, stop, step] => Ok(Self::range(start, stop, step.unwrap_or(1))),
            _ => Err(fault()),
        }
    }
}

impl From<i64> for Slice {
    fn from(index: i64) -> Self {
        Self::index(index)
    }
}

impl From<Range<i64>> for Slice {
    fn from(range: Range<i64>) -> Self {
        Self::range(Some(range.start), Some(range.end), 1)
    }
}

impl From<RangeFrom<i64>> for Slice {
    fn from(range: RangeFrom<i64>) -> Self {
        Self::range(Some(range.start), None, 1)
    }
}

impl From<RangeTo<i64>> for Slice {
    fn from(range: RangeTo<i64>) -> Self {
        Self::range(None, Some(range.end), 1)
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self::ALL
    }
}
