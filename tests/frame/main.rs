//! Columns, frames, filters and scans, through the public API.

mod aggregates;
mod building;
mod bulk_edits;
mod casts;
mod columns;
mod expressions;
mod filter_text;
mod filters;
mod judge;
mod labels;
mod model;
mod nested;
mod partitions;
mod rollups;
mod scans;
mod support;
mod totals;
