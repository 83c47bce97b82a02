//! The store, through its public API.

mod anywhere;
mod backups;
mod codecs;
mod columns;
mod costs;
mod damage;
mod decoded;
mod disk;
mod distrust;
mod faults;
mod files;
mod golden;
mod golden_keys;
mod growth;
mod history_model;
mod kept;
mod keyed_model;
mod keys;
mod model;
mod partitions;
mod processes;
mod records;
mod references;
mod relaxed;
mod shared_commits;
mod sharing;
mod size;
mod sorting;
mod support;
mod tables;
mod transactions;
mod typed;
mod updates;
#[cfg(feature = "object-store-0_14")]
mod urls;
mod versions;
