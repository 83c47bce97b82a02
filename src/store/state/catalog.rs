//! The blobs that readers need first, of which the head of a hosted store holds copies.

use super::State;
use crate::frame::PieceSource;
use crate::store::fs::Catalog;

/// The labels of a table with larger indexes are not looked for, since the head would have no room for them.
const MAX_INDEX_BYTES: u64 = 128 << 10;

impl State {
    /// It is empty unless the file is hosted. What cannot be read is left out.
    pub(in crate::store) fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        if !self.file().is_hosted() {
            return catalog;
        }
        for table in self.tables() {
            catalog.opening.extend(table.schema_extent.map(|schema| schema.range()));
            catalog.indexes.extend(table.columns.iter().map(|column| column.extent.range()));
            if table.columns.iter().map(|column| u64::from(column.extent.len)).sum::<u64>() <= MAX_INDEX_BYTES {
                let labelled = || (0..table.schema().len()).filter(|&column| table.is_categorical(column));
                let _held = table.fetch(labelled().filter_map(|column| table.columns[column].unread_index()));
                let chunks = labelled().flat_map(|column| table.index(column)).flat_map(|index| &index.labels.chunks);
                catalog.indexes.extend(chunks.map(|(_, chunk)| chunk.range()));
            }
        }
        catalog.indexes.extend(self.tile_sets.iter().map(|(_, set)| set.extent().range()));
        catalog
    }
}
