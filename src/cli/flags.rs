//! Flags that several commands share.

use std::fmt::Display;
use std::path::Path;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::console::Progress;
use super::{Failure, Outcome};
use crate::interop::output::refuse_source;
use crate::interop::{DateOrder, Format, Input, Quoting, TextOptions};
use crate::{DType, Preset, Snapshot, StorageOptions, StoreOptions, Transaction, Version};

/// How to read input files.
#[derive(clap::Args)]
pub(super) struct Reading {
    /// The format of the input [default: from its content or extension]
    #[arg(long, value_parser = format())]
    pub format: Option<Format>,
    #[command(flatten)]
    text: TextFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Text input (each overrides a guess)")]
struct TextFlags {
    /// The separator: one character, or tab, space, comma, semicolon or bar
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// How fields are quoted: double, single, backslash or none
    #[arg(long, value_name = "STYLE")]
    quoting: Option<Quoting>,
    /// The encoding, such as utf-8, utf-16le or windows-1252
    #[arg(long, value_name = "LABEL", value_parser = TextOptions::encoding_label)]
    encoding: Option<String>,
    /// The first row holds the names of the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row holds data
    #[arg(long)]
    no_header: bool,
    /// The number of lines above the table
    #[arg(long, value_name = "N")]
    skip_lines: Option<u64>,
    /// Skip every line that begins with this character
    #[arg(long, value_name = "CHAR")]
    comment: Option<char>,
    /// The mark before a fraction: . or ,
    #[arg(long, value_name = "CHAR", value_parser = decimal_mark)]
    decimal_mark: Option<char>,
    /// The order of the parts of a date: dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// A spelling of a missing value, in place of the usual ones; may be repeated
    #[arg(long, value_name = "TEXT", allow_negative_numbers = true)]
    na: Option<Vec<String>>,
    /// The type of a column or of a key=value folder, such as zip=utf8 or "price=decimal128(9, 2)"; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = column_type)]
    types: Vec<(String, DType)>,
    /// Remove the blanks around unquoted text
    #[arg(long, conflicts_with = "no_trim")]
    trim: bool,
    /// Keep the blanks around text
    #[arg(long)]
    no_trim: bool,
    /// Read a row of nothing but separators as a row of missing values
    #[arg(long, conflicts_with = "skip_empty_rows")]
    keep_empty_rows: bool,
    /// Leave empty rows out
    #[arg(long)]
    skip_empty_rows: bool,
    /// Take fields that are absent from the end of a row as missing
    #[arg(long)]
    fill_short_rows: bool,
    /// Skip and count the rows that cannot be read, instead of failing
    #[arg(long)]
    skip_bad_rows: bool,
}

impl Reading {
    pub fn text_options(&self) -> TextOptions {
        let flags = &self.text;
        let either = |yes: bool, no: bool| (yes || no).then_some(yes);
        TextOptions {
            delimiter: flags.delimiter,
            quoting: flags.quoting,
            encoding: flags.encoding.clone(),
            header: either(flags.header, flags.no_header),
            trim: either(flags.trim, flags.no_trim),
            keep_empty_rows: either(flags.keep_empty_rows, flags.skip_empty_rows),
            skip_lines: flags.skip_lines,
            decimal_mark: flags.decimal_mark,
            date_order: flags.date_order,
            na: flags.na.clone(),
            types: flags.types.clone(),
            fill_short_rows: flags.fill_short_rows,
            skip_bad_rows: flags.skip_bad_rows,
            comment: flags.comment,
            ..TextOptions::default()
        }
    }
}

/// Which version of a store to read.
#[derive(clap::Args)]
pub(super) struct At {
    /// An earlier version: a number from `newchunk log`, or a tag
    #[arg(long)]
    version: Option<Version>,
}

impl At {
    pub fn open(&self, options: StoreOptions, store: &Path) -> Outcome<Snapshot> {
        Ok(self.version.iter().cloned().fold(options, StoreOptions::version).open(store)?.snapshot())
    }
}

/// Clap does not parse these, since it would quote one that is wrong, secret and all.
pub(super) fn storage_options(settings: &[String]) -> Outcome<StorageOptions> {
    let settings = settings.iter().map(|setting| setting.split_once('='));
    settings.collect::<Option<_>>().ok_or_else(|| Failure::usage("write each --storage-option as KEY=VALUE"))
}

/// Whether the argument stands for standard input or output.
pub(super) fn is_dash(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub(super) fn refuse_if_same_file(source: &Path, output: &Path) -> Outcome {
    refuse_source(source, (!is_dash(output)).then_some(output)).map_err(Failure::usage)
}

pub(super) fn input(path: impl AsRef<Path>) -> Input {
    if is_dash(path.as_ref()) { Input::Stdin } else { Input::Path(path.as_ref().to_owned()) }
}

/// How a table's columns are compressed, beyond the preset.
#[derive(clap::Args)]
pub(super) struct Coding {
    /// Give a column a preset of its own, which the store keeps; may be repeated
    #[arg(long, value_name = "COLUMN=PRESET", value_parser = column_preset)]
    pub column_preset: Vec<(String, Preset)>,
    /// Whether columns may be coded against each other, which the store keeps [default: on, or what the store has]
    #[arg(long, value_parser = PossibleValuesParser::new(["on", "off"]).map(|word| word == "on"))]
    pub references: Option<bool>,
}

#[derive(clap::Args)]
pub(super) struct DryRun {
    /// Say what would change, or why it would be refused, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl DryRun {
    /// Commits and says what was `done`, or rolls back and prints what `would` have been.
    pub fn finish(&self, tx: Transaction, progress: &Progress, done: impl Display, would: impl Display) -> Outcome {
        if self.dry_run {
            drop(tx);
            return progress.print(format_args!("{would}\n"));
        }
        tx.commit()?;
        progress.finish(done);
        Ok(())
    }
}

fn column_preset(text: &str) -> Result<(String, Preset), String> {
    let (name, preset) = text.rsplit_once('=').ok_or("write it as COLUMN=fast or COLUMN=small")?;
    Ok((name.to_owned(), preset.parse::<Preset>().map_err(|error| error.to_string())?))
}

pub(super) fn preset() -> impl TypedValueParser<Value = Preset> {
    let fast = PossibleValue::new("fast").help("the quickest scans and point reads");
    let small = PossibleValue::new("small").help("the smallest file");
    PossibleValuesParser::new([fast, small]).try_map(|name| name.parse::<Preset>())
}

pub(super) fn format() -> impl TypedValueParser<Value = Format> {
    let names = ["csv", "tsv", "jsonl", "parquet", "arrow", "arrows", "nck", "npy", "npz", "safetensors"];
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Format>())
}

pub(super) fn delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        "comma" => Ok(','),
        "semicolon" => Ok(';'),
        "bar" => Ok('|'),
        _ => text.parse().ok().filter(char::is_ascii).ok_or("expected one ASCII character, or a name such as tab"),
    }
}

fn decimal_mark(text: &str) -> Result<char, &'static str> {
    text.parse().ok().filter(|mark| matches!(mark, '.' | ',')).ok_or("expected a point or a comma")
}

fn column_type(text: &str) -> Result<(String, DType), String> {
    let (name, dtype) = text.rsplit_once('=').ok_or("expected COLUMN=TYPE")?;
    Ok((name.to_owned(), dtype.parse::<DType>().map_err(|error| error.to_string())?))
}

/// The names in lists such as `a,b`. As in a filter, a name in double quotes may hold commas, and `""` is a quote.
pub(super) fn names(lists: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for list in lists {
        let (mut name, mut is_quoted, mut chars) = (String::new(), false, list.chars().peekable());
        while let Some(c) = chars.next() {
            match c {
                '"' if is_quoted && chars.next_if_eq(&'"').is_some() => name.push('"'),
                '"' if is_quoted || name.is_empty() => is_quoted = !is_quoted,
                ',' if !is_quoted => names.push(std::mem::take(&mut name)),
                _ => name.push(c),
            }
        }
        names.push(name);
    }
    names
}
