//! `newchunk diff`.

use std::path::PathBuf;

use serde_json::json;

use super::{Console, Outcome, show, tensor};
use crate::interop::{self, ExportOptions, Format, Output};
use crate::terminal::{count, counted, escape};
use crate::{Diff, Scan, StoreOptions, Version};

const EXAMPLES: &str = "\
Examples:
  newchunk delete weather.nck --rows 0..3
  newchunk diff weather.nck 1
  newchunk diff weather.nck 1 2 --json
  newchunk diff weather.nck 1 --only removed > removed.csv";

/// Show the rows that were added, removed and changed since a version
///
/// Rows are matched by the table's key. Without one, whole rows are compared, so a row in which a cell was set is one
/// removed and one added.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to read
    store: PathBuf,
    /// The older version: a number from `newchunk log`, or a tag
    old: Version,
    /// The newer version [default: the last]
    new: Option<Version>,
    /// Show at most this many rows of each kind
    #[arg(short = 'n', long, value_name = "N", default_value_t = show::DEFAULT_ROWS)]
    limit: u64,
    /// Print all the rows of one kind, as CSV
    #[arg(long, value_name = "KIND", conflicts_with_all = ["json", "limit"])]
    only: Option<Kind>,
    /// Print the counts as JSON
    #[arg(long, conflicts_with = "limit")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Added,
    Removed,
    /// As they are in the newer version
    Changed,
    /// As they were in the older one
    ChangedFrom,
}

impl Kind {
    fn rows(self, diff: &Diff) -> Scan {
        match self {
            Self::Added => diff.added(),
            Self::Removed => diff.removed(),
            Self::Changed => diff.changed(),
            Self::ChangedFrom => diff.changed_from(),
        }
    }
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let store = args.new.iter().cloned().fold(console.store_options(), StoreOptions::version).open(&args.store)?;
    tensor::refuse_if_tensors(&store.snapshot(), "`diff`")?;
    let diff = store.diff(args.old.clone())?;
    if let Some(kind) = args.only {
        let options = ExportOptions { format: Some(Format::Csv), ..ExportOptions::default() };
        return Ok(interop::export(kind.rows(&diff), &Output::Stdout, &options).map(drop)?);
    }
    let (added, removed, changed) = (diff.added().count()?, diff.removed().count()?, diff.changed().count()?);
    let (added_columns, removed_columns) = (diff.added_columns(), diff.removed_columns());
    if args.json {
        let json = json!({
            "added": added, "removed": removed, "changed": changed,
            "added_columns": added_columns, "removed_columns": removed_columns,
        });
        return console.print(format_args!("{json:#}\n"));
    }
    console.print(format_args!(
        "{} added, {} removed, {} changed\n",
        counted(added, "row"),
        count(removed),
        count(changed)
    ))?;
    for (title, names) in [("added", added_columns), ("removed", removed_columns)] {
        if !names.is_empty() {
            console.print(format_args!("columns {title}: {}\n", escape(&names.join(", "))))?;
        }
    }
    for (title, kind) in
        [("added", Kind::Added), ("removed", Kind::Removed), ("changed from", Kind::ChangedFrom), ("to", Kind::Changed)]
    {
        let rows = kind.rows(&diff).limit(args.limit).row_numbers()?;
        if !rows.is_empty() {
            console.print(format_args!("\n{title}:\n{}", kind.rows(&diff).to_grid(&rows, show::CELL_WIDTH)?))?;
        }
    }
    if added.max(removed).max(changed) > args.limit {
        console.note("--limit shows more rows, and --only all of one kind.");
    }
    Ok(())
}
