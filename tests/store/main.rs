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
mod growth;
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
