//! A tensor's description in the terms of ND4J: its flags word, its type codes and its shape-info array.

mod element_type;
mod options;
mod shape_info;

pub use element_type::ElementType;
pub use options::{ArrayKind, ArrayOptions, Space};
pub use shape_info::ShapeInfo;
