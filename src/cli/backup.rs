//! `newchunk backup`.

use std::path::PathBuf;

use super::flags::{self, At};
use super::{Console, Failure, Outcome};
use crate::terminal::{counted, size};
use crate::urls::shown;

const EXAMPLES: &str = "\
Examples:
  newchunk backup weather.nck copy.nck
  newchunk backup weather.nck first.nck --version 1
  newchunk backup weather.nck saved.nck --salvage";

/// Copy one version of a whole store to a new file, while others go on writing
///
/// The copy has every table and tensor, the tags, and the earlier versions that a compaction would keep. With --version
/// it has that version alone.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to read
    store: PathBuf,
    /// The file to write
    copy: PathBuf,
    #[command(flatten)]
    at: At,
    /// If the store was cut short, copy its last whole commit
    #[arg(long, conflicts_with = "version")]
    salvage: bool,
    /// Replace the copy if it exists
    #[arg(short, long)]
    force: bool,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    if flags::is_dash(&args.copy) {
        return Err(Failure::usage("a backup goes to a file, not to standard output"));
    }
    flags::refuse_if_same_file(&args.store, &args.copy)?;
    let progress = console.progress("Copying");
    let options = progress.store_options().overwrite(args.force);
    let (copy, lost) = match args.salvage {
        true => options.salvage(&args.store, &args.copy)?,
        false => (options.backup(&args.at.open(options.clone(), &args.store)?, &args.copy)?, 0),
    };
    let (version, bytes) = (copy.snapshot().version(), size(copy.snapshot().file_len()));
    let lost = if lost > 0 { format!(" It lacks {}.", counted(lost, "later version")) } else { String::new() };
    progress.finish(format_args!("Copied version {version} to {} ({bytes}).{lost}", shown(&args.copy)));
    Ok(())
}
