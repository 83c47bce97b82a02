//! The COO, CSR and CSC forms of a tensor.

use super::cells::zeroed;
use super::grid::Grid;
use super::layout::TensorOptions;
use super::region::Region;
use super::shape::known_dims;
use super::walk::Order;
use super::write::{Scattered, Source};
use super::{Shape, SparseFormat, Tensor};
use crate::limits::MAX_CHUNK_ROWS;
use crate::{Error, Result, Value};

/// Tiles are made as large as they can be when the usual ones would list fewer elements than this, on average.
const FEW_PER_TILE: u64 = 256;

/// A tensor as the arrays of a [`SparseFormat`], laid out as in SciPy.
///
/// ```
/// # use newchunk::tensor::{Sparse, SparseFormat, Tensor, TensorOptions};
/// let coo = Sparse::coo([1_000_000, 1_000_000], vec![vec![7, 2], vec![0, 5]], Tensor::from_nested([1.5, 2.5])?)?;
/// let tensor = Tensor::from_sparse(&coo, &TensorOptions::default())?;
/// assert_eq!(tensor.get::<f64>(&[2, 5])?, 2.5);
/// assert_eq!(tensor.to_sparse(SparseFormat::Csr)?.indices(), [[5, 0]]);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Sparse {
    format: SparseFormat,
    dims: Vec<u64>,
    pointers: Vec<u64>,
    indices: Vec<Vec<u64>>,
    values: Tensor,
}

impl Sparse {
    /// Elements in any order. `indices` has a list for each axis, as long as `values`, which has rank 1.
    pub fn coo(shape: impl TryInto<Shape, Error: Into<Error>>, indices: Vec<Vec<u64>>, values: Tensor) -> Result<Self> {
        Self { format: SparseFormat::Coo, dims: known_dims(shape)?, pointers: Vec::new(), indices, values }.checked()
    }

    /// A matrix whose row `i` has the elements from `pointers[i]` up to `pointers[i + 1]`, in these `columns`.
    pub fn csr(
        shape: impl TryInto<Shape, Error: Into<Error>>,
        pointers: Vec<u64>,
        columns: Vec<u64>,
        values: Tensor,
    ) -> Result<Self> {
        Self { format: SparseFormat::Csr, dims: known_dims(shape)?, pointers, indices: vec![columns], values }.checked()
    }

    /// A matrix whose column `i` has the elements from `pointers[i]` up to `pointers[i + 1]`, in these `rows`.
    pub fn csc(
        shape: impl TryInto<Shape, Error: Into<Error>>,
        pointers: Vec<u64>,
        rows: Vec<u64>,
        values: Tensor,
    ) -> Result<Self> {
        Self { format: SparseFormat::Csc, dims: known_dims(shape)?, pointers, indices: vec![rows], values }.checked()
    }

    /// Which form this is.
    pub fn format(&self) -> SparseFormat {
        self.format
    }

    /// The extents of the tensor.
    pub fn dims(&self) -> &[u64] {
        &self.dims
    }

    /// Where each row (CSR) or column (CSC) starts, and where the last ends. Empty for COO.
    pub fn pointers(&self) -> &[u64] {
        &self.pointers
    }

    /// A list of indices for each axis (COO), or the one list of columns (CSR) or rows (CSC).
    pub fn indices(&self) -> &[Vec<u64>] {
        &self.indices
    }

    /// The listed elements, as a tensor of rank 1.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    fn checked(self) -> Result<Self> {
        let &[count] = self.values.dims() else {
            return Err(Error::invalid(format_args!("sparse values need rank 1, not shape {}", self.values.shape())));
        };
        let mut extents = self.dims.clone();
        if let Some(major) = self.format.major_axis(&self.dims)? {
            let needed = extents.remove(major) + 1;
            let ends = (self.pointers.first(), self.pointers.last());
            if self.pointers.len() as u64 != needed || ends != (Some(&0), Some(&count)) || !self.pointers.is_sorted() {
                return Err(Error::invalid(format_args!(
                    "there must be {needed} pointers that rise from 0 to {count}"
                )));
            }
        }
        if self.indices.len() != extents.len() || self.indices.iter().any(|list| list.len() as u64 != count) {
            return Err(Error::invalid(format_args!("there must be {} lists of {count} indices", extents.len())));
        }
        for (list, &extent) in self.indices.iter().zip(&extents) {
            if let Some(&outside) = list.iter().find(|&&index| index >= extent) {
                return Err(Error::out_of_range(outside, extent));
            }
        }
        Ok(self)
    }
}

impl Tensor {
    /// A sparse tensor, in memory that follows the number of listed elements. An element given twice is an error.
    pub fn from_sparse(sparse: &Sparse, options: &TensorOptions) -> Result<Self> {
        let mut tensor = Self::new(sparse.values.dtype().clone(), sparse.dims(), options)?;
        tensor.layout.sparse = Some(sparse.format);
        tensor.check_zero_fill()?;
        let values = sparse.values.read_cells(&Region::whole(sparse.values.dims()))?;
        let is_narrow = tensor.dtype().width().is_some_and(|width| width <= 16);
        let is_thin = values.len as u64 / FEW_PER_TILE < tensor.layout.grid.tile_count();
        if options.tile_shape.is_none() && is_narrow && is_thin {
            // Half the limit, since a chosen tile may exceed its budget to avoid a sliver.
            tensor.layout.grid = Grid::choose(sparse.dims.clone(), MAX_CHUNK_ROWS as u64 / 2)?;
        }
        let major = sparse.format.major_axis(&sparse.dims)?;
        let (mut scattered, mut index, mut line) = (Scattered::new(tensor.dtype()), Vec::new(), 0);
        for (nth, cell) in values.iter_bytes().enumerate() {
            index.clear();
            index.extend(sparse.indices.iter().map(|list| list[nth]));
            if let Some(major) = major {
                while sparse.pointers[line + 1] <= nth as u64 {
                    line += 1;
                }
                index.insert(major, line as u64);
            }
            scattered.push(tensor.layout.grid.locate(&index), cell)?;
        }
        tensor.scatter(scattered)?;
        Ok(tensor)
    }

    /// The elements whose bits are not zero, sorted by index (by column first for CSC). The fill value must be zero.
    pub fn to_sparse(&self, format: SparseFormat) -> Result<Sparse> {
        self.check_zero_fill()?;
        let dims = self.dims().to_vec();
        let major = format.major_axis(&dims)?;
        let order = if format == SparseFormat::Csc { Order::Fortran } else { Order::C };
        let (places, cells) = self.listed(order)?;
        let along =
            |(&extent, stride): (&u64, i64)| places.iter().map(|place| place / stride as u64 % extent).collect();
        let mut indices: Vec<Vec<u64>> = dims.iter().zip(order.strides(&dims)).map(along).collect();
        let mut pointers = Vec::new();
        if let Some(major) = major {
            pointers = zeroed(dims[major] + 1, 1)?;
            indices.remove(major).into_iter().for_each(|line| pointers[line as usize + 1] += 1);
            (1..pointers.len()).for_each(|line| pointers[line] += pointers[line - 1]);
        }
        let mut values = Self::new(self.dtype().clone(), [places.len()], &TensorOptions::default())?;
        values.write_packed(&Region::whole(values.dims()), Source::of(&cells))?;
        Ok(Sparse { format, dims, pointers, indices, values })
    }

    fn check_zero_fill(&self) -> Result<()> {
        let is_zero = match self.quantization() {
            Some(quantization) => Value::I64(quantization.zero_point()).into_type(self.dtype())? == *self.fill(),
            None => *self.fill() == Value::from_bytes(self.dtype(), &vec![0; self.dtype().width().unwrap_or(0)])?,
        };
        if is_zero { Ok(()) } else { Err(Error::invalid("a sparse form needs a tensor whose fill value is zero")) }
    }
}
