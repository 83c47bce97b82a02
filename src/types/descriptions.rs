//! What an edit must know about other programs' descriptions of a column, so that they can be kept true.
//!
//! Those are a field's note and some keys of the metadata. `interop::arrow` writes them, and mends what it hands out.

use super::wire::{take_byte, take_bytes};
use super::{DType, Field, Schema, Value};
use crate::{Error, Result};

/// Items of the note, whose bytes docs/format-chunk.md gives.
pub(crate) const FORM: u8 = 1;
pub(crate) const EXTENSION_NAME: u8 = 5;
pub(crate) const EXTENSION_METADATA: u8 = 6;
pub(crate) const DATE64_FORM: u8 = 6;

/// Extension types whose stored numbers mean nothing without the type's parameters.
pub(crate) const PERIOD_EXTENSION: &str = "pandas.period";
pub(crate) const INTERVAL_EXTENSION: &str = "pandas.interval";
const BOOL8_EXTENSION: &str = "arrow.bool8";

/// Keys of a field's metadata: its name before any rename, and that it is younger than the schema's metadata.
pub(crate) const FIRST_NAME_KEY: &str = "newchunk.first_name";
pub(crate) const ADDED_KEY: &str = "newchunk.added";
/// The key of the dtype that a column had as a pandas Series.
pub(crate) const PANDAS_DTYPE_KEY: &str = "newchunk.pandas_dtype";

const MILLIS_PER_DAY: i64 = 86_400_000;

/// An Arrow type that has fewer values than the type in which it is stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subtype {
    Date64,
    Bool8,
}

impl Subtype {
    /// Refuses a value of the stored type that readers of this one would take for another.
    pub(crate) fn check(self, value: &Value) -> Result<()> {
        match (self, value) {
            (Self::Date64, Value::Timestamp(millis, ..)) if millis % MILLIS_PER_DAY != 0 => {
                Err(Error::lossy(value, "date64"))
            }
            (Self::Bool8, Value::I8(..0 | 2..)) => Err(Error::lossy(value, "bool8")),
            _ => Ok(()),
        }
    }
}

impl Field {
    fn note_item(&self, wanted: u8) -> Option<&[u8]> {
        let mut rest = self.note();
        while !rest.is_empty() {
            let (tag, item) = (take_byte(&mut rest).ok()?, take_bytes(&mut rest).ok()?);
            if tag == wanted {
                return Some(item);
            }
        }
        None
    }

    #[inline]
    pub(crate) fn subtype(&self) -> Option<Subtype> {
        if self.note().is_empty() { None } else { self.noted_subtype() }
    }

    fn noted_subtype(&self) -> Option<Subtype> {
        if self.note_item(FORM) == Some(&[DATE64_FORM]) {
            return Some(Subtype::Date64);
        }
        (self.note_item(EXTENSION_NAME)? == BOOL8_EXTENSION.as_bytes()).then_some(Subtype::Bool8)
    }

    /// The name of the extension type, and those of its parameters that give the values their meaning.
    fn extension(&self) -> Option<(&str, String)> {
        let text = |tag| str::from_utf8(self.note_item(tag)?).ok();
        let (name, parameters) = (text(EXTENSION_NAME)?, text(EXTENSION_METADATA).unwrap_or_default());
        // An interval's first parameter repeats the type of its ends, which a cast converts.
        let start = parameters.find("\"closed\"").filter(|_| name == INTERVAL_EXTENSION).unwrap_or(0);
        let parameters: String = parameters[start..].split_whitespace().collect();
        Some((name, parameters.trim_matches(['{', '}']).to_owned()))
    }

    /// Refuses the values of a field whose extension type, or that of a part, gives them another meaning.
    #[doc(hidden)]
    pub fn check_takes(&self, given: &Self) -> Result<()> {
        let shown = |(name, parameters): (&str, String)| format!("{name}({parameters})");
        match (self.extension(), given.extension()) {
            (Some(ours), Some(theirs)) if ours != theirs => return Err(Error::wrong_type(shown(ours), shown(theirs))),
            (None, Some(theirs @ (PERIOD_EXTENSION | INTERVAL_EXTENSION, _))) => {
                return Err(Error::wrong_type(self.dtype(), shown(theirs)));
            }
            _ => {}
        }
        let (ours, theirs) = (self.dtype().children(), given.dtype().children());
        let is_struct = matches!(self.dtype(), DType::Struct(_));
        theirs.into_iter().enumerate().try_for_each(|(position, part)| {
            let in_place = ours.get(position).filter(|ours| !is_struct || ours.name() == part.name());
            let ours = in_place.or_else(|| ours.iter().find(|ours| ours.name() == part.name()));
            ours.map_or(Ok(()), |ours| ours.check_takes(part))
        })
    }

    /// Refuses a cast that would take the ordinals of periods for days, ticks or text.
    pub(crate) fn check_cast(&self, dtype: &DType) -> Result<()> {
        match self.extension() {
            Some((PERIOD_EXTENSION, _)) if !dtype.is_numeric() => Err(Error::wrong_type(dtype, PERIOD_EXTENSION)),
            _ => Ok(()),
        }
    }

    /// The field of a new column that takes the values of `given` too, and so may lose its subtype.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn taking(self, given: &Self) -> Result<Self> {
        self.check_takes(given)?;
        let is_outgrown = self.subtype().is_some_and(|ours| given.subtype() != Some(ours));
        Ok(if is_outgrown && *given.dtype() != DType::Null { self.with_note(Vec::new()) } else { self })
    }

    /// The same column with the type of `values`, and with what other programs say of that type.
    pub(crate) fn with_type_of(self, values: &Self) -> Self {
        let is_about_type = |key: &str| key.starts_with("_PL_") || key == PANDAS_DTYPE_KEY;
        let mut metadata = self.metadata().clone();
        metadata.retain(|key, _| !is_about_type(key));
        metadata.extend(values.metadata().clone().into_iter().filter(|(key, _)| is_about_type(key)));
        let field = self.with_dtype(values.dtype().clone()).with_ordered_labels(values.has_ordered_labels());
        field.with_metadata(metadata).with_note(values.note().to_vec())
    }

    /// The same field under another name, by which the metadata of `table` does not know it.
    pub(crate) fn renamed_in(self, table: &Schema, name: &str) -> Self {
        let mut metadata = self.metadata().clone();
        if !table.metadata().is_empty() {
            metadata.entry(FIRST_NAME_KEY.into()).or_insert_with(|| self.name().into());
        }
        self.with_name(name).with_metadata(metadata)
    }

    /// The same field as a new column, which the metadata of `table` does not describe even if it has the name.
    pub(crate) fn added_to(self, table: &Schema) -> Self {
        let mut metadata = self.metadata().clone();
        metadata.remove(FIRST_NAME_KEY);
        if !table.metadata().is_empty() {
            metadata.insert(ADDED_KEY.into(), String::new());
        }
        self.with_metadata(metadata)
    }
}
