//! Tables from files and batch readers into stores.

mod adding;
mod growing;
mod inputs;
mod merge;
mod partitions;
mod parts;
mod section;
mod table;
mod upsert;

use std::io::ErrorKind;
use std::ops::AddAssign;
use std::path::Path;

use arrow_array::RecordBatchReader;

pub use inputs::Input;
use inputs::InputFile;
pub use parts::{import_parts, write_parts};
use table::InputTable;

use super::arrow::{save_numbered_index, without_numbered_index};
use super::{Event, Format, Observer};
use crate::frame::Frame;
use crate::urls::shown;
use crate::{DType, Duplicates, Error, Preset, Result, Schema, StoreOptions, Transaction, When};

/// What an import does with the store at its path.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportMode {
    /// Creates a store, and refuses to replace a file.
    #[default]
    Create,
    /// Creates a store, in place of any file that is there.
    Overwrite,
    /// Adds the rows to a store, which it creates if there is none.
    Append,
    /// As `Append`, but updates the rows that agree in these columns. With no columns, they are the table's key.
    Upsert(Vec<String>),
}

/// Options for [`import`]. Start from the default and set what you need.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The format of every input. By default each file's follows from its content and name.
    pub format: Option<Format>,
    /// Whether the store is created or added to.
    pub mode: ImportMode,
    /// The columns of the table's [key](Transaction::set_key). A table that exists must have this key, or none yet.
    pub key: Vec<String>,
    /// Whether a table that exists [gains the columns and types](Transaction::evolve) that the rows need.
    pub evolve: bool,
    /// Which rows an upsert takes.
    pub when: When,
    /// What an upsert does with rows of the inputs that share a key.
    pub duplicates: Duplicates,
    /// How stores are opened and created, with the preset and the codecs.
    pub store: StoreOptions,
    /// Columns by which the imported rows are sorted, as in [`Frame::sort_order`]. Rows already in the store stay where
    /// they are.
    pub sort_by: Vec<String>,
    /// How CSV and JSON Lines are read. Its `types` hold for other files too, and with its `na` for the keys of folders.
    #[cfg(feature = "text-files")]
    pub text: super::TextOptions,
    /// Gets progress and notices, and can stop the work.
    pub observer: Option<Observer>,
}

/// What an import did with the rows that it read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The rows of the inputs.
    pub rows: u64,
    /// As [`Upserted::updated`](crate::Upserted::updated).
    pub updated: u64,
    /// The rows that were appended.
    pub inserted: u64,
}

impl Imported {
    fn appended(rows: u64) -> Self {
        Self { rows, updated: 0, inserted: rows }
    }
}

impl AddAssign for Imported {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.updated += more.updated;
        self.inserted += more.inserted;
    }
}

impl ImportOptions {
    fn is_upsert(&self) -> bool {
        matches!(self.mode, ImportMode::Upsert(_))
    }

    /// The columns by which rows are matched, or none for an append.
    fn upsert_keys(&self, transaction: &Transaction) -> Result<Vec<String>> {
        let ImportMode::Upsert(on) = &self.mode else { return Ok(Vec::new()) };
        match transaction.table()?.key() {
            _ if !on.is_empty() => Ok(on.clone()),
            key if key.is_empty() => Err(Error::invalid("an upsert needs a key column, and the table has no key")),
            key => Ok(key.into_iter().map(str::to_owned).collect()),
        }
    }

    /// A transaction on the store at `path`, unless the import is to create one.
    fn begin(&self, path: &Path) -> Result<Option<Transaction>> {
        if self.creates() {
            return Ok(None);
        }
        match self.store.open(path) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                self.notify(Event::Notice(&format!("{} does not exist, and is created", shown(path)))).map(|()| None)
            }
            Err(Error::UnknownTable { .. }) => {
                self.notify(Event::Notice("the table does not exist, and is created")).map(|()| None)
            }
            store => store?.begin().map(Some),
        }
    }

    /// Gives the table the key that is asked for, if any is.
    fn declare_key(&self, transaction: &mut Transaction) -> Result<()> {
        let (table, asked) = (transaction.table()?, names(&self.key));
        match table.key() {
            key if asked.is_empty() || key == asked => Ok(()),
            key if key.is_empty() => transaction.set_key(&asked),
            key => Err(Error::invalid(format_args!("the table's key is {key:?}, not {asked:?}"))),
        }
    }

    fn creates(&self) -> bool {
        matches!(self.mode, ImportMode::Create | ImportMode::Overwrite)
    }

    /// Creates the store, with the rows that `fill` writes.
    fn create(
        &self,
        path: &Path,
        schema: Schema,
        fill: impl FnOnce(&mut Transaction) -> Result<Imported>,
    ) -> Result<Imported> {
        let schema = if self.sort_by.is_empty() { schema } else { without_numbered_index(schema) };
        let (store, mut done) = (self.store.clone().overwrite(self.mode == ImportMode::Overwrite), Imported::default());
        store.create_with(path, schema, |transaction| {
            self.declare_key(transaction)?;
            fill(transaction).map(|filled| done = filled)
        })?;
        Ok(done)
    }

    fn notify(&self, event: Event<'_>) -> Result<()> {
        self.observer.as_ref().map_or(Ok(()), |observer| observer.notify(event))
    }
}

#[cfg(feature = "text-files")]
impl ImportOptions {
    fn asked_types(&self) -> &[(String, DType)] {
        &self.text.types
    }

    /// The type that the caller asks for, or else the one that the `store` has.
    fn given_type(&self, name: &str, store: Option<&Schema>) -> Option<DType> {
        self.text.given_type(name, store)
    }

    fn na_words(&self) -> Option<&[String]> {
        self.text.na.as_deref()
    }

    fn with_stored_types(&self, types: Vec<(String, DType)>) -> Self {
        let mut options = self.clone();
        options.text.stored_types.extend(types);
        options
    }

    /// The same options, by which these columns of text get their types from their values and not from the store.
    fn inferring<'a>(&self, columns: impl Iterator<Item = &'a str>) -> Self {
        let mut options = self.clone();
        options.text.inferred.extend(columns.map(str::to_owned));
        options.text.evolves = self.evolve;
        options
    }

    fn skips_bad_rows(&self) -> bool {
        self.text.skip_bad_rows
    }
}

#[cfg(not(feature = "text-files"))]
impl ImportOptions {
    fn asked_types(&self) -> &[(String, DType)] {
        &[]
    }

    fn given_type(&self, name: &str, store: Option<&Schema>) -> Option<DType> {
        Some(store?.fields()[store?.position(name)?].dtype().clone())
    }

    fn na_words(&self) -> Option<&[String]> {
        None
    }

    fn with_stored_types(&self, _types: Vec<(String, DType)>) -> Self {
        self.clone()
    }

    fn inferring<'a>(&self, _columns: impl Iterator<Item = &'a str>) -> Self {
        self.clone()
    }

    fn skips_bad_rows(&self) -> bool {
        false
    }
}

/// Reads the inputs as one table and writes it to the store at `path` in one commit. Returns the number of rows.
///
/// Columns are matched by name, and are NA in the new rows of a file that lacks them. The chunks of an input that is
/// itself a store are copied as they are. A failure leaves the store as it was, or leaves none.
pub fn import(inputs: &[Input], path: impl AsRef<Path>, options: &ImportOptions) -> Result<u64> {
    import_counting(inputs, path.as_ref(), options).map(|done| done.rows)
}

/// As [`import`], with all its counts.
pub(crate) fn import_counting(inputs: &[Input], path: &Path, options: &ImportOptions) -> Result<Imported> {
    let mut files = inputs::list(inputs, Some(path), options)?;
    let mut transaction = match options.begin(path)? {
        Some(transaction) => transaction,
        None => match create_from(&mut files, path, options) {
            // Another import of the same loop came first.
            Err(Error::AlreadyExists { .. } | Error::TableExists { .. }) if !options.creates() => {
                files.iter_mut().for_each(|file| file.constants.clear());
                options.store.open(path)?.begin()?
            }
            created => return created,
        },
    };
    let done = add_to_table(&mut transaction, &mut files, options)?;
    transaction.commit().map(|_| done)
}

/// As [`import`], into the table of a transaction. It upserts if the mode says so, and otherwise appends. A failure
/// changes nothing.
pub fn import_into(transaction: &mut Transaction, inputs: &[Input], options: &ImportOptions) -> Result<Imported> {
    let mut files = inputs::list(inputs, Some(transaction.path()), options)?;
    add_to_table(transaction, &mut files, options)
}

fn add_to_table(transaction: &mut Transaction, files: &mut [InputFile], options: &ImportOptions) -> Result<Imported> {
    transaction.atomically(|transaction| {
        save_numbered_index(transaction)?;
        options.declare_key(transaction)?;
        partitions::label(files, Some(transaction.schema()), options)?;
        adding::add_files(transaction, files, options)
    })
}

fn create_from(files: &mut [InputFile], path: &Path, options: &ImportOptions) -> Result<Imported> {
    partitions::label(files, None, options)?;
    let mut table = InputTable::of_files(files, None, options)?;
    // Each input of an upsert leaves alone the columns that it lacks, as if the store had been there.
    if options.is_upsert() && table.sections.len() > 1 {
        table.settle()?;
        return options
            .create(path, table.schema().clone(), |transaction| adding::add_files(transaction, files, options));
    }
    table.attempt(|table| {
        options.create(path, table.schema().clone(), |transaction| {
            table.metadata().try_for_each(|(key, value)| transaction.set_metadata(key, value))?;
            adding::add_table(table, transaction)
        })
    })
}

/// As [`import`], for a stream of record batches.
pub fn import_batches(reader: impl RecordBatchReader, path: impl AsRef<Path>, options: &ImportOptions) -> Result<u64> {
    import_parts(std::iter::once(Ok(reader)), path, options)
}

/// Appends a stream of record batches within a transaction, or upserts them if there are key columns in `upsert_on`.
/// Returns the number of rows read. A failure changes nothing.
pub fn write_batches(
    transaction: &mut Transaction,
    reader: impl RecordBatchReader,
    upsert_on: &[String],
) -> Result<u64> {
    let mode = if upsert_on.is_empty() { ImportMode::Append } else { ImportMode::Upsert(upsert_on.to_vec()) };
    let options = ImportOptions { mode, ..ImportOptions::default() };
    write_parts(transaction, std::iter::once(Ok(reader)), &options).map(|done| done.rows)
}

/// Reads the inputs as one table, as [`import`] does, into memory.
pub fn read_frame(inputs: &[Input], options: &ImportOptions) -> Result<Frame> {
    let mut files = inputs::list(inputs, None, options)?;
    partitions::label(&mut files, None, options)?;
    let compression = options.store.compression_for(Preset::default(), true);
    let frame = InputTable::of_files(&files, None, options)?.attempt(|table| table.collect_frame(&compression))?;
    if options.sort_by.is_empty() { Ok(frame) } else { frame.sort_by(&names(&options.sort_by)) }
}

fn names(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
}
