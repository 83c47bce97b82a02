//! One column of a table.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use newchunk_codecs::internal::RaceCell;

use super::fetch::Wanted;
use super::selection::Selection;
use super::{Layout, Piece, PieceSource, Rollups};
use crate::chunk::CompressOptions;
use crate::vector::{Labels, Vector};
use crate::{DType, Element, Error, Field, Native, Result, Value};

/// A named, typed sequence of values in compressed chunks.
///
/// Clones are cheap, and an edit of one never shows in another. A column of a store reads its chunks as they are needed.
///
/// ```
/// let mut column = newchunk::Column::from_slice("x", &[1.5, 2.5, 4.0])?;
/// column.set(1, None::<f64>)?;
/// assert_eq!(column.get::<f64>(1)?, None);
/// assert_eq!(column.rollups()?.sum(), Some(5.5));
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
pub struct Column {
    field: Field,
    layout: Arc<Layout>,
    content: Content,
    pub(super) rollups: Arc<RaceCell<Rollups>>,
}

#[derive(Clone)]
enum Content {
    Owned(Arc<Owned>),
    Lent(Arc<dyn PieceSource>, usize),
}

#[derive(Clone)]
pub(super) struct Owned {
    pub(super) pieces: Vec<Piece>,
    pub(super) labels: Option<Labels>,
    pub(super) options: CompressOptions,
}

pub(super) fn not_nullable() -> Error {
    Error::invalid("the column cannot hold NA")
}

/// A value as a cell of `field` holds it. Given the labels of a categorical, that is a code.
pub(crate) fn cell_value(field: &Field, value: Value, labels: Option<&mut Labels>) -> Result<Value> {
    match (field.dtype(), value) {
        (_, Value::Na) if !field.is_nullable() => Err(not_nullable()),
        (DType::Categorical, value) => match (value.into_type(&DType::Utf8)?, labels) {
            (Value::Utf8(label), Some(labels)) => Ok(labels.intern(&label)?.into()),
            (value, _) => Ok(value),
        },
        (dtype, value) if let Some(subtype) = field.subtype() => {
            value.into_type(dtype).and_then(|value| subtype.check(&value).map(|()| value))
        }
        (dtype, value) => value.into_type(dtype),
    }
}

/// Refuses a Rust type in which a column cannot be read. A categorical is read as text or as codes.
pub(super) fn wants_labels<T: Element>(dtype: &DType) -> Result<bool> {
    let wants_labels = *dtype == DType::Categorical && T::reads(&DType::Utf8);
    if wants_labels { Ok(true) } else { T::check(dtype).map(|()| false) }
}

impl Column {
    pub(crate) fn from_source(source: Arc<dyn PieceSource>, column: usize) -> Self {
        let (field, layout) = (source.schema().fields()[column].clone(), source.layout().clone());
        Self { field, layout, content: Content::Lent(source, column), rollups: Arc::default() }
    }

    /// There must be a piece for each group, and labels for a categorical.
    pub(crate) fn from_pieces(
        field: Field,
        layout: Arc<Layout>,
        pieces: Vec<Piece>,
        labels: Option<Labels>,
        options: CompressOptions,
    ) -> Self {
        let content = Content::Owned(Arc::new(Owned { pieces, labels, options }));
        Self { field, layout, content, rollups: Arc::default() }
    }

    /// The name, type, nullability and metadata.
    pub fn field(&self) -> &Field {
        &self.field
    }

    /// The name.
    pub fn name(&self) -> &str {
        self.field.name()
    }

    /// The type.
    pub fn dtype(&self) -> &DType {
        self.field.dtype()
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.layout.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same values under another name.
    #[must_use]
    pub fn with_name(self, name: impl AsRef<str>) -> Self {
        Self { field: self.field.with_name(name), ..self }
    }

    /// The field must have the column's type.
    pub(super) fn with_field(self, field: Field) -> Self {
        Self { field, ..self }
    }

    pub(crate) fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    pub(crate) fn piece(&self, group: usize) -> Result<Piece> {
        match &self.content {
            Content::Owned(owned) => Ok(owned.pieces[group].clone()),
            Content::Lent(source, column) => source.piece(*column, group).map_err(|error| self.locate_error(error)),
        }
    }

    /// As [`PieceSource::readable_rows`].
    #[cfg(feature = "arrow-60")]
    pub(crate) fn readable_rows(&self) -> Result<Vec<Range<u64>>> {
        match &self.content {
            Content::Owned(_) => Ok(Vec::from_iter(std::iter::once(0..self.len()))),
            Content::Lent(source, column) => source.readable_rows(*column),
        }
    }

    /// The base of the first row group, if that is one chunk.
    #[cfg(feature = "arrow-60")]
    pub(crate) fn first_chunk(&self) -> Result<Option<Arc<crate::Chunk>>> {
        if self.layout().groups().is_empty() { Ok(None) } else { self.piece(0)?.base_chunk(super::piece::Access::PASS) }
    }

    /// Whether the first row group is uncompressed.
    pub(crate) fn starts_plain(&self) -> Result<bool> {
        Ok(!self.layout.groups().is_empty() && self.piece(0)?.is_plain())
    }

    /// Whether all of them are.
    pub(crate) fn is_plain(&self) -> bool {
        (0..self.layout.groups().len()).all(|group| self.piece(group).is_ok_and(|piece| piece.is_plain()))
    }

    pub(super) fn pieces(&self) -> Result<Vec<Piece>> {
        (0..self.layout.groups().len()).map(|group| self.piece(group)).collect()
    }

    /// The labels, if the column is categorical.
    pub(super) fn own_labels(&self) -> Result<Option<Labels>> {
        match &self.content {
            Content::Owned(owned) => Ok(owned.labels.clone()),
            Content::Lent(..) if *self.dtype() != DType::Categorical => Ok(None),
            Content::Lent(source, column) => source.labels(*column).map(Some).map_err(|error| self.locate_error(error)),
        }
    }

    pub(crate) fn label_set(&self) -> Result<Labels> {
        self.own_labels()?.ok_or_else(|| Error::wrong_type(DType::Categorical, self.dtype()).in_column(self.name()))
    }

    /// The labels of a categorical column, in the order of their codes. Some may be unused.
    pub fn labels(&self) -> Result<Vec<String>> {
        Ok(self.label_set()?.iter().map(str::to_owned).collect())
    }

    /// How this column is compressed.
    pub(crate) fn options(&self) -> CompressOptions {
        self.table_options().for_field(&self.field).into_owned()
    }

    /// How the column's table is compressed, whatever the column's own preset.
    pub(super) fn table_options(&self) -> CompressOptions {
        match &self.content {
            Content::Owned(owned) => owned.options.clone(),
            Content::Lent(source, _) => source.options(),
        }
    }

    #[cfg(feature = "arrow-60")]
    pub(super) fn file(&self) -> Option<&std::path::Path> {
        match &self.content {
            Content::Owned(_) => None,
            Content::Lent(source, column) => source.file_of(*column),
        }
    }

    pub(super) fn locate_error(&self, error: Error) -> Error {
        match &self.content {
            Content::Owned(_) => error.in_column(self.name()),
            Content::Lent(source, _) => source.locate_error(error.in_column(self.name())),
        }
    }

    /// A row's value as its piece holds it.
    fn stored_value(&self, row: u64) -> Result<Value> {
        let (group, stored) = self.layout.locate(row).map_err(|error| self.locate_error(error))?;
        self.piece(group)?.value(stored).map_err(|error| self.locate_error(error.at_row(row)))
    }

    /// The value in a row. For a categorical that is its label.
    pub fn value(&self, row: u64) -> Result<Value> {
        match (self.stored_value(row)?, self.dtype()) {
            (Value::U32(code), DType::Categorical) => {
                self.label_set()?.get(code).map(Value::from).map_err(|error| self.locate_error(error.at_row(row)))
            }
            (value, _) => Ok(value),
        }
    }

    /// The value in a row, or `None` for NA. A categorical gives its label as a `String`, or its code as a `u32`.
    pub fn get<T: Element>(&self, row: u64) -> Result<Option<T>> {
        let wants_label = wants_labels::<T>(self.dtype()).map_err(|error| self.locate_error(error))?;
        let value = if wants_label { self.value(row)? } else { self.stored_value(row)? };
        value.as_bytes().map(T::from_stored).transpose()
    }

    /// Whether a row is NA.
    pub fn is_na(&self, row: u64) -> Result<bool> {
        Ok(self.stored_value(row)?.is_na())
    }

    /// Changes a row to a value that is cast without loss, or to NA. A refused value changes nothing.
    ///
    /// This changes only this column in memory, never the store that it came from.
    pub fn set(&mut self, row: u64, value: impl Into<Value>) -> Result<()> {
        self.set_value(row, value.into()).map_err(|error| error.in_column(self.name()))
    }

    fn set_value(&mut self, row: u64, value: Value) -> Result<()> {
        let (group, stored) = self.layout.locate(row)?;
        let (field, owned) = self.edit()?;
        cell_value(field, value, owned.labels.as_mut())
            .and_then(|value| owned.pieces[group].set(stored, &value, &owned.options.for_field(field)))
            .map_err(|error| error.at_row(row))
    }

    /// Makes the pieces this column's own, and forgets the rollups.
    pub(super) fn edit(&mut self) -> Result<(&Field, &mut Owned)> {
        Arc::make_mut(&mut self.rollups).take();
        if let Content::Lent(..) = self.content {
            let owned = Owned { pieces: self.pieces()?, labels: self.own_labels()?, options: self.table_options() };
            self.content = Content::Owned(Arc::new(owned));
        }
        let Content::Owned(owned) = &mut self.content else { unreachable!("made owned above") };
        Ok((&self.field, Arc::make_mut(owned)))
    }

    pub(super) fn is_remote(&self) -> bool {
        match &self.content {
            Content::Owned(owned) => owned.pieces.first().is_some_and(Piece::is_remote),
            Content::Lent(source, _) => source.is_remote(),
        }
    }

    fn read_selection(&self, rows: &Selection) -> Result<Vector<'static>> {
        let (piece, mut wanted) = (|group| self.piece(group), Wanted::default());
        if self.is_remote() {
            wanted.add_selection(rows, &piece);
        }
        let _held = wanted.fetch()?;
        rows.read(self.dtype(), &piece)
    }

    /// Decodes a range of rows, with their labels.
    pub(crate) fn read(&self, rows: Range<u64>) -> Result<Vector<'static>> {
        let read = || {
            self.layout.check_range(&rows)?;
            let vector = self.read_selection(&Selection::of_range(&self.layout, rows.clone()))?;
            Ok(Vector { labels: self.own_labels()?, ..vector })
        };
        read().map_err(|error| self.locate_error(error))
    }

    /// Decodes rows in any order. A categorical gives bare codes.
    pub(crate) fn read_rows(&self, rows: &[u64]) -> Result<Vector<'static>> {
        let read = Selection::of_rows(&self.layout, rows).and_then(|rows| self.read_selection(&rows));
        read.map_err(|error| self.locate_error(error))
    }

    /// As [`Column::read`], but ordered labels stay bare codes, which compare as those labels do.
    pub(super) fn read_to_compare(&self, rows: Range<u64>) -> Result<Vector<'static>> {
        let vector = self.read(rows)?;
        Ok(if self.field.has_ordered_labels() { Vector { dtype: DType::U32, labels: None, ..vector } } else { vector })
    }

    /// Decodes the column group by group.
    fn vectors(&self) -> impl Iterator<Item = Result<Vector<'static>>> {
        (0..self.layout.groups().len()).map(|group| self.read(self.layout.rows(group)))
    }

    /// Every value, with `None` for NA. The types are those of [`Column::get`].
    pub fn to_vec<T: Element>(&self) -> Result<Vec<Option<T>>> {
        let wants_labels = wants_labels::<T>(self.dtype()).map_err(|error| self.locate_error(error))?;
        let mut values = Vec::new();
        for vector in self.vectors() {
            let vector = vector?;
            let vector = if wants_labels { vector.cast(&DType::Utf8)? } else { vector.view() };
            values.reserve(vector.len);
            for row in 0..vector.len {
                values.push((!vector.is_na(row)).then(|| T::from_stored(vector.bytes_at(row))).transpose()?);
            }
        }
        Ok(values)
    }

    /// Every value, of any type.
    pub fn values(&self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for vector in self.vectors() {
            values.extend(vector?.values().map_err(|error| self.locate_error(error))?);
        }
        Ok(values)
    }

    /// Decodes a range of rows into a buffer of that length. An NA gives zero.
    pub fn decode_into<T: Native>(&self, rows: Range<u64>, out: &mut [T]) -> Result<()> {
        T::check(self.dtype())
            .and_then(|()| self.layout.check_range(&rows))
            .map_err(|error| self.locate_error(error))?;
        if rows.end - rows.start != out.len() as u64 {
            let message = format_args!("the rows {rows:?} do not fit a buffer of {}", out.len());
            return Err(Error::invalid(message).in_column(self.name()));
        }
        T::fill_bytes(out, &mut |mut bytes| {
            for (group, live) in self.layout.overlaps(rows.clone()) {
                let start = self.layout.start(group);
                let vector = self.read(start + u64::from(live.start)..start + u64::from(live.end))?;
                let filled;
                (filled, bytes) = bytes.split_at_mut(vector.fixed_bytes().len());
                filled.copy_from_slice(vector.fixed_bytes());
            }
            Ok(())
        })
    }

    /// The compressed size of the column's chunks.
    pub fn byte_len(&self) -> Result<u64> {
        let options = self.options();
        self.pieces()?
            .iter()
            .map(|piece| piece.byte_len(&options))
            .sum::<Result<_>>()
            .map_err(|error| self.locate_error(error))
    }
}

/// Columns are equal if their names, types and values are, floats by their bits. One that cannot be read equals none.
impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        let same_values = |group| {
            let values = |column: &Self| column.read(self.layout.rows(group)).and_then(|vector| vector.values());
            matches!((values(self), values(other)), (Ok(ours), Ok(theirs)) if ours == theirs)
        };
        (self.name(), self.dtype(), self.len()) == (other.name(), other.dtype(), other.len())
            && (0..self.layout.groups().len()).all(same_values)
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Column({:?}: {}, {} rows)", self.name(), self.dtype(), self.len())
    }
}
