//! Tensors in memory, in a store, in files and on the command line.

mod building;
#[cfg(feature = "cli")]
mod commands;
mod constants;
#[cfg(feature = "tensor-files")]
mod files;
mod model;
mod nd4j;
mod quantize;
mod shapes;
mod sparse;
mod store;
mod support;
mod tiles;
