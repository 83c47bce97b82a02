//! Logical types, single values and schemas.

mod cast;
pub(crate) mod decimal_text;
pub(crate) mod descriptions;
mod dtype;
mod dtype_bytes;
mod element;
mod extract;
pub(crate) mod positions;
mod scalars;
mod schema;
pub(crate) mod text;
mod value;
mod value_bytes;
mod widen;
pub(crate) mod wire;

pub(crate) use cast::decimal_value;
pub use dtype::{DType, TimeUnit};
pub use element::{Element, Native};
pub use scalars::{I256, Interval, Uuid};
pub use schema::{Field, Schema};
pub use value::Value;
