//! One input of an import: a file, a stream of batches, or a run of text files that are read together.

use std::collections::HashSet;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;

use super::ImportOptions;
use super::inputs::InputFile;
use crate::frame::{Column, Frame};
use crate::interop::arrow::{
    ColumnSources, IndexChange, Ingest, Sink, schema_with_entries, wants_first_batch, without_numbered_index,
};
use crate::interop::batch_source::BatchSource;
use crate::interop::ipc::IpcReader;
#[cfg(feature = "text-files")]
use crate::interop::text::{self, Syntax, TextSource, TextTable};
use crate::interop::{Event, Format};
use crate::{CompressOptions, Error, Field, Result, Schema, Snapshot, Value};

enum Origin<'a> {
    Store(Snapshot),
    /// Opened again when its turn comes, since there may be more files than can be open at once.
    Columnar(&'a InputFile, Option<IndexChange>),
    #[cfg(feature = "text-files")]
    Text(Box<dyn TextTable>),
    /// With its first batch, if the schema needed that.
    Reader(&'a mut dyn RecordBatchReader, Option<RecordBatch>),
}

pub(super) struct Section<'a> {
    origin: Origin<'a>,
    /// Without the columns that folders give.
    pub(super) schema: Schema,
    pub(super) files: &'a [InputFile],
    /// The table's row at which it starts, once it has been reached.
    pub(super) first_row: Option<u64>,
    /// What the last reading had to say.
    pub(super) notices: Vec<String>,
}

/// Takes the number of rows just read, and the part of the section that is done.
type Advance<'a> = dyn FnMut(u64, Option<f64>) -> Result<()> + 'a;

impl<'a> Section<'a> {
    /// Opens one file, or several of text. `store` gives the types in which to read text.
    pub(super) fn open(files: &'a [InputFile], store: Option<&Schema>, options: &ImportOptions) -> Result<Self> {
        let (schema, origin) = open_origin(files, store, options).map_err(|error| error.in_file(&files[0].name))?;
        let has_more =
            matches!(&origin, Origin::Store(store) if store.table_names().count() + store.tensor_names().count() > 1);
        let notice = has_more.then(|| {
            format!("{} holds more, and only its first table is read; a backup copies it all", files[0].name.display())
        });
        Ok(Self { origin, schema, files, first_row: None, notices: Vec::from_iter(notice) })
    }

    pub(super) fn of_reader(reader: &'a mut dyn RecordBatchReader, options: &ImportOptions) -> Result<Self> {
        let (schema, first) = own_schema(&mut (&mut *reader as &mut dyn RecordBatchReader), options)?;
        Ok(Self { origin: Origin::Reader(reader, first), schema, files: &[], first_row: None, notices: Vec::new() })
    }

    /// Its own columns, then those that its folders give.
    pub(super) fn fields(&self) -> impl Iterator<Item = &Field> {
        let mut seen = HashSet::new();
        let keys = self.files.iter().flat_map(|file| &file.constants).map(|(field, _)| field);
        let keys = keys.filter(move |field| self.schema.position(field.name()).is_none() && seen.insert(field.name()));
        self.schema.fields().iter().chain(keys)
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        self.schema.position(name).is_some() || self.files.iter().any(|file| file.has_constant(name))
    }

    pub(super) fn is_text(&self) -> bool {
        self.files.first().is_some_and(|file| file.format.is_text())
    }

    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        if let Origin::Store(snapshot) = &self.origin { Some(snapshot) } else { None }
    }

    pub(super) fn byte_len(&self) -> u64 {
        self.files.iter().map(|file| file.len).sum()
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        if let [only] = self.files { error.in_file(&only.name) } else { error }
    }

    /// Whether the last reading failed on text that did not fit the types guessed for it.
    pub(super) fn guess_failed(&self) -> bool {
        match &self.origin {
            #[cfg(feature = "text-files")]
            Origin::Text(text) => text.guess_failed(),
            _ => false,
        }
    }

    /// Makes the schema final, which for text takes a survey of every row.
    pub(super) fn settle(&mut self) -> Result<()> {
        #[cfg(feature = "text-files")]
        if let Origin::Text(text) = &mut self.origin {
            text.settle()?;
            self.schema = text.schema().clone();
        }
        Ok(())
    }

    /// Hands its rows to `sink` in their own types, to be looked at.
    pub(super) fn inspect(&mut self, options: &ImportOptions, sink: &mut Sink<'_>) -> Result<()> {
        let schema = Schema::new(self.fields().cloned())?;
        let mut ingest = Ingest::new(&schema, &CompressOptions::default());
        // The work can be stopped from here too.
        let mut advance = |_, _| options.notify(Event::Progress { rows: 0, fraction: Some(0.0) });
        self.read(&schema, &mut ingest, true, sink, &mut advance).map_err(|error| self.locate(error))
    }

    /// Hands its rows to `sink` as rows of `table`. Unless `is_last`, some may wait in `ingest` for the next section.
    pub(super) fn read(
        &mut self,
        table: &Schema,
        ingest: &mut Ingest,
        is_last: bool,
        sink: &mut Sink<'_>,
        advance: &mut Advance<'_>,
    ) -> Result<()> {
        let constants = self.files.first().map_or(&[][..], |file| &file.constants);
        let (mut source, mut first): (Box<dyn BatchSource + '_>, _) = match &mut self.origin {
            Origin::Store(snapshot) => {
                ingest.flush(sink)?;
                sink(with_constants(snapshot.table().clone(), constants)?)?;
                return advance(snapshot.len(), Some(1.0));
            }
            #[cfg(feature = "text-files")]
            Origin::Text(text) => {
                text.rewind();
                let mut next_parts = || {
                    let blocks = text.next_blocks()?;
                    let rows = blocks.iter().filter_map(|block| block.columns.first()).map(|vector| vector.len as u64);
                    advance(rows.sum(), Some(text.fraction()))?;
                    let mut parts = Vec::with_capacity(blocks.len());
                    for block in blocks {
                        let sources = ColumnSources::new(table, &self.schema, &self.files[block.source].constants);
                        parts.push(sources.arrange(block.columns)?);
                    }
                    Ok(parts)
                };
                ingest.feed_vectors(&mut next_parts, is_last, sink)?;
                self.notices = text.notices();
                return Ok(());
            }
            Origin::Columnar(file, index) => (open_indexed(file, index.as_ref())?, None),
            Origin::Reader(reader, first) => (Box::new(&mut **reader as &mut dyn RecordBatchReader), first.take()),
        };
        let mut next = || {
            let batch = if first.is_some() { first.take() } else { source.next_batch()? };
            advance(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64), source.fraction())?;
            Ok(batch)
        };
        let mut batches = std::iter::from_fn(|| next().transpose());
        ingest.feed(&ColumnSources::new(table, &self.schema, constants), &mut batches, is_last, sink)?;
        if let [file] = self.files {
            self.notices = source.notices().iter().map(|notice| format!("{}: {notice}", file.name.display())).collect();
        }
        Ok(())
    }
}

fn open_origin<'a>(
    files: &'a [InputFile],
    store: Option<&Schema>,
    options: &ImportOptions,
) -> Result<(Schema, Origin<'a>)> {
    let file = &files[0];
    Ok(match file.format {
        Format::Store => {
            let snapshot = options.store.of_whole_file().read_only(true).open(file.path())?.snapshot();
            snapshot.table_name()?;
            if snapshot.holds_tensors() {
                return Err(Error::unsupported("this store holds tensors, which a table cannot take in"));
            }
            let (schema, is_unmoved) = (snapshot.schema().clone(), snapshot.scan().has_unmoved_rows());
            (if is_unmoved { schema } else { without_numbered_index(schema) }, Origin::Store(snapshot))
        }
        #[cfg(feature = "text-files")]
        format if let Some(syntax) = Syntax::of(format) => {
            let sources: Vec<_> =
                files.iter().map(|file| TextSource::named(file.contents.clone(), &file.name)).collect();
            let text = text::open(&sources, syntax, &options.text, store)?;
            (text.schema().clone(), Origin::Text(text))
        }
        _ => {
            let (mut source, is_upsert) = (open_columnar(file)?, options.is_upsert());
            let index = IndexChange::of(&source.schema(), store, is_upsert, &mut |len| Ok(len == count_rows(file)?))?;
            let schema = match &index {
                Some(index) => own_schema(&mut Indexed { source, index, next_row: 0 }, options)?.0,
                None => own_schema(&mut *source, options)?.0,
            };
            (schema, Origin::Columnar(file, index))
        }
    })
}

fn with_constants(mut frame: Frame, constants: &[(Field, Value)]) -> Result<Frame> {
    for (field, value) in constants {
        if frame.schema().position(field.name()).is_none() {
            frame = frame.with_column(Column::from_values(field.clone(), (0..frame.len()).map(|_| value))?)?;
        }
    }
    Ok(frame)
}

fn open_columnar(file: &InputFile) -> Result<Box<dyn BatchSource>> {
    Ok(match file.format {
        #[cfg(feature = "parquet")]
        Format::Parquet => Box::new(crate::interop::parquet::ParquetReader::open(&file.contents)?),
        Format::ArrowFile | Format::ArrowStream => Box::new(IpcReader::open(file.path())?),
        other => return Err(other.refusal()),
    })
}

fn count_rows(file: &InputFile) -> Result<u64> {
    let mut source = open_columnar(file)?;
    std::iter::from_fn(|| source.next_batch().transpose()).map(|batch| Ok(batch?.num_rows() as u64)).sum()
}

fn open_indexed<'a>(file: &InputFile, index: Option<&'a IndexChange>) -> Result<Box<dyn BatchSource + 'a>> {
    let source = open_columnar(file)?;
    Ok(if let Some(index) = index { Box::new(Indexed { source, index, next_row: 0 }) } else { source })
}

/// A file from pandas, with its index as the table wants it.
struct Indexed<'a> {
    source: Box<dyn BatchSource>,
    index: &'a IndexChange,
    next_row: u64,
}

impl BatchSource for Indexed<'_> {
    fn schema(&self) -> SchemaRef {
        self.index.schema().clone()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.source.next_batch()?.map(|batch| self.index.apply(&batch, &mut self.next_row)).transpose()
    }

    fn fraction(&self) -> Option<f64> {
        self.source.fraction()
    }

    fn notices(&self) -> Vec<String> {
        self.source.notices()
    }
}

/// The schema of an input, and its first batch if that had to be read.
fn own_schema(source: &mut dyn BatchSource, options: &ImportOptions) -> Result<(Schema, Option<RecordBatch>)> {
    let arrow = source.schema();
    let first = if wants_first_batch(&arrow) { source.next_batch()? } else { None };
    let schema = schema_with_entries(&arrow, first.as_ref())?;
    for (own, given) in schema.fields().iter().zip(arrow.fields()).filter(|(own, given)| own.name() != given.name()) {
        options.notify(Event::Notice(&format!("a second column named {:?} is now {:?}", given.name(), own.name())))?;
    }
    Ok((schema, first))
}
