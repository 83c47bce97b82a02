//! `newchunk import`.

mod of_tensors;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::flags::{self, Coding, Reading};
use super::{Console, Failure, Outcome, tensor};
use crate::interop::{self, Format, ImportMode, ImportOptions};
use crate::terminal::{count, counted, size};
use crate::urls::shown;
use crate::{Duplicates, Error, Preset, StoreOptions, When};

const EXAMPLES: &str = "\
Examples:
  newchunk import weather.csv weather.nck
  newchunk import weather.csv sorted.nck --preset small --sort-by station,time
  newchunk import weather.csv weather.nck --upsert-on station,time
  newchunk import weather.csv keyed.nck --key station,time --upsert --duplicates last --evolve
  newchunk import - typed.nck --type station=categorical < weather.csv";

/// Make a store from files, or add their rows to one
///
/// Reads CSV, TSV, JSON Lines or a JSON array (plain, .gz or .zst), Parquet, Arrow IPC and other stores as a table, and .npy, .npz and
/// .safetensors as tensors. All the inputs go in as one commit, or none of them does.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("upserting").args(["upsert", "upsert_on"]))]
pub(super) struct Args {
    /// Files, folders or URLs; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// The store to write, by custom a .nck file
    pub store: PathBuf,
    /// How to compress [default: fast, or what the store has]
    #[arg(long, value_parser = flags::preset())]
    pub preset: Option<Preset>,
    #[command(flatten)]
    pub coding: Coding,
    /// Sort the rows by these columns, such as "day,price desc"; this often makes the store smaller and filters quicker
    #[arg(long, value_name = "A,B")]
    pub sort_by: Vec<String>,
    /// The columns of the table's key, in which no two rows may agree
    #[arg(long, value_name = "A,B")]
    pub key: Vec<String>,
    /// Add the rows to the store, which is created if there is none; columns match by name
    #[arg(long, group = "mode")]
    pub append: bool,
    /// As --append, but update the rows that agree in the table's key
    #[arg(long, group = "mode")]
    pub upsert: bool,
    /// As --append, but update the rows that agree in these columns
    #[arg(long, value_name = "A,B", group = "mode")]
    pub upsert_on: Vec<String>,
    /// Which rows an upsert takes: matched only updates, and new only inserts [default: both]
    #[arg(long, requires = "upserting", value_parser = PossibleValuesParser::new(["both", "matched", "new"]).try_map(|word| word.parse::<When>()))]
    when: Option<When>,
    /// Which of the input's rows with one key an upsert takes [default: error]
    #[arg(long, requires = "upserting", value_parser = PossibleValuesParser::new(["error", "first", "last"]).try_map(|word| word.parse::<Duplicates>()))]
    duplicates: Option<Duplicates>,
    /// Add the columns that the store lacks, and widen types where no value is lost
    #[arg(long)]
    pub evolve: bool,
    /// Replace the store if it exists; with --table, only that table
    #[arg(short, long, group = "mode")]
    pub force: bool,
    /// The name for a .npy array, or the one tensor to take from another file; several inputs are then joined
    #[arg(long, value_name = "NAME")]
    pub tensor: Option<String>,
    /// The shape of a new tensor's tiles [default: about 65,536 elements]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub tile_shape: Vec<u64>,
    /// With --append: add tensors to a store that has only tables so far
    #[arg(long, requires = "append")]
    pub beside_tables: bool,
    #[command(flatten)]
    pub reading: Reading,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    // Without this, `import *.csv --force` would replace the last input.
    let is_other_format = Format::from_extension(&args.store).is_some_and(|format| format != Format::Store);
    if is_other_format || flags::is_dash(&args.store) {
        let last = shown(&args.store);
        return Err(Failure::usage(format_args!(
            "the last argument must be the store to write, such as out.nck, not {last}"
        )));
    }
    if args.inputs.iter().any(|input| of_tensors::is_tensor_input(input, args.reading.format, console)) {
        return of_tensors::run(args, console);
    }
    if args.tensor.is_some() || !args.tile_shape.is_empty() {
        return Err(Failure::usage("--tensor and --tile-shape are for tensors, and no input holds any"));
    }
    let upserts = args.upsert || !args.upsert_on.is_empty();
    let adds_rows = (args.append || upserts) && console.exists(&args.store);
    if adds_rows && !args.coding.column_preset.is_empty() {
        return Err(Failure::usage("--column-preset is for a new store; `newchunk compact` changes one that exists"));
    }
    if adds_rows && let Ok(store) = console.store_options().open(&args.store) {
        tensor::refuse_if_tensors(&store.snapshot(), "adding rows")?;
    }
    let mode = match (args.append, args.force) {
        _ if upserts => ImportMode::Upsert(flags::names(&args.upsert_on)),
        (true, _) => ImportMode::Append,
        (_, true) => ImportMode::Overwrite,
        _ => ImportMode::Create,
    };
    let progress = console.progress("Importing");
    let mut store = args.preset.into_iter().fold(progress.store_options(), StoreOptions::preset);
    store = args.coding.references.into_iter().fold(store, StoreOptions::references);
    for (column, preset) in &args.coding.column_preset {
        store = store.column_preset(column, *preset);
    }
    let options = ImportOptions {
        format: args.reading.format,
        mode,
        key: flags::names(&args.key),
        evolve: args.evolve,
        when: args.when.unwrap_or_default(),
        duplicates: args.duplicates.unwrap_or_default(),
        store,
        sort_by: flags::names(&args.sort_by),
        text: args.reading.text_options(),
        observer: Some(progress.observer()),
    };
    let inputs: Vec<_> = args.inputs.iter().map(flags::input).collect();
    let done = interop::import_counting(&inputs, &args.store, &options).map_err(|error| match &error {
        Error::UnknownColumn { name, .. } if !is_named_by_a_flag(name, &options) => {
            let advice = if may_guess_a_header(args, &options) {
                " (if the first row of a CSV file is data, use --no-header)"
            } else {
                ""
            };
            Failure::Fault(format!(
                "the input has a column that {} lacks: {error}{advice}; --evolve adds it",
                shown(&args.store)
            ))
        }
        Error::Lossy { place, .. } if adds_rows && place.column().is_some() => Failure::Fault(format!(
            "{error}; `newchunk column {} cast COLUMN TYPE`{} widens it",
            shown(&args.store),
            if args.evolve { "" } else { " or --evolve" }
        )),
        Error::AlreadyExists { .. } | Error::TableExists { .. } => {
            Failure::usage(format_args!("{error}; --append adds to it, and --force replaces it"))
        }
        _ => error.into(),
    })?;
    let bytes = size(console.len_of(&args.store)?);
    let counts = if upserts {
        format!(": {} updated, {} inserted", count(done.updated), count(done.inserted))
    } else {
        String::new()
    };
    progress.finish(format_args!(
        "Imported {} into {} ({bytes}){counts}.",
        counted(done.rows, "row"),
        shown(&args.store)
    ));
    Ok(())
}

fn may_guess_a_header(args: &Args, options: &ImportOptions) -> bool {
    let mut formats = args.inputs.iter().map(|input| options.format.or_else(|| Format::from_extension(input)));
    options.text.header.is_none() && formats.any(|format| matches!(format, None | Some(Format::Csv | Format::Tsv)))
}

fn is_named_by_a_flag(column: &String, options: &ImportOptions) -> bool {
    matches!(&options.mode, ImportMode::Upsert(keys) if keys.contains(column))
        || options.key.contains(column)
        || options
            .sort_by
            .iter()
            .any(|key| key == column || key.rsplit_once(' ').is_some_and(|(name, _)| name == column))
        || options.store.column_presets.iter().any(|(name, _)| name == column)
        || options.text.types.iter().any(|(name, _)| name == column)
}
