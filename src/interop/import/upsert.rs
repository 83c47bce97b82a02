//! An upsert from inputs with different columns, each of which leaves alone the columns that it lacks.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::section::Section;
use super::table::InputTable;
use super::{ImportOptions, names};
use crate::frame::{Frame, describe_key};
use crate::{Duplicates, Error, Result, Schema, Value, When};

type Columns = BTreeSet<String>;

/// Whether upserting the inputs one after the other settles a key that two of them have, as was asked.
pub(super) fn later_wins(options: &ImportOptions) -> bool {
    options.duplicates == Duplicates::Last && options.when != When::New
}

/// The inputs as tables that can be upserted one after the other, in each of which all have the same columns.
pub(super) fn split<'a>(table: InputTable<'a>, store: &Schema, keys: &[String]) -> Result<Vec<InputTable<'a>>> {
    if table.sections.len() < 2 || keys.is_empty() {
        return Ok(vec![table]);
    }
    let (options, mut groups) = (table.options, Vec::<(Columns, Vec<Section<'_>>)>::new());
    // A later input then wins by coming later, so only neighbours are read together.
    let later_wins = later_wins(options);
    for mut section in table.sections {
        section.settle()?;
        let columns: Columns = section.fields().map(|field| field.name().to_owned()).collect();
        if let Some(key) = keys.iter().find(|key| !columns.contains(*key)) {
            store.index_of(key)?;
            return Err(section.locate(Error::invalid("the input lacks this key column").in_column(key)));
        }
        let first_open = if later_wins { groups.len().saturating_sub(1) } else { 0 };
        match groups[first_open..].iter_mut().find(|(known, _)| *known == columns) {
            Some((_, sections)) => sections.push(section),
            None => groups.push((columns, vec![section])),
        }
    }

    // Two inputs may set different columns of a row. If they set the same cell, their order would decide.
    let all: Vec<Columns> = groups.iter().map(|(columns, _)| columns.clone()).collect();
    let shared_column = |a: usize, b: usize| all[a].intersection(&all[b]).find(|name| a != b && !keys.contains(name));
    let mut setters = HashMap::<Vec<Value>, Vec<(usize, &Path)>>::new();
    for (group, (_, sections)) in groups.iter_mut().enumerate() {
        if later_wins || (0..all.len()).all(|other| shared_column(group, other).is_none()) {
            continue;
        }
        for section in sections {
            let file = section.files[0].name.as_path();
            section.inspect(options, &mut |frame| {
                for key in keys_of(&frame, store, keys)? {
                    let earlier = setters.entry(key).or_default();
                    for &(other, other_file) in earlier.iter() {
                        if let Some(name) = shared_column(group, other) {
                            let message = format!("{} sets this column too, for the same key", other_file.display());
                            return Err(Error::invalid(message).in_column(name));
                        }
                    }
                    earlier.push((group, file));
                }
                Ok(())
            })?;
        }
    }
    groups.into_iter().map(|(_, sections)| InputTable::new(sections, Some(store), options)).collect()
}

/// The parts of a stream that have been upserted one after the other: the keys of each, and its other columns.
#[derive(Default)]
pub(super) struct UpsertedParts(Vec<(Frame, Columns)>);

impl UpsertedParts {
    pub(super) fn note(&mut self, rows: &Frame, keys: &[String]) -> Result<()> {
        let names = rows.schema().fields().iter().map(|field| field.name().to_owned());
        self.0.push((rows.select(keys)?, names.filter(|name| !keys.contains(name)).collect()));
        Ok(())
    }

    /// Refuses two parts that set the same cell. `store` has the types that all the parts have led to.
    pub(super) fn check(&self, store: &Schema, keys: &[String]) -> Result<()> {
        if self.0.len() < 2 {
            return Ok(());
        }
        let mut setters = HashMap::<Vec<Value>, Vec<&Columns>>::new();
        for (rows, columns) in &self.0 {
            for (row, key) in (0..).zip(keys_of(rows, store, keys)?) {
                let earlier = setters.entry(key).or_default();
                if let Some(name) = earlier.iter().find_map(|other| other.intersection(columns).next()) {
                    let key = describe_key(rows, &names(keys), row)?;
                    let message = format!(
                        "two rows to upsert have the same key, {key}, in parts whose columns or types differ; \
                         `duplicates` can then take only the last"
                    );
                    return Err(Error::invalid(message).in_column(name));
                }
                earlier.push(columns);
            }
        }
        Ok(())
    }
}

/// The key of each row, in the store's types.
fn keys_of(frame: &Frame, store: &Schema, keys: &[String]) -> Result<Vec<Vec<Value>>> {
    let mut rows = vec![Vec::with_capacity(keys.len()); frame.len() as usize];
    for key in keys {
        let values = frame.column(key)?.cast(store.field(key)?.dtype())?.values()?;
        rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
    }
    Ok(rows)
}
