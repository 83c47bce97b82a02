//! Copies one version of one table.

use std::ops::Range;
use std::sync::Arc;

use super::Step;
use crate::frame::{PieceSource, ReadAhead};
use crate::store::prune::Pruned;
use crate::store::state::{Op, StoredTable};
use crate::{Error, Frame, Result, Schema, StoreOptions, Transaction};

/// A table to copy, and how.
pub(super) struct Source<'a> {
    pub table: &'a StoredTable,
    /// Its schema, with the presets that the copy is to have.
    pub schema: Schema,
    /// Its values, perhaps under other codes.
    pub values: Arc<dyn PieceSource>,
    pub is_pruned: bool,
    pub may_merge: bool,
    pub recompress: bool,
    sort_by: &'a [String],
}

impl<'a> Source<'a> {
    pub fn new(table: &'a StoredTable, step: &Step<'a>, store_options: &StoreOptions) -> Result<Self> {
        let (options, is_own) = (step.options, table.id == step.own_table);
        let presets = options.column_presets.iter().filter(|(name, _)| is_own && table.schema.position(name).is_some());
        let presets = Vec::from_iter(presets.cloned());
        let values: Arc<dyn PieceSource> = match options.prune_labels {
            true => Arc::new(Pruned::new(table, store_options)?),
            false => Arc::new(table.clone()),
        };
        Ok(Self {
            table,
            schema: table.schema.with_presets(&presets)?,
            values,
            is_pruned: options.prune_labels,
            may_merge: step.may_merge,
            recompress: options.preset.is_some() || options.references.is_some() || !presets.is_empty(),
            sort_by: if is_own && step.sorts { &options.sort_by } else { &[] },
        })
    }
}

impl Transaction {
    /// Makes the current table a copy of the source. It is one of `before`, if there is such a table.
    pub(super) fn copy_table(&mut self, before: Option<&StoredTable>, source: &Source<'_>) -> Result<()> {
        let has_followed = match before.filter(|_| source.sort_by.is_empty()) {
            Some(before) if before.schema.is_empty() && source.schema.is_empty() => true,
            Some(before) => match self.atomically(|tx| tx.follow(before, source)) {
                // A piece with heavy patches cannot be decoded at once, but its group can be cut anew.
                Err(Error::Limit { .. }) => false,
                followed => followed?,
            },
            None => false,
        };
        if !has_followed {
            self.copy_whole_table(source)?;
        }
        self.needs_checkpoint |= self.state.table.next_id != source.table.next_id;
        self.state.table.next_id = source.table.next_id;
        let moves = source.table.moves.wrapping_add(u64::from(!source.sort_by.is_empty()));
        if moves != self.state.table.moves {
            self.record(&Op::Counters { live_bytes: self.state.live_bytes, moves })?;
        }
        Ok(())
    }

    fn copy_whole_table(&mut self, source: &Source<'_>) -> Result<()> {
        self.clear_table();
        self.start_table(source.schema.clone());
        self.declare_indexes(&source.table.indexes)?;
        source.table.open_all_columns()?;
        self.adopt_labels(&*source.values)?;
        if source.sort_by.is_empty() {
            self.copy_row_groups(source, 0..source.table.group_count())?;
        } else {
            let mut sorter = self.sorter(&source.schema, source.sort_by)?;
            sorter.push(&Frame::from_source(source.values.clone()))?;
            sorter.finish(&self.compression().clone(), &mut |sorted| self.copy_groups(&sorted))?;
        }
        self.reopen_last_group(0, 0)
    }

    /// Full groups are copied. Each run of short groups, and of groups with deleted rows, is cut anew.
    pub(super) fn copy_row_groups(&mut self, source: &Source<'_>, groups: Range<usize>) -> Result<()> {
        let (table, layout) = (source.table, &source.table.layout);
        let needs_recut = |group: usize| -> Result<bool> {
            let has_gaps = layout.groups()[group].deleted().is_some();
            Ok(source.recompress || table.tail() == Some(group) || has_gaps || table.has_heavy_patches(group)?)
        };
        let (mut first, mut ahead) = (groups.start, ReadAhead::default());
        while first < groups.end {
            let mut end = first;
            while end < groups.end && (needs_recut(end)? || table.is_short(end)?) {
                end += 1;
            }
            if end > first + 1 || needs_recut(first)? {
                self.recut(&source.values, first..end)?;
            } else {
                self.report(layout.start(first), layout.len())?;
                ahead.of_groups(table, first..groups.end)?;
                self.copy_group(&*source.values, first)?;
            }
            first = end.max(first + 1);
        }
        Ok(())
    }
}
