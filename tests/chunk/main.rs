//! Chunks and their builder, through the public API.

mod bad_input;
mod builder;
mod conformance;
mod dictionary_case;
mod edits;
mod golden;
mod pitfalls;
mod promises;
mod selection;
mod sparse;
mod support;
mod toolkit;
mod values;
