//! Shapes that may be partly unknown.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::limits::MAX_RANK;
use crate::{Error, Result};

const UNKNOWN: i64 = -1;

/// The extents of a tensor. The rank, or any extent, may be unknown.
///
/// Shapes convert from arrays, slices and vectors of integers, in which -1 is an unknown extent. Two shapes are equal
/// when their extents match and all are known; a shape with unknown parts equals only itself and its clones.
///
/// ```
/// # use newchunk::Shape;
/// let batch = Shape::new([-1, 4])?;
/// assert_eq!(batch.to_string(), "[?, 4]");
/// assert!(batch.is_compatible_with(&Shape::new([32, 4])?));
/// assert_eq!(batch.element_count()?, None);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
pub struct Shape(Arc<Option<Vec<i64>>>);

impl Shape {
    /// A shape of these extents, where -1 means unknown.
    pub fn new<T: TryInto<i64> + fmt::Display + Copy>(extents: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut checked = Vec::new();
        for extent in extents {
            let fitted = extent.try_into().ok().filter(|&extent| extent >= UNKNOWN);
            checked.push(fitted.ok_or_else(|| Error::invalid(format_args!("{extent} is not a valid extent")))?);
            Error::check_limit("the rank", checked.len(), MAX_RANK)?;
        }
        Ok(Self(Arc::new(Some(checked))))
    }

    /// The shape of rank 0, which has one element.
    pub fn scalar() -> Self {
        Self(Arc::new(Some(Vec::new())))
    }

    /// A shape of unknown rank.
    pub fn unknown() -> Self {
        Self(Arc::new(None))
    }

    /// The number of axes, if it is known.
    pub fn rank(&self) -> Option<usize> {
        self.extents().map(<[i64]>::len)
    }

    /// The extents, with -1 for each unknown one. `None` if the rank is unknown.
    pub fn extents(&self) -> Option<&[i64]> {
        self.0.as_deref()
    }

    /// The extent of one axis, if it is known. An axis past a known rank is an error.
    pub fn size(&self, axis: usize) -> Result<Option<u64>> {
        let Some(extents) = self.extents() else { return Ok(None) };
        let extent = extents.get(axis).ok_or_else(|| Error::out_of_range(axis, extents.len()))?;
        Ok(u64::try_from(*extent).ok())
    }

    /// The product of the extents, if all are known. A product over `i64::MAX` is an error.
    pub fn element_count(&self) -> Result<Option<u64>> {
        match self.known() {
            None => Ok(None),
            Some(dims) if dims.contains(&0) => Ok(Some(0)),
            Some(dims) => checked_product(&dims).map(Some),
        }
    }

    /// Whether one tensor could have both shapes.
    pub fn is_compatible_with(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (self.extents(), other.extents()) else { return true };
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(&a, &b)| a == b || a == UNKNOWN || b == UNKNOWN)
    }

    fn known(&self) -> Option<Vec<u64>> {
        self.extents()?.iter().map(|&extent| u64::try_from(extent).ok()).collect()
    }

    /// The shape of extents that were checked before.
    pub(super) fn of(dims: &[u64]) -> Self {
        Self(Arc::new(Some(dims.iter().map(|&extent| extent as i64).collect())))
    }
}

/// The extents of a shape that a tensor can have.
pub(super) fn known_dims(shape: impl TryInto<Shape, Error: Into<Error>>) -> Result<Vec<u64>> {
    let shape = shape.try_into().map_err(Into::into)?;
    let dims =
        shape.known().ok_or_else(|| Error::invalid(format_args!("a tensor needs a known shape, not {shape}")))?;
    checked_product(&dims)?;
    Ok(dims)
}

/// The product of the extents other than zero. It bounds every stride, so it must fit even in an empty tensor.
pub(super) fn checked_product(dims: &[u64]) -> Result<u64> {
    let product = dims.iter().try_fold(1i64, |product, &extent| product.checked_mul(extent.max(1).try_into().ok()?));
    let overflow = || Error::invalid(format_args!("the element count of shape {dims:?} overflows 63 bits"));
    product.map(|product| product as u64).ok_or_else(overflow)
}

impl PartialEq for Shape {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0 == other.0 && self.known().is_some())
    }
}

impl Eq for Shape {}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(extents) = self.extents() else { return f.pad("<unknown>") };
        let text = |&extent: &i64| if extent == UNKNOWN { "?".to_owned() } else { extent.to_string() };
        f.pad(&format!("[{}]", extents.iter().map(text).collect::<Vec<_>>().join(", ")))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl<T: TryInto<i64> + fmt::Display + Copy, const RANK: usize> TryFrom<[T; RANK]> for Shape {
    type Error = Error;

    fn try_from(extents: [T; RANK]) -> Result<Self> {
        Self::new(extents)
    }
}

impl<T: TryInto<i64> + fmt::Display + Copy> TryFrom<&[T]> for Shape {
    type Error = Error;

    fn try_from(extents: &[T]) -> Result<Self> {
        Self::new(extents.iter().copied())
    }
}

impl<T: TryInto<i64> + fmt::Display + Copy> TryFrom<Vec<T>> for Shape {
    type Error = Error;

    fn try_from(extents: Vec<T>) -> Result<Self> {
        Self::new(extents)
    }
}

impl Serialize for Shape {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.extents().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let extents = Option::<Vec<i64>>::deserialize(deserializer)?;
        extents.map_or_else(|| Ok(Self::unknown()), Self::new).map_err(de::Error::custom)
    }
}
