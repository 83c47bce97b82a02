//! Writes versions of a store into a new file, a commit for each. Compaction, backup and salvage all do that.
//!
//! The first is written whole, without its deleted rows and overwritten values. Each later one is written as edits of
//! the one before, so that they share what has not changed, and the file gets no value that none of them has.

mod follow;
mod shared;
mod table;
mod tensors;

use std::sync::Arc;

pub(super) use shared::SharedChunks;
use table::Source;

use super::Transaction;
use crate::store::file::Head;
use crate::store::state::{Op, Stamp, State, now_millis};
use crate::store::{CompactOptions, Snapshot};
use crate::{Result, Retention};

/// One version on its way into the new file.
struct Step<'a> {
    /// The version that the new file holds so far.
    before: Option<&'a State>,
    state: &'a State,
    options: &'a CompactOptions,
    /// The table to which the options that name columns apply.
    own_table: u32,
    /// Whether this version is a new one, which sorts that table.
    sorts: bool,
    /// Whether new rows may be merged with the last row groups, which the file then holds twice.
    may_merge: bool,
}

impl Transaction {
    /// Fills a new file with the `kept` commits of a snapshot's file and then with the snapshot, and commits it.
    pub(in crate::store) fn copy_store(
        &mut self,
        last: &Snapshot,
        kept: &[Head],
        options: &CompactOptions,
    ) -> Result<Snapshot> {
        let (own_table, tags) = (last.state().table.id, &last.state().tags);
        last.schema().with_presets(&options.column_presets)?;
        self.shared = (!kept.is_empty()).then(SharedChunks::default);
        let (mut before, mut written) = (None::<(State, Head)>, Vec::<Head>::new());
        for (nth, head) in kept.iter().copied().chain([last.head()]).enumerate() {
            let (is_last, in_version) = (nth == kept.len(), |error: crate::Error| error.in_version(head.sequence));
            let state = match &before {
                Some((state, from)) if !is_last && from.end < head.end => {
                    state.advanced(*from, head).map_err(in_version)?
                }
                _ => last.state_at(head)?,
            };
            // A first or tagged version outlasts the others.
            let is_passing = |from: &Head| nth > 1 && tags.values().all(|tagged| tagged.sequence != from.sequence);
            let may_merge = before.as_ref().is_some_and(|(_, from)| is_passing(from));
            let (earlier, sorts) = (before.as_ref().map(|(state, _)| state), is_last && !options.sort_by.is_empty());
            let copied =
                self.copy_version(&Step { before: earlier, state: &state, options, own_table, sorts, may_merge });
            copied.map_err(|error| if is_last { error } else { in_version(error) })?;
            if !is_last {
                written.push(self.end_draft_commit(Stamp { version: head.sequence, ..Stamp::clone(&state.stamp) })?);
                before = Some((state, head));
            }
        }
        for (name, tagged) in tags.iter() {
            if let Ok(nth) = written.binary_search_by_key(&tagged.sequence, |head| head.sequence) {
                self.require_format(2)?;
                self.record(&Op::Tag(name, written[nth]))?;
            }
        }
        if last.retention() != Retention::new() {
            self.set_retention(last.retention())?;
        }
        self.state.use_table(own_table);
        self.commit_as(match options.sort_by.is_empty() {
            true => Stamp { version: last.version(), ..Stamp::clone(&last.state().stamp) },
            false => {
                let (version, summary, message) = (last.version() + 1, "sort".to_owned(), self.message.clone());
                Stamp { version, since_change: 0, millis: now_millis(), summary, message }
            }
        })
    }

    fn copy_version(&mut self, step: &Step<'_>) -> Result<()> {
        let ids = |state: &State| Vec::from_iter(state.tables().map(|table| table.id));
        for id in ids(&self.state).into_iter().filter(|&id| step.state.table_with_id(id).is_none()) {
            self.state.use_table(id);
            self.clear_table();
            self.state.table.name = None;
        }
        self.needs_checkpoint |= self.state.next_table_id != step.state.next_table_id;
        self.state.next_table_id = step.state.next_table_id;
        for table in step.state.tables() {
            self.state.use_table(table.id);
            self.needs_checkpoint |= self.state.table.name != table.name;
            self.state.table.name = table.name.clone();
            let source = Source::new(table, step, &self.store.0.options)?;
            self.copy_table(step.before.and_then(|before| before.table_with_id(table.id)), &source)?;
        }
        self.copy_metadata(step.state)?;
        self.copy_tensors(step)
    }

    fn copy_metadata(&mut self, state: &State) -> Result<()> {
        let own = self.state.metadata.clone();
        if !Arc::ptr_eq(&own, &state.metadata) {
            let mut removed = own.keys().filter(|key| !state.metadata.contains_key(*key));
            removed.try_for_each(|key| self.remove_metadata(key))?;
            let mut changed = state.metadata.iter().filter(|&(key, value)| own.get(key) != Some(value));
            changed.try_for_each(|(key, value)| self.set_metadata(key, value))?;
            self.state.metadata = state.metadata.clone();
        }
        Ok(())
    }
}
