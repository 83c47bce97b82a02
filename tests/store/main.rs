//! The store, through its public API.

mod codecs;
mod columns;
mod costs;
mod damage;
mod decoded;
mod disk;
mod faults;
mod files;
mod golden;
mod golden_keys;
mod growth;
mod keyed_model;
mod keys;
mod model;
mod partitions;
mod processes;
mod records;
mod references;
mod sharing;
mod size;
mod sorting;
mod support;
mod transactions;
mod typed;
mod updates;
