//! `newchunk compact`.

use std::path::PathBuf;

use super::{Console, Failure, Outcome, flags};
use crate::terminal::{counted, size};
use crate::urls::shown;
use crate::{CompactOptions, Preset};

const EXAMPLES: &str = "\
Examples:
  newchunk compact weather.nck
  newchunk compact weather.nck --preset small --sort-by station,time";

/// Rewrite a store with its edits folded in and its dead space freed
///
/// The new file replaces the old one in one step, and readers that have the store open keep their snapshot. Of the
/// earlier versions it keeps only the tagged ones and those that `newchunk retention` names.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to rewrite
    store: PathBuf,
    /// Compress everything anew, and keep this preset for later writes
    #[arg(long, value_parser = flags::preset())]
    preset: Option<Preset>,
    #[command(flatten)]
    coding: flags::Coding,
    /// Sort the rows by these columns, such as "day,price desc", which changes their numbers
    #[arg(long, value_name = "A,B")]
    sort_by: Vec<String>,
    /// Drop the categorical labels that no row has
    #[arg(long)]
    prune_labels: bool,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let mut options = CompactOptions::new().sort_by(flags::names(&args.sort_by)).prune_labels(args.prune_labels);
    if let Some(preset) = args.preset {
        options = options.preset(preset);
    }
    options = args.coding.references.into_iter().fold(options, CompactOptions::references);
    for (column, preset) in &args.coding.column_preset {
        options = options.column_preset(column, *preset);
    }
    let progress = console.progress("Compacting");
    let store = progress.store_options().open(&args.store)?;
    let before = size(store.snapshot().file_len());
    if !args.sort_by.is_empty() {
        crate::interop::arrow::commit_numbered_index(&store)?;
    }
    store.compact_with(&options).map_err(Failure::of_arguments)?;
    let after = size(store.snapshot().file_len());
    let kept = match store.history()?.len() as u64 - 1 {
        0 => String::new(),
        earlier => format!(" It keeps {}.", counted(earlier, "earlier version")),
    };
    progress.finish(format_args!("Compacted {} from {before} to {after}.{kept}", shown(&args.store)));
    Ok(())
}
