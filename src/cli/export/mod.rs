//! `newchunk export`.

mod of_tensors;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::select::Select;
use super::{Console, Failure, Outcome, flags, tensor};
use crate::Error;
use crate::interop::{self, Compression, ExportOptions, Format, Output, TextWriteOptions};
use crate::terminal::counted;
use crate::urls::shown;

const EXAMPLES: &str = "\
Examples:
  newchunk export weather.nck weather.parquet
  newchunk export weather.nck hot.csv --columns time,temp --where \"temp > 30\"
  newchunk export weather.nck - --format jsonl --rows 7,3,7";

/// Write a store, or a part of it, in another format
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to read
    pub store: PathBuf,
    /// The file to write; - is standard output
    pub output: PathBuf,
    /// The format to write [default: from the extension, or csv on standard output]
    #[arg(long, value_parser = flags::format())]
    pub format: Option<Format>,
    /// none, snappy, gzip, brotli, lz4 or zstd [default: zstd for Parquet; gzip or zstd for text that ends in .gz or .zst]
    #[arg(long, value_name = "NAME")]
    compression: Option<Compression>,
    /// For Parquet: write nanosecond timestamps as microseconds, which Spark can read; a finer value is an error
    #[arg(long)]
    microseconds: bool,
    /// Replace the file if it exists
    #[arg(short, long)]
    pub force: bool,
    #[command(flatten)]
    pub select: Select,
    #[command(flatten)]
    text: TextFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "CSV and TSV")]
struct TextFlags {
    /// The separator: one character, or tab, space, comma, semicolon or bar
    #[arg(long, value_name = "CHAR", value_parser = flags::delimiter)]
    delimiter: Option<char>,
    /// Leave out the names of the columns
    #[arg(long)]
    no_header: bool,
    /// Keep text that starts like a formula as text in a spreadsheet
    #[arg(long)]
    for_spreadsheet: bool,
}

impl Args {
    /// The format that is asked for, by flag or by extension.
    pub fn format(&self) -> Outcome<Format> {
        if !flags::is_dash(&self.output) {
            return self.format.or_else(|| Format::from_extension(&self.output)).ok_or_else(|| {
                let output = shown(&self.output);
                Failure::usage(format_args!(
                    "{output}: the extension names no format; use one such as .csv or .parquet, or --format"
                ))
            });
        }
        match self.format.unwrap_or(Format::Csv) {
            text @ (Format::Csv | Format::Tsv | Format::JsonLines) => Ok(text),
            binary if io::stdout().is_terminal() => {
                Err(Failure::usage(format_args!("{binary} is not text; send it to a file or a pipe, not a terminal")))
            }
            binary => Ok(binary),
        }
    }
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    flags::refuse_if_same_file(&args.store, &args.output)?;
    let format = args.format()?;
    if args.microseconds && format != Format::Parquet {
        return Err(Failure::usage(format_args!("--microseconds is for Parquet, not {format}")));
    }
    let snapshot = args.select.at.open(console.store_options(), &args.store)?;
    if format.is_tensor() || tensor::is_selected(&snapshot, &args.select) {
        if args.compression.is_some_and(|compression| compression != Compression::None) {
            return Err(Failure::usage("--compression is for tables; tensors are exported without any"));
        }
        return of_tensors::run(&snapshot, format, args, console);
    }
    let scan = args.select.scan(&snapshot)?;
    let TextFlags { delimiter, no_header, for_spreadsheet } = args.text;
    let mut options = ExportOptions {
        format: Some(format),
        compression: args.compression,
        overwrite: args.force,
        microseconds: args.microseconds,
        text: TextWriteOptions { delimiter, no_header, for_spreadsheet },
        storage: console.storage().clone(),
        observer: None,
    };
    if flags::is_dash(&args.output) {
        // A bar would be drawn across the data, or across the output of the next program in the pipe.
        interop::export(scan, &Output::Stdout, &options).map_err(failure)?;
        return Ok(());
    }
    let progress = console.progress("Exporting");
    options.observer = Some(progress.observer());
    let rows = interop::export(scan, &Output::Path(args.output.clone()), &options).map_err(failure)?;
    progress.finish(format_args!("Exported {} to {}.", counted(rows, "row"), shown(&args.output)));
    Ok(())
}

/// A format that does not go with the other arguments is a wrong call. One that cannot hold a column is not.
fn failure(error: Error) -> Failure {
    match error {
        Error::Unsupported { .. } | Error::Invalid { .. } if error.place().column().is_none() => Failure::usage(error),
        _ => error.into(),
    }
}
