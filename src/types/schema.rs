//! Named, typed fields and lists of them.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use super::DType;
use crate::limits::MAX_COLUMNS;
use crate::{Error, Place, Result};

/// A column of a table, or a part of a nested type.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Field {
    name: Arc<str>,
    dtype: DType,
    id: u32,
    nullable: bool,
    metadata: BTreeMap<String, String>,
    note: Vec<u8>,
}

impl Field {
    /// A nullable field without metadata.
    pub fn new(name: impl AsRef<str>, dtype: DType) -> Self {
        Self { name: name.as_ref().into(), dtype, id: 0, nullable: true, metadata: BTreeMap::new(), note: Vec::new() }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type.
    pub fn dtype(&self) -> &DType {
        &self.dtype
    }

    /// The column's number in its table. It survives a rename, and a store never gives it to another column.
    pub fn id(&self) -> u32 {
        self.id
    }

    /// Whether the field may hold NAs.
    pub fn is_nullable(&self) -> bool {
        self.nullable
    }

    /// The caller's keys and values.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Opaque bytes by which interop restores the exact type that the data came with.
    pub(crate) fn note(&self) -> &[u8] {
        &self.note
    }

    /// The same field under another name.
    #[must_use]
    pub fn with_name(self, name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), ..self }
    }

    /// The same field with another type.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        // The note describes the old type.
        let note = if dtype == self.dtype { self.note } else { Vec::new() };
        Self { dtype, note, ..self }
    }

    /// Allows or forbids NAs.
    #[must_use]
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// Replaces the metadata.
    #[must_use]
    pub fn with_metadata(self, metadata: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { metadata: metadata.into_iter().collect(), ..self }
    }

    pub(crate) fn with_id(self, id: u32) -> Self {
        Self { id, ..self }
    }

    pub(crate) fn with_note(self, note: Vec<u8>) -> Self {
        Self { note, ..self }
    }
}

/// The columns of a table, in order. Clones are cheap.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Schema {
    fields: Arc<[Field]>,
    positions: Arc<HashMap<Arc<str>, usize>>,
    metadata: Arc<BTreeMap<String, String>>,
}

impl Schema {
    /// A schema of the given fields, whose ids become their positions. A repeated name is an error.
    pub fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        Self::keeping_ids(fields.into_iter().zip(0..).map(|(field, id)| field.with_id(id)).collect())
    }

    /// As [`Schema::new`], for fields that have their ids already.
    pub(crate) fn keeping_ids(fields: Vec<Field>) -> Result<Self> {
        Error::check_limit("the number of columns", fields.len(), MAX_COLUMNS)?;
        let mut positions = HashMap::with_capacity(fields.len());
        for (position, field) in fields.iter().enumerate() {
            field.dtype.check().map_err(|error| error.in_column(&field.name))?;
            if positions.insert(field.name.clone(), position).is_some() {
                return Err(Error::invalid(format_args!("two columns are named {:?}", field.name)));
            }
        }
        Ok(Self { fields: fields.into(), positions: Arc::new(positions), metadata: Arc::default() })
    }

    /// The fields, in order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The number of columns.
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// Whether there are no columns.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// The position of a column, if there is one of this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The position of a column, or an error that suggests the nearest name.
    pub fn index_of(&self, name: &str) -> Result<usize> {
        self.position(name).ok_or_else(|| Error::UnknownColumn {
            place: Place::default(),
            name: name.to_owned(),
            nearest: self.nearest(name).map(str::to_owned),
        })
    }

    /// The field of a column, or an error that suggests the nearest name.
    pub fn field(&self, name: &str) -> Result<&Field> {
        Ok(&self.fields[self.index_of(name)?])
    }

    /// The caller's keys and values.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Replaces the metadata.
    #[must_use]
    pub fn with_metadata(self, metadata: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { metadata: Arc::new(metadata.into_iter().collect()), ..self }
    }

    fn nearest(&self, name: &str) -> Option<&str> {
        // Edit distance is quadratic, so only the start of a long name counts.
        let folded = |name: &str| name.chars().take(64).flat_map(char::to_lowercase).collect::<String>();
        let wanted = folded(name);
        let distances = self.fields.iter().map(|field| (strsim::osa_distance(&wanted, &folded(&field.name)), field));
        let (distance, field) = distances.min_by_key(|(distance, _)| *distance)?;
        (distance <= (wanted.chars().count() / 3).max(1)).then_some(field.name())
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").field("fields", &self.fields).field("metadata", &self.metadata).finish()
    }
}
