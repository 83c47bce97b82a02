//! Builders that cut values into row groups and compress them in parallel.

mod column;
mod cut;
mod typed;

use std::fmt;
use std::sync::Arc;

pub use column::ColumnBuilder;
#[cfg(feature = "arrow-60")]
pub(crate) use cut::fill_a_group;

use super::column::cell_value;
use super::conform::check_nullable;
use super::group::GroupBuilder;
use super::{Column, Frame, Layout, Piece};
use crate::chunk::CompressOptions;
use crate::limits::{DEFAULT_CHUNK_ROWS, MAX_CHUNK_ROWS};
use crate::threads::{Effort, try_map_grid};
use crate::vector::{Labels, Vector};
use crate::{DType, Error, Result, Schema, Value};

/// Builds a [`Frame`] from rows, or from other frames.
///
/// A row group ends at 65,536 rows, or once it holds [`GROUP_BYTES`](crate::limits::GROUP_BYTES) of values, or
/// [`GROUP_COLUMN_BYTES`](crate::limits::GROUP_COLUMN_BYTES) in one column, however the rows arrived.
/// Finished groups are compressed a few at a time, in parallel.
///
/// ```
/// use newchunk::{DType, Field, FrameBuilder, Schema, Value};
///
/// let schema = Schema::new([Field::new("city", DType::Categorical), Field::new("temp", DType::F64)])?;
/// let mut builder = FrameBuilder::new(schema);
/// builder.push_row(&["Oslo".into(), 3.5.into()])?;
/// builder.push_row(&["Lima".into(), Value::Na])?;
/// assert_eq!(builder.finish()?.get::<f64>("temp", 0)?, Some(3.5));
/// # Ok::<(), newchunk::Error>(())
/// ```
pub struct FrameBuilder {
    schema: Schema,
    options: CompressOptions,
    group_rows: usize,
    len: u64,
    labels: Vec<Option<Labels>>,
    /// The group that is being filled.
    open: RawGroup,
    /// Groups that wait until there are enough of them for every thread.
    closed: Vec<RawGroup>,
    /// The rows and the pieces of each compressed group.
    done: Vec<(usize, Vec<Piece>)>,
    /// Made when the first group is compressed, since the options may change until then.
    group_builder: Option<GroupBuilder>,
    may_stay_plain: bool,
    /// How many more bytes of whole groups stay uncompressed.
    plain_bytes: usize,
    /// Whether a failure has left the columns with different rows.
    broken: bool,
}

/// Uncompressed rows. Categoricals are bare codes.
struct RawGroup {
    columns: Vec<Vector<'static>>,
    len: usize,
}

impl RawGroup {
    fn new(schema: &Schema) -> Self {
        Self { columns: schema.fields().iter().map(|field| Vector::without_labels(field.dtype())).collect(), len: 0 }
    }

    fn byte_len(&self) -> usize {
        self.columns.iter().map(Vector::byte_len).sum()
    }
}

impl FrameBuilder {
    /// An empty builder.
    pub fn new(schema: Schema) -> Self {
        let labels = |dtype: &DType| matches!(dtype, DType::Categorical).then(Labels::default);
        Self {
            labels: schema.fields().iter().map(|field| labels(field.dtype())).collect(),
            open: RawGroup::new(&schema),
            schema,
            options: CompressOptions::default(),
            group_rows: DEFAULT_CHUNK_ROWS,
            len: 0,
            closed: Vec::new(),
            done: Vec::new(),
            group_builder: None,
            may_stay_plain: false,
            plain_bytes: 0,
            broken: false,
        }
    }

    /// Compresses with these options.
    #[must_use]
    pub fn with_options(self, options: CompressOptions) -> Self {
        Self { options, group_builder: None, ..self }
    }

    /// Ends row groups at this many rows, from 1 to [`MAX_CHUNK_ROWS`].
    pub fn with_group_rows(self, group_rows: usize) -> Result<Self> {
        Error::check_limit("the number of rows in a row group", group_rows, MAX_CHUNK_ROWS)?;
        if group_rows <= self.open.len {
            return Err(Error::invalid("a row group must have room for another row"));
        }
        Ok(Self { group_rows, ..self })
    }

    /// Leaves a table of a few rows uncompressed, for a store that is only going to log them.
    #[must_use]
    pub(crate) fn leaving_few_rows_plain(self) -> Self {
        Self { may_stay_plain: self.options.codec().is_none(), ..self }
    }

    /// Leaves the first groups uncompressed, up to this many bytes, for rows that are only going to be compared and
    /// picked from.
    #[cfg(feature = "arrow-60")]
    #[must_use]
    pub(crate) fn leaving_plain(self, plain_bytes: usize) -> Self {
        Self { plain_bytes, ..self }
    }

    /// Starts a categorical column from these labels.
    #[must_use]
    pub(crate) fn with_labels(mut self, column: usize, labels: Labels) -> Self {
        self.labels[column] = self.labels[column].take().and(Some(labels));
        self
    }

    /// The columns that are being built.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of rows so far.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no rows yet.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Appends a row of one value for each column, each cast without loss. A refused row changes nothing.
    pub fn push_row(&mut self, values: &[Value]) -> Result<()> {
        self.check_width(values.len())?;
        // Labels come last, so that a refused row adds none.
        let pushed = self.push_cells(values, false).and_then(|()| self.push_cells(values, true));
        self.end_row(pushed)
    }

    /// Counts a row whose cells have been pushed, or takes them back if that failed.
    fn end_row(&mut self, pushed: Result<()>) -> Result<()> {
        if let Err(error) = pushed {
            self.open.columns.iter_mut().for_each(|column| column.truncate(self.open.len));
            return Err(error.at_row(self.len));
        }
        self.open.len += 1;
        self.len += 1;
        if self.is_full(self.open.len, self.open.columns.iter().map(Vector::byte_len)) {
            self.end_group()
        } else {
            Ok(())
        }
    }

    /// Pushes the cells of the categorical columns, or those of the others.
    fn push_cells(&mut self, values: &[Value], labelled: bool) -> Result<()> {
        for (index, (field, value)) in self.schema.fields().iter().zip(values).enumerate() {
            let pushed = match &mut self.labels[index] {
                Some(_) if !labelled => cell_value(field, value.clone(), None).map(drop),
                None if labelled => continue,
                labels => cell_value(field, value.clone(), labels.as_mut())
                    .and_then(|value| self.open.columns[index].push_exact(&value)),
            };
            pushed.map_err(|error| error.in_column(field.name()))?;
        }
        Ok(())
    }

    fn check_width(&self, width: usize) -> Result<()> {
        if width == self.schema.len() {
            return Ok(());
        }
        Err(Error::invalid(format_args!("{width} values were given for {} columns", self.schema.len())))
    }

    /// Appends one vector for each column. Refused values change nothing.
    pub(crate) fn extend(&mut self, vectors: &[Vector<'_>]) -> Result<()> {
        self.extend_parts(&[vectors], false)
    }

    /// As [`FrameBuilder::extend`] for each part, but with all of them compressed at once. With `last`, the rows that
    /// do not fill a group are compressed too, rather than copied.
    pub(crate) fn extend_parts<'v>(&mut self, parts: &[impl AsRef<[Vector<'v>]>], last: bool) -> Result<()> {
        let parts: Vec<&[Vector<'_>]> = parts.iter().map(AsRef::as_ref).collect();
        let parts = self.prepare(&parts)?;
        self.guarded(|builder| builder.cut_and_compress(&parts, last))
    }

    /// Casts the parts to the schema and turns labels into codes.
    fn prepare<'a>(&mut self, parts: &[&'a [Vector<'_>]]) -> Result<Vec<Vec<Vector<'a>>>> {
        let (fields, mut starts) = (self.schema.fields(), vec![self.len]);
        let mut values_to_cast = 0;
        for part in parts {
            self.check_width(part.len())?;
            if part.iter().any(|vector| vector.len != part[0].len) {
                return Err(Error::invalid("the columns of a batch differ in length"));
            }
            starts.push(starts[starts.len() - 1] + part.first().map_or(0, |vector| vector.len as u64));
            let to_cast = part.iter().zip(fields).filter(|(vector, field)| vector.dtype != *field.dtype());
            values_to_cast += to_cast.map(|(vector, _)| vector.len).sum::<usize>();
        }
        let cast = try_map_grid((parts.len(), fields.len()), Effort::Values(values_to_cast), &|part, column| {
            let (vector, field) = (&parts[part][column], &fields[column]);
            let cast = check_nullable(field, vector).and_then(|()| vector.check_codes());
            cast.and_then(|()| vector.cast(field.dtype()))
                .map_err(|error| super::conform::move_row(error, |row| starts[part] + row).in_column(field.name()))
        })?;
        let mut recode = |part: Vec<Vector<'a>>| -> Result<Vec<Vector<'a>>> {
            let columns =
                part.into_iter().zip(&mut self.labels).map(|(vector, labels)| match (labels, &vector.labels) {
                    (Some(ours), Some(theirs)) => ours.adopt(theirs).and_then(|codes| vector.recoded(codes.as_deref())),
                    _ => Ok(vector),
                });
            columns.collect()
        };
        cast.into_iter().map(&mut recode).collect()
    }

    /// Runs a step that cannot be undone if it fails half-way.
    fn guarded(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.broken {
            return Err(Error::invalid("the builder cannot go on after a failure to compress"));
        }
        step(self).inspect_err(|_| self.broken = true)
    }

    /// Ends the current row group here, even if it is empty.
    pub fn end_group(&mut self) -> Result<()> {
        self.close();
        self.extend_parts(&[] as &[&[Vector<'_>]], false)
    }

    fn close(&mut self) {
        self.closed.push(std::mem::replace(&mut self.open, RawGroup::new(&self.schema)));
    }

    /// Takes out the groups that have been compressed so far, if any, with all the labels so far.
    pub(crate) fn drain(&mut self) -> Result<Frame> {
        self.guarded(|_| Ok(()))?;
        let mut layout = Layout::default();
        let mut pieces = vec![Vec::with_capacity(self.done.len()); self.schema.len()];
        for (rows, group) in self.done.drain(..) {
            layout.push(rows as u32);
            pieces.iter_mut().zip(group).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let layout = Arc::new(layout);
        let columns = self.schema.fields().iter().zip(pieces).zip(&self.labels).map(|((field, pieces), labels)| {
            Column::from_pieces(field.clone(), layout.clone(), pieces, labels.clone(), self.options.clone())
        });
        Ok(Frame::from_aligned(self.schema.clone(), layout.clone(), columns.collect()))
    }

    /// Compresses the rest. Empty row groups at the end are dropped.
    pub fn finish(mut self) -> Result<Frame> {
        self.extend_parts(&[] as &[&[Vector<'_>]], true)?;
        while self.done.pop_if(|(rows, _)| *rows == 0).is_some() {}
        self.drain()
    }

    pub(crate) fn finish_with(mut self, vectors: &[Vector<'_>]) -> Result<Frame> {
        self.extend_parts(&[vectors], true)?;
        self.finish()
    }
}

impl fmt::Debug for FrameBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FrameBuilder").field("schema", &self.schema).field("len", &self.len).finish_non_exhaustive()
    }
}
