//! The names of the sparse forms.

use crate::{Error, Result};

/// A way to list the elements of a tensor that are not zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SparseFormat {
    /// Compressed sparse rows of a matrix.
    Csr,
    /// Compressed sparse columns of a matrix.
    Csc,
    /// An index on every axis for each element, at any rank.
    Coo,
    /// Lists of lists: what ND4J takes a sparse array without a format flag to be. No tensor has this form.
    Lil,
}

impl SparseFormat {
    /// ND4J's code for it.
    pub fn code(self) -> u8 {
        match self {
            Self::Csr => 1,
            Self::Csc => 2,
            Self::Coo => 3,
            Self::Lil => 4,
        }
    }

    /// For a compressed matrix, the axis that has the pointers.
    pub(super) fn major_axis(self, dims: &[u64]) -> Result<Option<usize>> {
        match self {
            Self::Coo => Ok(None),
            Self::Lil => Err(Error::unsupported("lists of lists are not supported; use COO, CSR or CSC")),
            _ if dims.len() != 2 => Err(Error::invalid(format_args!("CSR and CSC need a matrix, not shape {dims:?}"))),
            _ => Ok(Some(usize::from(self == Self::Csc))),
        }
    }
}
