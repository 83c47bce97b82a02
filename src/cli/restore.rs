//! `newchunk restore`.

use std::path::PathBuf;

use super::{Console, Outcome};
use crate::Version;
use crate::terminal::counted;

const EXAMPLES: &str = "\
Examples:
  newchunk delete weather.nck --where \"temp > 0\"
  newchunk restore weather.nck 1 --message \"undo the delete\"";

/// Give a table the rows and columns that it had in an earlier version, as a new commit
///
/// With --table, that may be a table which has since been dropped. The store's other tables stay as they are.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to change
    store: PathBuf,
    /// A number from `newchunk log`, or a tag
    version: Version,
    /// Restore all the tensors instead, as in a store that has no table
    #[arg(long, conflicts_with = "table")]
    tensors: bool,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let (progress, version) = (console.progress("Restoring"), &args.version);
    let store = progress.store_options().of_whole_file().open(&args.store)?;
    let has_no_table = || {
        Ok::<_, crate::Error>(
            store.snapshot_at(version.clone())?.holds_tensors() && store.snapshot().schema().is_empty(),
        )
    };
    let mut tx = store.begin()?;
    let held = match console.table() {
        Some(name) => {
            tx.restore_table(name, version.clone())?;
            counted(tx.table_named(name)?.table()?.len(), "row")
        }
        None if args.tensors || has_no_table()? => {
            tx.restore_tensors(version.clone())?;
            counted(tx.tensor_names().count() as u64, "tensor")
        }
        None => {
            tx.restore(version.clone())?;
            counted(tx.table()?.len(), "row")
        }
    };
    let new = tx.commit()?.version();
    progress.finish(format_args!("Restored the {held} of version {version}, as version {new}."));
    Ok(())
}
