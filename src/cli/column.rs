//! `newchunk column`.

use std::path::{Path, PathBuf};

use super::console::Progress;
use super::{Console, Failure, Outcome, flags, set};
use crate::interop::{self, ImportOptions, TextOptions};
use crate::terminal::counted;
use crate::{Column, DType, Field};

const EXAMPLES: &str = "\
Examples:
  newchunk column weather.nck add checked bool --value false
  newchunk column weather.nck rename checked reviewed
  newchunk column weather.nck cast humidity u8
  newchunk column weather.nck drop reviewed

Types: bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, complex64, complex128, decimal128(9, 2), decimal256(50, 2), \
date, time(ms), timestamp(us), timestamp(us, UTC), duration(s), interval, uuid, utf8, binary, fixed_binary(16), \
categorical, list<f32>, fixed_list<f32, 768>, struct<a: i32, b: utf8>, map<utf8, i64>";

/// Add, drop, rename or cast a column, in one durable commit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, subcommand_value_name = "CHANGE", subcommand_help_heading = "Changes")]
#[command(disable_help_subcommand = true)]
pub(super) struct Args {
    /// The store to change
    store: PathBuf,
    #[command(subcommand)]
    change: Change,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Add a column, of NAs unless values are given
    Add {
        /// Its name
        name: String,
        /// Its type
        #[arg(value_name = "TYPE")]
        dtype: DType,
        /// The value of every row
        #[arg(long, allow_negative_numbers = true)]
        value: Option<String>,
        /// A table with a column of this name, and as many rows as the store; - is standard input
        #[arg(long, value_name = "INPUT", conflicts_with = "value")]
        from: Option<PathBuf>,
    },
    /// Remove columns; compaction frees their space
    Drop {
        /// Their names
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
    /// Give a column another name
    Rename {
        /// Its name now
        name: String,
        /// Its name from now on
        new_name: String,
    },
    /// Give a column another type, if every value survives
    Cast {
        /// Its name
        name: String,
        /// Its type from now on
        #[arg(value_name = "TYPE")]
        dtype: DType,
        /// Let a float type take the nearest value that it can hold
        #[arg(long)]
        round_floats: bool,
    },
}

impl Args {
    pub fn input(&self) -> Option<&PathBuf> {
        if let Change::Add { from, .. } = &self.change { from.as_ref() } else { None }
    }
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Changing");
    let store = progress.store_options().open(&args.store)?;
    super::tensor::refuse_if_tensors(&store.snapshot(), "`column`")?;
    let mut tx = store.begin()?;
    let done = match &args.change {
        Change::Add { name, dtype, value, from } => {
            let field = Field::new(name, dtype.clone());
            if let Some(path) = from {
                let values = read_column(path, &field, &progress)?;
                tx.add_column(field, &values)?;
            } else {
                let value = set::parse_value(value.as_deref(), &field).map_err(Failure::usage)?;
                tx.add_filled_column(field, value).map_err(Failure::of_arguments)?;
            }
            format!("Added {name:?} as {dtype}.")
        }
        Change::Drop { names } => {
            names.iter().try_for_each(|name| tx.drop_column(name)).map_err(Failure::of_arguments)?;
            format!("Dropped {}.", counted(names.len() as u64, "column"))
        }
        Change::Rename { name, new_name } => {
            tx.rename_column(name, new_name).map_err(Failure::of_arguments)?;
            format!("Renamed {name:?} to {new_name:?}.")
        }
        Change::Cast { name, dtype, round_floats } => {
            match round_floats {
                true => tx.cast_column_rounding(name, dtype.clone())?,
                false => tx.cast_column(name, dtype.clone())?,
            }
            format!("Cast {name:?} to {dtype}.")
        }
    };
    tx.commit()?;
    progress.finish(done);
    Ok(())
}

fn read_column(path: &Path, field: &Field, progress: &Progress) -> Outcome<Column> {
    let options = ImportOptions {
        text: TextOptions {
            stored_types: vec![(field.name().into(), field.dtype().clone())],
            ..TextOptions::default()
        },
        store: progress.store_options(),
        observer: Some(progress.observer()),
        ..ImportOptions::default()
    };
    let table = interop::read_frame(&[flags::input(path)], &options)?;
    Ok(table.column(field.name()).map_err(|error| error.in_file(path))?)
}
