//! `newchunk table`.

use std::path::PathBuf;

use super::{Console, Failure, Outcome};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Grid, count};

const EXAMPLES: &str = "\
Examples:
  newchunk import weather.csv weather.nck --table raw
  newchunk table weather.nck
  newchunk table weather.nck rename raw untouched
  newchunk table weather.nck drop untouched";

/// List, rename or drop the tables of a store; `import --table` adds one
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
    /// Give a table another name
    Rename {
        /// Its name now
        name: String,
        /// Its new name
        new_name: String,
    },
    /// Remove a table; if it is the first, no other takes its place
    Drop {
        /// Its name
        name: String,
    },
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Changing");
    let store = progress.store_options().open(&args.store)?;
    let Some(change) = &args.change else {
        let (snapshot, mut grid) =
            (store.snapshot(), Grid::new(&[("table", Left), ("rows", Right), ("columns", Right)]));
        for name in snapshot.table_names() {
            let table = snapshot.table_named(name)?;
            grid.push([name, &count(table.len()), &count(table.schema().len() as u64)]);
        }
        return progress.print(grid);
    };
    let mut tx = store.begin()?;
    let done = match change {
        Change::Rename { name, new_name } => {
            tx.rename_table(name, new_name).map(|()| format!("Renamed {name:?} to {new_name:?}."))
        }
        Change::Drop { name } => tx.drop_table(name).map(|()| format!("Dropped the table {name:?}.")),
    };
    let done = done.map_err(Failure::of_arguments)?;
    tx.commit()?;
    progress.finish(done);
    Ok(())
}
