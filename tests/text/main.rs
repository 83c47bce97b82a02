//! Values, types and tables as text.

mod values;
