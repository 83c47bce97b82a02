//! `newchunk clean-up`.

use std::path::PathBuf;
use std::time::Duration;

use super::{Console, Outcome, retention};
use crate::terminal::{counted, size};

const EXAMPLES: &str = "\
Examples:
  newchunk clean-up weather.nck --grace 12h";

/// Delete the objects that a store at a URL no longer uses; one on a disk has none
///
/// A compaction, a replacement and a writer that never commits each leave some. No commit is ever harmed.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store
    store: PathBuf,
    /// Spare what was in use within this time, such as 2d, 12h or 10m; it should outlast any reader and any writer
    #[arg(long, value_name = "TIME", value_parser = retention::age, default_value = "1d")]
    grace: Duration,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Cleaning");
    let cleaned = progress.store_options().open(&args.store)?.clean_up(args.grace)?;
    progress.finish(format_args!("Deleted {} ({}).", counted(cleaned.objects, "object"), size(cleaned.bytes)));
    Ok(())
}
