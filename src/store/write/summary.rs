//! What a transaction has done, in a few words that hold no values.

use std::collections::HashMap;

use crate::Field;
use crate::counts::counted;
use crate::store::state::{Edit, Op, State, StoredTable};

/// What comparing a table with the one before cannot tell.
#[derive(Clone, Default)]
struct Tally {
    table: u32,
    deleted_rows: u64,
    set_cells: u64,
    /// If the table was replaced whole: how, and the rows that it then had.
    replaced: Option<(String, u64)>,
}

#[derive(Clone, Default)]
pub(super) struct Summary {
    /// For each table that an operation has changed.
    tallies: Vec<Tally>,
    changes_tensors: bool,
    /// Changes that are none of data.
    settings: Vec<String>,
}

/// A summary is cut off after this many parts, of which each table and each setting is one.
const MAX_PARTS: usize = 8;

impl Summary {
    fn tally(&mut self, table: u32) -> &mut Tally {
        let at = self.tallies.iter().rposition(|tally| tally.table == table).unwrap_or_else(|| {
            self.tallies.push(Tally { table, ..Tally::default() });
            self.tallies.len() - 1
        });
        &mut self.tallies[at]
    }

    /// Takes in an operation that has been applied to a table, which had `rows` before.
    pub fn note(&mut self, op: &Op<'_>, table: &StoredTable, rows: u64) {
        match *op {
            Op::Format(_) | Op::Counters { .. } | Op::UseTable(_) => {}
            Op::SetMetadata(..) | Op::RemoveMetadata(_) => self.note_setting("change the metadata".into()),
            Op::Tag(name, head) => self.note_setting(format!("tag version {} as {name:?}", head.sequence)),
            Op::DropTag(name) => self.note_setting(format!("drop the tag {name:?}")),
            Op::Indexes(_) | Op::Column(_, Edit::Index { .. } | Edit::DropIndexes(_)) => {}
            Op::Retention(_) => self.note_setting("change what is kept".into()),
            Op::TileSet { .. }
            | Op::TileIndex { .. }
            | Op::PutTile { .. }
            | Op::ExtendTile { .. }
            | Op::RemoveTile { .. }
            | Op::DropTileSet(_) => self.note_tensors(),
            Op::Delete { .. } => self.tally(table.id).deleted_rows += rows - table.layout.len(),
            _ => drop(self.tally(table.id).table),
        }
    }

    fn note_setting(&mut self, words: String) {
        if self.settings.len() <= MAX_PARTS && !self.settings.contains(&words) {
            self.settings.push(words);
        }
    }

    /// Of two transactions that share a commit. Neither has replaced a table.
    pub fn then(&self, later: &Self) -> Self {
        let mut both = self.clone();
        for tally in &later.tallies {
            let sum = both.tally(tally.table);
            (sum.deleted_rows, sum.set_cells) =
                (sum.deleted_rows + tally.deleted_rows, sum.set_cells + tally.set_cells);
        }
        both.changes_tensors |= later.changes_tensors;
        later.settings.iter().for_each(|words| both.note_setting(words.clone()));
        both
    }

    pub fn note_tensors(&mut self) {
        self.changes_tensors = true;
    }

    pub fn note_cells(&mut self, table: &StoredTable, count: usize) {
        self.tally(table.id).set_cells += count as u64;
    }

    pub fn note_replaced(&mut self, table: &StoredTable, how: String) {
        let replaced = Some((how, table.layout.len()));
        *self.tally(table.id) = Tally { table: table.id, replaced, ..Tally::default() };
    }

    /// The words for the way from one state to another, and whether it changes any data.
    pub fn describe(&self, old: &State, new: &State) -> (String, bool) {
        let dropped = old.tables().filter(|table| new.table_with_id(table.id).is_none());
        let mut parts = Vec::from_iter(dropped.filter_map(|table| Some(format!("drop {:?}", table.name.as_deref()?))));
        for table in new.tables() {
            let words = self.describe_table(old.table_with_id(table.id), table).join(", ");
            match table.name.as_deref().filter(|_| !new.has_default_tables()) {
                _ if words.is_empty() => {}
                Some(name) => parts.push(format!("{name:?}: {words}")),
                None => parts.push(words),
            }
        }
        parts.extend(self.changes_tensors.then(|| "change tensors".to_owned()));
        let changes_data = !parts.is_empty();
        let has_other_indexes = |table: &StoredTable| {
            let counts = |table: &StoredTable| (table.indexes.key.len(), table.indexes.columns.len());
            let is_replaced = self.tallies.iter().any(|tally| tally.table == table.id && tally.replaced.is_some());
            let old = old.table_with_id(table.id).filter(|old| !old.schema.is_empty() && !is_replaced);
            old.is_some_and(|old| counts(old) != counts(table))
        };
        parts.extend_from_slice(&self.settings);
        // An index is also built for each new piece, which is not worth a word.
        if new.tables().any(has_other_indexes)
            || (parts.is_empty() && new.tables().any(|table| !table.indexes.is_empty()))
        {
            parts.push("change the key or indexes".to_owned());
        }
        if parts.len() > MAX_PARTS {
            parts.splice(MAX_PARTS.., ["and more".to_owned()]);
        }
        (parts.join("; "), changes_data)
    }

    fn describe_table(&self, old: Option<&StoredTable>, new: &StoredTable) -> Vec<String> {
        let (tally, mut words) = (self.tallies.iter().find(|tally| tally.table == new.id), Vec::new());
        let Tally { deleted_rows, set_cells, replaced, .. } = tally.cloned().unwrap_or_default();
        let old_rows = match (replaced, old.filter(|old| !old.schema.is_empty())) {
            (Some((how, rows)), _) => {
                words.push(how);
                rows
            }
            (None, Some(old)) => {
                words.extend(
                    old.name.as_ref().filter(|_| old.name != new.name).map(|name| format!("rename from {name:?}")),
                );
                words.extend(new.schema_extent.is_none().then(|| describe_columns(old, new)).into_iter().flatten());
                old.layout.len()
            }
            (None, None) => {
                words.extend((!new.schema.is_empty()).then(|| "create".to_owned()));
                0
            }
        };
        let added_rows = (new.layout.len() + deleted_rows).saturating_sub(old_rows);
        words.extend(counts([("add", added_rows, "row"), ("delete", deleted_rows, "row"), ("set", set_cells, "cell")]));
        words.extend((words.is_empty() && tally.is_some()).then(|| "rewrite".to_owned()));
        words
    }
}

fn counts<const N: usize>(counts: [(&str, u64, &str); N]) -> impl Iterator<Item = String> {
    let some = counts.into_iter().filter(|(_, count, _)| *count > 0);
    some.map(|(verb, count, noun)| format!("{verb} {}", counted(count, noun)))
}

fn describe_columns(old: &StoredTable, new: &StoredTable) -> Vec<String> {
    let by_id: HashMap<u32, &Field> = old.schema.fields().iter().map(|field| (field.id(), field)).collect();
    let pairs = Vec::from_iter(new.schema.fields().iter().filter_map(|new| Some((*by_id.get(&new.id())?, new))));
    let count = |differ: fn(&(&Field, &Field)) -> bool| pairs.iter().filter(|pair| differ(pair)).count() as u64;
    let words = Vec::from_iter(counts([
        ("add", (new.schema.len() - pairs.len()) as u64, "column"),
        ("drop", old.schema.len().saturating_sub(pairs.len()) as u64, "column"),
        ("rename", count(|(old, new)| old.name() != new.name()), "column"),
        ("cast", count(|(old, new)| old.dtype() != new.dtype()), "column"),
    ]));
    if words.is_empty() { vec!["change columns".to_owned()] } else { words }
}
