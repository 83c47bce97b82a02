//! Measures size and speed on the caller's data, with the caller's codecs.
//!
//! Every column is compressed under both presets, decoded, and compared bit for bit. memcpy, zstd and Parquet are
//! measured on the same values in the same run. All timing is on one thread, in memory, of each column by itself.
//! Each table is then compressed whole, to show what coding its columns against each other saves.
//!
//! ```
//! use newchunk::bench::{self, BenchOptions};
//! use newchunk::{Column, Frame, Registry};
//!
//! let squares: Vec<i64> = (0..5_000).map(|n| n * n).collect();
//! let frame = Frame::new(vec![Column::from_slice("square", &squares)?])?;
//!
//! let mut options = BenchOptions::default();
//! options.registry = Registry::default().without("sequence")?;
//! println!("{}", bench::run_frame("squares", &frame, &options)?);
//! # Ok::<(), newchunk::Error>(())
//! ```

mod baselines;
mod chart;
mod chunks;
pub(crate) mod dependences;
mod html;
mod json;
mod leaf;
mod points;
mod references;
mod report;
mod source;
mod text;
mod timing;

pub use report::Report;

use self::leaf::Leaf;
use self::report::{ColumnReport, Measure, Method, TableReport};
use self::source::Source;
use crate::interop::{Event, Format, Input, Observer, TextOptions};
use crate::{CompressOptions, Error, Frame, Preset, Registry, Result};

/// What to measure, and how to read the inputs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct BenchOptions {
    /// The codecs from which the presets choose.
    pub registry: Registry,
    /// Also measures each codec forced at the root of the tree, so that the losers show too.
    pub all_codecs: bool,
    /// Also measures Parquet at zstd level 19, with whichever is smaller of its default encodings and its delta and split
    /// encodings. That takes several times as long.
    pub strong_rivals: bool,
    /// The format of the inputs. By default it follows from their content or extension.
    pub format: Option<Format>,
    /// How to read CSV, TSV and JSON Lines.
    pub text: TextOptions,
    /// How to reach inputs that are URLs.
    pub storage: crate::StorageOptions,
    /// Hears of progress and of what was inferred, and can stop the run.
    pub observer: Option<Observer>,
}

impl BenchOptions {
    fn under(&self, preset: Preset) -> CompressOptions {
        CompressOptions::new(preset).with_registry(self.registry.clone())
    }
}

/// Measures each input, a table or a file of tensors, holding one at a time in memory.
///
/// If a value does not come back with the same bits, the error is [`Error::Corrupt`].
pub fn run(inputs: &[Input], options: &BenchOptions) -> Result<Report> {
    if inputs.is_empty() {
        return Err(Error::invalid("there is no input to measure"));
    }
    let measure = |(number, input): (usize, &Input)| {
        let source = Source::read(input, options)?;
        measure_source(&source, options, &|share| (number as f64 + share) / inputs.len() as f64)
    };
    Ok(Report { tables: inputs.iter().enumerate().map(measure).collect::<Result<_>>()? })
}

/// As [`run`], for a table that is in memory already.
pub fn run_frame(name: &str, frame: &Frame, options: &BenchOptions) -> Result<Report> {
    Ok(Report { tables: vec![measure_source(&Source::of_frame(name, frame), options, &|share| share)?] })
}

/// `overall` turns the share of this source that is done into the share of the run.
fn measure_source(source: &Source, options: &BenchOptions, overall: &dyn Fn(f64) -> f64) -> Result<TableReport> {
    let mut copy_8_kib_nanos = baselines::copy_8_kib()?;
    let mut columns = Vec::new();
    for (done, part) in source.parts.iter().enumerate() {
        if let Some(observer) = &options.observer {
            let fraction = Some(overall(done as f64 / source.parts.len() as f64));
            observer.notify(Event::Progress { rows: source.rows().unwrap_or(0), fraction })?;
        }
        for leaf in part.leaves()?.iter().filter(|leaf| leaf.len() > 0) {
            columns
                .push(measure_leaf(leaf, options).map_err(|error| error.in_column(&leaf.name).in_file(&source.name))?);
        }
    }
    if columns.is_empty() {
        return Err(Error::invalid("there are no values to measure").in_file(&source.name));
    }
    copy_8_kib_nanos = copy_8_kib_nanos.min(baselines::copy_8_kib()?);
    let mut together = Vec::new();
    if let Some(frame) = &source.frame {
        for preset in [Preset::Fast, Preset::Small] {
            together
                .push(references::measure(frame, &options.under(preset)).map_err(|error| error.in_file(&source.name))?);
        }
    }
    Ok(TableReport { name: source.name.clone(), rows: source.rows(), copy_8_kib_nanos, columns, together })
}

fn measure_leaf(leaf: &Leaf, options: &BenchOptions) -> Result<ColumnReport> {
    let under = |preset| options.under(preset);
    let measure = |method| match method {
        Method::Fast => chunks::measure(leaf, &under(Preset::Fast), "the preset fast"),
        Method::Small => chunks::measure(leaf, &under(Preset::Small), "the preset small"),
        Method::Memcpy => baselines::memcpy(leaf),
        Method::Zstd => baselines::zstd(leaf),
        Method::ParquetSnappy => baselines::parquet_snappy(leaf),
        Method::ParquetZstd => baselines::parquet_zstd(leaf),
        Method::ParquetStrong => baselines::parquet_strong(leaf),
    };
    let force = |codec: &str| -> Result<Option<Measure>> {
        match chunks::measure(leaf, &under(Preset::Fast).with_codec(codec), &format!("the codec {codec}")) {
            Err(Error::CodecDeclined { .. }) => Ok(None),
            measured => measured.map(Some),
        }
    };
    let codecs = options.registry.names().filter(|_| options.all_codecs);
    Ok(ColumnReport {
        name: leaf.name.clone(),
        dtype: leaf.dtype.to_string(),
        is_numeric: leaf.is_numeric(),
        measures: Method::ALL
            .into_iter()
            .filter(|&method| method != Method::ParquetStrong || options.strong_rivals)
            .map(measure)
            .collect::<Result<_>>()?,
        forced: codecs.map(|codec| Ok((codec.to_owned(), force(codec)?))).collect::<Result<_>>()?,
    })
}
