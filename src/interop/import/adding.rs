//! The rows of the inputs into a transaction's table, as an append or an upsert.

use std::collections::HashSet;

use super::inputs::InputFile;
use super::table::InputTable;
use super::{ImportMode, ImportOptions, Imported, names, upsert};
use crate::interop::Event;
use crate::store::{Appender, Sorter};
use crate::{CompressOptions, DType, Error, Frame, Result, Schema, Transaction, UpsertOptions};

/// The rows of an upsert stay uncompressed up to this many bytes. Most are only compared with what is stored.
const PLAIN_UPSERT_BYTES: usize = 32 << 20;

/// Adds the rows of files, all or none.
///
/// Text is read in the table's types. With `evolve`, a column that does not fit is read again in a type of its own.
pub(super) fn add_files(
    transaction: &mut Transaction,
    files: &[InputFile],
    options: &ImportOptions,
) -> Result<Imported> {
    let (schema, keys) = (transaction.schema().clone(), options.upsert_keys(transaction)?);
    let may_infer = options.evolve && files.iter().any(|file| file.format.is_text());
    let (mut blank, mut inferred) = (HashSet::new(), HashSet::new());
    let table = transaction.table()?;
    for field in schema.fields().iter().filter(|_| may_infer) {
        let is_blank = !table.is_empty() && !table.has_value(field.name())?;
        blank.extend(is_blank.then_some(field.name()));
        let starts_inferred = match field.dtype() {
            // Text takes any value, and is only a guess for a column that has had none.
            DType::Utf8 => is_blank,
            DType::Categorical => false,
            // A value that needs a wider type would be skipped before it could ask for one.
            _ => options.skips_bad_rows(),
        };
        inferred.extend(starts_inferred.then_some(field.name()));
    }
    let mut tried = inferred.clone();
    loop {
        let options = options.inferring(inferred.iter().copied());
        let mut table = InputTable::of_files(files, Some(&schema), &options)?;
        if !inferred.is_empty() {
            table.settle()?;
        }
        // Read in the table's type, such a column is refused with the line of the value at fault.
        let before = inferred.len();
        inferred.retain(|name| blank.contains(name) || are_related(&schema, table.schema(), name));
        if inferred.len() < before {
            continue;
        }
        let error = match add_tables(transaction, &mut upsert::split(table, &schema, &keys)?) {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        let is_misfit = matches!(
            error,
            Error::Parse { .. } | Error::Lossy { .. } | Error::WrongType { .. } | Error::Invalid { .. }
        );
        match error.place().column().and_then(|name| schema.field(name).ok()) {
            Some(field) if may_infer && is_misfit && tried.insert(field.name()) => inferred.insert(field.name()),
            _ => return Err(error),
        };
    }
}

/// Whether some type holds the values of a column in both schemas.
fn are_related(ours: &Schema, theirs: &Schema, name: &str) -> bool {
    match (ours.field(name), theirs.field(name)) {
        (Ok(ours), Ok(theirs)) => ours.dtype().widen(theirs.dtype()).is_some(),
        _ => true,
    }
}

/// Adds the rows of each table in turn, and starts again for as long as a failure leads to better types.
fn add_tables(transaction: &mut Transaction, tables: &mut [InputTable<'_>]) -> Result<Imported> {
    loop {
        let mut is_revised = false;
        let added = transaction.atomically(|transaction| {
            let mut done = Imported::default();
            for table in tables.iter_mut() {
                match add_table(table, transaction) {
                    Ok(more) => done += more,
                    Err(error) => {
                        is_revised = table.revise(&error)?;
                        return Err(error);
                    }
                }
            }
            Ok(done)
        });
        if !is_revised {
            return added;
        }
    }
}

/// Adds the rows of one table, sorted if that is asked for.
pub(super) fn add_table(table: &mut InputTable<'_>, transaction: &mut Transaction) -> Result<Imported> {
    add_table_showing(table, transaction, &mut |_| Ok(()))
}

/// As [`add_table`], and shows the rows of an upsert to `upserted`.
pub(super) fn add_table_showing(
    table: &mut InputTable<'_>,
    transaction: &mut Transaction,
    upserted: &mut dyn FnMut(&Frame) -> Result<()>,
) -> Result<Imported> {
    let (options, compression, before) =
        (table.options, transaction.compression().clone(), transaction.schema().clone());
    table.fit_to(&before)?;
    let done = if !options.sort_by.is_empty() {
        add_sorted(table, transaction, upserted)?
    } else if let ImportMode::Upsert(on) = &options.mode {
        (table.labelled, table.plain_bytes) = (Some(transaction.table()?), PLAIN_UPSERT_BYTES);
        // Each upsert searches the whole store, so the rows are gathered for one.
        let frame = table.collect_frame(&compression)?;
        let done = upsert_frame(transaction, &frame, on, options).map_err(|error| table.trace_refusal(error))?;
        upserted(&frame).map(|()| done)?
    } else {
        table.labelled = Some(transaction.table()?);
        append_traced(table, transaction)?
    };
    announce_changes(&before, transaction.schema(), options).map(|()| done)
}

pub(super) fn append_traced(table: &mut InputTable<'_>, transaction: &mut Transaction) -> Result<Imported> {
    let (options, compression, mut is_read) = (table.options, transaction.compression().clone(), false);
    let appended = transaction.appending(|appender| {
        let rows = read_traced(table, &compression, &mut |frame| append_frame(appender, frame, options.evolve))?;
        is_read = true;
        Ok(Imported::appended(rows))
    });
    appended.map_err(|error| if is_read { table.trace_refusal(error) } else { error })
}

fn add_sorted(
    table: &mut InputTable<'_>,
    transaction: &mut Transaction,
    upserted: &mut dyn FnMut(&Frame) -> Result<()>,
) -> Result<Imported> {
    let (options, compression) = (table.options, transaction.compression().clone());
    let mut sorter = transaction.sorter(table.schema(), &options.sort_by)?;
    read_traced(table, &CompressOptions::uncompressed(), &mut |frame| sorter.push(frame))?;
    let ImportMode::Upsert(on) = &options.mode else { return append_sorted(transaction, sorter, options.evolve) };
    let mut frames = Vec::new();
    sorter.finish(&compression, &mut |sorted| {
        frames.push(sorted);
        Ok(())
    })?;
    let frame = Frame::concat(&frames)?;
    let done = upsert_frame(transaction, &frame, on, options).map_err(without_refused_row)?;
    upserted(&frame).map(|()| done)
}

pub(super) fn append_sorted(transaction: &mut Transaction, sorter: Sorter, evolve: bool) -> Result<Imported> {
    let compression = transaction.compression().clone();
    let rows = transaction
        .appending(|appender| sorter.finish(&compression, &mut |sorted| append_frame(appender, &sorted, evolve)));
    rows.map(Imported::appended).map_err(without_refused_row)
}

/// Sorted rows have lost their places in the inputs.
fn without_refused_row(error: Error) -> Error {
    if error.refused_row().is_some() { error.without_row() } else { error }
}

/// Hands the rows to `take`, and gives a value that it refuses its place in the inputs.
pub(super) fn read_traced(
    table: &mut InputTable<'_>,
    compression: &CompressOptions,
    take: &mut dyn FnMut(&Frame) -> Result<()>,
) -> Result<u64> {
    let (mut taken, mut refused) = (0, None);
    let read = table.read_into(compression, &mut |frame| {
        take(&frame).inspect_err(|error| refused = error.refused_row().map(|row| taken + row))?;
        taken += frame.len();
        Ok(())
    });
    read.map_err(|error| match refused {
        Some(row) => table.trace(error, row),
        None => error,
    })
}

fn append_frame(appender: &mut Appender<'_>, frame: &Frame, evolve: bool) -> Result<()> {
    if evolve {
        appender.transaction.evolve(frame)?;
    }
    appender.append(frame)
}

fn upsert_frame(
    transaction: &mut Transaction,
    frame: &Frame,
    on: &[String],
    options: &ImportOptions,
) -> Result<Imported> {
    let how = UpsertOptions::new().when(options.when).duplicates(options.duplicates).evolve(options.evolve);
    let done = transaction.upsert_with(frame, &names(on), &how)?;
    Ok(Imported { rows: frame.len(), updated: done.updated(), inserted: done.inserted() })
}

fn announce_changes(before: &Schema, after: &Schema, options: &ImportOptions) -> Result<()> {
    for (position, field) in after.fields().iter().enumerate() {
        let (name, dtype) = (field.name(), field.dtype());
        let notice = match before.fields().get(position) {
            None => format!("added the column {name:?} as {dtype}"),
            Some(old) if old.dtype() != dtype => format!("widened the column {name:?} from {} to {dtype}", old.dtype()),
            Some(old) if old.is_nullable() != field.is_nullable() => format!("the column {name:?} can now hold NA"),
            Some(_) => continue,
        };
        options.notify(Event::Notice(&notice))?;
    }
    Ok(())
}
