//! Every limit on input, in one place. Past one comes [`Error::Limit`](crate::Error::Limit).

/// Rows in a chunk that a column cuts by itself.
pub const DEFAULT_CHUNK_ROWS: usize = 1 << 16;

/// Rows in one chunk.
pub const MAX_CHUNK_ROWS: usize = 1 << 20;

/// Bytes of text or binary data in one chunk, and so in one value and in one decode of a chunk.
pub const MAX_CHUNK_BYTES: usize = 1 << 28;

/// Codecs on one path through a chunk's codec tree.
pub const MAX_CASCADE_DEPTH: usize = 12;

/// Columns in a table, and fields in a struct.
pub const MAX_COLUMNS: usize = 1 << 20;

/// Levels of lists, structs and maps in a type.
pub const MAX_NESTING: usize = 64;
