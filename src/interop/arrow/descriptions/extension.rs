//! Extension types, and the Arrow types that the values may have outgrown.

use std::collections::BTreeMap;

use arrow_schema::Metadata;
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};

use super::super::note::{Form, Note};
use super::has_match;
use crate::frame::Column;
use crate::types::descriptions::{INTERVAL_EXTENSION, PERIOD_EXTENSION};
use crate::{Error, Result, col};

/// The keys of an extension's name and parameters.
const KEYS: [&str; 2] = [EXTENSION_TYPE_NAME_KEY, EXTENSION_TYPE_METADATA_KEY];
/// Where they are set aside when pandas would fail on the values, or misread them.
const ASIDE_KEYS: [&str; 2] = ["newchunk.extension:name", "newchunk.extension:metadata"];

/// Removes the name and the parameters from a field's metadata.
pub(in crate::interop::arrow) fn take(metadata: &mut BTreeMap<String, String>) -> (Option<String>, Option<String>) {
    let [name, parameters] = if metadata.contains_key(ASIDE_KEYS[0]) { ASIDE_KEYS } else { KEYS };
    (metadata.remove(name), metadata.remove(parameters))
}

/// Adds the note's extension to the metadata of a field, whose values are given if it is a whole column.
pub(in crate::interop::arrow) fn put(metadata: &mut Metadata, note: Note, column: Option<&Column>) -> Result<()> {
    let is_misread = match (note.extension_name.as_deref(), column) {
        // The extension is that of the entries, for which a field has no place.
        (Some(PERIOD_EXTENSION | INTERVAL_EXTENSION), _) if note.dictionary.is_some() => true,
        // pandas makes up the ends of a missing interval of integers.
        (Some(INTERVAL_EXTENSION), Some(column)) => {
            column.dtype().children().iter().any(|end| end.dtype().is_integer())
                && has_match(column, col(column.name()).is_null())?
        }
        _ => false,
    };
    let keys = if is_misread { ASIDE_KEYS } else { KEYS };
    let values = [note.extension_name, note.extension_metadata];
    metadata.extend(keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))));
    Ok(())
}

/// The note, without a subtype that the first release let the column's values outgrow.
pub(in crate::interop::arrow) fn borne_out(note: Note, column: &Column) -> Result<Note> {
    let says_something = note.form != Form::Plain || note.extension_name.is_some();
    let Some(subtype) = column.field().subtype().filter(|_| says_something && !note.is_guarded) else {
        return Ok(note);
    };
    match column.readable_rows()?.into_iter().try_for_each(|rows| column.check_subtype(rows, subtype, column.field())) {
        Err(Error::Lossy { .. }) => Ok(Note::default()),
        checked => checked.map(|()| note),
    }
}
