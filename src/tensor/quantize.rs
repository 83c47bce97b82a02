//! Floats as integers with a scale and a zero point. This is the only lossy operation on a tensor.

use bytemuck::pod_read_unaligned;
use half::{bf16, f16};

use super::cells::differing;
use super::layout::TensorLayout;
use super::quantization::{Quantization, levels_of};
use super::tile::{Entries, Tile};
use super::{Tensor, in_parallel};
use crate::vector::Vector;
use crate::{DType, Error, Result, Value};

impl Tensor {
    /// The scale and zero point, if the tensor is quantized.
    pub fn quantization(&self) -> Option<Quantization> {
        self.layout.quantization
    }

    /// Rounds floats to integers of `dtype` (8 to 32 bits), with a scale that spans the elements, the fill value and
    /// zero. Zero stays exact, and no element moves by more than [`Quantization::max_error`].
    pub fn quantize(&self, dtype: DType) -> Result<Self> {
        let (levels, read) = (levels_of(&dtype)?, float_reader(self.dtype())?);
        let widen = |(low, high): (f64, f64), real: f64| (low.min(real), high.max(real));
        let of_tiles = in_parallel(self.tiles.numbers()?.into_iter(), |number| {
            let reals = self.entries_of(number)?;
            reals.cells.iter_bytes().try_fold((0.0, 0.0), |range, cell| Ok(widen(range, finite(read(cell))?)))
        })?;
        let of_fill = widen((0.0, 0.0), finite(read(self.layout.fill_bytes()))?);
        let (low, high) = of_tiles.into_iter().fold(of_fill, |range, (low, high)| widen(widen(range, low), high));
        // One level is left spare, since the zero point is rounded to a whole level.
        let steps = (levels.end() - levels.start() - 1) as f64;
        let scale = if low == high { 1.0 } else { (high / steps - low / steps).max(f64::MIN_POSITIVE) };
        self.quantize_with(dtype, Quantization::new(scale, levels.start() - (low / scale).round() as i64)?)
    }

    /// As [`Tensor::quantize`], with a given scale and zero point. An element that they cannot reach is an error.
    pub fn quantize_with(&self, dtype: DType, quantization: Quantization) -> Result<Self> {
        let (levels, read) = (quantization.check(&dtype)?, float_reader(self.dtype())?);
        let Quantization { scale, zero_point } = quantization;
        let width = dtype.width().unwrap_or_default();
        self.converted(dtype.clone(), Some(quantization), &|cell, out| {
            let real = finite(read(cell))?;
            let level = ((real / scale).round() as i64).saturating_add(zero_point);
            if !levels.contains(&level) {
                return Err(Error::invalid(format_args!(
                    "{real} is out of the range of {dtype} at scale {scale} and zero point {zero_point}"
                )));
            }
            out.push_stored(Some(&level.to_le_bytes()[..width]))
        })
    }

    /// The reals that a quantized tensor stands for, in the float type `dtype`. Those past its range become its largest.
    pub fn dequantize(&self, dtype: DType) -> Result<Self> {
        let Quantization { scale, zero_point } =
            self.quantization().ok_or_else(|| Error::invalid("the tensor is not quantized"))?;
        let levels = levels_of(self.dtype())?;
        let (largest, write): (f64, PushReal) = match dtype {
            DType::F16 => {
                (f16::MAX.into(), |real, out| out.push_stored(Some(&f16::from_f64_const(real).to_le_bytes())))
            }
            DType::BF16 => {
                (bf16::MAX.into(), |real, out| out.push_stored(Some(&bf16::from_f64_const(real).to_le_bytes())))
            }
            DType::F32 => (f32::MAX.into(), |real, out| out.push_stored(Some(&(real as f32).to_le_bytes()))),
            DType::F64 => (f64::MAX, |real, out| out.push_stored(Some(&real.to_le_bytes()))),
            _ => return Err(Error::wrong_type("a float type", dtype)),
        };
        self.converted(dtype, None, &|cell, out| {
            let unsigned = cell.iter().rev().fold(0, |level, &byte| level << 8 | i64::from(byte));
            let level = if unsigned > *levels.end() { unsigned - (1 << (8 * cell.len())) } else { unsigned };
            write(((level - zero_point) as f64 * scale).clamp(-largest, largest), out)
        })
    }

    /// Converts the fill value and every stored element.
    fn converted(&self, dtype: DType, quantization: Option<Quantization>, convert: &Convert<'_>) -> Result<Self> {
        let mut fill = Vector::new(&dtype);
        convert(self.layout.fill_bytes(), &mut fill)?;
        let fill = Value::from_bytes(&dtype, fill.bytes_at(0))?;
        self.map_tiles(TensorLayout { dtype, fill, quantization, ..self.layout.clone() }, |tile, layout, extents| {
            let (before, mut cells) = (tile.entries(&self.layout, extents)?, Vector::new(&layout.dtype));
            before.cells.iter_bytes().try_for_each(|cell| convert(cell, &mut cells))?;
            let mut after = Entries::new(&layout.dtype);
            differing(&cells, layout.fill_bytes())
                .try_for_each(|nth| after.push(before.positions[nth], cells.bytes_at(nth)))?;
            Tile::from_entries(layout, extents, &after)
        })
    }
}

type PushReal = fn(f64, &mut Vector<'_>) -> Result<()>;

/// Appends what one element becomes.
type Convert<'a> = dyn Fn(&[u8], &mut Vector<'static>) -> Result<()> + Sync + 'a;

fn float_reader(dtype: &DType) -> Result<fn(&[u8]) -> f64> {
    Ok(match dtype {
        DType::F16 => |cell| pod_read_unaligned::<f16>(cell).into(),
        DType::BF16 => |cell| pod_read_unaligned::<bf16>(cell).into(),
        DType::F32 => |cell| pod_read_unaligned::<f32>(cell).into(),
        DType::F64 => pod_read_unaligned::<f64>,
        _ => return Err(Error::wrong_type("a tensor of floats", dtype)),
    })
}

fn finite(real: f64) -> Result<f64> {
    if real.is_finite() { Ok(real) } else { Err(Error::invalid(format_args!("{real} cannot be quantized"))) }
}
