//! ND4J's flags word.

use serde::{Deserialize, Serialize};

use super::ElementType;
use crate::tensor::{SparseFormat, Tensor};
use crate::{DType, Error, Result};

/// How an array is held.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ArrayKind {
    /// In plain tiles.
    Dense = 1,
    /// As a list of the elements that are not zero.
    Sparse = 2,
    /// In compressed tiles.
    Compressed = 3,
    /// It has no elements.
    Empty = 4,
    /// In rows of different lengths. No tensor has this form.
    Ragged = 5,
}

/// What the elements of an array stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// Themselves.
    Continuous = 1,
    /// Complex numbers.
    Complex = 2,
    /// Reals, by way of a scale and a zero point.
    Quantized = 3,
}

/// A description of an array that is also ND4J's flags word, with the bit values of its later releases.
///
/// Any word is accepted and its unknown bits are kept. Where flags contradict each other, ND4J's precedence decides.
/// [`ArrayKind`] and [`Space`] cast to ND4J's codes with `as`.
///
/// ```
/// # use newchunk::tensor::{ArrayKind, ArrayOptions, ElementType, SparseFormat};
/// let options = ArrayOptions::default().with_element_type(ElementType::I32)?.with_sparse_format(SparseFormat::Csc);
/// assert_eq!(options.flags(), ArrayOptions::SPARSE | ArrayOptions::INT | ArrayOptions::CSC);
/// assert_eq!(options.kind(), ArrayKind::Sparse);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArrayOptions(u64);

macro_rules! flags {
    ($($name:ident = $bit:literal),* $(,)?) => {
        impl ArrayOptions {
            $(
                #[doc = concat!("The flag `ARRAY_", stringify!($name), "`.")]
                pub const $name: u64 = 1 << $bit;
            )*
        }
    };
}

flags! {
    SPARSE = 1, COMPRESSED = 2, EMPTY = 3, RAGGED = 4, CSR = 5, CSC = 6, COO = 7, COMPLEX = 9, QUANTIZED = 10,
    BHALF = 11, HALF = 12, FLOAT = 13, DOUBLE = 14, CHAR = 15, SHORT = 16, INT = 17, LONG = 18, BOOL = 19, UTF8 = 20,
    EXTRAS = 21, UTF16 = 22, UNSIGNED = 23, UTF32 = 24, HAS_PADDED_BUFFER = 25,
}

// Each table is in order of precedence.
impl ArrayOptions {
    const KINDS: [(u64, ArrayKind); 4] = [
        (Self::SPARSE, ArrayKind::Sparse),
        (Self::COMPRESSED, ArrayKind::Compressed),
        (Self::EMPTY, ArrayKind::Empty),
        (Self::RAGGED, ArrayKind::Ragged),
    ];
    const SPACES: [(u64, Space); 2] = [(Self::QUANTIZED, Space::Quantized), (Self::COMPLEX, Space::Complex)];
    const FORMATS: [(u64, SparseFormat); 3] =
        [(Self::CSC, SparseFormat::Csc), (Self::CSR, SparseFormat::Csr), (Self::COO, SparseFormat::Coo)];
    const TYPES: [(u64, ElementType); 16] = [
        (Self::FLOAT, ElementType::F32),
        (Self::DOUBLE, ElementType::F64),
        (Self::HALF, ElementType::F16),
        (Self::BHALF, ElementType::BF16),
        (Self::BOOL, ElementType::Bool),
        (Self::CHAR | Self::UNSIGNED, ElementType::U8),
        (Self::SHORT | Self::UNSIGNED, ElementType::U16),
        (Self::INT | Self::UNSIGNED, ElementType::U32),
        (Self::LONG | Self::UNSIGNED, ElementType::U64),
        (Self::CHAR, ElementType::I8),
        (Self::SHORT, ElementType::I16),
        (Self::INT, ElementType::I32),
        (Self::LONG, ElementType::I64),
        (Self::UTF8, ElementType::Utf8),
        (Self::UTF16, ElementType::Utf16),
        (Self::UTF32, ElementType::Utf32),
    ];

    /// The options that a flags word holds.
    pub const fn from_flags(flags: u64) -> Self {
        Self(flags)
    }

    /// The flags word.
    pub const fn flags(self) -> u64 {
        self.0
    }

    /// Whether any flag is set. Older ND4J arrays have none.
    pub const fn is_new_format(self) -> bool {
        self.0 != 0
    }

    /// Whether all of `flags` are set.
    pub const fn has(self, flags: u64) -> bool {
        self.0 & flags == flags
    }

    /// Sets `flags` too, unchecked.
    #[must_use]
    pub const fn with_flags(self, flags: u64) -> Self {
        Self(self.0 | flags)
    }

    /// Whether the array is sparse.
    pub const fn is_sparse(self) -> bool {
        self.has(Self::SPARSE)
    }

    /// How the array is held.
    pub fn kind(self) -> ArrayKind {
        self.first(&Self::KINDS).unwrap_or(ArrayKind::Dense)
    }

    /// Replaces how the array is held.
    #[must_use]
    pub fn with_kind(self, kind: ArrayKind) -> Self {
        self.choose(&Self::KINDS, Some(kind))
    }

    /// What the elements stand for.
    pub fn space(self) -> Space {
        self.first(&Self::SPACES).unwrap_or(Space::Continuous)
    }

    /// Replaces what the elements stand for.
    #[must_use]
    pub fn with_space(self, space: Space) -> Self {
        self.choose(&Self::SPACES, Some(space))
    }

    /// The form of a sparse array. An error for any other.
    pub fn sparse_format(self) -> Result<SparseFormat> {
        if !self.is_sparse() {
            return Err(Error::invalid("the array is not sparse"));
        }
        Ok(self.first(&Self::FORMATS).unwrap_or(SparseFormat::Lil))
    }

    /// Makes the array sparse, in this form.
    #[must_use]
    pub fn with_sparse_format(self, format: SparseFormat) -> Self {
        self.with_kind(ArrayKind::Sparse).choose(&Self::FORMATS, Some(format))
    }

    /// The type of the elements, or of the parts of complex ones. An error if no flag names one.
    pub fn element_type(self) -> Result<ElementType> {
        self.first(&Self::TYPES).ok_or_else(|| Error::invalid(format_args!("the flags {} name no type", self.0)))
    }

    /// Replaces the type of the elements. An error if no flag names it.
    pub fn with_element_type(self, element: ElementType) -> Result<Self> {
        let options = self.choose(&Self::TYPES, Some(element));
        options.element_type().map_err(|_| Error::invalid(format_args!("no flag names the type {element:?}")))?;
        Ok(options)
    }

    /// The type of a tensor with these options.
    pub fn dtype(self) -> Result<DType> {
        let element = self.element_type()?;
        let dtype = match (self.space(), element) {
            (Space::Complex, ElementType::F32) => Some(DType::Complex64),
            (Space::Complex, ElementType::F64) => Some(DType::Complex128),
            (Space::Complex, _) => None,
            _ => element.dtype(),
        };
        dtype.ok_or_else(|| Error::unsupported(format_args!("no tensor holds {:?} {element:?}", self.space())))
    }

    /// The flags that say nothing about kind, space, format or type.
    pub(super) fn foreign_flags(self) -> u64 {
        let rest = self.choose(&Self::KINDS, None).choose(&Self::SPACES, None);
        rest.choose(&Self::FORMATS, None).choose(&Self::TYPES, None).0
    }

    fn first<T: Copy>(self, table: &[(u64, T)]) -> Option<T> {
        table.iter().find(|&&(flags, _)| self.has(flags)).map(|&(_, meaning)| meaning)
    }

    /// Clears every flag in `table`, then sets those of `chosen`.
    fn choose<T: Copy + PartialEq>(self, table: &[(u64, T)], chosen: Option<T>) -> Self {
        let cleared = table.iter().fold(self.0, |word, (flags, _)| word & !flags);
        Self(cleared | table.iter().find(|&&(_, meaning)| Some(meaning) == chosen).map_or(0, |&(flags, _)| flags))
    }
}

impl Tensor {
    /// What the tensor is now: empty if it has no elements; else sparse if it came from [`Tensor::from_sparse`]; else
    /// compressed if its tiles are, as they are in a store; else dense. A type that ND4J lacks sets no type flag.
    pub fn array_options(&self) -> ArrayOptions {
        let foreign = ArrayOptions(ArrayOptions(self.layout.foreign_flags).foreign_flags());
        let options =
            foreign.choose(&ArrayOptions::TYPES, ElementType::of(self.dtype())).with_space(match self.dtype() {
                DType::Complex64 | DType::Complex128 => Space::Complex,
                _ if self.quantization().is_some() => Space::Quantized,
                _ => Space::Continuous,
            });
        match self.layout.sparse {
            _ if self.element_count() == 0 => options.with_kind(ArrayKind::Empty),
            Some(format) => options.with_sparse_format(format),
            None if self.is_compressed() => options.with_kind(ArrayKind::Compressed),
            None => options,
        }
    }
}
