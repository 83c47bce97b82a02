//! Edits the copy of one version of a table into the next.
//!
//! The copy has the rows of the earlier version, but in row groups of its own. So edits go by row numbers.

use std::sync::Arc;

use super::table::Source;
use crate::frame::{Indexes, PieceSource};
use crate::store::state::{ColumnPair, Comparison, Edit, Op, StoredColumn, StoredTable, labels_continue};
use crate::store::write::append::MIDDLING_ROWS;
use crate::store::write::checkpoint::MAX_RECENT_LABELS;
use crate::store::write::rows::GroupRows;
use crate::threads::groups_in_flight;
use crate::{Column, Frame, Result, Schema, Transaction};

/// The indexes whose columns all have a new place, by those places.
fn moved(indexes: &Indexes, place: impl Fn(usize) -> Option<usize>) -> Indexes {
    let mut columns = Vec::from_iter(indexes.columns.iter().filter_map(|&column| place(column)));
    columns.sort_unstable();
    Indexes { key: indexes.key.iter().map(|&column| place(column)).collect::<Option<_>>().unwrap_or_default(), columns }
}

impl Transaction {
    /// Returns false, and changes nothing, if the source is better copied whole.
    pub(super) fn follow(&mut self, before: &StoredTable, source: &Source<'_>) -> Result<bool> {
        let comparison = Comparison::new(before, source.table)?;
        let mut columns = Vec::new();
        for &(old, new) in &comparison.columns {
            let may_recode = source.is_pruned && before.is_categorical(old);
            if !may_recode || labels_continue(&self.state.table.labels(old)?, &source.values.labels(new)?)? {
                columns.push((old, new));
            }
        }
        // A new column would keep the chunks that it has.
        let lacks_preset = source.recompress && columns.len() < source.schema.len();
        if columns.is_empty() || lacks_preset || self.state.table.is_mostly_deleted_with(comparison.new_rows) {
            return Ok(false);
        }
        self.cut_off(comparison.old_rows)?;
        for group in 0..comparison.groups {
            // Earlier groups have lost their rows already.
            let gone = before.layout.start(group) - source.table.layout.start(group);
            let rows = Vec::from_iter(comparison.deleted_rows(group).into_iter().map(|row| row - gone));
            self.delete_rows(&GroupRows::of_list(&self.state.table.layout, &rows, |_| 0)?)?;
        }
        if columns.len() < source.schema.len() || *self.schema() != source.schema {
            self.follow_columns(&columns, source)?;
        }
        self.declare_indexes(&source.table.indexes)?;
        for &pair in &columns {
            let is_edited = comparison.edited.binary_search_by_key(&pair.1, |pair| pair.1).is_ok();
            if is_edited || source.is_pruned {
                self.follow_labels(pair.1, source)?;
            }
            if is_edited {
                self.follow_cells(&comparison, pair, source)?;
            }
        }
        self.follow_new_rows(source).map(|()| true)
    }

    /// Leaves only the first rows.
    fn cut_off(&mut self, rows: u64) -> Result<()> {
        let table = self.source();
        let Ok((group, _)) = table.layout.locate(rows) else { return Ok(()) };
        let keep = group + usize::from(table.layout.start(group) < rows);
        if keep < table.group_count() {
            let freed = (keep..table.group_count()).map(|group| table.live_bytes_of(group, 0..table.schema.len()));
            self.count_bytes(0, freed.sum::<Result<u64>>()?);
            self.record(&Op::Groups { keep, open_from: keep, added: Vec::new() })?;
        }
        let layout = &self.state.table.layout;
        self.delete_rows(&GroupRows::of_range(layout, rows..layout.len())?).map(drop)
    }

    /// Gives the table the source's schema. The `kept` columns keep their pieces, and the others are written.
    fn follow_columns(&mut self, kept: &[ColumnPair], source: &Source<'_>) -> Result<()> {
        self.seal_tail()?;
        let indexes = self.state.table.indexes.clone();
        let new_place = |old: usize| kept.iter().find(|pair| pair.0 == old).map(|pair| pair.1);
        self.declare_indexes(&moved(&indexes, |old| new_place(old).map(|_| old)))?;
        let old = self.state.table.columns.clone();
        let (mut is_kept, mut is_new) = (vec![false; old.len()], vec![true; source.schema.len()]);
        kept.iter().for_each(|&(old, new)| (is_kept[old], is_new[new]) = (true, false));
        (0..old.len()).filter(|&column| !is_kept[column]).for_each(|column| self.clear_column(column));
        self.state.table.columns = Arc::new(kept.iter().map(|&(column, _)| old[column].clone()).collect());

        // New columns come last at first, since writing one may split the row groups of all before it.
        let mut places = Vec::from_iter(kept.iter().map(|&(_, new)| new));
        for new in (0..is_new.len()).filter(|&column| is_new[column]) {
            places.push(new);
            self.set_schema(Schema::keeping_ids(
                places.iter().map(|&at| source.schema.fields()[at].clone()).collect(),
            )?);
            Arc::make_mut(&mut self.state.table.columns).push(StoredColumn::default());
            let values = Column::from_source(source.values.clone(), new).slice(0..self.state.table.layout.len())?;
            self.write_column(places.len() - 1, &values)?;
        }
        let mut columns = Vec::from_iter(places.into_iter().zip(self.state.table.columns.iter().cloned()));
        columns.sort_by_key(|(place, _)| *place);
        self.state.table.columns = Arc::new(columns.into_iter().map(|(_, column)| column).collect());
        self.state.table.indexes = moved(&indexes, new_place).into();
        self.set_schema(source.schema.clone());
        Ok(())
    }

    fn follow_labels(&mut self, column: usize, source: &Source<'_>) -> Result<()> {
        if !self.state.table.is_categorical(column) {
            return Ok(());
        }
        let (known, labels) = (self.state.table.labels(column)?.len(), source.values.labels(column)?);
        if labels.len() > known + MAX_RECENT_LABELS {
            return self.write_labels(column, labels);
        }
        (known..labels.len())
            .try_for_each(|code| self.record(&Op::Column(column, Edit::Label(labels.get(code as u32)?))))
    }

    fn follow_cells(&mut self, comparison: &Comparison, pair: ColumnPair, source: &Source<'_>) -> Result<()> {
        let (values, mut waiting) = (Column::from_source(source.values.clone(), pair.1), Vec::new());
        for group in 0..comparison.groups {
            waiting.extend(comparison.changed_rows(pair, group)?.into_iter().map(|(_, row)| row));
            let is_last = group + 1 == comparison.groups;
            if waiting.is_empty() || !(is_last || (group + 1).is_multiple_of(groups_in_flight(1))) {
                continue;
            }
            // The rows of a group that later ones share wait for those, so that its piece is encoded once.
            let layout = &self.state.table.layout;
            let shared = layout.locate(source.table.layout.start(group + 1)).ok().filter(|_| !is_last);
            let end = shared.map_or(u64::MAX, |(shared, _)| layout.start(shared));
            let rows = Vec::from_iter(waiting.drain(..waiting.partition_point(|&row| row < end)));
            let groups = GroupRows::of_list(layout, &rows, |nth| nth as u64)?;
            self.set_decoded(pair.1, &groups, values.read_rows(&rows)?)?;
        }
        Ok(())
    }

    /// Appends the rows of the source that the table lacks.
    fn follow_new_rows(&mut self, source: &Source<'_>) -> Result<()> {
        let (layout, first) = (&source.table.layout, self.state.table.layout.len());
        let Ok((group, _)) = layout.locate(first) else { return Ok(()) };
        let is_few = layout.len() - first < MIDDLING_ROWS;
        if !(is_few && source.may_merge) {
            self.seal_tail()?;
            let count = self.state.table.group_count();
            self.record(&Op::Groups { keep: count, open_from: count, added: Vec::new() })?;
        }
        let frame = Frame::from_source(source.values.clone());
        if is_few {
            let rows = frame.slice(first..layout.len())?;
            let rows = self.conform(&if rows.layout().groups().len() > 1 { rows.rebalance(1)? } else { rows })?;
            return self.append_conformed(&rows);
        }
        let (count, whole) = (self.state.table.group_count(), group + usize::from(layout.start(group) < first));
        if whole > group {
            let mut builder = self.builder_for(&*source.values)?;
            builder.append_rows(source.values.clone(), first..layout.start(whole))?;
            self.copy_groups(&builder.finish()?)?;
        }
        self.copy_row_groups(source, whole..source.table.group_count())?;
        self.reopen_last_group(count, count)
    }
}
