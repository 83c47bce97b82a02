//! Every limit on input, in one place. Past one comes [`Error::Limit`](crate::Error::Limit).

/// Rows in a chunk that a column cuts by itself.
pub const DEFAULT_CHUNK_ROWS: usize = 1 << 16;

/// Bytes of opened chunks and tiles that a store's handle keeps, unless it is given another bound.
pub const DEFAULT_CACHE_BYTES: usize = 1 << 27;

/// The newest version of the formats of stores, chunks and frames that this release reads.
pub(crate) const NEWEST_FORMAT: u8 = 2;

/// Rows in an append that a store logs one by one, which is shorter than a chunk for each column.
pub(crate) const MAX_LOGGED_ROWS: usize = 16;

/// Columns that one column is coded against.
pub const MAX_BASES: usize = newchunk_codecs::references::MAX_BASES;

/// Rows in one chunk.
pub const MAX_CHUNK_ROWS: usize = newchunk_codecs::limits::MAX_ROWS;

/// Bytes of text or binary data in one chunk, and so in one value and in one decode of a chunk.
pub const MAX_CHUNK_BYTES: usize = newchunk_codecs::limits::MAX_BYTES;

/// Bytes of uncompressed values at which a row group ends, if it is not full of rows before.
pub const GROUP_BYTES: usize = 1 << 27;

/// Bytes of one column's uncompressed values at which a row group ends. Each thread works on that much at a time.
pub const GROUP_COLUMN_BYTES: usize = 1 << 25;

/// Bytes of rows and keys that a sort into a store holds in memory. With more it spills to disk, and merges.
#[doc(hidden)]
pub const SORT_BYTES: usize = 1 << 27;

/// Bytes, or list items, of one column in one decoded batch. A scan splits its batches to stay below it.
pub const MAX_BATCH_BYTES: usize = i32::MAX as usize;

/// Levels of logic, arithmetic and parentheses in a filter. A chain of operators of one precedence is one level.
pub const MAX_FILTER_DEPTH: usize = 128;

/// Characters between two `%` of a `like` pattern, if `_` is among them. Each 64 cost one step for a character of text.
pub const MAX_LIKE_PART_CHARS: usize = 1 << 14;

/// Digits of a decimal in arithmetic, and so places after its point.
pub const MAX_DECIMAL_DIGITS: usize = 76;

/// Bytes that describe a partition to another process: its filter, and 8 for each row that it takes by number.
pub const MAX_PARTITION_BYTES: usize = 1 << 28;

/// Bins in a histogram.
pub const MAX_HISTOGRAM_BINS: usize = 1 << 16;

/// Codecs on one path through a chunk's codec tree.
pub const MAX_CASCADE_DEPTH: usize = newchunk_codecs::limits::MAX_DEPTH;

/// Codecs in all the trees of one chunk.
pub const MAX_CHUNK_NODES: usize = newchunk_codecs::limits::MAX_NODES;

/// Entries in all the tables, such as dictionaries, that opening one chunk builds.
pub const MAX_CHUNK_TABLE_ENTRIES: usize = newchunk_codecs::limits::MAX_TABLE_ENTRIES;

/// Outside codecs in one registry.
pub const MAX_OUTSIDE_CODECS: usize = newchunk_codecs::limits::MAX_OUTSIDE_CODECS;

/// Axes of a tensor.
pub const MAX_RANK: usize = 64;

/// Tiles that one read or write of a tensor touches.
pub const MAX_TILES_PER_CALL: usize = 1 << 22;

/// Bytes in the header of a .npy array.
pub const MAX_NPY_HEADER_BYTES: usize = 1 << 20;

/// Bytes in one element of a .npy array. A header alone can claim it, and a tensor keeps a fill value of that size.
pub const MAX_NPY_ELEMENT_BYTES: usize = 1 << 24;

/// Bytes in the header of a .safetensors file, as in that format's own library.
pub const MAX_SAFETENSORS_HEADER_BYTES: usize = 100_000_000;

/// Columns in a table, and fields in a struct.
pub const MAX_COLUMNS: usize = 1 << 20;

/// Rows in one Arrow record batch that is read. A column of nulls can claim any number in a few bytes.
pub const MAX_RECORD_BATCH_ROWS: usize = u32::MAX as usize;

/// Bytes in the entries of an Arrow dictionary, other than a column's of text, whose order a schema remembers. Larger
/// ones come back in ascending order.
pub const MAX_NOTED_ENTRY_BYTES: usize = 1 << 16;

/// Levels of folders inside a folder that is imported. This also ends a loop of links.
pub const MAX_FOLDER_DEPTH: usize = 32;

/// Levels of lists, structs and maps in a type.
pub const MAX_NESTING: usize = 64;

/// Bytes in one row of a CSV or JSON Lines file, and so in one of its fields.
pub const MAX_TEXT_ROW_BYTES: usize = 1 << 26;

/// Values in one row of a JSON Lines file, or in the text of one nested value. Each takes far more memory than text.
pub const MAX_JSON_VALUES: usize = 1 << 21;

/// Different keys in a JSON Lines file, at all levels together.
pub const MAX_JSON_KEYS: usize = 1 << 17;

/// Different keys in the rows of a JSON Lines file, each of which is a column.
pub const MAX_JSON_COLUMNS: usize = 1 << 14;

/// Different keys in the nested JSON objects that make a struct. With more, they make a map.
pub const MAX_JSON_FIELDS: usize = 1 << 9;

/// Bytes in one chunk body, index or commit record of a store.
pub const MAX_RECORD_BYTES: usize = 1 << 29;

/// Bytes that one call asks of a [`RangeSource`](crate::RangeSource) ahead of their use. A read that needs more makes
/// more calls.
#[doc(hidden)]
pub const MAX_FETCH_BYTES: usize = 1 << 28;

/// Times that a request to object storage is made again, unless the storage option `max_retries` says otherwise.
pub const DEFAULT_RETRIES: usize = 10;

/// Bytes that one request reads from object storage. A longer range takes several at once.
#[doc(hidden)]
pub const MAX_REQUEST_BYTES: u64 = 1 << 22;

/// Bytes between two ranges that one request to object storage reads and throws away, to save another.
#[doc(hidden)]
pub const MAX_REQUEST_GAP: u64 = 1 << 17;

/// Requests that one read from an object has under way.
#[doc(hidden)]
pub const MAX_REQUESTS_IN_FLIGHT: usize = 64;

/// Bytes in each of the first thousand parts of an upload. The size doubles with each further thousand.
#[doc(hidden)]
pub const UPLOAD_PART_BYTES: usize = 1 << 23;

/// Bytes at which a commit to object storage starts another object.
#[doc(hidden)]
pub const OBJECT_BYTES: usize = 1 << 24;

/// Bytes of a store in object storage.
pub const MAX_HOSTED_BYTES: u64 = 1 << 59;

/// Bytes in the head of a store in object storage. It takes about 20 for each object.
pub const MAX_HEAD_BYTES: usize = 1 << 26;

/// Bytes that a scan of a store at a URL fetches ahead of their use. A partition fetches a quarter of that.
#[doc(hidden)]
pub const READ_AHEAD_BYTES: u64 = 1 << 26;

/// Parts that one upload has under way.
#[doc(hidden)]
pub const UPLOAD_PARTS_IN_FLIGHT: usize = 4;

/// Bytes in a store's schema, with its metadata.
pub const MAX_SCHEMA_BYTES: usize = 1 << 28;

/// Bytes in the masks of a store's deleted rows: a bit for each row of each row group that has any. Compaction clears
/// them.
pub const MAX_DELETE_MASK_BYTES: usize = 1 << 28;

/// Tables in a store.
pub const MAX_TABLES: usize = 1 << 12;

/// Tables that a store has ever had, and columns that a table has. No id is given out twice.
pub const MAX_IDS: usize = u32::MAX as usize - 1;

/// Bytes of relaxed commits that no sync has covered. It bounds what opening must check, and is part of the format.
pub const MAX_UNSYNCED_BYTES: usize = 1 << 20;

/// Bytes in the name of a table or of a tag.
pub const MAX_NAME_BYTES: usize = 255;

/// Bytes in the message of a commit.
pub const MAX_MESSAGE_BYTES: usize = 1 << 12;
