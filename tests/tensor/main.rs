//! Tensors in memory, in a store, in files and on the command line.

mod building;
mod constants;
mod model;
mod nd4j;
mod quantize;
mod shapes;
mod sparse;
mod support;
mod tiles;
