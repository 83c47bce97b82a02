//! `newchunk verify`.

use std::path::PathBuf;

use super::{Console, Outcome};
use crate::terminal::size;
use crate::urls::shown;

const EXAMPLES: &str = "\
Examples:
  newchunk verify weather.nck";

/// Check every checksum and index, and decode every value, of every table and version; name the first damaged place
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to check
    store: PathBuf,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Verifying");
    // Through a map, a bad sector would kill the process instead of giving an error.
    let store = progress.store_options().read_only(true).mapped(false).open(&args.store)?;
    store.verify()?;
    progress.finish(format_args!("{} is sound ({}).", shown(&args.store), size(store.snapshot().file_len())));
    Ok(())
}
