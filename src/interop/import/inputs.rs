//! What an import is asked to read, as a list of files that can each be read more than once.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::ImportOptions;
use super::partitions::{self, Partition};
use crate::interop::contents::Contents;
use crate::interop::{Event, Format};
use crate::limits::{MAX_FOLDER_DEPTH, MAX_TEXT_ROW_BYTES};
use crate::threads::{Effort, try_map};
use crate::urls::without_secrets;
use crate::{Error, Field, Result, Value, is_url};

/// Where a table is read from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Input {
    /// A file, or a folder of files. A folder called `key=value` inside it adds a column. Either may be a URL, which is
    /// reached by the [storage options](crate::StoreOptions::storage) of [`ImportOptions::store`].
    Path(PathBuf),
    /// Standard input, which is copied to a temporary file first.
    Stdin,
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::Path(path.as_ref().to_owned())
    }
}

pub(super) struct InputFile {
    /// What messages call it.
    pub(super) name: PathBuf,
    pub(super) format: Format,
    pub(super) len: u64,
    pub(super) partitions: Vec<Partition>,
    /// The columns that its partitions give, once they have their types.
    pub(super) constants: Vec<(Field, Value)>,
    pub(super) contents: Contents,
    /// The path or the URL as it was given.
    given: PathBuf,
    copy: Option<TempPath>,
}

impl InputFile {
    pub(super) fn path(&self) -> &Path {
        self.copy.as_deref().unwrap_or(&self.given)
    }

    pub(super) fn has_constant(&self, name: &str) -> bool {
        self.constants.iter().any(|(field, _)| field.name() == name)
    }

    /// Whether the folders of both give the same columns.
    pub(super) fn has_keys_of(&self, other: &Self) -> bool {
        self.constants.len() == other.constants.len()
            && self.constants.iter().all(|(field, _)| other.has_constant(field.name()))
    }

    fn new(name: PathBuf, copy: Option<TempPath>, format: Option<Format>) -> Result<Self> {
        let contents = Contents::File(copy.as_deref().unwrap_or(&name).to_owned());
        Ok(Self { copy, ..Self::of_contents(contents, name, format)? })
    }

    fn of_contents(contents: Contents, given: PathBuf, format: Option<Format>) -> Result<Self> {
        let name = without_secrets(&given).into_owned();
        let examine = || Ok((format.map_or_else(|| contents.format(&name), Ok)?, contents.len()?));
        let (format, len) = examine().map_err(|error: Error| error.in_file(&name))?;
        Ok(Self { name, format, len, partitions: Vec::new(), constants: Vec::new(), contents, given, copy: None })
    }

    /// Parquet, text and stores are read where they lie. The reader of Arrow files needs a copy.
    fn at_url(url: &Path, format: Option<Format>, options: &ImportOptions) -> Result<Self> {
        let file = Self::of_contents(Contents::at_url(url, &options.store.storage)?, url.to_owned(), format)?;
        match file.format {
            Format::ArrowFile | Format::ArrowStream => {
                Self::copy_of(&file.name, file.contents.open()?, Some(file.format))
            }
            _ => Ok(file),
        }
    }

    fn copy_of(name: &Path, mut content: impl Read, format: Option<Format>) -> Result<Self> {
        let mut copy = NamedTempFile::with_prefix("newchunk-")?;
        let line_len = copy_while_lines_end(&mut content, copy.as_file_mut())?;
        let found = format.map_or_else(|| Format::of_file_named(copy.path(), name), Ok)?;
        // One JSON array holds any number of rows on a line.
        if found.is_text() && !(found == Format::JsonLines && Format::is_json_array(copy.path())?) {
            Error::check_limit("the length of a line", line_len, MAX_TEXT_ROW_BYTES)
                .map_err(|error| error.in_file(name))?;
        }
        if line_len > MAX_TEXT_ROW_BYTES {
            io::copy(&mut content, copy.as_file_mut())?;
        }
        Self::new(name.to_owned(), Some(copy.into_temp_path()), format)
    }
}

/// Copies up to the end, or until a line is too long, so that an endless one does not fill the disk. Returns the length
/// of the last line.
fn copy_while_lines_end(content: &mut dyn Read, out: &mut File) -> io::Result<usize> {
    const STEP: usize = 1 << 20;
    let (mut bytes, mut line_len) = (Vec::with_capacity(STEP), 0);
    loop {
        bytes.clear();
        content.take(STEP as u64).read_to_end(&mut bytes)?;
        out.write_all(&bytes)?;
        let since_end = bytes.iter().rev().position(|byte| matches!(byte, b'\n' | b'\r'));
        line_len = since_end.unwrap_or(line_len + bytes.len());
        if bytes.len() < STEP || line_len > MAX_TEXT_ROW_BYTES {
            return Ok(line_len);
        }
    }
}

/// `store` is where the table goes, which is no part of a folder that it lies in.
pub(super) fn list(inputs: &[Input], store: Option<&Path>, options: &ImportOptions) -> Result<Vec<InputFile>> {
    if inputs.is_empty() {
        return Err(Error::invalid("there is no input to read"));
    }
    let mut files = Vec::new();
    for input in inputs {
        match input {
            Input::Stdin => {
                files.push(InputFile::copy_of("standard input".as_ref(), io::stdin().lock(), options.format)?)
            }
            Input::Path(url) if is_url(url) => {
                files.extend(at_url(url, store, options).map_err(|error| error.in_file(url))?)
            }
            Input::Path(path) => files.extend(at_path(path, store, options).map_err(|error| error.in_file(path))?),
        }
    }
    Ok(files)
}

fn at_path(path: &Path, store: Option<&Path>, options: &ImportOptions) -> Result<Vec<InputFile>> {
    let kind = fs::metadata(path)?.file_type();
    let files = if kind.is_dir() {
        in_folder(path, store, options)?
    } else if kind.is_file() {
        vec![InputFile::new(path.to_owned(), None, options.format)?]
    } else {
        vec![InputFile::copy_of(path, File::open(path)?, options.format)?]
    };
    with_partitions(files, if kind.is_dir() { path } else { path.parent().unwrap_or(path) })
}

/// A URL is that of a folder if it ends in a slash, or if it names no object and others lie under it.
fn at_url(url: &Path, store: Option<&Path>, options: &ImportOptions) -> Result<Vec<InputFile>> {
    let (mut absent, name) = (Error::invalid("no object lies under this URL"), without_secrets(url));
    if !name.to_string_lossy().ends_with('/') {
        match InputFile::at_url(url, options.format, options) {
            Err(error) if matches!(&error, Error::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound) => {
                absent = error
            }
            file => return with_partitions(vec![file?], name.parent().unwrap_or(&name)),
        }
    }
    let mut urls = objects_under(url, &options.store.storage)?;
    urls.retain(|url| Some(&**url) != store);
    if urls.is_empty() {
        return Err(absent);
    }
    let found = try_map(urls.iter(), Effort::Large, &|url| InputFile::at_url(url, None, options))?;
    with_partitions(tables_among(found, options)?, &name)
}

/// As [`walk`]. A web server lists nothing.
#[cfg(feature = "object-store-0_14")]
fn objects_under(url: &Path, storage: &crate::StorageOptions) -> Result<Vec<PathBuf>> {
    let folder = crate::objects::Object::at(url, storage)?;
    let listed = if folder.is_on_web() { Vec::new() } else { folder.list_folder()? };
    let names: std::collections::HashSet<&str> = listed.iter().map(|(name, _)| &**name).collect();
    // The store `NAME` keeps its objects under `NAME.data/`.
    let is_of_a_store = |name: &str| name.match_indices(".data/").any(|(end, _)| names.contains(&name[..end]));
    let mut found = Vec::new();
    for (name, object) in listed.iter().filter(|(name, _)| !is_of_a_store(name)) {
        let is_listed = |is_listed: bool, part: &str| Ok::<_, Error>(is_listed && is_data(part.as_bytes())?);
        if name.split('/').try_fold(true, is_listed)? {
            let order = Vec::from_iter(name.split('/').map(|part| (natural_key(part.as_bytes()), part.to_owned())));
            found.push((order, PathBuf::from(object.to_string())));
        }
    }
    found.sort();
    Ok(found.into_iter().map(|(_, url)| url).collect())
}

#[cfg(not(feature = "object-store-0_14"))]
fn objects_under(url: &Path, _: &crate::StorageOptions) -> Result<Vec<PathBuf>> {
    Err(crate::objects::lacking_feature(url))
}

fn with_partitions(mut files: Vec<InputFile>, root: &Path) -> Result<Vec<InputFile>> {
    for file in &mut files {
        file.partitions = partitions::of_file(root, &file.name)?;
    }
    Ok(files)
}

fn in_folder(folder: &Path, store: Option<&Path>, options: &ImportOptions) -> Result<Vec<InputFile>> {
    if options.format.is_none() && Format::is_model_folder(folder) {
        return Err(Format::Safetensors.refusal());
    }
    let mut paths = Vec::new();
    walk(folder, 0, &mut paths)?;
    if let Some(store) = store.and_then(|store| fs::canonicalize(store).ok()) {
        paths.retain(|path| !fs::canonicalize(path).is_ok_and(|path| path == store));
    }
    tables_among(paths.into_iter().map(|path| InputFile::new(path, None, None)).collect::<Result<_>>()?, options)
}

/// The files of a folder that are parts of its table.
fn tables_among(found: Vec<InputFile>, options: &ImportOptions) -> Result<Vec<InputFile>> {
    // Any text passes for CSV, and a `.json` file beside tables tends to describe them rather than be one.
    let is_unsure = |file: &InputFile| {
        let is_json = file.name.extension().is_some_and(|extension| extension == "json");
        file.format.is_text() && (is_json || Format::from_extension(&file.name).is_none())
    };
    let has_sure_tables = found.iter().any(|file| !file.format.is_tensor() && !is_unsure(file));
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    for file in found {
        let is_wanted = match options.format {
            Some(format) => file.format == format || (format.is_text() && is_unsure(&file)),
            None if is_unsure(&file) => file.format == Format::JsonLines && !has_sure_tables,
            None => !file.format.is_tensor(),
        };
        if is_wanted {
            files.push(InputFile { format: options.format.unwrap_or(file.format), ..file });
        } else {
            skipped.push(file.name);
        }
    }
    if files.is_empty() {
        return Err(Error::invalid("the folder holds no table files; --format says how to read files of other names"));
    }
    if let Some(first) = skipped.first() {
        let more = if skipped.len() > 1 { format!(" and {} more", skipped.len() - 1) } else { String::new() };
        options.notify(Event::Notice(&format!("skipped {}{more}: not part of a table", first.display())))?;
    }
    Ok(files)
}

/// Lists the files in order.
fn walk(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    Error::check_limit("the depth of folders", depth, MAX_FOLDER_DEPTH)?;
    let mut entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|name| (natural_key(name.as_encoded_bytes()), name.clone()));
    for name in entries {
        let path = folder.join(&name);
        if !is_data(name.as_encoded_bytes())? {
            continue;
        }
        let kind = fs::metadata(&path).map_err(|error| Error::from(error).in_file(&path))?.file_type();
        if kind.is_dir() {
            walk(&path, depth + 1, found).map_err(|error| error.in_file(&path))?;
        } else if kind.is_file() {
            found.push(path);
        }
    }
    Ok(())
}

/// Names that start with `.` or `_` are, by convention, a writer's own bookkeeping.
fn is_data(name: &[u8]) -> Result<bool> {
    if name == b"_delta_log" || name == b".hoodie" || name.ends_with(b".metadata.json") {
        let message = "this is a Delta, Hudi or Iceberg table, whose files may hold deleted rows; export it first";
        return Err(Error::unsupported(message));
    }
    Ok(!(name.starts_with(b".") || (name.starts_with(b"_") && !name.contains(&b'='))))
}

/// Orders runs of digits by their value, so that `part.2` comes before `part.10`.
fn natural_key(name: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let key = |run: &[u8]| {
        let zeros = run.iter().take_while(|byte| **byte == b'0').count();
        (if run[0].is_ascii_digit() { run.len() - zeros } else { usize::MAX }, run[zeros..].to_vec())
    };
    name.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(key).collect()
}
