//! Values, types and tables as text.

#[cfg(feature = "text-files")]
mod files;
mod values;
