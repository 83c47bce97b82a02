//! Where a table's pieces come from.

use std::sync::Arc;

use super::{Indexes, Layout, Piece};
use crate::cache::Held;
use crate::chunk::CompressOptions;
use crate::vector::Labels;
use crate::{Error, Result, Schema};

/// A table that never changes, whose pieces are asked for only when they are used.
pub(crate) trait PieceSource: Send + Sync {
    fn schema(&self) -> &Schema;

    fn layout(&self) -> &Arc<Layout>;

    /// One column's part of one row group. Point reads call this every time, so it should be cheap.
    fn piece(&self, column: usize, group: usize) -> Result<Piece>;

    /// The labels of a categorical column.
    fn labels(&self, column: usize) -> Result<Labels>;

    /// The table's key and indexed columns.
    fn indexes(&self) -> &Indexes {
        Indexes::none()
    }

    /// Stored rows of a group, in any order and perhaps repeated, among which are all that have one of `hashes` in the
    /// columns of an index. The hashes ascend. `None` if the group has no such index, or it cannot be read.
    fn candidates(&self, _columns: &[usize], _group: usize, _hashes: &[u32]) -> Option<Vec<u32>> {
        None
    }

    /// Whether the pieces lie in a remote file, from which a read fetches all that it needs at once.
    fn is_remote(&self) -> bool {
        false
    }

    /// For a remote file, reads the indexes and the labels of these columns together.
    fn open_columns(&self, _columns: &[usize]) -> Result<()> {
        Ok(())
    }

    /// For a remote file, fetches what [`PieceSource::candidates`] reads for these groups.
    fn fetch_candidates(&self, _columns: &[usize], _groups: &[usize], _hashes: &[u32]) -> Result<Option<Held>> {
        Ok(None)
    }

    /// How to compress what is derived from this table.
    fn options(&self) -> CompressOptions {
        CompressOptions::default()
    }

    /// The store that a column is read from, if it is.
    #[cfg(feature = "arrow-60")]
    fn file_of(&self, column: usize) -> Option<&std::path::Path>;

    /// The rows of a column that can be read, ascending. A partition of a store at a URL has only its own row groups.
    #[cfg(feature = "arrow-60")]
    fn readable_rows(&self, _column: usize) -> Result<Vec<std::ops::Range<u64>>> {
        Ok(Vec::from_iter(std::iter::once(0..self.layout().len())))
    }

    /// Whether each row is known to have the number that it was written with.
    #[cfg(feature = "arrow-60")]
    fn has_unmoved_rows(&self) -> bool {
        false
    }

    /// If the table is a store's as of one commit: the store's absolute path or URL, the text of the snapshot's id, and the
    /// table's name unless it is the first.
    fn snapshot(&self) -> Option<(&std::path::Path, String, Option<&str>)> {
        None
    }

    /// For a store at a URL, all that another process needs to read these row groups, which ascend.
    fn excerpt(&self, _groups: &[usize]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Adds the table's place, such as its file, to an error.
    fn locate_error(&self, error: Error) -> Error {
        error
    }
}
