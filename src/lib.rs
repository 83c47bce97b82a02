//! A compressed column store that you can edit.
