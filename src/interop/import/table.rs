//! Several inputs as one table, whose rows come out as compressed frames.

use std::collections::HashMap;

use arrow_array::RecordBatchReader;

use super::ImportOptions;
use super::inputs::InputFile;
use super::merge::{self, Trial, Variants};
use super::section::Section;
use crate::frame::Frame;
use crate::interop::arrow::{Ingest, Sink};
use crate::interop::{Event, Format};
use crate::{CompressOptions, DType, Error, Field, Result, Schema};

pub(super) struct InputTable<'a> {
    pub(super) sections: Vec<Section<'a>>,
    schema: Schema,
    /// The schema of the store that the rows are added to.
    store: Option<Schema>,
    pub(super) options: &'a ImportOptions,
    /// The types that the values have shown to hold their columns, once they have been looked at.
    tried: Option<HashMap<String, DType>>,
    /// The table whose labels the categorical columns start from.
    pub(super) labelled: Option<Frame>,
    /// How many bytes of the first rows are left uncompressed.
    pub(super) plain_bytes: usize,
}

impl<'a> InputTable<'a> {
    pub(super) fn of_files(files: &'a [InputFile], store: Option<&Schema>, options: &'a ImportOptions) -> Result<Self> {
        let mut sections = open_sections(files, store, options)?;
        for (name, _) in options.asked_types() {
            // A key of JSON may first appear in any row.
            if !sections.iter().any(|section| section.has_column(name)) {
                sections.iter_mut().try_for_each(Section::settle)?;
            }
        }
        let table = Self::new(sections, store, options)?;
        for (name, _) in options.asked_types() {
            if store.is_none_or(|store| store.position(name).is_none()) {
                table.schema.index_of(name).map_err(|error| error.in_file(&files[0].name))?;
            }
        }
        Ok(table)
    }

    pub(super) fn of_reader(reader: &'a mut dyn RecordBatchReader, options: &'a ImportOptions) -> Result<Self> {
        Self::new(vec![Section::of_reader(reader, options)?], None, options)
    }

    pub(super) fn new(sections: Vec<Section<'a>>, store: Option<&Schema>, options: &'a ImportOptions) -> Result<Self> {
        let mut table = Self {
            sections,
            schema: Schema::default(),
            store: store.cloned(),
            options,
            tried: None,
            labelled: None,
            plain_bytes: 0,
        };
        table.merge_schemas()?;
        Ok(table)
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Makes the schema final, which for text takes a survey of every row.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.sections.iter_mut().try_for_each(Section::settle)?;
        self.merge_schemas()
    }

    /// The type of a column that does not depend on its values.
    fn fixed_type(&self, column: &Variants) -> Option<DType> {
        let asked = self.options.asked_types().iter().rfind(|(name, _)| name == column.name());
        let stored = self.store.as_ref().and_then(|store| Some(&store.fields()[store.position(column.name())?]));
        match (asked, stored) {
            (Some((_, dtype)), _) => Some(dtype.clone()),
            (None, Some(field)) if column.differ() && !self.options.evolve => Some(field.dtype().clone()),
            _ => None,
        }
    }

    fn merge_schemas(&mut self) -> Result<()> {
        let mut fields = Vec::new();
        for column in merge::columns(&self.sections) {
            let tried = self.tried.as_ref().and_then(|tried| tried.get(column.name()));
            match self.fixed_type(&column).or(tried.cloned()).or_else(|| column.widest()) {
                Some(dtype) => fields.push(column.field(dtype)),
                None if self.tried.is_none() => return self.try_types(),
                None => return Err(column.conflict(&self.sections)),
            }
        }
        self.schema = merge::schema(fields, &self.sections)?;
        Ok(())
    }

    /// The columns whose types differ between the inputs, and are ours to choose.
    fn open_columns(&self) -> impl Iterator<Item = Variants> {
        merge::columns(&self.sections).into_iter().filter(|it| it.differ() && self.fixed_type(it).is_none())
    }

    /// Reads the inputs to choose the types that widening could not.
    fn try_types(&mut self) -> Result<()> {
        self.sections.iter_mut().try_for_each(Section::settle)?;
        let mut trials: Vec<_> = self.open_columns().map(Trial::new).collect();
        for section in &mut self.sections {
            let is_text = section.is_text();
            if trials.iter().any(|trial| section.has_column(trial.column.name())) {
                let mut observe = |frame| trials.iter_mut().try_for_each(|trial| trial.observe(&frame, is_text));
                section.inspect(self.options, &mut observe)?;
            }
        }
        let (mut tried, mut for_text) = (HashMap::new(), Vec::new());
        for trial in trials {
            let name = trial.column.name();
            let is_in_text = self.sections.iter().any(|section| section.is_text() && section.has_column(name));
            if let Some(dtype) = trial.type_for_all() {
                tried.insert(name.to_owned(), dtype);
            } else if let Some(dtype) = trial.type_for_text().filter(|_| is_in_text) {
                tried.insert(name.to_owned(), dtype.clone());
                for_text.push((name.to_owned(), dtype));
            }
        }
        self.tried = Some(tried);
        self.reopen_text(for_text)?;
        self.merge_schemas()
    }

    /// Reads these columns of the text files in the given types, as an append would.
    fn reopen_text(&mut self, types: Vec<(String, DType)>) -> Result<()> {
        if types.is_empty() {
            return Ok(());
        }
        for (name, dtype) in &types {
            let notice = format!("the inputs differ in the type of column {name:?}, which is read as {dtype}");
            self.options.notify(Event::Notice(&notice))?;
        }
        let options = self.options.with_stored_types(types);
        for section in self.sections.iter_mut().filter(|section| section.is_text()) {
            *section = Section::open(section.files, self.store.as_ref(), &options)?;
            section.settle()?;
        }
        Ok(())
    }

    /// Whether a reading that ended in `error` is worth repeating, because the types were a guess and are now better.
    pub(super) fn revise(&mut self, error: &Error) -> Result<bool> {
        if let Some(section) = self.sections.iter_mut().find(|section| section.guess_failed()) {
            section.settle()?;
            self.merge_schemas()?;
            return Ok(true);
        }
        let is_open = |name| self.open_columns().any(|column| column.name() == name);
        if self.tried.is_none() && matches!(error, Error::Lossy { .. }) && error.place().column().is_some_and(is_open) {
            self.try_types()?;
            return Ok(true);
        }
        Ok(false)
    }

    /// Runs `work`, and again from the start for as long as a failure leads to better types.
    pub(super) fn attempt<T>(&mut self, mut work: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match work(self) {
                Err(error) if self.revise(&error)? => {}
                outcome => return outcome,
            }
        }
    }

    /// Refuses a column that the store lacks and may not gain, before any rows are read and even if there are none.
    /// Columns take the presets that they have in the store, so that they are compressed only once.
    pub(super) fn fit_to(&mut self, store: &Schema) -> Result<()> {
        for section in self.sections.iter().filter(|_| !self.options.evolve) {
            for field in section.schema.fields() {
                store.index_of(field.name()).map_err(|error| section.locate(error))?;
            }
        }
        let preset = |field: &Field| Some((field.name().to_owned(), store.field(field.name()).ok()?.preset()?));
        self.schema = self.schema.with_presets(&Vec::from_iter(self.schema.fields().iter().filter_map(preset)))?;
        Ok(())
    }

    /// The keys and values of the inputs that are stores.
    pub(super) fn metadata(&self) -> impl Iterator<Item = (&String, &String)> {
        self.sections.iter().filter_map(Section::snapshot).flat_map(|snapshot| snapshot.metadata())
    }

    pub(super) fn collect_frame(&mut self, compression: &CompressOptions) -> Result<Frame> {
        let mut frames = vec![Frame::empty(self.schema.clone())];
        self.read_into(compression, &mut |frame| {
            frames.push(frame);
            Ok(())
        })?;
        Frame::concat(&frames)
    }

    /// Hands all the rows to `sink`, in order, and counts them.
    pub(super) fn read_into(&mut self, compression: &CompressOptions, sink: &mut Sink<'_>) -> Result<u64> {
        let total = self.sections.iter().map(Section::byte_len).sum::<u64>().max(1);
        let mut ingest = Ingest::new(&self.schema, compression).leaving_plain(self.plain_bytes);
        if let Some(labelled) = &self.labelled {
            ingest = ingest.with_labels_of(labelled)?;
        }
        self.sections.iter_mut().for_each(|section| section.first_row = None);
        let (mut rows, mut before, count) = (0, 0, self.sections.len());
        for (index, section) in self.sections.iter_mut().enumerate() {
            let (len, options) = (section.byte_len(), self.options);
            section.first_row = Some(rows);
            let mut advance = |more: u64, fraction: Option<f64>| {
                rows += more;
                let fraction = fraction.map(|part| (before as f64 + part.min(1.0) * len as f64) / total as f64);
                options.notify(Event::Progress { rows, fraction })
            };
            let read = section.read(&self.schema, &mut ingest, index + 1 == count, sink, &mut advance);
            read.map_err(|error| section.locate(error))?;
            before += len;
        }
        for notice in self.sections.iter().flat_map(|section| &section.notices).chain(&self.missing_column()) {
            self.options.notify(Event::Notice(notice))?;
        }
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

    /// As [`InputTable::trace`], for any error whose row, if it refuses one, is the whole table's.
    pub(super) fn trace_refusal(&self, error: Error) -> Error {
        match error.refused_row() {
            Some(row) => self.trace(error, row),
            None => error,
        }
    }

    /// A notice about the first file that lacks a column.
    fn missing_column(&self) -> Option<String> {
        let mut files = self.sections.iter().flat_map(|section| section.files.iter().map(move |file| (section, file)));
        files.find_map(|(section, file)| {
            let mut names = self.schema.fields().iter().map(Field::name);
            let name = names.find(|name| section.schema.position(name).is_none() && !file.has_constant(name))?;
            let file = file.name.display();
            Some(format!("the inputs' columns differ, and missing ones are NA: {file} has no column {name:?}"))
        })
    }
}

/// Text files of one format that follow each other are read together, so that all their rows decide the types.
fn open_sections<'a>(
    files: &'a [InputFile],
    store: Option<&Schema>,
    options: &ImportOptions,
) -> Result<Vec<Section<'a>>> {
    // An upsert must know which columns each file has, and JSON Lines files have no header to compare.
    let is_upsert = options.is_upsert();
    let are_alike = |a: &InputFile, b: &InputFile| {
        let stay_apart = is_upsert && (a.format == Format::JsonLines || !a.has_keys_of(b));
        a.format.is_text() && a.format == b.format && !stay_apart
    };
    // CSV files side by side must agree in their columns. Those of other partitions, of an upsert or of a table
    // that evolves need not.
    let must_agree = |a: &InputFile, b: &InputFile| !is_upsert && !options.evolve && a.constants == b.constants;
    let mut sections = Vec::new();
    for run in files.chunk_by(are_alike) {
        match Section::open(run, store, options) {
            Err(Error::Invalid { .. }) if run.chunk_by(must_agree).count() > 1 => {
                for part in run.chunk_by(must_agree) {
                    sections.push(Section::open(part, store, options)?);
                }
            }
            section => sections.push(section?),
        }
    }
    Ok(sections)
}
