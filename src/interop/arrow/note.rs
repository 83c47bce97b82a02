//! What a field remembers of its Arrow type beyond its [`DType`](crate::DType). docs/format-chunk.md gives the bytes.

use arrow_schema::DataType;

use crate::types::descriptions::{DATE64_FORM, EXTENSION_METADATA, EXTENSION_NAME, FORM};
use crate::types::wire::{put_bytes, take_byte, take_bytes, take_str};
use crate::{Error, Result};

const DICTIONARY: u8 = 2;
const RUNS: u8 = 3;
const MAP: u8 = 4;
const UNION: u8 = 7;
const ENTRY: u8 = 8;
const GUARDED: u8 = 9;

/// Which of the Arrow types that share a `DType` the field had.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Form {
    #[default]
    Plain,
    Large,
    View,
    LargeView,
    Decimal32,
    Decimal64,
    Date64,
    YearMonth,
    DayTime,
}

const FORM_TAGS: [(u8, Form); 8] = [
    (1, Form::Large),
    (2, Form::View),
    (3, Form::LargeView),
    (4, Form::Decimal32),
    (5, Form::Decimal64),
    (DATE64_FORM, Form::Date64),
    (7, Form::YearMonth),
    (8, Form::DayTime),
];

/// An integer type is stored as its width in bytes, plus 16 if it is unsigned.
const INTEGER_TAGS: [(u8, DataType); 8] = [
    (1, DataType::Int8),
    (2, DataType::Int16),
    (4, DataType::Int32),
    (8, DataType::Int64),
    (17, DataType::UInt8),
    (18, DataType::UInt16),
    (20, DataType::UInt32),
    (24, DataType::UInt64),
];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct DictionaryNote {
    pub(super) keys: DataType,
    pub(super) ordered: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct MapNote {
    pub(super) entries: String,
    pub(super) sorted: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct UnionNote {
    pub(super) dense: bool,
    pub(super) type_ids: Vec<i8>,
}

/// The default note is stored as no bytes.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Note {
    pub(super) form: Form,
    pub(super) dictionary: Option<DictionaryNote>,
    /// The entries, as text, that a dictionary came with, unless the column keeps them as its labels.
    pub(super) entries: Vec<String>,
    /// The type of the run ends, if the field was run-end encoded.
    pub(super) runs: Option<DataType>,
    pub(super) map: Option<MapNote>,
    pub(super) union: Option<UnionNote>,
    pub(super) extension_name: Option<String>,
    pub(super) extension_metadata: Option<String>,
    /// Whether edits have had to keep within the field's [`Subtype`](crate::types::descriptions::Subtype). Those of
    /// the first release did not.
    pub(super) is_guarded: bool,
}

impl Note {
    pub(super) fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut put = |tag: u8, parts: &[&[u8]]| {
            out.push(tag);
            put_bytes(&mut out, &parts.concat());
        };
        if let Some((tag, _)) = FORM_TAGS.iter().find(|(_, form)| *form == self.form) {
            put(FORM, &[&[*tag]]);
        }
        if let Some(DictionaryNote { keys, ordered }) = &self.dictionary {
            put(DICTIONARY, &[&[integer_tag(keys)?, u8::from(*ordered)]]);
        }
        if let Some(ends) = &self.runs {
            put(RUNS, &[&[integer_tag(ends)?]]);
        }
        if let Some(MapNote { entries, sorted }) = &self.map {
            put(MAP, &[&[u8::from(*sorted)], entries.as_bytes()]);
        }
        if let Some(name) = &self.extension_name {
            put(EXTENSION_NAME, &[name.as_bytes()]);
        }
        if let Some(metadata) = &self.extension_metadata {
            put(EXTENSION_METADATA, &[metadata.as_bytes()]);
        }
        if let Some(UnionNote { dense, type_ids }) = &self.union {
            put(UNION, &[&[u8::from(*dense)], bytemuck::cast_slice(type_ids)]);
        }
        if self.is_guarded {
            put(GUARDED, &[]);
        }
        self.entries.iter().for_each(|entry| put(ENTRY, &[entry.as_bytes()]));
        Ok(out)
    }

    /// Items from a later release are skipped: without them the values are still right, in a plainer type.
    pub(super) fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let mut note = Self::default();
        while !bytes.is_empty() {
            match take_byte(&mut bytes)? {
                EXTENSION_NAME => note.extension_name = Some(take_str(&mut bytes)?.to_owned()),
                EXTENSION_METADATA => note.extension_metadata = Some(take_str(&mut bytes)?.to_owned()),
                ENTRY => note.entries.push(take_str(&mut bytes)?.to_owned()),
                tag => note.read_item(tag, take_bytes(&mut bytes)?),
            }
        }
        Ok(note)
    }

    fn read_item(&mut self, tag: u8, item: &[u8]) {
        match (tag, item) {
            (FORM, [form]) => self.form = tagged(&FORM_TAGS, *form).unwrap_or_default(),
            (DICTIONARY, [keys, ordered]) => {
                self.dictionary =
                    tagged(&INTEGER_TAGS, *keys).map(|keys| DictionaryNote { keys, ordered: *ordered != 0 });
            }
            (RUNS, [ends @ (2 | 4 | 8)]) => self.runs = tagged(&INTEGER_TAGS, *ends),
            (MAP, [sorted, entries @ ..]) => {
                self.map = Some(MapNote { entries: String::from_utf8_lossy(entries).into(), sorted: *sorted != 0 });
            }
            (UNION, [dense, type_ids @ ..]) => {
                self.union = Some(UnionNote { dense: *dense != 0, type_ids: bytemuck::cast_slice(type_ids).to_vec() });
            }
            (GUARDED, _) => self.is_guarded = true,
            _ => {}
        }
    }
}

fn tagged<T: Clone>(table: &[(u8, T)], tag: u8) -> Option<T> {
    table.iter().find(|entry| entry.0 == tag).map(|entry| entry.1.clone())
}

fn integer_tag(data_type: &DataType) -> Result<u8> {
    let entry = INTEGER_TAGS.iter().find(|entry| entry.1 == *data_type);
    entry.map(|entry| entry.0).ok_or_else(|| Error::wrong_type("an integer type for the indices", data_type))
}
