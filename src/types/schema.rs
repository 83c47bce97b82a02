//! Named, typed fields and lists of them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use smol_str::SmolStr;

use super::DType;
use super::positions::Positions;
use crate::limits::MAX_COLUMNS;
use crate::{Error, Place, Preset, Result};

/// A column of a table, or a part of a nested type.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Field {
    name: SmolStr,
    dtype: DType,
    id: u32,
    nullable: bool,
    ordered_labels: bool,
    preset: Option<Preset>,
    /// `None` when it would be empty, as it is for most fields.
    extras: Option<Arc<Extras>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Extras {
    metadata: BTreeMap<String, String>,
    note: Vec<u8>,
}

static NO_EXTRAS: Extras = Extras { metadata: BTreeMap::new(), note: Vec::new() };

impl Field {
    /// A nullable field without metadata.
    #[inline]
    pub fn new(name: impl AsRef<str>, dtype: DType) -> Self {
        Self {
            name: SmolStr::new(name),
            dtype,
            id: 0,
            nullable: true,
            ordered_labels: false,
            preset: None,
            extras: None,
        }
    }

    /// The name.
    #[inline]
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// The type.
    #[inline]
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

    /// Whether this is a categorical that is ordered by its list of labels. See [`Field::with_ordered_labels`].
    pub fn has_ordered_labels(&self) -> bool {
        self.ordered_labels
    }

    /// The column's own preset, if it has one. See [`Field::with_preset`].
    pub fn preset(&self) -> Option<Preset> {
        self.preset
    }

    /// The caller's keys and values.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.extras().metadata
    }

    /// Opaque bytes by which interop restores the exact type that the data came with.
    #[inline]
    pub(crate) fn note(&self) -> &[u8] {
        &self.extras().note
    }

    /// The same field under another name.
    #[must_use]
    pub fn with_name(self, name: impl AsRef<str>) -> Self {
        Self { name: SmolStr::new(name), ..self }
    }

    /// The same field with another type.
    #[must_use]
    pub fn with_dtype(self, dtype: DType) -> Self {
        // The note describes the old type.
        if dtype == self.dtype { self } else { Self { dtype, ordered_labels: false, ..self }.with_note(Vec::new()) }
    }

    /// Allows or forbids NAs.
    #[must_use]
    #[inline]
    pub fn with_nullable(self, nullable: bool) -> Self {
        Self { nullable, ..self }
    }

    /// Makes filters, sorting and rollups order a categorical column by its list of labels, such as low, medium, high,
    /// rather than by their text. A new label comes after the others. It does nothing to a field of another type.
    #[must_use]
    #[inline]
    pub fn with_ordered_labels(self, ordered: bool) -> Self {
        Self { ordered_labels: ordered && matches!(self.dtype, DType::Categorical), ..self }
    }

    /// Compresses this column with a preset of its own, whatever that of its table or store. A store keeps it.
    #[must_use]
    pub fn with_preset(self, preset: impl Into<Option<Preset>>) -> Self {
        Self { preset: preset.into(), ..self }
    }

    /// Replaces the metadata.
    #[must_use]
    pub fn with_metadata(self, metadata: impl IntoIterator<Item = (String, String)>) -> Self {
        let note = self.note().to_vec();
        self.with_extras(Extras { metadata: metadata.into_iter().collect(), note })
    }

    #[inline]
    pub(crate) fn with_id(self, id: u32) -> Self {
        Self { id, ..self }
    }

    pub(crate) fn with_note(self, note: Vec<u8>) -> Self {
        let metadata = self.metadata().clone();
        self.with_extras(Extras { metadata, note })
    }

    fn has_any_preset(&self) -> bool {
        self.preset.is_some() || (self.dtype.is_nested() && self.dtype.children().into_iter().any(Self::has_any_preset))
    }

    #[inline]
    fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    fn with_extras(self, extras: Extras) -> Self {
        Self { extras: (extras != NO_EXTRAS).then(|| extras.into()), ..self }
    }
}

/// The columns of a table, in order. Clones are cheap.
#[derive(Clone, Default)]
pub struct Schema {
    fields: Arc<Vec<Field>>,
    positions: Arc<Positions>,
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
        fields.iter().try_for_each(|field| field.dtype.check().map_err(|error| error.in_column(field.name())))?;
        let mut positions = Positions::with_capacity(fields.len());
        for (position, field) in (0..).zip(&fields) {
            if positions.insert(position, |other| fields[other as usize].name().as_bytes()).is_some() {
                return Err(Error::invalid(format_args!("two columns are named {:?}", field.name())));
            }
        }
        Ok(Self { fields: fields.into(), positions: Arc::new(positions), metadata: Arc::default() })
    }

    /// The fields, in order.
    #[inline]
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
        let position = self.positions.get(name.as_bytes(), |other| self.fields[other as usize].name().as_bytes());
        position.map(|position| position as usize)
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

    /// The same columns, of which one has another type: a `Categorical` for text of few values, say, or a `Timestamp`
    /// for a number of ticks.
    pub fn with_dtype(self, column: &str, dtype: DType) -> Result<Self> {
        dtype.check().map_err(|error| error.in_column(column))?;
        let (mut fields, position) = (self.fields().to_vec(), self.index_of(column)?);
        fields[position] = fields[position].clone().with_dtype(dtype);
        Ok(Self { fields: fields.into(), ..self })
    }

    /// The same columns, of which the named ones have these presets.
    pub(crate) fn with_presets(&self, presets: &[(String, Preset)]) -> Result<Self> {
        if presets.is_empty() {
            return Ok(self.clone());
        }
        let mut fields = self.fields().to_vec();
        for (name, preset) in presets {
            fields[self.index_of(name)?].preset = Some(*preset);
        }
        Ok(Self { fields: fields.into(), ..self.clone() })
    }

    /// The first format version that can hold the schema.
    pub(crate) fn format(&self) -> u8 {
        if self.fields.iter().any(Field::has_any_preset) { 2 } else { 1 }
    }

    fn nearest(&self, name: &str) -> Option<&str> {
        // Edit distance is quadratic, so only the start of a long name counts.
        let folded = |name: &str| name.chars().take(64).flat_map(char::to_lowercase).collect::<String>();
        let wanted = folded(name);
        let distances = self.fields.iter().map(|field| (strsim::osa_distance(&wanted, &folded(field.name())), field));
        let (distance, field) = distances.min_by_key(|(distance, _)| *distance)?;
        (distance <= (wanted.chars().count() / 3).max(1)).then_some(field.name())
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields && self.metadata == other.metadata
    }
}

impl Eq for Schema {}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").field("fields", &self.fields).field("metadata", &self.metadata).finish()
    }
}
