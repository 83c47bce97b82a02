//! Limits that keep decoding bounded, whatever the bytes claim.

/// Values in one stream, and so rows in one chunk.
pub const MAX_ROWS: usize = 1 << 20;

/// Bytes of strings in one stream, and bytes that one decode may produce.
pub const MAX_BYTES: usize = 1 << 28;

/// Codecs on one path through a tree.
pub const MAX_DEPTH: usize = 12;

/// Codecs in one chunk's trees.
pub const MAX_NODES: usize = 1024;

/// Entries in all the tables (dictionaries, positions, block headers) that opening one chunk may build.
pub const MAX_TABLE_ENTRIES: usize = 16 * MAX_ROWS;

/// Codecs from outside this crate in one registry.
pub const MAX_OUTSIDE_CODECS: usize = 32;
