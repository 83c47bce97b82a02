//! A table without the labels that none of its rows has.

use std::sync::Arc;

use super::state::StoredTable;
use super::{Progress, StoreOptions};
use crate::frame::{Layout, Piece, PieceSource};
use crate::vector::Labels;
use crate::{Column, CompressOptions, Result, Schema};

/// The labels that a column keeps, in their old order.
struct Kept {
    labels: Labels,
    /// The new code for each old one. Only deleted rows have a label that was dropped, and they get 0.
    codes: Vec<u32>,
}

pub(super) struct Pruned {
    table: Arc<dyn PieceSource>,
    /// `None` for a column that loses no label.
    columns: Vec<Option<Kept>>,
}

impl Pruned {
    pub fn new(table: &StoredTable, options: &StoreOptions) -> Result<Self> {
        let table = Arc::new(table.clone());
        let kept = |column| match table.is_categorical(column) {
            true => used_labels(&Column::from_source(table.clone(), column), options),
            false => Ok(None),
        };
        Ok(Self { columns: (0..table.schema.len()).map(kept).collect::<Result<_>>()?, table })
    }
}

fn used_labels(column: &Column, options: &StoreOptions) -> Result<Option<Kept>> {
    let layout = column.layout();
    let old = column.label_set()?;
    let mut is_used = vec![false; old.len()];
    for group in 0..layout.groups().len() {
        options.report(Progress::new(layout.start(group), layout.len()))?;
        let vector = column.read(layout.rows(group))?;
        for row in (0..vector.len).filter(|&row| !vector.is_na(row)) {
            let code: u32 = bytemuck::pod_read_unaligned(vector.bytes_at(row));
            old.get(code).map_err(|error| error.in_column(column.name()))?;
            is_used[code as usize] = true;
        }
    }
    if !is_used.contains(&false) {
        return Ok(None);
    }
    let mut labels = Labels::default();
    let codes = old.iter().zip(is_used).map(|(label, is_used)| if is_used { labels.intern(label) } else { Ok(0) });
    Ok(Some(Kept { codes: codes.collect::<Result<_>>()?, labels }))
}

impl PieceSource for Pruned {
    fn schema(&self) -> &Schema {
        self.table.schema()
    }

    fn layout(&self) -> &Arc<Layout> {
        self.table.layout()
    }

    fn piece(&self, column: usize, group: usize) -> Result<Piece> {
        let piece = self.table.piece(column, group)?;
        match &self.columns[column] {
            Some(kept) => Piece::build(&piece.read_all()?.recoded(Some(&kept.codes))?, &self.options()),
            None => Ok(piece),
        }
    }

    fn labels(&self, column: usize) -> Result<Labels> {
        self.columns[column].as_ref().map_or_else(|| self.table.labels(column), |kept| Ok(kept.labels.clone()))
    }

    fn options(&self) -> CompressOptions {
        self.table.options()
    }

    #[cfg(feature = "arrow-60")]
    fn file_of(&self, column: usize) -> Option<&std::path::Path> {
        self.table.file_of(column)
    }
}
