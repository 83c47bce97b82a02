//! Other programs' descriptions of a table, which they trust over its real types.
//!
//! A store keeps them as they came. Each is checked against the columns whenever it is handed out, so it is true
//! whichever release made the edits. One that is true goes out byte for byte.

pub(super) mod extension;
mod index;
mod pandas;
mod pandas_types;
mod polars;
mod spark;

use std::collections::{BTreeMap, HashMap};

use arrow_schema::Metadata;

pub(crate) use index::IndexChange;
pub use index::{commit_numbered_index, index_columns, save_numbered_index};

use super::plan::{FieldPlan, Shape};
use crate::frame::{Column, Frame, Scan};
use crate::types::descriptions::{ADDED_KEY, FIRST_NAME_KEY, PANDAS_DTYPE_KEY};
use crate::{Field, Filter, Result, Schema};

/// A column as it goes out.
struct Outgoing<'a> {
    column: &'a Column,
    plan: &'a FieldPlan,
    /// The name under which the schema's metadata describes it, if it does.
    described_as: Option<&'a str>,
}

/// The metadata for the rows of a scan, whose columns go out by these plans.
pub(super) fn of_scan(scan: &Scan, columns: &[Column], plans: &[FieldPlan]) -> Result<BTreeMap<String, String>> {
    let table = scan.source().schema();
    let mut metadata = table.metadata().clone();
    let has_series = columns.iter().any(|column| column.field().metadata().contains_key(PANDAS_DTYPE_KEY));
    if !has_series && !metadata.contains_key(pandas::KEY) && !metadata.contains_key(spark::KEY) {
        return Ok(metadata);
    }
    let described = described_names(table);
    let name_of = |column: &Column| described.get(column.name()).copied();
    let outgoing = |(column, plan)| Outgoing { column, plan, described_as: name_of(column) };
    let columns: Vec<_> = columns.iter().zip(plans).map(outgoing).collect();

    if let Some(text) = pandas::mended(metadata.get(pandas::KEY).map(String::as_str), &columns, scan)? {
        metadata.insert(pandas::KEY.into(), text);
    }
    if let Some(text) = metadata.remove(spark::KEY).and_then(|text| spark::mended(text, &columns)) {
        metadata.insert(spark::KEY.into(), text);
    }
    Ok(metadata)
}

/// For each column that the metadata describes, the name that it has there.
fn described_names(table: &Schema) -> HashMap<&str, &str> {
    let is_unmarked =
        |field: &Field| [FIRST_NAME_KEY, ADDED_KEY].iter().all(|key| !field.metadata().contains_key(*key));
    // A column that came from another store may have been renamed from a name that is in use here.
    let is_free = |name: &str| table.position(name).is_none_or(|position| !is_unmarked(&table.fields()[position]));
    let described = table.fields().iter().filter(|field| !field.metadata().contains_key(ADDED_KEY));
    let described = described.filter(|field| is_unmarked(field) || is_free(first_name(field)));
    described.map(|field| (field.name(), first_name(field))).collect()
}

fn first_name(field: &Field) -> &str {
    field.metadata().get(FIRST_NAME_KEY).map_or(field.name(), String::as_str)
}

/// Makes the metadata of a column, or of a part of one, true of the shape in which it goes out.
pub(super) fn mend_field(metadata: &mut Metadata, field: &Field, shape: &Shape) {
    if field.metadata().is_empty() {
        return;
    }
    for key in [FIRST_NAME_KEY, ADDED_KEY, PANDAS_DTYPE_KEY] {
        metadata.remove(key);
    }
    polars::mend(metadata, shape);
}

/// The schema for rows that are copied in another order, or not all.
pub(crate) fn without_numbered_index(schema: Schema) -> Schema {
    let mut metadata = schema.metadata().clone();
    if let Some(text) = metadata.get(pandas::KEY).and_then(|text| pandas::without_numbered_index(text)) {
        metadata.insert(pandas::KEY.into(), text);
    }
    schema.with_metadata(metadata)
}

/// The same for a schema that has been handed out, if it makes a difference.
pub(super) fn for_takes(schema: &arrow_schema::Schema) -> Option<arrow_schema::Schema> {
    let text = pandas::without_numbered_index(schema.metadata().get(pandas::KEY)?)?;
    let mut metadata = schema.metadata().clone();
    metadata.insert(pandas::KEY, text);
    Some(schema.clone().with_metadata(metadata))
}

/// Whether a filter on this column matches a row. Where none does, the statistics mostly tell.
fn has_match(column: &Column, filter: Filter) -> Result<bool> {
    let frame = Frame::new([column.clone()])?;
    for rows in column.readable_rows()? {
        if frame.scan().filter(filter.clone()).rows(rows).batches(|_| Ok(()))?.next().transpose()?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
