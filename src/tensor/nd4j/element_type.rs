//! ND4J's data types.

use crate::DType;

/// A data type of ND4J, native or Java.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// The type of another array.
    Inherit,
    /// A boolean.
    Bool,
    /// An 8-bit float.
    F8,
    /// `HALF`.
    F16,
    /// `HALF2`, a pair of them.
    F16Pair,
    /// `BFLOAT16`.
    BF16,
    /// `FLOAT32`.
    F32,
    /// `DOUBLE`.
    F64,
    /// `INT8`.
    I8,
    /// `INT16`.
    I16,
    /// `INT32`.
    I32,
    /// `INT64`.
    I64,
    /// `UINT8`.
    U8,
    /// `UINT16`.
    U16,
    /// `UINT32`.
    U32,
    /// `UINT64`.
    U64,
    /// `QINT8`.
    QuantizedI8,
    /// `QINT16`.
    QuantizedI16,
    /// UTF-8 text.
    Utf8,
    /// UTF-16 text, which only the flags word names.
    Utf16,
    /// UTF-32 text, which only the flags word names.
    Utf32,
    /// Any type.
    Any,
    /// A type that is yet to be chosen.
    Auto,
    /// A compressed buffer, which only Java names.
    Compressed,
    /// An unknown type, which only Java names.
    Unknown,
}

use ElementType::*;

const CODES: [(u8, ElementType); 21] = [
    (0, Inherit),
    (1, Bool),
    (2, F8),
    (3, F16),
    (4, F16Pair),
    (5, F32),
    (6, F64),
    (7, I8),
    (8, I16),
    (9, I32),
    (10, I64),
    (11, U8),
    (12, U16),
    (13, U32),
    (14, U64),
    (15, QuantizedI8),
    (16, QuantizedI16),
    (17, BF16),
    (50, Utf8),
    (100, Any),
    (200, Auto),
];

const DTYPES: [(ElementType, DType); 14] = [
    (Bool, DType::Bool),
    (F16, DType::F16),
    (BF16, DType::BF16),
    (F32, DType::F32),
    (F64, DType::F64),
    (I8, DType::I8),
    (I16, DType::I16),
    (I32, DType::I32),
    (I64, DType::I64),
    (U8, DType::U8),
    (U16, DType::U16),
    (U32, DType::U32),
    (U64, DType::U64),
    (Utf8, DType::Utf8),
];

impl ElementType {
    /// The members of the Java enum, by ordinal.
    pub const JAVA: [Self; 16] =
        [F64, F32, F16, I64, I32, I16, U8, I8, Bool, Utf8, Compressed, BF16, U16, U32, U64, Unknown];

    /// The type that has this native code.
    pub fn from_code(code: u8) -> Option<Self> {
        CODES.into_iter().find(|&(known, _)| known == code).map(|(_, element)| element)
    }

    /// The native code, if it has one.
    pub fn code(self) -> Option<u8> {
        CODES.into_iter().find(|&(_, element)| element == self).map(|(code, _)| code)
    }

    /// Bytes per element, if that is fixed.
    pub fn width(self) -> Option<usize> {
        match self {
            F8 | QuantizedI8 => Some(1),
            QuantizedI16 => Some(2),
            F16Pair => Some(4),
            _ => self.dtype()?.width(),
        }
    }

    /// The type of a tensor of these elements, if there is one.
    pub fn dtype(self) -> Option<DType> {
        DTYPES.into_iter().find(|&(element, _)| element == self).map(|(_, dtype)| dtype)
    }

    /// The type of the elements of a tensor, if ND4J has it. That of a complex number is the type of its parts.
    pub fn of(dtype: &DType) -> Option<Self> {
        match dtype {
            DType::Complex64 => Some(F32),
            DType::Complex128 => Some(F64),
            _ => DTYPES.into_iter().find(|(_, known)| known == dtype).map(|(element, _)| element),
        }
    }
}
