//! Record batches into frames, in parallel and in bounded memory.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::DataType;

use super::windows::{BatchSlice, Windows};
use super::{IndexChange, borrow, schema_with_entries};
use crate::frame::{Column, Frame, FrameBuilder};
use crate::threads::{Effort, try_map};
use crate::vector::{Labels, Vector};
use crate::{CompressOptions, DType, Error, Field, Result, Schema, Value};

/// Compresses record batches, which may have any sizes, into a frame.
pub fn frame_from_batches(
    schema: &arrow_schema::Schema,
    batches: &[RecordBatch],
    options: &CompressOptions,
) -> Result<Frame> {
    let rows = |batches: &[RecordBatch]| batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>();
    if let Some(index) = IndexChange::of(schema, None, false, &mut |len| Ok(len == rows(batches)))? {
        return frame_from_batches(index.schema(), &index.apply_to_all(batches)?, options);
    }
    let schema = schema_with_entries(schema, batches.iter().find(|batch| batch.num_rows() > 0))?;
    let mut ingest = Ingest::new(&schema, options);
    let mut frames = Vec::new();
    let mut keep = |frame| {
        frames.push(frame);
        Ok(())
    };
    let sources = ColumnSources::new(&schema, &schema, &[]);
    ingest.feed(&sources, &mut batches.iter().cloned().map(Ok), true, &mut keep)?;
    ingest.flush(&mut keep)?;
    if frames.is_empty() { Ok(Frame::empty(schema)) } else { Frame::concat(&frames) }
}

/// Compresses the arrays, one after the other, into a column with the name and type of `field`.
pub fn column_from_arrays(
    field: &arrow_schema::Field,
    arrays: &[ArrayRef],
    options: &CompressOptions,
) -> Result<Column> {
    let schema = Arc::new(arrow_schema::Schema::new(vec![field.clone()]));
    let loosely = RecordBatchOptions::new().with_match_field_names(false);
    let batch = |array: &ArrayRef| RecordBatch::try_new_with_options(schema.clone(), vec![array.clone()], &loosely);
    let batches = arrays.iter().map(batch).collect::<Result<Vec<_>, _>>();
    let batches = batches.map_err(|error| Error::from(error).in_column(field.name()))?;
    frame_from_batches(&schema, &batches, options)?.column(field.name())
}

/// Where each column of a table gets its values from, for the batches of one input.
pub(crate) struct ColumnSources {
    columns: Vec<(Field, ColumnSource)>,
    /// The number of arrays in a batch.
    width: usize,
}

enum ColumnSource {
    Input(usize),
    Constant(Value),
}

impl ColumnSources {
    /// Matches by name. A column that neither `input` nor `constants` has is NA.
    pub(crate) fn new(table: &Schema, input: &Schema, constants: &[(Field, Value)]) -> Self {
        let source = |field: &Field| match input.position(field.name()) {
            Some(index) => (input.fields()[index].clone(), ColumnSource::Input(index)),
            None => {
                let constant = constants.iter().find(|(constant, _)| constant.name() == field.name());
                (field.clone(), ColumnSource::Constant(constant.map_or(Value::Na, |(_, value)| value.clone())))
            }
        };
        Self { columns: table.fields().iter().map(source).collect(), width: input.len() }
    }

    /// The table's columns for some rows, given the input's.
    #[cfg(feature = "text-files")]
    pub(crate) fn arrange(&self, input: Vec<Vector<'static>>) -> Result<Vec<Vector<'static>>> {
        let len = input.first().map_or(0, |vector| vector.len);
        let mut input: Vec<_> = input.into_iter().map(Some).collect();
        let column = |(field, source): &(Field, ColumnSource)| match source {
            ColumnSource::Input(index) => {
                input[*index].take().ok_or_else(|| Error::invalid("a column is needed twice"))
            }
            ColumnSource::Constant(value) => {
                repeated(value, field.dtype(), len).map_err(|error| error.in_column(field.name()))
            }
        };
        self.columns.iter().map(column).collect()
    }
}

fn repeated(value: &Value, dtype: &DType, len: usize) -> Result<Vector<'static>> {
    if value.is_na() {
        return Vector::nas(dtype, len);
    }
    Vector::from_values(dtype, std::slice::from_ref(value))?.gather(&vec![0; len])
}

/// Takes the batches of one input after another, and hands on frames of whole row groups.
pub(crate) struct Ingest {
    builder: FrameBuilder,
    /// For each column, the last Arrow dictionary and its labels, since batch after batch tends to share one.
    dictionaries: Vec<Option<(ArrayRef, Labels)>>,
}

pub(crate) type Sink<'a> = dyn FnMut(Frame) -> Result<()> + 'a;

impl Ingest {
    pub(crate) fn new(table: &Schema, options: &CompressOptions) -> Self {
        let builder = FrameBuilder::new(table.clone()).with_options(options.clone()).leaving_few_rows_plain();
        Self { builder, dictionaries: vec![None; table.len()] }
    }

    /// As [`FrameBuilder::leaving_plain`].
    pub(crate) fn leaving_plain(self, bytes: usize) -> Self {
        Self { builder: self.builder.leaving_plain(bytes), ..self }
    }

    /// Starts each categorical column from the labels of its namesake in `known`. An input that comes with those labels
    /// is then only compared with them.
    pub(crate) fn with_labels_of(mut self, known: &Frame) -> Result<Self> {
        for (position, field) in self.builder.schema().clone().fields().iter().enumerate() {
            let is_categorical = |field: &Field| *field.dtype() == DType::Categorical;
            if is_categorical(field) && known.schema().field(field.name()).is_ok_and(is_categorical) {
                self.builder = self.builder.with_labels(position, known.column(field.name())?.label_set()?);
            }
        }
        Ok(self)
    }

    /// Compresses one input. Unless `is_last`, rows that do not fill a group wait for the next.
    ///
    /// `batches` and `sink` run on the calling thread, while other threads compress the window between them.
    pub(crate) fn feed(
        &mut self,
        sources: &ColumnSources,
        batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
        is_last: bool,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let mut windows = Windows::new(batches);
        let mut read = || windows.read().map(|window| (window.parts, window.is_last));
        self.overlap(&mut read, &|ingest, parts, ends| ingest.compress(sources, &parts, is_last && ends), sink)
    }

    /// As [`Ingest::feed`], for an input whose parts are vectors already, each in the table's order of columns.
    #[cfg(feature = "text-files")]
    pub(crate) fn feed_vectors(
        &mut self,
        next_parts: &mut dyn FnMut() -> Result<Vec<Vec<Vector<'static>>>>,
        is_last: bool,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let mut read = || {
            let (mut parts, mut bytes) = (Vec::new(), 0);
            while bytes < super::windows::wanted_bytes() {
                let more = next_parts()?;
                if more.is_empty() {
                    return Ok((parts, true));
                }
                bytes += more.iter().flatten().map(|vector| vector.byte_len() + size_of::<Vector>()).sum::<usize>();
                parts.extend(more);
            }
            Ok((parts, false))
        };
        let compress = |ingest: &mut Self, parts: Vec<Vec<Vector<'static>>>, ends: bool| {
            ingest.builder.extend_parts(&parts, is_last && ends)
        };
        self.overlap(&mut read, &compress, sink)
    }

    /// `read` gives a window of rows, and whether the input ends with it. `compress` takes the same.
    fn overlap<W: Send>(
        &mut self,
        read: &mut dyn FnMut() -> Result<(W, bool)>,
        compress: &(dyn Fn(&mut Self, W, bool) -> Result<()> + Sync),
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let (mut window, mut ends) = read()?;
        let mut ready = None;
        // The builder counts the table's rows, and an error names the input.
        let first_row = self.builder.len();
        let in_input = |error: Error| match error.place().row() {
            Some(row) => error.at_row(row.saturating_sub(first_row)),
            None => error,
        };
        loop {
            let more = !ends;
            let overlaps = (more || ready.is_some()) && rayon::current_num_threads() > 1;
            let mut exchange = || {
                ready.take().map_or(Ok(()), &mut *sink)?;
                more.then(&mut *read).transpose()
            };
            let mut compressed = Ok(None);
            let compress = || compressed = compress(self, window, ends).and_then(|()| self.finished());
            let next = if overlaps {
                rayon::in_place_scope(|scope| {
                    scope.spawn(|_| compress());
                    exchange()
                })
            } else {
                compress();
                exchange()
            };
            ready = compressed.map_err(in_input)?;
            match next? {
                Some(next) => (window, ends) = next,
                None => return ready.map_or(Ok(()), sink),
            }
        }
    }

    /// Hands on the rows that are waiting, as a short group.
    pub(crate) fn flush(&mut self, sink: &mut Sink<'_>) -> Result<()> {
        self.builder.extend_parts(&[] as &[Vec<Vector<'_>>], true)?;
        self.finished()?.map_or(Ok(()), sink)
    }

    fn compress(&mut self, sources: &ColumnSources, parts: &[BatchSlice], is_last: bool) -> Result<()> {
        if let Some(BatchSlice { batch, .. }) = parts.iter().find(|part| part.batch.num_columns() != sources.width) {
            let (found, width) = (batch.num_columns(), sources.width);
            return Err(Error::invalid(format_args!("a batch has {found} columns, but its schema has {width}")));
        }
        let columns = sources.columns.iter().zip(&mut self.dictionaries);
        let columns = try_map(columns, Effort::Unknown, &|((field, source), dictionary)| {
            let vectors = parts.iter().map(|part| vector_of(part, field, source, dictionary));
            vectors.collect::<Result<Vec<_>>>().map_err(|error| error.in_column(field.name()))
        })?;
        let mut vectors: Vec<Vec<Vector<'_>>> = parts.iter().map(|_| Vec::new()).collect();
        for column in columns {
            vectors.iter_mut().zip(column).for_each(|(part, vector)| part.push(vector));
        }
        self.builder.extend_parts(&vectors, is_last)
    }

    fn finished(&mut self) -> Result<Option<Frame>> {
        Ok(Some(self.builder.drain()?).filter(|frame| !frame.is_empty()))
    }
}

fn vector_of<'a>(
    part: &'a BatchSlice,
    field: &Field,
    source: &ColumnSource,
    dictionary: &mut Option<(ArrayRef, Labels)>,
) -> Result<Vector<'a>> {
    let (dtype, rows) = (field.dtype(), part.rows.clone());
    let array = match source {
        ColumnSource::Input(index) => part.batch.column(*index),
        ColumnSource::Constant(value) => return repeated(value, dtype, rows.len()),
    };
    if *dtype != DType::Categorical {
        return borrow::vector(array, dtype, rows);
    }
    // A null among the entries is no label, so such a dictionary is read as text.
    let has_entries = matches!(array.data_type(), DataType::Dictionary(..));
    let Some(entries) =
        has_entries.then(|| array.as_any_dictionary().values()).filter(|entries| entries.null_count() == 0)
    else {
        return borrow::vector(array, &DType::Utf8, rows);
    };
    let labels = match dictionary.take() {
        Some((known, labels)) if known.to_data().ptr_eq(&entries.to_data()) => labels,
        _ => Labels::from_texts(&borrow::vector(entries, &DType::Utf8, 0..entries.len())?)?,
    };
    *dictionary = Some((entries.clone(), labels.clone()));
    borrow::categorical(array, labels, rows)
}
