//! Columns, frames, filters and scans, through the public API.

mod building;
mod bulk_edits;
mod casts;
mod columns;
mod filters;
mod labels;
mod model;
mod nested;
mod rollups;
mod scans;
mod support;
