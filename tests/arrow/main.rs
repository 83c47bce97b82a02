//! Arrow in memory, Parquet and IPC files, and the import and export of whole tables.

mod damaged;
mod descriptions;
mod export;
mod generate;
mod import;
mod large;
mod nested;
mod other_writers;
mod parquet_files;
mod support;
mod types;
mod urls;
