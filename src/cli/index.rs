//! `newchunk index`.

use std::path::PathBuf;

use super::{Console, Failure, Outcome, flags};
use crate::Frame;
use crate::terminal::escape;

const EXAMPLES: &str = "\
Examples:
  newchunk index weather.nck key station,time
  newchunk index weather.nck create sky
  newchunk index weather.nck
  newchunk index weather.nck drop sky";

/// Show or change a table's key and indexes
///
/// A key is unique and never NA, through every later change. It and an index make filters with = and in, and upserts,
/// quick.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, subcommand_value_name = "CHANGE", subcommand_help_heading = "Changes")]
#[command(disable_help_subcommand = true)]
pub(super) struct Args {
    /// The store
    store: PathBuf,
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Make columns the key, in place of any other
    Key {
        /// Their names
        #[arg(value_name = "A,B", required = true)]
        columns: Vec<String>,
    },
    /// Leave the table without a key
    DropKey,
    /// Give a column an index
    Create {
        /// Its name
        column: String,
    },
    /// Take a column's index away
    Drop {
        /// Its name
        column: String,
    },
    /// Build every index again, which mends a damaged one
    Rebuild,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Indexing");
    let store = progress.store_options().open(&args.store)?;
    super::tensor::refuse_if_tensors(&store.snapshot(), "`index`")?;
    let Some(change) = &args.change else {
        let listing = listing(&store.snapshot());
        return progress.print(if listing.is_empty() { "no key and no index\n" } else { &listing });
    };
    let mut tx = store.begin()?;
    let done = match change {
        Change::Key { columns } => {
            let columns = flags::names(columns);
            tx.set_key(&Vec::from_iter(columns.iter().map(String::as_str)))?;
            format!("The key is {}.", columns.join(", "))
        }
        Change::DropKey => tx.set_key(&[]).map(|()| "The table has no key.".into())?,
        Change::Create { column } => {
            tx.create_index(column).map_err(Failure::of_arguments)?;
            format!("{column:?} has an index.")
        }
        Change::Drop { column } => {
            tx.drop_index(column).map_err(Failure::of_arguments)?;
            format!("Dropped the index of {column:?}.")
        }
        Change::Rebuild => tx.rebuild_indexes().map(|()| "Rebuilt the indexes.".into())?,
    };
    tx.commit()?;
    progress.finish(done);
    Ok(())
}

/// A line for the key and one for the indexed columns, if there are any.
pub(super) fn listing(table: &Frame) -> String {
    let lists = [("key", table.key()), ("indexes", table.indexes())].into_iter().filter(|(_, names)| !names.is_empty());
    lists.map(|(title, names)| format!("{title}: {}\n", escape(&names.join(", ")))).collect()
}
