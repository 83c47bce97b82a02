//! `newchunk delete`.

use std::path::PathBuf;

use super::condition::Condition;
use super::flags::DryRun;
use super::select::RowsArgument;
use super::{Console, Failure, Outcome};
use crate::terminal::{count, counted};

const EXAMPLES: &str = "\
Examples:
  newchunk delete weather.nck --rows 0..10
  newchunk delete weather.nck --where \"temp is null\" --dry-run";

/// Remove rows, in one durable commit; later rows move up
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "newchunk delete <STORE> (--rows <ROWS> | --where <EXPR>)")]
pub(super) struct Args {
    /// The store to change
    store: PathBuf,
    /// These rows, counted from 0: a range without its end (10..20, 10.., ..20) or a list (7,3)
    #[arg(long)]
    rows: Option<RowsArgument>,
    #[command(flatten)]
    condition: Condition,
    #[command(flatten)]
    dry_run: DryRun,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let filter = args.condition.filter()?;
    let progress = console.progress("Deleting");
    let store = progress.store_options().open(&args.store)?;
    super::tensor::refuse_if_tensors(&store.snapshot(), "`delete`")?;
    let mut tx = store.begin()?;
    crate::interop::arrow::save_numbered_index(&mut tx)?;
    let deleted = match (&args.rows, &filter) {
        (Some(rows), None) => {
            let len = tx.table()?.len();
            rows.check(len)?;
            match rows {
                RowsArgument::Range(start, end) => tx.delete_range(*start..end.unwrap_or(len))?,
                RowsArgument::List(rows) => tx.delete(rows)?,
            }
        }
        (None, Some(filter)) => tx.delete_where(filter).map_err(Failure::of_arguments)?,
        _ => return Err(Failure::usage("give either --rows or --where")),
    };
    let outcome = format!("{}, leaving {}", counted(deleted, "row"), count(tx.table()?.len()));
    args.dry_run.finish(tx, &progress, format_args!("Deleted {outcome}."), format_args!("Would delete {outcome}."))
}
