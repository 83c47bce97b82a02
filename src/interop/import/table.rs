//! Several inputs as one table, whose rows come out as compressed frames.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;

use super::inputs::InputFile;
use super::{ImportOptions, merge};
use crate::frame::{Column, Frame};
use crate::interop::arrow::{Ingest, Sink, Supplies, schema_with_entries, wants_first_batch};
use crate::interop::ipc::IpcReader;
#[cfg(feature = "text-files")]
use crate::interop::text::{Syntax, TextBatches, TextSource, TextTable};
use crate::interop::{Event, Format};
use crate::{CompressOptions, Error, Field, Result, Schema, Snapshot, Value};

/// The batches of one input. Their arrays hold the values of the schema's types, perhaps in other Arrow layouts.
pub(in crate::interop) trait BatchSource {
    fn schema(&self) -> SchemaRef;

    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// The part that has been read, if the whole is known.
    fn fraction(&self) -> Option<f64>;
}

impl BatchSource for &mut dyn RecordBatchReader {
    fn schema(&self) -> SchemaRef {
        RecordBatchReader::schema(&**self)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(self.next().transpose()?)
    }

    fn fraction(&self) -> Option<f64> {
        None
    }
}

#[cfg(feature = "text-files")]
impl BatchSource for (SchemaRef, TextBatches) {
    fn schema(&self) -> SchemaRef {
        self.0.clone()
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.1.next().transpose()
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.1.fraction())
    }
}

enum Origin<'a> {
    Store(Snapshot),
    /// Opened again when its turn comes, since there may be more files than can be open at once.
    Columnar(&'a InputFile),
    #[cfg(feature = "text-files")]
    Text(Box<TextTable>),
    /// With its first batch, if the schema needed that.
    Reader(&'a mut dyn RecordBatchReader, Option<RecordBatch>),
}

/// One file, or a run of text files that are read together.
struct Section<'a> {
    origin: Origin<'a>,
    schema: Schema,
    files: &'a [InputFile],
    /// The table's row at which it starts, once it has been reached.
    first_row: Option<u64>,
}

pub(super) struct Table<'a> {
    sections: Vec<Section<'a>>,
    schema: Schema,
    options: &'a ImportOptions,
}

impl<'a> Table<'a> {
    /// `known` gives the types in which to read text.
    pub(super) fn of_files(files: &'a [InputFile], known: Option<&Schema>, options: &'a ImportOptions) -> Result<Self> {
        let together =
            |a: &InputFile, b: &InputFile| a.format.is_text() && a.format == b.format && a.constants == b.constants;
        let section = |files: &'a [InputFile]| {
            Section::open(files, known, options).map_err(|error| error.in_file(&files[0].name))
        };
        Self::new(files.chunk_by(together).map(section).collect::<Result<_>>()?, options)
    }

    pub(super) fn of_reader(reader: &'a mut dyn RecordBatchReader, options: &'a ImportOptions) -> Result<Self> {
        let (schema, first) = own_schema(&mut (&mut *reader as &mut dyn RecordBatchReader), options)?;
        Self::new(vec![Section { origin: Origin::Reader(reader, first), schema, files: &[], first_row: None }], options)
    }

    fn new(sections: Vec<Section<'a>>, options: &'a ImportOptions) -> Result<Self> {
        Ok(Self { schema: merged(&sections)?, sections, options })
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Refuses a column that the store lacks, before any rows are read and even if there are none.
    pub(super) fn check_fits(&self, store: &Schema) -> Result<()> {
        for section in &self.sections {
            let unknown = section.schema.fields().iter().find_map(|field| store.index_of(field.name()).err());
            unknown.map_or(Ok(()), |error| Err(section.locate(error)))?;
        }
        Ok(())
    }

    /// The keys and values of the inputs that are stores.
    pub(super) fn metadata(&self) -> impl Iterator<Item = (&String, &String)> {
        self.sections
            .iter()
            .flat_map(|section| match &section.origin {
                Origin::Store(snapshot) => Some(snapshot.metadata()),
                _ => None,
            })
            .flatten()
    }

    /// Runs `work`, and again from the start if it failed only because text did not fit the types guessed for it.
    pub(super) fn attempt<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match work(self) {
                Err(_) if self.revise()? => self.schema = merged(&self.sections)?,
                outcome => return outcome,
            }
        }
    }

    fn revise(&mut self) -> Result<bool> {
        #[cfg(feature = "text-files")]
        for section in &mut self.sections {
            if let Origin::Text(text) = &mut section.origin
                && text.revise()?
            {
                section.schema = schema_with_entries(&text.schema(), None)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn collect_frame(&mut self, compression: &CompressOptions) -> Result<Frame> {
        let mut frames = vec![Frame::empty(self.schema.clone())];
        self.pour(compression, &mut |frame| {
            frames.push(frame);
            Ok(())
        })?;
        Frame::concat(&frames)
    }

    /// Hands all the rows to `sink`, in order, and counts them.
    pub(super) fn pour(&mut self, compression: &CompressOptions, sink: &mut Sink<'_>) -> Result<u64> {
        let total = self.sections.iter().map(Section::len).sum::<u64>().max(1);
        let mut ingest = Ingest::new(&self.schema, compression);
        self.sections.iter_mut().for_each(|section| section.first_row = None);
        let (mut rows, mut before, count) = (0, 0, self.sections.len());
        for (index, section) in self.sections.iter_mut().enumerate() {
            let (len, options) = (section.len(), self.options);
            section.first_row = Some(rows);
            let mut advance = |more: u64, fraction: Option<f64>| {
                rows += more;
                let fraction = fraction.map(|part| (before as f64 + part.min(1.0) * len as f64) / total as f64);
                options.notify(Event::Progress { rows, fraction })
            };
            let poured = section.pour(&self.schema, &mut ingest, index + 1 == count, sink, &mut advance);
            poured.map_err(|error| section.locate(error))?;
            before += len;
        }
        self.notices().iter().try_for_each(|notice| self.options.notify(Event::Notice(notice)))?;
        Ok(rows)
    }

    /// Gives an error about a value in a row of the whole table the file and row that it came from. Of text files that
    /// are read together, neither is known.
    pub(super) fn trace(&self, error: Error, row: u64) -> Error {
        let mut sections = self.sections.iter().rev();
        match sections.find_map(|section| Some((section.files, row.checked_sub(section.first_row?)?))) {
            Some(([], row)) => error.moved_to(None, Some(row)),
            Some(([only], row)) => error.moved_to(Some(&only.name), Some(row)),
            _ => error.moved_to(None, None),
        }
    }

    fn notices(&self) -> Vec<String> {
        let lack = |section: &Section<'_>| {
            let is_constant = |name| section.constants().iter().any(|(field, _)| field.name() == name);
            let mut names = self.schema.fields().iter().map(Field::name);
            let name = names.find(|name| section.schema.position(name).is_none() && !is_constant(*name))?;
            let file = section.files.first()?.name.display();
            Some(format!("the inputs' columns differ, and missing ones are NA: {file} has no column {name:?}"))
        };
        let inferred = |section: &Section<'_>| match &section.origin {
            #[cfg(feature = "text-files")]
            Origin::Text(text) => text.notices(),
            _ => Vec::new(),
        };
        self.sections.iter().flat_map(inferred).chain(self.sections.iter().find_map(lack)).collect()
    }
}

impl<'a> Section<'a> {
    #[cfg_attr(not(feature = "text-files"), expect(unused_variables))]
    fn open(files: &'a [InputFile], known: Option<&Schema>, options: &ImportOptions) -> Result<Self> {
        let file = &files[0];
        let (schema, origin) = match file.format {
            Format::Store => {
                let snapshot = options.store.clone().read_only(true).open(file.path())?.snapshot();
                if snapshot.tile_sets().iter().next().is_some() {
                    return Err(Error::unsupported("this store holds tensors, which a table cannot take in"));
                }
                (snapshot.schema().clone(), Origin::Store(snapshot))
            }
            #[cfg(feature = "text-files")]
            format if let Some(syntax) = Syntax::of(format) => {
                let sources: Vec<_> = files.iter().map(|file| TextSource::named(file.path(), &file.name)).collect();
                let text = TextTable::open(&sources, syntax, &options.text, known)?;
                (schema_with_entries(&text.schema(), None)?, Origin::Text(Box::new(text)))
            }
            _ => (own_schema(&mut *open_columnar(file)?, options)?.0, Origin::Columnar(file)),
        };
        Ok(Self { origin, schema, files, first_row: None })
    }

    fn len(&self) -> u64 {
        self.files.iter().map(|file| file.len).sum()
    }

    fn locate(&self, error: Error) -> Error {
        if let [only] = self.files { error.in_file(&only.name) } else { error }
    }

    fn constants(&self) -> &'a [(Field, Value)] {
        self.files.first().map_or(&[], |file| &file.constants)
    }

    fn pour(
        &mut self,
        table: &Schema,
        ingest: &mut Ingest,
        is_last: bool,
        sink: &mut Sink<'_>,
        advance: &mut dyn FnMut(u64, Option<f64>) -> Result<()>,
    ) -> Result<()> {
        let (constants, mut first) = (self.constants(), None);
        let mut source: Box<dyn BatchSource + '_> = match &mut self.origin {
            Origin::Store(snapshot) => {
                ingest.flush(sink)?;
                sink(with_constants(snapshot.table().clone(), constants)?)?;
                return advance(snapshot.len(), Some(1.0));
            }
            Origin::Columnar(file) => open_columnar(file)?,
            #[cfg(feature = "text-files")]
            Origin::Text(text) => Box::new((text.schema(), text.batches())),
            Origin::Reader(reader, taken) => {
                first = taken.take();
                Box::new(&mut **reader as &mut dyn RecordBatchReader)
            }
        };
        let mut next = || {
            let batch = if first.is_some() { first.take() } else { source.next_batch()? };
            advance(batch.as_ref().map_or(0, |batch| batch.num_rows() as u64), source.fraction()).map(|()| batch)
        };
        let mut batches = std::iter::from_fn(|| next().transpose());
        ingest.feed(&Supplies::new(table, &self.schema, constants), &mut batches, is_last, sink)
    }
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
        Format::Parquet => Box::new(crate::interop::parquet::ParquetReader::open(file.path())?),
        Format::ArrowFile | Format::ArrowStream => Box::new(IpcReader::open(file.path())?),
        other => return Err(other.refusal()),
    })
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

fn merged(sections: &[Section<'_>]) -> Result<Schema> {
    let fields = |section: &Section<'_>| section.constants().iter().map(|(field, _)| field.clone()).collect();
    merge::merged(&sections.iter().map(|section| (&section.schema, fields(section))).collect::<Vec<_>>())
}
