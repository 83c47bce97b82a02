//! The values of chunks and tensors, as NumPy holds them.

use newchunk::{DType, Value};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::{arguments, value};

/// A flat type.
#[pyclass(frozen, eq, module = "newchunk._native")]
#[derive(PartialEq)]
pub struct Type(pub DType);

#[pymethods]
impl Type {
    #[new]
    fn new(dtype: &Bound<'_, PyAny>) -> PyResult<Self> {
        arguments::field("value", dtype).map(|field| Self(field.dtype().clone()))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    /// The NumPy dtype that shows these values, and the one that has their bytes, unless they cross as objects.
    fn numpy(&self) -> (String, Option<String>) {
        let same = match &self.0 {
            DType::BF16 => return ("float32".into(), Some("uint16".into())),
            DType::Date => return ("datetime64[D]".into(), Some("int32".into())),
            DType::Utf8 => return ("T".into(), None),
            DType::Bool => "bool".into(),
            DType::Categorical => "uint32".into(),
            DType::Complex64 | DType::Complex128 => self.0.to_string(),
            DType::Timestamp(unit, _) => format!("datetime64[{unit}]"),
            DType::Duration(unit) | DType::Time(unit) => format!("timedelta64[{unit}]"),
            DType::FixedBinary(width @ 1..) => format!("S{width}"),
            // From "i32" to "i4".
            number if number.is_integer() || number.is_float() => {
                format!("{}{}", &number.to_string()[..1], number.width().unwrap_or_default())
            }
            _ => return ("object".into(), None),
        };
        (same.clone(), Some(same))
    }
}

/// The bytes of a contiguous array, which stays alive and keeps its size while this does.
pub struct Bytes(PyBuffer<u8>);

impl Bytes {
    pub fn as_slice(&self) -> &[u8] {
        if self.0.len_bytes() == 0 {
            return &[];
        }
        // SAFETY: the buffer is contiguous, of this length, and held by `self`. As with every NumPy function that
        // releases the GIL, the caller must not write to the array from another thread during the call.
        unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }

    /// For an array that the package has just made, and not yet shown to anyone.
    pub fn as_mut_slice(&mut self) -> PyResult<&mut [u8]> {
        if self.0.readonly() {
            return Err(PyValueError::new_err("the array is read-only"));
        }
        if self.0.len_bytes() == 0 {
            return Ok(&mut []);
        }
        // SAFETY: as in `as_slice`. The buffer is writable, and nothing else refers to a new array.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.buf_ptr().cast(), self.0.len_bytes()) })
    }
}

impl FromPyObject<'_, '_> for Bytes {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let buffer = PyBuffer::get(&object)?;
        if buffer.is_c_contiguous() { Ok(Self(buffer)) } else { Err(PyValueError::new_err("the array has gaps")) }
    }
}

/// Values in C order: the bytes of an array, or a list of objects.
pub enum Cells {
    Raw(Bytes),
    Values(Vec<Value>),
}

impl FromPyObject<'_, '_> for Cells {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.cast::<PyList>() {
            Ok(list) => {
                list.iter().map(|item| value::from_python(&item, None)).collect::<PyResult<_>>().map(Self::Values)
            }
            Err(_) => object.extract().map(Self::Raw),
        }
    }
}

/// Values as a list of objects.
pub fn objects<'py>(py: Python<'py>, values: Vec<Value>, dtype: &DType) -> PyResult<Vec<Bound<'py, PyAny>>> {
    values.into_iter().map(|each| value::to_python(py, each, dtype)).collect()
}
