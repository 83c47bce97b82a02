//! What is known of a piece without decoding it.

use crate::chunk::Chunk;
use crate::codecs::kernels::accelerated;
use crate::types::wire::{put_bytes, put_varint, take, take_byte, take_bytes, take_varint};
use crate::vector::keys::{Integer, floats, is_bytes, with_integer};
use crate::vector::{Vector, typed};
use crate::{DType, Error, Result};

/// The most bytes that text bounds keep of what they have in common, and of what follows.
const SHARED_BYTES: usize = 32;
const DISTINCT_BYTES: usize = 8;

/// The low three bits of the first stored byte give the kind of bounds; two more say which counts follow.
mod tag {
    pub(super) const UNKNOWN: u8 = 0;
    pub(super) const EMPTY: u8 = 1;
    pub(super) const INTEGERS: u8 = 2;
    pub(super) const INTEGERS_FROM_ZERO: u8 = 3;
    pub(super) const FLOATS: u8 = 4;
    pub(super) const BYTES: u8 = 5;
    pub(super) const HAS_NA: u8 = 8;
    pub(super) const HAS_NAN: u8 = 16;
}

/// Statistics for skipping. They may cover more than is there, so they stay true as cells change and rows go.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Stats {
    pub(super) na_count: u32,
    pub(super) nan_count: u32,
    pub(super) bounds: Bounds,
}

/// A range that holds every value other than NA and NaN.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Bounds {
    Unknown,
    /// There is no such value.
    Empty,
    /// Of whole numbers, ticks, digits or codes.
    Integers(i128, i128),
    /// Rounded outwards.
    Floats(f32, f32),
    /// No value is below the first. No value, cut to the length of the second, is above the second.
    Bytes(Box<[u8]>, Box<[u8]>),
}

impl Stats {
    pub(super) fn of(vector: &Vector<'_>) -> Self {
        let na_count = vector.na_count();
        let na = if na_count == 0 { None } else { vector.na_words() };
        let (bytes, na) = (vector.fixed_bytes(), na.as_deref());
        let (bounds, nan_count) = match &vector.dtype {
            _ if na_count == vector.len => (Bounds::Empty, 0),
            DType::F32 => float_bounds(&typed::<f32>(bytes), na),
            DType::F64 => float_bounds(&typed::<f64>(bytes), na),
            DType::F16 | DType::BF16 => float_bounds(&floats(vector).unwrap_or_default(), na),
            DType::Complex64 | DType::Complex128 => (Bounds::Unknown, vector.len - na_count),
            dtype if is_bytes(dtype) => (byte_bounds(vector, na), 0),
            dtype => (with_integer!(dtype, integer_bounds(bytes, na)).unwrap_or(Bounds::Unknown), 0),
        };
        Self { na_count: na_count as u32, nan_count: nan_count as u32, bounds }
    }

    /// As [`Stats::of`], given the chunk that the vector has become.
    pub(super) fn of_compressed(vector: &Vector<'_>, chunk: &Chunk) -> Result<Self> {
        // Text is slow to compare, and a dictionary has each value once.
        if vector.dtype.width().is_none()
            && chunk.na_count() < vector.len
            && let Some(dictionary) = chunk.dictionary()?
        {
            return Ok(Self { na_count: chunk.na_count() as u32, ..Self::of(&dictionary.values()) });
        }
        Ok(Self::of(vector))
    }

    /// The statistics of `rows` copies of the one row that these describe.
    pub(super) fn repeated(self, rows: usize) -> Self {
        Self { na_count: self.na_count * rows as u32, nan_count: self.nan_count * rows as u32, ..self }
    }

    /// Whether these are of whole numbers, none of which is below any of `earlier`.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        matches!((&earlier.bounds, &self.bounds), (Bounds::Integers(_, max), Bounds::Integers(min, _)) if max <= min)
    }

    /// Covers `count` more values of which nothing is known.
    pub(super) fn widen_to_anything(&mut self, count: usize) {
        self.na_count = self.na_count.saturating_add(count as u32);
        self.nan_count = self.nan_count.saturating_add(count as u32);
        self.bounds = Bounds::Unknown;
    }

    /// Covers more values of the type.
    pub(super) fn widen(&mut self, values: &Vector<'_>) {
        let added = Self::of(values);
        self.na_count = self.na_count.saturating_add(added.na_count);
        self.nan_count = self.nan_count.saturating_add(added.nan_count);
        self.bounds = match (std::mem::replace(&mut self.bounds, Bounds::Unknown), added.bounds) {
            (Bounds::Empty, bounds) | (bounds, Bounds::Empty) => bounds,
            (Bounds::Integers(a, b), Bounds::Integers(c, d)) => Bounds::Integers(a.min(c), b.max(d)),
            (Bounds::Floats(a, b), Bounds::Floats(c, d)) => Bounds::Floats(a.min(c), b.max(d)),
            (Bounds::Bytes(a, b), Bounds::Bytes(c, d)) => {
                // An upper bound covers whatever starts with it, so of two that start alike the shorter is greater.
                let shared = b.len().min(d.len());
                let greater = if (&b[..shared], d.len()) >= (&d[..shared], b.len()) { b } else { d };
                cut_bounds(&a.min(c), &greater)
            }
            _ => Bounds::Unknown,
        };
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        let tag_at = out.len();
        out.push(0);
        for (count, flag) in [(self.na_count, tag::HAS_NA), (self.nan_count, tag::HAS_NAN)] {
            if count > 0 {
                out[tag_at] |= flag;
                put_varint(out, count.into());
            }
        }
        let kind = self.bounds.write(out);
        out[tag_at] |= kind;
    }

    pub(crate) fn read(input: &mut &[u8]) -> Result<Self> {
        let tag = take_byte(input)?;
        let mut count = |flag| if tag & flag == 0 { Ok(0) } else { take_varint(input) };
        let (na_count, nan_count) = (count(tag::HAS_NA)?, count(tag::HAS_NAN)?);
        Ok(Self { na_count, nan_count, bounds: Bounds::read(tag & !(tag::HAS_NA | tag::HAS_NAN), input)? })
    }
}

impl Bounds {
    /// Writes the bounds and returns their kind.
    fn write(&self, out: &mut Vec<u8>) -> u8 {
        match self {
            Self::Unknown => tag::UNKNOWN,
            Self::Empty => tag::EMPTY,
            Self::Integers(min, max) => match (i64::try_from(*min), u64::try_from(max.abs_diff(*min))) {
                (Ok(0), Ok(width)) => {
                    put_varint(out, width);
                    tag::INTEGERS_FROM_ZERO
                }
                (Ok(min), Ok(width)) => {
                    put_varint(out, ((min << 1) ^ (min >> 63)) as u64);
                    put_varint(out, width);
                    tag::INTEGERS
                }
                _ => tag::UNKNOWN,
            },
            Self::Floats(min, max) => {
                out.extend([min, max].iter().flat_map(|bound| bound.to_le_bytes()));
                tag::FLOATS
            }
            Self::Bytes(min, max) => {
                let shared = shared_len(min, max);
                put_bytes(out, min);
                put_varint(out, shared as u64);
                put_bytes(out, &max[shared..]);
                tag::BYTES
            }
        }
    }

    fn read(kind: u8, input: &mut &[u8]) -> Result<Self> {
        Ok(match kind {
            tag::UNKNOWN => Self::Unknown,
            tag::EMPTY => Self::Empty,
            tag::INTEGERS | tag::INTEGERS_FROM_ZERO => {
                let zigzag: u64 = if kind == tag::INTEGERS { take_varint(input)? } else { 0 };
                let min = i128::from(zigzag >> 1) ^ -i128::from(zigzag & 1);
                Self::Integers(min, min + i128::from(take_varint::<u64>(input)?))
            }
            tag::FLOATS => {
                let [min, max]: [f32; 2] = bytemuck::pod_read_unaligned(take(input, 8)?);
                Self::Floats(min, max)
            }
            tag::BYTES => {
                let min = take_bytes(input)?;
                let shared = take(&mut &min[..], take_varint(input)?)?;
                Self::Bytes(min.into(), [shared, take_bytes(input)?].concat().into())
            }
            _ => return Err(Error::corrupt("statistics are of an unknown kind")),
        })
    }
}

fn shared_len(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn cut_bounds(min: &[u8], max: &[u8]) -> Bounds {
    let len = shared_len(min, max).min(SHARED_BYTES) + DISTINCT_BYTES;
    Bounds::Bytes(min[..len.min(min.len())].into(), max[..len.min(max.len())].into())
}

fn byte_bounds(vector: &Vector<'_>, na: Option<&[u64]>) -> Bounds {
    let present = (0..vector.len).filter(|row| na.is_none_or(|na| na[row / 64] >> (row % 64) & 1 == 0));
    let mut values = present.map(|row| vector.bytes_at(row));
    let Some(first) = values.next() else { return Bounds::Empty };
    // Most values differ from both bounds in their first bytes, which compare as one number.
    let head = |value: &[u8]| match value.first_chunk() {
        Some(head) => u64::from_be_bytes(*head),
        None => value.iter().zip((0..8).rev()).fold(0, |head, (&byte, place)| head | u64::from(byte) << (8 * place)),
    };
    let (mut min, mut max) = ((head(first), first), (head(first), first));
    for value in values.map(|value| (head(value), value)) {
        if value < min {
            min = value;
        } else if value > max {
            max = value;
        }
    }
    cut_bounds(min.1, max.1)
}

fn integer_bounds<T: Integer>(bytes: &[u8], na: Option<&[u64]>) -> Bounds {
    let (min, max, _) = extremes(&typed::<T>(bytes), na, T::narrow(T::GREATEST), T::narrow(T::LEAST));
    match (min.widen().try_into(), max.widen().try_into()) {
        (Ok(min), Ok(max)) => Bounds::Integers(min, max),
        _ => Bounds::Unknown,
    }
}

fn float_bounds<T: Copy + PartialOrd + From<f32> + Into<f64>>(values: &[T], na: Option<&[u64]>) -> (Bounds, usize) {
    let (min, max, nan_count) = extremes(values, na, f32::INFINITY.into(), f32::NEG_INFINITY.into());
    // Adding zero turns -0.0 into 0.0, which filters do not tell apart.
    let (min, max): (f64, f64) = (min.into() + 0.0, max.into() + 0.0);
    let below = if f64::from(min as f32) > min { (min as f32).next_down() } else { min as f32 };
    let above = if f64::from(max as f32) < max { (max as f32).next_up() } else { max as f32 };
    (if min <= max { Bounds::Floats(below, above) } else { Bounds::Empty }, nan_count)
}

/// The least and greatest value and the number of NaNs, leaving out NAs.
fn extremes<T: Copy + PartialOrd>(values: &[T], na: Option<&[u64]>, top: T, bottom: T) -> (T, T, usize) {
    const BLOCK: usize = 1024;
    let Some(na) = na else { return dense_extremes(values, top, bottom) };
    let (mut min, mut max, mut nan_count) = (top, bottom, 0);
    let mut present = [top; BLOCK];
    for (block, na) in values.chunks(BLOCK).zip(na.chunks(BLOCK / 64)) {
        let mut len = 0;
        for (values, &word) in block.chunks(64).zip(na) {
            if word == 0 {
                present[len..][..values.len()].copy_from_slice(values);
                len += values.len();
            } else if word != u64::MAX {
                for (bit, &value) in values.iter().enumerate() {
                    present[len % BLOCK] = value;
                    len += (!word >> bit & 1) as usize;
                }
            }
        }
        let nans;
        (min, max, nans) = dense_extremes(&present[..len], min, max);
        nan_count += nans;
    }
    (min, max, nan_count)
}

/// Lowers `min` and raises `max` to cover the values, and counts the NaNs.
fn dense_extremes<T: Copy + PartialOrd>(values: &[T], min: T, max: T) -> (T, T, usize) {
    const LANES: usize = 16;
    let lower = |min: T, value: T| if value < min { value } else { min };
    let raise = |max: T, value: T| if value > max { value } else { max };
    accelerated(
        #[inline(always)]
        || {
            let (rows, rest) = values.as_chunks::<LANES>();
            let (mut mins, mut maxes) = ([min; LANES], [max; LANES]);
            for row in rows {
                for lane in 0..LANES {
                    mins[lane] = lower(mins[lane], row[lane]);
                    maxes[lane] = raise(maxes[lane], row[lane]);
                }
            }
            let min = mins.iter().chain(rest).copied().fold(min, lower);
            let max = maxes.iter().chain(rest).copied().fold(max, raise);
            (min, max, values.iter().filter(|value| value.partial_cmp(value).is_none()).count())
        },
    )
}
