//! A new table whose columns widen as its rows come, for inputs that can be read only once.

use std::collections::HashSet;

use super::Imported;
use super::adding::{append_sorted, append_traced, read_traced};
use super::table::InputTable;
use crate::store::Sorter;
use crate::{CompressOptions, Field, Result, Schema, Transaction, Value};

pub(super) struct GrowingTable<'a> {
    transaction: &'a mut Transaction,
    sort_by: &'a [String],
    /// Holds the rows until the end, if they are sorted.
    sorter: Option<Sorter>,
    /// The columns of which the sorter holds more than NAs.
    sorter_has: HashSet<String>,
}

impl<'a> GrowingTable<'a> {
    pub(super) fn new(transaction: &'a mut Transaction, sort_by: &'a [String]) -> Result<Self> {
        let sorter = (!sort_by.is_empty()).then(|| transaction.sorter(transaction.schema(), sort_by)).transpose()?;
        Ok(Self { transaction, sort_by, sorter, sorter_has: HashSet::new() })
    }

    pub(super) fn add(&mut self, rows: &mut InputTable<'_>) -> Result<Imported> {
        self.widen(rows.schema())?;
        rows.fit_to(self.transaction.schema())?;
        let Some(sorter) = &mut self.sorter else {
            return append_traced(rows, self.transaction);
        };
        read_traced(rows, &CompressOptions::uncompressed(), &mut |frame| {
            for name in frame.schema().fields().iter().map(Field::name) {
                if !self.sorter_has.contains(name) && frame.has_value(name)? {
                    self.sorter_has.insert(name.to_owned());
                }
            }
            sorter.push(frame)
        })
        .map(Imported::appended)
    }

    pub(super) fn finish(self) -> Result<()> {
        let Some(sorter) = self.sorter else { return Ok(()) };
        append_sorted(self.transaction, sorter, false).map(drop)
    }

    /// Gives the table the columns and types that it needs to take rows of `schema` too.
    fn widen(&mut self, schema: &Schema) -> Result<()> {
        let before = self.transaction.schema().clone();
        for ours in before.fields() {
            let wider = match schema.position(ours.name()).map(|position| &schema.fields()[position]) {
                Some(theirs) => self.wider(ours, theirs).map_err(|error| error.in_column(ours.name()))?,
                None => ours.clone().with_nullable(true),
            };
            if wider != *ours {
                self.transaction.widen_column(wider)?;
            }
        }
        for field in schema.fields().iter().filter(|field| before.position(field.name()).is_none()) {
            self.transaction.add_filled_column(field.clone().with_nullable(true), Value::Na)?;
        }
        if *self.transaction.schema() != before
            && let Some(narrower) = self.sorter.take()
        {
            let sorter = self.sorter.insert(self.transaction.sorter(self.transaction.schema(), self.sort_by)?);
            narrower.finish(&CompressOptions::uncompressed(), &mut |frame| sorter.push(&frame))?;
        }
        Ok(())
    }

    fn wider(&self, ours: &Field, theirs: &Field) -> Result<Field> {
        if ours == theirs {
            return Ok(ours.clone());
        }
        // Writers give any type to a column of nothing but NAs. If theirs is one, any type takes it.
        let is_nullable = ours.is_nullable() || theirs.is_nullable();
        if let Some(wider) = ours.widen(theirs).and_then(|wider| wider.taking(ours).ok()?.taking(theirs).ok()) {
            Ok(wider)
        } else if self.sorter_has.contains(ours.name()) || self.transaction.table()?.has_value(ours.name())? {
            Ok(ours.clone().with_nullable(is_nullable))
        } else {
            Ok(theirs.clone().with_nullable(is_nullable))
        }
    }
}
