//! Tables from scans into files.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::arrow::{Target, ToArrow, without_numbered_index};
use super::output::{AtomicFile, refuse_source};
use super::{Compression, Event, Format, Observer, ipc};
use crate::chunk::References;
use crate::frame::Scan;
use crate::{Error, Result, StorageOptions, StoreOptions};

/// Where a table is written.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// A file or a URL, which appears only once it is whole.
    Path(PathBuf),
    /// Standard output.
    Stdout,
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self::Path(path.as_ref().to_owned())
    }
}

/// Options for [`export`]. Start from the default and set what you need.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// By default the format follows from the file's name, and standard output gets CSV.
    pub format: Option<Format>,
    /// By default Parquet gets zstd, text gets what a last `.gz` or `.zst` says, and Arrow IPC gets none.
    pub compression: Option<Compression>,
    /// Whether an existing file may be replaced.
    pub overwrite: bool,
    /// Writes timestamps of nanoseconds to Parquet as microseconds, which Spark can read. A finer value is an error.
    pub microseconds: bool,
    /// How CSV is written.
    #[cfg(feature = "text-files")]
    pub text: super::TextWriteOptions,
    /// How to reach an output that is a URL.
    pub storage: StorageOptions,
    /// Gets progress, and can stop the work.
    pub observer: Option<Observer>,
}

/// Writes the rows of a scan, in bounded memory, and returns how many there were.
///
/// The output cannot be a store that the scan reads from, even with `overwrite`.
pub fn export(scan: Scan, output: &Output, options: &ExportOptions) -> Result<u64> {
    let (source, path) = (scan.source().clone(), if let Output::Path(path) = output { Some(&**path) } else { None });
    let stores: BTreeSet<&Path> = (0..source.schema().len()).filter_map(|column| source.file_of(column)).collect();
    stores.into_iter().try_for_each(|store| refuse_source(store, path))?;
    match output {
        Output::Path(path) => to_file(scan, path, options).map_err(|error| error.in_file(path)),
        Output::Stdout => {
            let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
            let rows = write(scan, &mut out, options.format.unwrap_or(Format::Csv), options)?;
            Ok(out.flush().map(|()| rows)?)
        }
    }
}

fn to_file(scan: Scan, path: &Path, options: &ExportOptions) -> Result<u64> {
    let format = options.format.or_else(|| Format::from_extension(path)).ok_or_else(|| {
        Error::invalid(
            "the name says nothing of the format; end it in .parquet, .arrow, .csv, .tsv or .jsonl, or give the format",
        )
    })?;
    if format == Format::Store {
        return to_store(scan, path, options);
    }
    let named = Compression::from_extension(path).filter(|_| format.is_text());
    let options = ExportOptions { compression: options.compression.or(named), ..options.clone() };
    let mut file = AtomicFile::create(path, options.overwrite, &options.storage)?;
    let rows = write(scan, &mut file, format, &options)?;
    file.commit().map(|()| rows)
}

fn to_store(scan: Scan, path: &Path, options: &ExportOptions) -> Result<u64> {
    if let Some(compression) = options.compression.filter(|compression| *compression != Compression::None) {
        return Err(compression.refusal(Format::Store, "none, since a store has its own"));
    }
    let mut progress = ExportProgress::new(&scan, options);
    let compression = scan.source().options();
    let store = StoreOptions::new().overwrite(options.overwrite).preset(compression.preset());
    let store = store.storage(options.storage.clone()).references(compression.references() != References::Never);
    let schema = if scan.has_unmoved_rows() { scan.schema()? } else { without_numbered_index(scan.schema()?) };
    store.registry(compression.registry().clone()).create_with(path, schema, |transaction| {
        scan.into_iter().try_for_each(|frame| {
            let frame = frame?;
            transaction.append(&frame)?;
            progress.advance(frame.len())
        })
    })?;
    Ok(progress.rows)
}

fn write(scan: Scan, out: &mut (dyn Write + Send), format: Format, options: &ExportOptions) -> Result<u64> {
    let target = match format {
        Format::ArrowFile | Format::ArrowStream => Target::Exact,
        #[cfg(feature = "parquet")]
        Format::Parquet => Target::Parquet,
        #[cfg(feature = "text-files")]
        Format::Csv | Format::Tsv | Format::JsonLines => return write_text(&scan, out, format, options),
        Format::Store => return Err(Error::unsupported("a store can be written only to a file")),
        other => return Err(other.refusal()),
    };
    let mut progress = ExportProgress::new(&scan, options);
    let arrow = ToArrow::for_target(scan, target)?;
    let mut batches = arrow.batches()?.map(|batch| {
        let batch = batch?;
        progress.advance(batch.num_rows() as u64).map(|()| batch)
    });
    match target {
        Target::Exact | Target::Views | Target::Engine { .. } => {
            ipc::write(out, format, options.compression, arrow.schema(), &mut batches)?
        }
        #[cfg(feature = "parquet")]
        Target::Parquet => {
            super::parquet::write(out, options.compression, options.microseconds, arrow.schema(), &mut batches)?
        }
    }
    Ok(progress.rows)
}

#[cfg(feature = "text-files")]
fn write_text(scan: &Scan, out: &mut (dyn Write + Send), format: Format, options: &ExportOptions) -> Result<u64> {
    use super::text::{Syntax, TextWriter};
    let syntax = Syntax::of(format).ok_or_else(|| format.refusal())?;
    let (schema, mut progress) = (scan.schema()?, ExportProgress::new(scan, options));
    let mut batches = scan.batches(|cells| cells.read())?;
    let mut write = |out: &mut (dyn Write + Send)| {
        let mut writer = TextWriter::new(Box::new(out), syntax, &schema, &options.text)?;
        for batch in &mut batches {
            let batch = batch?;
            progress.advance(batch.len as u64)?;
            writer.write(&batch.columns, batch.len)?;
        }
        writer.finish()
    };
    match options.compression {
        None | Some(Compression::None) => write(out)?,
        Some(Compression::Gzip) => {
            let mut gzip = flate2::write::GzEncoder::new(out, flate2::Compression::default());
            write(&mut gzip)?;
            gzip.try_finish()?;
        }
        Some(Compression::Zstd) => {
            let mut zstd = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            write(&mut zstd)?;
            zstd.do_finish()?;
        }
        Some(other) => return Err(other.refusal(format, "none, gzip or zstd")),
    }
    Ok(progress.rows)
}

struct ExportProgress<'a> {
    observer: Option<&'a Observer>,
    rows: u64,
    total: Option<u64>,
}

impl<'a> ExportProgress<'a> {
    fn new(scan: &Scan, options: &'a ExportOptions) -> Self {
        Self { observer: options.observer.as_ref(), rows: 0, total: scan.known_len() }
    }

    fn advance(&mut self, rows: u64) -> Result<()> {
        self.rows += rows;
        let fraction = self.total.map(|total| self.rows as f64 / total.max(1) as f64);
        self.observer.map_or(Ok(()), |observer| observer.notify(Event::Progress { rows: self.rows, fraction }))
    }
}
