//! Reading and building tensors. `newchunk/_indexing.py` adds NumPy's rules of indexing.

use newchunk::tensor::{Sparse, SparseFormat};
use newchunk::{Error, Result, Slice, TensorOptions};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::cells::{self, Bytes, Cells, Type};
use crate::work;

/// The start, stop and step of a `range` of positions along an axis.
pub type Span = (i64, i64, i64);

pub fn slices(spans: &[Span]) -> Vec<Slice> {
    // A range that runs down to position 0 stops at a negative number, which in a slice would count from the end.
    spans.iter().map(|&(start, stop, step)| Slice::range(Some(start), (stop >= 0).then_some(stop), step)).collect()
}

const FORMATS: [(&str, SparseFormat); 3] =
    [("coo", SparseFormat::Coo), ("csr", SparseFormat::Csr), ("csc", SparseFormat::Csc)];

fn sparse_format(name: &str) -> Result<SparseFormat> {
    let known = FORMATS.into_iter().find(|(known, _)| *known == name).map(|(_, format)| format);
    known.ok_or_else(|| Error::invalid(format_args!("the format must be \"csr\", \"csc\" or \"coo\", not {name:?}")))
}

fn tiled(tile_shape: Option<Vec<u64>>) -> TensorOptions {
    tile_shape.into_iter().fold(TensorOptions::default(), |options, shape| options.with_tile_shape(&shape))
}

#[pyclass(frozen, module = "newchunk._native")]
pub struct Tensor(pub newchunk::Tensor);

#[pymethods]
impl Tensor {
    /// A tensor that holds nothing but zeros, or the value of the scalar `fill`.
    #[staticmethod]
    fn filled(
        py: Python<'_>,
        dtype: &Type,
        shape: Vec<u64>,
        tile_shape: Option<Vec<u64>>,
        fill: Option<&Self>,
    ) -> PyResult<Self> {
        work::run(py, || {
            let fill = fill.map(|scalar| scalar.0.value(&[])).transpose()?;
            let options = fill.into_iter().fold(tiled(tile_shape), TensorOptions::with_fill);
            newchunk::Tensor::new(dtype.0.clone(), shape, &options).map(Self)
        })
    }

    #[staticmethod]
    fn from_cells(py: Python<'_>, dtype: &Type, shape: Vec<u64>, cells: Cells) -> PyResult<Self> {
        let dtype = dtype.0.clone();
        let build = || match &cells {
            Cells::Raw(bytes) => newchunk::Tensor::from_raw(dtype, shape, bytes.as_slice()),
            Cells::Values(values) => newchunk::Tensor::from_values(dtype, shape, values),
        };
        work::run(py, build).map(Self)
    }

    /// `indices` has a list for each axis (COO), or the pointers and then the indices.
    #[staticmethod]
    fn from_sparse(
        py: Python<'_>,
        format: &str,
        shape: Vec<u64>,
        indices: Vec<PyBuffer<u64>>,
        values: &Self,
        tile_shape: Option<Vec<u64>>,
    ) -> PyResult<Self> {
        let mut lists = indices.iter().map(|list| list.to_vec(py)).collect::<PyResult<Vec<_>>>()?;
        let (format, values) = (format.to_owned(), values.0.clone());
        work::run_aside(py, move || {
            let sparse = match (sparse_format(&format)?, &mut lists[..]) {
                (SparseFormat::Csr, [a, b]) => Sparse::csr(shape, std::mem::take(a), std::mem::take(b), values),
                (SparseFormat::Csc, [a, b]) => Sparse::csc(shape, std::mem::take(a), std::mem::take(b), values),
                _ => Sparse::coo(shape, lists, values),
            };
            newchunk::Tensor::from_sparse(&sparse?, &tiled(tile_shape)).map(Self)
        })
    }

    /// The indices as `from_sparse` takes them, and the values.
    fn to_sparse<'py>(&self, py: Python<'py>, format: String) -> PyResult<(Vec<Bound<'py, PyBytes>>, Self)> {
        let tensor = self.0.clone();
        let sparse = work::run_aside(py, move || tensor.to_sparse(sparse_format(&format)?))?;
        let pointers = (sparse.format() != SparseFormat::Coo).then(|| sparse.pointers());
        let lists = pointers.into_iter().chain(sparse.indices().iter().map(Vec::as_slice));
        Ok((lists.map(|list| PyBytes::new(py, bytemuck::cast_slice(list))).collect(), Self(sparse.values().clone())))
    }

    #[getter]
    fn dtype(&self) -> Type {
        Type(self.0.dtype().clone())
    }

    #[getter]
    fn shape(&self) -> Vec<u64> {
        self.0.dims().to_vec()
    }

    #[getter]
    fn tile_shape(&self) -> Vec<u64> {
        self.0.tile_shape().to_vec()
    }

    #[getter]
    fn sparse_format(&self) -> Option<&'static str> {
        let format = self.0.array_options().sparse_format().ok()?;
        FORMATS.into_iter().find(|(_, known)| *known == format).map(|(name, _)| name)
    }

    fn byte_len(&self, py: Python<'_>) -> PyResult<u64> {
        work::run(py, || self.0.byte_len())
    }

    fn read_into(&self, py: Python<'_>, spans: Vec<Span>, mut out: Bytes) -> PyResult<()> {
        let out = out.as_mut_slice()?;
        work::run(py, || self.0.read_raw(&slices(&spans), out))
    }

    fn read_objects<'py>(&self, py: Python<'py>, spans: Vec<Span>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        cells::objects(py, work::run(py, || self.0.read_values(&slices(&spans)))?, self.0.dtype())
    }
}
