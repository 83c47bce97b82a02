//! Named columns that share their row groups.

use std::fmt;
use std::sync::Arc;

use super::{Column, Layout, Piece, PieceSource};
use crate::chunk::CompressOptions;
use crate::vector::Labels;
use crate::{Element, Error, Result, Schema, Value};

/// A table: named columns of one length, cut into the same row groups.
///
/// Clones are cheap, and an edit of one never shows in another. A frame of a store reads its chunks as they are needed.
///
/// ```
/// use newchunk::{Column, Frame, col};
///
/// let frame = Frame::new([Column::from_slice("id", &[1, 2, 3])?, Column::from_slice("temp", &[9.5, 31.0, 33.5])?])?;
/// let hot = frame.filter(col("temp").gt(30))?;
/// assert_eq!(hot.column("id")?.to_vec::<i32>()?, [Some(2), Some(3)]);
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Clone)]
pub struct Frame(Content);

#[derive(Clone)]
enum Content {
    Owned(Arc<OwnedFrame>),
    Lent(Arc<dyn PieceSource>),
}

#[derive(Clone)]
struct OwnedFrame {
    schema: Schema,
    layout: Arc<Layout>,
    columns: Vec<Column>,
}

impl PieceSource for OwnedFrame {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn layout(&self) -> &Arc<Layout> {
        &self.layout
    }

    fn piece(&self, column: usize, group: usize) -> Result<Piece> {
        self.columns[column].piece(group)
    }

    fn labels(&self, column: usize) -> Result<Labels> {
        self.columns[column].label_set()
    }

    fn is_remote(&self) -> bool {
        self.columns.first().is_some_and(Column::is_remote)
    }

    fn options(&self) -> CompressOptions {
        self.columns.first().map(Column::table_options).unwrap_or_default()
    }

    #[cfg(feature = "arrow-60")]
    fn file_of(&self, column: usize) -> Option<&std::path::Path> {
        self.columns[column].file()
    }
}

impl Frame {
    pub(crate) fn from_source(source: Arc<dyn PieceSource>) -> Self {
        Self(Content::Lent(source))
    }

    /// The columns must have the schema's fields and this layout.
    pub(crate) fn from_aligned(schema: Schema, layout: Arc<Layout>, columns: Vec<Column>) -> Self {
        Self(Content::Owned(Arc::new(OwnedFrame { schema, layout, columns })))
    }

    /// A frame of columns that have one length and different names.
    ///
    /// It takes the row groups of the column that has the most. Columns that are cut otherwise are encoded again.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Result<Self> {
        let columns: Vec<Column> = columns.into_iter().collect();
        let schema = Schema::new(columns.iter().map(|column| column.field().clone()))?;
        let layouts = columns.iter().rev().map(Column::layout);
        let layout = layouts.max_by_key(|layout| layout.groups().len()).cloned().unwrap_or_default();
        let align = |(column, field): (&Column, &crate::Field)| {
            columns[0].check_same_len(column)?;
            Ok(column.aligned(&layout, &column.table_options())?.with_field(field.clone()))
        };
        let columns = columns.iter().zip(schema.fields()).map(align).collect::<Result<_>>()?;
        Ok(Self::from_aligned(schema, layout, columns))
    }

    /// A frame without rows.
    pub fn empty(schema: Schema) -> Self {
        let layout = Arc::<Layout>::default();
        let column = |field: &crate::Field| {
            let labels = (*field.dtype() == crate::DType::Categorical).then(Labels::default);
            Column::from_pieces(field.clone(), layout.clone(), Vec::new(), labels, CompressOptions::default())
        };
        let columns = schema.fields().iter().map(column).collect();
        Self::from_aligned(schema, layout, columns)
    }

    pub(crate) fn source(&self) -> Arc<dyn PieceSource> {
        match &self.0 {
            Content::Owned(table) => table.clone(),
            Content::Lent(source) => source.clone(),
        }
    }

    pub(crate) fn as_source(&self) -> &dyn PieceSource {
        match &self.0 {
            Content::Owned(table) => &**table,
            Content::Lent(source) => &**source,
        }
    }

    pub(crate) fn layout(&self) -> &Arc<Layout> {
        self.as_source().layout()
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> &Schema {
        self.as_source().schema()
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.layout().len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first row of each row group, and then the number of rows.
    pub fn group_boundaries(&self) -> Vec<u64> {
        (0..=self.layout().groups().len()).map(|group| self.layout().start(group)).collect()
    }

    fn index_of(&self, name: &str) -> Result<usize> {
        self.schema().index_of(name).map_err(|error| self.as_source().locate_error(error))
    }

    pub(crate) fn column_at(&self, index: usize) -> Column {
        match &self.0 {
            Content::Owned(table) => table.columns[index].clone(),
            Content::Lent(source) => Column::from_source(source.clone(), index),
        }
    }

    /// The column of this name, which shares the frame's chunks.
    pub fn column(&self, name: &str) -> Result<Column> {
        Ok(self.column_at(self.index_of(name)?))
    }

    /// Every column, in order.
    pub fn columns(&self) -> Vec<Column> {
        (0..self.schema().len()).map(|index| self.column_at(index)).collect()
    }

    /// As [`Column::get`].
    pub fn get<T: Element>(&self, column: &str, row: u64) -> Result<Option<T>> {
        self.column(column)?.get(row)
    }

    /// As [`Column::value`].
    pub fn value(&self, column: &str, row: u64) -> Result<Value> {
        self.column(column)?.value(row)
    }

    /// As [`Column::set`].
    pub fn set(&mut self, column: &str, row: u64, value: impl Into<Value>) -> Result<()> {
        let index = self.index_of(column)?;
        if let Content::Lent(_) = self.0 {
            *self = Self::from_aligned(self.schema().clone(), self.layout().clone(), self.columns());
        }
        let Content::Owned(table) = &mut self.0 else { unreachable!("made owned above") };
        Arc::make_mut(table).columns[index].set(row, value)
    }

    /// The frame with one more column, or with `column` in place of the one of its name.
    pub fn with_column(&self, column: Column) -> Result<Self> {
        let mut columns = self.columns();
        let Some(first) = columns.first() else { return Self::new([column]) };
        first.check_same_len(&column)?;
        let column = column.aligned(self.layout(), &column.table_options())?;
        match self.schema().position(column.name()) {
            Some(index) => columns[index] = column,
            None => columns.push(column),
        }
        let frame = Self::new(columns)?;
        let schema = frame.schema().clone().with_metadata(self.schema().metadata().clone());
        Ok(Self::from_aligned(schema, frame.layout().clone(), frame.columns()))
    }
}

impl Column {
    pub(super) fn to_frame(&self) -> Result<Frame> {
        let schema = Schema::keeping_ids(vec![self.field().clone()])?;
        Ok(Frame::from_aligned(schema, self.layout().clone(), vec![self.clone()]))
    }

    fn check_same_len(&self, other: &Self) -> Result<()> {
        if self.len() == other.len() {
            return Ok(());
        }
        let message = format_args!("there are {} rows, but {:?} has {}", other.len(), self.name(), self.len());
        Err(Error::invalid(message).in_column(other.name()))
    }
}

/// Frames are equal if their columns are, in order.
impl PartialEq for Frame {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.columns() == other.columns()
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({} rows", self.len())?;
        self.schema().fields().iter().try_for_each(|field| write!(f, ", {:?}: {}", field.name(), field.dtype()))?;
        f.write_str(")")
    }
}
