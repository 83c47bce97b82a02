//! `newchunk tag`.

use std::path::PathBuf;

use super::{Console, Failure, Outcome};
use crate::Version;
use crate::terminal::Align::{Left, Right};
use crate::terminal::Grid;

const EXAMPLES: &str = "\
Examples:
  newchunk tag weather.nck paper
  newchunk tag weather.nck as-imported --version 1
  newchunk tag weather.nck
  newchunk tag weather.nck paper --drop";

/// Name a version, which every compaction then keeps; or list the tags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store
    store: PathBuf,
    /// The tag, which cannot be all digits
    name: Option<String>,
    /// The version to name, by its number or another tag [default: the last]
    #[arg(long, requires = "name")]
    version: Option<Version>,
    /// Remove the tag; its version stays until a compaction
    #[arg(long, requires = "name", conflicts_with = "version")]
    drop: bool,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Tagging");
    let store = progress.store_options().open(&args.store)?;
    let Some(name) = &args.name else {
        let mut grid = Grid::new(&[("tag", Left), ("version", Right)]);
        store.snapshot().tags().for_each(|(name, version)| grid.push([name, &version.to_string()]));
        return progress.print(grid);
    };
    let (version, mut tx) = (args.version.clone().unwrap_or(store.snapshot().version().into()), store.begin()?);
    if args.drop { tx.drop_tag(name) } else { tx.tag(name, version) }.map_err(Failure::of_arguments)?;
    progress.finish(match tx.commit()?.tags().find(|(tag, _)| tag == name) {
        Some((_, version)) => format!("Version {version} is tagged {name:?}."),
        None => format!("Dropped the tag {name:?}."),
    });
    Ok(())
}
