//! Single chunks and their builder. `newchunk/_chunks.py` adds NumPy arrays.

use newchunk::bitvec::vec::BitVec;
use newchunk::limits::MAX_CHUNK_BYTES;
use newchunk::{Complex, CompressOptions, DType, Element, Error, Native, Result, SetOutcome, Value, bf16, f16};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::cells::{self, Bytes, Cells, Type};
use crate::error::OrRaise;
use crate::{arguments, value, work};

/// Calls a generic function with the Rust type that has the bytes of `dtype`, or evaluates `otherwise`.
macro_rules! with_native {
    ($dtype:expr, $function:ident $arguments:tt, $otherwise:expr) => {
        match $dtype {
            DType::I8 => $function::<i8> $arguments,
            DType::I16 => $function::<i16> $arguments,
            DType::I32 | DType::Date => $function::<i32> $arguments,
            DType::I64 | DType::Time(_) | DType::Timestamp(..) | DType::Duration(_) => $function::<i64> $arguments,
            DType::U8 => $function::<u8> $arguments,
            DType::U16 => $function::<u16> $arguments,
            DType::U32 | DType::Categorical => $function::<u32> $arguments,
            DType::U64 => $function::<u64> $arguments,
            DType::F16 => $function::<f16> $arguments,
            DType::BF16 => $function::<bf16> $arguments,
            DType::F32 => $function::<f32> $arguments,
            DType::F64 => $function::<f64> $arguments,
            DType::Complex64 => $function::<Complex<f32>> $arguments,
            DType::Complex128 => $function::<Complex<f64>> $arguments,
            _ => $otherwise,
        }
    };
}

fn misaligned(_: bytemuck::PodCastError) -> Error {
    Error::invalid("the array is not aligned")
}

fn extend<T: Native + bytemuck::Pod>(chunk: &mut newchunk::NewChunk, bytes: &[u8], na: &BitVec<u64>) -> Result<()> {
    let values: &[T] = if bytes.is_empty() { &[] } else { bytemuck::try_cast_slice(bytes).map_err(misaligned)? };
    if na.not_any() { chunk.extend_from_slice(values) } else { chunk.extend_masked(values, na) }
}

fn decode<T: Native + bytemuck::Pod>(chunk: &newchunk::Chunk, out: &mut [u8]) -> Result<()> {
    chunk.decode_into_or(0..chunk.len(), bytemuck::try_cast_slice_mut(out).map_err(misaligned)?, T::zeroed())
}

/// Pushes all the values, with NA where the mask says so, or none of them.
fn push_all(chunk: &mut newchunk::NewChunk, values: impl Iterator<Item = Value>, na: &BitVec<u64>) -> Result<()> {
    let mut checked = Vec::new();
    for (row, value) in values.enumerate() {
        let value = if na.get(row).is_some_and(|is_na| *is_na) { Value::Na } else { value };
        checked.push(value.cast(chunk.dtype()).map_err(|error| error.at_row(row as u64))?);
    }
    let mut longer = chunk.clone();
    checked.into_iter().try_for_each(|value| longer.push(value))?;
    *chunk = longer;
    Ok(())
}

#[pyclass(module = "newchunk._native")]
pub struct NewChunk(newchunk::NewChunk);

#[pymethods]
impl NewChunk {
    #[new]
    fn new(dtype: &Type) -> PyResult<Self> {
        if dtype.0.is_nested() {
            return Err(Error::invalid(format_args!("a chunk cannot hold {}, but a table can", dtype.0))).or_raise();
        }
        Ok(Self(newchunk::NewChunk::new(dtype.0.clone())))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn dtype(&self) -> Type {
        Type(self.0.dtype().clone())
    }

    fn push(&mut self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.push(value::from_python(value, None)?).or_raise()
    }

    /// `mask` has a byte for each value, which is not zero for NA.
    fn extend(&mut self, py: Python<'_>, cells: Cells, mask: Option<Bytes>) -> PyResult<()> {
        let (dtype, chunk) = (self.0.dtype().clone(), &mut self.0);
        work::run(py, || {
            let na: BitVec<u64> = mask.iter().flat_map(Bytes::as_slice).map(|&byte| byte != 0).collect();
            let bytes = match &cells {
                Cells::Values(values) => return push_all(chunk, values.iter().cloned(), &na),
                Cells::Raw(bytes) => bytes.as_slice(),
            };
            with_native!(
                dtype,
                extend(chunk, bytes, &na),
                match dtype {
                    DType::Bool => push_all(chunk, bytes.iter().map(|&byte| (byte != 0).into()), &na),
                    _ => push_all(chunk, bytes.chunks(dtype.width().unwrap_or(1).max(1)).map(Value::from), &na),
                }
            )
        })
    }

    fn get<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Bound<'py, PyAny>> {
        value::to_python(py, self.0.value(row).or_raise()?, self.0.dtype())
    }

    fn set(&mut self, row: usize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.set(row, value::from_python(value, None)?).or_raise()
    }

    fn compress(&self, py: Python<'_>, preset: &str, codec: Option<&str>) -> PyResult<Chunk> {
        let options = CompressOptions::new(arguments::preset(preset)?);
        let options = codec.into_iter().fold(options, CompressOptions::with_codec);
        work::run(py, || self.0.compress_with(&options).map(Chunk))
    }
}

#[pyclass(module = "newchunk._native")]
pub struct Chunk(newchunk::Chunk);

#[pymethods]
impl Chunk {
    #[staticmethod]
    fn from_bytes(py: Python<'_>, bytes: Bytes) -> PyResult<Self> {
        work::run(py, || newchunk::Chunk::from_bytes(bytes.as_slice()).map(Self))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &work::run(py, || Ok(self.0.to_bytes()))?))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn dtype(&self) -> Type {
        Type(self.0.dtype().clone())
    }

    fn na_count(&self) -> usize {
        self.0.na_count()
    }

    fn byte_len(&self) -> usize {
        self.0.byte_len()
    }

    fn codec_tree(&self) -> PyResult<String> {
        Ok(self.0.codec_tree().or_raise()?.summary())
    }

    fn get<'py>(&self, py: Python<'py>, row: usize) -> PyResult<Bound<'py, PyAny>> {
        value::to_python(py, self.0.value(row).or_raise()?, self.0.dtype())
    }

    fn set(&mut self, row: usize, value: &Bound<'_, PyAny>) -> PyResult<&'static str> {
        Ok(match self.0.set(row, value::from_python(value, None)?).or_raise()? {
            SetOutcome::InPlace => "in place",
            SetOutcome::Patched => "patched",
            _ => "reencoded",
        })
    }

    /// Another handle on the same bytes, which a later `set` does not change.
    fn share(&self) -> Self {
        Self(self.0.clone())
    }

    fn take(&self, rows: &Bound<'_, PyAny>) -> PyResult<Self> {
        let numbers: Vec<usize> = arguments::rows(rows, self.0.len() as u64)?.iter().map(|&n| n as usize).collect();
        work::run(rows.py(), || {
            let mut taken = newchunk::NewChunk::new(self.0.dtype().clone());
            self.0.extract_rows(&numbers, &mut taken)?;
            Ok(Self(taken.compress()))
        })
    }

    /// A byte for each row, which is 1 for NA.
    fn na_mask(&self) -> PyResult<Vec<u8>> {
        Ok(self.0.na_mask(0..self.0.len()).or_raise()?.iter().by_vals().map(u8::from).collect())
    }

    /// Fills a zeroed array, and leaves the zeros where there are NAs.
    fn read_into(&self, py: Python<'_>, mut out: Bytes) -> PyResult<()> {
        let (chunk, out) = (&self.0, out.as_mut_slice()?);
        if out.is_empty() {
            return Ok(());
        }
        work::run(py, || with_native!(chunk.dtype(), decode(chunk, out), decode_one_by_one(chunk, out)))
    }

    fn read_objects<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let values = work::run(py, || match self.0.dtype() {
            DType::Utf8 => all_strings::<String>(&self.0),
            DType::Binary => all_strings::<Vec<u8>>(&self.0),
            _ => (0..self.0.len()).map(|row| self.0.value(row)).collect(),
        })?;
        cells::objects(py, values, self.0.dtype())
    }
}

/// The chunk decodes in steps, and limits only each of those.
fn all_strings<T: Element + AsRef<[u8]> + Into<Value>>(chunk: &newchunk::Chunk) -> Result<Vec<Value>> {
    let mut bytes = 0;
    let counted = |string: Result<Option<T>>| {
        let string = string?;
        bytes += string.as_ref().map_or(0, |string| string.as_ref().len());
        if bytes > MAX_CHUNK_BYTES {
            return Err(Error::invalid(format_args!("the chunk decodes to over the limit of {MAX_CHUNK_BYTES} bytes")));
        }
        Ok(string.into())
    };
    chunk.iter()?.map(counted).collect()
}

/// For booleans and bytes of a fixed width, which cannot be lent as a slice of numbers.
fn decode_one_by_one(chunk: &newchunk::Chunk, out: &mut [u8]) -> Result<()> {
    if *chunk.dtype() == DType::Bool {
        let mut slots = chunk.iter::<bool>()?.zip(out);
        return slots.try_for_each(|(flag, slot)| flag.map(|flag| *slot = flag.unwrap_or_default().into()));
    }
    let mut slots = chunk.iter::<Vec<u8>>()?.zip(out.chunks_exact_mut(chunk.dtype().width().unwrap_or(1).max(1)));
    slots.try_for_each(|(bytes, slot)| bytes.map(|bytes| bytes.iter().for_each(|bytes| slot.copy_from_slice(bytes))))
}
