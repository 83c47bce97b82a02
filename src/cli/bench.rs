//! `newchunk bench`.

use std::io::Write;
use std::path::PathBuf;

use super::flags::{self, Reading};
use super::{Console, Failure, Outcome};
use crate::Registry;
use crate::bench::{self, BenchOptions};
use crate::interop::output::AtomicFile;

const EXAMPLES: &str = "\
Examples:
  newchunk bench weather.csv
  newchunk bench weather.csv --summary --html report.html
  newchunk bench weather.csv --all-codecs --without delta --json";

/// Measure the size and speed of both presets on your files, beside memcpy, zstd and Parquet
///
/// Every value is decoded and compared, and the command fails if one bit differs. All timing is on one thread.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// Tables or tensor files, each measured by itself; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Also force each codec in turn, to show the losers too
    #[arg(long)]
    all_codecs: bool,
    /// Also measure Parquet at zstd 19 with its delta and split encodings, which is slow
    #[arg(long)]
    strong_rivals: bool,
    /// Leave a codec out; may be repeated
    #[arg(long, value_name = "CODEC", value_delimiter = ',')]
    without: Vec<String>,
    /// Print only a line for each input, and the geometric means
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write a self-contained web page with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Replace the page if it exists
    #[arg(short, long, requires = "html")]
    force: bool,
    #[command(flatten)]
    reading: Reading,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    if let Some(page) = &args.html {
        args.inputs.iter().try_for_each(|input| flags::refuse_if_same_file(input, page))?;
    }
    let registry = registry_without(console.registry(), &args.without)?;
    let progress = console.progress("Measuring");
    let options = BenchOptions {
        registry,
        all_codecs: args.all_codecs,
        strong_rivals: args.strong_rivals,
        format: args.reading.format,
        text: args.reading.text_options(),
        storage: console.storage().clone(),
        observer: Some(progress.observer()),
    };
    // Opened first, so that a page that cannot be written does not cost a whole run.
    let page = args.html.as_ref().map(|path| AtomicFile::create(path, args.force, console.storage())).transpose()?;
    let report = bench::run(&args.inputs.iter().map(flags::input).collect::<Vec<_>>(), &options)?;
    progress.clear();

    if let Some(mut page) = page {
        page.write_all(report.to_html().as_bytes())?;
        page.commit()?;
    }
    if args.json {
        console.print(report.to_json())
    } else if args.summary {
        console.print(report.summary())
    } else {
        console.print(report)
    }
}

fn registry_without(all: &Registry, codecs: &[String]) -> Outcome<Registry> {
    codecs.iter().try_fold(all.clone(), |registry, codec| registry.without(codec)).map_err(|error| {
        let known = all.names().collect::<Vec<_>>().join(", ");
        Failure::usage(format_args!("{error}; the codecs are {known}"))
    })
}
