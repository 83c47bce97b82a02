//! `newchunk update`.

use std::path::PathBuf;

use super::flags::DryRun;
use super::{Console, Failure, Outcome};
use crate::terminal::counted;
use crate::{Error, Update, Value};

const EXAMPLES: &str = "\
Examples:
  newchunk update weather.nck \"temp = round(temp * 1.8 + 32, 1)\" --dry-run
  newchunk update weather.nck \"rain = 0, sky = ?\" --where \"temp > ?\" --param clear --param 80
  newchunk update weather.nck \"hot = temp > 30\" --add-columns";

/// Set columns to what expressions compute from each row, in one durable commit
///
/// Every expression reads the row as it was. A result that overflows, or that its column cannot hold without loss, is
/// refused, and then nothing changes.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to change
    store: PathBuf,
    /// What to set, such as "price = price * 1.1"; several may follow each other, or be joined by commas
    #[arg(value_name = "COLUMN=EXPR", required = true)]
    assignments: Vec<String>,
    /// Only the rows that match, such as "delay > 60 and origin like 'J%'"
    #[arg(long = "where", value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// The value of the next ?, first in the expressions and then in --where, without quotes
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true)]
    params: Vec<String>,
    /// Add the columns that the store lacks, each in the type of its expression
    #[arg(long)]
    add_columns: bool,
    /// Let a float column take the nearest value that it can hold
    #[arg(long)]
    round_floats: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let params: Vec<Value> = args.params.iter().map(Value::from).collect();
    let update = Update::parse(&args.assignments, args.filter.as_deref(), &params).map_err(Failure::usage)?;
    let update = update.add_columns(args.add_columns).round_floats(args.round_floats);
    let progress = console.progress("Updating");
    let store = progress.store_options().open(&args.store)?;
    super::tensor::refuse_if_tensors(&store.snapshot(), "`update`")?;
    let mut tx = store.begin()?;
    let rows = tx.update(&update).map_err(|error| {
        let field = error.place().column().and_then(|name| tx.schema().field(name).ok());
        let advice = match (&error, field) {
            (Error::Lossy { .. }, Some(field)) if field.dtype().is_float() && !args.round_floats => {
                "; --round-floats takes the nearest value"
            }
            (Error::Lossy { .. }, _) => {
                "; round(EXPR, PLACES) rounds a number, and `newchunk column STORE cast` widens a column"
            }
            (Error::UnknownColumn { name, .. }, _) if !args.add_columns && update.sets(name) => {
                "; --add-columns adds it"
            }
            _ => "",
        };
        // Without a row, the fault is in the call whatever the data.
        let failure = if error.place().row().is_none() { Failure::of_arguments(error) } else { error.into() };
        failure.with_advice(advice)
    })?;
    let rows = counted(rows, "row");
    args.dry_run.finish(tx, &progress, format_args!("Updated {rows}."), format_args!("Would update {rows}."))
}
